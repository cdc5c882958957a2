//! A change of the kinds that Linesman proposes, drawn for a network, with the lines that make it.

use ipnet::IpNet;
use linesman_core::Operation;
use linesman_core::change::Kind as Change;

use super::frr::vtysh;
use super::mutation::Subject;
use super::{Kind, Mutation, Network};
use crate::draw::Draw;

pub(crate) fn draw(network: &Network) -> (Operation, Mutation) {
    let mut draw = Draw::new(network.seed ^ 0x5eed);
    let routers =
        Vec::from_iter(network.nodes.iter().filter(|node| node.kind == Kind::Router && network.inventory.holds(node)));
    loop {
        let (node, flow) = (*draw.pick(&routers), draw.pick(&network.flows));
        let (port, end) = (draw.pick(&node.ports), *draw.pick(&[flow.from, flow.delivered_to.address]));
        let subnet = network.lans.iter().flat_map(|lan| &lan.prefixes).find(|prefix| prefix.contains(&end));
        let prefix = if draw.chance(50) { subnet.copied().unwrap_or(end.into()) } else { IpNet::from(end) };
        let ip = if end.is_ipv6() { "ipv6" } else { "ip" };
        let of_port = |change: Change| change.operation().with("interface", &*port.name);
        let in_port = |line: &str| vtysh(&[&format!("interface {}", port.name), line]);
        let mut lines = |start: &str| {
            let found = Vec::from_iter(node.frr.lines.iter().filter(|line| line.text.contains(start)));
            (!found.is_empty()).then(|| *draw.pick(&found))
        };
        let (route, peer) = (lines(&format!("{ip} route ")), lines(" remote-as "));
        let drawn = match draw.index(7) {
            0 => Some((of_port(Change::InterfaceDisable), in_port("shutdown"))),
            1 => {
                Some((of_port(Change::InterfaceDescription).with("description", "spare"), in_port("description spare")))
            }
            2 => {
                let mtu = *draw.pick(&[1300, 1400, 9000]);
                Some((of_port(Change::InterfaceMtu).with("mtu", mtu), format!("ip link set {} mtu {mtu}", port.name)))
            }
            // FRR refuses a discard beside a next hop.
            3 | 4 if node.frr.lines.iter().any(|line| line.text.contains(&format!("route {prefix} "))) => None,
            3 => {
                let change =
                    Change::StaticRouteAdd.operation().with("prefix", prefix.to_string()).with("discard", true);
                Some((change, vtysh(&[&format!("{ip} route {prefix} blackhole")])))
            }
            4 => {
                let beside =
                    network.port(port.peer).addresses.iter().map(IpNet::addr).find(|it| it.is_ipv6() == end.is_ipv6());
                beside.map(|hop| {
                    let change = Change::StaticRouteAdd
                        .operation()
                        .with("prefix", prefix.to_string())
                        .with("next_hop", hop.to_string());
                    (change, vtysh(&[&format!("{ip} route {prefix} {hop}")]))
                })
            }
            5 => route.filter(|line| line.section.is_empty()).and_then(|line| {
                let [_, _, prefix, hop] = Vec::from_iter(line.text.split(' '))[..] else { return None };
                let change = Change::StaticRouteRemove.operation().with("prefix", prefix);
                let change =
                    if hop.parse::<std::net::IpAddr>().is_ok() { change.with("next_hop", hop) } else { change };
                Some((change, vtysh(&[&format!("no {}", line.text)])))
            }),
            _ => peer.and_then(|line| {
                let neighbor = line.text.split(' ').nth(1)?;
                let command = vtysh(&[line.section.first()?, &format!("neighbor {neighbor} shutdown")]);
                Some((Change::NeighborDisable.operation().with("neighbor", neighbor), command))
            }),
        };
        if let Some((change, command)) = drawn {
            return (
                change,
                Mutation { node: node.name.clone(), subject: Subject::Frr, command, was: None, rule: None },
            );
        }
    }
}
