//! JSON as a tree that remembers where each part stands in the reply.

use std::borrow::Cow;
use std::fmt;

use linesman_plugin::{Reply, Span};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::values::{Found, Source};

/// Far beyond any device's, and well within the stack.
pub const DEEPEST: usize = 48;

pub struct Node<'a> {
    pub span: Span,
    pub shape: Shape<'a>,
    /// The text of an XML element that has attributes or children too.
    pub text: Option<Found<'a>>,
}

pub enum Shape<'a> {
    Null,
    Scalar(Found<'a>),
    Array(Vec<Node<'a>>),
    /// In the device's order, and with the repeated keys that some devices write.
    Object(Vec<(Found<'a>, Node<'a>)>),
}

impl<'a> Node<'a> {
    /// The JSON document that begins at byte `start`, if a whole one does.
    pub fn read(reply: Reply<'a>, start: usize) -> Option<Self> {
        let mut documents = serde_json::Deserializer::from_str(reply.text.get(start..)?).into_iter::<&RawValue>();
        Self::new(reply, documents.next()?.ok()?, 0)
    }

    fn new(reply: Reply<'a>, raw: &'a RawValue, depth: usize) -> Option<Self> {
        let text = raw.get();
        let span = reply.span_of(text).filter(|_| depth < DEEPEST)?;
        let shape = match text.bytes().next()? {
            b'n' => Shape::Null,
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
                Shape::Array(items.into_iter().map(|item| Self::new(reply, item, depth + 1)).collect::<Option<_>>()?)
            }
            b'{' => {
                let Members(members) = serde_json::from_str(text).ok()?;
                let member = |(key, value)| Some((scalar(reply, key)?, Self::new(reply, value, depth + 1)?));
                Shape::Object(members.into_iter().map(member).collect::<Option<_>>()?)
            }
            _ => Shape::Scalar(scalar(reply, raw)?),
        };
        Some(Self { span, shape, text: None })
    }

    /// Visits this node, or if it is an array each of its items. Devices differ on whether one item makes an array.
    pub fn each<'n>(&'n self, visit: &mut dyn FnMut(&'n Self)) {
        match &self.shape {
            Shape::Null => {}
            Shape::Array(items) => items.iter().for_each(|item| item.each(visit)),
            _ => visit(self),
        }
    }

    pub fn is_empty(&self) -> bool {
        match &self.shape {
            Shape::Null => true,
            Shape::Scalar(_) => false,
            Shape::Array(items) => items.is_empty(),
            Shape::Object(members) => members.is_empty(),
        }
    }

    pub fn found(&self) -> Found<'a> {
        match (&self.shape, &self.text) {
            (Shape::Scalar(found), _) | (_, Some(found)) => found.clone(),
            _ => Found { text: Cow::Borrowed("{}"), span: Some(self.span.clone()), kind: Source::Object },
        }
    }
}

fn scalar<'a>(reply: Reply<'a>, raw: &'a RawValue) -> Option<Found<'a>> {
    let text = raw.get();
    let inner = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text);
    let span = reply.span_of(inner)?;
    if !inner.contains('\\') {
        return Some(Found::verbatim(inner, span.start));
    }
    Some(Found::derived(serde_json::from_str::<String>(text).ok()?.trim().into(), Some(span)))
}

struct Members<'a>(Vec<(&'a RawValue, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
