//! What the service does unasked: it receives syslog, traps and flows, takes snapshots, and keeps a copy of NetBox.

use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use linesman_core::{Probing, Query, Request, Topic};
use linesman_store::Table;
use tokio_util::sync::CancellationToken;

use crate::answer::Failure;
use crate::{Sources, flows, intent, snapshots, syslog, traps};

/// When each job last ended, so that a restart does not repeat it early.
const RUNS: Table<Timestamp> = Table::new("source-runs", 1);

/// The seconds that a snapshot waits for investigations before it reads the next device all the same.
const GIVES_WAY_FOR: u32 = 60;

/// What the scheduled snapshots need to know of the service, and tell it.
#[async_trait::async_trait]
pub trait Service: Send + Sync + 'static {
    fn is_investigating(&self) -> bool;
    async fn snapshots_taken(&self);
}

impl Sources {
    /// Binds the ports, and returns the work, which ends soon after `stopping` is cancelled.
    pub async fn start(
        &self,
        service: impl Service,
        stopping: CancellationToken,
    ) -> Result<BoxFuture<'static, ()>, String> {
        let (hub, mut receivers) = (&self.0, Vec::new());
        if let Some(settings) = &hub.settings().syslog {
            receivers.push(syslog::start(hub, settings, stopping.clone()).await?);
        }
        if let Some(settings) = &hub.settings().traps {
            receivers.push(traps::start(hub, settings, stopping.clone()).await?);
        }
        if let Some(settings) = &hub.settings().flows {
            receivers.push(flows::start(hub, settings, stopping.clone()).await?);
        }
        let sources = self.clone();
        let work = async move {
            let settings = sources.0.settings();
            let snapshots = sources.repeat("snapshots", settings.snapshots.as_ref().map(|it| it.every), || {
                sources.snapshot_gently(&service).boxed()
            });
            let copies = sources.repeat("netbox", settings.netbox.as_ref().map(|it| it.refresh), || {
                sources
                    .copy_netbox()
                    .map(|copied| _ = copied.inspect_err(|it| tracing::warn!("NetBox: {}", it.detail)))
                    .boxed()
            });
            let receiving = futures::future::join_all(receivers);
            tokio::join!(receiving, stopping.run_until_cancelled(snapshots), stopping.run_until_cancelled(copies));
        };
        Ok(work.boxed())
    }

    async fn snapshot_gently(&self, service: &impl Service) {
        let inventory = &self.0.site.inventory;
        let nodes = inventory.devices().iter().filter(|row| inventory.rows_of(row.node()).next() == Some(row));
        let take = async |device: linesman_core::Device| {
            for _ in (0..GIVES_WAY_FOR).take_while(|_| service.is_investigating()) {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            let mut taken = self.snapshot(vec![device], scheduled("a scheduled snapshot"));
            match taken.next().await {
                Some(Ok(it)) if !it.failed.is_empty() => {
                    tracing::warn!(it.device, "no whole snapshot: {}", it.failed.join("; "))
                }
                Some(Err(halt)) => tracing::warn!("no snapshot: {halt}"),
                _ => {}
            }
        };
        futures::stream::iter(Vec::from_iter(nodes.cloned())).for_each_concurrent(snapshots::AT_ONCE, take).await;
        service.snapshots_taken().await;
    }

    /// Runs the job, and again each time that `every` has passed since it ended, also across restarts.
    pub async fn repeat<'a>(&self, name: &str, every: Option<Duration>, job: impl Fn() -> BoxFuture<'a, ()>) {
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
pub fn scheduled(reason: &str) -> Request {
    Request {
        requester: "schedule".to_owned(),
        reason: reason.to_owned(),
        probing: Probing::Forbidden,
        first_way_only: true,
        ..Request::default()
    }
}
