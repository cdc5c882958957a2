//! Whether the network carries a service's packets, by the forwarding model.

use std::net::IpAddr;

use linesman_core::symptom::Protocol;

use super::segment::Client;
use super::server::DHCP_PORT;
use crate::cause::Cause;
use crate::explain::failures;
use crate::flow::{admit_unknown, packet_of};
use crate::journey::{Course, Exchange, Journey, follow, travel};
use crate::map::{Link, Port};
use crate::measure::{Pace, Shot, probe};
use crate::model::{Depth, Packet, Position, Why};
use crate::scene::Scene;

const CLIENT_PORT: u16 = 68;

/// What the model says of an exchange.
pub struct Carriage {
    pub causes: Vec<Cause>,
    pub journey: Journey,
    /// Whether some stage could not be judged.
    pub is_unknown: bool,
}

/// A request by UDP from a node's address to a server, and its answer.
pub async fn exchange(scene: &mut Scene<'_>, node: &str, [from, to]: [IpAddr; 2], port: u16) -> Carriage {
    // Neighbour tables show a failure only once somebody has asked.
    probe(scene, Shot { pace: Pace::Few, ..Shot::ping(node, None, to) }, "to see whether the server is there").await;
    let packet = packet_of(from, to, Some(Protocol::Udp), Some(port), None);
    let packet = Packet { source_port: (port == DHCP_PORT).then_some(port), ..packet };
    let course = Course::new(Position::sender(node), packet, Depth::All);
    let journey = travel(scene, &course).await;
    judged(scene, &course, journey).await
}

/// A client's broadcast, as far as the interface that should hear it.
pub async fn broadcast(scene: &mut Scene<'_>, client: Option<&Client>, port: &Port) -> Carriage {
    let (nobody, everybody) = (IpAddr::from([0; 4]), IpAddr::from([255; 4]));
    let packet = packet_of(nobody, everybody, Some(Protocol::Udp), Some(DHCP_PORT), None);
    let packet = Packet { source_port: Some(CLIENT_PORT), ..packet };
    let start = client.map_or(Position::entering(port), |client| Position::sender(&client.side.node));
    let link = Link { near: client.map_or(port.side(), |client| client.side.clone()), far: port.side() };
    let course = Course { link: Some(link), ..Course::new(start, packet, Depth::All) };
    let mut branches = follow(scene, &course).await;
    // It is not routed or resolved, and a client writes it to the wire past its own filters.
    branches.retain(|branch| {
        branch.drop().is_none_or(|drop| match drop.why {
            Why::Rule(..) => client.is_none_or(|client| client.side.node != drop.node),
            _ => drop.why.stage() == linesman_core::location::Stage::Port,
        })
    });
    let exchanges = branches.into_iter().map(|request| Exchange { request, reply: None, later: None });
    judged(scene, &course, Journey { exchanges: exchanges.collect() }).await
}

async fn judged(scene: &mut Scene<'_>, course: &Course, journey: Journey) -> Carriage {
    let causes = failures(scene, course, &journey).await;
    Carriage { causes, is_unknown: admit_unknown(scene, &journey), journey }
}
