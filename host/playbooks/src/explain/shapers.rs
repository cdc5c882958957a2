//! Shapers and queues that hold traffic back or drop it.

use linesman_core::location::Stage;
use linesman_core::{FaultKind, Operation};

use crate::cause::Cause;
use crate::map::{Link, Side};
use crate::measure::Shot;
use crate::reading::Fact;
use crate::scene::{Ask, Scene, distinct};

/// Shapers that are slow, or that drop the packets of `failed` when it is sent again.
pub async fn shapers_on(scene: &mut Scene<'_>, links: &[Link], failed: Option<&Shot>) -> Vec<Cause> {
    let cables = links.iter().flat_map(|link| [link.clone()].into_iter().chain(scene.map.cables_under(link)));
    let sides: Vec<Side> = distinct(cables.flat_map(|cable| [cable.near, cable.far]));
    let nodes = distinct(sides.iter().map(|side| side.node.clone()));
    let readings = scene.read_all(&nodes, "shapers", "to see whether it limits the rate").await;
    let on_path =
        |shaper: &Fact| sides.iter().any(|side| side.node == shaper.node && shaper.is("interface", &side.interface));
    let shapers: Vec<Fact> = readings.iter().flat_map(|reading| reading.facts()).filter(on_path).collect();

    let mut causes = Vec::new();
    for shaper in shapers {
        causes.extend(examine_shaper(scene, shaper, failed).await);
    }
    causes
}

async fn examine_shaper(scene: &mut Scene<'_>, queue: Fact, failed: Option<&Shot>) -> Option<Cause> {
    let (node, interface) = (&queue.node, queue.word("interface"));
    let busy =
        ["drops", "overlimits"].into_iter().find(|counter| queue.integer(counter).is_some_and(|count| count > 0));
    let mut shaper = queue.clone();
    if queue.integer("rate_bps").is_none() && busy.is_some() {
        // Some platforms list the rates of classes only for one interface at a time.
        let ask = Ask::new(node, Operation::new("shapers").with("interface", interface.as_str()));
        let classes = scene.ask(ask, "to see the rates of its classes").await.facts();
        let in_use = |class: &Fact| {
            class.integer("rate_bps").is_some() && busy.and_then(|counter| class.integer(counter)) > Some(0)
        };
        shaper = classes.into_iter().find(in_use).unwrap_or(shaper);
    }
    let rate = shaper.integer("rate_bps");
    let slow = rate.is_some_and(|rate| rate < scene.settings.slow_bits_per_second);
    let mut holding = None;
    if let (Some(shot), Some(counter)) = (failed, busy.filter(|counter| slow || *counter == "drops")) {
        scene.ask(shot.ask(scene).afresh(), "to load the shaper between two readings").await;
        let again =
            scene.ask(Ask::new(node, Operation::new("shapers")).afresh(), "to see whether its drops rise").await;
        let same = |after: &Fact| after.is("interface", &interface) && after.text("type") == queue.text("type");
        let after =
            again.facts().into_iter().find(same).filter(|after| after.integer(counter) > queue.integer(counter));
        let verb = if counter == "drops" { "dropped" } else { "held back" };
        let statement = format!("The queue on {node} {interface} {verb} more while the probe ran.");
        holding = after.and_then(|after| queue.rose_to(&after, counter, statement));
    }
    if !slow && holding.is_none() {
        return None;
    }
    let limit = rate.map(|rate| format!(" to {}", bit_rate(rate))).unwrap_or_default();
    let and_full = if holding.is_some() { ", and it is full" } else { "" };
    let summary = format!("A shaper on {node} {interface} limits the traffic{limit}{and_full}.");
    let next = format!("Raise or remove the limit on {node} {interface}, if it is not meant to be there.");
    let sure = slow && holding.is_some();
    let shown = shaper.shows(&["rate_bps", "type"], format!("{node} {interface} is shaped{limit}."));
    Some(
        Cause::new(node, FaultKind::RateLimit, summary, next)
            .at(Stage::Link)
            .on(&interface)
            .shown_by(shown)
            .shown_by(holding)
            .doubted_if(!sure),
    )
}

pub fn bit_rate(bits: i64) -> String {
    match bits {
        1_000_000.. if bits % 100_000 == 0 => format!("{} Mbit/s", bits as f64 / 1e6),
        1000.. => format!("{} kbit/s", bits / 1000),
        _ => format!("{bits} bit/s"),
    }
}
