//! Random packets, and whether `path` says of each what the kernel did with it.

use std::fmt;
use std::net::IpAddr;

use serde::Serialize;
use serde_json::{Value, json};

use super::flows::SERVICE_PORTS;
use super::layout::spare_prefix;
use super::network::{FULL_MTU, nth};
use super::{Family, Kind, Mutation, Network, Node};
use crate::draw::Draw;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Packet {
    #[serde(skip)]
    pub(crate) sender: usize,
    pub source: IpAddr,
    pub destination: IpAddr,
    pub protocol: &'static str,
    pub port: Option<u16>,
    /// The length of the whole IP packet, which may not be fragmented. Absent for a small one.
    pub size: Option<u32>,
}

/// What the kernel did with a packet.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    /// A node took it in, past its own filter, and the reply reached the sender.
    Answered,
    Delivered,
    /// A node asked for the destination on a subnet, and nothing answered.
    Unclaimed,
    Lost,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Agreement {
    Agrees,
    Unknown,
    Opposite,
}

#[derive(Debug, Clone, Serialize)]
pub struct Compared {
    #[serde(flatten)]
    pub packet: Packet,
    pub kernel: Fate,
    pub agreement: Agreement,
    /// How each branch of `path` ended.
    pub said: Vec<String>,
}

/// Packets between nodes of the inventory, without end.
pub(crate) fn draw<'a>(network: &'a Network, mutation: &'a Mutation) -> impl Iterator<Item = Packet> + 'a {
    let mut draw = Draw::new(network.seed ^ 0x7061_636b_6574);
    // Whether an echo request that the kernel takes in and then ignores has arrived is a matter of words.
    let ignores_echo = |node: &Node| {
        node.sysctls.iter().any(|(path, _)| path.ends_with("echo_ignore_all"))
            || (node.name == mutation.node && mutation.command.contains("echo_ignore_all"))
    };
    let is_clear = move |(packet, owner): &(Packet, Option<&Node>)| {
        packet.source != packet.destination && !(packet.protocol == "icmp" && owner.is_some_and(ignores_echo))
    };
    std::iter::repeat_with(move || one(network, &mut draw)).flatten().filter(is_clear).map(|(packet, _)| packet)
}

/// A packet, and the node whose own address it is sent to.
fn one<'a>(network: &'a Network, draw: &mut Draw) -> Option<(Packet, Option<&'a Node>)> {
    let inside = |kind: Kind, draw: &mut Draw| {
        let is_wanted = |&index: &usize| network.nodes[index].kind == kind && !network.nodes[index].is_outside;
        *draw.pick(&(0..network.nodes.len()).filter(is_wanted).collect::<Vec<_>>())
    };
    let (mut sender, family) = (inside(Kind::Host, draw), *draw.pick(&network.families()));
    let mut protocol = *draw.weighted(&[(5, "tcp"), (2, "udp"), (3, "icmp")]);
    let mut port = *draw.pick(SERVICE_PORTS);
    let lan = Some(draw.pick(&network.lans)).filter(|lan| !network.nodes[lan.hosts[0]].is_outside)?;
    let (destination, owner) = match draw.number(0..20) {
        0..5 => {
            let flow = draw.pick(&network.flows);
            sender = if draw.chance(70) { flow.source } else { sender };
            (protocol, port) = flow.to.port.map_or(("icmp", port), |port| ("tcp", port));
            (flow.to.address, Some(flow.destination))
        }
        5..12 => {
            let host = inside(Kind::Host, draw);
            port = if draw.chance(50) { *draw.pick(&network.nodes[host].listens) } else { port };
            (network.nodes[host].address(family)?, Some(host))
        }
        12..16 => {
            let index = inside(Kind::Router, draw);
            let router = &network.nodes[index];
            let addresses = if draw.chance(50) { &router.loopbacks } else { &draw.pick(&router.ports).addresses };
            (family.among(addresses)?.addr(), Some(index))
        }
        16 => (nth(lan.nat?.pool, draw.number(1..24)).addr(), None),
        17 | 18 => (nth(family.among(&lan.prefixes)?, draw.number(50..60)).addr(), None),
        _ => (nth(spare_prefix(family.among(&network.blocks)?, draw), 9).addr(), None),
    };
    let (node, owner) = (&network.nodes[sender], owner.map(|owner| &network.nodes[owner]));
    let packet = Packet {
        sender,
        source: node.address(Family::of(destination))?,
        destination,
        protocol,
        port: (protocol != "icmp").then_some(port),
        size: draw.chance(20).then(|| *draw.pick(&[FULL_MTU, FULL_MTU, 1400])),
    };
    (!node.is_outside && !owner.is_some_and(|owner| owner.is_outside)).then_some((packet, owner))
}

