//! Printing. Results go to standard output, progress and errors to standard error.
//!
//! Pass text from outside through `linesman_core::text::printable` or `one_line` first.

use std::fmt::{self, Display};
use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use linesman_core::Outcome;
use linesman_core::text::one_line;
use serde::Serialize;

use crate::progress::aside;

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

/// Prints a line of the result. Unlike `println!`, it returns an error when the pipe is closed.
macro_rules! say {
    () => { $crate::output::write_line(format_args!("")) };
    ($($arguments:tt)*) => { $crate::output::write_line(format_args!($($arguments)*)) };
}

/// Prints a line of progress or advice.
macro_rules! note {
    () => { $crate::output::write_note(format_args!("")) };
    ($($arguments:tt)*) => { $crate::output::write_note(format_args!($($arguments)*)) };
}

/// Nobody is reading standard output any more.
#[derive(Debug)]
pub struct Closed;

impl Display for Closed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("standard output is closed")
    }
}

impl std::error::Error for Closed {}

pub fn write_line(line: fmt::Arguments<'_>) -> anyhow::Result<()> {
    written(aside(|| anstream::stdout().write_all(format!("{line}\n").as_bytes())))
}

pub fn write_note(line: fmt::Arguments<'_>) {
    // With standard error gone there is nowhere to say so.
    let _ = aside(|| anstream::stderr().write_all(format!("{line}\n").as_bytes()));
}

/// Prints one JSON value on one line, in one write.
pub fn json_line(value: &impl Serialize) -> anyhow::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    write_bytes(&line)
}

pub fn write_bytes(bytes: &[u8]) -> anyhow::Result<()> {
    written(aside(|| io::stdout().write_all(bytes)))
}

fn written(result: io::Result<()>) -> anyhow::Result<()> {
    result.map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Closed.into(),
        _ => anyhow::Error::new(error).context("cannot write to standard output"),
    })
}

/// The colour is dropped where the output is not a terminal.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

pub fn paint_outcome(outcome: Outcome) -> String {
    paint(if outcome.succeeded() { GOOD } else { BAD }, outcome)
}

/// Prints each field that has a value on a line of its own.
pub fn print_fields(value: &impl Serialize) -> anyhow::Result<()> {
    use serde_json::Value;
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    for (name, value) in serde_json::to_value(value)?.as_object().into_iter().flatten() {
        let lines = match value {
            Value::Null => Vec::new(),
            Value::Array(items) => items.iter().map(text).collect(),
            Value::Object(members) => members.iter().map(|(name, value)| format!("{name}={}", text(value))).collect(),
            value => vec![text(value)],
        };
        lines.iter().try_for_each(|line| say!("{} {}", paint(FAINT, format_args!("{name:<13}")), one_line(line)))?;
    }
    Ok(())
}

/// Prints aligned columns. Cells are escaped here.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> anyhow::Result<()> {
    columns(headings.map(str::to_owned).into(), rows.into_iter().map(Vec::from).collect())
}

/// Like [`table`], for columns that only the data decides. Each row has a cell for each heading.
pub fn columns(headings: Vec<String>, rows: Vec<Vec<String>>) -> anyhow::Result<()> {
    let lines = linesman_core::text::aligned(&headings, &rows);
    say!("{}", paint(STRONG, &lines[0]))?;
    lines[1..].iter().try_for_each(|line| say!("{line}"))
}

/// Asks a yes-or-no question. With nobody at a terminal to answer, that is a usage error.
pub fn confirm(question: &str) -> anyhow::Result<bool> {
    if !io::stdin().is_terminal() {
        return Err(crate::exit::usage("this needs confirming, and there is no terminal to ask on; add --yes"));
    }
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
