//! What is configured and cabled, in no vendor's words.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;

const LANS: [Ipv4Net; 2] =
    [Ipv4Net::new_assert(Ipv4Addr::new(10, 1, 0, 1), 24), Ipv4Net::new_assert(Ipv4Addr::new(10, 2, 0, 1), 24)];

#[derive(Debug, Clone, Default)]
pub struct Network {
    pub routers: Vec<Router>,
    pub cables: Vec<[End; 2]>,
}

/// An interface, by its router's position and its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct End {
    pub router: usize,
    pub interface: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    Ios,
    Eos,
    Junos,
}

#[derive(Debug, Clone)]
pub struct Router {
    pub name: String,
    pub vendor: Vendor,
    /// The first is the loopback, whose address is the router id.
    pub interfaces: Vec<Interface>,
    pub bgp: Bgp,
}

#[derive(Debug, Clone)]
pub struct Interface {
    /// On Junos, without the unit.
    pub name: String,
    pub address: Ipv4Net,
    pub shutdown: bool,
    /// With no cable, it is taken to face a switch or hosts that are not simulated.
    pub has_signal: bool,
    pub mtu: u32,
    pub ospf: Option<Ospf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ospf {
    pub area: u32,
    pub hello_seconds: u32,
    pub passive: bool,
}

#[derive(Debug, Clone)]
pub struct Bgp {
    pub asn: u32,
    /// With none, BGP does not run.
    pub peers: Vec<Peer>,
    /// Originated while the routing table holds them.
    pub networks: Vec<Ipv4Net>,
}

#[derive(Debug, Clone)]
pub struct Peer {
    pub address: Ipv4Addr,
    pub local_address: Ipv4Addr,
    pub remote_as: u32,
}

impl Network {
    /// Two sites: `edge-a` and `core-a` run OSPF and internal BGP, and `core-a` peers with `edge-b` in another AS.
    /// The LANs, on the edge routers, are 10.1.0.1/24 and 10.2.0.1/24.
    pub fn two_sites([edge_a, core_a, edge_b]: [Vendor; 3]) -> Self {
        let mut network = Self::default();
        let edge_a = network.add_router("edge-a", edge_a, 64_601);
        let core_a = network.add_router("core-a", core_a, 64_601);
        let edge_b = network.add_router("edge-b", edge_b, 64_602);
        network.connect(edge_a, core_a);
        network.connect(core_a, edge_b);
        network.add_lan(edge_a, LANS[0]);
        network.add_lan(edge_b, LANS[1]);
        network
    }

    /// `edge-a` and `edge-b` with the same LANs, joined by OSPF alone.
    pub fn one_site([edge_a, edge_b]: [Vendor; 2]) -> Self {
        let mut network = Self::default();
        let routers =
            [("edge-a", edge_a), ("edge-b", edge_b)].map(|(name, vendor)| network.add_router(name, vendor, 0));
        network.connect(routers[0], routers[1]);
        for (router, lan) in routers.into_iter().zip(LANS) {
            network.add_port(router, lan, Some(Ospf::PASSIVE));
            network.routers[router].bgp.peers.clear();
        }
        network
    }

    /// Adds a router that peers with every other of its AS, and returns its position.
    pub fn add_router(&mut self, name: &str, vendor: Vendor, asn: u32) -> usize {
        let id = offset(Ipv4Addr::new(10, 255, 0, 1), self.routers.len());
        let mut peers = Vec::new();
        for other in self.routers.iter_mut().filter(|other| other.bgp.asn == asn) {
            peers.push(Peer { address: other.id(), local_address: id, remote_as: asn });
            other.bgp.peers.push(Peer { address: id, local_address: other.id(), remote_as: asn });
        }
        let name_of_loopback = if vendor == Vendor::Junos { "lo0" } else { "Loopback0" };
        let loopback = Interface::new(name_of_loopback.into(), id.into(), Some(Ospf::PASSIVE));
        let bgp = Bgp { asn, peers, networks: vec![id.into()] };
        self.routers.push(Router { name: name.into(), vendor, interfaces: vec![loopback], bgp });
        self.routers.len() - 1
    }

    /// Cables two routers, with OSPF within an AS and BGP between two.
    pub fn connect(&mut self, a: usize, b: usize) {
        let first = offset(Ipv4Addr::new(10, 0, 0, 1), 4 * self.cables.len());
        let sides = [(a, first, b, offset(first, 1)), (b, offset(first, 1), a, first)];
        let ends = sides.map(|(router, local_address, other, address)| {
            let remote_as = self.routers[other].bgp.asn;
            let is_internal = self.routers[router].bgp.asn == remote_as;
            if !is_internal {
                self.routers[router].bgp.peers.push(Peer { address, local_address, remote_as });
            }
            self.add_port(router, Ipv4Net::new_assert(local_address, 30), is_internal.then_some(Ospf::BACKBONE))
        });
        self.cables.push(ends);
    }

    /// Adds a subnet that BGP announces.
    pub fn add_lan(&mut self, router: usize, address: Ipv4Net) {
        self.add_port(router, address, None);
        self.routers[router].bgp.networks.push(address.trunc());
    }

    fn add_port(&mut self, router: usize, address: Ipv4Net, ospf: Option<Ospf>) -> End {
        let Router { vendor, interfaces, .. } = &mut self.routers[router];
        let interface = interfaces.len();
        interfaces.push(Interface::new(vendor.port_name(interface), address, ospf));
        End { router, interface }
    }
}

impl Vendor {
    pub fn platform(self) -> &'static str {
        match self {
            Self::Ios => "cisco_ios",
            Self::Eos => "arista_eos",
            Self::Junos => "juniper_junos",
        }
    }

    /// Ports are numbered from 1, in the order in which they were added.
    pub fn port_name(self, number: usize) -> String {
        match self {
            Self::Ios => format!("GigabitEthernet0/{number}"),
            Self::Eos => format!("Ethernet{number}"),
            Self::Junos => format!("ge-0/0/{number}"),
        }
    }
}

impl Router {
    pub fn id(&self) -> Ipv4Addr {
        self.interfaces.first().map_or(Ipv4Addr::UNSPECIFIED, |loopback| loopback.address.addr())
    }
}

impl Interface {
    fn new(name: String, address: Ipv4Net, ospf: Option<Ospf>) -> Self {
        Self { name, address, shutdown: false, has_signal: true, mtu: 1500, ospf }
    }
}

impl Ospf {
    pub const BACKBONE: Self = Self { area: 0, hello_seconds: 10, passive: false };
    pub const PASSIVE: Self = Self { passive: true, ..Self::BACKBONE };
    /// Of every link.
    pub const COST: u32 = 10;

    pub fn dead_seconds(self) -> u32 {
        4 * self.hello_seconds
    }

    pub fn dotted_area(self) -> Ipv4Addr {
        self.area.into()
    }
}

fn offset(address: Ipv4Addr, by: usize) -> Ipv4Addr {
    Ipv4Addr::from_bits(address.to_bits().wrapping_add(by as u32))
}
