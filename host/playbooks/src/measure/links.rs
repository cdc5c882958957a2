//! Finding the link that loses packets, by probing each one on its own.

use linesman_core::FaultKind;
use linesman_core::location::Stage;

use super::probe::probe_all;
use super::trial::{pings, predict};
use super::{Delivery, Pace, Probe, Shot};
use crate::cause::{Blame, Cause, all_shown_by};
use crate::explain::{self, duplicate_macs, examine_links, examine_mtu, examine_silence, shapers_on};
use crate::journey::{Course, travel};
use crate::map::{Link, Port};
use crate::model::{Depth, Position, Why};
use crate::scene::Scene;

/// Probes each link, all at once, and explains those that lose packets.
pub async fn probe_links(scene: &mut Scene<'_>, links: &[Link], size: Option<u32>, pace: Pace) -> Vec<Cause> {
    let mut shots = Vec::new();
    for link in links {
        shots.extend(
            shot_across(scene, link).await.map(|(link, sender, shot)| (link, sender, Shot { size, pace, ..shot })),
        );
    }
    let reason = "to find which link loses packets";
    probe_all(scene, shots.iter().map(|(.., shot)| shot.clone()).collect(), reason).await;
    let (mut causes, mut clean) = (Vec::new(), Vec::new());
    for (link, sender, shot) in shots {
        match pings(scene, shot, &sender, reason).await {
            Some(probe) if probe.is_clean() => clean.extend(probe.observed()),
            Some(probe) => {
                causes.extend(all_shown_by(explain_link(scene, &link, &sender, &probe).await, probe.observed()))
            }
            None => {}
        }
    }
    if links.len() > 1 && (pace == Pace::Long || !causes.is_empty()) {
        let which = if causes.is_empty() { "any one link" } else { "the other links" };
        scene.rule_out(format!("Loss on {which} of those examined"), clean.into_iter().take(4));
    }
    causes
}

/// Why a link carries no packets, if it does not; and the probe that shows that it does.
pub async fn examine_carriage(scene: &mut Scene<'_>, link: &Link) -> (Vec<Cause>, Option<Probe>) {
    let links = std::slice::from_ref(link);
    let mut causes = examine_links(scene, links).await;
    if causes.is_empty() {
        causes = probe_links(scene, links, None, Pace::Usual).await;
    }
    let shot = shot_across(scene, link).await.filter(|_| causes.is_empty());
    let probe = shot.and_then(|(.., shot)| shot.result(scene.tables.reading(&shot.ask(scene))?));
    (causes, probe.filter(Probe::is_clean))
}

/// The same probe from whichever end the link is seen, so that it is sent once. A host is the better target.
async fn shot_across(scene: &Scene<'_>, link: &Link) -> Option<(Link, Port, Shot)> {
    let mut ways = [link.clone(), link.reversed()];
    ways.sort_by_key(|way| (scene.map.is_router(&way.far.node), way.near.clone()));
    for link in ways {
        if let (Some(near), Some(far)) = (scene.map.port_at(&link.near), scene.map.port_at(&link.far))
            && near.meets(far)
            && scene.offers(&near.node, "ping").await
        {
            return Some((link, near.clone(), Shot::ping(&near.node, None, far.address())));
        }
    }
    None
}

async fn explain_link(scene: &mut Scene<'_>, link: &Link, sender: &Port, probe: &Probe) -> Vec<Cause> {
    if probe.shot.size.is_some() {
        let mismatch = examine_mtu(scene, link).await;
        if !mismatch.is_empty() || probe.delivery == Delivery::TooBig {
            return mismatch;
        }
    }
    if probe.delivery == Delivery::None {
        // Only now does the neighbour table show whether the far end was heard.
        scene
            .ask(
                crate::scene::Ask::new(&sender.node, linesman_core::Operation::new("arp")).afresh(),
                "to see whether its neighbour answers ARP",
            )
            .await;
        let course = Course::new(Position::sender(&sender.node), probe.shot.packet(sender.address()), Depth::All);
        let journey = travel(scene, &course).await;
        match journey.branches().find_map(|(branch, _)| branch.drop()) {
            // A neighbour that ignores pings is common, and no fault of the link.
            Some(drop)
                if matches!(drop.why, Why::Rule(..) | Why::IgnoresPing(_))
                    && drop.packet.kind == course.packet.kind =>
            {
                return Vec::new();
            }
            Some(_) => return explain::failures(scene, &course, &journey).await,
            None if probe.shot.size.is_none() => {
                let is_known = journey.steps().all(|step| step.unknown.is_empty());
                return examine_silence(scene, link, is_known).await;
            }
            None => {}
        }
    }
    let mut causes = shapers_on(scene, std::slice::from_ref(link), Some(&probe.shot)).await;
    if causes.is_empty() {
        causes = duplicate_macs(scene, link).await;
    }
    let is_by_rule = predict(scene, &probe.shot, sender.address()).await.steps().any(|step| !step.hazards.is_empty());
    if !causes.is_empty() || is_by_rule {
        return causes;
    }
    let cause = if probe.delivery == Delivery::None {
        let summary = format!("The link between {link} drops full-size packets, though both ends allow them.");
        Cause::new(
            &link.near.node,
            FaultKind::MtuMismatch,
            summary,
            format!("Check the MTU of whatever lies between {link}."),
        )
    } else {
        let summary = format!("The link between {link} loses packets: {}% of probes across it.", probe.loss_percent());
        let next =
            format!("Check the cable, optics and anything between {link}; move traffic off the link if you can.");
        Cause::new(&link.near.node, FaultKind::LinkLoss, summary, next)
    };
    let addresses = [&link.near, &link.far].map(|side| scene.map.port_at(side).and_then(Port::observed));
    cause.at(Stage::Link).shown_by(addresses.into_iter().flatten()).across(link, Blame::Either)
}
