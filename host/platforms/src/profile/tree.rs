//! A TOML document in which every value remembers its file and line, also after documents are merged.

use std::sync::Arc;

use serde_json::Value as Json;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::Mistake;

/// The parser's own limit leaves documents deeper than serde_json reads back.
const MAX_DEPTH: usize = 32;

#[derive(Debug, Clone)]
pub(crate) struct Node {
    file: Arc<str>,
    line: usize,
    pub(crate) content: Content,
}

#[derive(Debug, Clone)]
pub(crate) enum Content {
    Table(Vec<(String, Node)>),
    List(Vec<Node>),
    Plain(Json),
}

impl Node {
    pub(crate) fn parse(file: &str, text: &str) -> Result<Self, Mistake> {
        let reader = Reader { file: file.into(), line_ends: text.match_indices('\n').map(|(at, _)| at).collect() };
        let table = DeTable::parse(text)
            .map_err(|error| reader.mistake(error.span().map_or(0, |span| span.start), error.message()))?;
        reader.node(0, DeValue::Table(table.into_inner()), 0)
    }

    pub(crate) fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake { file: self.file.to_string(), line: self.line, message: message.into() }
    }

    pub(crate) fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Plain(value) => value.as_str(),
            _ => None,
        }
    }

    /// A table's entry by its key, or a list's by its position.
    pub(crate) fn child(&self, key: &str) -> Option<&Self> {
        match &self.content {
            Content::Table(entries) => entries.iter().find(|(name, _)| name == key).map(|(_, node)| node),
            Content::List(items) => items.get(key.parse::<usize>().ok()?),
            Content::Plain(_) => None,
        }
    }

    pub(crate) fn entries_mut(&mut self) -> &mut [(String, Self)] {
        if let Content::Table(entries) = &mut self.content { entries } else { &mut [] }
    }

    /// The node at the end of as much of the path as exists.
    pub(crate) fn nearest(&self, path: &[String]) -> &Self {
        path.split_first().and_then(|(key, rest)| Some(self.child(key)?.nearest(rest))).unwrap_or(self)
    }

    pub(crate) fn remove(&mut self, path: &[&str]) -> Option<Self> {
        let (Content::Table(entries), [key, rest @ ..]) = (&mut self.content, path) else { return None };
        let position = entries.iter().position(|(name, _)| name == key)?;
        if rest.is_empty() { Some(entries.remove(position).1) } else { entries[position].1.remove(rest) }
    }

    /// Lays `newer` over this node: tables merge, lists grow, and anything else is replaced.
    pub(crate) fn merge(&mut self, newer: Self) {
        match (&mut self.content, newer.content) {
            (Content::Table(entries), Content::Table(added)) => {
                for (key, node) in added {
                    match entries.iter_mut().find(|(name, _)| *name == key) {
                        Some((_, older)) => older.merge(node),
                        None => entries.push((key, node)),
                    }
                }
            }
            (Content::List(items), Content::List(added)) => items.extend(added),
            (older, content) => *older = content,
        }
        (self.file, self.line) = (newer.file, newer.line);
    }

    pub(crate) fn children(&self) -> Vec<&Self> {
        match &self.content {
            Content::Table(entries) => entries.iter().map(|(_, node)| node).collect(),
            Content::List(items) => items.iter().collect(),
            Content::Plain(_) => Vec::new(),
        }
    }

    pub(crate) fn to_json(&self) -> Json {
        match &self.content {
            Content::Table(entries) => entries.iter().map(|(key, node)| (key.clone(), node.to_json())).collect(),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Plain(value) => value.clone(),
        }
    }
}

struct Reader {
    file: Arc<str>,
    line_ends: Vec<usize>,
}

impl Reader {
    fn node(&self, at: usize, value: DeValue<'_>, depth: usize) -> Result<Node, Mistake> {
        if depth > MAX_DEPTH {
            return Err(self.mistake(at, &format!("this is nested over {MAX_DEPTH} deep")));
        }
        let plain =
            |value: Option<Json>| value.map(Content::Plain).ok_or_else(|| self.mistake(at, "number out of range"));
        let item = |item: Spanned<DeValue<'_>>| self.node(item.span().start, item.into_inner(), depth + 1);
        let content = match value {
            DeValue::String(text) => Content::Plain(text.into()),
            DeValue::Boolean(flag) => Content::Plain(flag.into()),
            DeValue::Datetime(time) => Content::Plain(time.to_string().into()),
            DeValue::Integer(number) => {
                plain(i64::from_str_radix(number.as_str(), number.radix()).ok().map(Json::from))?
            }
            DeValue::Float(number) => {
                plain(number.as_str().parse().ok().and_then(serde_json::Number::from_f64).map(Json::from))?
            }
            DeValue::Array(items) => Content::List(items.into_iter().map(item).collect::<Result<_, _>>()?),
            DeValue::Table(table) => {
                let entries = table.into_iter().map(|(key, value)| {
                    let node = self.node(key.span().start, value.into_inner(), depth + 1)?;
                    Ok((key.into_inner().into_owned(), node))
                });
                Content::Table(entries.collect::<Result<_, Mistake>>()?)
            }
        };
        Ok(Node { file: Arc::clone(&self.file), line: self.line(at), content })
    }

    fn line(&self, at: usize) -> usize {
        self.line_ends.partition_point(|end| *end < at) + 1
    }

    fn mistake(&self, at: usize, message: &str) -> Mistake {
        Mistake { file: self.file.to_string(), line: self.line(at), message: message.to_owned() }
    }
}
