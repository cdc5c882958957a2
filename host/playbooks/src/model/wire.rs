//! A packet's way from one node to the next: the ports and switches between them, and finding the neighbour.

use std::net::IpAddr;

use linesman_core::location::Stage;

use super::bridge::{BRIDGE_HOOKS, Peer};
use super::filter::{Found, Passage};
use super::node::{Stop, Visit};
use super::packet::{Kind, Packet, State, Transit};
use super::{Depth, Drop, Fate, Position, Why};
use crate::map::{Link, Port, Side, is_link_local};
use crate::scene::distinct;
use crate::tables::{Hook, Interface, Need, Neighbor, StackSetting};

/// An Ethernet port takes a frame that is longer than its MTU by a VLAN tag.
const TAG: u32 = 4;
const VRRP_MAC: &str = "00:00:5e:00:0";

impl Visit<'_> {
    pub(super) fn cross(&mut self) -> Result<Position, Stop> {
        let (far, out) = (self.far_end(), self.step.out());
        if let (Some(exit), Ok(Position { node, interface: Some(interface), .. })) = (&mut self.step.exit, &far) {
            exit.to = Some(Side { node: node.clone(), interface: interface.clone() });
        }
        let Some(out) = out.filter(|_| self.model.depth > Depth::Routes && !matches!(far, Err(Stop::Need(_)))) else {
            return far;
        };
        self.check_port(&out)?;
        let link = self.step.link();
        match &link {
            Some(link) => self.check_link(link)?,
            None => self.cross_uncabled(&out, &Peer::Outside(self.step.next_address()), true)?,
        }
        self.resolve(&out, link.as_ref().map(|link| &link.far))?;
        far
    }

    /// The interface that answers for the next hop, on the segment that the packet leaves by.
    fn far_end(&self) -> Result<Position, Stop> {
        let (map, Position { node, vrf, .. }, next) = (self.model.map, &self.step.at, self.step.next_address());
        let entering = |side: &Side, vrf: &str| Position {
            node: side.node.clone(),
            vrf: vrf.to_owned(),
            interface: Some(side.interface.clone()),
        };
        if let Some(link) = self.model.link {
            return Ok(entering(if link.near.node == *node { &link.far } else { &link.near }, vrf));
        }
        let out = self.step.out();
        let mut owners = map.owners_in_any_vrf(next);
        owners.retain(|port| port.node != *node);

        let links = map.links_of(node).into_iter().chain(map.cables_of(node));
        let beside = distinct(links.filter(|link| Some(&link.near) == out.as_ref()).map(|link| link.far));
        let is_plain = owners.len() == 1 && beside.iter().any(|side| side.node == owners[0].node);
        if !is_plain && !map.has_sought(next, node) {
            return Err(Need::Owner(next, node.clone(), out.map(|side| side.interface)).into());
        }
        // Small subnets of 169.254.0.0/16 number links as any others do.
        let is_automatic =
            |port: &Port| is_link_local(port.address()) && (next.is_ipv6() || port.net.prefix_len() <= 16);
        let own = || map.ports_in(node, vrf).filter(|port| Some(port.side()) == out && !is_automatic(port));
        let is_gateway = self.step.exit.as_ref().is_some_and(|exit| exit.gateway.is_some());
        let is_on_link = own().any(|port| port.net.contains(&next) && !port.is_single());
        let is_unnumbered = is_link_local(next) || own().all(|port| port.is_single());

        // Addresses repeat between VRFs and links. A cable tells them apart, and so does the VRF's name.
        let cabled = out.as_ref().and_then(|side| map.across(side));
        let is_cabled = |side: &Side| cabled.as_ref().is_some_and(|far| far.is_at(side));
        let rank = |port: &&Port| {
            (
                !is_cabled(&port.side()),
                port.vrf != *vrf,
                !beside.contains(&port.side()),
                map.is_router(&port.node) != is_gateway,
            )
        };
        let is_distant = |port: &&Port| {
            let shares_subnet =
                map.ports_in(&port.node, &port.vrf).any(|it| own().any(|own| own.subnet() == it.subnet()));
            !is_unnumbered && !shares_subnet && !beside.iter().any(|side| side.node == port.node)
        };
        let is_known_elsewhere = !owners.is_empty();
        owners.retain(|port| !is_distant(port));
        let first = owners.iter().map(rank).min();
        owners.retain(|port| Some(rank(port)) == first);
        if owners.is_empty()
            && is_gateway
            && is_on_link
            && let Some(router) = self.virtual_router(&beside)?
        {
            return Ok(entering(router, vrf));
        }
        let lost = |why: String| Err(Stop::End(Fate::Lost(why)));
        match owners[..] {
            [port, ..] if *vrf != "default" && port.vrf == "default" && !is_on_link => {
                match map.ports_in(&port.node, vrf).next() {
                    Some(_) => Ok(entering(&port.side(), vrf)),
                    None => {
                        lost(format!("{node} sends it out of VRF {vrf} to {}, and labels are not followed.", port.node))
                    }
                }
            }
            [port, ..] if is_on_link || distinct(owners.iter().map(|it| &it.node)).len() == 1 => {
                // A node answers for any of its addresses, so the packet enters by whichever port faces the sender.
                let faces = beside.iter().find(|side| side.node == port.node && !beside.contains(&port.side()));
                let is_own_port = !port.is_single() || is_cabled(&port.side());
                Ok(entering(faces.filter(|_| !is_own_port || !is_on_link).unwrap_or(&port.side()), &port.vrf))
            }
            [_, ..] => lost(format!("Several devices have {next}, the next hop of {node}.")),
            [] => match (cabled, &beside[..]) {
                (Some(far), _)
                    if map.silent.contains(&far.node) && (is_gateway || map.cables_of(&far.node).len() == 1) =>
                {
                    lost(format!("The path could not be followed into {}, which did not answer.", far.node))
                }
                (_, [only]) if is_link_local(next) && next.is_ipv4() => Ok(entering(only, vrf)),
                _ if is_on_link && next == self.step.left.destination && !is_known_elsewhere => {
                    Err(Stop::End(Fate::Attached))
                }
                _ if is_gateway && !is_known_elsewhere => Err(Stop::End(Fate::Leaves)),
                _ if is_known_elsewhere && out.is_some() => Err(self.drop_at(out, Why::Unresolved(next, None))),
                _ if is_gateway => Err(Stop::End(Fate::Leaves)),
                _ => Err(Stop::End(Fate::Attached)),
            },
        }
    }

    /// The router that answers for a next hop which no interface lists: the active one, or the only one.
    fn virtual_router<'s>(&self, beside: &'s [Side]) -> Result<Option<&'s Side>, Need> {
        let (tables, next) = (self.model.tables, self.step.next_address());
        let routers: Vec<&Side> = beside.iter().filter(|side| self.model.map.is_router(&side.node)).collect();
        for router in &routers {
            if tables.gateways(&router.node)?.iter().any(|group| group.is_active && group.address == next) {
                return Ok(Some(router));
            }
        }
        let [only] = routers[..] else { return Ok(None) };
        let is_virtual = |entry: &Neighbor| entry.mac.as_ref().is_some_and(|mac| mac.starts_with(VRRP_MAC));
        Ok(tables.neighbors(&self.step.at.node)?.iter().any(|it| it.address == next && is_virtual(it)).then_some(only))
    }

    fn check_port(&self, side: &Side) -> Result<(), Stop> {
        match self.model.tables.interface(&side.node, &side.interface)? {
            Some(port) if port.is_down => Err(self.drop_at(Some(side.clone()), Why::PortDown(port))),
            _ => Ok(()),
        }
    }

    fn check_link(&mut self, link: &Link) -> Result<(), Stop> {
        let cables = self.model.map.cables_under(link);
        for side in cables.iter().flat_map(|cable| [&cable.near, &cable.far]).chain([&link.far]) {
            self.check_port(side)?;
            let port = self.model.tables.interface(&side.node, &side.interface)?;
            if let Some(port) = port.filter(|it| self.overfills(it)) {
                return Err(self.drop_at(Some(side.clone()), Why::Oversize(link.clone(), port.fact)));
            }
        }
        for (into, out) in cables.iter().map(|cable| &cable.far).zip(cables.iter().skip(1).map(|cable| &cable.near)) {
            self.check_bridge(into, out)?;
        }
        match cables.iter().all(|cable| self.model.map.cables.contains(cable)) {
            true => Ok(()),
            false => self.cross_uncabled(&link.near, &Peer::Port(&link.far), true),
        }
    }

    pub(super) fn overfills(&self, port: &Interface) -> bool {
        port.mtu.is_some_and(|mtu| self.step.left.size > mtu.saturating_add(TAG))
    }

    pub(super) fn check_bridge(&mut self, into: &Side, out: &Side) -> Result<(), Stop> {
        let interfaces = self.model.tables.interfaces(&into.node)?;
        if !interfaces.iter().any(|interface| interface.is_bridge) {
            return Ok(());
        }
        for side in [into, out] {
            let Some(port) = interfaces.iter().find(|port| port.name == side.interface) else { continue };
            match &port.master {
                Some(bridge) => self.check_port(&Side { node: side.node.clone(), interface: bridge.clone() })?,
                None => return Err(self.drop_at(Some(side.clone()), Why::Unbridged(port.clone()))),
            }
        }
        if self.model.depth == Depth::All {
            let ports = self.model.tables.bridge_ports(&into.node)?;
            let ports: Vec<_> =
                ports.iter().filter(|it| it.interface == into.interface || it.interface == out.interface).collect();
            let isolated = ports.first().filter(|_| ports.len() == 2 && ports.iter().all(|port| port.isolated));
            if let Some(port) = ports.iter().find(|port| port.blocks).or(isolated) {
                let side = Side { node: into.node.clone(), interface: port.interface.clone() };
                return Err(self.drop_at(Some(side), Why::Blocked(port.fact.clone())));
            }
        }
        let resolution = Packet::new(Kind::Resolution, self.step.left.source, self.step.next_address());
        for packet in [resolution, self.step.left] {
            let transit = Transit {
                out: Some(out.interface.clone()),
                ..Transit::new(packet, Some(into.interface.clone()), State::Untracked)
            };
            self.filter(into, &BRIDGE_HOOKS, transit, true)?;
        }
        Ok(())
    }

    /// ARP or neighbour discovery for the next hop. `far` is absent if that is not in the inventory.
    fn resolve(&mut self, out: &Side, far: Option<&Side>) -> Result<(), Stop> {
        let (tables, next) = (self.model.tables, self.step.next_address());
        if next.is_multicast() || self.model.depth < Depth::All {
            return Ok(());
        }
        let neighbors = tables.neighbors(&out.node)?;
        let is_here = |interface: &Option<String>| interface.as_ref().is_none_or(|name| out.is_at_port(name));
        let entry = neighbors.iter().find(|entry| entry.address == next && is_here(&entry.interface));
        let real = far.map(|far| tables.interface(&far.node, &far.interface)).transpose()?.flatten();
        if let Some(entry) = entry.filter(|entry| entry.is_static && entry.mac.is_some()) {
            let macs = far.map(|far| tables.interfaces(&far.node)).transpose()?;
            let is_theirs = macs.is_some_and(|all| all.iter().any(|interface| interface.mac == entry.mac));
            return match real.filter(|real| real.mac.is_some() && !is_theirs) {
                Some(real) => Err(self.drop_at(Some(out.clone()), Why::WrongMac(entry.clone(), real))),
                None => Ok(()),
            };
        }
        if let Some(port) = tables.interface(&out.node, &out.interface)?.into_iter().chain(real).find(|it| it.shuns_arp)
        {
            let side = Side { node: port.fact.node.clone(), interface: port.name };
            return Err(self.drop_at(Some(side), Why::ShunsArp(port.fact)));
        }
        self.filter_resolution(out, far, next)?;
        let Some(entry) = entry.filter(|entry| entry.failed) else { return Ok(()) };
        if let Some(far) = far {
            let settings = tables.stack_settings(&far.node)?;
            let silences =
                |it: &&StackSetting| it.applies("arp_ignore", next.is_ipv6(), Some(&far.interface)) && it.value == 8;
            if let Some(setting) = settings.iter().find(silences) {
                return Err(self.drop_at(Some(far.clone()), Why::ShunsArp(setting.fact.clone())));
            }
        }
        Err(self.drop_at(Some(out.clone()), Why::Unresolved(next, Some(entry.clone()))))
    }

    fn filter_resolution(&mut self, out: &Side, far: Option<&Side>, next: IpAddr) -> Result<(), Stop> {
        let own = self.own_address().filter(|own| own.is_ipv6() == next.is_ipv6()).unwrap_or(next);
        let request = Packet::new(Kind::Resolution, own, next);
        for (packet, sender, receiver) in [(request, Some(out), far), (request.reply(), far, Some(out))] {
            if let Some(side) = sender {
                let transit =
                    Transit { out: Some(side.interface.clone()), ..Transit::new(packet, None, State::Untracked) };
                self.filter(side, &[Hook::Output, Hook::Postrouting, Hook::Egress], transit, false)?;
            }
            if let Some(side) = receiver {
                let transit = Transit {
                    is_for_node: true,
                    ..Transit::new(packet, Some(side.interface.clone()), State::Untracked)
                };
                self.filter(side, &[Hook::Ingress, Hook::Prerouting, Hook::Input], transit, false)?;
            }
        }
        Ok(())
    }

    /// Rules that see a packet which the node does not route.
    fn filter(&mut self, side: &Side, hooks: &[Hook], mut transit: Transit, bridged: bool) -> Result<(), Stop> {
        let rules = self.model.tables.filters(&side.node, self.step.left.is_ipv6())?;
        if !rules.is_whole() {
            self.cannot_judge(&side.node, Stage::Filter, None);
            return Ok(());
        }
        let mut found = Found::default();
        let mut passage =
            Passage { rules: &rules, mend: self.model.mend, bridged, own_address: None, found: &mut found };
        let dropped = hooks.iter().find_map(|hook| passage.run(*hook, |_| true, &mut transit));
        if transit.packet.kind != Kind::Resolution {
            self.note(&side.node, Found { acts: Vec::new(), ..found });
        }
        let Some(rule) = dropped else { return Ok(()) };
        let (node, interface, why) = (side.node.clone(), Some(side.interface.clone()), Why::Rule(rule, transit.state));
        Err(Stop::End(Fate::Dropped(Box::new(Drop { node, interface, packet: transit.packet, why }))))
    }

    pub(super) fn drop_at(&self, side: Option<Side>, why: Why) -> Stop {
        let (node, interface) =
            side.map_or((self.step.at.node.clone(), None), |side| (side.node, Some(side.interface)));
        Stop::End(Fate::Dropped(Box::new(Drop { node, interface, packet: self.step.left, why })))
    }
}
