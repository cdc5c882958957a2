//! Counters, which mean something only when they are read twice.

use linesman_core::{FaultKind, Operation};

use crate::Observation;
use crate::cause::Cause;
use crate::flow::Path;
use crate::map::{Link, Side};
use crate::probe::Shot;
use crate::reading::Fact;
use crate::scene::{Ask, Scene, distinct};

const TROUBLE: &[&str] = &["crc_errors", "rx_errors", "tx_errors", "rx_drops", "tx_drops", "carrier_changes"];

/// A counter that rose between two readings.
pub struct Rise {
    pub side: Side,
    pub counter: &'static str,
    pub observation: Option<Observation>,
}

impl Scene<'_> {
    pub async fn examine_shapers(&mut self, path: &Path) -> Vec<Cause> {
        let failed = [&path.trial.small, &path.trial.large].into_iter().flatten().find(|probe| !probe.is_clean());
        self.shapers_on(&path.links, failed.map(|probe| &probe.shot)).await
    }

    /// Shapers that are slow, or that drop the packets of `failed` when it is sent again.
    pub async fn shapers_on(&mut self, links: &[Link], failed: Option<&Shot>) -> Vec<Cause> {
        let cables = links.iter().flat_map(|link| [link.clone()].into_iter().chain(self.cables_under(link)));
        let sides: Vec<Side> = distinct(cables.flat_map(|cable| [cable.near, cable.far]));
        let nodes = distinct(sides.iter().map(|side| side.node.clone()));
        let readings = self.read_all(&nodes, "shapers", "to see whether it limits the rate").await;
        let on_path = |shaper: &Fact| {
            sides.iter().any(|side| side.node == shaper.node && shaper.is("interface", &side.interface))
        };
        let shapers: Vec<Fact> = readings.iter().flat_map(|reading| reading.facts()).filter(on_path).collect();

        let mut causes = Vec::new();
        for shaper in shapers {
            causes.extend(self.examine_shaper(shaper, failed).await);
        }
        causes
    }

    async fn examine_shaper(&mut self, queue: Fact, failed: Option<&Shot>) -> Option<Cause> {
        let (node, interface) = (&queue.node, queue.word("interface"));
        let busy =
            ["drops", "overlimits"].into_iter().find(|counter| queue.integer(counter).is_some_and(|count| count > 0));
        let mut shaper = queue.clone();
        if queue.integer("rate_bps").is_none() && busy.is_some() {
            // Some platforms list the rates of classes only for one interface at a time.
            let ask = Ask::new(node, Operation::new("shapers").with("interface", interface.as_str()));
            let classes = self.ask(ask, "to see the rates of its classes").await.facts();
            let in_use = |class: &Fact| {
                class.integer("rate_bps").is_some() && busy.and_then(|counter| class.integer(counter)) > Some(0)
            };
            shaper = classes.into_iter().find(in_use).unwrap_or(shaper);
        }
        let rate = shaper.integer("rate_bps");
        let slow = rate.is_some_and(|rate| rate < self.settings.slow_bits_per_second);
        let mut holding = None;
        if let (Some(shot), Some(counter)) = (failed, busy.filter(|counter| slow || *counter == "drops")) {
            self.ask(self.ping_ask(shot).afresh(), "to load the shaper between two readings").await;
            let again =
                self.ask(Ask::new(node, Operation::new("shapers")).afresh(), "to see whether its drops rise").await;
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
        let and_full = if holding.is_some() { ", and the probes fill it" } else { "" };
        let summary = format!("A shaper on {node} {interface} limits the traffic{limit}{and_full}.");
        let next = format!("Raise or remove the limit on {node} {interface}, if it is not meant to be there.");
        let sure = slow && holding.is_some();
        let shown = shaper.shows(&["rate_bps", "type"], format!("{node} {interface} is shaped{limit}."));
        Some(Cause::new(node, FaultKind::RateLimit, summary, next).shown_by(shown).shown_by(holding).sure_if(sure))
    }

    /// Reads the nodes' counters, waits, and reads them again.
    pub async fn rising_counters(&mut self, nodes: &[String]) -> Vec<Rise> {
        let asks = || nodes.iter().map(|node| Ask::new(node, Operation::new("counters")).afresh()).collect();
        let first = self.ask_all(asks(), "to take a first sample of its counters").await;
        if first.iter().all(|reading| !reading.has_answer()) {
            return Vec::new();
        }
        self.bench.pause(self.settings.sample_gap()).await;
        let second = self.ask_all(asks(), "to see which counters rise").await;
        let mut rises = Vec::new();
        for (first, second) in first.iter().zip(&second) {
            for before in first.facts() {
                let side = Side { node: before.node.clone(), interface: before.word("interface") };
                let Some(after) = second.find("interface", &side.interface) else { continue };
                for counter in TROUBLE {
                    if before.integer(counter).zip(after.integer(counter)).is_some_and(|(before, after)| after > before)
                    {
                        let statement = format!("The {} of {side} are rising.", counter.replace('_', " "));
                        rises.push(Rise {
                            side: side.clone(),
                            counter,
                            observation: before.rose_to(&after, counter, statement),
                        });
                    }
                }
            }
        }
        rises
    }

    /// Errors that rise on any of the links. Drops do not count: many platforms drop harmless frames all day.
    pub async fn examine_errors(&mut self, links: &[Link]) -> Vec<Cause> {
        let nodes = distinct(links.iter().flat_map(|link| [link.near.node.clone(), link.far.node.clone()]));
        let mut causes = Vec::new();
        for rise in self.rising_counters(&nodes).await.into_iter().filter(|rise| rise.counter.ends_with("errors")) {
            let Some(link) = links.iter().find(|link| link.near == rise.side || link.far == rise.side) else {
                continue;
            };
            let summary = format!(
                "Errors are rising on {}, on the link between {} and {}.",
                rise.side, link.near.node, link.far.node
            );
            let next = format!("Check the cable, optics and ports between {link}.");
            causes.push(
                Cause::new(&rise.side.node, FaultKind::LinkLoss, summary, next)
                    .shown_by(rise.observation)
                    .sure_if(false),
            );
        }
        causes
    }
}

fn bit_rate(bits: i64) -> String {
    match bits {
        1_000_000.. if bits % 100_000 == 0 => format!("{} Mbit/s", bits as f64 / 1e6),
        1000.. => format!("{} kbit/s", bits / 1000),
        _ => format!("{bits} bit/s"),
    }
}
