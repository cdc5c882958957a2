//! Why a packet's routes do not take it home: a route that sends it astray, or else one that is missing.

use std::net::IpAddr;

use linesman_core::FaultKind;

use super::bgp_route::specific_paths;
use super::bgp_use::{examine_bgp_discard, examine_set_next_hop};
use super::missing::{Standing, chase, routes_to, standing};
use super::{bgp_peer::own_as, daemon_down, settings_of};
use crate::Observation;
use crate::cause::{Cause, doubted};
use crate::explain::{examine_attachment, examine_gateway, examine_lost_subnet, hop_shown, route_by_hand, route_cause};
use crate::journey::{Branch, fetch};
use crate::map::{Endpoint, Port};
use crate::model::{Step, Why};
use crate::scene::{Ask, Plane, Scene, listed};
use crate::tables::{Route, best};

pub async fn explain(scene: &mut Scene<'_>, branch: &Branch) -> Vec<Cause> {
    let (Some(first), Some(last)) = (branch.steps.first(), branch.steps.last()) else { return Vec::new() };
    let (to, back) = (Endpoint::at(last.left.destination, &scene.map), last.left.source);
    if let Some(causes) = examine_first_hop(scene, branch, first).await {
        return causes;
    }
    let in_vrf = branch
        .steps
        .iter()
        .rfind(|step| scene.map.joins_subnets(&step.at.node))
        .is_some_and(|it| it.at.vrf != "default");
    if in_vrf {
        return Box::pin(crate::vrf::explain_in_vrf(scene, branch)).await;
    }
    if let Some(cause) = examine_lost_vrf(scene, branch) {
        return vec![cause];
    }
    if let Some(host) = to.port.clone().filter(|port| !scene.map.joins_subnets(&port.node)) {
        let causes = examine_attachment(scene, &host).await;
        if !causes.is_empty() {
            return causes;
        }
    }
    for step in branch.steps.iter().rev().filter(|step| step.route.as_ref().is_none_or(|it| it.table == "main")) {
        let is_turning = std::ptr::eq(step, last) || is_astray(scene, step, &to);
        if is_turning && let Some(cause) = compare_tables(scene, &step.at.node, &to).await {
            return vec![cause];
        }
    }
    if let Some(cause) = examine_hijack(scene, branch, &to).await {
        return vec![cause];
    }
    let mut causes = examine_last_route(scene, branch, last, &to).await;
    if causes.iter().any(|cause| !cause.grounds.doubted) {
        return causes;
    }

    // The route is missing from the first node that goes on without one, after the last that has it.
    let mut lacking = Vec::new();
    for step in branch.steps.iter().filter(|step| scene.map.joins_subnets(&step.at.node)).collect::<Vec<_>>() {
        if standing(scene, &step.at.node, &to).await == Standing::Lacks {
            lacking.push(step.at.node.clone());
        }
    }
    if !lacking.is_empty() {
        causes.extend(chase(scene, &lacking, &to, back).await);
    }
    if causes.is_empty() && !scene.map.has_home(to.address) {
        causes = examine_lost_subnet(scene, to.address, None).await;
    }
    // A static route that leads away from a neighbour which has the way may be the mistake, not what lies beyond it.
    if causes.iter().all(|cause| cause.may_be_intended() || cause.kind == FaultKind::Other) {
        for step in &branch.steps {
            let Some(route) = step.route.as_ref().filter(|it| it.is_by_hand() && scene.map.is_router(&step.at.node))
            else {
                continue;
            };
            if step.exit.is_some() && has_better_neighbor(scene, step, &to).await {
                causes.push(route_by_hand(step, route, branch).doubted_if(true));
            }
        }
    }
    causes
}

/// The traffic enters a router outside any VRF, and its destination is in one.
fn examine_lost_vrf(scene: &Scene<'_>, branch: &Branch) -> Option<Cause> {
    let step = branch.steps.iter().find(|step| step.at.interface.is_some() && scene.map.is_router(&step.at.node))?;
    let home = *scene.map.gateways(step.left.destination).first().filter(|port| port.vrf != "default")?;
    let entrance = scene.map.ports_of(&step.at.node).find(|port| port.net.contains(&step.arrived.source))?;
    let summary =
        format!("{} is in no VRF, and {} is in VRF {} on {}.", entrance.side(), home.subnet(), home.vrf, home.node);
    let cause = Cause::of_port(
        &entrance.side(),
        FaultKind::VpnRouteMissing,
        summary,
        format!("Check which VRF {} should be in.", entrance.side()),
    );
    Some(
        cause
            .at(linesman_core::location::Stage::Port)
            .shown_by(entrance.observed())
            .shown_by(home.observed())
            .doubted_if(true),
    )
}

