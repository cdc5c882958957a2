//! Explainers. Each is called for a place where the model or a measurement says that traffic dies.

mod addressing;
mod beyond;
mod bridges;
mod filter;
mod history;
mod link;
mod mtu;
mod segment;
mod shapers;
mod steering;
mod tunnels;
mod vlans;

use futures::FutureExt;
use futures::future::BoxFuture;
use linesman_core::FaultKind;
use linesman_core::location::{Direction, Stage};

pub use self::addressing::{examine_addresses, examine_attachment, examine_gateway, examine_lost_subnet, examine_mask};
pub use self::beyond::examine_beyond;
pub use self::bridges::{examine_lags, examine_moves};
pub use self::filter::{rule_cause, rule_shown};
pub use self::history::{examine_history, past_flaps};
pub use self::link::{examine_links, examine_lone_interface, examine_port, rule_out_links, state_of};
pub use self::mtu::{examine_large, examine_mtu};
pub use self::segment::{duplicate_macs, examine_duplicates, examine_silence, examine_switches, unresolved};
pub use self::shapers::{bit_rate, shapers_on};
pub use self::steering::route_by_hand;
pub use self::vlans::{examine_edges, examine_stretch};
use crate::Observation;
use crate::cause::{Cause, all_shown_by, rivals};
use crate::journey::{Branch, Course, Exchange, Journey};
use crate::map::{Endpoint, Link, Side};
use crate::model::{Drop, Fate, Step, Why};
use crate::routing;
use crate::scene::Scene;

/// More failing branches than this say the same again.
const MAX_FAILURES: usize = 4;

/// The causes of each distinct way in which a journey fails. Boxed, because a session under it is a flow of its own.
pub fn failures<'s>(scene: &'s mut Scene<'_>, course: &'s Course, journey: &'s Journey) -> BoxFuture<'s, Vec<Cause>> {
    async move {
        let (mut causes, mut seen) = (Vec::new(), Vec::new());
        for exchange in &journey.exchanges {
            let Some((branch, direction)) = exchange.branches().find(|(branch, _)| branch.fails(&scene.map)) else {
                continue;
            };
            let place = (branch.nodes().pop(), branch.drop().map(|drop| drop.why.stage()), direction);
            if seen.contains(&place) || seen.len() == MAX_FAILURES {
                continue;
            }
            seen.push(place);
            let shown = observed(scene, branch);
            scene.note(shown.clone());
            let mut found = steering::culprits(scene, course, exchange, branch).await;
            found.extend(explain_place(scene, course, exchange, branch).await);
            found.retain(|cause| !cause.evidence.is_empty());
            if found.iter().all(|cause| cause.grounds.unlikely) {
                found.extend(location(branch, direction));
            }
            let found = all_shown_by(found, shown).into_iter();
            causes.extend(found.map(|cause| Cause { direction: cause.direction.or(Some(direction)), ..cause }));
        }
        rivals(causes)
    }
    .boxed()
}

/// A location alone is a verdict, though never a sure one: traffic often dies far from the mistake.
fn location(branch: &Branch, direction: Direction) -> Option<Cause> {
    let drop = branch.drop()?;
    let what = if direction == Direction::Forward { "The traffic" } else { "The reply" };
    let summary = format!("{what} gets as far as {}. {}", drop.node, sentence(drop));
    let cause = Cause::new(
        &drop.node,
        FaultKind::Other,
        summary,
        format!("Start on {}, at its {}.", drop.node, drop.why.stage().name()),
    );
    Some(Cause { interface: drop.interface.clone(), ..cause.at(drop.why.stage()).doubted_if(true) })
}

