//! The rows in which two versions of a table differ.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use linesman_core::table::{Role, Schema, Values, same_secret, schema_of_kind, usual_value};
use linesman_core::{CitedRow, EvidenceId, Row};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag};

use super::history::Recalled;
use super::steady;

const DIFF_TIME: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    /// The node.
    pub device: String,
    /// The inventory row that showed it.
    pub via: String,
    pub table: String,
    pub kind: String,
    pub change: Change,
    /// The row as it is, or as it was if it is removed.
    pub values: Values,
    /// For a changed row, what it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Values>,
    pub summary: String,
    /// The replies that were compared, the earlier first.
    pub evidence: Vec<EvidenceId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Added,
    Removed,
    Changed,
}

type Pair<'a> = (Option<&'a Row>, Option<&'a Row>);

/// Also gives what could not be told. Of a table that is not whole, a missing row proves nothing.
pub(super) fn compare(
    node: &str,
    row: &str,
    part: &str,
    before: &Recalled,
    after: &Recalled,
) -> (Vec<Difference>, Vec<String>) {
    let only = before.only.as_ref().or(after.only.as_ref());
    let [old, new] = [before, after].map(|it| {
        let mut rows = Vec::from_iter(it.rows().into_iter().map(|CitedRow { row, .. }| row));
        rows.iter_mut().for_each(|row| row.values.retain(|name, _| only.is_none_or(|only| only.contains(name))));
        rows
    });
    let (mut differences, mut doubts) = (Vec::new(), Vec::new());
    let kinds = BTreeSet::from_iter(old.iter().chain(&new).map(|row| row.kind.as_str()));
    for schema in kinds.into_iter().filter_map(schema_of_kind) {
        let [old, new] = [&old, &new].map(|rows| Vec::from_iter(rows.iter().filter(|row| row.kind == schema.kind)));
        let pairs = if schema.is_ordered() { by_place(&old, &new) } else { by_key(schema, &old, &new) };
        for pair in pairs {
            let (change, summary) = match pair {
                (Some(old), Some(new)) if schema.is_ordered() => {
                    match same_secret(old.list("secrets"), new.list("secrets")) {
                        Some(true) => continue,
                        Some(false) => (Change::Changed, format!("{} (its secret)", in_words(schema, new))),
                        None => {
                            doubts.push(format!(
                                "the secret in `{}` has a new salt, and may be the same",
                                in_words(schema, new)
                            ));
                            continue;
                        }
                    }
                }
                (Some(old), Some(new)) => match changes(schema, old, new) {
                    changes if changes.is_empty() => continue,
                    changes => (Change::Changed, format!("{}{}", subject(schema, new), changes.join(", "))),
                },
                (Some(old), None) if after.is_whole() && !steady::ages(old) => (Change::Removed, in_words(schema, old)),
                (None, Some(new)) if before.is_whole() && !steady::ages(new) => (Change::Added, in_words(schema, new)),
                _ => continue,
            };
            differences.push(Difference {
                device: node.to_owned(),
                via: row.to_owned(),
                table: part.to_owned(),
                kind: schema.kind.to_owned(),
                change,
                values: pair.1.or(pair.0).map(|row| row.values.clone()).unwrap_or_default(),
                before: pair.1.and(pair.0).map(|row| row.values.clone()),
                summary,
                evidence: [before.evidence(), after.evidence()].concat(),
            });
        }
    }
    (differences, doubts)
}

fn by_place<'a>(old: &[&'a Row], new: &[&'a Row]) -> Vec<Pair<'a>> {
    let line = |row: &&Row| format!("{:?}", Vec::from_iter(row.values.iter().filter(|(name, _)| *name != "secrets")));
    let [before, after] = [old, new].map(|rows| Vec::from_iter(rows.iter().map(line)));
    let steps =
        similar::capture_diff_slices_deadline(Algorithm::Myers, &before, &after, Some(Instant::now() + DIFF_TIME));
    let mut pairs = Vec::new();
    for (tag, removed, added) in steps.iter().map(similar::DiffOp::as_tag_tuple) {
        let (removed, added) = (old[removed].iter().map(|it| Some(*it)), new[added].iter().map(|it| Some(*it)));
        match tag {
            DiffTag::Equal => pairs.extend(removed.zip(added)),
            _ => pairs.extend(removed.map(|it| (it, None)).chain(added.map(|it| (None, it)))),
        }
    }
    pairs
}

fn by_key<'a>(schema: &Schema, old: &[&'a Row], new: &[&'a Row]) -> Vec<Pair<'a>> {
    let mut groups = BTreeMap::<_, [Vec<&Row>; 2]>::new();
    for (side, rows) in [old, new].into_iter().enumerate() {
        rows.iter().for_each(|row| groups.entry(schema.key(&row.values)).or_default()[side].push(row));
    }
    let mut pairs = Vec::new();
    for [mut old, mut new] in groups.into_values() {
        old.retain(|row| new.iter().position(|it| it.values == row.values).map(|same| new.remove(same)).is_none());
        pairs.extend((0..old.len().max(new.len())).map(|at| (old.get(at).copied(), new.get(at).copied())));
    }
    pairs
}

fn changes(schema: &Schema, old: &Row, new: &Row) -> Vec<String> {
    let is_compared = |name: &&String| {
        schema.column(name).is_none_or(|column| column.role == Role::Compared) && !steady::is_alike(name, old, new)
    };
    let word = |row: &Row, name: &str| row.values.get(name).map_or("none".to_owned(), ToString::to_string);
    let names = BTreeSet::from_iter(old.values.keys().chain(new.values.keys()).filter(is_compared));
    let differing = names.into_iter().filter(|name| word(old, name) != word(new, name));
    differing.map(|name| format!("{name} changed from {} to {}", word(old, name), word(new, name))).collect()
}

fn subject(schema: &Schema, row: &Row) -> String {
    let key = Vec::from_iter(schema.key(&row.values).into_iter().map(|(name, value)| format!("{name} {value}")));
    if key.is_empty() { String::new() } else { key.join(", ") + ": " }
}

pub(super) fn in_words(schema: &Schema, row: &Row) -> String {
    if let Some(line) = row.text("line") {
        return line.to_owned();
    }
    let given =
        schema.columns.iter().filter_map(|column| Some((column.name, row.values.get(column.name)?.to_string())));
    let told = given.filter(|(name, value)| usual_value(name) != Some(value) && value != "false");
    Vec::from_iter(told.map(|(name, value)| if value == "true" { name.to_owned() } else { format!("{name} {value}") }))
        .join(", ")
}
