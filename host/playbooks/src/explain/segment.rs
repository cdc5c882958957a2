//! Why a neighbour on a segment is not heard: switches, addresses that moved, and duplicates.

use std::net::IpAddr;

use linesman_core::FaultKind;
use linesman_core::location::Stage;

use super::{examine_links, examine_lone_interface, examine_mask, hop_shown, rule_cause};
use crate::Observation;
use crate::cause::{Blame, Cause, End, all_shown_by, doubted};
use crate::journey::{Branch, fetch};
use crate::map::{Link, Port, Side};
use crate::measure::{Pace, Shot, probe};
use crate::model::{Kind, Packet};
use crate::reading::Fact;
use crate::routing;
use crate::scene::{Scene, distinct};
use crate::tables::{Action, Neighbor};

/// A switch with many unused ports would otherwise bury the cause.
const MAX_PORTS: usize = 3;

pub(super) async fn explain_unresolved(
    scene: &mut Scene<'_>,
    branch: &Branch,
    next: IpAddr,
    entry: Option<&Neighbor>,
) -> Vec<Cause> {
    let Some((last, side)) = branch.steps.last().and_then(|last| Some((last, last.out()?))) else { return Vec::new() };
    // A next hop that is the node's own address was once its neighbour's.
    let own_hop = last
        .route
        .as_ref()
        .and_then(|route| route.gateway)
        .and_then(|hop| scene.map.ports_of(&side.node).find(|port| port.address() == hop));
    let twins = own_hop.map(|port| duplicate_address(scene, port)).unwrap_or_default();
    let causes = match last.link() {
        _ if !twins.is_empty() => twins,
        Some(link) => examine_silence(scene, &link, true).await,
        None if next != last.left.destination || last.route.as_ref().is_some_and(|it| it.protocol != "connected") => {
            return routing::explain(scene, branch).await;
        }
        None if scene.map.owners(next).is_empty()
            && scene.map.gateways(next).iter().any(|port| port.node == side.node) =>
        {
            examine_silent_host(scene, &side, next, entry.map(|entry| &entry.fact)).await
        }
        None => examine_wide_subnet(scene, &side, next).await,
    };
    all_shown_by(causes, hop_shown(last))
}

/// An interface whose subnet takes in an address that lives elsewhere.
async fn examine_wide_subnet(scene: &mut Scene<'_>, side: &Side, address: IpAddr) -> Vec<Cause> {
    let own = scene.map.ports_of(&side.node).find(|port| port.side() == *side && port.net.contains(&address)).cloned();
    let Some(port) = own else { return Vec::new() };
    if !scene.map.has_home(address)
        || scene.map.gateways(address).iter().any(|it| it.meets(&port) && it.subnet() == port.subnet())
            && scene.map.owners(address).is_empty()
    {
        return examine_silent_host(scene, side, address, None).await;
    }
    let mask = examine_mask(scene, &port).await;
    let summary = format!("{side} has {}, so it takes {address} to be attached there.", port.net);
    let cause =
        Cause::new(&port.node, FaultKind::WrongAddress, summary, format!("Check the address and mask of {side}."));
    if mask.is_empty() {
        vec![cause.at(Stage::Route).on(&side.interface).shown_by(port.observed()).doubted_if(true)]
    } else {
        mask
    }
}

/// A host outside the inventory that does not answer its gateway.
pub(super) async fn examine_silent_host(
    scene: &mut Scene<'_>,
    side: &Side,
    host: IpAddr,
    entry: Option<&Fact>,
) -> Vec<Cause> {
    let node = &side.node;
    // Another router may have the real subnet, and this one only an address that overlaps it.
    let others = scene
        .map
        .ports
        .iter()
        .filter(|port| port.node != *node && port.net.contains(&host) && scene.map.is_router(&port.node));
    for other in others.take(MAX_PORTS).cloned().collect::<Vec<Port>>() {
        let shot = Shot { pace: Pace::Few, ..Shot::ping(&other.node, None, host) };
        if let Some(heard) =
            probe(scene, shot, "to see whether another router hears the host").await.filter(|it| it.is_clean())
        {
            let apart =
                Box::pin(super::vlans::examine_way(scene, Link { near: side.clone(), far: other.side() })).await;
            if !apart.is_empty() {
                return all_shown_by(apart, heard.observed());
            }
            let summary =
                format!("{side} takes {host} to be attached and does not hear it, while {} does.", other.side());
            let cause = Cause::new(
                node,
                FaultKind::WrongAddress,
                summary,
                format!("Check the address and the cable of {side}."),
            );
            let own = scene.map.ports_of(node).find(|port| port.net.contains(&host)).and_then(Port::observed);
            let mut causes = examine_switches(scene, side).await;
            causes.push(cause.at(Stage::Neighbor).on(&side.interface).shown_by(own).shown_by(heard.observed()));
            return doubted(causes);
        }
    }
    let mut causes = Box::pin(super::examine_edges(scene, side)).await;
    if causes.iter().all(|cause| cause.grounds.unlikely) {
        causes.extend(examine_switches(scene, side).await);
    }
    causes.extend(hosts_adrift(scene, side, host).await);
    let summary = format!(
        "{side} gets no ARP reply for {host}: that host is off, has another address, or is cut off from this segment."
    );
    let gateway =
        Cause::new(node, FaultKind::Other, summary, format!("Check that {host} is on, and its cable and switch port."));
    let gateway = gateway.at(Stage::Neighbor).on(&side.interface).shown_by(entry.and_then(unresolved));
    causes.push(if causes.is_empty() { gateway } else { gateway.unlikely() });
    doubted(causes.into_iter().map(|cause| cause.shown_by(entry.and_then(unresolved))).collect())
}

