//! What several designs are put together from.

use ipnet::IpNet;

use crate::draw::Draw;
use crate::generated::flows::{SERVICE_PORTS, Target};
use crate::generated::frr::vtysh;
use crate::generated::layout::{HOST_ROLES, Layout};
use crate::generated::mutation::Subject;
use crate::generated::network::{Carrier, End, Igp, Lan};
use crate::generated::{Family, Flow, InventoryStyle, Kind, Network, routing};

/// An emulated guest may be too busy to send a hello for several seconds.
pub(super) const GUEST_DEAD_SECONDS: u32 = 12;
pub(super) const TENANTS: &[&str] = &["red", "blue", "corp", "guest", "prod", "dev", "voice", "plant"];
pub(super) const ANY_CARRIER: &[Carrier] =
    &[Carrier::Static, Carrier::Igp(Igp::Ospf), Carrier::Igp(Igp::Isis), Carrier::Ebgp];

/// By chance and not in turn, since the seeds already take the designs in turn.
pub(super) fn with_root_shells(seed: u64) -> InventoryStyle {
    if Draw::new(seed ^ 0x726f_7773).chance(25) { InventoryStyle::RoutersOnly } else { InventoryStyle::WithHosts }
}

/// Hosts that share a subnet.
#[derive(Clone)]
pub(super) struct Segment {
    /// The hosts' gateway, with the subnet's length.
    pub gateway: IpNet,
    pub hosts: Vec<usize>,
}

/// A router's table for one tenant.
#[derive(Clone, Copy)]
pub(super) struct Vrf {
    pub name: &'static str,
    pub table: u32,
}

impl<'a> Layout<'a> {
    /// For a network with IPv4 alone, whose cables are known from links.csv or else from descriptions.
    pub(super) fn documented(network: &'a mut Network, draw: &'a mut Draw) -> Self {
        let layout = Self::new(network, draw);
        layout.network.blocks.truncate(1);
        layout.network.has_links_file = layout.draw.chance(75);
        layout.network.has_descriptions |= !layout.network.has_links_file;
        layout
    }

    pub(super) fn note(&mut self, feature: &'static str) {
        self.network.features.insert(feature);
    }

    pub(super) fn name(&self, end: End) -> String {
        self.network.port(end).name.clone()
    }

    pub(super) fn at_boot(&mut self, node: usize, line: impl Into<String>) {
        self.network.nodes[node].boot.push(line.into());
    }

    pub(super) fn offer(&mut self, node: usize, weight: u32, subject: Subject, command: impl Into<String>) {
        self.network.offer(node, weight, subject, command);
    }

    pub(super) fn configure(&mut self, router: usize, section: &[&str], text: impl AsRef<str>) {
        self.network.nodes[router].frr.add(section, text);
    }

    pub(super) fn offer_lines(&mut self, router: usize, weight: u32, section: &[&str], lines: &[&str]) {
        self.offer(router, weight, Subject::Frr, vtysh(&[section, lines].concat()));
    }

    /// Configures a line, and offers to remove it.
    pub(super) fn removable(&mut self, router: usize, weight: u32, section: &[&str], line: &str) {
        self.configure(router, section, line);
        self.offer_lines(router, weight, section, &[&format!("no {line}")]);
    }

    /// Returns the port that leads to the new host.
    pub(super) fn add_host(&mut self, beside: usize) -> End {
        let role = *self.draw.pick(HOST_ROLES);
        let host = self.add_node(Kind::Host, role, self.network.nodes[beside].place);
        self.network.nodes[host].listens = vec![*self.draw.pick(SERVICE_PORTS)];
        self.plug(beside, host)[0]
    }

    /// Gives a new subnet to the hosts behind these ports, and its gateway to up to two routers' ports.
    pub(super) fn add_segment(&mut self, to_hosts: &[End], gateways: &[End]) -> Segment {
        let hosts = Vec::from_iter(to_hosts.iter().map(|&end| self.network.port(end).peer.node));
        let lan = Lan { prefixes: self.own_prefixes(), gateways: gateways.to_vec(), hosts, uplink: None, nat: None };
        Segment { gateway: self.number_lan(&lan), hosts: lan.hosts }
    }

    /// One host, on a cable of its own to its gateway.
    pub(super) fn add_stub(&mut self, router: usize) -> (End, Segment) {
        let end = self.add_host(router);
        (end, self.add_segment(&[end], &[end]))
    }

    /// Another stub with the same addresses as the one behind `original`, for another VRF.
    pub(super) fn repeat_stub(&mut self, router: usize, original: End) -> (End, Segment) {
        let end = self.add_host(router);
        let [copy, model] = [end, original].map(|it| self.network.port(it).peer);
        for (to, from) in [(end, original), (copy, model)] {
            self.network.port_mut(to).addresses = self.network.port(from).addresses.clone();
        }
        self.network.nodes[copy.node].routes = self.network.nodes[model.node].routes.clone();
        self.note("repeated-addresses");
        (end, Segment { gateway: self.network.port(end).addresses[0], hosts: vec![copy.node] })
    }

