//! The forms of an operation, and the choice between them.

use linesman_plugin::{Failure, Problem};
use serde_json::{Map, Value as Json};

use crate::arguments::{Arguments, DEFAULT_VRF};
use crate::conditions::Conditions;
use crate::document::{self, Read, Table};
use crate::template::Template;

/// Operations that send packets. Leaving out any of their arguments would answer another question.
const PROBES: [&str; 2] = ["ping", "traceroute"];

/// Which arguments a form may leave out without saying so.
#[derive(Clone, Copy)]
pub enum Leeway {
    /// Those that only narrow a read.
    Narrowing,
    Only(&'static [&'static str]),
}

impl Leeway {
    pub fn of_read(operation: &str) -> Self {
        if PROBES.contains(&operation) { Self::Only(&[]) } else { Self::Narrowing }
    }
}

/// One way to do an operation.
#[derive(Default)]
pub struct Form {
    pub commands: Vec<Command>,
    conditions: Option<Conditions>,
    since: Option<Vec<u64>>,
    before: Option<Vec<u64>>,
    ignores: Vec<String>,
}

pub struct Command {
    pub template: Template,
    pub parsers: Vec<String>,
}

/// The commands of the first form that fits.
pub fn choose<'a>(
    name: &str,
    forms: &'a [Form],
    arguments: &Arguments,
    release: Option<&str>,
    leeway: Leeway,
) -> Result<Vec<(String, &'a Command)>, Failure> {
    let release = release.map(numbers).filter(|numbers| !numbers.is_empty());
    let mut why = String::from("has no command for these arguments and this release");
    for form in forms.iter().filter(|form| form.is_meant_for(arguments, release.as_ref())) {
        match form.fill(arguments, leeway) {
            Ok(commands) => return Ok(commands),
            Err(reason) => why = reason,
        }
    }
    Err(Failure::Unsupported(format!("on this platform, {name} {why}")))
}

impl Form {
    pub fn read_all(operation: &str, json: &Json, parsers: &Map<String, Json>) -> Read<Vec<Self>> {
        if json.as_array().is_some_and(|items| items.is_empty() || !items.iter().all(Json::is_object)) {
            return Err(Problem::new("a list here holds forms; for several commands write { commands = [...] }"));
        }
        let namesake: Vec<String> = parsers.contains_key(operation).then(|| operation.into()).into_iter().collect();
        document::list(json, |json| Self::read(json, &namesake, parsers))
    }

    fn read(json: &Json, namesake: &[String], parsers: &Map<String, Json>) -> Read<Self> {
        if json.is_string() {
            return Ok(Self { commands: vec![Command::read(json, namesake, parsers)?], ..Self::default() });
        }
        let table = Table::new(json, &["commands", "parser", "when", "unless", "since", "before", "ignores"])?;
        let inherited = parser_names(table, namesake, parsers)?;
        let commands = table.list("commands", |json| Command::read(json, &inherited, parsers))?;
        if commands.is_empty() {
            return Err(Problem::new("\"commands\" must list at least one command"));
        }
        Ok(Self {
            commands,
            conditions: Some(Conditions::read(table)?),
            since: table.get("since", read_release)?,
            before: table.get("before", read_release)?,
            ignores: table.list("ignores", document::owned_text)?,
        })
    }

    fn is_meant_for(&self, arguments: &Arguments, release: Option<&Vec<u64>>) -> bool {
        let look_up = |name: &str| arguments.get(name).map(|word| if word.is_empty() { "true" } else { word }.into());
        self.since.as_ref().is_none_or(|since| release.is_some_and(|release| release >= since))
            && self.before.as_ref().is_none_or(|before| release.is_some_and(|release| release < before))
            && self.conditions.as_ref().is_none_or(|conditions| conditions.hold(&look_up))
    }

    fn fill(&self, arguments: &Arguments, leeway: Leeway) -> Result<Vec<(String, &Command)>, String> {
        let mut honoured: Vec<&str> = self.ignores.iter().map(String::as_str).collect();
        let mut commands = Vec::new();
        for command in &self.commands {
            commands.push((command.template.fill(arguments, &mut honoured)?, command));
        }
        let matters = |name: &&str| match leeway {
            _ if *name == "vrf" => arguments.get(name) != Some(DEFAULT_VRF),
            Leeway::Narrowing => false,
            Leeway::Only(optional) => !optional.contains(name),
        };
        match arguments.names().filter(matters).find(|name| !honoured.contains(name)) {
            Some(name) => Err(format!("cannot take the argument {name}")),
            None => Ok(commands),
        }
    }
}

impl Command {
    fn read(json: &Json, inherited: &[String], parsers: &Map<String, Json>) -> Read<Self> {
        let template = |json: &Json| Template::read(document::text(json)?);
        if json.is_string() {
            return Ok(Self { template: template(json)?, parsers: inherited.to_vec() });
        }
        let table = Table::new(json, &["command", "parser"])?;
        Ok(Self { template: table.need("command", template)?, parsers: parser_names(table, inherited, parsers)? })
    }
}

fn parser_names(table: Table<'_>, inherited: &[String], parsers: &Map<String, Json>) -> Read<Vec<String>> {
    if !table.has("parser") {
        return Ok(inherited.to_vec());
    }
    table.list("parser", |json| match document::text(json)? {
        name if parsers.contains_key(name) => Ok(name.to_owned()),
        name => Err(Problem::new(format!("there is no [parsers.{name}]"))),
    })
}

fn read_release(json: &Json) -> Read<Vec<u64>> {
    let release = numbers(document::text(json)?);
    if release.is_empty() { Err(Problem::new("a release has numbers in it, such as \"15.2\"")) } else { Ok(release) }
}

/// `15.2(4)M7` is 15, 2, 4, 7. Trailing zeros go, so that 8 and 8.0 are the same release.
fn numbers(release: &str) -> Vec<u64> {
    let mut numbers: Vec<u64> = release.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok()).collect();
    while numbers.len() > 1 && numbers.last() == Some(&0) {
        numbers.pop();
    }
    numbers
}
