//! Healthy networks, and the steps that build them. Addresses, MACs, AS numbers and vendors are drawn from a seed.

use std::net::Ipv4Addr;

use fastrand::Rng;
use ipnet::Ipv4Net;

use super::config::DEFAULT_VRF;
use super::{Bgp, End, Gateway, Host, Interface, Kind, Network, Ospf, Peer, Router, Switchport, Vendor, Vlan, Vrf};

const LANS: [Ipv4Net; 2] = [net([10, 1, 0, 1], 24), net([10, 2, 0, 1], 24)];
const USER_VLANS: [u8; 3] = [10, 20, 30];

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
            network.add(router, Kind::Port, |port| (port.address, port.ospf) = (Some(lan), Some(Ospf::PASSIVE)));
            network.routers[router].bgp.peers.clear();
        }
        network
    }

    /// From 4 to 250 switches. `core-1` and `core-2`, of one vendor, share the gateways of VLANs 10, 20 and 30. Each
    /// `dist-N` has a LAG to `core-1` and a blocked port to `core-2`. Each `access-N` has a LAG to one of them, and a
    /// host in each VLAN.
    pub fn campus(seed: u64, switches: usize, vendors: &[Vendor]) -> Self {
        let (mut network, mut random) = (Self::default(), Rng::with_seed(seed));
        let (site, core_vendor) = (random.u8(16..200), pick(&mut random, vendors));
        let cores = ["core-1", "core-2"].map(|name| network.add_switch(name, core_vendor));
        network.trunk(cores[0], cores[1], 2);
        for (core, rank) in cores.into_iter().zip([0, 1]) {
            network.routers[core].bridge_priority = 4096 << rank;
            for vlan in USER_VLANS {
                let gateway = Gateway { group: vlan, address: [10, site, vlan, 1].into(), priority: 110 - 10 * rank };
                network.add(core, Kind::Vlan(vlan.into()), |interface| {
                    (interface.address, interface.gateway) = (Some(net([10, site, vlan, 2 + rank], 24)), Some(gateway));
                });
            }
        }
        let below = switches.clamp(4, 250) - 2;
        let mut distribution = Vec::new();
        for number in 1..=below.div_ceil(12) {
            let switch = network.add_switch(&format!("dist-{number}"), pick(&mut random, vendors));
            network.trunk(switch, cores[0], 2);
            network.trunk(switch, cores[1], 1);
            distribution.push(switch);
        }
        for (number, &uplink) in (1..=(below - distribution.len()) as u8).zip(distribution.iter().cycle()) {
            let switch = network.add_switch(&format!("access-{number}"), pick(&mut random, vendors));
            network.trunk(switch, uplink, 2);
            for vlan in USER_VLANS {
                let at =
                    network.add(switch, Kind::Port, |port| port.switchport = Some(Switchport::Access(vlan.into())));
                let mac =
                    format!("06:{:02x}:{:02x}:{:02x}:{vlan:02x}:{number:02x}", site, random.u8(..), random.u8(..));
                network.hosts.push(Host { mac, address: [10, site, vlan, 10 + number].into(), at });
            }
        }
        network
    }

    /// `pe-1` and `pe-2` carry the VRFs `red` and `blue`, whose addresses are the same. `ce-red-1` and the other three
    /// customer routers each announce the LAN on their last interface.
    pub fn vpn(seed: u64, vendors: &[Vendor]) -> Self {
        let (mut network, mut random) = (Self::default(), Rng::with_seed(seed));
        let (asn, block) = (random.u32(64_600..64_700), random.u8(16..32));
        let edges = ["pe-1", "pe-2"].map(|name| network.add_router(name, pick(&mut random, vendors), asn));
        network.connect(edges[0], edges[1]);
        for (vrf, number) in [("red", 1), ("blue", 2)] {
            for (edge, site) in edges.into_iter().zip([1, 2]) {
                network.add_vrf(edge, vrf, number * 100);
                let name = format!("ce-{vrf}-{site}");
                let customer =
                    network.add_router(&name, pick(&mut random, vendors), 65_000 + number * 10 + u32::from(site));
                network.link(edge, customer, [192, 168, site, 1].into(), vrf);
                network.add_lan(customer, net([172, block, site, 1], 24));
            }
        }
        network
    }

    /// `spine-1` and three leaves, which all give the same VNIs to VLANs 10, 20 and 30 and the same targets to `red`.
    pub fn fabric(seed: u64, vendors: &[Vendor]) -> Self {
        let (mut network, mut random) = (Self::default(), Rng::with_seed(seed));
        let (asn, first_vni) = (random.u32(64_600..64_700), 10_000 * random.u32(1..9));
        let spine = network.add_router("spine-1", pick(&mut random, vendors), asn);
        for number in 1..=3 {
            let leaf = network.add_router(&format!("leaf-{number}"), pick(&mut random, vendors), asn);
            network.connect(leaf, spine);
            network.add_vrf(leaf, "red", 100);
            let with_vni = |id: u8| Vlan { id: id.into(), vni: Some(first_vni + u32::from(id)) };
            network.routers[leaf].vlans = USER_VLANS.map(with_vni).into();
            network.add(leaf, Kind::Port, |port| {
                (port.address, port.vrf) = (Some(net([10, 100, number, 1], 24)), "red".into())
            });
        }
        network
    }

    /// Adds a router that peers with every other of its AS, and returns its position.
    pub fn add_router(&mut self, name: &str, vendor: Vendor, asn: u32) -> usize {
        let position = self.add_device(name, vendor, asn);
        let (others, new) = self.routers.split_at_mut(position);
        let router = &mut new[0];
        let peer = |address, local_address| Peer { address, local_address, remote_as: asn, vrf: DEFAULT_VRF.into() };
        for other in others.iter_mut().filter(|other| other.bgp.asn == asn) {
            router.bgp.peers.push(peer(other.id(), router.id()));
            other.bgp.peers.push(peer(router.id(), other.id()));
        }
        router.bgp.networks.push(router.id().into());
        router.interfaces[0].ospf = Some(Ospf::PASSIVE);
        position
    }

    /// Adds a switch with VLANs 1, 10, 20 and 30, and returns its position.
    pub fn add_switch(&mut self, name: &str, vendor: Vendor) -> usize {
        let position = self.add_device(name, vendor, 0);
        self.routers[position].vlans = all_vlans().map(|id| Vlan { id, vni: None }).collect();
        position
    }

    /// Cables two routers, with OSPF within an AS and BGP between two.
    pub fn connect(&mut self, a: usize, b: usize) {
        self.link(a, b, offset([10, 0, 0, 1].into(), 4 * self.cables.len()), DEFAULT_VRF);
    }

    /// Joins two switches by a trunk of all VLANs, which is a LAG if it has several cables.
    pub fn trunk(&mut self, a: usize, b: usize, cables: usize) {
        let kind = if cables > 1 { Kind::Lag } else { Kind::Port };
        let trunk = || Some(Switchport::Trunk { native: 1, allowed: all_vlans().collect() });
        let ends = [a, b].map(|switch| self.add(switch, kind, |port| port.switchport = trunk()));
        for _ in 0..cables {
            let mut member = |lag: End| self.add(lag.router, Kind::Port, |port| port.lag = Some(lag.interface));
            let cable = if kind == Kind::Lag { ends.map(&mut member) } else { ends };
            self.cables.push(cable);
        }
    }

    /// Adds a subnet that BGP announces.
    pub fn add_lan(&mut self, router: usize, address: Ipv4Net) {
        self.add(router, Kind::Port, |port| port.address = Some(address));
        self.routers[router].bgp.networks.push(address.trunc());
    }

    /// Adds an interface, which `configure` completes.
    pub fn add(&mut self, router: usize, kind: Kind, configure: impl FnOnce(&mut Interface)) -> End {
        let Router { vendor, interfaces, .. } = &mut self.routers[router];
        let mut interface = Interface {
            name: vendor.interface_name(kind, interfaces.len()),
            kind,
            address: None,
            vrf: DEFAULT_VRF.into(),
            switchport: None,
            lag: None,
            mtu: 1500,
            ospf: None,
            gateway: None,
            shutdown: false,
            trouble: None,
        };
        configure(&mut interface);
        interfaces.push(interface);
        End { router, interface: interfaces.len() - 1 }
    }

    fn add_device(&mut self, name: &str, vendor: Vendor, asn: u32) -> usize {
        let position = self.routers.len();
        self.routers.push(Router {
            name: name.into(),
            vendor,
            interfaces: Vec::new(),
            bgp: Bgp { asn, peers: Vec::new(), networks: Vec::new() },
            vlans: Vec::new(),
            vrfs: Vec::new(),
            bridge_priority: 32_768,
        });
        let id = offset([10, 255, 0, 1].into(), position);
        self.add(position, Kind::Loopback, |loopback| loopback.address = Some(id.into()));
        position
    }

    fn add_vrf(&mut self, router: usize, name: &str, number: u32) {
        let router = &mut self.routers[router];
        let (rd, targets) = (format!("{}:{number}", router.id()), vec![format!("{}:{number}", router.bgp.asn)]);
        router.vrfs.push(Vrf { name: name.into(), rd, import_targets: targets.clone(), export_targets: targets });
    }

    /// `a` gets the address `first`, in `vrf`.
    fn link(&mut self, a: usize, b: usize, first: Ipv4Addr, vrf: &str) {
        let sides = [(a, first, vrf, b, offset(first, 1)), (b, offset(first, 1), DEFAULT_VRF, a, first)];
        let ends = sides.map(|(router, local_address, vrf, other, address)| {
            let remote_as = self.routers[other].bgp.asn;
            let is_internal = self.routers[router].bgp.asn == remote_as;
            if !is_internal {
                self.routers[router].bgp.peers.push(Peer { address, local_address, remote_as, vrf: vrf.into() });
            }
            self.add(router, Kind::Port, |port| {
                (port.address, port.vrf) = (Some(net(local_address.octets(), 30)), vrf.into());
                port.ospf = is_internal.then_some(Ospf::BACKBONE);
            })
        });
        self.cables.push(ends);
    }
}

fn all_vlans() -> impl Iterator<Item = u16> {
    [1].into_iter().chain(USER_VLANS.map(u16::from))
}

fn pick(random: &mut Rng, vendors: &[Vendor]) -> Vendor {
    random.choice(vendors.iter().copied()).unwrap_or(Vendor::Ios)
}

const fn net([a, b, c, d]: [u8; 4], length: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, d), length)
}

fn offset(address: Ipv4Addr, by: usize) -> Ipv4Addr {
    Ipv4Addr::from_bits(address.to_bits().wrapping_add(by as u32))
}
