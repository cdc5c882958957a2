//! One operation on many devices, as one table.

use std::collections::BTreeMap;

use futures::future::join_all;
use linesman_core::text::counted;
use linesman_core::{Coverage, EvidenceId, Operation, Value};
use serde::{Deserialize, Serialize};

use super::reads::by_vrf;
use super::{Told, Unasked, some_of};
use crate::reading::Reading;
use crate::{Bench, Freshness, Observation};

/// Devices asked at a time.
const BATCH: usize = 64;
/// Every row cites its evidence. Only this many devices get a finding as well.
const MAX_FINDINGS: usize = 50;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Table {
    pub rows: Vec<TableRow>,
    /// The devices whose rows may be missing.
    pub incomplete: Vec<Unasked>,
    /// Whether any device's platform has the operation.
    pub supported: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TableRow {
    pub device: String,
    pub kind: String,
    pub values: BTreeMap<String, Value>,
    pub evidence: EvidenceId,
}

pub(super) async fn collect(bench: &dyn Bench, operation: &Operation, selectors: &[String]) -> (Told, Table) {
    let devices = bench.inventory().select(selectors).unwrap_or_default();
    let devices: Vec<String> = devices.into_iter().map(|device| device.name.clone()).collect();
    let (mut table, mut observations) = (Table::default(), Vec::new());
    for batch in devices.chunks(BATCH) {
        let reads: Vec<_> =
            batch.iter().map(|device| bench.collect(device, operation, "to collect it", Freshness::Reuse)).collect();
        for (device, read) in batch.iter().zip(join_all(reads).await) {
            let collection = match read {
                Ok(collection) => collection,
                Err(halt) => {
                    table.supported = true;
                    table.incomplete.push(Unasked { device: device.clone(), why: halt.to_string() });
                    continue;
                }
            };
            table.supported |= !matches!(collection.coverage, Coverage::Unsupported(_));
            if let Some(why) = collection.coverage.shortfall() {
                let cited = collection.checks.iter().map(|check| format!(" ({})", check.evidence));
                table
                    .incomplete
                    .push(Unasked { device: device.clone(), why: format!("{why}{}", String::from_iter(cited)) });
            }
            table.rows.extend(collection.rows.iter().map(|cited| TableRow {
                device: device.clone(),
                kind: cited.row.kind.clone(),
                values: cited.row.values.clone(),
                evidence: cited.evidence,
            }));
            if observations.len() < MAX_FINDINGS {
                observations.extend(first_row(&Reading { node: device.clone(), collection: Some(collection) }));
            }
        }
    }
    let mut text =
        format!("{} gave {} of `{operation}`.", counted(devices.len(), "device"), counted(table.rows.len(), "row"));
    if !table.incomplete.is_empty() {
        let names: Vec<String> = table.incomplete.iter().map(|it| it.device.clone()).collect();
        text += &format!(" Rows may be missing for {}.", some_of(&names));
    }
    (Told { text, is_answer: !observations.is_empty(), observations }, table)
}

fn first_row(reading: &Reading) -> Option<Observation> {
    let facts = by_vrf(reading);
    let statement = format!("{} lists {}, this among them.", reading.node, counted(facts.len(), "row"));
    facts.first()?.1.shows(&["state", "oper", "version", "remote_name", "next_hop", "mac", "address"], statement)
}
