//! What a case has read, so that it asks nothing twice.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use linesman_core::report::CheckSummary;
use linesman_core::{Collection, Replies};

use crate::lock::lock;

/// What a device said, now or earlier in the case.
pub(crate) struct Sample {
    pub value: Arc<Collection>,
    pub reused: bool,
}

pub(super) struct Reads {
    /// By command, whether a planner typed it or an operation sent it.
    pub replies: Replies,
    /// The checks from before this stretch of work whose replies are not yet among those, oldest first.
    earlier: Mutex<Vec<CheckSummary>>,
    /// The rows that operations made of them, oldest first. A rate needs two samples, and a finding cites any.
    collections: Mutex<Vec<Arc<Collection>>>,
    /// One lock for each piece of work in flight, so that two askers at once do it once.
    turns: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
}

impl Reads {
    pub fn new(stored: Vec<Collection>, checks: &[CheckSummary]) -> Self {
        let collections = Mutex::new(stored.into_iter().map(Arc::new).collect());
        let earlier = Mutex::new(checks.iter().filter(|check| check.source.is_none()).cloned().collect());
        Self { replies: Replies::default(), earlier, collections, turns: Mutex::default() }
    }

    pub fn take_earlier(&self, device: &str) -> Vec<CheckSummary> {
        lock(&self.earlier).extract_if(.., |check| check.device == device).collect()
    }

    pub fn collections(&self) -> Vec<Arc<Collection>> {
        lock(&self.collections).clone()
    }

    pub fn keep(&self, collection: Collection) -> Sample {
        let collection = Arc::new(collection);
        lock(&self.collections).push(collection.clone());
        Sample { value: collection, reused: false }
    }

    pub async fn turn(&self, work: String) -> tokio::sync::OwnedMutexGuard<()> {
        let turn = lock(&self.turns).entry(work).or_default().clone();
        turn.lock_owned().await
    }
}
