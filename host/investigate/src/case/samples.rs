//! What a case has read, so that it asks nothing twice.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use linesman_core::Collection;

use crate::lock::lock;

/// What a device said, now or earlier in the case.
pub(crate) struct Sample<T> {
    pub value: T,
    pub reused: bool,
}

/// The collections that a case has made.
pub(super) struct Samples {
    pub collections: Mutex<Vec<Arc<Collection>>>,
    /// One lock for each question in flight, so that two askers at once send it once.
    turns: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    /// The nodes that are already counted against the budget.
    pub asked: Mutex<HashSet<String>>,
}

impl Samples {
    pub fn new(stored: Vec<Collection>) -> Self {
        let collections = Mutex::new(stored.into_iter().map(Arc::new).collect());
        Self { collections, turns: Mutex::default(), asked: Mutex::default() }
    }

    pub fn all(&self) -> Vec<Arc<Collection>> {
        lock(&self.collections).clone()
    }

    pub fn keep(&self, collection: Collection) -> Sample<Arc<Collection>> {
        let collection = Arc::new(collection);
        lock(&self.collections).push(collection.clone());
        Sample { value: collection, reused: false }
    }

    pub async fn turn(&self, question: String) -> tokio::sync::OwnedMutexGuard<()> {
        let turn = lock(&self.turns).entry(question).or_default().clone();
        turn.lock_owned().await
    }
}
