//! A network once it has converged, and the view of it from one VRF of one router.

use std::collections::{BTreeMap, HashMap};
use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicUsize, Ordering};

use ipnet::Ipv4Net;

use super::bgp::{self, Path, Session};
use super::config::DEFAULT_VRF;
use super::switching::Tree;
use super::{End, Interface, Kind, Network, Router, Trouble, Vendor, Vrf, ospf};

pub struct State {
    pub network: Network,
    /// For each router, the default VRF's and then those of its `vrfs`.
    pub tables: Vec<Vec<Table>>,
    pub trees: BTreeMap<u16, Tree>,
    cables: HashMap<End, End>,
    /// For each router, how many commands it has answered. Counters rise with this, so no test depends on time.
    ticks: Vec<AtomicUsize>,
}

#[derive(Clone, Default)]
pub struct Table {
    /// The routes in use, by prefix.
    pub routes: Vec<Route>,
    /// One for each configured peer.
    pub sessions: Vec<Session>,
    /// The best BGP path to each prefix.
    pub paths: Vec<Path>,
}

/// A router's position, and that of one of its tables.
pub type Place = (usize, usize);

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
    /// Where the packets of a VPN route come out of the provider's network.
    pub exit: Option<Place>,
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
    pub table: usize,
}

/// An interface, with what its router can see of it.
#[derive(Clone, Copy)]
pub struct Port<'a> {
    pub state: &'a State,
    pub end: End,
    pub config: &'a Interface,
}

impl State {
    pub fn new(network: Network) -> Self {
        let mut state = Self {
            tables: network.routers.iter().map(|router| vec![Table::default(); router.vrfs.len() + 1]).collect(),
            trees: BTreeMap::new(),
            cables: network.cables.iter().flat_map(|&[a, b]| [(a, b), (b, a)]).collect(),
            ticks: network.routers.iter().map(|_| AtomicUsize::new(0)).collect(),
            network,
        };
        state.trees = Tree::of_each_vlan(&state);
        for place in state.places() {
            let view = state.at(place);
            let connected = view.routed_ports().filter(|port| port.is_up()).map(Port::connected_route);
            let routes = connected.chain(ospf::routes(view)).collect();
            state.install(place, routes);
        }
        for place in state.places() {
            state.tables[place.0][place.1].sessions = bgp::sessions(state.at(place));
        }
        bgp::converge(&mut state);
        for place in state.places() {
            let routes = state.at(place).paths().iter().filter_map(|path| path.route(state.at(place))).collect();
            state.install(place, routes);
        }
        state
    }

    /// Counters keep their values.
    pub fn change_to(&mut self, network: Network) {
        *self = Self { ticks: std::mem::take(&mut self.ticks), ..Self::new(network) };
    }

    /// From the router's default VRF.
    pub fn view(&self, position: usize) -> View<'_> {
        self.at((position, 0))
    }

    pub fn at(&self, (position, table): Place) -> View<'_> {
        View { state: self, position, table }
    }

    pub fn places(&self) -> Vec<Place> {
        let of_router =
            |(position, tables): (usize, &Vec<Table>)| (0..tables.len()).map(move |table| (position, table));
        self.tables.iter().enumerate().flat_map(of_router).collect()
    }

    pub fn port(&self, end: End) -> Port<'_> {
        Port { state: self, end, config: self.network.interface(end) }
    }

    fn install(&mut self, (position, table): Place, candidates: Vec<Route>) {
        let routes = &mut self.tables[position][table].routes;
        routes.extend(candidates);
        routes.sort_by_key(|route| (route.prefix, route.protocol, route.metric));
        routes.dedup_by_key(|route| route.prefix);
    }
}

impl<'a> View<'a> {
    pub fn router(self) -> &'a Router {
        &self.state.network.routers[self.position]
    }

    pub fn place(self) -> Place {
        (self.position, self.table)
    }

    /// `None` in the default VRF.
    pub fn vrf(self) -> Option<&'a Vrf> {
        self.router().vrfs.get(self.table.checked_sub(1)?)
    }

    pub fn vrf_name(self) -> &'a str {
        self.vrf().map_or(DEFAULT_VRF, |vrf| &vrf.name)
    }

    pub fn vrfs(self) -> impl Iterator<Item = Self> {
        (0..=self.router().vrfs.len()).map(move |table| Self { table, ..self })
    }

    pub fn in_vrf(self, name: &str) -> Option<Self> {
        self.vrfs().find(|view| view.vrf_name() == name)
    }

    pub fn tick(self) {
        self.state.ticks[self.position].fetch_add(1, Ordering::Relaxed);
    }

    pub fn ticks(self) -> usize {
        self.state.ticks[self.position].load(Ordering::Relaxed)
    }

    pub fn port(self, interface: usize) -> Port<'a> {
        self.state.port(End { router: self.position, interface })
    }

    /// Of the whole router.
    pub fn ports(self) -> impl Iterator<Item = Port<'a>> {
        (0..self.router().interfaces.len()).map(move |interface| self.port(interface))
    }

    /// Those with an address in this VRF.
    pub fn routed_ports(self) -> impl Iterator<Item = Port<'a>> {
        self.ports().filter(move |port| port.config.address.is_some() && port.config.vrf == self.vrf_name())
    }

    /// Every port, or the one that the words name. `None` if they name none.
    pub fn ports_named(self, words: &[&str]) -> Option<Vec<Port<'a>>> {
        let is_named = |port: &Port<'_>| {
            words.iter().all(|word| [port.config.name.clone(), port.unit()].contains(&(*word).into()))
        };
        Some(self.ports().filter(is_named).collect::<Vec<_>>()).filter(|ports| !ports.is_empty())
    }

    pub fn owns(self, address: Ipv4Addr) -> bool {
        self.routed_ports().any(|port| port.answers_to(address))
    }

    pub fn routes(self) -> &'a [Route] {
        &self.state.tables[self.position][self.table].routes
    }

    pub fn longest_match(self, address: Ipv4Addr) -> Option<&'a Route> {
        self.routes()
            .iter()
            .filter(|route| route.prefix.contains(&address))
            .max_by_key(|route| route.prefix.prefix_len())
    }

    pub fn sessions(self) -> &'a [Session] {
        &self.state.tables[self.position][self.table].sessions
    }

    pub fn paths(self) -> &'a [Path] {
        &self.state.tables[self.position][self.table].paths
    }
}

