//! A packet that a filter drops.

use linesman_core::FaultKind;
use linesman_core::location::Stage;

use super::hop_shown;
use crate::Observation;
use crate::cause::Cause;
use crate::journey::Exchange;
use crate::model::{Drop, Kind, Packet, State};
use crate::reading::Fact;
use crate::scene::{Scene, listed};
use crate::tables::{Chance, Field, Rule};

pub(super) fn explain(scene: &Scene<'_>, exchange: &Exchange, drop: &Drop, rule: &Rule, state: State) -> Vec<Cause> {
    let cause = Cause { interface: drop.interface.clone(), ..rule_cause(rule, &drop.packet) };
    if state == State::Invalid && (!rule.is_aimed() || rule.tests(Field::State)) {
        return asymmetry(exchange, cause);
    }
    // Whatever is left over is dropped, so traffic that was brought here by a detour is too.
    let steps = &exchange.request.steps;
    let shortest =
        steps.first().and_then(|first| scene.map.distances(std::slice::from_ref(&first.at.node)).remove(&drop.node));
    let is_detour = shortest
        .zip(steps.iter().position(|step| step.at.node == drop.node))
        .is_some_and(|(least, taken)| taken > least);
    vec![cause.doubted_if(!rule.is_aimed() && is_detour)]
}

/// A firewall that sees one half of a connection. The routers at which the halves part may be why.
fn asymmetry(exchange: &Exchange, cause: Cause) -> Vec<Cause> {
    let Some(reply) = &exchange.reply else { return vec![cause] };
    let mut causes = Vec::new();
    for (own, other) in [(reply, &exchange.request), (&exchange.request, reply)] {
        let shared = other.nodes();
        let parts = own.steps.iter().find(|step| {
            shared.contains(&step.at.node) && step.link().is_some_and(|it| !shared.contains(&it.far.node))
        });
        causes.extend(parts.filter(|step| step.at.node != cause.node).map(|step| {
            let node = &step.at.node;
            let summary =
                format!("The request and its reply part ways at {node}, so {} sees only one of them.", cause.node);
            super::route_cause(node, FaultKind::Other, summary, format!("Check the route and its cost on {node}."))
                .shown_by(hop_shown(step))
        }));
    }
    let summary = format!(
        "{} It sees only half of the connection: the request goes through {}, and the reply through {}.",
        cause.summary,
        listed(&exchange.request.nodes()),
        listed(&reply.nodes())
    );
    causes.insert(0, Cause { summary, ..cause.doubted_if(true) });
    causes
}

pub(super) fn name_of(rule: &Fact) -> String {
    let (node, chain) = (&rule.node, rule.word("chain"));
    let own = ["name", "sequence"].into_iter().find(|it| rule.values.contains_key(*it)).map(|it| rule.word(it));
    match (rule.kind.as_str(), own) {
        ("policy_verdict", Some(name)) => format!("By the policy test of {node}, its rule {name}"),
        ("policy_verdict", None) => format!("By its own policy test, {node}"),
        ("filter_binding", _) => format!("No rule of {chain} on {node} permits it, so the list's end"),
        (_, Some(name)) => format!("Rule {name} of {chain} on {node}"),
        _ if rule.flag("policy") => format!("The default action of the chain {chain} on {node}"),
        _ => format!("A rule in the chain {chain} on {node}"),
    }
}

pub fn rule_cause(rule: &Rule, packet: &Packet) -> Cause {
    let is_selective =
        [Field::Protocol, Field::IcmpType, Field::SourcePort, Field::DestinationPort].iter().any(|it| rule.tests(*it));
    let kind = match (rule.chance, packet.kind) {
        (Chance::Random, _) => FaultKind::LinkLoss,
        (Chance::OverRate | Chance::UnderRate, _) => FaultKind::RateLimit,
        (_, Kind::Resolution) => FaultKind::FilterArp,
        (_, Kind::TooBig) => FaultKind::FilterFragmentationNeeded,
        _ if rule.tests(Field::LongerThan) => FaultKind::FilterTraffic,
        _ if !is_selective && (packet.kind == Kind::Ping || rule.is_aimed()) => FaultKind::FilterTraffic,
        (_, Kind::Ospf) => FaultKind::FilterOspf,
        (_, Kind::Tcp) if packet.service() == Some(179) => FaultKind::FilterBgp,
        (_, Kind::Tcp | Kind::Udp) => FaultKind::FilterPort,
        (_, Kind::Outer(_) | Kind::Labelled) => FaultKind::FilterTraffic,
        (_, Kind::Ping) => FaultKind::FilterIcmp,
    };
    let node = &rule.fact.node;
    let chain = rule.fact.text("chain").map_or("the policy".to_owned(), |chain| format!("the chain {chain}"));
    let next = format!("Review {chain} on {node}, and let this traffic through if it should pass.");
    Cause::new(node, kind, effect(rule, packet), next).at(Stage::Filter).shown_by(rule_shown(rule, packet))
}

fn effect(rule: &Rule, packet: &Packet) -> String {
    let name = name_of(&rule.fact);
    match rule.chance {
        Chance::All => format!("{name} drops {packet}."),
        Chance::Random => format!("{name} drops a random share of {packet}."),
        Chance::OverRate | Chance::UnderRate => format!("{name} limits the rate of {packet}."),
    }
}

pub fn rule_shown(rule: &Rule, packet: &Packet) -> Option<Observation> {
    let counted = rule
        .fact
        .integer("packets")
        .filter(|count| *count > 0)
        .map(|count| format!(" It has counted {count} packets."));
    let shown = if rule.fact.kind == "filter_binding" { "chain" } else { "action" };
    rule.fact.shows(&[shown], effect(rule, packet) + &counted.unwrap_or_default())
}
