//! Following a missing route from the routers that have it to the first that do not.

use std::net::IpAddr;

use futures::FutureExt;
use futures::future::BoxFuture;
use linesman_core::FaultKind;
use linesman_core::location::Stage;
use linesman_core::symptom::Routing;

use super::astray::compare_tables;
use super::bgp_route::{bgp_offer, examine_bgp_crossing, examine_outside_peer, examine_wider_route, is_announced};
use super::bgp_use::examine_bgp_discard;
use super::statics::{inactive_static, missing_static};
use super::{bgp_peers, carries_family, examine_session, igp, peer_node, settings_of};
use crate::cause::{Cause, doubted, rivals};
use crate::explain::{examine_addresses, examine_links, examine_lone_interface, examine_lost_subnet};
use crate::journey::{Branch, Course, fetch, follow};
use crate::map::{Endpoint, Link, discover_around, find_owner, infer_links, loose_ports};
use crate::model::{Depth, Drop, Kind, Packet, Position, Why};
use crate::reading::Fact;
use crate::scene::{Plane, Scene, distinct};
use crate::tables::{Route, Rule, best};

/// More explanations than this are a list of guesses.
const MAX_CAUSES: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    /// Its traffic arrives, or a protocol has given it the route.
    Holds,
    /// A static route of its own leads to a router that lacks it.
    Follows,
    Lacks,
    Unknown,
}

/// A place where the route should pass from a router that has it to one that does not.
struct Crossing {
    lacking: String,
    holder: String,
    way: Way,
}

enum Way {
    /// From the side that lacks the route.
    Link(Link),
    /// Either end's view of it.
    Session(Fact),
}

/// What the crossings have to say, by how well it explains the missing route.
#[derive(Default)]
struct Findings {
    /// The route is offered to a protocol here, and this keeps it from crossing.
    blocks: Vec<Cause>,
    /// The route is not offered to a protocol that runs here, or no protocol does.
    omissions: Vec<(&'static str, Cause)>,
    /// Something is wrong here, though nothing shows that the route would cross if it were not.
    faults: Vec<Cause>,
}

pub(super) async fn routes_to(scene: &mut Scene<'_>, node: &str, address: IpAddr) -> Vec<Route> {
    let reason = format!("to see whether it has a route to {address}");
    let table = fetch(scene, &reason, |it| it.tables.routes(node, "default", address, Plane::Forwarding)).await;
    best(table.iter().filter(|route| route.selected && route.table == "main"), address)
}

pub(super) async fn standing(scene: &mut Scene<'_>, router: &str, to: &Endpoint) -> Standing {
    let course = Course::new(Position::sender(router), Packet::new(Kind::Ping, to.address, to.address), Depth::Routes);
    let branches = follow(scene, &course).await;
    let route = branches.first().and_then(|branch| branch.steps.first()?.route.as_ref());
    let has_home = scene.map.has_home(to.address);
    if !has_home && ends_at_a_pool(scene, &branches).await {
        return Standing::Holds;
    }
    let specific = route.filter(|route| {
        !route.discards && if has_home { route.length() >= to.prefix.prefix_len() } else { !route.is_default() }
    });
    match specific {
        _ if branches.iter().all(|branch| branch.gets_through() && !branch.strays(&scene.map)) => Standing::Holds,
        Some(route) if route.is_learned() => Standing::Holds,
        Some(_) => Standing::Follows,
        None if branches
            .iter()
            .all(|branch| branch.steps.len() == 1 && branch.drop().is_none() && !branch.gets_through()) =>
        {
            Standing::Unknown
        }
        None => Standing::Lacks,
    }
}

/// A router keeps a discard route for the addresses that it translates, so that it can announce them.
async fn ends_at_a_pool(scene: &mut Scene<'_>, branches: &[Branch]) -> bool {
    for branch in branches {
        let Some(Drop { node, packet, why: Why::Discard(route), .. }) = branch.drop() else { return false };
        if !route.is_by_hand() || route.length() < if packet.is_ipv6() { 48 } else { 24 } {
            return false;
        }
        let rules = fetch(scene, "to see whether it translates", |it| it.tables.filters(node, packet.is_ipv6())).await;
        if rules.is_whole() && !rules.rules().any(Rule::translates) {
            return false;
        }
    }
    !branches.is_empty()
}

/// Why the routers on a packet's way, `blind`, have no route to `to`. `back` is where the packet came from.
pub(super) fn chase<'s>(
    scene: &'s mut Scene<'_>,
    blind: &'s [String],
    to: &'s Endpoint,
    back: IpAddr,
) -> BoxFuture<'s, Vec<Cause>> {
    async move {
        let key = format!("route {} {}", blind.join(" "), to.address);
        if let Some(causes) = scene.explained.get(&key) {
            return causes.clone();
        }
        scene.explained.insert(key.clone(), Vec::new());
        let mut causes = rivals(find(scene, blind, to, back).await);
        // Where a node has a cause, its mere location says nothing more.
        let explained: Vec<String> = causes
            .iter()
            .filter(|it| it.kind != FaultKind::Other && !it.grounds.unlikely)
            .map(|it| it.node.clone())
            .collect();
        causes.retain(|cause| cause.kind != FaultKind::Other || !explained.contains(&cause.node));
        causes.truncate(MAX_CAUSES);
        // Policy may hide on purpose an address that Linesman chose.
        let causes: Vec<Cause> = causes
            .into_iter()
            .map(|cause| {
                let doubt = to.guessed && cause.may_be_intended();
                cause.doubted_if(doubt)
            })
            .collect();
        scene.explained.insert(key, causes.clone());
        causes
    }
    .boxed()
}

