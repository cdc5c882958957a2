//! What line parsers and JSON parsers share: the step from a record in the reply to a row.

use std::collections::BTreeMap;

use linesman_plugin::{Parsed, Problem, Reply, Row, Span, Value};
use serde_json::Value as Json;

use crate::arguments::{Arguments, DEFAULT_VRF};
use crate::braces::Flattened;
use crate::clauses::Clauses;
use crate::columns::Columns;
use crate::conditions::Conditions;
use crate::document::{self, Read, Table};
use crate::lines::{self, Rule};
use crate::passages::Passage;
use crate::paths::{self, RowPath, Syntax};
use crate::pattern::Pattern;
use crate::pieces;
use crate::values::{Found, LookUp, Recipe, Unreadable};

/// The kinds of row that say which VRF they belong to.
const IN_A_VRF: [&str; 12] = [
    "address",
    "arp",
    "route",
    "bgp_instance",
    "bgp_peer",
    "bgp_route",
    "bgp_advertised",
    "ospf_neighbor",
    "ospf_interface",
    "probe",
    "hop",
    "lookup",
];

pub struct Parser {
    kind: String,
    lines: Vec<Rule>,
    clauses: Option<Clauses>,
    braces: bool,
    columns: Option<Columns>,
    paths: Vec<RowPath>,
    syntax: Syntax,
    ignore: Vec<Pattern>,
    passages: Vec<Passage>,
    values: Vec<(String, Recipe)>,
    require: Vec<String>,
    merge: Vec<String>,
    each: Option<String>,
    incomplete: Option<String>,
    conditions: Conditions,
    assumes_vrf: bool,
}

/// A parser at work on one reply.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    parser: &'a Parser,
    arguments: &'a Arguments,
    pub reply: Reply<'a>,
}

impl Parser {
    pub fn read(json: &Json, shared: Option<&Json>) -> Read<Self> {
        let known = [
            "row",
            "lines",
            "clauses",
            "json",
            "ignore",
            "values",
            "require",
            "merge",
            "when",
            "unless",
            "assume_vrf",
            "xml",
            "braces",
            "each",
            "incomplete",
            "textfsm",
        ];
        let table = Table::new(json, &known)?;
        let kind = table.need("row", document::owned_text)?;
        let mut parser = Self {
            assumes_vrf: table.get("assume_vrf", document::flag)?.unwrap_or(IN_A_VRF.contains(&kind.as_str())),
            kind,
            lines: table.list("lines", Rule::read)?,
            clauses: table.get("clauses", Clauses::read)?,
            braces: table.get("braces", document::flag)?.unwrap_or(false),
            paths: table.list(if table.has("xml") { "xml" } else { "json" }, RowPath::read)?,
            syntax: if table.has("xml") { Syntax::Xml } else { Syntax::Json },
            columns: table.get("textfsm", Columns::read)?,
            each: table.get("each", document::owned_text)?,
            incomplete: table.get("incomplete", document::owned_text)?,
            ignore: table.list("ignore", Pattern::read)?,
            passages: Vec::new(),
            values: Vec::new(),
            require: table.list("require", document::owned_text)?,
            merge: table.list("merge", document::owned_text)?,
            conditions: Conditions::read(table)?,
        };
        let sources = ["lines", "json", "xml", "textfsm"].into_iter().filter(|key| table.has(key));
        if sources.count() != 1 || parser.lines.is_empty() && parser.paths.is_empty() && parser.columns.is_none() {
            return Err(Problem::new("a parser has one of \"lines\", \"json\", \"xml\" and \"textfsm\""));
        }
        if parser.clauses.is_some() && parser.lines.is_empty() {
            return Err(Problem::new("only a parser with \"lines\" has clauses").under("clauses"));
        }
        if let Some(shared) = shared {
            parser.ignore.extend(shared_table(shared)?.list("ignore", Pattern::read)?);
            parser.passages = shared_table(shared)?.list("passages", Passage::read)?;
        }
        let shared = |name: &str| shared?.get("values")?.get(name);
        let mut values = table.entries("values", |name, own| Recipe::read(name, Some(own), shared(name)))?;
        for name in parser.captures().filter(|name| !name.starts_with('_')) {
            if !values.iter().any(|(listed, _)| listed == name) {
                values.push((name.into(), Recipe::read(name, None, shared(name))?));
            }
        }
        parser.values = values;
        parser.check_names()?;
        Ok(parser)
    }

