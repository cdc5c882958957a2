//! Which interface answers for a packet's next hop.

use super::node::{Stop, Visit};
use super::{Fate, Position, Why};
use crate::map::{Port, Side, is_link_local};
use crate::scene::distinct;
use crate::tables::{Need, Neighbor};

const VRRP_MAC: &str = "00:00:5e:00:0";

impl Visit<'_> {
    /// Several, where routers share the address and are equally near.
    pub(super) fn far_ends(&self) -> Result<Vec<Position>, Stop> {
        let (map, next) = (self.model.map, self.step.next_address());
        let Some(out) = self.step.out().filter(|_| self.model.link.is_none() && !is_link_local(next)) else {
            return Ok(vec![self.far_end()?]);
        };
        let is_attached = |port: &&Port| port.net.contains(&next) && !port.is_single();
        let mut holders: Vec<&Port> =
            map.owners_in_any_vrf(next).into_iter().filter(|port| port.node != out.node).collect();
        let is_on_link = map.every_port_of(&out.node).filter(is_attached).any(|port| port.side().is_at(&out));
        let is_gateway = self.step.exit.as_ref().is_some_and(|exit| exit.gateway.is_some());
        if holders.is_empty() && is_gateway && is_on_link && map.has_sought(next, &out.node) {
            for port in
                map.every_port().filter(is_attached).filter(|port| port.node != out.node && map.is_router(&port.node))
            {
                let groups = self.model.tables.gateways(&port.node)?;
                holders.extend(groups.iter().any(|group| group.is_active && group.address == next).then_some(port));
            }
            if let [only] = holders[..] {
                return Ok(vec![Position::entering(only)]);
            }
        }
        let sides = distinct(holders.iter().map(|port| port.side()));
        if sides.len() > 1 && is_on_link && !map.across(&out).is_some_and(|far| sides.iter().any(|it| it.is_at(&far))) {
            let ways = self.model.ways(&out, &sides)?;
            let is_free = ways.iter().all(|way| way.obstacles.is_empty());
            let reached = ways.iter().take(if is_free { usize::MAX } else { 1 });
            let ends = distinct(
                reached
                    .filter_map(|way| holders.iter().find(|port| port.side().is(&way.end)))
                    .map(|port| Position::entering(port)),
            );
            if !ends.is_empty() {
                return Ok(ends);
            }
            if map.owners_in_any_vrf(next).is_empty() {
                return Ok(vec![Position::entering(holders[0])]);
            }
        }
        Ok(vec![self.far_end()?])
    }

    /// The interface that answers for the next hop, on the segment that the packet leaves by.
    fn far_end(&self) -> Result<Position, Stop> {
        let (map, node, next) = (self.model.map, &self.step.at.node, self.step.next_address());
        // A leaked or labelled route leaves by an interface of another VRF.
        let vrf = self.step.out().filter(|out| map.has_address(out)).map_or(&*self.step.at.vrf, |out| map.vrf_at(&out));
        let entering = |side: &Side, vrf: &str| Position {
            vrf: vrf.to_owned(),
            interface: Some(side.interface.clone()),
            ..Position::sender(&side.node)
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
                port.vrf != vrf,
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

    /// The router that answers for a next hop which no interface lists: the only one, if ARP gives a MAC of VRRP.
    fn virtual_router<'s>(&self, beside: &'s [Side]) -> Result<Option<&'s Side>, Need> {
        let (tables, next) = (self.model.tables, self.step.next_address());
        let routers: Vec<&Side> = beside.iter().filter(|side| self.model.map.is_router(&side.node)).collect();
        let [only] = routers[..] else { return Ok(None) };
        let is_virtual = |entry: &Neighbor| entry.mac.as_ref().is_some_and(|mac| mac.starts_with(VRRP_MAC));
        Ok(tables.neighbors(&self.step.at.node)?.iter().any(|it| it.address == next && is_virtual(it)).then_some(only))
    }
}
