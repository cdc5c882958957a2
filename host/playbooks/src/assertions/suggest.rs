//! Drafts assertions from what works now, between the hosts and subnets that the devices show.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use linesman_core::Operation;
use linesman_core::assertion::{Assertion, Demand, Every, FlowDemand, Standing, Traffic};
use linesman_core::symptom::{Place, Protocol};
use linesman_core::table::Condition;

use super::Judge;
use super::reroute::of_family;
use crate::journey::fetch;
use crate::map::{Port, Side, is_link_local};
use crate::scene::{Ask, Scene, distinct};
use crate::tables::{Action, Field, Span};

const MOST_PAIRS: usize = 400;
const MOST_OUTSIDE: usize = 8;
/// From the ranges for documentation, which no network routes for their own sake.
const ANYWHERE: [IpAddr; 2] =
    [IpAddr::V4(Ipv4Addr::new(192, 0, 2, 222)), IpAddr::V6(Ipv6Addr::new(0x2001, 0xdb8, 0xffff, 0, 0, 0, 0, 1))];
const MOST_SERVICES: usize = 8;
const FIRST_EPHEMERAL_PORT: u16 = 32768;

#[derive(Debug, Default)]
pub struct Suggestions {
    pub assertions: Vec<Assertion>,
    /// Pairs of ends that there was no room for.
    pub left_out: usize,
    /// The nodes that did not give their addresses.
    pub silent: Vec<String>,
}

#[derive(Clone, PartialEq)]
struct End {
    place: Place,
    name: String,
    vrf: String,
    is_ipv6: bool,
    services: Vec<(Protocol, u16)>,
}

/// Only what passes now is drafted, so what is blocked or broken is left for a person to tell apart.
pub async fn suggest(judge: &mut Judge<'_>) -> Suggestions {
    let (flows, left_out) = known_flows(judge).await;
    let mut drafts = Vec::from_iter(flows.into_iter().filter(|(_, it)| *it == Standing::Pass).map(|(flow, _)| flow));
    drafts.extend(ends(&mut judge.scene).await.iter().filter(|end| !end.is_ipv6).flat_map(listeners));
    let mut names = std::collections::HashSet::new();
    for draft in &mut drafts {
        let stem = draft.name.clone();
        let mut spare = (2..).map(|number| format!("{stem}-{number}"));
        while !names.insert(draft.name.to_lowercase()) {
            draft.name = spare.next().unwrap_or_default();
        }
    }
    Suggestions { assertions: drafts, left_out, silent: judge.scene.map.silent.iter().cloned().collect() }
}

