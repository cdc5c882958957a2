//! Reads the profile's tables, so that every mistake carries the keys that lead to it.

use linesman_plugin::Problem;
use serde_json::{Map, Value as Json};

pub type Read<T> = Result<T, Problem>;

#[derive(Clone, Copy)]
pub struct Table<'a>(&'a Map<String, Json>);

impl<'a> Table<'a> {
    /// A table that may hold only the `known` keys.
    pub fn new(json: &'a Json, known: &[&str]) -> Read<Self> {
        let table = table(json)?;
        match table.keys().find(|key| !known.contains(&key.as_str())) {
            Some(key) => Err(Problem::new(format!("unknown key {key:?}; expected {}", known.join(", "))).under(key)),
            None => Ok(Self(table)),
        }
    }

    pub fn has(self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn get<T>(self, key: &str, read: impl FnOnce(&'a Json) -> Read<T>) -> Read<Option<T>> {
        self.0.get(key).map(read).transpose().map_err(|problem| problem.under(key))
    }

    pub fn need<T>(self, key: &str, read: impl FnOnce(&'a Json) -> Read<T>) -> Read<T> {
        self.get(key, read)?.ok_or_else(|| Problem::new(format!("the key {key:?} is missing")))
    }

    pub fn list<T>(self, key: &str, read: impl FnMut(&'a Json) -> Read<T>) -> Read<Vec<T>> {
        Ok(self.get(key, |json| list(json, read))?.unwrap_or_default())
    }

    /// The entries of an inner table whose keys the author chooses.
    pub fn entries<T>(self, key: &str, mut read: impl FnMut(&str, &'a Json) -> Read<T>) -> Read<Vec<(String, T)>> {
        let mut entries = Vec::new();
        self.get(key, |json| {
            for (name, value) in table(json)? {
                entries.push((name.clone(), read(name, value).map_err(|problem| problem.under(name))?));
            }
            Ok(())
        })?;
        Ok(entries)
    }
}

/// Wherever a list is expected, one item may stand alone.
pub fn list<'a, T>(json: &'a Json, mut read: impl FnMut(&'a Json) -> Read<T>) -> Read<Vec<T>> {
    let Json::Array(items) = json else { return Ok(vec![read(json)?]) };
    let mut list = Vec::with_capacity(items.len());
    for (position, item) in items.iter().enumerate() {
        list.push(read(item).map_err(|problem| problem.under(position))?);
    }
    Ok(list)
}

pub fn text(json: &Json) -> Read<&str> {
    json.as_str().ok_or_else(|| Problem::new("must be text in quotes"))
}

pub fn owned_text(json: &Json) -> Read<String> {
    text(json).map(str::to_owned)
}

pub fn flag(json: &Json) -> Read<bool> {
    json.as_bool().ok_or_else(|| Problem::new("must be true or false"))
}

pub fn integer(json: &Json) -> Read<i64> {
    json.as_i64().ok_or_else(|| Problem::new("must be a whole number"))
}

/// A constant, as a device would have printed it.
pub fn constant(json: &Json) -> Read<String> {
    match json {
        Json::String(text) => Ok(text.clone()),
        Json::Bool(_) | Json::Number(_) => Ok(json.to_string()),
        _ => Err(Problem::new("must be text, a number, true or false")),
    }
}

/// One of a fixed set of words.
pub fn choice<T: Copy>(word: &str, what: &str, choices: &[(&str, T)]) -> Read<T> {
    choices.iter().find(|(name, _)| *name == word).map(|(_, chosen)| *chosen).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        Problem::new(format!("unknown {what} {word:?}; expected {}", names.join(", ")))
    })
}

fn table(json: &Json) -> Read<&Map<String, Json>> {
    json.as_object().ok_or_else(|| Problem::new("must be a table"))
}