async fn explain_place(scene: &mut Scene<'_>, course: &Course, exchange: &Exchange, branch: &Branch) -> Vec<Cause> {
    let Some(last) = branch.steps.last() else { return Vec::new() };
    let Some(drop) = branch.drop() else { return routing::explain(scene, branch).await };
    if matches!(drop.why, Why::NoRoute(_) | Why::Discard(_)) && course.depth == crate::model::Depth::All {
        let causes = Box::pin(tunnels::examine_missing_policy(scene, branch, drop)).await;
        if !causes.is_empty() {
            return causes;
        }
    }
    let (node, said) = (&drop.node, sentence(drop));
    let side = drop.interface.clone().map(|interface| Side { node: node.clone(), interface });
    let plain = |kind, next: String| vec![Cause::new(node, kind, said.clone(), next).shown_by(shown(drop))];
    let causes = match &drop.why {
        Why::NoRoute(_) | Why::Discard(_) | Why::Loop(_) => return routing::explain(scene, branch).await,
        Why::NotForwarding(_) if !scene.map.joins_subnets(node) => return routing::explain(scene, branch).await,
        Why::Rule(rule, state) => return filter::explain(scene, exchange, drop, rule, *state),
        Why::Unresolved(next, entry) => return segment::explain_unresolved(scene, branch, *next, entry.as_ref()).await,
        Why::Oversize(link, _) => return examine_mtu(scene, link).await,
        Why::PortDown(port) => {
            let is_on = |link: &Link| {
                port.is_bridge
                    || scene
                        .map
                        .cables_under(link)
                        .iter()
                        .any(|it| [&it.near, &it.far].iter().any(|end| Some(*end) == side.as_ref()))
            };
            return match last.link().filter(|link| is_on(link) || last.legs.is_empty()) {
                Some(link) if port.fact.is("admin", "down") && port.is_bridge && *node != link.near.node => {
                    examine_lone_interface(scene, &Side { node: node.clone(), interface: port.name.clone() }).await
                }
                Some(link) => examine_links(scene, &[link]).await,
                None => link::examine_port(scene, &Side { node: node.clone(), interface: port.name.clone() }).await,
            };
        }
        Why::SourceCheck(_) => {
            let back =
                Course::new(crate::model::Position::sender(node), drop.packet.reply(), crate::model::Depth::Routes);
            let back = Course { mend: course.mend.clone(), ..back };
            let mut causes = Vec::new();
            for way in crate::journey::follow(scene, &back)
                .await
                .iter()
                .filter(|way| way.fails(&scene.map))
                .collect::<Vec<_>>()
            {
                causes.extend(routing::explain(scene, way).await);
            }
            if causes.is_empty() {
                let next = format!(
                    "Make the routes to and from {} use one link of {node}, or loosen its source check.",
                    drop.packet.source
                );
                causes = crate::cause::doubted(plain(FaultKind::Other, next));
            }
            causes
        }
        Why::Policy(rule) => {
            plain(FaultKind::StaticBlackhole, format!("Review the policy rule {} on {node}.", rule.priority))
        }
        Why::NotForwarding(_) => {
            plain(FaultKind::ForwardingDisabled, format!("Turn IP forwarding on again on {node}."))
        }
        Why::OwnSource(port) => {
            let twins = scene.map.owners(port.address()).into_iter().filter_map(|port| port.observed());
            let next = format!("Remove {} from the device that should not have it.", port.address());
            let cause = Cause::new(node, FaultKind::DuplicateIp, said, next).shown_by(twins);
            vec![cause.doubted_if(true)]
        }
        Why::TtlSpent(_) => plain(FaultKind::Other, format!("Raise the default TTL of {node}.")),
        Why::TooBig(..) => {
            let causes =
                plain(FaultKind::MtuMismatch, format!("Raise that MTU on {node}, if it is not meant to be so small."));
            let mismatch = match last.link().or(side.as_ref().and_then(|side| scene.map.link_at(side))) {
                Some(link) => examine_mtu(scene, &link).await,
                None => Vec::new(),
            };
            if mismatch.is_empty() { crate::cause::doubted(causes) } else { return mismatch }
        }
        Why::Unbridged(_)
        | Why::Blocked(_)
        | Why::Unbundled(_)
        | Why::Vlan(_)
        | Why::Unjoined(_)
        | Why::Tunnel(_)
        | Why::Underlay(_) => return Box::pin(explain_drop(scene, drop, last.link())).await,
        Why::NoLabel(..) => {
            let cause =
                plain(FaultKind::LabelMissing, format!("Check LDP on {node}, and on the router before it.")).remove(0);
            match branch.steps.iter().rev().nth(1) {
                Some(before) => {
                    cause.shown_by(hop_shown(before)).shared_with(&before.at.node, crate::cause::Blame::Either)
                }
                None => vec![cause],
            }
        }
        Why::ShunsArp(_) => plain(FaultKind::FilterArp, format!("Turn ARP on again for that interface of {node}.")),
        Why::WrongMac(entry, real) => {
            let has = real
                .fact
                .shows(&["mac"], format!("{} {} has the MAC {}.", real.fact.node, real.name, real.fact.word("mac")));
            all_shown_by(
                plain(
                    FaultKind::WrongStaticArp,
                    format!("Remove the static ARP entry for {} on {node}.", entry.address),
                ),
                has,
            )
        }
        Why::NoListener(_) => plain(FaultKind::ServiceDown, format!("Start the service on {node}, and read its log.")),
        Why::IgnoresPing(_) => plain(FaultKind::FilterIcmp, format!("Let {node} answer pings, if it is meant to.")),
    };
    let placed = |cause: Cause| match cause.node == *node && cause.stage.is_none() {
        true => Cause { interface: drop.interface.clone(), ..cause.at(drop.why.stage()) },
        false => cause,
    };
    causes.into_iter().map(placed).collect()
}

