//! The latest changes that a device's snapshots show.

use std::cmp::Reverse;

use jiff::Timestamp;
use linesman_core::{Device, Halt};
use schemars::JsonSchema;
use serde::Serialize;

use super::compare::{Difference, compare};
use super::unusable;
use crate::Sources;

const MOST_REVISIONS: usize = 30;
const MOST_DIFFERENCES: usize = 50;

#[derive(Debug, Serialize, JsonSchema)]
pub struct History {
    /// When its first and its latest snapshot were taken. Absent if it has none.
    pub seen: Option<[Timestamp; 2]>,
    /// Newest first.
    pub revisions: Vec<Revision>,
    /// Whether there are older ones.
    pub has_more: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Revision {
    pub table: String,
    /// It changed between these two.
    pub between: [Timestamp; 2],
    /// Empty if the table's text is erased.
    pub differences: Vec<Difference>,
    /// How many further differences there are.
    pub more: usize,
}

impl Sources {
    /// Of the rows of one node. It reads no device.
    pub fn history(&self, rows: &[&Device]) -> Result<History, Halt> {
        let (hub, mut times, mut steps) = (&self.0, Vec::new(), Vec::new());
        for row in rows {
            for part in hub.latest(&row.name).map_err(unusable)?.into_keys() {
                let mut versions = hub.versions(&row.name, &part).map_err(unusable)?;
                versions.retain(|version| version.is_whole);
                times.extend(versions.iter().flat_map(|version| [version.since, version.until]));
                let changed = versions.windows(2).filter(|pair| pair[0].digest != pair[1].digest);
                steps.extend(changed.map(|pair| (*row, part.clone(), pair[0].clone(), pair[1].clone())));
            }
        }
        steps.sort_by_key(|(.., after)| Reverse(after.number));
        let (mut revisions, mut steps) = (Vec::new(), steps.into_iter());
        while revisions.len() < MOST_REVISIONS
            && let Some((row, table, before, after)) = steps.next()
        {
            let open = |version| hub.open(&row.name, &table, version).map_err(unusable);
            let found = open(&before)?
                .zip(open(&after)?)
                .map(|(old, new)| compare(row.node(), &row.name, &table, &old, &new).0);
            if found.as_ref().is_none_or(|differences| !differences.is_empty()) {
                let mut differences = found.unwrap_or_default();
                let more = differences.drain(differences.len().min(MOST_DIFFERENCES)..).count();
                revisions.push(Revision { table, between: [before.until, after.since], differences, more });
            }
        }
        let seen = times.iter().min().zip(times.iter().max()).map(|(first, last)| [*first, *last]);
        Ok(History { seen, revisions, has_more: steps.next().is_some() })
    }
}
