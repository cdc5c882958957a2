//! Why a segment's clients are offered no address.

use std::net::IpAddr;

use linesman_core::FaultKind::{self, DhcpNoRelay, DhcpNoServer, DhcpPoolEmpty};

use super::carriage::{broadcast, exchange};
use super::of_kind;
use super::offer::{Offer, bounds, configuration};
use super::segment::{Client, Segment};
use super::server::{DHCP_PORT, Listening, is_whole, listening, settings, shut_out, vacancy};
use crate::Observation;
use crate::cause::Cause;
use crate::map::Port;
use crate::reading::{Fact, Reading};
use crate::scene::{Scene, distinct};

fn pool_shown(pool: &Fact, segment: &Segment) -> Option<Observation> {
    pool.shows(&["first", "prefix"], format!("{} has a pool for {}.", pool.node, segment.subnet))
}

fn admit_unread(scene: &mut Scene<'_>, node: &str) {
    let summary = format!("Could not read how DHCP is set up on {node}.");
    scene.gap(Some(node), summary, Some(format!("Read the DHCP configuration of {node} by hand.")));
}

/// Nothing on the segment has a pool or a relay for it. `pools` are those that other nodes have for it.
pub async fn unserved(scene: &mut Scene<'_>, segment: &Segment, pools: &[Fact]) -> Vec<Cause> {
    let (subnet, gateways, mut causes) = (segment.subnet, segment.gateways(scene), Vec::new());
    for port in &segment.ports {
        let (node, own) = (&port.node, configuration(scene, &port.node).await);
        let is_gateway = gateways.iter().any(|it| it.node == *node);
        let is_set_up = !own.facts().is_empty();
        let runs = matches!(listening(scene, node, DHCP_PORT).await, Listening::Yes);
        if (runs && !is_set_up) || (!is_whole(&own) && (is_gateway || runs)) {
            admit_unread(scene, node);
            return Vec::new();
        }
        let has_others = !of_kind(&own, "dhcp_pool").is_empty();
        let cause = match pools.first() {
            Some(pool) if is_gateway => {
                let summary =
                    format!("{} does not relay DHCP to {}, which has the pool for {subnet}.", port.side(), pool.node);
                let next = format!("Relay DHCP on {} to {}.", port.side(), pool.node);
                Cause::new(node, DhcpNoRelay, summary, next).shown_by(pool_shown(pool, segment))
            }
            None if is_gateway || has_others => {
                let summary =
                    format!("{} has no DHCP pool and no relay for {subnet}, and no other device has.", port.side());
                let next = format!("Give {subnet} a pool or a relay on {node}, if its hosts use DHCP.");
                // With no trace of DHCP there, the server may be outside the inventory.
                Cause::new(node, DhcpNoServer, summary, next).doubted_if(!is_set_up || !scene.map.is_whole())
            }
            _ => continue,
        };
        causes.push(cause.on(&port.interface).shown_by(port.observed()));
    }
    crate::cause::rivals(causes)
}

/// What keeps this offer from reaching a client. What cannot be judged becomes a gap.
pub async fn obstacles(
    scene: &mut Scene<'_>,
    segment: &Segment,
    offer: &Offer,
    pools: &[Fact],
    client: Option<&Client>,
) -> Vec<Cause> {
    let kind = if offer.relay.is_some() { DhcpNoRelay } else { DhcpNoServer };
    let own = configuration(scene, &offer.port.node).await;
    if let Some(cause) = deafness(scene, &own, &offer.port, kind).await {
        return vec![cause];
    }
    let mut carriages = vec![broadcast(scene, client, &offer.port).await];
    if let Some((relay, target)) = &offer.relay {
        if offer.pools.is_empty() {
            return Vec::from_iter(misdirection(scene, segment, offer, (relay, *target), pools).await);
        }
        let port = scene.map.owners(*target).first().map(|port| (*port).clone());
        let carriage = exchange(scene, &offer.port.node, [offer.port.address(), *target], DHCP_PORT).await;
        let entry = carriage.journey.exchanges.first().and_then(|it| it.request.steps.last()).map(|it| &it.at);
        let entry =
            entry.filter(|at| Some(at.node.as_str()) == offer.server_node()).and_then(|at| at.interface.clone());
        if let Some((server, mut port)) = offer.server.as_ref().zip(port) {
            port.interface = entry.unwrap_or(port.interface);
            if let Some(cause) = deafness(scene, server, &port, DhcpNoServer).await {
                return vec![cause];
            }
        }
        carriages.push(carriage);
    }
    let is_leased = client.is_some_and(|client| client.is_leased);
    scene.in_doubt |= !is_leased && carriages.iter().any(|carriage| carriage.is_unknown);
    match carriages.into_iter().find(|carriage| !carriage.causes.is_empty()) {
        Some(carriage) => carriage.causes,
        None => Vec::from_iter(refusal(scene, segment, offer, client).await),
    }
}

