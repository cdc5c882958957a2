//! The conditions of a filter rule or a policy rule, with the objects that they name written out.

use std::net::{IpAddr, Ipv4Addr};
use std::ops::RangeInclusive;

use super::objects::{Objects, Zone};
use super::routes::Mark;
use crate::reading::{Fact, parse_prefix};

/// One field of a packet against a list, of which any item will do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Test {
    pub field: Field,
    pub items: Vec<Span>,
    pub negated: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Source,
    Destination,
    SourcePort,
    DestinationPort,
    Protocol,
    IcmpType,
    IcmpCode,
    InInterface,
    OutInterface,
    State,
    Mark,
    IpVersion,
    Opens,
    LongerThan,
    DestinationType,
    Service,
    /// The zones that it comes from and goes to.
    Crossing,
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Span {
    Addresses(RangeInclusive<IpAddr>),
    Numbers(RangeInclusive<u32>),
    Mark(Mark),
    Word(String),
    Any,
    /// An address, and a mask that has gaps.
    Masked(Ipv4Addr, Ipv4Addr),
    /// An interface, however it is abbreviated.
    Port(String),
    /// Tests that must all hold.
    All(Vec<Test>),
    Unknown,
}

/// Each field, with the values of a row that test it and those that test its opposite.
const FIELDS: &[(Field, &[&str], &str)] = &[
    (Field::Source, &["source"], "not_source"),
    (Field::Destination, &["destination"], "not_destination"),
    (Field::SourcePort, &["source_port"], "not_source_port"),
    (Field::DestinationPort, &["destination_port"], "not_destination_port"),
    (Field::Protocol, &["protocols", "protocol"], "not_protocols"),
    (Field::IcmpType, &["icmp_types", "icmp_type"], "not_icmp_types"),
    (Field::IcmpCode, &["icmp_code"], ""),
    (Field::InInterface, &["in_interfaces", "in_interface"], "not_in_interfaces"),
    (Field::OutInterface, &["out_interfaces", "out_interface"], "not_out_interfaces"),
    (Field::State, &["states"], "not_states"),
    (Field::Mark, &["mark"], "not_mark"),
    (Field::IpVersion, &["ip_version"], ""),
    (Field::LongerThan, &["longer_than"], ""),
    (Field::DestinationType, &["destination_type"], ""),
    (Field::Service, &["services"], "not_services"),
];

/// The protocols that a service may name. Any other word may be an application, or an object that was not read.
const PROTOCOLS: &str = "ip all any tcp udp sctp icmp icmp6 icmpv6 ospf gre esp ah ahp eigrp igmp pim vrrp ipinip";

impl Test {
    pub fn of(field: Field, items: impl IntoIterator<Item = Span>) -> Self {
        Self { field, items: items.into_iter().collect(), negated: false }
    }

    pub fn unknown() -> Self {
        Self::of(Field::Unknown, [Span::Unknown])
    }
}

impl Field {
    pub fn tests_in(fact: &Fact, objects: &Objects) -> Vec<Test> {
        let mut tests = Vec::new();
        for &(field, names, opposite) in FIELDS {
            for (name, negated) in names.iter().map(|name| (*name, false)).chain([(opposite, true)]) {
                let Some(written) = fact.values.get(name).map(ToString::to_string) else { continue };
                let mut items = Vec::new();
                for item in written.split(',').map(|item| item.trim_matches([' ', '"'])).filter(|it| !it.is_empty()) {
                    let members = objects.expand(fact, item).into_iter();
                    items.extend(members.map(|member| member.map_or(Span::Unknown, |text| field.span(text))));
                }
                tests.push(Test { field, items, negated });
            }
        }
        for (name, negated) in [("syn", false), ("not_syn", true)] {
            tests.extend(fact.flag(name).then(|| Test { field: Self::Opens, items: vec![Span::Unknown], negated }));
        }
        for (field, name) in [(Self::InInterface, "in_zones"), (Self::OutInterface, "out_zones")] {
            let zones = Some(fact.list(name)).filter(|zones| !zones.is_empty() && !zones.iter().any(|it| it == "any"));
            let ports = |zones: &[String]| zones.iter().flat_map(|zone| objects.ports_of(zone)).collect::<Vec<_>>();
            tests.extend(zones.map(|zones| Test::of(field, ports(zones))));
        }
        tests.extend(fact.text("crossing").map(|how| crossing(how, &objects.zones)));
        tests
    }

    fn span(self, text: &str) -> Span {
        let text = text.trim_matches([' ', '"']);
        let (low, high) = text.split_once('-').unwrap_or((text, text));
        let numbers = || Some(Span::Numbers(low.parse().ok()?..=high.parse().ok()?));
        let span = match self {
            Self::Source | Self::Destination | Self::InInterface | Self::OutInterface if text == "any" => {
                Some(Span::Any)
            }
            Self::Source | Self::Destination => match (parse_prefix(text), text.split_once('/')) {
                (Some(prefix), _) => Some(Span::Addresses(prefix.network()..=prefix.broadcast())),
                (_, Some((address, mask))) => {
                    address.parse().ok().zip(mask.parse().ok()).map(|(a, m)| Span::Masked(a, m))
                }
                _ => low.parse().ok().zip(high.parse().ok()).map(|(low, high)| Span::Addresses(low..=high)),
            },
            Self::Service => service(text),
            Self::SourcePort | Self::DestinationPort | Self::IpVersion | Self::LongerThan => numbers(),
            Self::Protocol | Self::IcmpType | Self::IcmpCode => numbers().or(Some(Span::Word(text.to_lowercase()))),
            Self::Mark => Mark::parse(text).map(Span::Mark),
            Self::InInterface | Self::OutInterface => Some(Span::Word(text.to_owned())),
            _ => Some(Span::Word(text.to_lowercase())),
        };
        span.unwrap_or(Span::Unknown)
    }
}

/// Such as `tcp/443`, `icmp/8` or `gre`.
fn service(text: &str) -> Option<Span> {
    let text = text.to_lowercase();
    let mut parts = text.split('/');
    let protocol =
        parts.next().filter(|it| it.parse::<u8>().is_ok() || PROTOCOLS.split(' ').any(|known| known == *it))?;
    let fields = match protocol {
        "icmp" | "icmp6" | "icmpv6" | "1" | "58" => [Field::IcmpType, Field::IcmpCode],
        _ => [Field::DestinationPort, Field::SourcePort],
    };
    let details = fields.into_iter().zip(parts).chain([(Field::Protocol, protocol)]);
    Some(Span::All(details.map(|(field, text)| Test::of(field, [field.span(text)])).collect()))
}

fn crossing(how: &str, zones: &[Zone]) -> Test {
    let holds = |from: &Zone, to: &Zone| {
        let levels = from.level.zip(to.level);
        match how {
            "same" => Some(from.name == to.name),
            "different" => Some(from.name != to.name),
            "downhill" => levels.map(|(from, to)| from > to),
            "level" => levels.map(|(level, other)| level == other && from.name != to.name),
            _ => None,
        }
    };
    let mut items = Vec::new();
    for from in zones {
        for wanted in [Some(true), None] {
            let ends = zones.iter().filter(|to| holds(from, to) == wanted).flat_map(Zone::ports);
            let tests = [Test::of(Field::InInterface, from.ports()), Test::of(Field::OutInterface, ends)];
            items.push(Span::All(tests.into_iter().chain(wanted.is_none().then(Test::unknown)).collect()));
        }
    }
    Test::of(Field::Crossing, items)
}
