//! What becomes of a packet.

use std::net::Ipv4Addr;

use super::state::View;

const MOST_HOPS: usize = 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// By the router at this position.
    Answered(usize),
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
    /// The routers on the way, as far as their errors reach the source.
    pub hops: Vec<Option<Ipv4Addr>>,
}

/// Each router that a packet entered and by which address, then whether the last one owns the destination.
struct Journey {
    entered: Vec<(usize, Ipv4Addr)>,
    arrived: bool,
}

impl View<'_> {
    /// Reads `DESTINATION [OPTION VALUE]...`. `None` if the source is not this router's.
    pub fn probe(self, words: &[&str]) -> Option<Probe> {
        let option = |names: &[&str]| words.windows(2).find(|pair| names.contains(&pair[0])).map(|pair| pair[1]);
        let destination = words.first()?.parse().ok()?;
        let source = match option(&["source"]) {
            Some(source) => source.parse().ok().filter(|source| self.owns(*source))?,
            None => self.port(self.longest_match(destination).map_or(0, |route| route.interface)).address(),
        };
        let count = option(&["repeat", "count"]).map_or(Some(5), |count| count.parse().ok())?;
        let answers = |(position, address)| self.state.view(position).send(source).arrived.then_some(address);
        let hops = self.send(destination).entered.into_iter().map(answers).collect();
        (1..=1000).contains(&count).then(|| Probe {
            destination,
            count,
            fate: self.round_trip(source, destination),
            hops,
        })
    }

    pub fn round_trip(self, source: Ipv4Addr, destination: Ipv4Addr) -> Fate {
        let Journey { entered, arrived } = self.send(destination);
        let last = self.state.view(entered.last().map_or(self.position, |(position, _)| *position));
        let has_route = last.longest_match(destination).is_some();
        match (entered.last(), last.send(source).arrived) {
            (_, true) if arrived => Fate::Answered(last.position),
            (None, _) if !has_route => Fate::NoRoute,
            (Some((_, address)), true) if !has_route => Fate::Unreachable(*address),
            _ => Fate::Lost,
        }
    }

    fn send(mut self, destination: Ipv4Addr) -> Journey {
        let mut entered = Vec::new();
        while !self.owns(destination) && entered.len() < MOST_HOPS {
            let next = self.longest_match(destination).and_then(|route| {
                let wanted = route.gateway.unwrap_or(destination);
                self.port(route.interface).neighbor().filter(|far| far.address() == wanted)
            });
            let Some(next) = next else { break };
            entered.push((next.end.router, next.address()));
            self = next.view();
        }
        Journey { entered, arrived: self.owns(destination) }
    }
}

impl Probe {
    pub fn received(&self) -> usize {
        if matches!(self.fate, Fate::Answered(_)) { self.count } else { 0 }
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
