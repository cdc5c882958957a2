//! A VRF's packet on its way to another router's VRF: in a layer-3 VNI, or under labels.

use std::net::IpAddr;

use super::node::{Stop, Visit};
use super::packet::{Kind, Packet};
use super::{Fate, Position, Why};
use crate::map::Side;
use crate::tables::{Need, Route, Vni};

/// A transport label and a VPN label.
const LABELS: u32 = 8;

impl Visit<'_> {
    /// Absent unless the route's next hop is a far router's address in the default VRF.
    pub(super) fn cross_to_far_vrf(&mut self) -> Result<Option<Vec<Position>>, Stop> {
        let (model, Position { node, vrf, .. }) = (self.model, self.step.at.clone());
        let (Some(route), Some(peer)) = (self.step.route.clone(), self.step.exit.as_ref().and_then(|it| it.gateway))
        else {
            return Ok(None);
        };
        let is_near = model.map.every_port_of(&node).any(|port| port.net.contains(&peer) && !port.is_single());
        // Two edge routers may be neighbours, and their tables need not show the labels.
        let is_edge = |port: &&crate::map::Port| model.map.ports_in(&port.node, &vrf).next().is_some();
        let is_vpn = route.protocol == "bgp"
            && self.labels.is_empty()
            && model.map.ports_in(&node, &vrf).all(|port| !port.net.contains(&peer))
            && model.map.owners(peer).iter().any(is_edge);
        if vrf == "default" || (is_near && !is_vpn) || crate::map::is_link_local(peer) {
            return Ok(None);
        }
        if model.map.owners_in_any_vrf(peer).is_empty() && !model.map.has_sought(peer, &node) {
            return Err(Need::Owner(peer, node, None).into());
        }
        let near = self.vni_of(&route)?;
        if near.is_none() && model.map.owners(peer).is_empty() {
            return Ok(None);
        }
        let carriage = match &near {
            Some(near) => self.carry_vxlan(near, peer)?,
            None => self.carry_labelled(&node, peer)?,
        };
        let mut positions = Vec::new();
        for far in carriage.receivers() {
            let entrance =
                model.map.owners(peer).into_iter().find(|port| port.node == far).map(|port| port.interface.clone());
            let (into, interface) = match &near {
                Some(near) => self.vrf_of_vni(&far, near, &route)?,
                None => (self.vrf_of_label(&far, &route)?, None),
            };
            let Some(into) = into.or_else(|| model.map.ports_in(&far, &vrf).next().map(|_| vrf.clone())) else {
                return Err(Stop::End(Fate::Lost(format!(
                    "{node} sends it out of VRF {vrf} to {far}, and its VRF there is not known."
                ))));
            };
            positions.push(Position { vrf: into, interface: interface.or(entrance), ..Position::sender(&far) });
        }
        if positions.is_empty() { Err(Stop::End(Fate::Leaves)) } else { Ok(Some(positions)) }
    }

    /// Where a route does not give its first label, the path is taken to follow the routes. IP filters do not see it.
    fn carry_labelled(&mut self, node: &str, peer: IpAddr) -> Result<super::Carriage, Stop> {
        let outer = Packet::new(Kind::Labelled, peer, peer);
        self.carry(format!("the label-switched path to {peer}"), Position::sender(node), None, outer, LABELS)
    }

    fn vni_of(&self, route: &Route) -> Result<Option<Vni>, Need> {
        let (tables, at) = (self.model.tables, &self.step.at);
        let number: Option<u32> = route.fact.number("vni");
        if number.is_none() && (!route.labels().is_empty() || route.interface.is_none()) {
            return Ok(None);
        }
        for vni in tables.vnis(&at.node)?.iter() {
            let is_it = match number {
                Some(number) => vni.vni == number,
                None => vni.vrf.as_ref() == Some(&at.vrf) || self.routed_by(vni)? == route.interface,
            };
            if is_it {
                return Ok(Some(vni.clone()));
            }
        }
        Ok(Vni::of_route(&route.fact))
    }

    /// The interface by which the IP stack takes a VNI's packets.
    fn routed_by(&self, vni: &Vni) -> Result<Option<String>, Need> {
        let interfaces = self.model.tables.interfaces(&vni.fact.node)?;
        let named = |name: &str| interfaces.iter().find(|it| it.name == name);
        let Some(own) = named(&vni.interface) else { return Ok(None) };
        let Some(bridge) = own.master.as_deref().and_then(named).filter(|it| it.is_bridge) else {
            return Ok(Some(own.name.clone()));
        };
        let mut vlan = vni.vlan;
        if bridge.fact.flag("filters_vlans") && vlan.is_none() {
            vlan = self
                .model
                .tables
                .switchports(&vni.fact.node)?
                .iter()
                .find(|it| it.interface == own.name)
                .and_then(|it| it.untagged);
        }
        let of_vlan = interfaces
            .iter()
            .find(|it| it.parent() == Some(&bridge.name) && vlan.is_some() && it.fact.number("vlan") == vlan);
        Ok(Some(of_vlan.unwrap_or(bridge).name.clone()))
    }

    fn vrf_of_vni(&self, far: &str, near: &Vni, route: &Route) -> Result<(Option<String>, Option<String>), Stop> {
        let (tables, number) = (self.model.tables, route.fact.number("vni").unwrap_or(near.vni));
        let vnis = tables.vnis(far)?;
        let mut nearest = None;
        for vni in vnis.iter() {
            let port = self.routed_by(vni)?.map(|name| tables.interface(far, &name)).transpose()?.flatten();
            let of_port = port.as_ref().and_then(|it| it.fact.text("vrf")).filter(|vrf| *vrf != "default");
            let vrf = vni.vrf.clone().or(of_port.map(str::to_owned));
            if vni.vni == number && vni.port == near.port {
                let own = tables.interface(far, &vni.interface)?;
                if let Some(down) = own.into_iter().chain(port.clone()).find(|it| it.is_down) {
                    return Err(self.drop_at(Some(Side::new(far, &down.name)), Why::PortDown(down)));
                }
                return Ok((vrf, port.map(|it| it.name)));
            }
            if vni.vni == number || (nearest.is_none() && vrf.as_ref() == Some(&self.step.at.vrf)) {
                nearest = Some(vni.clone());
            }
        }
        match nearest.filter(|_| vnis.is_whole()) {
            Some(other) => Err(self.drop_at(self.step.out(), Why::Unjoined(Box::new([near.clone(), other])))),
            None => Ok((None, None)),
        }
    }

    fn vrf_of_label(&self, far: &str, route: &Route) -> Result<Option<String>, Need> {
        let Some(&label) = route.labels().last() else { return Ok(None) };
        let table = self.model.tables.labels(far)?;
        Ok(table.iter().find(|it| it.label == label).and_then(|it| it.fact.text("vrf")).map(str::to_owned))
    }

    /// The next hops of the packet's top label. Absent once the last label has put it into a VRF.
    pub(super) fn switch_labels(&mut self) -> Result<Option<Vec<Route>>, Stop> {
        let node = self.step.at.node.clone();
        while let Some(&label) = self.labels.first() {
            let table = self.model.tables.labels(&node)?;
            let entries: Vec<_> = table.iter().filter(|it| it.label == label).map(|it| &it.fact).collect();
            let Some(first) = entries.first() else {
                return Err(match table.is_whole() {
                    true => self.drop(Why::NoLabel(table.reading.clone(), label)),
                    false => Stop::End(Fate::Lost(format!(
                        "The path could not be followed beyond {node}: its labels were not read."
                    ))),
                });
            };
            self.labels.remove(0);
            let device =
                first.text("interface").map(|name| self.model.tables.interface(&node, name)).transpose()?.flatten();
            match first.text("vrf").or(device.as_ref().filter(|it| it.is_any(&["vrf"])).map(|it| it.name.as_str())) {
                Some(vrf) => self.step.at.vrf = vrf.to_owned(),
                None if first.address("next_hop").is_none()
                    && device.as_ref().is_none_or(|it| it.is_any(&["loopback"])) => {}
                None => {
                    return Ok(Some(
                        entries.iter().map(|it| Route::by_label(it, self.transit.packet.destination)).collect(),
                    ));
                }
            }
        }
        Ok(None)
    }
}
