//! The replies that one asker has had, so that it sends no command twice.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::lock::{Mutex as Turn, OwnedMutexGuard};
use jiff::Timestamp;

use crate::{Check, EvidenceId};

/// The latest reply to each command on each device. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct Replies(Arc<Mutex<HashMap<(String, String), Latest>>>);

type Latest = Arc<Turn<Option<Check>>>;

impl Replies {
    /// What is equal for two spellings of one command. Whoever holds several takes them in this order.
    pub fn key(command: &str) -> String {
        Vec::from_iter(command.split_whitespace()).join(" ")
    }

    /// Whoever sends the command holds this until it has the reply, so a second asker waits for that.
    pub async fn latest(&self, device: &str, command: &str) -> OwnedMutexGuard<Option<Check>> {
        let key = (device.to_owned(), Self::key(command));
        let latest = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        latest.lock_owned().await
    }
}

/// Which earlier replies are good enough.
#[derive(Debug, Clone, Copy)]
pub struct Reuse {
    pub within: Duration,
    pub after: Option<EvidenceId>,
}

impl Reuse {
    pub fn allows(self, check: &Check) -> bool {
        let age = Timestamp::now().duration_since(check.collected_at).unsigned_abs();
        Some(check.evidence) > self.after && age <= self.within
    }
}
