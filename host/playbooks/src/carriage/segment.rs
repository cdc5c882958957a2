//! Why two interfaces that are up on one subnet do not hear each other: bridges, ARP and duplicates.

use linesman_core::{Confidence, FaultKind};

use super::{Packet, Role};
use crate::Observation;
use crate::cause::{Blame, Cause, End};
use crate::flow::Path;
use crate::map::{Link, Port, Side};
use crate::probe::Probe;
use crate::reading::Fact;
use crate::scene::{Scene, distinct};

impl Scene<'_> {
    /// `silence` is the probe across the link that got no answer.
    pub async fn examine_segment(&mut self, link: &Link, silence: &Probe) -> Vec<Cause> {
        let mut causes = self.examine_bridges(link).await;
        if causes.is_empty() {
            causes = self.examine_arp(link).await;
        }
        if causes.is_empty() {
            causes = self.duplicate_macs(link).await;
        }
        if causes.is_empty() {
            // A neighbour that ignores pings is common, so silence alone is no fault.
            causes = self.examine_unresolved_neighbor(link, silence).await;
        }
        causes.into_iter().map(|cause| cause.shown_by(silence.observed())).collect()
    }

    async fn examine_bridges(&mut self, link: &Link) -> Vec<Cause> {
        let cables = self.cables_under(link);
        let sides: Vec<Side> = cables.iter().flat_map(|cable| [cable.near.clone(), cable.far.clone()]).collect();
        let mut causes = Vec::new();
        for side in sides.iter().filter(|side| **side != link.near && **side != link.far) {
            causes.extend(self.stray_port(side).await);
            if let Some(bridge) = self.interface(side).await.and_then(|port| port.text("master").map(str::to_owned)) {
                causes.extend(self.examine_lone_interface(&Side { node: side.node.clone(), interface: bridge }).await);
            }
        }
        if self.map.cables.iter().any(|cable| cables.contains(cable)) {
            return causes;
        }
        // With no cables to follow, any port that is up and in no bridge may be the one.
        let unaddressed = |node: &&String| !self.map.is_router(node) && self.map.links_of(node).is_empty();
        let ends = [link.near.node.clone(), link.far.node.clone()];
        let switches = distinct(self.map.surveyed.iter().filter(unaddressed).cloned().chain(ends));
        for reading in self.read_all(&switches, "interfaces", "to look for a port outside its bridge").await {
            for fact in reading.facts().iter().filter(|fact| fact.is("oper", "up")) {
                let side = Side { node: fact.node.clone(), interface: fact.word("name") };
                if !self.map.ports.iter().any(|port| port.side() == side && port.address().is_ipv4()) {
                    causes.extend(self.stray_port(&side).await.map(|cause| cause.sure_if(false)));
                }
            }
        }
        causes
    }

    async fn stray_port(&mut self, side: &Side) -> Option<Cause> {
        let interfaces = self.read(&side.node, "interfaces", "to see which ports its bridge has").await;
        let port = interfaces.find("name", &side.interface)?;
        let all = interfaces.facts();
        let member = all.iter().find(|other| other.text("master").is_some());
        let empty_bridge = all.iter().find(|other| other.is("type", "bridge")).and_then(|bridge| bridge.text("name"));
        let bridge = member.and_then(|member| member.text("master")).or(empty_bridge)?;
        let is_port = !port.is("type", "loopback") && !port.is("type", "bridge") && !port.is("name", bridge);
        if port.text("master").is_some() || !is_port {
            return None;
        }
        let faces = self.map.across(side).map(|far| format!(", which leads to {},", far.node)).unwrap_or_default();
        let summary = format!("{side}{faces} is not in the bridge {bridge}.");
        let cause =
            Cause::new(&side.node, FaultKind::BridgePortMissing, summary, format!("Put {side} back into {bridge}."));
        let peer = member.and_then(|m| m.shows(&["master"], format!("{} {} is in {bridge}.", m.node, m.word("name"))));
        Some(cause.shown_by(port.shows(&["oper"], format!("{side} is up, and in no bridge."))).shown_by(peer))
    }

    async fn examine_arp(&mut self, link: &Link) -> Vec<Cause> {
        let mut causes = Vec::new();
        self.read_both(&link.near.node, &link.far.node, "arp", "to see whether the neighbours resolve each other")
            .await;
        for link in [link.clone(), link.reversed()] {
            let entry = self.arp_entry(&link).await;
            let real = self.interface(&link.far).await;
            if let (Some(entry), Some(real)) = (&entry, real)
                && entry.is("state", "static")
                && real.text("mac").is_some_and(|mac| entry.text("mac").is_some_and(|held| held != mac))
            {
                let (address, held, mac) = (entry.word("address"), entry.word("mac"), real.word("mac"));
                let summary = format!(
                    "{} has a static ARP entry {held} for {address}, but {} has the MAC {mac}.",
                    link.near.node, link.far.node
                );
                let next = format!("Remove the static ARP entry for {address} on {}.", link.near.node);
                causes.push(
                    Cause::new(&link.near.node, FaultKind::WrongStaticArp, summary, next)
                        .shown_by(entry.shows(&["mac"], format!("{} holds {held} for {address}.", link.near.node)))
                        .shown_by(real.shows(&["mac"], format!("{} has the MAC {mac}.", link.far))),
                );
            }
            let interface = Some(link.near.interface.clone());
            for role in [Role::Receives(interface.clone()), Role::Sends(interface)] {
                let found = self.filter_causes(&link.near.node, role, &Packet::arp()).await;
                causes.extend(found.into_iter().map(|cause| cause.shown_by(entry.as_ref().and_then(unresolved))));
            }
        }
        for switch in self.switches_under(link) {
            causes.extend(self.filter_causes(&switch, Role::Bridges, &Packet::arp()).await);
        }
        causes
    }

    pub fn switches_under(&self, link: &Link) -> Vec<String> {
        self.cables_under(link).into_iter().skip(1).map(|cable| cable.near.node).collect()
    }

    /// What the near end holds for the far end's address.
    async fn arp_entry(&mut self, link: &Link) -> Option<Fact> {
        let address = self.map.port_at(&link.far)?.address();
        let table = self.read(&link.near.node, "arp", "to see whether it resolves its neighbour").await;
        table.facts().into_iter().find(|entry| entry.address("address") == Some(address))
    }

    async fn examine_unresolved_neighbor(&mut self, link: &Link, silence: &Probe) -> Vec<Cause> {
        let link = if silence.shot.node == link.near.node { link.clone() } else { link.reversed() };
        let unresolved = self.arp_entry(&link).await.as_ref().and_then(unresolved);
        let summary = format!("The link between {link} is up at both ends, and carries nothing.");
        let next = format!("Check whatever lies between {link}: a switch, a carrier's circuit, a media converter.");
        let cause = Cause::new(&link.near.node, FaultKind::LinkLoss, summary, next);
        if self.drops_own_probes(&link).await {
            return Vec::new();
        }
        let all_read =
            ![&link.near.node, &link.far.node].iter().any(|node| self.unread.iter().any(|(who, _)| who == *node));
        if unresolved.is_none() || !all_read {
            self.asides.push(cause.shown_by(silence.observed()).at_most(Confidence::Low));
            return Vec::new();
        }
        cause.shown_by(unresolved).shared_with(&link.far.node, Blame::Either)
    }

    /// Addresses and MACs that two members of a segment on the path both use.
    pub async fn examine_duplicates(&mut self, path: &Path) -> Vec<Cause> {
        let mut causes = Vec::new();
        for link in &path.links {
            for side in [&link.near, &link.far] {
                let Some(port) = self.map.port_at(side).cloned() else { continue };
                causes.extend(self.duplicate_address(&port).await);
            }
            causes.extend(self.duplicate_macs(link).await);
        }
        causes.into_iter().map(|cause| cause.sure_if(path.trial.fails())).collect()
    }

    async fn duplicate_address(&mut self, port: &Port) -> Vec<Cause> {
        let twin = self.map.members(port).into_iter().find(|other| other.address() == port.address()).cloned();
        // Routers share a gateway address on purpose.
        let Some(twin) = twin.filter(|twin| !(self.map.is_router(&twin.node) && self.map.is_router(&port.node))) else {
            return Vec::new();
        };
        let has_another = |port: &Port| {
            self.map
                .ports_of(&port.node)
                .any(|own| own.address() != port.address() && port.net.contains(&own.address()))
        };
        let blame = match End::lacking(!has_another(port), !has_another(&twin)) {
            Some(end) => {
                Blame::Sure(end, format!("{} has another address of its own there.", end.of(&port.node, &twin.node)))
            }
            None => match End::lacking(self.map.is_router(&port.node), self.map.is_router(&twin.node)) {
                Some(end) => Blame::Likely(end, "It is the subnet's gateway address.".to_owned()),
                None => Blame::Either,
            },
        };
        let summary = format!("{} and {} both use {}.", port.side(), twin.side(), port.address());
        let next = format!("Remove {} from the device that should not have it.", port.address());
        let cause = Cause::new(&port.node, FaultKind::DuplicateIp, summary, next);
        cause.shown_by(port.observed()).shown_by(twin.observed()).shared_with(&twin.node, blame)
    }

    pub async fn duplicate_macs(&mut self, link: &Link) -> Vec<Cause> {
        let Some(port) = self.map.port_at(&link.near) else { return Vec::new() };
        let members = self.map.members(port).into_iter().map(Port::side);
        let sides: Vec<Side> = distinct([link.near.clone(), link.far.clone()].into_iter().chain(members));
        let nodes = distinct(sides.iter().map(|side| side.node.clone()));
        self.read_all(&nodes, "interfaces", "to compare the MACs on its subnet").await;
        let mut seen: Vec<(Side, Fact)> = Vec::new();
        for side in sides {
            let Some(fact) = self.interface(&side).await.filter(|fact| fact.is("oper", "up")) else { continue };
            let same = |(other, known): &&(Side, Fact)| {
                other.node != side.node && known.text("mac").is_some_and(|mac| fact.is("mac", mac))
            };
            let both_routers =
                |other: &Side| self.map.is_router(&other.node) && self.map.is_router(&side.node) && side != link.far;
            if let Some((other, known)) = seen.iter().take(2).find(same).filter(|(other, _)| !both_routers(other)) {
                let mac = fact.word("mac");
                let shown = [(other, known), (&side, &fact)]
                    .map(|(side, fact)| fact.shows(&["mac"], format!("{side} has the MAC {mac}.")));
                let summary = format!("{other} and {side} both use the MAC {mac}, on one subnet.");
                let cause = Cause::new(
                    &side.node,
                    FaultKind::DuplicateMac,
                    summary,
                    "Give one of them a MAC of its own.".to_owned(),
                );
                return cause.shown_by(shown.into_iter().flatten()).shared_with(&other.node, Blame::Either);
            }
            seen.push((side, fact));
        }
        Vec::new()
    }
}

pub fn unresolved(entry: &Fact) -> Option<Observation> {
    let statement = format!("{} gets no ARP reply for {}.", entry.node, entry.word("address"));
    entry.shows(&["state"], statement).filter(|_| entry.is("state", "incomplete"))
}