/// A host that has no route, or sends the traffic to something that is not its router.
async fn examine_first_hop(scene: &mut Scene<'_>, branch: &Branch, first: &Step) -> Option<Vec<Cause>> {
    let node = &first.at.node;
    let reaches_router = first.link().is_some_and(|link| scene.map.joins_subnets(&link.far.node));
    if first.at.interface.is_some() || scene.map.joins_subnets(node) || reaches_router {
        return None;
    }
    if let Some(route) = first
        .route
        .as_ref()
        .filter(|route| route.is_by_hand() && (route.discards || route.gateway.is_none() || !route.is_default()))
    {
        return Some(vec![route_by_hand(first, route, branch)]);
    }
    let host = scene.map.ports_of(node).find(|port| port.address() == first.arrived.source).cloned()?;
    let causes = examine_gateway(scene, &host, crate::explain::observed(scene, branch), first).await;
    // What answers for an address that no node has may be a virtual router, so the fault may lie further on.
    (!causes.is_empty() || first.exit.is_none()).then_some(causes)
}

/// The route by which the packet is discarded, or sent to a next hop that is not there.
async fn examine_last_route(scene: &mut Scene<'_>, branch: &Branch, last: &Step, to: &Endpoint) -> Vec<Cause> {
    let why = branch.drop().map(|drop| &drop.why);
    // A host that is sent traffic for others is not at fault for keeping it.
    let step = match why {
        Some(Why::NotForwarding(_)) => branch.steps.iter().rev().nth(1).unwrap_or(last),
        _ => last,
    };
    let Some(route) = &step.route else { return Vec::new() };
    let is_dead_end = matches!(why, Some(Why::Unresolved(..) | Why::NotForwarding(_)));
    let is_specific = scene.map.has_home(to.address) && route.length() >= to.prefix.prefix_len();
    match route.protocol.as_str() {
        "bgp" if route.discards && is_specific => examine_bgp_discard(scene, &route.fact, to).await,
        "bgp" if is_dead_end || matches!(why, Some(Why::Loop(_))) => examine_set_next_hop(scene, branch, to).await,
        _ if !route.is_by_hand() => Vec::new(),
        _ if route.discards => {
            let waiting = fetch(scene, "to see its routing table", |it| {
                it.tables.routes(&step.at.node, "default", to.address, Plane::Routing)
            })
            .await;
            let floats = waiting
                .iter()
                .any(|it| it.discards && it.prefix == route.prefix && it.distance >= scene.settings.floating_distance);
            let displaced = displaced(scene, route, to.address).await;
            // A summary that discards, or a route that floats, only catches what has lost its own route.
            match displaced.is_some()
                || (is_specific && !floats)
                || (!scene.map.has_home(to.address) && route.length() >= 24)
            {
                true => vec![
                    route_by_hand(step, route, branch)
                        .doubted_if(displaced.is_none() && route.length() <= to.prefix.prefix_len())
                        .shown_by(displaced),
                ],
                false => Vec::new(),
            }
        }
        _ if is_dead_end || (route.length() > to.prefix.prefix_len() && why.is_none()) => {
            let displaced = displaced(scene, route, to.address).await;
            let mut causes =
                vec![route_by_hand(step, route, branch).doubted_if(displaced.is_none()).shown_by(displaced.clone())];
            // The route may be right, and its next hop have lost the address.
            if let Some(side) =
                step.out().filter(|_| displaced.is_none() && route.gateway.is_some() && step.link().is_none())
            {
                crate::map::infer_links(scene, &side.node).await;
                causes.extend(doubted(match scene.map.link_at(&side) {
                    Some(link) => super::missing::examine_link(scene, &link).await,
                    None => examine_lost_subnet(scene, step.next_address(), Some(&side)).await,
                }));
                causes.extend(crate::explain::examine_switches(scene, &side).await);
            }
            causes
        }
        _ => Vec::new(),
    }
}

async fn has_better_neighbor(scene: &mut Scene<'_>, step: &Step, to: &Endpoint) -> bool {
    for link in scene.map.links_of(&step.at.node) {
        let is_other = step.link().is_none_or(|taken| taken.far.node != link.far.node);
        if is_other
            && scene.map.is_router(&link.far.node)
            && standing(scene, &link.far.node, to).await == Standing::Holds
        {
            return true;
        }
    }
    false
}

/// Whether a hop brings the traffic no nearer to where it is going.
fn is_astray(scene: &Scene<'_>, step: &Step, to: &Endpoint) -> bool {
    let distances = scene.map.distances(&to.homes(&scene.map));
    let there = step.link().and_then(|link| distances.get(&link.far.node).copied());
    distances.get(&step.at.node).is_some_and(|here| there.is_none_or(|there| there >= *here))
}

/// The learned route that would be used if this one were not there.
pub async fn displaced(scene: &mut Scene<'_>, route: &Route, address: IpAddr) -> Option<Observation> {
    let node = &route.fact.node;
    for plane in [Plane::Forwarding, Plane::Routing] {
        let table = fetch(scene, "to see which route a static one displaces", |it| {
            it.tables.routes(node, "default", address, plane)
        })
        .await;
        let is_rival = |other: &&Route| {
            other.prefix.contains(&address)
                && !other.is_default()
                && !other.discards
                && !other.is_by_hand()
                && other.protocol != "local"
        };
        if let Some(other) = table.iter().find(is_rival) {
            let statement =
                format!("{node} also has a {} route to {}, which loses to it.", other.protocol, other.prefix);
            return other.fact.shows(&["protocol"], statement);
        }
    }
    None
}

