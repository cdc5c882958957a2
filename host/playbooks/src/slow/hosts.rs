//! Ends that do not keep up. A busy processor alone is no fault, and a container shows the load of its whole machine.

use linesman_core::location::Stage;
use linesman_core::{FaultKind, Operation};

use crate::cause::Cause;
use crate::journey::Journey;
use crate::model::Fate;
use crate::reading::Fact;
use crate::scene::{Ask, Scene, distinct};

const LEAST_IDLE_PERCENT: f64 = 5.0;
/// A host with less than one part in this many of its memory to give spends its time reclaiming.
const MEMORY_PARTS: i64 = 50;

pub async fn examine(scene: &mut Scene<'_>, journey: &Journey) -> Vec<Cause> {
    let delivered = journey.branches().filter(|(branch, _)| matches!(branch.fate, Fate::Delivered));
    let ends = delivered.filter_map(|(branch, _)| branch.steps.last());
    let mut causes = Vec::new();
    for (node, port) in distinct(ends.map(|step| (step.at.node.clone(), step.left.destination_port))) {
        if !scene.map.is_router(&node) {
            causes.extend(examine_host(scene, &node, port).await);
        }
    }
    causes
}

async fn examine_host(scene: &mut Scene<'_>, node: &str, port: Option<u16>) -> Option<Cause> {
    let starved = |summary: String| {
        let next = format!("See what uses the processor and the memory of {node}, and what its service waits for.");
        Cause::new(node, FaultKind::HostStarved, summary, next).at(Stage::Delivery)
    };
    let health = scene.read(node, "health", "to see whether it is overloaded").await;
    let memory = health.find("component", "memory");
    let is_short =
        |row: &Fact| row.integer("free").zip(row.integer("total")).is_some_and(|(free, all)| free < all / MEMORY_PARTS);
    if let Some(row) = memory.filter(is_short) {
        let said = format!("{node} has only {} of {} units of memory free.", row.word("free"), row.word("total"));
        return Some(starved(said.clone()).shown_by(row.shows(&["free"], said)));
    }
    let is_busy = |row: &Fact| row.word("idle_percent").parse().is_ok_and(|idle: f64| idle < LEAST_IDLE_PERCENT);
    let busy = health.find("component", "cpu").filter(is_busy).and_then(|row| {
        row.shows(&["idle_percent"], format!("The processor of {node} is {}% idle.", row.word("idle_percent")))
    });
    match backlog(scene, node, port).await {
        Some(row) => {
            let said =
                format!("The service on port {} of {node} does not keep up: work waits for it.", row.word("port"));
            Some(starved(said.clone()).shown_by(row.shows(&["waiting"], said)).shown_by(busy))
        }
        None => {
            let summary = format!("The processor of {node} is busy, though nothing was seen to wait for it.");
            scene.asides.extend(busy.map(|shown| starved(summary).shown_by(Some(shown))));
            None
        }
    }
}

/// The service's socket, if connections or datagrams wait in it at every reading.
async fn backlog(scene: &mut Scene<'_>, node: &str, port: Option<u16>) -> Option<Fact> {
    let (ask, mut last) = (Ask::new(node, Operation::new("sockets")), None::<Fact>);
    port?;
    for sample in 0..scene.settings.watch_samples {
        if sample > 0 {
            scene.bench.pause(scene.settings.sample_gap()).await;
        }
        let sockets = scene
            .ask(if sample > 0 { ask.clone().afresh() } else { ask.clone() }, "to see what waits for the service")
            .await;
        let waits =
            |it: &Fact| it.number("port") == port && it.is("state", "listen") && it.integer("waiting") > Some(0);
        last = Some(sockets.facts().into_iter().find(waits)?);
    }
    last
}
