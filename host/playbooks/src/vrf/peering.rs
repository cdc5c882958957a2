//! The sessions between a VRF and its customer's routers, where a route enters and leaves.

use std::net::IpAddr;

use ipnet::IpNet;
use linesman_core::location::Stage;

use linesman_core::{FaultKind, Operation};

use super::{Vrf, look_up, presence};
use crate::cause::Cause;
use crate::explain::state_of;
use crate::fix;
use crate::flow::Trace;
use crate::map::Side;
use crate::reading::Fact;
use crate::scene::{Ask, Scene, distinct};
use crate::switching::cables_at;

pub(super) struct Peering {
    pub peer: Fact,
    /// The VRF's address on the subnet of the session.
    port: Option<Fact>,
    pub customer: Option<String>,
}

pub(super) async fn peerings(scene: &mut Scene<'_>, edge: &Fact) -> Vec<Peering> {
    let (node, vrf) = (&edge.node, edge.word("name"));
    let ask = |operation: &str| Ask::new(node, Operation::new(operation).with("vrf", vrf.as_str()));
    let reading = scene.ask(ask("bgp"), "to see the VRF's peerings").await;
    if reading.is_switched_off() {
        scene.unread.remove(&(node.clone(), "bgp".to_owned()));
    }
    let mut peerings = Vec::new();
    for peer in reading.rows().into_iter().filter(|peer| peer.is("vrf", &vrf)) {
        let Some(neighbor) = peer.address("neighbor") else { continue };
        let ports = scene.ask(ask("addresses"), "to see the VRF's interfaces").await.rows();
        let port = ports.into_iter().find(|port| port.is("vrf", &vrf) && is_beside(port, neighbor));
        let cables = cables_at(scene, node).await;
        let cable = cables.iter().find(|cable| port.as_ref().is_some_and(|port| cable.near.has(port)));
        let owners = distinct(scene.map.owners(neighbor).into_iter().map(|owner| owner.node.clone()));
        let customer = match (cable, owners.as_slice()) {
            (Some(cable), _) if owners.contains(&cable.far.node) => Some(cable.far.node.clone()),
            (None, [only]) if !is_in_other_vrfs(scene, edge, neighbor).await => Some(only.clone()),
            _ => None,
        };
        peerings.push(Peering { peer, port, customer });
    }
    peerings
}

/// Whether the router has the peer's subnet in another VRF too, so that an owner of the address may be a stranger.
async fn is_in_other_vrfs(scene: &mut Scene<'_>, edge: &Fact, peer: IpAddr) -> bool {
    let addresses = scene.read(&edge.node, "addresses", "to see whether its VRFs share addresses").await.rows();
    addresses.iter().any(|port| port.text("vrf") != edge.text("name") && is_beside(port, peer))
}

fn is_beside(port: &Fact, address: IpAddr) -> bool {
    format!("{}/{}", port.word("address"), port.word("length")).parse::<IpNet>().is_ok_and(|it| it.contains(&address))
}

/// Why a session is down, if it is.
pub(super) async fn examine_peering(scene: &mut Scene<'_>, peering: &Peering) -> Option<Cause> {
    let Peering { peer, port, .. } = peering;
    let session = format!("The session of {} with {} in VRF {}", peer.node, peer.word("neighbor"), peer.word("vrf"));
    let state = peer.shows(&["state"], format!("{session} is {}.", peer.word("state")));
    if peer.is("state", "established") {
        scene.rule_out(format!("{session} is down"), state);
        return None;
    }
    let interfaces = scene.read(&peer.node, "interfaces", "to see the state of the customer's link").await.rows();
    let is_down =
        |it: &&Fact| port.as_ref().is_some_and(|port| Side::of(port).is(&Side::new(&it.node, &it.word("name"))));
    let down = interfaces.iter().filter(|it| it.is("oper", "down")).find(is_down);
    let (kind, why) = match (down, peer.text("reset_cause")) {
        _ if peer.flag("shutdown") => (FaultKind::BgpNeighborShutdown, "it is shut down"),
        (Some(port), _) if port.is("admin", "down") => (FaultKind::InterfaceShutdown, "its interface is shut down"),
        (Some(_), _) => (FaultKind::LinkDown, "its interface has no carrier"),
        (_, Some("bad-as")) => (FaultKind::BgpAsMismatch, "the ends disagree on an AS number"),
        (_, Some("prefix-limit")) => (FaultKind::BgpPrefixLimit, "a prefix limit was passed"),
        _ => (FaultKind::Other, "the router does not say why"),
    };
    let next = format!("Restore the session of {} with {}.", peer.node, peer.word("neighbor"));
    let cause = Cause::new(&peer.node, kind, format!("{session} is down: {why}."), next).at(Stage::Session);
    let cause = match (kind, down.map(|port| port.word("name"))) {
        (FaultKind::BgpNeighborShutdown, _) => cause.fixed_by(fix::enable_neighbor(peer)).stated_if(true),
        (FaultKind::InterfaceShutdown, Some(port)) => {
            cause.at(Stage::Port).on(&port).fixed_by(fix::enable_interface(&port)).stated_if(true)
        }
        (_, Some(port)) => cause.at(Stage::Link).on(&port),
        _ => cause,
    };
    Some(cause.shown_by(state).shown_by(down.and_then(state_of)))
}

