//! The records of a TextFSM template, whose columns values are taken from.

use linesman_plugin::{Parsed, Problem, Row, Value};
use linesman_textfsm::Template;
use serde_json::Value as Json;

use crate::document::{self, Read};
use crate::parser::Job;
use crate::values::Found;

pub struct Columns(Template);

impl Columns {
    /// The host has put the template's text in place of its file's name.
    pub fn read(json: &Json) -> Read<Self> {
        let template = Template::read(document::text(json)?).and_then(|it| it.check().map(|()| it));
        template.map(Self).map_err(|problem| Problem::new(in_template(&problem)))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.columns.iter().any(|column| column.key.eq_ignore_ascii_case(name))
    }

    pub fn parse(&self, job: Job<'_>) -> Parsed {
        let records = match linesman_textfsm::run(&self.0, "record", job.reply) {
            Ok(records) => records,
            Err(problem) => return Parsed { incomplete: Some(in_template(&problem)), ..Parsed::default() },
        };
        let unknown = records.not_understood.into_iter().filter(|line| !job.ignores(&job.reply.text[line.clone()]));
        let mut parsed = Parsed { not_understood: unknown.collect(), ..Parsed::default() };
        for record in &records.rows {
            job.emit(record.span.clone(), &|name| column(job.reply.text, record, name), &mut parsed);
        }
        parsed
    }
}

fn column<'a>(reply: &'a str, record: &Row, name: &str) -> Vec<Found<'a>> {
    let name = name.to_lowercase();
    match (record.value_spans.get(&name), record.values.get(&name)) {
        (Some(span), _) => vec![Found::verbatim(&reply[span.clone()], span.start)],
        (None, Some(Value::List(items))) => items.iter().map(|item| Found::derived(item.trim().into(), None)).collect(),
        _ => Vec::new(),
    }
}

fn in_template(problem: &Problem) -> String {
    format!("line {} of the template: {}", problem.path.concat(), problem.message)
}
