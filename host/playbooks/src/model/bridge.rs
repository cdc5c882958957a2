//! Bridges that no known cable leads through. Their MAC tables tell whether a frame crosses them.

use std::net::IpAddr;

use linesman_core::location::Stage;

use super::filter::{Found, Passage};
use super::node::{Stop, Visit};
use super::packet::{State, Transit};
use super::{Depth, Why};
use crate::map::{Link, Side};
use crate::reading::Fact;
use crate::tables::{Hook, Need};

pub(super) const BRIDGE_HOOKS: [Hook; 5] =
    [Hook::Ingress, Hook::Prerouting, Hook::Forward, Hook::Postrouting, Hook::Egress];

/// The other end of a frame's way across a segment.
pub(super) enum Peer<'a> {
    Port(&'a Side),
    /// It is not in the inventory.
    Outside(IpAddr),
}

impl Visit<'_> {
    /// A packet from a host that is not in the inventory has crossed its segment before the first node sees it.
    pub(super) fn arrive_from_outside(&mut self) -> Result<(), Stop> {
        let (map, source) = (self.model.map, self.step.arrived.source);
        let Some(interface) = self.step.at.interface.clone().filter(|_| map.owners(source).is_empty()) else {
            return Ok(());
        };
        let own = Side { node: self.step.at.node.clone(), interface };
        match map.ports_of(&own.node).any(|port| port.side() == own && port.net.contains(&source)) {
            true => self.cross_uncabled(&own, &Peer::Outside(source), false),
            false => Ok(()),
        }
    }

    pub(super) fn cross_uncabled(&mut self, own: &Side, peer: &Peer<'_>, is_sent: bool) -> Result<(), Stop> {
        // MAC tables are read after the probes, which fill them.
        if self.model.depth < Depth::All {
            return Ok(());
        }
        for switch in self.model.map.unaddressed_nodes() {
            let Some(threat) = self.threat_in(switch)? else { continue };
            let stations = self.model.tables.stations(switch)?;
            let port_of = |mac: Option<String>| {
                let station = stations.iter().find(|station| Some(&station.mac) == mac.as_ref())?;
                Some(Side { node: switch.to_owned(), interface: station.interface.clone() })
            };
            let peer_mac = match peer {
                Peer::Port(side) => self.mac_of(side)?,
                Peer::Outside(address) => {
                    let entries = self.model.tables.neighbors(&own.node)?;
                    entries.iter().find(|entry| entry.address == *address).and_then(|entry| entry.mac.clone())
                }
            };
            match (port_of(self.mac_of(own)?), port_of(peer_mac)) {
                (Some(near), Some(far)) if near == far => {}
                (Some(near), Some(far)) => {
                    for port in [&near, &far] {
                        let mtu = self.model.tables.interface(switch, &port.interface)?.filter(|it| self.overfills(it));
                        if let Some(narrow) = mtu {
                            let link = Link { near: own.clone(), far: port.clone() };
                            return Err(self.drop_at(Some(port.clone()), Why::Oversize(link, narrow.fact)));
                        }
                    }
                    if is_sent { self.check_bridge(&near, &far)? } else { self.check_bridge(&far, &near)? }
                }
                (None, None) if !stations.is_empty() => {}
                _ => self.cannot_judge(switch, threat.0, Some(threat.1)),
            }
        }
        Ok(())
    }

    /// What in a bridge could stop this packet, whichever ports it took. With nothing, its MAC table need not be read.
    fn threat_in(&self, switch: &str) -> Result<Option<(Stage, Fact)>, Need> {
        let (tables, packet) = (self.model.tables, self.step.left);
        let members = tables.bridge_ports(switch)?;
        if members.is_empty() {
            return Ok(None);
        }
        let (rules, interfaces) = (tables.filters(switch, packet.is_ipv6())?, tables.interfaces(switch)?);
        if let Some(narrow) = interfaces.iter().find(|port| port.master.is_some() && self.overfills(port)) {
            return Ok(Some((Stage::Mtu, narrow.fact.clone())));
        }
        for port in members.iter().filter(|_| !rules.chains.is_empty()) {
            let (mut found, name) = (Found::default(), Some(port.interface.clone()));
            let mut transit = Transit { out: name.clone(), ..Transit::new(packet, name, State::Untracked) };
            let mut passage =
                Passage { rules: &rules, mend: self.model.mend, bridged: true, own_address: None, found: &mut found };
            let dropped = BRIDGE_HOOKS.iter().find_map(|hook| passage.run(*hook, |_| true, &mut transit));
            if let Some(rule) = dropped.or(found.doubts.pop()).or(found.hazards.pop().map(|hazard| hazard.rule)) {
                return Ok(Some((Stage::Filter, rule.fact)));
            }
        }
        Ok(None)
    }

    fn mac_of(&self, side: &Side) -> Result<Option<String>, Need> {
        Ok(self.model.tables.interface(&side.node, &side.interface)?.and_then(|port| port.mac))
    }
}
