//! The ports of one node's bridges and LAGs, whichever way its platform describes them.

use linesman_core::interface::same_switchport;

use super::Model;
use crate::map::Side;
use crate::tables::{Interface, Need, Switchport, Vni, vlan_of};

#[derive(Debug, Clone)]
pub(super) struct Member {
    pub name: String,
    /// Absent on a switch, which is one bridge.
    pub bridge: Option<String>,
    pub vlans: Vlans,
    pub role: Role,
    /// It is in no bridge, and looks as if it was meant to be in one.
    pub is_loose: bool,
}

#[derive(Debug, Clone)]
pub(super) enum Vlans {
    /// The bridge passes a frame on with whatever tag it has.
    Ignored,
    Known(Box<Switchport>),
    Unread,
}

#[derive(Debug, Clone)]
pub(super) enum Role {
    Wire,
    /// It leads to the node's own IP stack.
    Local,
    Tunnel(Box<Vni>),
}

#[derive(Debug, Default)]
pub(super) struct Members {
    pub interfaces: Vec<Interface>,
    pub bridged: Vec<Member>,
    /// Each port of a LAG, with that LAG.
    pub bundles: Vec<(String, String)>,
}

impl Members {
    pub fn interface(&self, name: &str) -> Option<&Interface> {
        let named = |is_it: &dyn Fn(&str) -> bool| self.interfaces.iter().find(|it| is_it(&it.name));
        named(&|own| own == name).or_else(|| named(&|own| same_switchport(own, name)))
    }

    pub fn member(&self, name: &str) -> Option<&Member> {
        self.bridged.iter().find(|it| same_switchport(&it.name, name))
    }

    pub fn lag_of(&self, name: &str) -> Option<&str> {
        self.bundles.iter().find(|(port, _)| same_switchport(port, name)).map(|(_, lag)| lag.as_str())
    }
}

