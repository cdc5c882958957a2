//! The sessions between a VRF and its customer's routers, where a route enters and leaves.

use ipnet::IpNet;
use linesman_core::{FaultKind, Operation};

use super::{Vrf, presence};
use crate::carriage::state_of;
use crate::cause::Cause;
use crate::flow::Trace;
use crate::map::Side;
use crate::reading::Fact;
use crate::scene::{Ask, Scene, distinct};

pub(super) struct Peering {
    pub peer: Fact,
    /// The VRF's address on the subnet of the session.
    port: Option<Fact>,
    pub customer: Option<String>,
}

impl Scene<'_> {
    pub(super) async fn peerings(&mut self, edge: &Fact) -> Vec<Peering> {
        let (node, vrf) = (&edge.node, edge.word("name"));
        let ask = |operation: &str| Ask::new(node, Operation::new(operation).with("vrf", vrf.as_str()));
        let reading = self.ask(ask("bgp"), "to see the VRF's peerings").await;
        if reading.is_switched_off() {
            self.unread.remove(&(node.clone(), "bgp".to_owned()));
        }
        let mut peerings = Vec::new();
        for peer in reading.rows().into_iter().filter(|peer| peer.is("vrf", &vrf)) {
            let Some(neighbor) = peer.address("neighbor") else { continue };
            let is_beside = |port: &Fact| {
                let subnet = format!("{}/{}", port.word("address"), port.word("length")).parse::<IpNet>();
                port.is("vrf", &vrf) && subnet.is_ok_and(|subnet| subnet.contains(&neighbor))
            };
            let port =
                self.ask(ask("addresses"), "to see the VRF's interfaces").await.rows().into_iter().find(is_beside);
            let cables = self.cables_at(node).await;
            let cable =
                cables.iter().find(|it| port.as_ref().is_some_and(|port| it.near.is(node, &port.word("interface"))));
            let owners = distinct(self.map.owners(neighbor).into_iter().map(|owner| owner.node.clone()));
            let customer = match (cable, owners.as_slice()) {
                (Some(cable), _) if owners.contains(&cable.far.node) => Some(cable.far.node.clone()),
                (None, [only]) if !self.is_in_other_vrfs(edge, &peer).await => Some(only.clone()),
                _ => None,
            };
            peerings.push(Peering { peer, port, customer });
        }
        peerings
    }

    /// Whether the router has the peer's subnet in another VRF too, so that an owner of the address may be a stranger.
    async fn is_in_other_vrfs(&mut self, edge: &Fact, peer: &Fact) -> bool {
        let addresses = self.read(&edge.node, "addresses", "to see whether its VRFs share addresses").await.rows();
        addresses.iter().filter(|port| port.text("vrf") != edge.text("name")).any(|port| {
            let subnet = format!("{}/{}", port.word("address"), port.word("length")).parse::<IpNet>();
            subnet.ok().zip(peer.address("neighbor")).is_some_and(|(subnet, peer)| subnet.contains(&peer))
        })
    }

    /// Why a session is down, if it is.
    pub(super) async fn examine_peering(&mut self, peering: &Peering) -> Option<Cause> {
        let Peering { peer, port, .. } = peering;
        let session =
            format!("The session of {} with {} in VRF {}", peer.node, peer.word("neighbor"), peer.word("vrf"));
        let state = peer.shows(&["state"], format!("{session} is {}.", peer.word("state")));
        if peer.is("state", "established") {
            self.rule_out(format!("{session} is down"), state);
            return None;
        }
        let interfaces = self.read(&peer.node, "interfaces", "to see the state of the customer's link").await.rows();
        let is_down = |it: &&Fact| port.as_ref().is_some_and(|port| Side::of(port).is(&it.node, &it.word("name")));
        let down = interfaces.iter().filter(|it| it.is("oper", "down")).find(is_down);
        let (kind, why) = match (down, peer.text("reset_cause")) {
            _ if peer.flag("shutdown") => (FaultKind::BgpNeighborShutdown, "it is shut down"),
            (Some(port), _) if port.is("admin", "down") => (FaultKind::InterfaceShutdown, "its interface is shut down"),
            (Some(_), _) => (FaultKind::LinkDown, "its interface has no carrier"),
            (_, Some("bad-as")) => (FaultKind::BgpAsMismatch, "the ends disagree on an AS number"),
            (_, Some("prefix-limit")) => (FaultKind::BgpPrefixLimit, "a prefix limit was passed"),
            _ => (FaultKind::Other, "the router does not say why"),
        };
        let next = format!("Restore the session of {} with {}.", peer.node, peer.word("neighbor"));
        let sure = matches!(kind, FaultKind::BgpNeighborShutdown | FaultKind::InterfaceShutdown);
        let cause = Cause::new(&peer.node, kind, format!("{session} is down: {why}."), next);
        let cause = match kind {
            FaultKind::BgpNeighborShutdown => cause.fixed_by(crate::fix::enable_neighbor(peer)),
            FaultKind::InterfaceShutdown => {
                cause.fixed_by(down.map(|port| crate::fix::enable_interface(&port.word("name"))))
            }
            _ => cause,
        };
        Some(cause.shown_by(state).shown_by(down.and_then(state_of)).sure_if(sure))
    }

    /// No router has the route in the VRF, so it is lost at or before the customer's peering.
    pub(super) async fn examine_entry(&mut self, vrf: &Vrf, destination: IpNet) -> Vec<Cause> {
        let mut causes = Vec::new();
        for edge in &vrf.edges {
            for peering in self.peerings(edge).await {
                let mut own = None;
                if let Some(customer) = &peering.customer {
                    own = self.look_up(customer, None, destination).await.route;
                    if own.is_none() {
                        continue;
                    }
                }
                match (self.examine_peering(&peering).await, own) {
                    (Some(cause), own) => {
                        causes.push(cause.sure_if(own.is_some()).shown_by(own.as_ref().and_then(presence)))
                    }
                    (None, Some(own)) => causes.extend(self.examine_offer(&peering, &own).await),
                    (None, None) => {}
                }
            }
        }
        if causes.is_empty() {
            let summary = format!("No router that was read brings {destination} into VRF {}.", vrf.name);
            self.gap(None, summary, Some("Check the address, and what the customer's router announces.".to_owned()));
        }
        causes
    }

    /// The customer has the route and the session is up: either it is not sent, or it is not accepted.
    async fn examine_offer(&mut self, peering: &Peering, route: &Fact) -> Option<Cause> {
        let (customer, edge, prefix) = (&route.node, &peering.peer.node, route.word("prefix"));
        let operation = Operation::new("bgp_advertised").with("neighbor", peering.port.as_ref()?.word("address"));
        let sent = self.ask(Ask::new(customer, operation), "to see what it announces").await;
        if sent.find("prefix", &prefix).is_some() {
            let summary =
                format!("{customer} announces {prefix} and {edge} does not accept it; its policy was not evaluated.");
            self.gap(Some(edge), summary, Some(format!("Read the inbound policy of {edge} for {customer}.")));
            return None;
        }
        let unsent = sent.lacks(&prefix, format!("{customer} does not announce {prefix} to {edge}."))?;
        let summary = format!("{customer} has {prefix} but does not announce it to {edge}.");
        let next = format!("Check the network statements and the outbound policy of {customer}.");
        let cause = Cause::new(customer, FaultKind::BgpMissingAdvertisement, summary, next);
        Some(cause.shown_by(presence(route)).shown_by([unsent]).sure_if(false))
    }

    /// The last leg, from a VRF that has the route to a customer's router.
    pub(super) async fn examine_delivery(&mut self, peering: &Peering, prefix: IpNet, trace: &mut Trace) {
        let Some(customer) = &peering.customer else { return };
        let lookup = self.look_up(customer, None, prefix).await;
        if let Some(route) = &lookup.route {
            return self.rule_out(format!("{customer} lacks {prefix}"), presence(route));
        }
        let absence = lookup.absence(prefix, "");
        trace.failing |= absence.is_some();
        trace.symptom.extend(absence);
        match self.examine_peering(peering).await {
            Some(cause) => trace.causes.push(cause),
            None => {
                let summary = format!("{} has {prefix}, and {customer} was not seen to learn it.", peering.peer.node);
                let remedy = "Read the session's policies, and check whether the route's path holds the customer's AS.";
                self.gap(Some(customer), summary, Some(remedy.to_owned()));
            }
        }
    }
}
