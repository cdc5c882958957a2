//! The contract's types, as plain Rust.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

/// A range of the bytes of a reply's text.
pub type Span = Range<usize>;

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Boolean(bool),
    Integer(i64),
    Number(f64),
    Text(String),
    List(Vec<String>),
}

impl Value {
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Number(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
            Self::List(values) => values.join(",").fmt(f),
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $case:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$case(value.into())
            }
        }
    )*};
}

value_from!(bool => Boolean, i64 => Integer, f64 => Number, &str => Text, String => Text, Vec<String> => List);

/// A vendor-neutral read, such as `routes` narrowed by `vrf` and `prefix`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Operation {
    pub name: String,
    pub arguments: BTreeMap<String, Value>,
}

impl Operation {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), arguments: BTreeMap::new() }
    }

    #[must_use]
    pub fn with(mut self, argument: &str, value: impl Into<Value>) -> Self {
        self.arguments.insert(argument.to_owned(), value.into());
        self
    }
}

/// What the host knows about the device. Any name may be missing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Context(pub BTreeMap<String, Value>);

impl Context {
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0.insert(name.to_owned(), value.into());
        self
    }

    /// The platform's canonical name, such as `cisco_ios`.
    pub fn platform(&self) -> Option<&str> {
        self.0.get("platform")?.as_text()
    }

    /// The platform's other names, such as `ios`.
    pub fn aliases(&self) -> &[String] {
        match self.0.get("aliases") {
            Some(Value::List(aliases)) => aliases,
            _ => &[],
        }
    }

    /// The device's software release, such as `17.9.4`.
    pub fn release(&self) -> Option<&str> {
        self.0.get("release")?.as_text()
    }
}

/// A command as it was sent, and the redacted text that came back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reply<'a> {
    pub command: &'a str,
    pub text: &'a str,
}

impl<'a> Reply<'a> {
    pub fn new(command: &'a str, text: &'a str) -> Self {
        Self { command, text }
    }

    /// Each line without its ending, and where it stands.
    pub fn lines(self) -> impl Iterator<Item = (Span, &'a str)> {
        self.text.split_inclusive('\n').scan(0, |next, whole| {
            let start = std::mem::replace(next, *next + whole.len());
            let line = whole.trim_end_matches(['\r', '\n']);
            Some((start..start + line.len(), line))
        })
    }

    /// Where a slice of this reply's text stands in it. `None` for any other string, however alike.
    pub fn span_of(self, part: &str) -> Option<Span> {
        let start = part.as_ptr().addr().checked_sub(self.text.as_ptr().addr())?;
        (start + part.len() <= self.text.len()).then_some(start..start + part.len())
    }
}

/// One fact. A value that the reply does not give is absent, never guessed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Row {
    pub kind: String,
    pub values: BTreeMap<String, Value>,
    pub span: Span,
    /// Where the device wrote single values, so that a finding can quote one.
    pub value_spans: BTreeMap<String, Span>,
}

impl Row {
    pub fn new(kind: impl Into<String>, span: Span) -> Self {
        Self { kind: kind.into(), span, ..Self::default() }
    }

    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.values.insert(name.to_owned(), value.into());
        self
    }

    /// Adds a value, and where the device wrote it.
    #[must_use]
    pub fn with_at(mut self, name: &str, value: impl Into<Value>, span: Span) -> Self {
        self.value_spans.insert(name.to_owned(), span);
        self.with(name, value)
    }
}

/// The rows count as the whole table only if `not_understood` is empty and `incomplete` is `None`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Parsed {
    pub rows: Vec<Row>,
    /// The lines that were neither turned into rows nor known to be headings or the like.
    pub not_understood: Vec<Span>,
    /// Any other reason why rows may be missing.
    pub incomplete: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Failure {
    /// The plugin has no commands, or no parser, for this request.
    Unsupported(String),
    /// The request or the reply is wrong.
    Invalid(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    /// The device listed something.
    Data,
    /// The device accepted the command and listed nothing.
    Empty,
    /// The device did not accept the command, for this reason.
    Rejected(String),
    /// No rule can tell.
    Unclear,
}

/// A mistake in a plugin's data.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    /// The keys and list positions (from 0) that lead to it, from which the host finds the file and the line.
    pub path: Vec<String>,
    pub message: String,
}

impl Problem {
    pub fn new(message: impl fmt::Display) -> Self {
        Self { path: Vec::new(), message: message.to_string() }
    }

    /// Puts a key or a list position in front of the path, as the problem is passed outwards.
    #[must_use]
    pub fn under(mut self, key: impl fmt::Display) -> Self {
        self.path.insert(0, key.to_string());
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_count_bytes() {
        let reply = Reply::new("show", "é\r\n\nup");
        assert_eq!(reply.lines().collect::<Vec<_>>(), [(0..2, "é"), (4..4, ""), (5..7, "up")]);
        assert_eq!(reply.span_of(&reply.text[5..]), Some(5..7));
        assert_eq!(reply.span_of(&String::from("up")), None);
    }
}
