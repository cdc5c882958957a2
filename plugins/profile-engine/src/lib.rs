//! The platform plugin for profiles that are only data. docs/plugin-authors/profiles.md describes the format.
//!
//! Its data is the merged profile as JSON. `operations`, `ways`, `saved`, `parsers` and `changes` are read here; every other
//! key is the host's, and passes through `describe` untouched.

mod arguments;
mod braces;
mod changes;
mod clauses;
#[cfg_attr(not(feature = "templates"), path = "no_columns.rs")]
mod columns;
mod conditions;
mod document;
mod fitting;
mod json;
mod lines;
mod operations;
mod parser;
mod passages;
mod paths;
mod pattern;
mod pieces;
mod saved;
mod template;
mod traffic;
mod types;
mod values;
mod ways;
mod xml;

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use linesman_plugin::{Changes, Context, Failure, Operation, Parsed, Platform, Plugin, Problem, Reply, Value};
use serde_json::{Map, Value as Json};

use crate::arguments::Arguments;
use crate::changes::ChangeForms;
use crate::document::Table;
use crate::operations::{Command, Filled, Form, Leeway, Named};
use crate::parser::Parser;
use crate::saved::Saved;

/// The entry of `parsers` that holds what every parser shares.
const SHARED: &str = "all";
/// The key of a parser that only chooses between others.
const FIRST_OF: &str = "first_of";

pub struct Engine {
    description: Map<String, Json>,
    operations: BTreeMap<String, Vec<Form>>,
    saved: Saved,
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
        let (saved, shared) = (section("saved")?, parsers.remove(SHARED));
        let saved = Saved::read(&saved, Named { parsers: &parsers, ways: &ways });
        let saved = saved.map_err(|problem| problem.under("saved"))?;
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
        Ok(Self { description, operations: forms, saved, changes, shared, parsers: lazy })
    }

    fn check(&self) -> Vec<Problem> {
        if let Some(Err(problem)) = self.shared.as_ref().map(Parser::check_shared) {
            return vec![problem.under(SHARED).under("parsers")];
        }
        let forms = self.operations.values().chain(self.saved.entries.values()).flatten();
        let used = forms.flat_map(|form| &form.commands).flat_map(Command::ways).flat_map(|way| &way.parsers);
        let mut used: Vec<&str> = used.map(String::as_str).collect();
        let mut problems = Vec::new();
        for name in self.parsers.keys() {
            match self.layouts(name) {
                Ok(layouts) if layouts == [name] => problems.extend(self.parser(name).err()),
                Ok(layouts) => used.extend(layouts),
                Err(problem) => problems.push(problem),
            }
        }
        let unused = self.parsers.keys().filter(|name| !used.contains(&name.as_str()));
        problems.extend(unused.map(|name| Problem::new("no operation uses this parser").under(name).under("parsers")));
        for name in self.saved.entries.keys().filter(|name| !self.operations.contains_key(*name)) {
            problems.push(Problem::new("[operations] has no such operation").under(name).under("saved"));
        }
        problems
    }
}

impl Platform for Engine {
    fn describe(&self) -> String {
        let is_parsed = |forms: &[Form]| forms.iter().flat_map(|form| &form.commands).any(|c| !c.parsers.is_empty());
        let parsed =
            self.operations.iter().filter(|(name, forms)| is_parsed(forms) || self.saved.entries.contains_key(*name));
        let parsed = parsed.map(|(name, _)| name.as_str());
        let mut description = self.description.clone();
        description.insert("operations".into(), self.operations.keys().map(String::as_str).collect());
        description.insert("parsed_operations".into(), parsed.collect());
        Json::Object(description).to_string()
    }

    fn render(&self, operation: &Operation, context: &Context) -> Result<Vec<String>, Failure> {
        let arguments = Arguments::new(operation)?;
        if let (Some(Value::List(saved)), Some(forms)) = (context.0.get("saved"), self.operations.get(&operation.name))
            && let matcher = self.saved.matcher(&self.operations)
            && let Some(found) = matcher.choose(&operation.name, forms, &arguments, context.release(), saved)
        {
            return Ok(found);
        }
        let commands = self.commands(operation, &arguments, context)?.into_iter();
        Ok(match context.0.get("steps") {
            Some(Value::Boolean(true)) => commands.map(Filled::into_step).collect(),
            _ => commands.filter(Filled::is_always_sent).map(|filled| filled.line).collect(),
        })
    }

