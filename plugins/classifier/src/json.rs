//! Replies in JSON, where an error is a field and an empty result is a structure with no values.

use linesman_plugin::Verdict;
use serde_json::{Deserializer, Value};

use crate::wording::{Meaning, Wording};

/// No error and no empty result is longer.
const LONGEST_PARSED: usize = 32 * 1024;
const ERROR_KEYS: [&str; 5] = ["error", "errors", "rpc-error", "xnm:error", "errorMessage"];
/// A CLI that has no structure for a message wraps it in one of these.
const MESSAGE_KEYS: [&str; 8] = ["output", "message", "messages", "msg", "warning", "warnings", "xnm:warning", "body"];

/// `None` if the text is not JSON.
pub fn classify(text: &str, wording: &Wording, of_message: impl Fn(&str) -> Verdict) -> Option<Verdict> {
    let text = text.trim();
    let opens = text.trim_start_matches(|c: char| c == '[' || c == '{' || c.is_whitespace());
    if !text.starts_with(['{', '[']) || !opens.starts_with(['"', '}', ']']) {
        return None;
    }
    let mut stream = Deserializer::from_str(&text[..text.floor_char_boundary(LONGEST_PARSED)]).into_iter();
    let documents: Vec<Value> = stream.by_ref().map_while(Result::ok).collect();
    let verdict = of_documents(&documents, wording, of_message);
    Some(match verdict {
        _ if stream.byte_offset() == text.len() => verdict,
        Verdict::Rejected(_) => verdict,
        // It is long, or broken as some devices' JSON is. That is for a parser to find, unless the end is missing.
        _ if text.ends_with(['}', ']']) && (documents.is_empty() || verdict == Verdict::Data) => Verdict::Data,
        _ => Verdict::Unclear,
    })
}

fn of_documents(documents: &[Value], wording: &Wording, of_message: impl Fn(&str) -> Verdict) -> Verdict {
    let mut found = Found::default();
    documents.iter().for_each(|document| found.visit(document, Place::Records, 0, wording));
    let message = found.messages.join("\n");
    match (found.values > 0, found.errors.first()) {
        (true, None) => Verdict::Data,
        (true, Some(_)) => Verdict::Unclear,
        (false, Some(first)) => match of_message(&found.errors.join("\n")) {
            Verdict::Data => Meaning::Rejected.rejection(first),
            // It is marked as an error, so it cannot show that nothing is there.
            Verdict::Empty => Verdict::Unclear,
            verdict => verdict,
        },
        (false, None) if !message.trim().is_empty() => match of_message(&message) {
            Verdict::Data if found.warned => Verdict::Unclear,
            verdict => verdict,
        },
        (false, None) if found.empty_lists == 0 && (found.headings == 1 || found.zeros > 0) => Verdict::Data,
        (false, None) => Verdict::Empty,
    }
}

#[derive(Default)]
struct Found<'a> {
    values: usize,
    headings: usize,
    /// Totals of nothing, which stand beside an empty list.
    zeros: usize,
    empty_lists: usize,
    warned: bool,
    errors: Vec<&'a str>,
    messages: Vec<&'a str>,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Records,
    Error,
    Message,
}

impl<'a> Found<'a> {
    fn visit(&mut self, value: &'a Value, place: Place, depth: usize, wording: &Wording) {
        match (value, place) {
            (Value::Null, _) => {}
            (Value::Array(items), _) => {
                self.empty_lists += usize::from(items.is_empty());
                items.iter().for_each(|item| self.visit(item, place, depth, wording));
            }
            (Value::Object(fields), _) => {
                self.empty_lists += usize::from(fields.is_empty());
                fields.iter().for_each(|(key, value)| self.visit_field(key, value, place, depth, wording));
            }
            (Value::String(text), _) if text.trim().is_empty() => {}
            (Value::String(text), Place::Error) => self.errors.push(text),
            (Value::String(text), Place::Message) => self.messages.push(text),
            (_, Place::Error) => {}
            _ => self.values += 1,
        }
    }

    fn visit_field(&mut self, key: &str, value: &'a Value, place: Place, depth: usize, wording: &Wording) {
        // What XML leaves behind when a device converts it.
        if key == "attributes" && value.as_object().is_some_and(|fields| fields.keys().all(|key| is_markup(key))) {
            return;
        }
        if depth == 0 && value == true && ["NoSuch", "NotFound"].iter().any(|words| key.contains(words)) {
            self.errors.push("no such thing");
            return;
        }
        // Configuration comes as keys, with nothing under them.
        self.values += usize::from(key.contains(' ') && place == Place::Records && value.is_null());
        if value == 0 && names_total(key) {
            self.zeros += 1;
            return;
        }
        if wording.is_heading_key(key) {
            self.headings += value.as_object().map_or(1, serde_json::Map::len);
            return;
        }
        // Deeper down, a field named `errors` is a counter or part of a record.
        let outermost = place == Place::Records && depth <= 1 && !value.is_number() && !value.is_boolean();
        let echoes = |item: &Value| item.as_str().is_some_and(|text| text.starts_with("Command: "));
        let is_echo = value.as_array().is_some_and(|items| items.iter().all(echoes));
        self.warned |= outermost && key.contains("warning") && !is_echo;
        let place = match outermost {
            true if ERROR_KEYS.contains(&key) && (depth == 0 || key.contains(['-', ':'])) => Place::Error,
            true if MESSAGE_KEYS.contains(&key) => Place::Message,
            _ => place,
        };
        self.visit(value, place, depth + 1, wording);
    }
}

fn names_total(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    key.contains("total") || key.contains("entries") || key.starts_with("num")
}

fn is_markup(key: &str) -> bool {
    key.starts_with("xmlns") || key.contains(':')
}
