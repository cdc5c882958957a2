//! A packet, and whether it passes a rule's tests.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::ops::RangeInclusive;

use linesman_core::interface::same_interface;

use crate::reading::Fact;
use crate::tables::{Field, Span, Test};

/// The ports that clients send from, unless they are told otherwise.
const EPHEMERAL: RangeInclusive<u32> = 32768..=60999;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Packet {
    pub source: IpAddr,
    pub destination: IpAddr,
    pub kind: Kind,
    /// Absent for a client's ephemeral port.
    pub source_port: Option<u16>,
    pub destination_port: Option<u16>,
    /// Bytes of IP. It may not be fragmented.
    pub size: u32,
    pub turn: Turn,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Ping,
    Tcp,
    Udp,
    /// The ICMP error that tells a sender of a smaller MTU.
    TooBig,
    /// ARP, or IPv6 neighbour discovery.
    Resolution,
    Ospf,
    /// A tunnel's outer packet, with the number of its protocol.
    Outer(u8),
    Labelled,
}

/// A packet's place in its connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    First,
    Reply,
    /// From the client again, once it has had a reply.
    Later,
}

/// What connection tracking calls a packet on one node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    New,
    Established,
    Related,
    Invalid,
    Untracked,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    Maybe,
    Yes,
}

/// A packet within one node, with what the node knows of it.
#[derive(Debug, Clone)]
pub struct Transit {
    pub packet: Packet,
    /// Before this node translated it.
    pub arrived: Packet,
    /// The rule of policy routing that took it.
    pub steered_by: Option<Fact>,
    pub into: Option<String>,
    pub out: Option<String>,
    pub state: State,
    pub mark: u32,
    pub is_for_node: bool,
    pub source_translated: bool,
    pub destination_translated: bool,
}

impl Packet {
    pub fn new(kind: Kind, source: IpAddr, destination: IpAddr) -> Self {
        Self { source, destination, kind, source_port: None, destination_port: None, size: 84, turn: Turn::First }
    }

    pub fn tcp(source: IpAddr, destination: IpAddr, port: u16) -> Self {
        Self { destination_port: Some(port), size: 60, ..Self::new(Kind::Tcp, source, destination) }
    }

    #[must_use]
    pub fn reply(self) -> Self {
        Self {
            source: self.destination,
            destination: self.source,
            source_port: self.destination_port,
            destination_port: self.source_port,
            turn: Turn::Reply,
            ..self
        }
    }

    pub fn is_ipv6(&self) -> bool {
        self.destination.is_ipv6()
    }

    pub fn is_arp(&self) -> bool {
        self.kind == Kind::Resolution && !self.is_ipv6()
    }

    /// The port of the service, whichever way the packet goes.
    pub fn service(&self) -> Option<u16> {
        if self.turn == Turn::Reply { self.source_port } else { self.destination_port }
    }

    /// Its protocol's number and names.
    fn protocol(&self) -> (u32, &'static [&'static str]) {
        match self.kind {
            Kind::Tcp => (6, &["tcp"]),
            Kind::Udp => (17, &["udp"]),
            Kind::Outer(4) => (4, &["ipip", "ipencap", "ipinip"]),
            Kind::Outer(47) => (47, &["gre"]),
            Kind::Outer(number) => (number.into(), &["esp"]),
            Kind::Labelled => (0x8847, &["mpls"]),
            Kind::Ospf => (89, &["ospf", "ospfigp"]),
            _ if self.is_arp() => (0x806, &["arp"]),
            _ if self.is_ipv6() => (58, &["icmpv6", "icmp6", "ipv6-icmp"]),
            _ => (1, &["icmp"]),
        }
    }

    fn icmp_type(&self) -> Option<(u32, &'static [&'static str])> {
        Some(match (self.kind, self.is_ipv6(), self.turn == Turn::Reply) {
            (Kind::Ping, ipv6, false) => (if ipv6 { 128 } else { 8 }, &["echo-request", "echo", "any"]),
            (Kind::Ping, ipv6, true) => (if ipv6 { 129 } else { 0 }, &["echo-reply", "any"]),
            (Kind::TooBig, false, _) => (3, &["destination-unreachable", "unreachable", "fragmentation-needed", "any"]),
            (Kind::TooBig, true, _) => (2, &["packet-too-big", "any"]),
            (Kind::Resolution, true, false) => (135, &["nd-neighbor-solicit", "any"]),
            (Kind::Resolution, true, true) => (136, &["nd-neighbor-advert", "any"]),
            _ => return None,
        })
    }
}

