//! One operation on many devices, as one table.

use std::collections::BTreeMap;

use linesman_core::report::AnswerTable;
use linesman_core::table::{self, CONFIGURATION, Condition, Selection, Truth, Values, natural_order};
use linesman_core::text::counted;
use linesman_core::{EvidenceId, Operation, Value};
use serde::{Deserialize, Serialize};

use super::gather::{Entry, Gathered, gather};
use super::{Told, Unasked, some_of};
use crate::reading::{Fact, Reading};
use crate::{Bench, Observation};

/// Every row cites its evidence. Only this many are in the report.
const REPORTED_ROWS: usize = 50;
const VERIFIED_BYTES: usize = 16 << 20;
const QUOTES_TRIED: usize = 4;
/// So few rows are also spelt out in the answer's sentence.
const SPELT_ROWS: usize = 3;
/// Values that say what a row of a plugin's own is about. They come first.
const KEYS: [&str; 9] = ["name", "hostname", "prefix", "neighbor", "lag", "interface", "address", "mac", "vlan"];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Table {
    pub rows: Vec<TableRow>,
    /// The devices whose rows may be missing.
    pub incomplete: Vec<Unasked>,
    /// Whether any device's platform has the operation.
    pub supported: bool,
    /// Hosts, which have no such table.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lacking: Vec<String>,
    /// The columns that fit a terminal.
    #[serde(default)]
    pub view: Vec<String>,
    /// What was asked for, if the rows were counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counts: Option<Vec<Count>>,
    /// What keeps the answer from being whole, though every device answered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TableRow {
    pub device: String,
    /// The inventory row that answered, if that is not `device`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
    pub kind: String,
    pub values: Values,
    pub evidence: EvidenceId,
    /// The replies of the box's other rows that gave some of the values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub more_evidence: Vec<EvidenceId>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Count {
    pub column: String,
    pub value: Option<Value>,
    pub count: usize,
    pub evidence: Vec<EvidenceId>,
}

pub(super) struct Asked<'a> {
    pub operation: &'a Operation,
    pub devices: &'a [String],
    pub selection: &'a Selection,
}

