//! Two tenants' layer-3 VPNs, between two edge routers across a core that runs OSPF and LDP.

use super::Design;
use super::parts::{GUEST_DEAD_SECONDS, Vrf, with_root_shells};
use crate::draw::Draw;
use crate::generated::layout::Layout;
use crate::generated::mutation::Subject;
use crate::generated::network::{Carrier, End, Igp};
use crate::generated::{Network, routing};

pub(super) const DESIGN: Design = Design {
    word: "mpls",
    build,
    inventory: with_root_shells,
    programs: &["ldpd"],
    kernel_test: "ip link add red type vrf table 1\nip link set lo up\nip route add 192.0.2.0/24 encap mpls 16 dev lo",
};

/// The edge routers are the first two.
const SHAPES: &[(u32, &[[usize; 2]])] =
    &[(3, &[[0, 2], [2, 1]]), (3, &[[0, 2], [2, 3], [3, 1]]), (1, &[[0, 2], [2, 1], [0, 3], [3, 1]])];
const LDP: [&str; 2] = ["mpls ldp", "address-family ipv4"];

fn build(network: &mut Network, draw: &mut Draw) {
    let mut layout = Layout::documented(network, draw);
    layout.network.dead_seconds = GUEST_DEAD_SECONDS;
    let cables = *layout.draw.weighted(SHAPES);
    let routers = cables.iter().flatten().max().map_or(0, |last| last + 1);
    layout.add_underlay(&["pe", "pe", "p", "p"][..routers], cables, Carrier::Igp(Igp::Ospf));
    layout.widen_underlay();
    layout.network.features.extend(["mpls", "ldp", "l3vpn"]);
    (0..routers).for_each(|router| run_ldp(&mut layout, router));
    [[0, 1], [1, 0]].into_iter().for_each(|[near, far]| peer(&mut layout, near, far));

    let ([a, b], repeats) = (layout.draw_vrfs(), layout.draw.chance(70));
    let mut first_server = None;
    for (vrf, other) in [(a, b), (b, a)] {
        (0..2).for_each(|edge| layout.add_vrf(edge, vrf));
        let client = layout.add_stub(0);
        let server = match first_server.filter(|_| repeats) {
            Some(original) => layout.repeat_stub(1, original),
            None => layout.add_stub(1),
        };
        first_server = Some(server.0);
        [client.0, server.0].into_iter().for_each(|end| serve(&mut layout, end, vrf, other));
        layout.intend(client.1.hosts[0], server.1.hosts[0]);
    }
}

fn run_ldp(layout: &mut Layout<'_>, router: usize) {
    let id = layout.network.nodes[router].loopbacks[0].addr();
    layout.at_boot(router, "echo 4096 >/proc/sys/net/mpls/platform_labels");
    layout.offer(router, 2, Subject::Label, "sysctl -qw net/mpls/platform_labels=0");
    layout.configure(router, &LDP[..1], format!("router-id {id}"));
    let discovery = format!("discovery hello interval 1\ndiscovery hello holdtime {GUEST_DEAD_SECONDS}");
    layout.configure(router, &LDP, format!("discovery transport-address {id}\n{discovery}"));
    layout.offer_lines(router, 1, &LDP, &["label local advertise explicit-null"]);
    layout.offer_lines(router, 2, &[], &["no mpls ldp"]);
    layout.offer_filter(router, true, "udp dport 646");
    for end in layout.network.ends_of(router) {
        let port = layout.name(end);
        let interface = format!("interface {port}");
        layout.at_boot(router, format!("echo 1 >/proc/sys/net/mpls/conf/{port}/input"));
        layout.offer(router, 3, Subject::Label, format!("sysctl -qw net/mpls/conf/{port}/input=0"));
        layout.configure(router, &[LDP[0], LDP[1], &interface], "discovery hello interval 1");
        layout.offer_lines(router, 3, &LDP, &[&format!("no {interface}")]);
    }
}

fn peer(layout: &mut Layout<'_>, near: usize, far: usize) {
    let other = &layout.network.nodes[far];
    let (peer, asn) = (format!("neighbor {}", other.loopbacks[0].addr()), other.asn);
    let session = format!("{peer} remote-as {asn}\n{peer} update-source lo\n{peer} timers connect 1");
    routing::in_bgp(layout.network, near, session);
    layout.removable(near, 4, &[&format!("router bgp {asn}"), "address-family ipv4 vpn"], &format!("{peer} activate"));
}

fn serve(layout: &mut Layout<'_>, end: End, vrf: Vrf, other: Vrf) {
    let (edge, asn) = (end.node, layout.network.nodes[end.node].asn);
    layout.enslave(edge, &layout.name(end), vrf, Some(other));
    let (bgp, id) = (layout.bgp_in(edge, vrf), layout.network.nodes[edge].loopbacks[0].addr());
    let section = [bgp.as_str(), "address-family ipv4 unicast"];
    let distinguisher = format!("rd vpn export {id}:{}", vrf.table);
    for line in ["redistribute connected", "label vpn export auto", &distinguisher] {
        layout.removable(edge, 1, &section, line);
    }
    for direction in ["import", "export"] {
        let target = |number: u32| format!("rt vpn {direction} {asn}:{number}");
        layout.configure(edge, &section, target(vrf.table));
        let wrong = target(*layout.draw.pick(&[other.table, vrf.table + 100]));
        layout.offer_lines(edge, 3, &section, &[&wrong]);
        layout.removable(edge, 1, &section, &format!("{direction} vpn"));
    }
}
