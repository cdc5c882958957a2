//! Full-size packets: ends that disagree on the MTU, and senders that are never told of a smaller one.

use linesman_core::FaultKind;
use linesman_core::location::{Direction, Stage};
use linesman_core::symptom::Complaint;

use super::{failures, rule_cause, shown};
use crate::cause::{Blame, Cause, End};
use crate::fix;
use crate::journey::{Branch, Course, Exchange, Journey, fetch, follow};
use crate::map::{Link, Side};
use crate::model::{Drop, Kind, Packet, Position, Step, Turn, Why};
use crate::scene::{Scene, distinct};

/// Follows full-size packets of a connection that works, each way, as a sender would that heeds what it is told.
pub async fn examine_large(scene: &mut Scene<'_>, course: &Course, journey: &Journey, is_tried: bool) -> Vec<Cause> {
    let mut causes = Vec::new();
    let working = journey.exchanges.iter().filter(|exchange| exchange.gets_through());
    let mut memories = Vec::new();
    for exchange in working {
        let Some((start, reply)) = exchange.request.turn_round().filter(|_| !memories.contains(&exchange.memory()))
        else {
            continue;
        };
        memories.push(exchange.memory());
        let mut size = scene.settings.full_size;
        // Each end of a TCP connection tells the other the most that it can take.
        if course.packet.kind == Kind::Tcp {
            for (_, side) in exchange
                .branches()
                .filter_map(|(it, _)| it.steps.first())
                .filter_map(|it| it.at.interface.is_none().then_some(()).zip(it.out()))
            {
                let port = fetch(scene, "to see its MTU", |it| it.tables.interface(&side.node, &side.interface)).await;
                size = size.min(port.and_then(|port| port.mtu).unwrap_or(size));
            }
        }
        let onward = Packet { turn: Turn::Later, size, ..course.packet };
        for (starts, packet, direction) in [
            (course.starts.clone(), onward, Direction::Forward),
            (vec![start], Packet { size, ..reply }, Direction::Reverse),
        ] {
            let found =
                follow_large(scene, Course { starts, packet, memory: exchange.memory(), ..course.clone() }, is_tried)
                    .await;
            causes.extend(found.into_iter().map(|cause| Cause { direction: Some(direction), ..cause }));
        }
    }
    causes
}

async fn follow_large(scene: &mut Scene<'_>, mut course: Course, is_tried: bool) -> Vec<Cause> {
    loop {
        let (mut narrowest, mut causes) = (course.packet.size, Vec::new());
        for branch in follow(scene, &course).await {
            match branch.drop().map(|drop| &drop.why) {
                Some(Why::TooBig(mtu, _)) => {
                    narrowest = narrowest.min(*mtu);
                    causes.extend(examine_telling(scene, &course, &branch).await);
                }
                // Software fragments an outer packet that is too big, which a large probe that passes has shown.
                Some(Why::Underlay(carriage)) if !is_tried => {
                    let outer = Box::pin(follow_large(scene, carriage.course.clone(), false)).await;
                    causes.extend(if outer.is_empty() {
                        super::tunnels::examine_narrow_underlay(scene, carriage).await
                    } else {
                        outer
                    });
                }
                Some(Why::Oversize(link, _)) => causes.extend(examine_mtu(scene, link).await),
                Some(Why::Rule(rule, _)) if rule.tests(crate::tables::Field::LongerThan) => {
                    causes.push(rule_cause(rule, &course.packet))
                }
                _ => {}
            }
        }
        if !causes.is_empty() || narrowest == course.packet.size {
            return causes;
        }
        course.packet.size = narrowest;
    }
}

