//! The forwarding model: what one node does with one packet, as a pure function of the tables.
//!
//! It does no I/O. Where it lacks a table it says which, and is called again once a driver has fetched that.

mod bridge;
mod filter;
mod frame;
mod hooks;
mod ipsec;
mod members;
mod next_hop;
mod node;
mod packet;
mod route;
mod tunnel;
mod vpn;
mod wire;

use std::net::IpAddr;

use linesman_core::location::Stage;

pub use self::frame::{Goal, Leg, VlanFault, VlanMistake, Way};
pub use self::packet::{Kind, Packet, State, Turn};
pub use self::tunnel::{Carriage, TunnelFault, TunnelMistake};
use crate::map::{Link, Map, Port, Side};
use crate::reading::{Fact, Reading};
use crate::tables::{Interface, Neighbor, PolicyRule, Route, Rule, Tables, Vni};

pub struct Model<'a> {
    pub tables: &'a Tables,
    pub map: &'a Map,
    pub depth: Depth,
    pub mend: Option<&'a Mend>,
    /// The link that the packet crosses without being routed, as a hello or a link-local session does.
    pub link: Option<&'a Link>,
    /// The connections that nodes remember.
    pub memory: &'a [Connection],
}

/// How much is read. Each adds to the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// The main routing table.
    Routes,
    /// Ports, filters, translation, policy rules and sockets.
    Rules,
    /// Neighbours, bridges and the IP stack's settings, which a probe that passes has vouched for.
    All,
}

/// One fact, taken to be otherwise.
#[derive(Debug, Clone)]
pub enum Mend {
    /// A filter, translation or policy rule is gone.
    Without(Fact),
    WithoutRoute(Route),
    /// The node gives what it forwards its own address.
    Masquerading(String),
    /// Something listens on every port.
    Listening,
}

/// Where a packet is about to be handled.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Position {
    pub node: String,
    pub vrf: String,
    /// Absent when the node itself sends it.
    pub interface: Option<String>,
    /// The MPLS labels that it arrives with, outermost first.
    pub labels: Vec<u32>,
}

/// A connection's first packet, as one node took it in and sent it on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Connection {
    pub node: String,
    pub before: Packet,
    pub after: Packet,
    pub answered: bool,
}

/// What one node did with a packet.
#[derive(Debug, Clone)]
pub struct Step {
    pub at: Position,
    pub arrived: Packet,
    pub left: Packet,
    pub state: State,
    /// Whether the node's rules depend on the packets before.
    pub remembers: bool,
    pub route: Option<Route>,
    pub exit: Option<Exit>,
    pub acts: Vec<Act>,
    pub hazards: Vec<Hazard>,
    pub unknown: Vec<Unknown>,
    /// How its frame crosses the segment to the next node, on each of the equal ways.
    pub legs: Vec<Leg>,
    /// The tunnels that carry it there.
    pub under: Vec<Carriage>,
}

#[derive(Debug, Clone)]
pub struct Exit {
    pub interface: Option<String>,
    /// Absent when the destination is taken to be attached.
    pub gateway: Option<IpAddr>,
    /// Absent when no node of the inventory answers there.
    pub to: Option<Side>,
}

/// Who rewrote, tagged or steered a packet.
#[derive(Debug, Clone)]
pub enum Act {
    Rule { rule: Rule, before: Packet, after: Packet },
    Policy(PolicyRule),
}

/// A rule that drops some packets: at random, or above a rate.
#[derive(Debug, Clone)]
pub struct Hazard {
    pub rule: Rule,
    pub packet: Packet,
}

/// A stage that could not be judged. The packet is followed on as if it passed.
#[derive(Debug, Clone)]
pub struct Unknown {
    pub node: String,
    pub stage: Stage,
    /// The rule that may or may not apply. With none, the stage's table could not be read.
    pub rule: Option<Fact>,
}

#[derive(Debug, Clone)]
pub enum Next {
    On(Position),
    End(Fate),
}

#[derive(Debug, Clone)]
pub enum Fate {
    /// At the node that has the address.
    Delivered,
    /// On the destination's subnet, whose host is not in the inventory.
    Attached,
    /// To a next hop that is not in the inventory.
    Leaves,
    Dropped(Box<Drop>),
    /// It could not be followed further, and the sentence says why.
    Lost(String),
}

/// Where a packet dies, and the rows that say so.
#[derive(Debug, Clone)]
pub struct Drop {
    pub node: String,
    pub interface: Option<String>,
    pub packet: Packet,
    pub why: Why,
}

#[derive(Debug, Clone)]
pub enum Why {
    Rule(Rule, State),
    NoRoute(Reading),
    Discard(Route),
    Policy(PolicyRule),
    Loop(Vec<String>),
    NotForwarding(Fact),
    SourceCheck(Fact),
    /// It comes from one of the node's own addresses.
    OwnSource(Port),
    TtlSpent(Fact),
    /// The sender is told of this MTU.
    TooBig(u32, Fact),
    /// The far end of the link takes no packet this long, and tells nobody.
    Oversize(Link, Fact),
    PortDown(Interface),
    /// A switch's port is in no bridge.
    Unbridged(Interface),
    /// A switch's port does not forward, or not to the other port.
    Blocked(Fact),
    /// A port of a LAG has carrier, and is not in use.
    Unbundled(Fact),
    /// Each is one that would alone account for it.
    Vlan(Vec<VlanFault>),
    /// The first VTEP sends nothing that the second would take for this segment.
    Unjoined(Box<[Vni; 2]>),
    Tunnel(Box<TunnelFault>),
    /// The outer packet is dropped.
    Underlay(Box<Carriage>),
    NoLabel(Reading, u32),
    ShunsArp(Fact),
    /// Nothing answers ARP for the address.
    Unresolved(IpAddr, Option<Neighbor>),
    WrongMac(Neighbor, Interface),
    NoListener(Reading),
    IgnoresPing(Fact),
}

