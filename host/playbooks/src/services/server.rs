//! Whether a node's DHCP or name server is there for a packet.

use std::net::IpAddr;

use super::of_kind;
use crate::Observation;
use crate::measure::{Delivery, Pace, Shot, probe};
use crate::reading::{Fact, Reading};
use crate::scene::Scene;

pub const DHCP_PORT: u16 = 67;
pub const DNS_PORT: u16 = 53;

pub enum Listening {
    Yes,
    No(Option<Observation>),
    Unknown,
}

/// What is at an address that somebody takes for a name server's.
pub enum Standing {
    /// It serves names, or is set up to.
    Server,
    /// Nothing there does, as this shows.
    Stranger(Option<Observation>),
    Unknown,
}

pub async fn listening(scene: &mut Scene<'_>, node: &str, port: u16) -> Listening {
    let sockets = scene.read(node, "sockets", "to see whether its server runs").await;
    let serves = |it: &Fact| it.is("protocol", "udp") && it.number("port") == Some(port) && it.is("state", "listen");
    let is_outward = |it: &Fact| it.address("address").is_none_or(|address| !address.is_loopback());
    match sockets.facts().iter().any(|it| serves(it) && is_outward(it)) {
        true => Listening::Yes,
        false if sockets.is_complete() => {
            Listening::No(sockets.lacks(port, format!("Nothing on {node} listens on UDP port {port}.")))
        }
        false => Listening::Unknown,
    }
}

pub fn settings(configuration: &Reading, name: &str) -> Vec<Fact> {
    of_kind(configuration, "service_setting").into_iter().filter(|row| row.is("name", name)).collect()
}

/// Whether what the configuration lacks is not configured.
pub fn is_whole(configuration: &Reading) -> bool {
    configuration.is_complete() && settings(configuration, "unread").is_empty()
}

/// The setting that keeps the server from answering on an interface with these addresses.
pub fn shut_out(configuration: &Reading, interface: &str, addresses: &[IpAddr], is_dhcp: bool) -> Option<Fact> {
    let names = |row: &Fact| {
        let fits = |it: &String| it.strip_suffix('*').map_or(it == interface, |start| interface.starts_with(start));
        row.list("value").iter().any(|it| fits(it) || it.parse().is_ok_and(|it| addresses.contains(&it)))
    };
    let mut excepted = settings(configuration, "except-interface");
    excepted.extend(settings(configuration, "no-dhcp-interface").into_iter().filter(|_| is_dhcp));
    let only = [settings(configuration, "only-interface"), settings(configuration, "only-address")].concat();
    let is_left_out = is_whole(configuration) && !only.iter().any(names);
    excepted.into_iter().find(names).or(only.into_iter().next().filter(|_| is_left_out))
}

pub fn serves_names(configuration: &Reading) -> bool {
    configuration.facts().iter().any(|row| row.kind != "service_setting")
}

pub async fn standing(scene: &mut Scene<'_>, address: IpAddr) -> Standing {
    let Some(node) = scene.map.owners(address).first().map(|port| port.node.clone()) else {
        return vacancy(scene, address).await.map_or(Standing::Unknown, |shown| Standing::Stranger(Some(shown)));
    };
    let Listening::No(shown) = listening(scene, &node, DNS_PORT).await else { return Standing::Server };
    let configuration = scene.read(&node, "dns", "to see whether it is meant to serve names").await;
    if serves_names(&configuration) { Standing::Server } else { Standing::Stranger(shown) }
}

/// What shows that nobody has an address on one of the inventory's subnets. A host may ignore pings, but not ARP.
pub async fn vacancy(scene: &mut Scene<'_>, address: IpAddr) -> Option<Observation> {
    let gateway = scene.map.gateways(address).first()?.node.clone();
    if !scene.map.owners(address).is_empty() {
        return None;
    }
    let shot = Shot { pace: Pace::Few, ..Shot::ping(&gateway, None, address) };
    let answer = probe(scene, shot, "to see whether anything has the address").await?;
    let ask = crate::scene::Ask::new(&gateway, linesman_core::Operation::new("arp")).afresh();
    let entry = scene.ask(ask, "to see whether the address answered ARP").await.find("address", &address.to_string());
    let is_vacant = answer.delivery == Delivery::None && entry.is_none_or(|entry| entry.is("state", "incomplete"));
    answer.observed().filter(|_| is_vacant)
}
