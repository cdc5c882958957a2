//! Ports that a switch has disabled or left out of their LAG.

use linesman_core::{Confidence, FaultKind};

use super::Reach;
use super::trunks::allows;
use crate::Observation;
use crate::carriage::state_of;
use crate::cause::{Blame, Cause, capped};
use crate::map::Side;
use crate::reading::Fact;
use crate::scene::{Scene, distinct};

const CAPACITY: &str = "slow|half|capacity|bandwidth|throughput|congested|congestion|lag|lacp|port-channel|bundle";

impl Scene<'_> {
    pub(super) async fn examine_ports(&mut self, reach: &Reach) -> Vec<Cause> {
        self.read_all(&reach.nodes, "disabled_ports", "to see whether it disabled a port").await;
        let (mut causes, mut disabled) = (Vec::new(), Vec::new());
        for node in &reach.nodes {
            for port in self.table(node, "disabled_ports").await {
                let (side, reason) = (Side::of(&port), port.word("reason"));
                let summary = format!("{node} disabled {} after an error: {reason}.", side.interface);
                let next = format!("Remove what set off {reason} on {side}, then shut and enable the port.");
                let shown = port.shows(&["reason"], format!("{side} is error-disabled, for {reason}."));
                let cause = Cause::new(node, FaultKind::PortErrorDisabled, summary, next).shown_by(shown);
                match self.bearing_of(reach, &side).await {
                    Some(confidence) => causes.push(cause.at_most(confidence)),
                    None => self.asides.push(cause),
                }
                disabled.push(side);
            }
        }
        for side in self.ports_that_should_work(reach).await {
            if disabled.iter().any(|port| port.is(&side.node, &side.interface)) {
                continue;
            }
            let found = self.examine_lone_interface(&side).await;
            if reach.names_port(&side.node, &side.interface) && found.is_empty() {
                let up = self.interface(&side).await.as_ref().and_then(state_of);
                self.rule_out(format!("{side} is down"), up);
            }
            // The far end of a disabled port is dark too.
            if causes.iter().all(|cause| cause.kind != FaultKind::PortErrorDisabled) {
                causes.extend(if reach.ports.contains(&side) { found } else { capped(found, Confidence::Medium) });
            }
        }
        causes
    }

    /// How surely trouble on this port explains the symptom. Most switches have some dead port that explains nothing.
    async fn bearing_of(&mut self, reach: &Reach, port: &Side) -> Option<Confidence> {
        let bundle = self.bundle_of(port).await;
        if [port, &bundle].iter().any(|side| reach.names_port(&side.node, &side.interface)) {
            return Some(Confidence::High);
        }
        if reach.crosses(&bundle.node, &bundle.interface) {
            return Some(Confidence::Medium);
        }
        if !reach.ports.is_empty() || !reach.sources().contains(&port.node) {
            return None;
        }
        let carries = |row: Fact| match row.is("mode", "trunk") {
            true => reach.vlans.iter().any(|&vlan| allows(&row, vlan)),
            false => row.integer("access_vlan").is_some_and(|vlan| reach.has_vlan(vlan)),
        };
        (reach.vlans.is_empty() || self.row_at(&bundle, "switchports").await.is_none_or(carries))
            .then_some(Confidence::Medium)
    }

    /// The named ports, LAG members that are down on the way, and the trunks of a named switch that has none up.
    async fn ports_that_should_work(&mut self, reach: &Reach) -> Vec<Side> {
        let mut ports = reach.ports.clone();
        for node in &reach.nodes {
            let members = self.table(node, "lag").await;
            let is_cut_off = reach.named.contains(node) && reach.ports.is_empty() && reach.links_at(node).is_empty();
            let matters = |lag: &str| is_cut_off || reach.crosses(node, lag) || reach.names_port(node, lag);
            ports.extend(members.iter().filter(|it| it.is("state", "down") && matters(&it.word("lag"))).map(Side::of));
            if is_cut_off {
                ports.extend(
                    self.table(node, "switchports").await.iter().filter(|it| it.is("mode", "trunk")).map(Side::of),
                );
                let summary =
                    format!("{node} sees no other switch of the inventory, so its uplinks were not compared.");
                self.gap(Some(node), summary, Some("Turn on LLDP, or list its cables in links.csv.".to_owned()));
            }
        }
        distinct(ports)
    }

    pub(super) async fn examine_lags(&mut self, reach: &Reach) -> Vec<Cause> {
        let (mut causes, mut bundled, mut done) = (Vec::new(), Vec::new(), Vec::new());
        for node in &reach.nodes {
            for member in self.table(node, "lag").await {
                let (side, lag) = (Side::of(&member), member.word("lag"));
                if member.is("state", "bundled") && reach.crosses(node, &lag) {
                    bundled.extend(membership(&member));
                }
                if !is_left_out(&member) || done.contains(&side) {
                    continue;
                }
                let cable = self.cables_at(node).await.into_iter().find(|it| it.near.is(node, &side.interface));
                let far = match cable.filter(|cable| reach.nodes.contains(&cable.far.node)) {
                    Some(cable) => self.row_at(&cable.far, "lag").await,
                    None => None,
                };
                let summary = format!("{side} is {}, so {lag} runs without it.", member.word("state"));
                let next = format!("Compare the LACP mode, speed and VLANs of {side} with its far end and with {lag}.");
                let cause = Cause::new(node, FaultKind::LagMemberSuspended, summary, next)
                    .shown_by(membership(&member))
                    .shown_by(far.as_ref().and_then(membership));
                let found = match far.filter(is_left_out) {
                    Some(far) => {
                        done.push(Side::of(&far));
                        cause.shared_with(&far.node, Blame::Either)
                    }
                    None => vec![cause],
                };
                match self.bearing_of(reach, &side).await {
                    Some(_) if self.question.says(CAPACITY) && reach.crosses(node, &lag) => causes.extend(found),
                    Some(confidence) => causes.extend(capped(found, confidence)),
                    None => self.asides.extend(found),
                }
            }
        }
        let which = if causes.is_empty() { "A" } else { "Another" };
        self.rule_out(format!("{which} LAG member that is not bundled"), bundled.into_iter().take(2));
        causes
    }
}

fn is_left_out(member: &Fact) -> bool {
    member.is("state", "suspended") || member.is("state", "individual")
}

fn membership(member: &Fact) -> Option<Observation> {
    member.shows(&["state"], format!("{} is {} in {}.", Side::of(member), member.word("state"), member.word("lag")))
}
