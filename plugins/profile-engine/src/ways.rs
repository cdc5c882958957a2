//! What to send when a command fails, and how a command depends on those before it. The host carries this out.

use linesman_plugin::Problem;
use serde_json::{Map, Value as Json, json};

use crate::document::{self, Read, Table};
use crate::pattern::Pattern;

/// The keys of a command that hold a pattern for the host.
const PATTERNS: [&str; 4] = ["only_if", "absent", "needed_if", "preferred_if"];

/// A further way, as the profile writes it.
pub struct Way<'a> {
    /// The pattern for the failure that calls for it. An empty one is in every reply.
    pub after: String,
    pub line: Line<'a>,
    pub table: Table<'a>,
}

pub enum Line<'a> {
    /// Stands before the command's own template.
    Prefix(&'a str),
    Template(&'a str),
}

impl<'a> Way<'a> {
    /// `json` is a table, or the name of one among `named`.
    pub fn read(json: &'a Json, named: &'a Map<String, Json>) -> Read<Self> {
        let json = match json.as_str() {
            Some(name) => named.get(name).ok_or_else(|| Problem::new(format!("there is no [ways.{name}]")))?,
            None => json,
        };
        let table = Table::new(json, &["after", "prefix", "command", "parser", "ignores"])?;
        let line = match (table.get("prefix", document::text)?, table.get("command", document::text)?) {
            (Some(prefix), None) => Line::Prefix(prefix),
            (None, Some(template)) => Line::Template(template),
            _ => return Err(Problem::new("a way has either \"prefix\" or \"command\"")),
        };
        Ok(Self { after: table.get("after", pattern)?.unwrap_or_default(), line, table })
    }
}

/// The keys of a command that the host reads.
pub fn terms(table: Table<'_>) -> Read<Map<String, Json>> {
    let mut terms = Map::new();
    for key in PATTERNS {
        terms.extend(table.get(key, pattern)?.map(|source| (key.to_owned(), source.into())));
    }
    if table.has("same") {
        terms.insert("same".into(), table.list("same", document::owned_text)?.into());
    }
    Ok(terms)
}

/// One step for the host: the line alone if that is all there is to say.
pub fn step(line: String, further: Vec<(&str, String)>, terms: &Map<String, Json>) -> String {
    if further.is_empty() && terms.is_empty() {
        return line;
    }
    let ways = further.into_iter().map(|(after, command)| json!({ "after": after, "command": command }));
    let mut step = terms.clone();
    step.insert("command".into(), line.into());
    step.insert("otherwise".into(), ways.collect());
    Json::Object(step).to_string()
}

fn pattern(json: &Json) -> Read<String> {
    Pattern::read(json).and_then(|_| document::owned_text(json))
}
