//! Finding the node that has an address, in an inventory too large to ask whole.

use std::collections::HashMap;
use std::net::IpAddr;

use linesman_core::Device;
use linesman_core::symptom::Routing;

use super::survey::discover_across;
use super::{Side, discover_around, infer_links, is_link_local, learn_addresses};
use crate::journey::{Course, follow};
use crate::model::{Depth, Kind, Packet, Position};
use crate::routing::{bgp_peers, read_protocol};
use crate::scene::{Scene, distinct};

/// Nodes asked at a time, so that an early answer spares the rest.
const BATCH: usize = 8;

/// Looks for the node that has `address`, a next hop of `node`.
pub async fn find_owner(scene: &mut Scene<'_>, address: IpAddr, node: &str, interface: Option<&str>) {
    let side = interface.map(|name| Side { node: node.to_owned(), interface: name.to_owned() });
    scene.map.sought.insert((address, node.to_owned()));
    let owners = |scene: &Scene<'_>| {
        distinct(scene.map.owners_in_any_vrf(address).iter().map(|it| &it.node).filter(|it| *it != node)).len()
    };
    if owners(scene) == 0 && !scene.map.is_surveyed {
        learn_addresses(scene, &likely_owners(scene, address)).await;
    }
    if let Some(side) = side.as_ref().filter(|_| owners(scene) == 0 && !scene.map.is_surveyed) {
        discover_across(scene, side).await;
    }
    if owners(scene) > 1 || (owners(scene) == 0 && !scene.map.is_whole()) {
        discover_around(scene, node).await;
    }
    if owners(scene) == 0 && !scene.map.is_surveyed {
        let named = neighbors_named(scene, address, node, interface).await;
        learn_addresses(scene, &named).await;
        for batch in nearest_rows(scene, node, scene.map.ends.contains(&address)).chunks(BATCH) {
            if owners(scene) == 0 && has_room(scene) {
                learn_addresses(scene, batch).await;
            }
        }
    }
    let is_unnumbered =
        |side: &Side| is_link_local(address) || scene.map.port_at(side).is_none_or(|port| port.is_single());
    let in_default_vrf = scene.map.owners(address).len() == scene.map.owners_in_any_vrf(address).len();
    if side.is_some_and(|side| is_unnumbered(&side) && scene.map.is_loose(&side)) && in_default_vrf {
        infer_links(scene, node).await;
    }
}

/// Finds where an address lives, by following the routes to it from any router that has one.
pub async fn find_home(scene: &mut Scene<'_>, address: IpAddr) {
    if scene.map.is_surveyed {
        return;
    }
    scene.map.ends.insert(address);
    learn_addresses(scene, &likely_owners(scene, address)).await;
    let (mut tried, mut strangers) = (Vec::new(), sample(scene).into_iter());
    while !scene.map.has_home(address) && scene.map.owners_in_any_vrf(address).is_empty() {
        let untried = |node: &String| !tried.contains(node) && !scene.map.silent.contains(node);
        // The node with the nearest address is the likeliest to have a route.
        let distance = |node: &String| scene.map.ports_of(node).map(|port| bits(port.address()) ^ bits(address)).min();
        let start = scene
            .map
            .surveyed
            .iter()
            .filter(|node| untried(node) && distance(node).is_some())
            .min_by_key(|node| distance(node));
        if let Some(start) = start.cloned() {
            let course =
                Course::new(Position::sender(&start), Packet::new(Kind::Ping, address, address), Depth::Routes);
            tried
                .extend(Box::pin(follow(scene, &course)).await.iter().flat_map(|branch| branch.nodes()).chain([start]));
            continue;
        }
        let batch: Vec<String> = strangers.by_ref().take(BATCH).collect();
        if batch.is_empty() || !has_room(scene) {
            break;
        }
        learn_addresses(scene, &batch).await;
    }
    let gateway = scene.map.gateways(address).first().map(|port| port.side());
    match gateway.filter(|_| scene.map.owners(address).is_empty()) {
        Some(side) => find_owner(scene, address, &side.node, Some(&side.interface)).await,
        None if scene.map.has_home(address) || scene.map.is_surveyed => {}
        None => {
            let summary = format!(
                "{address} was looked for on {} devices, and their routes do not lead to it.",
                scene.map.surveyed.len()
            );
            let remedy = "Name a router near it with --device, or run `linesman discover` once.".to_owned();
            scene.caveat(None, summary, Some(remedy));
        }
    }
}

