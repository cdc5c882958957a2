//! Who owns each address, and which nodes are next to each other.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use linesman_core::{Device, LinkEnd};

use crate::Observation;
use crate::reading::Fact;
use crate::scene::{Scene, distinct};

/// An address on an interface.
#[derive(Debug, Clone)]
pub struct Port {
    pub node: String,
    pub interface: String,
    pub net: IpNet,
    /// On an out-of-band network, which carries none of the traffic in question.
    pub management: bool,
    /// Linesman logs in by it.
    pub dialled: bool,
    fact: Fact,
}

impl Port {
    pub fn address(&self) -> IpAddr {
        self.net.addr()
    }

    pub fn subnet(&self) -> IpNet {
        self.net.trunc()
    }

    pub fn is_single(&self) -> bool {
        self.net.prefix_len() == self.net.max_prefix_len()
    }

    /// Whether other subnets can send traffic to it.
    pub fn is_routable(&self) -> bool {
        !self.management && !is_link_local(self.address())
    }

    /// Whether either believes that the other is on its subnet.
    pub fn meets(&self, other: &Port) -> bool {
        self.node != other.node
            && [self, other].iter().all(|port| port.is_routable() && !port.is_single())
            && (self.net.contains(&other.address()) || other.net.contains(&self.address()))
    }

    pub fn side(&self) -> Side {
        Side { node: self.node.clone(), interface: self.interface.clone() }
    }

    pub fn observed(&self) -> Option<Observation> {
        self.fact.shows(&["address"], format!("{} has the address {}.", self.side(), self.net))
    }
}

/// An interface of a node.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Side {
    pub node: String,
    pub interface: String,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.node, self.interface)
    }
}

/// Two interfaces that should reach each other, by a cable or through switches.
#[derive(Debug, Clone, Eq)]
pub struct Link {
    pub near: Side,
    pub far: Side,
}

impl Link {
    pub fn reversed(&self) -> Self {
        Self { near: self.far.clone(), far: self.near.clone() }
    }

    /// The same from either end.
    pub fn key(&self) -> String {
        if self.near <= self.far { self.to_string() } else { self.reversed().to_string() }
    }
}

impl PartialEq for Link {
    fn eq(&self, other: &Self) -> bool {
        (self.near == other.near && self.far == other.far) || (self.near == other.far && self.far == other.near)
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} and {}", self.near, self.far)
    }
}

#[derive(Debug, Default)]
pub struct Map {
    pub ports: Vec<Port>,
    /// Cables, from the inventory and from what devices say of their neighbours.
    pub cables: Vec<Link>,
    /// The nodes asked for their addresses, in the order asked.
    pub surveyed: Vec<String>,
    /// Those of them that did not give their addresses.
    pub silent: BTreeSet<String>,
    /// Those of the silent whose platform gives no rows.
    pub unparsed: BTreeSet<String>,
    /// For routers whose sessions do not give their own AS.
    pub bgp_instances: BTreeMap<String, Fact>,
    routers: BTreeSet<String>,
}

impl Map {
    pub fn is_router(&self, node: &str) -> bool {
        self.routers.contains(node)
    }

    /// Whether it is there to pass traffic on, with or without a routing protocol.
    pub fn joins_subnets(&self, node: &str) -> bool {
        self.is_router(node) || distinct(self.links_of(node).into_iter().map(|link| link.near)).len() > 1
    }

    pub fn routers(&self) -> Vec<String> {
        self.surveyed.iter().filter(|node| self.is_router(node)).cloned().collect()
    }

    pub fn ports_of<'a>(&'a self, node: &'a str) -> impl Iterator<Item = &'a Port> {
        self.ports.iter().filter(move |port| port.node == node)
    }

    /// The interface's first routable address, IPv4 before IPv6.
    pub fn port_at(&self, side: &Side) -> Option<&Port> {
        let there = |port: &&Port| port.node == side.node && port.interface == side.interface && port.is_routable();
        self.ports.iter().filter(there).min_by_key(|port| port.address().is_ipv6())
    }

    pub fn owners(&self, address: IpAddr) -> Vec<&Port> {
        self.ports.iter().filter(|port| port.address() == address).collect()
    }

    pub fn owns(&self, node: &str, address: IpAddr) -> bool {
        self.ports_of(node).any(|port| port.address() == address)
    }

