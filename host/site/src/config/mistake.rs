//! Turns what is wrong with site.toml into a message with a line, a key and a remedy.
//!
//! The TOML library's own messages quote the line and the value, either of which may hold a secret.

use std::path::Path;

use linesman_core::text::{nearest, shorten};
use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::SiteError;
use crate::text::line_at;

/// A mistake at a path of keys. An element of an array is its index.
pub(super) struct Mistake {
    path: Vec<String>,
    message: String,
}

impl Mistake {
    pub(super) fn new(path: &[&str], message: impl Into<String>) -> Self {
        Self { path: path.iter().map(|&key| key.to_owned()).collect(), message: message.into() }
    }
}

/// The message for a name that refers to nothing. It repeats the name only if that is near a real one, since
/// people write the password where the name of a credential belongs.
pub(crate) fn unknown_name<'a>(kind: &str, typed: &str, names: impl Iterator<Item = &'a String>) -> String {
    let names: Vec<&str> = names.map(String::as_str).collect();
    let slip = |name: &&str| typed.chars().count() <= name.chars().count() + 1;
    match nearest(typed, names.iter().copied()) {
        Some(name) if slip(&name) => format!("unknown {kind} {typed:?}; did you mean {name:?}?"),
        Some(name) => format!("unknown {kind}; did you mean {name:?}?"),
        None if names.is_empty() => format!("unknown {kind}; site.toml defines none, so add it there"),
        None => format!("unknown {kind}; use one that site.toml defines ({}), or add it there", names.join(", ")),
    }
}

pub(super) struct Document<'a> {
    file: &'a Path,
    text: &'a str,
    table: Spanned<DeTable<'a>>,
    /// Every key and array element: its path, and the bytes of its key and of its value.
    places: Vec<Place>,
    names_words: bool,
}

struct Place {
    path: Vec<String>,
    key: std::ops::Range<usize>,
    value: std::ops::Range<usize>,
}

impl<'a> Document<'a> {
    pub(super) fn parse(file: &'a Path, text: &'a str) -> Result<Self, SiteError> {
        let table = DeTable::parse(text).map_err(|error| {
            let line = line_at(text, error.span().map_or(0, |span| span.start));
            let hint = syntax_hint(text.lines().nth(line - 1).unwrap_or_default(), error.message());
            SiteError::at(file, line, format!("not valid TOML: {}; {hint}", error.message()))
        })?;
        let mut places = Vec::new();
        list_table(table.get_ref(), &[], &mut places);
        Ok(Self { file, text, table, places, names_words: false })
    }

    /// For a file that holds no secret, whose unknown values can be repeated.
    pub(super) fn naming_words(self) -> Self {
        Self { names_words: true, ..self }
    }

    pub(super) fn integer(&self, key: &str) -> Option<u64> {
        self.table.get_ref().get(key)?.get_ref().as_integer()?.as_str().parse().ok()
    }

    pub(super) fn deserialize<T: DeserializeOwned>(&self) -> Result<T, SiteError> {
        T::deserialize(self.table.clone().into_deserializer()).map_err(|error| {
            let span = error.span().unwrap_or_default();
            let place = self.places.iter().rev().find(|place| place.key == span || place.value == span);
            let path = place.map_or(&[][..], |place| &place.path);
            self.error(span.start, path, &reworded(error.message(), self.names_words))
        })
    }

    /// Points at the key, or if that is absent at the nearest table that should hold it.
    pub(super) fn locate(&self, mistake: Mistake) -> SiteError {
        let enclosing = self.places.iter().filter(|place| mistake.path.starts_with(&place.path));
        let offset = enclosing.max_by_key(|place| place.path.len()).map_or(0, |place| place.key.start);
        self.error(offset, &mistake.path, &mistake.message)
    }

    fn error(&self, offset: usize, path: &[String], message: &str) -> SiteError {
        let keys: Vec<_> =
            path.iter().filter(|key| key.parse::<usize>().is_err()).map(|key| shorten(key, 40)).collect();
        let message = if keys.is_empty() { message.to_owned() } else { format!("{}: {message}", keys.join(".")) };
        SiteError::at(self.file, line_at(self.text, offset), message)
    }
}

fn list_table(table: &DeTable<'_>, path: &[String], places: &mut Vec<Place>) {
    for (key, value) in table {
        list_value([path, &[key.get_ref().to_string()]].concat(), key.span(), value, places);
    }
}

fn list_value(path: Vec<String>, key: std::ops::Range<usize>, value: &Spanned<DeValue<'_>>, places: &mut Vec<Place>) {
    places.push(Place { path: path.clone(), key, value: value.span() });
    match value.get_ref() {
        DeValue::Table(table) => list_table(table, &path, places),
        DeValue::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                list_value([&path[..], &[index.to_string()]].concat(), item.span(), item, places);
            }
        }
        _ => {}
    }
}

fn syntax_hint(line: &str, message: &str) -> &'static str {
    if line.contains(['“', '”', '‘', '’']) {
        "replace the curly quotes with straight ones"
    } else if line.contains(['\u{a0}', '\u{200b}', '\u{feff}']) {
        "the line holds a no-break or invisible space, so type it again"
    } else if message.contains("duplicate") {
        "keep only one of them"
    } else if message.contains("escape") {
        "put text that holds a backslash in 'single quotes'"
    } else {
        "a line is [section] or key = value, with text in \"quotes\""
    }
}

/// Says what serde said, in site.toml's terms and without the value.
fn reworded(message: &str, names_words: bool) -> String {
    let (found, expected) = message.rsplit_once(", expected ").unwrap_or((message, ""));
    let quoted = |text| str::split(text, '`').skip(1).step_by(2).collect::<Vec<&str>>();
    let typed = quoted(found).first().copied().unwrap_or_default();
    let advice = |kind: &str| match nearest(typed, quoted(expected)) {
        Some(name) => format!("did you mean {name:?}?"),
        None => format!("the {kind} here are {}", quoted(expected).join(", ")),
    };
    if found.starts_with("unknown field") {
        format!("unknown key; {}", advice("keys"))
    } else if found.starts_with("unknown variant") && names_words {
        format!("unknown value {typed:?}; {}", advice("values"))
    } else if found.starts_with("unknown variant") {
        format!("unknown value; {}", advice("values"))
    } else if found.starts_with("missing field") {
        format!("`{typed}` is missing; add it to this section")
    } else if found.starts_with("invalid ") && !expected.is_empty() {
        format!("must be {}", in_plain_words(expected))
    } else {
        message.to_owned()
    }
}

fn in_plain_words(expected: &str) -> &str {
    match expected {
        "a string" | "path string" => "text in quotes",
        "a boolean" => "true or false, without quotes",
        "a sequence" => "a list in [brackets], or for a list of sections a heading in [[double brackets]]",
        "u16" | "a nonzero u16" => "a whole number from 1 to 65535, without quotes",
        "u32" | "u64" | "usize" => "a whole number, without quotes",
        "f64" => "a number, without quotes",
        _ if expected == "a map" || expected.starts_with("struct ") => {
            "a section of its own, under a heading such as [limits] or [credentials.default]"
        }
        _ => expected,
    }
}
