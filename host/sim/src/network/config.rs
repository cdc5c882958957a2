//! What is configured and cabled, in no vendor's words.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;

pub const DEFAULT_VRF: &str = "default";

#[derive(Debug, Clone, Default)]
pub struct Network {
    /// Switches too.
    pub routers: Vec<Router>,
    pub cables: Vec<[End; 2]>,
    pub hosts: Vec<Host>,
}

/// An interface, by its router's position and its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct End {
    pub router: usize,
    pub interface: usize,
}

/// A station on an access port. It answers pings, through the gateway of its VLAN.
#[derive(Debug, Clone)]
pub struct Host {
    /// As `aa:bb:cc:dd:ee:ff`.
    pub mac: String,
    pub address: Ipv4Addr,
    pub at: End,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    Ios,
    Nxos,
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
    pub vlans: Vec<Vlan>,
    pub vrfs: Vec<Vrf>,
    /// The lowest is the root of every spanning tree.
    pub bridge_priority: u16,
}

#[derive(Debug, Clone)]
pub struct Interface {
    /// On Junos, without the unit, except for a VLAN's interface.
    pub name: String,
    pub kind: Kind,
    pub address: Option<Ipv4Net>,
    pub vrf: String,
    /// A LAG's members have none of their own.
    pub switchport: Option<Switchport>,
    /// The position of the LAG that it is a member of.
    pub lag: Option<usize>,
    pub mtu: u32,
    pub ospf: Option<Ospf>,
    pub gateway: Option<Gateway>,
    pub shutdown: bool,
    pub trouble: Option<Trouble>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Loopback,
    /// With no cable, it is taken to face hosts.
    Port,
    Lag,
    Vlan(u16),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Switchport {
    Access(u16),
    Trunk { native: u16, allowed: Vec<u16> },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trouble {
    NoSignal,
    /// By BPDU guard.
    ErrorDisabled,
    /// LACP has taken it out of its LAG, which the far end notices too.
    Suspended,
    /// Up whenever it is looked at, but it keeps causing topology changes.
    Flapping,
    /// Both ends of its cable count CRC errors, and a tenth of the pings that cross it are lost.
    Corrupting,
}

/// HSRP on Cisco's platforms, and VRRP on the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Gateway {
    pub group: u8,
    pub address: Ipv4Addr,
    pub priority: u8,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Vlan {
    pub id: u16,
    pub vni: Option<u32>,
}

#[derive(Debug, Clone)]
pub struct Vrf {
    pub name: String,
    pub rd: String,
    pub import_targets: Vec<String>,
    pub export_targets: Vec<String>,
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
    /// Originated while the default VRF holds them. Other VRFs originate their attached subnets.
    pub networks: Vec<Ipv4Net>,
}

#[derive(Debug, Clone)]
pub struct Peer {
    pub address: Ipv4Addr,
    pub local_address: Ipv4Addr,
    pub remote_as: u32,
    pub vrf: String,
}

impl Network {
    pub fn interface(&self, end: End) -> &Interface {
        &self.routers[end.router].interfaces[end.interface]
    }

    pub fn interface_mut(&mut self, end: End) -> &mut Interface {
        &mut self.routers[end.router].interfaces[end.interface]
    }

    /// The LAG or lone port by which one device is cabled to another.
    pub fn port_towards(&self, from: &str, to: &str) -> Option<usize> {
        let (from, to) = (self.position(from).ok()?, self.position(to).ok()?);
        let mut both_ways = self.cables.iter().flat_map(|&[a, b]| [(a, b), (b, a)]);
        let (near, _) = both_ways.find(|(near, far)| near.router == from && far.router == to)?;
        Some(self.interface(near).lag.unwrap_or(near.interface))
    }
}

impl Vendor {
    pub fn platform(self) -> &'static str {
        match self {
            Self::Ios => "cisco_ios",
            Self::Nxos => "cisco_nxos",
            Self::Eos => "arista_eos",
            Self::Junos => "juniper_junos",
        }
    }

    /// A port or a LAG is numbered by its position among its router's interfaces.
    pub fn interface_name(self, kind: Kind, position: usize) -> String {
        match (kind, self) {
            (Kind::Loopback, Self::Junos) => "lo0".into(),
            (Kind::Loopback, Self::Nxos) => "loopback0".into(),
            (Kind::Loopback, _) => "Loopback0".into(),
            (Kind::Port, Self::Ios) => format!("GigabitEthernet0/{position}"),
            (Kind::Port, Self::Nxos) => format!("Ethernet1/{position}"),
            (Kind::Port, Self::Eos) => format!("Ethernet{position}"),
            (Kind::Port, Self::Junos) => format!("ge-0/0/{position}"),
            (Kind::Lag, Self::Ios) => format!("Port-channel{position}"),
            (Kind::Lag, Self::Nxos) => format!("port-channel{position}"),
            (Kind::Lag, Self::Eos) => format!("Port-Channel{position}"),
            (Kind::Lag, Self::Junos) => format!("ae{position}"),
            (Kind::Vlan(vlan), Self::Junos) => format!("irb.{vlan}"),
            (Kind::Vlan(vlan), _) => format!("Vlan{vlan}"),
        }
    }
}

impl Router {
    pub fn id(&self) -> Ipv4Addr {
        self.interfaces.first().and_then(|loopback| loopback.address).unwrap_or_default().addr()
    }
}

impl Vlan {
    pub fn name(self) -> String {
        if self.id == 1 { "default".into() } else { format!("users-{}", self.id) }
    }
}

impl Switchport {
    pub fn vlans(&self) -> &[u16] {
        match self {
            Self::Access(vlan) => std::slice::from_ref(vlan),
            Self::Trunk { allowed, .. } => allowed,
        }
    }

    /// The native VLAN of a trunk.
    pub fn native(&self) -> Option<u16> {
        match self {
            Self::Access(_) => None,
            Self::Trunk { native, .. } => Some(*native),
        }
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