pub(super) async fn collect(bench: &dyn Bench, asked: Asked<'_>) -> (Told, Table) {
    let Asked { operation, selection, .. } = asked;
    let devices = bench.inventory().select(asked.devices).unwrap_or_default();
    let conditions = selection.parse(&operation.name).unwrap_or_default();
    let mut gathered = gather(bench, operation, &devices, &conditions).await;
    let (matched, notes) = (gathered.rows.len(), doubts(&gathered, &conditions, selection));
    let counts = selection.count.as_ref().map(|column| counts(&gathered.rows, column, selection));
    if let Some((column, largest_first)) = selection.order().filter(|_| counts.is_none()) {
        sort_by_value(&mut gathered.rows, largest_first, |entry| entry.value(column));
    }
    gathered.rows.truncate(selection.limit.filter(|_| counts.is_none()).unwrap_or(usize::MAX));
    let view = view(&gathered.rows, operation, selection, &conditions);
    // A row that was asked for by its own name, without its box's first, keeps that name.
    let is_named = |name: &str| asked.devices.iter().any(|it| it.eq_ignore_ascii_case(name));
    let keeps_name = |fact: &Fact| is_named(fact.device()) && !is_named(&fact.node);
    let row = |Entry { fact, values, more_evidence }: &Entry| TableRow {
        device: if keeps_name(fact) { fact.device() } else { &fact.node }.to_owned(),
        via: Some(fact.device().to_owned()).filter(|row| *row != fact.node && !keeps_name(fact)),
        kind: fact.kind.clone(),
        values: (values.iter())
            .filter(|(name, _)| selection.columns.is_empty() || selection.columns.contains(name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect(),
        evidence: fact.evidence(),
        more_evidence: more_evidence.clone(),
    };
    let table = Table {
        rows: gathered.rows.iter().filter(|_| counts.is_none()).map(row).collect(),
        supported: !gathered.readings.is_empty() || gathered.incomplete.len() > gathered.unsupported,
        incomplete: gathered.incomplete.clone(),
        lacking: gathered.lacking.clone(),
        view,
        counts,
        notes,
    };
    (tell(&asked, &gathered, &table, matched), table)
}

/// A row without the value comes last either way.
fn sort_by_value<T>(items: &mut Vec<T>, largest_first: bool, value_of: impl Fn(&T) -> Option<Value>) {
    let mut keyed = Vec::from_iter(items.drain(..).map(|item| (value_of(&item), item)));
    keyed.sort_by(|(first, _), (second, _)| match (first, second) {
        (Some(first), Some(second)) if largest_first => natural_order(second, first),
        (Some(first), Some(second)) => natural_order(first, second),
        _ => first.is_none().cmp(&second.is_none()),
    });
    items.extend(keyed.into_iter().map(|(_, item)| item));
}

fn counts(rows: &[Entry], column: &str, selection: &Selection) -> Vec<Count> {
    let mut counts = BTreeMap::<Option<String>, Count>::new();
    for entry in rows {
        let value = entry.value(column).or_else(|| table::usual_value(column).map(Value::from));
        let new = || Count { column: column.to_owned(), value: value.clone(), count: 0, evidence: Vec::new() };
        let count = counts.entry(value.as_ref().map(ToString::to_string)).or_insert_with(new);
        count.count += 1;
        if count.evidence.last() != Some(&entry.fact.evidence()) {
            count.evidence.push(entry.fact.evidence());
        }
    }
    let (mut counts, (by, largest_first)) =
        (counts.into_values().collect(), selection.order().unwrap_or(("count", true)));
    sort_by_value(&mut counts, largest_first, |it: &Count| {
        if by == "count" { Some(Value::Integer(it.count as i64)) } else { it.value.clone() }
    });
    counts.truncate(selection.limit.unwrap_or(usize::MAX));
    counts
}

/// Names the devices none of whose rows has a value that was asked about, since "no rows" would mislead for them.
fn doubts(gathered: &Gathered, conditions: &[Condition], selection: &Selection) -> Vec<String> {
    let is_blind = |node: &&String, condition: &Condition| {
        let readings = gathered.readings.iter().filter(|reading| reading.node == **node);
        let mut rows = readings.filter_map(|it| it.collection.as_deref()).flat_map(|it| &it.rows).peekable();
        let is_unknown = |cited: &linesman_core::CitedRow| {
            let mut values = cited.row.values.clone();
            table::derive(&cited.row.kind, &mut values);
            condition.truth(|name| values.get(name)) == Truth::Unknown
        };
        rows.peek().is_some() && rows.all(is_unknown)
    };
    let is_measure = |condition: &&Condition| {
        let mut columns = table::schemas().iter().flat_map(|schema| &schema.columns);
        columns.any(|it| condition.columns().any(|name| name == it.name) && it.form != table::Form::Text)
            && !selection.conditions.iter().any(|written| written.starts_with("kind"))
    };
    let doubt = |condition: &Condition| {
        let blind = Vec::from_iter(gathered.answered.iter().filter(|node| is_blind(node, condition)).cloned());
        (!blind.is_empty()).then(|| format!("{} gave no value by which to tell `{condition}`.", some_of(&blind)))
    };
    conditions.iter().filter(is_measure).filter_map(doubt).collect()
}

/// The usual columns and those that were asked about, without any that no row fills.
fn view(rows: &[Entry], operation: &Operation, selection: &Selection, conditions: &[Condition]) -> Vec<String> {
    if !selection.columns.is_empty() {
        return selection.columns.iter().filter(|name| !matches!(&***name, "device" | "evidence")).cloned().collect();
    }
    let schemas = table::schemas_of(&operation.name);
    let mut names = Vec::from_iter(schemas.iter().flat_map(|schema| schema.view.iter().copied()));
    if rows.iter().any(|entry| schemas.iter().all(|schema| schema.kind != entry.fact.kind)) {
        names = all_columns(rows.iter().map(|entry| &entry.values));
    }
    let asked = Vec::from_iter(conditions.iter().flat_map(Condition::columns).chain(selection.named_columns()));
    let is_telling = |name: &&str| {
        let usual = table::usual_value(name).filter(|_| !asked.contains(name));
        rows.iter().any(|entry| entry.values.get(*name).is_some_and(|value| Some(&*value.to_string()) != usual))
    };
    let kind = rows.iter().any(|entry| entry.fact.kind != rows[0].fact.kind).then_some("kind");
    let shown = kind.into_iter().chain(names.into_iter().chain(asked.iter().copied()).filter(is_telling));
    crate::scene::distinct(shown).into_iter().map(str::to_owned).collect()
}

/// Each value that any row has.
pub fn all_columns<'a>(rows: impl Iterator<Item = &'a Values>) -> Vec<&'a str> {
    let mut names =
        Vec::from_iter(std::collections::BTreeSet::from_iter(rows.flat_map(Values::keys).map(String::as_str)));
    names.sort_by_key(|name| KEYS.iter().position(|key| key == name).unwrap_or(KEYS.len()));
    names
}

