//! Tables of connections and pools of NAT ports that have no room for another.

use linesman_core::location::Stage;
use linesman_core::{FaultKind, Operation};

use crate::cause::Cause;
use crate::journey::Journey;
use crate::measure::Probe;
use crate::model::Act;
use crate::reading::Fact;
use crate::scene::{Ask, Scene, distinct};

/// The kernel evicts entries to make room, so a full table hovers just below its limit.
const FULL_PERCENT: i64 = 98;

/// For a connection that `failed` although the model passes it. Only nodes that track connections are read.
pub async fn examine_tables(scene: &mut Scene<'_>, journey: &Journey, failed: &Probe) -> Vec<Cause> {
    let mut causes = Vec::new();
    let unjudged = journey.steps().flat_map(|step| &step.unknown).filter_map(|unknown| unknown.rule.clone());
    for rule in
        distinct(unjudged.filter(|rule| rule.is("action", "drop") && rule.integer("connection_limit").is_some()))
    {
        causes.extend(examine_limit(scene, &rule, failed).await);
    }
    for node in distinct(journey.steps().filter(|step| step.remembers).map(|step| &step.at.node)) {
        let acts = journey.steps().filter(|step| step.at.node == *node).flat_map(|step| &step.acts);
        let translation = { acts }.find_map(|act| match act {
            Act::Rule { rule, before, after } if before.source != after.source => Some(&rule.fact),
            _ => None,
        });
        if causes.is_empty() {
            causes.extend(examine_table(scene, node, translation, failed).await);
        }
    }
    causes
}

fn full(node: &str, summary: String, failed: &Probe) -> Cause {
    let next = format!("Find what holds so many connections through {node}, or raise the limit.");
    Cause::new(node, FaultKind::ConnectionTableFull, summary, next).at(Stage::Filter).shown_by(failed.observed())
}

/// The rows before and after the probe is sent again.
async fn around(scene: &mut Scene<'_>, ask: Ask, failed: &Probe) -> Vec<(Fact, Fact)> {
    let before = scene.ask(ask.clone().afresh(), "to count before a connection is tried").await.facts();
    scene.ask(failed.shot.ask(scene).afresh(), "to try a connection between two readings").await;
    before.into_iter().zip(scene.ask(ask.afresh(), "to see what counted the connection").await.facts()).collect()
}

async fn examine_limit(scene: &mut Scene<'_>, rule: &Fact, failed: &Probe) -> Option<Cause> {
    let (node, limit) = (&rule.node, rule.word("connection_limit"));
    let said = format!("A rule in the chain {} on {node} drops connections beyond {limit}.", rule.word("chain"));
    let cause = full(node, said.clone(), failed).shown_by(rule.shows(&["connection_limit"], said));
    if rule.integer("packets").is_none() {
        return Some(cause);
    }
    let filters = Operation::new("filters").with("family", crate::tables::family(scene.map.ipv6));
    let is_it = |row: &Fact| ["chain", "connection_limit"].iter().all(|name| row.word(name) == rule.word(name));
    let rose = |(before, after): &(Fact, Fact)| {
        is_it(before) && is_it(after) && after.integer("packets") > before.integer("packets")
    };
    let (before, after) = around(scene, Ask::new(node, filters), failed).await.into_iter().find(rose)?;
    let shown = before.rose_to(&after, "packets", "That rule counted more while the probe ran.".to_owned());
    Some(cause.shown_by(shown).measured_if(true))
}

async fn examine_table(scene: &mut Scene<'_>, node: &str, translation: Option<&Fact>, failed: &Probe) -> Option<Cause> {
    let ask = Ask::new(node, Operation::new("connection_table"));
    let rows = scene.ask(ask.clone(), "to see whether its table of connections is full").await.facts();
    let is_full = |row: &&Fact| {
        let sizes = row.integer("used").zip(row.integer("limit").filter(|limit| *limit > 0));
        sizes.is_some_and(|(used, limit)| used.saturating_mul(100) >= limit.saturating_mul(FULL_PERCENT))
    };
    if let Some(table) = rows.iter().find(is_full) {
        let said =
            format!("{node} tracks {} connections, and has room for {}.", table.word("used"), table.word("limit"));
        return Some(full(node, said.clone(), failed).shown_by(table.shows(&["used"], said)));
    }
    let translation = translation.filter(|_| rows.iter().any(|row| row.integer("failed") > Some(0)))?;
    let rose = |(before, after): &(Fact, Fact)| after.integer("failed") > before.integer("failed");
    let (before, after) = around(scene, ask, failed).await.into_iter().find(rose)?;
    let ports = translation.text("to_port").map(|ports| format!(" It has only the ports {ports}.")).unwrap_or_default();
    let summary = format!("The source NAT on {node} finds no free source port for new connections.{ports}");
    let rule =
        translation.shows(&["to_port", "action"], format!("{node} translates the source of this traffic.{ports}"));
    let shown =
        before.rose_to(&after, "failed", format!("{node} failed to record more connections while the probe ran."));
    Some(full(node, summary, failed).at(Stage::SourceNat).shown_by(rule).shown_by(shown).measured_if(!ports.is_empty()))
}
