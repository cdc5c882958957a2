//! A route that is missing in one VRF. Addresses repeat between VRFs, so every read names the VRF, and a customer's
//! router is known by its cable before its address.

mod exchange;
mod peering;
mod twin;

use ipnet::IpNet;
use linesman_core::Operation;
use linesman_core::symptom::Place;

pub use self::exchange::{explain_in_vrf, explain_unjoined};
use self::peering::{examine_delivery, examine_entry, examine_peering, peerings};
pub use self::twin::{audit_twins, compare_vnis, with_twins};
use self::twin::{compare_targets, unmatched_targets};
use crate::Observation;
use crate::cause::Cause;
use crate::flow::Trace;

use crate::reading::{Fact, Reading};
use crate::scene::{Ask, Scene, distinct, listed};

/// A VRF, with its row on each router that has it.
struct Vrf {
    name: String,
    edges: Vec<Fact>,
}

/// What one table holds for a destination.
struct Lookup {
    reading: Reading,
    /// The longest match. A default route does not count.
    route: Option<Fact>,
}

/// The symptom's VRF, if some router has it.
async fn named_vrf(scene: &mut Scene<'_>, named: &[String]) -> Option<Vrf> {
    let written = scene.symptom.vrf.clone().filter(|name| !name.eq_ignore_ascii_case("default"))?;
    let nodes = distinct(named.iter().chain(&scene.map.surveyed).take(2 * scene.settings.survey_nodes).cloned());
    let nodes = scene.offering(&nodes, "vrfs").await;
    let readings = scene.read_all(&nodes, "vrfs", "to see whether it has the VRF").await;
    let rows: Vec<Fact> = readings.iter().flat_map(Reading::rows).collect();
    let name = rows.iter().map(|row| row.word("name")).find(|name| name.eq_ignore_ascii_case(&written))?;
    Some(Vrf { edges: rows.into_iter().filter(|row| row.is("name", &name)).collect(), name })
}

/// Such a flow is followed from its source, which gives it its VRF.
fn has_hosts_at_both_ends(scene: &Scene<'_>) -> bool {
    let is_host = |place: &Option<Place>| match place {
        Some(Place::Node(node) | Place::NodeAt(node, _)) => {
            !scene.map.joins_subnets(node) && !scene.map.silent.contains(node)
        }
        Some(Place::Address(address)) => {
            let is_attached =
                |port: &crate::map::Port| port.vrf != "default" && port.is_lan() && port.net.contains(address);
            scene.map.every_port().any(is_attached)
        }
        _ => false,
    };
    scene.symptom.flow().is_some_and(|flow| is_host(&flow.from) && is_host(&flow.to))
}

/// Absent unless the symptom names a VRF that some router has.
pub async fn examine(scene: &mut Scene<'_>, named: &[String]) -> Option<Trace> {
    if has_hosts_at_both_ends(scene) {
        return None;
    }
    let vrf = &named_vrf(scene, named).await?;
    let destination = |place: &Place| match place {
        Place::Prefix(prefix) => Some(*prefix),
        place => place.address().map(IpNet::from),
    };
    let destinations: Vec<IpNet> = scene.symptom.places().iter().filter_map(destination).collect();
    let edges: Vec<String> = vrf.edges.iter().map(|edge| edge.node.clone()).collect();
    let mut trace = Trace { probed: true, ..Trace::default() };
    for destination in destinations.iter().take(scene.settings.flows) {
        follow_route(scene, vrf, *destination, named, &mut trace).await;
    }
    if destinations.is_empty() {
        let asked: Vec<String> = edges.iter().filter(|edge| named.contains(edge)).cloned().collect();
        let asked = if asked.is_empty() { &edges } else { &asked };
        trace.causes = compare_targets(scene, &vrf.edges, asked);
        trace.causes.extend(compare_vnis(scene, &edges, asked, &|vni| vni.is("vrf", &vrf.name)).await);
        for edge in vrf.edges.iter().filter(|edge| asked.contains(&edge.node)) {
            trace.causes.extend(examine_core_sessions(scene, &edge.node).await);
            for peering in peerings(scene, edge).await {
                trace.causes.extend(examine_peering(scene, &peering).await.map(|cause| cause.doubted_if(true)));
            }
        }
    }
    scene.looked_at(format!("VRF {} on {}: its routes and settings, with no probe", vrf.name, listed(&edges)));
    // A router that could not be read may have the VRF too.
    scene.map.surveyed.clone().iter().for_each(|node| scene.admit_unread(node));
    Some(trace)
}

