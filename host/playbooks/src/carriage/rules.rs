//! What a node's packet filter would do with a packet.

use std::net::IpAddr;

use crate::reading::{Fact, parse_prefix};
use crate::scene::distinct;

/// Chains may jump to chains, but not for ever.
const MAX_JUMPS: usize = 8;

/// A value that is absent is unknown, so a rule on it may or may not match.
#[derive(Debug, Clone, Default)]
pub struct Packet {
    pub protocol: &'static str,
    pub source: Option<IpAddr>,
    pub destination: Option<IpAddr>,
    /// Absent for an ephemeral port, which no rule is taken to name.
    pub source_port: Option<u16>,
    pub destination_port: Option<u16>,
    pub icmp_type: Option<Icmp>,
    pub length: u32,
    /// What connection tracking would call it.
    pub state: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Icmp {
    Request,
    Reply,
    TooBig,
}

/// What a node does with a packet, and by which interfaces.
#[derive(Debug, Clone)]
pub enum Role {
    Sends(Option<String>),
    Forwards(Option<String>, Option<String>),
    Receives(Option<String>),
    Bridges,
}

/// A rule that drops the packet.
#[derive(Debug, Clone)]
pub struct Hit {
    pub rule: Fact,
    /// False when this rule, or one that would accept the packet earlier, has a condition that cannot be judged.
    pub certain: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    No,
    Maybe,
    Yes,
}

impl From<bool> for Match {
    fn from(matches: bool) -> Self {
        if matches { Self::Yes } else { Self::No }
    }
}

impl Packet {
    pub fn new(protocol: &'static str, source: IpAddr, destination: IpAddr) -> Self {
        Self {
            protocol,
            source: Some(source),
            destination: Some(destination),
            length: 84,
            state: "new",
            ..Self::default()
        }
    }

    pub fn arp() -> Self {
        Self { protocol: "arp", ..Self::default() }
    }

    pub fn pings(source: IpAddr, destination: IpAddr) -> (Self, Self) {
        let request = Self { icmp_type: Some(Icmp::Request), ..Self::new("icmp", source, destination) };
        (request.clone(), Self { icmp_type: Some(Icmp::Reply), ..request.reply() })
    }

    pub fn connection(protocol: &'static str, source: IpAddr, destination: IpAddr, port: u16) -> (Self, Self) {
        let request = Self { destination_port: Some(port), ..Self::new(protocol, source, destination) };
        (request.clone(), request.reply())
    }

    fn reply(self) -> Self {
        Self {
            source: self.destination,
            destination: self.source,
            source_port: self.destination_port,
            destination_port: self.source_port,
            state: "established",
            ..self
        }
    }
}

impl Role {
    fn hooks(&self) -> &'static [&'static str] {
        match self {
            Self::Sends(_) => &["output", "postrouting", "egress"],
            Self::Forwards(..) | Self::Bridges => &["ingress", "prerouting", "forward", "postrouting", "egress"],
            Self::Receives(_) => &["ingress", "prerouting", "input"],
        }
    }

    fn interfaces(&self) -> (Option<&str>, Option<&str>) {
        match self {
            Self::Sends(out) => (None, out.as_deref()),
            Self::Forwards(into, out) => (into.as_deref(), out.as_deref()),
            Self::Receives(into) => (into.as_deref(), None),
            Self::Bridges => (None, None),
        }
    }
}

/// The rules that drop the packet, always or at times, in the order that it meets them.
pub fn hits(rules: &[Fact], role: &Role, packet: &Packet) -> Vec<Hit> {
    let applies = |rule: &&Fact| role.hooks().iter().any(|hook| rule.is("hook", hook)) && sees(rule, role, packet);
    let mut hits = Vec::new();
    for chain in distinct(rules.iter().filter(applies).map(chain_of)) {
        let mut run = Run { rules, role, packet, hits: &mut hits, certain: true };
        if !run.chain(&chain, Match::Yes, 0) {
            let certain = run.certain;
            let policy =
                rules.iter().find(|rule| chain_of(rule) == chain && rule.flag("policy") && rule.is("action", "drop"));
            hits.extend(policy.map(|rule| Hit { rule: rule.clone(), certain }));
        }
    }
    hits
}

type Chain = (String, String, String);

fn chain_of(rule: &Fact) -> Chain {
    (rule.word("family"), rule.word("table"), rule.word("chain"))
}

fn sees(rule: &Fact, role: &Role, packet: &Packet) -> bool {
    let (bridged, arp) = (matches!(role, Role::Bridges), packet.protocol == "arp");
    let ipv6 = packet.destination.is_some_and(|address| address.is_ipv6());
    match rule.text("family") {
        Some("netdev") => true,
        Some("bridge") => bridged,
        Some("arp") => arp && !bridged,
        Some("ip") => !arp && !bridged && !ipv6,
        Some("ip6") => !arp && !bridged && ipv6,
        Some(_) => !arp && !bridged,
        None => !bridged && (!arp || rule.is("protocol", "arp")),
    }
}

struct Run<'a> {
    rules: &'a [Fact],
    role: &'a Role,
    packet: &'a Packet,
    hits: &'a mut Vec<Hit>,
    /// Whether the packet is sure to have got this far.
    certain: bool,
}

