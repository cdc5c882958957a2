//! Questions to the sources beyond a device's command line, and the only way from a case to them.

use std::collections::BTreeMap;
use std::fmt;

use async_trait::async_trait;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CaseId, Collection, FaultKind, Halt, Request, Row, Window};

/// The name by which a route leads to the device itself, over SSH.
pub const DEVICE: &str = "device";

/// The store's table of [`Closure`]s.
pub const CLOSURES: &str = "case-closures";

/// Answers queries. Each answer is recorded, also when the source is down or not configured.
#[async_trait]
pub trait Sources: Send + Sync {
    /// A line for each thing that can be asked here, for a planner.
    fn menu(&self) -> Vec<String>;

    /// Whether a source other than the device is set up for this. Sends nothing.
    fn has(&self, topic: Topic, device: Option<&str>) -> bool;

    /// Whom to ask, in order, until one answers. Never empty.
    fn routes(&self, query: &Query) -> Vec<Route>;

    /// One check, with its rows. For any route but [`DEVICE`].
    async fn ask(&self, route: &Route, query: &Query, request: &Request) -> Result<Collection, Halt>;

    /// A row for each line of a device's own log, with the event that it tells of if the form is known.
    fn log_rows(&self, text: &str) -> Vec<Row>;
}

/// What a query is about, which decides who answers it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    /// What is true now.
    Now,
    /// What happened.
    Logs,
    /// How much.
    Metrics,
    /// What should be.
    Intent,
    /// What changed.
    Changes,
    /// Runbooks, notes and past cases.
    Knowledge,
    /// A tool of an MCP server.
    Tool,
    /// What a device announced by SNMP.
    Traps,
    /// Which traffic crossed a device.
    Flows,
}

impl Topic {
    pub const ALL: [Self; 9] = [
        Self::Now,
        Self::Logs,
        Self::Metrics,
        Self::Intent,
        Self::Changes,
        Self::Knowledge,
        Self::Tool,
        Self::Traps,
        Self::Flows,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Now => "now",
            Self::Logs => "logs",
            Self::Metrics => "metrics",
            Self::Intent => "intent",
            Self::Changes => "changes",
            Self::Knowledge => "knowledge",
            Self::Tool => "tool",
            Self::Traps => "traps",
            Self::Flows => "flows",
        }
    }

    pub fn from_word(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|topic| topic.as_str().eq_ignore_ascii_case(word.trim()))
    }

    pub fn has_window(self) -> bool {
        matches!(self, Self::Logs | Self::Metrics | Self::Changes | Self::Traps | Self::Flows)
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Query {
    pub about: Topic,
    /// A row of the inventory.
    #[serde(default)]
    pub device: Option<String>,
    /// An operation, a named metrics query, a part of the intent, or `SERVER.TOOL`.
    #[serde(default)]
    pub name: Option<String>,
    #[serde(default)]
    pub terms: Vec<String>,
    #[serde(default)]
    pub arguments: BTreeMap<String, String>,
    /// Absent: the last hour, or for changes the last day.
    #[serde(default)]
    pub window: Option<Window>,
    /// A source to ask in place of the usual one.
    #[serde(default)]
    pub source: Option<String>,
    /// Without `device`, the devices that a note or a runbook must be for.
    #[serde(default)]
    pub scope: Vec<String>,
}

impl Query {
    pub fn new(about: Topic, device: Option<&str>) -> Self {
        Self {
            about,
            device: device.map(str::to_owned),
            name: None,
            terms: Vec::new(),
            arguments: BTreeMap::new(),
            window: None,
            source: None,
            scope: Vec::new(),
        }
    }

    #[must_use]
    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.to_owned()), ..self }
    }
}

/// As a record shows it in place of a command.
impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.about.as_str())?;
        self.name.iter().try_for_each(|name| write!(f, " {name}"))?;
        self.arguments.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))?;
        self.terms.iter().try_for_each(|term| write!(f, " {term:?}"))?;
        self.window.iter().filter(|_| self.about.has_window()).try_for_each(|window| write!(f, " {window}"))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Route {
    pub source: String,
    /// Why this source is asked, for the record.
    pub why: String,
}

/// What an operator confirmed of a case, as it is stored for later cases to find.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Closure {
    pub format: u32,
    pub case: CaseId,
    pub question: String,
    /// The true cause, in the operator's words.
    pub cause: String,
    pub device: Option<String>,
    pub kind: Option<FaultKind>,
    pub closed_by: String,
    pub closed_at: Timestamp,
}

impl Closure {
    pub const FORMAT: u32 = 1;
}