impl fmt::Display for Packet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { source, destination, .. } = self;
        let port = self.service().map(|port| format!(" port {port}")).unwrap_or_default();
        let (reply, size) = (self.turn == Turn::Reply, self.size);
        let what = match self.kind {
            Kind::Resolution if self.is_arp() => return f.write_str("ARP"),
            Kind::Resolution => return f.write_str("IPv6 neighbour discovery"),
            Kind::Ospf => return write!(f, "OSPF from {source}"),
            Kind::TooBig => "the ICMP message \"fragmentation needed\"".to_owned(),
            Kind::Outer(_) | Kind::Labelled => self.protocol().1[0].to_uppercase(),
            Kind::Ping if reply => "ping replies".to_owned(),
            Kind::Ping => "pings".to_owned(),
            Kind::Tcp if reply => format!("the replies of TCP{port}"),
            Kind::Udp if reply => format!("the replies of UDP{port}"),
            Kind::Tcp => format!("TCP{port}"),
            Kind::Udp => format!("UDP{port}"),
        };
        let size = if size > 100 { format!(" of {size} bytes") } else { String::new() };
        write!(f, "{what}{size} from {source} to {destination}")
    }
}

impl From<bool> for Match {
    fn from(matches: bool) -> Self {
        if matches { Self::Yes } else { Self::No }
    }
}

impl Match {
    #[must_use]
    pub fn negated_if(self, negated: bool) -> Self {
        match self {
            Self::Yes if negated => Self::No,
            Self::No if negated => Self::Yes,
            same => same,
        }
    }
}

impl Transit {
    pub fn new(packet: Packet, into: Option<String>, state: State) -> Self {
        let (out, mark, is_for_node, source_translated, destination_translated) = Default::default();
        Self {
            packet,
            arrived: packet,
            steered_by: None,
            into,
            out,
            state,
            mark,
            is_for_node,
            source_translated,
            destination_translated,
        }
    }

    pub fn passes(&self, tests: &[Test]) -> Match {
        let passes = |test: &Test| {
            // A test of a header that the packet lacks fails, whether or not it is negated.
            if !self.has(test) {
                return Match::No;
            }
            let any = test.items.iter().map(|item| self.matches(test.field, item)).max();
            any.unwrap_or(Match::No).negated_if(test.negated)
        };
        tests.iter().map(passes).min().unwrap_or(Match::Yes)
    }

    fn has(&self, test: &Test) -> bool {
        let packet = &self.packet;
        let of_other_family =
            |item: &Span| matches!(item, Span::Addresses(it) if it.start().is_ipv6() != packet.is_ipv6());
        match test.field {
            Field::Source | Field::Destination => {
                !packet.is_arp() && (test.items.is_empty() || !test.items.iter().all(of_other_family))
            }
            Field::IpVersion => !packet.is_arp(),
            Field::SourcePort | Field::DestinationPort => matches!(packet.kind, Kind::Tcp | Kind::Udp),
            Field::IcmpType | Field::IcmpCode => packet.icmp_type().is_some(),
            Field::Opens => packet.kind == Kind::Tcp,
            _ => true,
        }
    }

