//! What came of asking a device.

use std::ops::Not;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Detour, EvidenceId, Operation, Outcome, Rejection, Row};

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
    /// It failed, and that leaves nothing unknown: there is another way to ask, or nothing to ask.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub passed_over: bool,
    /// The reply is one that the asker already had, and nothing was sent.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub reused: bool,
    /// The output is what a filter left of the record's text.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub filtered: bool,
}

impl Check {
    /// One with no reply, and nothing to remark.
    pub fn bare(device: String, command: String, outcome: Outcome, evidence: EvidenceId, at: Timestamp) -> Self {
        Self {
            device,
            command,
            outcome,
            output: String::new(),
            evidence,
            sent: None,
            detail: None,
            notes: Vec::new(),
            collected_at: at,
            elapsed_ms: 0,
            detour: None,
            passed_over: false,
            reused: false,
            filtered: false,
        }
    }

    pub fn rejection(&self) -> Option<Rejection> {
        Rejection::of(self.outcome, self.detail.as_deref())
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
        self.is_rejected_as(Rejection::NotAvailable)
    }

    /// Whether the device rejected every command, each for this reason.
    pub fn is_rejected_as(&self, why: Rejection) -> bool {
        !self.checks.is_empty() && self.checks.iter().all(|check| check.rejection() == Some(why))
    }

    /// Whether a row that is not here does not exist.
    pub fn is_whole(&self) -> bool {
        self.coverage == Coverage::Complete || self.is_switched_off()
    }

    /// No plugin parses a configuration, which is whole if each of its commands was answered.
    pub fn coverage_as_text(&self) -> Coverage {
        match self.checks.iter().find(|it| !it.outcome.succeeded() && !it.passed_over) {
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
