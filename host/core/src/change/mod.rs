//! Changes to devices: what may be proposed, what is planned, and what an approval binds. docs/how-to/changes.md has the rest.

mod expectation;
mod plan;
mod typed;

use std::fmt;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::expectation::Expectation;
pub use self::plan::{Approval, Edit, Management, Plan, Radius, Saving, Script, Stage};
pub use self::typed::{Kind, from_words};
use crate::{ChangeId, EvidenceId, Operation, Request};

/// What anyone may ask for. The host reads the device, and makes a [`Plan`] of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    pub device: String,
    pub operation: Operation,
    pub reason: String,
    /// The records that support it.
    #[serde(default)]
    pub evidence: Vec<EvidenceId>,
    /// What fails now, and must hold once the change is made.
    #[serde(default)]
    pub symptom: Vec<Expectation>,
    /// What else must hold then.
    #[serde(default)]
    pub checks: Vec<Expectation>,
    /// Save to the startup configuration once all of that holds.
    #[serde(default)]
    pub save: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeStatus {
    /// No plan could be made, so there is nothing to approve.
    Unplanned,
    /// By the risk policy.
    Refused,
    /// It waits for an approver.
    Proposed,
    Approved,
    /// By an approver.
    Denied,
    /// The device is no longer as it was read.
    Stale,
    Applying,
    Applied,
    RolledBack,
    /// It was tried, and the device is as it was.
    Failed,
    /// What the device holds could not be established.
    Unknown,
}

impl ChangeStatus {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unplanned => "unplanned",
            Self::Refused => "refused",
            Self::Proposed => "proposed",
            Self::Approved => "approved",
            Self::Denied => "denied",
            Self::Stale => "stale",
            Self::Applying => "applying",
            Self::Applied => "applied",
            Self::RolledBack => "rolled-back",
            Self::Failed => "failed",
            Self::Unknown => "unknown",
        }
    }

    /// Whether it may yet be approved or applied.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Proposed | Self::Approved)
    }
}

impl fmt::Display for ChangeStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A change as a case's report shows it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProposedChange {
    pub id: ChangeId,
    pub device: String,
    pub operation: Operation,
    pub status: ChangeStatus,
    /// Why it has that status.
    pub detail: String,
    /// What would be sent.
    pub lines: Vec<String>,
    /// When it last moved on, if it has since the report was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_at: Option<jiff::Timestamp>,
}

/// All that a case can do about changes. It has no way to approve or apply one.
#[async_trait]
pub trait Proposer: Send + Sync {
    /// Whether the device's platform has lines for the operation. Sends nothing.
    async fn offers(&self, device: &str, operation: &str) -> bool;

    /// The change as it stands now, unless it is erased.
    fn present(&self, id: ChangeId) -> Option<ProposedChange>;

    /// The error says what is wrong with the proposal.
    async fn propose(&self, proposal: Proposal, request: &Request) -> Result<ProposedChange, String>;
}
