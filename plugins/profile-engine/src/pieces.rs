//! How a parser tells the host that a long reply may be given to it in pieces. docs/plugin-authors/writing-plugins.md has the rules.

use linesman_plugin::{Row, Span};

pub const RESUME: &str = "linesman:resume";

/// The next piece begins at `start`, and must have the lines in `keep` before it.
pub fn resume_at(start: usize, keep: impl Iterator<Item = Span>) -> Row {
    let keep: Vec<String> = keep.map(|line| format!("{}-{}", line.start, line.end)).collect();
    Row::new(RESUME, start..start).with("keep", keep)
}

/// Each piece of JSON is a whole document, so there is nothing to carry over.
pub fn of_json() -> Row {
    Row::new(RESUME, 0..0).with("json", true)
}
