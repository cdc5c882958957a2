//! Parses text line by line into nested records: the reply, its headings, and the rows under them.

use linesman_plugin::{Parsed, Problem, Row, Span};
use regex_lite::Captures;
use serde_json::Value as Json;

use crate::clauses::Clauses;
use crate::conditions::Conditions;
use crate::document::{self, Read, Table};
use crate::parser::Job;
use crate::pattern::Pattern;
use crate::pieces;
use crate::values::Found;

const ROLES: [(&str, Role); 4] =
    [("heading", Role::Heading), ("row", Role::Row), ("detail", Role::Detail), ("ignore", Role::Ignore)];

/// Rows lie below every heading.
const ROW_LEVEL: i64 = i64::MAX;

pub struct Rule {
    role: Role,
    pattern: Pattern,
    level: Option<i64>,
    set: Vec<(String, String)>,
    pub conditions: Conditions,
    continues: bool,
    repeats: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Heading,
    Row,
    Detail,
    Ignore,
}

/// The first record is the whole reply, and is its own parent.
struct Records<'a> {
    all: Vec<Record<'a>>,
    innermost: usize,
}

#[derive(Default)]
struct Record<'a> {
    parent: usize,
    level: i64,
    is_row: bool,
    indent: usize,
    span: Option<Span>,
    found: Vec<(&'a str, Found<'a>)>,
    /// The lines that opened a heading or added to it.
    lines: Vec<Span>,
}

pub fn parse<'a>(rules: &'a [Rule], clauses: Option<&'a Clauses>, job: Job<'a>, is_piece: bool) -> Parsed {
    let is_one_row = rules.iter().all(|rule| rule.role != Role::Row);
    let mut records = Records { all: vec![Record { is_row: is_one_row, ..Record::default() }], innermost: 0 };
    let mut parsed = Parsed::default();
    let mut awaited = None::<&str>;
    for (span, line) in job.reply.lines() {
        if let Some(closes) = awaited {
            awaited = Some(closes).filter(|closes| !line.contains(closes));
            continue;
        }
        awaited = job.passage_opened_by(line);
        let line = line.trim_end();
        let span = span.start..span.start + line.len();
        if line.is_empty() || records.take(rules, job, line, &span) || job.ignores(line) {
            continue;
        }
        records.set_aside(line);
        parsed.not_understood.push(span);
    }
    parsed.incomplete = awaited.map(|_| "a passage of free text, such as a banner, does not end".into());
    let resume = (is_piece && !is_one_row).then(|| records.resumption(job.reply.text.len()));
    for position in 0..records.all.len() {
        let Record { is_row: true, span: Some(span), .. } = &records.all[position] else { continue };
        let span = span.clone();
        if let Some(clauses) = clauses {
            records.read_clauses(position, clauses, job.reply.text);
        }
        job.emit(span, &|name| records.look_up(position, name), &mut parsed);
    }
    parsed.rows.extend(resume);
    parsed
}

impl Rule {
    pub fn read(json: &Json) -> Read<Self> {
        let known = ["heading", "row", "detail", "ignore", "level", "set", "when", "unless", "continue", "repeat"];
        let table = Table::new(json, &known)?;
        let mut roles = ROLES.into_iter().filter(|(key, _)| table.has(key));
        let (Some((key, role)), None) = (roles.next(), roles.next()) else {
            return Err(Problem::new("a line rule has exactly one of heading, row, detail and ignore"));
        };
        let level = table.get("level", |json| match (role, document::integer(json)?) {
            (Role::Heading, level @ 1..=99) | (Role::Detail, level @ 0..=99) => Ok(level),
            _ => Err(Problem::new("a heading has a level from 1 to 99, a detail from 0, and other rules have none")),
        })?;
        Ok(Self {
            role,
            pattern: table.need(key, Pattern::read)?,
            level,
            set: table.entries("set", |_, json| document::constant(json))?,
            conditions: Conditions::read(table)?,
            continues: table.get("continue", document::flag)?.unwrap_or(false),
            repeats: table.get("repeat", document::flag)?.unwrap_or(false),
        })
    }

    pub fn captures(&self) -> impl Iterator<Item = &str> {
        self.pattern.group_names().chain(self.set.iter().map(|(name, _)| name.as_str()))
    }
}

