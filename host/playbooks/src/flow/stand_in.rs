//! What the one packet that stands for a flow does not show: other protocols, later packets, and a second fault.

use linesman_core::location::{Direction, Stage};
use linesman_core::symptom::Complaint;

use super::Study;
use crate::cause::Cause;
use crate::explain;
use crate::journey::{Course, Exchange, Journey, fetch, follow, travel};
use crate::measure::{Delivery, Probe, Shot, connections};
use crate::model::{Depth, Packet, Position, Why};
use crate::routing;
use crate::scene::{Scene, distinct};
use crate::tables::{Field, Hook, Span};

/// Each port costs nothing but time, and a firewall may name thousands.
const MAX_PORTS: usize = 8;
const USUAL_PORT: u16 = 443;

async fn listening(scene: &mut Scene<'_>, study: &Study<'_>) -> Vec<u16> {
    let Some(server) = &study.flow.to.port else { return Vec::new() };
    let sockets = fetch(scene, "to see which services it has", |it| it.tables.sockets(&server.node)).await;
    distinct(sockets.iter().filter(|it| it.protocol == "tcp" && it.serves(server.address())).map(|it| it.port))
}

fn over_tcp(Study { course, .. }: &Study<'_>, port: u16) -> Course {
    Course {
        packet: Packet::tcp(course.packet.source, course.packet.destination, port),
        depth: Depth::Rules,
        ..course.clone()
    }
}

/// With no protocol named, a host that only ignores pings is neither shown to be at fault nor to be well.
pub(super) async fn stops_only_pings(scene: &mut Scene<'_>, study: &Study<'_>) -> bool {
    let failing = study.journey.branches().find(|(branch, _)| branch.fails(&scene.map));
    let Some(drop) = failing
        .and_then(|(branch, _)| branch.drop())
        .filter(|drop| study.flow.protocol.is_none() && study.flow.to.is_on(&drop.node))
    else {
        return false;
    };
    if !matches!(drop.why, Why::Rule(..) | Why::IgnoresPing(_)) || drop.packet.kind != study.course.packet.kind {
        return false;
    }
    for port in listening(scene, study).await.into_iter().take(MAX_PORTS) {
        if travel(scene, &over_tcp(study, port)).await.works(&scene.map) {
            let summary = format!(
                "{} does not answer pings, and lets TCP port {port} in. The question does not say which traffic fails.",
                drop.node
            );
            scene.gap(
                Some(&drop.node),
                summary,
                Some("Ask again with the TCP/UDP port, or say that it is ping that fails.".to_owned()),
            );
            return true;
        }
    }
    false
}

/// Pings pass. A port that one equal path lets through and another drops is a fault, whatever the policy was meant to be.
pub(super) async fn examine_other_traffic(scene: &mut Scene<'_>, study: &Study<'_>) -> Vec<Cause> {
    let Study { journey, trial, flow, .. } = study;
    let mut named = Vec::new();
    for node in journey.nodes() {
        let rules = fetch(scene, "to see which TCP/UDP ports it filters", |it| {
            it.tables.filters(&node, flow.to.address.is_ipv6())
        })
        .await;
        let tests = rules.rules().flat_map(|rule| &rule.tests).filter(|test| test.field == Field::DestinationPort);
        named.extend(tests.flat_map(|test| &test.items).filter_map(|item| match item {
            Span::Numbers(ports) => u16::try_from(*ports.start()).ok(),
            _ => None,
        }));
    }
    if !journey.has_equal_paths() && (named.is_empty() || scene.symptom.complaint == Complaint::None) {
        return Vec::new();
    }
    let served = listening(scene, study).await;
    let is_filtered = |exchange: &Exchange| {
        exchange.branches().any(|(it, _)| it.drop().is_some_and(|drop| matches!(drop.why, Why::Rule(..))))
    };
    for port in distinct(served.iter().copied().chain([USUAL_PORT]).chain(named)).into_iter().take(MAX_PORTS) {
        let course = over_tcp(study, port);
        let (exchanges, passing): (Vec<Exchange>, Vec<Exchange>) =
            travel(scene, &course).await.exchanges.into_iter().partition(is_filtered);
        let drop = exchanges.iter().flat_map(Exchange::branches).find_map(|(branch, _)| branch.drop());
        let is_busy = drop.is_some_and(
            |it| matches!(&it.why, Why::Rule(rule, _) if rule.is_aimed() && rule.fact.integer("packets") != Some(0)),
        );
        let is_served = served.contains(&port)
            || (flow.to.port.is_none()
                && drop
                    .is_some_and(|it| matches!(&it.why, Why::Rule(rule, _) if rule.fact.integer("packets") > Some(0))));
        if exchanges.is_empty()
            || (passing.is_empty() && !(is_busy && is_served && scene.symptom.complaint != Complaint::None))
        {
            continue;
        }
        let causes = explain::failures(scene, &course, &Journey { exchanges }).await;
        if passing.is_empty() {
            let summary = format!(
                "TCP port {port} of {} is filtered, and the question does not say which traffic fails.",
                flow.to.name()
            );
            scene.gap(None, summary, Some("Ask again with the TCP/UDP port.".to_owned()));
            scene.asides.extend(causes);
            continue;
        }
        let shot = trial
            .small
            .as_ref()
            .filter(|_| served.contains(&port))
            .map(|small| Shot { port: Some(port), ..small.shot.clone() });
        let tried = match shot.zip(trial.sender.as_ref()) {
            Some((shot, sender)) => connections(scene, shot, sender, "to try each of the equal paths").await,
            None => None,
        };
        let agrees = tried.as_ref().is_some_and(|it| matches!(it.delivery, Delivery::Some | Delivery::None));
        let only_there = |cause: Cause| Cause {
            summary: format!("{} The other equal path lets it through.", cause.summary),
            ..cause
        };
        let shown = tried.filter(|_| agrees).and_then(|it| it.observed());
        return causes.into_iter().map(|cause| only_there(cause).shown_by(shown.clone()).measured_if(agrees)).collect();
    }
    Vec::new()
}

