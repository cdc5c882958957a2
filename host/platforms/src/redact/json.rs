//! Secrets in a reply that is JSON. It need not be whole or valid, so it is scanned and not parsed.

use std::ops::Range;

use super::Spans;
use super::vocabulary::{is_not_secret, makes_key_secret, names_secret};

/// What the keys above a value say about it.
#[derive(Clone, Copy, Default)]
struct Place {
    secret: bool,
    snmp: bool,
    community: bool,
    keyed: bool,
}

impl Place {
    fn under(self, key: &str) -> Self {
        let key = key.to_ascii_lowercase();
        let snmp = self.snmp || key.contains("snmp");
        let community = snmp && (key.ends_with("community") || key.ends_with("communities") || key == "trap-group");
        // Some devices wrap every value in an object of its own.
        let wrapper = matches!(key.as_str(), "data" | "value");
        let secret = names_secret(&key)
            || community
            || self.secret && wrapper
            || self.community && matches!(key.as_str(), "name" | "community-name" | "community_name")
            || self.keyed && matches!(key.as_str(), "key" | "value");
        Self { secret, snmp, community, keyed: key.len() < 40 && makes_key_secret(&key) && key != "data" }
    }
}

/// Returns where the JSON ends, which is 0 for any other text. `in_text` finds the secrets inside one string.
pub fn find(text: &str, spans: &mut Spans, in_text: impl Fn(&str) -> Spans) -> usize {
    let opens = text.trim_start_matches(|c: char| c == '[' || c == '{' || c.is_whitespace());
    if !text.trim_start().starts_with(['{', '[']) || !opens.starts_with('"') {
        return 0;
    }
    let bytes = text.as_bytes();
    let (mut outer, mut place) = (Vec::new(), Place::default());
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'{' | b'[' => outer.push(place),
            b'}' | b']' => place = outer.pop().unwrap_or_default(),
            b'"' => {
                let content = at + 1..string_end(bytes, at + 1);
                let string = &text[content.clone()];
                at = content.end;
                let is_key = text.get(at + 1..).is_some_and(|rest| rest.trim_start().starts_with(':'));
                if is_key {
                    place = outer.last().copied().unwrap_or_default().under(string);
                }
                if !is_key && place.secret && !is_not_secret(&string.to_ascii_lowercase()) {
                    spans.push(content);
                } else {
                    find_in_string(string, content.start, spans, &in_text);
                }
            }
            // Numbers, `true`, `false`, `null` and punctuation.
            _ if !outer.is_empty() && b"0123456789+-.Eaeflnrstu:,".contains(&byte) || byte.is_ascii_whitespace() => {}
            _ => return text[..at].trim_end_matches(|c: char| c.is_ascii_alphabetic()).len(),
        }
        at += 1;
    }
    text.len()
}

fn string_end(bytes: &[u8], mut at: usize) -> usize {
    while at < bytes.len() && bytes[at] != b'"' {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    at.min(bytes.len())
}

/// A string may hold whole lines of configuration, so its escapes are undone first.
fn find_in_string(string: &str, start: usize, spans: &mut Spans, in_text: impl Fn(&str) -> Spans) {
    if !string.contains('\\') {
        spans.extend(in_text(string).into_iter().map(|span| super::shifted(span, start)));
        return;
    }
    let (mut plain, mut origins) = (String::new(), Vec::new());
    let mut characters = string.char_indices();
    while let Some((at, character)) = characters.next() {
        let character = match (character == '\\').then(|| characters.next()).flatten() {
            Some((_, 'n')) => '\n',
            Some((_, 'r')) => '\r',
            Some((_, 't')) => '\t',
            Some((_, 'u')) => {
                let digits: String = characters.by_ref().take(4).map(|(_, digit)| digit).collect();
                u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32).unwrap_or('?')
            }
            Some((_, escaped)) => escaped,
            None => character,
        };
        plain.push(character);
        origins.resize(plain.len(), start + at);
    }
    origins.push(start + string.len());
    spans.extend(in_text(&plain).into_iter().map(|Range { start, end }| origins[start]..origins[end]));
}
