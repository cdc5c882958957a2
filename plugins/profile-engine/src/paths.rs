//! Finds rows and values in JSON and XML replies by paths such as `vrfs/{vrf}/routes/{prefix}/[vias]`.

use linesman_plugin::{Parsed, Problem};
use serde_json::Value as Json;

use crate::document::{self, Read};
use crate::json::{Node, Shape};
use crate::parser::Job;
use crate::values::Found;
use crate::xml;

#[derive(Clone, Copy)]
pub enum Syntax {
    Json,
    Xml,
}

/// The way from the top of a document to each object that is a row.
pub struct RowPath(Vec<Step>);

enum Step {
    /// `*`, or `{name}` to keep the key as a value.
    Every(Option<String>),
    /// `key`, or `this|that`.
    Named(String, IfMissing),
}

#[derive(Clone, Copy, PartialEq)]
enum IfMissing {
    /// `key`
    Unexpected,
    /// `key?`
    NoRows,
    /// `[key]`
    Stay,
}

struct Walk<'a, 'n> {
    job: Job<'a>,
    /// The objects from the top of the document down to the current one.
    objects: Vec<&'n Node<'a>>,
    keys: Vec<(&'n str, &'n Found<'a>)>,
    parsed: Parsed,
}

/// A reply may hold several documents, and lines of text between them.
pub fn parse(syntax: Syntax, paths: &[RowPath], job: Job<'_>) -> Parsed {
    let (name, openers) = match syntax {
        Syntax::Json => ("JSON", &['{', '['][..]),
        Syntax::Xml => ("XML", &['<'][..]),
    };
    let read = |start| match syntax {
        Syntax::Json => Node::read(job.reply, start),
        Syntax::Xml => xml::read(job.reply, start),
    };
    let mut parsed = Parsed::default();
    let mut read_to = 0;
    for (span, _) in job.reply.lines() {
        while read_to < span.end {
            let start = span.start.max(read_to);
            let rest = &job.reply.text[start..span.end];
            let may_be_document = rest.trim_start().starts_with(openers);
            if let Some(document) = may_be_document.then(|| read(start)).flatten() {
                let fit = best_fit(paths, job, &document);
                parsed.rows.extend(fit.rows);
                parsed.not_understood.extend(fit.not_understood);
                read_to = document.span.end;
                continue;
            }
            read_to = span.end;
            if job.ignores(rest.trim_end()) {
                continue;
            }
            parsed.not_understood.push(start..span.end);
            if may_be_document {
                // What follows is the inside of a broken document, where an object could be mistaken for the top.
                parsed.incomplete = Some(format!("the {name} is cut short or malformed"));
                return parsed;
            }
        }
    }
    parsed
}

/// The result of the first path that fits the whole document, or else of the one that gives most rows.
fn best_fit<'a>(paths: &[RowPath], job: Job<'a>, document: &Node<'a>) -> Parsed {
    let mut best: Option<Parsed> = None;
    for RowPath(steps) in paths {
        let mut walk = Walk { job, objects: Vec::new(), keys: Vec::new(), parsed: Parsed::default() };
        walk.enter(document, steps);
        if walk.parsed.not_understood.is_empty() {
            return walk.parsed;
        }
        best = best.filter(|best| best.rows.len() >= walk.parsed.rows.len()).or(Some(walk.parsed));
    }
    best.unwrap_or_default()
}

impl RowPath {
    pub fn read(json: &Json) -> Read<Self> {
        let steps = document::text(json)?.split('/').filter(|step| *step != ".");
        steps.map(Step::read).collect::<Read<_>>().map(Self)
    }

    pub fn captures(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|step| match step {
            Step::Every(name) => name.as_deref(),
            Step::Named(..) => None,
        })
    }
}

