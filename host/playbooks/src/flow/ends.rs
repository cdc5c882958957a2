//! From the places that a symptom names to the flows between them, and to where each flow's packets start.

use std::net::IpAddr;

use linesman_core::FaultKind;
use linesman_core::location::Stage;
use linesman_core::symptom::{self, Complaint, Place};

use super::{Flow, Trace, examine};
use crate::cause::{Cause, doubted};
use crate::explain::{examine_addresses, examine_lone_interface, examine_lost_subnet, state_of};
use crate::journey::{Course, follow};
use crate::map::{Endpoint, Link, Side, endpoints_among, endpoints_of, nodes_of};
use crate::measure::{Trial, try_flow};
use crate::model::{Depth, Fate, Kind, Packet, Position};
use crate::scene::{Scene, distinct, listed};

/// Probes each pair of ends, and examines those that fail, or else the first. An end that is absent is all the others.
pub(super) async fn examine_pairs(scene: &mut Scene<'_>, asked: &symptom::Flow, ipv6: bool) -> Trace {
    let (inventory, places) = (scene.bench.inventory(), Vec::from_iter(asked.from.iter().chain(&asked.to)));
    scene.map.ipv6 = ipv6;

    let mut trace = Trace::default();
    for place in &places {
        trace.causes.extend(examine_claimed_address(scene, place).await);
    }
    if !trace.causes.is_empty() {
        return Trace { failing: true, ..trace };
    }
    let named: Vec<Endpoint> =
        places.iter().flat_map(|place| endpoints_of(place, &scene.map, inventory, ipv6)).collect();
    let homes: Vec<String> = named.iter().flat_map(|end| end.homes(&scene.map)).collect();
    let elsewhere: Vec<String> = scene.map.surveyed.iter().filter(|node| !homes.contains(node)).cloned().collect();
    let mut others = endpoints_among(&elsewhere, &scene.map, ipv6);
    others.sort_by_key(|other| named.iter().any(|end| end.prefix == other.prefix));
    let [sources, targets] =
        [&asked.from, &asked.to].map(|end| end.as_ref().map(|place| endpoints_of(place, &scene.map, inventory, ipv6)));
    let sources = sources
        .unwrap_or_else(|| others.iter().take(if places.is_empty() { 1 } else { usize::MAX }).cloned().collect());
    let is_crowd = matches!(asked.from, Some(Place::Site(_) | Place::Prefix(_)));
    let mut flows = Vec::new();
    for (from, to) in
        sources.iter().flat_map(|from| targets.as_ref().unwrap_or(&others).iter().map(move |to| (from, to)))
    {
        let stands_for_hosts =
            is_crowd && from.port.as_ref().is_some_and(|port| scene.map.is_router(&port.node) && port.is_lan());
        if from.address != to.address && !to.port.as_ref().is_some_and(|port| from.is_on(&port.node)) {
            flows.push(Flow {
                from: from.clone(),
                to: to.clone(),
                protocol: asked.protocol,
                port: asked.port,
                size: asked.size,
                stands_for_hosts,
            });
        }
    }
    if flows.is_empty() && !places.is_empty() {
        let names = Vec::from_iter(places.iter().map(ToString::to_string));
        scene.gap(
            None,
            format!("No two addresses were found for {}, so no traffic could be followed.", listed(&names)),
            Some("Name both ends by their addresses.".to_owned()),
        );
    }
    if flows.len() > scene.settings.flows {
        let summary = format!("Only {} of {} pairs of subnets were tried.", scene.settings.flows, flows.len());
        scene.gap(None, summary, Some("Name the two hosts or addresses that have the trouble.".to_owned()));
        flows.truncate(scene.settings.flows);
    }
    let mut failing = Vec::new();
    for flow in &flows {
        let trial = try_flow(scene, flow).await;
        failing.extend((!trial.vouches_for(flow) || trial.large.is_some_and(|it| !it.is_clean())).then_some(flow));
    }
    failing.extend(flows.first().filter(|_| failing.is_empty()));
    trace.probed = !failing.is_empty();
    for flow in failing {
        let found = examine(scene, flow).await;
        if trace.symptom.is_empty() || (found.failing && !trace.failing) {
            trace.symptom = found.symptom;
        }
        // Nobody said that this source is meant to get past the filters on its way.
        let is_unasked = asked.from.is_none() && scene.symptom.complaint == Complaint::None;
        trace.causes.extend(found.causes.into_iter().map(|cause| {
            let is_on_the_way = cause.stage == Some(Stage::Filter) && !flow.to.is_on(&cause.node);
            cause.doubted_if(is_unasked && is_on_the_way)
        }));
        trace.failing |= found.failing;
        trace.probed &= found.probed;
    }
    trace
}

