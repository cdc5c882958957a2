//! Whether the node that has an end's address is the one that the question means.

use linesman_core::FaultKind;
use linesman_core::location::{Direction, Stage};
use linesman_core::symptom::Complaint;

use super::{Flow, Study};
use crate::cause::Cause;
use crate::journey::fetch;
use crate::map::{Map, Port};
use crate::model::Fate;
use crate::scene::{Plane, Scene};

/// A node that has an end's address too, and keeps its traffic.
pub(super) fn impostors(scene: &Scene<'_>, Study { flow, trial, journey, .. }: &Study<'_>) -> Vec<Cause> {
    let mut causes = Vec::new();
    for (branch, direction) in journey.branches().filter(|(branch, _)| matches!(branch.fate, Fate::Delivered)) {
        let end = if direction == Direction::Forward { &flow.to } else { &flow.from };
        let Some(last) =
            branch.steps.last().filter(|last| last.left.destination == end.address && !end.is_on(&last.at.node))
        else {
            continue;
        };
        let node = &last.at.node;
        if end.port.as_ref().is_some_and(|port| scene.map.is_router(&port.node) && scene.map.is_router(node)) {
            continue;
        }
        let owners = scene.map.owners(end.address).into_iter().filter_map(|port| port.observed());
        let local = last
            .route
            .as_ref()
            .and_then(|route| route.fact.shows(&["prefix"], format!("{node} takes {} for its own.", route.prefix)));
        let summary = format!("{node} has the address {} of {} too, and keeps its traffic.", end.address, end.name());
        let cause = Cause::new(node, FaultKind::DuplicateIp, summary, format!("Remove {} from {node}.", end.address));
        causes.push(Cause {
            direction: Some(direction),
            ..cause.at(Stage::Delivery).shown_by(owners).shown_by(local).doubted_if(!trial.from_source)
        });
    }
    causes
}

/// A router may have been given the address of a host that is not in the inventory. It then answers in the host's place.
pub(super) async fn examine_extra_addresses(scene: &mut Scene<'_>, flow: &Flow) -> Vec<Cause> {
    let mut causes = Vec::new();
    for end in [&flow.from, &flow.to].into_iter().filter(|end| !end.guessed) {
        let Some(port) = end.port.as_ref().filter(|port| scene.map.is_router(&port.node) && !port.is_single()) else {
            continue;
        };
        let (node, address) = (&port.node, port.address());
        let Some(far) = homes_elsewhere(&scene.map, port) else { continue };
        let attached = far.first().and_then(|gateway| gateway.observed());
        let reason = format!("to see whether {address} belongs elsewhere");
        let routes = fetch(scene, &reason, |it| it.tables.routes(node, "default", address, Plane::Forwarding)).await;
        let learned = routes.iter().find(|it| it.is_learned() && !it.is_default() && it.prefix.contains(&address));
        let learned = learned.and_then(|it| it.fact.shows(&["prefix"], format!("{node} has learned {}.", it.prefix)));
        let elsewhere = attached.or(learned).filter(|_| scene.symptom.complaint != Complaint::None);
        let owns = format!("{address} is an extra address of {}", port.side());
        let next = format!("If {address} is meant to be a host's, remove it from {node}.");
        if elsewhere.is_none() {
            scene.gap(Some(node), format!("{owns}, so the router was examined, and no host."), Some(next));
            continue;
        }
        let cause = Cause::new(node, FaultKind::DuplicateIp, format!("{owns}, and its subnet lies elsewhere."), next);
        let cause = cause.at(Stage::Delivery).on(&port.interface);
        causes.push(cause.shown_by(port.observed()).shown_by(elsewhere).doubted_if(true));
    }
    causes
}

/// The ports of other segments whose subnet holds this address. It is `None` if nothing suggests that the address is extra.
fn homes_elsewhere<'a>(map: &'a Map, port: &'a Port) -> Option<Vec<&'a Port>> {
    let (address, beside) = (port.address(), addresses_beside(map, port));
    let is_around = |other: &&Port| {
        map.is_router(&other.node)
            && other.is_routable()
            && other.side() != port.side()
            && other.net.contains(&address)
            && other.net.prefix_len() < port.net.prefix_len()
    };
    let wider: Vec<&Port> = map.ports.iter().filter(is_around).collect();
    if !wider.is_empty() && map.members(port).iter().all(|member| member.subnet() != port.subnet()) {
        return Some(wider);
    }
    let is_alone_in_subnet = beside.iter().filter(|it| it.net.contains(&address)).count() == 1;
    let other = beside.iter().find(|it| it.net != port.net).filter(|_| is_alone_in_subnet)?;
    // Linux lists IPv6 addresses newest first, so their order says nothing.
    let is_primary = address.is_ipv4() && beside[0].net == port.net;
    let on_segment: Vec<&String> = map.members(other).into_iter().map(|it| &it.node).collect();
    let (near, far): (Vec<&Port>, Vec<&Port>) = (map.gateways(address).into_iter())
        .filter(|gateway| gateway.node != port.node)
        .partition(|gateway| on_segment.contains(&&gateway.node));
    (!far.is_empty() || (!is_primary && near.is_empty() && map.members(port).is_empty())).then_some(far)
}

/// The interface's addresses of that family, in the order that its device lists them.
fn addresses_beside<'a>(map: &'a Map, port: &'a Port) -> Vec<&'a Port> {
    let is_alike = |it: &&Port| it.interface == port.interface && it.address().is_ipv6() == port.address().is_ipv6();
    map.ports_of(&port.node).filter(is_alike).filter(|it| it.is_routable() && !it.is_single()).collect()
}
