//! What a case knows, as it is stored. Its checks are not stored here: the evidence log is their only home.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use linesman_core::change::ProposedChange;
use linesman_core::probing::Tally;
use linesman_core::report::{
    CaseStatus, Cause, CheckSummary, Clock, Exchange, Finding, FirstVerdict, Gap, Hypothesis, HypothesisStatus,
    ScopeEntry, Usage,
};
use linesman_core::{CaseId, Device, Digest, EvidenceId, FaultKind, Inventory, Report, Row, Verdict, Window};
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
pub(crate) struct State {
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
    #[serde(skip)]
    pub checks: Vec<CheckSummary>,
    /// An outside planner has called on the playbooks, and they have yet to conclude.
    #[serde(skip)]
    pub is_lent_to_playbooks: bool,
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

impl State {
    pub fn advance_to(&mut self, next: CaseStatus) -> Result<(), crate::CaseError> {
        if !self.status.may_become(next) {
            let why = format!("{} is {}, and cannot become {}", self.id, self.status.as_str(), next.as_str());
            return Err(crate::CaseError::Conflict(why));
        }
        self.status = next;
        Ok(())
    }

    pub fn is_led_by_playbooks(&self) -> bool {
        self.is_lent_to_playbooks || matches!(self.planner, Planner::Playbooks | Planner::PlaybooksFallback)
    }

    /// The question that the case is on now.
    pub fn goal(&self) -> &str {
        let follow_up = self.work.exchanges.iter().rev().find_map(|exchange| match exchange {
            Exchange::FollowUp { question, .. } => Some(question.as_str()),
            Exchange::Answer { .. } => None,
        });
        follow_up.unwrap_or(&self.question)
    }

    /// How many questions the case has been asked.
    pub fn questions(&self) -> usize {
        1 + self.work.exchanges.iter().filter(|exchange| matches!(exchange, Exchange::FollowUp { .. })).count()
    }

    /// In the form of W3C Trace Context.
    pub fn trace_id(&self) -> String {
        Digest::of(format!("{} {}", self.id, self.opened_at)).to_string()[..32].to_owned()
    }

    /// The log has every check, but a process that died may have counted a device and not asked it, or the reverse.
    pub fn recount_devices(&mut self, inventory: &Inventory) {
        let asked = self.checks.iter().filter_map(|check| inventory.row_or_node(&check.device).ok());
        let nodes = BTreeSet::from_iter(asked.map(Device::node));
        self.work.usage.devices = self.work.round.usage_before.devices.max(nodes.len() as u64);
    }

    pub fn check(&self, evidence: EvidenceId) -> Option<&CheckSummary> {
        self.checks.iter().find(|check| check.evidence == evidence)
    }

    pub fn latest_evidence(&self) -> Option<EvidenceId> {
        self.checks.iter().map(|check| check.evidence).max()
    }

    pub fn finding(&self, id: &str) -> Option<&Finding> {
        self.work.findings.iter().find(|finding| finding.id.eq_ignore_ascii_case(id.trim()))
    }

    pub fn verified<'a>(&'a self, ids: &'a [String]) -> impl Iterator<Item = &'a Finding> {
        ids.iter().filter_map(|id| self.finding(id)).filter(|finding| finding.is_verified())
    }

    pub fn hypotheses(&self) -> impl Iterator<Item = &Hypothesis> {
        self.work.hypotheses.iter().map(|theory| &theory.hypothesis)
    }

    /// The last try of each command that never succeeded afterwards, of the checks later than `after`.
    pub fn failed_checks(&self, after: Option<EvidenceId>) -> Vec<&CheckSummary> {
        let mut seen = std::collections::HashSet::new();
        let last_tries = self.checks.iter().rev().filter(|check| seen.insert((&check.device, &check.command)));
        let is_passed_over =
            |check: &CheckSummary| check.detail.as_ref().is_some_and(|it| it.ends_with(linesman_core::PASSED_OVER));
        let is_open = |check: &&CheckSummary| !check.outcome.succeeded() && !is_passed_over(check);
        let mut failed: Vec<_> = last_tries.filter(is_open).filter(|check| Some(check.evidence) > after).collect();
        failed.reverse();
        failed
    }

    /// Grows with each successful check and each verified finding.
    pub fn knowledge(&self) -> usize {
        let verified = self.work.findings.iter().filter(|finding| finding.is_verified()).count();
        verified + self.checks.iter().filter(|check| check.outcome.succeeded()).count()
    }

    pub fn add_gap(&mut self, gap: Gap) {
        if !self.work.round.gaps.contains(&gap) {
            self.work.round.gaps.push(gap);
        }
    }
}
