//! Packet filters that stand in a flow's way.

use std::net::IpAddr;

use linesman_core::FaultKind;

use super::rules::{Hit, Icmp, Packet, Role, hits};
use crate::cause::Cause;
use crate::flow::Path;
use crate::map::Link;
use crate::probe::Delivery;
use crate::scene::{Scene, distinct, listed};
use crate::walk::Hop;

impl Scene<'_> {
    pub async fn examine_filters(&mut self, path: &Path) -> Vec<Cause> {
        let (from, to) = (path.flow.from.address, path.flow.to.address);
        let switches = path.links.iter().flat_map(|link| self.switches_under(link));
        let switches =
            if path.trial.is_clean() && path.flow.service.is_none() { Vec::new() } else { distinct(switches) };
        let nodes: Vec<String> = path.nodes().into_iter().chain(switches.clone()).collect();
        let readings = self.read_all(&nodes, "filters", "to see whether it filters this traffic").await;

        let mut exchanges = Vec::new();
        // Pings that were all answered were not filtered, unless they took another branch.
        if !path.trial.is_clean() || path.branches() {
            let (request, reply) = Packet::pings(from, to);
            let only_large = path.trial.small_delivery() == Some(Delivery::All);
            let length = if only_large { self.settings.full_size } else { request.length };
            exchanges.push((Packet { length, ..request }, Packet { length, ..reply }));
        }
        exchanges.extend(path.flow.service.map(|service| Packet::connection(service.protocol, from, to, service.port)));

        let mut causes = Vec::new();
        for (request, reply) in exchanges {
            for (packet, links) in [(request, outward_links(path)), (reply, homeward_links(path))] {
                let bridged = switches.iter().map(|switch| (switch.clone(), Role::Bridges));
                for (node, role) in self.roles_along(&links, &packet).into_iter().chain(bridged) {
                    causes.extend(self.filter_causes(&node, role, &packet).await);
                }
            }
        }
        if causes.is_empty() {
            let read: Vec<&String> =
                readings.iter().filter(|reading| reading.is_complete()).map(|reading| &reading.node).collect();
            if !read.is_empty() {
                self.looked_at(format!("packet filters on {}", listed(&read)));
            }
            self.note_filtered_services(path).await;
        }
        let reproduced = path.trial.fails() || path.flow.service.is_some();
        causes.into_iter().map(|cause| cause.sure_if(reproduced)).collect()
    }

    /// With no port in the question, a rule that is dropping traffic to a service that listens there is worth a word.
    async fn note_filtered_services(&mut self, path: &Path) {
        let Some(server) = path.flow.to.port.as_ref().filter(|_| path.flow.service.is_none()) else { return };
        let mut ports: Vec<u16> = Vec::new();
        for reading in self.read_all(&path.nodes(), "filters", "to see whether it filters this traffic").await {
            let busy = reading
                .facts()
                .into_iter()
                .filter(|rule| rule.is("action", "drop") && rule.integer("packets") != Some(0));
            ports.extend(busy.filter_map(|rule| rule.word("destination_port").parse::<u16>().ok()));
        }
        for port in distinct(ports) {
            let (request, _) = Packet::connection("tcp", path.flow.from.address, path.flow.to.address, port);
            for (node, role) in self.roles_along(&outward_links(path), &request) {
                let found = self.filter_causes(&node, role, &request).await;
                if !found.is_empty() && self.listens(&server.node, port).await.1.is_some() {
                    self.in_doubt = true;
                    self.asides.extend(found);
                }
            }
        }
    }

    /// Filters between a narrow link and either sender that drop the ICMP which reports it.
    pub async fn filters_on_too_big(&mut self, narrow: &Link, path: &Path) -> Vec<Cause> {
        let mut causes = Vec::new();
        for (sender, links) in
            [(path.flow.from.address, homeward_links(path)), (path.flow.to.address, outward_links(path))]
        {
            let Some(position) = links.iter().position(|link| link == narrow) else { continue };
            let onward = &links[position + 1..];
            let Some(reporter) = onward.first().and_then(|link| self.map.port_at(&link.near)) else { continue };
            let packet = Packet {
                icmp_type: Some(Icmp::TooBig),
                state: "related",
                ..Packet::new("icmp", reporter.address(), sender)
            };
            for (node, role) in self.roles_along(onward, &packet) {
                causes.extend(self.filter_causes(&node, role, &packet).await);
            }
        }
        causes
    }

    /// Filters on two neighbours that drop a routing protocol's packets.
    pub async fn filters_between(&mut self, ends: [(&str, Option<&str>); 2], packets: &[Packet]) -> Vec<Cause> {
        self.read_both(ends[0].0, ends[1].0, "filters", "to see whether it filters its routing protocol").await;
        let mut causes = Vec::new();
        for packet in packets {
            for (node, interface) in ends {
                let (sends, interface) =
                    (packet.source.is_some_and(|source| self.map.owns(node, source)), interface.map(str::to_owned));
                let role = if sends { Role::Sends(interface) } else { Role::Receives(interface) };
                causes.extend(self.filter_causes(node, role, packet).await);
            }
        }
        causes
    }

    fn roles_along(&self, links: &[Link], packet: &Packet) -> Vec<(String, Role)> {
        let owns = |node: &str, address: Option<IpAddr>| address.is_some_and(|address| self.map.owns(node, address));
        let mut roles = Vec::new();
        for node in distinct(links.iter().flat_map(|link| [&link.near.node, &link.far.node])) {
            let or_unknown = |names: Vec<Option<String>>| if names.is_empty() { vec![None] } else { names };
            let ins = or_unknown(
                links
                    .iter()
                    .filter(|link| link.far.node == *node)
                    .map(|link| Some(link.far.interface.clone()))
                    .collect(),
            );
            let outs = or_unknown(
                links
                    .iter()
                    .filter(|link| link.near.node == *node)
                    .map(|link| Some(link.near.interface.clone()))
                    .collect(),
            );
            for (into, out) in ins.iter().flat_map(|into| outs.iter().map(move |out| (into.clone(), out.clone()))) {
                let role = match (owns(node, packet.source), owns(node, packet.destination)) {
                    (true, _) => Role::Sends(out),
                    (_, true) => Role::Receives(into),
                    _ => Role::Forwards(into, out),
                };
                roles.push((node.clone(), role));
            }
        }
        roles
    }

    pub async fn filter_hits(&mut self, node: &str, role: Role, packet: &Packet) -> Vec<Hit> {
        let reading = self.read(node, "filters", "to see whether it filters this traffic").await;
        let mut found = hits(&reading.facts(), &role, packet);
        // A rule that may not apply, and has never counted a packet, does not.
        found.retain(|hit| hit.certain || hit.rule.integer("packets") != Some(0));
        for hit in &mut found {
            hit.certain &= reading.is_complete();
        }
        found
    }

    pub async fn filter_causes(&mut self, node: &str, role: Role, packet: &Packet) -> Vec<Cause> {
        self.filter_hits(node, role, packet).await.iter().map(|hit| cause_of(hit, packet)).collect()
    }
}