async fn find(scene: &mut Scene<'_>, blind: &[String], to: &Endpoint, back: IpAddr) -> Vec<Cause> {
    let at_home = examine_home(scene, to).await;
    if !at_home.is_empty() {
        return at_home;
    }
    let (lacking, holders) = divide(scene, blind, to).await;
    let mut crossings = crossings(scene, &lacking, &holders).await;
    let (from_blind, from_home) = (scene.map.distances(blind), scene.map.distances(&to.homes(&scene.map)));
    let length = |it: &Crossing| from_blind.get(&it.lacking).unwrap_or(&0) + from_home.get(&it.holder).unwrap_or(&0);
    crossings.sort_by_key(length);

    let mut own = Vec::new();
    for node in distinct(crossings.iter().map(|it| &it.lacking).chain(blind)) {
        own.extend(examine_own_tables(scene, node, to, crossings.iter().any(|it| it.lacking == *node)).await);
    }
    if own.iter().any(|cause| !cause.grounds.doubted) {
        return own;
    }
    let mut all = Findings { blocks: own, ..Findings::default() };
    let mut nearest = None;
    for crossing in &crossings {
        let mut found = examine_crossing(scene, crossing, to).await;
        // A longer way round may be closed by policy, and on purpose.
        if nearest.is_some_and(|nearest| length(crossing) > nearest) {
            found.blocks.retain(|cause| !cause.may_be_intended());
        }
        let is_by_choice =
            |cause: &Cause| matches!(cause.kind, FaultKind::InterfaceShutdown | FaultKind::BgpNeighborShutdown);
        nearest = nearest.or(found.blocks.iter().any(|cause| !is_by_choice(cause)).then(|| length(crossing)));
        all.blocks.extend(found.blocks);
        all.omissions.extend(
            found
                .omissions
                .into_iter()
                .filter(|(protocol, cause)| *protocol != "static" || blind.contains(&cause.node)),
        );
        all.faults.extend(found.faults);
    }
    if !scene.map.has_home(to.address) && holders.is_empty() {
        all.blocks.extend(examine_lost_subnet(scene, to.address, None).await);
        for node in &lacking {
            for peer in bgp_peers(scene, node).await {
                if peer_node(scene, &peer).is_none() && carries_family(&peer, to.address.is_ipv6()) {
                    all.blocks.extend(examine_outside_peer(scene, &peer, to).await);
                }
            }
        }
        // A provider's filter need not let in what was ours.
        if all.blocks.iter().any(|cause| cause.kind == FaultKind::WrongAddress) {
            all.blocks.retain(|cause| cause.stage != Some(Stage::Acceptance));
        }
    }
    let omissions = weigh(scene, all.omissions, back).await;
    // A link that was drained blocks the route too, and was not what carried it if another way never did.
    let is_by_choice =
        |cause: &Cause| matches!(cause.kind, FaultKind::InterfaceShutdown | FaultKind::BgpNeighborShutdown);
    let mut causes = all.blocks;
    if causes.iter().all(is_by_choice) {
        let is_elsewhere =
            |omission: &Cause| crossings.iter().any(|it| it.lacking == omission.node || it.holder == omission.node);
        let beside = omissions
            .into_iter()
            .filter(|it| causes.is_empty() || (is_elsewhere(it) && it.stage != Some(Stage::Route)));
        causes.extend(beside.collect::<Vec<_>>());
    }
    if causes.iter().all(|cause| cause.stage == Some(Stage::Route)) {
        causes.extend(doubted(all.faults));
    }
    if causes.is_empty() {
        causes = examine_isolation(scene, &lacking, &holders, to).await;
    }
    if causes.is_empty() {
        lacking.iter().chain(&holders).for_each(|node| scene.admit_unread(node));
    }
    causes
}