impl Why {
    /// The replies that show it.
    pub fn evidence(&self) -> Vec<linesman_core::EvidenceId> {
        match self {
            Self::NoRoute(reading) | Self::NoListener(reading) | Self::NoLabel(reading, _) => reading.evidence(),
            Self::Vlan(faults) => faults.iter().map(|it| it.port.fact.evidence()).collect(),
            Self::Unjoined(ends) => ends.iter().map(|it| it.fact.evidence()).collect(),
            Self::Tunnel(fault) => [&fault.own].into_iter().chain(&fault.other).map(Fact::evidence).collect(),
            Self::Underlay(_) => self.outermost().map(|drop| drop.why.evidence()).unwrap_or_default(),
            Self::Loop(_) | Self::Unresolved(_, None) => Vec::new(),
            Self::OwnSource(port) => vec![port.evidence()],
            Self::WrongMac(entry, port) => vec![entry.fact.evidence(), port.fact.evidence()],
            Self::Rule(Rule { fact, .. }, _)
            | Self::Discard(Route { fact, .. })
            | Self::Policy(PolicyRule { fact, .. })
            | Self::PortDown(Interface { fact, .. })
            | Self::Unbridged(Interface { fact, .. })
            | Self::Unresolved(_, Some(Neighbor { fact, .. }))
            | Self::NotForwarding(fact)
            | Self::SourceCheck(fact)
            | Self::TtlSpent(fact)
            | Self::TooBig(_, fact)
            | Self::Oversize(_, fact)
            | Self::Blocked(fact)
            | Self::Unbundled(fact)
            | Self::ShunsArp(fact)
            | Self::IgnoresPing(fact) => vec![fact.evidence()],
        }
    }

    /// Where a tunnel's outer packet dies.
    pub fn outermost(&self) -> Option<&Drop> {
        let Self::Underlay(carriage) = self else { return None };
        carriage.failing()?.drop()
    }

    pub fn stage(&self) -> Stage {
        match self {
            Self::Underlay(_) => self.outermost().map_or(Stage::Link, |drop| drop.why.stage()),
            Self::Unjoined(_) | Self::Tunnel(_) => Stage::Link,
            Self::NoLabel(..) => Stage::Forwarding,
            Self::Unbundled(_) | Self::Vlan(_) => Stage::Port,
            Self::Rule(..) => Stage::Filter,
            Self::NoRoute(_) | Self::Discard(_) | Self::Loop(_) => Stage::Route,
            Self::Policy(_) => Stage::PolicyRule,
            Self::NotForwarding(_) => Stage::Forwarding,
            Self::SourceCheck(_) | Self::OwnSource(_) => Stage::SourceCheck,
            Self::TtlSpent(_) => Stage::Ttl,
            Self::TooBig(..) | Self::Oversize(..) => Stage::Mtu,
            Self::PortDown(_) | Self::Unbridged(_) | Self::Blocked(_) => Stage::Port,
            Self::ShunsArp(_) | Self::Unresolved(..) | Self::WrongMac(..) => Stage::Neighbor,
            Self::NoListener(_) | Self::IgnoresPing(_) => Stage::Delivery,
        }
    }
}

impl Position {
    pub fn sender(node: &str) -> Self {
        Self { node: node.to_owned(), vrf: "default".to_owned(), interface: None, labels: Vec::new() }
    }

    pub fn entering(port: &Port) -> Self {
        Self { interface: Some(port.interface.clone()), ..Self::sending_from(port) }
    }

    pub fn sending_from(port: &Port) -> Self {
        Self { vrf: port.vrf.clone(), ..Self::sender(&port.node) }
    }
}

impl Step {
    pub fn out(&self) -> Option<Side> {
        Some(Side { node: self.at.node.clone(), interface: self.exit.as_ref()?.interface.clone()? })
    }

    pub fn link(&self) -> Option<Link> {
        Some(Link { near: self.out()?, far: self.exit.as_ref()?.to.clone()? })
    }

    /// Its own node, and those that carry the packet to the next.
    pub fn nodes(&self) -> Vec<String> {
        let outer =
            self.under.iter().flat_map(|it| it.branches.iter()).flat_map(|branch| &branch.steps).flat_map(Self::nodes);
        let bridges = self
            .legs
            .iter()
            .filter_map(|leg| if let Leg::Bridge { into, .. } = leg { Some(into.node.clone()) } else { None });
        [self.at.node.clone()].into_iter().chain(outer).chain(bridges).collect()
    }

    /// The cables and tunnels' links that it crosses, or else its link.
    pub fn links(&self) -> Vec<Link> {
        let outer = self.under.iter().flat_map(|it| it.branches.iter()).flat_map(|branch| branch.links());
        let is_tunnel = !self.under.is_empty();
        let cables =
            self.legs.iter().filter_map(|leg| if let Leg::Cable(cable) = leg { Some(cable.clone()) } else { None });
        self.link().filter(|_| !is_tunnel).into_iter().chain(cables.filter(|_| is_tunnel)).chain(outer).collect()
    }

    /// The address whose MAC the node needs.
    pub fn next_address(&self) -> IpAddr {
        self.exit.as_ref().and_then(|exit| exit.gateway).unwrap_or(self.left.destination)
    }
}