impl<'a> Records<'a> {
    /// Whether a rule accounted for the line. One that continues does not: it may have read only the line's start.
    fn take(&mut self, rules: &'a [Rule], job: Job<'a>, line: &'a str, span: &Span) -> bool {
        for rule in rules {
            let mut matches = rule.pattern.matches(line).take(if rule.repeats { usize::MAX } else { 1 }).peekable();
            if matches.peek().is_none() || !job.holds(&rule.conditions, &|name| self.look_up(self.innermost, name)) {
                continue;
            }
            matches.for_each(|groups| self.apply(rule, &groups, line, span));
            if !rule.continues {
                return true;
            }
        }
        false
    }

    fn apply(&mut self, rule: &'a Rule, groups: &Captures<'a>, line: &str, span: &Span) {
        let target = match rule.role {
            Role::Ignore => return,
            Role::Heading => self.open(rule.level.unwrap_or(1), false, line),
            Role::Row => self.open(ROW_LEVEL, true, line),
            Role::Detail => self.enclosing(rule.level.unwrap_or(ROW_LEVEL)),
        };
        let record = &mut self.all[target];
        record.span = Some(record.span.as_ref().map_or(span.start, |so_far| so_far.start)..span.end);
        record.lines.extend((record.level != ROW_LEVEL).then(|| span.clone()));
        let found = |group: regex_lite::Match<'a>| Found::verbatim(group.as_str(), span.start + group.start());
        for name in rule.pattern.group_names() {
            record.found.extend(groups.name(name).map(found).filter(|found| !found.text.is_empty()).map(|f| (name, f)));
        }
        for (name, constant) in &rule.set {
            record.found.push((name, Found::derived(constant.clone(), groups.get(0).and_then(|all| found(all).span))));
        }
    }

    /// What is open at the end of a piece may go on in the next. So that begins with the outermost such record which
    /// is not too long to read twice, after the headings around it.
    fn resumption(&self, length: usize) -> Row {
        let parent = |position: &usize| (*position != 0).then(|| self.all[*position].parent);
        let open: Vec<&Record> = std::iter::successors(Some(self.innermost), parent).map(|it| &self.all[it]).collect();
        let starts = open[..open.len() - 1].iter().filter_map(|record| Some(record.span.as_ref()?.start));
        let start = starts.filter(|start| *start > length / 2).min().unwrap_or(length);
        let keep = open.iter().flat_map(|record| record.lines.clone()).filter(|line| line.start < start);
        pieces::resume_at(start, keep)
    }

    fn read_clauses(&mut self, position: usize, clauses: &'a Clauses, reply: &'a str) {
        let mut captured = Vec::new();
        let has = |name: &str| !self.look_up(position, name).is_empty();
        for part in clauses.of.iter().flat_map(|name| self.look_up(position, name)).filter_map(|found| found.span) {
            clauses.cut(reply, part, &has, &mut captured);
        }
        self.all[position].found.extend(captured);
    }

    /// An unknown line may begin a row of another shape, whose details must not be taken for the last row's.
    fn set_aside(&mut self, line: &str) {
        let record = &self.all[self.innermost];
        if record.level == ROW_LEVEL && indent(line) <= record.indent {
            self.open(ROW_LEVEL, false, line);
        }
    }

    fn open(&mut self, level: i64, is_row: bool, line: &str) -> usize {
        let parent = self.enclosing(level - 1);
        self.innermost = self.all.len();
        self.all.push(Record { parent, level, is_row, indent: indent(line), ..Record::default() });
        self.innermost
    }

    /// The innermost open record at this level or above.
    fn enclosing(&self, level: i64) -> usize {
        let mut position = self.innermost;
        while self.all[position].level > level {
            position = self.all[position].parent;
        }
        position
    }

    /// What the record captured under this name, or else what the nearest record around it did.
    fn look_up(&self, mut position: usize, name: &str) -> Vec<Found<'a>> {
        loop {
            let record = &self.all[position];
            let named = record.found.iter().filter(|(captured, _)| *captured == name);
            let found: Vec<_> = named.map(|(_, found)| found.clone()).collect();
            if !found.is_empty() || position == 0 {
                return found;
            }
            position = record.parent;
        }
    }
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}
