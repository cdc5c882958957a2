//! One command of an operation, with its further ways and its ties to the others. docs/plugin-authors/profiles.md describes them.

use regex::{Regex, RegexBuilder};
use serde::Deserialize;

const MOST_WAYS: usize = 4;
const LARGEST_PATTERN_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct Step {
    pub command: String,
    #[serde(default)]
    pub otherwise: Vec<Way>,
    /// It is sent only if an earlier reply shows this.
    pub only_if: Option<Sign>,
    /// If every way that was tried fails with this, the device has no such thing, and nothing is missing.
    pub absent: Option<Sign>,
    /// Unless another reply shows this.
    pub needed_if: Option<Sign>,
    /// Rows that agree with an earlier reply's on these values list the same thing again.
    #[serde(default)]
    pub same: Vec<String>,
    /// The earlier rows stand, unless an earlier reply shows this.
    pub preferred_if: Option<Sign>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Way {
    /// The failure of the way before that calls for this one.
    pub after: Sign,
    pub command: String,
}

/// A pattern to look for in a reply.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Sign(Regex);

impl Step {
    pub(crate) fn read(rendered: String) -> Result<Self, String> {
        if !rendered.starts_with('{') {
            return Ok(Self { command: rendered, ..Self::default() });
        }
        let step: Self = serde_json::from_str(&rendered).map_err(|error| error.to_string())?;
        if step.otherwise.len() > MOST_WAYS {
            return Err(format!("a command may have {MOST_WAYS} further ways at most"));
        }
        Ok(step)
    }

    /// The first way, and then the further ones.
    pub fn commands(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.command).chain(self.otherwise.iter().map(|way| &way.command))
    }

    /// Whether it is sent once, whatever comes of it or of the others.
    pub fn is_plain(&self) -> bool {
        self.otherwise.is_empty() && self.only_if.is_none() && self.absent.is_none()
    }
}

impl Sign {
    pub fn is_in(&self, reply: &str) -> bool {
        self.0.is_match(reply)
    }
}

impl PartialEq for Sign {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl TryFrom<String> for Sign {
    type Error = regex::Error;

    fn try_from(pattern: String) -> Result<Self, Self::Error> {
        RegexBuilder::new(&pattern).size_limit(LARGEST_PATTERN_BYTES).build().map(Self)
    }
}
