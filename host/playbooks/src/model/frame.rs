//! A frame's way between two interfaces of one segment: over cables, LAGs, bridges, VLANs and VXLAN.
//!
//! The search may pass an obstacle at a cost. Where no way is free, the cheapest says what is in the way.

use std::collections::{HashMap, VecDeque};
use std::net::IpAddr;
use std::rc::Rc;

use linesman_core::interface::same_switchport;

use super::members::{Member, Members, Role, Vlans};
use super::{Depth, Model, Why};
use crate::map::{Link, Side};
use crate::reading::Fact;
use crate::scene::distinct;
use crate::tables::{Need, Switchport, Vni};

/// A port that spanning tree blocks costs this too, so that a fault on the tree itself is found first.
const MOST_COST: u8 = 2;
/// The nodes that one search may read, and the partial ways that it may try.
const MOST_NODES: usize = 40;
const MOST_TRIES: usize = 20_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Tag {
    None,
    Vlan(u16),
    Unknown,
}

#[derive(Debug, Clone)]
pub enum Leg {
    Cable(Link),
    Bridge { into: Side, out: Side, vlan: Option<u16>, row: Option<Fact> },
    Tunnel { near: Box<Vni>, far: Box<Vni>, peer: Option<IpAddr> },
}

/// A port that keeps a VLAN's frame from going on.
#[derive(Debug, Clone)]
pub struct VlanFault {
    pub port: Switchport,
    pub vlan: u16,
    pub what: VlanMistake,
    /// The port at the other end of its cable, where that is a switch's too.
    pub opposite: Option<Switchport>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum VlanMistake {
    NotCarried,
    /// It sends the frame with a tag that the other end has no interface for.
    Tagged,
    /// The opposite port sends the frame without a tag, and this one gives such frames another VLAN.
    Untagged,
}

#[derive(Debug, Clone)]
pub struct Way {
    /// The interface that it has come to.
    pub end: Side,
    pub legs: Vec<Leg>,
    pub obstacles: Vec<(Side, Why)>,
    /// The switches whose VLANs could not be read.
    pub unread: Vec<String>,
    is_leaving: bool,
    tag: Tag,
    /// The switch port that it last left by, and its VLAN there.
    sender: Option<(Switchport, u16)>,
    /// Both ends of a cable show what is wrong with it, and that counts once.
    is_on_bad_cable: bool,
    cost: u8,
    length: usize,
}

/// Where a frame should get to.
#[derive(Clone, Copy)]
pub enum Goal<'a> {
    Any(&'a [Side]),
    /// Each access port that has no known cable.
    Edges,
}

struct Search<'a> {
    model: &'a Model<'a>,
    goal: Goal<'a>,
    budget: u8,
    nodes: HashMap<String, Rc<Members>>,
}

impl Model<'_> {
    /// The shortest ways that are free. With none, each that has the least obstacles. With none of those, cables are unknown.
    pub fn ways(&self, from: &Side, goals: &[Side]) -> Result<Vec<Way>, Need> {
        for budget in 0..=MOST_COST {
            let ways = self.ways_within(from, Goal::Any(goals), budget)?;
            if !ways.is_empty() {
                return Ok(ways);
            }
        }
        Ok(Vec::new())
    }

    pub fn ways_within(&self, from: &Side, goal: Goal<'_>, budget: u8) -> Result<Vec<Way>, Need> {
        if let Goal::Any(goals) = goal
            && let Some(goal) = goals.iter().find(|it| !self.map.has_traced(&it.node) && self.map.across(it).is_none())
        {
            return Err(Need::Cables(goal.node.clone()));
        }
        let mut search = Search { model: self, goal, budget, nodes: HashMap::new() };
        let (legs, obstacles, unread, sender, is_on_bad_cable, cost, length) = Default::default();
        let (end, is_leaving, tag) = (from.clone(), true, Tag::None);
        let start = Way { end, legs, obstacles, unread, is_leaving, tag, sender, is_on_bad_cable, cost, length };
        let (mut pending, mut seen, mut found) = (VecDeque::from([start]), HashMap::new(), Vec::<Way>::new());
        let is_nearest_only = budget == 0 && matches!(goal, Goal::Any(_));
        for _ in 0..MOST_TRIES {
            let Some(way) = pending.pop_front() else { break };
            if is_nearest_only && found.first().is_some_and(|first| first.length < way.length) {
                break;
            }
            let passed = Vec::from_iter(way.obstacles.iter().map(|(side, _)| side.to_string()));
            let place = (way.end.to_string(), way.is_leaving, way.tag, way.cost, passed.first().cloned());
            let is_new = !seen.contains_key(&place);
            // Free ways of equal length are all kept, as they are where two switches act as one.
            if way.cost > budget
                || !(*seen.entry(place).or_insert(way.length) == way.length && (is_new || is_nearest_only))
            {
                continue;
            }
            if search.has_arrived(&way)? {
                found.push(way);
            } else {
                let onward = if way.is_leaving { search.leave(way)? } else { search.enter(way)? };
                for way in onward {
                    let place = pending.partition_point(|other| other.length <= way.length + 1);
                    pending.insert(place, Way { length: way.length + 1, ..way });
                }
            }
        }
        Ok(found)
    }
}

