//! What a case is about, as typed fields. Questions, alerts, flags and models all make one, and nothing behind it
//! sees English. Its JSON is public and stored: fields are added, never removed or renamed.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Symptom {
    #[serde(flatten)]
    pub subject: Subject,
    #[serde(default)]
    pub complaint: Complaint,
    #[serde(default)]
    pub time: Time,
    /// The nodes that it is about, other than the ends of a flow.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<String>,
    /// As they were written, such as `Gi0/1`. Each is on one of the nodes that the symptom names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub interfaces: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vrf: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vlans: Vec<u16>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aspects: Vec<Aspect>,
    /// A flow that is said to work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contrast: Option<Flow>,
    /// Subjects, numbers and names that found no place above. With any, the verdict is never `healthy`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unplaced: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Subject {
    Flow(Flow),
    /// Routing sessions and adjacencies: of `devices`, or else of whichever device has `peer` as a neighbour.
    Session {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        protocol: Option<Routing>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        peer: Option<IpAddr>,
    },
    /// Getting an address, or looking up a name.
    Service {
        service: Service,
        /// The host, subnet or server that it is about. Absent for all.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        at: Option<Place>,
        /// The DNS name that is looked up.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        name: Option<String>,
    },
    /// The symptom's `interfaces`.
    Interface,
    /// The symptom's `devices`, or its `vlans`.
    Device,
    /// A request for facts.
    Query,
    /// Everything in scope.
    #[default]
    Audit,
}

/// Traffic. An end that is absent stands for the rest of the network.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Flow {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<Place>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<Place>,
    /// Absent when any traffic is meant, for which pings stand in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protocol: Option<Protocol>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
    /// Bytes of IP.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u32>,
    /// For ends that are named and not addressed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ipv6: bool,
}

/// Written as `r1`, `site:A`, `192.0.2.1`, `192.0.2.0/24`, `r1 (192.0.2.1)` or `name:www.example.com`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "String", into = "String")]
#[schemars(with = "String")]
pub enum Place {
    Node(String),
    Site(String),
    Address(IpAddr),
    Prefix(IpNet),
    /// A node, and the address that it is said to have.
    NodeAt(String, IpAddr),
    /// A DNS name.
    Name(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Service {
    Dhcp,
    Dns,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    Icmp,
    Tcp,
    Udp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Routing {
    Bgp,
    Ospf,
    Isis,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Complaint {
    /// A neutral question.
    #[default]
    None,
    Down,
    /// Some of it fails: loss, some connections, or only large packets.
    Partial,
    Slow,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Time {
    #[default]
    Now,
    Past,
    /// It comes and goes, so it may be absent when one looks.
    Recurring,
}

/// Something that a symptom mentions beside its subject.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Aspect {
    /// The MTU, or large packets and transfers.
    LargePackets,
    /// Routes and routing protocols.
    Routing,
    /// Trunks, spanning tree, LAGs, disabled ports and first-hop redundancy.
    Switching,
    /// VRFs, where none is named.
    Vrfs,
    /// VXLAN and EVPN.
    Overlay,
    /// CRC and other errors on ports.
    FrameErrors,
    /// What changed.
    Changes,
    /// What a source of truth says should be.
    Intent,
    /// Who did something, tickets and contracts.
    Records,
    /// A time longer ago than devices remember.
    History,
    /// Load, delay and flows.
    Traffic,
    Optics,
    /// CPU, memory, temperature and power.
    Hardware,
    /// Multi-chassis LAGs, labels, tunnels, multicast and QoS.
    Tunnels,
    /// Wireless, and name, address, time and login services.
    Services,
    /// Whether traffic is slow, where nobody says that it is.
    Speed,
}

impl Symptom {
    pub fn flow(&self) -> Option<&Flow> {
        match &self.subject {
            Subject::Flow(flow) => Some(flow),
            _ => None,
        }
    }

    /// The ends of its flow, the source first, and then its other devices.
    pub fn places(&self) -> Vec<Place> {
        let ends = self.flow().into_iter().flat_map(|flow| flow.from.iter().chain(&flow.to)).cloned();
        let served = if let Subject::Service { at, .. } = &self.subject { at.clone() } else { None };
        ends.chain(served).chain(self.devices.iter().cloned().map(Place::Node)).collect()
    }

    pub fn has(&self, aspect: Aspect) -> bool {
        self.aspects.contains(&aspect)
    }
}

impl Place {
    pub fn node(&self) -> Option<&str> {
        match self {
            Self::Node(node) | Self::NodeAt(node, _) => Some(node),
            _ => None,
        }
    }

    pub fn address(&self) -> Option<IpAddr> {
        match self {
            Self::Address(address) | Self::NodeAt(_, address) => Some(*address),
            _ => None,
        }
    }
}

impl From<String> for Place {
    fn from(text: String) -> Self {
        let bracketed = text.strip_suffix(')').and_then(|rest| rest.split_once(" ("));
        if let Ok(address) = text.parse() {
            Self::Address(address)
        } else if let Ok(prefix) = text.parse() {
            Self::Prefix(prefix)
        } else if let Some(site) = text.strip_prefix("site:") {
            Self::Site(site.to_owned())
        } else if let Some(name) = text.strip_prefix("name:") {
            Self::Name(name.to_owned())
        } else if let Some((node, Ok(address))) = bracketed.map(|(node, address)| (node, address.parse())) {
            Self::NodeAt(node.to_owned(), address)
        } else {
            Self::Node(text)
        }
    }
}

impl From<Place> for String {
    fn from(place: Place) -> Self {
        match place {
            Place::Site(site) => format!("site:{site}"),
            Place::Name(name) => format!("name:{name}"),
            place => place.to_string(),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node(name) | Self::Name(name) => f.write_str(name),
            Self::Site(site) => write!(f, "site {site}"),
            Self::Address(address) => address.fmt(f),
            Self::Prefix(prefix) => prefix.fmt(f),
            Self::NodeAt(node, address) => write!(f, "{node} ({address})"),
        }
    }
}

impl Protocol {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Icmp => "icmp",
            Self::Tcp => "tcp",
            Self::Udp => "udp",
        }
    }
}

impl Routing {
    pub const ALL: [Self; 3] = [Self::Bgp, Self::Ospf, Self::Isis];

    /// Its word in rows, which is also the name of the operation that lists its neighbours.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Bgp => "bgp",
            Self::Ospf => "ospf",
            Self::Isis => "isis",
        }
    }
}

impl fmt::Display for Routing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bgp => "BGP",
            Self::Ospf => "OSPF",
            Self::Isis => "IS-IS",
        })
    }
}
