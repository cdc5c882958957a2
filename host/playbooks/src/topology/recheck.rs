//! How a diagnosis uses the stored map: to know where to start, and which links to ask about again.

use linesman_core::interface::same_port;
use linesman_core::symptom::Place;

use super::{CableEnd, MAX_SYMPTOMS, Names, Topology, neighbor_in};
use crate::flow::Trace;
use crate::map::{Link, Side};
use crate::scene::{Scene, distinct, listed};

/// What the stored map adds to a symptom. Without a map, only the nodes that it names.
#[derive(Debug, Default)]
pub struct Leads {
    /// Where to start, most telling first.
    pub nodes: Vec<String>,
    symptoms: Vec<String>,
    upstream: Vec<String>,
    /// Links of the map that their devices still list.
    confirmed: Vec<Link>,
    /// Ports whose neighbour in the map is gone.
    vanished: Vec<Side>,
}

pub async fn leads(scene: &mut Scene<'_>, named: &[String]) -> Leads {
    let mut leads = Leads { nodes: named.to_vec(), ..Leads::default() };
    let Some(topology) = scene.bench.topology() else { return leads };
    let home = |place: &Place| match place {
        Place::Address(address) => home_of(topology, *address),
        Place::Prefix(prefix) => home_of(topology, prefix.addr()),
        _ => None,
    };
    leads.symptoms = distinct(named.iter().cloned().chain(scene.symptom.places().iter().filter_map(home)));
    if leads.symptoms.len() > MAX_SYMPTOMS {
        return leads;
    }
    leads.upstream = topology.shared_upstream(&leads.symptoms);
    let ways = leads.symptoms.iter().skip(1).flat_map(|to| topology.between(&leads.symptoms[0], to));
    leads.nodes = distinct(leads.symptoms.iter().chain(&leads.upstream).cloned().chain(ways));
    let present = scene.all_nodes();
    leads.nodes.retain(|node| present.contains(node));
    leads.upstream.retain(|node| present.contains(node));
    leads.nodes.truncate(scene.settings.survey_nodes);
    if !leads.upstream.is_empty() {
        let (upstream, symptoms, map) = (listed(&leads.upstream), listed(&leads.symptoms), topology.title());
        scene.looked_at(format!("{upstream}, the upstream that {symptoms} share in {map}"));
    }
    recheck(scene, topology, &mut leads).await;
    leads
}

/// Follows the survey, which knows only the inventory's links.
pub async fn adopt(scene: &mut Scene<'_>, leads: &Leads) {
    for link in &leads.confirmed {
        if scene.map.across(&link.near).is_none() && scene.map.across(&link.far).is_none() {
            scene.map.cables.push(link.clone());
        }
    }
    let far_ends = distinct(leads.confirmed.iter().map(|link| link.far.node.clone()));
    crate::map::learn_addresses(scene, &far_ends).await;
}

/// A link that has gone since the map was made may be the fault, or may have been taken out on purpose.
pub async fn pursue(scene: &mut Scene<'_>, leads: &Leads, trace: &mut Trace) {
    let mut causes = Vec::new();
    for side in leads.vanished.iter().filter(|_| trace.causes.is_empty()).collect::<Vec<_>>() {
        let ports = scene.read(&side.node, "interfaces", "to see why a link of the map has gone").await.facts();
        let name = ports.iter().map(|port| port.word("name")).find(|name| same_port(name, &side.interface));
        if let Some(interface) = name {
            causes.extend(crate::audit::audit_interface(scene, &Side { node: side.node.clone(), interface }).await);
        }
    }
    if trace.failing || leads.symptoms.iter().any(|node| scene.map.silent.contains(node)) {
        trace.causes.extend(causes.into_iter().map(|cause| cause.doubted_if(true)));
    } else {
        scene.asides.extend(causes);
    }
    leads.upstream.iter().for_each(|node| scene.admit_unread(node));
}

/// Asks both ends of each link of the map that joins two of the leads, or an upstream to the core.
async fn recheck(scene: &mut Scene<'_>, topology: &Topology, leads: &mut Leads) {
    let names = Names::new(scene.bench.inventory(), &topology.devices);
    let relied_on = |near: &CableEnd, far: &CableEnd| {
        leads.nodes.contains(&far.device) || leads.nodes.len() == 1 || {
            let subnets = |end: &CableEnd| topology.device(&end.device).map_or(0, |device| device.subnets());
            leads.upstream.contains(&near.device) && subnets(far) > subnets(near)
        }
    };
    // No neighbour table ever listed a link that was inferred.
    let cables = topology.links.iter().filter(|cable| cable.inferred_from.is_none());
    let both_ways = Vec::from_iter(cables.flat_map(|cable| [(&cable.a, &cable.b), (&cable.b, &cable.a)]));
    let links =
        leads.nodes.iter().flat_map(|node| both_ways.iter().copied().filter(move |(near, _)| near.device == *node));
    let links: Vec<_> = links.filter(|(near, far)| relied_on(near, far)).collect();
    let nodes = distinct(links.iter().map(|(near, _)| near.device.clone()));
    for reading in scene.read_all(&nodes, "neighbors", "to check the links of the stored map").await {
        scene.unread.remove(&(reading.node.clone(), "neighbors".to_owned()));
        let seen: Vec<_> = reading.facts().iter().filter_map(neighbor_in).collect();
        for (near, far) in links.iter().filter(|(near, _)| near.device == reading.node && reading.has_answer()) {
            let Some(interface) = near.interface.clone() else { continue };
            let here: Vec<_> = seen.iter().filter(|it| same_port(&it.interface, &interface)).collect();
            let side = Side { node: reading.node.clone(), interface };
            if here.iter().any(|it| it.node(&names) == Some(far.device.as_str())) {
                let far = far.interface.clone().map(|interface| Side { node: far.device.clone(), interface });
                let is_wanted = |far: &Side| leads.nodes.contains(&far.node);
                leads.confirmed.extend(far.filter(is_wanted).map(|far| Link { near: side, far }));
                continue;
            }
            let now = here.first().map(|it| it.node(&names).map_or_else(|| it.label(), str::to_owned));
            outdated(scene, topology, &side, &far.device, now.as_deref());
            leads.vanished.extend(now.is_none().then_some(side));
        }
    }
}

/// Says that a port no longer leads where the map has it.
pub fn outdated(scene: &mut Scene<'_>, topology: &Topology, port: &Side, then: &str, now: Option<&str>) {
    let (map, now) = (topology.title(), now.unwrap_or("no neighbour"));
    let summary = format!("{port} now shows {now}, where {map} has {then}.");
    scene.caveat(Some(&port.node), summary, Some("If that is intended, run `linesman discover`.".to_owned()));
}

fn home_of(topology: &Topology, address: std::net::IpAddr) -> Option<String> {
    topology.owners(address).into_iter().next().or_else(|| topology.attached(address).into_iter().next())
}
