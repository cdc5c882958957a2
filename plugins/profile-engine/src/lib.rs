//! The platform plugin for profiles that are only data. docs/profiles.md describes the format.
//!
//! Its data is the merged profile as JSON. `operations`, `ways`, `parsers` and `changes` are read here; every other
//! key is the host's, and passes through `describe` untouched.

mod arguments;
mod changes;
mod clauses;
mod conditions;
mod document;
mod json;
mod lines;
mod operations;
mod parser;
mod paths;
mod pattern;
mod template;
mod types;
mod values;
mod ways;

use std::cell::OnceCell;
use std::collections::BTreeMap;

use linesman_plugin::{Changes, Context, Failure, Operation, Parsed, Platform, Plugin, Problem, Reply, Value};
use serde_json::{Map, Value as Json};

use crate::arguments::Arguments;
use crate::changes::ChangeForms;
use crate::operations::{Command, Filled, Form, Leeway, Named};
use crate::parser::Parser;

/// The entry of `parsers` that holds what every parser shares.
const SHARED: &str = "all";

pub struct Engine {
    description: Map<String, Json>,
    operations: BTreeMap<String, Vec<Form>>,
    changes: Option<ChangeForms>,
    shared: Option<Json>,
    /// Each definition, and the parser made from it when it is first used.
    parsers: BTreeMap<String, (Json, OnceCell<Result<Parser, Problem>>)>,
}

linesman_plugin::export_changing_platform!(Engine);

impl Plugin for Engine {
    fn new(data: &[u8]) -> Result<Self, Problem> {
        let mut description: Map<String, Json> = serde_json::from_slice(data)
            .map_err(|error| Problem::new(format!("the profile is unreadable: {error}")))?;
        let mut section = |key: &str| match description.remove(key) {
            None => Ok(Map::new()),
            Some(Json::Object(table)) => Ok(table),
            Some(_) => Err(Problem::new("must be a table").under(key)),
        };
        let (operations, ways, mut parsers) = (section("operations")?, section("ways")?, section("parsers")?);
        let shared = parsers.remove(SHARED);
        let mut forms = BTreeMap::new();
        for (name, definition) in &operations {
            let read = Form::read_all(name, definition, Named { parsers: &parsers, ways: &ways });
            forms.insert(name.clone(), read.map_err(|problem| problem.under(name).under("operations"))?);
        }
        let mut lazy = BTreeMap::new();
        for (name, definition) in parsers {
            lazy.insert(name, (definition, OnceCell::new()));
        }
        let changes = description.remove("changes").map(ChangeForms::read).transpose();
        let changes = changes.map_err(|problem| problem.under("changes"))?;
        Ok(Self { description, operations: forms, changes, shared, parsers: lazy })
    }

    fn check(&self) -> Vec<Problem> {
        if let Some(Err(problem)) = self.shared.as_ref().map(Parser::check_shared) {
            return vec![problem.under(SHARED).under("parsers")];
        }
        let mut problems: Vec<_> = self.parsers.keys().filter_map(|name| self.parser(name).err()).collect();
        for name in self.parsers.keys() {
            let commands = self.operations.values().flatten().flat_map(|form| &form.commands);
            if !commands.flat_map(Command::all_parsers).any(|used| used == name) {
                problems.push(Problem::new("no operation uses this parser").under(name).under("parsers"));
            }
        }
        problems
    }
}

impl Platform for Engine {
    fn describe(&self) -> String {
        let is_parsed = |forms: &[Form]| forms.iter().flat_map(|form| &form.commands).any(|c| !c.parsers.is_empty());
        let parsed = self.operations.iter().filter(|(_, forms)| is_parsed(forms)).map(|(name, _)| name.as_str());
        let mut description = self.description.clone();
        description.insert("operations".into(), self.operations.keys().map(String::as_str).collect());
        description.insert("parsed_operations".into(), parsed.collect());
        Json::Object(description).to_string()
    }

    fn render(&self, operation: &Operation, context: &Context) -> Result<Vec<String>, Failure> {
        let arguments = Arguments::new(operation)?;
        let commands = self.commands(operation, &arguments, context)?.into_iter();
        Ok(match context.0.get("steps") {
            Some(Value::Boolean(true)) => commands.map(Filled::into_step).collect(),
            _ => commands.filter(Filled::is_always_sent).map(|filled| filled.line).collect(),
        })
    }

    fn parse(&self, operation: &Operation, reply: Reply<'_>, context: &Context) -> Result<Parsed, Failure> {
        let arguments = Arguments::new(operation)?;
        let commands = self.commands(operation, &arguments, context)?;
        let commands: Vec<_> = commands.into_iter().flat_map(Filled::into_ways).collect();
        // The gate may have respelt the line, so take the one that agrees with it for longest.
        let agreement = |line: &str| {
            (line == reply.command, line.bytes().zip(reply.command.bytes()).take_while(|(a, b)| a == b).count())
        };
        let command = commands.iter().max_by_key(|(line, _)| agreement(line)).map(|(_, command)| *command);
        let Some(command) = command.filter(|command| !command.parsers.is_empty()) else {
            return Err(Failure::Unsupported(format!("the profile has no parser for {:?}", reply.command)));
        };
        let arguments = arguments.only(|name| name == "family" || command.template.mentions(name));
        let mut parsed = Parsed::default();
        for name in &command.parsers {
            let parser = self.parser(name).map_err(|problem| {
                Failure::Invalid(format!("the profile's {} is wrong: {}", problem.path.join("."), problem.message))
            })?;
            let more = parser.parse(reply, &arguments);
            parsed.rows.extend(more.rows);
            parsed.not_understood.extend(more.not_understood);
            parsed.incomplete = parsed.incomplete.or(more.incomplete);
        }
        parsed.not_understood.sort_unstable_by_key(|span| (span.start, span.end));
        parsed.not_understood.dedup();
        Ok(parsed)
    }
}

impl Changes for Engine {
    fn describe_changes(&self) -> String {
        self.changes.as_ref().map_or(Json::Null, ChangeForms::describe).to_string()
    }

    fn render_change(&self, operation: &Operation, context: &Context) -> Result<Vec<String>, Failure> {
        let changes =
            self.changes.as_ref().ok_or_else(|| Failure::Unsupported("this platform has no changes".into()))?;
        changes.render(operation, context.release())
    }
}

impl Engine {
    fn commands(
        &self,
        operation: &Operation,
        arguments: &Arguments,
        context: &Context,
    ) -> Result<Vec<Filled<'_>>, Failure> {
        let name = &operation.name;
        let Some(forms) = self.operations.get(name) else {
            return Err(Failure::Unsupported(format!("this platform has no commands for {name:?}")));
        };
        operations::choose(name, forms, arguments, context.release(), Leeway::of_read(name))
    }

    fn parser(&self, name: &str) -> Result<&Parser, Problem> {
        let (definition, parser) = self.parsers.get(name).ok_or_else(|| Problem::new("there is no such parser"))?;
        let parser = parser.get_or_init(|| Parser::read(definition, self.shared.as_ref()));
        parser.as_ref().map_err(|problem| problem.clone().under(name).under("parsers"))
    }
}
