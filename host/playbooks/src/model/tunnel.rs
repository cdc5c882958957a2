//! A packet inside another. The outer one is a flow of its own through the underlay.

use std::net::IpAddr;
use std::sync::Arc;

use linesman_core::location::Stage;

use super::node::{Stop, Visit};
use super::packet::{Kind, Packet, State, Transit};
use super::{Depth, Drop, Fate, Mend, Position, Why};
use crate::journey::{Branch, Course};
use crate::map::Side;
use crate::reading::Fact;
use crate::scene::distinct;
use crate::tables::{Need, Tunnel, Vni};

const GRE: Kind = Kind::Outer(47);
const IPIP: Kind = Kind::Outer(4);
pub(super) const ESP: Kind = Kind::Outer(50);
/// The least that ESP adds beside its IP header. The cipher decides the rest.
pub(super) const ESP_HEADERS: u32 = 34;
/// UDP, VXLAN and the inner Ethernet header.
const VXLAN_HEADERS: u32 = 30;
const WIREGUARD_HEADERS: u32 = 40;

/// An outer packet, and the ways that it takes.
#[derive(Debug, Clone)]
pub struct Carriage {
    /// As `VNI 10` or `the tunnel wg0`.
    pub name: String,
    pub course: Course,
    pub branches: Arc<Vec<Branch>>,
}

/// What keeps two ends of a tunnel from passing a packet.
#[derive(Debug, Clone)]
pub struct TunnelFault {
    pub what: TunnelMistake,
    /// The row that shows it, on the node that drops the packet.
    pub own: Fact,
    /// The other end's row, where the two disagree.
    pub other: Option<Fact>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TunnelMistake {
    /// No peer or policy is for this inner address.
    Unselected(IpAddr),
    NoPeerAddress,
    /// The peer's address is not that of the other end.
    PeerAddress,
    /// Its own outer address is on none of its interfaces.
    SourceAddress,
    /// The two rows' values of these names should be the same.
    Differs(&'static str, &'static str),
    NoAssociation,
}

impl Carriage {
    pub fn failing(&self) -> Option<&Branch> {
        self.branches.iter().find(|branch| branch.drop().is_some())
    }

    /// The nodes that take the outer packet in.
    pub fn receivers(&self) -> Vec<String> {
        let delivered = self.branches.iter().filter(|branch| matches!(branch.fate, Fate::Delivered));
        distinct(delivered.filter_map(|branch| Some(branch.steps.last()?.at.node.clone())))
    }
}

impl Visit<'_> {
    /// Follows the outer packet, which is `outer` with its size and, where that is absent, its source yet to be set.
    pub(super) fn carry(
        &mut self,
        name: String,
        from: Position,
        source: Option<IpAddr>,
        mut outer: Packet,
        headers: u32,
    ) -> Result<Carriage, Stop> {
        let model = self.model;
        let ip_header = if outer.is_ipv6() { 40 } else { 20 };
        outer.size = self.step.left.size + headers + if outer.kind == Kind::Labelled { 0 } else { ip_header };
        outer.source = match source {
            Some(source) => source,
            None => {
                let routes = model.choose(&from.node, &from.vrf, &Transit::new(outer, None, State::New))?.routes;
                let own = model
                    .map
                    .ports_in(&from.node, &from.vrf)
                    .filter(|it| it.is_routable() && it.address().is_ipv6() == outer.is_ipv6());
                let own = own
                    .min_by_key(|port| routes.first().is_none_or(|it| it.interface.as_ref() != Some(&port.interface)));
                routes.first().and_then(|it| it.source).or(own.map(|it| it.address())).unwrap_or(outer.source)
            }
        };
        let depth = if outer.kind == Kind::Labelled { Depth::Routes } else { model.depth };
        let course = Course::new(from, outer, depth).mended(Mend::Listening);
        let carriage = Carriage { name, branches: model.tables.underlay(&course)?, course };
        for step in carriage.branches.iter().flat_map(|branch| &branch.steps) {
            step.unknown.iter().for_each(|it| self.cannot_judge(&it.node, it.stage, it.rule.clone()));
            self.step.hazards.extend(step.hazards.iter().cloned());
        }
        self.step.under.push(carriage.clone());
        let some_pass = carriage.branches.iter().any(Branch::gets_through);
        match carriage.failing().and_then(Branch::drop).filter(|_| !(some_pass && self.is_lucky)) {
            Some(Drop { node, interface, .. }) => {
                self.has_other_luck = some_pass;
                let (node, interface, packet) = (node.clone(), interface.clone(), self.step.left);
                Err(Stop::End(Fate::Dropped(Box::new(Drop {
                    node,
                    interface,
                    packet,
                    why: Why::Underlay(Box::new(carriage.clone())),
                }))))
            }
            None => Ok(carriage),
        }
    }