/// A subnet whose link is down is withdrawn everywhere, which is only a consequence.
async fn examine_home(scene: &mut Scene<'_>, to: &Endpoint) -> Vec<Cause> {
    let mut ports: Vec<_> = scene.map.gateways(to.address).into_iter().cloned().collect();
    ports.extend(to.port.clone().filter(|_| ports.is_empty()));
    let mut causes = Vec::new();
    for port in ports {
        let found = match scene.map.link_at(&port.side()) {
            _ if !scene.interface(&port.side()).await.is_some_and(|it| it.is("oper", "down")) => return Vec::new(),
            Some(link) => examine_links(scene, &[link]).await,
            None => crate::explain::examine_port(scene, &port.side()).await,
        };
        causes.extend(found);
    }
    causes
}

/// What keeps a route that a router has, or is set to have, out of its forwarding table.
async fn examine_own_tables(scene: &mut Scene<'_>, node: &str, to: &Endpoint, is_at_edge: bool) -> Vec<Cause> {
    if let Some(cause) = compare_tables(scene, node, to).await {
        return vec![cause];
    }
    let used = routes_to(scene, node, to.address).await;
    // A router that gets the route and discards its traffic may pass it on to nobody, so that no packet comes there.
    if let Some(route) =
        used.iter().find(|it| it.discards && it.protocol == "bgp" && it.length() >= to.prefix.prefix_len())
    {
        return examine_bgp_discard(scene, &route.fact, to).await;
    }
    if is_at_edge || !scene.map.has_home(to.address) { inactive_static(scene, node, to).await } else { Vec::new() }
}

/// The routers around `blind` that cannot reach the destination, and those at their edge that can.
async fn divide(scene: &mut Scene<'_>, blind: &[String], to: &Endpoint) -> (Vec<String>, Vec<String>) {
    let (mut around, mut lacking, mut holders) = (blind.to_vec(), blind.to_vec(), Vec::new());
    let mut next = 0;
    while let Some(node) = around.get(next).cloned().filter(|_| next < scene.settings.max_hops) {
        next += 1;
        for router in neighbors_of(scene, &node).await {
            if around.contains(&router) || holders.contains(&router) {
                continue;
            }
            match standing(scene, &router, to).await {
                Standing::Holds | Standing::Unknown => holders.push(router),
                Standing::Follows => around.push(router),
                Standing::Lacks => {
                    lacking.push(router.clone());
                    around.push(router);
                }
            }
        }
    }
    (lacking, holders)
}

async fn neighbors_of(scene: &mut Scene<'_>, node: &str) -> Vec<String> {
    if !scene.map.is_surveyed {
        discover_around(scene, node).await;
        let orphans = scene.map.ports_of(node).filter(|port| {
            !port.is_lan() && !port.is_single() && port.is_routable() && scene.map.members(port).is_empty()
        });
        for port in orphans.cloned().collect::<Vec<_>>() {
            if let Some(far) = port.net.hosts().find(|address| *address != port.address()) {
                find_owner(scene, far, node, Some(&port.interface)).await;
            }
        }
    }
    infer_links(scene, node).await;
    let mut beside: Vec<String> = scene.map.links_of(node).into_iter().map(|link| link.far.node).collect();
    beside.extend(bgp_peers(scene, node).await.iter().filter_map(|peer| peer_node(scene, peer)));
    distinct(beside.into_iter().filter(|far| scene.map.joins_subnets(far) || scene.map.silent.contains(far)))
}