/// From where the route enters the VRF, through the targets, to the routers that the symptom is about.
async fn follow_route(scene: &mut Scene<'_>, vrf: &Vrf, destination: IpNet, named: &[String], trace: &mut Trace) {
    let (mut origin, mut asked, mut lookups) = (None, Vec::new(), Vec::new());
    for edge in &vrf.edges {
        let lookup = look_up(scene, &edge.node, Some(&vrf.name), destination).await;
        let peerings = peerings(scene, edge).await;
        let is_local = |route: &&Fact| {
            !route.is("protocol", "bgp") || peerings.iter().any(|it| it.peer.text("neighbor") == route.text("next_hop"))
        };
        origin = origin.or(lookup.route.as_ref().filter(is_local).map(|route| (edge, route.clone())));
        let customers = peerings.into_iter().filter(|it| it.customer.as_ref().is_some_and(|it| named.contains(it)));
        let customers: Vec<_> = customers.collect();
        asked.extend((named.contains(&edge.node) || !customers.is_empty()).then_some(&edge.node));
        lookups.push((edge, lookup, customers));
    }
    let held = lookups.iter().find_map(|(_, lookup, _)| lookup.route.as_ref()?.prefix("prefix"));
    let prefix = origin.as_ref().and_then(|(_, route)| route.prefix("prefix")).or(held).unwrap_or(destination);
    let only_origin = asked.iter().all(|node| origin.as_ref().is_some_and(|(edge, _)| edge.node == **node));
    for (edge, lookup, customers) in &lookups {
        if !only_origin && !asked.contains(&&edge.node) {
            continue;
        }
        if let Some(route) = &lookup.route {
            scene.rule_out(format!("{} lacks {prefix} in VRF {}", edge.node, vrf.name), presence(route));
            for peering in customers {
                examine_delivery(scene, peering, prefix, trace).await;
            }
        } else if lookup.reading.is_complete() {
            let absence = lookup.absence(prefix, &format!(" in VRF {}", vrf.name));
            trace.failing = true;
            trace.symptom.extend(absence.clone());
            if let Some((source, route)) = &origin {
                scene.rule_out(format!("{prefix} never enters VRF {}", vrf.name), presence(route));
                let causes = examine_crossing(scene, vrf, source, edge).await.into_iter();
                trace.causes.extend(causes.map(|it| it.shown_by(presence(route)).shown_by(absence.clone())));
            }
        } else {
            scene.gap(Some(&edge.node), format!("VRF {} on {} could not be read whole.", vrf.name, edge.node), None);
        }
    }
    if held.is_none() && trace.failing {
        trace.causes.extend(examine_entry(scene, vrf, destination).await);
    }
}

/// Why a route that `source` has in the VRF does not reach `edge`.
async fn examine_crossing(scene: &mut Scene<'_>, vrf: &Vrf, source: &Fact, edge: &Fact) -> Vec<Cause> {
    let mut causes = unmatched_targets(source, edge, &vrf.edges);
    if !causes.is_empty() {
        return causes;
    }
    for (row, map) in [(source, "export_map"), (edge, "import_map")] {
        if let Some(name) = row.text(map) {
            let summary = format!("The policy {name} of VRF {} on {} was not evaluated.", vrf.name, row.node);
            scene.gap(Some(&row.node), summary, Some(format!("Check whether {name} passes the route.")));
        }
        causes.extend(examine_core_sessions(scene, &row.node).await);
    }
    causes
}

/// The sessions over which a router's VRFs trade routes with other routers.
async fn examine_core_sessions(scene: &mut Scene<'_>, node: &str) -> Vec<Cause> {
    let (up, down): (Vec<Fact>, Vec<Fact>) =
        crate::routing::bgp_peers(scene, node).await.into_iter().partition(|peer| peer.is("state", "established"));
    if down.is_empty() {
        let shown =
            |peer: &Fact| peer.shows(&["state"], format!("{node} has its session with {}.", peer.word("neighbor")));
        scene.rule_out(format!("A BGP session of {node} is down"), up.iter().filter_map(shown));
    }
    let mut causes = Vec::new();
    for peer in &down {
        causes
            .extend(crate::routing::examine_session(scene, peer).await.into_iter().map(|cause| cause.doubted_if(true)));
    }
    causes
}

async fn look_up(scene: &mut Scene<'_>, node: &str, vrf: Option<&str>, destination: IpNet) -> Lookup {
    let operation = Operation::new("routes").with("address", destination.addr().to_string());
    let operation = vrf.into_iter().fold(operation, |operation, vrf| operation.with("vrf", vrf));
    let reading = scene.ask(Ask::new(node, operation), "to see whether it has the route").await;
    let length = |route: &Fact| {
        let is_here = route.text("vrf").unwrap_or("default") == vrf.unwrap_or("default");
        let prefix = route.prefix("prefix").filter(|prefix| is_here && prefix.contains(&destination))?;
        Some(prefix.prefix_len()).filter(|&length| length > 0 || destination.prefix_len() == 0)
    };
    let route = reading.rows().into_iter().filter(|route| length(route).is_some()).max_by_key(length);
    if let Some(route) = route.as_ref().filter(|route| route.flag("discard")) {
        let summary = format!("The best route to {destination} on {node}, {}, discards.", route.word("prefix"));
        scene.gap(Some(node), summary, None);
    }
    Lookup { reading, route }
}

impl Lookup {
    fn absence(&self, prefix: IpNet, place: &str) -> Option<Observation> {
        self.reading.lacks(prefix, format!("{} has no route for {prefix}{place}.", self.reading.node))
    }
}

fn presence(route: &Fact) -> Option<Observation> {
    let place =
        route.text("vrf").filter(|vrf| *vrf != "default").map(|vrf| format!(" in VRF {vrf}")).unwrap_or_default();
    route.shows(&["next_hop", "interface"], format!("{} has {}{place}.", route.node, route.word("prefix")))
}
