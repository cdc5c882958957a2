//! A case as it is stored. These types are the format of its table: a field may be added with a default, and no other
//! change may be made without a migration. Its checks are not here, since the evidence log is their only home.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use linesman_core::change::ProposedChange;
use linesman_core::probing::Tally;
use linesman_core::report::{
    CaseStatus, Cause, CheckSummary, Clock, Exchange, Finding, FirstVerdict, Gap, Hypothesis, HypothesisStatus,
    ScopeEntry, Usage,
};
use linesman_core::{CaseId, Digest, EvidenceId, FaultKind, Report, Row, Verdict, Window};
use linesman_playbooks::Followed;
use linesman_playbooks::plain::Plain;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::understanding::Understanding;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Planner {
    Playbooks,
    Model,
    /// An agent that makes its own tool calls.
    Outside,
    /// Playbooks, after the model failed.
    PlaybooksFallback,
}

impl Planner {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Playbooks => "playbooks",
            Self::Model => "model",
            Self::Outside => "outside",
            Self::PlaybooksFallback => "playbooks-fallback",
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct StoredCase {
    pub id: CaseId,
    pub revision: u64,
    pub status: CaseStatus,
    pub opened_at: Timestamp,
    pub updated_at: Timestamp,
    pub requester: String,
    pub question: String,
    /// The selectors that came with the question.
    pub devices: Vec<String>,
    pub planner: Planner,
    #[serde(flatten)]
    pub work: Work,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Work {
    pub model: Option<String>,
    /// The staged or promoted bundle that the case began with, and keeps.
    pub harness: Option<String>,
    /// The case may ask only the devices of these groups. With none, it may ask any.
    pub groups: Vec<String>,
    /// Who last moved the case on, if that is not who opened it.
    pub acting: Option<String>,
    pub delegate: bool,
    /// The playbooks go first, and the site's models take up what they leave unsettled.
    pub assisted: bool,
    pub pace: Pace,
    pub window: Option<Window>,
    /// Whether playbooks propose the fix for a cause.
    pub propose: bool,
    pub exchanges: Vec<Exchange>,
    pub awaiting: Option<String>,
    pub scope: Vec<ScopeEntry>,
    pub findings: Vec<Finding>,
    /// How many finding ids have been given out. A withdrawn finding's is not given again.
    pub findings_made: usize,
    /// The findings that sweeps made, which give way to a planner's own when room is short.
    pub swept: BTreeSet<String>,
    /// The rows that planners were shown, which they cite as `R1` and so on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shown_rows: Vec<ShownRow>,
    /// A planner has read configuration, so its own words may repeat some.
    pub configuration_was_shown: bool,
    pub hypotheses: Vec<Theory>,
    /// The hypothesis that each check was made to test.
    pub tested: BTreeMap<EvidenceId, String>,
    /// A model's opinion of each `unclear` reply.
    pub opinions: BTreeMap<EvidenceId, String>,
    pub clocks: Vec<Clock>,
    pub usage: Usage,
    pub passes: u64,
    pub trace_length: u64,
    /// What holds for the present question only. A follow-up starts it anew.
    pub round: Round,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Round {
    /// What had been spent when the question was asked. Each question has a whole budget.
    pub usage_before: Usage,
    /// Playbooks take no earlier sample for this question's.
    pub after: Option<EvidenceId>,
    pub understanding: Understanding,
    /// When the alerts that put the question began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raised_at: Option<Timestamp>,
    pub probes: Tally,
    /// The question, if it asks for a fact that a procedure gives.
    pub plain: Option<Plain>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<linesman_core::report::AnswerTable>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub affects: Vec<String>,
    /// The way of the traffic in question, if a procedure followed it.
    pub path: Option<Followed>,
    pub gaps: Vec<Gap>,
    pub notes: Vec<String>,
    /// The planner's latest free text.
    pub remark: Option<String>,
    /// Why the host stopped the planner.
    pub stopped: Option<String>,
    pub refused_conclusions: u32,
    /// The latest verdict that was not accepted, and what it lacked.
    pub refused: Option<(Conclusion, Vec<String>)>,
    pub delegations: u32,
    /// How often each sort of failure has happened.
    pub failures: BTreeMap<String, u32>,
    /// When the latest calls that added nothing were made.
    pub idle_calls: Vec<Timestamp>,
    pub changes: Vec<ProposedChange>,
    /// An outside planner called on the playbooks.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub playbooks_ran: bool,
    /// What the playbooks concluded, while another planner goes on from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first: Option<First>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_verdict: Option<FirstVerdict>,
    /// The ids of the findings that only say what stands out on a node.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unusual: Vec<String>,
    /// The ids of the findings that a model picked as bearing on the symptom.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pointed: Vec<String>,
    pub conclusion: Option<Conclusion>,
    /// As it was signed.
    pub report: Option<Box<Report>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Theory {
    #[serde(flatten)]
    pub hypothesis: Hypothesis,
    /// The cause that it proposes, if the planner said.
    pub cause: Option<(String, FaultKind)>,
    /// The newest evidence that the case had when this was rejected.
    pub rejected_at: Option<EvidenceId>,
}

impl Theory {
    /// The one that follows `earlier` others.
    pub fn open(earlier: usize, statement: String) -> Self {
        let hypothesis = Hypothesis {
            id: format!("H{}", earlier + 1),
            statement,
            status: HypothesisStatus::Open,
            supporting: Vec::new(),
            conflicting: Vec::new(),
            missing: Vec::new(),
            why: None,
        };
        Self { hypothesis, cause: None, rejected_at: None }
    }
}

/// A verdict, as a planner proposes it and then as the host accepts it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Conclusion {
    pub verdict: Verdict,
    pub answer: Option<String>,
    pub causes: Vec<Cause>,
    /// Finding ids: what shows the symptom or its absence, or what gives the answer.
    pub symptom: Vec<String>,
    pub explanation: Option<String>,
    pub examined: Vec<String>,
    pub next_step: Option<String>,
}

impl Conclusion {
    pub fn unresolved() -> Self {
        Self {
            verdict: Verdict::Unresolved,
            answer: None,
            causes: Vec::new(),
            symptom: Vec::new(),
            explanation: None,
            examined: Vec::new(),
            next_step: None,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Spent {
    #[serde(flatten)]
    pub all: Usage,
    #[serde(default)]
    pub unattended_tokens: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct First {
    pub conclusion: Conclusion,
    /// How many findings and hypotheses the case had by then, and its newest evidence.
    pub findings: usize,
    pub hypotheses: usize,
    pub evidence: Option<EvidenceId>,
}

impl First {
    pub fn made(&self, check: &CheckSummary) -> bool {
        Some(check.evidence) <= self.evidence
    }

    pub fn found(&self, finding: &Finding) -> bool {
        finding.id.trim_start_matches('F').parse().is_ok_and(|number: usize| number <= self.findings)
    }
}

/// The row itself stays with its collection.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ShownRow {
    pub evidence: EvidenceId,
    digest: String,
}

impl ShownRow {
    pub fn of(evidence: EvidenceId, row: &Row) -> Self {
        let digest = Digest::of(serde_json::to_vec(row).unwrap_or_default()).to_string();
        Self { evidence, digest: digest[..16].to_owned() }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pace {
    #[default]
    Live,
    /// No time passes between two samples.
    Instant,
}
