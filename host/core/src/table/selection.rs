//! Which rows and columns of a table are wanted, and in what order.

use std::cmp::Ordering;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Condition;
use super::condition::{check_column, net};
use crate::Value;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Selection {
    /// Each must hold, as in `state!=established`.
    #[serde(rename = "where", skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<String>,
    /// None: all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    /// A column. With `-` before it, the largest comes first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sort: Option<String>,
    /// A column, for each value of which the rows are counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<String>,
    /// Only the first so many rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
}

impl Selection {
    /// Checks every name, and gives the conditions.
    pub fn parse(&self, operation: &str) -> Result<Vec<Condition>, String> {
        self.named_columns().try_for_each(|name| check_column(operation, name))?;
        self.conditions.iter().map(|written| Condition::parse(written, operation)).collect()
    }

    /// The columns named outside the conditions.
    pub fn named_columns(&self) -> impl Iterator<Item = &str> {
        let sort = self.order().map(|(name, _)| name).filter(|name| *name != "count" || self.count.is_none());
        self.columns.iter().chain(&self.count).map(String::as_str).chain(sort)
    }

    /// The column to sort by, and whether the largest comes first.
    pub fn order(&self) -> Option<(&str, bool)> {
        self.sort.as_deref().map(|sort| (sort.trim_start_matches('-'), sort.starts_with('-')))
    }

    /// As the options of `linesman collect`.
    pub fn options(&self) -> Vec<String> {
        let columns = (!self.columns.is_empty()).then(|| self.columns.join(","));
        let once = [
            ("--columns", columns),
            ("--count", self.count.clone()),
            ("--sort", self.sort.clone()),
            ("--limit", self.limit.map(|limit| limit.to_string())),
        ];
        let all = self.conditions.iter().map(|it| ("--where", Some(it.clone()))).chain(once);
        all.filter_map(|(option, value)| Some([option.to_owned(), value?])).flatten().collect()
    }
}

/// Numbers by size, addresses by value, and `swp2` before `swp10`.
pub fn natural_order(first: &Value, second: &Value) -> Ordering {
    let texts = [first, second].map(ToString::to_string);
    if let [Ok(first), Ok(second)] = texts.each_ref().map(|text| text.parse::<f64>()) {
        return first.total_cmp(&second);
    }
    let [first, second] = texts.each_ref().map(|text| {
        let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        let runs = runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run));
        (text.parse::<f64>().is_err(), net(text), Vec::from_iter(runs))
    });
    first.cmp(&second)
}

#[test]
fn names_and_addresses_sort_as_people_sort_them() {
    for (first, second) in [("swp2", "swp10"), ("9.0.0.0/8", "10.0.0.0/8"), ("-20.5", "-3"), ("::9", "::a")] {
        assert_eq!(natural_order(&first.into(), &second.into()), Ordering::Less, "{first}");
    }
}
