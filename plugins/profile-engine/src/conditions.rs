//! `when` and `unless`, which mean the same on a form, a line rule and a parser.

use crate::document::{Read, Table};
use crate::pattern::Pattern;

pub struct Conditions {
    when: Vec<(String, Pattern)>,
    unless: Vec<(String, Pattern)>,
}

impl Conditions {
    pub fn read(table: Table<'_>) -> Read<Self> {
        let patterns = |key| table.entries(key, |_, json| Pattern::read(json));
        Ok(Self { when: patterns("when")?, unless: patterns("unless")? })
    }

    /// Whether every `when` matches and no `unless` does. An absent value counts as empty text.
    pub fn hold(&self, look_up: &dyn Fn(&str) -> Option<String>) -> bool {
        let matches = |(name, pattern): &(String, Pattern)| pattern.is_match(&look_up(name).unwrap_or_default());
        self.when.iter().all(matches) && !self.unless.iter().any(matches)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.when.iter().chain(&self.unless).map(|(name, _)| name.as_str())
    }
}