impl Table {
    /// Headings, and a cell for each in every row.
    pub fn cells(&self, columns: &[String], cell: impl Fn(&Value) -> String) -> (Vec<String>, Vec<Vec<String>>) {
        if let Some(counts @ [first, ..]) = self.counts.as_deref() {
            let line = |it: &Count| vec![it.value.as_ref().map(&cell).unwrap_or_default(), it.count.to_string()];
            return (vec![first.column.clone(), "count".to_owned()], counts.iter().map(line).collect());
        }
        let line = |row: &TableRow| {
            let value = |name: &String| match name.as_str() {
                "kind" => cell(&row.kind.as_str().into()),
                _ => row.values.get(name).map(&cell).unwrap_or_default(),
            };
            let values = columns.iter().map(value).chain([row.evidence.to_string()]);
            [cell(&row.device.as_str().into())].into_iter().chain(values).collect()
        };
        let headings = ["device".to_owned()].into_iter().chain(columns.iter().cloned()).chain(["evidence".to_owned()]);
        (headings.collect(), self.rows.iter().map(line).collect())
    }
}

impl Asked<'_> {
    pub fn command(&self) -> String {
        let Self { operation, devices, selection } = self;
        let words = ["linesman", "collect", &operation.name, &devices.join(",")].map(str::to_owned).into_iter();
        let arguments = operation.arguments.iter().map(|(name, value)| format!("{name}={value}"));
        let quoted = |word: String| {
            let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "_-.,:/=".contains(c));
            if is_plain { word } else { format!("'{}'", word.replace('\'', r"'\''")) }
        };
        Vec::from_iter(words.chain(arguments).chain(selection.options()).map(quoted)).join(" ")
    }
}