impl Way {
    fn at(&self, interface: &str, is_leaving: bool, tag: Tag) -> Self {
        Self { end: Side::new(&self.end.node, interface), is_leaving, tag, ..self.clone() }
    }

    fn past(mut self, side: Side, why: Why, cost: u8) -> Self {
        self.obstacles.push((side, why));
        self.cost += cost;
        self
    }

    fn past_vlan(self, port: &Switchport, vlan: u16, what: VlanMistake, opposite: Option<Switchport>) -> Self {
        let side = Side::new(&port.fact.node, &port.interface);
        self.past(side, Why::Vlan(vec![VlanFault { port: port.clone(), vlan, what, opposite }]), 1)
    }
}

impl Search<'_> {
    fn members(&mut self, node: &str) -> Result<Rc<Members>, Need> {
        if !self.nodes.contains_key(node) {
            let members = if self.nodes.len() < MOST_NODES { self.model.members(node)? } else { Members::default() };
            self.nodes.insert(node.to_owned(), Rc::new(members));
        }
        Ok(self.nodes[node].clone())
    }

    fn is_goal(&self, side: &Side) -> bool {
        matches!(self.goal, Goal::Any(goals) if goals.iter().any(|goal| goal.is(side)))
    }

    fn has_arrived(&mut self, way: &Way) -> Result<bool, Need> {
        if matches!(self.goal, Goal::Any(_)) {
            return Ok(!way.is_leaving && !matches!(way.tag, Tag::Vlan(_)) && self.is_goal(&way.end));
        }
        let is_access = way.sender.as_ref().is_none_or(|(port, _)| !port.is_trunk);
        let members = self.members(&way.end.node)?;
        let is_wire =
            members.member(&way.end.interface).is_some_and(|it| matches!(it.role, Role::Wire) && !it.is_loose);
        let is_lag = members.bundles.iter().any(|(_, lag)| same_switchport(lag, &way.end.interface));
        Ok(way.is_leaving && is_wire && is_access && !is_lag && self.across(&way.end)?.is_none())
    }

    fn across(&self, side: &Side) -> Result<Option<Side>, Need> {
        match self.model.map.across(side) {
            None if !self.model.map.has_traced(&side.node) => Err(Need::Cables(side.node.clone())),
            far => Ok(far),
        }
    }

    fn past_port(&self, members: &Members, way: Way) -> Result<Way, Need> {
        let Some(why) = self.hitch(members, &way.end)?.filter(|_| !way.is_on_bad_cable) else { return Ok(way) };
        let side = way.end.clone();
        Ok(Way { is_on_bad_cable: true, ..way }.past(side, why, 1))
    }

    /// What is wrong with a port as the end of a cable.
    fn hitch(&self, members: &Members, side: &Side) -> Result<Option<Why>, Need> {
        if let Some(port) = members.interface(&side.interface).filter(|port| port.is_down) {
            return Ok(Some(Why::PortDown(port.clone())));
        }
        if members.lag_of(&side.interface).is_none() || self.model.depth == Depth::Routes {
            return Ok(None);
        }
        let rows = self.model.tables.lag_members(&side.node)?;
        let row = rows.iter().find(|row| same_switchport(&row.interface, &side.interface) && !row.is_bundled);
        Ok(row.map(|row| Why::Unbundled(row.fact.clone())))
    }

    fn leave(&mut self, way: Way) -> Result<Vec<Way>, Need> {
        let (members, name) = (self.members(&way.end.node)?, way.end.interface.clone());
        let way = self.past_port(&members, way)?;
        if let Some(own) = members.member(&name).filter(|it| matches!(it.role, Role::Local)) {
            return self.flood(&members, own, way);
        }
        if let Some((port, parent)) = members.interface(&name).and_then(|it| Some((it, it.parent()?))) {
            return Ok(vec![way.at(parent, true, tag_of(port).unwrap_or(way.tag))]);
        }
        // A LAG has cables of its own where only MAC tables tell of them, and two if it leads to a pair of switches.
        self.across(&way.end)?;
        let mut cables = self.model.map.cables_of(&way.end.node);
        cables.retain(|cable| cable.near.is_at(&way.end));
        let mut onward = Vec::new();
        if cables.is_empty() {
            let ports = members.bundles.iter().filter(|(_, lag)| same_switchport(lag, &name)).map(|(port, _)| port);
            onward.extend(distinct(ports).into_iter().map(|port| way.at(port, true, way.tag)));
        }
        for far in distinct(cables.into_iter().map(|cable| cable.far)) {
            // Nothing is read of a node whose port is an end of some other subnet or host.
            if !self.model.map.silent.contains(&far.node) && (self.is_goal(&far) || !self.is_only_a_host(&far)) {
                let mut way = way.clone();
                way.legs.push(Leg::Cable(Link { near: way.end.clone(), far: far.clone() }));
                onward.push(Way { end: far, is_leaving: false, ..way });
            }
        }
        Ok(onward)
    }

    fn is_only_a_host(&self, side: &Side) -> bool {
        let has_goal = matches!(self.goal, Goal::Any(goals) if goals.iter().any(|goal| goal.node == side.node));
        self.model.map.has_address(side) && !has_goal
    }

    fn enter(&mut self, way: Way) -> Result<Vec<Way>, Need> {
        let (members, name) = (self.members(&way.end.node)?, way.end.interface.clone());
        let way = self.past_port(&members, way)?;
        if let Some(lag) = members.lag_of(&name) {
            return Ok(vec![way.at(lag, false, way.tag)]);
        }
        let mut onward = Vec::new();
        let mistagged = |way: Way| {
            let (port, vlan) = way.sender.clone()?;
            Some(way.past_vlan(&port, vlan, VlanMistake::Tagged, None))
        };
        if self.is_goal(&way.end) {
            onward.extend(mistagged(way.at(&name, false, Tag::None)));
        }
        let children = members.interfaces.iter().filter(|it| it.parent().is_some_and(|it| same_switchport(it, &name)));
        for child in children.filter(|child| child.name != name) {
            match (tag_of(child), way.tag) {
                (None, tag) => onward.push(way.at(&child.name, false, tag)),
                (Some(own), tag) if own == tag || own == Tag::Unknown || tag == Tag::Unknown => {
                    onward.push(way.at(&child.name, false, Tag::None));
                }
                (Some(Tag::Vlan(own)), _) if self.is_goal(&Side::new(&way.end.node, &child.name)) => {
                    if let Some((_, vlan)) = way.sender {
                        let port = Switchport::of_vlan(&child.name, own, child.fact.clone());
                        onward.push(way.at(&child.name, false, Tag::None).past_vlan(
                            &port,
                            vlan,
                            VlanMistake::NotCarried,
                            None,
                        ));
                    }
                }
                _ => {}
            }
        }
        if let Some(member) = members.member(&name).filter(|it| matches!(it.role, Role::Wire)) {
            onward.extend(self.flood(&members, member, way)?);
        }
        Ok(onward)
    }

    /// The VLANs that a frame may be in once a port has taken it.
    fn classify(into: &Member, mut way: Way) -> Vec<Way> {
        let sender = way.sender.clone();
        let port = match &into.vlans {
            Vlans::Ignored => return vec![way],
            Vlans::Unread => {
                way.unread.push(way.end.node.clone());
                return vec![Way { tag: Tag::Unknown, ..way }];
            }
            Vlans::Known(port) => port,
        };
        let (inside, opposite) = (|vlan| Way { tag: Tag::Vlan(vlan), ..way.clone() }, sender.clone().map(|it| it.0));
        match way.tag {
            Tag::Vlan(vlan) if port.carries(vlan) && port.is_trunk => vec![inside(vlan)],
            Tag::Vlan(vlan) if port.carries(vlan) => Vec::from_iter(
                opposite.map(|it| inside(vlan).past_vlan(&it, vlan, VlanMistake::Tagged, Some(*port.clone()))),
            ),
            Tag::Vlan(vlan) => vec![inside(vlan).past_vlan(port, vlan, VlanMistake::NotCarried, opposite)],
            Tag::Unknown if port.is_trunk => vec![way],
            Tag::None | Tag::Unknown => {
                let own = port.untagged.map(|vlan| match port.carries(vlan) {
                    true => inside(vlan),
                    false => inside(vlan).past_vlan(port, vlan, VlanMistake::NotCarried, opposite.clone()),
                });
                let kept = sender.filter(|(_, vlan)| Some(*vlan) != port.untagged);
                let kept =
                    kept.map(|(from, vlan)| inside(vlan).past_vlan(port, vlan, VlanMistake::Untagged, Some(from)));
                kept.into_iter().chain(own).collect()
            }
        }
    }

    /// From one port of a bridge to each of the others.
    fn flood(&mut self, members: &Members, into: &Member, way: Way) -> Result<Vec<Way>, Need> {
        let (node, mut onward) = (way.end.node.clone(), Vec::new());
        let side = |member: &Member| Side::new(&node, &member.name);
        let is_together = |out: &&Member| {
            let is_apart = out.bridge.is_some() && into.bridge.is_some() && out.bridge != into.bridge;
            // A VTEP sends nothing from one tunnel into another.
            let are_tunnels = [into, out].iter().all(|it| matches!(it.role, Role::Tunnel(_)));
            let are_loose = into.is_loose && out.is_loose;
            out.name != into.name && !is_apart && !are_tunnels && !are_loose
        };
        for way in Self::classify(into, Way { is_on_bad_cable: false, ..way }) {
            for out in members.bridged.iter().filter(is_together) {
                let Some(mut way) = Self::send(out, into.is_loose, way.clone()) else { continue };
                let vlan = way.sender.as_ref().map(|(_, vlan)| *vlan);
                if way.cost <= self.budget {
                    way = self.past_the_bridge(members, [into, out], vlan, way)?;
                }
                if way.cost > self.budget {
                    continue;
                }
                let row = members.interface(&out.name).map(|it| it.fact.clone());
                let row = row.or(way.sender.as_ref().map(|(port, _)| port.fact.clone()));
                way.legs.push(Leg::Bridge { into: side(into), out: side(out), vlan, row });
                match &out.role {
                    Role::Tunnel(vni) => onward.extend(self.tunnel(members, vni, way.at(&out.name, true, way.tag))?),
                    role => onward.push(way.at(&out.name, matches!(role, Role::Wire), way.tag)),
                }
            }
        }
        Ok(onward)
    }

    /// The frame as a port sends it.
    fn send(out: &Member, is_unclassified: bool, mut way: Way) -> Option<Way> {
        let port = match &out.vlans {
            Vlans::Ignored if out.is_loose => return Some(Way { tag: Tag::Unknown, sender: None, ..way }),
            Vlans::Ignored => return Some(way),
            Vlans::Unread => {
                way.unread.push(way.end.node.clone());
                return Some(Way { tag: Tag::Unknown, sender: None, ..way });
            }
            Vlans::Known(port) => port,
        };
        let vlan = match way.tag {
            Tag::Vlan(vlan) if !is_unclassified => vlan,
            _ if port.is_trunk => return Some(Way { tag: Tag::Unknown, sender: None, ..way }),
            _ => port.untagged?,
        };
        let tag = if port.tags(vlan) { Tag::Vlan(vlan) } else { Tag::None };
        let way = Way { tag, sender: Some((*port.clone(), vlan)), ..way };
        Some(if port.carries(vlan) { way } else { way.past_vlan(port, vlan, VlanMistake::NotCarried, None) })
    }

    /// What keeps a bridge from joining two of its ports, whatever their VLANs.
    fn past_the_bridge(
        &self,
        members: &Members,
        ports: [&Member; 2],
        vlan: Option<u16>,
        mut way: Way,
    ) -> Result<Way, Need> {
        let (node, tables) = (way.end.node.clone(), self.model.tables);
        for member in ports.iter().filter(|it| it.is_loose) {
            if let Some(port) = members.interface(&member.name) {
                way = way.past(Side::new(&node, &port.name), Why::Unbridged(port.clone()), 1);
            }
        }
        let bridge =
            ports.iter().find_map(|it| members.interface(it.bridge.as_ref()?)).filter(|it| it.is_bridge && it.is_down);
        if let Some(bridge) = bridge.filter(|_| way.obstacles.iter().all(|(side, _)| side.node != node)) {
            way = way.past(Side::new(&node, &bridge.name), Why::PortDown(bridge.clone()), 1);
        }
        if self.model.depth < Depth::All || way.cost > self.budget {
            return Ok(way);
        }
        let rows =
            if self.model.map.is_switch(&node) { tables.spanning_tree(&node)? } else { tables.bridge_ports(&node)? };
        let of = |member: &Member| {
            let is_up = members.interface(&member.name).is_none_or(|port| !port.is_down);
            let is_own = |row: &&crate::tables::BridgePort| same_switchport(&row.interface, &member.name);
            // An instance of several VLANs does not say which, so only rows that agree can be used.
            let own: Vec<_> =
                rows.iter().filter(is_own).filter(|row| is_up && (row.vlan.is_none() || row.vlan == vlan)).collect();
            let forwards = own.iter().any(|row| row.fact.is("state", "forwarding"));
            (own.iter().copied().find(|row| row.blocks && !forwards), own.iter().copied().find(|row| row.isolated))
        };
        let [(first, isolated), (second, also_isolated)] = ports.map(of);
        for row in [first, second, isolated.and(also_isolated).and(isolated)].into_iter().flatten() {
            let cost = if row.blocks && row.is_standby() { MOST_COST } else { 1 };
            way = way.past(Side::new(&node, &row.interface), Why::Blocked(row.fact.clone()), cost);
        }
        Ok(way)
    }

    /// To the VTEPs that this one floods to, or at a cost to any other.
    fn tunnel(&mut self, members: &Members, near: &Vni, way: Way) -> Result<Vec<Way>, Need> {
        let (model, node) = (self.model, way.end.node.clone());
        let way = self.past_port(members, way)?;
        let table = model.tables.vxlan_peers(&node)?;
        let peers: Vec<IpAddr> = table.iter().filter(|peer| peer.serves(near)).map(|peer| peer.address).collect();
        let floods_to_all = !table.is_whole() || peers.iter().any(IpAddr::is_multicast);
        let may_be_vtep = |other: &str| model.map.joins_subnets(other) || model.map.cables_of(other).len() > 1;
        let mut others = model.map.surveyed.clone();
        others.retain(|other| {
            let is_peer = peers.iter().any(|peer| model.map.owns(other, *peer));
            *other != node && (is_peer || (floods_to_all || way.cost < self.budget) && may_be_vtep(other))
        });
        let mut onward = Vec::new();
        for other in others {
            let theirs = self.members(&other)?;
            for member in &theirs.bridged {
                let Role::Tunnel(far) = &member.role else { continue };
                let peer = peers.iter().copied().find(|peer| model.map.owns(&other, *peer));
                let mut way = Way { end: Side::new(&other, &member.name), sender: None, ..way.clone() };
                let is_joined = far.vni == near.vni && far.port == near.port && (peer.is_some() || floods_to_all);
                way = self.past_port(&theirs, way)?;
                if !is_joined
                    && !way.is_on_bad_cable
                    && !member.is_loose
                    && way.obstacles.iter().all(|(_, why)| !matches!(why, Why::Unbridged(_)))
                {
                    way = way.past(
                        Side::new(&node, &near.interface),
                        Why::Unjoined(Box::new([near.clone(), *far.clone()])),
                        1,
                    );
                }
                if way.cost <= self.budget {
                    way.length += 2;
                    way.legs.push(Leg::Tunnel {
                        near: Box::new(near.clone()),
                        far: far.clone(),
                        peer: peer.or(far.source),
                    });
                    onward.extend(self.flood(&theirs, member, way)?);
                }
            }
        }
        Ok(onward)
    }
}

/// The tag that a subinterface gives its frames. Absent for one that only lends a second MAC.
fn tag_of(port: &crate::tables::Interface) -> Option<Tag> {
    let is_untagged = port.is_any(&["macvlan", "ipvlan"]) || port.name.ends_with(".0");
    port.fact.number("vlan").map(Tag::Vlan).or((!is_untagged).then_some(Tag::Unknown))
}