impl Step {
    fn read(source: &str) -> Read<Self> {
        let between = |open, close| source.strip_prefix(open)?.strip_suffix(close);
        let (inner, step) = if source == "*" {
            return Ok(Self::Every(None));
        } else if let Some(name) = between('{', '}') {
            (name, Self::Every(Some(name.into())))
        } else if let Some(key) = between('[', ']') {
            (key, Self::Named(key.into(), IfMissing::Stay))
        } else if let Some(key) = source.strip_suffix('?') {
            (key, Self::Named(key.into(), IfMissing::NoRows))
        } else {
            (source, Self::Named(source.into(), IfMissing::Unexpected))
        };
        if inner.is_empty() || inner == ".." || inner.contains(['{', '}', '[', ']', '?', '*']) {
            return Err(Problem::new(format!("{source:?} is not a step; expected key, key?, [key], {{name}} or *")));
        }
        Ok(step)
    }
}

impl<'a, 'n> Walk<'a, 'n> {
    fn enter(&mut self, node: &'n Node<'a>, steps: &'n [Step]) {
        node.each(&mut |item| {
            let Shape::Object(members) = &item.shape else { return self.parsed.not_understood.push(item.span.clone()) };
            self.objects.push(item);
            self.step(item, members, steps);
            self.objects.pop();
        });
    }

    fn step(&mut self, object: &'n Node<'a>, members: &'n [(Found<'a>, Node<'a>)], steps: &'n [Step]) {
        let job = self.job;
        let says_nothing = || members.iter().all(|(key, _)| job.ignores(&key.text));
        match steps.split_first() {
            None if says_nothing() => {}
            None => {
                let Self { objects, keys, parsed, .. } = self;
                job.emit(object.span.clone(), &|source| look_up(source, keys, objects), parsed);
            }
            Some((Step::Every(name), rest)) => {
                for (key, child) in members.iter().filter(|(key, _)| !job.ignores(&key.text)) {
                    let outer = self.keys.len();
                    self.keys.extend(name.as_deref().map(|name| (name, key)));
                    self.enter(child, rest);
                    self.keys.truncate(outer);
                }
            }
            Some((Step::Named(names, if_missing), rest)) => {
                let named = || members.iter().filter(|(key, _)| is_named(names, &key.text)).map(|(_, child)| child);
                match if_missing {
                    IfMissing::Stay if named().all(Node::is_empty) => self.enter(object, rest),
                    IfMissing::Unexpected if named().next().is_none() && !says_nothing() => {
                        self.parsed.not_understood.push(object.span.clone());
                    }
                    _ => named().for_each(|child| self.enter(child, rest)),
                }
            }
        }
    }
}

/// A key that the row's path kept, or else what a path from the row's object reaches.
fn look_up<'a>(source: &str, keys: &[(&str, &Found<'a>)], mut objects: &[&Node<'a>]) -> Vec<Found<'a>> {
    if let Some((_, key)) = keys.iter().rfind(|(name, _)| *name == source) {
        return vec![(*key).clone()];
    }
    let mut path = source.strip_prefix("./").unwrap_or(source);
    while let (Some(rest), Some((_, outer))) = (path.strip_prefix("../"), objects.split_last()) {
        (path, objects) = (rest, outer);
    }
    let mut found = Vec::new();
    if let Some(object) = objects.last() {
        follow(object, Some(path), &mut found);
    }
    found
}

fn follow<'a>(node: &Node<'a>, path: Option<&str>, found: &mut Vec<Found<'a>>) {
    node.each(&mut |item| match (path, &item.shape) {
        (None, _) => found.push(item.found()),
        (Some("~"), Shape::Object(members)) => found.extend(members.iter().map(|(key, _)| key.clone())),
        (Some(path), Shape::Object(members)) => {
            let (step, rest) = path.split_once('/').map_or((path, None), |(step, rest)| (step, Some(rest)));
            for (_, child) in members.iter().filter(|(key, _)| step == "*" || is_named(step, &key.text)) {
                follow(child, rest, found);
            }
        }
        (Some(_), _) => {}
    });
}

fn is_named(names: &str, key: &str) -> bool {
    names.split('|').any(|name| name == key)
}
