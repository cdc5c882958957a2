//! Placing a loss that the model does not predict.

use linesman_core::{FaultKind, Operation};

use super::counting::count_burst;
use super::probe::probe_all;
use super::{Delivery, Pace, Probe, Shot, probe_links};
use crate::cause::{Cause, all_shown_by};
use crate::explain::{examine_duplicates, examine_lags, examine_links, examine_moves, shapers_on};
use crate::journey::Journey;
use crate::scene::{Ask, Scene, distinct};

/// `journey` is what the model says of the probe that failed. The measurements that tell most come first.
pub async fn place(scene: &mut Scene<'_>, journey: &Journey, failed: &Probe) -> Vec<Cause> {
    let links = journey.links();
    let mut causes = examine_links(scene, &links).await;
    if causes.is_empty() {
        causes = examine_duplicates(scene, &links).await;
    }
    if causes.is_empty() {
        causes = examine_lags(scene, journey).await;
    }
    if causes.is_empty() && failed.delivery != Delivery::Refused && failed.shot.size.is_none() {
        causes = examine_moves(scene, journey, &failed.shot).await;
    }
    if causes.is_empty() && failed.delivery != Delivery::Refused {
        causes = shapers_on(scene, &links, Some(&failed.shot)).await;
    }
    let is_ping = failed.shot.port.is_none();
    for pace in [Pace::Usual, Pace::Long] {
        if causes.is_empty() && is_ping && (pace == Pace::Usual || failed.delivery == Delivery::Some) {
            causes = probe_links(scene, &links, failed.shot.size, pace).await;
        }
    }
    if causes.is_empty() && is_ping {
        causes = count_burst(scene, journey, failed).await;
    }
    if causes.is_empty() && failed.delivery != Delivery::Some {
        causes = probe_from_each_router(scene, journey, failed).await;
    }
    if causes.is_empty() && failed.delivery == Delivery::None && failed.shot.size.is_none() {
        causes = trace_route(scene, journey, failed).await;
    }
    causes
}

/// A place where traffic dies for a reason that nothing which could be read shows.
pub fn located(node: &str, summary: String) -> Cause {
    let next = format!("Capture the traffic on {node}, and read its packet filters with an account that may.");
    Cause::new(node, FaultKind::Other, summary, next).doubted_if(true)
}

/// The first router whose own probe passes is the last that can be stopping the source's.
async fn probe_from_each_router(scene: &mut Scene<'_>, journey: &Journey, failed: &Probe) -> Vec<Cause> {
    let Some(way) = journey.exchanges.first().map(|exchange| &exchange.request) else { return Vec::new() };
    let routers: Vec<_> = way
        .steps
        .iter()
        .skip(1)
        .filter(|step| step.exit.is_some() && step.at.vrf == "default" && step.at.labels.is_empty())
        .collect();
    let shots = routers.iter().map(|step| Shot {
        port: step.left.destination_port,
        size: failed.shot.size,
        pace: Pace::Few,
        ..Shot::ping(&step.at.node, None, step.left.destination)
    });
    let probes = probe_all(scene, shots.collect(), "to see from how near the destination it can be reached").await;
    // A node whose every stage was read is known to pass it.
    let is_unread = |node: &str| journey.steps().flat_map(|step| &step.unknown).any(|it| it.node == node);
    let (source, destination) = (&failed.shot.node, failed.shot.destination);
    let Some(passed) = probes.iter().flatten().find(|probe| probe.is_clean()) else {
        let home = way.steps.last().filter(|last| last.exit.is_none() && is_unread(&last.at.node));
        let Some((home, nearest)) = home.zip(probes.last().map_or(Some(failed), Option::as_ref)) else {
            return Vec::new();
        };
        let summary =
            format!("{} does not answer this traffic even from {}, its neighbour.", home.at.node, nearest.shot.node);
        let address = scene.map.owners(nearest.shot.destination).first().and_then(|port| port.observed());
        let last_hop = way.steps.iter().rev().nth(1).into_iter().flat_map(|step| &step.unknown);
        let switches = last_hop.map(|it| &it.node).filter(|node| !way.nodes().contains(node));
        let suspects = distinct([&home.at.node].into_iter().chain(switches)).into_iter();
        return suspects
            .map(|node| located(node, summary.clone()).shown_by(nearest.observed()).shown_by(address.clone()))
            .collect();
    };
    let router = &passed.shot.node;
    let summary = format!("{router} can itself reach {destination}, and what comes to it from {source} cannot.");
    let mut causes = vec![located(router, summary.clone())];
    if routers.first().is_some_and(|first| first.at.node == *router) {
        causes.push(located(source, summary).shown_by(failed.observed()));
        // With no router to tell them apart, the server's own filter may as well pick the source's address.
        causes.extend(way.steps.last().filter(|last| last.exit.is_none()).map(|last| {
            let (home, summary) = (&last.at.node, format!("answers {router}, and may filter out {source}."));
            located(home, format!("{home} {summary}")).shown_by(failed.observed())
        }));
    }
    causes.retain(|cause| is_unread(&cause.node));
    all_shown_by(causes, passed.observed())
}

/// The last router that answers a traceroute, where the next is in the inventory too and should have.
async fn trace_route(scene: &mut Scene<'_>, journey: &Journey, failed: &Probe) -> Vec<Cause> {
    let Shot { node, source, destination, port, .. } = &failed.shot;
    let mut operation = Operation::new("traceroute").with("destination", destination.to_string());
    if let Some(source) = source {
        operation = operation.with("source", source.to_string());
    }
    let own = operation.clone().with("protocol", if port.is_some() { "tcp" } else { "icmp" });
    let own = port.iter().fold(own, |operation, port| operation.with("port", i64::from(*port)));
    let mut hops = scene.ask(Ask::new(node, own), "to see how far the traffic gets").await;
    if !hops.has_answer() && port.is_none() {
        hops = scene.ask(Ask::new(node, operation), "to see how far the traffic gets").await;
    }
    let Some(last) = hops.facts().into_iter().rfind(|hop| hop.address("address").is_some()) else { return Vec::new() };
    let owner = last.address("address").and_then(|address| Some(scene.map.owners(address).first()?.node.clone()));
    let shown = last.shows(
        &["address"],
        format!("The last hop that answers a traceroute from {node} is {}.", last.word("address")),
    );
    scene.note(shown.clone());
    let step =
        journey.exchanges.iter().flat_map(|it| &it.request.steps).find(|step| Some(&step.at.node) == owner.as_ref());
    let Some(link) = step.and_then(|step| step.link()) else { return Vec::new() };
    let summary =
        format!("The traffic reaches {}, and nothing comes back from {} or beyond.", link.near.node, link.far.node);
    let is_unread = |node: &str| journey.steps().flat_map(|step| &step.unknown).any(|it| it.node == node);
    let suspects = [&link.near, &link.far].into_iter().filter(|side| is_unread(&side.node));
    suspects.map(|side| located(&side.node, summary.clone()).on(&side.interface).shown_by(shown.clone())).collect()
}