/// The flows between known ends whose fate can be told, and how many pairs there was no room for.
pub(super) async fn known_flows(judge: &mut Judge<'_>) -> (Vec<(Assertion, Standing)>, usize) {
    judge.map().await;
    let (mut sources, published) = (ends(&mut judge.scene).await, published(&mut judge.scene).await);
    let outside = outside(&mut judge.scene).await;
    sources.extend(outside.clone());
    let targets = Vec::from_iter(sources.iter().chain(&published));
    // Each end is paired with its next, then with the one after that, so that a cut list still covers all of them.
    let mut pairs = Vec::new();
    for step in 1..targets.len() {
        pairs.extend(sources.iter().enumerate().map(|(at, from)| (from, targets[(at + step) % targets.len()])));
    }
    pairs.retain(|(from, to)| (from.is_ipv6, &from.vrf) == (to.is_ipv6, &to.vrf) && from.name != to.name);
    pairs.retain(|(from, to)| !outside.contains(from) || !outside.contains(to));
    let (left_out, mut flows) = (pairs.split_off(pairs.len().min(MOST_PAIRS)).len(), Vec::new());
    for (from, to) in pairs {
        let vrf = Some(from.vrf.clone()).filter(|vrf| vrf != "default");
        let ping =
            Traffic { from: from.place.clone(), to: to.place.clone(), protocol: None, port: None, size: None, vrf };
        let draft = |suffix: &str, demand, traffic| Assertion {
            name: format!("{}-to-{}{}{suffix}", from.name, to.name, if to.is_ipv6 { "-ipv6" } else { "" }),
            demand: Demand::Flow(demand, traffic),
        };
        let large = Traffic { size: Some(judge.scene.settings.full_size), ..ping.clone() };
        let mut candidates =
            vec![draft("", FlowDemand::Reaches, ping.clone()), draft("-full-size", FlowDemand::Reaches, large)];
        // What a subnet's hosts serve is not known, so every port stands for it.
        if matches!(to.place, Place::Prefix(_)) {
            candidates.push(draft(
                "-tcp",
                FlowDemand::Reaches,
                Traffic { protocol: Some(Protocol::Tcp), ..ping.clone() },
            ));
        }
        for &(protocol, port) in &to.services {
            let traffic = Traffic { protocol: Some(protocol), port: Some(port), ..ping.clone() };
            candidates.push(draft(&format!("-{}-{port}", protocol.as_str()), FlowDemand::Reaches, traffic));
        }
        for mut candidate in candidates {
            let mut result = judge.judge(&candidate).await.result;
            if let (Standing::Unknown, Demand::Flow(demand, _)) = (result, &mut candidate.demand) {
                *demand = FlowDemand::Routed;
                result = judge.judge(&candidate).await.result;
            }
            flows.extend((result != Standing::Unknown).then_some((candidate, result)));
        }
    }
    (flows, left_out)
}

/// A flow's assertion speaks for the network, so that a service runs is asserted by itself.
fn listeners(end: &End) -> Vec<Assertion> {
    let Some(node) = end.place.node() else { return Vec::new() };
    let listens = |&(protocol, port): &(Protocol, u16)| {
        let written =
            [format!("protocol={}", protocol.as_str()), format!("port={port}"), "address!=127.0.0.1".to_owned()];
        let among = written.iter().filter_map(|it| Condition::parse(it, "sockets").ok()).collect();
        let every = Every {
            table: Operation::new("sockets"),
            devices: vec![node.to_owned()],
            among,
            holds: Vec::new(),
            at_least: 1,
        };
        Assertion { name: format!("{node}-listens-on-{}-{port}", protocol.as_str()), demand: Demand::Every(every) }
    };
    end.services.iter().map(listens).collect()
}

/// Each host, and each subnet of a router that has room for hosts and none of the inventory.
async fn ends(scene: &mut Scene<'_>) -> Vec<End> {
    let map = &scene.map;
    let lans = map.every_port().filter(|port| port.is_routable() && port.is_lan()).cloned();
    let (gateways, hosts): (Vec<Port>, Vec<Port>) = lans.partition(|port| map.joins_subnets(&port.node));
    let end = |port: &Port, place, name| End {
        place,
        name,
        vrf: port.vrf.clone(),
        is_ipv6: port.address().is_ipv6(),
        services: Vec::new(),
    };
    // A link between routers has a /64 too, and its IPv4 address shows what it is.
    let is_transit = |port: &Port| {
        map.ports_of(&port.node).any(|it| it.side().is_at(&port.side()) && it.address().is_ipv4() && !it.is_lan())
    };
    let bare = gateways.iter().filter(|port| {
        (port.address().is_ipv4() || !is_transit(port)) && hosts.iter().all(|host| !port.net.contains(&host.address()))
    });
    let mut ends = distinct(bare.map(|port| end(port, Place::Prefix(port.subnet()), port.subnet().to_string())));
    for host in &hosts {
        let sockets = fetch(scene, "to see what it serves", |it| it.tables.sockets(&host.node)).await;
        let served = sockets.iter().filter(|it| it.serves(host.address()) && it.port < FIRST_EPHEMERAL_PORT);
        let served = served.map(|it| (if it.protocol == "tcp" { Protocol::Tcp } else { Protocol::Udp }, it.port));
        let services = distinct(served).into_iter().take(MOST_SERVICES).collect();
        ends.push(End { services, ..end(host, Place::NodeAt(host.node.clone(), host.address()), host.node.clone()) });
    }
    ends
}

