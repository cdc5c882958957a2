//! The network's state outside any case: questions about the past, assertions, and what a change would do to them.
//!
//! Internal to Linesman, with no stable API.

mod assertions;
mod draft;
mod past;
mod record;
mod shelf;
mod side_by_side;

use std::sync::Arc;

use linesman_core::Halt;
use linesman_site::{Site, SiteError};
use linesman_sources::Sources;
use linesman_store::{Store, StoreError};

pub use self::assertions::{Checked, Checking};
pub use self::draft::Draft;
pub use self::past::Past;
pub use self::record::{Spell, Tracked};
pub use self::side_by_side::{ConfigurationAt, SideBySide};

#[derive(Clone)]
pub struct State {
    site: Arc<Site>,
    store: Store,
    sources: Sources,
}

#[derive(Debug, thiserror::Error)]
pub enum StateError {
    /// What was asked is wrong.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    File(#[from] SiteError),
    #[error(transparent)]
    Halt(#[from] Halt),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl State {
    pub fn new(site: Arc<Site>, store: Store, sources: Sources) -> Self {
        Self { site, store, sources }
    }
}
