//! Ports of bridges and switches, and what they have learned.

use std::ops::RangeInclusive;

use super::FromRow;
use crate::reading::Fact;

#[derive(Debug, Clone)]
pub struct BridgePort {
    pub interface: String,
    /// Absent if the state holds for every VLAN.
    pub vlan: Option<u16>,
    pub blocks: bool,
    pub isolated: bool,
    pub fact: Fact,
}

impl BridgePort {
    /// Whether spanning tree keeps it in reserve, as it is meant to in a loop.
    pub fn is_standby(&self) -> bool {
        self.fact.is("state", "blocking") || self.fact.is("state", "discarding")
    }
}

impl FromRow for BridgePort {
    fn from_row(fact: Fact) -> Option<Self> {
        let blocks = fact.text("state").is_some_and(|state| state != "forwarding");
        let (interface, vlan) = (fact.text("interface")?.to_owned(), fact.number("vlan"));
        Some(Self { interface, vlan, blocks, isolated: fact.flag("isolated"), fact })
    }
}

/// A MAC that a bridge has learned, and where.
#[derive(Debug, Clone)]
pub struct Station {
    pub mac: String,
    pub interface: String,
    pub fact: Fact,
}

impl Station {
    /// `numbers` are the rows that name the ports of a table that gives only their numbers.
    pub(super) fn of(fact: Fact, numbers: &[Fact]) -> Option<Self> {
        let is_its = |port: &&Fact| {
            port.integer("number") == fact.integer("port_number") && port.text("bridge") == fact.text("bridge")
        };
        let interface = fact.text("interface").or_else(|| numbers.iter().find(is_its)?.text("interface"))?.to_owned();
        let mac = fact.text("mac")?.to_owned();
        (!fact.flag("local")).then_some(Self { mac, interface, fact })
    }
}

#[derive(Debug, Clone)]
pub struct Switchport {
    pub interface: String,
    pub bridge: Option<String>,
    /// The VLAN of the frames that have no tag.
    pub untagged: Option<u16>,
    /// Empty on an access port.
    allowed: Vec<RangeInclusive<u16>>,
    pub is_trunk: bool,
    pub fact: Fact,
}

impl Switchport {
    /// A VLAN's own interface, or its tunnel.
    pub fn of_vlan(interface: &str, vlan: u16, fact: Fact) -> Self {
        let interface = interface.to_owned();
        Self { interface, bridge: None, untagged: Some(vlan), allowed: Vec::new(), is_trunk: false, fact }
    }

    /// A port of a bridge that is in no VLAN.
    pub fn closed(interface: &str, fact: Fact) -> Self {
        Self { untagged: None, is_trunk: true, ..Self::of_vlan(interface, 0, fact) }
    }

    pub fn carries(&self, vlan: u16) -> bool {
        if self.is_trunk { self.allowed.iter().any(|range| range.contains(&vlan)) } else { self.untagged == Some(vlan) }
    }

    pub fn tags(&self, vlan: u16) -> bool {
        let is_native = self.untagged == Some(vlan) && (vlan == 0 || !self.fact.flag("tags_native"));
        self.is_trunk && !is_native && !ranges(&self.fact, "untagged_vlans").iter().any(|range| range.contains(&vlan))
    }

    pub fn allows_all(&self) -> bool {
        self.allowed.iter().any(|range| range.len() > 4000)
    }
}

fn ranges(row: &Fact, name: &str) -> Vec<RangeInclusive<u16>> {
    let range = |item: &String| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    row.list(name).iter().filter_map(range).collect()
}

impl FromRow for Switchport {
    fn from_row(fact: Fact) -> Option<Self> {
        let is_trunk = match fact.text("mode")? {
            "trunk" => true,
            "access" => false,
            _ => return None,
        };
        Some(Self {
            interface: fact.text("interface")?.to_owned(),
            bridge: fact.text("bridge").map(str::to_owned),
            untagged: if is_trunk { fact.number("native_vlan") } else { Some(fact.number("access_vlan")?) },
            allowed: if is_trunk { ranges(&fact, "allowed_vlans") } else { Vec::new() },
            is_trunk,
            fact,
        })
    }
}

#[derive(Debug, Clone)]
pub struct LagMember {
    pub lag: String,
    pub interface: String,
    pub is_bundled: bool,
    pub fact: Fact,
}

impl FromRow for LagMember {
    fn from_row(fact: Fact) -> Option<Self> {
        let is_bundled = fact.text("state").is_none_or(|state| state == "bundled");
        Some(Self {
            lag: fact.text("lag")?.to_owned(),
            interface: fact.text("interface")?.to_owned(),
            is_bundled,
            fact,
        })
    }
}

/// The VLAN that an interface such as `Vlan10` or `irb.10` routes for.
pub fn vlan_of<T: std::str::FromStr>(interface: &str) -> Option<T> {
    let name = interface.to_ascii_lowercase();
    ["vlan.", "vlan", "irb."].iter().find_map(|stem| name.strip_prefix(stem)?.parse().ok())
}
