//! The stored map: what each device said of its neighbours and addresses when it was last asked.
//!
//! It says where to look. No finding rests on it. Its JSON is public and stored: fields are only ever added.

mod discover;
mod inferred;
mod names;
mod recheck;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::IpAddr;

use ipnet::IpNet;
use jiff::Timestamp;
use linesman_core::EvidenceId;
use linesman_core::interface::same_port;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use discover::survey;
pub(crate) use discover::{address_in, neighbor_in};
pub use names::Names;
pub use recheck::Leads;
pub(crate) use recheck::{adopt, leads, outdated, pursue};

pub const FORMAT: u32 = 1;

/// More named devices than this are a sweep, not symptoms that may share a cause.
const MAX_SYMPTOMS: usize = 16;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Topology {
    pub format: u32,
    pub discovered_at: Timestamp,
    pub devices: Vec<MappedDevice>,
    /// Each cable between two devices of the inventory, once.
    pub links: Vec<Cable>,
    /// Neighbours that are not in the inventory. They are `b`, and are never dialled.
    pub unknown_neighbors: Vec<Cable>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MappedDevice {
    /// The node, where inventory rows share one.
    pub name: String,
    pub hostname: Option<String>,
    /// When it gave what is listed here. Absent if it never has.
    pub read_at: Option<Timestamp>,
    /// What the latest discovery could not read, and why.
    pub unread: Vec<String>,
    pub neighbors: Vec<Neighbor>,
    /// The members of each LAG.
    pub lags: BTreeMap<String, Vec<String>>,
    /// Its ports by their ifIndex, if it meets neighbours that give only that.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub ports_by_index: BTreeMap<String, String>,
    pub addresses: Vec<Address>,
    pub peerings: Vec<Peering>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Neighbor {
    pub interface: String,
    pub remote_name: Option<String>,
    pub remote_interface: Option<String>,
    /// The ifIndex of its port, if it gives that in place of a name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote_index: Option<String>,
    pub remote_address: Option<IpAddr>,
    pub protocol: Option<String>,
    pub evidence: EvidenceId,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Address {
    pub interface: String,
    pub vrf: String,
    /// With the length of its subnet.
    #[schemars(with = "String")]
    pub address: IpNet,
    pub evidence: EvidenceId,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Peering {
    /// `bgp` or `ospf`.
    pub protocol: String,
    pub vrf: String,
    pub neighbor: String,
    /// The device that alone has the neighbour's address.
    pub device: Option<String>,
    pub state: Option<String>,
    /// The port that it runs over, if the device says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interface: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote_name: Option<String>,
    pub evidence: EvidenceId,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cable {
    pub a: CableEnd,
    pub b: CableEnd,
    /// Each reply that lists it.
    pub evidence: Vec<EvidenceId>,
    /// What shows it, where no discovery protocol does. There may then be switches between its ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inferred_from: Option<Inference>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Inference {
    Subnet,
    Peering,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CableEnd {
    pub device: String,
    pub interface: Option<String>,
    pub lag: Option<String>,
}

impl CableEnd {
    /// Whether it is this port, or a member of this LAG.
    pub fn is_at(&self, port: &str) -> bool {
        self.interface.iter().chain(&self.lag).any(|own| same_port(own, port))
    }
}

impl MappedDevice {
    /// How many subnets it is attached to.
    pub fn subnets(&self) -> usize {
        self.addresses.iter().filter(|own| own.address.prefix_len() < own.address.max_prefix_len()).count()
    }
}

/// The devices that are cabled to each.
type Adjacency<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

impl Topology {
    /// Only the devices that `keep` picks by name, and the cables among them.
    pub fn only(mut self, keep: impl Fn(&str) -> bool) -> Self {
        self.devices.retain(|device| keep(&device.name));
        for device in &mut self.devices {
            let ends = self.links.iter().flat_map(|cable| [(&cable.a, &cable.b), (&cable.b, &cable.a)]);
            let leaving = Vec::from_iter(ends.filter(|(near, far)| near.device == device.name && !keep(&far.device)));
            device.neighbors.retain(|it| !leaving.iter().any(|(near, _)| near.is_at(&it.interface)));
            for peering in &mut device.peerings {
                if peering.device.take_if(|far| !keep(far)).is_some() {
                    peering.remote_name = None;
                }
            }
        }
        self.links.retain(|cable| keep(&cable.a.device) && keep(&cable.b.device));
        self.unknown_neighbors.retain(|cable| keep(&cable.a.device));
        self
    }

    /// For a sentence.
    pub fn title(&self) -> String {
        format!("the map of {}", self.discovered_at.strftime("%Y-%m-%d %H:%M UTC"))
    }

    pub fn device(&self, name: &str) -> Option<&MappedDevice> {
        self.devices.iter().find(|device| device.name == name)
    }

    /// The near and the far end of each of a device's links.
    pub fn links_of(&self, name: &str) -> Vec<(&CableEnd, &CableEnd)> {
        let both_ways = self.links.iter().flat_map(|link| [(&link.a, &link.b), (&link.b, &link.a)]);
        both_ways.filter(|(near, _)| near.device == name).collect()
    }

    /// The devices that have the address, in any VRF.
    pub fn owners(&self, address: IpAddr) -> Vec<String> {
        let owns = |device: &&MappedDevice| device.addresses.iter().any(|own| own.address.addr() == address);
        self.devices.iter().filter(owns).map(|device| device.name.clone()).collect()
    }

    /// The devices that are attached to the address's subnet, likely gateways first.
    pub fn attached(&self, address: IpAddr) -> Vec<String> {
        let is_on_it = |device: &&MappedDevice| device.addresses.iter().any(|own| own.address.contains(&address));
        self.core_first().into_iter().filter(is_on_it).map(|device| device.name.clone()).collect()
    }

    /// Every device, by how many subnets and then how many neighbours it has.
    pub fn core_first(&self) -> Vec<&MappedDevice> {
        let adjacency = self.adjacency();
        let degree = |name: &str| adjacency.get(name).map_or(0, BTreeSet::len);
        let mut devices: Vec<_> = self.devices.iter().collect();
        devices.sort_by_cached_key(|device| Reverse((device.subnets(), degree(&device.name))));
        devices
    }

    /// How many links lie between the nearest origin and each device that links lead to.
    pub fn distances(&self, origins: &[&str]) -> BTreeMap<String, usize> {
        let adjacency = self.adjacency();
        let mut distances: BTreeMap<String, usize> = origins.iter().map(|name| ((*name).to_owned(), 0)).collect();
        let mut queue: VecDeque<(&str, usize)> = origins.iter().map(|name| (*name, 0)).collect();
        while let Some((name, distance)) = queue.pop_front() {
            for &far in adjacency.get(name).into_iter().flatten() {
                if !distances.contains_key(far) {
                    distances.insert(far.to_owned(), distance + 1);
                    queue.push_back((far, distance + 1));
                }
            }
        }
        distances
    }

    /// The devices on every shortest way between two, in order from the first.
    pub fn between(&self, from: &str, to: &str) -> Vec<String> {
        let (out, back) = (self.distances(&[from]), self.distances(&[to]));
        let Some(&length) = out.get(to) else { return Vec::new() };
        let mut on_it: Vec<_> =
            out.into_iter().filter(|(name, gone)| back.get(name).is_some_and(|left| gone + left == length)).collect();
        on_it.sort_by_key(|(_, gone)| *gone);
        on_it.into_iter().map(|(name, _)| name).collect()
    }

    /// The nearest devices, other than these, that all of them cross on their way to the core.
    pub fn shared_upstream(&self, names: &[String]) -> Vec<String> {
        let [first, others @ ..] = names else { return Vec::new() };
        if others.is_empty() || names.len() > MAX_SYMPTOMS {
            return Vec::new();
        }
        let reach = self.distances(&[first]);
        let Some(core) = self.core_first().into_iter().find(|device| reach.contains_key(&device.name)) else {
            return Vec::new();
        };
        let mut shared = self.between(first, &core.name);
        for other in others {
            let way = self.between(other, &core.name);
            shared.retain(|name| way.contains(name) && !names.contains(name));
        }
        let nearest = shared.first().and_then(|name| reach.get(name));
        shared.retain(|name| reach.get(name) == nearest);
        shared
    }

    fn adjacency(&self) -> Adjacency<'_> {
        let mut adjacency = Adjacency::new();
        for Cable { a, b, .. } in &self.links {
            adjacency.entry(&a.device).or_default().insert(&b.device);
            adjacency.entry(&b.device).or_default().insert(&a.device);
        }
        adjacency
    }
}
