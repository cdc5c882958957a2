//! What came of the latest contact with each device, as the log tells it. It contacts none.

use std::collections::HashMap;
use std::sync::Mutex;

use jiff::Timestamp;
use linesman_core::{EvidenceId, Outcome};
use linesman_store::{RecordKind, Store, StoreError};
use schemars::JsonSchema;
use serde::Serialize;

use crate::locked;

/// How far back the log is read at first.
const RECORDS_RECALLED: u64 = 50_000;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Contact {
    /// Why it gave no answer. Absent: the device answered.
    pub failure: Option<Outcome>,
    /// Whether the answer was a capture's, and so says nothing of reach.
    pub is_captured: bool,
    pub at: Timestamp,
    pub evidence: EvidenceId,
}

/// The last record that was read, and each inventory row's contact.
#[derive(Default)]
pub(crate) struct Contacts(Mutex<(u64, HashMap<String, Contact>)>);

impl Contacts {
    /// This blocks.
    pub fn by_row(&self, store: &Store) -> Result<HashMap<String, Contact>, StoreError> {
        let (last, contacts) = &mut *locked(&self.0);
        let from = store.record_count()?.saturating_sub(RECORDS_RECALLED).max(*last);
        // What was known may have been overtaken in the records that are passed over.
        if from > *last {
            contacts.clear();
        }
        *last = store.headers_after(from, |evidence, header| {
            let failure = match header.outcome.filter(|_| matches!(header.kind, RecordKind::Check | RecordKind::Event))
            {
                Some(Outcome::Unreachable | Outcome::AuthFailed | Outcome::HostKeyMismatch) => header.outcome,
                Some(Outcome::Data | Outcome::Empty | Outcome::Rejected | Outcome::Unclear | Outcome::Truncated) => {
                    None
                }
                Some(Outcome::Timeout | Outcome::Disconnected) => header.outcome,
                _ => return,
            };
            let is_captured = header.source == linesman_core::capture::SOURCE;
            contacts.extend(
                header.device.map(|row| (row, Contact { failure, is_captured, at: header.collected_at, evidence })),
            );
        })?;
        Ok(contacts.clone())
    }
}
