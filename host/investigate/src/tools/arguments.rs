//! A tool's arguments, declared once: the declaration gives both its JSON Schema and the check of a call.

use linesman_core::FaultKind;
use linesman_core::text::{did_you_mean, shorten};
use serde_json::{Map, Value, json};

use super::answer::Refusal;
use crate::harness::ToolText;

/// Bounds what one call can add to a case.
const LONGEST_LIST: usize = 200;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Parameter {
    pub name: &'static str,
    pub kind: Kind,
    pub need: Need,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Kind {
    Text,
    Flag,
    Count,
    Texts,
    Choice(fn() -> Vec<&'static str>),
    Objects(&'static [Parameter]),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    Required,
    /// The schema requires it, but a call without it gets a more useful answer than a refusal.
    Expected,
    Optional,
    /// Optional, and not offered in a small context.
    Rare,
}

pub(crate) fn fault_kinds() -> Vec<&'static str> {
    FaultKind::ALL.iter().map(|kind| kind.word()).collect()
}

/// A small context is offered the start of a long list, and its last word, which stands for the rest. All are accepted.
fn choices(mut words: Vec<&'static str>, small: bool) -> Vec<&'static str> {
    const MOST: usize = 64;
    if small && words.len() > MOST {
        words.drain(MOST - 1..words.len() - 1);
    }
    words
}

fn offered(parameters: &[Parameter], small: bool) -> impl Iterator<Item = &Parameter> {
    parameters.iter().filter(move |parameter| !small || parameter.need != Need::Rare)
}

pub(crate) fn schema(parameters: &[Parameter], text: &ToolText, small: bool) -> Value {
    let property = |parameter: &Parameter| {
        let mut property = match parameter.kind {
            Kind::Text => json!({"type": "string"}),
            Kind::Flag => json!({"type": "boolean"}),
            Kind::Count => json!({"type": "integer"}),
            Kind::Texts => json!({"type": "array", "items": {"type": "string"}}),
            Kind::Choice(words) => json!({"type": "string", "enum": choices(words(), small)}),
            Kind::Objects(inner) => json!({"type": "array", "items": schema(inner, text, small)}),
        };
        if let Some(description) = text.arguments.get(parameter.name) {
            property["description"] = description.as_str().into();
        }
        (parameter.name.to_owned(), property)
    };
    let required = parameters.iter().filter(|parameter| matches!(parameter.need, Need::Required | Need::Expected));
    json!({
        "type": "object",
        "properties": offered(parameters, small).map(property).collect::<Map<_, _>>(),
        "required": required.map(|parameter| parameter.name).collect::<Vec<_>>(),
        "additionalProperties": false,
    })
}

/// `{device, command, fresh?: true|false}`. With `text`, each choice and description too.
pub(crate) fn signature(parameters: &[Parameter], text: Option<&ToolText>, small: bool) -> String {
    let part = |parameter: &Parameter| {
        let optional = if matches!(parameter.need, Need::Optional | Need::Rare) { "?" } else { "" };
        let kind = match parameter.kind {
            Kind::Text => String::new(),
            Kind::Flag => ": true|false".into(),
            Kind::Count => ": integer".into(),
            Kind::Texts => ": [...]".into(),
            Kind::Choice(words) if text.is_some() || words().len() < 8 => {
                format!(": {}", choices(words(), small).join("|"))
            }
            Kind::Choice(_) => String::new(),
            Kind::Objects(inner) => format!(": [{}]", signature(inner, text, small)),
        };
        let about = text.and_then(|text| text.arguments.get(parameter.name)).map(|about| format!(" ({about})"));
        format!("{}{optional}{kind}{}", parameter.name, about.unwrap_or_default())
    };
    format!("{{{}}}", offered(parameters, small).map(part).collect::<Vec<_>>().join(", "))
}

/// Arguments that have been checked against their declaration.
#[derive(Debug, Clone)]
pub(crate) struct Arguments(Map<String, Value>);

impl Arguments {
    /// Forgives what has only one meaning: a number for a text, one item for a list, a word in capitals.
    pub fn check(parameters: &[Parameter], given: &Value) -> Result<Self, String> {
        let given = given.as_object().ok_or("the arguments must be one JSON object")?;
        let names = || parameters.iter().map(|parameter| parameter.name);
        if let Some(stranger) = given.keys().find(|key| !names().any(|name| name == *key)) {
            return Err(format!("there is no argument {:?}{}", shorten(stranger, 40), did_you_mean(stranger, names())));
        }
        let mut checked = Map::new();
        for Parameter { name, kind, need } in parameters {
            let is_blank = |value: &Value| match value {
                Value::String(text) => text.trim().is_empty(),
                Value::Array(items) => items.is_empty(),
                other => other.is_null(),
            };
            match given.get(*name).filter(|value| !is_blank(value)) {
                Some(value) => {
                    drop(checked.insert((*name).into(), kind.read(value).map_err(|why| format!("`{name}` {why}"))?))
                }
                None if *need == Need::Required => return Err(format!("`{name}` is missing")),
                None => {}
            }
        }
        Ok(Self(checked))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    /// Empty when it was not given.
    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    /// Bounded, for text that is stored.
    pub fn prose(&self, name: &str) -> Option<String> {
        self.get(name).map(|text| shorten(text.trim(), 2000).into_owned())
    }

    pub fn flag(&self, name: &str) -> bool {
        self.0.get(name) == Some(&Value::Bool(true))
    }

    pub fn count(&self, name: &str) -> Option<u64> {
        self.0.get(name)?.as_u64()
    }

    pub fn texts(&self, name: &str) -> Vec<String> {
        self.items(name).filter_map(Value::as_str).map(|text| shorten(text.trim(), 500).into_owned()).collect()
    }

    /// A list of ids or names, also where several were written in one string.
    pub fn words(&self, name: &str) -> Result<Vec<String>, Refusal> {
        let items = self.items(name).filter_map(Value::as_str).chain(self.get(name));
        let words = items.flat_map(|item| item.split([',', ';', ' '])).filter(|word| !word.is_empty());
        let words: Vec<String> = words.take(LONGEST_LIST + 1).map(str::to_owned).collect();
        if words.len() > LONGEST_LIST {
            return Err(Refusal::Told("bad arguments", format!("`{name}` may hold at most {LONGEST_LIST} items")));
        }
        Ok(words)
    }

    pub fn objects(&self, name: &str) -> Vec<Self> {
        self.items(name).filter_map(Value::as_object).cloned().map(Self).collect()
    }

    /// What makes two calls the same call.
    pub fn identity(&self) -> String {
        let mut essentials = self.0.clone();
        essentials.shift_remove("reason");
        Value::Object(essentials).to_string()
    }

    fn items(&self, name: &str) -> impl Iterator<Item = &Value> {
        self.0.get(name).and_then(Value::as_array).into_iter().flatten()
    }
}

impl Kind {
    fn read(self, value: &Value) -> Result<Value, String> {
        let text = |value: &Value| match value {
            Value::String(text) => Ok(text.clone()),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => Err("must be text".to_owned()),
        };
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        if items.len() > LONGEST_LIST {
            return Err(format!("may hold at most {LONGEST_LIST} items"));
        }
        match self {
            Self::Text => text(value).map(Value::from),
            Self::Flag => text(value)
                .ok()
                .and_then(|flag| flag.parse::<bool>().ok())
                .map(Value::from)
                .ok_or("must be true or false".into()),
            Self::Count => text(value)
                .ok()
                .and_then(|n| n.parse::<u64>().ok())
                .map(Value::from)
                .ok_or("must be a whole number".into()),
            Self::Texts => {
                items.iter().map(text).collect::<Result<Value, _>>().map_err(|_| "must be a list of texts".into())
            }
            Self::Objects(inner) => {
                let checked =
                    items.iter().map(|item| Arguments::check(inner, item).map(|checked| Value::Object(checked.0)));
                checked.collect::<Result<Value, _>>().map_err(|why| format!("has an item that is wrong: {why}"))
            }
            Self::Choice(words) => {
                let (word, words) = (text(value)?.trim().to_lowercase().replace(['_', ' '], "-"), words());
                if words.contains(&word.as_str()) {
                    return Ok(word.into());
                }
                Err(format!("must be one of the words in its schema{}", did_you_mean(&word, words)))
            }
        }
    }
}
