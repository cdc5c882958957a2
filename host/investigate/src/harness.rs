//! The versioned bundle of prompts, tool descriptions and playbook settings.

use std::collections::BTreeMap;
use std::path::Path;

use linesman_core::Digest;
use linesman_core::text::did_you_mean;
use linesman_playbooks::Settings;
use serde::{Deserialize, Serialize};
use toml::Table;

use crate::CaseError;

const EMBEDDED: &str = include_str!("harness.toml");
const FORMAT: i64 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Harness {
    pub format: i64,
    pub version: String,
    /// Why this version was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub constraints: Vec<String>,
    pub prompts: Prompts,
    pub tools: BTreeMap<String, ToolText>,
    pub playbooks: Settings,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prompts {
    pub planner: String,
    pub lead: String,
    pub worker: String,
    pub steps: String,
    pub no_call: String,
    pub cut_off: String,
    pub finish_now: String,
    pub judge: String,
    pub anchors: String,
    pub playbooks_first: String,
    pub after_playbooks: String,
    pub question: String,
    /// Each is a question, its English and the choice.
    pub question_examples: Vec<[String; 3]>,
    pub read: String,
    pub line: String,
    /// Each is a symptom with its lines, the reason and the choice.
    pub line_examples: Vec<[String; 3]>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolText {
    pub description: String,
    pub arguments: BTreeMap<String, String>,
}

impl Default for Harness {
    fn default() -> Self {
        toml::from_str(EMBEDDED).expect("the embedded bundle is a constant that every test loads")
    }
}

impl Harness {
    pub fn load(path: &Path) -> Result<Self, CaseError> {
        let text = linesman_site::text::read(path).map_err(|error| error.to_string());
        text.and_then(|text| Self::parse(&text)).map_err(|why| CaseError::Invalid(format!("{}: {why}", path.display())))
    }

    /// What the text leaves out stays as embedded, so a bundle still loads after a release adds a tool.
    pub fn parse(text: &str) -> Result<Self, String> {
        let changes: Table = text.parse().map_err(|error: toml::de::Error| error.to_string())?;
        if changes.get("format").and_then(toml::Value::as_integer) > Some(FORMAT) {
            return Err("this bundle is for a newer release of Linesman; upgrade to use it".into());
        }
        if !changes.contains_key("version") {
            return Err("a bundle needs a `version` of its own, which traces record".into());
        }
        let mut whole = Table::try_from(Self::default()).map_err(|error| error.to_string())?;
        overlay(&mut whole, changes);
        let harness: Self =
            whole.try_into().map_err(|error: toml::de::Error| error.to_string().trim().replace('\n', " "))?;
        let known = Self::default().tools;
        if let Some(name) = harness.tools.keys().find(|name| !known.contains_key(*name)) {
            return Err(format!("there is no tool {name:?}{}", did_you_mean(name, known.keys().map(String::as_str))));
        }
        if harness.constraints.is_empty() {
            return Err("`constraints` is empty, and no model is called without them".into());
        }
        Ok(harness)
    }

    /// Whole, so that it reads the same whatever a later release embeds.
    pub fn to_toml(&self) -> String {
        toml::to_string_pretty(self).unwrap_or_default()
    }

    pub fn digest(&self) -> Digest {
        Digest::of(serde_json::to_vec(self).unwrap_or_default())
    }
}

fn overlay(base: &mut Table, changes: Table) {
    for (key, change) in changes {
        match (base.get_mut(&key), change) {
            (Some(toml::Value::Table(inner)), toml::Value::Table(change)) => overlay(inner, change),
            (_, change) => drop(base.insert(key, change)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bundle_changes_only_what_it_names() {
        let changed = Harness::parse("version = 'terse'\ntools.conclude.description = 'Ends.'").unwrap();
        let embedded = Harness::default();
        assert_eq!(changed.tools["conclude"].description, "Ends.");
        assert_eq!(changed.tools["conclude"].arguments, embedded.tools["conclude"].arguments);
        assert_eq!(changed.prompts, embedded.prompts);
        assert_ne!(changed.digest(), embedded.digest());
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, expected) in [
            ("version = 'x'\ntools.run_comand.description = ''", "did you mean \"run_command\""),
            ("version = 'x'\nprompts.planer = ''", "planer"),
            ("version = 'x'\nformat = 2", "newer release"),
            ("version = 'x'\nconstraints = []", "constraints"),
            ("prompts.planner = ''", "version"),
        ] {
            assert!(Harness::parse(text).unwrap_err().contains(expected), "{text}");
        }
    }
}
