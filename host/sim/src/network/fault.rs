//! Changes that break a network.

use super::{Interface, Kind, Network, Ospf, Router, Switchport, Trouble, Vrf};

/// A port is a position in its router's `interfaces`. That of a trunk is the LAG's, if it is one.
#[derive(Debug, Clone)]
pub enum Fault<'a> {
    ShutPort { router: &'a str, port: usize },
    CutCable { router: &'a str, port: usize },
    ErrorDisabled { router: &'a str, port: usize },
    SuspendedMember { router: &'a str, port: usize },
    FlappingPort { router: &'a str, port: usize },
    CrcErrors { router: &'a str, port: usize },
    VlanOffTrunk { router: &'a str, port: usize, vlan: u16 },
    NativeVlan { router: &'a str, port: usize, vlan: u16 },
    GatewayGroup { router: &'a str, vlan: u16, group: u8 },
    Vni { router: &'a str, vlan: u16, vni: u32 },
    ImportTarget { router: &'a str, vrf: &'a str, target: &'a str },
    ExportTarget { router: &'a str, vrf: &'a str, target: &'a str },
    OspfArea { router: &'a str, port: usize, area: u32 },
    OspfHello { router: &'a str, port: usize, seconds: u32 },
    WrongRemoteAs { router: &'a str, peer: &'a str, remote_as: u32 },
}

#[derive(Debug, thiserror::Error)]
#[error("the simulated network has no {0}")]
pub struct UnknownTarget(String);

impl Network {
    pub fn with(mut self, fault: &Fault<'_>) -> Result<Self, UnknownTarget> {
        match *fault {
            Fault::ShutPort { router, port } => self.port(router, port)?.shutdown = true,
            Fault::CutCable { router, port } => self.port(router, port)?.trouble = Some(Trouble::NoSignal),
            Fault::ErrorDisabled { router, port } => self.port(router, port)?.trouble = Some(Trouble::ErrorDisabled),
            Fault::FlappingPort { router, port } => self.port(router, port)?.trouble = Some(Trouble::Flapping),
            Fault::CrcErrors { router, port } => self.port(router, port)?.trouble = Some(Trouble::Corrupting),
            Fault::SuspendedMember { router, port } => {
                let member = Some(self.port(router, port)?).filter(|member| member.lag.is_some());
                found(member, "LAG member at that port", router)?.trouble = Some(Trouble::Suspended);
            }
            Fault::VlanOffTrunk { router, port, vlan } => self.trunk_of(router, port)?.1.retain(|&id| id != vlan),
            Fault::NativeVlan { router, port, vlan } => *self.trunk_of(router, port)?.0 = vlan,
            Fault::GatewayGroup { router, vlan, group } => {
                let interface = self.router(router)?.interfaces.iter_mut().find(|port| port.kind == Kind::Vlan(vlan));
                found(interface.and_then(|port| port.gateway.as_mut()), "gateway in that VLAN", router)?.group = group;
            }
            Fault::Vni { router, vlan, vni } => {
                let known = self.router(router)?.vlans.iter_mut().find(|known| known.id == vlan);
                found(known, "such VLAN", router)?.vni = Some(vni);
            }
            Fault::ImportTarget { router, vrf, target } => self.vrf(router, vrf)?.import_targets = vec![target.into()],
            Fault::ExportTarget { router, vrf, target } => self.vrf(router, vrf)?.export_targets = vec![target.into()],
            Fault::OspfArea { router, port, area } => self.ospf(router, port)?.area = area,
            Fault::OspfHello { router, port, seconds } => self.ospf(router, port)?.hello_seconds = seconds,
            Fault::WrongRemoteAs { router, peer, remote_as } => {
                let theirs = self.router(peer)?.bgp.clone();
                let mut sessions = self.router(router)?.bgp.peers.iter_mut();
                let session = sessions.find(|to| {
                    to.remote_as == theirs.asn && theirs.peers.iter().any(|back| back.local_address == to.address)
                });
                found(session, "such session", router)?.remote_as = remote_as;
            }
        }
        Ok(self)
    }

    pub fn position(&self, name: &str) -> Result<usize, UnknownTarget> {
        let position = self.routers.iter().position(|router| router.name == name);
        position.ok_or_else(|| UnknownTarget(format!("router {name}")))
    }

    fn router(&mut self, name: &str) -> Result<&mut Router, UnknownTarget> {
        let position = self.position(name)?;
        Ok(&mut self.routers[position])
    }

    fn port(&mut self, router: &str, port: usize) -> Result<&mut Interface, UnknownTarget> {
        found(self.router(router)?.interfaces.get_mut(port), "such port", router)
    }

    fn ospf(&mut self, router: &str, port: usize) -> Result<&mut Ospf, UnknownTarget> {
        found(self.port(router, port)?.ospf.as_mut(), "OSPF on that port", router)
    }

    fn vrf(&mut self, router: &str, name: &str) -> Result<&mut Vrf, UnknownTarget> {
        found(self.router(router)?.vrfs.iter_mut().find(|vrf| vrf.name == name), "such VRF", router)
    }

    fn trunk_of(&mut self, router: &str, port: usize) -> Result<(&mut u16, &mut Vec<u16>), UnknownTarget> {
        match &mut self.port(router, port)?.switchport {
            Some(Switchport::Trunk { native, allowed }) => Ok((native, allowed)),
            _ => found(None, "trunk at that port", router),
        }
    }
}

fn found<T>(thing: Option<T>, what: &str, router: &str) -> Result<T, UnknownTarget> {
    thing.ok_or_else(|| UnknownTarget(format!("{what} on {router}")))
}
