//! Changes in the store. Each step of one is a record in the evidence log first.

use jiff::Timestamp;
use linesman_core::{ChangeId, EvidenceId, Request};
use linesman_store::{Entry, Header, RecordKind, Store};
use serde::Deserialize;

use crate::change::FORMAT;
use crate::{Change, ChangeError, Step};

const CHANGES: &str = "changes";

pub(crate) struct Archive(pub Store);

/// Something that happened to a change.
pub(crate) struct Event<'a> {
    pub by: &'a str,
    pub text: String,
    pub evidence: Vec<EvidenceId>,
    /// What the record holds besides the text, such as the plan or an approval.
    pub document: serde_json::Value,
}

impl<'a> Event<'a> {
    pub fn new(by: &'a str, text: impl Into<String>) -> Self {
        Self { by, text: text.into(), evidence: Vec::new(), document: serde_json::Value::Null }
    }
}

impl Archive {
    pub async fn next_id(&self) -> Result<ChangeId, ChangeError> {
        Ok(ChangeId(self.0.next_number(CHANGES).await?))
    }

    pub fn load(&self, id: ChangeId) -> Result<Change, ChangeError> {
        decode(&self.0.value(CHANGES, &key(id))?.ok_or(ChangeError::Unknown(id))?)
    }

    /// Oldest first.
    pub fn all(&self) -> Result<Vec<Change>, ChangeError> {
        self.0.scan(CHANGES, "")?.iter().map(|(_, bytes)| decode(bytes)).collect()
    }

    pub async fn save(&self, change: &mut Change, event: Event<'_>) -> Result<(), ChangeError> {
        let Event { by, text, evidence, document } = event;
        let header = Header {
            device: Some(change.proposal.device.clone()),
            command: Some(change.proposal.operation.to_string()),
            detail: Some(text.clone()),
            plugin: change.plan.as_ref().map(|plan| plan.plugin),
            policy: change.decision.as_ref().map(|decision| decision.policy),
            ..Header::now(RecordKind::Change, "host", &Request { case: change.case, ..change.request(by) })
        };
        let body = serde_json::json!({
            "change": change.id, "status": change.status, "step": text, "evidence": evidence, "document": document,
        });
        let record = self.0.append_one(Entry::of_text(header, format!("{body:#}"))).await?;
        change.history.push(Step { at: Timestamp::now(), by: by.to_owned(), text, record, evidence });
        let bytes = serde_json::to_vec(change).map_err(|error| ChangeError::Unreadable(error.to_string()))?;
        Ok(self.0.put(CHANGES, &key(change.id), bytes).await?)
    }
}

fn key(id: ChangeId) -> String {
    format!("{:020}", id.0)
}

fn decode(bytes: &[u8]) -> Result<Change, ChangeError> {
    #[derive(Deserialize)]
    struct Label {
        format: u32,
        id: ChangeId,
    }
    let damaged = |error: serde_json::Error| ChangeError::Unreadable(error.to_string());
    let Label { format, id } = serde_json::from_slice(bytes).map_err(damaged)?;
    if format > FORMAT {
        return Err(ChangeError::Unreadable(format!("{id} is from a newer release of Linesman; upgrade to read it")));
    }
    serde_json::from_slice(bytes).map_err(damaged)
}
