//! Switches with VLANs, bonds and spanning tree. One plan is spelled for Open vSwitch or for Linux's own bridge.

mod linux;
mod open_vswitch;

use ipnet::IpNet;

use super::Design;
use super::parts::{GUEST_DEAD_SECONDS, Segment, with_root_shells};
use crate::draw::Draw;
use crate::generated::layout::Layout;
use crate::generated::mutation::Subject;
use crate::generated::network::End;
use crate::generated::{Kind, Network};

pub(super) const SWITCHED: Design = Design {
    word: "switched",
    build: |network, draw| open_vswitch::spell(&mut Campus::plan(network, draw, false)),
    inventory: with_root_shells,
    programs: &["ovs-vsctl", "ovs-vswitchd", "ethtool"],
    kernel_test: "ip tuntap add tap0 mode tap",
};

pub(super) const BRIDGED: Design = Design {
    word: "bridged",
    build: |network, draw| linux::spell(&mut Campus::plan(network, draw, true)),
    inventory: with_root_shells,
    programs: &["bridge"],
    kernel_test: "ip link add br0 type bridge vlan_filtering 1\nip link add br0.2 link br0 type vlan id 2\n\
                  ip link add po1 type bond",
};

const SHAPES: &[(u32, &[[usize; 2]])] = &[
    (3, &[[0, 1]]),
    (3, &[[0, 1], [0, 2]]),
    (1, &[[0, 1], [1, 2], [2, 3]]),
    (1, &[[0, 1], [0, 1]]),
    (3, &[[0, 1], [1, 2], [2, 0]]),
    (1, &[[0, 1], [1, 2], [2, 3], [3, 0]]),
];

/// The switches are the first nodes.
struct Campus<'a> {
    layout: Layout<'a>,
    switches: usize,
    has_loop: bool,
    vlans: Vec<u32>,
    /// A VLAN that no host is in.
    spare: u32,
    ports: Vec<SwitchPort>,
    /// Interfaces that route for a VLAN: the first switch's own, or subinterfaces of a router's port.
    gateways: Vec<Gateway>,
}

#[derive(Clone)]
struct SwitchPort {
    switch: usize,
    name: String,
    /// The interfaces of a bond. Empty for any other port.
    members: Vec<String>,
    /// An access port's VLAN, or a trunk's native one.
    untagged: Option<u32>,
    /// Empty for an access port.
    tagged: Vec<u32>,
    is_edge: bool,
    is_isolated: bool,
}

#[derive(Clone)]
struct Gateway {
    node: usize,
    parent: Option<String>,
    vlan: u32,
    address: IpNet,
}

impl<'a> Campus<'a> {
    fn plan(network: &'a mut Network, draw: &'a mut Draw, is_in_kernel: bool) -> Self {
        let mut layout = Layout::documented(network, draw);
        let cables = *layout.draw.weighted(SHAPES);
        let switches = cables.iter().flatten().max().map_or(0, |last| last + 1);
        let place = layout.draw.place();
        for switch in 0..switches {
            let role = *layout.draw.pick(if switch == 0 { &["dist", "agg", "sw"] } else { &["acc", "tor", "sw"] });
            layout.add_node(Kind::Switch, role, place);
            layout.network.nodes[switch].makes_its_bridges = true;
        }
        let [a, b, spare] = [(); 3].map(|()| layout.draw.fresh("vlan", 2..900));
        let (has_loop, vlans) = (cables.len() >= switches, vec![a, b]);
        layout.network.dead_seconds = if is_in_kernel { GUEST_DEAD_SECONDS } else { 4 + 6 * u32::from(has_loop) };
        layout.network.features.extend(["vlan"].into_iter().chain(has_loop.then_some("spanning-tree")));
        let mut campus = Self { layout, switches, has_loop, vlans, spare, ports: Vec::new(), gateways: Vec::new() };
        // Open vSwitch leaves bonds out of its spanning tree.
        cables.iter().for_each(|&ends| campus.add_trunk(ends, is_in_kernel || !has_loop));
        let to_hosts = campus.add_hosts();
        let segments = campus.add_gateways(&to_hosts, is_in_kernel);
        campus.intend(&segments);
        campus
    }

    fn add_trunk(&mut self, [a, b]: [usize; 2], may_bond: bool) {
        let layout = &mut self.layout;
        let is_bond = may_bond && layout.draw.chance(55);
        let cables = Vec::from_iter((0..=usize::from(is_bond)).map(|_| layout.plug(a, b)));
        let untagged = layout.draw.chance(40).then(|| *layout.draw.pick(&self.vlans));
        let all = self.vlans.iter().copied().chain(layout.draw.chance(50).then_some(self.spare));
        let tagged = Vec::from_iter(all.filter(|&vlan| Some(vlan) != untagged));
        let bond = format!("{}{}", layout.draw.pick(&["bond", "po", "lag"]), layout.draw.fresh("bond", 1..30));
        layout.network.features.extend(is_bond.then_some("bond").into_iter().chain(untagged.map(|_| "native-vlan")));
        for (side, switch) in [a, b].into_iter().enumerate() {
            let mut members = Vec::from_iter(cables.iter().map(|ends| layout.name(ends[side])));
            let name = if is_bond { bond.clone() } else { members.remove(0) };
            let tagged = tagged.clone();
            self.ports.push(SwitchPort { switch, name, members, untagged, tagged, is_edge: false, is_isolated: false });
        }
    }

