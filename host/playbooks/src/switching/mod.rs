//! Faults below IP: trunks, disabled ports, LAGs, gateways, spanning tree and damaged frames.

mod churn;
mod gateways;
mod physical;
mod ports;
mod reach;
mod trunks;

use std::net::IpAddr;

use linesman_core::{Confidence, FaultKind};

use self::reach::{Reach, same_port};
use crate::cause::{Cause, capped};
use crate::flow::Trace;
use crate::map::{Port, Side};
use crate::probe::Shot;
use crate::question::{Place, SWITCHING};
use crate::reading::Fact;
use crate::scene::{Scene, distinct, listed};

const FRAME_ERRORS: &str = "crc|fcs|input errors";
const ABOVE_SWITCHING: &str = "bgp|ospf|is-is|isis|route|routes|routing|mtu";

impl Scene<'_> {
    /// Takes the question over if it is about a VRF or a switched network. `named` are the nodes that it names.
    pub async fn examine_as_switched(&mut self, named: &[String], ports: &[Side]) -> Option<Trace> {
        let vrf = self.named_vrf(named).await;
        if vrf.is_none() && !self.is_about_switching(named).await {
            return None;
        }
        // So far the only gaps are what the question asks for in vain.
        self.gaps.retain(|gap| gap.summary != SWITCHING.missing);
        self.in_doubt = !self.gaps.is_empty();
        let mut trace = match vrf {
            Some(vrf) => self.examine_vrf(&vrf, named).await,
            None => self.examine_switched(named, ports).await,
        };
        if self.question.service.is_some() && trace.causes.is_empty() {
            self.gap(None, "The service's port was not tried, and no filter was read.".to_owned(), None);
        }
        if trace.symptom.is_empty() && trace.causes.is_empty() {
            trace.symptom = self.ruled_out.iter().flat_map(|theory| theory.evidence.iter().take(2).cloned()).collect();
        }
        Some(trace)
    }

    /// Looks at the switches under a routed symptom that routing did not explain, or put down to a dead link.
    pub async fn look_beneath(&mut self, trace: &mut Trace, named: &[String]) {
        let is_vague = |cause: &Cause| cause.kind == FaultKind::LinkDown;
        if !trace.causes.iter().all(is_vague) || (trace.causes.is_empty() && !trace.failing) {
            return;
        }
        let blamed = trace.causes.iter().map(|cause| cause.node.clone());
        let switches = self.switches_among(&distinct(named.iter().cloned().chain(blamed))).await;
        if switches.is_empty() {
            return;
        }
        let reach = self.reach_from(&switches, &[]).await;
        trace.causes.extend(capped(self.examine_reach(&reach).await, Confidence::Medium));
    }

    /// Every switching check on the nodes and on their ways to the root of the spanning tree.
    pub async fn audit_switches(&mut self, nodes: &[String]) -> Vec<Cause> {
        let reach = self.reach_from(nodes, &[]).await;
        self.examine_reach(&reach).await
    }

    async fn is_about_switching(&mut self, named: &[String]) -> bool {
        let candidates = if named.is_empty() { self.map.surveyed.clone() } else { named.to_vec() };
        if self.offering(&candidates, "trunks").await.is_empty() || self.question.says(ABOVE_SWITCHING) {
            return false;
        }
        // No router has the VRF that it names, and the default one cannot answer for it.
        if self.question.says("vrf|vrfs|vpn") {
            return false;
        }
        if self.question.says(SWITCHING.cues) || self.question.says(FRAME_ERRORS) || !self.question.vlans().is_empty() {
            return true;
        }
        let homes: Vec<Vec<&Port>> = self.named_addresses().into_iter().map(|it| self.map.gateways(it)).collect();
        let subnets = distinct(homes.iter().flatten().map(|port| port.subnet()));
        let in_vlans = homes.iter().all(|home| home.iter().any(|port| vlan_of(&port.interface).is_some()));
        let routes = |node: &String| {
            self.map.ports_of(node).filter(|port| port.is_routable() && vlan_of(&port.interface).is_none()).count() > 1
        };
        let only_switches = self.switches_among(named).await.len() == named.len() && !named.iter().any(routes);
        !self.question.places.is_empty() && only_switches && in_vlans && subnets.len() <= 1
    }

    async fn examine_switched(&mut self, named: &[String], ports: &[Side]) -> Trace {
        let reach = self.reach_from(named, ports).await;
        let mut trace = Trace { causes: self.examine_reach(&reach).await, probed: true, ..Trace::default() };
        for address in self.named_addresses() {
            let gateway = self.map.gateways(address).first().map(|port| (port.node.clone(), port.address()));
            let mut probe = None;
            if let Some((node, source)) = gateway {
                let shot = Shot { node, source: Some(source), destination: address, size: None, long: false };
                probe = self.probe(shot, "to see whether the host answers its gateway").await;
            }
            match probe {
                Some(probe) if probe.is_clean() && !trace.causes.is_empty() => self.note(probe.observed()),
                Some(probe) => {
                    trace.failing |= !probe.is_clean();
                    trace.symptom.extend(probe.observed());
                }
                None => self.gap(None, format!("No gateway could probe {address}."), None),
            }
        }
        trace
    }

    async fn examine_reach(&mut self, reach: &Reach) -> Vec<Cause> {
        let mut breaks = self.examine_ports(reach).await;
        breaks.extend(self.examine_trunks(reach).await);
        let gateways = self.examine_gateways(reach).await;
        // Gateways that a broken trunk has parted both turn active.
        if breaks.iter().any(|cause| cause.kind != FaultKind::PortErrorDisabled) {
            self.asides.extend(gateways);
        } else {
            breaks.extend(gateways);
        }
        breaks.extend(self.examine_overlay(reach).await);

        let mut impairments = self.examine_lags(reach).await;
        impairments.extend(self.examine_churn(reach).await);
        impairments.extend(self.examine_frame_errors(reach).await);
        for node in &reach.nodes {
            self.admit_unread(node);
        }
        self.looked_at(format!("the ports, trunks, LAGs, spanning tree and frame errors of {}", listed(&reach.nodes)));
        if breaks.iter().any(|cause| cause.confidence() == Confidence::High) {
            impairments = capped(impairments, Confidence::Medium);
        }
        breaks.into_iter().chain(impairments).collect()
    }

    /// A switch with no trunk to another can stretch a VLAN only through a tunnel.
    async fn examine_overlay(&mut self, reach: &Reach) -> Vec<Cause> {
        let mut islands = Vec::new();
        for node in reach.sources() {
            let mut trunked = false;
            for link in reach.links_at(node) {
                trunked |= self.trunk(&link.near).await.is_some();
            }
            if self.question.says("vni|vnis|vxlan|evpn") || (!trunked && !reach.vlans.is_empty()) {
                islands.push(node.clone());
            }
        }
        if islands.is_empty() {
            return Vec::new();
        }
        let group = self.with_twins(&islands).await;
        let matters = |vni: &Fact| reach.vlans.is_empty() || vni.integer("vlan").is_some_and(|it| reach.has_vlan(it));
        self.compare_vnis(&group, &islands, &matters).await
    }

    pub fn named_addresses(&self) -> Vec<IpAddr> {
        let address = |place: &Place| match place {
            Place::Address(address) => Some(*address),
            _ => None,
        };
        self.question.places.iter().filter_map(address).collect()
    }

    pub async fn offering(&self, nodes: &[String], operation: &str) -> Vec<String> {
        let mut offering = Vec::new();
        for node in nodes {
            if self.offers(node, operation).await {
                offering.push(node.clone());
            }
        }
        offering
    }

    /// Those that have a VLAN interface, or too few addresses to be routers. Sends nothing.
    async fn switches_among(&self, nodes: &[String]) -> Vec<String> {
        let mut switches = self.offering(nodes, "trunks").await;
        switches.retain(|node| {
            let ports: Vec<&Port> = self.map.ports_of(node).collect();
            !self.map.silent.contains(node)
                && (ports.len() < 2 || ports.iter().any(|port| vlan_of(&port.interface).is_some()))
        });
        switches
    }

    /// The rows of every VRF. A reply that is only partly understood is a gap; a feature that is off has no rows.
    pub async fn table(&mut self, node: &str, operation: &str) -> Vec<Fact> {
        let subject = operation.replace('_', " ");
        let reading = self.read(node, operation, &format!("to see its {subject}")).await;
        if reading.is_switched_off() {
            self.unread.remove(&(node.to_owned(), operation.to_owned()));
        } else if reading.is_partly_understood() {
            let remedy = format!("Read the reply with `linesman evidence show`, or look at {node} by hand.");
            self.gap(
                Some(node),
                format!("Part of what {node} said of its {subject} was not understood."),
                Some(remedy),
            );
        }
        reading.rows()
    }
}

/// The VLAN that an interface such as `Vlan10` or `irb.10` routes for.
fn vlan_of(interface: &str) -> Option<i64> {
    let name = interface.to_ascii_lowercase();
    ["vlan.", "vlan", "irb."].iter().find_map(|stem| name.strip_prefix(stem)?.parse().ok())
}