fn tell(asked: &Asked<'_>, gathered: &Gathered, table: &Table, matched: usize) -> Told {
    let Asked { operation, selection, .. } = asked;
    let spelt = |entry: &Entry| {
        let values = table.view.iter().filter_map(|name| Some(format!("{name} {}", entry.value(name)?)));
        format!("{}: {}", entry.fact.node, Vec::from_iter(values).join(", "))
    };
    let read = crate::scene::distinct(gathered.readings.iter().filter(|it| it.has_answer()).map(|it| &it.node)).len();
    let rows = if matched == 0 { "no rows".to_owned() } else { counted(matched, "row") };
    let wanted = if selection.conditions.is_empty() {
        String::new()
    } else {
        format!(" with `{}`", selection.conditions.join("` and `"))
    };
    let mut text = match read.max(gathered.answered.len()) {
        0 => format!("No device gave the table `{operation}`"),
        1 => format!("On the 1 device that answered, `{operation}` has {rows}{wanted}"),
        count => format!("On the {count} devices that answered, `{operation}` has {rows}{wanted}"),
    };
    text += &match &table.counts {
        Some(counts) if !counts.is_empty() => format!(": by {}, {}.", counts[0].column, in_words(counts)),
        _ if (1..=SPELT_ROWS).contains(&gathered.rows.len()) => {
            format!(". {}.", Vec::from_iter(gathered.rows.iter().map(spelt)).join("; "))
        }
        _ => match ["state", "oper", "synchronized", "version"]
            .into_iter()
            .find(|name| table.view.iter().any(|it| it == name))
        {
            Some(column) => {
                format!(": by {column}, {}.", in_words(&counts(&gathered.rows, column, &Selection::default())))
            }
            None => ".".to_owned(),
        },
    };
    if operation.name == CONFIGURATION {
        text += " This searches the text, where a default setting does not appear.";
    }
    text.extend(table.notes.iter().map(|note| format!(" {note}")));
    if !table.incomplete.is_empty() {
        let names: Vec<String> = table.incomplete.iter().map(|it| it.device.clone()).collect();
        text +=
            &format!(" Rows may be missing for {}, which could not be asked or gave no whole answer.", some_of(&names));
    }
    if !table.lacking.is_empty() {
        text += &format!(" There is no such table on {}.", some_of(&table.lacking));
    }
    let mut shown = Vec::from_iter(
        selection.conditions.iter().flat_map(|it| it.split(|c: char| !c.is_alphanumeric() && c != '_').next()),
    );
    shown.extend(["state", "oper", "version", "remote_name", "next_hop", "mac", "address", "line"]);
    // The verifier reads a row's whole reply, so a long table gets fewer findings.
    let mut verified = 0;
    let reported = gathered.rows.iter().take(REPORTED_ROWS).take_while(|entry| {
        let so_far = verified;
        verified += entry.fact.reply_bytes() * QUOTES_TRIED;
        so_far < VERIFIED_BYTES
    });
    let mut observations = Vec::from_iter(reported.flat_map(|entry| quotes(&entry.fact, &shown, spelt(entry) + ".")));
    if observations.is_empty() {
        observations = none_matches(gathered, &shown);
    }
    let (headings, mut rows) = table.cells(&table.view, ToString::to_string);
    let more = rows.split_off(rows.len().min(REPORTED_ROWS)).len();
    let is_blind = matched == 0 && !table.notes.is_empty();
    Told {
        text,
        is_answer: (read > 0 || !gathered.answered.is_empty()) && !is_blind,
        observations,
        table: Some(AnswerTable { headings, rows, more, command: asked.command() }),
    }
}

fn in_words(counts: &[Count]) -> String {
    let value = |it: &Count| it.value.as_ref().map_or("none".to_owned(), ToString::to_string);
    some_of(&Vec::from_iter(counts.iter().map(|it| format!("{} for {}", it.count, value(it)))))
}

/// What shows that each device was read.
fn none_matches(gathered: &Gathered, shown: &[&str]) -> Vec<Observation> {
    let shows = |reading: &Reading| {
        let (node, rows) = (&reading.node, reading.rows());
        let Some(first) = rows.first() else {
            return Vec::from_iter(reading.lacks("rows", format!("{node} lists no rows.")));
        };
        quotes(first, shown, format!("{node} lists {}, this among them.", counted(rows.len(), "row")))
    };
    gathered.readings.iter().take(REPORTED_ROWS).flat_map(shows).collect()
}

/// Ways to back one statement, by the values that were asked about and then by any.
fn quotes(fact: &Fact, shown: &[&str], statement: String) -> Vec<Observation> {
    let names = shown
        .iter()
        .copied()
        .filter(|name| fact.values.contains_key(*name))
        .chain(fact.values.keys().map(String::as_str));
    names.take(QUOTES_TRIED).filter_map(|name| fact.shows(&[name], statement.clone())).collect()
}