    fn add_edge_port(&mut self, end: End, untagged: Option<u32>, is_isolated: bool) {
        let (switch, name) = (end.node, self.layout.name(end));
        let tagged = if untagged.is_some() { Vec::new() } else { self.vlans.clone() };
        self.ports.push(SwitchPort { switch, name, members: Vec::new(), untagged, tagged, is_edge: true, is_isolated });
    }

    /// Each VLAN has two hosts on different switches. A third may be isolated from the first, on the same switch.
    fn add_hosts(&mut self) -> Vec<Vec<End>> {
        let isolates = self.switches < 4 && self.layout.draw.chance(35);
        self.layout.network.features.extend(isolates.then_some("isolated-ports"));
        let mut to_hosts = Vec::new();
        for (turn, vlan) in self.vlans.clone().into_iter().enumerate() {
            let first = (self.switches - 1).saturating_sub(turn);
            let second = (first + 1 + self.layout.draw.index(self.switches - 1)) % self.switches;
            let isolates = isolates && turn == 0;
            let mut ends = Vec::new();
            for switch in [first, second].into_iter().chain(isolates.then_some(first)) {
                let end = self.layout.add_host(switch);
                self.add_edge_port(end, Some(vlan), isolates && switch == first);
                ends.push(end);
            }
            to_hosts.push(ends);
        }
        to_hosts
    }

    fn add_gateways(&mut self, to_hosts: &[Vec<End>], is_in_kernel: bool) -> Vec<Segment> {
        // With RSTP on, Open vSwitch passes no traffic through its internal ports.
        let may_route_itself = u32::from(is_in_kernel || !self.has_loop);
        let count = *self.layout.draw.weighted(&[(3 * may_route_itself, 0), (5, 1), (3, 2)]);
        let (role, place) = (*self.layout.draw.pick(&["gw", "rtr", "core"]), self.layout.network.nodes[0].place);
        let routers = Vec::from_iter((0..count).map(|_| self.layout.add_router(role, place)));
        let stick = (count == 1 && is_in_kernel && self.layout.draw.chance(70)).then(|| {
            let [on_switch, on_router] = self.layout.plug(0, routers[0]);
            self.add_edge_port(on_switch, None, false);
            self.layout.note("subinterfaces");
            on_router
        });
        if count == 0 {
            self.layout.network.nodes[0].sysctls.push(("ipv4/ip_forward".to_owned(), 1));
            self.layout.offer(0, 2, Subject::Sysctl, "sysctl -qw net/ipv4/ip_forward=0");
            self.layout.note("vlan-interfaces");
        }
        let mut segments = Vec::new();
        for (vlan, to_hosts) in self.vlans.clone().into_iter().zip(to_hosts) {
            let mut legs = Vec::new();
            for (switch, &router) in routers.iter().enumerate().filter(|_| stick.is_none()) {
                let [on_switch, leg] = self.layout.plug(switch, router);
                self.add_edge_port(on_switch, Some(vlan), false);
                legs.push(leg);
            }
            let segment = self.layout.add_segment(to_hosts, &legs);
            if legs.is_empty() {
                let (node, parent) = (stick.map_or(0, |end| end.node), stick.map(|end| self.layout.name(end)));
                self.gateways.push(Gateway { node, parent, vlan, address: segment.gateway });
            }
            segments.push(segment);
        }
        segments
    }

    fn intend(&mut self, segments: &[Segment]) {
        for Segment { hosts, .. } in segments {
            // The second is the one that no other is isolated from.
            for &host in hosts.iter().filter(|&&host| host != hosts[1]) {
                self.layout.intend_between(host, hosts[1]);
            }
            let [copy, original] = [0, 1].map(|it| self.layout.network.nodes[hosts[it]].ports[0].clone());
            let command = format!("ip link set dev {} address {}", copy.name, original.mac);
            self.layout.offer(hosts[0], 3, Subject::Link, command);
        }
        let [a, b] = [0, 1].map(|it| *self.layout.draw.pick(&segments[it].hosts));
        self.layout.intend_between(a, b);
    }

    fn other_vlan(&mut self, vlan: Option<u32>) -> u32 {
        let others = Vec::from_iter(self.vlans.iter().copied().chain([self.spare]).filter(|&it| Some(it) != vlan));
        *self.layout.draw.pick(&others)
    }

    /// The changes that do not depend on what does the switching.
    fn offer_link_changes(&mut self, port: &SwitchPort) {
        let interface = if port.members.is_empty() { &port.name } else { self.layout.draw.pick(&port.members) };
        for setting in ["down".to_owned(), format!("mtu {}", self.layout.draw.pick(&[1300, 1400, 1400, 9000]))] {
            self.layout.offer(port.switch, 1, Subject::Link, format!("ip link set dev {interface} {setting}"));
        }
    }

    fn raise_gateway(&mut self, &Gateway { node, address, .. }: &Gateway, name: &str) {
        self.layout.at_boot(node, format!("ip address add {address} dev {name}; ip link set dev {name} up"));
        self.layout.offer(node, 1, Subject::Link, format!("ip link set dev {name} down"));
        self.layout.offer(node, 1, Subject::Address, format!("ip address del {address} dev {name}"));
    }
}
