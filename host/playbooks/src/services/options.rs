//! Whether the gateway, mask and resolver that an offer holds would serve a client.

use std::net::IpAddr;

use ipnet::IpNet;
use linesman_core::FaultKind;

use super::offer::{Offer, bounds};
use super::segment::{Client, Segment};
use super::server::{Standing, standing, vacancy};
use crate::Observation;
use crate::cause::Cause;
use crate::reading::Fact;
use crate::scene::Scene;

pub struct Flaw {
    pub cause: Cause,
    pub given: Wrong,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wrong {
    /// Absent if none is handed out.
    Gateway(Option<IpAddr>),
    Length(u8),
    Resolver(IpAddr),
}

pub async fn flaws(scene: &mut Scene<'_>, segment: &Segment, offer: &Offer) -> Vec<Flaw> {
    let (Some(server), subnet) = (offer.server_node(), segment.subnet) else { return Vec::new() };
    let flaw = |given, row: &Fact, what: String, why: String, shown: Option<Observation>| {
        let hands = format!("DHCP on {server} gives the clients on {subnet} {what}");
        let next = format!("Correct that option on {server}, and have the clients renew their leases.");
        let cause = Cause::new(server, FaultKind::DhcpWrongOption, format!("{hands}, {why}."), next);
        Flaw {
            given,
            cause: cause.shown_by(row.shows(&["addresses", "length", "first"], format!("{hands}."))).shown_by(shown),
        }
    };
    let (mut flaws, real) = (Vec::new(), segment.gateways(scene).into_iter().next());
    if let Some((given, real)) = offer.option("gateway").zip(real.as_ref()) {
        let first = given.addresses.first().copied();
        let is_wrong = match first {
            None => true,
            Some(address) if !subnet.contains(&address) => true,
            Some(address) => match scene.map.owners(address).first() {
                Some(owner) => !scene.map.joins_subnets(&owner.node),
                None => vacancy(scene, address).await.is_some(),
            },
        };
        let what = first.map_or("no gateway".to_owned(), |address| format!("the gateway {address}"));
        let why = format!("and their router is {} at {}", real.node, real.address());
        flaws.extend(is_wrong.then(|| flaw(Wrong::Gateway(first), &given.row, what, why, real.observed())));
    }
    let sample = offer.pools.first().and_then(bounds).map(|(first, _)| first).filter(|it| subnet.contains(it));
    if let (Some((length, row)), Some(sample), Some(real)) = (offer.length(), sample, &real)
        && let Ok(believed) = IpNet::new(sample, length)
        && length != subnet.prefix_len()
    {
        let is_swallowed = |it: IpAddr| believed.contains(&it) && !subnet.contains(&it);
        let swallowed = scene.map.ports.iter().find(|port| port.is_routable() && is_swallowed(port.address()));
        let harm = match swallowed {
            _ if !believed.contains(&real.address()) => Some("which leaves their gateway out".to_owned()),
            Some(port) => Some(format!("so they take {} to be attached", port.subnet())),
            None => None,
        };
        let why = harm.clone().unwrap_or("which their gateway does not have".to_owned());
        let found = flaw(Wrong::Length(length), &row, format!("the prefix length {length}"), why, real.observed());
        if harm.is_some() { flaws.push(found) } else { scene.asides.push(found.cause) }
    }
    if let Some(given) = offer.option("resolver")
        && let Some(&first) = given.addresses.first()
        && let Standing::Stranger(shown) = standing(scene, first).await
    {
        let (what, why) = (format!("the resolver {first}"), "where no name server is".to_owned());
        let mut found = flaw(Wrong::Resolver(first), &given.row, what, why, shown);
        // A server that is down and cannot be read looks the same.
        found.cause.grounds.doubted = true;
        flaws.push(found);
    }
    flaws
}

/// Whether the client has taken the wrong setting.
pub async fn is_held(scene: &mut Scene<'_>, client: &Client, wrong: Wrong) -> bool {
    let node = &client.side.node;
    match wrong {
        _ if !client.is_leased => false,
        Wrong::Length(length) => client.port.as_ref().is_some_and(|port| port.net.prefix_len() == length),
        Wrong::Gateway(given) => {
            let gateway = gateway_of(scene, node).await.and_then(|route| route.address("next_hop"));
            // A host refuses a gateway that is not on its subnet.
            gateway.is_none() || gateway == given
        }
        Wrong::Resolver(given) => {
            let resolvers = scene.read(node, "resolvers", "to see which resolvers it asks").await.facts();
            resolvers.iter().any(|row| row.kind == "resolver" && row.address("address") == Some(given))
        }
    }
}

pub async fn gateway_of(scene: &mut Scene<'_>, node: &str) -> Option<Fact> {
    scene.read(node, "routes", "to see its gateway").await.find("prefix", "0.0.0.0/0")
}
