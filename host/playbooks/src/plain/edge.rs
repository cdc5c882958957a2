//! Whether a port that has learned a MAC faces the host, or another switch.

use linesman_core::Operation;
use linesman_core::interface::{Name, same_port};

use crate::Observation;
use crate::map::Side;
use crate::scene::{Scene, distinct};
use crate::topology::{Names, Neighbor, neighbor_in, outdated};

const LAGS: [&str; 10] =
    ["po", "port-channel", "ae", "bond", "be", "bundle-ether", "lag", "trk", "eth-trunk", "portchannel"];
const OWN: [&str; 11] = ["cpu", "router", "switch", "self", "sup-eth", "vl", "vlan", "vlanif", "irb", "bvi", "br"];
const TUNNELS: [&str; 7] = ["nve", "vx", "vxlan", "vtep", "esi", "tu", "tunnel"];

/// What is on the other side of a port.
#[derive(Debug)]
pub enum Beyond {
    /// Devices of the inventory.
    Nodes(Vec<String>),
    /// More of the network, which cannot be followed from here. The text says what.
    Network(String),
    Edge(Edge),
}

#[derive(Debug, Clone)]
pub struct Edge {
    pub likelihood: Likelihood,
    /// A phone, an access point or the like, which is not in the inventory.
    pub neighbor: Option<String>,
}

/// How surely a port with no known switch behind it faces hosts. Best first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likelihood {
    /// An access port, or one with a phone or an access point.
    Sure,
    /// Not known to be a trunk, on a switch that does see its neighbours.
    Likely,
    /// Only if no other switch has a better port, so all must have answered.
    Possible,
    /// The same, for a trunk, a LAG or a routed port.
    Faint,
}

/// Whether a table's port is the device itself, or one of its VLAN interfaces.
pub fn is_own(interface: &str) -> bool {
    OWN.contains(&Name::of(interface).kind.as_str())
}

pub fn is_lag(interface: &str) -> bool {
    LAGS.contains(&Name::of(interface).kind.as_str())
}

/// Whether a table's port is a tunnel, or the link between two switches that act as one.
pub fn leads_inward(interface: &str) -> bool {
    let kind = Name::of(interface).kind;
    TUNNELS.contains(&kind.as_str()) || kind.contains("peer-link")
}

pub async fn beyond(scene: &mut Scene<'_>, port: &Side, names: &Names, shown: &mut Vec<Observation>) -> Beyond {
    if leads_inward(&port.interface) {
        return Beyond::Network("a tunnel or a peer link".to_owned());
    }
    let is_lag = is_lag(&port.interface);
    let members = if is_lag { members(scene, port, shown).await } else { Vec::new() };
    let reading = scene.read(&port.node, "neighbors", "to see whether the port is an uplink").await;
    let is_here = |name: &str| members.iter().chain([&port.interface]).any(|own| same_port(own, name));
    let mut facts = reading.facts();
    let sees_neighbors = !facts.is_empty();
    facts.retain(|fact| fact.text("interface").is_some_and(is_here));
    let seen: Vec<Neighbor> = facts.iter().filter_map(neighbor_in).collect();
    let nodes = distinct(seen.iter().filter_map(|it| it.node(names)).map(str::to_owned));
    let mut told = Vec::new();
    for (fact, neighbor) in facts.iter().zip(&seen) {
        let name = neighbor.node(names).map_or_else(|| neighbor.label(), str::to_owned);
        if !told.contains(&name) {
            let statement = format!("{} {} is cabled to {name}.", port.node, neighbor.interface);
            shown.extend(fact.shows(&["remote_name"], statement));
            told.push(name);
        }
    }
    let is_checked = reading.has_answer() && (!is_lag || !members.is_empty());
    let remembered = remembered(scene, port, &told, is_checked);
    if !nodes.is_empty() {
        return Beyond::Nodes(nodes);
    }
    if !is_checked && !remembered.is_empty() {
        return Beyond::Nodes(remembered);
    }

    let mode = mode(scene, port).await;
    let (is_access, is_trunk) = (mode.as_deref() == Some("access"), mode.as_deref() == Some("trunk"));
    let is_endpoint = seen.iter().any(has_an_endpoint_name);
    if let Some(switch) = seen.iter().find(|it| has_a_switch_port(it) && !is_access && !is_endpoint) {
        return Beyond::Network(format!("{}, which is not in the inventory", switch.label()));
    }
    let was_uplink = !remembered.is_empty() && seen.is_empty();
    if !is_access && (was_uplink || ((is_lag || is_trunk) && !(is_checked && sees_neighbors))) {
        return Beyond::Network("what may be an uplink, whose neighbour is not known".to_owned());
    }
    let likelihood = match () {
        () if is_endpoint || (is_access && is_checked && !seen.iter().any(has_a_switch_port)) => Likelihood::Sure,
        () if is_access || !seen.is_empty() => Likelihood::Likely,
        () if is_trunk || is_lag => Likelihood::Faint,
        () if sees_neighbors => Likelihood::Likely,
        () => Likelihood::Possible,
    };
    Beyond::Edge(Edge { likelihood, neighbor: seen.first().map(Neighbor::label) })
}

