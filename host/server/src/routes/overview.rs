//! What needs attention, and the network with its state. Neither reads a device.

use std::collections::HashSet;

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use linesman_alerts::Alert;
use linesman_change::Change;
use linesman_core::assertion::Standing;
use linesman_core::change::ChangeStatus;
use linesman_core::{Link, LinkEnd};
use linesman_investigate::topology::{Cable, CableEnd};
use linesman_investigate::{CaseSummary, maps};
use linesman_state::Spell;
use schemars::JsonSchema;
use serde::Serialize;
use tokio::task::spawn_blocking;

use super::changes::{as_seen, is_visible};
use super::{Answer, Route, Site};
use crate::Permission::Read;
use crate::situation::health::{Vital, vitals};
use crate::situation::{Fault, Node, Situation};
use crate::{Caller, Owner, Problem};

const LISTED: usize = 20;

#[derive(Serialize, JsonSchema)]
struct Overview {
    /// The assertions that failed, or could not be checked, when they last were.
    assertions: Few<Spell>,
    assertions_passing: usize,
    assertions_failing: usize,
    /// Those found in the last day, or whose alerts still fire.
    faults: Few<Fault>,
    open_cases: Few<CaseSummary>,
    firing: Few<Alert>,
    /// Those that wait for a person.
    changes: Few<Change>,
    out_of_reach: Few<Node>,
    devices: usize,
    /// How many of them are in none of the newest records, so that their reach is not known.
    uncontacted: usize,
    /// Absent for a caller who is limited to groups.
    health: Option<Vec<Vital>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "FewOf{T}")]
struct Few<T> {
    items: Vec<T>,
    total: usize,
}

#[derive(Serialize, JsonSchema)]
struct Network {
    nodes: Vec<Node>,
    /// From the map and from the inventory's links.
    links: Vec<Cable>,
    /// Absent if there is no map.
    mapped_at: Option<Timestamp>,
    /// The addresses that the map has of each node.
    addresses: std::collections::BTreeMap<String, Vec<String>>,
}

pub(super) fn routes() -> Vec<Route> {
    let routes = [
        Route::get("/overview", Read, "What needs attention", overview).answers::<Overview>(),
        Route::get("/network", Read, "Every node with its state, and the links", network).answers::<Network>(),
    ];
    routes.map(Route::within_groups).into()
}

fn few<T>(all: impl IntoIterator<Item = T>) -> Few<T> {
    let mut all = all.into_iter().fuse();
    let items = Vec::from_iter(all.by_ref().take(LISTED));
    Few { total: items.len() + all.count(), items }
}

async fn overview(State(owner): Site, caller: Caller) -> Answer<Overview> {
    let health = if caller.has_whole_site() { Some(vitals(&owner, &caller).await?) } else { None };
    spawn_blocking(move || {
        let Situation { nodes, cases, faults, firing, mut assertions } = Situation::of(&owner, &caller)?;
        let waits = |it: &Change| it.status.is_open() || it.status == ChangeStatus::Applying || it.locks_device;
        let changes = owner.changes.list()?.into_iter().rev().filter(|it| waits(it) && is_visible(&owner, &caller, it));
        assertions.sort_by_key(|spell| std::cmp::Reverse(spell.judgement.result));
        Ok(Json(Overview {
            assertions_passing: assertions.extract_if(.., |spell| spell.judgement.result == Standing::Pass).count(),
            assertions_failing: assertions.iter().filter(|spell| spell.judgement.result == Standing::Fail).count(),
            assertions: few(assertions),
            faults: few(faults),
            open_cases: few(cases.into_iter().filter(|case| !case.status.is_finished())),
            firing: few(firing),
            changes: few(changes.map(|change| as_seen(&caller, change))),
            devices: nodes.len(),
            uncontacted: nodes.iter().filter(|node| node.contact.is_none()).count(),
            out_of_reach: few(nodes
                .into_iter()
                .filter(|node| node.contact.as_ref().is_some_and(|it| it.failure.is_some()))),
            health,
        }))
    })
    .await?
}

async fn network(State(owner): Site, caller: Caller) -> Answer<Network> {
    spawn_blocking(move || network_of(&owner, &caller).map(Json)).await?
}

fn network_of(owner: &Owner, caller: &Caller) -> Result<Network, Problem> {
    let (nodes, inventory) = (Situation::of(owner, caller)?.nodes, &owner.site.inventory);
    let names = HashSet::<&str>::from_iter(nodes.iter().map(|node| node.name.as_str()));
    let map = maps::load(&owner.store)?.map(|map| map.only(|node| names.contains(node)));
    let mut links = map.as_ref().map(|map| map.links.clone()).unwrap_or_default();
    let pair =
        |Cable { a, b, .. }: &Cable| (a.device.clone().min(b.device.clone()), a.device.clone().max(b.device.clone()));
    let mapped = HashSet::<_>::from_iter(links.iter().map(pair));
    let end = |LinkEnd { device, interface }: &LinkEnd| {
        let node = inventory.row_or_node(device).ok()?.node();
        names.contains(node).then(|| CableEnd { device: node.to_owned(), interface: interface.clone(), lag: None })
    };
    let cable =
        |Link { a, b }: &Link| Some(Cable { a: end(a)?, b: end(b)?, evidence: Vec::new(), inferred_from: None });
    links.extend(inventory.links().iter().filter_map(cable).filter(|cable| !mapped.contains(&pair(cable))));
    let addresses = map.iter().flat_map(|map| &map.devices);
    let addresses =
        addresses.map(|it| (it.name.clone(), it.addresses.iter().map(|own| own.address.addr().to_string()).collect()));
    Ok(Network { addresses: addresses.collect(), mapped_at: map.as_ref().map(|map| map.discovered_at), nodes, links })
}
