//! Leaves and spines that carry VXLAN, with a plain bridge for each VNI.

use std::net::IpAddr;

use ipnet::IpNet;

use super::Design;
use super::parts::{GUEST_DEAD_SECONDS, Segment, Vrf, with_root_shells};
use crate::draw::Draw;
use crate::generated::layout::Layout;
use crate::generated::mutation::Subject;
use crate::generated::network::{Carrier, End, Igp, nth};
use crate::generated::{Network, routing};

pub(super) const OVERLAY: Design = Design {
    word: "overlay",
    build: |network, draw| build(network, draw, false),
    inventory: with_root_shells,
    programs: &["bridge"],
    kernel_test: "ip link add vx1 type vxlan id 1 dstport 4789\nip link add mv1 link vx1 type macvlan",
};

pub(super) const FABRIC: Design = Design {
    word: "fabric",
    build: |network, draw| build(network, draw, true),
    kernel_test: "ip link add vx1 type vxlan id 1 dstport 4789\nip link add red type vrf table 1",
    ..OVERLAY
};

const PORT: u32 = 4789;
const EVPN: &str = "address-family l2vpn evpn";

#[derive(Clone, Copy)]
enum Gateways {
    /// The first leaf routes between the VNIs.
    Central,
    /// Every leaf has every VNI, and routes where a packet comes in.
    Anycast,
    /// Each leaf has only its own hosts' VNIs, and routes through the tenant's.
    Symmetric(Vrf),
}

struct Fabric<'a> {
    layout: Layout<'a>,
    leaves: Vec<usize>,
    has_evpn: bool,
    gateways: Gateways,
    /// The number before the colon of each route target, if they are not left to FRR.
    targets: Option<u32>,
    stems: [&'static str; 2],
}

fn build(network: &mut Network, draw: &mut Draw, is_symmetric: bool) {
    let mut layout = Layout::documented(network, draw);
    let (spines, leaves) =
        *layout.draw.weighted(&[(3, (1, 2)), (3, (2, 2)), (2, (1, 3)), (u32::from(!is_symmetric), (2, 3))]);
    let has_evpn = is_symmetric || layout.draw.chance(70);
    let igp = *layout.draw.pick(&[Igp::Ospf, Igp::Ospf, Igp::Isis]);
    let carrier = *layout.draw.pick(&[Carrier::Ebgp, if has_evpn { Carrier::Ibgp(igp) } else { Carrier::Igp(igp) }]);
    let roles = [vec!["spine"; spines], vec!["leaf"; leaves]].concat();
    let leaves = Vec::from_iter(spines..roles.len());
    let cables = Vec::from_iter(leaves.iter().flat_map(|&leaf| (0..spines).map(move |spine| [spine, leaf])));
    if is_symmetric {
        layout.network.dead_seconds = GUEST_DEAD_SECONDS;
    }
    layout.network.core.is_unnumbered = carrier == Carrier::Ebgp && layout.draw.chance(50);
    layout.network.core.reflectors = (0..spines).collect();
    layout.add_underlay(&roles, &cables, carrier);
    layout.widen_underlay();
    (0..roles.len()).for_each(|router| layout.offer_filter(router, router >= spines, &format!("udp dport {PORT}")));

    let (gateways, feature) = match () {
        () if is_symmetric => (Gateways::Symmetric(layout.draw_vrfs::<1>()[0]), "layer-3-vni"),
        () if has_evpn && layout.draw.chance(55) => (Gateways::Anycast, "anycast-gateway"),
        () => (Gateways::Central, "central-gateway"),
    };
    layout.network.features.extend(["vxlan", feature, if has_evpn { "evpn" } else { "flood-lists" }]);
    let targets = layout.draw.chance(50).then(|| layout.draw.private_as());
    let stems = [*layout.draw.pick(&["br", "bd", "lan"]), *layout.draw.pick(&["vxlan", "vni", "vx"])];
    let mut fabric = Fabric { layout, leaves, has_evpn, gateways, targets, stems };
    (0..roles.len()).for_each(|router| fabric.prepare(router));
    if let Gateways::Symmetric(vrf) = gateways {
        fabric.add_tenant(vrf);
    }
    let segments = [0, 1].map(|turn| fabric.add_segment(turn));
    for segment in segments.iter().filter(|segment| segment.hosts.len() > 1) {
        fabric.layout.intend_between(segment.hosts[0], segment.hosts[1]);
    }
    fabric.layout.intend_between(segments[0].hosts[0], segments[1].hosts[0]);
    fabric.layout.intend_between(segments[0].hosts[1], segments[1].hosts[segments[1].hosts.len() - 1]);
}