/// A drop between two nodes, which `link` joins. The packet's earlier way has no bearing on it.
async fn explain_drop(scene: &mut Scene<'_>, drop: &Drop, link: Option<Link>) -> Vec<Cause> {
    let node = &drop.node;
    let plain = |kind, next: String| {
        let cause = Cause::new(node, kind, sentence(drop), next).at(Stage::Port).shown_by(shown(drop));
        vec![Cause { interface: drop.interface.clone(), ..cause }]
    };
    match &drop.why {
        Why::PortDown(port) => examine_port(scene, &Side::new(node, &port.name)).await,
        Why::Unbridged(port) => {
            plain(FaultKind::BridgePortMissing, format!("Put {node} {} back into its bridge.", port.name))
        }
        Why::Blocked(row) if row.flag("isolated") => {
            plain(FaultKind::PortIsolated, format!("Check whether both ports of {node} are meant to be isolated."))
        }
        Why::Blocked(_) => plain(FaultKind::Other, format!("Review the settings of that bridge port on {node}.")),
        Why::Unbundled(row) => vlans::explain_unbundled(scene, drop, row).await,
        Why::Vlan(faults) => vlans::explain_vlans(scene, faults, link).await,
        Why::Unjoined(ends) => crate::vrf::explain_unjoined(scene, ends).await,
        Why::Tunnel(fault) => tunnels::explain_tunnel(fault),
        Why::Underlay(carriage) => tunnels::explain_underlay(scene, carriage).await,
        _ => Vec::new(),
    }
}

/// What happens to the packet, as a sentence.
pub fn sentence(Drop { node, interface, packet, why }: &Drop) -> String {
    let (port, to) = (format!("{node} {}", interface.as_deref().unwrap_or_default()), packet.destination);
    let port = port.trim_end();
    match why {
        Why::Rule(rule, _) => format!("{} drops {packet}.", filter::name_of(&rule.fact)),
        Why::NoRoute(_) => format!("{node} has no route to {to}."),
        Why::Discard(route) => format!("{node} discards {}.", route.prefix),
        Why::Policy(rule) => format!("The policy rule {} on {node} discards {packet}.", rule.priority),
        Why::Loop(nodes) => format!("The traffic to {to} circles between {}.", crate::scene::listed(nodes)),
        Why::NotForwarding(setting) => {
            let place =
                setting.text("interface").map(|name| format!(" for what comes in by {name}")).unwrap_or_default();
            format!("IP forwarding is off on {node}{place}.")
        }
        Why::SourceCheck(_) => {
            format!(
                "The source check on {port} drops it: the route back to {} is not by that interface.",
                packet.source
            )
        }
        Why::OwnSource(own) => {
            format!("{} has the address {} too, and drops what others send from it.", own.side(), own.address())
        }
        Why::TtlSpent(setting) => {
            format!("{node} sends with a TTL of {}, which runs out on the way.", setting.word("value"))
        }
        Why::TooBig(mtu, _) => format!("{port} has the MTU {mtu}, too small for a packet of {} bytes.", packet.size),
        Why::Oversize(_, far) => {
            format!("{port} has the MTU {}, and silently drops a packet of {} bytes.", far.word("mtu"), packet.size)
        }
        Why::PortDown(down) if down.fact.is("admin", "down") => format!("{port} is shut down."),
        Why::PortDown(_) => format!("{port} has no carrier."),
        Why::Unbridged(_) => format!("{port} is up, and in no bridge."),
        Why::Blocked(row) if row.flag("isolated") => format!("{port} is isolated from the other port on the way."),
        Why::Blocked(row) => format!("{port} does not forward: its state in the bridge is {}.", row.word("state")),
        Why::Unbundled(row) => {
            format!("{port} carries nothing for its LAG {}: its state is {}.", row.word("lag"), row.word("state"))
        }
        Why::Vlan(faults) => faults.first().map(vlans::vlan_sentence).unwrap_or_default(),
        Why::Unjoined(ends) => {
            let [near, far] = &**ends;
            format!("VNI {} of {} does not lead to VNI {} of {}.", near.vni, near.fact.node, far.vni, far.fact.node)
        }
        Why::Tunnel(fault) => tunnels::tunnel_sentence(fault),
        Why::Underlay(carriage) => {
            format!(
                "{} That is the outer packet of {}.",
                why.outermost().map(sentence).unwrap_or_default(),
                carriage.name
            )
        }
        Why::NoLabel(_, label) => format!("{node} has no entry for the label {label}."),
        Why::ShunsArp(_) => format!("{port} is set to take no part in ARP."),
        Why::Unresolved(next, None) => format!("{port} takes {next} to be attached, and it is not on that segment."),
        Why::Unresolved(next, _) => format!("{port} gets no ARP reply for {next}."),
        Why::WrongMac(entry, real) => format!(
            "{node} has a static ARP entry {} for {}, but {} has the MAC {}.",
            entry.fact.word("mac"),
            entry.address,
            real.fact.node,
            real.fact.word("mac")
        ),
        Why::NoListener(_) => {
            let protocol = if packet.kind == crate::model::Kind::Udp { "UDP" } else { "TCP" };
            format!(
                "Nothing on {node} listens on {protocol} port {} of {to}.",
                packet.destination_port.unwrap_or_default()
            )
        }
        Why::IgnoresPing(_) => format!("{node} is set to ignore pings."),
    }
}

