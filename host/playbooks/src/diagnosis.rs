//! What a playbook proposes. The case verifies each observation before any of it is reported.

use linesman_core::location::{Direction, Stage};
use linesman_core::report::{Gap, HypothesisStatus};
use linesman_core::{Claim, Confidence, FaultKind, Operation, Verdict};

#[derive(Debug, Clone, PartialEq)]
pub struct Diagnosis {
    pub verdict: Verdict,
    pub answer: Option<String>,
    pub observations: Vec<Observation>,
    /// Indexes of the observations that show the reported symptom, or its absence.
    pub symptom: Vec<usize>,
    pub suspects: Vec<Suspect>,
    pub theories: Vec<Theory>,
    /// What the procedures could not examine. The case adds the checks that failed.
    pub gaps: Vec<Gap>,
    pub examined: Vec<String>,
    pub next_step: Option<String>,
    pub table: Option<linesman_core::report::AnswerTable>,
    /// What else the first suspect affects.
    pub affects: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Observation {
    pub statement: String,
    pub claim: Claim,
}

/// A proposed cause.
#[derive(Debug, Clone, PartialEq)]
pub struct Suspect {
    pub node: String,
    pub kind: FaultKind,
    pub confidence: Confidence,
    pub summary: String,
    pub interface: Option<String>,
    pub stage: Option<Stage>,
    pub direction: Option<Direction>,
    /// Indexes of observations.
    pub support: Vec<usize>,
    /// The change on that node which should mend it.
    pub fix: Option<Operation>,
}

/// An explanation that was tested, whatever came of it.
#[derive(Debug, Clone, PartialEq)]
pub struct Theory {
    pub statement: String,
    pub status: HypothesisStatus,
    /// Indexes of observations.
    pub supporting: Vec<usize>,
    /// Indexes of observations.
    pub conflicting: Vec<usize>,
    pub missing: Vec<String>,
}
