//! Tunnels whose ends disagree, and outer packets that do not get through.

use linesman_core::FaultKind;
use linesman_core::location::Stage;

use super::{examine_mtu, failures, shown};
use crate::Observation;
use crate::cause::{Blame, Cause, doubted};
use crate::journey::{Branch, Exchange, Journey, fetch};
use crate::map::{Endpoint, Side};
use crate::model::{Carriage, Drop, TunnelFault, TunnelMistake, Why};
use crate::reading::Fact;
use crate::scene::Scene;

fn name_of(row: &Fact) -> String {
    match row.text("interface") {
        Some(interface) => format!("{} {interface}", row.node),
        None => format!("IPsec on {}", row.node),
    }
}

fn called(value: &str) -> &'static str {
    match value {
        "tunnel_id" | "peer_tunnel_id" => "the tunnel key",
        "identity" => "the public key",
        "peer_identity" => "the peer's key",
        "peer_port" => "the peer's port",
        "port" => "the port",
        "peer" => "the peer",
        "source" => "the source",
        "spi" => "the SPI",
        _ => "the type",
    }
}

fn has(row: &Fact, value: &str) -> String {
    match row.values.contains_key(value) {
        true => format!("{} has {} {}", name_of(row), called(value), row.word(value)),
        false => format!("{} has no {}", name_of(row), called(value).trim_start_matches("the ")),
    }
}

pub(super) fn tunnel_sentence(TunnelFault { what, own, other }: &TunnelFault) -> String {
    let (name, peer) = (name_of(own), own.text("peer").or(own.text("tunnel_destination")).unwrap_or_default());
    match (what, other) {
        (TunnelMistake::Unselected(address), _) => {
            format!("{name} has no peer or policy whose selectors take {address}.")
        }
        (TunnelMistake::NoPeerAddress, _) => format!("{name} has no address for its peer, and has not heard from it."),
        (TunnelMistake::PeerAddress, Some(other)) => {
            format!("{name} sends to {peer}, which is no address of {}, its other end.", other.node)
        }
        (TunnelMistake::PeerAddress, None) => format!("{name} sends to {peer}, which has no such tunnel."),
        (TunnelMistake::SourceAddress, _) => {
            format!("{name} has the source {}, which is on no interface of {}.", own.word("source"), own.node)
        }
        (TunnelMistake::Differs(first, second), Some(other)) => {
            format!("{}, and {}.", has(own, first), has(other, second))
        }
        (TunnelMistake::Differs(first, _), None) => format!("{}.", has(own, first)),
        (TunnelMistake::NoAssociation, _) => format!("{name} has no security association for this direction."),
    }
}

pub(super) fn tunnel_shown(fault: &TunnelFault) -> Option<Observation> {
    let value = match fault.what {
        TunnelMistake::Unselected(_) => "selectors",
        TunnelMistake::SourceAddress => "source",
        TunnelMistake::Differs(value, _) => {
            return fault.own.shows(&[value, "interface"], format!("{}.", has(&fault.own, value)));
        }
        _ => "peer",
    };
    fault.own.shows(&[value, "tunnel_destination", "selectors", "interface"], tunnel_sentence(fault))
}

pub(super) fn explain_tunnel(fault: &TunnelFault) -> Vec<Cause> {
    let (own, name) = (&fault.own, name_of(&fault.own));
    let (kind, next) = match fault.what {
        TunnelMistake::Unselected(address) => {
            (FaultKind::TunnelSelector, format!("Add the subnet of {address} to the selectors of {name}."))
        }
        TunnelMistake::Differs("peer" | "peer_port" | "type", _) => {
            (FaultKind::TunnelEndpoint, "Make the two ends agree.".to_owned())
        }
        TunnelMistake::Differs(..) => (FaultKind::TunnelKeyMismatch, "Make the two ends agree.".to_owned()),
        TunnelMistake::NoAssociation => {
            (FaultKind::TunnelKeyMismatch, format!("Read the key exchange's log on {} and on its peer.", own.node))
        }
        _ => (FaultKind::TunnelEndpoint, format!("Correct the outer addresses of {name}.")),
    };
    let cause = Cause::new(&own.node, kind, tunnel_sentence(fault), next).at(Stage::Link).shown_by(tunnel_shown(fault));
    let cause = Cause { interface: own.text("interface").map(str::to_owned), ..cause };
    match (fault.what, &fault.other) {
        (TunnelMistake::Differs(_, value), Some(other)) => {
            let cause = cause.shown_by(other.shows(&[value, "interface"], format!("{}.", has(other, value))));
            match other.text("interface") {
                Some(interface) => cause.shared_across(&Side::new(&other.node, interface), Blame::Either),
                None => cause.shared_with(&other.node, Blame::Either),
            }
        }
        // The end that knows the other's address is the one that should have called.
        (TunnelMistake::NoPeerAddress, Some(other)) => cause.shared_with(&other.node, Blame::Either),
        (TunnelMistake::NoAssociation, _) | (TunnelMistake::PeerAddress, None) => doubted(vec![cause]),
        _ => vec![cause],
    }
}

