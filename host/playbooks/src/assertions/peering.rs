//! What the loss of an eBGP session over one link takes away. Such a session's routes lead across its own link, so traffic
//! that goes another way does not need it.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;

use super::reroute::{leaves_by, of_family};
use super::supposed::Edit;
use crate::map::Side;
use crate::reading::Fact;
use crate::scene::{Ask, Plane, Scene};
use crate::tables::{FromRow, Route};

const WHY: &str = "to see what the session carries";

pub(super) struct Withdrawn {
    pub port: Side,
    pub edits: Vec<Edit>,
    /// Each end's node, and what it learns from the other.
    pub prefixes: BTreeSet<(String, IpNet)>,
    /// Whether a route of another kind leads across the link, or the far end is not in the inventory.
    pub may_be_replaced: bool,
}

/// Whether a session that may carry routes for others, such as a route reflector's, has one end among these nodes and one not.
pub(super) async fn is_relayed_across(scene: &mut Scene<'_>, nodes: &BTreeSet<String>) -> bool {
    let routers = scene.map.routers();
    let peers = scene.read_all(&routers, "bgp", WHY).await;
    let is_parted = |peer: &Fact| {
        let Some(address) = peer.address("neighbor") else { return !is_external(peer) };
        let is_direct = is_external(peer) && scene.map.ports_of(&peer.node).any(|it| it.net.contains(&address));
        let owners = scene.map.owners_in_any_vrf(address);
        !is_direct
            && (owners.is_empty() || owners.iter().any(|it| nodes.contains(&it.node) != nodes.contains(&peer.node)))
    };
    let is_unread = routers.iter().any(|node| scene.unread.contains(&(node.clone(), "bgp".to_owned())));
    is_unread || peers.iter().flat_map(|it| it.rows()).any(|peer| is_parted(&peer))
}

fn is_external(peer: &Fact) -> bool {
    peer.integer("local_as").zip(peer.integer("remote_as")).is_some_and(|(own, other)| own != other)
}

/// None for any other kind of session, or if one that spans several hops may rest on its routes.
pub(super) async fn withdrawn(scene: &mut Scene<'_>, node: &str, neighbor: IpAddr) -> Option<Withdrawn> {
    let routers = scene.map.routers();
    let peers = Vec::from_iter(scene.read_all(&routers, "bgp", WHY).await.iter().flat_map(|it| it.facts()));
    let session = peers.iter().find(|it| it.node == node && it.address("neighbor") == Some(neighbor))?;
    let port = scene.map.ports_in(node, "default").find(|it| !it.is_lan() && it.net.contains(&neighbor))?.side();
    let attached = |peer: &Fact| {
        let address = peer.address("neighbor")?;
        Some((scene.map.ports_of(&peer.node).find(|it| it.net.contains(&address))?.side(), address.is_ipv6()))
    };
    if !is_external(session) || peers.iter().any(|it| is_external(it) && attached(it).is_none()) {
        return None;
    }
    // The other family's routes go too, unless it has a session of its own.
    let other = !neighbor.is_ipv6();
    let has_own = peers.iter().filter_map(attached).any(|(side, is_ipv6)| side.is_at(&port) && is_ipv6 == other);
    let is_addressed = scene.map.ports_of(node).any(|it| it.is_routable() && it.address().is_ipv6() == other);
    let families = [Some(!other), (is_addressed && !has_own).then_some(other)];
    let far = scene.map.owners(neighbor).first().map(|it| it.side());
    let mut withdrawn =
        Withdrawn { port: port.clone(), edits: Vec::new(), prefixes: BTreeSet::new(), may_be_replaced: far.is_none() };
    for (end, is_ipv6) in far.into_iter().chain([port]).flat_map(|end| families.map(|it| (end.clone(), it))) {
        let Some(is_ipv6) = is_ipv6 else { continue };
        let table = scene.ask(Ask { plane: Plane::Routing, ..Ask::new(&end.node, of_family("routes", is_ipv6)) }, WHY);
        let table = Some(table.await).filter(|it| it.is_complete())?;
        for route in table.facts().into_iter().filter_map(Route::from_row).filter(|it| leaves_by(it, &end)) {
            match route.protocol.as_str() {
                "bgp" => _ = withdrawn.prefixes.insert((end.node.clone(), route.prefix)),
                "connected" | "local" => {}
                _ => withdrawn.may_be_replaced = true,
            }
        }
        withdrawn.edits.push(Edit::Unlearn { port: end, is_ipv6 });
    }
    Some(withdrawn)
}