/// A probe shows only that a connection is answered, so it cannot refute a drop of what the client sends next.
pub(super) async fn examine_after_handshake(scene: &mut Scene<'_>, study: &Study<'_>) -> Vec<Cause> {
    let Study { flow, trial, course, journey } = study;
    let (exchanges, others): (Vec<Exchange>, Vec<Exchange>) =
        journey.exchanges.iter().cloned().partition(|it| it.later.is_some());
    let may_pass = others.iter().any(Exchange::gets_through) && scene.symptom.complaint == Complaint::None;
    if exchanges.is_empty() || may_pass || !trial.own(flow).is_some_and(Probe::is_clean) {
        return Vec::new();
    }
    let causes = explain::failures(scene, course, &Journey { exchanges }).await;
    let said = "The first packet and its answer pass, so a connection test succeeds, and the data does not.";
    causes.into_iter().map(|cause| Cause { summary: format!("{} {said}", cause.summary), ..cause }).collect()
}

/// With no route there, no reply can be followed. The routes back can be, and may hold a second fault.
pub(super) async fn examine_way_back(
    scene: &mut Scene<'_>,
    Study { flow, .. }: &Study<'_>,
    first: &[Cause],
) -> Vec<Cause> {
    let homes = flow.to.homes(&scene.map);
    let Some((home, source)) = homes.first().zip(flow.from.homes(&scene.map).pop()) else { return Vec::new() };
    let course = Course::new(Position::sender(home), flow.packet().reply(), Depth::Routes);
    let mut causes = Vec::new();
    if let Some(branch) = follow(scene, &course).await.iter().find(|branch| branch.fails(&scene.map)) {
        causes = crate::cause::all_shown_by(routing::explain(scene, branch).await, explain::observed(scene, branch));
    }
    causes.retain(|cause| cause.stage != Some(Stage::Route) || !cause.may_be_intended());
    // Behind address translation, nobody is meant to have a route back.
    for link in scene
        .map
        .shortest_links(&source, &homes)
        .iter()
        .filter(|_| causes.iter().any(Cause::may_be_intended))
        .collect::<Vec<_>>()
    {
        let rules =
            fetch(scene, "to see whether it translates", |it| it.tables.filters(&link.near.node, it.map.ipv6)).await;
        if rules.translator(Hook::Postrouting).is_some() || (!rules.is_whole() && scene.map.is_router(&link.near.node))
        {
            causes.retain(|cause| !cause.may_be_intended());
        }
    }
    let like_first = |cause: Cause| {
        let grounds = first.iter().find(|it| it.node == cause.node).map(|it| it.grounds);
        let cause = cause.measured_if(grounds.is_some_and(|it| it.measured));
        Cause { direction: Some(Direction::Reverse), ..cause.doubted_if(grounds.is_none_or(|it| it.doubted)) }
    };
    causes.into_iter().filter(|cause| !cause.grounds.unlikely).map(like_first).collect()
}
