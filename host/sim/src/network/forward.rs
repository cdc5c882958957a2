//! What becomes of a packet.

use std::net::Ipv4Addr;

use super::Trouble;
use super::state::{Place, Port, View};
use super::switching::Station;

const MOST_HOPS: usize = 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// By this router, or by a host beside it.
    Answered(Place),
    /// The sender itself has no route.
    NoRoute,
    /// The router with this address has no route, and its error came back.
    Unreachable(Ipv4Addr),
    Lost,
}

/// A ping or a traceroute, and its result.
pub struct Probe {
    pub destination: Ipv4Addr,
    pub count: usize,
    pub fate: Fate,
    is_lossy: bool,
    /// The routers on the way, as far as their errors reach the source.
    pub hops: Vec<Option<Ipv4Addr>>,
}

/// Each router that a packet entered and by which address, then whether it reached its destination.
struct Journey {
    entered: Vec<(Place, Ipv4Addr)>,
    arrived: bool,
    is_lossy: bool,
}

impl View<'_> {
    /// Reads `DESTINATION [OPTION VALUE]...`. `None` if the source is not this router's.
    pub fn probe(self, words: &[&str]) -> Option<Probe> {
        let option = |names: &[&str]| words.windows(2).find(|pair| names.contains(&pair[0])).map(|pair| pair[1]);
        let destination = words.first()?.parse().ok()?;
        let source = match option(&["source"]) {
            Some(source) => source.parse().ok().filter(|source| self.owns(*source))?,
            None => {
                let outgoing = self.longest_match(destination).map(|route| self.port(route.interface));
                outgoing
                    .filter(|port| port.config.vrf == self.vrf_name())
                    .or_else(|| self.routed_ports().next())?
                    .address()
            }
        };
        let count = option(&["repeat", "count"]).map_or(Some(5), |count| count.parse().ok())?;
        let answers = |(place, address)| self.state.at(place).send(source).arrived.then_some(address);
        let Journey { entered, is_lossy, .. } = self.send(destination);
        let (hops, fate) = (entered.into_iter().map(answers).collect(), self.round_trip(source, destination));
        (1..=1000).contains(&count).then_some(Probe { destination, count, fate, is_lossy, hops })
    }

    pub fn round_trip(self, source: Ipv4Addr, destination: Ipv4Addr) -> Fate {
        let Journey { entered, arrived, .. } = self.send(destination);
        let last = self.state.at(entered.last().map_or(self.place(), |(place, _)| *place));
        let has_route = last.longest_match(destination).is_some();
        match (entered.last(), last.send(source).arrived) {
            (_, true) if arrived => Fate::Answered(last.place()),
            (None, _) if !has_route => Fate::NoRoute,
            (Some((_, address)), true) if !has_route => Fate::Unreachable(*address),
            _ => Fate::Lost,
        }
    }

    fn send(mut self, destination: Ipv4Addr) -> Journey {
        let (mut entered, mut is_lossy) = (Vec::new(), false);
        while !self.owns(destination) && entered.len() < MOST_HOPS {
            let Some(route) = self.longest_match(destination) else { break };
            if let Some(exit) = route.exit {
                self = self.state.at(exit);
                entered.push((exit, self.routed_ports().next().map_or(self.router().id(), Port::address)));
                continue;
            }
            let wanted = route.gateway.unwrap_or(destination);
            let is_wanted = |station: &Station<'_>| {
                station.address == wanted || station.interface.is_some_and(|interface| interface.answers_to(wanted))
            };
            let Some(station) = self.port(route.interface).stations().into_iter().find(is_wanted) else { break };
            is_lossy |= station
                .way
                .iter()
                .any(|port| port.members().chain([*port]).any(|port| port.shares(Trouble::Corrupting)));
            let Some(next) = station.interface else { return Journey { entered, arrived: true, is_lossy } };
            self = next.view();
            entered.push((self.place(), next.address()));
        }
        Journey { entered, arrived: self.owns(destination), is_lossy }
    }
}

impl Probe {
    pub fn received(&self) -> usize {
        let lost = if self.is_lossy { self.count / 10 } else { 0 };
        if matches!(self.fate, Fate::Answered(_)) { self.count - lost } else { 0 }
    }

    pub fn loss_percent(&self) -> usize {
        100 - 100 * self.received() / self.count
    }

    /// A line for each hop, and one of silence if the packet got no further.
    pub fn trace(&self, answered: impl Fn(Ipv4Addr) -> String, silent: &str) -> String {
        let hops = self.hops.iter().copied().chain((self.fate == Fate::Lost).then_some(None));
        let line = |(index, hop): (usize, Option<Ipv4Addr>)| {
            format!("{:>2}  {}\n", index + 1, hop.map_or_else(|| silent.to_owned(), &answered))
        };
        hops.enumerate().map(line).collect()
    }
}
