//! The report that ends every case. Its JSON is public: fields are added, never removed or renamed.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::location::{Direction, Stage};
use crate::symptom::Symptom;
use crate::{CaseId, EvidenceId, FaultKind, Outcome, StateKind, Window};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub id: CaseId,
    pub question: String,
    /// How the question was understood. Absent when it gave no symptom.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub understood: Option<Symptom>,
    /// The same, for people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub understood_as: Option<String>,
    /// `playbooks`, `model`, `outside`, or `playbooks-fallback` when a model failed.
    pub planner: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    pub status: CaseStatus,
    pub verdict: Verdict,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    /// The rows that answer a question for facts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<AnswerTable>,
    pub causes: Vec<Cause>,
    /// What else the first cause affects, by the rows that show it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub affects: Vec<String>,
    pub findings: Vec<Finding>,
    pub hypotheses: Vec<Hypothesis>,
    pub gaps: Vec<Gap>,
    /// What was looked at, which is all that `healthy` speaks for.
    pub examined: Vec<String>,
    pub next_step: Option<String>,
    /// The signed head of the evidence log, as a C2SP checkpoint.
    pub checkpoint: String,
    /// The ids of the findings that show the reported symptom, or its absence.
    #[serde(default)]
    pub symptom: Vec<String>,
    /// The planner's own account, which nothing verifies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explanation: Option<String>,
    /// What the host has to say: a fallback, a budget that ran out, a verdict that it did not accept.
    #[serde(default)]
    pub notes: Vec<String>,
    /// Why the host stopped the planner, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<String>,
    /// What the case waits for the operator to answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaiting: Option<String>,
    /// The questions and answers that followed the first question, in order.
    #[serde(default)]
    pub exchanges: Vec<Exchange>,
    #[serde(default)]
    pub disagreements: Vec<Disagreement>,
    #[serde(default)]
    pub timeline: Vec<Moment>,
    #[serde(default)]
    pub clocks: Vec<Clock>,
    #[serde(default)]
    pub scope: Vec<ScopeEntry>,
    #[serde(default)]
    pub checks: Vec<CheckSummary>,
    #[serde(default)]
    pub usage: Usage,
    /// The stretch of time that the case is about, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,
    /// When the first of the alerts that put this question began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raised_at: Option<Timestamp>,
    /// The changes that the case proposed. It applies none. The site gives them as they stand now, and the log and a
    /// hub as they stood then.
    #[serde(default)]
    pub changes: Vec<crate::change::ProposedChange>,
    /// What the playbooks reported before a model or an outside planner went on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first: Option<FirstVerdict>,
    /// The ids of the findings that a model picked as bearing on the symptom. They are no part of the verdict.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pointed: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FirstVerdict {
    pub verdict: Verdict,
    pub causes: Vec<Cause>,
    /// The time at work on the question until then.
    pub time_ms: u64,
}

impl Report {
    /// The playbooks' verdict, if the report's own says something else.
    pub fn overturned(&self) -> Option<&FirstVerdict> {
        let gist =
            |causes: &[Cause]| Vec::from_iter(causes.iter().map(|it| (it.device.clone(), it.kind, it.confidence)));
        self.first.as_ref().filter(|first| first.verdict != self.verdict || gist(&first.causes) != gist(&self.causes))
    }

