//! Writes each router's FRR configuration.
//!
//! Every protocol gives up on a silent neighbour after the network's dead time, and waits as little as it can for anything else.

use ipnet::IpNet;

use super::frr::Configuration;
use super::layout::spare_prefix;
use super::network::{Carrier, End, Igp, Lan, Uplink};
use super::{Family, Network};
use crate::draw::Draw;

const DRAINED_COST: u32 = 60000;

/// A prefix that a router of the core must make known to the others.
struct Origin {
    router: usize,
    prefix: IpNet,
    source: Source,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Connected(End),
    Static,
    Bgp,
}

/// The habits of whoever configured this network.
struct Routing<'a> {
    network: &'a mut Network,
    draw: &'a mut Draw,
    redistributes_connected: bool,
    uses_network_statements: bool,
    elects_designated_routers: bool,
    filters_in_the_core: bool,
    isis: String,
    isis_area: u32,
    reflectors: Vec<usize>,
}

pub(super) fn configure(network: &mut Network, draw: &mut Draw) {
    let (routers, is_numbered) = (network.core.routers, !network.core.is_unnumbered);
    let first = draw.index(routers);
    let mut routing = Routing {
        redistributes_connected: draw.chance(30),
        uses_network_statements: is_numbered && draw.chance(35),
        elects_designated_routers: is_numbered && draw.chance(15),
        filters_in_the_core: draw.chance(60),
        isis: (*draw.pick(&["CORE", "1", "backbone"])).to_owned(),
        isis_area: draw.number(1..9999),
        reflectors: if routers > 3 && draw.chance(30) { vec![first, (first + 1) % routers] } else { vec![first] },
        network,
        draw,
    };
    if !routing.network.core.reflectors.is_empty() {
        routing.reflectors.clone_from(&routing.network.core.reflectors);
    }
    for (family, carrier) in routing.network.core.carriers.clone() {
        let lans = routing.network.lans.clone();
        let origins: Vec<Origin> = lans.iter().flat_map(|lan| routing.attach(lan, family)).collect();
        routing.carry(family, carrier, &origins);
        routing.discard_a_spare_prefix(family);
    }
    routing.note_features();
}

/// Starts BGP on a router if need be, and adds lines to it.
pub(super) fn in_bgp(network: &mut Network, router: usize, text: impl AsRef<str>) {
    let (node, hold) = (&mut network.nodes[router], network.dead_seconds);
    let (heading, id) = (format!("router bgp {}", node.asn), node.loopbacks[0].addr());
    node.frr.add(&[], "bgp route-map delay-timer 1");
    let basics = "bgp log-neighbor-changes\n no bgp default ipv4-unicast\n coalesce-time 50";
    node.frr.add(&[&heading], format!("bgp router-id {id}\n{basics}\n timers bgp 1 {hold}\n{}", text.as_ref()));
}

fn ip(family: Family) -> &'static str {
    family.choose("ip", "ipv6")
}

fn everything(family: Family) -> &'static str {
    family.choose("0.0.0.0/0", "::/0")
}

