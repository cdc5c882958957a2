//! What all the cases of a site are run with.

use std::sync::Arc;

use linesman_core::change::Proposer;
use linesman_core::report::CaseStatus;
use linesman_core::{CaseId, Digest, Network, Redact};
use linesman_model::Models;
use linesman_site::config::{Budgets, Group, Investigation};
use tokio::sync::{broadcast, mpsc};

use crate::case::archive::Archive;
use crate::case::today::Today;
use crate::{Event, Harness, TraceEntry};

/// Gets each entry of a case's trace once it is durable.
pub type Progress = mpsc::UnboundedSender<TraceEntry>;

pub(crate) struct Shared {
    pub archive: Archive,
    pub budgets: Budgets,
    pub settings: Investigation,
    pub groups: Vec<Group>,
    pub watchers: Watchers,
    pub harness: Arc<Harness>,
    /// Of the site's command policy.
    pub policy: Digest,
    pub models: Models,
    pub proposer: Option<Arc<dyn Proposer>>,
    pub playbooks_propose: bool,
    pub today: Arc<Today>,
    pub network: Box<dyn Fn() -> Arc<dyn Network> + Send + Sync>,
    pub redact: Redact,
}

pub(crate) struct Watchers(pub broadcast::Sender<(CaseId, Option<CaseStatus>)>);

impl Default for Watchers {
    fn default() -> Self {
        Self(broadcast::Sender::new(4096))
    }
}

impl Shared {
    pub fn announce(&self, entry: &TraceEntry) {
        let status = match entry.event {
            Event::Status { status } => Some(status),
            _ => None,
        };
        // Nobody need be listening.
        let _ = self.watchers.0.send((entry.case, status));
    }
}
