//! A flow given as flags or as fields of a request, with no English. Its JSON is public.

use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Inventory;
use crate::symptom::{Complaint, Flow, Place, Protocol, Subject, Symptom};
use crate::text::shorten;

const SIZES: std::ops::RangeInclusive<u32> = 28..=65_535;
const VRF_CHARS: usize = 64;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FlowFields {
    /// A device, an address, a prefix or `site:NAME`. It needs `to`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// A device, an address, a prefix or `site:NAME`. It needs `from`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// Absent: TCP if there is a port, and otherwise any traffic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol: Option<Protocol>,
    /// The destination port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vrf: Option<String>,
    /// Bytes of IP in a packet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u32>,
    /// Absent: what the question says, or else none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub complaint: Option<Complaint>,
}

impl FlowFields {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether it says anything of packets, as a VRF or a complaint alone does not.
    pub fn names_traffic(&self) -> bool {
        !Self { vrf: None, complaint: None, ..self.clone() }.is_empty()
    }

    /// The mistakes that show without an inventory.
    pub fn check(&self, question: &str) -> Result<(), String> {
        match (&self.from, &self.to) {
            (Some(_), None) => return Err("a flow has two ends: give `to` as well as `from`".to_owned()),
            (None, Some(_)) => return Err("a flow has two ends: give `from` as well as `to`".to_owned()),
            (None, None) if question.trim().is_empty() => {
                return Err("the question is empty; ask one, or give a flow with `from` and `to`".to_owned());
            }
            _ => {}
        }
        if let Some(vrf) = self.vrf.as_deref().filter(|vrf| !is_name(vrf)) {
            return Err(format!("{:?} is no name of a VRF", shorten(vrf, VRF_CHARS)));
        }
        check_packet(self.protocol, self.port, self.size)
    }

    /// The symptom, with these fields in place of its own.
    pub fn over(&self, mut symptom: Symptom, inventory: &Inventory) -> Result<Symptom, String> {
        check_packet(self.protocol, self.port, self.size)?;
        symptom.vrf = self.vrf.clone().or(symptom.vrf);
        symptom.complaint = self.complaint.unwrap_or(symptom.complaint);
        if !self.names_traffic() {
            return Ok(symptom);
        }
        let mut flow = match symptom.flow() {
            Some(flow) => flow.clone(),
            None if self.from.is_some() && self.to.is_some() => Flow::default(),
            None => return Err("the question names no traffic; give its ends with `from` and `to`".to_owned()),
        };
        for (name, given, end) in [("from", &self.from, &mut flow.from), ("to", &self.to, &mut flow.to)] {
            if let Some(text) = given {
                *end = Some(Place::within(text, inventory).map_err(|why| format!("`{name}`: {why}"))?);
            }
        }
        if let Some(ipv6) = family(flow.from.as_ref(), flow.to.as_ref())? {
            flow.ipv6 &= ipv6;
        }
        let carries_ports = |protocol: &Protocol| *protocol != Protocol::Icmp;
        flow.protocol = match (self.protocol, self.port) {
            (None, Some(_)) => flow.protocol.filter(carries_ports).or(Some(Protocol::Tcp)),
            (given, _) => given.or(flow.protocol),
        };
        flow.port = self.port.or(flow.port).filter(|_| flow.protocol.as_ref().is_none_or(carries_ports));
        flow.size = self.size.or(flow.size);
        let is_end = |node: &str| flow.from.iter().chain(&flow.to).any(|end| end.node() == Some(node));
        symptom.devices.retain(|node| !is_end(node));
        Ok(Symptom { subject: Subject::Flow(flow), ..symptom })
    }
}

impl Place {
    /// The place that a field names. A device or a site must be in the inventory, and takes its spelling from there.
    pub fn within(text: &str, inventory: &Inventory) -> Result<Self, String> {
        let node = |name: &str| {
            let row = inventory.row_or_node(name);
            row.map(|row| row.node().to_owned()).map_err(|error| format!("it is no address or prefix, and {error}"))
        };
        Ok(match Self::from(text.trim().to_owned()) {
            Self::Node(name) => Self::Node(node(&name)?),
            Self::NodeAt(name, address) => Self::NodeAt(node(&name)?, address),
            Self::Site(name) => {
                let mut sites = inventory.devices().iter().filter_map(|device| device.site.as_ref());
                let site = sites.find(|site| site.eq_ignore_ascii_case(&name));
                Self::Site(site.ok_or_else(|| format!("the inventory has no site {:?}", shorten(&name, 60)))?.clone())
            }
            Self::Prefix(prefix) if prefix.prefix_len() == prefix.max_prefix_len() => Self::Address(prefix.addr()),
            Self::Prefix(prefix) => Self::Prefix(prefix.trunc()),
            Self::Address(address) => Self::Address(address.to_canonical()),
            Self::Name(name) if crate::dns_name::is_well_formed(&name) => Self::Name(name.to_lowercase()),
            Self::Name(name) => return Err(format!("{:?} is no DNS name", shorten(&name, 60))),
        })
    }
}

/// Whether the ends are IPv6, if either has an address.
pub fn family(from: Option<&Place>, to: Option<&Place>) -> Result<Option<bool>, String> {
    let address = |place: &Place| match place {
        Place::Prefix(prefix) => Some(prefix.addr()),
        place => place.address(),
    };
    match (from.and_then(address), to.and_then(address)) {
        (Some(from), Some(to)) if from.is_ipv6() != to.is_ipv6() => {
            Err(format!("one end is IPv4 and the other IPv6 ({from} and {to}); give two of one family"))
        }
        (from, to) => Ok(from.or(to).as_ref().map(IpAddr::is_ipv6)),
    }
}

pub fn check_packet(protocol: Option<Protocol>, port: Option<u16>, size: Option<u32>) -> Result<(), String> {
    match (protocol, port, size) {
        (_, Some(0), _) => Err("a TCP/UDP port is a number from 1 to 65535, not 0".to_owned()),
        (Some(Protocol::Icmp), Some(port), _) => {
            Err(format!("ICMP has no ports; leave out port {port}, or use tcp or udp"))
        }
        (.., Some(size)) if !SIZES.contains(&size) => {
            Err(format!("a size is from {} to {} bytes of IP, not {size}", SIZES.start(), SIZES.end()))
        }
        _ => Ok(()),
    }
}

/// Whether it could be the name of a VRF or an interface.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && text.len() <= VRF_CHARS
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:+".contains(c))
}
