//! Snapshots with a name, which stay until they are removed.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use linesman_core::table::{kept_operations, no_such};
use linesman_core::{Device, Halt, Inventory, Request};
use linesman_store::{StoreError, Table};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::compare::{Difference, compare};
use super::history::key;
use super::{Snapshot, Taken, unusable};
use crate::Sources;
use crate::hub::Hub;

const BASELINES: Table<Baseline> = Table::new("baselines", 1);
/// Someone is waiting, so more are read at once than on a schedule. The site's limits still apply.
const AT_ONCE: usize = 16;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Baseline {
    pub name: String,
    pub taken_at: Timestamp,
    pub taken_by: String,
    /// For each inventory row, the number of the version of each table. A row that did not answer has none.
    pub versions: BTreeMap<String, BTreeMap<String, u64>>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    pub differences: Vec<Difference>,
    pub not_compared: Vec<NotCompared>,
    /// How many tables were compared whole.
    pub compared: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct NotCompared {
    pub device: String,
    /// Absent for a whole device.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    pub why: String,
    /// Whether the baseline holds it, so that a difference may have been missed.
    pub is_held: bool,
}

impl Comparison {
    pub fn is_clean(&self) -> bool {
        self.differences.is_empty() && self.compared > 0 && self.not_compared.iter().all(|it| !it.is_held)
    }
}

impl Baseline {
    fn of(name: &str, taken: &[Taken], request: &Request) -> Self {
        let numbers = |it: &Taken| it.parts.iter().map(|part| (part.name.clone(), part.number)).collect();
        Self {
            name: name.to_owned(),
            taken_at: Timestamp::now(),
            taken_by: request.requester.clone(),
            versions: taken.iter().map(|it| (it.row.clone(), numbers(it))).collect(),
        }
    }
}

impl Sources {
    pub fn baselines(&self) -> Result<Vec<Baseline>, StoreError> {
        let mut all = self.0.store.values(BASELINES, "")?;
        all.sort_by_key(|baseline| baseline.taken_at);
        Ok(all)
    }

    /// The inner error says that there is none of that name.
    pub fn baseline(&self, name: &str) -> Result<Result<Baseline, String>, StoreError> {
        if let Some(baseline) = self.0.store.load(BASELINES, &name.to_lowercase())? {
            return Ok(Ok(baseline));
        }
        let all = self.baselines()?;
        Ok(Err(no_such("there is no baseline", name, all.iter().map(|it| it.name.as_str()))))
    }

    pub async fn remove_baseline(&self, name: &str) -> Result<(), StoreError> {
        self.0.store.remove(BASELINES, &name.to_lowercase()).await
    }

    /// Takes the place of one with the same name. Nothing is stored if no device answers.
    pub async fn take_baseline(&self, name: &str, rows: &[&Device], request: &Request) -> Result<Vec<Snapshot>, Halt> {
        let mut taken = self.0.take_many(rows, request).await?;
        if taken.iter().any(|it| !it.parts.is_empty()) {
            let baseline = Baseline::of(name, &taken, request);
            self.0.store.put(BASELINES, &name.to_lowercase(), &baseline).await.map_err(unusable)?;
        }
        taken.sort_by(|a, b| a.node.cmp(&b.node));
        Ok(taken.chunk_by(|a, b| a.node == b.node).map(Snapshot::of).collect())
    }

    /// With no `later` one, the devices are read now. Only those that `visible` has are compared.
    pub async fn compare_baseline(
        &self,
        baseline: &Baseline,
        later: Option<Baseline>,
        visible: &Inventory,
        request: &Request,
    ) -> Result<Comparison, Halt> {
        let (hub, mut comparison) = (&self.0, Comparison::default());
        let mut failures = BTreeMap::new();
        let later = match later {
            Some(later) => later,
            None => {
                let rows = Vec::from_iter(baseline.versions.keys().filter_map(|row| visible.get(row)));
                let taken = hub.take_many(&rows, request).await?;
                failures.extend(taken.iter().filter_map(|it| Some((it.row.clone(), it.failure.clone()?))));
                Baseline::of("now", &taken, request)
            }
        };
        let sees_all = visible.devices().len() == hub.site.inventory.devices().len();
        let rows = baseline.versions.keys().chain(visible.devices().iter().map(|row| &row.name));
        for row in BTreeSet::from_iter(rows.filter(|row| sees_all || visible.get(row).is_some())) {
            let node = visible.get(row).map_or(row.as_str(), Device::node);
            let [held, again] = [baseline, &later].map(|it| it.versions.get(row).filter(|parts| !parts.is_empty()));
            let mut skip = |why: String, is_held| {
                comparison.not_compared.push(NotCompared { device: row.clone(), table: None, why, is_held });
            };
            match (held, again) {
                (None, _) if baseline.versions.contains_key(row) => {
                    skip("it gave nothing for the baseline".into(), false)
                }
                (None, _) => skip("it is not in the baseline".into(), false),
                (Some(_), None) if visible.get(row).is_none() => skip("it has left the inventory".into(), true),
                (Some(_), None) => skip(failures.remove(row).unwrap_or(format!("it is not in {}", later.name)), true),
                (Some(held), Some(again)) => {
                    let ends = Ends { node, row, held, again, failure: failures.get(row) };
                    hub.compare_row(&ends, &mut comparison).map_err(unusable)?;
                }
            }
        }
        Ok(comparison)
    }
}

struct Ends<'a> {
    node: &'a str,
    row: &'a str,
    held: &'a BTreeMap<String, u64>,
    again: &'a BTreeMap<String, u64>,
    failure: Option<&'a String>,
}