    fn parse(&self, operation: &Operation, reply: Reply<'_>, context: &Context) -> Result<Parsed, Failure> {
        let arguments = Arguments::new(operation)?;
        let is_piece = context.0.get("piece") == Some(&Value::Boolean(true));
        let commands = self.commands(operation, &arguments, context).into_iter().flatten();
        let sent = commands.flat_map(Filled::into_ways).find(|(line, _)| line == reply.command).map(|(_, way)| way);
        if let Some(way) = sent.filter(|way| !way.parsers.is_empty()) {
            let arguments = arguments.only(|name| name == "family" || way.template.mentions(name));
            return self.rows(way, reply, &arguments, is_piece);
        }
        let forms = self.operations.get(&operation.name).map_or(&[][..], Vec::as_slice);
        let mut nearest = self.saved.matcher(&self.operations).nearest(&operation.name, forms, reply.command);
        // A command that the profile knows is read only as it says. Any other may be of the layout of a near one.
        match nearest.first().is_some_and(|(_, fit)| fit.is_exact()) {
            true => nearest.truncate(1),
            false if sent.is_some() => nearest.clear(),
            false => {}
        }
        let results =
            nearest.iter().map(|(way, fit)| self.rows(way, reply, &arguments.as_typed(&fit.arguments), is_piece));
        // A parser for another command that finds nothing does not show that there is nothing.
        let results =
            results.enumerate().filter(|(place, it)| *place == 0 || it.as_ref().is_ok_and(|it| !it.rows.is_empty()));
        best(results.map(|(_, result)| result))?
            .ok_or_else(|| Failure::Unsupported(format!("the profile has no parser for {:?}", reply.command)))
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

    fn rows(&self, way: &Command, reply: Reply<'_>, arguments: &Arguments, is_piece: bool) -> Result<Parsed, Failure> {
        let wrong = |problem: Problem| {
            Failure::Invalid(format!("the profile's {} is wrong: {}", problem.path.join("."), problem.message))
        };
        let mut parsed = Parsed::default();
        for name in &way.parsers {
            let layouts = self.layouts(name).map_err(wrong)?.into_iter();
            let more = best(layouts.map(|name| {
                Ok(self.parser(name).map_err(wrong)?.parse(reply, arguments, is_piece && way.parsers.len() == 1))
            }))?;
            let more = more.unwrap_or_default();
            parsed.rows.extend(more.rows);
            parsed.not_understood.extend(more.not_understood);
            parsed.incomplete = parsed.incomplete.or(more.incomplete);
        }
        parsed.not_understood.sort_unstable_by_key(|span| (span.start, span.end));
        parsed.not_understood.dedup();
        Ok(parsed)
    }

    /// The parsers that a name stands for: itself, or those that it chooses between.
    fn layouts<'a>(&'a self, name: &'a str) -> Result<Vec<&'a str>, Problem> {
        let chooser = |name: &str| self.parsers.get(name).map(|(json, _)| json).filter(|it| it.get(FIRST_OF).is_some());
        let Some(definition) = chooser(name) else { return Ok(vec![name]) };
        let layout = |json| match document::text(json)? {
            name if self.parsers.contains_key(name) && chooser(name).is_none() => Ok(name),
            name => Err(Problem::new(format!("there is no [parsers.{name}] that reads rows itself"))),
        };
        let layouts = Table::new(definition, &[FIRST_OF]).and_then(|table| table.list(FIRST_OF, layout));
        layouts.map_err(|problem| problem.under(name).under("parsers"))
    }

    fn parser(&self, name: &str) -> Result<&Parser, Problem> {
        let (definition, parser) = self.parsers.get(name).ok_or_else(|| Problem::new("there is no such parser"))?;
        let parser = parser.get_or_init(|| Parser::read(definition, self.shared.as_ref()));
        parser.as_ref().map_err(|problem| problem.clone().under(name).under("parsers"))
    }
}

/// The first result that is whole and has rows. Failing that, rows that were found must not give way to a parser that
/// saw nothing, so the one that understands most among those with rows.
fn best(results: impl Iterator<Item = Result<Parsed, Failure>>) -> Result<Option<Parsed>, Failure> {
    let rank = |it: &Parsed| {
        (
            it.rows.iter().any(|row| row.kind != pieces::RESUME),
            it.incomplete.is_none(),
            Reverse(it.not_understood.len()),
        )
    };
    let mut best: Option<Parsed> = None;
    for result in results {
        let parsed = result?;
        if rank(&parsed) == (true, true, Reverse(0)) {
            return Ok(Some(parsed));
        }
        best = best.filter(|best| rank(best) >= rank(&parsed)).or(Some(parsed));
    }
    Ok(best)
}