    pub(super) fn carry_vxlan(&mut self, near: &Vni, peer: IpAddr) -> Result<Carriage, Stop> {
        let node = &near.fact.node;
        let is_foreign = |source: &IpAddr| !self.model.map.owns(node, *source) && !self.model.map.is_switch(node);
        if near.source.filter(is_foreign).is_some() {
            return Err(self.tunnel_drop(TunnelMistake::SourceAddress, &near.fact, None));
        }
        let outer = Packet { destination_port: Some(near.port), ..Packet::new(Kind::Udp, peer, peer) };
        self.carry(format!("VNI {}", near.vni), Position::sender(node), near.source, outer, VXLAN_HEADERS)
    }

    pub(super) fn tunnel_drop(&self, what: TunnelMistake, own: &Fact, other: Option<&Fact>) -> Stop {
        let why = Why::Tunnel(Box::new(TunnelFault { what, own: own.clone(), other: other.cloned() }));
        let (node, interface) = (own.node.clone(), own.text("interface").map(str::to_owned));
        Stop::End(Fate::Dropped(Box::new(Drop { node, interface, packet: self.step.left, why })))
    }

    /// Absent unless the packet leaves by a tunnel interface whose ends can be read.
    pub(super) fn cross_tunnel(&mut self) -> Result<Option<Vec<Position>>, Stop> {
        let (model, Some(out)) = (self.model, self.step.out()) else { return Ok(None) };
        let may_be = |it: &crate::tables::Interface| it.is_any(&["gre", "ipip", "wireguard", "tunnel", "tun"]);
        if model.depth == Depth::Routes {
            return Ok(None);
        }
        let Some(port) = model.tables.interface(&out.node, &out.interface)?.filter(may_be) else { return Ok(None) };
        if port.is_down {
            return Err(self.drop_at(Some(out), Why::PortDown(port)));
        }
        let table = model.tables.tunnels(&out.node)?;
        let peers: Vec<&Tunnel> = table.iter().filter(|it| out.is_at_port(&it.interface)).collect();
        let inner = self.step.left;
        let Some(near) = peers.iter().copied().max_by_key(|it| it.selects(inner.destination)) else {
            if !table.is_whole() {
                self.cannot_judge(&out.node, Stage::Link, None);
            }
            return Ok(None);
        };
        if near.is_selective() && near.selects(inner.destination).is_none() {
            return Err(self.tunnel_drop(TunnelMistake::Unselected(inner.destination), &near.fact, None));
        }
        let partner = self.partner(&out, near)?;
        let Some(peer) = near.peer else {
            if !near.is_selective() {
                // A multipoint tunnel finds its peers by a protocol that is not read.
                self.cannot_judge(&out.node, Stage::Link, None);
                return Ok(None);
            }
            // It waits to be called, so what stops the other end's calls is the fault.
            if let Some((caller, address)) = partner.as_ref().and_then(|it| Some((it, it.peer?))) {
                let calls = self.carry_through(caller, address)?;
                if !calls.receivers().contains(&out.node) {
                    return Err(self.tunnel_drop(TunnelMistake::PeerAddress, &caller.fact, Some(&near.fact)));
                }
                self.compare_ends(caller, near, Some(calls.course.packet))?;
            }
            return Err(self.tunnel_drop(
                TunnelMistake::NoPeerAddress,
                &near.fact,
                partner.as_ref().map(|it| &it.fact),
            ));
        };
        let is_own = |node: &str, address| model.map.owners_in_any_vrf(address).iter().any(|it| it.node == node);
        if near.source.is_some_and(|source| !is_own(&out.node, source)) {
            return Err(self.tunnel_drop(TunnelMistake::SourceAddress, &near.fact, None));
        }
        let carried = self.carry_through(near, peer);
        let Some(far) = partner else {
            let receiver = carried?.receivers().pop();
            return match receiver {
                Some(node) if model.tables.tunnels(&node)?.is_whole() => {
                    Err(self.tunnel_drop(TunnelMistake::PeerAddress, &near.fact, None))
                }
                Some(_) => Ok(None),
                None => Err(Stop::End(Fate::Leaves)),
            };
        };
        let node = far.fact.node.clone();
        let arrived = match &carried {
            Err(Stop::Need(_)) => return carried.map(|_| None),
            Err(_) => None,
            Ok(carriage) => carriage
                .branches
                .iter()
                .filter_map(|it| it.steps.last())
                .find(|it| it.at.node == node)
                .map(|it| it.left),
        };
        // Beyond the inventory, or with a handshake to show for it, the address may be translated to the far end's.
        let may_be_translated = near.fact.flag("has_handshake") && !model.map.has_home(peer);
        if arrived.is_none() && !is_own(&node, peer) && !may_be_translated && far.source != Some(peer) {
            return Err(self.tunnel_drop(TunnelMistake::PeerAddress, &near.fact, Some(&far.fact)));
        }
        carried?;
        self.check_far_end(near, &far, arrived)?;
        let side = Side::new(&node, &far.interface);
        let Some(port) = model.tables.interface(&node, &far.interface)? else { return Ok(None) };
        if port.is_down {
            return Err(self.drop_at(Some(side), Why::PortDown(port)));
        }
        let vrf = model.map.vrf_at(&side).to_owned();
        Ok(Some(vec![Position { vrf, interface: Some(side.interface), ..Position::sender(&node) }]))
    }

