//! A client's LAN and some servers, across a small routed core. Its designs are about what the client gets.

use std::net::IpAddr;

use super::parts::ANY_CARRIER;
use crate::generated::layout::Layout;
use crate::generated::mutation::Subject;
use crate::generated::network::{End, Lan};
use crate::generated::{Family, Kind, routing};

const CORES: &[&[[usize; 2]]] = &[&[[0, 1]], &[[0, 1], [1, 2]], &[[0, 1], [1, 2], [2, 0]], &[[0, 1], [1, 2], [2, 3]]];

pub(super) struct Branch {
    pub gateway: End,
    pub client: usize,
    /// Another host on the client's LAN.
    pub neighbour: usize,
    /// Each has a LAN of its own. The first is furthest from the client.
    pub servers: Vec<usize>,
}

impl Layout<'_> {
    pub(super) fn add_branch(&mut self, servers: usize) -> Branch {
        let (cables, carrier) = (*self.draw.pick(CORES), *self.draw.pick(ANY_CARRIER));
        let last = cables.iter().flatten().copied().max().unwrap_or_default();
        let core = &mut self.network.core;
        (core.routers, core.carriers, core.routes_links) = (last + 1, vec![(Family::V4, carrier)], true);
        for role in &["gw", "core", "agg", "dist"][..=last] {
            let place = self.draw.place();
            self.add_router(role, place);
        }
        for &[a, b] in cables {
            self.add_core_link(a, b);
        }
        let switch = self.add_node(Kind::Switch, "sw", self.network.nodes[0].place);
        let gateway = self.plug(0, switch)[0];
        let to_hosts = [self.add_host(switch), self.add_host(switch)];
        let [client, neighbour] = to_hosts.map(|end| self.network.port(end).peer.node);
        self.add_routed_lan(gateway, vec![client, neighbour]);
        let mut add_server = |index| {
            let router = if index == 0 { last } else { 1 + self.draw.index(last) };
            let end = self.add_host(router);
            let host = self.network.port(end).peer.node;
            self.add_routed_lan(end, vec![host]);
            host
        };
        let servers = Vec::from_iter((0..servers).map(&mut add_server));
        routing::configure(self.network, self.draw);
        Branch { gateway, client, neighbour, servers }
    }

    fn add_routed_lan(&mut self, gateway: End, hosts: Vec<usize>) {
        let lan = Lan { prefixes: self.own_prefixes(), gateways: vec![gateway], hosts, uplink: None, nat: None };
        self.number_lan(&lan);
        self.network.lans.push(lan);
    }

    pub(super) fn address_of(&self, node: usize) -> IpAddr {
        self.network.nodes[node].address(Family::V4).unwrap_or(IpAddr::from([0; 4]))
    }

    pub(super) fn install(&mut self, node: usize, path: &str, text: &str) {
        self.at_boot(node, format!("cat >{path} <<'END_OF_FILE'\n{}\nEND_OF_FILE", text.trim_end()));
    }

    /// Offers to hold back what leaves by a port, with a forwarder that no table of the node tells of.
    pub(super) fn offer_lag(&mut self, end: End, weight: u32, least_ms: u32, spread_ms: u32) {
        let command = format!("perl /run/load.pl lag {} {least_ms} {spread_ms}", self.name(end));
        self.offer(end.node, weight, Subject::Queue, command);
    }

    pub(super) fn install_load(&mut self, node: usize) {
        self.install(node, "/run/load.pl", include_str!("slow/load.pl"));
    }
}