impl Routing<'_> {
    fn frr(&mut self, router: usize) -> &mut Configuration {
        &mut self.network.nodes[router].frr
    }

    fn on_port(&mut self, end: End, text: impl AsRef<str>) {
        let heading = format!("interface {}", self.network.port(end).name);
        self.frr(end.node).add(&[&heading], text);
    }

    fn loopback(&self, router: usize, family: Family) -> Option<IpNet> {
        family.among(&self.network.nodes[router].loopbacks)
    }

    fn subnet(&self, end: End, family: Family) -> Option<IpNet> {
        family.among(&self.network.port(end).addresses).map(|address| address.trunc())
    }

    fn core_ends(&self) -> Vec<End> {
        self.network.core.links.iter().flatten().copied().collect()
    }

    fn note_features(&mut self) {
        let core = &self.network.core;
        let mut features = Vec::new();
        for (_, carrier) in &core.carriers {
            features.extend_from_slice(match carrier {
                Carrier::Static => &["static"],
                Carrier::Igp(Igp::Ospf) => &["ospf"],
                Carrier::Igp(Igp::Isis) => &["isis"],
                Carrier::Ebgp => &["ebgp"],
                Carrier::Ibgp(Igp::Ospf) => &["ibgp", "ospf"],
                Carrier::Ibgp(Igp::Isis) => &["ibgp", "isis"],
            });
        }
        features.extend(core.is_unnumbered.then_some("unnumbered"));
        features.extend(core.area.map(|_| "ospf-areas"));
        features.extend(core.carriers.get(1).map(|_| "ipv6"));
        features.extend(core.carriers.get(1).filter(|it| it.1 != core.carriers[0].1).map(|_| "ipv6-carried-apart"));
        self.network.features.extend(features);
    }

    fn route(&mut self, way: End, family: Family, prefix: impl std::fmt::Display) {
        if let Some(next) = self.network.address_at(self.network.port(way).peer, family) {
            self.frr(way.node).add(&[], format!("{} route {prefix} {next}", ip(family)));
        }
    }

    fn discard(&mut self, router: usize, prefix: IpNet) {
        self.frr(router).add(&[], format!("{} route {prefix} blackhole", ip(Family::of(prefix.addr()))));
        self.network.features.insert("discard-route");
    }

    fn discard_a_spare_prefix(&mut self, family: Family) {
        if let Some(block) = family.among(&self.network.blocks).filter(|_| self.draw.chance(25)) {
            let (router, spare) = (self.draw.index(self.network.core.routers), spare_prefix(block, self.draw));
            let prefix = *self.draw.pick(&[spare, block]);
            self.discard(router, prefix);
        }
    }

    /// Joins a LAN to the core.
    fn attach(&mut self, lan: &Lan, family: Family) -> Vec<Origin> {
        let Some(routed) = lan.routed(family) else { return Vec::new() };
        let Some(uplink @ Uplink { core, edge, speaks_bgp }) = lan.uplink else {
            let origin = |&end: &End| Origin { router: end.node, prefix: routed, source: Source::Connected(end) };
            return lan.gateways.iter().map(origin).collect();
        };
        let mut behind = vec![routed];
        behind.extend(self.loopback(edge.node, family).filter(|_| !self.network.nodes[edge.node].is_outside));
        if lan.nat_of(family).is_some() {
            self.discard(edge.node, routed);
        }
        if speaks_bgp {
            self.peer_with_edge(uplink, family, &behind);
        } else {
            self.route(edge, family, everything(family));
            behind.iter().for_each(|prefix| self.route(core, family, prefix));
        }
        let source = if speaks_bgp { Source::Bgp } else { Source::Static };
        let link = self.subnet(core, family).map(|prefix| (prefix, Source::Connected(core)));
        let all = behind.into_iter().map(|prefix| (prefix, source)).chain(link);
        all.map(|(prefix, source)| Origin { router: core.node, prefix, source }).collect()
    }

    fn peer_with_edge(&mut self, Uplink { core, edge, .. }: Uplink, family: Family, behind: &[IpNet]) {
        let Some(block) = family.among(&self.network.blocks) else { return };
        let [to_edge, to_core] = [core, edge].map(|end| self.ebgp_session(end, family));
        behind.iter().for_each(|prefix| self.in_family(edge.node, family, format!("network {prefix}")));
        let offered = if self.network.nodes[edge.node].is_outside {
            self.discard(core.node, block);
            self.in_family(core.node, family, format!("network {block}"));
            block.to_string()
        } else {
            self.in_family(core.node, family, format!("neighbor {to_edge} default-originate"));
            everything(family).to_owned()
        };
        let behind: Vec<String> = behind.iter().map(IpNet::to_string).collect();
        let offered = [offered];
        self.filter(core, &to_edge, family, [&behind, &offered]);
        if self.draw.chance(50) {
            self.filter(edge, &to_core, family, [&offered, &behind]);
        } else {
            self.in_bgp(edge.node, "no bgp ebgp-requires-policy");
        }
    }

    fn carry(&mut self, family: Family, carrier: Carrier, origins: &[Origin]) {
        match carrier {
            Carrier::Static => self.route_statically(family, origins),
            Carrier::Igp(igp) => {
                self.run_igp(igp, family);
                origins.iter().for_each(|origin| self.originate_in_igp(igp, family, origin));
            }
            Carrier::Ebgp => {
                self.run_ebgp(family, origins);
                origins.iter().for_each(|origin| self.originate_in_bgp(family, origin));
            }
            Carrier::Ibgp(igp) => {
                self.run_igp(igp, family);
                self.run_ibgp(family);
                origins.iter().for_each(|origin| self.originate_in_bgp(family, origin));
            }
        }
    }

    /// The loopbacks, and the links if they are routed: what an IGP would carry unasked.
    fn infrastructure(&self, family: Family) -> Vec<(usize, IpNet)> {
        let core = &self.network.core;
        let loopbacks = (0..core.routers).filter_map(|router| Some((router, self.loopback(router, family)?)));
        let used = self.core_ends().into_iter().filter(|&end| core.routes_links && !self.network.port(end).is_drained);
        loopbacks.chain(used.filter_map(|end| Some((end.node, self.subnet(end, family)?)))).collect()
    }

    fn route_statically(&mut self, family: Family, origins: &[Origin]) {
        let mut owned: Vec<(usize, IpNet)> = origins.iter().map(|origin| (origin.router, origin.prefix)).collect();
        owned.extend(self.infrastructure(family));
        for (_, prefix) in &owned {
            let owners: Vec<usize> = owned.iter().filter(|it| it.1 == *prefix).map(|it| it.0).collect();
            for router in 0..self.network.core.routers {
                self.network.core_ways(router, &owners).into_iter().for_each(|way| self.route(way, family, prefix));
            }
        }
    }

    fn area_of(&self, routers: &[usize]) -> u32 {
        self.network.core.area.filter(|(router, _)| routers.contains(router)).map_or(0, |(_, area)| area)
    }

    fn igp_heading(&self, igp: Igp, family: Family) -> String {
        match igp {
            Igp::Ospf => family.choose("router ospf", "router ospf6").to_owned(),
            Igp::Isis => format!("router isis {}", self.isis),
        }
    }

    fn run_igp(&mut self, igp: Igp, family: Family) {
        let heading = self.igp_heading(igp, family);
        for router in 0..self.network.core.routers {
            let id = self.network.nodes[router].loopbacks[0].addr();
            let settings = match (igp, family) {
                (Igp::Ospf, Family::V4) => format!(
                    "ospf router-id {id}\n timers throttle spf 20 50 500\n timers throttle lsa all 0
                     timers lsa min-arrival 0"
                ),
                (Igp::Ospf, Family::V6) => {
                    format!("ospf6 router-id {id}\n timers throttle spf 20 50 500\n timers lsa min-arrival 0")
                }
                (Igp::Isis, _) => format!(
                    "lsp-gen-interval 1\n spf-interval 1\n is-type level-2-only\n net 49.{:04}.0000.0000.{:04}.00",
                    self.isis_area,
                    router + 1
                ),
            };
            self.frr(router).add(&[&heading], settings + "\nlog-adjacency-changes");
            let loopback = self.loopback(router, family);
            self.join_igp(igp, family, (router, "lo"), loopback, self.area_of(&[router]));
            if igp == Igp::Isis {
                self.frr(router).add(&["interface lo"], "isis passive");
            }
        }
        for end in self.core_ends() {
            let port = self.network.port(end).clone();
            let area = self.area_of(&[end.node, port.peer.node]);
            self.join_igp(igp, family, (end.node, &port.name), self.subnet(end, family), area);
            let dead = self.network.dead_seconds;
            let (words, cost, timers) = match igp {
                Igp::Ospf => (
                    family.choose("ip ospf", "ipv6 ospf6"),
                    "cost",
                    format!("dead-interval {dead}\nretransmit-interval 2"),
                ),
                Igp::Isis => ("isis", "metric", format!("hello-multiplier {dead}")),
            };
            let mut lines = vec!["hello-interval 1".to_owned()];
            lines.extend(timers.lines().map(str::to_owned));
            if !(self.elects_designated_routers && (igp, family) == (Igp::Ospf, Family::V4)) {
                lines.push("network point-to-point".to_owned());
            }
            lines.extend(port.is_drained.then(|| format!("{cost} {DRAINED_COST}")));
            lines.iter().for_each(|line| self.on_port(end, format!("{words} {line}")));
        }
    }

    fn join_igp(&mut self, igp: Igp, family: Family, (router, port): (usize, &str), subnet: Option<IpNet>, area: u32) {
        let interface = format!("interface {port}");
        let (heading, line) = match (igp, family, subnet) {
            (Igp::Ospf, Family::V4, Some(subnet)) if self.uses_network_statements => {
                ("router ospf", format!("network {subnet} area {area}"))
            }
            (Igp::Ospf, Family::V4, _) => (interface.as_str(), format!("ip ospf area {area}")),
            (Igp::Ospf, Family::V6, _) => (interface.as_str(), format!("ipv6 ospf6 area {area}")),
            (Igp::Isis, ..) => (interface.as_str(), format!("{} router isis {}", ip(family), self.isis)),
        };
        self.frr(router).add(&[heading], line);
    }

    fn originate_in_igp(&mut self, igp: Igp, family: Family, &Origin { router, prefix, source }: &Origin) {
        let protocol = match source {
            Source::Connected(end) if !self.redistributes_connected => {
                let port = self.network.port(end).name.clone();
                self.join_igp(igp, family, (router, &port), Some(prefix), self.area_of(&[router]));
                let words = if igp == Igp::Isis { "isis" } else { family.choose("ip ospf", "ipv6 ospf6") };
                return self.on_port(end, format!("{words} passive"));
            }
            Source::Connected(_) => "connected",
            Source::Static => "static",
            Source::Bgp => "bgp",
        };
        let mut line = match igp {
            Igp::Ospf => format!("redistribute {protocol}"),
            Igp::Isis => format!("redistribute {} {protocol} level-2", family.choose("ipv4", "ipv6")),
        };
        if self.filters_in_the_core {
            let name = format!("{}-TO-IGP{}", protocol.to_uppercase(), family.choose("", "6"));
            self.permit(router, family, &name, &prefix.to_string());
            self.map_of_list(router, family, &name);
            line += &format!(" route-map {name}");
        }
        let heading = self.igp_heading(igp, family);
        self.frr(router).add(&[&heading], line);
    }

    fn in_bgp(&mut self, router: usize, text: impl AsRef<str>) {
        in_bgp(self.network, router, text);
    }

    fn in_family(&mut self, router: usize, family: Family, text: impl AsRef<str>) {
        self.in_bgp(router, "");
        let heading = format!("router bgp {}", self.network.nodes[router].asn);
        let section = format!("address-family {} unicast", family.choose("ipv4", "ipv6"));
        self.frr(router).add(&[&heading, &section], text);
    }

    /// Returns the neighbour's name in the configuration: its address, or the port if it has none.
    fn ebgp_session(&mut self, end: End, family: Family) -> String {
        let port = self.network.port(end).clone();
        let (peer, system) = match self.network.address_at(port.peer, family) {
            Some(address) => (address.to_string(), format!("remote-as {}", self.network.nodes[port.peer.node].asn)),
            None => {
                self.on_port(end, "ipv6 nd ra-interval 1");
                (port.name, "interface remote-as external".to_owned())
            }
        };
        self.in_bgp(end.node, format!("neighbor {peer} {system}\n neighbor {peer} timers connect 1"));
        self.in_family(end.node, family, format!("neighbor {peer} activate"));
        self.network.features.insert("ebgp");
        peer
    }

    fn run_ebgp(&mut self, family: Family, origins: &[Origin]) {
        let Some(block) = family.among(&self.network.blocks) else { return };
        let foreign = origins.iter().filter(|origin| !block.contains(&origin.prefix)).map(|it| it.prefix.to_string());
        let allowed: Vec<String> = foreign.chain([format!("{block} le {}", block.max_prefix_len())]).collect();
        for end in self.core_ends() {
            let peer = self.ebgp_session(end, family);
            self.in_bgp(end.node, "bgp bestpath as-path multipath-relax");
            if self.filters_in_the_core {
                self.filter(end, &peer, family, [&allowed, &allowed]);
            } else {
                self.in_bgp(end.node, "no bgp ebgp-requires-policy");
            }
            let port = self.network.port(end);
            if port.is_drained && end < port.peer {
                self.in_bgp(end.node, format!("neighbor {peer} shutdown"));
            }
        }
        for (router, prefix) in self.infrastructure(family) {
            self.in_family(router, family, format!("network {prefix}"));
        }
    }

    fn run_ibgp(&mut self, family: Family) {
        let routers = self.network.core.routers;
        for (router, other) in (0..routers).flat_map(|a| (0..routers).map(move |b| (a, b))).filter(|(a, b)| a != b) {
            let [reflects, is_reflected] = [router, other].map(|it| self.reflectors.contains(&it));
            let Some(peer) = self.loopback(other, family).filter(|_| reflects || is_reflected) else { continue };
            let (peer, asn) = (format!("neighbor {}", peer.addr()), self.network.nodes[router].asn);
            self.in_bgp(router, format!("{peer} remote-as {asn}\n{peer} update-source lo\n{peer} timers connect 1"));
            self.in_family(router, family, format!("{peer} activate\n{peer} next-hop-self"));
            if !is_reflected {
                self.in_family(router, family, format!("{peer} route-reflector-client"));
            }
        }
    }

    fn originate_in_bgp(&mut self, family: Family, &Origin { router, prefix, source }: &Origin) {
        match source {
            Source::Bgp => {}
            Source::Connected(_) if self.redistributes_connected => {
                self.in_family(router, family, "redistribute connected");
            }
            Source::Static if self.redistributes_connected => self.in_family(router, family, "redistribute static"),
            Source::Connected(_) | Source::Static => self.in_family(router, family, format!("network {prefix}")),
        }
    }

    /// Lets a session take and give only these entries of a prefix list.
    fn filter(&mut self, end: End, peer: &str, family: Family, entries: [&[String]; 2]) {
        let neighbour = self.network.nodes[self.network.port(end).peer.node].name.to_uppercase();
        for (direction, entries) in ["in", "out"].into_iter().zip(entries) {
            let name = format!("{neighbour}-{}{}", direction.to_uppercase(), family.choose("", "6"));
            entries.iter().for_each(|entry| self.permit(end.node, family, &name, entry));
            let kind = *self.draw.pick(&["prefix-list", "route-map"]);
            if kind == "route-map" {
                let heading = self.map_of_list(end.node, family, &name);
                if direction == "in" && self.draw.chance(40) {
                    self.frr(end.node).add(&[&heading], "set community 65000:100 additive");
                }
            }
            self.network.features.insert(kind);
            self.in_family(end.node, family, format!("neighbor {peer} {kind} {name} {direction}"));
        }
    }

    fn permit(&mut self, router: usize, family: Family, list: &str, entry: &str) {
        let (start, end) = (format!("{} prefix-list {list} seq ", ip(family)), format!(" permit {entry}"));
        let frr = self.frr(router);
        let present: Vec<&String> = frr.lines.iter().map(|it| &it.text).filter(|it| it.starts_with(&start)).collect();
        if !present.iter().any(|line| line.ends_with(&end)) {
            frr.add(&[], format!("{start}{}{end}", 10 * (present.len() + 1)));
        }
    }

    /// Makes a route map that permits the prefix list of the same name, and returns its heading.
    fn map_of_list(&mut self, router: usize, family: Family, name: &str) -> String {
        let heading = format!("route-map {name} permit 10");
        self.frr(router).add(&[&heading], format!("match {} address prefix-list {name}", ip(family)));
        heading
    }
}