    pub fn check_shared(json: &Json) -> Read<()> {
        let table = shared_table(json)?;
        table.list("ignore", Pattern::read)?;
        table.list("passages", Passage::read)?;
        table.entries("values", |name, json| Recipe::read(name, Some(json), None)).map(drop)
    }

    pub fn parse(&self, reply: Reply<'_>, arguments: &Arguments, is_piece: bool) -> Parsed {
        let is_piece = is_piece && self.merge.is_empty();
        let job = Job { parser: self, arguments, reply };
        let mut parsed = if let Some(columns) = &self.columns {
            columns.parse(job)
        } else if !self.paths.is_empty() {
            let mut parsed = paths::parse(self.syntax, &self.paths, job);
            parsed.rows.extend((is_piece && matches!(self.syntax, Syntax::Json)).then(pieces::of_json));
            parsed
        } else if self.braces {
            let flat = Flattened::of(reply);
            let job = Job { reply: Reply { text: &flat.text, ..reply }, ..job };
            flat.restore(lines::parse(&self.lines, self.clauses.as_ref(), job, false))
        } else {
            lines::parse(&self.lines, self.clauses.as_ref(), job, is_piece)
        };
        if !self.merge.is_empty() {
            parsed.rows = self.merged(parsed.rows);
            let lacking = parsed.rows.extract_if(.., |row| !self.has_required(row));
            parsed.not_understood.extend(lacking.map(|row| row.span));
        }
        Parsed { incomplete: parsed.incomplete.or_else(|| self.incomplete.clone()), ..parsed }
    }

    fn has_required(&self, row: &Row) -> bool {
        self.require.iter().all(|name| row.values.contains_key(name))
    }

    /// Makes one row of those that agree on the `merge` values. The earliest gives the span.
    fn merged(&self, rows: Vec<Row>) -> Vec<Row> {
        let (mut merged, mut positions) = (Vec::<Row>::new(), BTreeMap::new());
        for mut row in rows {
            let key: Vec<_> = self.merge.iter().map(|name| row.values.get(name).map(ToString::to_string)).collect();
            let position = *positions.entry(key).or_insert(merged.len());
            let Some(first) = merged.get_mut(position) else {
                merged.push(row);
                continue;
            };
            for (name, value) in row.values {
                // A default has no span, and gives way to what the device wrote.
                match (first.values.get_mut(&name), value, row.value_spans.remove(&name)) {
                    (Some(_), _, None) => {}
                    (Some(standing), value, _) if first.value_spans.contains_key(&name) => {
                        if let (Value::List(items), Value::List(mut more)) = (standing, value) {
                            more.retain(|item| !items.contains(item));
                            items.extend(more);
                        }
                    }
                    (_, value, span) => {
                        first.value_spans.extend(span.map(|span| (name.clone(), span)));
                        first.values.insert(name, value);
                    }
                }
            }
        }
        merged
    }

    fn captures(&self) -> impl Iterator<Item = &str> {
        let in_clauses = self.clauses.iter().flat_map(Clauses::captures);
        self.lines
            .iter()
            .flat_map(Rule::captures)
            .chain(in_clauses)
            .chain(self.paths.iter().flat_map(RowPath::captures))
    }

