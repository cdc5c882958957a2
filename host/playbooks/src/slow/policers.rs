//! Rules and policers that drop what exceeds a rate.

use linesman_core::FaultKind;
use linesman_core::location::Stage;

use crate::cause::Cause;
use crate::explain::{bit_rate, rule_cause};
use crate::journey::Journey;
use crate::reading::Fact;
use crate::scene::Scene;
use crate::tables::{Chance, Field};

/// A limit counts if it is slow, or is of packets and has dropped some. One on new connections slows no transfer.
pub fn examine_rules(scene: &mut Scene<'_>, journey: &Journey) -> Vec<Cause> {
    let mut causes = Vec::new();
    for (branch, direction) in journey.branches() {
        for hazard in branch.steps.iter().flat_map(|step| &step.hazards).filter(|it| it.rule.chance != Chance::Random) {
            let (rule, rate) = (&hazard.rule, hazard.rule.fact.integer("rate_bps"));
            let is_for_openings = rule.tests(Field::Opens) || rule.fact.list("states") == ["new"];
            let has_dropped = rule.chance == Chance::OverRate && rule.fact.integer("packets") > Some(0);
            let is_slow = rate.map_or(has_dropped, |rate| rate < scene.settings.slow_bits_per_second);
            let mut cause = Cause { direction: Some(direction), ..rule_cause(rule, &hazard.packet) };
            cause.summary.extend(rate.map(|rate| format!(" It allows {}.", bit_rate(rate))));
            if is_slow && !is_for_openings && !rule.tests(Field::IcmpType) { &mut causes } else { &mut scene.asides }
                .push(cause);
        }
    }
    causes
}

/// One that takes only some traffic, as storm control does, is left as an open question.
pub fn on_interface(scene: &mut Scene<'_>, policer: &Fact) -> Option<Cause> {
    let rate = policer.integer("rate_bps").filter(|rate| *rate < scene.settings.slow_bits_per_second)?;
    let (node, interface) = (&policer.node, policer.word("interface"));
    let dropped =
        policer.integer("drops").filter(|drops| *drops > 0).map(|drops| format!(" It has dropped {drops} packets."));
    let said = format!("A policer on {node} {interface} drops what exceeds {}.", bit_rate(rate));
    let next = format!("Raise or remove the policer on {node} {interface}, if it is not meant to be there.");
    let cause = Cause::new(node, FaultKind::RateLimit, said.clone() + &dropped.unwrap_or_default(), next);
    let cause = cause.at(Stage::Link).on(&interface).shown_by(policer.shows(&["rate_bps"], said));
    if !policer.list("other").is_empty() {
        scene.asides.push(cause);
        return None;
    }
    Some(cause)
}
