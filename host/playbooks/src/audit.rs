//! Examining sessions, interfaces and nodes for their own sake, when the symptom names no traffic to follow.

use std::net::IpAddr;

use linesman_core::FaultKind;
use linesman_core::symptom::{self, Complaint, Routing, Subject, Time};
use linesman_core::text::counted;

use crate::cause::{Cause, doubted, stated};
use crate::explain::{examine_links, examine_mtu, examine_port, past_flaps, rule_out_links, shapers_on};
use crate::flow::{Trace, examine_flows};
use crate::map::{Link, Side, infer_links};
use crate::measure::{Pace, probe_links, rising_counters};
use crate::routing::{self, bgp_peers, examine_link, examine_session, peer_node, read_protocol, resetting_sessions};
use crate::scene::{Scene, distinct, listed};

/// Every link and adjacency of the nodes, or of all that were mapped, and traffic between the subnets that have hosts.
pub async fn audit_devices(scene: &mut Scene<'_>, named: &[String]) -> Trace {
    let nodes = in_scope(scene, named);
    let routers: Vec<String> = nodes.iter().filter(|node| scene.map.is_router(node)).cloned().collect();
    let links = links_in_use(scene, &nodes).await;
    let mut causes = audit_links(scene, &links).await;
    causes.extend(stated(audit_routing(scene, &routers, None, &|_| true).await));
    for link in links.iter().filter(|_| causes.is_empty() && scene.symptom.time != Time::Now).collect::<Vec<_>>() {
        causes.extend(past_flaps(scene, link).await);
    }
    let host = nodes.iter().find(|node| !named.is_empty() && !scene.map.joins_subnets(node));
    let asked = scene.symptom.flow().cloned().unwrap_or_default();
    let flow = symptom::Flow { from: None, to: host.cloned().map(symptom::Place::Node), ..asked };
    let mut trace = examine_flows(scene, &flow).await;
    // Nobody said that these subnets are meant to reach each other, though hosts usually are.
    let (mut policy, faults): (Vec<Cause>, Vec<Cause>) =
        trace.causes.into_iter().partition(|cause| cause.may_be_intended() || cause.is_only_located());
    if scene.map.surveyed.iter().all(|node| scene.map.joins_subnets(node))
        || (host.is_none() && scene.symptom.complaint == Complaint::None)
    {
        scene.asides.append(&mut policy);
    }
    trace.causes = causes.into_iter().chain(faults).chain(doubted(policy)).collect();
    nodes.iter().for_each(|node| scene.admit_unread(node));
    if trace.symptom.is_empty() {
        trace.symptom = scene.ruled_out.iter().flat_map(|theory| theory.evidence.clone()).take(2).collect();
    }
    trace
}

fn in_scope(scene: &mut Scene<'_>, named: &[String]) -> Vec<String> {
    let wanted = if named.is_empty() { scene.all_nodes() } else { named.to_vec() };
    let (nodes, left_out): (Vec<String>, Vec<String>) =
        wanted.into_iter().partition(|node| scene.map.surveyed.contains(node));
    if named.is_empty() {
        scene.looked_at(format!("all {} in scope, since the question names none", counted(nodes.len(), "device")));
    }
    if !left_out.is_empty() {
        let summary = format!(
            "{} were not examined: a sweep takes at most {}.",
            counted(left_out.len(), "device"),
            scene.settings.survey_nodes
        );
        scene.gap(None, summary, Some("Name the devices, sites or addresses that the question is about.".to_owned()));
    }
    nodes
}

