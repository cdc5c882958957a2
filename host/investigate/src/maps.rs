//! Making the site's map, and keeping it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use linesman_core::{Collection, Halt, Inventory, Network, Operation, Request};
use linesman_playbooks::topology::{self, MappedDevice, Topology};
use linesman_playbooks::{Bench, Freshness};
use linesman_store::{Origin, Sealed, Store, Table};

use crate::CaseError;

const TABLE: Table<Topology, Sealed> = Table::new("map", topology::FORMAT as u8);
const KEY: &str = "latest";
/// Devices read at once, each a command at a time. It leaves most of the site's sessions to cases.
const AT_ONCE: usize = 8;

/// Absent until a discovery has ended, once a reply that it cites has aged out, and after any erasure on request.
pub fn load(store: &Store) -> Result<Option<Topology>, CaseError> {
    Ok(store.load(TABLE, KEY)?)
}

/// Reads the chosen devices, or all, and stores the map. The others keep what an earlier discovery found.
pub async fn discover(
    store: &Store,
    network: Arc<dyn Network>,
    selectors: &[String],
    request: Request,
    progress: impl Fn(&MappedDevice),
) -> Result<Topology, CaseError> {
    discover_on(store, &SiteBench { network, request }, selectors, progress).await
}

/// The same, from whatever the bench reads.
pub async fn discover_on(
    store: &Store,
    bench: &dyn Bench,
    selectors: &[String],
    progress: impl Fn(&MappedDevice),
) -> Result<Topology, CaseError> {
    let inventory = bench.inventory();
    let mut before = by_name(load(store)?);
    let chosen = nodes_of(inventory.select_or_all(selectors)?);
    let surveys: Vec<_> = chosen.iter().map(|node| topology::survey(bench, node, before.remove(node))).collect();
    let (mut surveys, mut read) = (stream::iter(surveys).buffer_unordered(AT_ONCE), Vec::new());
    while let Some(device) = surveys.next().await {
        progress(&device);
        read.push(device);
    }
    // Another discovery may have ended meanwhile.
    let mut known = by_name(load(store)?);
    known.extend(read.into_iter().map(|device| (device.name.clone(), device)));
    let devices = nodes_of(inventory.devices()).iter().filter_map(|node| known.remove(node)).collect();
    let map = Topology::assemble(inventory, devices);
    // Host names and the reasons for gaps cite nothing.
    let origins = [Origin::cited_in(&serde_json::to_value(&map)?), vec![Origin::Anything]].concat();
    store.seal(TABLE, KEY, &map, &origins).await?;
    Ok(map)
}

fn by_name(map: Option<Topology>) -> HashMap<String, MappedDevice> {
    map.into_iter().flat_map(|map| map.devices).map(|device| (device.name.clone(), device)).collect()
}

fn nodes_of<'a>(rows: impl IntoIterator<Item = &'a linesman_core::Device>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    rows.into_iter().map(|row| row.node().to_owned()).filter(|node| seen.insert(node.clone())).collect()
}

/// The whole inventory, with no case's scope or budget.
struct SiteBench {
    network: Arc<dyn Network>,
    request: Request,
}

#[async_trait]
impl Bench for SiteBench {
    fn inventory(&self) -> &Inventory {
        self.network.inventory()
    }

    async fn has_rows(&self, device: &str, operation: &str) -> bool {
        gives_rows(&*self.network, device, operation).await
    }

    async fn collect(
        &self,
        device: &str,
        operation: &Operation,
        _: &str,
        _: Freshness,
    ) -> Result<Arc<Collection>, Halt> {
        self.network.collect(device, operation, &self.request).await.map(Arc::new)
    }

    async fn pause(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

pub(crate) async fn gives_rows(network: &dyn Network, device: &str, operation: &str) -> bool {
    network.platform(device).await.is_ok_and(|platform| platform.parsed_operations.iter().any(|name| name == operation))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_opens() {
        let first = r#"{"format":1,"discovered_at":"2026-01-05T10:00:00Z","unknown_neighbors":[],
            "devices":[{"name":"a","addresses":[{"interface":"Vlan1","vrf":"default","address":"10.0.0.1/24","evidence":"ev-2"}]}],
            "links":[{"a":{"device":"a","interface":"Gi1","lag":"Po1"},"b":{"device":"b"},"evidence":["ev-1"]}]}"#;
        let map: Topology = serde_json::from_str(first).unwrap();
        assert_eq!(map.owners([10, 0, 0, 1].into()), ["a"]);
        assert_eq!(map.between("b", "a"), ["b", "a"]);
    }
}
