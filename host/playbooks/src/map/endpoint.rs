//! From the places in a question to addresses that traffic can run between.

use std::net::IpAddr;

use ipnet::IpNet;
use linesman_core::Inventory;
use linesman_core::symptom::Place;

use super::{Map, Port};

#[derive(Debug, Clone)]
pub struct Endpoint {
    pub address: IpAddr,
    /// The prefix that a route should exist for.
    pub prefix: IpNet,
    /// Absent when no device of the inventory has the address.
    pub port: Option<Port>,
    /// One of a router's several addresses, which nobody may have meant to be reachable.
    pub guessed: bool,
}

impl Endpoint {
    pub fn of(port: &Port, map: &Map) -> Self {
        // A host's own mask may be the thing that is wrong.
        let gateway = map.members(port).into_iter().find(|member| map.is_router(&member.node));
        let subnet = gateway.map(Port::subnet).filter(|subnet| subnet.contains(&port.address()));
        let prefix = subnet.filter(|_| !map.is_router(&port.node)).unwrap_or(port.subnet());
        Self { address: port.address(), prefix, port: Some(port.clone()), guessed: false }
    }

    pub fn at(address: IpAddr, map: &Map) -> Self {
        let likeliest = |port: &&Port| (map.is_router(&port.node), port.is_single(), map.ports_of(&port.node).count());
        let mut owners = map.owners(address);
        if owners.is_empty() {
            owners = map.owners_in_any_vrf(address);
        }
        match owners.into_iter().min_by_key(likeliest) {
            Some(port) => Self::of(port, map),
            None => {
                let prefix = map.gateways(address).first().map_or(address.into(), |gateway| gateway.subnet());
                Self { address, prefix, port: None, guessed: false }
            }
        }
    }

    pub fn is_on(&self, node: &str) -> bool {
        self.port.as_ref().is_some_and(|port| port.node == node)
    }

    /// The ports by which its traffic enters the inventory, if it is not in it. A virtual address marks the gateway.
    pub fn gateways(&self, map: &Map) -> Vec<Port> {
        let mut gateways = map.gateways(self.address);
        let is_virtual = |port: &&Port| {
            let mut own = map.ports_of(&port.node);
            own.position(|it| port.net.contains(&it.address())).is_some()
                && own.any(|it| port.net.contains(&it.address()))
        };
        if gateways.iter().any(is_virtual) {
            gateways.retain(is_virtual);
        }
        gateways.dedup_by_key(|port| (&port.node, &port.vrf));
        gateways.into_iter().cloned().collect()
    }

    /// The nodes at which a path to it ends.
    pub fn homes(&self, map: &Map) -> Vec<String> {
        match &self.port {
            Some(port) => vec![port.node.clone()],
            None => map.gateways(self.address).iter().map(|gateway| gateway.node.clone()).collect(),
        }
    }

    pub fn name(&self) -> String {
        self.port.as_ref().map_or_else(|| self.address.to_string(), |port| port.node.clone())
    }
}

/// The endpoints that stand for a place, one for each subnet.
pub fn endpoints_of(place: &Place, map: &Map, inventory: &Inventory, ipv6: bool) -> Vec<Endpoint> {
    match place {
        Place::Address(address) | Place::NodeAt(_, address) if !map.owners(*address).is_empty() => {
            let named = map.owners(*address).into_iter().find(|port| Some(port.node.as_str()) == place.node());
            vec![named.map_or_else(|| Endpoint::at(*address, map), |port| Endpoint::of(port, map))]
        }
        Place::Address(address) | Place::NodeAt(_, address) => vec![Endpoint::at(*address, map)],
        Place::Name(_) => Vec::new(),
        Place::Node(node) => endpoints_among(std::slice::from_ref(node), map, ipv6),
        Place::Site(site) => endpoints_among(&nodes_at(site, inventory), map, ipv6),
        Place::Prefix(prefix) => {
            let inside = map.ports.iter().filter(|port| prefix.contains(&port.address()));
            let endpoint = match inside.min_by_key(|port| map.is_router(&port.node)) {
                Some(port) => Endpoint::of(port, map),
                None => {
                    let endpoint = Endpoint::at(prefix.hosts().next().unwrap_or(prefix.addr()), map);
                    if endpoint.homes(map).is_empty() { Endpoint { prefix: *prefix, ..endpoint } } else { endpoint }
                }
            };
            vec![endpoint]
        }
    }
}

/// The nodes that a place names.
pub fn nodes_of(place: &Place, inventory: &Inventory) -> Vec<String> {
    match place {
        Place::Site(site) => nodes_at(site, inventory),
        _ => place.node().map(str::to_owned).into_iter().collect(),
    }
}

fn nodes_at(site: &str, inventory: &Inventory) -> Vec<String> {
    let rows = inventory.devices().iter().filter(|row| row.site.as_deref() == Some(site));
    crate::scene::distinct(rows.map(|row| row.node().to_owned()))
}

/// Hosts if there are any; otherwise routers' own subnets, or else their loopbacks, or else their links.
pub fn endpoints_among(nodes: &[String], map: &Map, ipv6: bool) -> Vec<Endpoint> {
    let rank = |port: &Port| match map.is_router(&port.node) {
        _ if map.is_for_management(port) => 5,
        false if !map.members(port).is_empty() || map.gateways(port.address()).iter().any(|it| it.vrf != "default") => {
            0
        }
        false if !port.is_single() && map.ports_of(&port.node).all(|own| map.members(own).is_empty()) => 0,
        _ if port.is_single() => 2,
        _ if port.dialled => 4,
        _ if map.members(port).iter().any(|member| map.is_router(&member.node)) => 3,
        _ if port.net.max_prefix_len() - port.net.prefix_len() <= 2 => 3,
        _ => 1,
    };
    let usable = |port: &&Port| nodes.contains(&port.node) && port.is_routable() && port.address().is_ipv6() == ipv6;
    let ports: Vec<&Port> = map.ports.iter().filter(usable).collect();
    let best = ports.iter().map(|port| rank(port)).min();
    let mut endpoints: Vec<Endpoint> = Vec::new();
    for port in ports.into_iter().filter(|port| Some(rank(port)) == best) {
        let endpoint = Endpoint { guessed: best != Some(0), ..Endpoint::of(port, map) };
        if !endpoints.iter().any(|known| known.prefix == endpoint.prefix) {
            endpoints.push(endpoint);
        }
    }
    endpoints
}
