//! What a generated network is made of.

use std::collections::{BTreeSet, VecDeque};
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use ipnet::IpNet;
use linesman_core::{Link, LinkEnd};
use serde::{Deserialize, Serialize};

use super::filter::Ruleset;
use super::frr::Configuration;
use super::{Design, Flow, Mutation};

pub(super) const FULL_MTU: u32 = 1500;

#[derive(Debug, Clone)]
pub struct Network {
    pub seed: u64,
    pub design: Design,
    pub inventory: InventoryStyle,
    /// The names of what was drawn, such as `vrrp`.
    pub features: BTreeSet<&'static str>,
    pub flows: Vec<Flow>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) has_links_file: bool,
    pub(crate) has_descriptions: bool,
    /// The site's own address space, in each family that it uses.
    pub(super) blocks: Vec<IpNet>,
    pub(super) core: Core,
    pub(super) lans: Vec<Lan>,
    /// If it has one, that is judged and asked about, in place of the flows.
    pub(crate) demand: Option<super::demand::Demand>,
    /// The changes that are the design's own, each with its weight.
    pub(crate) offers: Vec<(u32, Mutation)>,
    /// How long its protocols take to give up on a silent neighbour.
    pub(crate) dead_seconds: u32,
    /// The largest packet that its tunnels are meant to carry.
    pub(super) tunnel_mtu: Option<u32>,
    /// Processes forward its packets, and so a busy machine delays them.
    pub(crate) forwards_in_user_space: bool,
}

/// Which nodes Linesman may log in to, and as whom.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum InventoryStyle {
    WithHosts,
    RoutersOnly,
    VtyshOnly,
    OrdinaryUser,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    V4,
    V6,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    Router,
    Switch,
    #[default]
    Host,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Node {
    pub name: String,
    pub kind: Kind,
    pub role: &'static str,
    pub place: &'static str,
    /// Someone else runs it, so it is in no inventory.
    pub is_outside: bool,
    pub asn: u32,
    pub loopbacks: Vec<IpNet>,
    pub ports: Vec<Port>,
    pub frr: Configuration,
    pub ruleset: Ruleset,
    /// Routes and rules that FRR does not make.
    pub routes: Vec<KernelEntry>,
    pub rules: Vec<KernelEntry>,
    /// Paths under /proc/sys/net, with their values.
    pub sysctls: Vec<(String, u32)>,
    pub listens: Vec<u16>,
    pub drops_ping: bool,
    pub keepalived: String,
    /// Shell lines that run once its ports are up, and before it has routes, filters or FRR.
    pub boot: Vec<String>,
    /// Shell lines that run after all of those. A daemon that they start must let go of their output.
    pub after_boot: Vec<String>,
    /// Shell lines that empty its own caches after a change to any node.
    pub forgets: Vec<String>,
    /// A switch whose ports are not simply put in one plain bridge.
    pub makes_its_bridges: bool,
}

/// What follows `ip route add` or `ip rule add`.
#[derive(Debug, Clone)]
pub(crate) struct KernelEntry {
    pub family: Family,
    pub text: String,
}

