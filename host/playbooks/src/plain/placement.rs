//! Where an end of a path is, when addresses may repeat between VRFs.

use std::net::IpAddr;

use super::reads::DEFAULT_VRF;
use super::some_of;
use crate::flow::starts_of;
use crate::map::{Endpoint, Port, discover_around, find_home, is_link_local, learn_addresses};
use crate::model::Position;
use crate::scene::{Scene, distinct};

/// Where an end's packets start, and its address. `far` is the other end, which places one that is outside the inventory.
pub(crate) async fn place(
    scene: &mut Scene<'_>,
    end: &str,
    vrf: Option<&str>,
    ipv6: bool,
    far: Option<IpAddr>,
) -> Result<(Vec<Position>, IpAddr), String> {
    let wanted = vrf.unwrap_or(DEFAULT_VRF);
    let Ok(address) = end.parse::<IpAddr>() else {
        let node = scene.bench.inventory().row_or_node(end).map_or(end, |row| row.node());
        learn_addresses(scene, &[node.to_owned()]).await;
        let is_customer =
            scene.map.ports_in(node, wanted).next().is_none() && is_cabled_into(scene, node, wanted).await;
        let vrf = if is_customer { DEFAULT_VRF } else { wanted };
        let own = scene.map.ports_in(node, vrf).filter(|port| !is_link_local(port.address()));
        let best = own.min_by_key(|port| {
            (port.address().is_ipv6() != ipv6, port.management || scene.map.is_for_management(port), !port.is_single())
        });
        let best = best.ok_or_else(|| match scene.map.silent.contains(node) {
            true => format!("The addresses of {node} could not be read."),
            false => format!("No address of {node}{} is known.", inside(vrf)),
        })?;
        return Ok((vec![Position::sending_from(best)], best.address()));
    };
    find_home(scene, address).await;
    let mut homes: Vec<Port> = scene.map.owners_in_any_vrf(address).into_iter().cloned().collect();
    let is_owned = !homes.is_empty();
    if !is_owned {
        homes = Endpoint::at(address, &scene.map).gateways(&scene.map);
        homes.extend(
            scene.map.every_port().filter(|port| port.vrf != DEFAULT_VRF && port.net.contains(&address)).cloned(),
        );
    }
    if homes.iter().any(|port| port.vrf == wanted) {
        homes.retain(|port| port.vrf == wanted);
    } else if vrf.is_some() {
        for home in std::mem::take(&mut homes) {
            if home.vrf == DEFAULT_VRF && is_cabled_into(scene, &home.node, wanted).await {
                homes.push(home);
            }
        }
    }
    // A host that has a router's or another host's address as a second one is not the host that is meant.
    let count = |port: &Port| {
        scene
            .map
            .ports_of(&port.node)
            .filter(|it| it.is_routable() && it.address().is_ipv6() == address.is_ipv6())
            .count()
    };
    if is_owned && homes.iter().filter(|port| port.vrf == DEFAULT_VRF && count(port) == 1).count() == 1 && vrf.is_none()
    {
        homes.retain(|port| count(port) == 1);
    }
    let start =
        |port: &Port| Position { interface: (!is_owned).then(|| port.interface.clone()), ..Position::entering(port) };
    let mut starts = distinct(homes.iter().map(start));
    if let Some(far) = far.filter(|_| starts.is_empty() && vrf.is_none()) {
        starts = starts_of(scene, &Endpoint::at(address, &scene.map), far).await;
    }
    if starts.is_empty() {
        Err(format!("No device that answered has {address} or its subnet{}.", inside(wanted)))
    } else if (is_owned && starts.len() > 1) || starts.iter().any(|start| start.vrf != starts[0].vrf) {
        let places: Vec<String> = starts.iter().map(|start| format!("{}{}", start.node, inside(&start.vrf))).collect();
        Err(format!("{address} is on {}; name the VRF or the device.", some_of(&places)))
    } else {
        Ok((starts, address))
    }
}

/// A customer's router has no VRF of its own, and is cabled to a port in one.
async fn is_cabled_into(scene: &mut Scene<'_>, node: &str, vrf: &str) -> bool {
    discover_around(scene, node).await;
    scene
        .map
        .cables_of(node)
        .iter()
        .any(|cable| scene.map.ports_in(&cable.far.node, vrf).any(|port| port.side().is_at(&cable.far)))
}

pub(crate) fn inside(vrf: &str) -> String {
    if vrf == DEFAULT_VRF { String::new() } else { format!(" in VRF {vrf}") }
}
