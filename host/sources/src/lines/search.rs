//! Finding one device's lines, and grouping those that are alike.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::Path;

use jiff::Timestamp;
use regex::bytes::{Regex, RegexBuilder};

use super::LogLine;
use super::files::{self, NODE_AT, SHAPE, TIME};
use crate::answer::Failure;
use crate::received::segments;

/// Bounds the memory of a search. Lines of further shapes are only counted.
const MOST_GROUPS: usize = 20_000;

/// A group as it is found: its first time, its order, its count and its last line.
type Tally = (Vec<u8>, usize, usize, Vec<u8>);

pub(super) struct Search {
    node: String,
    since: Timestamp,
    until: Timestamp,
    severity: Option<u8>,
    terms: Vec<Regex>,
}

pub(super) struct Group {
    pub first: Timestamp,
    /// Its place among the lines found, since many may share a millisecond.
    pub order: usize,
    pub count: usize,
    pub last: LogLine,
}

pub(super) struct Found {
    pub lines: usize,
    pub groups: Vec<Group>,
}

impl Search {
    pub fn new(
        node: &str,
        since: Timestamp,
        until: Timestamp,
        severity: Option<u8>,
        terms: &[String],
    ) -> Result<Self, Failure> {
        let terms = terms.iter().map(|term| pattern(term.trim())).collect::<Result<_, _>>();
        let terms = terms.map_err(|_| Failure::refused("a term is too long"))?;
        Ok(Self { node: format!("{node}\t"), since, until, severity, terms })
    }

    pub fn run(&self, dir: &Path) -> io::Result<Found> {
        let times = [self.since, self.until].map(|at| format!("{:013}", at.as_millisecond().max(0)).into_bytes());
        let mut lines = 0;
        let mut groups: HashMap<[u8; 16], Tally> = HashMap::new();
        for file in segments::between(dir, self.since, self.until)? {
            let mut bytes = Vec::new();
            file?.read_to_end(&mut bytes)?;
            let mut start = 0;
            for end in memchr::memchr_iter(b'\n', &bytes) {
                let line = &bytes[std::mem::replace(&mut start, end + 1)..end];
                let Some(shape) = self.shape_if_wanted(line, &times) else { continue };
                lines += 1;
                if groups.len() < MOST_GROUPS || groups.contains_key(&shape) {
                    let (_, _, count, last) =
                        groups.entry(shape).or_insert_with(|| (line[TIME].to_vec(), lines, 0, Vec::new()));
                    *count += 1;
                    line.clone_into(last);
                }
            }
        }
        let group = |(first, order, count, last): Tally| {
            let first = Timestamp::from_millisecond(str::from_utf8(&first).ok()?.parse().ok()?).ok()?;
            Some(Group { first, order, count, last: files::decode(&last)? })
        };
        Ok(Found { lines, groups: groups.into_values().filter_map(group).collect() })
    }

    fn shape_if_wanted(&self, line: &[u8], [since, until]: &[Vec<u8>; 2]) -> Option<[u8; 16]> {
        let rest = line.get(NODE_AT..)?.strip_prefix(self.node.as_bytes())?;
        let is_severe = self.severity.is_none_or(|least| rest.first().is_some_and(|its| *its <= b'0' + least));
        if !is_severe || line[TIME] < since[..] || line[TIME] > until[..] {
            return None;
        }
        let message = &rest[memchr::memrchr(b'\t', rest)? + 1..];
        self.terms.iter().all(|term| term.is_match(message)).then(|| line[SHAPE].try_into().ok())?
    }
}

/// Literal text in any letter case. A last digit ends its number, and an interface is found however it is shortened.
fn pattern(term: &str) -> Result<Regex, regex::Error> {
    let (kind, number) = term.split_at(term.find(|c: char| c.is_ascii_digit()).unwrap_or(term.len()));
    let is_port = kind.len() >= 2 && kind.chars().all(|c| c.is_ascii_alphabetic()) && number.contains('/');
    let body = match is_port {
        true => format!(r"(?-u:\b){}[a-z-]* ?{}", &kind[..2], regex::escape(number)),
        false => regex::escape(term),
    };
    let end = if term.ends_with(|c: char| c.is_ascii_digit()) { "(?:[^0-9]|$)" } else { "" };
    RegexBuilder::new(&format!("{body}{end}")).case_insensitive(true).build()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_term_finds_its_own_interface_and_no_other() {
        let finds = |term, text: &str| pattern(term).unwrap().is_match(text.as_bytes());
        assert!(finds("gi0/1", "Interface GigabitEthernet0/1, changed") && finds("GigabitEthernet0/1", "on Gi0/1"));
        assert!(!finds("Gi0/1", "GigabitEthernet0/12") && !finds("10.0.0.1", "10.0.0.10") && !finds("a.c", "abc"));
    }
}
