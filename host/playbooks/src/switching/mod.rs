//! Faults below IP: trunks, disabled ports, LAGs, gateways, spanning tree and damaged frames.

mod churn;
mod gateways;
mod physical;
mod ports;
mod reach;
mod reading;
mod side;
mod trunks;

use std::net::IpAddr;

use linesman_core::symptom::{Aspect, Complaint, Place, Subject, Symptom};
use linesman_core::{Confidence, FaultKind};

pub use self::reach::cables_at;
use self::reach::{Reach, reach_from, row_at};
use crate::cause::Cause;
use crate::flow::Trace;
use crate::map::{Port, Side};
use crate::measure::Shot;
use crate::reading::Fact;
use crate::scene::{Scene, distinct, listed};
use crate::sourced::BY_HAND;
use crate::tables::vlan_of;
use crate::vrf;

/// Takes the symptom over if it is about a VRF or a switched network. `named` and `ports` are those that it names.
pub async fn examine(scene: &mut Scene<'_>, named: &[String], ports: &[Side]) -> Option<Trace> {
    let mut trace = match vrf::examine(scene, named).await {
        Some(trace) => trace,
        None if is_about_switching(scene, named).await => examine_switched(scene, named, ports).await,
        None => return None,
    };
    if scene.symptom.has(Aspect::Tunnels) {
        let summary = "Tunnels, labels, LAGs of two switches, multicast and QoS were not examined.";
        scene.gap(None, summary.to_owned(), Some(BY_HAND.to_owned()));
    }
    if scene.symptom.flow().is_some_and(|flow| flow.port.is_some()) && trace.causes.is_empty() {
        scene.gap(None, "The service's TCP/UDP port was not tried, and no filter was read.".to_owned(), None);
    }
    if trace.symptom.is_empty() && trace.causes.is_empty() {
        trace.symptom = scene.ruled_out.iter().flat_map(|theory| theory.evidence.iter().take(2).cloned()).collect();
    }
    Some(trace)
}

/// For a symptom that [`examine`] did not take, though it may mention switching or a VRF.
pub fn admit_unexamined(scene: &mut Scene<'_>) {
    if scene.looked_beneath {
        return;
    }
    if scene.symptom.has(Aspect::Tunnels) {
        let summary =
            "No flow was followed through a tunnel or a LAG of two switches, and multicast and QoS are not examined.";
        scene.gap(None, summary.to_owned(), Some(BY_HAND.to_owned()));
    }
    if mentions_switching(&scene.symptom) || mentions_vrfs(&scene.symptom) {
        let summary = "VLANs, spanning tree, aggregation, VRFs and overlays were not examined.";
        scene.gap(None, summary.to_owned(), Some(BY_HAND.to_owned()));
    }
}

/// Looks at the switches under a routed symptom that routing did not explain, or put down to a dead link.
pub async fn look_beneath(scene: &mut Scene<'_>, trace: &mut Trace, named: &[String]) {
    let is_vague = |cause: &Cause| cause.kind == FaultKind::LinkDown;
    if !trace.causes.iter().all(is_vague) || (trace.causes.is_empty() && !trace.failing) {
        return;
    }
    let blamed = trace.causes.iter().map(|cause| cause.node.clone());
    let switches = switches_among(scene, &distinct(named.iter().cloned().chain(blamed))).await;
    if !switches.is_empty() {
        trace.causes.extend(audit(scene, &switches).await.into_iter().map(|cause| cause.doubted_if(true)));
    }
}

/// Every switching check on the nodes and on their ways to the root of the spanning tree.
pub async fn audit(scene: &mut Scene<'_>, nodes: &[String]) -> Vec<Cause> {
    let reach = reach_from(scene, nodes, &[]).await;
    examine_reach(scene, &reach).await
}

fn mentions_switching(symptom: &Symptom) -> bool {
    symptom.has(Aspect::Switching) || symptom.has(Aspect::Overlay) || !symptom.vlans.is_empty()
}

fn mentions_vrfs(symptom: &Symptom) -> bool {
    symptom.vrf.is_some() || symptom.has(Aspect::Vrfs)
}

