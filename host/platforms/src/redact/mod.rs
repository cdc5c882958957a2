//! Hides passwords, hashes, keys and communities in text from a device.
//!
//! Every rule only marks byte ranges of the original text, so no rule can hide a keyword from another.

mod continued;
mod forms;
mod hints;
mod json;
mod lines;
mod vocabulary;
mod words;

use std::ops::Range;

use linesman_core::MARKER;
use regex::{Regex, RegexBuilder};

type Spans = Vec<Range<usize>>;

/// Has no `Debug`, since a site's pattern may be a secret itself.
#[derive(Clone, Default)]
pub struct Redactor {
    patterns: Vec<Regex>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the secret pattern {pattern:?} cannot be used: {why}")]
pub struct PatternError {
    pub pattern: String,
    pub why: String,
}

impl Redactor {
    /// The host's own rules always apply. A pattern hides its capture groups, or its whole match if it has none.
    pub fn new(platform: &[String], site: &[String]) -> Result<Self, PatternError> {
        let compile = |pattern: &String| {
            let built = RegexBuilder::new(pattern).multi_line(true).crlf(true).build();
            built.map_err(|error| {
                let why = error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned();
                PatternError { pattern: pattern.clone(), why }
            })
        };
        Ok(Self { patterns: platform.iter().chain(site).map(compile).collect::<Result<_, _>>()? })
    }

    /// JSON stays valid JSON.
    pub fn redact(&self, text: &str) -> String {
        hide(text, self.find(text))
    }

    /// Like [`Self::redact`], with no copy of a text that has no secret.
    pub fn redact_owned(&self, text: String) -> String {
        match self.find(&text) {
            spans if spans.is_empty() => text,
            spans => hide(&text, spans),
        }
    }

    fn find(&self, text: &str) -> Spans {
        let mut spans = Spans::new();
        let json_end = json::find(text, &mut spans, |string| self.find_in_text(string));
        spans.extend(self.find_in_text(&text[json_end..]).into_iter().map(|span| shifted(span, json_end)));
        // A pattern may name a key together with its value, which no single string holds.
        let mut across = Spans::new();
        self.patterns.iter().for_each(|pattern| captured(pattern, &text[..json_end], &mut across));
        spans.extend(across.into_iter().filter(|span| !text[span.clone()].contains(['"', '\\'])));
        spans
    }

    fn find_in_text(&self, text: &str) -> Spans {
        let mut spans = self.find_in_lines(text);
        for span in spans.iter_mut().filter(|span| continued::ends_at(text, span.end)) {
            span.end -= 1;
        }
        spans.extend(continued::find(text, |joined| self.find_in_lines(joined)));
        spans
    }

    fn find_in_lines(&self, text: &str) -> Spans {
        let mut spans = Spans::new();
        forms::find(text, &mut spans);
        lines::find(text, &mut spans);
        self.patterns.iter().for_each(|pattern| captured(pattern, text, &mut spans));
        spans
    }
}

fn captured(pattern: &Regex, text: &str, spans: &mut Spans) {
    let skipped = usize::from(pattern.captures_len() > 1);
    for captures in pattern.captures_iter(text) {
        spans.extend(captures.iter().skip(skipped).flatten().map(|group| group.range()));
    }
}

fn shifted(span: Range<usize>, by: usize) -> Range<usize> {
    span.start + by..span.end + by
}

fn hide(text: &str, mut spans: Spans) -> String {
    spans.retain(|span| !span.is_empty());
    spans.sort_unstable_by_key(|span| span.start);
    let mut hidden = String::with_capacity(text.len());
    let mut done = 0;
    for span in spans {
        let (start, end) = (text.floor_char_boundary(span.start), text.ceil_char_boundary(span.end));
        if start > done || hidden.is_empty() {
            hidden.push_str(&text[done..start]);
            hidden.push_str(MARKER);
        }
        done = done.max(end);
    }
    hidden + &text[done..]
}

#[cfg(test)]
mod tests;