/// Hosts of the inventory that belong on this segment, and have no address there.
async fn hosts_adrift(scene: &mut Scene<'_>, gateway: &Side, address: IpAddr) -> Vec<Cause> {
    let map = &scene.map;
    let is_adrift = |node: &&String| {
        let mut own =
            map.ports_of(node).filter(|port| port.is_routable() && port.address().is_ipv6() == address.is_ipv6());
        !map.is_router(node) && !map.silent.contains(*node) && own.all(|port| map.members(port).is_empty())
    };
    let mut causes = Vec::new();
    for host in map.surveyed.iter().filter(is_adrift).cloned().collect::<Vec<_>>() {
        let interfaces = fetch(scene, "to see whether it has lost its address", |it| it.tables.interfaces(&host)).await;
        let ports: Vec<_> = interfaces.iter().filter(|it| it.mac.is_some()).collect();
        let [port] = ports[..] else { continue };
        let side = Side { node: host.clone(), interface: port.name.clone() };
        let beside = scene.map.routers_cabled_to(&side);
        let has_family =
            !address.is_ipv6() || !beside.is_empty() || scene.map.ports_of(&host).any(|it| it.is_routable());
        if port.is_down {
            causes.extend(examine_lone_interface(scene, &side).await);
        } else if has_family && (beside.is_empty() || beside.contains(gateway)) {
            let summary =
                format!("{side} has no address on the subnet of {address}, and may be the host that should have it.");
            let cause =
                Cause::new(&host, FaultKind::WrongAddress, summary, format!("Check which address {host} should have."));
            causes.push(cause.at(Stage::Neighbor).on(&port.name).shown_by(super::state_of(&port.fact)));
        }
    }
    causes.truncate(MAX_PORTS);
    causes
}

/// Two interfaces that are up and do not hear each other. Unless `is_sure`, the far end may only ignore pings.
pub async fn examine_silence(scene: &mut Scene<'_>, link: &Link, is_sure: bool) -> Vec<Cause> {
    let mut causes = examine_links(scene, std::slice::from_ref(link)).await;
    if causes.is_empty() {
        causes = examine_switches(scene, &link.near).await;
    }
    if causes.is_empty() {
        causes = examine_duplicates(scene, std::slice::from_ref(link)).await;
    }
    if causes.is_empty() {
        causes = super::shapers_on(scene, std::slice::from_ref(link), None).await;
    }
    let address = scene.map.port_at(&link.far).map(Port::address);
    let table = scene.read(&link.near.node, "arp", "to see whether it resolves its neighbour").await;
    let entry =
        table.facts().into_iter().find(|entry| entry.address("address") == address).as_ref().and_then(unresolved);
    if causes.is_empty() && (is_sure || entry.is_some()) {
        let summary = format!("The link between {link} is up at both ends, and carries nothing.");
        let next = format!("Check whatever lies between {link}: a switch, a carrier's circuit, a media converter.");
        let ends = [&link.near, &link.far].map(|side| scene.map.port_at(side).and_then(Port::observed));
        let cause = Cause::new(&link.near.node, FaultKind::LinkLoss, summary, next).at(Stage::Link);
        causes = cause.shown_by(ends.into_iter().flatten()).across(link, Blame::Either);
    }
    all_shown_by(causes, entry)
}

