//! Regular expressions that are cheap to try on lines they cannot match.

use linesman_plugin::Problem;
use regex_lite::{Captures, Regex};
use serde_json::Value as Json;

use crate::document::{self, Read};

pub struct Pattern {
    regex: Regex,
    /// Text that every match contains. The small regex engine has no such shortcut of its own.
    literal: String,
}

impl Pattern {
    pub fn read(json: &Json) -> Read<Self> {
        let source = document::text(json)?;
        let regex = Regex::new(source).map_err(|error| Problem::new(format!("not a valid pattern: {error}")))?;
        Ok(Self { regex, literal: required_literal(source) })
    }

    /// A pattern that matches only whole words at the start of a text. Its first group is the match without the space.
    pub fn read_leading(json: &Json) -> Read<Self> {
        let Self { literal, .. } = Self::read(json)?;
        let leading = Self::read(&format!(r"^({})(?:\s|$)", document::text(json)?).into())?;
        Ok(Self { literal, ..leading })
    }

    pub fn is_match(&self, text: &str) -> bool {
        text.contains(&self.literal) && self.regex.is_match(text)
    }

    pub fn matches<'t>(&self, text: &'t str) -> impl Iterator<Item = Captures<'t>> {
        text.contains(&self.literal).then(|| self.regex.captures_iter(text)).into_iter().flatten()
    }

    pub fn split<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        self.regex.split(text)
    }

    pub fn replace(&self, text: &str, with: &str) -> String {
        self.regex.replace_all(text, with).into_owned()
    }

    pub fn group_names(&self) -> impl Iterator<Item = &str> {
        self.regex.capture_names().flatten()
    }
}

/// The longest run of plain characters outside any group. Gives up on whatever it does not follow.
fn required_literal(source: &str) -> String {
    let (mut longest, mut run, mut depth) = (String::new(), String::new(), 0_usize);
    let mut rest = source;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        match c {
            '(' if rest.starts_with('?') && !rest.starts_with("?:") && !rest.starts_with("?<") => return String::new(),
            '|' if depth == 0 => return String::new(),
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            '\\' if rest.starts_with(['x', 'u', 'U']) => return String::new(),
            '\\' => rest = rest.get(1..).unwrap_or_default(),
            '[' => match class_length(rest) {
                Some(length) => rest = &rest[length..],
                None => return String::new(),
            },
            '?' | '*' | '{' => {
                run.pop();
                if c == '{' {
                    rest = rest.split_once('}').map_or("", |(_, after)| after);
                }
            }
            '.' | '^' | '$' | '+' => {}
            _ if depth == 0 => {
                run.push(c);
                continue;
            }
            _ => {}
        }
        if run.len() > longest.len() {
            longest.clone_from(&run);
        }
        run.clear();
    }
    if run.len() > longest.len() { run } else { longest }
}

/// The bytes up to and including the `]` that ends a simple character class.
fn class_length(rest: &str) -> Option<usize> {
    let mut bytes = rest.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'[' => return None,
            b']' => return (!matches!(&rest[..at], "" | "^")).then_some(at + 1),
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcut_never_hides_a_match() {
        for (source, literal, matching) in [
            (r"^\s+Internet address is (?<a>\S+)", "Internet address is ", " Internet address is x"),
            (r"errors?, (a|b)", "error", "error, b"),
            (r"abc{0,2}d", "ab", "abd"),
            (r"up|down", "", "down"),
            (r"(?i)state", "", "STATE"),
            (r"x[)|a-z\]]yy", "yy", "x]yy"),
            (r"[]long]x", "", "]x"),
            (r"[[:alpha:]long]x", "", "ax"),
            (r"\x41\d+", "", "A1"),
            (r"\(longer\)?a", "longer", "(longera"),
            (r"(?:optional )?é+", "é", "éé"),
        ] {
            let pattern = Pattern::read(&source.into()).unwrap();
            assert_eq!(pattern.literal, literal, "{source}");
            assert!(pattern.is_match(matching), "{source}");
        }
    }
}
