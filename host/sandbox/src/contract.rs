//! linesman:plugin@1.0.0: the generated bindings, and the checks that turn a guest's answers into the host's types.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use linesman_core::text::{counted, one_line, shorten};
use linesman_core::{Operation, Row, Value};

use crate::Fault;

mod generated {
    wasmtime::component::bindgen!({
        path: "../../wit/plugin.wit",
        inline: "
            package linesman:host;
            world every-interface {
                include linesman:plugin/classifying-platform@1.0.0;
                export linesman:plugin/changes@1.0.0;
            }",
        world: "linesman:host/every-interface",
        exports: { default: async },
    });
}

pub(crate) use generated::exports::linesman::plugin::{changes, cli, outcomes, rows, setup};
pub(crate) use generated::linesman::plugin::types as wit;

const MAX_DESCRIPTION_BYTES: usize = 1 << 20;
const MAX_COMMANDS: usize = 16;
const MAX_COMMAND_BYTES: usize = 1024;
const MAX_MESSAGE_CHARS: usize = 400;
const MAX_NAME_BYTES: usize = 128;

/// What the host knows about the device.
#[derive(Debug, Clone, Copy, Default)]
pub struct Context<'a> {
    pub platform: &'a str,
    pub aliases: &'a [String],
    pub release: Option<&'a str>,
    /// Whether `render` may answer with steps in JSON, and not only with commands.
    pub steps: bool,
    /// The commands of a capture, among which `render` may choose.
    pub saved: &'a [String],
    /// The text for `parse` is a piece of a long reply.
    pub piece: bool,
}

/// Every span lies within the text that was parsed, on character boundaries.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Parsed {
    pub rows: Vec<Row>,
    pub not_understood: Vec<Range<usize>>,
    pub incomplete: Option<String>,
}

impl Parsed {
    /// Why rows may be missing, unless none can be. `text` is what was parsed.
    pub fn shortfall(&self, text: &str) -> Option<String> {
        let lines = self.not_understood.first().map(|first| {
            let line = shorten(text.get(first.clone()).unwrap_or_default().trim(), 80);
            format!("the parser did not understand {}, first {line:?}", counted(self.not_understood.len(), "line"))
        });
        [self.incomplete.clone(), lines].into_iter().flatten().reduce(|first, second| format!("{first}; {second}"))
    }
}

/// A plugin's own, orderly refusal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Failure {
    Unsupported(String),
    Invalid(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    Data,
    Empty,
    Rejected(String),
    Unclear,
}

/// A mistake in a plugin's data, and the keys and list positions that lead to it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub path: Vec<String>,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path.join("."))?;
        }
        f.write_str(&self.message)
    }
}

impl From<Context<'_>> for Vec<wit::Named> {
    fn from(context: Context<'_>) -> Self {
        let known =
            [named("platform", &context.platform.into()), named("aliases", &Value::List(context.aliases.into()))];
        let release = context.release.map(|release| named("release", &release.into()));
        let steps = context.steps.then(|| named("steps", &true.into()));
        let saved = (!context.saved.is_empty()).then(|| named("saved", &Value::List(context.saved.into())));
        known
            .into_iter()
            .chain(release)
            .chain(steps)
            .chain(saved)
            .chain(context.piece.then(|| named("piece", &true.into())))
            .collect()
    }
}

impl From<&Operation> for wit::Operation {
    fn from(operation: &Operation) -> Self {
        let arguments = operation.arguments.iter().map(|(name, value)| named(name, value)).collect();
        Self { name: operation.name.clone(), arguments }
    }
}

fn named(name: &str, value: &Value) -> wit::Named {
    let value = match value.clone() {
        Value::Boolean(value) => wit::Value::Boolean(value),
        Value::Integer(value) => wit::Value::Integer(value),
        Value::Number(value) => wit::Value::Number(value),
        Value::Text(value) => wit::Value::Text(value),
        Value::List(value) => wit::Value::Texts(value),
    };
    wit::Named { name: name.to_owned(), value }
}

