//! Spanning-tree topology changes, followed from switch to switch to the port that causes them.

use linesman_core::location::Stage;
use linesman_core::{FaultKind, Operation};

use super::reach::{Reach, bundle_of, cables_at, row_at};
use crate::Observation;
use crate::cause::{Blame, Cause};
use crate::map::Side;
use crate::reading::Fact;
use crate::scene::{Ask, Scene};

pub(super) async fn examine_churn(scene: &mut Scene<'_>, reach: &Reach) -> Vec<Cause> {
    let mut instances = scene.tables(reach.sources(), "spanning_tree").await;
    instances.retain(|row| row.integer("topology_changes").is_some());
    instances.retain(|row| row.integer("vlan").is_none_or(|vlan| reach.has_vlan(vlan)));
    let age = |instance: &Fact| instance.integer("last_change_seconds").unwrap_or(0);
    let changed = instances.iter().filter(|it| it.integer("topology_changes") >= Some(scene.settings.carrier_changes));
    let Some(latest) = changed.min_by_key(|it| age(it)).filter(|it| age(it) < scene.settings.recent_seconds) else {
        scene.rule_out("Spanning tree keeps changing".to_owned(), instances.iter().filter_map(changes).take(2));
        return Vec::new();
    };
    let Some(rise) = watch(scene, latest, "spanning_tree", "topology_changes", "instance").await else {
        let summary = format!("Spanning tree on {} changed lately, but not while it was watched.", latest.node);
        scene.note(changes(latest));
        let remedy = "Ask again in a few minutes, and compare the counts.";
        scene.gap(Some(&latest.node), summary, Some(remedy.to_owned()));
        return Vec::new();
    };
    follow_changes(scene, latest.clone(), rise).await
}

async fn follow_changes(scene: &mut Scene<'_>, mut instance: Fact, rise: Observation) -> Vec<Cause> {
    let (mut evidence, mut trail) = (vec![rise], Vec::<Side>::new());
    while trail.len() < scene.settings.max_hops {
        let Some(interface) = instance.text("last_change_interface") else { break };
        let port = Side::new(&instance.node, interface);
        let statement = format!("The last topology change on {} came from {interface}.", port.node);
        evidence.extend(instance.shows(&["last_change_interface"], statement));
        let Some(beyond) = switch_beyond(scene, &port).await else {
            return blame_port(scene, &port, None, &instance, evidence).await;
        };
        // Two switches that each name the other have the unsteady link between them.
        if let Some(earlier) = trail.last().filter(|earlier| earlier.node == beyond) {
            return blame_port(scene, &port, Some(earlier), &instance, evidence).await;
        }
        trail.push(port);
        let tree = scene.table(&beyond, "spanning_tree").await;
        scene.admit_unread(&beyond);
        let same = |row: &Fact| row.kind == instance.kind && row.integer("vlan") == instance.integer("vlan");
        let Some(next) = tree.into_iter().find(same) else { break };
        instance = next;
    }
    scene.notes.extend(evidence);
    let node = &instance.node;
    let summary = format!("Spanning tree keeps changing, and the trail of the changes ends at {node}.");
    scene.gap(Some(node), summary, Some(format!("Read the logs of {node} and its neighbours.")));
    Vec::new()
}

async fn switch_beyond(scene: &mut Scene<'_>, port: &Side) -> Option<String> {
    for cable in cables_at(scene, &port.node).await {
        let is_here = bundle_of(scene, &cable.near).await.is(port);
        if is_here && scene.offers(&cable.far.node, "spanning_tree").await {
            return Some(cable.far.node);
        }
    }
    None
}

async fn blame_port(
    scene: &mut Scene<'_>,
    port: &Side,
    far: Option<&Side>,
    tree: &Fact,
    trail: Vec<Observation>,
) -> Vec<Cause> {
    let is_own = |row: &Fact| port.has(row) && row.integer("vlan") == tree.integer("vlan");
    let mut unsteady = None;
    if let Some(row) = scene.table(&port.node, "spanning_tree").await.into_iter().find(is_own) {
        unsteady = watch(scene, &row, "spanning_tree", "forwarding_changes", "interface").await;
    }
    if let (None, Some(row)) = (&unsteady, row_at(scene, port, "counters").await) {
        unsteady = watch(scene, &row, "counters", "carrier_changes", "interface").await;
    }
    let (summary, next) = match unsteady {
        Some(_) => (
            format!("{port} keeps going down and up, and each time spanning tree changes."),
            format!("Check what is plugged into {port}. If it is a host, make the port an edge port."),
        ),
        None => (
            format!("Spanning tree keeps changing, and the changes come from {port} or from a switch behind it."),
            format!("Find out what is plugged into {port}."),
        ),
    };
    let cause = Cause::of_port(port, FaultKind::SpanningTreeChurn, summary, next).at(Stage::Link);
    cause.measured_if(unsteady.is_some()).shown_by(trail).shown_by(unsteady).shared_across(far, Blame::Either)
}

/// Reads a row's counter again until it rises. `key` is the value that names the row.
async fn watch(scene: &mut Scene<'_>, before: &Fact, operation: &str, counter: &str, key: &str) -> Option<Observation> {
    let count = before.integer(counter)?;
    let same = |row: &Fact| {
        row.kind == before.kind && ["instance", key].iter().all(|name| row.text(name) == before.text(name))
    };
    for _ in 0..scene.settings.watch_samples {
        scene.bench.pause(scene.settings.sample_gap()).await;
        let ask = Ask::new(&before.node, Operation::new(operation)).afresh();
        let after = scene.ask(ask, "to see whether the count still rises").await.rows().into_iter().find(same)?;
        if after.integer(counter) > Some(count) {
            let what = counter.replace('_', " ");
            let statement = format!("The {what} of {} {} are rising.", before.node, before.word(key));
            return before.rose_to(&after, counter, statement);
        }
    }
    None
}

fn changes(instance: &Fact) -> Option<Observation> {
    let ago =
        instance.integer("last_change_seconds").map(|it| format!(", the last {it} seconds ago")).unwrap_or_default();
    let (name, count) = (instance.word("instance"), instance.word("topology_changes"));
    instance.shows(&["topology_changes"], format!("{} {name} counts {count} topology changes{ago}.", instance.node))
}
