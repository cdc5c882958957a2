//! One operation's rows from many devices, where the ways in to one box count as one device.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::join_all;
use linesman_core::table::{self, CONFIGURATION, Condition, Narrowing, Values};
use linesman_core::{CitedRow, Collection, Coverage, Device, EvidenceId, Operation, Value};

use super::{Unasked, rates};
use crate::Bench;
use crate::reading::{Fact, Reading};

/// Devices asked at a time.
const BATCH: usize = 64;

#[derive(Default)]
pub(crate) struct Gathered {
    pub rows: Vec<Entry>,
    /// What each device that answered said, before any row was left out.
    pub readings: Vec<Reading>,
    /// The nodes whose whole table was read.
    pub answered: Vec<String>,
    pub incomplete: Vec<Unasked>,
    /// Those of `incomplete` whose platform cannot be asked for it.
    pub unsupported: usize,
    /// Hosts, which are not expected to have the table.
    pub lacking: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub fact: Fact,
    pub values: Values,
    /// The replies of the node's other rows that gave further values.
    pub more_evidence: Vec<EvidenceId>,
}

impl Entry {
    /// A column of the table, or one that every table has.
    pub fn value(&self, name: &str) -> Option<Value> {
        match name {
            "device" => Some(self.fact.node.as_str().into()),
            "kind" => Some(self.fact.kind.as_str().into()),
            "evidence" => Some(self.fact.evidence().to_string().into()),
            _ => self.values.get(name).cloned(),
        }
    }

    pub fn test<T>(&self, condition: &Condition, by: impl FnOnce(&Values) -> T) -> T {
        if condition.columns().all(|name| !table::COMMON.contains(&name)) {
            return by(&self.values);
        }
        by(&condition.columns().filter_map(|name| Some((name.to_owned(), self.value(name)?))).collect())
    }

    pub fn meets(&self, condition: &Condition) -> bool {
        self.test(condition, |values| condition.keeps(|name| values.get(name)))
    }
}

impl Gathered {
    pub fn evidence(&self) -> Vec<EvidenceId> {
        self.readings.iter().flat_map(Reading::evidence).collect()
    }
}

/// The rows of these devices that meet every condition.
pub(crate) async fn gather(
    bench: &dyn Bench,
    operation: &Operation,
    devices: &[&Device],
    conditions: &[Condition],
) -> Gathered {
    let (mut nodes, mut places) = (Vec::<Vec<&Device>>::new(), HashMap::new());
    for device in devices {
        let place = *places.entry(device.node()).or_insert(nodes.len());
        nodes.resize_with(nodes.len().max(place + 1), Vec::new);
        nodes[place].push(device);
    }
    let mut all = Gathered::default();
    for batch in nodes.chunks(BATCH) {
        let reads: Vec<_> = batch.iter().map(|rows| of_node(bench, operation, rows, conditions)).collect();
        for one in join_all(reads).await {
            all.rows.extend(one.rows);
            all.readings.extend(one.readings);
            all.answered.extend(one.answered);
            all.incomplete.extend(one.incomplete);
            all.unsupported += one.unsupported;
            all.lacking.extend(one.lacking);
        }
    }
    all
}

