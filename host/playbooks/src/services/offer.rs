//! The ways in which a segment's clients may be offered an address, and what each offer holds.

use std::net::IpAddr;

use ipnet::IpNet;

use super::segment::Segment;
use super::{addresses_in, of_kind};
use crate::map::{Port, find_home};
use crate::reading::{Fact, Reading};
use crate::scene::{Scene, distinct};

/// A server on the segment, or a relay there and the server behind it.
#[derive(Debug, Clone)]
pub struct Offer {
    /// The interface that hears the broadcast.
    pub port: Port,
    /// The relay's setting, and the address that it relays to.
    pub relay: Option<(Fact, IpAddr)>,
    /// The server's configuration. Absent if no node has the address that is relayed to.
    pub server: Option<Reading>,
    pub pools: Vec<Fact>,
}

/// What an offer says of one option, and the row that says it.
pub struct Given {
    pub addresses: Vec<IpAddr>,
    pub row: Fact,
}

pub async fn configuration(scene: &mut Scene<'_>, node: &str) -> Reading {
    scene.read(node, "dhcp", "to see whether it serves or relays DHCP").await
}

/// The first and last address of a pool or an exclusion.
pub fn bounds(row: &Fact) -> Option<(IpAddr, IpAddr)> {
    match (row.address("first"), row.prefix("prefix")) {
        (Some(first), _) => Some((first, row.address("last").unwrap_or(first))),
        (None, Some(prefix)) => Some((prefix.hosts().next()?, prefix.hosts().next_back()?)),
        _ => None,
    }
}

pub fn pools_in(configuration: &Reading, subnet: IpNet) -> Vec<Fact> {
    let is_inside = |pool: &Fact| bounds(pool).is_some_and(|(first, _)| subnet.contains(&first));
    of_kind(configuration, "dhcp_pool").into_iter().filter(is_inside).collect()
}

pub async fn offers_on(scene: &mut Scene<'_>, segment: &Segment) -> Vec<Offer> {
    let nodes = distinct(segment.ports.iter().map(|port| port.node.clone()));
    scene.read_all(&nodes, "dhcp", "to see whether it serves or relays DHCP").await;
    let mut offers: Vec<Offer> = Vec::new();
    for side in distinct(segment.ports.iter().map(Port::side)) {
        let own = configuration(scene, &side.node).await;
        // A server offers from every subnet of the interface, whether or not a gateway has that subnet.
        let ports = Vec::from_iter(scene.map.ports_of(&side.node).filter(|it| it.side() == side).cloned());
        for port in ports.into_iter().filter(|port| port.address().is_ipv4()) {
            let pools = pools_in(&own, port.subnet());
            if !pools.is_empty() && !offers.iter().any(|offer| offer.pools == pools) {
                offers.push(Offer { port: port.clone(), relay: None, server: Some(own.clone()), pools });
            }
            let is_here = |relay: &Fact| {
                relay.address("address") == Some(port.address())
                    || (relay.text("interface").is_some_and(|name| side.is_at_port(name))
                        && segment.subnet.contains(&port.address()))
            };
            for relay in of_kind(&own, "dhcp_relay").into_iter().filter(is_here) {
                let Some(target) = relay.address("server") else { continue };
                find_home(scene, target).await;
                let server = match scene.map.owners(target).first().map(|port| port.node.clone()) {
                    Some(node) => Some(configuration(scene, &node).await),
                    None => None,
                };
                let pools = server.iter().flat_map(|server| pools_in(server, segment.subnet)).collect();
                offers.push(Offer { port: port.clone(), relay: Some((relay, target)), server, pools });
            }
        }
    }
    offers
}

impl Offer {
    pub fn server_node(&self) -> Option<&str> {
        self.server.as_ref().map(|server| server.node.as_str())
    }

    pub fn holds(&self, address: IpAddr) -> bool {
        self.pools.iter().filter_map(bounds).any(|(first, last)| (first..=last).contains(&address))
    }

    /// `gateway`, `resolver` or `mask`. A pool's own option comes before a general one, and that before an implied one.
    pub fn option(&self, name: &str) -> Option<Given> {
        let (server, pool) = (self.server.as_ref()?, self.pools.first()?);
        let mut options = of_kind(server, "dhcp_option");
        options.retain(|option| option.is("name", name));
        let is_own = |tag: &str| pool.is("name", tag) || (self.relay.is_none() && tag == self.port.interface);
        let own = options.iter().rfind(|option| option.text("pool").is_some_and(is_own));
        let itself = self.relay.as_ref().map_or(self.port.address(), |(_, target)| *target);
        match own.or(options.iter().rfind(|option| option.text("pool").is_none())) {
            Some(row) => {
                let addresses = addresses_in(row).into_iter().map(|it| if it.is_unspecified() { itself } else { it });
                Some(Given { addresses: addresses.collect(), row: row.clone() })
            }
            None if !pool.flag("implies_options") || !super::server::is_whole(server) => None,
            None if name == "gateway" => Some(Given { addresses: vec![self.port.address()], row: pool.clone() }),
            None if name == "resolver" => Some(Given { addresses: vec![itself], row: pool.clone() }),
            None => None,
        }
    }

    /// The prefix length that clients are given, and the row that says so.
    pub fn length(&self) -> Option<(u8, Fact)> {
        let pool = self.pools.first()?;
        let masked = self
            .option("mask")
            .and_then(|given| Some((ipnet::ip_mask_to_prefix(*given.addresses.first()?).ok()?, given.row)));
        let own = pool.number("length").or(pool.prefix("prefix").map(|prefix| prefix.prefix_len()));
        masked.or(Some((own.unwrap_or(self.port.net.prefix_len()), pool.clone())))
    }
}
