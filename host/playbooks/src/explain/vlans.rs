//! What keeps a frame from crossing its segment: VLANs, LAGs and the state of a bridge's ports.

use linesman_core::FaultKind;
use linesman_core::location::Stage;

use super::{explain_drop, sentence};
use crate::Observation;
use crate::cause::{Blame, Cause, End, doubted};
use crate::journey::fetch;
use crate::map::{Link, Port, Side};
use crate::model::{Depth, Drop, Goal, Kind, Leg, Packet, VlanFault, VlanMistake, Way};
use crate::reading::Fact;
use crate::scene::{Scene, distinct};
use crate::tables::Switchport;

/// A few neighbours are enough to tell which end is the odd one.
const WITNESSES: usize = 4;
const MAX_SUSPECTS: usize = 4;

pub(super) fn vlan_sentence(VlanFault { port, vlan, what, opposite }: &VlanFault) -> String {
    let side = side_of(port);
    let other = opposite.as_ref().map_or("the other end".to_owned(), |it| side_of(it).to_string());
    match (what, port.untagged) {
        (VlanMistake::NotCarried, Some(own)) if !port.is_trunk => {
            format!("{side} is in VLAN {own}, and this traffic is in VLAN {vlan}.")
        }
        (VlanMistake::NotCarried, _) => format!("{side} does not carry VLAN {vlan}."),
        (VlanMistake::Tagged, _) => {
            format!("{side} tags the frames of VLAN {vlan}, and {other} does not take them so.")
        }
        (VlanMistake::Untagged, Some(own @ 1..)) => {
            format!("{other} sends VLAN {vlan} without a tag, and {side} puts such frames into VLAN {own}.")
        }
        (VlanMistake::Untagged, _) => {
            format!("{other} sends VLAN {vlan} without a tag, and {side} has no native VLAN.")
        }
    }
}

pub(super) fn vlans_shown(port: &Switchport) -> Option<Observation> {
    let (side, row) = (side_of(port), &port.fact);
    let statement = match (port.is_trunk, port.untagged) {
        (false, Some(vlan)) => format!("{side} is in VLAN {vlan}."),
        (_, native) => {
            let allowed = row.list("allowed_vlans").join(", ");
            let allowed = if port.allows_all() {
                "every VLAN"
            } else if allowed.is_empty() {
                "no VLAN"
            } else {
                &allowed
            };
            let native = native
                .filter(|vlan| *vlan > 0)
                .map(|vlan| format!(", with the native VLAN {vlan}"))
                .unwrap_or_default();
            format!("{side} is a trunk for {allowed}{native}.")
        }
    };
    row.shows(&["access_vlan", "allowed_vlans", "native_vlan", "vlan", "mode", "interface", "name"], statement)
}

fn side_of(port: &Switchport) -> Side {
    Side::new(&port.fact.node, &port.interface)
}

/// `link` joins the two interfaces that do not hear each other.
pub(super) async fn explain_vlans(scene: &mut Scene<'_>, faults: &[VlanFault], link: Option<Link>) -> Vec<Cause> {
    // Ends of one cable that disagree are the mistake, and the ports that the frame then misses only its result.
    let between_switches: Vec<&VlanFault> =
        faults.iter().filter(|it| it.what != VlanMistake::NotCarried && it.opposite.is_some()).collect();
    let suspects = if between_switches.is_empty() { faults.iter().collect() } else { between_switches[..1].to_vec() };
    let mut causes: Vec<Cause> = suspects.iter().flat_map(|fault| vlan_causes(fault)).collect();
    if let (Some(link), true) = (link, causes.len() > 1 && suspects.len() > 1) {
        let heard =
            [hears_others(scene, &link.near, &link.far).await, hears_others(scene, &link.far, &link.near).await];
        if let Some(end) = End::lacking(heard[0], heard[1]) {
            let (cut_off, well) = (end.of(&link.near, &link.far), end.of(&link.far, &link.near));
            let own_port = scene.map.across(cut_off).unwrap_or(cut_off.clone());
            if let Some(cause) = causes.iter().find(|cause| cause.is_on(&own_port) || cause.is_on(cut_off)) {
                let summary =
                    format!("{} Others on the subnet reach {well}, and none reaches {cut_off}.", cause.summary);
                return vec![Cause { summary, ..cause.clone() }];
            }
        }
        causes = doubted(causes);
    }
    causes.truncate(MAX_SUSPECTS);
    causes
}

