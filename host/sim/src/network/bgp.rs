//! BGP: which sessions come up, and the paths that spread over them.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;

use super::forward::Fate;
use super::state::{Place, Protocol, Route, State, View};
use super::{Peer, Vrf};

#[derive(Debug, Clone)]
pub struct Session {
    pub peer: Peer,
    pub is_internal: bool,
    pub status: Status,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Established(Place),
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
    /// The VRF of another router that it was imported from.
    pub imported_from: Option<Place>,
}

pub fn sessions(view: View<'_>) -> Vec<Session> {
    let bgp = &view.router().bgp;
    let session = |peer: &Peer| {
        let status = status(view, peer).unwrap_or(Status::Unreachable);
        Session { peer: peer.clone(), is_internal: peer.remote_as == bgp.asn, status }
    };
    bgp.peers.iter().filter(|peer| peer.vrf == view.vrf_name()).map(session).collect()
}

fn status(view: View<'_>, peer: &Peer) -> Option<Status> {
    let Fate::Answered(place) = view.round_trip(peer.local_address, peer.address) else { return None };
    let far = view.state.at(place);
    let theirs = &far.router().bgp;
    let back = theirs.peers.iter().find(|back| back.address == peer.local_address && back.vrf == far.vrf_name())?;
    Some(if peer.remote_as != theirs.asn {
        Status::SentBadAs
    } else if back.remote_as != view.router().bgp.asn {
        Status::ReceivedBadAs
    } else {
        Status::Established(place)
    })
}

/// Each round carries every path one session further, and no path crosses a router twice.
pub fn converge(state: &mut State) {
    let speakers: Vec<_> = state.places().into_iter().filter(|&place| state.at(place).runs_bgp()).collect();
    for _ in &speakers {
        for &(position, table) in &speakers {
            state.tables[position][table].paths = choose(state.at((position, table)));
        }
    }
}

fn choose(view: View<'_>) -> Vec<Path> {
    let bgp = &view.router().bgp;
    let own = view.routes().iter().filter(|route| view.vrf().is_some() || bgp.networks.contains(&route.prefix));
    let originate = |route: &Route| Path {
        prefix: route.prefix,
        as_path: Vec::new(),
        peer: None,
        is_internal: false,
        imported_from: None,
    };
    let mut paths: Vec<_> = own.map(originate).chain(imported(view)).collect();
    for Session { peer, is_internal, status } in view.sessions() {
        let Status::Established(far) = *status else { continue };
        for path in view.state.at(far).paths().iter().filter(|path| path.is_sent_to(peer.local_address, *is_internal)) {
            let prepended = (!is_internal).then_some(peer.remote_as);
            let as_path: Vec<u32> = prepended.into_iter().chain(path.as_path.iter().copied()).collect();
            if !as_path.contains(&bgp.asn) {
                let (prefix, peer, is_internal) = (path.prefix, Some(peer.address), *is_internal);
                paths.push(Path { prefix, as_path, peer, is_internal, imported_from: None });
            }
        }
    }
    paths.sort_by_key(|path| (path.prefix, path.as_path.len(), path.is_internal, path.peer));
    paths.dedup_by_key(|path| path.prefix);
    paths
}

/// What the VRFs of internal peers export with a target that this VRF imports.
fn imported(view: View<'_>) -> Vec<Path> {
    let (Some(vrf), mut paths) = (view.vrf(), Vec::new()) else { return Vec::new() };
    for session in view.state.view(view.position).sessions().iter().filter(|session| session.is_internal) {
        let Status::Established(far) = session.status else { continue };
        let is_wanted = |theirs: &Vrf| theirs.export_targets.iter().any(|target| vrf.import_targets.contains(target));
        for source in view.state.at(far).vrfs().filter(|source| source.vrf().is_some_and(is_wanted)) {
            let (peer, imported_from) = (Some(session.peer.address), Some(source.place()));
            let exported = source.paths().iter().filter(|path| !path.is_internal);
            paths.extend(exported.map(|path| Path { peer, is_internal: true, imported_from, ..path.clone() }));
        }
    }
    paths
}

impl Path {
    fn is_sent_to(&self, peer: Ipv4Addr, is_internal: bool) -> bool {
        self.peer != Some(peer) && !(is_internal && self.is_internal)
    }

    pub fn route(&self, view: View<'_>) -> Option<Route> {
        let next_hop = self.peer?;
        let resolver = if self.imported_from.is_some() { view.state.view(view.position) } else { view };
        let Route { gateway, interface, .. } = *resolver.longest_match(next_hop)?;
        let protocol = if self.is_internal { Protocol::InternalBgp } else { Protocol::ExternalBgp };
        let (next_hop, gateway) = (Some(next_hop), gateway.or(Some(next_hop)));
        Some(Route { prefix: self.prefix, protocol, metric: 0, next_hop, gateway, interface, exit: self.imported_from })
    }

    /// The AS numbers, then the origin code, if any.
    pub fn as_words(&self, origin: &str) -> String {
        let words: Vec<_> = self.as_path.iter().map(u32::to_string).chain([origin.to_owned()]).collect();
        words.join(" ").trim_end().to_owned()
    }
}

impl<'a> View<'a> {
    pub fn runs_bgp(self) -> bool {
        !self.router().bgp.peers.is_empty()
    }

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
            Status::Established(far) => self.state.at(far).router().id(),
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