/// Where an end's packets are first handled: on itself, on its gateway, or where the routes to it leave the inventory.
pub async fn starts_of(scene: &mut Scene<'_>, from: &Endpoint, to: IpAddr) -> Vec<Position> {
    if let Some(port) = &from.port {
        return vec![Position::sending_from(port)];
    }
    let mut gateways = from.gateways(&scene.map);
    let named = scene.symptom.vrf.clone().filter(|vrf| gateways.iter().any(|it| it.vrf.eq_ignore_ascii_case(vrf)));
    gateways.retain(|it| named.as_ref().is_none_or(|vrf| it.vrf.eq_ignore_ascii_case(vrf)));
    let vrfs = distinct(gateways.iter().map(|it| it.vrf.clone()));
    if vrfs.len() > 1 {
        let summary = format!(
            "The subnet of {} is in the VRFs {}, and the question does not say which is meant.",
            from.address,
            listed(&vrfs)
        );
        scene.gap(None, summary, Some("Name the VRF.".to_owned()));
        return Vec::new();
    }
    if !gateways.is_empty() {
        return gateways.iter().map(Position::entering).collect();
    }
    let mut starts = Vec::new();
    let homes = Endpoint::at(to, &scene.map).homes(&scene.map);
    for home in if homes.is_empty() { scene.map.routers() } else { homes }.iter().take(2) {
        let back = Course::new(Position::sender(home), Packet::new(Kind::Ping, to, from.address), Depth::Routes);
        let ways = follow(scene, &back).await;
        starts.extend(
            ways.iter().filter(|way| matches!(way.fate, Fate::Leaves)).filter_map(|way| Some(way.turn_round()?.0)),
        );
    }
    distinct(starts)
}

/// A source that is on no subnet of the inventory, and that no route leads to.
pub(super) async fn examine_homeless(scene: &mut Scene<'_>, flow: &Flow, trial: &Trial) -> Trace {
    let (mut symptom, mut causes) = (trial.observed(flow), Vec::new());
    if let Some(home) = flow.to.homes(&scene.map).first() {
        let back = Course::new(Position::sender(home), flow.packet().reply(), Depth::Routes);
        for branch in follow(scene, &back).await.iter().filter(|branch| branch.drop().is_some()).take(1) {
            symptom.extend(crate::explain::observed(scene, branch));
            causes = crate::routing::explain(scene, branch).await;
        }
    }
    if causes.is_empty() {
        causes = examine_lost_subnet(scene, flow.from.address, None).await;
    }
    let summary = format!(
        "No device that answered has {}, its subnet or a route to it, so its traffic could not be followed.",
        flow.from.address
    );
    scene.gap(None, summary, Some("Check the address. If it is right, add its gateway to the inventory.".to_owned()));
    Trace { causes: doubted(causes), symptom, failing: false, probed: false }
}

/// A node that lacks the address which the symptom gives it, or has none at all.
async fn examine_claimed_address(scene: &mut Scene<'_>, place: &Place) -> Vec<Cause> {
    let inventory = scene.bench.inventory();
    let nodes = nodes_of(place, inventory);
    let is_bare = |node: &&String| {
        let mut own =
            scene.map.ports_of(node).filter(|port| port.is_routable() && port.address().is_ipv6() == scene.map.ipv6);
        own.next().is_none()
            && !scene.map.is_router(node)
            && !scene.map.silent.contains(*node)
            && scene.map.surveyed.contains(node)
    };
    let mut causes = Vec::new();
    for node in nodes
        .iter()
        .filter(is_bare)
        .filter(|_| {
            endpoints_of(place, &scene.map, inventory, scene.map.ipv6).iter().all(|it| it.guessed || it.port.is_none())
        })
        .collect::<Vec<_>>()
    {
        let interfaces = scene.read(node, "interfaces", "to see why it has no address").await.facts();
        let ports: Vec<_> = interfaces.iter().filter(|it| it.text("mac").is_some()).collect();
        let [port] = ports[..] else { continue };
        let side = Side { node: node.clone(), interface: port.word("name") };
        causes.extend(examine_lone_interface(scene, &side).await);
        for far in scene.map.routers_cabled_to(&side).into_iter().filter(|_| causes.is_empty()).collect::<Vec<_>>() {
            causes.extend(examine_addresses(scene, &Link { near: side.clone(), far }).await);
        }
        if causes.is_empty() {
            let summary = format!("{side} is up, and has no {} address.", if scene.map.ipv6 { "IPv6" } else { "IPv4" });
            let cause = Cause::new(node, FaultKind::WrongAddress, summary, format!("Give {side} its address."));
            causes.push(cause.at(Stage::Port).on(&side.interface).shown_by(state_of(port)));
        }
    }
    if let Place::NodeAt(node, address) = place
        && causes.is_empty()
        && scene.symptom.complaint != Complaint::None
        && !scene.map.silent.contains(node)
        && !scene.map.owns(node, *address)
        && scene.map.gateways(*address).iter().any(|gateway| {
            scene
                .map
                .links_of(node)
                .iter()
                .all(|link| link.far.node == gateway.node || !scene.map.is_router(&link.far.node))
        })
        && scene.map.owners(*address).is_empty()
        && inventory.rows_of(node).all(|row| row.host != address.to_string())
    {
        let addresses = scene.read(node, "addresses", "to see its addresses").await;
        let own =
            scene.map.ports_of(node).find(|port| port.is_routable() && port.address().is_ipv6() == address.is_ipv6());
        let has = own.map(|port| format!(" It has {}.", port.net)).unwrap_or_default();
        let summary = format!("{node} does not have the address {address}, and no other device does.{has}");
        let cause =
            Cause::new(node, FaultKind::WrongAddress, summary, format!("Check which address {node} should have."));
        let lacks = addresses.lacks(address, format!("{node} does not have {address}."));
        causes.push(cause.at(Stage::Delivery).shown_by(lacks).shown_by(own.and_then(|port| port.observed())));
    }
    causes
}
