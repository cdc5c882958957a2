//! Who rewrote, tagged or steered a packet on its way to the place where it dies.
//!
//! Such a node is a cause when undoing its act mends the flow.

use linesman_core::FaultKind;
use linesman_core::location::{Direction, Stage};

use super::filter::name_of;
use super::{hop_shown, route_cause};
use crate::cause::Cause;
use crate::fix;
use crate::journey::{Branch, Course, Exchange, fetch, travel};
use crate::model::{Act, Depth, Mend, Packet, Step, Turn, Why};
use crate::scene::{Scene, listed};
use crate::tables::{Action, Hook, PolicyAction, Route, Rule};

pub(super) async fn culprits(
    scene: &mut Scene<'_>,
    course: &Course,
    exchange: &Exchange,
    failing: &Branch,
) -> Vec<Cause> {
    let mut causes = Vec::new();
    let why = failing.drop().map(|drop| &drop.why);
    // A rule that names this traffic, or a fault of the node itself, is the cause by whatever way the traffic came.
    let is_own_fault = matches!(why, Some(Why::Rule(rule, _)) if rule.is_aimed())
        || matches!(
            why,
            Some(Why::IgnoresPing(_) | Why::TtlSpent(_) | Why::WrongMac(..) | Why::ShunsArp(_) | Why::Policy(_))
        );
    if is_own_fault || course.link.is_some() {
        return causes;
    }
    for step in
        exchange.branches().flat_map(|(branch, _)| &branch.steps).filter(|step| step.arrived.turn != Turn::Later)
    {
        for act in &step.acts {
            let (mend, cause) = match act {
                Act::Rule { rule, before, after } => (&rule.fact, rewrite_cause(rule, before, after)),
                Act::Policy(rule) => {
                    let PolicyAction::Lookup(table) = &rule.action else { continue };
                    let (node, packet) = (&step.at.node, step.arrived);
                    let summary =
                        format!("The policy rule {} on {node} sends {packet} by table {table}.", rule.priority);
                    let next = format!("Review the policy rule {} and table {table} on {node}.", rule.priority);
                    let cause = Cause::new(node, FaultKind::Other, summary.clone(), next).at(Stage::PolicyRule);
                    (&rule.fact, cause.shown_by(rule.fact.shows(&["table"], summary)).shown_by(hop_shown(step)))
                }
            };
            if mends(scene, course, Mend::Without(mend.clone())).await {
                causes
                    .push(Cause { summary: format!("{} Without that, the flow would work.", cause.summary), ..cause });
            } else if let Act::Rule { before, after, .. } = act
                && bears_on(failing, before, after)
            {
                causes.push(cause.doubted_if(true));
            }
        }
        let by_hand = step.route.as_ref().filter(|route| route.is_by_hand() && route.table == "main");
        if let Some(route) = by_hand.filter(|route| !route.is_default() || scene.map.is_router(&step.at.node))
            && gets_further(scene, course, exchange, Mend::WithoutRoute(route.clone())).await
        {
            causes.push(route_by_hand(step, route, failing));
        }
    }
    if course.depth > Depth::Routes
        && !matches!(why, Some(Why::PortDown(_) | Why::NotForwarding(_) | Why::Unbridged(_)))
    {
        causes.extend(untranslated(scene, course, exchange).await);
    }
    causes
}

/// Whether the flow works with one fact mended. Neighbours that were never asked for cannot tell against it.
async fn mends(scene: &mut Scene<'_>, course: &Course, mend: Mend) -> bool {
    travel(scene, &course.mended(mend)).await.works(&scene.map)
}

/// Like [`mends`]. A reply may be lost only for want of a translation that could not be read, so then the request will do.
async fn gets_further(scene: &mut Scene<'_>, course: &Course, failed: &Exchange, mend: Mend) -> bool {
    let journey = travel(scene, &course.mended(mend)).await;
    let is_unread = journey.steps().flat_map(|step| &step.unknown).any(|it| it.stage == Stage::Filter);
    let arrives = journey.exchanges.iter().all(|it| it.request.gets_through() && !it.request.strays(&scene.map));
    journey.works(&scene.map) || (failed.reply.is_none() && is_unread && arrives)
}

/// Whether a packet dies of the very address or port that a translation gave it.
fn bears_on(failing: &Branch, before: &Packet, after: &Packet) -> bool {
    let why = failing.drop().map(|drop| &drop.why);
    let is_reply = failing.steps.first().is_some_and(|step| step.arrived.turn == Turn::Reply);
    let goes_nowhere = |address| match why {
        Some(Why::Unresolved(next, _)) => *next == address,
        None | Some(Why::NoRoute(_) | Why::Discard(_) | Why::Loop(_) | Why::NoListener(_)) => {
            failing.steps.last().is_some_and(|last| last.left.destination == address)
        }
        _ => false,
    };
    let is_checked = matches!(why, Some(Why::Rule(..) | Why::SourceCheck(_) | Why::OwnSource(_)));
    match before.source == after.source {
        true => before != after && !is_reply && (goes_nowhere(after.destination) || is_checked),
        false => is_checked || (is_reply && goes_nowhere(after.source)),
    }
}

