//! The segment that a client's broadcasts reach.

use std::net::IpAddr;

use ipnet::IpNet;
use linesman_core::symptom::Place;

use super::{known_nodes, node_at};
use crate::Observation;
use crate::map::{Port, Side, nodes_of};
use crate::reading::Fact;
use crate::scene::{Scene, distinct};

#[derive(Debug, Clone)]
pub struct Segment {
    /// As its gateway has it.
    pub subnet: IpNet,
    /// Every interface with an address there.
    pub ports: Vec<Port>,
}

/// A host of the inventory, as it is now.
#[derive(Debug, Clone)]
pub struct Client {
    pub side: Side,
    pub mac: Option<String>,
    /// Absent while it has no IPv4 address.
    pub port: Option<Port>,
    pub is_leased: bool,
    pub shown: Option<Observation>,
}

impl Segment {
    pub fn of(scene: &Scene<'_>, subnet: IpNet) -> Self {
        let ports = scene.map.ports.iter().filter(|port| port.is_routable() && subnet.contains(&port.address()));
        Self { subnet, ports: ports.cloned().collect() }
    }

    pub fn around(scene: &Scene<'_>, address: IpAddr) -> Option<Self> {
        Some(Self::of(scene, scene.map.gateways(address).first()?.subnet()))
    }

    pub fn gateways(&self, scene: &Scene<'_>) -> Vec<Port> {
        let mut gateways = self.ports.clone();
        gateways.retain(|port| scene.map.joins_subnets(&port.node));
        gateways.dedup_by_key(|port| port.side());
        gateways
    }
}

pub fn is_lan(port: &Port) -> bool {
    port.is_routable() && port.is_lan() && port.address().is_ipv4()
}

/// The place as a client, if it is a host with one port.
pub async fn client_at(scene: &mut Scene<'_>, place: &Place) -> Option<Client> {
    let node = node_at(scene, place)?;
    if scene.map.joins_subnets(&node) || scene.map.silent.contains(&node) {
        return None;
    }
    let port = scene.map.ports_of(&node).find(|port| port.is_routable() && port.address().is_ipv4()).cloned();
    let interfaces = scene.read(&node, "interfaces", "to see the interface that needs an address").await.facts();
    let is_meant = |it: &&Fact| port.as_ref().map_or(it.text("mac").is_some(), |port| it.is("name", &port.interface));
    let [interface] = Vec::from_iter(interfaces.iter().filter(is_meant))[..] else { return None };
    let side = Side { node: node.clone(), interface: interface.word("name") };
    let addresses = scene.read(&node, "addresses", "to see its addresses").await.facts();
    let shown = match &port {
        Some(port) => port.observed(),
        None => interface.shows(&["oper"], format!("{side} is {}, and has no IPv4 address.", interface.word("oper"))),
    };
    Some(Client {
        is_leased: addresses.iter().any(|it| it.flag("leased") && it.is("interface", &side.interface)),
        mac: interface.text("mac").map(str::to_owned),
        side,
        port,
        shown,
    })
}

/// A client's address may be missing or from a stranger, so its cable and its neighbours are asked as well.
pub async fn segment_of(scene: &mut Scene<'_>, client: &Client) -> Option<Segment> {
    let map = &scene.map;
    let beside = client.port.iter().flat_map(|port| map.members(port).into_iter().chain([port])).map(Port::side);
    let sides = Vec::from_iter(map.routers_cabled_to(&client.side).into_iter().chain(beside));
    let own = client.port.iter().map(Port::address);
    let theirs = sides.iter().flat_map(|side| map.ports_of(&side.node).filter(|it| it.side() == *side && is_lan(it)));
    if let Some(segment) = own.chain(theirs.map(Port::address)).find_map(|address| Segment::around(scene, address)) {
        return Some(segment);
    }
    let (mac, nodes) = (client.mac.as_deref()?, known_nodes(scene));
    for operation in ["arp", "dhcp_leases"] {
        let readings = scene.read_all(&nodes, operation, "to find where the client was last seen").await;
        let seen = readings.iter().flat_map(|reading| reading.facts()).filter(|row| row.is("mac", mac));
        let addresses = seen.filter_map(|row| row.address("address")).filter(IpAddr::is_ipv4);
        if let Some(segment) = { addresses }.find_map(|address| Segment::around(scene, address)) {
            return Some(segment);
        }
    }
    None
}

/// The segments that a place is on, or with no place those of every gateway.
pub fn segments_at(scene: &Scene<'_>, place: Option<&Place>) -> Vec<Segment> {
    let nodes = match place {
        Some(Place::Prefix(prefix)) => return Vec::from_iter(Segment::around(scene, prefix.addr())),
        Some(Place::Address(address)) => return Vec::from_iter(Segment::around(scene, *address)),
        Some(place) => nodes_of(place, scene.bench.inventory()),
        None => known_nodes(scene),
    };
    let ports = scene.map.ports.iter().filter(|port| nodes.contains(&port.node) && is_lan(port));
    let subnets = distinct(ports.filter(|port| scene.map.joins_subnets(&port.node)).map(Port::subnet));
    subnets.into_iter().map(|subnet| Segment::of(scene, subnet)).collect()
}
