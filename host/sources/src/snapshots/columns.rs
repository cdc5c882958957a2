//! Rows as they are stored: column by column, with each distinct value once, so that a query builds only those it keeps.

use std::collections::{BTreeMap, HashMap};

use linesman_core::{CitedRow, EvidenceId, Row, Value};
use serde::{Deserialize, Serialize};

const KIND: &str = "#kind";
/// The place of the row's reply among those of its table.
const REPLY: &str = "#reply";

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Columns {
    count: usize,
    columns: BTreeMap<String, Column>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Column {
    /// Apart from the other values, since it is most of a table and is read faster so.
    texts: Vec<String>,
    others: Vec<Value>,
    /// Runs of rows: how many, and their value. 0 is none, `n` the nth of `texts`, and `-n` the nth of `others`.
    /// Absent when row n has the nth text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    runs: Option<Vec<i32>>,
}

/// Ready to be read row by row.
#[derive(Debug, Default)]
pub(super) struct Unpacked {
    pub count: usize,
    columns: Vec<(String, Vec<Value>, Vec<u32>)>,
}

impl Columns {
    pub fn pack(rows: &[CitedRow], replies: &[EvidenceId]) -> Self {
        let names = std::collections::BTreeSet::from_iter(rows.iter().flat_map(|it| it.row.values.keys()));
        let of = |value: &dyn Fn(&CitedRow) -> Option<Value>| Column::pack(rows.iter().map(value));
        let mut columns = BTreeMap::from_iter(
            names.into_iter().map(|name| (name.clone(), of(&|it| it.row.values.get(name).cloned()))),
        );
        columns.insert(KIND.to_owned(), of(&|it| Some(it.row.kind.as_str().into())));
        let reply =
            |it: &CitedRow| replies.iter().position(|id| *id == it.evidence).map(|at| Value::Integer(at as i64));
        columns.insert(REPLY.to_owned(), of(&reply));
        Self { count: rows.len(), columns }
    }

    pub fn unpack(self) -> Unpacked {
        let unpack = |(name, Column { texts, others, runs }): (String, Column)| {
            let first_other = texts.len() as u32;
            let place = |code: i32| if code < 0 { first_other + code.unsigned_abs() } else { code as u32 };
            let places = match runs {
                Some(runs) => {
                    let runs = runs.as_chunks().0.iter();
                    runs.flat_map(|&[length, code]| std::iter::repeat_n(place(code), length as usize)).collect()
                }
                None => (1..=first_other).collect(),
            };
            (name, texts.into_iter().map(Value::Text).chain(others).collect(), places)
        };
        Unpacked { count: self.count, columns: self.columns.into_iter().map(unpack).collect() }
    }
}

impl Column {
    fn pack(values: impl Iterator<Item = Option<Value>>) -> Self {
        let (mut column, mut codes, mut known) = (Self::default(), Vec::new(), HashMap::new());
        for value in values {
            let Some(value) = value else {
                codes.push(0);
                continue;
            };
            codes.push(*known.entry(format!("{value:?}")).or_insert_with(|| match value {
                Value::Text(text) => (column.texts.push(text), column.texts.len() as i32).1,
                other => (column.others.push(other), -(column.others.len() as i32)).1,
            }));
        }
        let runs = codes.chunk_by(|a, b| a == b).flat_map(|run| [run.len() as i32, run[0]]);
        column.runs = (column.texts.len() != codes.len()).then(|| runs.collect());
        column
    }
}

impl Unpacked {
    pub fn value(&self, row: usize, name: &str) -> Option<&Value> {
        let (_, values, places) = self.columns.iter().find(|(own, ..)| own == name)?;
        values.get((*places.get(row)? as usize).checked_sub(1)?)
    }

    pub fn rows(&self, replies: &[EvidenceId], keeps: impl Fn(usize) -> bool) -> Vec<CitedRow> {
        let build = |row: usize| {
            let Value::Integer(reply) = self.value(row, REPLY)? else { return None };
            let own = self.columns.iter().filter(|(name, ..)| !name.starts_with('#'));
            let values = own.filter_map(|(name, ..)| Some((name.clone(), self.value(row, name)?.clone()))).collect();
            let row =
                Row { kind: self.value(row, KIND)?.to_string(), values, span: 0..0, value_spans: BTreeMap::new() };
            Some(CitedRow { evidence: *replies.get(*reply as usize)?, row })
        };
        (0..self.count).filter(|row| keeps(*row)).filter_map(build).collect()
    }
}

#[test]
fn rows_come_back_as_they_were() {
    let (mut random, replies) = (fastrand::Rng::with_seed(7), [EvidenceId(4), EvidenceId(9)]);
    let values =
        [Value::from("1"), 1.into(), true.into(), Value::Number(1.5), Value::List(vec!["a".into()]), "".into()];
    for count in 0..40 {
        let row = |at: usize| {
            let some =
                ["a", "b"].into_iter().filter_map(|name| Some((name.into(), values.get(random.usize(..8))?.clone())));
            let values = some.chain([("own".to_owned(), at.to_string().into())]).collect();
            let row = Row { kind: format!("kind{}", at % 2), values, span: 0..0, value_spans: BTreeMap::new() };
            CitedRow { evidence: replies[at / 7 % 2], row }
        };
        let rows = Vec::from_iter((0..count).map(row));
        let stored = serde_json::to_string(&Columns::pack(&rows, &replies)).unwrap();
        assert_eq!(serde_json::from_str::<Columns>(&stored).unwrap().unpack().rows(&replies, |_| true), rows);
    }
}
