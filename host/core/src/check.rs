//! What came of asking a device.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Detour, EvidenceId, Operation, Outcome, Row};

/// One command on one device. It exists only once its record is durable.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub device: String,
    /// As it was asked for.
    pub command: String,
    pub outcome: Outcome,
    /// The redacted reply, whole, or as much as arrived.
    pub output: String,
    pub evidence: EvidenceId,
    /// The line that the gate made of the command; absent when it refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent: Option<String>,
    /// Why the check failed, and what to do about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// Rewrites, log lines that arrived in mid-reply, and the like.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    pub collected_at: Timestamp,
    pub elapsed_ms: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detour: Option<Box<Detour>>,
}

/// How the detail of a failed check ends when the failure leaves nothing unknown.
pub const PASSED_OVER: &str = " (passed over: there is another way to ask, or nothing to ask)";
/// The note on a check that an operation took from another, and did not send.
pub const REUSED: &str = "this reply was collected for another operation";

/// How the classifier begins its reason for a command whose feature does not run.
const FEATURE_OFF: &str = "not available";

impl Check {
    pub fn is_passed_over(&self) -> bool {
        self.detail.as_deref().is_some_and(|detail| detail.ends_with(PASSED_OVER))
    }

    pub fn is_reused(&self) -> bool {
        self.notes.iter().any(|note| note == REUSED)
    }
}

/// Which time a piece of evidence speaks of.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StateKind {
    #[default]
    Current,
    Historical,
    Intended,
    Aggregated,
    /// A runbook, a note or a past case, which says nothing about the network.
    Guidance,
}

/// One operation on one device: the checks that it took and the rows that they gave.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Collection {
    pub device: String,
    pub operation: Operation,
    pub checks: Vec<Check>,
    pub rows: Vec<CitedRow>,
    pub coverage: Coverage,
}

impl Collection {
    pub fn rows_of<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a CitedRow> {
        self.rows.iter().filter(move |cited| cited.row.kind == kind)
    }

    /// Whether the device said that the feature is off.
    pub fn is_switched_off(&self) -> bool {
        let says_so = |check: &Check| {
            check.outcome == Outcome::Rejected
                && check.detail.as_deref().is_some_and(|why| why.starts_with(FEATURE_OFF))
        };
        !self.checks.is_empty() && self.checks.iter().all(says_so)
    }

    /// Whether a row that is not here does not exist.
    pub fn is_whole(&self) -> bool {
        self.coverage == Coverage::Complete || self.is_switched_off()
    }

    /// No plugin parses a configuration, which is whole if each of its commands was answered.
    pub fn coverage_as_text(&self) -> Coverage {
        match self.checks.iter().find(|it| !it.outcome.succeeded() && !it.is_passed_over()) {
            _ if matches!(self.coverage, Coverage::Failed(_) | Coverage::Unsupported(_)) => self.coverage.clone(),
            Some(check) => Coverage::Partial(format!("`{}` ended as {}", check.command, check.outcome)),
            None => Coverage::Complete,
        }
    }

    pub fn check(&self, evidence: EvidenceId) -> Option<&Check> {
        self.checks.iter().find(|check| check.evidence == evidence)
    }
}

/// A row, and the record whose text its spans point into.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CitedRow {
    pub evidence: EvidenceId,
    #[serde(flatten)]
    pub row: Row,
}

/// How far a collection's rows can be relied on. Only `Complete` proves that a row is absent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "coverage", content = "why", rename_all = "kebab-case")]
pub enum Coverage {
    Complete,
    /// The rows are true, but some may be missing.
    Partial(String),
    /// The replies stand as text: the platform has no parser for them, or its parser failed.
    Unparsed(String),
    /// No check succeeded.
    Failed(String),
    /// The platform has no commands for the operation, so nothing was sent.
    Unsupported(String),
}

impl Coverage {
    /// Why rows may be missing, unless none can be.
    pub fn shortfall(&self) -> Option<&str> {
        match self {
            Self::Complete => None,
            Self::Partial(why) | Self::Unparsed(why) | Self::Failed(why) | Self::Unsupported(why) => Some(why),
        }
    }
}
