//! A packet's way from one node to the next: the ports and switches between them, and finding the neighbour.

use std::net::IpAddr;

use linesman_core::location::Stage;

use super::bridge::{BRIDGE_HOOKS, Peer};
use super::filter::{Found, Passage};
use super::node::{Stop, Visit};
use super::packet::{Kind, Packet, State, Transit};
use super::{Depth, Drop, Fate, Leg, Model, Next, Position, Step, Way, Why};
use crate::map::{Link, Side};
use crate::tables::{Hook, Interface, Need, StackSetting};

/// An Ethernet port takes a frame that is longer than its MTU by a VLAN tag.
const TAG: u32 = 4;
/// Two pairs of switches with two links to each host give eight.
const MOST_WAYS: usize = 16;

impl Model<'_> {
    /// Where a frame dies on its way from one end of a segment to the other.
    pub fn frame_drop(&self, link: &Link, packet: Packet) -> Result<Option<Drop>, Need> {
        match Visit::new(self, &Position::sender(&link.near.node), packet).check_link(link) {
            Err(Stop::Need(need)) => Err(need),
            Err(Stop::End(Fate::Dropped(drop))) => Ok(Some(*drop)),
            _ => Ok(None),
        }
    }
}

impl Visit<'_> {
    /// One branch for each node that may be the next.
    pub(super) fn cross(mut self) -> Result<Vec<(Step, Next)>, Need> {
        let before = self.clone();
        let mut visits = Vec::new();
        match self.cross_wrapped() {
            Ok(Some(ends)) => visits.extend(ends.into_iter().map(|end| (self.clone(), Ok(end)))),
            Err(stop) => visits.push((self, Err(stop))),
            Ok(None) => {
                let ends =
                    self.far_ends().map_or_else(|stop| vec![Err(stop)], |ends| ends.into_iter().map(Ok).collect());
                for far in ends {
                    let mut visit = self.clone();
                    let onward = visit.cross_segment(far.map(|far| Position { labels: self.labels.clone(), ..far }));
                    visits.push((visit, onward));
                }
            }
        }
        let has_other_luck = visits.iter().any(|(visit, _)| visit.has_other_luck);
        let mut branches = Vec::new();
        for (mut visit, onward) in visits {
            visit.lead_to(&onward);
            branches.push(visit.finish(onward)?);
        }
        if has_other_luck && !before.is_lucky {
            branches.extend(Self { is_lucky: true, ..before }.cross()?);
        }
        Ok(branches)
    }

    /// Absent unless the packet is put into another.
    fn cross_wrapped(&mut self) -> Result<Option<Vec<Position>>, Stop> {
        for cross in [Self::cross_ipsec, Self::cross_tunnel, Self::cross_to_far_vrf] {
            if self.model.link.is_none()
                && let Some(ends) = cross(self)?
            {
                return Ok(Some(ends));
            }
        }
        Ok(None)
    }

    fn lead_to(&mut self, far: &Result<Position, Stop>) {
        if let (Some(exit), Ok(Position { node, interface: Some(interface), .. })) = (&mut self.step.exit, far) {
            exit.to = Some(Side::new(node, interface));
        }
    }

    fn cross_segment(&mut self, far: Result<Position, Stop>) -> Result<Position, Stop> {
        self.lead_to(&far);
        let Some(out) =
            self.step.out().filter(|_| self.model.depth > Depth::Routes && !matches!(far, Err(Stop::Need(_))))
        else {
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

    fn check_port(&self, side: &Side) -> Result<(), Stop> {
        match self.model.tables.interface(&side.node, &side.interface)? {
            Some(port) if port.is_down => Err(self.drop_at(Some(side.clone()), Why::PortDown(port))),
            _ => Ok(()),
        }
    }

    fn check_link(&mut self, link: &Link) -> Result<(), Stop> {
        let is_cable = self.model.map.across(&link.near).is_some_and(|far| far.is_at(&link.far));
        let ways = match is_cable || !self.may_be_switched(link)? {
            true => Vec::new(),
            false => self.ways_across(link)?,
        };
        if ways.is_empty() {
            self.check_port(&link.far)?;
            self.check_size(link, [&link.near, &link.far])?;
            return if is_cable { Ok(()) } else { self.cross_uncabled(&link.near, &Peer::Port(&link.far), true) };
        }
        if !ways[0].obstacles.is_empty() {
            self.step.legs.clone_from(&ways[0].legs);
            return Err(self.obstacle(link, ways)?);
        }
        for way in ways.iter().take(MOST_WAYS) {
            way.unread.iter().for_each(|node| self.cannot_judge(node, Stage::Port, None));
            self.step.legs.extend(way.legs.iter().cloned());
            way.legs.iter().try_for_each(|leg| self.check_leg(link, leg))?;
        }
        self.check_port(&link.far)?;
        self.check_size(link, [&link.near, &link.far])
    }

    /// A sender in the wrong VLAN meets an obstacle at every port, which may be too many to find its way by.
    fn ways_across(&self, link: &Link) -> Result<Vec<Way>, Need> {
        let mut ways = self.model.ways(&link.near, std::slice::from_ref(&link.far))?;
        if ways.is_empty() {
            ways = self.model.ways(&link.far, std::slice::from_ref(&link.near))?;
            ways.retain(|way| !way.obstacles.is_empty());
        }
        Ok(ways)
    }

    /// Whether it is worth looking for the cables between two interfaces.
    fn may_be_switched(&self, link: &Link) -> Result<bool, Need> {
        let (map, tables) = (self.model.map, self.model.tables);
        let is_lan = map
            .every_port_of(&link.near.node)
            .any(|port| port.side() == link.near && port.is_lan() && port.is_routable());
        if map.across(&link.near).is_some() || (is_lan && map.has_switches()) {
            return Ok(true);
        }
        for (own, other) in [(&link.near, &link.far), (&link.far, &link.near)] {
            let Some(port) = tables.interface(&own.node, &own.interface)? else { continue };
            let names_another = map.named_in(&port.fact.word("description")).is_some_and(|node| *node != other.node);
            if port.parent().is_some() || port.is_any(&["bridge", "bond"]) || port.is_served() || names_another {
                return Ok(true);
            }
        }
        let next = self.step.next_address();
        Ok(is_lan
            && self.model.depth == Depth::All
            && tables.neighbors(&link.near.node)?.iter().any(|it| it.address == next && it.failed))
    }

    /// A port in the wrong VLAN shows as one obstacle only to a frame that comes to it, so the way back is tried too.
    fn obstacle(&self, link: &Link, mut ways: Vec<Way>) -> Result<Stop, Need> {
        let is_vlan = |way: &Way| way.obstacles.iter().any(|(_, why)| matches!(why, Why::Vlan(_)));
        if ways.iter().any(is_vlan) {
            let back = self.model.ways(&link.far, std::slice::from_ref(&link.near))?;
            ways.extend(back.into_iter().filter(|way| !way.obstacles.is_empty()));
        }
        let is_standby = |why: &Why| matches!(why, Why::Blocked(row) if row.is("state", "blocking"));
        let count = |way: &Way| (way.obstacles.iter().any(|(_, why)| is_standby(why)), way.obstacles.len());
        ways.sort_by_key(|way| (count(way), is_vlan(way)));
        let (side, mut why) = ways[0].obstacles[0].clone();
        if let Why::Vlan(faults) = &mut why {
            let equals = ways.iter().skip(1).filter(|way| count(way) == count(&ways[0]));
            for (_, other) in equals.flat_map(|way| way.obstacles.first()) {
                let Why::Vlan(other) = other else { continue };
                faults.extend(
                    other
                        .iter()
                        .filter(|it| faults.iter().all(|known| known.port.fact != it.port.fact))
                        .cloned()
                        .collect::<Vec<_>>(),
                );
            }
        }
        Ok(self.drop_at(Some(side), why))
    }

    fn check_leg(&mut self, link: &Link, leg: &Leg) -> Result<(), Stop> {
        match leg {
            Leg::Cable(cable) if self.model.map.cables_under(link).contains(cable) => {
                self.check_size(link, [&cable.near, &cable.far])
            }
            Leg::Cable(cable) => self.check_size(cable, [&cable.near, &cable.far]),
            Leg::Bridge { into, out, .. } => self.filter_bridged(into, out),
            Leg::Tunnel { near, far, peer } => {
                let [own, theirs] = [near, far].map(|vni| Side::new(&vni.fact.node, &vni.interface));
                self.check_size(&Link { near: own.clone(), far: theirs }, [&own])?;
                match peer {
                    Some(peer) => self.carry_vxlan(near, *peer).map(drop),
                    None => {
                        self.cannot_judge(&own.node, Stage::Link, None);
                        Ok(())
                    }
                }
            }
        }
    }

    fn check_size<const N: usize>(&self, link: &Link, sides: [&Side; N]) -> Result<(), Stop> {
        for side in sides {
            if let Some(port) =
                self.model.tables.interface(&side.node, &side.interface)?.filter(|it| self.overfills(it))
            {
                return Err(self.drop_at(Some(side.clone()), Why::Oversize(link.clone(), port.fact)));
            }
        }
        Ok(())
    }

    pub(super) fn overfills(&self, port: &Interface) -> bool {
        port.mtu.is_some_and(|mtu| self.step.left.size + self.labels_length() > mtu.saturating_add(TAG))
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
        self.filter_bridged(into, out)
    }

    fn filter_bridged(&mut self, into: &Side, out: &Side) -> Result<(), Stop> {
        if !self.model.tables.interfaces(&into.node)?.iter().any(|interface| interface.is_bridge) {
            return Ok(());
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
