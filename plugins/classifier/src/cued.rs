//! Patterns that are compiled and tried only for a line that holds one of their words, which few records do.

use std::cell::OnceCell;

use regex_lite::Regex;

pub struct Cued {
    cues: Vec<(&'static str, Pairs)>,
    pattern: String,
    regex: OnceCell<Regex>,
}

/// A line in lower case.
pub struct Lowered(String, Pairs);

/// Which pairs of bytes a text may hold, as bits. One comparison then rules out most cues.
#[derive(Clone, Copy)]
struct Pairs(u128);

impl Pairs {
    fn of(text: &str) -> Self {
        let bit = |pair: &[u8]| 1 << ((u32::from(pair[0]) * 31 + u32::from(pair[1])) % u128::BITS);
        Self(text.as_bytes().windows(2).map(bit).fold(0, |all, bit: u128| all | bit))
    }
}

impl Lowered {
    pub fn of(line: &str) -> Self {
        Self(line.to_ascii_lowercase(), Pairs::of(&line.to_ascii_lowercase()))
    }
}

impl Cued {
    /// Every match of the pattern must hold one of the cues, which are in lower case and joined by `|`.
    pub fn new(cues: &'static str, pattern: String) -> Self {
        Self { cues: cues.split('|').map(|cue| (cue, Pairs::of(cue))).collect(), pattern, regex: OnceCell::new() }
    }

    pub fn is_match(&self, line: &str, Lowered(lowered, held): &Lowered) -> bool {
        let is_held = |(cue, needed): &(&str, Pairs)| needed.0 & !held.0 == 0 && lowered.contains(cue);
        self.cues.iter().any(is_held) && self.regex().is_match(line)
    }

    pub fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| Regex::new(&self.pattern).expect("the tests compile every built-in pattern"))
    }
}