/// What would keep a switch on this port's segment from carrying a host's traffic. No cable says which port is the host's.
pub async fn examine_switches(scene: &mut Scene<'_>, side: &Side) -> Vec<Cause> {
    let mut causes = Vec::new();
    for switch in switches_at(scene, side).await {
        let interfaces = fetch(scene, "to see the state of its ports", |it| it.tables.interfaces(&switch)).await;
        let members = fetch(scene, "to see whether its ports forward", |it| it.tables.bridge_ports(&switch)).await;
        let (is_bridge, is_switch) = (interfaces.iter().any(|it| it.is_bridge), switch != side.node);
        let mut found = Vec::new();
        for port in interfaces.iter().filter(|port| port.mac.is_some() && !port.is_served()) {
            let at = Side { node: switch.clone(), interface: port.name.clone() };
            let is_member = port.master.is_some() && (is_switch || port.master.as_ref() == Some(&side.interface));
            let is_loose = port.master.is_none()
                && !port.is_bridge
                && !port.fact.is("type", "dummy")
                && scene.map.ports_of(&switch).all(|it| it.side() != at || !it.is_routable());
            let cause = |kind, summary: String, row: &Fact, values: &[&str]| {
                let shown = row.shows(values, summary.clone());
                Cause::new(&switch, kind, summary, format!("Check whether {at} is the host's port, and should be so."))
                    .at(Stage::Port)
                    .on(&port.name)
                    .shown_by(shown)
            };
            if port.is_down && (is_member || (is_switch && (port.is_bridge || !is_bridge))) {
                found.extend(examine_lone_interface(scene, &at).await);
            } else if is_bridge && is_loose && !port.is_down {
                found.push(cause(
                    FaultKind::BridgePortMissing,
                    format!("{at} is up, and in no bridge."),
                    &port.fact,
                    &["oper"],
                ));
            } else if let Some(row) = members
                .iter()
                .find(|it| is_member && it.interface == port.name && it.blocks && !it.fact.is("state", "blocking"))
            {
                found.push(cause(
                    FaultKind::Other,
                    format!("{at} does not forward: its state is {}.", row.fact.word("state")),
                    &row.fact,
                    &["state"],
                ));
            } else if let Some(row) = members
                .iter()
                .find(|it| is_member && it.interface == port.name && it.fact.boolean("flooding") == Some(false))
            {
                found.push(
                    cause(FaultKind::Other, format!("{at} is set not to flood."), &row.fact, &["flooding"]).unlikely(),
                );
            }
        }
        if is_bridge && let Some(own) = scene.map.port_at(side).map(Port::address) {
            let rules = fetch(scene, "to see whether it filters what it bridges", |it| {
                it.tables.filters(&switch, own.is_ipv6())
            })
            .await;
            let bridging =
                rules.chains.iter().filter(|chain| matches!(chain.family.as_deref(), Some("bridge" | "netdev")));
            let mut drops = bridging
                .flat_map(|chain| chain.rules.iter().chain(&chain.policy))
                .filter(|rule| rule.action == Action::Drop);
            found.extend(drops.find(|rule| rule.fact.integer("packets") != Some(0)).map(|rule| {
                let summary = format!("{switch} filters what it bridges, in the chain {}.", rule.fact.word("chain"));
                let evidence = Vec::from_iter(rule.fact.shows(&["action"], summary.clone()));
                Cause {
                    summary,
                    evidence,
                    kind: FaultKind::FilterTraffic,
                    ..rule_cause(rule, &Packet::new(Kind::Ping, own, own))
                }
            }));
        }
        // A port that was shut is likelier than one whose host is switched off.
        found.sort_by_key(|cause| cause.kind == FaultKind::LinkDown);
        causes.extend(found.into_iter().take(MAX_PORTS));
    }
    doubted(causes)
}

/// By cable, or else those that have learned this port's MAC, or else all.
async fn switches_at(scene: &mut Scene<'_>, side: &Side) -> Vec<String> {
    let own = scene.interface(side).await;
    let mut found: Vec<String> = own.iter().filter(|it| it.is("type", "bridge")).map(|_| side.node.clone()).collect();
    let mut pending = Vec::from_iter(scene.map.across(side));
    let is_cabled = !pending.is_empty() || !found.is_empty();
    while let Some(far) = pending.pop() {
        if !scene.map.is_addressed(&far) && !found.contains(&far.node) && !scene.map.silent.contains(&far.node) {
            pending.extend(
                scene
                    .map
                    .cables_of(&far.node)
                    .into_iter()
                    .filter(|it| !scene.map.is_addressed(&it.near))
                    .map(|it| it.far),
            );
            found.push(far.node);
        }
    }
    if is_cabled {
        return found;
    }
    let mut knowing = Vec::new();
    for node in Vec::from_iter(scene.map.unaddressed_nodes().map(str::to_owned)) {
        let interfaces = fetch(scene, "to see whether it is a switch", |it| it.tables.interfaces(&node)).await;
        if interfaces.iter().any(|interface| interface.is_bridge) {
            let learned = scene.read(&node, "mac", "to see whether it is on this segment").await.facts();
            let has_it = own.as_ref().is_some_and(|own| learned.iter().any(|it| it.text("mac") == own.text("mac")));
            if has_it { &mut knowing } else { &mut found }.push(node);
        }
    }
    if knowing.is_empty() { found } else { knowing }
}

