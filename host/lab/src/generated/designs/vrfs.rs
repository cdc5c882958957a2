//! Two routers with a VRF for each tenant. The tenants' servers may have the same address, and one server is shared.

use ipnet::IpNet;

use super::Design;
use super::parts::{GUEST_DEAD_SECONDS, Vrf, with_root_shells};
use crate::draw::Draw;
use crate::generated::layout::Layout;
use crate::generated::mutation::Subject;
use crate::generated::network::{End, nth};
use crate::generated::{Network, routing};

pub(super) const DESIGN: Design = Design {
    word: "vrfs",
    build,
    inventory: with_root_shells,
    programs: &[],
    kernel_test: "ip link add red type vrf table 1\nip link add br0 type bridge\nip link add br0.2 link br0 type vlan id 2",
};

/// A LAN in a VRF.
#[derive(Clone, Copy)]
struct Stub {
    vrf: Vrf,
    end: End,
    prefix: IpNet,
    host: usize,
}

#[derive(Clone, Copy)]
enum Leak {
    Static,
    Bgp,
    Kernel,
}

fn build(network: &mut Network, draw: &mut Draw) {
    let mut layout = Layout::documented(network, draw);
    layout.network.dead_seconds = GUEST_DEAD_SECONDS;
    let [near, far] = [["edge", "agg"], ["dc", "core"]].map(|roles| {
        let (role, place) = (*layout.draw.pick(&roles), layout.draw.place());
        layout.add_router(role, place)
    });
    let [a, b, shared] = layout.draw_vrfs();
    [(near, a), (near, b), (near, shared), (far, a), (far, b)]
        .into_iter()
        .for_each(|(at, vrf)| layout.add_vrf(at, vrf));
    let trunk = layout.draw.chance(65).then(|| layout.plug(near, far));
    let (runs_ospf, repeats) = (layout.draw.chance(45), layout.draw.chance(75));
    let leak = *layout.draw.pick(&[Leak::Static, Leak::Bgp, Leak::Kernel]);
    layout.network.features.extend(["leaking", if runs_ospf { "ospf" } else { "static" }]);
    layout.network.features.extend(trunk.map(|_| "subinterfaces"));

    let service = add_stub(&mut layout, near, [shared, a], None);
    let mut first_server = None;
    for (vrf, other) in [(a, b), (b, a)] {
        let client = add_stub(&mut layout, near, [vrf, other], None);
        let server = add_stub(&mut layout, far, [vrf, other], first_server.filter(|_| repeats));
        first_server = Some(server.end);
        let (transfer, vlan) = (layout.own_prefixes()[0], layout.draw.fresh("vlan", 2..900));
        let ends = trunk.unwrap_or_else(|| layout.plug(near, far));
        for (end, own, remote, offset) in [(ends[0], client, server, 1), (ends[1], server, client, 2)] {
            let mut name = layout.name(end);
            if trunk.is_some() {
                layout.at_boot(end.node, format!("ip link add {name}.{vlan} link {name} up type vlan id {vlan}"));
                name = format!("{name}.{vlan}");
            }
            layout.enslave(end.node, &name, vrf, Some(other));
            layout.at_boot(end.node, format!("ip address add {}/30 dev {name}", nth(transfer, offset).addr()));
            if runs_ospf {
                run_ospf(&mut layout, own, &name);
            } else {
                let route = |vrf: Vrf| {
                    format!("ip route {} {} vrf {}", remote.prefix, nth(transfer, 3 - offset).addr(), vrf.name)
                };
                layout.removable(end.node, 3, &[], &route(vrf));
                layout.offer_lines(end.node, 2, &[], &[&format!("no {}", route(vrf)), &route(other)]);
            }
        }
        add_leak(&mut layout, leak, client, service);
        add_leak(&mut layout, leak, service, client);
        layout.intend(client.host, server.host);
        layout.intend(client.host, service.host);
    }
}

fn add_stub(layout: &mut Layout<'_>, router: usize, [vrf, other]: [Vrf; 2], original: Option<End>) -> Stub {
    let (end, segment) = match original {
        Some(original) => layout.repeat_stub(router, original),
        None => layout.add_stub(router),
    };
    layout.enslave(router, &layout.name(end), vrf, Some(other));
    let stub = Stub { vrf, end, prefix: segment.gateway.trunc(), host: segment.hosts[0] };
    let discard = format!(
        "ip route add vrf {} blackhole {}/32",
        vrf.name,
        layout.network.port(layout.network.port(end).peer).addresses[0].addr()
    );
    layout.offer(router, 1, Subject::Route, discard);
    stub
}

fn run_ospf(layout: &mut Layout<'_>, own: Stub, transit: &str) {
    let (router, heading) = (own.end.node, format!("router ospf vrf {}", own.vrf.name));
    let id = layout.network.nodes[router].loopbacks[0].addr();
    let timers =
        format!("ip ospf hello-interval 1\nip ospf dead-interval {GUEST_DEAD_SECONDS}\nip ospf retransmit-interval 2");
    layout.configure(
        router,
        &[&format!("interface {transit}")],
        timers + "\nip ospf network point-to-point\nip ospf area 0",
    );
    layout.configure(router, &[&heading], format!("ospf router-id {id}\ntimers throttle spf 20 50 500"));
    layout.removable(router, 3, &[&heading], "redistribute connected");
}

/// Lets the VRF of `from` reach the LAN of `to`, on the same router.
fn add_leak(layout: &mut Layout<'_>, leak: Leak, from: Stub, to: Stub) {
    let (router, port, [own, other]) = (from.end.node, layout.name(to.end), [from.vrf.name, to.vrf.name]);
    match leak {
        Leak::Static => {
            layout.removable(router, 4, &[], &format!("ip route {} {port} vrf {own} nexthop-vrf {other}", to.prefix));
        }
        Leak::Bgp => {
            routing::in_bgp(layout.network, router, "");
            let ([importer, exporter], family) =
                ([from, to].map(|it| layout.bgp_in(router, it.vrf)), "address-family ipv4 unicast");
            layout.removable(router, 2, &[&exporter, family], "redistribute connected");
            layout.removable(router, 3, &[&importer, family], &format!("import vrf {other}"));
        }
        Leak::Kernel => {
            let route = format!("vrf {own} {} dev {other}", to.prefix);
            layout.at_boot(router, format!("ip route add {route}"));
            layout.offer(router, 4, Subject::Route, format!("ip route del {route}"));
        }
    }
}