#[derive(Debug, Clone)]
pub(crate) struct Port {
    pub name: String,
    pub mac: String,
    pub addresses: Vec<IpNet>,
    pub peer: End,
    pub mtu: u32,
    pub is_shut: bool,
    /// Its cable is meant to carry no traffic.
    pub is_drained: bool,
    pub is_in_a_vrf: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct End {
    pub node: usize,
    pub port: usize,
}

/// The routers that share one routing design. They are the first nodes.
#[derive(Debug, Clone, Default)]
pub(super) struct Core {
    pub routers: usize,
    pub links: Vec<[End; 2]>,
    /// What carries the routes of each family.
    pub carriers: Vec<(Family, Carrier)>,
    pub is_unnumbered: bool,
    /// The router that has an OSPF area to itself, with that area.
    pub area: Option<(usize, u32)>,
    /// Whether the links' own subnets can be reached from everywhere.
    pub routes_links: bool,
    /// The route reflectors of iBGP, which are drawn if this is empty.
    pub reflectors: Vec<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Carrier {
    Static,
    Igp(Igp),
    Ebgp,
    Ibgp(Igp),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Igp {
    Ospf,
    Isis,
}

#[derive(Debug, Clone)]
pub(super) struct Lan {
    pub prefixes: Vec<IpNet>,
    /// Two, if they share the hosts' gateway by VRRP.
    pub gateways: Vec<End>,
    pub hosts: Vec<usize>,
    /// Present if the gateway is not a router of the core.
    pub uplink: Option<Uplink>,
    pub nat: Option<Nat>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Uplink {
    pub core: End,
    pub edge: End,
    pub speaks_bgp: bool,
}

/// The LAN's IPv4 prefix is routed nowhere else.
#[derive(Debug, Clone, Copy)]
pub(super) struct Nat {
    pub pool: IpNet,
    /// What its hosts' addresses become: one of the pool, or the uplink's.
    pub source: IpAddr,
}

impl InventoryStyle {
    pub const ALL: [Self; 4] = [Self::WithHosts, Self::RoutersOnly, Self::VtyshOnly, Self::OrdinaryUser];

    pub fn word(self) -> &'static str {
        match self {
            Self::WithHosts => "with-hosts",
            Self::RoutersOnly => "routers-only",
            Self::VtyshOnly => "vtysh-only",
            Self::OrdinaryUser => "ordinary-user",
        }
    }

    pub(crate) fn holds(self, node: &Node) -> bool {
        let has_kind = match self {
            Self::WithHosts | Self::OrdinaryUser => true,
            Self::RoutersOnly => node.kind != Kind::Host,
            Self::VtyshOnly => node.kind == Kind::Router,
        };
        has_kind && !node.is_outside
    }
}

impl FromStr for InventoryStyle {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let style = Self::ALL.into_iter().find(|style| style.word() == word);
        style.ok_or_else(|| format!("the styles are {}", Self::ALL.map(Self::word).join(", ")))
    }
}

impl Family {
    pub fn of(address: IpAddr) -> Self {
        if address.is_ipv4() { Self::V4 } else { Self::V6 }
    }

    pub fn choose<T>(self, v4: T, v6: T) -> T {
        if self == Self::V4 { v4 } else { v6 }
    }

    /// The first prefix of this family.
    pub fn among(self, prefixes: &[IpNet]) -> Option<IpNet> {
        prefixes.iter().copied().find(|prefix| Self::of(prefix.addr()) == self)
    }

    /// The command of iproute2.
    pub fn ip(self) -> &'static str {
        self.choose("ip", "ip -6")
    }
}

/// The address so far into a prefix, with the prefix's length.
pub(super) fn nth(prefix: IpNet, offset: u32) -> IpNet {
    let address = match prefix.network() {
        IpAddr::V4(first) => Ipv4Addr::from_bits(first.to_bits().wrapping_add(offset)).into(),
        IpAddr::V6(first) => Ipv6Addr::from_bits(first.to_bits().wrapping_add(offset.into())).into(),
    };
    IpNet::new_assert(address, prefix.prefix_len())
}

impl Node {
    pub fn is_a_plain_bridge(&self) -> bool {
        self.kind == Kind::Switch && !self.makes_its_bridges
    }

    /// A router's loopback, or a host's only address.
    pub fn address(&self, family: Family) -> Option<IpAddr> {
        let own = family.among(&self.loopbacks).or_else(|| family.among(&self.ports.first()?.addresses));
        own.map(|own| own.addr())
    }
}

impl Network {
    pub(crate) fn families(&self) -> Vec<Family> {
        self.blocks.iter().map(|block| Family::of(block.addr())).collect()
    }

    pub(crate) fn port(&self, end: End) -> &Port {
        &self.nodes[end.node].ports[end.port]
    }

    pub(super) fn port_mut(&mut self, end: End) -> &mut Port {
        &mut self.nodes[end.node].ports[end.port]
    }

    pub(super) fn address_at(&self, end: End, family: Family) -> Option<IpAddr> {
        family.among(&self.port(end).addresses).map(|own| own.addr())
    }

    pub(super) fn ends_of(&self, node: usize) -> impl Iterator<Item = End> + use<> {
        (0..self.nodes[node].ports.len()).map(move |port| End { node, port })
    }

    pub(crate) fn cables(&self) -> impl Iterator<Item = [End; 2]> {
        let ends = (0..self.nodes.len()).flat_map(|node| self.ends_of(node));
        ends.map(|end| [end, self.port(end).peer]).filter(|[near, far]| near < far)
    }

