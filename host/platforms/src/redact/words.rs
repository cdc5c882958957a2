//! A line as words, each with its place.

use std::ops::Range;

use super::shifted;
use super::vocabulary::{is_modifier, names_secret};

#[derive(Debug, Clone)]
pub struct Word {
    /// Without its quotes, or a closing semicolon.
    pub span: Range<usize>,
    pub lower: String,
    pub quoted: bool,
}

/// Splits at spaces outside double quotes.
pub fn words(line: &str) -> Vec<Word> {
    let bytes = line.as_bytes();
    let last_quote = line.rfind('"').unwrap_or(0);
    let mut words = Vec::new();
    let mut at = 0;
    while at < bytes.len() {
        let start = at;
        let mut in_quotes = false;
        while at < bytes.len() && (in_quotes || !bytes[at].is_ascii_whitespace()) {
            let opens = at < last_quote && (at == start || bytes[at - 1] == b'=');
            if bytes[at] == b'"' && (at == start || bytes[at - 1] != b'\\') {
                in_quotes = !in_quotes && opens;
            }
            at += 1;
        }
        let text = line[start..at].strip_suffix(';').unwrap_or(&line[start..at]);
        let inner =
            ['"', '\''].iter().find_map(|mark| text.trim_end_matches(',').strip_prefix(*mark)?.strip_suffix(*mark));
        match inner {
            // A logged command is often quoted whole, and holds secrets of its own.
            Some(inner) if inner.contains(' ') && !words.last().is_some_and(|word: &Word| announces(&word.lower)) => {
                let shift = |word: Word| Word { span: shifted(word.span, start + 1), ..word };
                words.extend(self::words(&inner.replace('"', "'")).into_iter().map(shift));
            }
            Some(inner) => words.push(Word {
                span: start + 1..start + 1 + inner.len(),
                lower: inner.to_ascii_lowercase(),
                quoted: true,
            }),
            None if text.is_empty() => {}
            None => {
                words.push(Word { span: start..start + text.len(), lower: text.to_ascii_lowercase(), quoted: false })
            }
        }
        at += 1;
    }
    words
}

fn announces(word: &str) -> bool {
    names_secret(word) || is_modifier(word) || is_small_number(word) || matches!(word, "community" | "name")
}

/// A key's number, not a key.
pub fn is_small_number(word: &str) -> bool {
    word.len() <= 4 && word.bytes().all(|b| b.is_ascii_digit())
}
