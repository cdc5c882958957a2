//! Which switches and links a symptom can come from.

use linesman_core::interface::same_switchport;
use linesman_core::text::counted;

use super::addresses_in;
use crate::map::{Link, Side};
use crate::reading::Fact;
use crate::scene::{Scene, distinct};
use crate::tables::vlan_of;

/// The named switches, their neighbours, and the ways from those to the root of the spanning tree.
#[derive(Debug, Default)]
pub struct Reach {
    /// None means that the symptom is about all of `nodes`.
    pub named: Vec<String>,
    pub ports: Vec<Side>,
    /// None means any.
    pub vlans: Vec<i64>,
    pub nodes: Vec<String>,
    /// A LAG is one link.
    pub links: Vec<Link>,
    pub cables: Vec<Link>,
}

impl Reach {
    pub fn sources(&self) -> &[String] {
        if self.named.is_empty() { &self.nodes } else { &self.named }
    }

    pub fn has_vlan(&self, vlan: i64) -> bool {
        self.vlans.is_empty() || self.vlans.contains(&vlan)
    }

    pub fn names(&self, port: &Side) -> bool {
        self.ports.iter().any(|named| named.is(port))
    }

    pub fn crosses(&self, port: &Side) -> bool {
        self.links.iter().chain(&self.cables).any(|link| link.near.is(port) || link.far.is(port))
    }

    /// With `node` at the near end.
    pub fn links_at(&self, node: &str) -> Vec<Link> {
        let both_ways = self.links.iter().flat_map(|link| [link.clone(), link.reversed()]);
        both_ways.filter(|link| link.near.node == node).collect()
    }
}

pub(super) async fn reach_from(scene: &mut Scene<'_>, named: &[String], ports: &[Side]) -> Reach {
    let homes = addresses_in(&scene.symptom).into_iter().flat_map(|address| scene.map.gateways(address));
    let asked = scene.symptom.vlans.iter().map(|&vlan| i64::from(vlan));
    let vlans = distinct(asked.chain(homes.filter_map(|it| vlan_of::<i64>(&it.interface))));
    let starts = scene.offering(if named.is_empty() { &scene.map.surveyed } else { named }, "trunks").await;
    let limit = scene.settings.survey_nodes;
    let mut left_out = match named.is_empty() {
        true => scene.all_nodes().len().saturating_sub(scene.map.surveyed.len()),
        false => starts.len().saturating_sub(limit),
    };
    for node in named.iter().filter(|node| !starts.contains(node)) {
        scene.gap(Some(node), format!("{node} was not examined: its platform has no parser for switching."), None);
    }
    let nodes: Vec<String> = starts.into_iter().take(limit).collect();
    let named = if named.is_empty() { Vec::new() } else { nodes.clone() };
    let (start_count, mut next) = (nodes.len(), 0);
    let mut reach = Reach { named, ports: ports.to_vec(), vlans, nodes, ..Reach::default() };
    // A symptom about a port, and no VLAN, is about that port's link alone.
    let is_local = !ports.is_empty() && reach.vlans.is_empty();
    while let Some(node) = reach.nodes.get(next).cloned() {
        let upward = if is_local || next < start_count { Vec::new() } else { ports_to_root(scene, &node).await };
        for cable in cables_at(scene, &node).await {
            let near = bundle_of(scene, &cable.near).await;
            let leads_on = match is_local {
                true => reach.names(&near) || reach.names(&cable.near),
                false => next < start_count || upward.iter().any(|port| same_switchport(&near.interface, port)),
            };
            if !leads_on || !scene.offers(&cable.far.node, "trunks").await {
                continue;
            }
            if !reach.nodes.contains(&cable.far.node) {
                if reach.nodes.len() >= limit {
                    left_out += 1;
                    continue;
                }
                reach.nodes.push(cable.far.node.clone());
            }
            let cable = as_the_far_end_writes_it(scene, cable).await;
            reach.links.push(Link { near, far: bundle_of(scene, &cable.far).await });
            reach.cables.push(cable);
        }
        next += 1;
    }
    if left_out > 0 {
        let summary = format!("Up to {} lay beyond the {limit} that one case examines.", counted(left_out, "device"));
        scene.gap(None, summary, Some("Name the access switch or the port that has the trouble.".to_owned()));
    }
    crate::map::learn_addresses(scene, &reach.nodes).await;
    Reach { links: distinct(reach.links), cables: distinct(reach.cables), ..reach }
}

async fn ports_to_root(scene: &mut Scene<'_>, node: &str) -> Vec<String> {
    let tree = scene.table(node, "spanning_tree").await;
    let upward = tree.iter().filter(|port| port.is("role", "root") || port.is("role", "alternate"));
    let roots = tree.iter().filter_map(|instance| instance.text("root_port"));
    distinct(upward.filter_map(|port| port.text("interface")).chain(roots).map(str::to_owned))
}

/// The cables to other nodes of the inventory: those that the node sees now, then those that the site lists.
pub async fn cables_at(scene: &mut Scene<'_>, node: &str) -> Vec<Link> {
    let inventory = scene.bench.inventory();
    let known =
        |name: &str| inventory.get(name).or_else(|| inventory.rows_of(name).next()).map(|row| row.node().to_owned());
    let neighbors = scene.read(node, "neighbors", "to learn what is cabled to it").await.rows();
    let seen = neighbors.iter().filter_map(|neighbor| {
        let name = neighbor.text("remote_name")?;
        let far = known(name).or_else(|| known(name.split(['.', '(']).next()?))?;
        Some(Link { near: Side::of(neighbor), far: Side::new(&far, &neighbor.word("remote_interface")) })
    });
    let mut cables: Vec<Link> = Vec::new();
    for cable in seen.chain(scene.map.cables_of(node)) {
        if !cables.iter().any(|known| known.near.is(&cable.near)) {
            cables.push(cable);
        }
    }
    cables
}

/// A discovery protocol may give the far port's short name, or only its index.
async fn as_the_far_end_writes_it(scene: &mut Scene<'_>, cable: Link) -> Link {
    let is_same =
        |back: &Link| back.far.node == cable.near.node && (back.near.is(&cable.far) || back.far.is(&cable.near));
    let back = cables_at(scene, &cable.far.node).await.into_iter().find(is_same);
    Link { far: back.map_or(cable.far, |back| back.near), near: cable.near }
}

/// The port's LAG, or else the port.
pub(super) async fn bundle_of(scene: &mut Scene<'_>, port: &Side) -> Side {
    row_at(scene, port, "lag").await.map_or(port.clone(), |member| Side::new(&port.node, &member.word("lag")))
}

/// The row about one port.
pub(super) async fn row_at(scene: &mut Scene<'_>, port: &Side, operation: &str) -> Option<Fact> {
    scene.table(&port.node, operation).await.into_iter().find(|row| port.has(row))
}
