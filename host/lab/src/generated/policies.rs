//! What a network does in the kernel, on purpose: firewalls, NAT, policy rules, source checks and policing.

use ipnet::IpNet;

use super::filter::{Action, Match, Ruleset, Set, Tool};
use super::network::{End, KernelEntry, Lan};
use super::{Flow, Kind, Network};
use crate::draw::Draw;

const KNOWN: &str = "established,related";

pub(super) fn apply(network: &mut Network, draw: &mut Draw) {
    for lan in network.lans.clone() {
        translate(network, &lan);
        if draw.chance(if lan.uplink.is_some() { 55 } else { 25 }) {
            guard(network, &lan, draw);
        }
    }
    hash_by_port(network);
    if draw.chance(25) {
        steer(network, draw);
    }
    if draw.chance(30) {
        check_sources(network);
    }
    let (families, polices) = (network.families(), draw.chance(25));
    let usual_tool = *draw.weighted(&[(6, Tool::Nft), (2, Tool::Iptables), (2, Tool::IptablesLegacy)]);
    for node in 0..network.nodes.len() {
        match network.nodes[node].kind {
            Kind::Host => protect_host(network, node, draw),
            Kind::Router if polices => police_pings(network, node, draw),
            Kind::Router | Kind::Switch => {}
        }
        let ruleset = &mut network.nodes[node].ruleset;
        ruleset.hand_to(if draw.chance(85) { usual_tool } else { Tool::Nft }, &families);
        network.features.extend(ruleset.chains.first().map(|_| match ruleset.tool {
            Tool::Nft => "nftables",
            Tool::Iptables => "iptables",
            Tool::IptablesLegacy => "iptables-legacy",
        }));
        network.features.extend(ruleset.sets.first().map(|_| "sets"));
    }
}

fn translate(network: &mut Network, lan: &Lan) {
    let (Some(nat), Some(uplink)) = (lan.nat, lan.uplink) else { return };
    let out = network.port(uplink.edge).name.clone();
    let ruleset = &mut network.nodes[uplink.edge.node].ruleset;
    let action = if nat.pool.contains(&nat.source) { Action::Snat(nat.source) } else { Action::Masquerade };
    ruleset.chain("nat", "postrouting").push([Match::From(lan.prefixes[0]), Match::Out(out)], action);
    network.features.insert("source-nat");
    for flow in network.flows.iter().filter(|flow| flow.is_redirected() && lan.hosts.contains(&flow.destination)) {
        let matches = [Match::To(flow.to.address.into()), Match::ToPorts(flow.to.port.into_iter().collect())];
        ruleset
            .chain("nat", "prerouting")
            .push(matches, Action::Dnat(flow.delivered_to.address, flow.delivered_to.port));
        network.features.insert("destination-nat");
    }
}

/// A stateful firewall in front of a LAN. It needs to see both directions, so the LAN must have one gateway.
fn guard(network: &mut Network, lan: &Lan, draw: &mut Draw) {
    let &[gateway] = lan.gateways.as_slice() else { return };
    let (port, families) = (network.port(gateway).name.clone(), network.families());
    let ruleset = &mut network.nodes[gateway.node].ruleset;
    let forward = ruleset.chain("filter", "forward");
    if forward.drops_by_default {
        return;
    }
    forward.drops_by_default = true;
    if lan.uplink.is_none() {
        forward.push([Match::NotIn(port.clone()), Match::NotOut(port.clone())], Action::Accept);
    }
    forward.push([Match::State(KNOWN)], Action::Accept);
    if draw.chance(50) {
        forward.push([Match::State("invalid")], Action::Drop);
    }
    let passes_icmp = draw.chance(55);
    families.iter().filter(|_| passes_icmp).for_each(|&family| forward.push([Match::Icmp(family)], Action::Accept));
    let (inbound, outbound) = *draw.pick(&[("to_lan", "from_lan"), ("inbound", "outbound"), ("services", "clients")]);
    forward.push([Match::Out(port.clone())], Action::Jump(inbound));
    forward.push([Match::In(port)], Action::Jump(outbound));
    if draw.chance(40) {
        forward.push([], draw.pick(&[Action::Drop, Action::Reject]).clone());
    }

    ruleset.chain("filter", inbound);
    let lets_all_out = draw.chance(50);
    let leaving = ruleset.chain("filter", outbound);
    lan.prefixes.iter().filter(|_| lets_all_out).for_each(|&it| leaving.push([Match::From(it)], Action::Accept));
    let set = draw.chance(70).then(|| *draw.pick(&["office", "trusted", "allowed"]));
    for flow in network.flows.iter().filter(|flow| flow.to.port.is_some() || !passes_icmp) {
        if lan.hosts.contains(&flow.destination) {
            let source = admitted(ruleset, flow, set, &network.lans);
            let matches =
                [source, Match::To(flow.delivered_to.address.into()), service(flow, flow.delivered_to.port, draw)];
            ruleset.chain("filter", inbound).push(matches, Action::Accept);
        } else if lan.hosts.contains(&flow.source) && !lets_all_out {
            ruleset.chain("filter", outbound).push([service(flow, flow.to.port, draw)], Action::Accept);
        }
    }
    network.features.insert("stateful-firewall");
}

