//! Reading devices that may not know every form of a command, and may have several VRFs.

use std::sync::Arc;

use linesman_core::{Collection, Operation, Outcome};

use crate::reading::{Fact, Reading};
use crate::scene::{Ask, Scene, distinct};

pub const DEFAULT_VRF: &str = "default";

impl Scene<'_> {
    pub async fn read_widening(&mut self, node: &str, forms: &[Operation], reason: &str) -> Reading {
        let nothing = Reading { node: node.to_owned(), collection: None };
        self.read_all_widening(&[node.to_owned()], forms, reason).await.pop().unwrap_or(nothing)
    }

    /// Tries each form in turn on the nodes that spoke, but gave no use of the one before.
    pub async fn read_all_widening(&mut self, nodes: &[String], forms: &[Operation], reason: &str) -> Vec<Reading> {
        let mut readings: Vec<_> = nodes.iter().map(|node| Reading { node: node.clone(), collection: None }).collect();
        let mut pending: Vec<usize> = (0..nodes.len()).collect();
        for form in forms {
            let asks = pending.iter().map(|&index| Ask::new(&nodes[index], form.clone())).collect();
            let answers = self.ask_all(asks, reason).await;
            for (&index, answer) in pending.iter().zip(answers) {
                if answer.has_answer() || !readings[index].has_answer() {
                    readings[index] = answer;
                }
            }
            pending.retain(|&index| {
                let reading = &readings[index];
                !is_silent(reading) && !reading.is_complete() && by_vrf(reading).is_empty()
            });
        }
        readings
    }
}

/// Whether asking again in other words would be of no use.
pub fn is_silent(reading: &Reading) -> bool {
    let spoke = |outcome: Outcome| {
        outcome.succeeded() || matches!(outcome, Outcome::Rejected | Outcome::Refused | Outcome::Unclear)
    };
    let is_mute = |it: &Collection| !it.checks.is_empty() && !it.checks.iter().any(|check| spoke(check.outcome));
    reading.collection.as_deref().is_none_or(is_mute)
}

/// Why a reading is not whole.
pub fn shortfall(reading: &Reading) -> String {
    let why = reading.collection.as_ref().and_then(|collection| collection.coverage.shortfall());
    why.unwrap_or("it could not be reached, or the case's budget was spent").to_owned()
}

/// The reading with the rows of one VRF alone, as if that were the default one.
pub fn within(reading: &Reading, vrf: &str) -> Reading {
    let narrowed = reading.collection.as_deref().map(|whole| {
        let mut collection = whole.clone();
        collection.rows.retain(|cited| vrf_of(whole, &cited.row) == vrf);
        collection.rows.iter_mut().for_each(|cited| drop(cited.row.values.remove("vrf")));
        Arc::new(collection)
    });
    Reading { node: reading.node.clone(), collection: narrowed }
}

/// Every row, with its VRF.
pub fn by_vrf(reading: &Reading) -> Vec<(String, Fact)> {
    let Some(collection) = reading.collection.as_deref() else { return Vec::new() };
    let vrfs = distinct(collection.rows.iter().map(|cited| vrf_of(collection, &cited.row)));
    let facts = |vrf: String| within(reading, &vrf).facts().into_iter().map(move |fact| (vrf.clone(), fact));
    vrfs.into_iter().flat_map(facts).collect()
}

fn vrf_of(collection: &Collection, row: &linesman_core::Row) -> String {
    let asked = || collection.operation.arguments.get("vrf").map(ToString::to_string);
    row.text("vrf").map(str::to_owned).or_else(asked).unwrap_or_else(|| DEFAULT_VRF.to_owned())
}

pub fn in_vrf(operation: Operation, vrf: &str) -> Operation {
    if vrf == DEFAULT_VRF { operation } else { operation.with("vrf", vrf) }
}

/// The nodes in growing batches, so that an early answer spares the rest.
pub fn batches(nodes: Vec<String>, first: usize) -> Vec<Vec<String>> {
    const LARGEST: usize = 32;
    let (mut batches, mut rest, mut size) = (Vec::new(), &nodes[..], first.max(1));
    while !rest.is_empty() {
        let (batch, later) = rest.split_at(size.min(rest.len()));
        batches.push(batch.to_vec());
        (rest, size) = (later, (2 * size).min(LARGEST));
    }
    batches
}
