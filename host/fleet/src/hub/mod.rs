//! The hub's end: who is enrolled, what they reported, and what they are asked.
//!
//! All that matters is in the hub's own store, so the NATS servers can be wiped without loss.

mod authority;
mod intake;
mod members;
mod reports;
mod requests;
mod servers;
mod serving;
mod witness;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use linesman_core::Redacted;
use linesman_site::Site;
use linesman_site::config::Hub as Settings;
use linesman_store::{Batch, Entry, Header, RecordKind, Store};
use ring::signature::Ed25519KeyPair;
use tokio::sync::{Notify, OwnedMutexGuard};

use self::authority::Authority;
use self::members::Heard;
pub use self::members::{SiteState, SiteStatus};
pub use self::reports::{CaseRow, FleetReport};
pub use self::requests::{FleetRequest, NewRequest, Reply, ReplyState};
pub use self::witness::{Alarm, Witnessed};
use crate::bus::{Bus, Health};
use crate::identity::KeyFolder;
use crate::{Connection, FleetError, seat};

pub struct Hub {
    dir: PathBuf,
    settings: Settings,
    authority: Authority,
    key: Ed25519KeyPair,
    bus: Bus,
    store: Store,
    /// Held from reading a member or a request to writing it back.
    turn: Arc<tokio::sync::Mutex<()>>,
    /// The heartbeats since they were last stored.
    heard: Mutex<HashMap<String, Heard>>,
    /// The seats whose holders are still to be told that they were removed.
    retired: Mutex<Vec<seat::Seat>>,
    new_requests: Notify,
}

type Turn = OwnedMutexGuard<()>;

impl Hub {
    /// Makes the keys of a new hub. It never replaces them.
    pub fn create(dir: &Path) -> Result<(), FleetError> {
        let keys = KeyFolder::of_hub(dir);
        if keys.is_filled() {
            return Ok(());
        }
        let authority = Authority::generate()?;
        keys.save(&authority.client(seat::HUB_USER)?, &authority)
    }

    pub fn open(site: &Site, settings: &Settings, store: Store) -> Result<Self, FleetError> {
        let keys = KeyFolder::of_hub(&site.dir);
        let authority: Authority = keys.identity("run `linesman fleet init`, or take [hub] out of site.toml")?;
        let (servers, inbox) = (settings.servers.clone(), seat::HUB_INBOX.to_owned());
        Ok(Self {
            dir: std::path::absolute(&site.dir).map_err(FleetError::at(&site.dir))?,
            settings: settings.clone(),
            key: authority.hub_key.pair()?,
            authority,
            bus: Bus { servers, keys, inbox, health: Health::new("fleet hub") },
            store,
            turn: Arc::default(),
            heard: Mutex::default(),
            retired: Mutex::default(),
            new_requests: Notify::new(),
        })
    }

    pub fn connection(&self) -> Connection {
        let connection = self.bus.health.connection();
        Connection { trouble: connection.trouble.or_else(|| self.coming_expiry()), ..connection }
    }

    async fn take_turn(&self) -> Turn {
        self.turn.clone().lock_owned().await
    }

    /// Keeps the turn until the write is durable, even if the caller leaves.
    async fn commit(&self, turn: Turn, batch: Batch) -> Result<(), FleetError> {
        let store = self.store.clone();
        let write = async move {
            let _turn = turn;
            store.commit(batch).await
        };
        tokio::spawn(write).await??;
        Ok(())
    }
}

/// A record for the hub's own evidence log.
fn event(requester: &str, reason: &str, text: String) -> Entry {
    let request = linesman_core::Request { requester: requester.into(), reason: reason.into(), ..Default::default() };
    Entry::of_text(Header::now(RecordKind::Event, "host", &request), Redacted::composed(text))
}
