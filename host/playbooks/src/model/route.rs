//! A node's choice of route: policy rules first, and then the longest match in the table that they lead to.

use std::net::IpAddr;

use super::packet::{Match, Transit};
use super::{Depth, Mend, Model};
use crate::reading::{Fact, Reading};
use crate::scene::Plane;
use crate::tables::{Need, PolicyAction, PolicyRule, Route, best};

/// A gateway and an interface.
type Exit = (Option<IpAddr>, Option<String>);

/// How often a next hop may itself have to be looked up.
const RECURSIONS: usize = 3;

#[derive(Debug, Default)]
pub struct Choice {
    /// One for each equal-cost next hop.
    pub routes: Vec<Route>,
    /// The policy rule that kept the packet from the main table, or that discards it if there are no routes.
    pub rule: Option<PolicyRule>,
    /// A policy rule that may or may not apply.
    pub doubt: Option<Fact>,
    pub rules_unread: bool,
    /// The table, if it is whole and so proves that there is no other route.
    pub whole: Option<Reading>,
}

impl Model<'_> {
    pub fn choose(&self, node: &str, vrf: &str, transit: &Transit) -> Result<Choice, Need> {
        let destination = transit.packet.destination;
        let table = self.tables.routes(node, vrf, destination, Plane::Forwarding)?;
        let mut routes: Vec<Route> = table.iter().filter(|route| route.selected).cloned().collect();
        if let Some(Mend::WithoutRoute(undone)) = self.mend
            && undone.fact.node == node
        {
            // The routes that it displaced are only in the routing table.
            let waiting = self.tables.routes(node, vrf, destination, Plane::Routing)?;
            let waiting = waiting.iter().filter(|route| route.prefix == undone.prefix && !route.is_by_hand());
            routes
                .retain(|route| (route.prefix, &route.table) != (undone.prefix, &undone.table) || !route.is_by_hand());
            routes.extend(waiting.cloned().map(Route::revived));
        }
        let look_up = |name: &str| {
            let found = best(routes.iter().filter(|route| route.table == name), destination);
            if found.iter().any(|route| route.throws) { Vec::new() } else { found }
        };
        let mut choice = Choice { whole: table.is_whole().then(|| table.reading.clone()), ..Choice::default() };
        // A VRF's routes were asked for by its name, so they are one table whatever number it has.
        if vrf != "default" {
            return Ok(Choice { routes: best(&routes, destination), ..choice });
        }
        if self.depth == Depth::Routes {
            return Ok(Choice { routes: look_up("main"), ..choice });
        }
        let rules = self.tables.policy_rules(node, destination.is_ipv6())?;
        // A platform without such rules has its policy routing among its filters.
        choice.rules_unread = !rules.is_whole()
            && (rules.reading.collection.is_some() || !self.tables.filters(node, destination.is_ipv6())?.is_whole());
        if rules.is_empty() {
            return Ok(Choice { routes: look_up("main"), ..choice });
        }

        // A node's own packets count as coming from its loopback, and their way out is not chosen yet.
        let asked = Transit { into: transit.into.clone().or(Some("lo".to_owned())), out: None, ..transit.clone() };
        let mut resumes_at = i64::MIN;
        for rule in rules.iter().filter(|rule| !matches!(self.mend, Some(Mend::Without(fact)) if *fact == rule.fact)) {
            let matched = asked.passes(&rule.tests).negated_if(rule.inverted);
            let mut found = Vec::new();
            match &rule.action {
                _ if matched == Match::No || rule.priority < resumes_at => continue,
                PolicyAction::Lookup(name) => {
                    found = look_up(name);
                    found.retain(|route| route.discards || rule.suppress_length.is_none_or(|it| route.length() > it));
                    if found.is_empty() {
                        continue;
                    }
                }
                PolicyAction::Goto(priority) if matched == Match::Yes => {
                    resumes_at = *priority;
                    choice.rule = Some(rule.clone());
                    continue;
                }
                PolicyAction::Nothing => continue,
                PolicyAction::Goto(_) | PolicyAction::Discard => {}
            }
            if matched == Match::Maybe {
                choice.doubt = Some(rule.fact.clone());
                continue;
            }
            let is_usual = matches!(&rule.action, PolicyAction::Lookup(name) if name == "main" || name == "local");
            return Ok(Choice { routes: found, rule: (!is_usual).then(|| rule.clone()), ..choice });
        }
        Ok(choice)
    }

    /// The VRF to which a route hands a packet, if it has no way out of its own.
    pub fn leads_into(&self, node: &str, vrf: &str, route: &Route) -> Option<String> {
        let is_vrf = |name: &&str| self.map.ports_in(node, name).next().is_some();
        let by_device =
            route.interface.as_deref().map(|name| if name == "lo" && vrf != "default" { "default" } else { name });
        let other = by_device.filter(is_vrf).or(route.fact.text("next_hop_vrf").filter(|_| route.interface.is_none()));
        other
            .filter(|other| *other != vrf && route.gateway.is_none() && !route.discards && route.protocol != "local")
            .map(str::to_owned)
    }

    /// The gateways and interfaces that a route comes down to. A VRF's far next hop is left as it is.
    pub fn exits(&self, node: &str, vrf: &str, route: &Route) -> Result<Vec<Exit>, Need> {
        let (mut exits, mut pending) = (Vec::new(), vec![(route.clone(), 0)]);
        while let Some((route, depth)) = pending.pop() {
            let attached = self
                .map
                .ports_in(node, route.fact.text("next_hop_vrf").unwrap_or(vrf))
                .find(|port| route.gateway.is_some_and(|it| port.net.contains(&it)));
            let interface = route.interface.clone().or(attached.map(|port| port.interface.clone()));
            let mut under = Vec::new();
            if let Some(next) = route.gateway.filter(|_| interface.is_none() && depth < RECURSIONS && vrf == "default")
            {
                let table = self.tables.routes(node, vrf, next, Plane::Forwarding)?;
                under = best(table.iter().filter(|route| route.selected && route.table == "main"), next);
                under.retain(|route| route.gateway.is_some());
            }
            // Some platforms give an attached subnet the node's own address as its next hop.
            let gateway = route.gateway.filter(|next| self.map.ports_in(node, vrf).all(|port| port.address() != *next));
            exits.extend(under.is_empty().then_some((gateway, interface)));
            pending.extend(under.into_iter().rev().map(|route| (route, depth + 1)));
        }
        exits.dedup();
        Ok(exits)
    }
}
