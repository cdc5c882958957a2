//! What makes a segment lose frames although a way across it is free: a LAG whose ends disagree, and a MAC that moves.

use linesman_core::FaultKind;
use linesman_core::location::Stage;

use crate::cause::{Blame, Cause};
use crate::journey::{Journey, fetch};
use crate::map::Side;
use crate::measure::Shot;
use crate::model::Leg;
use crate::scene::{Ask, Scene, distinct};
use crate::tables::{LagMember, Station};

/// A MAC may move once because its host did. It must move back, too.
const MOVES: usize = 2;

fn switches_on(journey: &Journey) -> Vec<String> {
    let legs = journey.steps().flat_map(|step| &step.legs);
    distinct(legs.filter_map(|leg| {
        if let Leg::Bridge { into, vlan: Some(_), .. } = leg { Some(into.node.clone()) } else { None }
    }))
}

/// A port that sends its LAG's frames to one that does not take them. Which flows it hits depends on the hash.
pub async fn examine_lags(scene: &mut Scene<'_>, journey: &Journey) -> Vec<Cause> {
    let members = async |scene: &mut Scene<'_>, node: &str| {
        fetch(scene, "to see its LAGs", |it| it.tables.lag_members(node)).await
    };
    let legs = journey.steps().flat_map(|step| &step.legs);
    let cables =
        legs.filter_map(
            |leg| if let Leg::Cable(cable) = leg { Some([cable.near.clone(), cable.far.clone()]) } else { None },
        );
    let ends: Vec<Side> = distinct(cables.flatten().filter(|_| !switches_on(journey).is_empty()));
    for end in &ends {
        let own = members(scene, &end.node).await;
        let Some(lag) = own.iter().find(|it| end.is_at_port(&it.interface)).map(|it| &it.lag) else { continue };
        for sender in own.iter().filter(|it| it.lag == *lag && it.is_bundled) {
            let side = Side::new(&end.node, &sender.interface);
            let Some(far) = scene.map.across(&side) else { continue };
            let theirs = members(scene, &far.node).await;
            let taker: Option<&LagMember> = theirs.iter().find(|it| far.is_at_port(&it.interface));
            if !theirs.is_whole() || taker.is_some_and(|it| it.is_bundled) {
                continue;
            }
            let state = taker.map_or("in no LAG".to_owned(), |it| it.fact.word("state"));
            let summary =
                format!("{side} sends frames for its LAG {lag}, and {far}, at the other end of its cable, is {state}.");
            let cause = Cause::of_port(
                &far,
                FaultKind::LagMemberSuspended,
                summary,
                format!("Give {side} and {far} the same LAG and LACP settings."),
            );
            let shown = [sender].into_iter().chain(taker).filter_map(|it| {
                it.fact.shows(
                    &["state", "interface"],
                    format!("{} {} is {} in {}.", it.fact.node, it.interface, it.fact.word("state"), it.lag),
                )
            });
            return cause.at(Stage::Port).shown_by(shown).shared_across(&side, Blame::Either);
        }
    }
    Vec::new()
}

/// Reads the MAC tables of the switches on the way several times, and sends the probe again in between.
pub async fn examine_moves(scene: &mut Scene<'_>, journey: &Journey, shot: &Shot) -> Vec<Cause> {
    let (reason, switches) = ("to see whether a MAC moves between its ports", switches_on(journey));
    let mut samples: Vec<Station> = Vec::new();
    for round in 0..if switches.is_empty() { 0 } else { 2 * MOVES } {
        if round % 2 == 0 {
            scene.ask(Shot { pace: crate::measure::Pace::Few, ..shot.clone() }.ask(scene).afresh(), reason).await;
        } else {
            scene.bench.pause(scene.settings.sample_gap()).await;
        }
        for switch in &switches {
            let asks = fetch(scene, reason, |it| it.tables.station_asks(switch)).await;
            scene.ask_all(asks.into_iter().map(Ask::afresh).collect(), reason).await;
            samples.extend(fetch(scene, reason, |it| it.tables.stations(switch)).await);
        }
    }
    let mut causes = Vec::new();
    let sides = distinct(journey.links().into_iter().flat_map(|link| [link.near, link.far]));
    for side in &sides {
        let Some(mac) = scene.interface(side).await.and_then(|it| it.text("mac").map(str::to_owned)) else { continue };
        for switch in &switches {
            let lags = fetch(scene, reason, |it| it.tables.lag_members(switch)).await;
            let port = |it: &Station| {
                lags.iter()
                    .find(|member| member.interface == it.interface)
                    .map_or(it.interface.clone(), |member| member.lag.clone())
            };
            let own: Vec<&Station> = samples.iter().filter(|it| it.mac == mac && it.fact.node == *switch).collect();
            let mut seen: Vec<&Station> =
                own.iter().copied().filter(|it| it.fact.integer("vlan") == own[0].fact.integer("vlan")).collect();
            seen.dedup_by_key(|it| port(it));
            if seen.len() > MOVES {
                let summary = format!(
                    "The MAC {mac} of {side} keeps moving between {} and {} on {switch}.",
                    port(seen[0]),
                    port(seen[1])
                );
                let next = "Look behind both ports for a loop, or for a second device with that MAC.".to_owned();
                let shown = seen.iter().filter_map(|it| {
                    it.fact.shows(&["interface", "port_number"], format!("{switch} had {mac} on {}.", it.interface))
                });
                causes.push(
                    Cause::new(switch, FaultKind::MacFlapping, summary, next)
                        .at(Stage::Port)
                        .shown_by(shown)
                        .doubted_if(true),
                );
            }
        }
    }
    causes
}