    pub(crate) fn least_mtu(&self) -> u32 {
        self.cables().map(|[end, _]| self.port(end).mtu).chain(self.tunnel_mtu).min().unwrap_or(FULL_MTU)
    }

    /// How many cables lie between each node and the nearest of `targets`, through the nodes that `may_cross`.
    pub(super) fn hops_to(&self, targets: &[usize], may_cross: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut hops = vec![usize::MAX; self.nodes.len()];
        let mut queue: VecDeque<_> = targets.iter().map(|&target| (target, 0)).collect();
        while let Some((node, count)) = queue.pop_front() {
            if hops[node] == usize::MAX && may_cross(node) {
                hops[node] = count;
                let used = self.nodes[node].ports.iter().filter(|port| !port.is_drained);
                queue.extend(used.map(|port| (port.peer.node, count + 1)));
            }
        }
        hops
    }

    /// The ports by which a node gets nearer, given the result of `hops_to`.
    pub(super) fn nearer(&self, node: usize, hops: &[usize]) -> Vec<End> {
        let leads_on = |port: &Port| !port.is_drained && hops[port.peer.node] < hops[node];
        self.ends_of(node).filter(|&end| leads_on(self.port(end))).collect()
    }

    /// The ports by which a router of the core gets nearer to others of the core.
    pub(super) fn core_ways(&self, router: usize, targets: &[usize]) -> Vec<End> {
        self.nearer(router, &self.hops_to(targets, |node| node < self.core.routers))
    }

    /// What the site's links.csv holds.
    pub(crate) fn links(&self) -> Vec<Link> {
        let end = |end: End| LinkEnd {
            device: self.nodes[end.node].name.clone(),
            interface: Some(self.port(end).name.clone()),
        };
        let is_known = |end: &End| self.has_links_file && self.inventory.holds(&self.nodes[end.node]);
        self.cables().filter(|ends| ends.iter().all(is_known)).map(|[a, b]| Link { a: end(a), b: end(b) }).collect()
    }
}

impl Lan {
    /// The routers of the core behind which it lies.
    pub fn core_routers(&self) -> Vec<usize> {
        self.uplink.map_or_else(|| self.gateways.iter().map(|end| end.node).collect(), |uplink| vec![uplink.core.node])
    }

    /// The prefix by which the rest of the network knows it.
    pub fn routed(&self, family: Family) -> Option<IpNet> {
        self.nat_of(family).map(|nat| nat.pool).or(family.among(&self.prefixes))
    }

    pub fn nat_of(&self, family: Family) -> Option<Nat> {
        self.nat.filter(|_| family == Family::V4)
    }
}

/// The nodes and cables, for a person.
impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed = |prefixes: &[IpNet]| Vec::from_iter(prefixes.iter().map(IpNet::to_string)).join(" ");
        writeln!(f, "Features: {}\n", Vec::from_iter(self.features.iter().copied()).join(", "))?;
        for node in &self.nodes {
            let mut notes = vec![listed(&node.loopbacks)];
            notes.extend(node.frr.daemons().into_iter().map(str::to_owned));
            notes.extend(node.frr.daemons().contains(&"bgpd").then(|| format!("AS {}", node.asn)));
            notes.extend((!node.ruleset.chains.is_empty()).then(|| node.ruleset.tool.program(Family::V4).to_owned()));
            notes.extend((!node.keepalived.is_empty()).then(|| "keepalived".to_owned()));
            notes.extend(node.listens.iter().map(|port| format!("tcp/{port}")));
            notes.extend((!self.inventory.holds(node)).then(|| "(not in the inventory)".to_owned()));
            writeln!(f, "{}", format!("{:<15} {:<9} {}", node.name, node.role, notes.join(" ").trim()).trim_end())?;
        }
        for ends in self.cables() {
            let [a, b] = ends.map(|end| {
                let port = self.port(end);
                format!("{} {} {}", self.nodes[end.node].name, port.name, listed(&port.addresses))
            });
            let port = self.port(ends[0]);
            let mtu = if port.mtu == FULL_MTU { String::new() } else { format!(" (MTU {})", port.mtu) };
            let drained = if port.is_drained { " (drained)" } else { "" };
            write!(f, "\n{a:<40} <-> {}{mtu}{drained}", b.trim_end())?;
        }
        Ok(())
    }
}