async fn is_about_switching(scene: &Scene<'_>, named: &[String]) -> bool {
    let (symptom, map) = (&scene.symptom, &scene.map);
    // These checks read no MTU. A wrong one stops large transfers, where a lost LAG member or CRC errors slow them.
    let is_routed = matches!(symptom.subject, Subject::Session { .. })
        || symptom.has(Aspect::Routing)
        || (symptom.has(Aspect::LargePackets) && symptom.complaint != Complaint::Slow);
    let candidates = if named.is_empty() { &map.surveyed } else { named };
    // No router has the VRF that it mentions, and the default one cannot answer for it.
    if is_routed || mentions_vrfs(symptom) || scene.offering(candidates, "trunks").await.is_empty() {
        return false;
    }
    if mentions_switching(symptom) || symptom.has(Aspect::FrameErrors) {
        return true;
    }
    let is_in_vlan = |port: &Port| vlan_of::<u16>(&port.interface).is_some();
    let homes: Vec<Vec<&Port>> = addresses_in(symptom).into_iter().map(|it| map.gateways(it)).collect();
    let subnets = distinct(homes.iter().flatten().map(|port| port.subnet()));
    let in_vlans = homes.iter().all(|home| home.iter().copied().any(is_in_vlan));
    let routes = |node: &String| map.ports_of(node).filter(|port| port.is_routable() && !is_in_vlan(port)).count() > 1;
    let only_switches = switches_among(scene, named).await.len() == named.len() && !named.iter().any(routes);
    !symptom.places().is_empty() && only_switches && in_vlans && subnets.len() <= 1
}

async fn examine_switched(scene: &mut Scene<'_>, named: &[String], ports: &[Side]) -> Trace {
    let reach = reach_from(scene, named, ports).await;
    let mut trace = Trace { causes: examine_reach(scene, &reach).await, probed: true, ..Trace::default() };
    for address in addresses_in(&scene.symptom) {
        let mut probe = None;
        if let Some((node, source)) = scene.map.gateways(address).first().map(|it| (it.node.clone(), it.address())) {
            let shot = Shot::ping(&node, Some(source), address);
            probe = crate::measure::probe(scene, shot, "to see whether the host answers its gateway").await;
        }
        match probe {
            Some(probe) if probe.is_clean() && !trace.causes.is_empty() => scene.note(probe.observed()),
            Some(probe) => {
                trace.failing |= !probe.is_clean();
                trace.symptom.extend(probe.observed());
            }
            None => scene.gap(None, format!("No gateway could probe {address}."), None),
        }
    }
    trace
}

async fn examine_reach(scene: &mut Scene<'_>, reach: &Reach) -> Vec<Cause> {
    let mut breaks = ports::examine_ports(scene, reach).await;
    breaks.extend(trunks::examine_trunks(scene, reach).await);
    let gateways = gateways::examine_gateways(scene, reach).await;
    // Gateways that a broken trunk has parted both turn active.
    let is_parted = breaks.iter().any(|cause| cause.kind != FaultKind::PortErrorDisabled);
    if is_parted { &mut scene.asides } else { &mut breaks }.extend(gateways);
    breaks.extend(examine_overlay(scene, reach).await);

    let mut impairments = ports::examine_lags(scene, reach).await;
    impairments.extend(churn::examine_churn(scene, reach).await);
    impairments.extend(physical::examine_frame_errors(scene, reach).await);
    reach.nodes.iter().for_each(|node| scene.admit_unread(node));
    scene.looked_at(format!("the ports, trunks, LAGs, spanning tree and frame errors of {}", listed(&reach.nodes)));
    let is_explained = breaks.iter().any(|cause| cause.confidence() == Confidence::High);
    breaks.into_iter().chain(impairments.into_iter().map(|cause| cause.doubted_if(is_explained))).collect()
}

/// A switch with no trunk to another can stretch a VLAN only through a tunnel.
async fn examine_overlay(scene: &mut Scene<'_>, reach: &Reach) -> Vec<Cause> {
    let mut islands = Vec::new();
    for node in reach.sources() {
        let trunks = scene.table(node, "trunks").await;
        let is_trunked = reach.links_at(node).iter().any(|link| trunks.iter().any(|trunk| link.near.has(trunk)));
        if scene.symptom.has(Aspect::Overlay) || (!is_trunked && !reach.vlans.is_empty()) {
            islands.push(node.clone());
        }
    }
    if islands.is_empty() {
        return Vec::new();
    }
    let group = vrf::with_twins(scene, &islands).await;
    let matters = |vni: &Fact| reach.vlans.is_empty() || vni.integer("vlan").is_some_and(|it| reach.has_vlan(it));
    vrf::compare_vnis(scene, &group, &islands, &matters).await
}

/// Those that stand alone, with no node's name.
fn addresses_in(symptom: &Symptom) -> Vec<IpAddr> {
    symptom.places().iter().filter(|place| place.node().is_none()).filter_map(Place::address).collect()
}

/// Those that have a VLAN interface, or too few addresses to be routers. Sends nothing.
async fn switches_among(scene: &Scene<'_>, nodes: &[String]) -> Vec<String> {
    let mut switches = scene.offering(nodes, "trunks").await;
    switches.retain(|node| {
        let has_vlans = scene.map.ports_of(node).any(|port| vlan_of::<u16>(&port.interface).is_some());
        !scene.map.silent.contains(node) && (has_vlans || scene.map.ports_of(node).count() < 2)
    });
    switches
}