    fn carry_through(&mut self, near: &Tunnel, peer: IpAddr) -> Result<Carriage, Stop> {
        let (kind, headers) = match near.kind.as_str() {
            "wireguard" => (Kind::Udp, WIREGUARD_HEADERS),
            "gre" => (GRE, if near.fact.values.contains_key("tunnel_id") { 8 } else { 4 }),
            "ipsec" => (ESP, ESP_HEADERS),
            _ => (IPIP, 0),
        };
        let (source_port, destination_port) = (near.fact.number("port"), near.fact.number("peer_port"));
        let outer = Packet { source_port, destination_port, ..Packet::new(kind, peer, peer) };
        let from = Position {
            vrf: near.fact.text("vrf").unwrap_or("default").to_owned(),
            ..Position::sender(&near.fact.node)
        };
        self.carry(format!("the tunnel {}", near.interface), from, near.source, outer, headers)
    }

    /// The settings that both ends must share.
    fn compare_ends(&self, near: &Tunnel, far: &Tunnel, arrived: Option<Packet>) -> Result<(), Stop> {
        let value = |row: &Tunnel, name: &str| row.fact.values.contains_key(name).then(|| row.fact.word(name));
        let is_port_kept = arrived.is_some_and(|it| it.destination_port == near.fact.number("peer_port"));
        let pairs = [
            ("type", "type"),
            ("tunnel_id", "tunnel_id"),
            ("peer_identity", "identity"),
            ("identity", "peer_identity"),
            ("peer_port", "port"),
        ];
        for (own, theirs) in pairs.into_iter().filter(|(own, _)| *own != "peer_port" || is_port_kept) {
            let theirs =
                if own == "tunnel_id" && value(far, "peer_tunnel_id").is_some() { "peer_tunnel_id" } else { theirs };
            let (first, second) = (value(near, own), value(far, theirs));
            if first != second && (own == "tunnel_id" || first.is_some() && second.is_some()) {
                return Err(self.tunnel_drop(TunnelMistake::Differs(own, theirs), &near.fact, Some(&far.fact)));
            }
        }
        Ok(())
    }

