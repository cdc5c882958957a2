//! Why a walk does not arrive: a route that sends the traffic astray, or else one that is missing.

use linesman_core::{Confidence, FaultKind};

use crate::Observation;
use crate::cause::{Cause, capped};
use crate::endpoint::Endpoint;
use crate::fix;
use crate::flow::{Flow, Trial};
use crate::map::Port;
use crate::reading::Fact;
use crate::scene::{Plane, Scene, distinct, listed};
use crate::walk::{Break, Hop, Walk, best_routes, covering_routes, length_of, route_ask};

const BY_HAND: [&str; 2] = ["static", "kernel"];

impl Scene<'_> {
    pub async fn explain_walk(&mut self, walk: &Walk, flow: &Flow, trial: &Trial) -> Vec<Cause> {
        // Traffic may well pass through devices that the inventory lacks.
        let breaks: Vec<&Break> = (walk.breaks.iter())
            .filter(|end| !matches!(end, Break::Unread(_)))
            .filter(|end| !(matches!(end, Break::Leaves(_)) && trial.is_clean()))
            .collect();
        if !trial.is_clean() {
            let at_host = self.examine_first_hop(walk, flow).await;
            if !at_host.is_empty() {
                return at_host;
            }
        }
        let mut causes = Vec::new();
        for end in breaks {
            let shown = end.observed(&flow.to);
            self.note(shown.clone());
            let mut found = self.examine_hijack(walk, end, &flow.to).await;
            if found.is_empty() {
                found = self.examine_kernel(walk, end, &flow.to).await;
            }
            if found.is_empty() {
                found = self.examine_routes_by_hand(walk, end, flow).await;
            }
            if found.is_empty() {
                found = self.examine_break(end, flow).await;
            }
            causes.extend(found.into_iter().map(|cause| cause.shown_by(shown.clone())));
        }
        causes
    }

    async fn examine_first_hop(&mut self, walk: &Walk, flow: &Flow) -> Vec<Cause> {
        let Some(host) = flow.from.port.as_ref().filter(|port| !self.map.is_router(&port.node)) else {
            return Vec::new();
        };
        let hop = walk.hops.first();
        let passes_on = |node: &str| self.map.joins_subnets(node) || self.map.silent.contains(node);
        let fine = match hop {
            Some(hop) => {
                hop.to.as_ref().is_some_and(|to| flow.to.is_on(&to.node) || passes_on(&to.node))
                    || (hop.is_direct() && flow.to.prefix.contains(&host.address()))
            }
            None => !matches!(walk.breaks.first(), Some(Break::NoRoute(_))),
        };
        if fine || hop.is_some_and(|hop| length_of(&hop.route) > 0 && !hop.is_direct()) {
            return Vec::new();
        }
        self.examine_gateway(host, walk.breaks.first().and_then(|end| end.observed(&flow.to)), hop).await
    }

    async fn examine_break(&mut self, end: &Break, flow: &Flow) -> Vec<Cause> {
        let to = &flow.to;
        match end {
            Break::Discard(route) if route.is("protocol", "bgp") => self.examine_bgp_discard(route, to).await,
            Break::Discard(route) => {
                // A summary that discards only catches what has lost its own route.
                let missing = self.chase(&route.node, flow).await;
                if missing.is_empty() && !to.homes(&self.map).is_empty() {
                    vec![blackhole(route, to).sure_if(false)]
                } else {
                    missing
                }
            }
            Break::Impostor(node) => {
                let shown: Vec<Observation> =
                    self.map.owners(to.address).iter().filter_map(|port| port.observed()).collect();
                let summary =
                    format!("{node} has the address {} of {} too, and keeps its traffic.", to.address, to.name());
                vec![
                    Cause::new(node, FaultKind::DuplicateIp, summary, format!("Remove {} from {node}.", to.address))
                        .shown_by(shown)
                        .sure_if(false),
                ]
            }
            Break::Leaves(hop) if hop.is_direct() && self.map.is_router(&hop.from.node) => {
                let Some(port) = self
                    .map
                    .ports_of(&hop.from.node)
                    .find(|port| port.side() == hop.from && port.net.contains(&to.address))
                    .cloned()
                else {
                    return Vec::new();
                };
                let summary =
                    format!("{} has {}, so it takes {} to be attached there.", hop.from, port.net, to.address);
                let mask = self.examine_mask(&port).await;
                let cause = Cause::new(
                    &port.node,
                    FaultKind::WrongAddress,
                    summary,
                    format!("Check the address and mask of {}.", hop.from),
                );
                if mask.is_empty() && self.is_mapped_whole() {
                    vec![cause.shown_by(port.observed()).sure_if(false)]
                } else {
                    mask
                }
            }
            _ => {
                let mut causes = Vec::new();
                for node in end.nodes() {
                    if causes.is_empty() {
                        causes = self.chase(&node, flow).await;
                    }
                }
                causes
            }
        }
    }

    /// A router that draws the traffic to itself by announcing a prefix that lives elsewhere.
    async fn examine_hijack(&mut self, walk: &Walk, end: &Break, to: &Endpoint) -> Vec<Cause> {
        let at_home = |port: &&Port| self.map.is_router(&port.node) && port.subnet() == to.prefix;
        let mut homes: Vec<Port> = self.map.ports.iter().filter(at_home).cloned().collect();
        if homes.iter().any(|port| to.is_on(&port.node)) && to.prefix.prefix_len() == to.prefix.max_prefix_len() {
            homes.retain(|port| to.is_on(&port.node));
        }
        let rightful: Vec<String> = homes.iter().map(|port| port.node.clone()).collect();
        for node in end.nodes().into_iter().filter(|node| !rightful.is_empty() && !rightful.contains(node)) {
            let draws = |hop: &&Hop| hop.route.is("protocol", "bgp") && length_of(&hop.route) >= to.prefix.prefix_len();
            let Some(drawn) =
                walk.hops.iter().filter(draws).find(|hop| hop.to.as_ref().is_some_and(|side| side.node == node))
            else {
                continue;
            };
            let paths = self.bgp_paths(&node, to.address).await.facts();
            let Some(own) =
                paths.iter().find(|path| path.flag("local") && path.text("prefix") == drawn.route.text("prefix"))
            else {
                continue;
            };
            let announced = self
                .settings_of(&node, "bgp")
                .await
                .named("network")
                .any(|setting| setting.prefix("value") == own.prefix("prefix"));
            let (own_as, their_as) = (self.own_as(&node).await, self.own_as(&rightful[0]).await);
            let on_the_way =
                self.map.shortest_links(&walk.hops[0].from.node, &rightful).iter().any(|link| link.far.node == node);
            // A border router announces the subnets behind it, and a static route that leaks is the deeper fault.
            if on_the_way && (!announced || their_as.is_none() || own_as == their_as) {
                continue;
            }
            let prefix = own.word("prefix");
            let summary = format!(
                "{node} announces {prefix}, which draws away the traffic for {} on {}.",
                to.prefix,
                listed(&rightful)
            );
            let next = format!("Withdraw {prefix} on {node}, and filter it where it is received.");

            return vec![
                Cause::new(&node, FaultKind::BgpHijack, summary, next)
                    .shown_by(own.shows(&["local"], format!("{node} originates {prefix} in BGP.")))
                    .shown_by(drawn.observed())
                    .shown_by(homes[0].observed())
                    .sure_if(announced && own_as != their_as),
            ];
        }
        Vec::new()
    }

    /// Compares the forwarding table with the routing table wherever the walk ends or turns away.
    async fn examine_kernel(&mut self, walk: &Walk, end: &Break, to: &Endpoint) -> Vec<Cause> {
        let turning = self.hops_astray(walk, to).into_iter().map(|hop| hop.from.node.clone());
        for node in distinct(turning.chain(end.nodes())) {
            if let Some(cause) = self.compare_tables(&node, to).await {
                return vec![cause];
            }
        }
        Vec::new()
    }

    pub(super) async fn compare_tables(&mut self, node: &str, to: &Endpoint) -> Option<Cause> {
        if !self.has_two_tables(node).await {
            return None;
        }
        let kernel = self.ask(route_ask(node, to.address, Plane::Forwarding), "to see its forwarding table").await;
        let routing =
            self.ask(route_ask(node, to.address, Plane::Routing), "to compare its routing and forwarding tables").await;
        if !routing.has_answer() {
            return self.daemon_down(node, "rib", "it is a router".to_owned()).await;
        }
        let choice = |routes: &[Fact]| {
            let mut choice: Vec<_> = routes
                .iter()
                .map(|route| {
                    (
                        length_of(route),
                        route.flag("discard"),
                        route.address("next_hop").filter(|_| !route.flag("discard")),
                    )
                })
                .collect();
            choice.sort();
            choice.dedup();
            choice
        };
        let (used, meant) = (best_routes(&kernel, to.address), best_routes(&routing, to.address));
        let chosen = meant
            .first()
            .filter(|route| kernel.is_complete() && !route.flag("recursive") && !route.is("protocol", "connected"))?;
        if choice(&used).iter().all(|hop| choice(&meant).contains(hop)) && !used.is_empty() {
            return None;
        }
        // The two were read at different moments, and routes move.
        let again = self
            .ask(route_ask(node, to.address, Plane::Forwarding).afresh(), "to see whether the tables still differ")
            .await;
        if choice(&best_routes(&again, to.address)) != choice(&used) {
            return None;
        }
        let prefix = chosen.word("prefix");
        let (does, shown) = match used.first() {
            Some(route) if route.flag("discard") => (
                "discards it".to_owned(),
                route.shows(&["discard"], format!("The kernel of {node} discards {}.", route.word("prefix"))),
            ),
            Some(route) if length_of(route) >= length_of(chosen) => {
                let does = format!("sends it to {}", route.word("next_hop"));
                (does.clone(), route.shows(&["next_hop"], format!("The kernel of {node} {does}.")))
            }
            _ => (
                "has no such route".to_owned(),
                kernel.lacks(&prefix, format!("The kernel of {node} has no route to {prefix}.")),
            ),
        };
        let summary = format!(
            "The routing table of {node} sends {prefix} to {}, but its kernel {does}.",
            chosen.word("next_hop")
        );
        let next =
            format!("Find what changed the kernel's routes on {node}, and have the routing daemon install them again.");
        let meant = chosen.shows(
            &["next_hop"],
            format!("The routing table of {node} sends {prefix} to {}.", chosen.word("next_hop")),
        );
        Some(Cause::new(node, FaultKind::KernelRouteMismatch, summary, next).shown_by(shown).shown_by(meant))
    }

    /// Hops that bring the traffic no nearer to where it is going.
    fn hops_astray<'w>(&self, walk: &'w Walk, to: &Endpoint) -> Vec<&'w Hop> {
        let distances = self.map.distances(&to.homes(&self.map));
        let astray =
            |hop: &&Hop| match (distances.get(&hop.from.node), hop.to.as_ref().map(|to| distances.get(&to.node))) {
                (Some(here), Some(Some(there))) => there >= here,
                (Some(_), Some(None)) => false,
                (_, None) => !hop.is_direct(),
                (None, _) => false,
            };
        walk.hops.iter().filter(astray).collect()
    }

    /// Static routes, and routes put straight into the kernel.
    pub(super) async fn examine_routes_by_hand(&mut self, walk: &Walk, end: &Break, flow: &Flow) -> Vec<Cause> {
        let to = &flow.to;
        let by_hand = |route: &Fact| BY_HAND.iter().any(|protocol| route.is("protocol", protocol));
        let known = !to.homes(&self.map).is_empty();
        for hop in self.hops_astray(walk, to).into_iter().filter(|hop| by_hand(&hop.route) && length_of(&hop.route) > 0)
        {
            let displaced = self.displaced_route(&hop.route, to).await;
            if !known || (displaced.is_none() && length_of(&hop.route) < to.prefix.prefix_len()) {
                continue;
            }
            let (node, prefix) = (&hop.from.node, hop.route.word("prefix"));
            let (kind, effect) = match (end, &hop.to) {
                (Break::Loop(nodes), _) => {
                    (FaultKind::RoutingLoop, format!("and the traffic circles between {}", listed(nodes)))
                }
                (_, Some(side)) => {
                    (FaultKind::WrongStaticRoute, format!("which is {}, away from {}", side.node, to.name()))
                }
                (_, None) => (FaultKind::WrongStaticRoute, "an address that no device here has".to_owned()),
            };
            let summary = format!("A static route on {node} sends {prefix} to {}, {effect}.", hop.next);
            let cause =
                Cause::new(node, kind, summary, format!("Remove or correct the static route for {prefix} on {node}."))
                    .fixed_by(fix::remove_route(&hop.route));
            let onward = walk.hops.iter().find(|next| hop.to.as_ref().is_some_and(|side| side.node == next.from.node));
            // A next hop that the inventory lacks may be a firewall, and the route right.
            let sure = displaced.is_some() && (hop.to.is_some() || self.is_unresolved(hop).await);
            return vec![
                cause
                    .shown_by(hop.observed())
                    .shown_by(onward.and_then(Hop::observed))
                    .shown_by(displaced)
                    .sure_if(sure),
            ];
        }
        match end {
            Break::Discard(route) if by_hand(route) => {
                let displaced = self.displaced_route(route, to).await;
                let routing =
                    self.ask(route_ask(&route.node, to.address, Plane::Routing), "to see its routing table").await;
                let floats = best_routes(&routing, to.address)
                    .iter()
                    .any(|own| own.integer("distance").is_some_and(|d| d >= self.settings.floating_distance));
                let specific = known && length_of(route) >= to.prefix.prefix_len() && !floats;
                if displaced.is_some() || (specific && !self.map.is_router(&route.node)) {
                    return vec![blackhole(route, to).shown_by(displaced)];
                }
                if !specific {
                    return Vec::new();
                }
                // With the real route missing as well, there are two faults.
                let missing = capped(self.chase(&route.node, flow).await, Confidence::Medium);
                [blackhole(route, to).sure_if(missing.is_empty())].into_iter().chain(missing).collect()
            }
            _ => Vec::new(),
        }
    }

    async fn is_unresolved(&mut self, hop: &Hop) -> bool {
        let arp = self.read(&hop.from.node, "arp", "to see whether its next hop answers").await;
        arp.facts().iter().any(|entry| entry.address("address") == Some(hop.next) && entry.is("state", "incomplete"))
    }

    /// The learned route that would be used if this one were not there.
    async fn displaced_route(&mut self, route: &Fact, to: &Endpoint) -> Option<Observation> {
        for plane in [Plane::Forwarding, Plane::Routing] {
            let table =
                self.ask(route_ask(&route.node, to.address, plane), "to see which route a static one displaces").await;
            let learned = covering_routes(&table, to.address).into_iter().find(|other| {
                length_of(other) > 0
                    && !other.flag("discard")
                    && !BY_HAND.iter().chain(&["local"]).any(|protocol| other.is("protocol", protocol))
            });
            if let Some(other) = learned {
                let statement = format!(
                    "{} also has a {} route to {}, which loses to it.",
                    route.node,
                    other.word("protocol"),
                    other.word("prefix")
                );
                return other.shows(&["protocol"], statement);
            }
        }
        None
    }
}

fn blackhole(route: &Fact, to: &Endpoint) -> Cause {
    let (node, prefix) = (&route.node, route.word("prefix"));
    let summary = format!("A static route on {node} discards {prefix}, which holds {}.", to.address);
    let next = format!("Remove the discard route for {prefix} on {node}, unless it is meant to block that traffic.");
    Cause::new(node, FaultKind::StaticBlackhole, summary, next).fixed_by(fix::remove_route(route))
}