async fn crossings(scene: &mut Scene<'_>, lacking: &[String], holders: &[String]) -> Vec<Crossing> {
    let links =
        lacking.iter().flat_map(|node| scene.map.links_of(node)).filter(|link| holders.contains(&link.far.node));
    let mut crossings: Vec<Crossing> = links
        .map(|link| Crossing { lacking: link.near.node.clone(), holder: link.far.node.clone(), way: Way::Link(link) })
        .collect();
    // A session that only one of its ends knows of is a crossing too.
    let mut paired = Vec::new();
    for node in lacking.iter().chain(holders) {
        for peer in bgp_peers(scene, node).await {
            let Some(far) = peer_node(scene, &peer).filter(|_| carries_family(&peer, scene.map.ipv6)) else { continue };
            let (lacks, holder) = if lacking.contains(node) { (node.clone(), far) } else { (far, node.clone()) };
            let is_known = *node == holder && paired.contains(&(lacks.clone(), holder.clone()));
            if lacking.contains(&lacks) && holders.contains(&holder) && !is_known {
                paired.push((lacks.clone(), holder.clone()));
                crossings.push(Crossing { lacking: lacks, holder, way: Way::Session(peer) });
            }
        }
    }
    crossings
}

async fn examine_crossing(scene: &mut Scene<'_>, crossing: &Crossing, to: &Endpoint) -> Findings {
    let (holder, mut findings) = (&crossing.holder, Findings::default());
    // What a router outside the inventory announces is known only by what its neighbour has.
    let learned = routes_to(scene, holder, to.address).await.into_iter().next();
    let prefix = learned
        .filter(|route| !scene.map.has_home(to.address) || (route.is_learned() && !route.is_default()))
        .map(|route| route.prefix);
    let to = &Endpoint { prefix: prefix.unwrap_or(to.prefix), ..to.clone() };
    match &crossing.way {
        // A session cannot bring the route that it runs on.
        Way::Session(peer)
            if peer.address("neighbor") == Some(to.address) || peer.address("local_address") == Some(to.address) => {}
        Way::Session(peer) => match bgp_offer(scene, holder, to).await {
            None => {
                findings.blocks = examine_bgp_crossing(scene, peer, holder, to).await;
                // A policy that lets only a wider route out is as meant, if that route is then dropped.
                if findings.blocks.iter().all(|it| it.stage == Some(Stage::Advertisement) && it.grounds.doubted) {
                    let wider = examine_wider_route(scene, peer, holder, to).await;
                    findings.blocks.splice(0..0, wider.into_iter().filter(|cause| cause.node != *holder));
                }
            }
            // Some platforms announce their own routes by policy, and never list them among their BGP paths.
            Some(omission) if !settings_of(scene, holder, "bgp").await.reading.is_complete() => {
                findings.blocks = examine_bgp_crossing(scene, peer, holder, to).await;
                if findings.blocks.is_empty() && !is_announced(scene, peer, holder, to.prefix).await {
                    findings.omissions.extend(doubted(omission).into_iter().map(|cause| ("bgp", cause)));
                }
            }
            Some(omission) => {
                let faults = examine_session(scene, peer).await;
                if faults.iter().any(|cause| cause.kind == FaultKind::DaemonDown) {
                    findings.blocks = faults;
                    return findings;
                }
                findings.blocks = examine_wider_route(scene, peer, holder, to).await;
                if findings.blocks.is_empty() {
                    findings.omissions.extend(omission.into_iter().map(|cause| ("bgp", cause)));
                    findings.faults = faults;
                } else if findings.blocks.iter().all(Cause::may_be_intended) {
                    findings.blocks.extend(omission);
                }
            }
        },
        Way::Link(link) => {
            let faults = examine_link(scene, link).await;
            let mut has_protocol = false;
            for protocol in [Routing::Ospf, Routing::Isis] {
                let adjacency =
                    if faults.is_empty() { igp::adjacency(scene, protocol, link).await } else { Some(faults.clone()) };
                let Some(adjacency) = adjacency else { continue };
                has_protocol = true;
                let is_stopped = adjacency.iter().any(|cause| cause.kind == FaultKind::DaemonDown);
                match igp::offer(scene, protocol, holder, to).await.filter(|_| !is_stopped) {
                    None if adjacency.is_empty() => {
                        findings.blocks.extend(igp::examine_loss(scene, protocol, link, to).await)
                    }
                    None => findings.blocks.extend(adjacency),
                    Some(omission) => {
                        findings
                            .omissions
                            .extend(omission.filter(|_| faults.is_empty()).map(|cause| (protocol.as_str(), cause)));
                        findings.faults.extend(adjacency);
                    }
                }
            }
            if faults.is_empty() {
                findings
                    .omissions
                    .extend(missing_static(scene, link, to, has_protocol).await.map(|cause| ("static", cause)));
            }
        }
    }
    findings
}