/// The outer packet is explained as any other flow is.
pub(super) async fn explain_underlay(scene: &mut Scene<'_>, carriage: &Carriage) -> Vec<Cause> {
    let exchanges =
        carriage.branches.iter().map(|branch| Exchange { request: branch.clone(), reply: None, later: None });
    let journey = Journey { exchanges: exchanges.collect() };
    let carries = |cause: Cause| Cause {
        summary: format!("{} That stops the outer packets of {}.", cause.summary, carriage.name),
        ..cause
    };
    failures(scene, &carriage.course, &journey).await.into_iter().map(carries).collect()
}

/// A link of the underlay that has no room for a full-size packet and its wrapping.
pub(super) async fn examine_narrow_underlay(scene: &mut Scene<'_>, carriage: &Carriage) -> Vec<Cause> {
    let Some((branch, drop)) = carriage.failing().and_then(|branch| Some((branch, branch.drop()?))) else {
        return Vec::new();
    };
    let (Why::TooBig(..), Some(out)) = (&drop.why, branch.steps.last().and_then(|step| step.out())) else {
        return Vec::new();
    };
    let mismatch = match scene.map.link_at(&out) {
        Some(link) => examine_mtu(scene, &link).await,
        None => Vec::new(),
    };
    if !mismatch.is_empty() {
        return mismatch;
    }
    let summary = format!("{} That is a full-size packet inside {}.", super::sentence(drop), carriage.name);
    let next = format!("Raise the MTU of the underlay, or lower that of {}.", carriage.name);
    let narrow = Cause::of_port(&out, FaultKind::MtuMismatch, summary, next).at(Stage::Mtu).shown_by(shown(drop));
    let sender = carriage.course.starts.first().map(|start| start.node.clone()).filter(|node| *node != out.node);
    doubted(sender.map_or(vec![narrow.clone()], |sender| narrow.shared_with(&sender, Blame::Either)))
}

/// Traffic that leaves in the clear, though the far site has a policy for its replies.
pub(super) async fn examine_missing_policy(
    scene: &mut Scene<'_>,
    branch: &Branch,
    Drop { packet, .. }: &Drop,
) -> Vec<Cause> {
    let map = &scene.map;
    let homes = Endpoint::at(packet.destination, map)
        .homes(map)
        .into_iter()
        .chain(map.gateways(packet.destination).into_iter().map(|it| it.node.clone()));
    let homes: Vec<String> = homes.filter(|home| map.joins_subnets(home) && !branch.nodes().contains(home)).collect();
    for home in homes.iter().filter(|_| branch.steps.iter().all(|step| step.under.is_empty())) {
        let policies =
            fetch(scene, "to see whether it expects this traffic in a tunnel", |it| it.tables.ipsec(home)).await;
        let Some(policy) = policies.iter().find(|it| it.selects("out", packet.destination, packet.source)) else {
            continue;
        };
        let Some(near) = branch.nodes().into_iter().find(|node| scene.map.owns(node, policy.ends.1)) else { continue };
        let summary = format!(
            "{near} has no IPsec policy for traffic from {} to {}, though {home} has one for its replies.",
            packet.source, packet.destination
        );
        let cause = Cause::new(
            &near,
            FaultKind::TunnelSelector,
            summary,
            format!("Give {near} the policy that mirrors the one on {home}."),
        );
        let mirror = format!(
            "{home} sends traffic for {} through a tunnel to {}.",
            policy.fact.word("destination"),
            policy.ends.1
        );
        return vec![cause.at(Stage::PolicyRule).shown_by(policy.fact.shows(&["destination"], mirror))];
    }
    Vec::new()
}
