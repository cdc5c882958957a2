//! One mechanical change to one node, drawn from what its tools accept and from what it has now.

mod filter;
mod frr;
mod kernel;

use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::layout::spare_prefix;
use super::network::{End, Port, nth};
use super::{Family, Flow, InventoryStyle, Kind, Network, Node};
use crate::draw::Draw;

/// Stands in a command for the handle of an nft rule, which only the running node knows.
pub(crate) const HANDLE: &str = "HANDLE";
/// How many changes in a hundred are the design's own, if it offers any.
const OWN_SHARE: u32 = 80;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mutation {
    pub node: String,
    pub subject: Subject,
    /// What ran on the node, as root.
    pub command: String,
    /// The line or rule that it replaced or removed, where the command does not show that.
    pub was: Option<String>,
    /// The chain and the place in it of the rule whose handle the command needs.
    #[serde(skip)]
    pub(crate) rule: Option<(String, usize)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Subject {
    Frr,
    Filter,
    Route,
    Rule,
    Address,
    Neighbour,
    Service,
    Queue,
    Host,
    Link,
    Sysctl,
    Vlan,
    Bond,
    SpanningTree,
    Overlay,
    Tunnel,
    Vrf,
    Label,
}

impl Mutation {
    /// Whether no row of such an inventory can read what was changed, even if the node has a row.
    pub fn is_hidden_from(&self, inventory: InventoryStyle) -> bool {
        match (inventory, self.subject) {
            (InventoryStyle::OrdinaryUser, Subject::Filter | Subject::Tunnel) => true,
            (InventoryStyle::VtyshOnly, Subject::Filter | Subject::Rule | Subject::Neighbour | Subject::Tunnel) => true,
            (InventoryStyle::VtyshOnly, Subject::Sysctl) => {
                !self.command.contains("ip_forward") && !self.command.contains("all/forwarding")
            }
            _ => false,
        }
    }
}

impl Network {
    /// Adds a change that is the design's own. It must succeed as a line of bash, and need not break anything.
    pub(super) fn offer(&mut self, node: usize, weight: u32, subject: Subject, command: impl Into<String>) {
        let node = self.nodes[node].name.clone();
        self.offers.push((weight, Mutation { node, subject, command: command.into(), was: None, rule: None }));
    }
}

/// The node to change, and the flow that most of the change's values are taken from.
struct Aim<'a> {
    network: &'a Network,
    index: usize,
    node: &'a Node,
    flow: &'a Flow,
    family: Family,
    /// The node's ports that the flow may cross.
    crossed: Vec<End>,
    draw: &'a mut Draw,
}

pub(crate) fn draw(network: &Network) -> Mutation {
    let mut draw = Draw::new(network.seed ^ 0x6d75_7461_7465);
    if !network.offers.is_empty() && draw.chance(OWN_SHARE) {
        return draw.weighted(&network.offers).clone();
    }
    loop {
        let mut aim = Aim::take(network, &mut draw);
        let is_router = u32::from(aim.node.kind == Kind::Router);
        let has_addresses = u32::from(aim.node.kind != Kind::Switch);
        let subjects = [
            (44 * is_router, Subject::Frr),
            (if aim.node.ruleset.chains.is_empty() { 12 } else { 32 }, Subject::Filter),
            (8 * has_addresses, Subject::Route),
            ((if aim.node.rules.is_empty() { 5 } else { 20 }) * has_addresses, Subject::Rule),
            (6 * has_addresses, Subject::Address),
            (4 * has_addresses, Subject::Neighbour),
            (if aim.node.kind == Kind::Switch { 40 } else { 8 }, Subject::Link),
            (6 * has_addresses, Subject::Sysctl),
        ];
        let subject = *aim.draw.weighted(&subjects);
        let change = match subject {
            Subject::Frr => frr::change(&mut aim),
            Subject::Filter => filter::change(&mut aim),
            Subject::Route => kernel::route(&mut aim),
            Subject::Rule => kernel::rule(&mut aim),
            Subject::Address => kernel::address(&mut aim),
            Subject::Neighbour => kernel::neighbour(&mut aim),
            Subject::Link => kernel::link(&mut aim),
            Subject::Sysctl => kernel::sysctl(&mut aim),
            // The others are only ever offered by a design.
            _ => None,
        };
        if let Some(Change { command, was, rule }) = change {
            return Mutation { node: aim.node.name.clone(), subject, command, was, rule };
        }
    }
}

/// The part of a [`Mutation`] that each subject supplies.
struct Change {
    command: String,
    was: Option<String>,
    rule: Option<(String, usize)>,
}

impl From<String> for Change {
    fn from(command: String) -> Self {
        Self { command, was: None, rule: None }
    }
}