/// The sessions and adjacencies of the nodes, between them if there are two, or those with one peer.
pub async fn audit_sessions(
    scene: &mut Scene<'_>,
    named: &[String],
    protocol: Option<Routing>,
    peer: Option<IpAddr>,
) -> Trace {
    scene.map.ipv6 = peer.is_some_and(|peer| peer.is_ipv6());
    let mut routers = if named.is_empty() && peer.is_some() { scene.map.routers() } else { in_scope(scene, named) };
    routers.retain(|node| scene.map.is_router(node));
    let mut trace = Trace { probed: true, ..Trace::default() };
    let protocols = Vec::from_iter(Routing::ALL.into_iter().filter(|it| protocol.is_none_or(|named| named == *it)));
    let mut rows = Vec::new();
    for node in &routers {
        for protocol in &protocols {
            rows.extend(read_protocol(scene, node, *protocol, protocol.as_str()).await.facts());
        }
    }
    let far = peer.and_then(|peer| Some(scene.map.owners(peer).first()?.node.clone()));
    if let Some(peer) = peer {
        rows.retain(|row| ["neighbor", "remote_address", "address"].iter().any(|name| row.address(name) == Some(peer)));
        for row in rows.iter().filter(|row| row.kind == "bgp_peer") {
            trace.causes.extend(examine_session(scene, row).await);
            scene.looked_at(format!("the BGP session of {} with {peer}", row.node));
        }
    }
    if peer.is_none() || (trace.causes.is_empty() && far.is_some() && rows.iter().all(|row| row.kind != "bgp_peer")) {
        let matters =
            |node: &str| far.as_ref().map_or(named.len() != 2 || named.iter().any(|it| it == node), |far| far == node);
        trace.causes = audit_routing(scene, &routers, protocol, &matters).await;
    } else if trace.causes.is_empty() && scene.symptom.complaint != Complaint::None {
        let name = far.clone().or(peer.map(|peer| peer.to_string()));
        trace.causes = resetting_sessions(scene, &distinct(rows.iter().map(|row| row.node.clone())), |it| {
            Some(it) == name.as_deref()
        })
        .await;
    }
    let is_up =
        |row: &crate::reading::Fact| ["established", "full", "up", "2-way"].iter().any(|state| row.is("state", state));
    rows.sort_by_key(is_up);
    let neighbor = |row: &crate::reading::Fact| {
        ["neighbor", "system", "router_id"].iter().find_map(|name| row.text(name)).unwrap_or_default().to_owned()
    };
    let states = rows.iter().take(4).filter_map(|row| {
        row.shows(&["state"], format!("The neighbour {} of {} is {}.", neighbor(row), row.node, row.word("state")))
    });
    trace.symptom = states.collect();
    trace.failing = peer.is_some() && !rows.iter().all(is_up);
    trace.causes = stated(trace.causes);

    let names = Vec::from_iter(protocols.iter().map(ToString::to_string)).join(" or ");
    let bare = routers.iter().find(|node| !named.is_empty() && rows.iter().all(|row| row.node != **node));
    match (peer, bare) {
        _ if !trace.causes.is_empty() => {}
        (Some(peer), _) if rows.is_empty() => {
            scene.gap(
                None,
                format!("No router that answered has the {names} neighbour {peer}."),
                Some("Name the router with --device.".to_owned()),
            );
        }
        (None, Some(node)) => {
            let summary = format!("The question is about {names}, and {node} has no {names} neighbour at all.");
            scene.gap(Some(node), summary, Some(format!("Check whether {node} is meant to run {names}.")));
        }
        _ if rows.is_empty() => scene.gap(None, format!("No {names} neighbour was found."), None),
        _ => {}
    }
    routers
        .iter()
        .filter(|node| peer.is_none() || rows.is_empty() || rows.iter().any(|row| row.node == **node))
        .for_each(|node| scene.admit_unread(node));
    trace
}

/// The links of these nodes that something uses: those with an address and a neighbour.
pub async fn links_in_use(scene: &mut Scene<'_>, nodes: &[String]) -> Vec<Link> {
    for node in nodes.iter().filter(|node| scene.map.is_router(node)).collect::<Vec<_>>() {
        infer_links(scene, node).await;
    }
    let map = &scene.map;
    let at_layer_3 = nodes.iter().flat_map(|node| map.links_of(node));
    let routed = at_layer_3.filter(|link| map.is_router(&link.near.node) || map.is_router(&link.far.node));
    let switches = nodes.iter().filter(|node| map.links_of(node).is_empty());
    distinct(routed.chain(switches.flat_map(|node| map.cables_of(node))))
}

/// State, MTU and loss of each link.
pub async fn audit_links(scene: &mut Scene<'_>, links: &[Link]) -> Vec<Cause> {
    let (mut causes, mut up) = (Vec::new(), Vec::new());
    for link in links {
        let found = examine_links(scene, std::slice::from_ref(link)).await;
        // A dark port between a switch and a host that nobody asked about is no fault of the network.
        let is_unnamed_host = |node: &str| {
            scene.symptom.places().iter().all(|it| it.node() != Some(node)) && scene.map.cables_of(node).len() == 1
        };
        let is_dark = found.iter().all(|cause| cause.kind == FaultKind::LinkDown && !scene.map.is_router(&cause.node));
        if found.is_empty() {
            up.push(link.clone());
            causes.extend(doubted(examine_mtu(scene, link).await));
        } else if is_dark && found.iter().any(|cause| is_unnamed_host(&cause.node)) {
            scene.asides.extend(found.into_iter().take(1));
        } else {
            causes.extend(stated(found));
        }
    }
    rule_out_links(scene, links, "among those examined").await;
    causes.extend(probe_links(scene, &up, None, Pace::Usual).await.into_iter().map(|cause| cause.measured_if(true)));
    if !links.is_empty() {
        scene.looked_at(format!("the state, MTU and loss of {}", counted(links.len(), "link")));
    }
    causes
}

