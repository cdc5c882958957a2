//! Interfaces, neighbours, sockets, and the switches of a node's IP stack.

use std::net::IpAddr;

use super::FromRow;
use crate::reading::Fact;

#[derive(Debug, Clone)]
pub struct Interface {
    pub name: String,
    pub is_down: bool,
    pub mtu: Option<u32>,
    pub mac: Option<String>,
    pub master: Option<String>,
    pub is_bridge: bool,
    /// An Ethernet port that was told not to resolve its neighbours.
    pub shuns_arp: bool,
    pub fact: Fact,
}

impl Interface {
    pub fn is_any(&self, types: &[&str]) -> bool {
        self.fact.text("type").is_some_and(|own| types.contains(&own))
    }

    /// Whether a program serves it, which may be a switch or a tunnel.
    pub fn is_served(&self) -> bool {
        self.is_any(&["tun", "openvswitch"])
    }

    pub fn parent(&self) -> Option<&str> {
        self.fact.text("parent")
    }
}

impl FromRow for Interface {
    fn from_row(fact: Fact) -> Option<Self> {
        let text = |name| fact.text(name).map(str::to_owned);
        Some(Self {
            name: text("name")?,
            is_down: fact.is("admin", "down") || fact.is("oper", "down"),
            mtu: fact.number("mtu").filter(|mtu| *mtu > 0),
            mac: text("mac"),
            master: text("master"),
            is_bridge: fact.is("type", "bridge"),
            shuns_arp: fact.boolean("arp") == Some(false) && text("mac").is_some() && !fact.is("type", "dummy"),
            fact,
        })
    }
}

/// An entry of an ARP or neighbour table.
#[derive(Debug, Clone)]
pub struct Neighbor {
    pub address: IpAddr,
    pub interface: Option<String>,
    pub mac: Option<String>,
    pub is_static: bool,
    pub failed: bool,
    pub fact: Fact,
}

impl FromRow for Neighbor {
    fn from_row(fact: Fact) -> Option<Self> {
        Some(Self {
            address: fact.address("address")?,
            interface: fact.text("interface").map(str::to_owned),
            mac: fact.text("mac").map(str::to_owned),
            is_static: fact.is("state", "static"),
            failed: fact.is("state", "incomplete"),
            fact,
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SourceCheck {
    Off,
    Strict,
    Loose,
}

/// With no interface, it is for the whole node.
#[derive(Debug, Clone)]
pub struct Forwarding {
    pub ipv6: bool,
    pub interface: Option<String>,
    pub enabled: bool,
    pub source_check: Option<SourceCheck>,
    pub fact: Fact,
}

impl FromRow for Forwarding {
    fn from_row(fact: Fact) -> Option<Self> {
        let source_check = match fact.text("source_check") {
            Some("strict") => Some(SourceCheck::Strict),
            Some("loose") => Some(SourceCheck::Loose),
            Some("off") => Some(SourceCheck::Off),
            _ => None,
        };
        let interface = fact.text("interface").map(str::to_owned);
        Some(Self { ipv6: fact.is("family", "ipv6"), interface, enabled: fact.boolean("enabled")?, source_check, fact })
    }
}

#[derive(Debug, Clone)]
pub struct Socket {
    pub protocol: String,
    pub address: Option<IpAddr>,
    pub port: u16,
    pub listens: bool,
}

impl Socket {
    /// The IPv6 wildcard takes IPv4 too, unless the program says otherwise, which no table shows.
    pub fn serves(&self, address: IpAddr) -> bool {
        let is_wildcard = |own: IpAddr| own.is_unspecified() && (own.is_ipv6() || address.is_ipv4());
        self.listens && self.address.is_none_or(|own| own.to_canonical() == address || is_wildcard(own))
    }
}

impl FromRow for Socket {
    fn from_row(fact: Fact) -> Option<Self> {
        Some(Self {
            protocol: fact.text("protocol").unwrap_or("tcp").to_owned(),
            address: fact.address("address"),
            port: fact.number("port")?,
            listens: fact.text("state").is_none_or(|state| state == "listen"),
        })
    }
}

#[derive(Debug, Clone)]
pub struct StackSetting {
    name: String,
    family: Option<String>,
    interface: Option<String>,
    pub value: i64,
    pub fact: Fact,
}

impl StackSetting {
    pub fn applies(&self, name: &str, ipv6: bool, interface: Option<&str>) -> bool {
        self.name == name
            && self.family.as_deref().is_none_or(|family| family == super::family(ipv6))
            && self.interface.as_deref().is_none_or(|own| own == "all" || Some(own) == interface)
    }
}

impl FromRow for StackSetting {
    fn from_row(fact: Fact) -> Option<Self> {
        let text = |name| fact.text(name).map(str::to_owned);
        let (family, interface) = (text("family"), text("interface"));
        Some(Self { name: text("name")?, family, interface, value: fact.integer("value")?, fact })
    }
}

/// A virtual address that routers share.
#[derive(Debug, Clone)]
pub struct GatewayGroup {
    pub address: IpAddr,
    pub is_active: bool,
}

impl FromRow for GatewayGroup {
    fn from_row(fact: Fact) -> Option<Self> {
        Some(Self {
            address: fact.address("address")?,
            is_active: fact.is("state", "active") || fact.is("state", "anycast"),
        })
    }
}
