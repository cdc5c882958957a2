//! The queues on the way: which class a packet falls into, how fast that is served, and whether it is full.

use linesman_core::location::Stage;
use linesman_core::{FaultKind, Operation};

use super::policers;
use crate::cause::Cause;
use crate::explain::bit_rate;
use crate::journey::Journey;
use crate::map::Side;
use crate::reading::Fact;
use crate::scene::{Ask, Scene, distinct};

/// A port that the flow leaves by, and the last rule before it that set its DSCP.
#[derive(PartialEq)]
struct Exit {
    side: Side,
    marked_by: Option<Fact>,
}

pub async fn examine(scene: &mut Scene<'_>, journey: &Journey) -> Vec<Cause> {
    let exits = exits_of(scene, journey);
    let nodes = distinct(exits.iter().map(|exit| exit.side.node.clone()));
    let before = scene.read_all(&nodes, "shapers", "to see its queues").await;
    let is_there = |queue: &Fact, side: &Side| queue.node == side.node && queue.is("interface", &side.interface);
    let mut queues = Vec::from_iter(before.iter().flat_map(|reading| reading.facts()));
    queues.retain(|queue| exits.iter().any(|exit| is_there(queue, &exit.side)));
    let mut causes = Vec::new();
    for exit in &exits {
        for queue in queues.iter().filter(|queue| is_there(queue, &exit.side)) {
            causes.extend(examine_settings(scene, queue, exit).await);
        }
    }
    if causes.is_empty() {
        causes = congestion(scene, &queues).await;
    }
    for rule in
        distinct(exits.iter().filter_map(|exit| exit.marked_by.as_ref())).into_iter().filter(|_| causes.is_empty())
    {
        scene.asides.push(rewritten(rule, "No queue that was read serves it slowly."));
    }
    if !nodes.is_empty() {
        scene.looked_at(format!("the queues, shapers and policers of {}", crate::scene::listed(&nodes)));
    }
    causes
}

/// Data may go either way, so both ends of every cable count.
fn exits_of(scene: &Scene<'_>, journey: &Journey) -> Vec<Exit> {
    let mut exits = Vec::new();
    for (branch, _) in journey.branches() {
        let mut marked_by = None;
        for step in &branch.steps {
            // The model lists a rule that alters a packet among those that it cannot judge.
            let rules = step.unknown.iter().filter_map(|unknown| unknown.rule.as_ref());
            marked_by = { rules }.rfind(|rule| rule.values.contains_key("set_dscp")).cloned().or(marked_by);
            let cables = step.link().map(|link| scene.map.cables_under(&link)).unwrap_or_default();
            let sides = step.out().into_iter().chain(cables.into_iter().map(|cable| cable.near));
            exits.extend(sides.map(|side| Exit { side, marked_by: marked_by.clone() }));
        }
    }
    for side in journey.links().into_iter().flat_map(|link| [link.near, link.far]) {
        exits.extend(exits.iter().all(|exit| exit.side != side).then_some(Exit { side, marked_by: None }));
    }
    distinct(exits)
}

