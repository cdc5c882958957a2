//! Changes in the store. Each step of one is a record in the evidence log first.

use jiff::Timestamp;
use linesman_core::{ChangeId, EvidenceId, Redacted, Request};
use linesman_store::{Entry, Header, Origin, RecordKind, Sealed, Store, Table, number_key};

use crate::change::FORMAT;
use crate::{Change, ChangeError, Step};

const CHANGES: Table<Change, Sealed> = Table::new("changes", FORMAT as u8);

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
        Ok(ChangeId(self.0.next_number("changes").await?))
    }

    pub fn load(&self, id: ChangeId) -> Result<Change, ChangeError> {
        self.0.load(CHANGES, &number_key(id.0))?.ok_or(ChangeError::Unknown(id))
    }

    /// Oldest first.
    pub fn all(&self) -> Result<Vec<Change>, ChangeError> {
        Ok(self.0.values(CHANGES, "")?)
    }

    pub async fn save(&self, change: &mut Change, event: Event<'_>) -> Result<(), ChangeError> {
        let Event { by, text, evidence, document } = event;
        let before = change.history.last().map_or(change.proposal.evidence.clone(), |step| vec![step.record]);
        let header = Header {
            derived_from: before.iter().chain(&evidence).map(|id| Origin::Record(*id)).collect(),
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
        let record = self.0.append_one(Entry::of_text(header, Redacted::composed(format!("{body:#}")))).await?;
        change.history.push(Step { at: Timestamp::now(), by: by.to_owned(), text, record, evidence });
        let steps: Vec<Origin> = change.history.iter().map(|step| step.record.into()).collect();
        Ok(self.0.seal(CHANGES, &number_key(change.id.0), change, &steps).await?)
    }
}