fn vlan_causes(fault: &VlanFault) -> Vec<Cause> {
    let (VlanFault { port, vlan, what, opposite }, side) = (fault, side_of(&fault.port));
    let are_trunks = port.is_trunk && opposite.as_ref().is_some_and(|it| it.is_trunk);
    let (kind, next) = match what {
        VlanMistake::NotCarried if port.is_trunk => {
            (FaultKind::VlanNotOnTrunk, format!("Allow VLAN {vlan} on {side}."))
        }
        VlanMistake::NotCarried => {
            (FaultKind::WrongAccessVlan, format!("Put {side} into VLAN {vlan}, if that is where it belongs."))
        }
        VlanMistake::Untagged if are_trunks => {
            (FaultKind::NativeVlanMismatch, "Give both ends the same native VLAN.".to_owned())
        }
        _ => {
            (FaultKind::PortModeMismatch, format!("Make {side} and the other end of its cable agree on mode and VLAN."))
        }
    };
    let cause = Cause::of_port(&side, kind, vlan_sentence(fault), next).at(Stage::Port);
    let cause = cause.shown_by([port].into_iter().chain(opposite).filter_map(vlans_shown));
    match opposite.as_ref().filter(|_| *what != VlanMistake::NotCarried) {
        Some(other) => cause.shared_across(&side_of(other), Blame::Either),
        None => vec![cause],
    }
}

/// Whether an interface has a free way to some other on its subnet.
async fn hears_others(scene: &mut Scene<'_>, own: &Side, except: &Side) -> bool {
    let Some(port) = scene.map.every_port_of(&own.node).find(|it| it.side() == *own && it.is_routable()) else {
        return false;
    };
    let others = scene.map.every_port().filter(|it| it.meets(port) && it.node != except.node).map(Port::side);
    let others: Vec<Side> = others.take(WITNESSES).collect();
    let reason = "to see which end its neighbours reach";
    !others.is_empty()
        && !fetch(scene, reason, |it| it.model(Depth::All).ways_within(own, Goal::Any(&others), 0)).await.is_empty()
}

/// Either end of a LAG can keep the other from bundling a port.
pub(super) async fn explain_unbundled(scene: &mut Scene<'_>, drop: &Drop, row: &Fact) -> Vec<Cause> {
    let side = Side::of(row);
    let next = format!("Compare the LAG and LACP settings of {side} and the other end of its cable.");
    let cause = Cause::of_port(&side, FaultKind::LagMemberSuspended, sentence(drop), next);
    cause.at(Stage::Port).shown_by(super::shown(drop)).shared_across(scene.map.across(&side).as_ref(), Blame::Either)
}

/// The routers of a subnet that is stretched between them must hear each other, wherever its hosts are.
pub async fn examine_stretch(scene: &mut Scene<'_>, address: std::net::IpAddr) -> Vec<Cause> {
    let mut gateways: Vec<Side> = scene.map.gateways(address).into_iter().map(Port::side).collect();
    gateways.dedup_by(|a, b| a.node == b.node);
    let mut causes = Vec::new();
    for other in gateways.iter().skip(1).take(WITNESSES) {
        causes.extend(examine_way(scene, Link { near: gateways[0].clone(), far: other.clone() }).await);
    }
    doubted(causes)
}

/// What keeps two interfaces of one subnet from hearing each other, in either direction.
pub(super) async fn examine_way(scene: &mut Scene<'_>, link: Link) -> Vec<Cause> {
    let address = |side: &Side| scene.map.port_in_any_vrf(side).map(Port::address);
    let Some((from, to)) = address(&link.near).zip(address(&link.far)) else { return Vec::new() };
    for link in [link.reversed(), link] {
        let packet = Packet::new(Kind::Ping, from, to);
        let found =
            fetch(scene, "to follow a frame across the segment", |it| it.model(Depth::All).frame_drop(&link, packet))
                .await;
        if let Some(drop) = found {
            return explain_drop(scene, &drop, Some(link)).await;
        }
    }
    Vec::new()
}

