//! A source's answer as it is built: redacted lines that can be quoted, and a row for each.

use std::collections::BTreeMap;
use std::fmt::Display;

use jiff::Timestamp;
use linesman_core::text::{one_line, printable, shorten};
use linesman_core::{Outcome, Redact, Row, StateKind, Value};
use linesman_store::{Origin, StoreError};

const FIELD_CHARS: usize = 300;

/// Why a source gave no answer. It is recorded, and says nothing about the network.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Failure {
    pub outcome: Outcome,
    pub detail: String,
}

impl Failure {
    pub fn new(outcome: Outcome, detail: impl Display) -> Self {
        Self { outcome, detail: detail.to_string() }
    }

    /// Nothing was sent.
    pub fn refused(detail: impl Display) -> Self {
        Self::new(Outcome::Refused, detail)
    }

    pub fn unreachable(detail: impl Display) -> Self {
        Self::new(Outcome::Unreachable, detail)
    }

    pub fn unclear(detail: impl Display) -> Self {
        Self::new(Outcome::Unclear, detail)
    }

    pub fn adding(mut self, remark: Option<String>) -> Self {
        self.detail.extend(remark.map(|remark| format!("; {remark}")));
        self
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::refused(format!("the store cannot be used: {error}"))
    }
}

impl From<tokio::task::JoinError> for Failure {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::unclear(format!("the query broke off: {error}"))
    }
}

pub(crate) struct Sheet {
    pub text: String,
    pub rows: Vec<Row>,
    pub state: StateKind,
    /// When it was true, unless that is now.
    pub observed_at: Option<Timestamp>,
    /// What is stale, cut or missing. Each is a gap in the report.
    pub shortfalls: Vec<String>,
    pub notes: Vec<String>,
    pub is_configuration: bool,
    /// The bytes as a server sent them.
    pub raw: Vec<u8>,
    /// The earlier records and cases that it repeats.
    pub derived_from: Vec<Origin>,
    pub redact: Redact,
}

impl Sheet {
    pub fn new(state: StateKind, redact: Redact) -> Self {
        Self {
            text: String::new(),
            derived_from: Vec::new(),
            rows: Vec::new(),
            state,
            observed_at: None,
            shortfalls: Vec::new(),
            notes: Vec::new(),
            is_configuration: false,
            raw: Vec::new(),
            redact,
        }
    }

    pub fn add(&mut self, line: Line) {
        let Line { kind, text, mut values, derived } = line;
        let text = self.redact.part(text.trim_start());
        // What redaction took from the line must not live on in its row.
        values.retain(|_, value| text.contains(&value.to_string()));
        values.extend(derived);
        let span = self.text.len()..self.text.len() + text.len();
        self.rows.push(Row { kind: kind.to_owned(), values, span, value_spans: BTreeMap::new() });
        self.text += &text;
        self.text.push('\n');
    }

    /// Text with a form of its own.
    pub fn add_text(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.text += printable(self.redact.part(text).trim_end()).as_ref();
            self.text.push('\n');
        }
    }
}

/// Each value is escaped, so that outside text cannot start a line of its own.
pub(crate) struct Line {
    kind: &'static str,
    text: String,
    values: BTreeMap<String, Value>,
    derived: BTreeMap<String, Value>,
}

impl Line {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, text: String::new(), values: BTreeMap::new(), derived: BTreeMap::new() }
    }

    /// A value with no label.
    pub fn word(mut self, name: &str, value: impl Display) -> Self {
        let value = one_line(&value.to_string()).into_owned();
        self.text += &format!(" {value}");
        self.values.insert(name.to_owned(), value.into());
        self
    }

    pub fn time(self, at: Timestamp) -> Self {
        self.word("time", stamp(at))
    }

    pub fn field(mut self, name: &str, value: impl Display) -> Self {
        let (name, value) = (one_line(name), one_line(&shorten(&value.to_string(), FIELD_CHARS)).replace('"', "'"));
        let quote = if value.contains([' ', '=']) || value.is_empty() { "\"" } else { "" };
        self.text += &format!(" {name}={quote}{value}{quote}");
        self.values.insert(name.into_owned(), value.into());
        self
    }

    pub fn optional(self, name: &str, value: Option<impl Display>) -> Self {
        match value.map(|value| value.to_string()).filter(|value| !value.is_empty()) {
            Some(value) => self.field(name, value),
            None => self,
        }
    }

    pub fn count(mut self, name: &str, value: Option<impl Display>) -> Self {
        self = self.optional(name, value);
        let number = self.values.get(name).and_then(|value| value.to_string().parse::<i64>().ok());
        self.values.extend(number.map(|number| (name.to_owned(), number.into())));
        self
    }

    /// Free text, which ends the line.
    pub fn tail(mut self, name: &str, text: &str) -> Self {
        self.text += " |";
        self.word(name, text)
    }

    /// A value of the row that the line does not show. It must come from redacted text.
    pub fn derived(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.derived.insert(name.to_owned(), value.into());
        self
    }
}

/// Of one width, so that times sort as text.
pub(crate) fn stamp(at: Timestamp) -> String {
    format!("{at:.0}")
}

/// `40 s`, `12 min`, `3 h`, `9 days`.
pub(crate) fn age(since: Timestamp) -> String {
    match Timestamp::now().duration_since(since).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}
