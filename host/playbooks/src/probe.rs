//! Sending packets to see whether they arrive.

use std::net::IpAddr;

use linesman_core::Operation;

use crate::Observation;
use crate::reading::{Fact, Reading};
use crate::scene::{Ask, Scene};

#[derive(Debug, Clone)]
pub struct Shot {
    pub node: String,
    pub source: Option<IpAddr>,
    pub destination: IpAddr,
    /// Sent with "don't fragment". Absent for the platform's small default.
    pub size: Option<u32>,
    /// Twice the packets, for loss that is too light to show every time.
    pub long: bool,
}

#[derive(Debug, Clone)]
pub struct Probe {
    pub shot: Shot,
    pub delivery: Delivery,
    pub fact: Fact,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    All,
    Some,
    None,
    /// A device said that the packet is too big, so the sender can adapt.
    TooBig,
}

impl Probe {
    pub fn is_clean(&self) -> bool {
        self.delivery == Delivery::All
    }

    pub fn loss_percent(&self) -> i64 {
        match (self.fact.integer("sent"), self.fact.integer("received")) {
            (Some(sent), Some(received)) if sent > 0 => 100_i64.saturating_mul(sent.saturating_sub(received)) / sent,
            _ => self.fact.integer("loss_percent").unwrap_or(100),
        }
    }

    pub fn observed(&self) -> Option<Observation> {
        let Shot { node, destination, size, .. } = &self.shot;
        let pings = size.map_or_else(|| "pings".to_owned(), |size| format!("{size}-byte pings"));
        let sent = self.fact.integer("sent").filter(|sent| *sent > 0);
        let statement = match (self.delivery, sent) {
            (Delivery::TooBig, _) => format!("{pings} from {node} are too big for the path to {destination}."),
            (_, None) => format!("{node} cannot send {pings} to {destination}."),
            (Delivery::All, Some(sent)) => format!("All {sent} {pings} from {node} to {destination} were answered."),
            (Delivery::None, Some(sent)) => {
                format!("None of {sent} {pings} from {node} to {destination} was answered.")
            }
            (Delivery::Some, Some(sent)) => {
                format!("{}% of {sent} {pings} from {node} to {destination} were lost.", self.loss_percent())
            }
        };
        let values: &[&str] =
            if self.delivery == Delivery::TooBig { &["mtu", "error"] } else { &["loss_percent", "received", "error"] };
        self.fact.shows(values, statement)
    }
}

impl Scene<'_> {
    pub async fn probe(&mut self, shot: Shot, reason: &str) -> Option<Probe> {
        self.probe_all(vec![shot], reason).await.pop().flatten()
    }

    /// One result for each shot, absent where the node cannot probe.
    pub async fn probe_all(&mut self, shots: Vec<Shot>, reason: &str) -> Vec<Option<Probe>> {
        let asks = shots.iter().map(|shot| self.ping_ask(shot)).collect();
        let mut probes = Vec::new();
        for (shot, reading) in shots.into_iter().zip(self.ask_all(asks, reason).await) {
            let mut probe = probe_of(&shot, &reading);
            let lost = probe
                .as_ref()
                .filter(|probe| probe.delivery == Delivery::Some)
                .and_then(|probe| Some(probe.fact.integer("sent")?.saturating_sub(probe.fact.integer("received")?)));
            // The first packet often dies waiting for ARP.
            if lost.is_some_and(|lost| lost < i64::from(self.settings.lost_packets)) {
                let again = self.ask(self.ping_ask(&shot).afresh(), "to see whether one lost packet was chance").await;
                probe = probe_of(&shot, &again).or(probe);
            }
            probes.push(probe);
        }
        probes
    }

    pub fn ping_ask(&self, shot: &Shot) -> Ask {
        let mut ping = Operation::new("ping")
            .with("destination", shot.destination.to_string())
            .with("count", i64::from(self.settings.probe_packets) * if shot.long { 2 } else { 1 });
        if let Some(source) = shot.source {
            ping = ping.with("source", source.to_string());
        }
        if let Some(size) = shot.size {
            ping = ping.with("size", i64::from(size)).with("dont_fragment", true);
        }
        Ask::new(&shot.node, ping)
    }
}

fn probe_of(shot: &Shot, reading: &Reading) -> Option<Probe> {
    let fact = reading.facts().into_iter().next()?;
    let delivery = match (fact.integer("sent"), fact.integer("received"), fact.integer("loss_percent")) {
        _ if fact.is("error", "too-big") => Delivery::TooBig,
        (_, Some(0), _) | (_, None, Some(100)) => Delivery::None,
        (Some(sent), Some(received), _) if received < sent => Delivery::Some,
        (Some(_), Some(_), _) | (_, _, Some(0)) => Delivery::All,
        (_, _, Some(_)) => Delivery::Some,
        _ if fact.text("error").is_some() => Delivery::None,
        _ => return None,
    };
    Some(Probe { shot: shot.clone(), delivery, fact })
}
