//! Links that addresses do not show: unnumbered ones, and those whose ends no longer share a subnet.

use linesman_core::symptom::Routing;

use super::{Link, Side, learn_addresses, names_in};
use crate::routing::{bgp_peers, read_protocol};
use crate::scene::Scene;

/// Pairs the node's loose ports with their far ends, by what both say of their neighbours.
pub async fn infer_links(scene: &mut Scene<'_>, node: &str) {
    for (near, far_node) in sightings(scene, node).await {
        learn_addresses(scene, std::slice::from_ref(&far_node)).await;
        let mut theirs: Vec<Side> =
            sightings(scene, &far_node).await.into_iter().filter(|it| it.1 == node).map(|it| it.0).collect();
        if theirs.is_empty() {
            theirs = loose_ports(scene, &far_node).await;
            theirs.retain(|side| scene.map.port_at(side).is_none_or(|port| !port.is_lan()));
            theirs.truncate(usize::from(theirs.len() == 1));
        }
        if let Some(far) = theirs.into_iter().next().filter(|_| scene.map.is_loose(&near)) {
            scene.map.inferred.push(Link { near, far });
        }
    }
}

/// The ports that lead to nothing that the map knows, and are no bridge's.
pub async fn loose_ports(scene: &mut Scene<'_>, node: &str) -> Vec<Side> {
    let mut interfaces = scene.read(node, "interfaces", "to see the state of its links").await.facts();
    interfaces.retain(|it| {
        it.text("master").is_none() && !["loopback", "dummy", "bridge", "vrf"].iter().any(|kind| it.is("type", kind))
    });
    let sides = interfaces
        .iter()
        .filter(|it| it.text("mac").is_some())
        .map(|it| Side { node: node.to_owned(), interface: it.word("name") });
    sides.filter(|side| scene.map.is_loose(side)).collect()
}

/// Each loose port, with the node that it is seen or said to lead to.
async fn sightings(scene: &mut Scene<'_>, node: &str) -> Vec<(Side, String)> {
    let (inventory, mut found) = (scene.bench.inventory(), Vec::new());
    let named = |name: &str| Some(inventory.row_or_node(name).ok()?.node().to_owned()).filter(|far| far != node);
    for side in loose_ports(scene, node).await {
        let description = scene.interface(&side).await.map(|it| it.word("description")).unwrap_or_default();
        let mut far = names_in(&description).find_map(named);
        let is_unnumbered = scene.map.port_at(&side).is_none_or(super::Port::is_single);
        if is_unnumbered && scene.map.is_router(node) {
            let mut seen = scene.read(node, "arp", "to see who is at the far end of its links").await.facts();
            for protocol in [Routing::Ospf, Routing::Isis] {
                seen.extend(read_protocol(scene, node, protocol, protocol.as_str()).await.facts());
            }
            seen.retain(|it| it.is("interface", &side.interface));
            seen.extend(bgp_peers(scene, node).await.into_iter().filter(|peer| peer.is("neighbor", &side.interface)));
            let heard = seen.iter().find_map(|it| {
                let address = it.address("address").or(it.address("remote_address"));
                let owner = address.and_then(|it| scene.map.owners(it).into_iter().find(|port| port.node != node));
                owner.map(|port| port.node.clone()).or_else(|| named(it.text("system").or(it.text("remote_name"))?))
            });
            far = heard.or(far);
        }
        found.extend(far.map(|far| (side, far)));
    }
    found
}
