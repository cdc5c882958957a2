//! What wraps one packet in another: VXLAN, tunnels, IPsec and labels.

use std::net::IpAddr;

use ipnet::IpNet;

use super::FromRow;
use crate::reading::{Fact, parse_prefix};

const VXLAN_PORT: u16 = 4789;

fn specified(fact: &Fact, name: &str) -> Option<IpAddr> {
    fact.address(name).filter(|address| !address.is_unspecified())
}

pub(super) fn labels_in(fact: &Fact, name: &str) -> Vec<u32> {
    // Labels below 16 are reserved, and none of them says where a packet goes.
    fact.list(name).iter().filter_map(|label| label.parse().ok()).filter(|label| *label >= 16).collect()
}

#[derive(Debug, Clone)]
pub struct Vni {
    pub vni: u32,
    pub interface: String,
    pub vlan: Option<u16>,
    pub vrf: Option<String>,
    pub source: Option<IpAddr>,
    pub port: u16,
    pub fact: Fact,
}

impl Vni {
    /// A row may stand for a run of VNIs, and another give the source and port of all those on its interface.
    pub(super) fn all_in(rows: &[Fact]) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for first in rows.iter().cloned().filter_map(Self::from_row) {
            let kin = rows.iter().filter(|row| row.is("interface", &first.interface));
            let source = first.source.or_else(|| kin.clone().find_map(|row| specified(row, "source")));
            let port = kin
                .clone()
                .filter(|row| row.integer("vni").is_none())
                .find_map(|row| row.number("port"))
                .unwrap_or(first.port);
            for (step, vni) in (0..4096).zip(first.vni..=first.fact.number("last_vni").unwrap_or(first.vni)) {
                if all.iter().all(|known| known.vni != vni || known.port != port) {
                    all.push(Self {
                        vni,
                        vlan: first.vlan.map(|vlan| vlan.saturating_add(step)),
                        source,
                        port,
                        ..first.clone()
                    });
                }
            }
        }
        all
    }

    /// What a route's own VNI tells, where the table of VNIs could not be read.
    pub fn of_route(route: &Fact) -> Option<Self> {
        Some(Self { source: None, ..Self::from_row(route.clone())? })
    }
}

impl FromRow for Vni {
    fn from_row(fact: Fact) -> Option<Self> {
        Some(Self {
            vni: fact.number("vni")?,
            interface: fact.text("interface").unwrap_or("VXLAN").to_owned(),
            vlan: fact.number("vlan"),
            vrf: fact.text("vrf").filter(|vrf| *vrf != "default").map(str::to_owned),
            source: specified(&fact, "source"),
            port: fact.number("port").unwrap_or(VXLAN_PORT),
            fact,
        })
    }
}

#[derive(Debug, Clone)]
pub struct VxlanPeer {
    pub address: IpAddr,
    pub fact: Fact,
}

impl VxlanPeer {
    pub fn serves(&self, vni: &Vni) -> bool {
        match self.fact.number::<u32>("vni") {
            Some(own) => own == vni.vni,
            None if self.fact.integer("vlan").is_some() => self.fact.number("vlan") == vni.vlan,
            None => self.fact.text("interface").is_none_or(|name| name.eq_ignore_ascii_case(&vni.interface)),
        }
    }
}

impl FromRow for VxlanPeer {
    fn from_row(fact: Fact) -> Option<Self> {
        Some(Self { address: specified(&fact, "address")?, fact })
    }
}

/// One end of a tunnel, for one peer.
#[derive(Debug, Clone)]
pub struct Tunnel {
    pub interface: String,
    pub kind: String,
    pub source: Option<IpAddr>,
    pub peer: Option<IpAddr>,
    pub selectors: Vec<IpNet>,
    pub fact: Fact,
}

impl Tunnel {
    /// Whether it chooses its peer by the inner address, and takes only those addresses from it.
    pub fn is_selective(&self) -> bool {
        self.kind == "wireguard"
    }

    /// The length of the longest selector that holds the address.
    pub fn selects(&self, address: IpAddr) -> Option<u8> {
        self.selectors.iter().filter(|net| net.contains(&address)).map(IpNet::prefix_len).max()
    }
}

impl FromRow for Tunnel {
    fn from_row(fact: Fact) -> Option<Self> {
        Some(Self {
            interface: fact.text("interface")?.to_owned(),
            kind: fact.word("type"),
            source: specified(&fact, "source"),
            peer: specified(&fact, "peer"),
            selectors: fact.list("selectors").iter().filter_map(|text| parse_prefix(text)).collect(),
            fact,
        })
    }
}

/// A policy that asks for a tunnel, or a security association.
#[derive(Debug, Clone)]
pub struct Ipsec {
    /// The outer source and destination.
    pub ends: (IpAddr, IpAddr),
    pub fact: Fact,
}

impl Ipsec {
    pub fn is_association(&self) -> bool {
        self.fact.kind == "ipsec_association"
    }

    pub fn selects(&self, direction: &str, source: IpAddr, destination: IpAddr) -> bool {
        let holds = |name, address| self.fact.prefix(name).is_some_and(|net| net.contains(&address));
        self.fact.is("direction", direction) && holds("source", source) && holds("destination", destination)
    }
}

impl FromRow for Ipsec {
    fn from_row(fact: Fact) -> Option<Self> {
        Some(Self { ends: (specified(&fact, "tunnel_source")?, specified(&fact, "tunnel_destination")?), fact })
    }
}

/// What a router does with an incoming label.
#[derive(Debug, Clone)]
pub struct Label {
    pub label: u32,
    pub fact: Fact,
}

impl FromRow for Label {
    fn from_row(fact: Fact) -> Option<Self> {
        Some(Self { label: fact.number("label")?, fact })
    }
}
