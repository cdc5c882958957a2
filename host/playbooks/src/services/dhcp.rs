//! The procedure for DHCP. It takes no lease: it reads what would be offered, and follows the packets in the model.

use std::net::IpAddr;

use linesman_core::FaultKind;
use linesman_core::symptom::{Complaint, Place};

use super::offer::{Offer, bounds, configuration, offers_on, pools_in};
use super::options::{Wrong, flaws, gateway_of, is_held};
use super::segment::{Client, Segment, client_at, segment_of, segments_at};
use super::{blame, known_nodes, node_at, of_kind};
use crate::cause::{Cause, doubted, rivals};
use crate::explain::examine_lone_interface;
use crate::flow::Trace;
use crate::scene::{Scene, distinct};

/// What was found on one segment.
#[derive(Default)]
struct Findings {
    trace: Trace,
    /// Whether anything is set up to serve it.
    is_served: bool,
    /// Whether the client holds a wrong gateway or mask that a cause accounts for.
    misleads_client: bool,
}

pub async fn examine(scene: &mut Scene<'_>, at: Option<&Place>) -> Trace {
    let mut segments = match at.and_then(|place| node_at(scene, place)) {
        Some(node) => served_by(scene, &node).await,
        None => Vec::new(),
    };
    let client = match at.filter(|_| segments.is_empty()) {
        Some(place) => client_at(scene, place).await,
        None => None,
    };
    if let Some(client) = &client {
        let causes = examine_lone_interface(scene, &client.side).await;
        if !causes.is_empty() {
            return Trace { causes, symptom: Vec::from_iter(client.shown.clone()), failing: true, probed: true };
        }
        segments.extend(segment_of(scene, client).await);
    }
    let is_placed = !segments.is_empty() || (client.is_none() && at.is_some());
    if segments.is_empty() {
        segments = segments_at(scene, at.filter(|_| client.is_none()));
    }
    if let Some(Client { side, .. }) = client.as_ref().filter(|_| !is_placed) {
        let remedy = "Name its subnet, or add its cable to links.csv.".to_owned();
        scene.gap(Some(&side.node), format!("Could not tell which segment {side} is on."), Some(remedy));
    }
    let (mut trace, is_one) = (Trace::default(), is_placed && segments.len() == 1);
    for segment in &segments {
        let found = examine_segment(scene, segment, client.as_ref().filter(|_| is_placed)).await;
        // Of many subnets, those with no DHCP at all have fixed addresses.
        if found.is_served || is_one {
            trace.causes.extend(found.trace.causes);
            trace.symptom.extend(found.trace.symptom);
            trace.probed |= found.trace.probed;
        }
    }
    trace.symptom.splice(0..0, client.as_ref().and_then(|client| client.shown.clone()));
    trace.failing = client.as_ref().is_some_and(|client| client.port.is_none());
    if client.is_some() && !is_placed {
        trace.causes = doubted(trace.causes);
    }
    if trace.causes.is_empty() {
        admit_untried(scene, client.as_ref(), trace.probed);
    }
    trace
}

/// The faults of DHCP that account for a failure of this host's traffic. Reads nothing of a host with a fixed address.
pub async fn behind_failure(scene: &mut Scene<'_>, place: &Place) -> Vec<Cause> {
    let Some(node) = node_at(scene, place).filter(|node| !scene.map.silent.contains(node)) else { return Vec::new() };
    let is_leased =
        scene.read(&node, "addresses", "to see its addresses").await.facts().iter().any(|it| it.flag("leased"));
    if !is_leased && scene.map.ports_of(&node).any(|port| port.is_routable()) {
        return Vec::new();
    }
    let Some(client) = client_at(scene, place).await else { return Vec::new() };
    if !examine_lone_interface(scene, &client.side).await.is_empty() {
        return Vec::new();
    }
    let Some(segment) = segment_of(scene, &client).await else { return Vec::new() };
    let found = examine_segment(scene, &segment, Some(&client)).await;
    let accounts = found.is_served && (client.port.is_none() || found.misleads_client);
    if accounts { found.trace.causes } else { Vec::new() }
}

/// The segments for which a host holds pools. A router stands for all of its own.
async fn served_by(scene: &mut Scene<'_>, node: &str) -> Vec<Segment> {
    let pools = of_kind(&configuration(scene, node).await, "dhcp_pool");
    let homes = pools.iter().filter_map(bounds).filter_map(|(first, _)| Segment::around(scene, first));
    let mut subnets = Vec::from_iter(homes.map(|segment| segment.subnet));
    if !subnets.is_empty() {
        subnets.extend(segments_at(scene, Some(&Place::Node(node.to_owned()))).iter().map(|it| it.subnet));
    }
    distinct(subnets).into_iter().map(|subnet| Segment::of(scene, subnet)).collect()
}

