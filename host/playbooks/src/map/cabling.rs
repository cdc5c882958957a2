//! Finding a node's cables where the site lists none: by LLDP, by descriptions that agree, and by MAC tables.

use super::{Link, Side, discover_around};
use crate::journey::fetch;
use crate::plain::{is_lag, leads_inward};
use crate::scene::{Scene, distinct};
use crate::tables::Interface;

pub fn trace_cables<'s>(scene: &'s mut Scene<'_>, node: &'s str) -> futures::future::BoxFuture<'s, ()> {
    Box::pin(async move {
        scene.map.traced.insert(node.to_owned());
        let is_listed = !scene.bench.inventory().links().is_empty() && !scene.map.cables_of(node).is_empty();
        if is_listed {
            return;
        }
        pair_descriptions(scene, node).await;
        let is_described = !scene.map.cables_of(node).is_empty() && !scene.map.is_switch(node);
        if !is_described {
            discover_around(scene, node).await;
        }
        if scene.map.cables_of(node).is_empty() && !scene.map.is_router(node) {
            ask_the_switches(scene, node).await;
        }
    })
}

async fn uncabled(scene: &mut Scene<'_>, node: &str) -> Vec<Interface> {
    let interfaces = fetch(scene, "to learn what is cabled to it", |it| it.tables.interfaces(node)).await;
    let is_physical = |it: &&Interface| {
        it.parent().is_none() && !it.is_any(&["bridge", "bond", "vxlan", "loopback", "dummy", "vrf"]) && !it.is_served()
    };
    interfaces
        .iter()
        .filter(is_physical)
        .filter(|it| scene.map.across(&Side::new(node, &it.name)).is_none())
        .cloned()
        .collect()
}

/// Ports that each name the other's node. Parallel cables are taken to be plugged in the order of the ports.
async fn pair_descriptions(scene: &mut Scene<'_>, node: &str) {
    let named = |scene: &Scene<'_>, port: &Interface| scene.map.named_in(&port.fact.word("description")).cloned();
    let own = uncabled(scene, node).await;
    for far in distinct(own.iter().filter_map(|port| named(scene, port)).filter(|far| far != node)) {
        let theirs = uncabled(scene, &far).await;
        let [near_ports, far_ports] = [(&own, far.as_str()), (&theirs, node)].map(|(ports, other)| {
            Vec::from_iter(ports.iter().filter(|port| named(scene, port).as_deref() == Some(other)))
        });
        if near_ports.len() == far_ports.len() {
            let pairs = near_ports.iter().zip(far_ports);
            scene
                .map
                .cables
                .extend(pairs.map(|(a, b)| Link { near: Side::new(node, &a.name), far: Side::new(&far, &b.name) }));
        }
    }
}

/// A host that says nothing of itself is on the edge port that has learned its MAC, or on a LAG of two switches.
async fn ask_the_switches(scene: &mut Scene<'_>, host: &str) {
    let map = &scene.map;
    let gateways = map.ports_of(host).filter(|it| it.is_routable()).flat_map(|it| map.gateways(it.address()));
    let gateways: Vec<&str> = gateways.map(|it| it.node.as_str()).filter(|node| map.is_switch(node)).collect();
    // A VLAN that is only bridged has no gateway to say where to look.
    let others = map.surveyed.iter().map(String::as_str).filter(|node| gateways.is_empty() && map.is_switch(node));
    let bare = map
        .unaddressed_nodes()
        .filter(|node| map.is_switch(node) || map.every_port_of(node).all(|it| !it.is_routable()));
    let switches = distinct(
        gateways
            .iter()
            .copied()
            .chain(others)
            .chain(bare)
            .filter(|node| *node != host)
            .take(scene.settings.survey_nodes)
            .map(str::to_owned),
    );
    for switch in switches.iter().filter(|it| scene.map.is_switch(it)).collect::<Vec<_>>() {
        discover_around(scene, switch).await;
    }
    let interfaces = fetch(scene, "to learn what is cabled to it", |it| it.tables.interfaces(host)).await;
    for port in interfaces.iter().filter(|it| it.master.is_none() && it.parent().is_none() && it.mac.is_some()) {
        let mut places = Vec::new();
        for switch in &switches {
            let stations = fetch(scene, "to find the port that a host is on", |it| it.tables.stations(switch)).await;
            let (own, others): (Vec<_>, Vec<_>) = stations.iter().partition(|it| Some(&it.mac) == port.mac.as_ref());
            for side in
                own.iter().filter(|it| it.fact.text("vtep").is_none()).map(|it| Side::new(switch, &it.interface))
            {
                let is_crowded = others.iter().any(|it| side.is_at_port(&it.interface));
                if is_edge(scene, &side, is_crowded).await {
                    places.push(side);
                }
            }
        }
        let places = distinct(places);
        if places.len() == 1 || (places.len() == 2 && places.iter().all(|it| is_lag(&it.interface))) {
            scene.map.cables.extend(places.into_iter().map(|far| Link { near: Side::new(host, &port.name), far }));
        }
    }
}

/// A port with many MACs may be an uplink, unless the switch is known to see its neighbours.
async fn is_edge(scene: &mut Scene<'_>, side: &Side, is_crowded: bool) -> bool {
    let mut ports = vec![side.clone()];
    if is_lag(&side.interface) {
        let members = fetch(scene, "to see the ports of a LAG", |it| it.tables.lag_members(&side.node)).await;
        ports.extend(
            members.iter().filter(|it| side.is_at_port(&it.lag)).map(|it| Side::new(&side.node, &it.interface)),
        );
    }
    let sees_neighbors = scene.map.is_switch(&side.node) && !scene.map.cables_of(&side.node).is_empty();
    let is_cabled =
        |port: &Side| scene.map.across(port).is_some_and(|far| scene.map.is_switch(&far.node) || !sees_neighbors);
    !leads_inward(&side.interface) && !ports.iter().any(is_cabled) && (sees_neighbors || !is_crowded)
}
