//! Reads a line whose parts come in any order, such as a firewall's rule, so that no word of it is lost.

use linesman_plugin::{Problem, Span};
use serde_json::Value as Json;

use crate::document::{self, Read, Table};
use crate::pattern::Pattern;
use crate::values::Found;

pub struct Clauses {
    /// The captures that hold clauses.
    pub of: Vec<String>,
    /// The capture that gets the words that no clause takes.
    rest: String,
    known: Vec<Clause>,
}

struct Clause {
    pattern: Pattern,
    set: Vec<(String, String)>,
}

pub type Captured<'a> = Vec<(&'a str, Found<'a>)>;

impl Clauses {
    pub fn read(json: &Json) -> Read<Self> {
        let table = Table::new(json, &["of", "rest", "known"])?;
        let of = table.list("of", document::owned_text)?;
        if of.is_empty() {
            return Err(Problem::new("\"of\" must name at least one capture"));
        }
        Ok(Self { of, rest: table.need("rest", document::owned_text)?, known: table.list("known", Clause::read)? })
    }

    pub fn captures(&self) -> impl Iterator<Item = &str> {
        let set = self.known.iter().flat_map(|clause| &clause.set).map(|(name, _)| name.as_str());
        self.known.iter().flat_map(|clause| clause.pattern.group_names()).chain(set).chain([self.rest.as_str()])
    }

    /// Adds to `captured` what the clauses in this part of the reply give. `has` tells what the row had before.
    pub fn cut<'a>(&'a self, reply: &'a str, part: Span, has: &dyn Fn(&str) -> bool, captured: &mut Captured<'a>) {
        let (mut at, mut unknown) = (part.start, None::<Span>);
        let rest = |span: Span| (self.rest.as_str(), Found::verbatim(&reply[span.clone()], span.start));
        while at < part.end {
            let text = &reply[at..part.end];
            let taken = self.known.iter().find_map(|clause| clause.take(text, at));
            let (length, mut found) = taken.unwrap_or_else(|| (word_length(text), vec![rest(at..at)]));
            // A value holds one condition, so a second of its kind must not replace it or widen it.
            let is_second = |name: &str| {
                !name.starts_with('_') && (has(name) || captured.iter().any(|(earlier, _)| *earlier == name))
            };
            if found.iter().any(|(name, _)| *name == self.rest || is_second(name)) {
                unknown = Some(unknown.map_or(at, |span| span.start)..at + length);
                let is_partly_known = found.iter().any(|(name, _)| *name == self.rest);
                found.retain(|(name, _)| is_partly_known && name.starts_with('_'));
            } else {
                captured.extend(unknown.take().map(rest));
            }
            captured.extend(found);
            at = part.end - text[length..].trim_start().len();
        }
        captured.extend(unknown.map(rest));
    }
}

impl Clause {
    fn read(json: &Json) -> Read<Self> {
        if json.is_string() {
            return Ok(Self { pattern: Pattern::read_leading(json)?, set: Vec::new() });
        }
        let table = Table::new(json, &["clause", "set"])?;
        let set = table.entries("set", |_, json| document::constant(json))?;
        Ok(Self { pattern: table.need("clause", Pattern::read_leading)?, set })
    }

    /// Its length and what it captures, if `text` begins with it. The text stands at byte `start` of the reply.
    fn take<'a>(&'a self, text: &'a str, start: usize) -> Option<(usize, Captured<'a>)> {
        let groups = self.pattern.matches(text).next()?;
        let length = groups.get(1).map(|whole| whole.end()).filter(|length| *length > 0)?;
        let named = self.pattern.group_names().filter_map(|name| {
            groups.name(name).map(|group| (name, Found::verbatim(group.as_str(), start + group.start())))
        });
        let constant = |text: &String| Found::derived(text.clone(), Some(start..start + length));
        Some((length, named.chain(self.set.iter().map(|(name, text)| (name.as_str(), constant(text)))).collect()))
    }
}

/// Spaces within quotes or braces do not end a word.
fn word_length(text: &str) -> usize {
    let (mut is_quoted, mut is_escaped, mut depth) = (false, false, 0_usize);
    for (at, c) in text.char_indices() {
        match c {
            _ if std::mem::take(&mut is_escaped) => {}
            '\\' => is_escaped = true,
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ if c.is_whitespace() && depth == 0 => return at,
            _ => {}
        }
    }
    text.len()
}