impl<'a> Port<'a> {
    /// From the VRF that it is in.
    pub fn view(self) -> View<'a> {
        let router = self.state.view(self.end.router);
        router.in_vrf(&self.config.vrf).unwrap_or(router)
    }

    /// Unspecified if it has none.
    pub fn net(self) -> Ipv4Net {
        self.config.address.unwrap_or_default()
    }

    pub fn address(self) -> Ipv4Addr {
        self.net().addr()
    }

    pub fn answers_to(self, address: Ipv4Addr) -> bool {
        let is_shared = self.config.gateway.is_some_and(|gateway| gateway.address == address);
        (self.address() == address || is_shared && self.is_active_gateway()) && self.is_up()
    }

    pub fn is_loopback(self) -> bool {
        self.config.kind == Kind::Loopback
    }

    pub fn has(self, trouble: Trouble) -> bool {
        self.config.trouble == Some(trouble)
    }

    /// Whether this end of its cable, or the other, has the trouble.
    pub fn shares(self, trouble: Trouble) -> bool {
        self.has(trouble) || self.across().is_some_and(|far| far.has(trouble))
    }

    pub fn is_up(self) -> bool {
        let is_shut = |port: Port<'_>| port.config.shutdown || port.lag().is_some_and(|lag| lag.config.shutdown);
        let is_dead = is_shut(self)
            || self.across().is_some_and(is_shut)
            || self.shares(Trouble::NoSignal)
            || self.shares(Trouble::ErrorDisabled);
        !is_dead && (self.config.kind != Kind::Lag || self.members().any(Port::is_bundled))
    }

    /// The port at the other end of a cable that works.
    pub fn neighbor(self) -> Option<Port<'a>> {
        self.across().filter(|_| self.is_up())
    }

    /// In groups of `digits`.
    pub fn mac(self, digits: usize, separator: &str) -> String {
        let all = format!("02000{:03x}{:04x}", (self.end.router + 1) % 0x1000, self.end.interface % 0x10000);
        write_mac(&all, digits, separator)
    }

    /// The same in and out.
    pub fn packets(self) -> usize {
        let recent = if self.is_up() { 1000 * self.view().ticks() } else { 0 };
        if self.is_loopback() { 0 } else { 48_000 + 1_700 * self.end.interface + recent }
    }

    /// A LAG counts those of its members.
    pub fn crc_errors(self) -> usize {
        let own = if self.shares(Trouble::Corrupting) { 900 + 100 * self.view().ticks() } else { 0 };
        own + self.members().map(Port::crc_errors).sum::<usize>()
    }

    pub fn carrier_changes(self) -> usize {
        if self.shares(Trouble::Flapping) { 400 + 2 * self.view().ticks() } else { 1 }
    }

    /// What it sends and receives, in dBm. Only cables between devices are fibres.
    pub fn light(self) -> Option<(f64, f64)> {
        self.across().map(|_| (-2.2, if self.neighbor().is_some() { -3.1 } else { -40.0 }))
    }

    /// As tables with narrow columns write it.
    pub fn short_name(self) -> String {
        let name = &self.config.name;
        let (word, number) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
        let letters = if self.view().router().vendor == Vendor::Nxos && word == "Ethernet" { 3 } else { 2 };
        format!(
            "{}{}{number}",
            word.get(..1).unwrap_or_default().to_uppercase(),
            word.get(1..letters).unwrap_or_default()
        )
    }

    /// The name of its Junos unit.
    pub fn unit(self) -> String {
        if self.config.name.contains('.') { self.config.name.clone() } else { format!("{}.0", self.config.name) }
    }

    fn across(self) -> Option<Port<'a>> {
        self.state.cables.get(&self.end).map(|far| self.state.port(*far))
    }

    fn connected_route(self) -> Route {
        let (prefix, interface) = (self.net().trunc(), self.end.interface);
        Route { prefix, protocol: Protocol::Connected, metric: 0, next_hop: None, gateway: None, interface, exit: None }
    }
}

/// A MAC in any notation, in groups of `digits`.
pub fn write_mac(mac: &str, digits: usize, separator: &str) -> String {
    let all: Vec<char> = mac.chars().filter(char::is_ascii_hexdigit).collect();
    all.chunks(digits).map(String::from_iter).collect::<Vec<_>>().join(separator)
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
