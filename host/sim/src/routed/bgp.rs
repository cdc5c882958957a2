//! BGP: which sessions come up, and the paths that spread over them.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;

use super::Peer;
use super::forward::Fate;
use super::state::{Protocol, Route, State, View};

#[derive(Debug, Clone)]
pub struct Session {
    pub peer: Peer,
    pub is_internal: bool,
    pub status: Status,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// With the router at this position.
    Established(usize),
    Unreachable,
    /// This end refused the peer's AS.
    SentBadAs,
    ReceivedBadAs,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Path {
    pub prefix: Ipv4Net,
    pub as_path: Vec<u32>,
    /// Also the next hop. A path that this router originates has none.
    pub peer: Option<Ipv4Addr>,
    pub is_internal: bool,
}

pub fn sessions(view: View<'_>) -> Vec<Session> {
    let bgp = &view.router().bgp;
    let session = |peer: &Peer| {
        let status = status(view, peer).unwrap_or(Status::Unreachable);
        Session { peer: peer.clone(), is_internal: peer.remote_as == bgp.asn, status }
    };
    bgp.peers.iter().map(session).collect()
}

fn status(view: View<'_>, peer: &Peer) -> Option<Status> {
    let Fate::Answered(position) = view.round_trip(peer.local_address, peer.address) else { return None };
    let theirs = &view.state.view(position).router().bgp;
    let back = theirs.peers.iter().find(|back| back.address == peer.local_address)?;
    Some(if peer.remote_as != theirs.asn {
        Status::SentBadAs
    } else if back.remote_as != view.router().bgp.asn {
        Status::ReceivedBadAs
    } else {
        Status::Established(position)
    })
}

/// Each round carries every path one session further, and no path crosses a router twice.
pub fn converge(state: &State) -> Vec<Vec<Path>> {
    let count = state.network.routers.len();
    let mut best = vec![Vec::new(); count];
    for _ in 0..count {
        best = (0..count).map(|position| choose(state.view(position), &best)).collect();
    }
    best
}

fn choose(view: View<'_>, best: &[Vec<Path>]) -> Vec<Path> {
    let bgp = &view.router().bgp;
    let present = bgp.networks.iter().filter(|network| view.routes().iter().any(|route| route.prefix == **network));
    let mut paths: Vec<_> =
        present.map(|&prefix| Path { prefix, as_path: Vec::new(), peer: None, is_internal: false }).collect();
    for Session { peer, is_internal, status } in view.sessions() {
        let Status::Established(far) = *status else { continue };
        for path in best[far].iter().filter(|path| path.is_sent_to(peer.local_address, *is_internal)) {
            let prepended = (!is_internal).then_some(peer.remote_as);
            let as_path: Vec<u32> = prepended.into_iter().chain(path.as_path.iter().copied()).collect();
            if !as_path.contains(&bgp.asn) {
                paths.push(Path { prefix: path.prefix, as_path, peer: Some(peer.address), is_internal: *is_internal });
            }
        }
    }
    paths.sort_by_key(|path| (path.prefix, path.as_path.len(), path.is_internal, path.peer));
    paths.dedup_by_key(|path| path.prefix);
    paths
}

impl Path {
    fn is_sent_to(&self, peer: Ipv4Addr, is_internal: bool) -> bool {
        self.peer != Some(peer) && !(is_internal && self.is_internal)
    }

    pub fn route(&self, view: View<'_>) -> Option<Route> {
        let next_hop = self.peer?;
        let Route { gateway, interface, .. } = *view.longest_match(next_hop)?;
        let protocol = if self.is_internal { Protocol::InternalBgp } else { Protocol::ExternalBgp };
        let (next_hop, gateway) = (Some(next_hop), gateway.or(Some(next_hop)));
        Some(Route { prefix: self.prefix, protocol, metric: 0, next_hop, gateway, interface })
    }

    /// The AS numbers, then the origin code, if any.
    pub fn as_words(&self, origin: &str) -> String {
        let words: Vec<_> = self.as_path.iter().map(u32::to_string).chain([origin.to_owned()]).collect();
        words.join(" ").trim_end().to_owned()
    }
}

impl<'a> View<'a> {
    /// Every session, or the one with the neighbour that the words name.
    pub fn sessions_named(self, words: &[&str]) -> Vec<&'a Session> {
        let is_named = |session: &&Session| words.first().is_none_or(|word| *word == session.peer.address.to_string());
        self.sessions().iter().filter(is_named).collect()
    }

    pub fn advertised(self, session: &Session) -> Vec<&'a Path> {
        let is_sent =
            |path: &&Path| session.is_established() && path.is_sent_to(session.peer.address, session.is_internal);
        self.paths().iter().filter(is_sent).collect()
    }

    pub fn received(self, session: &Session) -> usize {
        self.paths().iter().filter(|path| path.peer == Some(session.peer.address)).count()
    }

    /// Unspecified until the session is up.
    pub fn remote_id(self, session: &Session) -> Ipv4Addr {
        match session.status {
            Status::Established(far) => self.state.view(far).router().id(),
            _ => Ipv4Addr::UNSPECIFIED,
        }
    }
}

impl Session {
    pub fn is_established(&self) -> bool {
        matches!(self.status, Status::Established(_))
    }

    pub fn link(&self) -> &'static str {
        if self.is_internal { "internal" } else { "external" }
    }
}
