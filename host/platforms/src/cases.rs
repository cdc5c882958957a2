//! A plugin's test cases: TOML files of commands, replies and what should come of them.

use std::collections::BTreeMap;
use std::path::Path;

use linesman_core::{Operation, Outcome, Value};
use serde::{Deserialize, Serialize};

use crate::declaration::deserialize;
use crate::profile::read_toml;
use crate::{Error, Mistake, files};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CaseFile {
    pub source: Source,
    /// Which platform a transcript was recorded on, for whoever reads it.
    pub platform: Option<String>,
    pub release: Option<String>,
    pub prompt: Option<String>,
    #[serde(rename = "case")]
    pub cases: Vec<Case>,
}

/// Where the replies came from, weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    /// Written by the author.
    Synthetic,
    /// Captured from a real system by someone else.
    Recorded,
    /// Captured from a running system with these very commands.
    Live,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub command: String,
    pub outcome: Outcome,
    /// If given, it must be rendered as `command`.
    pub operation: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub arguments: BTreeMap<String, Value>,
    #[serde(default)]
    pub output: String,
    /// What the device sent, from the echo to the prompt, with `\r`, `\\` and `\xNN` escapes. It must give `output`.
    pub wire: Option<String>,
    /// Whether the parser must say that rows may be missing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    /// What redaction must take out of the output.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
    /// Every row, in order. Each lists `kind` and whichever values matter.
    pub rows: Option<Vec<BTreeMap<String, Value>>>,
    #[serde(skip)]
    place: (String, usize),
}

impl Case {
    pub fn new(command: String, outcome: Outcome, output: String) -> Self {
        let (operation, arguments, partial, secrets, rows, place) = Default::default();
        Self { command, outcome, operation, arguments, output, wire: None, partial, secrets, rows, place }
    }

    pub fn operation(&self) -> Option<Operation> {
        Some(Operation { name: self.operation.clone()?, arguments: self.arguments.clone() })
    }

    pub fn mistake(&self, why: &str) -> Mistake {
        Mistake { file: self.place.0.clone(), line: self.place.1, message: format!("`{}`: {why}", self.command) }
    }
}

impl CaseFile {
    /// Every file of cases in a folder, in the order of their names. None if there is no such folder.
    pub fn read_all(folder: &Path) -> Result<Vec<Self>, Error> {
        let paths = if folder.exists() { files::list(folder)? } else { Vec::new() }.into_iter();
        paths
            .filter(|path| path.extension().is_some_and(|ending| ending == "toml"))
            .map(|path| Self::read(&path))
            .collect()
    }

    fn read(path: &Path) -> Result<Self, Error> {
        let root = read_toml(path)?;
        let mut file: Self =
            deserialize(&root.to_json()).map_err(|problem| root.nearest(&problem.path).mistake(problem.to_string()))?;
        for (position, case) in file.cases.iter_mut().enumerate() {
            let Mistake { file, line, .. } = root.nearest(&["case".into(), position.to_string()]).mistake("");
            case.place = (file, line);
        }
        Ok(file)
    }

    pub fn write(&self, path: &Path) -> Result<(), Error> {
        files::replace(path, toml::to_string(self).map_err(|error| Error::file(path, error))?.as_bytes())
    }
}
