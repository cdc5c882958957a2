//! Finding the two ends of a BGP session.

use linesman_core::symptom::Routing;

use super::read_protocol;
use crate::Observation;
use crate::map::{Link, Side};
use crate::reading::Fact;
use crate::scene::Scene;

/// Both ends' views of one session.
pub(super) struct Session {
    pub near: Fact,
    pub far: Fact,
}

impl Session {
    pub(super) fn ends(&self) -> [(&Fact, &Fact); 2] {
        [(&self.near, &self.far), (&self.far, &self.near)]
    }

    pub(super) fn states(&self) -> Vec<Observation> {
        [&self.near, &self.far].into_iter().filter_map(state_of).collect()
    }

    pub(super) fn names(&self) -> String {
        format!("{} and {}", self.near.node, self.far.node)
    }
}

pub async fn bgp_peers(scene: &mut Scene<'_>, node: &str) -> Vec<Fact> {
    let peers = read_protocol(scene, node, Routing::Bgp, "bgp").await.facts();
    if peers.iter().any(|peer| peer.integer("local_as").is_none()) {
        let instance = read_protocol(scene, node, Routing::Bgp, "bgp_instances").await.facts().into_iter().next();
        scene.map.bgp_instances.extend(instance.map(|instance| (node.to_owned(), instance)));
    }
    peers
}

/// The row that gives this end's AS in a session, which on some platforms is not the session's own.
pub(super) fn own_as_in<'s>(scene: &'s Scene<'_>, peer: &'s Fact) -> &'s Fact {
    scene.map.bgp_instances.get(&peer.node).filter(|_| peer.integer("local_as").is_none()).unwrap_or(peer)
}

pub(super) async fn own_as(scene: &mut Scene<'_>, node: &str) -> Option<i64> {
    bgp_peers(scene, node).await.iter().find_map(|peer| own_as_in(scene, peer).integer("local_as"))
}

pub(super) fn is_internal(scene: &Scene<'_>, peer: &Fact) -> bool {
    own_as_in(scene, peer).integer("local_as") == peer.integer("remote_as")
}

/// The node at the far end of a session.
pub fn peer_node(scene: &Scene<'_>, peer: &Fact) -> Option<String> {
    let address = peer.address("neighbor").or(peer.address("remote_address"));
    let owner = address.and_then(|address| {
        scene
            .map
            .owners(address)
            .into_iter()
            .filter(|port| port.node != peer.node)
            .min_by_key(|port| !scene.map.is_router(&port.node))
    });
    let own_side = match address.filter(|_| peer.address("neighbor").is_some()) {
        Some(address) => {
            scene.map.ports_of(&peer.node).find(|port| port.net.contains(&address)).map(|port| port.side())
        }
        None => Some(Side { node: peer.node.clone(), interface: peer.word("neighbor") }),
    };
    let cabled = own_side
        .and_then(|side| {
            scene.map.link_at(&side).filter(|_| scene.map.port_at(&side).is_none_or(|port| !port.is_lan()))
        })
        .map(|link| link.far.node)
        .filter(|node| scene.map.is_router(node));
    let named = peer.text("remote_name").and_then(|name| scene.bench.inventory().rows_of(name).next());
    owner.map(|port| port.node.clone()).or(cabled).or(named.map(|row| row.node().to_owned()))
}

/// The far end's view of the same session.
pub(super) async fn far_view(scene: &mut Scene<'_>, peer: &Fact) -> Option<Fact> {
    let far = peer_node(scene, peer)?;
    let mut views = bgp_peers(scene, &far).await;
    views.retain(|view| peer_node(scene, view).as_ref() == Some(&peer.node));
    let link = session_link(scene, peer);
    views
        .into_iter()
        .min_by_key(|view| (session_link(scene, view) != link, view.text("neighbor") != peer.text("local_address")))
}

/// The link that a session between neighbours runs on.
pub(super) fn session_link(scene: &Scene<'_>, peer: &Fact) -> Option<Link> {
    let far = peer_node(scene, peer)?;
    let carries = |link: &Link| match peer.address("neighbor") {
        Some(address) => {
            scene.map.ports_of(&peer.node).any(|port| port.side() == link.near && port.net.contains(&address))
        }
        None => peer.is("neighbor", &link.near.interface),
    };
    scene.map.links_of(&peer.node).into_iter().find(|link| link.far.node == far && carries(link))
}

pub fn state_of(peer: &Fact) -> Option<Observation> {
    // "Active" is a state in which a session is down.
    let down = if peer.is("state", "established") { "" } else { "down, in the state " };
    let (node, neighbor, state) = (&peer.node, peer.word("neighbor"), peer.word("state"));
    peer.shows(&["state"], format!("The BGP session of {node} with {neighbor} is {down}{state}."))
}

pub(super) fn last_reset(peer: &Fact) -> Option<Observation> {
    let reason = peer.text("last_reset")?;
    peer.shows(
        &["last_reset"],
        format!("The session of {} with {} last ended with \"{reason}\".", peer.node, peer.word("neighbor")),
    )
}

/// Many platforms list no families while a session is down, and then that of its address is assumed.
pub fn carries_family(peer: &Fact, ipv6: bool) -> bool {
    let is_of_address = peer.address("neighbor").is_none_or(|address| address.is_ipv6() == ipv6);
    let families = peer.list("families");
    families.iter().any(|it| *it == format!("{}-unicast", crate::tables::family(ipv6)))
        || (families.is_empty() && is_of_address)
}