    /// The other nodes' addresses on a port's subnet. A mask that is too wide does not make distant subnets near.
    pub fn members(&self, port: &Port) -> Vec<&Port> {
        let at_home = |port: &Port| self.ports.iter().any(|other| other.meets(port) && other.subnet() == port.subnet());
        let overlapping: Vec<&Port> = self.ports.iter().filter(|other| other.meets(port)).collect();
        let mutual = |a: &Port, b: &Port| a.net.contains(&b.address()) && b.net.contains(&a.address());
        let settled = |port: &Port| self.ports.iter().any(|other| other.meets(port) && mutual(port, other));
        let near = |other: &&Port| {
            mutual(port, other) || !((settled(port) && settled(other)) || (at_home(port) && at_home(other)))
        };
        overlapping.into_iter().filter(near).collect()
    }

    /// The routers that are attached to the subnet of an address.
    pub fn gateways(&self, address: IpAddr) -> Vec<&Port> {
        let attached = |port: &&Port| self.is_router(&port.node) && port.is_routable() && port.net.contains(&address);
        let longest = self.ports.iter().filter(attached).map(|port| port.net.prefix_len()).max();
        self.ports.iter().filter(attached).filter(|port| Some(port.net.prefix_len()) == longest).collect()
    }

    pub fn cables_of(&self, node: &str) -> Vec<Link> {
        let both_ways = self.cables.iter().flat_map(|cable| [cable.clone(), cable.reversed()]);
        both_ways.filter(|cable| cable.near.node == node).collect()
    }

    pub fn across(&self, side: &Side) -> Option<Side> {
        self.cables_of(&side.node).into_iter().find(|cable| cable.near == *side).map(|cable| cable.far)
    }

    /// The node's neighbours at layer 3: by subnet, and by cable where addresses do not show it.
    pub fn links_of(&self, node: &str) -> Vec<Link> {
        let by_subnet = self.ports_of(node).flat_map(|port| {
            self.members(port).into_iter().map(|member| Link { near: port.side(), far: member.side() })
        });
        let by_subnet: Vec<Link> = by_subnet.collect();
        let unexplained = |side: &Side| {
            self.port_at(side).is_none_or(|port| self.members(port).is_empty()) && self.is_router(&side.node)
        };
        let by_cable = self.cables_of(node).into_iter().filter(|cable| {
            unexplained(&cable.near)
                && unexplained(&cable.far)
                && !by_subnet.iter().any(|l| l.far.node == cable.far.node)
        });
        distinct(by_subnet.iter().cloned().chain(by_cable))
    }

    /// Links to cross from the nearest of `origins` to each node. Only routers pass traffic on.
    pub fn distances(&self, origins: &[String]) -> BTreeMap<String, usize> {
        let mut distances: BTreeMap<String, usize> = origins.iter().map(|node| (node.clone(), 0)).collect();
        let mut queue: VecDeque<(String, usize)> = origins.iter().map(|node| (node.clone(), 0)).collect();
        while let Some((node, distance)) = queue.pop_front() {
            for link in self.links_of(&node) {
                if !distances.contains_key(&link.far.node) {
                    distances.insert(link.far.node.clone(), distance + 1);
                    if self.is_router(&link.far.node) {
                        queue.push_back((link.far.node, distance + 1));
                    }
                }
            }
        }
        distances
    }

    /// The links of every shortest way from a node to any of `targets`, whatever the routes say.
    pub fn shortest_links(&self, from: &str, targets: &[String]) -> Vec<Link> {
        let distances = self.distances(targets);
        let (mut links, mut queue) = (Vec::new(), VecDeque::from([from.to_owned()]));
        while let Some(node) = queue.pop_front() {
            let Some(nearer) = distances.get(&node).and_then(|distance| distance.checked_sub(1)) else { continue };
            for link in self.links_of(&node) {
                let passes = nearer == 0 || self.is_router(&link.far.node);
                if passes && distances.get(&link.far.node) == Some(&nearer) && !links.contains(&link) {
                    queue.push_back(link.far.node.clone());
                    links.push(link);
                }
            }
        }
        links
    }
}

pub fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