/// A server or relay that does not run, or is told to pass over the interface.
async fn deafness(scene: &mut Scene<'_>, own: &Reading, port: &Port, kind: FaultKind) -> Option<Cause> {
    let (node, what) = (&own.node, if kind == DhcpNoRelay { "relay" } else { "server" });
    let off = settings(own, "off").first().map(|row| row.shows(&["value"], format!("DHCP is turned off on {node}.")));
    if let Listening::No(shown) = off.map(Listening::No).unwrap_or(listening(scene, node, DHCP_PORT).await) {
        let row = own.facts().into_iter().find(|row| row.kind == "dhcp_pool" || row.kind == "dhcp_relay")?;
        let summary = format!("The DHCP {what} on {node} is set up, and does not run.");
        let cause = Cause::new(node, kind, summary, format!("Start the DHCP {what} on {node}, and read its log."));
        let set_up = row.shows(&["first", "server"], format!("{node} is set up as a DHCP {what}."));
        return Some(cause.shown_by(shown).shown_by(set_up));
    }
    let there = scene.map.ports_of(node).filter(|it| it.interface == port.interface).map(Port::address);
    let setting = shut_out(own, &port.interface, &Vec::from_iter(there), true)?;
    let summary = format!("The DHCP {what} on {node} is set not to answer on {}.", port.interface);
    let cause = Cause::new(node, kind, summary.clone(), format!("Let it answer on {}.", port.side()));
    Some(cause.on(&port.interface).shown_by(setting.shows(&["value"], summary)))
}

/// A relay whose server has no pool for the segment.
async fn misdirection(
    scene: &mut Scene<'_>,
    segment: &Segment,
    offer: &Offer,
    (relay, target): (&Fact, IpAddr),
    pools: &[Fact],
) -> Option<Cause> {
    let (side, subnet) = (offer.port.side(), segment.subnet);
    let relays = relay.shows(&["server"], format!("{side} relays DHCP to {target}."));
    let astray = |why: String| {
        let summary = format!("{side} relays DHCP to {target}, {why}.");
        let cause = Cause::new(&side.node, DhcpNoRelay, summary, format!("Correct the server's address on {side}."));
        cause.on(&side.interface).shown_by(relays.clone())
    };
    let elsewhere = pools.first().map(|pool| {
        astray(format!("and the pool for {subnet} is on {}", pool.node)).shown_by(pool_shown(pool, segment))
    });
    let Some(server) = &offer.server else {
        if let Some(shown) = vacancy(scene, target).await {
            let is_alone = elsewhere.is_none();
            let cause = elsewhere.unwrap_or_else(|| astray("where nothing answers".to_owned()));
            return Some(cause.shown_by(Some(shown)).doubted_if(is_alone));
        }
        let summary = format!("{side} relays DHCP to {target}, which is on no device that answered.");
        scene.gap(Some(&side.node), summary, Some(format!("Add the server at {target} to the inventory.")));
        return elsewhere.map(|cause| cause.doubted_if(true));
    };
    let (node, state) = (&server.node, listening(scene, &server.node, DHCP_PORT).await);
    if !is_whole(server) || (server.facts().is_empty() && !matches!(state, Listening::No(_))) {
        admit_unread(scene, node);
        return None;
    }
    if elsewhere.is_some() {
        return elsewhere;
    }
    let summary = format!("{side} relays DHCP to {node}, which has no pool for {subnet}.");
    let cause = Cause::new(node, DhcpNoServer, summary, format!("Give {subnet} a pool on {node}."));
    Some(cause.shown_by(relays).doubted_if(server.facts().is_empty()))
}

