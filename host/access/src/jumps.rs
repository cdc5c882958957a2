//! One shared connection to each jump host.

use std::sync::Arc;
use std::time::Duration;

use linesman_core::Outcome;
use linesman_site::config::Jump;
use tokio::time::{Instant, sleep};

use crate::Reader;
use crate::dial::Dial;
use crate::failure::Failure;
use crate::hop::Hop;
use crate::lock::locked;
use crate::ssh::Endpoint;

/// How long the sessions through a jump host get to say goodbye before it is closed under them.
const LAST_ORDERS: Duration = Duration::from_millis(500);

impl Reader {
    /// The last hop of the chain that ends at `jump`. A failure says nothing about the devices behind it.
    pub(crate) async fn through(&self, jump: Option<&str>) -> Result<Option<Arc<Hop>>, Failure> {
        let mut via = None;
        for (name, jump) in jump.map(|jump| self.shared.site.config.jump_chain(jump)).unwrap_or_default() {
            let label = format!("jump host {name}");
            let place = locked(&self.shared.jumps.0).entry(name.to_owned()).or_default().clone();
            let mut place = place.lock().await;
            if let Some(hop) = place.upgrade().filter(|hop| !hop.connection.is_closed() && !hop.traffic.is_cancelled())
            {
                via = Some(hop);
                continue;
            }
            self.failed_logins.check(&label)?;
            let hop = self.open_hop(&label, jump, via).await.map_err(|failure| match failure.outcome {
                Outcome::Refused => failure,
                outcome => Failure {
                    is_passable: failure.is_passable,
                    ..Failure::new(Outcome::Unreachable, format!("{label} failed ({outcome}): {}", failure.detail))
                },
            });
            let hop = hop.inspect_err(|failure| self.failed_logins.remember(&label, failure))?;
            *place = Arc::downgrade(&hop);
            self.shared.tasks.spawn(keep(hop.clone(), self.shared.site.config.limits.keep_open));
            via = Some(hop);
        }
        Ok(via)
    }

    pub(crate) fn endpoint_of_jump(&self, jump: &Jump) -> Result<Endpoint, Failure> {
        Ok(Endpoint { old_algorithms: jump.old_algorithms, ..self.shared.endpoint(&jump.host, jump.port)? })
    }

    async fn open_hop(&self, label: &str, jump: &Jump, via: Option<Arc<Hop>>) -> Result<Arc<Hop>, Failure> {
        let traffic = self.shared.traffic().map_err(|why| Failure::new(Outcome::Refused, why))?;
        let (endpoint, limits) = (self.endpoint_of_jump(jump)?, self.shared.limits.of_site());
        let names = (label, "linesman device trust --all".to_owned());
        let dial = Dial::prepare(&self.shared, names, endpoint, &jump.credential, &limits, self.flow).await?;
        let connection = dial.jump_host(via.as_ref().map(|hop| &hop.connection)).await?;
        Ok(Arc::new(Hop { connection, traffic, _via: via }))
    }
}

/// Holds the connection until nothing uses it, or traffic ends.
async fn keep(hop: Arc<Hop>, keep_open: Duration) {
    let in_use = || Arc::strong_count(&hop) > 1;
    while hop.traffic.run_until_cancelled(sleep(keep_open)).await.is_some() && in_use() {}
    let deadline = Instant::now() + LAST_ORDERS;
    while in_use() && Instant::now() < deadline {
        sleep(Duration::from_millis(5)).await;
    }
    hop.connection.close().await;
}