/// How many MACs the port has learned.
pub async fn crowd(scene: &mut Scene<'_>, port: &Side) -> usize {
    let forms = [Operation::new("mac").with("interface", port.interface.as_str()), Operation::new("mac")];
    let facts = scene.read_widening(&port.node, &forms, "to count the MACs on a port").await.facts();
    match facts.iter().filter(|fact| same_port(&fact.word("interface"), &port.interface)).count() {
        0 => usize::MAX,
        count => count,
    }
}

async fn members(scene: &mut Scene<'_>, lag: &Side, shown: &mut Vec<Observation>) -> Vec<String> {
    let mut facts = scene.read(&lag.node, "lag", "to find the members of a LAG").await.facts();
    facts.retain(|fact| same_port(&fact.word("lag"), &lag.interface));
    if let Some(member) = facts.first() {
        shown.extend(member.shows(&["lag"], format!("{} is a member of {lag}.", member.word("interface"))));
    }
    facts.iter().map(|fact| fact.word("interface")).collect()
}

async fn mode(scene: &mut Scene<'_>, port: &Side) -> Option<String> {
    let all = Operation::new("switchports");
    let forms = [all.clone().with("interface", port.interface.as_str()), all];
    let facts = scene.read_widening(&port.node, &forms, "to see whether the port is a trunk").await.facts();
    let fact = facts.iter().find(|fact| same_port(&fact.word("interface"), &port.interface))?;
    fact.text("mode").map(str::to_owned)
}

/// The devices that the stored map has on the port. Says so if the port now shows others.
fn remembered(scene: &mut Scene<'_>, port: &Side, now: &[String], is_checked: bool) -> Vec<String> {
    let Some(topology) = scene.bench.topology() else { return Vec::new() };
    let links = topology.links_of(&port.node).into_iter().filter(|(near, _)| near.is_at(&port.interface));
    let mut nodes = distinct(links.map(|(_, far)| far.device.clone()));
    if let Some(then) = nodes.first().filter(|_| is_checked && !nodes.iter().any(|node| now.contains(node))) {
        outdated(scene, topology, port, then, now.first().map(String::as_str));
    }
    nodes.retain(|node| scene.bench.inventory().rows_of(node).next().is_some());
    nodes
}

/// Phones are `SEP` and their MAC, and access points usually have `ap` as a word of their name.
fn has_an_endpoint_name(neighbor: &Neighbor) -> bool {
    let name = neighbor.label().to_lowercase();
    let host = name.split('.').next().unwrap_or_default();
    let mut words = host.split(|c: char| !c.is_alphabetic());
    (host.starts_with("sep") && host.len() == 15)
        || (words.any(|word| ["ap", "wap", "phone"].contains(&word)) && !has_a_switch_port(neighbor))
}

/// Switches number their ports by slot, or call them `Ethernet1` or `swp1`. Phones, access points and servers do not.
fn has_a_switch_port(neighbor: &Neighbor) -> bool {
    let Name { kind, number, .. } = Name::of(neighbor.remote_interface.as_deref().unwrap_or_default());
    number.contains('/') || (["ethernet", "et", "swp"].contains(&kind.as_str()) && !["", "0"].contains(&number))
}
