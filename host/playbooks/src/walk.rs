//! Following forwarding tables from hop to hop, along every equal-cost branch.

use std::net::IpAddr;

use ipnet::IpNet;
use linesman_core::Operation;

use crate::Observation;
use crate::endpoint::Endpoint;
use crate::map::{Link, Side, is_link_local};
use crate::reading::{Fact, Reading};
use crate::scene::{Ask, Plane, Scene, distinct};

#[derive(Debug, Clone, Default)]
pub struct Walk {
    pub hops: Vec<Hop>,
    /// Where branches end short of the destination.
    pub breaks: Vec<Break>,
}

#[derive(Debug, Clone)]
pub struct Hop {
    pub from: Side,
    pub route: Fact,
    /// The gateway, or on the last hop the destination.
    pub next: IpAddr,
    /// Unknown when no device in the inventory has that address.
    pub to: Option<Side>,
}

#[derive(Debug, Clone)]
pub enum Break {
    NoRoute(Reading),
    Discard(Fact),
    Loop(Vec<String>),
    /// The next hop is no device of the inventory.
    Leaves(Hop),
    /// This node has the address too, and keeps the traffic.
    Impostor(String),
    Unread(String),
}

impl Break {
    pub fn observed(&self, to: &Endpoint) -> Option<Observation> {
        match self {
            Self::NoRoute(table) => table.lacks(to.prefix, format!("{} has no route to {}.", table.node, to.prefix)),
            Self::Discard(route) => {
                route.shows(&["discard"], format!("{} discards {}.", route.node, route.word("prefix")))
            }
            Self::Leaves(hop) => hop.observed(),
            _ => None,
        }
    }

    pub fn nodes(&self) -> Vec<String> {
        match self {
            Self::NoRoute(reading) => vec![reading.node.clone()],
            Self::Discard(route) => vec![route.node.clone()],
            Self::Loop(nodes) => nodes.clone(),
            Self::Leaves(hop) => vec![hop.from.node.clone()],
            Self::Impostor(node) | Self::Unread(node) => vec![node.clone()],
        }
    }
}

impl Hop {
    pub fn link(&self) -> Option<Link> {
        Some(Link { near: self.from.clone(), far: self.to.clone()? })
    }

    pub fn is_direct(&self) -> bool {
        self.route.address("next_hop").is_none_or(|address| address.is_unspecified())
    }

    pub fn observed(&self) -> Option<Observation> {
        let (node, prefix) = (&self.from.node, self.route.word("prefix"));
        let statement = match &self.to {
            _ if self.is_direct() => format!("{node} takes {prefix} to be attached to {}.", self.from.interface),
            Some(to) => format!("{node} sends {prefix} to {} ({}).", to.node, self.next),
            None => format!("{node} sends {prefix} to {}.", self.next),
        };
        self.route.shows(&["next_hop", "interface"], statement)
    }
}

impl Walk {
    pub fn arrives(&self) -> bool {
        self.breaks.is_empty()
    }

    /// Where it breaks, or else how it starts.
    pub fn observed(&self, to: &Endpoint) -> Option<Observation> {
        self.breaks.first().and_then(|end| end.observed(to)).or_else(|| self.hops.first()?.observed())
    }

    pub fn branches(&self) -> bool {
        distinct(self.hops.iter().map(|hop| &hop.from.node)).len() < self.hops.len()
    }

    pub fn nodes(&self) -> Vec<String> {
        let ends = self.hops.iter().flat_map(|hop| [Some(&hop.from), hop.to.as_ref()]).flatten();
        distinct(ends.map(|side| side.node.clone()).chain(self.breaks.iter().flat_map(Break::nodes)))
    }

    /// The nodes that traffic leaving `node` can come to.
    fn downstream(&self, node: &str) -> Vec<String> {
        let mut reached: Vec<String> = Vec::new();
        let mut pending = vec![node.to_owned()];
        while let Some(from) = pending.pop() {
            for to in self.hops.iter().filter(|hop| hop.from.node == from).filter_map(|hop| hop.to.as_ref()) {
                if !reached.contains(&to.node) {
                    reached.push(to.node.clone());
                    pending.push(to.node.clone());
                }
            }
        }
        reached
    }
}

/// The next hops that a table would use for an address.
pub fn best_routes(table: &Reading, address: IpAddr) -> Vec<Fact> {
    let mut routes = covering_routes(table, address);
    routes.retain(|route| route.text("table").is_none_or(|table| table == "main"));
    routes.retain(|route| route.boolean("selected") != Some(false));
    let rank = |route: &Fact| {
        let usable = route.flag("discard") || (route.boolean("installed") != Some(false) && !route.flag("recursive"));
        let cost = (route.integer("distance").unwrap_or(0), route.integer("metric").unwrap_or(0));
        (std::cmp::Reverse(length_of(route)), !usable, cost)
    };
    let best = routes.iter().map(rank).min();
    routes.retain(|route| Some(rank(route)) == best);
    routes
}

