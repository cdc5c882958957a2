//! What a piece of text was made from, so that erasing one erases the other.

use linesman_core::{CaseId, EvidenceId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Origin {
    Record(EvidenceId),
    Case(CaseId),
    /// For a copy that may repeat any record, and that can be done without. Every erasure on request takes it.
    Anything,
}

impl Origin {
    /// The records that a document names in its `evidence` and `record` fields.
    pub fn cited_in(document: &Value) -> Vec<Self> {
        let (mut found, mut unread) = (Vec::new(), vec![("", document)]);
        while let Some((name, value)) = unread.pop() {
            match value {
                Value::Object(fields) => unread.extend(fields.iter().map(|(name, value)| (name.as_str(), value))),
                Value::Array(items) => unread.extend(items.iter().map(|item| (name, item))),
                Value::String(id) if ["evidence", "record"].contains(&name) => {
                    found.extend(id.parse().map(Self::Record))
                }
                _ => {}
            }
        }
        found
    }

    /// As it is stored in the indexes.
    pub(crate) fn code(self) -> u64 {
        match self {
            Self::Anything => 0,
            Self::Record(id) => id.0 << 1,
            Self::Case(id) => id.0 << 1 | 1,
        }
    }

    pub(crate) fn of_code(code: u64) -> Self {
        match (code >> 1, code & 1) {
            (0, 0) => Self::Anything,
            (id, 0) => Self::Record(EvidenceId(id)),
            (id, _) => Self::Case(CaseId(id)),
        }
    }
}

impl From<EvidenceId> for Origin {
    fn from(id: EvidenceId) -> Self {
        Self::Record(id)
    }
}

impl From<CaseId> for Origin {
    fn from(id: CaseId) -> Self {
        Self::Case(id)
    }
}