    /// A misspelt name would otherwise be a value that is silently never there.
    fn check_names(&self) -> Read<()> {
        for (key, names) in [("require", &self.require[..]), ("merge", &self.merge), ("each", self.each.as_slice())] {
            if let Some(name) = names.iter().find(|name| !self.values.iter().any(|(value, _)| value == *name)) {
                return Err(Problem::new(format!("this parser has no value {name:?}")).under(key));
            }
        }
        let check = |name: &str| {
            if self.columns.as_ref().is_some_and(|columns| !columns.has(name)) && !name.starts_with('$') {
                return Err(Problem::new(format!("the template has no column {name:?}")));
            }
            let is_known = self.lines.is_empty() || name.starts_with('$') || self.captures().any(|known| known == name);
            if is_known { Ok(()) } else { Err(Problem::new(format!("no line captures or sets {name:?}"))) }
        };
        for (value, recipe) in &self.values {
            recipe.sources().into_iter().try_for_each(check).map_err(|problem| problem.under(value).under("values"))?;
        }
        for (position, rule) in self.lines.iter().enumerate() {
            rule.conditions.names().try_for_each(check).map_err(|problem| problem.under(position).under("lines"))?;
        }
        let mut cut = self.clauses.iter().flat_map(|clauses| &clauses.of);
        cut.try_for_each(|name| check(name)).map_err(|problem| problem.under("of").under("clauses"))?;
        self.conditions.names().try_for_each(check)
    }
}

impl<'a> Job<'a> {
    /// The text that ends the passage which this line opens.
    pub fn passage_opened_by(self, line: &'a str) -> Option<&'a str> {
        self.parser.passages.iter().find_map(|passage| passage.opened_by(line))
    }

    pub fn ignores(self, text: &str) -> bool {
        text.trim().is_empty() || self.parser.ignore.iter().any(|pattern| pattern.is_match(text))
    }

    pub fn holds(self, conditions: &Conditions, look_up: LookUp<'_, '_>) -> bool {
        conditions.hold(&|name| self.look_up(name, look_up).into_iter().next().map(|found| found.text.into_owned()))
    }

    /// Adds the row of one record to `parsed`, or says there what could not be read.
    pub fn emit(self, span: Span, look_up: LookUp<'_, '_>, parsed: &mut Parsed) {
        let Parser { kind, values, conditions, each, .. } = self.parser;
        if !self.holds(conditions, look_up) {
            return;
        }
        let look_up = |source: &str| self.look_up(source, look_up);
        let (mut row, mut items) = (Row::new(kind, span.clone()), Vec::new());
        for (name, recipe) in values {
            if each.as_ref() == Some(name) {
                items = recipe.evaluate_each(&look_up).unwrap_or_else(|Unreadable(at)| {
                    parsed.not_understood.push(at.unwrap_or_else(|| span.clone()));
                    Vec::new()
                });
            }
            match recipe.evaluate(&look_up) {
                Ok(Some((value, Some(at)))) => row = row.with_at(name, value, at),
                Ok(Some((value, None))) => row = row.with(name, value),
                Ok(None) => {}
                Err(Unreadable(at)) => parsed.not_understood.push(at.unwrap_or_else(|| span.clone())),
            }
        }
        if row.values.is_empty() || self.parser.merge.is_empty() && !self.parser.has_required(&row) {
            return parsed.not_understood.push(span);
        }
        if self.parser.assumes_vrf && !row.values.contains_key("vrf") {
            row = row.with("vrf", self.arguments.get("vrf").unwrap_or(DEFAULT_VRF));
        }
        match each.as_ref().filter(|_| !items.is_empty()) {
            None => parsed.rows.push(row),
            Some(name) => parsed.rows.extend(items.into_iter().map(|(value, at)| match at {
                Some(at) => row.clone().with_at(name, value, at),
                None => row.clone().with(name, value),
            })),
        }
    }

    fn look_up<'f>(self, source: &str, in_reply: LookUp<'f, '_>) -> Vec<Found<'f>> {
        match source.strip_prefix('$') {
            Some(name) => self.arguments.get(name).map(|word| Found::derived(word.into(), None)).into_iter().collect(),
            None => in_reply(source),
        }
    }
}

fn shared_table(json: &Json) -> Read<Table<'_>> {
    Table::new(json, &["ignore", "passages", "values"])
}