impl Run<'_> {
    /// Whether the chain decides the packet's fate.
    fn chain(&mut self, chain: &Chain, entered: Match, depth: usize) -> bool {
        for rule in self.rules.iter().filter(|rule| chain_of(rule) == *chain && !rule.flag("policy")) {
            let matched = self.matches(rule).min(entered);
            let at_times = rule.flag("random") || rule.flag("rate_limited");
            let always = matched == Match::Yes && !at_times;
            match rule.text("action") {
                _ if matched == Match::No => {}
                Some("drop") => {
                    self.hits.push(Hit { rule: rule.clone(), certain: self.certain && matched == Match::Yes });
                    if always {
                        return true;
                    }
                }
                Some("accept") if always => return true,
                Some("return") if always => return false,
                Some("accept" | "return") => self.certain = false,
                Some("jump" | "goto") if depth < MAX_JUMPS => {
                    let target = (chain.0.clone(), chain.1.clone(), rule.word("target"));
                    if self.chain(&target, matched, depth + 1) {
                        return true;
                    }
                }
                _ => {}
            }
        }
        false
    }

    fn matches(&self, rule: &Fact) -> Match {
        let packet = self.packet;
        let (into, out) = self.role.interfaces();
        let any = |name: &str, test: &dyn Fn(&str) -> Match| {
            let Some(written) = rule.values.get(name).map(ToString::to_string) else { return Match::Yes };
            let items = written.split([',', ' ', '{', '}', '"']).filter(|item| !item.is_empty());
            items.map(test).max().unwrap_or(Match::Yes)
        };
        let ports_apply = ["source_port", "destination_port"].iter().all(|name| !rule.values.contains_key(*name));
        let conditions = [
            any("protocol", &|protocol| protocol_match(protocol, packet)),
            any("source", &|written| address_match(written, packet.source)),
            any("destination", &|written| address_match(written, packet.destination)),
            any("source_port", &|written| port_match(written, packet.source_port)),
            any("destination_port", &|written| port_match(written, packet.destination_port)),
            any("icmp_type", &|written| icmp_match(written, packet.icmp_type)),
            any("icmp_code", &|code| {
                (["4", "frag-needed"].contains(&code) == (packet.icmp_type == Some(Icmp::TooBig))).into()
            }),
            any("in_interface", &|written| interface_match(written, into)),
            any("out_interface", &|written| interface_match(written, out)),
            any("states", &|state| (state == packet.state).into()),
            rule.integer("longer_than").is_none_or(|length| i64::from(packet.length) > length).into(),
            (ports_apply || ["tcp", "udp"].contains(&packet.protocol)).into(),
            (packet.protocol != "arp"
                || !["source", "destination"].iter().any(|name| rule.values.contains_key(*name))
                || rule.is("family", "arp"))
            .into(),
            if rule.list("other").is_empty() { Match::Yes } else { Match::Maybe },
        ];
        conditions.into_iter().min().unwrap_or(Match::Yes)
    }
}

fn protocol_match(written: &str, packet: &Packet) -> Match {
    let name = match written {
        "1" | "icmpv6" | "ipv6-icmp" => "icmp",
        "6" => "tcp",
        "17" => "udp",
        "89" | "ospfigp" => "ospf",
        "ip" | "ipv4" => return (packet.protocol != "arp").into(),
        name => name,
    };
    (name == packet.protocol).into()
}

fn address_match(written: &str, address: Option<IpAddr>) -> Match {
    let range = written.split_once('-').and_then(|(low, high)| Some(low.parse::<IpAddr>().ok()?..=high.parse().ok()?));
    match (address, parse_prefix(written), range) {
        (Some(address), Some(prefix), _) => prefix.contains(&address).into(),
        (Some(address), _, Some(range)) => range.contains(&address).into(),
        _ => Match::Maybe,
    }
}

fn port_match(written: &str, port: Option<u16>) -> Match {
    let (low, high) = written.split_once('-').unwrap_or((written, written));
    match (port, low.parse::<u16>(), high.parse::<u16>()) {
        (Some(port), Ok(low), Ok(high)) => (low..=high).contains(&port).into(),
        (None, Ok(low), Ok(high)) if high - low.min(high) < 1000 => Match::No,
        _ => Match::Maybe,
    }
}

fn icmp_match(written: &str, icmp: Option<Icmp>) -> Match {
    let names: &[&str] = match icmp {
        Some(Icmp::Request) => &["echo-request", "echo", "8"],
        Some(Icmp::Reply) => &["echo-reply", "0"],
        Some(Icmp::TooBig) => {
            &["destination-unreachable", "unreachable", "packet-too-big", "fragmentation-needed", "3"]
        }
        None => &[],
    };
    names.contains(&written).into()
}

fn interface_match(written: &str, interface: Option<&str>) -> Match {
    match (interface, written.strip_suffix('*')) {
        (None, _) if written == "lo" => Match::No,
        (None, _) => Match::Maybe,
        (Some(interface), Some(start)) => interface.starts_with(start).into(),
        (Some(interface), None) => (interface == written).into(),
    }
}