impl Hub {
    /// The keys of the versions that baselines hold.
    pub(super) fn pinned(&self) -> Result<HashSet<String>, StoreError> {
        let rows = self.store.values(BASELINES, "")?.into_iter().flat_map(|baseline| baseline.versions);
        Ok(rows
            .flat_map(|(row, parts)| parts.into_iter().map(move |(part, number)| key(&row, &part, number)))
            .collect())
    }

    async fn take_many(&self, rows: &[&Device], request: &Request) -> Result<Vec<Taken>, Halt> {
        let tables = kept_operations();
        let takes = Vec::from_iter(rows.iter().map(|row| self.take(row, &tables, &[], request)));
        stream::iter(takes).buffered(AT_ONCE).try_collect().await
    }

    fn compare_row(&self, ends: &Ends<'_>, comparison: &mut Comparison) -> Result<(), StoreError> {
        let Ends { node, row, held, again, failure } = *ends;
        for part in BTreeSet::from_iter(held.keys().chain(again.keys())) {
            let mut skip = |why: String, is_held| {
                comparison.not_compared.push(NotCompared {
                    device: row.into(),
                    table: Some(part.clone()),
                    why,
                    is_held,
                });
            };
            let version =
                |parts: &BTreeMap<String, u64>| parts.get(part).map(|it| self.version(row, part, *it)).transpose();
            let (before, after) = match (version(held)?.flatten(), version(again)?.flatten()) {
                (Some(before), Some(after)) if before.is_whole && before.digest == after.digest => {
                    comparison.compared += 1;
                    continue;
                }
                (Some(before), Some(after)) => (before, after),
                (Some(before), None) => {
                    skip(failure.cloned().unwrap_or_else(|| "it was not read again".to_owned()), before.is_whole);
                    continue;
                }
                (None, _) => {
                    skip("the baseline does not hold it".to_owned(), held.contains_key(part));
                    continue;
                }
            };
            let Some((old, new)) = self.open(row, part, &before)?.zip(self.open(row, part, &after)?) else {
                skip("it may differ, and its evidence is erased".to_owned(), before.is_whole);
                continue;
            };
            let (differences, doubts) = compare(node, row, part, &old, &new);
            doubts.into_iter().for_each(|why| skip(why, false));
            let had_rows = before.is_whole || (!old.rows().is_empty() && new.rows().is_empty());
            match [&new, &old].into_iter().find(|it| !it.is_whole()) {
                Some(part) => skip(part.coverage().shortfall().unwrap_or_default().to_owned(), had_rows),
                None => comparison.compared += 1,
            }
            comparison.differences.extend(differences);
        }
        Ok(())
    }
}
