//! Sending packets from a node, to see whether they are answered.

use std::net::IpAddr;

use linesman_core::Operation;

use crate::Observation;
use crate::map::Port;
use crate::model::{Kind, Packet, Position};
use crate::reading::{Fact, Reading};
use crate::scene::{Ask, Scene};

/// Attempts of a TCP probe. Each has another source port, and ten miss one of two equal paths once in 1,000 times.
const CONNECTIONS: i64 = 10;
const FEW_CONNECTIONS: i64 = 2;
/// Packets in a slow probe, and in one that only asks whether a host is there.
const SLOW_PACKETS: i64 = 10;
const FEW_PACKETS: i64 = 5;

#[derive(Debug, Clone)]
pub struct Shot {
    pub node: String,
    pub source: Option<IpAddr>,
    pub destination: IpAddr,
    /// The TCP port to open, in place of pings.
    pub port: Option<u16>,
    /// Sent with "don't fragment". Absent for the platform's small default.
    pub size: Option<u32>,
    pub pace: Pace,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    Usual,
    /// Twice the packets, for loss that is too light to show every time.
    Long,
    /// Below the rate at which routers police pings, or a single connection.
    Slow,
    Few,
}

#[derive(Debug, Clone)]
pub struct Probe {
    pub shot: Shot,
    pub delivery: Delivery,
    pub fact: Fact,
    /// How often it was sent again, on a platform that opens one connection at a time.
    repeats: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    All,
    Some,
    None,
    /// The connection was answered with a reset.
    Refused,
    /// A device said that the packet is too big, so the sender can adapt.
    TooBig,
}

impl Shot {
    pub fn ping(node: &str, source: Option<IpAddr>, destination: IpAddr) -> Self {
        Self { node: node.to_owned(), source, destination, port: None, size: None, pace: Pace::Usual }
    }

    /// What it sends, from this address.
    pub fn packet(&self, source: IpAddr) -> Packet {
        let packet = match self.port {
            Some(port) => Packet::tcp(source, self.destination, port),
            None => Packet::new(Kind::Ping, source, self.destination),
        };
        Packet { size: self.size.unwrap_or(packet.size), ..packet }
    }

    /// It is sent in the VRF of its source address, or else of the destination's subnet.
    pub fn start(&self, scene: &Scene<'_>) -> Position {
        let is_it =
            |port: &&Port| self.source.map_or(port.net.contains(&self.destination), |source| port.address() == source);
        let is_named = |port: &&Port| scene.symptom.vrf.as_ref().is_some_and(|vrf| port.vrf.eq_ignore_ascii_case(vrf));
        let port = scene.map.every_port_of(&self.node).filter(is_it).min_by_key(|port| !is_named(port));
        port.map_or(Position::sender(&self.node), Position::sending_from)
    }

    pub fn ask(&self, scene: &Scene<'_>) -> Ask {
        let usual = i64::from(scene.settings.probe_packets);
        let connect = |port, count: i64| Operation::new("connect").with("port", i64::from(port)).with("count", count);
        let mut operation = match (self.port, self.pace) {
            (Some(port), Pace::Slow) => connect(port, 1),
            (Some(port), Pace::Few) => connect(port, FEW_CONNECTIONS),
            (Some(port), _) => connect(port, CONNECTIONS),
            (None, Pace::Usual) => Operation::new("ping").with("count", usual),
            (None, Pace::Long) => Operation::new("ping").with("count", 2 * usual),
            (None, Pace::Few) => Operation::new("ping").with("count", FEW_PACKETS),
            (None, Pace::Slow) => Operation::new("ping").with("count", SLOW_PACKETS).with("slow", true),
        };
        operation = operation.with("destination", self.destination.to_string());
        if let Some(source) = self.source {
            operation = operation.with("source", source.to_string());
        }
        if let Some(vrf) = Some(self.start(scene).vrf).filter(|vrf| vrf != "default") {
            operation = operation.with("vrf", vrf);
        }
        if let Some(size) = self.size {
            operation = operation.with("size", i64::from(size)).with("dont_fragment", true);
        }
        Ask::new(&self.node, operation)
    }

    pub fn result(&self, reading: &Reading) -> Option<Probe> {
        let fact = reading.facts().into_iter().next()?;
        let delivery = match (fact.integer("sent"), fact.integer("received"), fact.integer("loss_percent")) {
            _ if fact.is("error", "too-big") => Delivery::TooBig,
            _ if fact.flag("refused") => Delivery::Refused,
            (_, Some(0), _) | (_, None, Some(100)) => Delivery::None,
            (Some(sent), Some(received), _) if received < sent => Delivery::Some,
            (Some(_), Some(_), _) | (_, _, Some(0)) => Delivery::All,
            (_, _, Some(_)) => Delivery::Some,
            _ if fact.text("error").is_some() => Delivery::None,
            _ => return None,
        };
        Some(Probe { shot: self.clone(), delivery, fact, repeats: 0 })
    }
}