fn outward_links(path: &Path) -> Vec<Link> {
    let walked = path.forward.arrives() || path.intended.is_empty();
    if walked { path.forward.hops.iter().filter_map(Hop::link).collect() } else { path.intended.clone() }
}

fn homeward_links(path: &Path) -> Vec<Link> {
    let walked = path.back.arrives() || path.intended.is_empty();
    if walked {
        path.back.hops.iter().filter_map(Hop::link).collect()
    } else {
        path.intended.iter().rev().map(Link::reversed).collect()
    }
}

fn cause_of(Hit { rule, certain }: &Hit, packet: &Packet) -> Cause {
    let port = packet.destination_port.or(packet.source_port);
    let between = match (packet.source, packet.destination) {
        (Some(source), Some(destination)) => format!(" from {source} to {destination}"),
        _ => String::new(),
    };
    let selective =
        ["protocol", "icmp_type", "source_port", "destination_port"].iter().any(|name| rule.values.contains_key(*name));
    let (kind, what) = match (packet.protocol, port) {
        _ if rule.flag("random") => (FaultKind::LinkLoss, format!("a random share of the packets{between}")),
        _ if rule.flag("rate_limited") => (FaultKind::RateLimit, format!("the packets{between} above a rate")),
        ("arp", _) => (FaultKind::FilterArp, "ARP".to_owned()),
        ("icmp", _) if packet.icmp_type == Some(Icmp::TooBig) => {
            (FaultKind::FilterFragmentationNeeded, "ICMP \"fragmentation needed\"".to_owned())
        }
        _ if rule.integer("longer_than").is_some() => (FaultKind::FilterTraffic, format!("long packets{between}")),
        _ if !selective && (packet.protocol == "icmp" || !rule.flag("policy")) => {
            (FaultKind::FilterTraffic, format!("the traffic{between}"))
        }
        ("ospf", _) => (FaultKind::FilterOspf, "OSPF".to_owned()),
        ("tcp", Some(179)) => (FaultKind::FilterBgp, format!("BGP{between}")),
        (protocol, Some(port)) => (FaultKind::FilterPort, format!("{} port {port}{between}", protocol.to_uppercase())),
        _ => (FaultKind::FilterIcmp, format!("ICMP{between}")),
    };
    let (node, chain) = (&rule.node, rule.word("chain"));
    let drops = if *certain { "drops" } else { "may drop" };
    let place = if rule.flag("policy") {
        format!("The default action of the chain {chain}")
    } else {
        format!("A rule in the chain {chain}")
    };
    let counted = rule
        .integer("packets")
        .filter(|count| *count > 0)
        .map(|count| format!(" It has counted {count} packets."))
        .unwrap_or_default();
    let next = format!("Review the chain {chain} on {node}, and let this traffic through if it should pass.");
    Cause::new(node, kind, format!("A packet filter on {node} {drops} {what}."), next)
        .shown_by(rule.shows(&["action"], format!("{place} on {node} {drops} {what}.{counted}")))
        .sure_if(*certain)
}
