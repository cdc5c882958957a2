//! DHCP and DNS: as the subject of a question, and as what a flow depends on before its first packet.

mod blame;
mod carriage;
mod dhcp;
mod dns;
mod lookup;
mod named;
mod offer;
mod options;
mod segment;
mod server;

use std::ops::ControlFlow;

use linesman_core::symptom::{Place, Service, Subject};

use self::named::Named;
use crate::flow::Trace;
use crate::scene::Scene;

/// Examines a service that is the subject, or else gives a flow's named ends their addresses.
/// Breaks off with the answer if there is no flow left to follow.
pub async fn begin(scene: &mut Scene<'_>) -> ControlFlow<Trace, Option<Named>> {
    match scene.symptom.subject.clone() {
        Subject::Service { service: Service::Dhcp, at, .. } => {
            ControlFlow::Break(dhcp::examine(scene, at.as_ref()).await)
        }
        Subject::Service { service: Service::Dns, at, name } => {
            ControlFlow::Break(named::examine_name(scene, at.as_ref(), name).await)
        }
        Subject::Flow(flow) if flow.from.iter().chain(&flow.to).any(|end| matches!(end, Place::Name(_))) => {
            named::address_ends(scene, flow).await
        }
        _ => ControlFlow::Continue(None),
    }
}

/// Traffic that fails on its source may fail by what DHCP told it, and at its destination by what the DNS did.
pub async fn trace_back(scene: &mut Scene<'_>, named: Option<Named>, trace: &mut Trace) {
    if let Some(named) = named {
        named::weigh(scene, named, trace).await;
    }
    let client = match &scene.symptom.subject {
        Subject::Flow(flow) => flow.from.clone(),
        Subject::Service { service: Service::Dns, at, .. } => at.clone(),
        _ => None,
    };
    if let Some(client) = client.filter(|_| trace.failing || !trace.causes.is_empty()) {
        let causes = dhcp::behind_failure(scene, &client).await;
        if !causes.is_empty() {
            trace.causes = causes;
        }
    }
    // Where no client could be looked at, the settings themselves are the symptom.
    if trace.symptom.is_empty() && matches!(scene.symptom.subject, Subject::Service { .. }) {
        trace.symptom.extend(trace.causes.iter().flat_map(|cause| cause.evidence.clone()));
    }
}

/// The node that a place names, or that has its address.
fn node_at(scene: &Scene<'_>, place: &Place) -> Option<String> {
    let owner = || Some(scene.map.owners(place.address()?).first()?.node.clone());
    place.node().map(str::to_owned).or_else(owner)
}

/// The nodes that have answered so far, any of which may run a server.
fn known_nodes(scene: &Scene<'_>) -> Vec<String> {
    let answering = scene.map.surveyed.iter().filter(|node| !scene.map.silent.contains(*node));
    answering.take(scene.settings.survey_nodes).cloned().collect()
}

fn of_kind(reading: &crate::reading::Reading, kind: &str) -> Vec<crate::reading::Fact> {
    reading.facts().into_iter().filter(|row| row.kind == kind).collect()
}

fn addresses_in(row: &crate::reading::Fact) -> Vec<std::net::IpAddr> {
    row.list("addresses").iter().filter_map(|address| address.parse().ok()).collect()
}
