//! Counters, which mean something only when they are read twice.

use linesman_core::location::{Direction, Stage};
use linesman_core::{FaultKind, Operation};

use super::{Pace, Probe, Shot};
use crate::Observation;
use crate::cause::{Blame, Cause};
use crate::journey::{Exchange, Journey};
use crate::map::{Link, Side};
use crate::reading::Reading;
use crate::scene::{Ask, Scene};

const TROUBLE: &[&str] = &["crc_errors", "rx_errors", "tx_errors", "rx_drops", "tx_drops", "carrier_changes"];

/// A counter that rose between two readings.
pub struct Rise {
    pub side: Side,
    pub counter: &'static str,
    pub observation: Option<Observation>,
}

/// Two readings of the same nodes' counters.
struct Samples(Vec<(Reading, Reading)>);

impl Samples {
    /// How far a counter rose, and what shows that.
    fn rise(
        &self,
        side: &Side,
        counter: &str,
        statement: impl Fn(i64) -> String,
    ) -> Option<(i64, Option<Observation>)> {
        let (first, second) = self.0.iter().find(|(first, _)| first.node == side.node)?;
        let (before, after) = (first.find("interface", &side.interface)?, second.find("interface", &side.interface)?);
        let rise = after.integer(counter)?.checked_sub(before.integer(counter)?).filter(|rise| *rise >= 0)?;
        Some((rise, before.rose_to(&after, counter, statement(rise))))
    }
}

async fn sample(scene: &mut Scene<'_>, nodes: &[String], reason: &str) -> Vec<Reading> {
    scene.ask_all(nodes.iter().map(|node| Ask::new(node, Operation::new("counters")).afresh()).collect(), reason).await
}

/// Reads the nodes' counters, waits, and reads them again.
pub async fn rising_counters(scene: &mut Scene<'_>, nodes: &[String]) -> Vec<Rise> {
    let first = sample(scene, nodes, "to take a first sample of its counters").await;
    if first.iter().all(|reading| !reading.has_answer()) {
        return Vec::new();
    }
    scene.bench.pause(scene.settings.sample_gap()).await;
    let samples =
        Samples(first.iter().cloned().zip(sample(scene, nodes, "to see which counters rise").await).collect());
    let mut rises = Vec::new();
    for fact in first.iter().flat_map(Reading::facts) {
        let side = Side { node: fact.node.clone(), interface: fact.word("interface") };
        for counter in TROUBLE {
            let statement = |_| format!("The {} of {side} are rising.", counter.replace('_', " "));
            if let Some((1.., observation)) = samples.rise(&side, counter, statement) {
                rises.push(Rise { side: side.clone(), counter, observation });
            }
        }
    }
    rises
}

/// One place on the way at which packets are counted.
struct Gate {
    side: Side,
    counter: &'static str,
    direction: Direction,
}

/// Sends a burst between two readings, and finds the first port that did not count it.
///
/// Other traffic can only add to a count, so a low one proves that the burst was not there. A port that counted far
/// more than the burst proves nothing, and so no place is named after one.
pub async fn count_burst(scene: &mut Scene<'_>, journey: &Journey, failed: &Probe) -> Vec<Cause> {
    let nodes = journey.nodes();
    let first = sample(scene, &nodes, "to count its packets before a burst").await;
    if first.iter().filter(|reading| reading.has_answer()).count() < 2 {
        return Vec::new();
    }
    let shot = Shot { pace: Pace::Long, ..failed.shot.clone() };
    let reading = scene.ask(shot.ask(scene).afresh(), "to send a burst between two readings of the counters").await;
    let Some(burst) = shot.result(&reading).filter(|burst| burst.loss_percent() >= 25 && burst.sent() >= 20) else {
        return Vec::new();
    };
    let samples = Samples(
        first.into_iter().zip(sample(scene, &nodes, "to see which interfaces counted the burst").await).collect(),
    );
    let (sent, least) = (burst.sent(), burst.sent().saturating_mul(200 - burst.loss_percent().min(100)) / 200);
    let count = |gate: &Gate| {
        let verb = if gate.counter == "tx_packets" { "sent" } else { "received" };
        samples.rise(&gate.side, gate.counter, |rise| {
            format!("{} {verb} {rise} packets during a burst of {sent}.", gate.side)
        })
    };
    // The burst took one of the equal paths: the one on which it was counted furthest.
    let passed =
        |gates: &Vec<Gate>| gates.iter().take_while(|gate| count(gate).is_some_and(|(rise, _)| rise >= least)).count();
    let Some(gates) = journey.exchanges.iter().map(gates_of).max_by_key(passed) else { return Vec::new() };
    let place = passed(&gates);
    let last = place.checked_sub(1).map(|index| &gates[index]);
    let before = last.and_then(count);
    if before.as_ref().is_some_and(|(rise, _)| *rise > 2 * sent) {
        return Vec::new();
    }
    let after = gates.get(place).and_then(count);
    let evidence = [before, after.clone()].into_iter().flatten().filter_map(|(_, shown)| shown);
    let traffic = format!("The traffic from {} to {}", shot.node, shot.destination);
    let reply = format!("The reply from {} to {}", shot.destination, shot.node);
    let what = |gate: &Gate| if gate.direction == Direction::Forward { &traffic } else { &reply };
    let (gate, causes) = match (last, gates.get(place)) {
        (_, Some(_)) if after.is_none() => return Vec::new(),
        (Some(last), Some(gate)) if last.side.node != gate.side.node => {
            let link = Link { near: last.side.clone(), far: gate.side.clone() };
            let summary = format!("{} leaves {} and does not arrive at {}.", what(gate), link.near, link.far);
            let cause = Cause::new(
                &link.near.node,
                FaultKind::LinkLoss,
                summary,
                format!("Check whatever lies between {link}."),
            );
            let switches = crate::explain::examine_switches(scene, &link.near).await;
            (gate, if switches.is_empty() { cause.at(Stage::Link).across(&link, Blame::Either) } else { switches })
        }
        (_, Some(gate)) => {
            let node = &gate.side.node;
            let summary = match last {
                Some(last) if last.direction != gate.direction => {
                    format!("{traffic} reaches {node}, which sends no reply.")
                }
                Some(_) => format!("{} reaches {node} and does not leave it.", what(gate)),
                None => format!("{traffic} does not leave {node}."),
            };
            (gate, vec![super::placing::located(node, summary).on(&gate.side.interface)])
        }
        (Some(last), None) if last.counter == "rx_packets" && last.direction == Direction::Reverse => {
            let node = &last.side.node;
            (last, vec![super::placing::located(node, format!("{reply} reaches {node}, which does not take it."))])
        }
        _ => return Vec::new(),
    };
    let evidence: Vec<Observation> = evidence.collect();
    causes
        .into_iter()
        .map(|cause| Cause { direction: Some(gate.direction), ..cause.shown_by(evidence.clone()) })
        .collect()
}

/// Counting stops where the packets leave the inventory, since what is lost beyond that is not lost in it.
fn gates_of(exchange: &Exchange) -> Vec<Gate> {
    let mut gates = Vec::new();
    for (branch, direction) in exchange.branches().take(2) {
        for step in &branch.steps {
            let into = step.at.interface.clone().map(|interface| Side { node: step.at.node.clone(), interface });
            if into.is_some() && step.at == branch.steps[0].at && direction == Direction::Reverse {
                return gates;
            }
            gates.extend(into.map(|side| Gate { side, counter: "rx_packets", direction }));
            gates.extend(step.out().map(|side| Gate { side, counter: "tx_packets", direction }));
        }
    }
    gates
}