impl Model<'_> {
    pub(super) fn members(&self, node: &str) -> Result<Members, Need> {
        let interfaces = self.tables.interfaces(node)?.to_vec();
        let any = |holds: &dyn Fn(&Interface) -> bool| interfaces.iter().any(holds);
        let (is_switch, is_served) = (self.map.is_switch(node), any(&Interface::is_served));
        let named = |name: &Option<String>| interfaces.iter().find(|it| Some(&it.name) == name.as_ref());

        let mut bundles: Vec<(String, String)> = (interfaces.iter())
            .filter_map(|it| Some((it.name.clone(), named(&it.master).filter(|it| it.is_any(&["bond"]))?.name.clone())))
            .collect();
        if is_switch || is_served {
            bundles.extend(self.tables.lag_members(node)?.iter().map(|it| (it.interface.clone(), it.lag.clone())));
        }
        let has_vlans = is_switch || is_served || any(&|it| it.fact.flag("filters_vlans"));
        let rows = has_vlans.then(|| self.tables.switchports(node)).transpose()?;
        let is_unread = rows.as_ref().is_some_and(|rows| !rows.is_whole());
        let rows = rows.as_ref().map_or(&[][..], |rows| rows.as_slice());
        let is_tunnel = |it: &Interface| {
            it.is_any(&["vxlan"])
                || is_switch && ["vxlan", "vtep", "nve"].iter().any(|stem| it.name.to_lowercase().starts_with(stem))
        };
        let vnis = any(&is_tunnel).then(|| self.tables.vnis(node)).transpose()?;
        let vnis = vnis.as_ref().map_or(&[][..], |vnis| vnis.as_slice());

        let mut bridged = Vec::new();
        let is_bundled = |name: &str| bundles.iter().any(|(port, _)| same_switchport(port, name));
        for port in interfaces.iter().filter(|it| !(is_bundled(&it.name) || is_switch && is_tunnel(it))) {
            let row = rows.iter().find(|row| same_switchport(&row.interface, &port.name));
            let known = |row: &Switchport| Vlans::Known(Box::new(row.clone()));
            let bridge = if port.is_bridge { Some(port) } else { named(&port.master).filter(|it| it.is_bridge) };
            let side = Side::new(node, &port.name);
            let is_free =
                port.parent().is_none() && !self.map.has_address(&side) && !port.is_any(&["loopback", "dummy", "vrf"]);
            let (bridge, vlans, is_loose) = match (bridge, row, vlan_of(&port.name)) {
                (Some(bridge), ..) if !bridge.fact.flag("filters_vlans") => (Some(&bridge.name), Vlans::Ignored, false),
                (Some(bridge), None, _) if !is_unread => {
                    (Some(&bridge.name), known(&Switchport::closed(&port.name, port.fact.clone())), false)
                }
                (Some(bridge), row, _) => (Some(&bridge.name), row.map_or(Vlans::Unread, known), false),
                (_, _, Some(vlan)) if is_switch => {
                    (None, known(&Switchport::of_vlan(&port.name, vlan, port.fact.clone())), false)
                }
                _ if is_switch && self.map.has_address(&side) => continue,
                (_, Some(row), _) => (row.bridge.as_ref(), known(row), false),
                // With no row for it, only a MAC learned there tells a switch's port from a routed, unnumbered one.
                _ if is_switch => {
                    match is_free && self.tables.stations(node)?.iter().any(|it| side.is_at_port(&it.interface)) {
                        true => (None, Vlans::Unread, false),
                        false => continue,
                    }
                }
                _ if is_unread && (is_free || port.is_served()) => (None, Vlans::Unread, false),
                _ if is_free && port.master.as_ref().is_none_or(|_| is_served) && !port.is_served() => {
                    (None, Vlans::Ignored, true)
                }
                _ => continue,
            };
            let is_local = port.is_bridge || port.is_served() || (is_switch && vlan_of::<u16>(&port.name).is_some());
            let role = if is_local { Role::Local } else { Role::Wire };
            let member = Member { name: port.name.clone(), bridge: bridge.cloned(), vlans, role, is_loose };
            let own: Vec<&Vni> = vnis.iter().filter(|vni| vni.interface == port.name).collect();
            bridged.extend(own.iter().map(|vni| member.tunnel(vni)));
            bridged.extend(own.is_empty().then_some(member));
        }
        // A LAG of Open vSwitch is no interface, and a switch has one tunnel interface for all its VLANs.
        for row in rows.iter().filter(|row| bundles.iter().any(|(_, lag)| *lag == row.interface)) {
            if bridged.iter().all(|it| !same_switchport(&it.name, &row.interface)) {
                let (name, vlans) = (row.interface.clone(), Vlans::Known(Box::new(row.clone())));
                bridged.push(Member { name, bridge: row.bridge.clone(), vlans, role: Role::Wire, is_loose: false });
            }
        }
        let any_vlan =
            Member { name: String::new(), bridge: None, vlans: Vlans::Unread, role: Role::Wire, is_loose: false };
        bridged.extend(vnis.iter().filter(|vni| is_switch && vni.vrf.is_none()).map(|vni| any_vlan.tunnel(vni)));
        if bridged.iter().all(|it| it.is_loose) {
            bridged.clear();
        }
        Ok(Members { interfaces, bridged, bundles })
    }
}

impl Member {
    fn tunnel(&self, vni: &Vni) -> Self {
        let mapped = vni.vlan.map(|vlan| Switchport::of_vlan(&vni.interface, vlan, vni.fact.clone()));
        let vlans = match (mapped, &self.vlans) {
            (Some(mapped), Vlans::Known(_) | Vlans::Unread) => Vlans::Known(Box::new(mapped)),
            (_, own) => own.clone(),
        };
        Self { name: vni.interface.clone(), vlans, role: Role::Tunnel(Box::new(vni.clone())), ..self.clone() }
    }
}