/// The rows that show a drop.
pub fn shown(drop: &Drop) -> Option<Observation> {
    let said = sentence(drop);
    match &drop.why {
        Why::Rule(rule, _) => rule_shown(rule, &drop.packet),
        Why::NoRoute(table) => table.lacks(drop.packet.destination, said),
        Why::Discard(route) => route.fact.shows(&["discard", "interface"], said),
        Why::Policy(rule) => rule.fact.shows(&["action"], said),
        Why::Loop(_) | Why::Unresolved(_, None) => None,
        Why::NotForwarding(row) => row.shows(&["enabled"], said),
        Why::SourceCheck(row) => row.shows(&["source_check"], said),
        Why::OwnSource(port) => port.observed(),
        Why::TtlSpent(row) | Why::IgnoresPing(row) => row.shows(&["value"], said),
        Why::TooBig(_, row) | Why::Oversize(_, row) => row.shows(&["mtu"], said),
        Why::PortDown(port) => state_of(&port.fact),
        Why::Unbridged(port) => port.fact.shows(&["oper"], said),
        Why::Blocked(row) => row.shows(if row.flag("isolated") { &["isolated"] } else { &["state"] }, said),
        Why::Unbundled(row) => row.shows(&["state", "interface"], said),
        Why::Vlan(faults) => vlans::vlans_shown(&faults.first()?.port),
        Why::Unjoined(ends) => ends[0].fact.shows(&["vni"], format!("{} has VNI {}.", drop.node, ends[0].vni)),
        Why::Tunnel(fault) => tunnels::tunnel_shown(fault),
        Why::Underlay(_) => shown(drop.why.outermost()?),
        Why::NoLabel(table, label) => table.lacks(label, said),
        Why::ShunsArp(row) => row.shows(&["arp", "value", "admin"], said),
        Why::Unresolved(_, Some(entry)) => entry.fact.shows(&["state"], said),
        Why::WrongMac(entry, _) => {
            entry.fact.shows(&["mac"], format!("{} holds {} for {}.", drop.node, entry.fact.word("mac"), entry.address))
        }
        Why::NoListener(sockets) => {
            let port = drop.packet.destination_port?;
            let other = sockets
                .facts()
                .into_iter()
                .filter(|it| it.integer("port") == Some(port.into()))
                .min_by_key(|it| !it.is("state", "listen"));
            match other {
                Some(other) => other.shows(
                    &["address"],
                    format!("{said} It has only a {} socket at {}.", other.word("protocol"), other.word("address")),
                ),
                None => sockets.lacks(port, said),
            }
        }
    }
}

/// What shows where a branch ends.
pub fn observed(scene: &Scene<'_>, branch: &Branch) -> Option<Observation> {
    match &branch.fate {
        Fate::Dropped(drop) if let Why::NoRoute(table) = &drop.why => {
            let prefix = Endpoint::at(drop.packet.destination, &scene.map).prefix;
            table.lacks(prefix, format!("{} has no route to {prefix}.", table.node)).or_else(|| shown(drop))
        }
        Fate::Dropped(drop) => shown(drop).or_else(|| hop_shown(branch.steps.last()?)),
        _ => branch.steps.iter().rev().find_map(hop_shown),
    }
}

/// The route that a node used.
pub fn hop_shown(step: &Step) -> Option<Observation> {
    let (route, exit) = (step.route.as_ref()?, step.exit.as_ref()?);
    let (node, prefix) = (&step.at.node, route.prefix);
    let statement = match (exit.gateway, &exit.to) {
        (None, _) => {
            format!("{node} takes {prefix} to be attached to {}.", exit.interface.as_deref().unwrap_or("itself"))
        }
        (Some(next), Some(to)) => format!("{node} sends {prefix} to {} ({next}).", to.node),
        (Some(next), None) => format!("{node} sends {prefix} to {next}."),
    };
    route.fact.shows(&["next_hop", "interface"], statement)
}

/// A cause at the stage where routes are chosen.
pub fn route_cause(node: &str, kind: FaultKind, summary: String, next: String) -> Cause {
    Cause::new(node, kind, summary, next).at(Stage::Route)
}
