//! Traffic that fails, and that the model takes to the edge of the inventory: what we do there that could be why.

use linesman_core::location::{Direction, Stage};
use linesman_core::{FaultKind, Operation};

use super::segment::{examine_silent_host, examine_switches};
use super::steering::untranslated_cause;
use super::{hop_shown, route_by_hand};
use crate::cause::{Cause, doubted};
use crate::journey::{Branch, Journey, fetch};
use crate::map::{Endpoint, Side};
use crate::measure::{Delivery, Pace, Shot, probe};
use crate::model::{Act, Fate, Step, Turn};
use crate::routing;
use crate::scene::{Ask, Scene};
use crate::tables::Hook;

/// How long a neighbour's entry outlasts the neighbour, once it is in use again.
const ARP_SECONDS: u64 = 6;

/// `arrives` says that a probe from the source's gateway was answered, which leaves only the source's side in doubt.
pub async fn examine_beyond(scene: &mut Scene<'_>, journey: &Journey, arrives: bool) -> Vec<Cause> {
    let (mut causes, mut seen) = (Vec::new(), Vec::new());
    for (branch, direction) in
        journey.branches().filter(|(branch, _)| matches!(branch.fate, Fate::Attached | Fate::Leaves))
    {
        let Some((last, side)) = branch.steps.last().and_then(|last| Some((last, last.out()?))) else { continue };
        if seen.contains(&side) || (arrives && direction == Direction::Forward && matches!(branch.fate, Fate::Attached))
        {
            continue;
        }
        seen.push(side.clone());
        let mut found = examine_neighbor(scene, branch, last, &side).await;
        if found.is_empty() {
            found.extend(led_astray(scene, branch, last, &side));
        }
        if found.is_empty() && matches!(branch.fate, Fate::Leaves) {
            found = examine_exit(scene, branch, last).await;
        }
        causes.extend(found.into_iter().map(|cause| Cause { direction: Some(direction), ..cause }));
    }
    doubted(causes)
}

/// A static route that ends the packet's way somewhere other than on its destination's subnet.
fn led_astray(scene: &Scene<'_>, branch: &Branch, last: &Step, side: &Side) -> Option<Cause> {
    let route = last.route.as_ref().filter(|route| route.is_by_hand() && !route.is_default())?;
    let homes = scene.map.gateways(last.left.destination);
    let is_there = matches!(branch.fate, Fate::Attached) && homes.iter().any(|home| home.side() == *side);
    let home = homes.first().filter(|home| !is_there && route.length() >= home.net.prefix_len())?;
    Some(route_by_hand(last, route, branch).shown_by(home.observed()))
}

/// Whether the first device outside the inventory is there at all.
async fn examine_neighbor(scene: &mut Scene<'_>, branch: &Branch, last: &Step, side: &Side) -> Vec<Cause> {
    let next = last.next_address();
    if crate::map::is_link_local(next) {
        return Vec::new();
    }
    let shot = Shot { pace: Pace::Few, ..Shot::ping(&side.node, None, next) };
    let Some(silence) = probe(scene, shot.clone(), "to see whether its neighbour is there").await else {
        return Vec::new();
    };
    if silence.delivery != Delivery::None {
        return Vec::new();
    }
    // A neighbour that ignores pings still answers ARP, but one that has just gone is remembered for a while.
    let mut entry = None;
    for wait in [0, ARP_SECONDS] {
        if wait > 0 {
            scene.bench.pause(std::time::Duration::from_secs(wait)).await;
            scene.ask(shot.ask(scene).afresh(), "to have it look for its neighbour again").await;
        }
        let table = scene
            .ask(Ask::new(&side.node, Operation::new("arp")).afresh(), "to see whether its neighbour answers ARP")
            .await;
        entry = table.facts().into_iter().find(|entry| entry.address("address") == Some(next));
        if entry.as_ref().is_none_or(|entry| !entry.is("state", "stale")) {
            break;
        }
    }
    let causes = match entry {
        Some(entry) if entry.is("state", "static") => {
            let summary = format!(
                "{} has a static ARP entry {} for {next}, which does not answer.",
                side.node,
                entry.word("mac")
            );
            let advice = format!("Compare that MAC with the real one of {next}, or remove the entry.");
            let cause = Cause::new(&side.node, FaultKind::WrongStaticArp, summary.clone(), advice).at(Stage::Neighbor);
            vec![cause.on(&side.interface).shown_by(entry.shows(&["mac"], summary))]
        }
        Some(entry) if entry.is("state", "incomplete") && matches!(branch.fate, Fate::Leaves) => {
            routing::explain(scene, branch).await
        }
        Some(entry) if entry.is("state", "incomplete") => examine_silent_host(scene, side, next, Some(&entry)).await,
        _ => examine_switches(scene, side).await,
    };
    causes.into_iter().map(|cause| cause.shown_by(silence.observed())).collect()
}

/// Why the world outside may have no way back to the packet's source, or is not where the packet should go.
async fn examine_exit(scene: &mut Scene<'_>, branch: &Branch, last: &Step) -> Vec<Cause> {
    let (node, source) = (&last.at.node, last.left.source);
    let mut causes = Vec::new();
    if branch.steps.iter().all(|step| step.arrived.source == step.left.source && step.arrived.turn == Turn::First) {
        for step in branch.steps.iter().filter(|step| step.at.interface.is_some()) {
            let rules =
                fetch(scene, "to see whether it translates", |it| it.tables.filters(&step.at.node, source.is_ipv6()))
                    .await;
            causes.extend(
                rules.translator(Hook::Postrouting).map(|it| untranslated_cause(it, Stage::SourceNat, &step.arrived)),
            );
        }
    }
    let peers = routing::bgp_peers(scene, node).await;
    let is_next = |peer: &&crate::reading::Fact| {
        peer.address("neighbor").or(peer.address("remote_address")) == Some(last.next_address())
    };
    let is_attached =
        scene.map.ports_of(node).any(|port| Some(port.side()) == last.out() && port.net.contains(&source));
    if let Some(peer) = peers.iter().find(is_next).filter(|_| !is_attached) {
        let from = Endpoint::at(source, &scene.map);
        causes.extend(routing::examine_announcement(scene, peer, &from).await);
    }
    for (step, act) in branch.steps.iter().flat_map(|step| step.acts.iter().map(move |act| (step, act))) {
        let is_foreign = |address| !scene.map.owns(&step.at.node, address);
        if let Act::Rule { rule, before, after } = act
            && before.source != after.source
            && is_foreign(after.source)
            && causes.is_empty()
        {
            let summary = format!(
                "{} gives the traffic the source {}, which is not its own, and no reply comes.",
                step.at.node, after.source
            );
            let next = format!("Check that the far side routes {} back to {}.", after.source, step.at.node);
            let cause = Cause::new(&step.at.node, FaultKind::Other, summary.clone(), next).at(Stage::SourceNat);
            causes.push(cause.shown_by(rule.fact.shows(&["to_address"], summary)));
        }
    }
    // A static route that takes the traffic away from where a protocol would send it.
    if let Some(route) =
        last.route.as_ref().filter(|route| route.is_by_hand() && !route.is_default() && causes.is_empty())
        && let Some(displaced) = routing::displaced(scene, route, last.left.destination).await
    {
        causes.push(route_by_hand(last, route, branch).shown_by(Some(displaced)));
    }
    causes.into_iter().map(|cause| cause.shown_by(hop_shown(last))).collect()
}