impl Scene<'_> {
    pub fn all_nodes(&self) -> Vec<String> {
        let mut seen = BTreeSet::new();
        let nodes = self.bench.inventory().devices().iter().map(|device| device.node());
        nodes.filter(|node| seen.insert(*node)).map(str::to_owned).collect()
    }

    /// Maps a small inventory whole, and a large one outward from `seeds` by cable, then by site.
    pub async fn survey(&mut self, seeds: &[String]) {
        let inventory = self.bench.inventory();
        let side = |end: &LinkEnd| {
            let node = inventory.get(&end.device).or_else(|| inventory.rows_of(&end.device).next())?.node().to_owned();
            Some(Side { node, interface: end.interface.clone()? })
        };
        let cables =
            inventory.links().iter().filter_map(|link| Some(Link { near: side(&link.a)?, far: side(&link.b)? }));
        self.map.cables = cables.collect();

        let (all, limit) = (self.all_nodes(), self.settings.survey_nodes);
        if all.len() <= limit {
            return self.learn_addresses(&all).await;
        }
        let mut nodes: Vec<String> = seeds.iter().take(limit).cloned().collect();
        let mut next = 0;
        while next < nodes.len() && nodes.len() < limit {
            let beside = self.map.cables_of(&nodes[next]).into_iter().map(|cable| cable.far.node);
            nodes = distinct(nodes.into_iter().chain(beside));
            next += 1;
        }
        let site_of = |node: &str| inventory.rows_of(node).find_map(|row| row.site.clone());
        let sites: Vec<String> = distinct(seeds.iter().take(limit).filter_map(|node| site_of(node)));
        let rows_on_site =
            inventory.devices().iter().filter(|row| row.site.as_ref().is_some_and(|s| sites.contains(s)));
        nodes.extend(rows_on_site.map(|row| row.node().to_owned()).take(4 * limit));
        if nodes.is_empty() {
            nodes = all.iter().take(limit).cloned().collect();
        }
        let nodes: Vec<String> = distinct(nodes).into_iter().take(limit).collect();
        self.learn_addresses(&nodes).await;
    }

    pub fn is_mapped_whole(&self) -> bool {
        self.map.silent.is_empty() && self.map.surveyed.len() == self.all_nodes().len()
    }

    pub async fn learn_addresses(&mut self, nodes: &[String]) {
        let nodes: Vec<String> = nodes.iter().filter(|node| !self.map.surveyed.contains(node)).cloned().collect();
        for reading in self.read_all(&nodes, "addresses", "to learn which device has which address").await {
            let rows: Vec<String> = self.bench.inventory().rows_of(&reading.node).map(|row| row.name.clone()).collect();
            for row in rows {
                if self.runs_routing(&row).await {
                    self.map.routers.insert(reading.node.clone());
                }
            }
            if !reading.has_answer() {
                self.map.silent.insert(reading.node.clone());
                if !self.offers(&reading.node, "addresses").await {
                    self.map.unparsed.insert(reading.node.clone());
                }
            }
            let ports: Vec<Port> = reading.facts().into_iter().filter_map(port_of).collect();
            for port in &ports {
                let dialled =
                    self.bench.inventory().rows_of(&port.node).any(|row| row.host.parse() == Ok(port.address()));
                let management = dialled && self.is_out_of_band(port, &ports);
                self.map.ports.push(Port { dialled, management, ..port.clone() });
            }
            self.map.surveyed.push(reading.node);
        }
    }

    /// Adds the cables that a node's discovery protocol knows, and maps the nodes at their far ends.
    pub async fn discover_around(&mut self, node: &str) {
        if self.map.cables_of(node).is_empty() {
            let inventory = self.bench.inventory();
            for neighbor in self.read(node, "neighbors", "to learn what is cabled to it").await.facts() {
                let name = neighbor.text("remote_name").unwrap_or_default();
                let named =
                    |name: &str| inventory.get(name).or_else(|| inventory.devices().iter().find(|d| d.node() == name));
                let Some(far) = named(name).or_else(|| named(name.split('.').next()?)) else { continue };
                self.map.cables.push(Link {
                    near: Side { node: node.to_owned(), interface: neighbor.word("interface") },
                    far: Side { node: far.node().to_owned(), interface: neighbor.word("remote_interface") },
                });
            }
            // Many networks run no discovery protocol, and nothing rests on it.
            self.unread.remove(&(node.to_owned(), "neighbors".to_owned()));
        }
        let beside = distinct(self.map.cables_of(node).into_iter().map(|cable| cable.far.node));
        self.learn_addresses(&beside).await;
    }

    /// Whether Linesman dials many devices on this port's subnet, and the node has other addresses.
    fn is_out_of_band(&self, port: &Port, siblings: &[Port]) -> bool {
        let devices = self.bench.inventory().devices();
        let is_here = |row: &&Device| row.host.parse::<IpAddr>().is_ok_and(|host| port.net.contains(&host));
        let here: Vec<&Device> = devices.iter().filter(is_here).collect();
        here.iter().any(|row| row.node() != port.node)
            && siblings.iter().any(|other| other.interface != port.interface && other.is_routable())
            && (here.len() * 2 > devices.len() || here.len() > 8)
    }
}

fn port_of(fact: Fact) -> Option<Port> {
    let address = fact.address("address").filter(|address| !address.is_loopback())?;
    let net = match fact.integer("length") {
        Some(length) => IpNet::new(address, u8::try_from(length).ok()?).ok()?,
        None => address.into(),
    };
    Some(Port {
        node: fact.node.clone(),
        interface: fact.text("interface")?.to_owned(),
        net,
        management: false,
        dialled: false,
        fact,
    })
}
