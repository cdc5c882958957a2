//! What stops packets when routes and links are sound: forwarding, policy rules, and the service itself.

use linesman_core::FaultKind;

use crate::cause::Cause;
use crate::flow::{Flow, Path};
use crate::reading::{Fact, Reading};
use crate::scene::{Plane, Scene};
use crate::walk::{covering_routes, route_ask};

impl Scene<'_> {
    pub async fn examine_forwarding(&mut self, path: &Path) -> Vec<Cause> {
        let flow = &path.flow;
        let transit: Vec<String> = path
            .nodes()
            .into_iter()
            .filter(|node| !flow.from.is_on(node) && !flow.to.is_on(node) && self.map.joins_subnets(node))
            .collect();
        let family = if flow.to.address.is_ipv6() { "ipv6" } else { "ipv4" };
        let mut causes = Vec::new();
        for reading in self.read_all(&transit, "forwarding", "to see whether it forwards packets").await {
            let node = &reading.node;
            let on_path = |name: &str| {
                path.links
                    .iter()
                    .flat_map(|link| [&link.near, &link.far])
                    .any(|side| side.node == *node && side.interface == name)
            };
            let applies = |fact: &Fact| fact.is("family", family) && fact.text("interface").is_none_or(on_path);
            if let Some(off) =
                reading.facts().into_iter().filter(applies).find(|fact| fact.boolean("enabled") == Some(false))
            {
                let place = off.text("interface").map(|interface| format!(" on {interface}")).unwrap_or_default();
                let summary = format!("{node} has the routes, but IP forwarding is off{place}.");
                let cause = Cause::new(
                    node,
                    FaultKind::ForwardingDisabled,
                    summary,
                    format!("Turn IP forwarding on again on {node}."),
                );
                causes.push(cause.shown_by(off.shows(&["enabled"], format!("Forwarding is off on {node}{place}."))));
            }
        }
        causes
    }

    /// The last things to try: policy rules if probes fail, and error counters if none could be sent.
    pub async fn examine_overrides(&mut self, path: &Path) -> Vec<Cause> {
        let (flow, mut causes) = (&path.flow, Vec::new());
        if path.trial.fails() {
            for rules in self.read_all(&path.nodes(), "route_rules", "to see whether a rule overrides its routes").await
            {
                for flow in [flow.clone(), flow.reversed()] {
                    causes.extend(self.overriding_rule(&rules, &flow).await);
                }
            }
        }
        if causes.is_empty() && path.trial.small.is_none() && path.is_routed() {
            causes = self.examine_errors(&path.links).await;
        }
        causes
    }

    /// A policy rule that takes the traffic before the main table is consulted.
    async fn overriding_rule(&mut self, rules: &Reading, flow: &Flow) -> Option<Cause> {
        let node = &rules.node;
        let covers =
            |rule: &Fact, name: &str, address| rule.prefix(name).is_none_or(|prefix| prefix.contains(&address));
        for rule in rules.facts().iter().filter(|_| !flow.to.is_on(node)) {
            if !covers(rule, "source", flow.from.address)
                || !covers(rule, "destination", flow.to.address)
                || rule.is("table", "local")
            {
                continue;
            }
            let sure = rule.list("other").is_empty() && rule.text("in_interface").is_none();
            if rule.is("table", "main") {
                if sure {
                    return None;
                }
                continue;
            }
            let table = self
                .ask(route_ask(node, flow.to.address, Plane::Forwarding), "to see where a rule sends the traffic")
                .await;
            let routes = covering_routes(&table, flow.to.address);
            let route =
                routes.iter().find(|route| route.text("table").is_some() && route.text("table") == rule.text("table"));
            let (kind, effect) = match route {
                _ if rule.is("action", "discard") => (FaultKind::StaticBlackhole, "discards".to_owned()),
                Some(route) if route.flag("discard") => (FaultKind::StaticBlackhole, "discards".to_owned()),
                Some(route) => (FaultKind::KernelRouteMismatch, format!("diverts to table {}", route.word("table"))),
                None => continue,
            };
            let summary = format!(
                "A policy rule on {node} overrides its routes, and {effect} the traffic to {}.",
                flow.to.address
            );
            let next = format!("Review the policy rule {} on {node}.", rule.word("priority"));
            let shown = rule
                .shows(&["action", "table"], format!("Rule {} on {node} matches this traffic.", rule.word("priority")));
            let route = route.and_then(|route| {
                route.shows(&["discard", "next_hop"], format!("Its table has a route for {}.", route.word("prefix")))
            });
            return Some(Cause::new(node, kind, summary, next).shown_by(shown).shown_by(route).sure_if(false));
        }
        None
    }

    /// The node's sockets, and the one that listens on the port.
    pub async fn listens(&mut self, node: &str, port: u16) -> (Reading, Option<Fact>) {
        let sockets = self.read(node, "sockets", "to see whether the service listens").await;
        let local_only = |socket: &Fact| socket.address("address").is_some_and(|address| address.is_loopback());
        let socket = sockets.facts().into_iter().find(|socket| is_listening(socket, port) && !local_only(socket));
        (sockets, socket)
    }

    pub async fn examine_service(&mut self, path: &Path) -> Vec<Cause> {
        let Some(service) = path.flow.service else { return Vec::new() };
        let name = format!("{} port {}", service.protocol.to_uppercase(), service.port);
        if let Some(server) = &path.flow.to.port {
            let node = &server.node;
            let (sockets, socket) = self.listens(node, service.port).await;
            if let Some(socket) = socket {
                self.rule_out(
                    format!("A service that is down on {node}"),
                    socket.shows(&["port"], format!("{node} listens on {name}.")),
                );
            } else if sockets.is_complete() {
                let local = sockets.facts().into_iter().find(|socket| is_listening(socket, service.port));
                let shown = match local {
                    Some(socket) => socket.shows(&["address"], format!("{node} listens on {name} only for itself.")),
                    None => sockets.lacks(service.port, format!("{node} has no socket on {name}.")).or_else(|| {
                        let old = sockets
                            .facts()
                            .into_iter()
                            .find(|socket| socket.integer("port") == Some(service.port.into()))?;
                        old.shows(&["port"], format!("On {name}, {node} has only what is left of old connections."))
                    }),
                };
                let summary = format!("Nothing on {node} listens for others on {name}.");
                let cause = Cause::new(
                    node,
                    FaultKind::ServiceDown,
                    summary,
                    format!("Start the service on {node}, and read its log."),
                );
                return vec![cause.shown_by(shown).sure_if(path.trial.is_clean())];
            }
        }
        let remedy = format!(
            "Open a connection from {} to {} by hand, and read the service's log.",
            path.flow.from.name(),
            path.flow.to.address
        );
        self.gap(
            None,
            format!("Linesman cannot open a connection to {name}, so the service itself was not tried."),
            Some(remedy),
        );
        Vec::new()
    }
}

fn is_listening(socket: &Fact, port: u16) -> bool {
    socket.integer("port") == Some(port.into()) && socket.text("state").is_none_or(|state| state == "listen")
}
