//! What the service does unasked: it receives syslog, takes snapshots, and keeps a copy of NetBox.

use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use linesman_core::{Probing, Query, Request, Topic};
use linesman_store::Table;
use tokio_util::sync::CancellationToken;

use crate::answer::Failure;
use crate::{Sources, intent, syslog};

/// When each job last ended, so that a restart does not repeat it early.
const RUNS: Table<Timestamp> = Table::new("source-runs", 1);

impl Sources {
    /// Binds the syslog ports, and returns the work, which ends soon after `stopping` is cancelled.
    pub async fn start(&self, stopping: CancellationToken) -> Result<BoxFuture<'static, ()>, String> {
        let receiver = match &self.0.settings().syslog {
            Some(settings) => Some(syslog::Receiver::bind(self.0.clone(), settings).await?),
            None => None,
        };
        let sources = self.clone();
        let work = async move {
            let settings = sources.0.settings();
            let snapshots = sources.repeat("snapshots", settings.snapshots.as_ref().map(|it| it.every), || {
                let devices = sources.0.site.inventory.devices().to_vec();
                sources.snapshot(devices, scheduled("a scheduled snapshot")).for_each(async |_| ()).boxed()
            });
            let copies = sources.repeat("netbox", settings.netbox.as_ref().map(|it| it.refresh), || {
                sources
                    .copy_netbox()
                    .map(|copied| _ = copied.inspect_err(|it| tracing::warn!("NetBox: {}", it.detail)))
                    .boxed()
            });
            let receiving = futures::future::OptionFuture::from(receiver.map(|it| it.run(stopping.clone())));
            tokio::join!(receiving, stopping.run_until_cancelled(snapshots), stopping.run_until_cancelled(copies));
        };
        Ok(work.boxed())
    }

    async fn repeat<'a>(&self, name: &str, every: Option<Duration>, job: impl Fn() -> BoxFuture<'a, ()>) {
        let Some(every) = every else { return };
        let last = self.0.store.load(RUNS, name).ok().flatten();
        let rested = last.map_or(every, |last| Timestamp::now().duration_since(last).unsigned_abs());
        tokio::time::sleep(every.saturating_sub(rested)).await;
        loop {
            job().await;
            if let Err(error) = self.0.store.put(RUNS, name, &Timestamp::now()).await {
                tracing::warn!(%error, name, "the time of a scheduled job was not saved");
            }
            tokio::time::sleep(every).await;
        }
    }

    async fn copy_netbox(&self) -> Result<(), Failure> {
        let (reach, query) = (self.reach(), Query::new(Topic::Intent, None));
        let request = scheduled("to keep a copy for when NetBox is down");
        intent::netbox::copy_all(&reach.asked(&query, &request).await.map_err(Failure::refused)?).await
    }
}

/// Whatever a plugin makes of a read, work on a timer puts no traffic on the network.
fn scheduled(reason: &str) -> Request {
    Request {
        requester: "schedule".to_owned(),
        reason: reason.to_owned(),
        probing: Probing::Forbidden,
        ..Request::default()
    }
}