impl<'a> Aim<'a> {
    fn take(network: &'a Network, draw: &'a mut Draw) -> Self {
        let flow = draw.pick(&network.flows);
        let [back, on] = [flow.source, flow.destination].map(|end| network.hops_to(&[end], |_| true));
        let weight = |(index, node): (usize, &Node)| {
            let carries = back[index] + on[index] == on[flow.source];
            let of_kind = if node.kind == Kind::Router { 5 } else { 2 };
            (of_kind * if carries { 15 } else { 1 } * if network.inventory.holds(node) { 3 } else { 1 }, index)
        };
        let index = *draw.weighted(&network.nodes.iter().enumerate().map(weight).collect::<Vec<_>>());
        let crossed = [network.nearer(index, &back), network.nearer(index, &on)].concat();
        Self { network, index, node: &network.nodes[index], flow, family: flow.family(), crossed, draw }
    }

    fn end(&mut self) -> End {
        let all: Vec<End> = self.network.ends_of(self.index).collect();
        let ends = if self.draw.chance(90) { &self.crossed } else { &all };
        *self.draw.pick(ends)
    }

    fn port(&mut self) -> &'a Port {
        self.network.port(self.end())
    }

    fn is_beside(&self, host: usize) -> bool {
        let lan = self.network.lans.iter().find(|lan| lan.hosts.contains(&host));
        self.node.kind != Kind::Router && self.network.hops_to(&[host], |_| true)[self.index] <= 2
            || lan.is_some_and(|lan| lan.gateways[0].node == self.index)
    }

    /// The flow's source and destination, as this node's routing sees them.
    fn ends(&self) -> [IpAddr; 2] {
        let Flow { source, destination, from, seen_from, to, delivered_to } = *self.flow;
        [
            if self.is_beside(source) { from } else { seen_from },
            if self.is_beside(destination) { delivered_to.address } else { to.address },
        ]
    }

    /// Mostly an end of the flow other than this node, and otherwise an address that nothing uses.
    fn address(&mut self) -> IpAddr {
        let own = self.node.address(self.family);
        let ends: Vec<IpAddr> = self.ends().into_iter().filter(|&end| Some(end) != own).collect();
        if self.draw.chance(88) { *self.draw.pick(&ends) } else { self.stray_address() }
    }

    fn stray_address(&mut self) -> IpAddr {
        let block = self.family.among(&self.network.blocks).unwrap_or(self.network.blocks[0]);
        nth(spare_prefix(block, self.draw), self.draw.number(1..200)).addr()
    }

    fn prefix(&mut self) -> IpNet {
        let address = self.address();
        let length = *self.draw.pick(self.family.choose(&[32, 32, 28, 26, 24], &[128, 128, 112, 64, 64]));
        IpNet::new_assert(address, length).trunc()
    }

    fn tcp_port(&mut self) -> u16 {
        let port = if self.is_beside(self.flow.destination) { self.flow.delivered_to.port } else { self.flow.to.port };
        port.filter(|_| self.draw.chance(85)).unwrap_or_else(|| *self.draw.pick(super::flows::SERVICE_PORTS))
    }

    /// An address on a port's subnet: a neighbour's, or one that may be nobody's.
    fn next_hop(&mut self) -> Option<IpAddr> {
        let ends: Vec<End> = self.network.ends_of(self.index).collect();
        let port = self.network.port(*self.draw.pick(&ends));
        let own = self.family.among(&port.addresses).filter(|own| own.prefix_len() < own.max_prefix_len());
        let own = own.filter(|_| !port.is_drained && !port.is_in_a_vrf)?;
        let peer = self.network.address_at(port.peer, self.family);
        let is_roomy = own.max_prefix_len() - own.prefix_len() > 2;
        peer.filter(|_| !is_roomy || self.draw.chance(60)).or(Some(nth(own, 5).addr()))
    }

    /// A number near this one, but not it.
    fn other_number(&mut self, number: u32) -> u32 {
        number + self.draw.number(1..4)
    }

    fn other_address(&mut self, address: IpAddr) -> IpAddr {
        nth(address.into(), *self.draw.pick(&[1, 4, 256])).addr()
    }

    /// The prefix with a slip in its address or its length.
    fn other_prefix(&mut self, prefix: IpNet) -> IpNet {
        let (length, most) = (prefix.prefix_len(), prefix.max_prefix_len());
        let altered = match (self.draw.number(0..3), prefix) {
            (0, _) if length + 3 <= most => IpNet::new_assert(prefix.addr(), length + 3),
            (1, _) if length > 8 => IpNet::new_assert(prefix.addr(), length - 1),
            _ if length == 0 => IpNet::new_assert(prefix.addr(), 8),
            (_, IpNet::V4(v4)) => {
                let next = v4.addr().to_bits() ^ (1 << (most - length).max(8));
                IpNet::new_assert(IpAddr::V4(next.into()), length)
            }
            (_, IpNet::V6(v6)) => {
                let next = v6.addr().to_bits() ^ (1 << (most - length).max(64));
                IpNet::new_assert(IpAddr::V6(next.into()), length)
            }
        };
        altered.trunc()
    }
}