async fn examine_settings(scene: &mut Scene<'_>, queue: &Fact, Exit { side, marked_by }: &Exit) -> Vec<Cause> {
    let at = |kind, summary: String, row: &Fact, value| {
        let next = format!("Review the queue on {side}, if it is not meant to be so.");
        let cause = Cause::new(&side.node, kind, summary.clone(), next).at(Stage::Link).on(&side.interface);
        cause.shown_by(row.shows(&[value, "rate_bps"], summary))
    };
    let slow = scene.settings.slow_bits_per_second;
    let slow_rate = |row: &Fact| row.integer("ceiling_bps").or(row.integer("rate_bps")).filter(|rate| *rate < slow);
    let shaped = |row: &Fact, rate| {
        at(
            FaultKind::RateLimit,
            format!("A shaper on {side} limits the traffic to {}.", bit_rate(rate)),
            row,
            "ceiling_bps",
        )
    };
    let mut causes = Vec::from_iter(slow_rate(queue).map(|rate| shaped(queue, rate)));
    if let Some(delay) = queue.text("delay").filter(|it| milliseconds(it) >= Some(f64::from(scene.settings.jitter_ms)))
    {
        causes.push(at(
            FaultKind::LinkDelay,
            format!("The queue on {side} holds each packet for {delay}."),
            queue,
            "delay",
        ));
    }
    let has_classes = queue.text("default_class").is_some();
    if !has_classes && !queue.is("type", "ingress") && !queue.is("type", "clsact") {
        return causes;
    }
    let of_port =
        |operation| Ask::new(&side.node, Operation::new(operation).with("interface", side.interface.as_str()));
    let filters = scene.ask(of_port("classifiers"), "to see how it sorts and polices traffic").await;
    let (rules, policers): (Vec<Fact>, Vec<Fact>) = filters.facts().into_iter().partition(|it| it.kind == "classifier");
    causes.extend(policers.iter().filter_map(|policer| policers::on_interface(scene, policer)));
    if !has_classes {
        return causes;
    }
    let classes = scene.ask(of_port("shapers"), "to see the rates of its classes").await.facts();
    let class_for = |dscp: i64| {
        let takes = |rule: &&Fact| rule.list("other").is_empty() && rule.integer("dscp").is_none_or(|own| own == dscp);
        let name = rules.iter().find(takes).map_or(queue.text("default_class"), |rule| rule.text("class"))?;
        classes.iter().find(|class| class.is("class", name))
    };
    let plain = class_for(0).and_then(|class| Some((class, slow_rate(class)?)));
    let marked = marked_by.as_ref().and_then(|rule| Some((rule, class_for(rule.integer("set_dscp")?)?)));
    match (plain, marked) {
        (_, Some((_, class))) if slow_rate(class).is_none() => {}
        (Some((class, rate)), _) => causes.push(shaped(class, rate)),
        (None, Some((rule, class))) => {
            let shaper = shaped(class, slow_rate(class).unwrap_or_default());
            causes.push(rewritten(rule, &format!("For that value: {}", shaper.summary)).shown_by(shaper.evidence));
        }
        (None, None) => {
            // The flow may be among what a rule on other fields sends to a slow class.
            let is_unsure = |class: &&Fact| {
                class.integer("overlimits") > Some(0)
                    && rules
                        .iter()
                        .any(|rule| !rule.list("other").is_empty() && rule.text("class") == class.text("class"))
            };
            let busy = classes.iter().filter(is_unsure);
            scene.asides.extend(busy.filter_map(|class| Some(shaped(class, slow_rate(class)?))));
        }
    }
    causes
}

fn rewritten(rule: &Fact, effect: &str) -> Cause {
    let (node, chain) = (&rule.node, rule.word("chain"));
    let said =
        format!("A rule in the chain {chain} on {node} sets the DSCP of this traffic to {}.", rule.word("set_dscp"));
    let next = format!("Review that rule on {node}, if the traffic is not meant to be in that class.");
    let cause = Cause::new(node, FaultKind::DscpRewritten, format!("{said} {effect}"), next);
    cause.at(Stage::Filter).shown_by(rule.shows(&["set_dscp"], said))
}

/// Queues that drop between two readings, while Linesman itself sends nothing.
async fn congestion(scene: &mut Scene<'_>, queues: &[Fact]) -> Vec<Cause> {
    let suspects = Vec::from_iter(queues.iter().filter(|queue| queue.integer("drops") > Some(0)));
    if !suspects.is_empty() {
        scene.bench.pause(scene.settings.sample_gap()).await;
    }
    let mut causes = Vec::new();
    for queue in suspects {
        let (node, interface) = (&queue.node, queue.word("interface"));
        let again =
            scene.ask(Ask::new(node, Operation::new("shapers")).afresh(), "to see whether its drops rise").await;
        let same = |after: &Fact| after.is("interface", &interface) && after.text("type") == queue.text("type");
        let Some(after) =
            again.facts().into_iter().find(same).filter(|it| it.integer("drops") > queue.integer("drops"))
        else {
            continue;
        };
        let said = format!("The queue on {node} {interface} is dropping packets.");
        let waiting = after.integer("backlog").map(|count| format!(" {count} are waiting in it.")).unwrap_or_default();
        let next = format!("Find what loads {node} {interface}, or give it more capacity.");
        let cause = Cause::new(node, FaultKind::QueueDrops, format!("{said}{waiting}"), next);
        causes.push(cause.at(Stage::Link).on(&interface).shown_by(queue.rose_to(&after, "drops", said)));
    }
    causes
}

fn milliseconds(time: &str) -> Option<f64> {
    let units = [("us", 0.001), ("ms", 1.0), ("s", 1000.0)];
    units.into_iter().find_map(|(unit, factor)| Some(time.strip_suffix(unit)?.parse::<f64>().ok()? * factor))
}