    /// `arrived` is the outer packet as it reaches the far end, if it could be followed there.
    fn check_far_end(&self, near: &Tunnel, far: &Tunnel, arrived: Option<Packet>) -> Result<(), Stop> {
        let source = self.step.left.source;
        let rows = self.model.tables.tunnels(&far.fact.node)?;
        let longest = rows.iter().filter(|it| it.interface == far.interface).filter_map(|it| it.selects(source)).max();
        if far.is_selective() && longest.is_none() {
            return Err(self.tunnel_drop(TunnelMistake::Unselected(source), &far.fact, None));
        }
        self.compare_ends(near, far, arrived)?;
        if let Some(outer) = arrived.filter(|_| !far.is_selective()) {
            if far.source.is_some_and(|own| own != outer.destination) {
                let is_own = far.source.is_some_and(|it| self.model.map.owns(&far.fact.node, it));
                return Err(match is_own {
                    true => self.tunnel_drop(TunnelMistake::Differs("peer", "source"), &near.fact, Some(&far.fact)),
                    false => self.tunnel_drop(TunnelMistake::SourceAddress, &far.fact, None),
                });
            }
            if let Some(peer) = far.peer.filter(|peer| *peer != outer.source) {
                let is_ours = self.model.map.owns(&near.fact.node, peer);
                let what = if is_ours { TunnelMistake::Differs("peer", "source") } else { TunnelMistake::PeerAddress };
                return Err(self.tunnel_drop(what, &far.fact, Some(&near.fact)));
            }
        }
        match far.is_selective() && far.selects(source) != longest {
            true => Err(self.tunnel_drop(TunnelMistake::Unselected(source), &far.fact, None)),
            false => Ok(()),
        }
    }

    /// The other end, by whichever of its keys and addresses still agree.
    fn partner(&self, out: &Side, near: &Tunnel) -> Result<Option<Tunnel>, Need> {
        let map = self.model.map;
        let owners = |address: Option<IpAddr>| {
            address.into_iter().flat_map(|it| map.owners_in_any_vrf(it)).map(|it| it.node.clone())
        };
        let inside: Vec<Side> =
            map.links_of(&out.node).into_iter().filter(|link| link.near.is_at(out)).map(|link| link.far).collect();
        let homes = map.gateways(self.step.left.destination).into_iter().map(|it| it.node.clone());
        let nodes = owners(near.peer)
            .chain(owners(Some(self.step.next_address())))
            .chain(inside.iter().map(|it| it.node.clone()))
            .chain(homes);
        let mut best = (0, None);
        for node in distinct(nodes.filter(|node| *node != out.node)) {
            for far in self.model.tables.tunnels(&node)?.iter() {
                let same = |own: &str, theirs: &str| near.fact.text(own).is_some_and(|text| far.fact.is(theirs, text));
                let is_inside = inside.contains(&Side::new(&node, &far.interface));
                let agreements = [
                    (4, same("peer_identity", "identity")),
                    (4, same("identity", "peer_identity")),
                    (2, near.peer.is_some_and(|it| map.owns(&node, it)) && far.kind == near.kind),
                    (2, far.peer.is_some_and(|it| map.owns(&out.node, it)) && far.kind == near.kind),
                    (if inside.len() == 1 { 3 } else { 0 }, is_inside),
                ];
                let score: u8 = agreements.iter().filter(|(_, holds)| *holds).map(|(weight, _)| weight).sum();
                if score > 0 && score >= best.0 {
                    best = (score, Some(far.clone()));
                }
            }
        }
        Ok(best.1)
    }
}