    /// Whether someone who has read the first report should read this one too.
    pub fn adds_to_first(&self) -> bool {
        self.overturned().is_some() || !self.pointed.is_empty()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AnswerTable {
    pub headings: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// How many further rows there are.
    pub more: usize,
    /// The command line that asks the same again.
    pub command: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CaseStatus {
    Accepted,
    Planning,
    Executing,
    Verifying,
    AwaitingOperator,
    /// Its process stopped. It can be resumed.
    Paused,
    Completed,
    Failed,
    Cancelled,
}

impl CaseStatus {
    /// A case that has ended, or that waits for an answer, goes on only by being accepted again.
    pub fn may_become(self, next: Self) -> bool {
        match self {
            _ if next == Self::Accepted => true,
            Self::Completed | Self::Failed | Self::Cancelled => false,
            Self::AwaitingOperator => next == self || next.is_finished(),
            // That a case is paused is seen when it is read, and never stored.
            _ => next != Self::Paused,
        }
    }

    pub fn is_finished(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Accepted => "accepted",
            Self::Planning => "planning",
            Self::Executing => "executing",
            Self::Verifying => "verifying",
            Self::AwaitingOperator => "awaiting-operator",
            Self::Paused => "paused",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Fault,
    Healthy,
    Unresolved,
    Answered,
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Fault => "fault",
            Self::Healthy => "healthy",
            Self::Unresolved => "unresolved",
            Self::Answered => "answered",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Confidence {
    Low,
    Medium,
    High,
}

impl Confidence {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    /// The node, where inventory rows share one.
    pub device: String,
    pub kind: FaultKind,
    pub confidence: Confidence,
    /// The planner's words, which nothing verifies.
    pub summary: String,
    /// The ids of the findings that support it.
    pub findings: Vec<String>,
    /// Why the host lowered the planner's confidence.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub caps: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interface: Option<String>,
    /// Where in the device the packet or the route is lost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub direction: Option<Direction>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub id: String,
    /// The planner's words. `verified` covers subject, value and quote, not these.
    pub statement: String,
    pub evidence: String,
    pub quote: String,
    pub subject: String,
    pub value: String,
    pub status: FindingStatus,
    #[serde(default)]
    pub kind: FindingKind,
    /// Why it is not verified.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
    /// What the host computed, in its own words: an absence, or how much a counter rose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub computed: Option<String>,
    /// The lines or JSON members in which the verifier found the subject and the value.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excerpt: Vec<String>,
    /// Which property of the subject the value is, such as `mtu`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attribute: Option<String>,
    /// The records that it rests on. `evidence` is the last.
    #[serde(default)]
    pub sources: Vec<CheckSummary>,
}

impl Finding {
    pub fn is_verified(&self) -> bool {
        self.status == FindingStatus::Verified
    }

    pub fn source(&self) -> Option<&CheckSummary> {
        self.sources.last()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FindingKind {
    #[default]
    Quoted,
    Absent,
    Delta,
}

/// A check without its reply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CheckSummary {
    pub evidence: EvidenceId,
    pub device: String,
    pub command: String,
    pub outcome: Outcome,
    pub state: StateKind,
    pub collected_at: Timestamp,
    /// Why it failed, or what a source's answer lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// What answered, unless the device's command line did. Then `command` is the query.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// When a source's answer, or a captured reply, was true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_at: Option<Timestamp>,
    /// It shows a device's configuration, which a site may keep from remote models.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub configuration: bool,
    /// It failed, and that leaves nothing unknown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub passed_over: bool,
}

impl CheckSummary {
    /// When the reply was captured, unless the device gave it just then.
    pub fn captured_at(&self) -> Option<Timestamp> {
        self.observed_at.filter(|_| self.source.is_none())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FindingStatus {
    Verified,
    Unverified,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// Why it has its status, in the planner's words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum HypothesisStatus {
    Open,
    Supported,
    Contradicted,
    Uncheckable,
}

impl HypothesisStatus {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Supported => "supported",
            Self::Contradicted => "contradicted",
            Self::Uncheckable => "uncheckable",
        }
    }
}

/// Something that could not be checked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// The id of the hypothesis that it leaves open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hypothesis: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Exchange {
    /// The planner asked, and the operator answered.
    Answer { question: String, answer: String },
    /// The operator asked again after a verdict.
    FollowUp { question: String, after: String },
}

/// Verified findings that give one thing different values. Neither replaces the other.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Disagreement {
    pub findings: [String; 2],
    pub summary: String,
}

/// A finding's place in time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Moment {
    pub finding: String,
    pub device: String,
    /// `historical` says what was; `current`, what is.
    pub state: StateKind,
    /// By this box's clock. Absent when a log line's time cannot be placed.
    pub at: Option<Timestamp>,
    /// A log line's time, as the device wrote it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device_time: Option<String>,
    /// How far `at` can be trusted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
}

/// A device's wall clock against this box's UTC.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Clock {
    pub device: String,
    /// How far ahead it reads, its time zone included.
    pub offset_seconds: i64,
    pub doubt_seconds: u64,
    pub evidence: EvidenceId,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScopeEntry {
    /// The node, where inventory rows share one.
    pub device: String,
    pub joined: Joined,
    pub why: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Joined {
    Named,
    Neighbor,
    Widened,
    /// The operator allowed it.
    Allowed,
}

/// What a case, or a day of cases, has spent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    /// Time at work. Waiting for the operator or in a model's queue is not counted.
    pub time_ms: u64,
    pub model_calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// In the currency of the models' prices.
    pub cost: f64,
    pub commands: u64,
    pub devices: u64,
}
