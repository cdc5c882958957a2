//! Patterns that are tried only on a line that holds their words, which few records do.

use std::cell::OnceCell;

use regex_lite::Regex;

use crate::cues::{self, Cues};

pub struct Cued {
    /// Of words of which a match has one. Most lines are ruled out by these alone.
    samples: Vec<Sample>,
    cues: Cues,
    pattern: String,
    regex: OnceCell<Regex>,
}

/// Hashes of four of a word's pairs of bytes, or none for a word too short to have a pair.
type Sample = Option<[u8; 4]>;

/// A line, and what is needed to look for cues in it.
pub struct Searched<'a> {
    line: &'a str,
    lowered: String,
    has_pair: [bool; 256],
}

fn hash(pair: &[u8]) -> u8 {
    pair[0].wrapping_mul(31).wrapping_add(pair[1])
}

fn sample(word: &str) -> Sample {
    let last = word.len().checked_sub(2)?;
    Some([0, 1, 2, 3].map(|third| hash(&word.as_bytes()[last * third / 3..])))
}

impl<'a> Searched<'a> {
    pub fn of(line: &'a str) -> Self {
        let (lowered, mut has_pair) = (line.to_ascii_lowercase(), [false; 256]);
        lowered.as_bytes().windows(2).for_each(|pair| has_pair[usize::from(hash(pair))] = true);
        Self { line, lowered, has_pair }
    }

    fn may_have(&self, sample: Sample) -> bool {
        sample.is_none_or(|pairs| pairs.iter().fold(true, |all, pair| all & self.has_pair[usize::from(*pair)]))
    }
}

impl Cued {
    pub fn checked(pattern: &str) -> Result<Self, regex_lite::Error> {
        Regex::new(pattern).map(|regex| Self { regex: regex.into(), ..Self::built_in(pattern) })
    }

    /// It is compiled when it is first tried.
    pub fn built_in(pattern: &str) -> Self {
        let cues = cues::of(pattern);
        let samples = cues.rarest().into_iter().map(sample).collect();
        Self { samples, cues, pattern: pattern.to_owned(), regex: OnceCell::new() }
    }

    pub fn is_match(&self, searched: &Searched) -> bool {
        self.samples.iter().any(|sample| searched.may_have(*sample))
            && self.cues.hold(&|cue| searched.may_have(sample(cue)) && searched.lowered.contains(cue))
            && self.regex().is_match(searched.line)
    }

    pub fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| Regex::new(&self.pattern).expect("the tests compile every built-in pattern"))
    }
}
