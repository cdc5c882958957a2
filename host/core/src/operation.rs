//! Vendor-neutral questions to a device, and the rows that answer them. docs/reference/rows.md lists both.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A named read with named arguments, which a platform's plugin renders as commands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Operation {
    pub name: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub arguments: BTreeMap<String, Value>,
}

impl Operation {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), arguments: BTreeMap::new() }
    }

    #[must_use]
    pub fn with(mut self, argument: &str, value: impl Into<Value>) -> Self {
        self.arguments.insert(argument.to_owned(), value.into());
        self
    }

    /// An address that is given as a `prefix` asks for the routes that cover it.
    #[must_use]
    pub fn as_meant(mut self) -> Self {
        let takes_address = crate::table::schemas_of(&self.name).iter().any(|it| it.arguments.contains(&"address"));
        let is_address = |value: &Value| value.to_string().parse::<std::net::IpAddr>().is_ok();
        if takes_address
            && !self.arguments.contains_key("address")
            && self.arguments.get("prefix").is_some_and(is_address)
        {
            let address = self.arguments.remove("prefix");
            self.arguments.extend(address.map(|address| ("address".to_owned(), address)));
        }
        self
    }

    /// The read of the whole table, if this one looks up a part of it.
    pub fn widened(&self) -> Option<Self> {
        let schema = *crate::table::schemas_of(&self.name).first()?;
        if ["destination", "server"].iter().any(|it| schema.arguments.contains(it)) || self.name == "bgp_advertised" {
            return None;
        }
        let mut whole = self.clone();
        whole.arguments.retain(|name, _| name == "vrf" || name == "family");
        let is_ipv6 = |name: &&str| self.arguments.get(*name).is_some_and(|it| it.to_string().contains(':'));
        let is_narrowed = whole != *self;
        if ["address", "prefix", "neighbor"].iter().any(is_ipv6) {
            whole = whole.with("family", "ipv6");
        }
        is_narrowed.then_some(whole)
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.arguments.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Value {
    Boolean(bool),
    Integer(i64),
    Number(f64),
    Text(String),
    List(Vec<String>),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Number(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
            Self::List(values) => values.join(",").fmt(f),
        }
    }
}

impl From<&str> for Value {
    fn from(value: &str) -> Self {
        Self::Text(value.to_owned())
    }
}

impl From<String> for Value {
    fn from(value: String) -> Self {
        Self::Text(value)
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Self {
        Self::Integer(value)
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Boolean(value)
    }
}

/// One parsed fact. A value that the reply does not give is absent, never guessed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Row {
    pub kind: String,
    pub values: BTreeMap<String, Value>,
    /// The bytes of the redacted reply that it came from.
    pub span: Range<usize>,
    /// Where single values stand in the reply, as the device wrote them, so that a finding can quote one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub value_spans: BTreeMap<String, Range<usize>>,
}

impl Row {
    pub fn text(&self, name: &str) -> Option<&str> {
        match self.values.get(name)? {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn integer(&self, name: &str) -> Option<i64> {
        match self.values.get(name)? {
            Value::Integer(number) => Some(*number),
            _ => None,
        }
    }

    pub fn boolean(&self, name: &str) -> Option<bool> {
        match self.values.get(name)? {
            Value::Boolean(flag) => Some(*flag),
            _ => None,
        }
    }

    pub fn list(&self, name: &str) -> &[String] {
        match self.values.get(name) {
            Some(Value::List(items)) => items,
            Some(Value::Text(item)) => std::slice::from_ref(item),
            _ => &[],
        }
    }
}
