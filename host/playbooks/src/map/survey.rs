//! Asking nodes for their addresses and cables.

use ipnet::IpNet;
use linesman_core::{Device, Inventory, LinkEnd};

use super::{Link, Port, Side};
use crate::reading::Fact;
use crate::scene::{Scene, distinct};
use crate::topology::{Names, neighbor_in};

/// Maps a small inventory whole, and of a large one the `seeds` and what is cabled to them.
pub async fn survey(scene: &mut Scene<'_>, seeds: &[String]) {
    let inventory = scene.bench.inventory();
    let side = |end: &LinkEnd| {
        Some(Side {
            node: inventory.row_or_node(&end.device).ok()?.node().to_owned(),
            interface: end.interface.clone()?,
        })
    };
    let cables = inventory.links().iter().filter_map(|link| Some(Link { near: side(&link.a)?, far: side(&link.b)? }));
    scene.map.cables = cables.collect();

    let (all, limit) = (scene.all_nodes(), scene.settings.survey_nodes);
    if all.len() <= limit {
        return learn_addresses(scene, &all).await;
    }
    let mut nodes: Vec<String> = seeds.iter().take(limit).cloned().collect();
    let mut next = 0;
    while next < nodes.len() && nodes.len() < limit {
        let beside = scene.map.cables_of(&nodes[next]).into_iter().map(|cable| cable.far.node);
        nodes = distinct(nodes.into_iter().chain(beside));
        next += 1;
    }
    nodes.truncate(limit);
    learn_addresses(scene, &nodes).await;
}

pub async fn learn_addresses(scene: &mut Scene<'_>, nodes: &[String]) {
    let nodes = distinct(nodes.iter().filter(|node| !scene.map.surveyed.contains(node)).cloned());
    if nodes.is_empty() {
        return;
    }
    let inventory = scene.bench.inventory();
    for reading in scene.read_all(&nodes, "addresses", "to learn which device has which address").await {
        let node = reading.node.clone();
        for row in inventory.rows_of(&node) {
            if scene.runs_routing(&row.name).await {
                scene.map.routers.insert(node.clone());
            }
        }
        if scene.offers(&node, "trunks").await {
            scene.map.switches.insert(node.clone());
        }
        if !reading.has_answer() {
            scene.map.silent.insert(node.clone());
            if !scene.offers(&node, "addresses").await {
                scene.map.unparsed.insert(node.clone());
            }
        }
        let ports: Vec<Port> = reading.rows().into_iter().filter_map(port_of).collect();
        let placed = |port: &Port| {
            let dialled = inventory.rows_of(&node).any(|row| row.host.parse() == Ok(port.address()));
            Port { dialled, management: dialled && is_out_of_band(port, &ports, inventory), ..port.clone() }
        };
        scene.map.add_ports(&node, ports.iter().map(placed).collect());
        scene.map.surveyed.push(node);
    }
    scene.map.is_surveyed = scene.map.surveyed.len() >= scene.all_nodes().len();
}

/// Adds the cables that a node's discovery protocol knows, and maps the nodes at their far ends.
pub async fn discover_around(scene: &mut Scene<'_>, node: &str) {
    learn_cables(scene, node).await;
    let beside: Vec<String> = scene.map.cables_of(node).into_iter().map(|cable| cable.far.node).collect();
    learn_addresses(scene, &beside[..beside.len().min(scene.settings.survey_nodes)]).await;
}

/// The same, but maps only the node at the far end of one interface.
pub async fn discover_across(scene: &mut Scene<'_>, side: &Side) {
    learn_cables(scene, &side.node).await;
    let far = Vec::from_iter(scene.map.across(side).map(|far| far.node));
    learn_addresses(scene, &far).await;
}

async fn learn_cables(scene: &mut Scene<'_>, node: &str) {
    if scene.bench.inventory().links().is_empty() || scene.map.cables_of(node).is_empty() {
        let mapped = scene.bench.topology().map_or(&[][..], |topology| &topology.devices);
        let names = Names::new(scene.bench.inventory(), mapped);
        for neighbor in
            scene.read(node, "neighbors", "to learn what is cabled to it").await.facts().iter().filter_map(neighbor_in)
        {
            let near = Side { node: node.to_owned(), interface: neighbor.interface.clone() };
            if let (Some(far), None) = (neighbor.node(&names), scene.map.across(&near)) {
                let far =
                    Side { node: far.to_owned(), interface: neighbor.remote_interface.clone().unwrap_or_default() };
                scene.map.cables.push(Link { near, far });
            }
        }
    }
}

/// Whether Linesman dials many devices on this port's subnet, and the node has other addresses.
fn is_out_of_band(port: &Port, siblings: &[Port], inventory: &Inventory) -> bool {
    let devices = inventory.devices();
    let here: Vec<&Device> = devices
        .iter()
        .filter(|row| row.host.parse().is_ok_and(|it: std::net::IpAddr| port.net.contains(&it)))
        .collect();
    here.iter().any(|row| row.node() != port.node)
        && siblings.iter().any(|other| other.interface != port.interface && other.is_routable())
        && (here.len() * 2 > devices.len() || here.len() > 8)
}

fn port_of(fact: Fact) -> Option<Port> {
    let address = fact.address("address").filter(|it| !it.is_loopback() && fact.boolean("usable") != Some(false))?;
    let net = match fact.integer("length") {
        Some(length) => IpNet::new(address, u8::try_from(length).ok()?).ok()?,
        None => address.into(),
    };
    let (interface, vrf) = (fact.text("interface")?.to_owned(), fact.text("vrf").unwrap_or("default").to_owned());
    Some(Port { node: fact.node.clone(), interface, vrf, net, management: false, dialled: false, fact })
}
