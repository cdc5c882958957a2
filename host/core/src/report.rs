//! The report that ends every case. Its JSON is public: fields are added, never removed or renamed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CaseId, EvidenceId, FaultKind, Outcome};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub id: CaseId,
    pub question: String,
    pub planner: String,
    pub verdict: Verdict,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    pub causes: Vec<Cause>,
    pub findings: Vec<Finding>,
    pub hypotheses: Vec<Hypothesis>,
    pub gaps: Vec<Gap>,
    /// What was looked at, which is all that `healthy` speaks for.
    pub examined: Vec<String>,
    pub next_step: Option<String>,
    /// The signed head of the evidence log, as a C2SP checkpoint.
    pub checkpoint: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Fault,
    Healthy,
    Unresolved,
    Answered,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Confidence {
    Low,
    Medium,
    High,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    /// The node, where inventory rows share one.
    pub device: String,
    pub kind: FaultKind,
    pub confidence: Confidence,
    /// The planner's words, which nothing verifies.
    pub summary: String,
    /// The ids of the findings that support it.
    pub findings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub id: String,
    /// The planner's words. `verified` covers subject, value and quote, not these.
    pub statement: String,
    pub evidence: String,
    pub quote: String,
    pub subject: String,
    pub value: String,
    pub status: FindingStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FindingStatus {
    Verified,
    Unverified,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hypothesis {
    pub id: String,
    pub statement: String,
    pub status: HypothesisStatus,
    /// Finding ids.
    pub supporting: Vec<String>,
    /// Finding ids.
    pub conflicting: Vec<String>,
    /// The evidence that would settle it.
    pub missing: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum HypothesisStatus {
    Open,
    Supported,
    Contradicted,
    Uncheckable,
}

/// Something that could not be checked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    /// What is unknown, and why.
    pub summary: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<EvidenceId>,
    /// Who can close it, and how.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}