    /// Intends a connection from one host to another, and often a ping.
    pub(super) fn intend(&mut self, source: usize, destination: usize) {
        let [from, address] = [source, destination].map(|host| self.network.nodes[host].address(Family::V4));
        let Some((from, address)) = from.zip(address) else { return };
        let service = self.network.nodes[destination].listens.first().copied();
        for port in [service].into_iter().chain(self.draw.chance(60).then_some(None)) {
            let to = Target { address, port };
            self.network.flows.push(Flow { source, destination, from, seen_from: from, to, delivered_to: to });
        }
    }

    /// The same, in a direction that is drawn.
    pub(super) fn intend_between(&mut self, a: usize, b: usize) {
        if self.draw.chance(50) { self.intend(a, b) } else { self.intend(b, a) }
    }

    /// Makes the first nodes: routers that reach each other's loopbacks and links.
    pub(super) fn add_underlay(&mut self, roles: &[&'static str], cables: &[[usize; 2]], carrier: Carrier) {
        let core = &mut self.network.core;
        (core.routers, core.carriers, core.routes_links) = (roles.len(), vec![(Family::V4, carrier)], true);
        for role in roles {
            let place = self.draw.place();
            let router = self.add_router(role, place);
            if carrier != Carrier::Ebgp {
                self.network.nodes[router].asn = self.network.nodes[0].asn;
            }
        }
        for &[a, b] in cables {
            self.add_core_link(a, b);
        }
        routing::configure(self.network, self.draw);
    }

    /// Makes room in the underlay for an outer header, and offers to take the room away.
    pub(super) fn widen_underlay(&mut self) {
        let mtu = *self.draw.pick(&[1600, 9000, 9216]);
        for end in self.network.core.links.concat() {
            self.network.port_mut(end).mtu = mtu;
            let narrow =
                format!("ip link set dev {} mtu {}", self.name(end), self.draw.pick(&[1500, 1500, 1400, 1580]));
            self.offer(end.node, 2, Subject::Link, narrow);
        }
    }

    /// Offers filters against what nft's `matching` describes, on a router that is an end of it or carries it.
    pub(super) fn offer_filter(&mut self, router: usize, is_an_end: bool, matching: &str) {
        let hook = if is_an_end { *self.draw.pick(&["input", "input", "output"]) } else { "forward" };
        let chain =
            format!("add table inet edge; add chain inet edge {hook} {{ type filter hook {hook} priority 0; }}");
        let counter = *self.draw.pick(&["", " counter"]);
        let command = format!("nft '{chain}; add rule inet edge {hook} {matching}{counter} drop'");
        self.offer(router, 4, Subject::Filter, command);
    }

    pub(super) fn draw_vrfs<const N: usize>(&mut self) -> [Vrf; N] {
        self.note("vrf");
        std::array::from_fn(|_| Vrf {
            name: TENANTS[self.draw.fresh("tenant", 0..TENANTS.len() as u32) as usize],
            table: self.draw.fresh("table", 1001..1100),
        })
    }

    pub(super) fn add_vrf(&mut self, router: usize, Vrf { name, table }: Vrf) {
        self.at_boot(router, format!("ip link add {name} up type vrf table {table}"));
        // A lookup that fails would otherwise go on to the main table.
        self.at_boot(router, format!("ip route add table {table} unreachable default metric 4278198272"));
        self.offer(router, 1, Subject::Vrf, format!("ip link set dev {name} down"));
    }

    /// Puts an interface in a VRF, and offers to take it out or to move it to `other`.
    pub(super) fn enslave(&mut self, router: usize, interface: &str, vrf: Vrf, other: Option<Vrf>) {
        self.at_boot(router, format!("ip link set dev {interface} master {}", vrf.name));
        let ports = self.network.nodes[router].ports.iter_mut();
        ports.filter(|port| port.name == interface).for_each(|port| port.is_in_a_vrf = true);
        for place in other.map(|other| format!("master {}", other.name)).into_iter().chain(["nomaster".to_owned()]) {
            self.offer(router, 2, Subject::Vrf, format!("ip link set dev {interface} {place}"));
        }
    }

    /// Starts BGP for a VRF, and returns the heading of its section.
    pub(super) fn bgp_in(&mut self, router: usize, vrf: Vrf) -> String {
        let node = &self.network.nodes[router];
        let (heading, id) = (format!("router bgp {} vrf {}", node.asn, vrf.name), node.loopbacks[0].addr());
        self.configure(router, &[&heading], format!("bgp router-id {id}"));
        heading
    }
}