/// Whether a link between two routers is up, with both ends in one subnet.
pub async fn examine_link(scene: &mut Scene<'_>, link: &Link) -> Vec<Cause> {
    let causes = examine_links(scene, std::slice::from_ref(link)).await;
    if causes.is_empty() { examine_addresses(scene, link).await } else { causes }
}

/// Picks the protocol that was meant to carry the route: the one that carries the route back.
async fn weigh(scene: &mut Scene<'_>, omissions: Vec<(&'static str, Cause)>, back: IpAddr) -> Vec<Cause> {
    let mut alike = Vec::new();
    for (protocol, cause) in omissions.iter().filter(|(protocol, _)| *protocol != "static") {
        let routes = routes_to(scene, &cause.node, back).await;
        alike.extend(routes.iter().any(|route| route.protocol == *protocol).then(|| cause.clone()));
    }
    let has_protocol = omissions.iter().any(|(protocol, _)| *protocol != "static");
    let statics = omissions.iter().filter(|(protocol, _)| *protocol == "static").map(|(_, cause)| cause.clone());
    // A static route is the likelier one only on a router that has others like it.
    let statics: Vec<Cause> = statics.filter(|cause| !has_protocol || !cause.grounds.doubted).collect();
    if alike.is_empty() {
        let protocols = distinct(omissions.iter().map(|(protocol, _)| *protocol)).len();
        let others = omissions.into_iter().filter(|(protocol, _)| *protocol != "static");
        alike = others.map(|(_, cause)| cause.doubted_if(protocols > 1)).collect();
    }
    statics.into_iter().chain(alike).collect()
}

/// No crossing explains it. The way may lead through a port whose far end the map does not know.
async fn examine_isolation(scene: &mut Scene<'_>, lacking: &[String], holders: &[String], to: &Endpoint) -> Vec<Cause> {
    let mut causes = Vec::new();
    let homes = to.homes(&scene.map);
    let others = scene.map.routers().into_iter().filter(|_| holders.is_empty() && !homes.is_empty());
    for node in distinct(lacking.iter().cloned().chain(others)) {
        for side in loose_ports(scene, &node).await {
            if scene.map.port_at(&side).is_none_or(|port| !port.is_lan()) {
                causes.extend(examine_lone_interface(scene, &side).await);
                causes.extend(igp::examine_lone_speaker(scene, &side).await);
            }
        }
        for peer in bgp_peers(scene, &node).await {
            if !peer.is("state", "established") && peer.integer("drops") != Some(0) && peer_node(scene, &peer).is_none()
            {
                causes.extend(examine_session(scene, &peer).await);
            }
        }
    }
    if !scene.map.has_home(to.address) {
        let summary =
            format!("No router that was asked has {} attached, so the origin of its route is unknown.", to.address);
        scene.gap(
            None,
            summary,
            Some(format!("Find which router should announce {}, and ask about that one.", to.address)),
        );
    }
    causes.sort_by_key(|cause| cause.kind != FaultKind::InterfaceShutdown);
    doubted(causes)
}