impl Fabric<'_> {
    fn vtep(&self, leaf: usize) -> IpAddr {
        self.layout.network.nodes[leaf].loopbacks[0].addr()
    }

    fn bgp(&self, router: usize) -> String {
        format!("router bgp {}", self.layout.network.nodes[router].asn)
    }

    /// EVPN rides on the underlay's own sessions.
    fn prepare(&mut self, router: usize) {
        let (bgp, is_leaf) = (self.bgp(router), self.leaves.contains(&router));
        if is_leaf {
            // Kernels that have br_netfilter built in would show bridged frames to the IP filters.
            let setting = "/proc/sys/net/bridge/bridge-nf-call-iptables";
            self.layout.at_boot(router, format!("[ ! -w {setting} ] || echo 0 >{setting}"));
            let loopback = format!("ip address del {}/32 dev lo", self.vtep(router));
            self.layout.offer(router, 1, Subject::Address, loopback);
            let other = *self.layout.draw.pick(&Vec::from_iter(self.leaves.iter().filter(|&&leaf| leaf != router)));
            let discard = format!("ip route {}/32 blackhole", self.vtep(*other));
            let on = *self.layout.draw.pick(&[0, router]);
            self.layout.offer_lines(on, 3, &[], &[&discard]);
        }
        if !self.has_evpn {
            return;
        }
        routing::in_bgp(self.layout.network, router, "no bgp ebgp-requires-policy");
        for line in self.layout.network.nodes[router].frr.lines.clone() {
            if line.text.ends_with(" activate") || line.text.ends_with(" route-reflector-client") {
                self.layout.removable(router, 2, &[&bgp, EVPN], &line.text);
            }
        }
        if is_leaf {
            self.layout.removable(router, 5, &[&bgp, EVPN], "advertise-all-vni");
        }
    }

    /// Makes a VNI's bridge and VXLAN device on a leaf, and returns the bridge's name.
    fn add_vni(&mut self, leaf: usize, vni: u32, floods_to: &[IpAddr]) -> String {
        let [bridge, device] = self.stems.map(|stem| format!("{stem}{vni}"));
        let (local, learning) = (self.vtep(leaf), if self.has_evpn { " nolearning" } else { "" });
        let flood = |verb: &str, to: IpAddr| format!("bridge fdb {verb} 00:00:00:00:00:00 dev {device} dst {to}");
        let made = |vni: u32, local: IpAddr, port: u32| {
            let kind = format!("type vxlan id {vni} local {local} dstport {port}{learning}");
            let mut lines = vec![format!("ip link add {device} master {bridge} {kind}")];
            lines.extend(self.has_evpn.then(|| format!("bridge link set dev {device} learning off")));
            lines.push(format!("ip link set dev {device} up"));
            lines.extend(floods_to.iter().map(|&to| flood("append", to)));
            lines.join(" && ")
        };
        let stray = nth(local.into(), 256 * 250).addr();
        let remade = [(4, made(vni + 1, local, PORT)), (3, made(vni, local, 8472)), (3, made(vni, stray, PORT))];
        let mut changes = Vec::from(remade.map(|(weight, made)| (weight, format!("ip link del {device} && {made}"))));
        let settings = [(2, "down"), (2, "nomaster"), (1, "mtu 1400"), (1, "type vxlan ttl 32")];
        changes.extend(settings.map(|(weight, setting)| (weight, format!("ip link set dev {device} {setting}"))));
        changes.push((1, format!("ip link set dev {bridge} down")));
        for &to in floods_to {
            changes.push((3, flood("del", to)));
            changes.push((2, format!("{} && {}", flood("del", to), flood("append", stray))));
        }
        let mac = self.layout.draw.mac();
        let boot = format!(
            "ip link add {bridge} address {mac} up type bridge mcast_snooping 0\n{} || exit",
            made(vni, local, PORT)
        );
        self.layout.at_boot(leaf, boot);
        changes.into_iter().for_each(|(weight, command)| self.layout.offer(leaf, weight, Subject::Overlay, command));
        if !self.has_evpn {
            // Taking the device down empties what it has learned, and keeps its flood list.
            let bounce = format!("ip link set dev {device} down; ip link set dev {device} up");
            let forget = format!("[ -z \"$(ip link show dev {device} up)\" ] || {{ {bounce}; }}");
            self.layout.network.nodes[leaf].forgets.push(forget);
        }
        bridge
    }

    fn set_targets(&mut self, leaf: usize, section: &[&str], vni: u32) {
        for direction in ["import", "export"] {
            let own = self.targets.map(|number| format!("route-target {direction} {number}:{vni}"));
            own.iter().for_each(|line| self.layout.configure(leaf, section, line));
            let other = format!("route-target {direction} {}:{}", self.targets.unwrap_or(65535), vni + 2);
            let lines = Vec::from_iter(own.map(|own| format!("no {own}")).into_iter().chain([other]));
            self.layout.offer_lines(leaf, 2, section, &Vec::from_iter(lines.iter().map(String::as_str)));
        }
    }

    fn draw_vni(&mut self) -> u32 {
        10 * self.layout.draw.fresh("vni", 10..3000)
    }

    fn add_tenant(&mut self, vrf: Vrf) {
        let vni = self.draw_vni();
        for leaf in self.leaves.clone() {
            self.layout.add_vrf(leaf, vrf);
            let bridge = self.add_vni(leaf, vni, &[]);
            self.layout.enslave(leaf, &bridge, vrf, None);
            let (section, line) = (format!("vrf {}", vrf.name), format!("vni {vni}"));
            self.layout.removable(leaf, 3, &[&section], &line);
            self.layout.offer_lines(leaf, 2, &[&section], &[&format!("no {line}"), &format!("vni {}", vni + 1)]);
            let bgp = self.layout.bgp_in(leaf, vrf);
            self.layout.removable(leaf, 2, &[&bgp, "address-family ipv4 unicast"], "redistribute connected");
            self.layout.removable(leaf, 2, &[&bgp, EVPN], "advertise ipv4 unicast");
            self.set_targets(leaf, &[&bgp, EVPN], vni);
        }
    }

    /// A VNI with a host on each of two leaves. A tenant's second subnet is on one leaf, and so needs a prefix route.
    fn add_segment(&mut self, turn: usize) -> Segment {
        let (vni, anycast_mac) = (self.draw_vni(), self.layout.draw.mac());
        let is_symmetric = matches!(self.gateways, Gateways::Symmetric(_));
        let homes = self.leaves.iter().copied().cycle().skip(turn).take(if is_symmetric { 2 - turn } else { 2 });
        let ends: Vec<End> = Vec::from_iter(homes).into_iter().map(|leaf| self.layout.add_host(leaf)).collect();
        let segment = self.layout.add_segment(&ends, &[]);
        let routes = |leaf: usize| match self.gateways {
            Gateways::Central => leaf == self.leaves[0],
            Gateways::Anycast => true,
            Gateways::Symmetric(_) => ends.iter().any(|end| end.node == leaf),
        };
        let members = self.leaves.iter().map(|&leaf| (leaf, routes(leaf)));
        let members =
            Vec::from_iter(members.filter(|&(leaf, routes)| routes || ends.iter().any(|end| end.node == leaf)));
        for &(leaf, routes) in &members {
            let others = members.iter().filter(|(other, _)| *other != leaf && !self.has_evpn);
            let bridge = self.add_vni(leaf, vni, &Vec::from_iter(others.map(|&(other, _)| self.vtep(other))));
            for &end in ends.iter().filter(|end| end.node == leaf) {
                let port = self.layout.name(end);
                self.layout.at_boot(leaf, format!("ip link set dev {port} master {bridge}"));
                self.layout.offer(leaf, 2, Subject::Link, format!("ip link set dev {port} nomaster"));
            }
            if self.has_evpn && self.targets.is_some() {
                self.set_targets(leaf, &[&self.bgp(leaf), EVPN, &format!("vni {vni}")], vni);
            }
            if routes {
                self.add_gateway(leaf, &bridge, segment.gateway, &anycast_mac);
            }
        }
        segment
    }

    fn add_gateway(&mut self, leaf: usize, bridge: &str, gateway: IpNet, mac: &str) {
        let mut holder = bridge.to_owned();
        match self.gateways {
            Gateways::Central if self.has_evpn => {
                self.layout.removable(leaf, 1, &[&self.bgp(leaf), EVPN], "advertise-default-gw");
            }
            Gateways::Central => {}
            // The leaf asks for hosts from an address of its own, so that their answers come back to it.
            Gateways::Anycast => {
                holder += "-v0";
                let own = nth(gateway, 50 + leaf as u32);
                let lines = format!(
                    "ip address add {own} dev {bridge}\nip link add {holder} link {bridge} address {mac} up type macvlan mode private\n\
                     bridge fdb replace {mac} dev {bridge} self local"
                );
                self.layout.at_boot(leaf, lines + "\necho 1 >/proc/sys/net/ipv4/conf/all/arp_ignore");
                self.layout.configure(leaf, &[&self.bgp(leaf), EVPN], "advertise-svi-ip");
                self.layout.offer(leaf, 2, Subject::Link, format!("ip link set dev {holder} down"));
            }
            // A host's answer stops at its own leaf, which must learn from it unasked.
            Gateways::Symmetric(vrf) => {
                let accept = format!("echo 1 >/proc/sys/net/ipv4/conf/{bridge}/arp_accept");
                self.layout.at_boot(leaf, format!("ip link set dev {bridge} address {mac}\n{accept}"));
                self.layout.enslave(leaf, bridge, vrf, None);
                self.layout.note("anycast-gateway");
            }
        }
        let metric = if holder == bridge { "" } else { " metric 1024" };
        self.layout.at_boot(leaf, format!("ip address add {gateway} dev {holder}{metric}"));
        self.layout.offer(leaf, 2, Subject::Address, format!("ip address del {gateway} dev {holder}"));
    }
}