async fn of_node(bench: &dyn Bench, operation: &Operation, chosen: &[&Device], conditions: &[Condition]) -> Gathered {
    let (node, mut gathered) = (chosen[0].node(), Gathered::default());
    let ways_in = Vec::from_iter(bench.inventory().rows_of(node));
    let mut asked = offering(bench, chosen, &operation.name).await;
    if asked.is_empty() && operation.name != CONFIGURATION {
        asked = offering(bench, &ways_in, &operation.name).await;
    }
    let sampled = if asked.is_empty() && operation.name == "rates" {
        rates::sample(bench, &offering(bench, &ways_in, "counters").await, operation).await
    } else {
        None
    };
    let mut reads = Vec::from_iter(sampled.map(|read| (read.device.clone(), Ok(Arc::new(read)))));
    if asked.is_empty() && reads.is_empty() {
        asked = chosen.to_vec();
    }
    // A row may meet a condition only with the values that another way in gives.
    let hints = if asked.len() == 1 { conditions } else { &[] };
    for row in asked {
        reads.push((row.name.clone(), bench.collect_where(&row.name, operation, hints).await));
    }
    let mut unsupported = None;
    for (device, read) in reads {
        let collection = match read {
            Ok(collection) => with_rows(collection),
            Err(halt) => {
                gathered.incomplete.push(Unasked { device, why: halt.to_string() });
                continue;
            }
        };
        let reading = Reading { node: node.to_owned(), collection: Some(collection.clone()) };
        match &collection.coverage {
            Coverage::Unsupported(why) => {
                unsupported = Some(Unasked { device, why: why.clone() });
                continue;
            }
            coverage => {
                let cited = String::from_iter(collection.checks.iter().map(|check| format!(" ({})", check.evidence)));
                let why = coverage.shortfall().filter(|_| !reading.is_switched_off());
                gathered.incomplete.extend(why.map(|why| Unasked { device, why: format!("{why}{cited}") }));
            }
        }
        merge(&mut gathered.rows, &reading);
        gathered.readings.push(reading);
    }
    let narrowing = Narrowing::of(operation);
    gathered.rows.retain_mut(|entry| {
        table::derive(&entry.fact.kind, &mut entry.values);
        narrowing.keeps(|name| entry.values.get(name)) && conditions.iter().all(|it| entry.meets(it))
    });
    match unsupported.filter(|_| gathered.readings.is_empty() && gathered.incomplete.is_empty()) {
        Some(_) if is_host(bench, &ways_in).await => gathered.lacking.push(node.to_owned()),
        Some(unasked) => (gathered.incomplete, gathered.unsupported) = (vec![unasked], 1),
        None if gathered.incomplete.is_empty() => gathered.answered.push(node.to_owned()),
        None => {}
    }
    gathered
}

async fn offering<'a>(bench: &dyn Bench, rows: &[&'a Device], operation: &str) -> Vec<&'a Device> {
    let mut offering = Vec::new();
    for row in rows {
        offering.extend(bench.has_rows(&row.name, operation).await.then_some(*row));
    }
    offering
}

async fn is_host(bench: &dyn Bench, rows: &[&Device]) -> bool {
    offering(bench, rows, "sockets").await.len() == rows.len() && offering(bench, rows, "bgp").await.is_empty()
}

/// No plugin parses a configuration, whose rows are its lines.
fn with_rows(collection: Arc<Collection>) -> Arc<Collection> {
    let has_lines = collection.rows_of("config_line").next().is_some();
    if collection.operation.name != CONFIGURATION || has_lines {
        return collection;
    }
    let mut collection = Arc::unwrap_or_clone(collection);
    let replies = collection.checks.iter().filter(|check| check.outcome.succeeded());
    let lines = replies.flat_map(|check| {
        table::config_lines(&check.output).into_iter().map(|row| CitedRow { evidence: check.evidence, row })
    });
    collection.rows = lines.collect();
    collection.coverage = collection.coverage_as_text();
    Arc::new(collection)
}

/// Adds the rows of a further way in. One that is about the same thing as an earlier row only fills its gaps.
fn merge(rows: &mut Vec<Entry>, reading: &Reading) {
    let key = |fact: &Fact| {
        let schema = table::schema_of_kind(&fact.kind).filter(|schema| !schema.is_ordered())?;
        Some((schema.kind, schema.key(&fact.values)))
    };
    let earlier: HashMap<_, usize> =
        rows.iter().enumerate().filter_map(|(at, entry)| Some((key(&entry.fact)?, at))).collect();
    for fact in reading.rows() {
        let Some(&at) = (!earlier.is_empty()).then(|| earlier.get(&key(&fact)?)).flatten() else {
            rows.push(Entry { values: fact.values.clone(), fact, more_evidence: Vec::new() });
            continue;
        };
        let (entry, known) = (&mut rows[at], |entry: &Entry| entry.values.len());
        let before = known(entry);
        fact.values.iter().for_each(|(name, value)| _ = entry.values.entry(name.clone()).or_insert(value.clone()));
        entry.more_evidence.extend((known(entry) > before).then(|| fact.evidence()));
    }
}
