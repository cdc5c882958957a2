//! A site's end: it follows the evidence log, sends what is new, and takes requests if it has opted in.

mod outbox;
mod requests;
mod session;
mod sharing;

use std::sync::Mutex;

use futures::future::BoxFuture;
use jiff::Timestamp;
use linesman_site::Site;
use linesman_site::config::Fleet;
use linesman_store::{Store, Table};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use self::outbox::Outbox;
use self::session::Session;
use self::sharing::Sharing;
use crate::bus::{Bus, Health, lock};
use crate::identity::{KeyFolder, SiteIdentity};
use crate::{Call, Connection, FleetError, Outcome};

/// The enrolments that their hubs have ended, by the public key of each.
const ENDED: Table<()> = Table::new("fleet-ended", 1);

/// Carries out a call through the site's API, as the named requester.
pub type Api = dyn Fn(String, Call) -> BoxFuture<'static, Outcome> + Send + Sync;

pub struct Link {
    settings: Fleet,
    sharing: Sharing,
    devices: usize,
    identity: SiteIdentity,
    bus: Bus,
    store: Store,
    hub_heard_at: Mutex<Option<Timestamp>>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LinkStatus {
    /// The site's name at the hub.
    pub site: String,
    #[serde(flatten)]
    pub connection: Connection,
    /// Reports, checkpoints and answers that the hub has not yet confirmed.
    pub queued: u64,
    pub hub_heard_at: Option<Timestamp>,
    /// The role that requests get. Absent: the site only reports.
    pub requests: Option<String>,
}

impl Link {
    pub fn open(site: &Site, settings: &Fleet, store: Store) -> Result<Self, FleetError> {
        let (identity, bus) = identity_and_bus(&site.dir, settings)?;
        let (settings, devices) = (settings.clone(), site.inventory.devices().len());
        let sharing = Sharing::new(site, &settings, identity.joined_at);
        Ok(Self { settings, sharing, devices, identity, bus, store, hub_heard_at: Mutex::default() })
    }

    /// Connects to NATS once, to show that the site's keys and its way out work.
    pub async fn probe(dir: &std::path::Path, settings: &Fleet) -> Result<(), FleetError> {
        identity_and_bus(dir, settings)?.1.connect_once().await.map(drop)
    }

    pub fn status(&self) -> Result<LinkStatus, FleetError> {
        Ok(LinkStatus {
            site: self.identity.site.clone(),
            connection: self.bus.health.connection(),
            queued: Outbox::load(self.store.clone())?.queued(),
            hub_heard_at: *lock(&self.hub_heard_at),
            requests: self.settings.requests.map(|role| role.as_str().to_owned()),
        })
    }

    fn enrolment(&self) -> Result<String, FleetError> {
        self.identity.site_key.public().map(hex::encode)
    }

    /// Runs until `stop`. No failure ends it: each shows in [`Self::status`], and is tried again.
    pub async fn serve(&self, api: &Api, stop: CancellationToken) {
        self.bus.health.set_running(true);
        while let Err(error) = Session::run(self, api, &stop).await {
            // Its connection has gone with it.
            self.bus.health.set_connected(false);
            self.bus.health.fail(error);
            if stop.run_until_cancelled(tokio::time::sleep(session::AFTER_FAILURE)).await.is_none() {
                break;
            }
        }
        self.bus.health.set_running(false);
    }
}

fn identity_and_bus(dir: &std::path::Path, settings: &Fleet) -> Result<(SiteIdentity, Bus), FleetError> {
    let keys = KeyFolder::of_link(dir);
    let identity: SiteIdentity = keys.identity("run `linesman fleet join FILE`, or take [fleet] out of site.toml")?;
    let (servers, inbox) = (settings.servers.clone(), identity.seat.inbox());
    Ok((identity, Bus { servers, keys, inbox, health: Health::new("fleet link") }))
}