/// No router has the route in the VRF, so it is lost at or before the customer's peering.
pub(super) async fn examine_entry(scene: &mut Scene<'_>, vrf: &Vrf, destination: IpNet) -> Vec<Cause> {
    let mut causes = Vec::new();
    for edge in &vrf.edges {
        for peering in peerings(scene, edge).await {
            let mut own = None;
            if let Some(customer) = &peering.customer {
                own = look_up(scene, customer, None, destination).await.route;
                if own.is_none() {
                    continue;
                }
            }
            if let Some(cause) = examine_peering(scene, &peering).await {
                causes.push(cause.doubted_if(own.is_none()).shown_by(own.as_ref().and_then(presence)));
            } else if let Some(own) = own {
                causes.extend(examine_offer(scene, &peering, &own).await);
            }
        }
    }
    if causes.is_empty() {
        let summary = format!("No router that was read brings {destination} into VRF {}.", vrf.name);
        scene.gap(None, summary, Some("Check the address, and what the customer's router announces.".to_owned()));
    }
    causes
}

/// The customer has the route and the session is up: either it is not sent, or it is not accepted.
async fn examine_offer(scene: &mut Scene<'_>, peering: &Peering, route: &Fact) -> Option<Cause> {
    let (customer, edge, prefix) = (&route.node, &peering.peer.node, route.word("prefix"));
    let operation = Operation::new("bgp_advertised").with("neighbor", peering.port.as_ref()?.word("address"));
    let sent = scene.ask(Ask::new(customer, operation), "to see what it announces").await;
    if sent.find("prefix", &prefix).is_some() {
        let summary =
            format!("{customer} announces {prefix} and {edge} does not accept it; its policy was not evaluated.");
        scene.gap(Some(edge), summary, Some(format!("Read the inbound policy of {edge} for {customer}.")));
        return None;
    }
    let unsent = sent.lacks(&prefix, format!("{customer} does not announce {prefix} to {edge}."))?;
    let summary = format!("{customer} has {prefix} but does not announce it to {edge}.");
    let next = format!("Check the network statements and the outbound policy of {customer}.");
    let cause = Cause::new(customer, FaultKind::BgpMissingAdvertisement, summary, next);
    Some(cause.at(Stage::Advertisement).shown_by(presence(route)).shown_by([unsent]))
}

/// The last leg, from a VRF that has the route to a customer's router.
pub(super) async fn examine_delivery(scene: &mut Scene<'_>, peering: &Peering, prefix: IpNet, trace: &mut Trace) {
    let Some(customer) = &peering.customer else { return };
    let lookup = look_up(scene, customer, None, prefix).await;
    if let Some(route) = &lookup.route {
        return scene.rule_out(format!("{customer} lacks {prefix}"), presence(route));
    }
    let absence = lookup.absence(prefix, "");
    trace.failing |= absence.is_some();
    trace.symptom.extend(absence);
    match examine_peering(scene, peering).await {
        Some(cause) => trace.causes.push(cause),
        None => {
            let summary = format!("{} has {prefix}, and {customer} was not seen to learn it.", peering.peer.node);
            let remedy = "Read the session's policies, and check whether the route's path holds the customer's AS.";
            scene.gap(Some(customer), summary, Some(remedy.to_owned()));
        }
    }
}