/// The gateway's own switch port, if its VLAN is another subnet's or has no access port, while some ports have no gateway.
async fn examine_gateway_port(scene: &mut Scene<'_>, gateway: &Side, free: &[Way], hindered: &[Way]) -> Option<Cause> {
    let own = scene.map.port_in_any_vrf(gateway)?.clone();
    let is_foreign = |it: &&Port| {
        it.is_lan()
            && it.is_routable()
            && it.address().is_ipv6() == own.address().is_ipv6()
            && it.subnet() != own.subnet()
            && it.side() != *gateway
    };
    let foreign: Vec<Side> = scene
        .map
        .every_port()
        .filter(is_foreign)
        .filter(|it| scene.map.joins_subnets(&it.node))
        .map(Port::side)
        .collect();
    let reason = "to see whose VLAN its port is in";
    let met = fetch(scene, reason, |it| it.model(Depth::All).ways_within(gateway, Goal::Any(&foreign), 0)).await;
    let Leg::Bridge { into, .. } = hindered.first()?.legs.iter().find(|leg| matches!(leg, Leg::Bridge { .. }))?.clone()
    else {
        return None;
    };
    let rows = fetch(scene, reason, |it| it.tables.switchports(&into.node)).await;
    let port = rows.iter().find(|it| into.is_at_port(&it.interface) && !it.is_trunk)?;
    let why = match met.first() {
        Some(way) => format!("which is that of {}, on another subnet", way.end),
        None if free.is_empty()
            && hindered
                .iter()
                .all(|way| way.obstacles.iter().all(|(_, why)| matches!(why, crate::model::Why::Vlan(_)))) =>
        {
            "which reaches no access port".to_owned()
        }
        None => return None,
    };
    let summary = format!("{into}, the port of the gateway {gateway}, is in VLAN {}, {why}.", port.untagged?);
    let cause = Cause::of_port(
        &into,
        FaultKind::WrongAccessVlan,
        summary,
        format!("Check which VLAN {} belongs in.", own.subnet()),
    );
    Some(cause.at(Stage::Port).shown_by(vlans_shown(port)))
}

/// What keeps a gateway's frames from access ports, one of which a host outside the inventory is on.
pub async fn examine_edges(scene: &mut Scene<'_>, gateway: &Side) -> Vec<Cause> {
    let reason = "to see which access ports its VLAN reaches";
    let (free, hindered) = fetch(scene, reason, |it| {
        let model = it.model(Depth::All);
        Ok((model.ways_within(gateway, Goal::Edges, 0)?, model.ways_within(gateway, Goal::Edges, 1)?))
    })
    .await;
    let crosses_switch =
        |way: &&Way| way.legs.iter().any(|leg| matches!(leg, Leg::Tunnel { .. } | Leg::Bridge { vlan: Some(_), .. }));
    let (mut causes, mut seen) =
        (Vec::from_iter(examine_gateway_port(scene, gateway, &free, &hindered).await), Vec::new());
    for way in hindered.iter().filter(crosses_switch).filter(|way| free.iter().all(|it| it.end != way.end)) {
        let Some((side, why)) = way.obstacles.first().cloned().filter(|(side, _)| !seen.contains(side)) else {
            continue;
        };
        seen.push(side.clone());
        let is_at_the_edge = side == way.end;
        let is_in_use = match &why {
            crate::model::Why::Vlan(faults) if is_at_the_edge => is_served(scene, &faults[0].port, gateway).await,
            _ => false,
        };
        let packet = Packet::new(Kind::Resolution, [0; 4].into(), [0; 4].into());
        let found =
            explain_drop(scene, &Drop { node: side.node, interface: Some(side.interface), packet, why }, None).await;
        // Most access ports are rightly in other VLANs. One whose VLAN has no gateway stands out.
        causes.extend(found.into_iter().map(|cause| if is_in_use { cause.unlikely() } else { cause }));
    }
    causes.sort_by_key(|cause| cause.grounds.unlikely);
    doubted(causes.into_iter().take(MAX_SUSPECTS).collect())
}

/// Whether some other router's interface has a free way to the port.
async fn is_served(scene: &mut Scene<'_>, port: &Switchport, gateway: &Side) -> bool {
    let map = &scene.map;
    let others = map
        .every_port()
        .filter(|it| it.is_lan() && it.is_routable() && map.joins_subnets(&it.node) && it.side() != *gateway);
    for other in distinct(others.map(Port::side)).into_iter().take(scene.settings.survey_nodes) {
        let ways = fetch(scene, "to see which VLANs have a gateway", |it| {
            it.model(Depth::All).ways_within(&other, Goal::Edges, 0)
        })
        .await;
        if ways.iter().any(|way| way.end.is(&side_of(port))) {
            return true;
        }
    }
    false
}