fn has_room(scene: &Scene<'_>) -> bool {
    scene.map.surveyed.len() < scene.settings.search_nodes
}

fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped().to_bits(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

/// Those that are dialled at the address, and those that the stored map has on its subnet.
fn likely_owners(scene: &Scene<'_>, address: IpAddr) -> Vec<String> {
    let inventory = scene.bench.inventory();
    let dialled =
        inventory.devices().iter().filter(|row| row.host.parse() == Ok(address)).map(|row| row.node().to_owned());
    let mapped = scene.bench.topology().into_iter().flat_map(|map| match map.owners(address) {
        owners if owners.is_empty() => map.attached(address),
        owners => owners,
    });
    dialled.chain(mapped).filter(|node| inventory.rows_of(node).next().is_some()).take(BATCH).collect()
}

/// The nodes that a router's own neighbours and descriptions name, or whose router ids are dialled.
async fn neighbors_named(scene: &mut Scene<'_>, address: IpAddr, node: &str, interface: Option<&str>) -> Vec<String> {
    let mut seen = bgp_peers(scene, node).await;
    seen.retain(|peer| peer.address("neighbor").or(peer.address("remote_address")) == Some(address));
    for protocol in [Routing::Ospf, Routing::Isis] {
        let neighbors = read_protocol(scene, node, protocol, protocol.as_str()).await.facts();
        seen.extend(neighbors.into_iter().filter(|it| it.text("interface") == interface));
    }
    if let Some(name) = interface {
        seen.extend(scene.interface(&Side { node: node.to_owned(), interface: name.to_owned() }).await);
    }
    let values =
        seen.iter().flat_map(|it| ["remote_name", "system", "router_id", "description"].map(|name| it.text(name)));
    let words: Vec<&str> = values.flatten().flat_map(|text| text.split([' ', ':', ',', '(', ')'])).collect();
    let is_named = |row: &&Device| words.iter().any(|word| row.node().eq_ignore_ascii_case(word) || row.host == *word);
    distinct(scene.bench.inventory().devices().iter().filter(is_named).take(BATCH).map(|row| row.node().to_owned()))
}

/// Inventories are written site by site, so a node's neighbours tend to be at its site, and near it in the list.
fn nearest_rows(scene: &Scene<'_>, node: &str, is_for_a_host: bool) -> Vec<String> {
    let rows = scene.bench.inventory().devices();
    let Some(own) = rows.iter().position(|row| row.node() == node) else { return Vec::new() };
    let mut order: Vec<usize> = (0..rows.len()).collect();
    // Those that were asked count too, so that each search from the same place is not a wider one.
    let by_site = |index: &usize| rows[*index].site != rows[own].site && index.abs_diff(own) > 2 * BATCH;
    order.sort_by_key(|index| (by_site(index), index.abs_diff(own)));
    let limit = scene.settings.survey_nodes;
    order.truncate(2 * limit);
    if is_for_a_host {
        // Entries like the gateway's own are routers too, unless the inventory tells nothing apart.
        let mut alike = 0..BATCH;
        order.retain(|index| kind_of(&rows[*index]) != kind_of(&rows[own]) || alike.next().is_some());
    }
    distinct(order.iter().map(|index| rows[*index].node().to_owned())).into_iter().take(limit).collect()
}

/// What devices that do the same job have in common.
fn kind_of(row: &Device) -> (&str, Option<&str>, String) {
    (&row.platform, row.role.as_deref(), row.node().chars().filter(|c| c.is_alphabetic()).collect())
}

/// Nodes to start a search from: one of each kind of row before a second of any, and the rarest kinds first.
fn sample(scene: &Scene<'_>) -> Vec<String> {
    let mut kinds: HashMap<_, Vec<&Device>> = HashMap::new();
    for row in scene.bench.inventory().devices() {
        kinds.entry(kind_of(row)).or_default().push(row);
    }
    let mut ranked = Vec::new();
    for rows in kinds.values() {
        // Within a kind, from both ends of the list and then ever closer together.
        let turn = |index: usize| if index + 1 == rows.len() { 0 } else { u32::BITS - (index as u32).trailing_zeros() };
        let mut order: Vec<usize> = (0..rows.len()).collect();
        order.sort_by_key(|index| turn(*index));
        ranked.extend(order.into_iter().enumerate().map(|(turn, index)| (turn, rows.len(), rows[index].node())));
    }
    ranked.sort_unstable();
    distinct(ranked.into_iter().take(2 * scene.settings.search_nodes).map(|(.., node)| node.to_owned()))
}
