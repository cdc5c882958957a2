//! A check on a change: an operation, and the rows that it should return.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::{counted, shorten};
use crate::{Collection, Coverage, Operation, Row, Value};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Expectation {
    pub device: String,
    pub operation: Operation,
    /// What a row must have. Empty text stands for a value that is absent.
    pub values: BTreeMap<String, String>,
    /// Exactly how many such rows. Absent: one or more.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows: Option<usize>,
}

impl Expectation {
    pub fn new(device: &str, operation: Operation) -> Self {
        Self { device: device.to_owned(), operation, values: BTreeMap::new(), rows: None }
    }

    #[must_use]
    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.values.insert(name.to_owned(), value.to_string());
        self
    }

    #[must_use]
    pub fn exactly(self, rows: usize) -> Self {
        Self { rows: Some(rows), ..self }
    }

    pub fn matches(&self, row: &Row) -> bool {
        self.values.iter().all(|(name, wanted)| match row.values.get(name) {
            None => wanted.is_empty(),
            Some(Value::List(items)) => items.contains(wanted),
            Some(value) => value.to_string() == *wanted,
        })
    }

    /// Whether it holds, or why the collection cannot tell.
    pub fn holds_in(&self, collection: &Collection) -> Result<bool, String> {
        let found = collection.rows.iter().filter(|cited| self.matches(&cited.row)).count();
        let is_true = matches!(collection.coverage, Coverage::Complete | Coverage::Partial(_));
        match (self.rows, collection.coverage.shortfall()) {
            (None, _) if is_true && found > 0 => Ok(true),
            (Some(rows), _) if is_true && found > rows => Ok(false),
            (_, Some(why)) => Err(why.to_owned()),
            (rows, None) => Ok(rows == Some(found)),
        }
    }

    /// What the collection has instead, from the rows that come nearest.
    pub fn found_in(&self, collection: &Collection) -> String {
        let rows = || collection.rows.iter().map(|cited| &cited.row);
        if self.rows.is_some() {
            return counted(rows().filter(|row| self.matches(row)).count(), "such row");
        }
        let shown = |row: &Row, name: &str| row.values.get(name).map(ToString::to_string).unwrap_or_default();
        let agreement = |row: &&Row| self.values.iter().filter(|(name, wanted)| shown(row, name) == **wanted).count();
        rows().rev().max_by_key(agreement).map_or("no row".to_owned(), |row| {
            let values = self.values.keys().map(|name| match shown(row, name) {
                value if value.is_empty() => format!("no {name}"),
                value => format!("{name}={}", shorten(&value, 80)),
            });
            values.collect::<Vec<_>>().join(" ")
        })
    }
}

impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} =>", self.device, self.operation)?;
        self.rows.iter().try_for_each(|rows| write!(f, " rows={rows}"))?;
        self.values.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))
    }
}

impl FromStr for Expectation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || {
            format!(
                "{:?} is not a check; write DEVICE OPERATION [NAME=VALUE]... => NAME=VALUE..., such as \
                 \"r1 ping destination=192.0.2.9 => loss_percent=0\"",
                shorten(text, 120)
            )
        };
        let (asked, wanted) = text.split_once("=>").ok_or_else(wrong)?;
        let mut words = asked.split_whitespace();
        let (device, name) =
            words.next().zip(words.next()).filter(|(_, name)| !name.contains('=')).ok_or_else(wrong)?;
        let mut expectation = Self::new(device, Operation::new(name));
        for word in words {
            let (name, value) = word.split_once('=').ok_or_else(wrong)?;
            let typed = value.parse().map(Value::Integer).or_else(|_| value.parse().map(Value::Boolean));
            expectation.operation.arguments.insert(name.to_owned(), typed.unwrap_or_else(|_| value.into()));
        }
        for word in wanted.split_whitespace() {
            expectation = match word.split_once('=').ok_or_else(wrong)? {
                ("rows", rows) => expectation.exactly(rows.parse().map_err(|_| wrong())?),
                (name, value) => expectation.with(name, value),
            };
        }
        if expectation.values.is_empty() && expectation.rows.is_none() { Err(wrong()) } else { Ok(expectation) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{CitedRow, EvidenceId};

    fn collection(protocols: &[&str], coverage: Coverage) -> Collection {
        let row = |protocol: &&str| {
            let values = [("protocol".to_owned(), Value::from(*protocol))].into();
            let row = Row { kind: "route".into(), values, span: 0..0, value_spans: BTreeMap::new() };
            CitedRow { evidence: EvidenceId(1), row }
        };
        let rows = protocols.iter().map(row).collect();
        Collection { device: "r1".into(), operation: Operation::new("routes"), checks: Vec::new(), rows, coverage }
    }

    #[test]
    fn a_read_that_fell_short_proves_presence_and_never_absence() {
        let present: Expectation = "r1 routes prefix=10.0.0.0/8 => protocol=bgp next_hop=".parse().unwrap();
        let absent: Expectation = "r1  routes=> rows=0 protocol=static".parse().unwrap();
        let partial = || Coverage::Partial("cut".into());
        assert_eq!(present.holds_in(&collection(&["bgp"], partial())), Ok(true));
        assert_eq!(present.holds_in(&collection(&["ospf"], Coverage::Complete)), Ok(false));
        assert!(present.holds_in(&collection(&["ospf"], partial())).is_err());
        assert_eq!(absent.holds_in(&collection(&["bgp"], Coverage::Complete)), Ok(true));
        assert_eq!(absent.holds_in(&collection(&["static"], partial())), Ok(false));
        assert!(absent.holds_in(&collection(&[], Coverage::Failed("timeout".into()))).is_err());
        assert_eq!(present.to_string().parse(), Ok(present));
    }

    #[test]
    fn a_check_that_asks_nothing_is_a_mistake() {
        for text in ["r1 routes", "r1 routes =>", "routes prefix=x => a=b", "r1 routes x => a=b", "r1 x => rows=many"] {
            assert!(text.parse::<Expectation>().unwrap_err().contains("such as"), "{text}");
        }
    }
}