/// Matches the LAN that a flow comes from, or its address after NAT, by way of the set if one is named.
fn admitted(ruleset: &mut Ruleset, flow: &Flow, set: Option<&str>, lans: &[Lan]) -> Match {
    let mut prefixes = lans.iter().flat_map(|lan| &lan.prefixes).copied();
    let prefix = prefixes.find(|prefix| prefix.contains(&flow.seen_from)).unwrap_or(flow.seen_from.into());
    let Some(stem) = set else { return Match::From(prefix) };
    let (family, name) = (flow.family(), format!("{stem}{}", flow.family().choose("", "6")));
    match ruleset.sets.iter_mut().find(|set| set.name == name) {
        Some(set) if set.elements.contains(&prefix) => {}
        Some(set) => set.elements.push(prefix),
        None => ruleset.sets.push(Set { name: name.clone(), family, elements: vec![prefix] }),
    }
    Match::FromSet(name, family)
}

fn service(flow: &Flow, port: Option<u16>, draw: &mut Draw) -> Match {
    match port {
        Some(port) if draw.chance(50) => Match::ToPorts(vec![port, *draw.pick(&[53, 993, 8000])]),
        Some(port) => Match::ToPorts(vec![port]),
        None => Match::Echo(flow.family()),
    }
}

fn protect_host(network: &mut Network, host: usize, draw: &mut Draw) {
    let (families, host) = (network.families(), &mut network.nodes[host]);
    if host.drops_ping {
        network.features.insert("host-drops-ping");
        let by_filter = draw.chance(60);
        for &family in &families {
            if by_filter {
                host.ruleset.chain("filter", "input").push([Match::Echo(family)], Action::Drop);
            } else {
                host.sysctls.push((family.choose("ipv4/icmp_echo_ignore_all", "ipv6/icmp/echo_ignore_all").into(), 1));
            }
        }
    }
    if draw.chance(15) {
        let input = host.ruleset.chain("filter", "input");
        input.drops_by_default = true;
        input.push([Match::In("lo".to_owned())], Action::Accept);
        input.push([Match::State(KNOWN)], Action::Accept);
        families.iter().for_each(|&family| input.push([Match::Icmp(family)], Action::Accept));
        input.push([Match::ToPorts(host.listens.clone())], Action::Accept);
        network.features.insert("host-firewall");
    }
}

fn police_pings(network: &mut Network, router: usize, draw: &mut Draw) {
    let rate = draw.number(1..4);
    for family in network.families() {
        let input = network.nodes[router].ruleset.chain("filter", "input");
        input.push([Match::Echo(family), Match::PerSecond(rate)], Action::Accept);
        input.push([Match::Echo(family)], Action::Drop);
    }
    network.features.insert("policed-pings");
}

fn hash_by_port(network: &mut Network) {
    let routers = 0..network.core.routers;
    let forks = |lan: &Lan| routers.clone().any(|router| network.core_ways(router, &lan.core_routers()).len() > 1);
    if network.lans.iter().any(forks) {
        network.features.insert("equal-paths");
    }
    // Also where there is one path, since a change may make a second.
    for router in routers {
        let policies = ["ipv4", "ipv6"].map(|family| (format!("{family}/fib_multipath_hash_policy"), 1));
        network.nodes[router].sysctls.extend(policies);
    }
}

/// Sends one flow by a table of its own, along a way that routing would allow too.
fn steer(network: &mut Network, draw: &mut Draw) {
    let flow = draw.pick(&network.flows).clone();
    let lan_of = |host| network.lans.iter().find(|lan| lan.hosts.contains(&host));
    let (Some(from), Some(to), family) = (lan_of(flow.source), lan_of(flow.destination), flow.family()) else { return };
    let (gateway, targets) = (from.gateways[0], to.core_routers());
    let ways = from.uplink.map_or_else(|| network.core_ways(gateway.node, &targets), |uplink| vec![uplink.edge]);
    let is_numbered = from.uplink.is_some() || !network.core.is_unnumbered;
    let way: Option<&End> = ways.last().filter(|_| is_numbered && targets.len() == 1);
    let next = way.and_then(|&way| network.address_at(network.port(way).peer, family));
    let (Some(next), Some(prefix), Some(own)) = (next, to.routed(family), family.among(&from.prefixes)) else { return };
    let mut selectors = vec![format!("from {own}"), format!("iif {}", network.port(gateway).name)];
    selectors.push(format!("from {} to {prefix}", IpNet::from(flow.from)));
    selectors.extend(flow.to.port.map(|port| format!("ipproto tcp dport {port}")));
    let (table, node) = (draw.number(10..200), &mut network.nodes[gateway.node]);
    node.routes.push(KernelEntry { family, text: format!("{prefix} via {next} table {table}") });
    node.rules.push(KernelEntry { family, text: format!("pref 1000 {} lookup {table}", draw.pick(&selectors)) });
    network.features.insert("policy-rule");
}

/// Strict towards LANs. Loose in the core, if every address that a router may answer from has a route.
fn check_sources(network: &mut Network) {
    let is_all_routed = network.core.routes_links && !network.core.is_unnumbered;
    let strict = network.lans.iter().flat_map(|lan| &lan.gateways).map(|&end| (end, 1));
    let loose = network.core.links.iter().flatten().filter(|_| is_all_routed).map(|&end| (end, 2));
    for (end, mode) in strict.chain(loose).collect::<Vec<_>>() {
        let path = format!("ipv4/conf/{}/rp_filter", network.port(end).name);
        network.nodes[end.node].sysctls.push((path, mode));
    }
    network.features.insert("rp-filter");
}