fn rewrite_cause(rule: &Rule, before: &Packet, after: &Packet) -> Cause {
    let (name, node) = (name_of(&rule.fact), &rule.fact.node);
    let port = after.destination_port.map(|port| format!(" port {port}")).unwrap_or_default();
    let (stage, does) = match rule.action {
        Action::SourceNat(_) => (Stage::SourceNat, format!("gives {before} the source {}", after.source)),
        Action::Untrack => (Stage::Filter, format!("keeps {before} out of connection tracking")),
        _ if rule.translates() => (Stage::DestinationNat, format!("sends {before} on to {}{port}", after.destination)),
        _ => (Stage::Filter, format!("marks {before}")),
    };
    let summary = format!("{name} {does}.");
    let shown = rule.fact.shows(&["to_address", "to_port", "set_mark", "action"], summary.clone());
    let next = format!("Review that rule in the chain {} on {node}.", rule.fact.word("chain"));
    let direction = Some(if before.turn == Turn::Reply { Direction::Reverse } else { Direction::Forward });
    Cause { direction, ..Cause::new(node, FaultKind::Other, summary, next).at(stage).shown_by(shown) }
}

/// A static route that discards the traffic, or sends it to where it dies.
pub fn route_by_hand(step: &Step, route: &Route, failing: &Branch) -> Cause {
    let (node, prefix) = (&step.at.node, route.prefix);
    let next = step.exit.as_ref().and_then(|exit| exit.gateway);
    let next = next.map_or_else(|| step.out().map_or("itself".to_owned(), |out| out.interface), |it| it.to_string());
    let (kind, does) = match (failing.drop().map(|drop| &drop.why), step.link()) {
        _ if route.discards => {
            (FaultKind::StaticBlackhole, format!("discards {prefix}, which holds {}", step.left.destination))
        }
        (Some(Why::Loop(nodes)), _) => (
            FaultKind::RoutingLoop,
            format!("sends {prefix} to {next}, and the traffic circles between {}", listed(nodes)),
        ),
        (_, Some(link)) => (
            FaultKind::WrongStaticRoute,
            format!("sends {prefix} to {} ({next}), from where it does not arrive", link.far.node),
        ),
        _ => (FaultKind::WrongStaticRoute, format!("sends {prefix} to {next}, from where it does not arrive")),
    };
    let advice =
        format!("Remove or correct the static route for {prefix} on {node}, unless it is meant to stop that traffic.");
    let shown = hop_shown(step).or_else(|| route.fact.shows(&["discard"], format!("{node} discards {prefix}.")));
    let cause = route_cause(node, kind, format!("A static route on {node} {does}."), advice)
        .fixed_by(fix::remove_route(&route.fact));
    Cause { interface: step.out().map(|out| out.interface).filter(|_| !route.discards), ..cause.shown_by(shown) }
}

/// A node that is there to translate, and let this packet through as it was.
async fn untranslated(scene: &mut Scene<'_>, course: &Course, exchange: &Exchange) -> Vec<Cause> {
    let mut causes = Vec::new();
    for step in exchange.request.steps.iter().filter(|step| step.at.interface.is_some()) {
        let (node, packet) = (&step.at.node, step.arrived);
        let rules = fetch(scene, "to see whether it translates", |it| it.tables.filters(node, packet.is_ipv6())).await;
        let is_for_translator = !scene.map.has_home(packet.destination) || scene.map.owns(node, packet.destination);
        let missed = if let Some(chain) = rules.translator(Hook::Prerouting)
            && (is_for_translator && step.left.destination == packet.destination && exchange.reply.is_none())
        {
            Some((chain, Stage::DestinationNat))
        } else if let Some(chain) = rules.translator(Hook::Postrouting)
            && step.left.source == packet.source
            && mends(scene, course, Mend::Masquerading(node.clone())).await
        {
            Some((chain, Stage::SourceNat))
        } else {
            None
        };
        causes.extend(missed.map(|(chain, stage)| untranslated_cause(chain, stage, &packet)));
    }
    causes
}

pub(super) fn untranslated_cause(chain: &crate::reading::Fact, stage: Stage, packet: &Packet) -> Cause {
    let (node, name) = (&chain.node, chain.word("chain"));
    let summary = format!("{node} has a chain for {}, and no rule in it takes {packet}.", stage.name());
    let shown = chain.shows(&["action"], format!("{node} has the chain {name}, for {}.", stage.name()));
    let next = format!("Check whether the chain {name} on {node} should translate this traffic.");
    Cause::new(node, FaultKind::Other, summary, next).at(stage).shown_by(shown).doubted_if(true)
}
