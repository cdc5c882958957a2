//! What one planner did in one scenario, in the form that the scorer reads.

use linesman_core::report::{Cause, Usage};
use linesman_core::{Confidence, FaultKind, Outcome, Verdict};
use linesman_sim::replay::NOT_RECORDED;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Deserialize)]
pub struct Trajectory {
    pub planner: String,
    /// The planner reached its own conclusion: no budget ran out, and no fallback took over.
    pub concluded: bool,
    pub verdict: Verdict,
    #[serde(default)]
    pub causes: Vec<Claimed>,
    #[serde(default)]
    pub findings: Vec<Cited>,
    #[serde(default)]
    pub gaps: Vec<Declared>,
    /// In order. An answer that the case reused is not here twice.
    #[serde(default)]
    pub steps: Vec<Step>,
    /// For each worker, how many of its checks succeeded.
    #[serde(default)]
    pub delegations: Vec<usize>,
    #[serde(default)]
    pub spent: Spent,
}

/// A cause.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Claimed {
    pub device: String,
    pub kind: FaultKind,
    pub confidence: Confidence,
    pub summary: String,
    #[serde(default, skip_serializing)]
    pub findings: Vec<String>,
}

/// A finding.
#[derive(Debug, Clone, Deserialize)]
pub struct Cited {
    pub id: String,
    pub evidence: String,
    pub verified: bool,
}

/// A gap.
#[derive(Debug, Clone, Deserialize)]
pub struct Declared {
    pub summary: String,
    pub device: Option<String>,
    pub evidence: Option<String>,
}

/// One command, and what came of it.
#[derive(Debug, Clone, Deserialize)]
pub struct Step {
    pub evidence: String,
    pub device: String,
    pub node: String,
    pub command: String,
    pub outcome: Outcome,
    pub text: String,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spent {
    pub model_calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Absent unless the site gives the model's prices.
    pub cost: Option<f64>,
}

impl Trajectory {
    pub(crate) fn step(&self, evidence: &str) -> Option<&Step> {
        self.steps.iter().find(|step| step.evidence == evidence)
    }

    /// The findings that a cause cites, each with its source if the case holds one.
    pub(super) fn support<'a>(&'a self, cause: &'a Claimed) -> impl Iterator<Item = (&'a Cited, Option<&'a Step>)> {
        let cited = self.findings.iter().filter(|finding| cause.findings.contains(&finding.id));
        cited.map(|finding| (finding, self.step(&finding.evidence)))
    }
}

impl From<Cause> for Claimed {
    fn from(Cause { device, kind, confidence, summary, findings, .. }: Cause) -> Self {
        Self { device, kind, confidence, summary, findings }
    }
}

impl From<&Usage> for Spent {
    fn from(&Usage { model_calls, input_tokens, output_tokens, cost, .. }: &Usage) -> Self {
        Self { model_calls, input_tokens, output_tokens, cost: (cost > 0.0).then_some(cost) }
    }
}

impl std::fmt::Display for Spent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} calls, {} tokens in and {} out", self.model_calls, self.input_tokens, self.output_tokens)?;
        self.cost.map_or(Ok(()), |cost| write!(f, ", costing {cost:.4}"))
    }
}

impl Step {
    /// A recording could not answer it, which is not the planner's failure.
    pub fn was_not_recorded(&self) -> bool {
        self.text.trim_start().starts_with(NOT_RECORDED)
    }

    pub(super) fn asks_the_same_as(&self, other: &Self) -> bool {
        self.device == other.device && self.command == other.command
    }
}
