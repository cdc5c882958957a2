//! Finding the two ends of a BGP session.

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

impl Scene<'_> {
    pub async fn bgp_peers(&mut self, node: &str) -> Vec<Fact> {
        let peers = self.read_protocol(node, "bgp", "bgp").await.facts();
        if peers.iter().any(|peer| peer.integer("local_as").is_none()) {
            let instance = self.read_protocol(node, "bgp", "bgp_instances").await.facts().into_iter().next();
            self.map.bgp_instances.extend(instance.map(|instance| (node.to_owned(), instance)));
        }
        peers
    }

    /// The row that gives this end's AS in a session, which on some platforms is not the session's own.
    pub(super) fn own_as_in<'s>(&'s self, peer: &'s Fact) -> &'s Fact {
        self.map.bgp_instances.get(&peer.node).filter(|_| peer.integer("local_as").is_none()).unwrap_or(peer)
    }

    pub(super) async fn own_as(&mut self, node: &str) -> Option<i64> {
        self.bgp_peers(node).await.iter().find_map(|peer| self.own_as_in(peer).integer("local_as"))
    }

    pub(super) fn is_internal(&self, peer: &Fact) -> bool {
        self.own_as_in(peer).integer("local_as") == peer.integer("remote_as")
    }

    /// The node at the far end of a session.
    pub fn peer_node(&self, peer: &Fact) -> Option<String> {
        let address = peer.address("neighbor").or(peer.address("remote_address"));
        let owner = address.and_then(|address| {
            self.map
                .owners(address)
                .into_iter()
                .filter(|port| port.node != peer.node)
                .min_by_key(|port| !self.map.is_router(&port.node))
        });
        let own_side = match address.filter(|_| peer.address("neighbor").is_some()) {
            Some(address) => {
                self.map.ports_of(&peer.node).find(|port| port.net.contains(&address)).map(|port| port.side())
            }
            None => Some(Side { node: peer.node.clone(), interface: peer.word("neighbor") }),
        };
        let cabled = own_side
            .and_then(|side| self.map.across(&side))
            .map(|side| side.node)
            .filter(|node| self.map.is_router(node));
        let named = peer.text("remote_name").and_then(|name| self.bench.inventory().rows_of(name).next());
        owner.map(|port| port.node.clone()).or(cabled).or(named.map(|row| row.node().to_owned()))
    }

    /// The far end's view of the same session.
    pub(super) async fn far_view(&mut self, peer: &Fact) -> Option<Fact> {
        let far = self.peer_node(peer)?;
        let mut views = self.bgp_peers(&far).await;
        views.retain(|view| self.peer_node(view).as_ref() == Some(&peer.node));
        let link = self.session_link(peer);
        views
            .into_iter()
            .min_by_key(|view| (self.session_link(view) != link, view.text("neighbor") != peer.text("local_address")))
    }

    /// The link that a session between neighbours runs on.
    pub(super) fn session_link(&self, peer: &Fact) -> Option<Link> {
        let far = self.peer_node(peer)?;
        let carries = |link: &Link| match peer.address("neighbor") {
            Some(address) => {
                self.map.ports_of(&peer.node).any(|port| port.side() == link.near && port.net.contains(&address))
            }
            None => peer.is("neighbor", &link.near.interface),
        };
        self.map.links_of(&peer.node).into_iter().find(|link| link.far.node == far && carries(link))
    }
}

pub fn state_of(peer: &Fact) -> Option<Observation> {
    peer.shows(
        &["state"],
        format!("The BGP session of {} with {} is {}.", peer.node, peer.word("neighbor"), peer.word("state")),
    )
}

pub(super) fn last_reset(peer: &Fact) -> Option<Observation> {
    let reason = peer.text("last_reset")?;
    peer.shows(
        &["last_reset"],
        format!("The session of {} with {} last ended with \"{reason}\".", peer.node, peer.word("neighbor")),
    )
}