pub fn covering_routes(table: &Reading, address: IpAddr) -> Vec<Fact> {
    table.facts().into_iter().filter(|route| route.prefix("prefix").is_some_and(|net| net.contains(&address))).collect()
}

pub fn length_of(route: &Fact) -> u8 {
    route.prefix("prefix").as_ref().map_or(0, IpNet::prefix_len)
}

pub fn route_ask(node: &str, address: IpAddr, plane: Plane) -> Ask {
    Ask { plane, ..Ask::new(node, Operation::new("routes").with("address", address.to_string())) }
}

impl Scene<'_> {
    pub async fn walk(&mut self, start: &str, to: &Endpoint) -> Walk {
        let reason = format!("to follow the path to {}", to.address);
        let (mut walk, mut seen, mut level) = (Walk::default(), vec![start.to_owned()], vec![start.to_owned()]);
        for _ in 0..self.settings.max_hops {
            for node in level.iter().filter(|node| self.map.owns(node, to.address) && !to.is_on(node)) {
                walk.breaks.push(Break::Impostor(node.clone()));
            }
            level.retain(|node| !self.map.owns(node, to.address) && !to.is_on(node));
            let asks = level.iter().map(|node| route_ask(node, to.address, Plane::Forwarding)).collect();
            let known = walk.hops.len();
            for table in self.ask_all(asks, &reason).await {
                self.step(table, to, &mut walk).await;
            }
            let reached = walk.hops[known..].iter().filter_map(|hop| Some(hop.to.as_ref()?.node.clone()));
            level = distinct(reached.filter(|node| !seen.contains(node)));
            seen.extend(level.iter().cloned());
            if level.is_empty() {
                break;
            }
        }
        walk.breaks.extend(level.into_iter().map(Break::Unread));
        let circling: Vec<String> = seen.into_iter().filter(|node| walk.downstream(node).contains(node)).collect();
        if !circling.is_empty() {
            walk.breaks.push(Break::Loop(circling));
        }
        walk
    }

    async fn step(&mut self, table: Reading, to: &Endpoint, walk: &mut Walk) {
        let routes = best_routes(&table, to.address);
        if routes.is_empty() {
            walk.breaks.push(if table.is_complete() { Break::NoRoute(table) } else { Break::Unread(table.node) });
            return;
        }
        for route in routes {
            if route.flag("discard") {
                walk.breaks.push(Break::Discard(route));
                continue;
            }
            let next = route.address("next_hop").filter(|address| !address.is_unspecified()).unwrap_or(to.address);
            let attached = self.map.ports_of(&route.node).find(|port| port.net.contains(&next) && port.is_routable());
            let interface = route.text("interface").or(attached.map(|port| port.interface.as_str()));
            let from = Side { node: route.node.clone(), interface: interface.unwrap_or("?").to_owned() };
            if self.map.owners(next).is_empty() && !self.is_mapped_whole() {
                self.discover_around(&from.node).await;
            }
            let hop = Hop { to: self.next_side(&from, next, to), from, route, next };
            // An address of the destination's own subnet that the inventory lacks is as far as a walk can go.
            if hop.to.is_none() && !(hop.is_direct() && to.port.is_none() && self.map.is_router(&hop.from.node)) {
                walk.breaks.push(Break::Leaves(hop.clone()));
            }
            walk.hops.push(hop);
        }
    }

    /// The interface that answers for `next` on the segment of `from`.
    fn next_side(&self, from: &Side, next: IpAddr, to: &Endpoint) -> Option<Side> {
        let links: Vec<Link> = self.map.links_of(&from.node).into_iter().filter(|link| link.near == *from).collect();
        let mut owners = self.map.owners(next);
        owners.retain(|port| port.node != from.node);
        let unnumbered = is_link_local(next) || self.map.port_at(from).is_none_or(|port| port.is_single());
        owners.retain(|port| unnumbered || links.iter().any(|link| link.far.node == port.node));
        let owner = owners.into_iter().min_by_key(|port| {
            let on_link = links.iter().any(|link| link.far == port.side());
            (!on_link, !to.is_on(&port.node), !self.map.is_router(&port.node))
        });
        let beside = |node: &str| links.iter().find(|link| link.far.node == node).map(|link| link.far.clone());
        match owner {
            Some(port) if port.is_single() => beside(&port.node).or(Some(port.side())),
            Some(port) => Some(port.side()),
            None => self.map.across(from).filter(|side| self.map.silent.contains(&side.node)),
        }
    }
}
