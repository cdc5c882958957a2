//! What else is lost where a flow is dropped. It reads nothing more, and so speaks only of the nodes that were mapped.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::cause::Cause;
use crate::journey::Journey;
use crate::map::{Map, Side};
use crate::model::{Drop, Why};
use crate::plain::some_of;
use crate::scene::{Scene, distinct};
use crate::tables::{Field, Span, Test};

pub(super) fn note(scene: &mut Scene<'_>, journey: &Journey, causes: &[Cause]) {
    let drop = journey.branches().find_map(|(branch, _)| branch.drop());
    let Some((drop, told)) = drop.and_then(|drop| Some((drop, extent(&scene.map, drop)?))) else { return };
    // A route that is missing on one node is often another's doing.
    let is_behind_it = |cause: &&Cause| cause.node == drop.node || matches!(drop.why, Why::NoRoute(_));
    scene.affected.extend(causes.iter().filter(is_behind_it).map(|cause| (cause.node.clone(), told.clone())));
}

fn extent(map: &Map, Drop { node, interface, packet, why }: &Drop) -> Option<String> {
    let to = |prefix: IpNet| {
        let mut held = held_by(map, |address| prefix.contains(&address));
        held.retain(|name| *name != prefix.to_string());
        if held.is_empty() { prefix.to_string() } else { format!("{prefix} ({})", some_of(&held)) }
    };
    Some(match why {
        Why::Discard(route) => {
            format!("All that {node} forwards to {} is discarded, unless a longer route covers it.", to(route.prefix))
        }
        Why::NoRoute(_) => {
            let subnet = map.gateways(packet.destination).first()?.subnet();
            format!("{node} drops traffic of any kind to {}, for lack of a route.", to(subnet))
        }
        Why::Loop(nodes) => {
            format!("All traffic for {} that reaches {} loops.", packet.destination, nodes.join(" or "))
        }
        Why::Rule(rule, _) => {
            let [from, to] = [Field::Source, Field::Destination].map(|field| addresses(map, &rule.tests, field));
            let is_for_some = [Field::Protocol, Field::DestinationPort, Field::SourcePort, Field::IcmpType]
                .into_iter()
                .any(|it| rule.tests(it));
            let what = if is_for_some { "this protocol" } else { "any protocol" };
            format!("The same rule on {node} drops {what} from {from} to {to}, if its other conditions match.")
        }
        Why::NotForwarding(_) => format!("{node} forwards no other traffic of this family that comes in the same way."),
        Why::PortDown(_) | Why::Unbridged(_) | Why::Blocked(_) | Why::ShunsArp(_) => {
            let side = Side { node: node.clone(), interface: interface.clone()? };
            let beyond = distinct(
                map.links_of(node).into_iter().filter(|link| link.near.is_at(&side)).map(|link| link.far.node),
            );
            let beyond =
                if beyond.is_empty() { String::new() } else { format!(", which leads to {}", some_of(&beyond)) };
            format!("Nothing else gets through {side}{beyond}.")
        }
        Why::WrongMac(entry, _) => {
            format!("All that {node} sends to or by way of {} goes to the wrong MAC address.", entry.address)
        }
        _ => return None,
    })
}

fn addresses(map: &Map, tests: &[Test], field: Field) -> String {
    let Some(test) = tests.iter().find(|test| test.field == field) else { return "any address".to_owned() };
    let has =
        |address| test.items.iter().any(|span| matches!(span, Span::Addresses(range) if range.contains(&address)));
    let held = held_by(map, |it| has(it) != test.negated);
    match (held.is_empty(), test.negated) {
        (true, false) => "the addresses that it lists".to_owned(),
        (true, true) => "the addresses that it does not list".to_owned(),
        (false, _) => format!("addresses that include {}", some_of(&held)),
    }
}

/// The hosts and the routers' subnets that are among some addresses.
fn held_by(map: &Map, has: impl Fn(IpAddr) -> bool) -> Vec<String> {
    let ports = map.ports.iter().filter(|port| port.is_routable() && port.is_lan() && has(port.address()));
    distinct(ports.map(|it| if map.joins_subnets(&it.node) { it.subnet().to_string() } else { it.node.clone() }))
}
