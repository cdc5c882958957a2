//! Changes that break a network.

use super::{End, Interface, Network, Ospf};

/// Ports are given by number, as in [`Vendor::port_name`](super::Vendor::port_name).
#[derive(Debug, Clone)]
pub enum Fault {
    ShutPort {
        router: &'static str,
        port: usize,
    },
    CutCable {
        router: &'static str,
        port: usize,
    },
    OspfArea {
        router: &'static str,
        port: usize,
        area: u32,
    },
    OspfHello {
        router: &'static str,
        port: usize,
        seconds: u32,
    },
    /// `router` expects `peer` to be in another AS.
    WrongRemoteAs {
        router: &'static str,
        peer: &'static str,
        remote_as: u32,
    },
}

#[derive(Debug, thiserror::Error)]
#[error("the simulated network has no {0}")]
pub struct UnknownTarget(String);

impl Network {
    pub fn with(mut self, fault: &Fault) -> Result<Self, UnknownTarget> {
        match *fault {
            Fault::ShutPort { router, port } => self.port(router, port)?.shutdown = true,
            Fault::CutCable { router, port } => self.port(router, port)?.has_signal = false,
            Fault::OspfArea { router, port, area } => self.ospf(router, port)?.area = area,
            Fault::OspfHello { router, port, seconds } => self.ospf(router, port)?.hello_seconds = seconds,
            Fault::WrongRemoteAs { router, peer, remote_as } => {
                let owned = &self.routers[self.position(peer)?].interfaces;
                let owned: Vec<_> = owned.iter().map(|interface| interface.address.addr()).collect();
                let position = self.position(router)?;
                let session = self.routers[position].bgp.peers.iter_mut().find(|to| owned.contains(&to.address));
                session.ok_or_else(|| UnknownTarget(format!("session from {router} to {peer}")))?.remote_as = remote_as;
            }
        }
        Ok(self)
    }

    pub(super) fn position(&self, name: &str) -> Result<usize, UnknownTarget> {
        self.routers
            .iter()
            .position(|router| router.name == name)
            .ok_or_else(|| UnknownTarget(format!("router {name}")))
    }

    pub(super) fn interface(&self, end: End) -> &Interface {
        &self.routers[end.router].interfaces[end.interface]
    }

    fn port(&mut self, router: &str, port: usize) -> Result<&mut Interface, UnknownTarget> {
        let position = self.position(router)?;
        self.routers[position].interfaces.get_mut(port).ok_or_else(|| UnknownTarget(format!("port {port} on {router}")))
    }

    fn ospf(&mut self, router: &str, port: usize) -> Result<&mut Ospf, UnknownTarget> {
        self.port(router, port)?.ospf.as_mut().ok_or_else(|| UnknownTarget(format!("OSPF on port {port} of {router}")))
    }
}
