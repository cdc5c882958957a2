//! An alert, as it is stored and listed. Its JSON is public: fields are only ever added.

use std::collections::BTreeMap;

use jiff::Timestamp;
use linesman_core::{AlertId, CaseId, EvidenceId};
use linesman_site::config::Priority;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Its name, summary, labels and annotations are the sender's text, with secrets taken out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Alert {
    pub id: AlertId,
    pub name: String,
    pub source: Source,
    pub status: Status,
    pub state: State,
    pub priority: Priority,
    /// The node, where inventory rows share one.
    pub device: Option<String>,
    pub case: Option<CaseId>,
    /// It joined its case after the case's latest question, so no report covers it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unexamined: bool,
    pub summary: Option<String>,
    /// Why it has its state.
    pub note: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// By the sender's clock, if it said.
    pub starts_at: Option<Timestamp>,
    pub received_at: Timestamp,
    pub last_seen_at: Timestamp,
    pub resolved_at: Option<Timestamp>,
    /// How many duplicates were dropped.
    pub repeats: u64,
    /// The record of the delivery that brought it.
    pub evidence: Option<EvidenceId>,
    /// For a failed assertion, what its case starts from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symptom: Option<linesman_core::symptom::Symptom>,
}

impl Alert {
    /// A sender's clock may be ahead, but nothing began after it arrived.
    pub fn began_at(&self) -> Timestamp {
        self.starts_at.map_or(self.received_at, |start| start.min(self.received_at))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    Alertmanager,
    Grafana,
    Generic,
    Syslog,
    Traps,
    /// The service's own check of the site's assertions.
    Assertion,
}

impl Source {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Alertmanager => "alertmanager",
            Self::Grafana => "grafana",
            Self::Generic => "generic",
            Self::Syslog => "syslog",
            Self::Traps => "traps",
            Self::Assertion => "assertion",
        }
    }
}

/// What the sender says of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Firing,
    Resolved,
    /// Something that happened, which nothing will resolve.
    Event,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Firing => "firing",
            Self::Resolved => "resolved",
            Self::Event => "event",
        }
    }
}

/// What Linesman did with it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// It has a case, or is about to.
    Grouped,
    Maintenance,
    /// It names no device of the inventory.
    Unmatched,
    /// The site ignores its name, or it arrived resolved.
    Ignored,
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Grouped => "grouped",
            Self::Maintenance => "maintenance",
            Self::Unmatched => "unmatched",
            Self::Ignored => "ignored",
        }
    }
}