impl Packet {
    /// The plain question of `path`.
    pub(crate) fn question(&self) -> Value {
        let Self { source, destination, protocol, port, size, .. } = self;
        json!({
            "kind": "path", "source": source, "destination": destination, "vrf": null,
            "protocol": protocol, "port": port, "size": size,
        })
    }

    /// Judges the result of `path`. The way back counts where the reply is a small packet of the same protocol.
    pub(crate) fn compare(self, kernel: Fate, paths: &Value) -> Compared {
        let ends = |direction: &str| paths[direction]["ends"].as_array().cloned().unwrap_or_default();
        let (forward, reverse) = (ends("forward"), ends("reverse"));
        let mut agreement = judge(&forward, kernel);
        let has_arrived = matches!(kernel, Fate::Answered | Fate::Delivered);
        if agreement == Agreement::Agrees && has_arrived && self.protocol != "udp" && self.size.is_none() {
            agreement = judge(&reverse, if kernel == Fate::Answered { Fate::Delivered } else { Fate::Lost });
        }
        let text = |end: &Value, field: &str| end[field].as_str().unwrap_or_default().to_owned();
        let told = |way: &str, end: &Value| format!("{way} {}: {}", text(end, "outcome"), text(end, "summary"));
        let said = forward.iter().map(|end| told("forward", end)).chain(reverse.iter().map(|end| told("reverse", end)));
        let said = said.chain(forward.is_empty().then(|| text(paths, "summary"))).collect();
        Compared { packet: self, kernel, agreement, said }
    }
}

/// One packet takes one branch, so it is enough that one branch ends as the packet did.
fn judge(ends: &[Value], kernel: Fate) -> Agreement {
    let has_arrived = matches!(kernel, Fate::Answered | Fate::Delivered);
    let is_true = |end: &Value| match end["outcome"].as_str()? {
        "arrives" => Some(has_arrived),
        "attached" => Some(kernel != Fate::Lost),
        "filtered" | "no-route" | "discarded" | "loop" | "too-big" | "dropped" => Some(!has_arrived),
        _ => None,
    };
    let branches: Vec<Option<bool>> = ends.iter().map(is_true).collect();
    match [Some(true), Some(false), None].map(|it| branches.contains(&it)) {
        [true, true, _] | [true, false, false] => Agreement::Agrees,
        [false, true, false] => Agreement::Opposite,
        _ => Agreement::Unknown,
    }
}

/// As the arguments of `linesman path`, and what became of it.
impl fmt::Display for Compared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Packet { source, destination, protocol, port, size, .. } = &self.packet;
        write!(f, "path {source} {destination} --protocol {protocol}")?;
        port.iter().try_for_each(|port| write!(f, " --port {port}"))?;
        size.iter().try_for_each(|size| write!(f, " --size {size}"))?;
        let kernel = match self.kernel {
            Fate::Answered => "it arrived, and so did the reply",
            Fate::Delivered => "it arrived, and no reply was seen",
            Fate::Unclaimed => "it reached the subnet, where nothing has the address",
            Fate::Lost => "it did not arrive",
        };
        write!(f, ": {kernel}. Said: {}", self.said.join(" | "))
    }
}