/// A server that hears the client, and has nothing for it.
async fn refusal(scene: &mut Scene<'_>, segment: &Segment, offer: &Offer, client: Option<&Client>) -> Option<Cause> {
    let (server, subnet) = (offer.server.as_ref()?, segment.subnet);
    let (node, mac) = (&server.node, client.and_then(|client| client.mac.as_deref()));
    let is_ignored = |row: &Fact| mac.is_some_and(|mac| row.word("value").eq_ignore_ascii_case(mac));
    if let Some(row) = settings(server, "ignored-client").into_iter().find(is_ignored) {
        let summary = format!("The DHCP server on {node} is set to ignore {}.", row.word("value"));
        let cause = Cause::new(node, DhcpNoServer, summary.clone(), format!("Remove that setting on {node}."));
        return Some(cause.shown_by(row.shows(&["value"], summary)));
    }
    let table = scene.read(node, "dhcp_leases", "to see how much of the pool is leased").await;
    if !table.is_complete() || !is_whole(server) {
        let summary = format!("Could not read all the leases and settings of DHCP on {node}.");
        scene.gap(Some(node), summary, Some(format!("Count the free addresses for {subnet} on {node}.")));
        return None;
    }
    let mut leases = table.facts();
    leases.retain(|lease| lease.address("address").is_some_and(|address| offer.holds(address)));
    let open = offer.pools.iter().filter(|pool| !pool.flag("reserved")).filter_map(bounds);
    let mut taken = Vec::from_iter(of_kind(server, "dhcp_exclusion").iter().filter_map(bounds));
    let own = scene.map.ports_of(node).map(Port::address).chain([offer.port.address()]);
    taken.extend(leases.iter().filter_map(|lease| lease.address("address")).chain(own).map(|it| (it, it)));
    let has_room = distinct(open).into_iter().any(|pool| has_room(pool, &mut taken));
    let holds_one =
        client.is_some_and(|it| it.is_leased) || leases.iter().any(|it| mac.is_some_and(|mac| it.is("mac", mac)));
    if has_room {
        return None;
    }
    let summary = format!("The pool for {subnet} on {node} has no free address, with {} leased.", leases.len());
    let next = format!("Widen the pool on {node}, or shorten its leases. Look for a client that takes many.");
    let last =
        leases.last().and_then(|it| it.shows(&["address"], format!("{node} has leased {}.", it.word("address"))));
    let cause = Cause::new(node, DhcpPoolEmpty, summary, next).shown_by(pool_shown(offer.pools.first()?, segment));
    // A pool that is only for reserved addresses is meant to have no others.
    let cause = cause.shown_by(last).doubted_if(offer.pools.iter().all(|pool| pool.flag("reserved")));
    if holds_one {
        scene.asides.push(cause);
        return None;
    }
    Some(cause)
}

/// Whether some address of the pool is in none of these spans.
fn has_room((first, last): (IpAddr, IpAddr), taken: &mut [(IpAddr, IpAddr)]) -> bool {
    let number =
        |address: IpAddr| if let IpAddr::V4(address) = address { u64::from(address.to_bits()) } else { u64::MAX };
    taken.sort_unstable();
    let mut free = number(first);
    for (start, end) in taken.iter().map(|(start, end)| (number(*start), number(*end))) {
        if (start..=end).contains(&free) {
            free = end.saturating_add(1);
        }
    }
    free <= number(last)
}

/// A server whose options are wrong, beside one whose options are right.
pub fn as_rogue(cause: Cause, rightful: &Offer) -> Cause {
    let (node, other) = (&cause.node, rightful.server_node().unwrap_or_default());
    Cause {
        kind: FaultKind::DhcpRogueServer,
        summary: format!(
            "{node} answers DHCP as well as {other}, and a client takes the first offer. {}",
            cause.summary
        ),
        next_step: format!("Stop the DHCP server on {node}, and have the clients renew their leases."),
        ..cause
    }
}
