//! Routers whose rules could not be read may translate addresses, and then the model follows the wrong reply.

use linesman_core::location::{Direction, Stage};
use linesman_core::symptom::Complaint;

use super::Study;
use crate::cause::Cause;
use crate::explain::failures;
use crate::journey::{Branch, Course, Exchange, Journey, follow, travel};
use crate::measure::{Delivery, count_burst};
use crate::model::{Mend, Position, Turn, Why};
use crate::routing::announces_pool;
use crate::scene::{Scene, distinct};

/// The routers that may have translated a request whose reply finds no route, from the last to the first.
fn possible_translators(scene: &Scene<'_>, journey: &Journey) -> Vec<String> {
    let is_unrouted =
        |reply: &Branch| reply.strays(&scene.map) || reply.drop().is_some_and(|it| it.why.stage() == Stage::Route);
    let lost = journey.exchanges.iter().filter(|exchange| exchange.reply.as_ref().is_some_and(is_unrouted));
    let forwarding = lost.flat_map(|it| it.request.steps.iter().rev()).filter(|it| it.at.interface.is_some());
    let unread = forwarding.filter(|step| {
        let mut unknown = step.unknown.iter();
        step.exit.is_some()
            && unknown.any(|it| it.node == step.at.node && it.stage == Stage::Filter && it.rule.is_none())
    });
    distinct(unread.map(|step| step.at.node.clone()))
}

/// A probe that is answered without a route back was translated. The rest of the study then takes that for granted.
pub(super) async fn assume_translation(scene: &mut Scene<'_>, study: &mut Study<'_>) {
    let mut probes = [&study.trial.connection, &study.trial.small].into_iter().flatten();
    if !probes.any(|probe| matches!(probe.delivery, Delivery::All | Delivery::Some)) || !study.trial.from_source {
        return;
    }
    for node in possible_translators(scene, &study.journey) {
        let course = study.course.mended(Mend::Masquerading(node));
        let journey = travel(scene, &course).await;
        if journey.works(&scene.map) {
            study.trial.assumed.clone_from(&course.mend);
            (study.course, study.journey) = (course, journey);
            return;
        }
    }
}

/// Where counters put the loss of such a reply, if that is not where the model does.
pub(super) async fn counted_elsewhere(scene: &mut Scene<'_>, Study { trial, journey, .. }: &Study<'_>) -> Vec<Cause> {
    let dead = trial.small.as_ref().filter(|probe| probe.delivery == Delivery::None && trial.from_source);
    let Some(probe) = dead.filter(|_| !possible_translators(scene, journey).is_empty()) else { return Vec::new() };
    let pinged = trial.predicted(scene, probe).await;
    let failing = pinged.branches().filter(|(branch, _)| branch.fails(&scene.map));
    let predicted = distinct(failing.filter_map(|(branch, _)| branch.nodes().pop()));
    let mut causes = count_burst(scene, &pinged, probe).await;
    if causes.iter().any(|cause| predicted.contains(&cause.node)) {
        causes.clear();
    }
    causes
}

/// A request that ends at a pool is translated there, to somewhere unknown. Only the way back can still be judged.
pub(super) async fn examine_pool(scene: &mut Scene<'_>, study: &Study<'_>, failing: &Branch) -> Option<Vec<Cause>> {
    let drop = failing.drop().filter(|drop| matches!(drop.why, Why::Discard(_)) && drop.packet.turn == Turn::First)?;
    let (node, address) = (&drop.node, drop.packet.destination);
    let is_unread = failing.steps.last()?.unknown.iter().any(|it| it.stage == Stage::Filter && it.rule.is_none());
    if !is_unread || scene.map.has_home(address) || !announces_pool(scene, node, address).await {
        return None;
    }
    let summary =
        format!("{node} announces {address} and has no host there. It may translate it, which could not be read.");
    scene.gap(Some(node), summary, Some(format!("Read the address translation of {node}.")));
    let course = Course { starts: vec![Position::sender(node)], packet: drop.packet.reply(), ..study.course.clone() };
    let exchanges =
        follow(scene, &course).await.into_iter().map(|request| Exchange { request, reply: None, later: None });
    let mut causes = failures(scene, &course, &Journey { exchanges: exchanges.collect() }).await;
    // The source may be translated too, so that no route is meant to lead back to it.
    causes.retain(|cause| matches!(cause.stage, Some(Stage::Neighbor | Stage::Port | Stage::Forwarding)));
    Some(
        causes
            .into_iter()
            .map(|cause| Cause { direction: Some(Direction::Reverse), ..cause.doubted_if(true) })
            .collect(),
    )
}

/// An address that has no route may be translated by rules that could not be read. With no complaint, that is no fault.
pub(super) fn may_be_translated(
    scene: &mut Scene<'_>,
    Study { journey, course, .. }: &Study<'_>,
    failing: &Branch,
) -> bool {
    let is_reply = failing.steps.first().is_some_and(|step| step.arrived.turn == Turn::Reply);
    let is_for_a_router =
        failing.drop().is_some_and(|drop| matches!(drop.why, Why::NoListener(_)) && scene.map.is_router(&drop.node));
    // A route to the address's own subnet shows that it is meant to be routed as it is.
    let is_meant = failing.steps.last().is_some_and(|step| {
        let subnet = scene.map.gateways(step.left.destination).first().map(|port| port.net.prefix_len());
        step.route.as_ref().zip(subnet).is_some_and(|(route, length)| route.length() >= length)
    });
    let is_routing =
        !is_meant && failing.drop().is_none_or(|drop| matches!(drop.why.stage(), Stage::Route | Stage::Neighbor));
    let is_unread = journey
        .steps()
        .flat_map(|step| &step.unknown)
        .any(|it| it.stage == Stage::Filter && scene.map.is_router(&it.node));
    let needs_it = is_for_a_router || (is_routing && (is_reply || !scene.map.has_home(course.packet.destination)));
    let may_be = scene.symptom.complaint == Complaint::None && is_unread && needs_it;
    if may_be {
        scene.gap(
            None,
            "The routes do not carry this as it is. Address translation may, and it could not be read.".to_owned(),
            None,
        );
    }
    may_be
}
