//! Who owns each address, and which nodes are next to each other.

mod cabling;
mod endpoint;
mod inferred;
mod search;
mod survey;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::fmt;
use std::net::IpAddr;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use ipnet::IpNet;

pub use self::cabling::trace_cables;
pub use self::endpoint::{Endpoint, endpoints_among, endpoints_of, nodes_of};
pub use self::inferred::{infer_links, loose_ports};
pub use self::search::{find_home, find_owner};
pub use self::survey::{discover_around, learn_addresses, survey};
use linesman_core::interface::same_port;

use crate::Observation;
use crate::reading::Fact;
use crate::scene::distinct;

/// An address on an interface.
#[derive(Debug, Clone)]
pub struct Port {
    pub node: String,
    pub interface: String,
    pub vrf: String,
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

    /// Whether its subnet has room for hosts, where that of a link has two addresses.
    pub fn is_lan(&self) -> bool {
        self.net.max_prefix_len() - self.net.prefix_len() > 2
    }

    /// Whether other subnets can send traffic to it.
    pub fn is_routable(&self) -> bool {
        !self.management && !is_link_local(self.address())
    }

    /// Whether either believes that the other is on its subnet.
    pub fn meets(&self, other: &Port) -> bool {
        (self.net.contains(&other.address()) || other.net.contains(&self.address()))
            && self.node != other.node
            && [self, other].iter().all(|port| port.is_routable() && !port.is_single())
    }

    pub fn evidence(&self) -> linesman_core::EvidenceId {
        self.fact.evidence()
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

impl Side {
    /// Whether it is the same port, however each is abbreviated.
    pub fn is_at(&self, other: &Side) -> bool {
        self.node == other.node && self.is_at_port(&other.interface)
    }

    pub fn is_at_port(&self, name: &str) -> bool {
        self.interface == name || same_port(&self.interface, name)
    }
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
    /// Those of the default VRF.
    pub ports: Vec<Port>,
    tenant_ports: Vec<Port>,
    /// Where each node's are in those two.
    places: HashMap<String, [Range<usize>; 2]>,
    /// For each address, the nodes that have it.
    holders: HashMap<IpAddr, Vec<String>>,
    worked_out: Mutex<WorkedOut>,
    /// The address family of the traffic that is being examined.
    pub ipv6: bool,
    /// Links that addresses do not show, and that neighbours or descriptions do.
    inferred: Vec<Link>,
    /// The next hops, each with the node that uses it, whose owners have been searched for.
    sought: BTreeSet<(IpAddr, String)>,
    /// The ends of flows whose homes have been searched for.
    ends: BTreeSet<IpAddr>,
    /// The nodes whose cables have been searched for.
    traced: BTreeSet<String>,
    /// Whether every node of the inventory was asked for its addresses.
    pub is_surveyed: bool,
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
    /// Those whose platform has trunks, and so may bridge as well as route.
    switches: BTreeSet<String>,
}

/// Links by node, which hold until the map grows.
#[derive(Debug, Default)]
struct WorkedOut {
    extent: ([usize; 4], bool),
    links: HashMap<(String, bool), Vec<Link>>,
}

impl Map {
    fn add_ports(&mut self, node: &str, ports: Vec<Port>) {
        let starts = [self.ports.len(), self.tenant_ports.len()];
        for port in ports {
            let holders = self.holders.entry(port.address()).or_default();
            holders.extend(holders.last().is_none_or(|last| last != node).then(|| node.to_owned()));
            if port.vrf == "default" { &mut self.ports } else { &mut self.tenant_ports }.push(port);
        }
        self.places.insert(node.to_owned(), [starts[0]..self.ports.len(), starts[1]..self.tenant_ports.len()]);
    }

    /// Those of the default VRF, and the others.
    fn own_ports(&self, node: &str) -> [&[Port]; 2] {
        let [own, tenants] = self.places.get(node).cloned().unwrap_or_default();
        [&self.ports[own], &self.tenant_ports[tenants]]
    }

    fn remembered(&self, node: &str, are_cables: bool, work_out: impl FnOnce() -> Vec<Link>) -> Vec<Link> {
        let extent = ([self.ports.len(), self.cables.len(), self.inferred.len(), self.routers.len()], self.ipv6);
        let (key, known) =
            ((node.to_owned(), are_cables), || self.worked_out.lock().unwrap_or_else(PoisonError::into_inner));
        if known().extent != extent {
            *known() = WorkedOut { extent, links: HashMap::new() };
        }
        if let Some(links) = known().links.get(&key) {
            return links.clone();
        }
        let links = work_out();
        known().links.insert(key, links.clone());
        links
    }

    pub fn is_router(&self, node: &str) -> bool {
        self.routers.contains(node)
    }

    /// Whether it is there to pass traffic on, with or without a routing protocol.
    pub fn joins_subnets(&self, node: &str) -> bool {
        if self.is_router(node) {
            return true;
        }
        // A host sits on a LAN. What has a link of its own to another node, and a LAN besides, is that LAN's gateway.
        let is_lan =
            |side: &Side| self.ports_of(node).any(|it| it.is_routable() && it.is_lan() && it.side().is_at(side));
        match &distinct(self.links_of(node).into_iter().map(|link| link.near))[..] {
            [] => false,
            [only] => {
                self.is_addressed(only)
                    && !is_lan(only)
                    && self.ports_of(node).any(|it| it.is_routable() && it.is_lan() && !it.management)
            }
            _ => true,
        }
    }

    pub fn routers(&self) -> Vec<String> {
        self.surveyed.iter().filter(|node| self.is_router(node)).cloned().collect()
    }

    /// Those that share a subnet with no other, as a switch does that only bridges.
    pub fn unaddressed_nodes(&self) -> impl Iterator<Item = &str> {
        let nodes = self.surveyed.iter().map(String::as_str);
        // On a map of part of the network, the far end of a routed link may only be missing from it.
        let has_routed_link = |node| self.ports_of(node).any(|it| it.is_routable() && !it.is_lan() && !it.is_single());
        nodes
            .filter(|node| !self.is_router(node) && !self.silent.contains(*node) && self.links_of(node).is_empty())
            .filter(move |node| self.is_surveyed || !has_routed_link(node))
    }

    pub fn ports_of<'a>(&'a self, node: &'a str) -> impl Iterator<Item = &'a Port> {
        self.own_ports(node)[0].iter()
    }

    pub fn ports_in<'a>(&'a self, node: &'a str, vrf: &'a str) -> impl Iterator<Item = &'a Port> {
        self.own_ports(node).into_iter().flatten().filter(move |port| port.vrf == vrf)
    }