impl Probe {
    pub fn is_clean(&self) -> bool {
        self.delivery == Delivery::All
    }

    pub fn sent(&self) -> i64 {
        self.fact.integer("sent").unwrap_or(0)
    }

    /// Whether it came from enough source ports to have taken each of the equal paths.
    pub fn samples_equal_paths(&self) -> bool {
        self.sent() + self.repeats >= CONNECTIONS
    }

    /// Opens further connections, until they have sampled the equal paths or one fares differently.
    pub async fn on_equal_paths(mut self, scene: &mut Scene<'_>) -> Self {
        let may_repeat = self.sent() == 1 && self.shot.pace != Pace::Slow && self.delivery != Delivery::Refused;
        while may_repeat && !self.samples_equal_paths() {
            let reading = scene.ask(self.shot.ask(scene).afresh(), "to try each of the equal paths").await;
            let Some(again) = self.shot.result(&reading) else { break };
            if again.is_clean() != self.is_clean() {
                let (passed, failed) = if self.is_clean() { (self, again) } else { (again, self) };
                scene.note(passed.observed());
                return Self { delivery: Delivery::Some, ..failed };
            }
            self.repeats += 1;
        }
        self
    }

    pub fn loss_percent(&self) -> i64 {
        match (self.sent(), self.fact.integer("received")) {
            (sent @ 1.., Some(received)) => 100_i64.saturating_mul(sent.saturating_sub(received)) / sent,
            _ => self.fact.integer("loss_percent").unwrap_or(100),
        }
    }

    pub fn observed(&self) -> Option<Observation> {
        let Shot { node, destination, size, port, .. } = &self.shot;
        let (what, to) = match (port, size) {
            (Some(port), _) => ("connections".to_owned(), format!("TCP port {port} on {destination}")),
            (_, Some(size)) => (format!("{size}-byte pings"), destination.to_string()),
            _ => ("pings".to_owned(), destination.to_string()),
        };
        let statement = match (self.delivery, self.sent()) {
            (Delivery::TooBig, _) => format!("{what} from {node} are too big for the path to {to}."),
            (Delivery::Refused, _) => format!("A connection from {node} to {to} was refused."),
            (_, ..=0) => format!("{node} cannot send {what} to {to}."),
            (Delivery::All, 1) if port.is_some() => format!("A connection from {node} to {to} was answered."),
            (Delivery::None, 1) if port.is_some() => format!("A connection from {node} to {to} was not answered."),
            (Delivery::Some, 1) => format!("Of several connections from {node} to {to}, one was not answered."),
            (Delivery::All, 2) => format!("Both {what} from {node} to {to} were answered."),
            (Delivery::None, 2) => format!("Neither of 2 {what} from {node} to {to} was answered."),
            (Delivery::All, sent) => format!("All {sent} {what} from {node} to {to} were answered."),
            (Delivery::None, sent) => format!("None of {sent} {what} from {node} to {to} was answered."),
            (Delivery::Some, sent) => {
                format!("{}% of {sent} {what} from {node} to {to} were lost.", self.loss_percent())
            }
        };
        let values: &[&str] = match self.delivery {
            Delivery::TooBig => &["mtu", "error"],
            _ => &["loss_percent", "refused", "received", "error"],
        };
        self.fact.shows(values, statement)
    }
}

pub async fn probe(scene: &mut Scene<'_>, shot: Shot, reason: &str) -> Option<Probe> {
    probe_all(scene, vec![shot], reason).await.pop().flatten()
}

/// One result for each shot, absent where the node cannot send it.
pub async fn probe_all(scene: &mut Scene<'_>, shots: Vec<Shot>, reason: &str) -> Vec<Option<Probe>> {
    let asks = shots.iter().map(|shot| shot.ask(scene)).collect();
    let mut probes = Vec::new();
    for (shot, reading) in shots.into_iter().zip(scene.ask_all(asks, reason).await) {
        let mut probe = shot.result(&reading);
        let partial = probe.as_ref().filter(|probe| probe.delivery == Delivery::Some);
        let lost = partial.and_then(|probe| Some(probe.sent().saturating_sub(probe.fact.integer("received")?)));
        // The first packet often dies waiting for ARP.
        if lost.is_some_and(|lost| lost < i64::from(scene.settings.lost_packets)) {
            let again = scene.ask(shot.ask(scene).afresh(), "to see whether one lost packet was chance").await;
            probe = shot.result(&again).or(probe);
        }
        probes.push(probe);
    }
    probes
}
