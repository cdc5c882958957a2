//! The traffic that a network is meant to carry.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::network::{Lan, nth};
use super::{Family, Kind, Network};
use crate::draw::Draw;

pub(super) const SERVICE_PORTS: &[u16] = &[22, 25, 80, 443, 445, 636, 1433, 3306, 3389, 5432, 8080, 8443, 9100];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Flow {
    pub(crate) source: usize,
    pub(crate) destination: usize,
    /// The source's address, and what source NAT makes of it.
    pub(crate) from: IpAddr,
    pub(super) seen_from: IpAddr,
    /// Where the source sends it, and what destination NAT makes of that.
    pub(crate) to: Target,
    pub(super) delivered_to: Target,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Target {
    pub address: IpAddr,
    /// A TCP port. Absent for ping.
    pub port: Option<u16>,
}

/// What real traffic showed of a flow.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Health {
    Works,
    Down,
    Partial,
    LargePacketsLost,
    Slow,
}

impl Health {
    pub fn is_broken(self) -> bool {
        self != Self::Works
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Works => "works",
            Self::Down => "is down",
            Self::Slow => "is slow",
            Self::Partial => "fails in part",
            Self::LargePacketsLost => "loses large packets",
        }
    }
}

impl Flow {
    pub(super) fn family(&self) -> Family {
        Family::of(self.from)
    }

    pub(super) fn is_redirected(&self) -> bool {
        self.to != self.delivered_to
    }

    pub fn describe(&self, network: &Network) -> String {
        let [source, destination] = [self.source, self.destination].map(|node| &network.nodes[node].name);
        let service = self.to.port.map_or("ping".to_owned(), |port| format!("tcp/{port}"));
        format!("{service} from {source} ({}) to {destination} ({})", self.from, self.to.address)
    }
}

pub(super) fn intend(network: &mut Network, draw: &mut Draw) {
    for host in network.nodes.iter_mut().filter(|node| node.kind == Kind::Host) {
        let first = draw.index(SERVICE_PORTS.len());
        host.listens = SERVICE_PORTS.iter().cycle().skip(first).step_by(5).take(1 + draw.index(2)).copied().collect();
        host.drops_ping = draw.chance(15);
    }
    let lans = network.lans.clone();
    let first = draw.index(lans.len());
    for turn in 0..lans.len().max(2 + draw.index(2)) {
        let from = (first + turn) % lans.len();
        let to = (from + 1 + draw.index(lans.len() - 1)) % lans.len();
        let family = if turn == 0 { Family::V4 } else { *draw.pick(&network.families()) };
        let family = if turn == 1 { network.families().pop().unwrap_or(family) } else { family };
        let Some(flow) = connection(network, [&lans[from], &lans[to]], family, draw) else { continue };
        // A ping keeps to one of several equal paths, so none is intended without a connection that tries them all.
        let answers = !flow.is_redirected() && !network.nodes[flow.destination].drops_ping;
        let echo = Target { port: None, ..flow.to };
        let ping = (answers && draw.chance(70)).then(|| Flow { to: echo, delivered_to: echo, ..flow.clone() });
        for flow in [flow].into_iter().chain(ping) {
            if !network.flows.contains(&flow) {
                network.flows.push(flow);
            }
        }
    }
}

fn connection(network: &Network, [from, to]: [&Lan; 2], family: Family, draw: &mut Draw) -> Option<Flow> {
    let (source, destination) = (*draw.pick(&from.hosts), *draw.pick(&to.hosts));
    let (own, server) = (network.nodes[source].address(family)?, &network.nodes[destination]);
    let port = *draw.pick(&server.listens);
    let delivered_to = Target { address: server.address(family)?, port: Some(port) };
    let published = to.nat_of(family).map(|nat| Target {
        address: nth(nat.pool, 2 + destination as u32).addr(),
        port: Some(if destination % 2 == 0 { port } else { port + 10000 }),
    });
    let seen_from = from.nat_of(family).map_or(own, |nat| nat.source);
    Some(Flow { source, destination, from: own, seen_from, to: published.unwrap_or(delivered_to), delivered_to })
}