impl From<wit::Failure> for Failure {
    fn from(failure: wit::Failure) -> Self {
        match failure {
            wit::Failure::Unsupported(why) => Self::Unsupported(message(&why)),
            wit::Failure::Invalid(why) => Self::Invalid(message(&why)),
        }
    }
}

impl From<wit::Verdict> for Verdict {
    fn from(verdict: wit::Verdict) -> Self {
        match verdict {
            wit::Verdict::Data => Self::Data,
            wit::Verdict::Empty => Self::Empty,
            wit::Verdict::Rejected(why) => Self::Rejected(message(&why)),
            wit::Verdict::Unclear => Self::Unclear,
        }
    }
}

impl From<wit::Problem> for Problem {
    fn from(problem: wit::Problem) -> Self {
        Self {
            path: problem.path.iter().take(32).map(|key| message(key)).collect(),
            message: message(&problem.message),
        }
    }
}

/// A guest's words end up in terminals and reports: one short line.
pub(crate) fn message(text: &str) -> String {
    let words = shorten(text, MAX_MESSAGE_CHARS).split_whitespace().collect::<Vec<_>>().join(" ");
    one_line(&words).into_owned()
}

pub(crate) fn document(json: String) -> Result<String, Fault> {
    if json.len() > MAX_DESCRIPTION_BYTES { Err(Fault::ResultSize(MAX_DESCRIPTION_BYTES)) } else { Ok(json) }
}

pub(crate) fn rendered(answer: Result<Vec<String>, wit::Failure>) -> Result<Result<Vec<String>, Failure>, Fault> {
    let commands = match answer {
        Ok(commands) => commands,
        Err(failure) => return Ok(Err(failure.into())),
    };
    if !(1..=MAX_COMMANDS).contains(&commands.len()) {
        let count = commands.len();
        return Err(Fault::Malformed(format!("{count} commands for one operation; the limit is 1 to {MAX_COMMANDS}")));
    }
    if commands.iter().any(|command| command.len() > MAX_COMMAND_BYTES) {
        return Err(Fault::Malformed(format!("a command is over the limit of {MAX_COMMAND_BYTES} bytes")));
    }
    Ok(Ok(commands))
}

pub(crate) fn parsed(parsed: wit::Parsed, text: &str) -> Result<Parsed, Fault> {
    Ok(Parsed {
        rows: parsed.rows.into_iter().map(|guest| row(guest, text)).collect::<Result<_, _>>()?,
        not_understood: parsed.not_understood.into_iter().map(|line| span(line, text)).collect::<Result<_, _>>()?,
        incomplete: parsed.incomplete.as_deref().map(message),
    })
}

fn row(row: wit::Row, text: &str) -> Result<Row, Fault> {
    let (mut values, mut value_spans) = (BTreeMap::new(), BTreeMap::new());
    for cell in row.cells {
        let value = match cell.value {
            wit::Value::Boolean(value) => Value::Boolean(value),
            wit::Value::Integer(value) => Value::Integer(value),
            wit::Value::Number(value) if value.is_finite() => Value::Number(value),
            wit::Value::Number(value) => return Err(Fault::Malformed(format!("{value} is not a number"))),
            wit::Value::Text(value) => Value::Text(value),
            wit::Value::Texts(value) => Value::List(value),
        };
        let name = name(cell.name)?;
        if let Some(place) = cell.span {
            value_spans.insert(name.clone(), span(place, text)?);
        }
        values.insert(name, value);
    }
    Ok(Row { kind: name(row.kind)?, values, span: span(row.span, text)?, value_spans })
}

fn name(name: String) -> Result<String, Fault> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES || !name.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Fault::Malformed(format!("{:?} cannot name a row or a value", shorten(&name, 40))));
    }
    Ok(name)
}

fn span(span: wit::Span, text: &str) -> Result<Range<usize>, Fault> {
    let range = span.start as usize..span.end as usize;
    match text.get(range.clone()) {
        Some(_) => Ok(range),
        None => Err(Fault::Malformed(format!("bytes {range:?} are not whole characters of the reply"))),
    }
}
