//! Which records a query is about.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use linesman_core::text::shorten;

use super::record::Record;
use crate::answer::Failure;

const PROTOCOLS: [(&str, u8); 8] =
    [("icmp", 1), ("tcp", 6), ("udp", 17), ("gre", 47), ("esp", 50), ("icmpv6", 58), ("ospf", 89), ("sctp", 132)];

pub(super) fn protocol_name(number: u8) -> String {
    PROTOCOLS.iter().find(|(_, its)| *its == number).map_or_else(|| number.to_string(), |(name, _)| (*name).to_owned())
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Direction {
    In,
    Out,
}

impl Direction {
    pub fn word(self) -> &'static str {
        if self == Self::In { "in" } else { "out" }
    }

    pub fn interface_of(self, record: &Record) -> u32 {
        if self == Self::In { record.input } else { record.output }
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Filter {
    source: Option<IpNet>,
    destination: Option<IpNet>,
    /// At either end.
    port: Option<u16>,
    protocol: Option<u8>,
    pub interface: Option<u32>,
    direction: Option<Direction>,
}

impl Filter {
    pub const ARGUMENTS: [&str; 6] = ["source", "destination", "port", "protocol", "interface", "direction"];

    /// The interface is left to the caller, who can learn its index.
    pub fn of(arguments: &BTreeMap<String, String>) -> Result<Self, Failure> {
        fn read<T>(
            arguments: &BTreeMap<String, String>,
            (name, form): (&str, &str),
            parse: impl Fn(&str) -> Option<T>,
        ) -> Result<Option<T>, Failure> {
            let wrong = |text: &str| Failure::refused(format!("`{name}` is {:?}; give {form}", shorten(text, 60)));
            arguments.get(name).map(|text| parse(&text.to_lowercase()).ok_or_else(|| wrong(text))).transpose()
        }
        let net = |text: &str| text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from));
        let protocol =
            |text: &str| PROTOCOLS.iter().find(|(name, _)| *name == text).map(|it| it.1).or(text.parse().ok());
        let direction = |text: &str| [Direction::In, Direction::Out].into_iter().find(|it| it.word() == text);
        if arguments.contains_key("direction") && !arguments.contains_key("interface") {
            return Err(Failure::refused("`direction` needs `interface`"));
        }
        Ok(Self {
            source: read(arguments, ("source", "an address or a prefix"), net)?,
            destination: read(arguments, ("destination", "an address or a prefix"), net)?,
            port: read(arguments, ("port", "a number up to 65535"), |text| text.parse().ok())?,
            protocol: read(arguments, ("protocol", "tcp, udp, icmp or a number"), protocol)?,
            direction: read(arguments, ("direction", "in or out"), direction)?,
            interface: None,
        })
    }

    /// Whatever its interfaces.
    pub fn is_of_the_traffic(&self, record: &Record) -> bool {
        self.source.is_none_or(|net| net.contains(&record.source))
            && self.destination.is_none_or(|net| net.contains(&record.destination))
            && self.port.is_none_or(|port| record.ports.contains(&port))
            && self
                .protocol
                .is_none_or(|protocol| protocol == record.protocol || (protocol, record.protocol) == (1, 58))
    }

    /// The ways that are asked about. With no interface, the one is `None`.
    pub fn directions(&self) -> impl Iterator<Item = Option<Direction>> + use<> {
        let (has_interface, wanted) = (self.interface.is_some(), self.direction);
        let is_asked =
            move |way: &Option<Direction>| way.is_some() == has_interface && (wanted.is_none() || *way == wanted);
        [None, Some(Direction::Out), Some(Direction::In)].into_iter().filter(is_asked)
    }

    pub fn crosses(&self, record: &Record, way: Option<Direction>) -> bool {
        way.map(|way| way.interface_of(record)) == self.interface
    }
}