async fn examine_segment(scene: &mut Scene<'_>, segment: &Segment, client: Option<&Client>) -> Findings {
    let offers = offers_on(scene, segment).await;
    let nodes = known_nodes(scene);
    let everywhere = scene.read_all(&nodes, "dhcp", "to find the servers that have a pool for the subnet").await;
    let pools = Vec::from_iter(everywhere.iter().flat_map(|it| pools_in(it, segment.subnet)));
    let has_none = client.is_some_and(|client| client.port.is_none());
    scene.looked_at(format!("the DHCP servers, relays, pools and options for {}", segment.subnet));
    if offers.is_empty() {
        let causes = blame::unserved(scene, segment, &pools).await;
        let is_served = !pools.is_empty() || causes.iter().any(|cause| !cause.grounds.doubted);
        let causes = causes.into_iter().map(|cause| cause.measured_if(has_none)).collect();
        return Findings { trace: Trace { causes, ..Trace::default() }, is_served, ..Findings::default() };
    }

    let mut found = Findings { is_served: true, ..Findings::default() };
    let (mut obstacles, mut sound, mut flawed) = (Vec::new(), Vec::new(), Vec::new());
    for offer in &offers {
        let causes = blame::obstacles(scene, segment, offer, &pools, client).await;
        // A mask that does not fit the segment may be the very reason that nothing is offered.
        let flaws = flaws(scene, segment, offer).await;
        match (causes.is_empty(), flaws.is_empty()) {
            (true, true) => sound.push(offer),
            (true, false) => flawed.push((offer, flaws)),
            (false, _) => obstacles.extend(causes),
        }
    }
    let rightful = sound.iter().find(|offer| !offer.pools.is_empty());
    for (offer, flaws) in flawed {
        for flaw in flaws {
            let mut is_felt = false;
            if let Some(client) = client {
                is_felt = is_held(scene, client, flaw.given).await;
            }
            found.misleads_client |= is_felt && !matches!(flaw.given, Wrong::Resolver(_));
            let cause = match rightful.filter(|it| it.server_node() != offer.server_node()) {
                Some(rightful) => blame::as_rogue(flaw.cause, rightful),
                None => flaw.cause,
            };
            found.trace.causes.push(cause.measured_if(is_felt || has_none));
        }
    }
    if found.trace.causes.is_empty() && sound.is_empty() {
        found.trace.causes = obstacles.into_iter().map(|cause| cause.measured_if(has_none)).collect();
    } else {
        scene.asides.append(&mut obstacles);
    }
    if let Some((offer, client)) = rightful.zip(client).filter(|_| found.trace.causes.is_empty()) {
        found.trace.causes.extend(disobedience(scene, &sound, client).await);
        found.trace.probed = offer.server.is_some();
    }
    for offer in sound {
        let said = format!("{} has a pool for {}.", offer.server_node().unwrap_or_default(), segment.subnet);
        found.trace.symptom.extend(offer.pools.first().and_then(|pool| pool.shows(&["first", "prefix"], said)));
        found.trace.probed |= !offer.pools.is_empty();
    }
    found.trace.causes = rivals(found.trace.causes);
    found
}

/// A client whose lease is not what any known server would give it.
async fn disobedience(scene: &mut Scene<'_>, offers: &[&Offer], client: &Client) -> Option<Cause> {
    let (node, port) = (&client.side.node, client.port.as_ref().filter(|_| client.is_leased)?);
    let route = gateway_of(scene, node).await?;
    let gateway = route.address("next_hop")?;
    let gives = |offer: &&Offer| offer.option("gateway").is_none_or(|given| given.addresses.contains(&gateway));
    let is_router = |address: IpAddr| scene.map.owners(address).iter().any(|it| scene.map.joins_subnets(&it.node));
    if offers.iter().any(gives) || is_router(gateway) {
        return None;
    }
    let (kind, why) = match offers.iter().any(|offer| offer.holds(port.address())) {
        true => (FaultKind::WrongGateway, "It was set by hand, or the lease is older than the server's options"),
        false => (FaultKind::DhcpRogueServer, "Its address is in no known pool, so another server may have answered"),
    };
    let summary = format!("{node} has the gateway {gateway}, which no known DHCP server hands out. {why}.");
    let cause = Cause::new(node, kind, summary, format!("On {node}, see which server gave the lease, and renew it."));
    Some(cause.shown_by(route.shows(&["next_hop"], format!("{node} has the gateway {gateway}."))).doubted_if(true))
}

fn admit_untried(scene: &mut Scene<'_>, client: Option<&Client>, is_sound: bool) {
    let remedy = Some("Renew the lease on a client, and capture UDP ports 67 and 68 on its gateway.".to_owned());
    let untried = "Linesman takes no lease, so the answer rests on the devices' settings and tables.".to_owned();
    match client {
        _ if !is_sound => scene.gap(None, "No DHCP server was found that could be judged.".to_owned(), remedy),
        Some(client) if client.is_leased => scene.caveat(None, untried, remedy),
        Some(Client { side, .. }) => {
            let summary = format!("DHCP is set up for its segment, and {side} holds no lease. Its client may not run.");
            scene.gap(Some(&side.node), summary, remedy);
        }
        None if scene.symptom.complaint == Complaint::None => scene.caveat(None, untried, remedy),
        None => scene.gap(None, format!("Nothing wrong was found with DHCP. {untried}"), remedy),
    }
}
