//! A network once it has converged, and one router's view of it.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;

use super::bgp::{self, Path, Session};
use super::{End, Interface, Network, Router, ospf};

pub struct State {
    pub network: Network,
    /// For each router, the routes in use, by prefix.
    pub routes: Vec<Vec<Route>>,
    /// For each router, one for each configured peer.
    pub sessions: Vec<Vec<Session>>,
    /// For each router, the best BGP path to each prefix.
    pub paths: Vec<Vec<Path>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Route {
    pub prefix: Ipv4Net,
    pub protocol: Protocol,
    pub metric: u32,
    /// As the protocol gave it. That of internal BGP is several links away.
    pub next_hop: Option<Ipv4Addr>,
    /// The neighbour that packets are handed to.
    pub gateway: Option<Ipv4Addr>,
    pub interface: usize,
}

/// In the order of preference.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protocol {
    Connected,
    Ospf,
    ExternalBgp,
    InternalBgp,
}

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub state: &'a State,
    pub position: usize,
}

/// An interface, with what its router can see of it.
#[derive(Clone, Copy)]
pub struct Port<'a> {
    state: &'a State,
    pub end: End,
    pub config: &'a Interface,
}

impl State {
    pub fn new(network: Network) -> Self {
        let count = network.routers.len();
        let mut state = Self { network, routes: vec![Vec::new(); count], sessions: Vec::new(), paths: Vec::new() };
        for position in 0..count {
            let view = state.view(position);
            let connected = view.ports().filter(|port| port.is_up()).map(Port::connected_route);
            let routes: Vec<_> = connected.chain(ospf::routes(view)).collect();
            state.install(position, routes);
        }
        state.sessions = (0..count).map(|position| bgp::sessions(state.view(position))).collect();
        state.paths = bgp::converge(&state);
        for position in 0..count {
            let routes: Vec<_> =
                state.paths[position].iter().filter_map(|path| path.route(state.view(position))).collect();
            state.install(position, routes);
        }
        state
    }

    pub fn view(&self, position: usize) -> View<'_> {
        View { state: self, position }
    }

    fn install(&mut self, position: usize, candidates: Vec<Route>) {
        let routes = &mut self.routes[position];
        routes.extend(candidates);
        routes.sort_by_key(|route| (route.prefix, route.protocol, route.metric));
        routes.dedup_by_key(|route| route.prefix);
    }

    fn port(&self, end: End) -> Port<'_> {
        Port { state: self, end, config: self.network.interface(end) }
    }

    fn across(&self, end: End) -> Option<End> {
        self.network.cables.iter().find_map(|&[a, b]| (a == end).then_some(b).or((b == end).then_some(a)))
    }
}

impl<'a> View<'a> {
    pub fn router(self) -> &'a Router {
        &self.state.network.routers[self.position]
    }

    pub fn port(self, interface: usize) -> Port<'a> {
        self.state.port(End { router: self.position, interface })
    }

    pub fn ports(self) -> impl Iterator<Item = Port<'a>> {
        (0..self.router().interfaces.len()).map(move |interface| self.port(interface))
    }

    /// Every port, or the one that the words name. `None` if they name none.
    pub fn ports_named(self, words: &[&str]) -> Option<Vec<Port<'a>>> {
        match words {
            [] => Some(self.ports().collect()),
            [name] => self.ports().find(|port| port.config.name == name.trim_end_matches(".0")).map(|port| vec![port]),
            _ => None,
        }
    }

    pub fn owns(self, address: Ipv4Addr) -> bool {
        self.ports().any(|port| port.is_up() && port.address() == address)
    }

    pub fn routes(self) -> &'a [Route] {
        &self.state.routes[self.position]
    }

    pub fn longest_match(self, address: Ipv4Addr) -> Option<&'a Route> {
        self.routes()
            .iter()
            .filter(|route| route.prefix.contains(&address))
            .max_by_key(|route| route.prefix.prefix_len())
    }

    pub fn sessions(self) -> &'a [Session] {
        &self.state.sessions[self.position]
    }

    pub fn paths(self) -> &'a [Path] {
        &self.state.paths[self.position]
    }
}

impl<'a> Port<'a> {
    pub fn view(self) -> View<'a> {
        self.state.view(self.end.router)
    }

    pub fn address(self) -> Ipv4Addr {
        self.config.address.addr()
    }

    pub fn is_loopback(self) -> bool {
        self.end.interface == 0
    }

    pub fn is_up(self) -> bool {
        let works = |interface: &Interface| interface.has_signal && !interface.shutdown;
        works(self.config) && self.state.across(self.end).is_none_or(|far| works(self.state.network.interface(far)))
    }

    /// The port at the other end of a link that works.
    pub fn neighbor(self) -> Option<Port<'a>> {
        self.state.across(self.end).filter(|_| self.is_up()).map(|far| self.state.port(far))
    }

    /// In groups of `digits`.
    pub fn mac(self, digits: usize, separator: &str) -> String {
        let all = format!("02000{:03x}{:04x}", (self.end.router + 1) % 0x1000, self.end.interface % 0x10000);
        (0..12).step_by(digits).map(|at| &all[at..at + digits]).collect::<Vec<_>>().join(separator)
    }

    /// The same in and out.
    pub fn packets(self) -> usize {
        if self.is_loopback() { 0 } else { 48_000 + 1_700 * self.end.interface }
    }

    fn connected_route(self) -> Route {
        let (prefix, interface) = (self.config.address.trunc(), self.end.interface);
        Route { prefix, protocol: Protocol::Connected, metric: 0, next_hop: None, gateway: None, interface }
    }
}

/// Of things that have a prefix, those that a command's words ask for: all, one prefix, or an address's longest match.
pub fn narrow<'a, T>(items: &'a [T], prefix: impl Fn(&T) -> Ipv4Net, words: &[&str]) -> Option<Vec<&'a T>> {
    let exact = match words {
        [] => return Some(items.iter().collect()),
        [word] if word.contains('/') => word.parse().ok()?,
        [address, mask] => Ipv4Net::with_netmask(address.parse().ok()?, mask.parse().ok()?).ok()?,
        [address] => {
            let address: Ipv4Addr = address.parse().ok()?;
            let covering = items.iter().filter(|item| prefix(item).contains(&address));
            return Some(covering.max_by_key(|item| prefix(item).prefix_len()).into_iter().collect());
        }
        _ => return None,
    };
    Some(items.iter().filter(|item| prefix(item) == exact).collect())
}