/// A router that draws the traffic to itself by announcing a prefix that lives elsewhere.
async fn examine_hijack(scene: &mut Scene<'_>, branch: &Branch, to: &Endpoint) -> Option<Cause> {
    let homes: Vec<Port> = scene.map.gateways(to.address).into_iter().cloned().collect();
    let rightful: Vec<String> = homes.iter().map(|port| port.node.clone()).collect();
    let home = homes.first()?;
    for drawn in &branch.steps {
        let (Some(route), Some(link)) = (&drawn.route, drawn.link()) else { continue };
        let node = link.far.node;
        if route.protocol != "bgp" || route.length() < to.prefix.prefix_len() || rightful.contains(&node) {
            continue;
        }
        let paths = specific_paths(scene, &node, to).await;
        let Some(own) = paths.iter().find(|path| path.flag("local") && path.prefix("prefix") == Some(route.prefix))
        else {
            continue;
        };
        let settings = settings_of(scene, &node, "bgp").await;
        let announced = settings.named("network").any(|setting| setting.prefix("value") == Some(route.prefix));
        let (own_as, their_as) = (own_as(scene, &node).await, own_as(scene, &home.node).await);
        let on_the_way =
            scene.map.shortest_links(&branch.steps[0].at.node, &rightful).iter().any(|link| link.far.node == node);
        // A border router announces the subnets behind it, and a static route that leaks is the deeper fault.
        if !announced || (on_the_way && (their_as.is_none() || own_as == their_as)) {
            continue;
        }
        let prefix = route.prefix;
        let summary = format!(
            "{node} announces {prefix}, which draws away the traffic for {} on {}.",
            to.prefix,
            listed(&rightful)
        );
        let cause = Cause::new(
            &node,
            FaultKind::BgpHijack,
            summary,
            format!("Withdraw {prefix} on {node}, and filter it where it is received."),
        );
        let shown =
            [own.shows(&["local"], format!("{node} originates {prefix} in BGP.")), hop_shown(drawn), home.observed()];
        return Some(
            cause
                .at(linesman_core::location::Stage::Origination)
                .shown_by(shown.into_iter().flatten())
                .doubted_if(own_as == their_as),
        );
    }
    None
}

/// A forwarding table that is not what the routing table chose.
pub(super) async fn compare_tables(scene: &mut Scene<'_>, node: &str, to: &Endpoint) -> Option<Cause> {
    if !scene.has_two_tables(node).await {
        return None;
    }
    let used = routes_to(scene, node, to.address).await;
    let reason = "to compare its routing and forwarding tables";
    let routing = fetch(scene, reason, |it| it.tables.routes(node, "default", to.address, Plane::Routing)).await;
    if !routing.reading.has_answer() {
        return daemon_down(scene, node, "rib", "it is a router".to_owned()).await;
    }
    let meant = best(routing.iter().filter(|route| route.selected), to.address);
    let chosen = meant.first().filter(|route| !route.fact.flag("recursive") && route.protocol != "kernel")?;
    let is_meant = |route: &Route| {
        meant.iter().any(|it| {
            (it.prefix, it.discards) == (route.prefix, route.discards)
                && (it.discards || it.gateway == route.gateway || route.gateway.is_some_and(crate::map::is_link_local))
        })
    };
    if !used.is_empty() && used.iter().all(is_meant) {
        return None;
    }
    // The two were read at different moments, and routes move.
    let ask = Ask::new(node, linesman_core::Operation::new("routes").with("address", to.address.to_string()));
    let kernel = scene.ask(ask.afresh(), "to see whether the tables still differ").await;
    let again = routes_to(scene, node, to.address).await;
    if !kernel.is_complete() || (!again.is_empty() && again.iter().all(is_meant)) {
        return None;
    }
    let way = |route: &Route| {
        route.gateway.map(|it| it.to_string()).or(route.interface.clone()).unwrap_or("nowhere".to_owned())
    };
    let (does, shown) = match again.first().filter(|route| route.length() >= chosen.length()) {
        Some(route) if route.discards => (
            "discards it".to_owned(),
            route.fact.shows(&["discard"], format!("The kernel of {node} discards {}.", route.prefix)),
        ),
        Some(route) => (
            format!("sends it to {}", way(route)),
            route.fact.shows(&["next_hop", "interface"], format!("The kernel of {node} sends it to {}.", way(route))),
        ),
        None => (
            "has no such route".to_owned(),
            kernel.lacks(chosen.prefix, format!("The kernel of {node} has no route to {}.", chosen.prefix)),
        ),
    };
    let sends = format!("The routing table of {node} sends {} to {}", chosen.prefix, way(chosen));
    let next =
        format!("Find what changed the kernel's routes on {node}, and have the routing daemon install them again.");
    let cause = route_cause(node, FaultKind::KernelRouteMismatch, format!("{sends}, but its kernel {does}."), next);
    Some(cause.shown_by(shown).shown_by(chosen.fact.shows(&["next_hop", "interface"], format!("{sends}."))))
}