/// Prefixes that routers send to a neighbour outside the inventory, and an address that stands for the default route.
async fn outside(scene: &mut Scene<'_>) -> Vec<End> {
    let (mut places, mut asks) = (Vec::new(), Vec::new());
    for node in scene.map.routers() {
        asks.push(Ask::new(&node, of_family("routes", false)));
        let has_ipv6 = scene.map.ports_of(&node).any(|port| port.address().is_ipv6() && port.is_routable());
        asks.extend(has_ipv6.then(|| Ask::new(&node, of_family("routes", true))));
    }
    for route in scene.ask_all(asks, "to see what lies outside").await.iter().flat_map(|reading| reading.facts()) {
        let Some((prefix, hop)) = route.prefix("prefix").zip(route.address("next_hop")) else { continue };
        let is_by_management = scene.map.ports_of(&route.node).any(|port| port.management && port.net.contains(&hop));
        let out = Side { node: route.node.clone(), interface: route.word("interface") };
        let is_beside_a_router = scene
            .map
            .ports_of(&route.node)
            .any(|it| it.side().is_at(&out) && it.is_routable() && !scene.map.routers_beside(it).is_empty());
        let is_inside = !scene.map.owners_in_any_vrf(hop).is_empty() || (is_link_local(hop) && is_beside_a_router);
        let leaves = !is_inside && !is_by_management;
        match prefix.prefix_len() {
            _ if !leaves || route.boolean("selected") == Some(false) => {}
            0 => places.push((Place::Address(ANYWHERE[usize::from(prefix.addr().is_ipv6())]), prefix)),
            _ if scene.map.every_port().all(|port| !prefix.contains(&port.address())) => {
                places.push((Place::Prefix(prefix), prefix))
            }
            _ => {}
        }
    }
    places.sort_by_key(|(_, prefix)| (prefix.prefix_len(), *prefix));
    places.dedup();
    let end = |(place, prefix): (Place, IpNet)| {
        let name = if prefix.prefix_len() == 0 { "outside".to_owned() } else { prefix.to_string() };
        End { place, name, vrf: "default".to_owned(), is_ipv6: prefix.addr().is_ipv6(), services: Vec::new() }
    };
    places.into_iter().take(MOST_OUTSIDE).map(end).collect()
}

/// The addresses and ports that a router translates to a host behind it.
async fn published(scene: &mut Scene<'_>) -> Vec<End> {
    let mut ends = Vec::new();
    for node in scene.map.routers() {
        let filters = fetch(scene, "to see what it publishes", |it| it.tables.filters(&node, false)).await;
        for rule in filters.rules().filter(|rule| matches!(rule.action, Action::DestinationNat(..))) {
            let items =
                |field| rule.tests.iter().filter(move |it| it.field == field && !it.negated).flat_map(|it| &it.items);
            let protocol = if items(Field::Protocol).any(|it| *it == Span::Word("udp".into())) {
                Protocol::Udp
            } else {
                Protocol::Tcp
            };
            let port = |span: &Span| {
                if let Span::Numbers(it) = span { Some((protocol, u16::try_from(*it.start()).ok()?)) } else { None }
            };
            let services = Vec::from_iter(items(Field::DestinationPort).filter_map(port).take(MOST_SERVICES));
            for span in items(Field::Destination) {
                let Span::Addresses(range) = span else { continue };
                let (address, services) = (*range.start(), services.clone());
                let (place, name) = (Place::Address(address), address.to_string());
                ends.push(End { place, name, vrf: "default".to_owned(), is_ipv6: address.is_ipv6(), services });
            }
        }
    }
    distinct(ends)
}
