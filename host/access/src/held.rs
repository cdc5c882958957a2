//! Replies that wait to be recorded, under ids that stand in for their records'.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use linesman_core::EvidenceId;
use linesman_store::Entry;

use crate::lock::locked;
use crate::shared::Shared;

/// Stand-in ids begin here, far beyond any log.
const FIRST_STAND_IN: u64 = 1 << 62;

pub(crate) struct Withheld {
    pub shared: Arc<Shared>,
    pub device: String,
    pub intent: Option<EvidenceId>,
    /// The lines that the intent names.
    pub announced: BTreeSet<String>,
    pub replies: Mutex<Vec<Held>>,
}

pub(crate) struct Held {
    pub entry: Entry,
    /// Of a configuration that had secrets, its text with them.
    pub unredacted: Option<String>,
}

impl Withheld {
    pub fn has_announced<'a>(&self, mut lines: impl Iterator<Item = &'a str>) -> bool {
        lines.all(|line| self.announced.contains(line))
    }

    pub fn hold(&self, entry: Entry, unredacted: Option<String>) -> EvidenceId {
        let mut replies = locked(&self.replies);
        replies.push(Held { entry, unredacted });
        EvidenceId(FIRST_STAND_IN + replies.len() as u64 - 1)
    }
}

/// Work that was broken off records every reply, as other reads do.
impl Drop for Withheld {
    fn drop(&mut self) {
        let entries = Vec::from_iter(locked(&self.replies).drain(..).map(|held| held.entry));
        if !entries.is_empty() {
            let store = self.shared.store.clone();
            self.shared.tasks.spawn(async move { store.append(entries).await.map(drop) });
        }
    }
}

pub(crate) fn place(id: EvidenceId) -> Option<usize> {
    id.0.checked_sub(FIRST_STAND_IN).map(|place| place as usize)
}
