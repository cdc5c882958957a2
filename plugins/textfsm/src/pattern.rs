//! Python's regular expressions, compiled when they are first used.

use std::cell::OnceCell;

use fancy_regex::{Captures, Expr, Regex};

/// Unicode's own classes cost a hundred times as much to compile, so anything beyond ASCII counts as a letter.
const CLASSES: [(char, &str); 3] = [('d', "0-9"), ('s', r"\x09-\x0d\x20\xa0"), ('w', r"0-9A-Z_a-z\xaa-\x{10ffff}")];

pub struct Pattern {
    source: String,
    compiled: OnceCell<Result<Regex, String>>,
}

impl Pattern {
    pub fn new(python: String) -> Self {
        Self { source: python, compiled: OnceCell::new() }
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// Reads the pattern without compiling it, which is quick enough for a thousand templates.
    pub fn check(&self) -> Result<(), String> {
        Expr::parse_tree(&translate(&self.source)).map(drop).map_err(|error| self.wrong(error))
    }

    /// Like Python's `re.match`: at the start of the text.
    pub fn captures<'t>(&self, text: &'t str) -> Result<Option<Captures<'t>>, String> {
        let compile = || Regex::new(&format!("^(?:{})", translate(&self.source))).map_err(|error| self.wrong(error));
        let regex = self.compiled.get_or_init(compile).as_ref().map_err(Clone::clone)?;
        let failed = |error| format!("matching failed: {error}");
        // Most lines do not match, and finding that out needs no captures.
        if !regex.is_match(text).map_err(failed)? {
            return Ok(None);
        }
        regex.captures(text).map_err(failed)
    }

    fn wrong(&self, error: fancy_regex::Error) -> String {
        let why = match error {
            fancy_regex::Error::ParseError(_, why) => why.to_string(),
            other => other.to_string(),
        };
        format!("{why}, in the pattern {}", self.source)
    }
}

/// Respells what the two dialects read differently.
fn translate(python: &str) -> String {
    let mut rust = String::new();
    let mut rest = python;
    // For each open group, whether it is a look-around.
    let mut groups = Vec::new();
    while let Some(c) = next(&mut rest) {
        match c {
            '\\' => escape(&mut rest, &mut rust),
            '[' => class(&mut rest, &mut rust),
            '{' => match repetition(rest) {
                Some(counts) => {
                    rust += &format!("{{{}{counts}}}", if counts.starts_with(',') { "0" } else { "" });
                    rest = &rest[counts.len() + 1..];
                }
                None => rust += r"\{",
            },
            '(' => {
                groups.push(["?=", "?!", "?<=", "?<!"].iter().any(|opening| rest.starts_with(opening)));
                rust.push(c);
            }
            ')' => {
                rust.push(c);
                // Python lets a look-around be repeated, to no effect.
                if groups.pop() == Some(true) {
                    rest = rest.strip_prefix('+').unwrap_or(rest);
                }
            }
            _ => rust.push(c),
        }
    }
    rust
}

fn next(rest: &mut &str) -> Option<char> {
    let c = rest.chars().next()?;
    *rest = &rest[c.len_utf8()..];
    Some(c)
}

/// The `2,5` of `{2,5}`. Any other brace is an ordinary character.
fn repetition(after_brace: &str) -> Option<&str> {
    let (counts, _) = after_brace.split_once('}')?;
    (!counts.is_empty() && counts.splitn(2, ',').all(|count| count.bytes().all(|b| b.is_ascii_digit())))
        .then_some(counts)
}

fn escape(rest: &mut &str, rust: &mut String) {
    let Some(c) = next(rest) else { return rust.push('\\') };
    match CLASSES.iter().find(|(letter, _)| *letter == c.to_ascii_lowercase()) {
        Some((letter, members)) => *rust += &format!("[{}{members}]", if *letter == c { "" } else { "^" }),
        None if c == 'Z' => *rust += r"\z",
        None if c.is_ascii_alphanumeric() => rust.extend(['\\', c]),
        None => literal(c, rust),
    }
}

fn literal(c: char, rust: &mut String) {
    if r"\.+*?()|[]{}^$#&-~".contains(c) {
        rust.push('\\');
    }
    rust.push(c);
}

/// In Python a class holds no other class and no set operation.
fn class(rest: &mut &str, rust: &mut String) {
    rust.push('[');
    if let Some(members) = rest.strip_prefix('^') {
        rust.push('^');
        *rest = members;
    }
    let (mut is_first, mut can_start_range, mut ends_range) = (true, false, false);
    while let Some(c) = next(rest) {
        let is_class = c == '\\' && rest.starts_with(['d', 'D', 's', 'S', 'w', 'W']);
        let is_range = c == '-' && can_start_range && !rest.starts_with(']');
        match c {
            ']' if !is_first => return rust.push(']'),
            '\\' => escape(rest, rust),
            '-' if is_range => rust.push('-'),
            _ => literal(c, rust),
        }
        (is_first, can_start_range, ends_range) = (false, !(is_class || is_range || ends_range), is_range);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_patterns_as_python_does() {
        for (pattern, text, matches) in [
            (r"a{,2}b", "aab", true),
            (r"a{,2}b", "aaab", false),
            (r"{master:\d}", "{master:0}", true),
            (r"[[\]]+$", "[]", true),
            (r"[a&&b]+$", "a&b", true),
            (r"[\w-]+$", "a-é", true),
            (r"[a-c-e]+$", "b-e", true),
            (r"[a-c-e]+$", "d", false),
            (r"[^\S]\<a\>", " <a>", true),
            (r"a(?!b)+\S", "ac", true),
            (r"x|b", "ab", false),
        ] {
            assert_eq!(Pattern::new(pattern.into()).captures(text).map(|it| it.is_some()), Ok(matches), "{pattern}");
        }
    }
}
