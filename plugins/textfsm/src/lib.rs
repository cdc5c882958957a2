//! The parser plugin for TextFSM templates. Its data is a JSON object from file names to their text.
//!
//! It runs its own state machine, because a row must say where in the reply each value stands, and which lines no
//! rule matched.

mod index;
mod machine;
mod pattern;
mod template;

use std::cell::OnceCell;
use std::collections::BTreeMap;

use linesman_plugin::{Context, Failure, Parsed, Parser, Plugin, Problem, Reply, Row, Value};

use crate::index::Index;
pub use crate::machine::run;
pub use crate::template::Template;

const INDEX: &str = "index";

pub struct TextFsm {
    index: Index,
    templates: BTreeMap<String, (String, OnceCell<Result<Template, Problem>>)>,
}

#[cfg(feature = "plugin")]
linesman_plugin::export_parser!(TextFsm);

impl Plugin for TextFsm {
    fn new(data: &[u8]) -> Result<Self, Problem> {
        let mut files: BTreeMap<String, String> = serde_json::from_slice(data)
            .map_err(|_| Problem::new("it needs templates; pack it with `linesman plugin pack FOLDER`"))?;
        let index = match files.remove(INDEX) {
            Some(text) => Index::read(&text).map_err(|problem| problem.under(INDEX))?,
            None => Index::of_names(files.keys()),
        };
        Ok(Self { index, templates: files.into_iter().map(|(name, text)| (name, (text, OnceCell::new()))).collect() })
    }

    fn check(&self) -> Vec<Problem> {
        let index = self.index.check(|name| self.templates.contains_key(name)).map(|problem| problem.under(INDEX));
        let templates = self.templates.iter().filter_map(|(name, (text, _))| {
            Template::read(text).and_then(|template| template.check()).err().map(|problem| problem.under(name))
        });
        index.chain(templates).collect()
    }
}

impl Parser for TextFsm {
    fn parse(&self, reply: Reply<'_>, context: &Context) -> Result<Parsed, Failure> {
        let mut platforms = context.platform().into_iter().chain(context.aliases().iter().map(String::as_str));
        let Some([first, others @ ..]) = platforms.find_map(|platform| self.index.find(platform, reply.command)) else {
            return Err(Failure::Unsupported(format!("no template is for {:?} on this platform", reply.command)));
        };
        let (template, mut parsed) = self.run(first, reply)?;
        let mut keys = template.keys();
        for name in others {
            let (other, more) = self.run(name, reply)?;
            if keys.is_empty() {
                keys = other.keys();
            }
            add_columns(&mut parsed.rows, &more.rows, &keys);
            parsed
                .not_understood
                .retain(|line| more.not_understood.binary_search_by_key(&line.start, |it| it.start).is_ok());
        }
        Ok(parsed)
    }
}

impl TextFsm {
    fn run(&self, name: &str, reply: Reply<'_>) -> Result<(&Template, Parsed), Failure> {
        let (text, template) =
            self.templates.get(name).ok_or_else(|| Failure::Invalid(format!("the template {name} is missing")))?;
        let failure =
            |problem: &Problem| Failure::Invalid(format!("{name}:{}: {}", problem.path.concat(), problem.message));
        let template = template.get_or_init(|| Template::read(text)).as_ref().map_err(failure)?;
        let kind = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        // The prefix keeps these rows from ever passing for vendor-neutral ones.
        let kind = format!("textfsm:{}", kind.replace(|c: char| !c.is_ascii_graphic(), "_"));
        Ok((template, machine::run(template, &kind, reply).map_err(|problem| failure(&problem))?))
    }
}

/// Joins the rows of two templates by their keys, or by position if there are none.
fn add_columns(rows: &mut [Row], more: &[Row], keys: &[&str]) {
    fn key<'a>(row: &'a Row, keys: &[&str]) -> Vec<Option<&'a Value>> {
        keys.iter().map(|key| row.values.get(*key)).collect()
    }
    for (position, row) in rows.iter_mut().enumerate() {
        let same_key = |other: &&Row| key(other, keys) == key(row, keys);
        let Some(other) = (if keys.is_empty() { more.get(position) } else { more.iter().find(same_key) }) else {
            continue;
        };
        for (name, value) in &other.values {
            if !row.values.contains_key(name) {
                row.values.insert(name.clone(), value.clone());
                row.value_spans.extend(other.value_spans.get(name).map(|span| (name.clone(), span.clone())));
            }
        }
    }
}
