//! A change, as it is stored and shown. Its JSON is public: fields are added, never removed or renamed.

use jiff::Timestamp;
use linesman_core::assertion::{Judgement, Prediction};
use linesman_core::change::{Approval, ChangeStatus, Plan, Proposal, ProposedChange, Stage};
use linesman_core::{CaseId, ChangeId, Digest, EvidenceId, Request};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Decision;

pub(crate) const FORMAT: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub format: u32,
    pub id: ChangeId,
    pub status: ChangeStatus,
    /// Why it has that status.
    pub detail: String,
    #[serde(flatten)]
    pub proposal: Proposal,
    pub proposer: String,
    /// Those who proposed the changes that this one was planned anew from.
    #[serde(default)]
    pub earlier_proposers: Vec<String>,
    pub proposed_at: Timestamp,
    pub case: Option<CaseId>,
    pub plan: Option<Plan>,
    /// Of the plan.
    pub digest: Option<Digest>,
    pub decision: Option<Decision>,
    pub approvals: Vec<Approval>,
    pub progress: Option<Progress>,
    /// No other change is applied to the device meanwhile.
    pub locks_device: bool,
    pub history: Vec<Step>,
    /// What the forwarding model said of it when it was proposed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prediction: Option<Prediction>,
    /// The site's assertions, as they were checked once it was applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assertions: Vec<Judgement>,
}

/// What is known of an attempt to apply. The gate keeps its own marks of what it has issued.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    pub started_at: Timestamp,
    /// The device took every line.
    pub accepted: bool,
    /// A read has shown the change on the device.
    pub seen: bool,
    /// The post-checks have passed.
    pub verified: bool,
    pub saved: Option<bool>,
    /// Why it is being rolled back.
    pub trouble: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub at: Timestamp,
    pub by: String,
    pub text: String,
    /// The step's own record in the log.
    pub record: EvidenceId,
    /// The reads and writes that it rests on.
    pub evidence: Vec<EvidenceId>,
}

impl Change {
    pub(crate) fn set(&mut self, status: ChangeStatus, detail: impl Into<String>) {
        (self.status, self.detail) = (status, detail.into());
        self.locks_device = matches!(status, ChangeStatus::Applying | ChangeStatus::Unknown);
    }

    /// For the reads and writes that it takes. They are no checks of its case, so they do not name that.
    pub(crate) fn request(&self, by: &str) -> Request {
        // An answer on the console must not pass for a management path that the change has left whole.
        Request {
            requester: by.to_owned(),
            reason: format!("for {}", self.id),
            first_way_only: true,
            ..Request::default()
        }
    }

    /// Whether it did all that its plan said.
    pub fn succeeded(&self) -> bool {
        self.status == ChangeStatus::Applied && self.progress.as_ref().is_some_and(|it| it.saved != Some(false))
    }

    pub fn proposed(&self) -> ProposedChange {
        let script = self.plan.as_ref().and_then(|plan| plan.script(Stage::Apply));
        ProposedChange {
            id: self.id,
            device: self.proposal.device.clone(),
            operation: self.proposal.operation.clone(),
            status: self.status,
            detail: self.detail.clone(),
            lines: script.map(|script| script.lines.clone()).unwrap_or_default(),
            moved_at: None,
        }
    }
}