/// The adjacencies and sessions of `routers`, with those neighbours that `matter`.
pub async fn audit_routing(
    scene: &mut Scene<'_>,
    routers: &[String],
    protocol: Option<Routing>,
    matters: &(dyn Fn(&str) -> bool + Sync),
) -> Vec<Cause> {
    let mut links = links_in_use(scene, routers).await;
    links.retain(|link| {
        [&link.near, &link.far].iter().all(|end| scene.map.is_router(&end.node)) && matters(&link.far.node)
    });
    let nodes = distinct(routers.iter().cloned().chain(links.iter().map(|link| link.far.node.clone())));
    scene.read_all(&nodes, "daemons", "to see which routing protocols it runs").await;
    let mut causes = Vec::new();
    for link in links.iter().filter(|_| protocol != Some(Routing::Bgp)) {
        let faults = examine_link(scene, link).await;
        for igp in [Routing::Ospf, Routing::Isis]
            .into_iter()
            .filter(|it| faults.is_empty() && protocol.is_none_or(|named| named == *it))
        {
            causes.extend(routing::adjacency(scene, igp, link).await.unwrap_or_default());
        }
        causes.extend(faults);
    }
    let is_asked = matches!(scene.symptom.subject, Subject::Session { .. });
    for node in nodes.iter().filter(|_| protocol.is_none_or(|named| named == Routing::Bgp)) {
        for peer in bgp_peers(scene, node).await {
            let far = peer_node(scene, &peer);
            let concerns = match &far {
                Some(far) => {
                    if routers.contains(node) {
                        matters(far)
                    } else {
                        routers.contains(far)
                    }
                }
                None => routers.contains(node) && matters(""),
            };
            let mut found = if concerns { examine_session(scene, &peer).await } else { continue };
            // A neighbour outside the inventory that is shut, or was never up, may be retired or not yet in use.
            let was_in_use = !peer.flag("shutdown") && peer.integer("drops") != Some(0);
            if far.is_some() || was_in_use || (is_asked && scene.symptom.complaint != Complaint::None) {
                causes.extend(found.into_iter().map(|cause| cause.doubted_if(far.is_none() && !is_asked)));
            } else {
                scene.in_doubt |= is_asked && !found.is_empty();
                scene.asides.extend(found.drain(..).take(1));
            }
        }
    }
    if causes.is_empty() {
        causes = doubted(resetting_sessions(scene, routers, matters).await);
    }
    if !routers.is_empty() {
        let protocols = protocol.map_or("BGP, OSPF and IS-IS".to_owned(), |it| it.to_string());
        scene.looked_at(format!("the {protocols} neighbours of {}", listed(routers)));
    }
    causes
}

/// One interface that the symptom names, whether or not anything is known of its far end.
pub async fn audit_interface(scene: &mut Scene<'_>, side: &Side) -> Vec<Cause> {
    let links = Vec::from_iter(scene.map.link_at(side));
    let mut causes =
        if links.is_empty() { stated(examine_port(scene, side).await) } else { audit_links(scene, &links).await };
    for link in &links {
        if causes.is_empty() && scene.map.is_router(&link.near.node) && scene.map.is_router(&link.far.node) {
            causes = stated(
                audit_routing(scene, std::slice::from_ref(&side.node), None, &|node| node == link.far.node).await,
            );
        }
        if causes.is_empty() && scene.symptom.time != Time::Now {
            causes = past_flaps(scene, link).await;
        }
    }
    if causes.is_empty() {
        causes = shapers_on(scene, &links, None).await;
    }
    // Drops do not count: many platforms drop harmless frames all day.
    let ends = distinct(links.iter().map(|link| link.far.clone()).chain([side.clone()]));
    if causes.is_empty() {
        let rises = rising_counters(scene, &Vec::from_iter(ends.iter().map(|end| end.node.clone()))).await;
        for rise in rises.into_iter().filter(|rise| rise.counter.ends_with("errors") && ends.contains(&rise.side)) {
            let (summary, next) = (
                format!("Errors are rising on {}.", rise.side),
                format!("Check the cable, optics and interfaces of {side}."),
            );
            causes.push(
                Cause::new(&rise.side.node, FaultKind::LinkLoss, summary, next)
                    .on(&rise.side.interface)
                    .shown_by(rise.observation),
            );
        }
    }
    scene.looked_at(side.to_string());
    causes
}
