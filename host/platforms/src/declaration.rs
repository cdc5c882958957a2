//! What a plugin says that it is and asks to do, learned by running it in the sandbox.

use linesman_core::Description;
use linesman_core::description::{ChangeRules, FORMAT, changes};
use linesman_core::text::{did_you_mean, one_line, shorten};
use linesman_sandbox::{Plugin, Problem};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use serde_path_to_error::Segment;

use crate::package::check_name;
use crate::{Redactor, stored};

/// A planner reads the notes in every case, so they must stay short.
const MAX_NOTES: usize = 20;
const MAX_NOTE_CHARS: usize = 500;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Declaration {
    /// A platform's description, as the plugin wrote it. It is never asked again, so it cannot change its story.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    document: Option<Json>,
    /// The lines that it asks to send in changes, which need a grant of their own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    changes: Option<Json>,
    pub classifies: bool,
    pub parses: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Platform,
    Parser,
    Classifier,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Platform => "platform",
            Self::Parser => "parser",
            Self::Classifier => "classifier",
        }
    }
}

impl Declaration {
    pub(crate) async fn of(plugin: &Plugin) -> Result<Self, Problem> {
        let exports = plugin.interfaces();
        if !(exports.cli || exports.rows || exports.outcomes) {
            return Err(problem(&[], "it exports none of the interfaces cli, rows and outcomes of linesman:plugin@1"));
        }
        let mut declaration =
            Self { document: None, changes: None, classifies: exports.outcomes, parses: exports.rows };
        if exports.cli {
            let json = plugin.describe().await.map_err(|fault| match fault {
                linesman_sandbox::Fault::Data(problem) => problem,
                other => problem(&[], other),
            })?;
            let not_json = |error| problem(&[], format!("its description is not JSON: {error}"));
            declaration.document = Some(serde_json::from_str(&json).map_err(not_json)?);
        }
        if exports.cli && exports.changes {
            let json = plugin.describe_changes().await.map_err(|fault| problem(&["changes"], fault))?;
            let not_json = |error| problem(&["changes"], format!("this is not JSON: {error}"));
            declaration.changes = serde_json::from_str(&json).map_err(not_json)?;
        }
        Ok(declaration)
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self { document: Some(_), .. } => Kind::Platform,
            Self { parses: true, .. } => Kind::Parser,
            _ => Kind::Classifier,
        }
    }

    pub fn document(&self) -> Option<&Json> {
        self.document.as_ref()
    }

    /// `None` for a plugin that is not a platform.
    pub fn description(&self) -> Result<Option<Description>, Problem> {
        let Some(document) = &self.document else { return Ok(None) };
        if let Some(format) = document["format"].as_u64().filter(|format| *format > FORMAT.into()) {
            return Err(problem(&["format"], stored::too_new(format, FORMAT)));
        }
        let description: Description = deserialize(document)?;
        let notes = &description.notes;
        if notes.len() > MAX_NOTES || notes.iter().any(|note| note.chars().count() > MAX_NOTE_CHARS) {
            return Err(problem(&["notes"], format!("at most {MAX_NOTES} notes, of {MAX_NOTE_CHARS} characters each")));
        }
        let mut operations = description.operations.iter().chain(&description.parsed_operations);
        if let Some((name, why)) = operations.find_map(|name| Some((name, check_name(name).err()?))) {
            return Err(problem(&["operations", &one_line(&shorten(name, 80))], why));
        }
        let odd = |alias: &String| {
            !alias.contains(char::is_alphanumeric) || !alias.chars().all(|c| c == ' ' || c.is_ascii_graphic())
        };
        if let Some(position) = description.aliases.iter().position(odd) {
            return Err(problem(&["aliases", &position.to_string()], "an alias is a name in plain ASCII"));
        }
        Ok(Some(description))
    }

    /// `None` for a plugin that declares no changes.
    pub fn changes(&self) -> Result<Option<ChangeRules>, Problem> {
        let Some(document) = &self.changes else { return Ok(None) };
        if let Some(format) = document["format"].as_u64().filter(|format| *format > changes::FORMAT.into()) {
            return Err(problem(&["changes", "format"], stored::too_new(format, changes::FORMAT)));
        }
        deserialize(document).map(Some).map_err(|mut problem| {
            problem.path.insert(0, "changes".to_owned());
            problem
        })
    }

    pub(crate) fn aliases(&self) -> Vec<String> {
        let aliases = self.document.iter().filter_map(|document| document["aliases"].as_array()).flatten();
        aliases.filter_map(Json::as_str).map(str::to_owned).collect()
    }
}

/// In the patterns that neither the gate nor the classifier reads.
pub(crate) fn pattern_problems(description: &Description) -> impl Iterator<Item = Problem> {
    let lists = [("secrets", &description.secrets), ("identity", &description.identity)];
    lists.into_iter().flat_map(|(key, patterns)| {
        patterns.iter().enumerate().filter_map(move |(position, pattern)| {
            let error = Redactor::new(std::slice::from_ref(pattern), &[]).err()?;
            Some(problem(&[key, &position.to_string()], format!("{pattern:?} cannot be used: {}", error.why)))
        })
    })
}

pub(crate) fn deserialize<T: serde::de::DeserializeOwned>(document: &Json) -> Result<T, Problem> {
    serde_path_to_error::deserialize(document).map_err(|error| {
        let path = error.path().iter().map(|segment| match segment {
            Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        });
        Problem { path: path.collect(), message: with_suggestion(error.inner().to_string()) }
    })
}

/// serde words a misspelling as "unknown field `x`, expected one of `a`, `b`".
fn with_suggestion(message: String) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let suggestion = quoted.next().filter(|_| message.starts_with("unknown ")).map(|typed| did_you_mean(typed, quoted));
    format!("{message}{}", suggestion.unwrap_or_default())
}

pub(crate) fn problem(path: &[&str], message: impl ToString) -> Problem {
    Problem { path: path.iter().map(|key| (*key).to_owned()).collect(), message: message.to_string() }
}
