//! One case's or one command line's use of the network, and what it remembers meanwhile.

use std::collections::HashMap;
use std::sync::Arc;

use linesman_core::{EvidenceId, Halt};
use linesman_platforms::Catalog;
use linesman_store::StoreError;

use crate::failure::RecentFailures;
use crate::held::Withheld;
use crate::limits::Flow;
use crate::shared::Shared;

#[derive(Clone)]
pub struct Reader {
    pub(crate) shared: Arc<Shared>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) flow: Flow,
    pub(crate) failed_logins: Arc<RecentFailures>,
    /// The records of its detours, by their text.
    pub(crate) detours: Arc<tokio::sync::Mutex<HashMap<String, EvidenceId>>>,
    pub(crate) withheld: Option<Arc<Withheld>>,
}

impl Reader {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self {
            catalog: shared.platforms.catalog(),
            flow: shared.new_flow(),
            failed_logins: Arc::default(),
            detours: Arc::default(),
            withheld: None,
            shared,
        }
    }
}

pub(crate) fn log_failed(error: StoreError) -> Halt {
    Halt::Log(error.to_string())
}