    fn matches(&self, field: Field, item: &Span) -> Match {
        let packet = &self.packet;
        let is = |(number, names): (u32, &[&str])| match item {
            Span::Numbers(numbers) => numbers.contains(&number).into(),
            Span::Word(word) => names.contains(&word.as_str()).into(),
            _ => Match::Maybe,
        };
        match (field, item) {
            (_, Span::Any) => Match::Yes,
            (_, Span::All(tests)) => self.passes(tests),
            (Field::Source, Span::Masked(network, mask)) => is_masked(packet.source, *network, *mask),
            (Field::Destination, Span::Masked(network, mask)) => is_masked(packet.destination, *network, *mask),
            (Field::InInterface, Span::Port(name)) => port_is(name, self.into.as_deref()),
            (Field::OutInterface, Span::Port(name)) => port_is(name, self.out.as_deref()),
            (Field::Opens, _) => (packet.turn == Turn::First).into(),
            (Field::Source, Span::Addresses(span)) => span.contains(&packet.source).into(),
            (Field::Destination, Span::Addresses(span)) => span.contains(&packet.destination).into(),
            (Field::SourcePort, Span::Numbers(span)) => port_match(span, packet.source_port),
            (Field::DestinationPort, Span::Numbers(span)) => port_match(span, packet.destination_port),
            (Field::Protocol, Span::Word(word)) if ["all", "any", "ip"].contains(&word.as_str()) => {
                (!packet.is_arp()).into()
            }
            (Field::Protocol, _) => is(packet.protocol()),
            (Field::IcmpType, _) => packet.icmp_type().map_or(Match::No, is),
            (Field::IcmpCode, _) if packet.kind == Kind::TooBig && !packet.is_ipv6() => is((4, &["frag-needed"])),
            (Field::IcmpCode, _) => is((0, &["net-unreachable", "no-route"])),
            (Field::InInterface, Span::Word(name)) => interface_match(name, self.into.as_deref()),
            (Field::OutInterface, Span::Word(name)) => interface_match(name, self.out.as_deref()),
            (Field::State, Span::Word(word)) => self.state_match(word),
            (Field::Mark, Span::Mark(mark)) => (self.mark & mark.mask == mark.value & mark.mask).into(),
            (Field::IpVersion, Span::Numbers(span)) => span.contains(&if packet.is_ipv6() { 6 } else { 4 }).into(),
            (Field::LongerThan, Span::Numbers(span)) => (packet.size > *span.end()).into(),
            (Field::DestinationType, Span::Word(word)) if word == "local" => self.is_for_node.into(),
            (Field::DestinationType, Span::Word(word)) if word == "multicast" => {
                packet.destination.is_multicast().into()
            }
            (Field::DestinationType, Span::Word(word)) if word == "broadcast" => Match::No,
            _ => Match::Maybe,
        }
    }

    fn state_match(&self, word: &str) -> Match {
        match word {
            "new" => (self.state == State::New).into(),
            "established" => (self.state == State::Established).into(),
            "related" => (self.state == State::Related).into(),
            "invalid" => (self.state == State::Invalid).into(),
            "untracked" => (self.state == State::Untracked).into(),
            "dnat" => self.destination_translated.into(),
            "snat" => self.source_translated.into(),
            _ => Match::Maybe,
        }
    }
}

fn port_match(span: &RangeInclusive<u32>, port: Option<u16>) -> Match {
    match port {
        Some(port) => span.contains(&port.into()).into(),
        None if *span.start() <= *EPHEMERAL.start() && span.contains(EPHEMERAL.end()) => Match::Yes,
        // A rule for a few high ports is about a service there, and not about clients.
        None if span.end() < EPHEMERAL.start() || span.end().saturating_sub(*span.start()) < 100 => Match::No,
        None => Match::Maybe,
    }
}

fn is_masked(address: IpAddr, network: Ipv4Addr, mask: Ipv4Addr) -> Match {
    matches!(address, IpAddr::V4(address) if address & mask == network & mask).into()
}

fn port_is(written: &str, interface: Option<&str>) -> Match {
    interface.is_some_and(|name| name == written || same_interface(written, name)).into()
}

fn interface_match(written: &str, interface: Option<&str>) -> Match {
    let matches = |name: &str| written.strip_suffix('*').map_or(name == written, |start| name.starts_with(start));
    interface.is_some_and(matches).into()
}
