//! The forms of an operation, and the choice between them.

use linesman_plugin::{Failure, Problem};
use serde_json::{Map, Value as Json};

use crate::arguments::{Arguments, DEFAULT_VRF};
use crate::conditions::Conditions;
use crate::document::{self, Read, Table};
use crate::template::Template;
use crate::ways::{self, Line, Way};

/// Operations about particular packets. Leaving out any of their arguments would answer another question.
const PROBES: [&str; 4] = ["ping", "traceroute", "connect", "route_lookup"];

/// Which arguments a form may leave out without saying so.
#[derive(Clone, Copy)]
pub enum Leeway {
    /// Those that only narrow a read.
    Narrowing,
    Only(&'static [&'static str]),
}

impl Leeway {
    pub fn of_read(operation: &str) -> Self {
        match operation {
            // A firewall knows where a packet comes in by its interface or by its zones.
            "policy_test" => Self::Only(&["in_interface", "in_zone", "out_zone", "source_port"]),
            _ if PROBES.contains(&operation) => Self::Only(&[]),
            _ => Self::Narrowing,
        }
    }

    /// Whether a command without this argument would answer another question.
    fn needs(self, name: &str, arguments: &Arguments) -> bool {
        match self {
            _ if name == "vrf" => arguments.get(name) != Some(DEFAULT_VRF),
            // A command that names no family lists IPv4.
            Self::Narrowing => name == "family" && arguments.get(name) != Some("ipv4"),
            Self::Only(optional) => !optional.contains(&name),
        }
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
    pub otherwise: Vec<FurtherWay>,
    terms: Map<String, Json>,
}

pub struct FurtherWay {
    pub command: Command,
    after: String,
    ignores: Vec<String>,
}

/// The parts of a profile that an operation may name.
#[derive(Clone, Copy)]
pub struct Named<'a> {
    pub parsers: &'a Map<String, Json>,
    pub ways: &'a Map<String, Json>,
}

/// A command with its arguments filled in, and those of its further ways that fit them.
pub struct Filled<'a> {
    pub line: String,
    pub command: &'a Command,
    further: Vec<(String, &'a FurtherWay)>,
}

impl<'a> Filled<'a> {
    pub fn is_always_sent(&self) -> bool {
        !self.command.terms.contains_key("only_if")
    }

    pub fn into_step(self) -> String {
        let further = self.further.into_iter().map(|(line, way)| (way.after.as_str(), line)).collect();
        ways::step(self.line, further, &self.command.terms)
    }

    pub fn into_ways(self) -> impl Iterator<Item = (String, &'a Command)> {
        let further = self.further.into_iter().map(|(line, way)| (line, &way.command));
        std::iter::once((self.line, self.command)).chain(further)
    }
}

/// The commands of the first form that fits.
pub fn choose<'a>(
    name: &str,
    forms: &'a [Form],
    arguments: &Arguments,
    release: Option<&str>,
    leeway: Leeway,
) -> Result<Vec<Filled<'a>>, Failure> {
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
    pub fn read_all(operation: &str, json: &Json, named: Named<'_>) -> Read<Vec<Self>> {
        if json.as_array().is_some_and(|items| items.is_empty() || !items.iter().all(Json::is_object)) {
            return Err(Problem::new("a list here holds forms; for several commands write { commands = [...] }"));
        }
        let namesake: Vec<String> =
            named.parsers.contains_key(operation).then(|| operation.into()).into_iter().collect();
        document::list(json, |json| Self::read(json, &namesake, named))
    }

    /// An entry of `[saved]`.
    pub fn read_saved(operation: &str, json: &Json, named: Named<'_>) -> Read<Self> {
        let namesake = Vec::from_iter(named.parsers.contains_key(operation).then(|| operation.to_owned()));
        let form = match json.as_str() {
            Some(_) => Self::read(json, &namesake, named)?,
            None => {
                let table = Table::new(json, &["command", "parser", "ignores"])?;
                let template = table.need("command", |json| Template::read(document::text(json)?))?;
                let commands = vec![Command::plain(template, parser_names(table, &namesake, named.parsers)?)];
                Self { commands, ignores: table.list("ignores", document::owned_text)?, ..Self::default() }
            }
        };
        match form.commands.iter().all(|command| command.parsers.is_empty()) {
            true => Err(Problem::new("a saved reply needs a parser")),
            false => Ok(form),
        }
    }

    fn read(json: &Json, namesake: &[String], named: Named<'_>) -> Read<Self> {
        if json.is_string() {
            return Ok(Self { commands: vec![Command::read(json, namesake, named)?], ..Self::default() });
        }
        let table = Table::new(json, &["commands", "parser", "when", "unless", "since", "before", "ignores"])?;
        let inherited = parser_names(table, namesake, named.parsers)?;
        let commands = table.list("commands", |json| Command::read(json, &inherited, named))?;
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

    pub fn fill(&self, arguments: &Arguments, leeway: Leeway) -> Result<Vec<Filled<'_>>, String> {
        let ignored = || self.ignores.iter().map(String::as_str);
        let (mut honoured, mut commands) = (ignored().collect::<Vec<_>>(), Vec::new());
        for command in &self.commands {
            let mut own = Vec::new();
            let line = command.template.fill(arguments, &mut own)?;
            // A further way must answer the same question as the first.
            let further = command.otherwise.iter().filter_map(|way| {
                let mut kept: Vec<&str> = ignored().chain(way.ignores.iter().map(String::as_str)).collect();
                let line = way.command.template.fill(arguments, &mut kept).ok()?;
                let is_lost = |name: &&str| leeway.needs(name, arguments) && !kept.contains(name);
                (!own.iter().any(is_lost)).then_some((line, way))
            });
            commands.push(Filled { line, command, further: further.collect() });
            honoured.extend(own);
        }
        match arguments.names().find(|name| leeway.needs(name, arguments) && !honoured.contains(name)) {
            Some(name) => Err(format!("cannot take the argument {name}")),
            None => Ok(commands),
        }
    }
}

impl Command {
    fn read(json: &Json, inherited: &[String], named: Named<'_>) -> Read<Self> {
        let template = |json: &Json| Template::read(document::text(json)?);
        if json.is_string() {
            return Ok(Self::plain(template(json)?, inherited.to_vec()));
        }
        let known = ["command", "parser", "otherwise", "only_if", "absent", "needed_if", "same", "preferred_if"];
        let table = Table::new(json, &known)?;
        let first = Self::plain(table.need("command", template)?, parser_names(table, inherited, named.parsers)?);
        let otherwise = table.list("otherwise", |json| first.further(Way::read(json, named.ways)?, named))?;
        Ok(Self { otherwise, terms: ways::terms(table)?, ..first })
    }

    fn plain(template: Template, parsers: Vec<String>) -> Self {
        Self { template, parsers, otherwise: Vec::new(), terms: Map::new() }
    }

    fn further(&self, Way { after, line, table }: Way<'_>, named: Named<'_>) -> Read<FurtherWay> {
        let template = match line {
            Line::Prefix(prefix) => Template::read(&format!("{prefix}{}", self.template.source))?,
            Line::Template(source) => Template::read(source)?,
        };
        let command = Self::plain(template, parser_names(table, &self.parsers, named.parsers)?);
        Ok(FurtherWay { command, after, ignores: table.list("ignores", document::owned_text)? })
    }

    /// Itself, and then its further ways.
    pub fn ways(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.otherwise.iter().map(|way| &way.command))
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
