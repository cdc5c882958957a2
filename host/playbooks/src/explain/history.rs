//! Faults that are not there when one looks: links that flapped, and sessions that keep resetting.

use linesman_core::FaultKind;
use linesman_core::location::Stage;

use super::link::carrier_count;
use crate::cause::{Blame, Cause};
use crate::map::Link;
use crate::routing::resetting_sessions;
use crate::scene::{Scene, distinct};

/// Such traces outlast their faults, so they are looked for only when a symptom came and went.
pub async fn examine_history(scene: &mut Scene<'_>, links: &[Link]) -> Vec<Cause> {
    let mut causes = Vec::new();
    for cable in distinct(links.iter().flat_map(|link| scene.map.cables_under(link))) {
        causes.extend(past_flaps(scene, &cable).await);
    }
    let ends = links.iter().flat_map(|link| [link.near.node.clone(), link.far.node.clone()]);
    let routers = distinct(ends.filter(|node| scene.map.is_router(node)));
    if causes.is_empty() {
        causes = resetting_sessions(scene, &routers, |peer| routers.iter().any(|router| router == peer)).await;
    }
    causes
}

pub async fn past_flaps(scene: &mut Scene<'_>, cable: &Link) -> Vec<Cause> {
    let ends = [scene.interface(&cable.near).await, scene.interface(&cable.far).await];
    let changes = ends.iter().flatten().filter_map(|end| end.integer("carrier_changes")).max().unwrap_or(0);
    if changes < scene.settings.carrier_changes {
        return Vec::new();
    }
    let summary =
        format!("The link between {cable} went down and came back ({changes} carrier changes). It is steady now.");
    let next = format!(
        "Match the logs of {} and {} with the time of the trouble; if they agree, check the cable and optics.",
        cable.near.node, cable.far.node
    );
    let cause = Cause::new(&cable.near.node, FaultKind::LinkFlapping, summary, next)
        .shown_by(ends.iter().flatten().filter_map(carrier_count));
    let side = if scene.map.is_router(&cable.near.node) { &cable.near } else { &cable.far };
    let log = scene.read(&side.node, "logs", "to see when the link went down").await;
    let last =
        log.facts().into_iter().rfind(|entry| entry.is("event", "link-down") && entry.is("interface", &side.interface));
    let cause = cause.shown_by(
        last.and_then(|entry| entry.shows(&["time"], format!("{side} last went down at {}.", entry.word("time")))),
    );
    cause.at(Stage::Port).across(cable, Blame::Either)
}
