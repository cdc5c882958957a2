//! Runs a template over a reply.

use linesman_plugin::{Parsed, Problem, Reply, Row, Span, Value};

use crate::template::{Record, Rule, Template, Then};

/// What one column holds: a place in the reply, or several for a list. `None` is a group that took no part.
type Held = Vec<Option<Span>>;

struct Machine<'a> {
    template: &'a Template,
    current: Vec<Held>,
    /// The lines that have set a value since the last record.
    lines: Option<Span>,
    records: Vec<(Span, Vec<Held>)>,
}

pub fn run(template: &Template, kind: &str, reply: Reply<'_>) -> Result<Parsed, Problem> {
    let current = vec![Held::new(); template.columns.len()];
    let mut machine = Machine { template, current, lines: None, records: Vec::new() };
    let mut not_understood = Vec::new();
    let mut state = "Start";
    for (span, line) in reply.lines() {
        let Some(rules) = template.states.get(state).filter(|_| !matches!(state, "End" | "EOF")) else { break };
        let mut understood = line.trim().is_empty();
        for rule in rules {
            if !machine.try_rule(rule, line, &span).map_err(|why| Problem::new(why).under(rule.line))? {
                continue;
            }
            understood = true;
            if let Then::NextLine(next) = &rule.then {
                state = next.as_deref().unwrap_or(state);
                break;
            }
        }
        if !understood {
            not_understood.push(span);
        }
    }
    // Declaring an EOF state is how a template turns this last record off.
    if state != "End" && !template.states.contains_key("EOF") {
        machine.save();
    }
    Ok(Parsed { rows: machine.rows(kind, reply.text), not_understood, incomplete: None })
}

impl Machine<'_> {
    fn try_rule(&mut self, rule: &Rule, line: &str, at: &Span) -> Result<bool, String> {
        let Some(captures) = rule.pattern.captures(line)? else { return Ok(false) };
        for (position, name) in &rule.columns {
            self.set(*position, captures.name(name).map(|found| at.start + found.start()..at.start + found.end()));
            self.lines = Some(self.lines.as_ref().map_or(at.start, |lines| lines.start)..at.end);
        }
        match rule.record {
            Record::Keep => {}
            Record::Save => self.save(),
            Record::Clear => self.clear(false),
            Record::ClearAll => self.clear(true),
        }
        match &rule.then {
            Then::Error(why) if why.is_empty() => Err(format!("the template does not expect the line {line:?}")),
            Then::Error(why) => Err(format!("{why}: {line:?}")),
            _ => Ok(true),
        }
    }

    fn set(&mut self, position: usize, place: Option<Span>) {
        let column = &self.template.columns[position];
        if !column.is_list {
            self.current[position].clear();
        }
        self.current[position].push(place);
        if column.fill_up && !self.is_blank(position, &self.current[position]) {
            let blank =
                self.records.iter().rev().take_while(|(_, held)| self.is_blank(position, &held[position])).count();
            for (_, held) in self.records.iter_mut().rev().take(blank) {
                held[position].clone_from(&self.current[position]);
            }
        }
    }

    fn is_blank(&self, position: usize, held: &Held) -> bool {
        if self.template.columns[position].is_list {
            held.is_empty()
        } else {
            held.iter().flatten().all(Span::is_empty)
        }
    }

    fn save(&mut self) {
        let mut columns = self.template.columns.iter().zip(&self.current).enumerate();
        if columns.clone().any(|(position, (column, held))| column.is_required && self.is_blank(position, held)) {
            return self.clear(false);
        }
        if columns
            .all(|(_, (column, held))| if column.is_list { held.is_empty() } else { held.iter().all(Option::is_none) })
        {
            return;
        }
        let filled_down = || self.current.iter().flatten().flatten().next().cloned();
        self.records.push((self.lines.clone().or_else(filled_down).unwrap_or_default(), self.current.clone()));
        self.clear(false);
    }

    fn clear(&mut self, all: bool) {
        self.lines = None;
        let columns = self.template.columns.iter().zip(&mut self.current);
        columns.filter(|(column, _)| all || !column.fill_down).for_each(|(_, held)| held.clear());
    }

    fn rows(&self, kind: &str, text: &str) -> Vec<Row> {
        let row = |(span, record): &(Span, Vec<Held>)| {
            let columns = self.template.columns.iter().zip(record);
            columns.fold(Row::new(kind, span.clone()), |row, (column, held)| match &held[..] {
                [_, ..] if column.is_list => {
                    let items = held.iter().map(|place| text[place.clone().unwrap_or_default()].to_owned());
                    row.with(&column.key, Value::List(items.collect()))
                }
                [Some(place)] if !place.is_empty() => row.with_at(&column.key, &text[place.clone()], place.clone()),
                _ => row,
            })
        };
        self.records.iter().map(row).collect()
    }
}