    pub fn every_port_of<'a>(&'a self, node: &str) -> impl Iterator<Item = &'a Port> + use<'a> {
        self.own_ports(node).into_iter().flatten()
    }

    /// Whether the interface has a routable address in any VRF.
    pub fn has_address(&self, side: &Side) -> bool {
        self.every_port_of(&side.node).any(|port| !is_link_local(port.address()) && port.side().is(side))
    }

    pub fn vrf_at(&self, side: &Side) -> &str {
        self.every_port_of(&side.node).find(|port| port.side().is(side)).map_or("default", |port| &port.vrf)
    }

    /// Whether the address's subnet is in several VRFs, so that two hosts may rightly have it.
    pub fn repeats(&self, address: IpAddr) -> bool {
        let attached = self.every_port().filter(|port| port.net.contains(&address) && self.is_router(&port.node));
        distinct(attached.map(|port| &port.vrf)).len() > 1
    }

    /// Whether another router has the port's address too, so that replies to it may go there.
    pub fn is_anycast(&self, port: &Port) -> bool {
        let twins =
            self.owners_in_any_vrf(port.address()).into_iter().filter(|it| it.node != port.node && it.vrf == port.vrf);
        port.is_lan() && self.is_router(&port.node) && twins.into_iter().any(|it| self.is_router(&it.node))
    }

    /// Whether the port shares a subnet with a switch's management port.
    pub fn is_for_management(&self, port: &Port) -> bool {
        let is_named =
            |name: &str| ["mgmt", "management"].iter().any(|stem| name.to_ascii_lowercase().starts_with(stem));
        self.every_port().any(|it| it.subnet() == port.subnet() && (is_named(&it.interface) || is_named(&it.vrf)))
    }

    pub fn is_switch(&self, node: &str) -> bool {
        self.switches.contains(node)
    }

    pub fn has_switches(&self) -> bool {
        !self.switches.is_empty()
            || self.unaddressed_nodes().any(|node| self.every_port_of(node).all(|it| !it.is_routable()))
    }

    pub fn has_traced(&self, node: &str) -> bool {
        self.traced.contains(node)
    }

    /// The node that a port's description names.
    pub fn named_in(&self, description: &str) -> Option<&String> {
        names_in(description).find_map(|word| self.surveyed.iter().find(|node| node.eq_ignore_ascii_case(word)))
    }

    pub fn every_port(&self) -> impl Iterator<Item = &Port> {
        self.ports.iter().chain(&self.tenant_ports)
    }

    pub fn owners_in_any_vrf(&self, address: IpAddr) -> Vec<&Port> {
        let holders = || self.holders.get(&address).into_iter().flatten();
        let ports = [0, 1].into_iter().flat_map(|kind| holders().flat_map(move |node| self.own_ports(node)[kind]));
        ports.filter(|port| port.address() == address).collect()
    }

    pub fn has_sought(&self, address: IpAddr, node: &str) -> bool {
        self.sought.contains(&(address, node.to_owned()))
    }

    /// Whether what no node has is not in the inventory.
    pub fn is_whole(&self) -> bool {
        self.is_surveyed && self.silent.is_empty()
    }

    /// Whether the address, or its subnet, is on a node.
    pub fn has_home(&self, address: IpAddr) -> bool {
        !self.owners(address).is_empty() || !self.gateways(address).is_empty()
    }

    /// The interface's routable address in the family that is being examined, by preference one that has neighbours.
    pub fn port_at(&self, side: &Side) -> Option<&Port> {
        let there = |port: &&Port| port.interface == side.interface && port.is_routable();
        let ports =
            self.own_ports(&side.node)[0].iter().filter(there).filter(|port| port.address().is_ipv6() == self.ipv6);
        ports.min_by_key(|port| !self.ports.iter().any(|other| other.meets(port)))
    }

    pub fn port_in_any_vrf(&self, side: &Side) -> Option<&Port> {
        let is_it = |port: &&Port| {
            port.interface == side.interface && port.is_routable() && port.address().is_ipv6() == self.ipv6
        };
        self.port_at(side).or_else(|| self.every_port_of(&side.node).find(is_it))
    }

    pub fn is_addressed(&self, side: &Side) -> bool {
        self.ports_of(&side.node).any(|port| port.interface == side.interface && port.is_routable())
    }

    /// The cables that make up a link: itself, unless the inventory shows switches or a bridge on the way.
    pub fn cables_under(&self, link: &Link) -> Vec<Link> {
        let leaves_by = |side: &Side, cable: &Link| {
            cable.near == *side || (self.across(side).is_none() && !self.is_addressed(&cable.near))
        };
        let starts = self.cables_of(&link.near.node).into_iter().filter(|cable| leaves_by(&link.near, cable));
        let mut ways: VecDeque<Vec<Link>> = starts.map(|cable| vec![cable]).collect();
        let mut seen = vec![link.near.node.clone()];
        while let Some(way) = ways.pop_front() {
            let Some(last) = way.last() else { continue };
            if last.far.node == link.far.node && leaves_by(&link.far, &last.reversed()) {
                return way;
            }
            // A router's port that has no address is unnumbered, and bridges nothing.
            let switches = !self.is_router(&last.far.node) || self.switches.contains(&last.far.node);
            if switches && !self.is_addressed(&last.far) && !seen.contains(&last.far.node) {
                seen.push(last.far.node.clone());
                let onward = self.cables_of(&last.far.node).into_iter();
                let bridged = onward.filter(|cable| cable.near != last.far && !self.is_addressed(&cable.near));
                ways.extend(bridged.map(|cable| [way.as_slice(), &[cable]].concat()).collect::<Vec<_>>());
            }
        }
        vec![link.clone()]
    }

    pub fn owners(&self, address: IpAddr) -> Vec<&Port> {
        self.owners_in_any_vrf(address).into_iter().filter(|port| port.vrf == "default").collect()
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
        let attached =
            |port: &&Port| port.net.contains(&address) && port.is_routable() && self.joins_subnets(&port.node);
        // A host with two interfaces is taken for a gateway only where no VRF has a router for the subnet.
        let is_in_a_vrf = self.tenant_ports.iter().any(|port| attached(&port))
            && !self.ports.iter().any(|port| attached(&port) && self.is_router(&port.node));
        let ports = if is_in_a_vrf { &self.tenant_ports } else { &self.ports };
        let longest = ports.iter().filter(attached).map(|port| port.net.prefix_len()).max();
        ports.iter().filter(attached).filter(|port| Some(port.net.prefix_len()) == longest).collect()
    }

    pub fn cables_of(&self, node: &str) -> Vec<Link> {
        self.remembered(node, true, || {
            let own = self.cables.iter().filter(|cable| cable.near.node == node || cable.far.node == node);
            own.flat_map(|cable| [cable.clone(), cable.reversed()]).filter(|cable| cable.near.node == node).collect()
        })
    }

    pub fn across(&self, side: &Side) -> Option<Side> {
        self.cables_of(&side.node).into_iter().find(|cable| cable.near.is_at(side)).map(|cable| cable.far)
    }

    /// The node's neighbours at layer 3: by subnet, and by cable where addresses do not show it.
    pub fn links_of(&self, node: &str) -> Vec<Link> {
        self.remembered(node, false, || self.find_links(node))
    }

    fn find_links(&self, node: &str) -> Vec<Link> {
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
                && !by_subnet.iter().any(|link| link.far.node == cable.far.node && self.across(&link.near).is_none())
        });
        let inferred =
            self.inferred.iter().flat_map(|link| [link.clone(), link.reversed()]).filter(|it| it.near.node == node);
        distinct(by_subnet.iter().cloned().chain(by_cable).chain(inferred))
    }

    /// The link that leaves by a port, to a router if it has several.
    pub fn link_at(&self, side: &Side) -> Option<Link> {
        let links = self.links_of(&side.node).into_iter().chain(self.cables_of(&side.node));
        links.filter(|link| link.near == *side).min_by_key(|link| !self.is_router(&link.far.node))
    }

    /// Whether nothing is known of what a port leads to.
    pub fn is_loose(&self, side: &Side) -> bool {
        self.link_at(side).is_none()
    }

    /// The routers on a port's subnet, those that take it to be there first.
    pub fn routers_beside(&self, port: &Port) -> Vec<&Port> {
        let mut routers = self.members(port);
        routers.retain(|member| self.joins_subnets(&member.node));
        routers.sort_by_key(|router| !router.net.contains(&port.address()));
        routers
    }

    /// The router interfaces on the same cable, or behind the same switches.
    pub fn routers_cabled_to(&self, side: &Side) -> Vec<Side> {
        let ends = self.cables.iter().flat_map(|cable| [&cable.near, &cable.far]);
        let reached = |far: &&Side| {
            let link = Link { near: side.clone(), far: (*far).clone() };
            self.is_router(&far.node)
                && far.node != side.node
                && self.cables_under(&link).iter().all(|it| self.cables.contains(it))
        };
        ends.filter(reached).filter(|far| !self.silent.contains(&far.node)).cloned().collect()
    }

    /// Links to cross from the nearest of `origins` to each node. Only routers pass traffic on.
    pub fn distances(&self, origins: &[String]) -> BTreeMap<String, usize> {
        let mut distances: BTreeMap<String, usize> = origins.iter().map(|node| (node.clone(), 0)).collect();
        let mut queue: VecDeque<(String, usize)> = origins.iter().map(|node| (node.clone(), 0)).collect();
        while let Some((node, distance)) = queue.pop_front() {
            for link in self.links_of(&node) {
                if !distances.contains_key(&link.far.node) {
                    distances.insert(link.far.node.clone(), distance + 1);
                    if self.joins_subnets(&link.far.node) {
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

/// The words of a port's description that may each be a device's name.
fn names_in(description: &str) -> impl Iterator<Item = &str> {
    description.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c))
}

pub fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}
