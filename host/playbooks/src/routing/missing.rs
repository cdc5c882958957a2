//! Following a missing route back to the last router that has it.

use std::collections::VecDeque;

use linesman_core::Confidence;

use super::Findings;
use crate::cause::{Cause, capped};
use crate::endpoint::Endpoint;
use crate::flow::Flow;
use crate::map::Link;
use crate::reading::Fact;
use crate::scene::{Plane, Scene, distinct};
use crate::walk::{Break, best_routes, length_of, route_ask};

/// A place where the route should pass from a router that has it to one that does not.
struct Crossing {
    way: Way,
    /// Links from the router that lacks the route to the destination, by this crossing.
    length: usize,
}

enum Way {
    /// From the side that lacks the route.
    Link(Link),
    /// Either end's view of it.
    Session { peer: Fact, holder: String },
}

impl Scene<'_> {
    /// Why `blind` has no good route to the flow's destination.
    pub(super) async fn chase(&mut self, blind: &str, flow: &Flow) -> Vec<Cause> {
        let to = &flow.to;
        let at_home = self.examine_home(to).await;
        if !at_home.is_empty() {
            return at_home;
        }
        let (lacking, holders) = self.divide(blind, to).await;
        let discarding = self.examine_discards(&lacking[1..], &holders, flow).await;
        if !discarding.is_empty() {
            return discarding;
        }
        let mut crossings = self.crossings(blind, &lacking, &holders, to).await;
        crossings.sort_by_key(|crossing| crossing.length);
        if crossings.is_empty() {
            return self.examine_isolation(&lacking, to).await;
        }

        let (mut causes, mut omissions) = (Vec::new(), Vec::new());
        let mut shortest = None;
        for crossing in crossings {
            let findings = match &crossing.way {
                Way::Link(link) => self.examine_igp(link, Some(to)).await,
                Way::Session { peer, holder } => self.examine_bgp_crossing(peer, holder, to).await,
            };
            let found = !findings.causes.is_empty() || !findings.omissions.is_empty();
            // A longer way round may be closed on purpose.
            if shortest.is_some_and(|shortest| crossing.length > shortest) {
                let certain = findings.causes.into_iter().filter(|cause| cause.confidence() == Confidence::High);
                causes.extend(capped(certain.collect(), Confidence::Medium));
            } else {
                causes.extend(findings.causes);
                omissions.extend(findings.omissions);
            }
            shortest = shortest.or(found.then_some(crossing.length));
        }
        for node in lacking.iter().filter(|_| causes.is_empty()).cloned().collect::<Vec<_>>() {
            if self.map.links_of(&node).iter().any(|link| holders.contains(&link.far.node)) {
                causes.extend(self.compare_tables(&node, to).await);
            }
        }
        if causes.is_empty() {
            causes = self.weigh_omissions(omissions, flow).await;
        }
        if causes.is_empty() {
            for node in lacking.iter().chain(&holders) {
                self.admit_unread(node);
            }
        }
        // Policy may hide an address that Linesman chose on purpose.
        let temper = |cause: Cause| if to.guessed && cause.may_be_intended() { cause.sure_if(false) } else { cause };
        causes.into_iter().map(temper).collect()
    }

    /// A router that gets the route and discards its traffic may pass it on to nobody, so that no walk comes there.
    async fn examine_discards(&mut self, lacking: &[String], holders: &[String], flow: &Flow) -> Vec<Cause> {
        let mut causes = Vec::new();
        for node in lacking {
            if self.map.links_of(node).iter().any(|link| holders.contains(&link.far.node)) {
                let table = self.ask(route_ask(node, flow.to.address, Plane::Forwarding), "to see its route").await;
                let routes = best_routes(&table, flow.to.address);
                let learned =
                    |route: &&Fact| route.is("protocol", "bgp") && length_of(route) >= flow.to.prefix.prefix_len();
                if let Some(route) = routes.iter().filter(learned).find(|route| route.flag("discard")) {
                    let shown = route.shows(&["discard"], format!("{node} discards {}.", route.word("prefix")));
                    let found = self.examine_bgp_discard(route, &flow.to).await;
                    causes.extend(found.into_iter().map(|cause| cause.shown_by(shown.clone())));
                }
            }
        }
        causes
    }

    /// A subnet whose link is down or misnumbered is withdrawn everywhere, which is only a consequence.
    async fn examine_home(&mut self, to: &Endpoint) -> Vec<Cause> {
        let ports = match &to.port {
            Some(port) if !self.map.is_router(&port.node) => return self.examine_attachment(port).await,
            Some(port) => vec![port.clone()],
            None => self.map.gateways(to.address).into_iter().cloned().collect(),
        };
        let mut causes = Vec::new();
        for port in ports {
            let far = self.map.members(&port).first().map(|member| member.side()).or(self.map.across(&port.side()));
            causes.extend(match far {
                Some(far) => self.examine_links(&[Link { near: port.side(), far }]).await,
                None => self.examine_lone_interface(&port.side()).await,
            });
        }
        causes
    }

    /// The routers around `blind` that cannot reach the destination, and those at their edge that can.
    async fn divide(&mut self, blind: &str, to: &Endpoint) -> (Vec<String>, Vec<String>) {
        let (mut lacking, mut holders) = (vec![blind.to_owned()], Vec::new());
        let mut queue = VecDeque::from([blind.to_owned()]);
        while let Some(node) = queue.pop_front().filter(|_| lacking.len() < self.settings.max_hops) {
            if !self.is_mapped_whole()
                || self.map.ports_of(&node).any(|port| port.address().is_ipv4() && self.is_orphan(port))
            {
                self.discover_around(&node).await;
            }
            let mut beside: Vec<String> = self.map.links_of(&node).into_iter().map(|link| link.far.node).collect();
            if beside.is_empty() || self.map.ports_of(&node).all(|port| self.routers_beside(port).is_empty()) {
                beside.extend(self.bgp_peers(&node).await.iter().filter_map(|peer| self.peer_node(peer)));
            }
            let unknown = |node: &String| {
                self.map.is_router(node)
                    && !self.map.silent.contains(node)
                    && !lacking.contains(node)
                    && !holders.contains(node)
            };
            let beside: Vec<String> = distinct(beside.into_iter().filter(unknown));
            let asks =
                beside.iter().filter(|node| !to.is_on(node)).map(|node| route_ask(node, to.address, Plane::Forwarding));
            self.ask_all(asks.collect(), &format!("to see whether it has a route to {}", to.prefix)).await;
            for router in beside {
                if self.holds(&router, to).await {
                    holders.push(router);
                } else {
                    lacking.push(router.clone());
                    queue.push_back(router);
                }
            }
        }
        (lacking, holders)
    }

    /// An end of a point-to-point subnet with nobody at the other.
    fn is_orphan(&self, port: &crate::map::Port) -> bool {
        (1..=2).contains(&(port.net.max_prefix_len() - port.net.prefix_len())) && self.map.members(port).is_empty()
    }

    async fn holds(&mut self, router: &str, to: &Endpoint) -> bool {
        if to.homes(&self.map).is_empty() {
            let table =
                self.ask(route_ask(router, to.address, Plane::Forwarding), "to see whether it has the route").await;
            let routes = best_routes(&table, to.address);
            return routes.iter().any(|route| {
                length_of(route) > 0 && (!route.flag("discard") || length_of(route) >= to.prefix.prefix_len())
            });
        }
        let walk = self.walk(router, to).await;
        // Beyond a router that cannot be read, a specific route is the best sign there is.
        let specific = walk.hops.first().is_some_and(|hop| length_of(&hop.route) > 0);
        walk.arrives() || (specific && walk.breaks.iter().all(|end| matches!(end, Break::Unread(_) | Break::Leaves(_))))
    }

    async fn crossings(&mut self, blind: &str, lacking: &[String], holders: &[String], to: &Endpoint) -> Vec<Crossing> {
        let from_blind = self.map.distances(&[blind.to_owned()]);
        let from_home = self.map.distances(&to.homes(&self.map));
        let length =
            |lacks: &str, holds: &str| from_blind.get(lacks).unwrap_or(&0) + from_home.get(holds).unwrap_or(&0);
        let beyond = |node: &String| holders.contains(node) || self.map.silent.contains(node);
        let links = lacking.iter().flat_map(|node| self.map.links_of(node)).filter(|link| beyond(&link.far.node));
        let links: Vec<Link> = links.collect();
        let mut edge = distinct(links.iter().map(|link| link.near.node.clone()));
        if edge.is_empty() && !holders.is_empty() {
            edge = lacking.to_vec();
        }
        let asked = distinct(edge.iter().chain(holders).cloned());
        self.read_all(&asked, "daemons", "to see which routing protocols it runs").await;

        let mut crossings: Vec<Crossing> = Vec::new();
        for link in links {
            crossings.push(Crossing { length: length(&link.near.node, &link.far.node), way: Way::Link(link) });
        }
        let mut pairs = Vec::new();
        // A session may span several links, so the router that first lacks a BGP route need not be at the edge.
        for node in distinct(edge.iter().chain(holders).cloned().chain([blind.to_owned()])) {
            for peer in self.bgp_peers(&node).await {
                let Some(other) = self.peer_node(&peer) else { continue };
                let (lacks, holder) =
                    if holders.contains(&node) { (other, node.clone()) } else { (node.clone(), other) };
                let seen_from_other_end = pairs.iter().any(|(l, h, from)| (l, h) == (&lacks, &holder) && *from != node);
                if !lacking.contains(&lacks) || lacking.contains(&holder) || seen_from_other_end {
                    continue;
                }
                if holders.contains(&holder) || self.map.silent.contains(&holder) || self.holds(&holder, to).await {
                    let span = self.map.distances(std::slice::from_ref(&lacks)).get(&holder).map_or(0, |span| span - 1);
                    pairs.push((lacks.clone(), holder.clone(), node.clone()));
                    crossings
                        .push(Crossing { length: length(&lacks, &holder) + span, way: Way::Session { peer, holder } });
                }
            }
        }
        crossings
    }

    /// No neighbour has the route. The way to it may lead through a link or peer that the map does not show.
    async fn examine_isolation(&mut self, lacking: &[String], to: &Endpoint) -> Vec<Cause> {
        let mut causes = Vec::new();
        for node in lacking {
            if self.map.ports_of(node).any(|port| port.net.contains(&to.address)) {
                causes.extend(self.compare_tables(node, to).await);
            }
            for port in self.map.ports_of(node).filter(|port| self.is_orphan(port)).cloned().collect::<Vec<_>>() {
                causes.extend(self.examine_lone_interface(&port.side()).await);
            }
            for peer in self.bgp_peers(node).await.iter().filter(|peer| !peer.is("state", "established")) {
                causes.extend(self.examine_session(peer).await);
            }
            self.admit_unread(node);
        }
        let summary = format!("No router that was asked has a route to {}, so its origin is unknown.", to.prefix);
        self.gap(
            None,
            summary,
            Some(format!("Find which router should announce {}, and ask about that one.", to.prefix)),
        );
        self.asides.extend(causes);
        Vec::new()
    }

    /// Picks the protocol that was meant to carry the route: the one that carries the route back.
    async fn weigh_omissions(&mut self, omissions: Vec<(&'static str, Cause)>, flow: &Flow) -> Vec<Cause> {
        let Some((_, first)) = omissions.first() else { return Vec::new() };
        let table = self
            .ask(route_ask(&first.node, flow.from.address, Plane::Forwarding), "to see how it learns the way back")
            .await;
        let back = best_routes(&table, flow.from.address).into_iter().find(|route| length_of(route) > 0);
        let like_back = |protocol: &str| back.as_ref().is_some_and(|route| route.is("protocol", protocol));
        let only = omissions.iter().all(|(protocol, _)| *protocol == omissions[0].0);
        let alike = omissions.iter().any(|(protocol, _)| like_back(protocol));
        let meant = omissions.into_iter().filter(|(protocol, _)| !alike || like_back(protocol));
        let causes: Vec<Cause> = meant.map(|(_, cause)| cause.sure_if(only || alike)).collect();
        // Nothing says that an address that Linesman chose was ever announced, unless its counterpart is.
        if flow.to.guessed && !alike {
            self.in_doubt = true;
            self.asides.extend(causes);
            return Vec::new();
        }
        causes
    }

    /// One link between two routers: whether it works, and whether OSPF and IS-IS agree across it.
    pub async fn examine_igp(&mut self, link: &Link, to: Option<&Endpoint>) -> Findings {
        let mut causes = self.examine_links(std::slice::from_ref(link)).await;
        if causes.is_empty()
            && !self
                .map
                .port_at(&link.near)
                .is_some_and(|port| self.map.members(port).iter().any(|m| m.node == link.far.node))
        {
            causes = self.examine_addresses(link).await;
        }
        if !causes.is_empty() {
            return causes.into();
        }
        let mut findings = self.examine_ospf(link, to).await;
        findings.add(self.examine_isis(link, to).await);
        findings
    }
}