/// Addresses and MACs that two members of these links' segments both use.
pub async fn examine_duplicates(scene: &mut Scene<'_>, links: &[Link]) -> Vec<Cause> {
    let mut causes = Vec::new();
    for link in links {
        for side in [&link.near, &link.far] {
            let ports = scene
                .map
                .ports_of(&side.node)
                .filter(|port| port.side() == *side && port.address().is_ipv6() == scene.map.ipv6);
            causes.extend(ports.flat_map(|port| duplicate_address(scene, port)));
        }
        causes.extend(duplicate_macs(scene, link).await);
    }
    causes
}

fn duplicate_address(scene: &Scene<'_>, port: &Port) -> Vec<Cause> {
    let map = &scene.map;
    if map.repeats(port.address()) {
        return Vec::new();
    }
    let twin = map.members(port).into_iter().find(|other| other.address() == port.address());
    // Routers share a gateway address on purpose.
    let Some(twin) = twin.filter(|twin| !(port.is_lan() && map.is_router(&twin.node) && map.is_router(&port.node)))
    else {
        return Vec::new();
    };
    let has_another = |port: &Port| {
        map.ports_of(&port.node).any(|own| own.address() != port.address() && port.net.contains(&own.address()))
    };
    let blame = match (
        End::lacking(map.is_router(&port.node), map.is_router(&twin.node)),
        End::lacking(!has_another(port), !has_another(twin)),
    ) {
        (None, Some(end)) => {
            Blame::Sure(end, format!("{} has another address of its own there.", end.of(&port.node, &twin.node)))
        }
        (_, Some(end)) => {
            Blame::Likely(end, format!("{} has another address of its own there.", end.of(&port.node, &twin.node)))
        }
        _ => Blame::Either,
    };
    let summary = format!("{} and {} both use {}.", port.side(), twin.side(), port.address());
    let next = format!("Remove {} from the device that should not have it.", port.address());
    let cause = Cause::new(&port.node, FaultKind::DuplicateIp, summary, next).at(Stage::Neighbor);
    cause
        .shown_by(port.observed())
        .shown_by(twin.observed())
        .across(&Link { near: port.side(), far: twin.side() }, blame)
}

pub async fn duplicate_macs(scene: &mut Scene<'_>, link: &Link) -> Vec<Cause> {
    let Some(port) = scene.map.port_at(&link.near) else { return Vec::new() };
    let members = scene.map.members(port).into_iter().map(Port::side);
    let mut seen: Vec<(Side, Fact)> = Vec::new();
    for side in distinct([link.near.clone(), link.far.clone()].into_iter().chain(members)) {
        let Some(fact) = scene.interface(&side).await.filter(|fact| fact.is("oper", "up")) else { continue };
        let same = |(other, known): &&(Side, Fact)| {
            other.node != side.node && known.text("mac").is_some_and(|mac| fact.is("mac", mac))
        };
        let both_routers =
            |other: &Side| scene.map.is_router(&other.node) && scene.map.is_router(&side.node) && side != link.far;
        if let Some((other, known)) = seen.iter().take(2).find(same).filter(|(other, _)| !both_routers(other)) {
            let mac = fact.word("mac");
            let shown = [(other, known), (&side, &fact)]
                .map(|(side, fact)| fact.shows(&["mac"], format!("{side} has the MAC {mac}.")));
            let summary = format!("{other} and {side} both use the MAC {mac}, on one subnet.");
            let cause = Cause::new(
                &side.node,
                FaultKind::DuplicateMac,
                summary,
                "Give one of them a MAC of its own.".to_owned(),
            );
            return cause
                .at(Stage::Neighbor)
                .shown_by(shown.into_iter().flatten())
                .across(&Link { near: side, far: other.clone() }, Blame::Either);
        }
        seen.push((side, fact));
    }
    Vec::new()
}

pub fn unresolved(entry: &Fact) -> Option<Observation> {
    let statement = format!("{} gets no ARP reply for {}.", entry.node, entry.word("address"));
    entry.shows(&["state"], statement).filter(|_| entry.is("state", "incomplete"))
}
