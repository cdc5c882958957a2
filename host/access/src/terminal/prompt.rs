//! The one prompt that a session has learned.

use super::Dialect;

const LONGEST_PROMPT: usize = 256;

#[derive(Debug, Clone, Default)]
pub(super) struct Prompt {
    shown: String,
    stem: Vec<u8>,
    /// Lines that no profile declares, but that stood above the prompt every time at login.
    pub learned_headers: Vec<String>,
}

impl Prompt {
    pub fn new(line: &str, dialect: &Dialect) -> Self {
        let shown = line.trim_end();
        Self { shown: shown.into(), stem: dialect.stem(shown), learned_headers: Vec::new() }
    }

    pub fn shown(&self) -> &str {
        &self.shown
    }

    pub fn is(&self, line: &str, dialect: &Dialect) -> bool {
        matches!(self.strip(line, dialect), (1.., ""))
    }

    /// Whether the line is the prompt with something typed at it.
    pub fn has_typing(&self, line: &str, dialect: &Dialect) -> bool {
        matches!(self.strip(line, dialect), (1.., rest) if !dialect.without_log_line(rest).is_empty())
    }

    pub fn is_header(&self, line: &str, dialect: &Dialect) -> bool {
        dialect.is_header(line) || self.learned_headers.iter().any(|header| header == line.trim())
    }

    /// How many prompts the line begins with, and what follows them. A device that echoes keys while it is still busy
    /// answers a probe on the same line.
    pub fn strip<'a>(&self, mut line: &'a str, dialect: &Dialect) -> (usize, &'a str) {
        let mut count = 0;
        while let Some(rest) = self.strip_one(line, dialect) {
            (count, line) = (count + 1, rest.trim_start());
        }
        (count, line)
    }

    fn strip_one<'a>(&self, line: &'a str, dialect: &Dialect) -> Option<&'a str> {
        let last = self.shown.chars().next_back()?;
        if let Some(rest) = line.strip_prefix(&self.shown) {
            return Some(rest);
        }
        if !dialect.has_variable_parts() {
            return None;
        }
        let head = &line[..line.floor_char_boundary(LONGEST_PROMPT)];
        let mut ends = head.match_indices(last).map(|(index, found)| index + found.len()).take(3);
        ends.find(|end| dialect.stem(&line[..*end]) == self.stem).map(|end| &line[end..])
    }
}