/// A narrow link does no harm as long as the sender is told of it.
async fn examine_telling(scene: &mut Scene<'_>, course: &Course, branch: &Branch) -> Vec<Cause> {
    let Some((last, drop)) = branch.steps.last().zip(branch.drop()) else { return Vec::new() };
    let into = last.at.interface.clone().map(|interface| Side { node: drop.node.clone(), interface });
    let Some(reporter) = into.and_then(|side| scene.map.port_in_any_vrf(&side).cloned()) else { return Vec::new() };
    let packet = Packet::new(Kind::TooBig, reporter.address(), last.arrived.source);
    let telling = Course { starts: vec![Position::sending_from(&reporter)], packet, ..course.clone() };
    let exchanges =
        follow(scene, &telling).await.into_iter().map(|request| Exchange { request, reply: None, later: None });
    let journey = Journey { exchanges: exchanges.collect() };
    if !journey.branches().any(|(branch, _)| branch.drop().is_some()) {
        scene.note(shown(drop));
        admit_unread_end(scene, last, drop);
        return Vec::new();
    }
    let unheard = format!("Senders never learn of the smaller MTU on {}.", drop.node);
    let causes = failures(scene, &telling, &journey).await.into_iter();
    let mut causes: Vec<Cause> =
        causes.map(|it| Cause { summary: format!("{} {unheard}", it.summary), ..it.shown_by(shown(drop)) }).collect();
    // A link that is narrow at one end only was not planned so.
    if let Some(link) = last.out().and_then(|out| scene.map.link_at(&out)) {
        causes.extend(examine_mtu(scene, &link).await);
    }
    causes
}

/// The far end of a narrow link may send what the near end cannot take, and no sender is told of that.
fn admit_unread_end(scene: &mut Scene<'_>, step: &Step, drop: &Drop) {
    let far = step.exit.as_ref().and_then(|exit| exit.gateway).filter(|it| scene.map.owners_in_any_vrf(*it).is_empty());
    if let (Some(far), Some(near), Why::TooBig(mtu, _)) = (far, step.out(), &drop.why)
        && scene.symptom.complaint != Complaint::None
    {
        let summary = format!(
            "{near} has the MTU {mtu}, and that of its next hop, {far}, could not be read. If it is larger, full-size \
             packets from there are lost."
        );
        scene.gap(Some(&near.node), summary, Some(format!("Compare the MTU of {near} with that of {far}.")));
    }
}

/// Compares the MTUs of each cable's ends. The two nodes' other links say which is the odd one.
pub async fn examine_mtu(scene: &mut Scene<'_>, link: &Link) -> Vec<Cause> {
    for cable in distinct([link.clone()].into_iter().chain(scene.map.cables_under(link))) {
        let (Some(near), Some(far)) = (scene.interface(&cable.near).await, scene.interface(&cable.far).await) else {
            continue;
        };
        let Some((first, second)) = near.integer("mtu").zip(far.integer("mtu")).filter(|(a, b)| a != b) else {
            continue;
        };
        let mut witnesses = Vec::new();
        for side in [&cable.near, &cable.far] {
            let others = scene.read(&side.node, "interfaces", "to compare MTUs").await.facts();
            let comparable =
                others.iter().filter(|other| !other.is("name", &side.interface) && !other.is("type", "bridge"));
            witnesses.extend(comparable.filter_map(|other| other.integer("mtu")));
        }
        let usual = i64::from(scene.settings.full_size);
        let blame = match End::odd_one(&first, &second, &witnesses) {
            Some(end) if end.of(first, second) < usual && end.of(second, first) == usual => {
                Blame::Sure(end, format!("The other links use {usual}."))
            }
            Some(end) => Blame::Likely(end, format!("The other links use {}.", end.of(second, first))),
            None => Blame::Either,
        };
        // Where a link is narrow by design, the end that was put back to the usual size is the changed one.
        let is_planned = |mtu: i64| [1400, 1420, 1436, 1450, 1476, 1480, 1492].contains(&mtu);
        let blame =
            if is_planned(first.min(second)) && matches!(blame, Blame::Sure(..)) { Blame::Either } else { blame };
        let summary = format!("{} has the MTU {first}, and {} has {second}.", cable.near, cable.far);
        let cause =
            Cause::new(&cable.near.node, FaultKind::MtuMismatch, summary, format!("Give {cable} the same MTU."))
                .fixed_by(fix::set_mtu(&cable.near.interface, second))
                .fixed_on(&cable.far.node, fix::set_mtu(&cable.far.interface, first));
        let shown = [(&near, &cable.near, first), (&far, &cable.far, second)]
            .map(|(fact, side, mtu)| fact.shows(&["mtu"], format!("{side} has the MTU {mtu}.")));
        return cause.at(Stage::Mtu).shown_by(shown.into_iter().flatten()).across(&cable, blame);
    }
    Vec::new()
}
