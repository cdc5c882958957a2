//! Layer 2: LAGs, a spanning tree for each VLAN, and who can hear whom.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::Ipv4Addr;

use super::state::{Port, State, View, write_mac};
use super::{End, Kind, Switchport, Trouble, Vendor};

/// For each switch: its root, the links to that root, and the port that leads there.
pub struct Tree(Vec<Option<(usize, usize, Option<usize>)>>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Root,
    Designated,
    Alternate,
    /// Blocked, because the two ends disagree on whether this VLAN is the native one.
    Broken,
}

/// A host, or a router's interface, as heard from somewhere.
pub struct Station<'a> {
    /// As `aa:bb:cc:dd:ee:ff`.
    pub mac: String,
    pub address: Ipv4Addr,
    /// `None` for a host.
    pub interface: Option<Port<'a>>,
    /// The ports by which a frame leaves each device on its way there.
    pub way: Vec<Port<'a>>,
}

/// What a switch says of one VLAN's spanning tree.
pub struct Instance<'a> {
    pub vlan: u16,
    pub root: View<'a>,
    pub root_port: Option<Port<'a>>,
    pub ports: Vec<(Port<'a>, Role)>,
    pub changes: usize,
    pub last_change_seconds: usize,
    pub last_change_from: Option<Port<'a>>,
}

impl Tree {
    pub fn of_each_vlan(state: &State) -> BTreeMap<u16, Self> {
        let vlans: BTreeSet<u16> = state.network.routers.iter().flat_map(|r| &r.vlans).map(|vlan| vlan.id).collect();
        vlans.into_iter().map(|vlan| (vlan, Self::new(state, vlan))).collect()
    }

    /// All links cost the same. Each part of a VLAN that is cut apart elects its own root.
    fn new(state: &State, vlan: u16) -> Self {
        let mut tree = vec![None; state.network.routers.len()];
        let mut candidates: Vec<usize> = (0..tree.len()).collect();
        candidates.sort_by_key(|&position| state.network.routers[position].bridge_priority);
        for root in candidates {
            let mut queue = VecDeque::from([(root, 0, None)]);
            while let Some((position, distance, root_port)) = queue.pop_front() {
                if tree[position].is_none() {
                    tree[position] = Some((root, distance, root_port));
                    let beside = state.view(position).ports().filter_map(|port| port.partner_in(vlan));
                    queue.extend(beside.map(|far| (far.end.router, distance + 1, Some(far.end.interface))));
                }
            }
        }
        Self(tree)
    }
}

impl<'a> Port<'a> {
    pub fn lag(self) -> Option<Self> {
        self.config.lag.map(|interface| self.state.port(End { interface, ..self.end }))
    }

    pub fn members(self) -> impl Iterator<Item = Self> {
        let ports = (self.config.kind == Kind::Lag).then(|| self.state.view(self.end.router).ports());
        ports.into_iter().flatten().filter(move |port| port.config.lag == Some(self.end.interface))
    }

    pub fn is_bundled(self) -> bool {
        self.is_up() && !self.shares(Trouble::Suspended)
    }

    /// Only Cisco's platforms speak CDP.
    pub fn cdp_neighbor(self) -> Option<Self> {
        let speaks = |port: &Self| matches!(port.view().router().vendor, Vendor::Ios | Vendor::Nxos);
        self.neighbor().filter(|far| speaks(&self) && speaks(far))
    }

    /// `None` if the VLAN is not on this port.
    pub fn role(self, vlan: u16) -> Option<Role> {
        let Tree(tree) = self.state.trees.get(&vlan).filter(|_| self.carries(vlan))?;
        let rank = |port: Self| tree[port.end.router].map(|(_, distance, _)| (distance, port.end.router));
        let is_root = |port: Self| tree[port.end.router].is_some_and(|(.., root)| root == Some(port.end.interface));
        Some(match self.partner_in(vlan) {
            None if self.disputes(vlan) => Role::Broken,
            Some(_) if is_root(self) => Role::Root,
            Some(far) if !is_root(far) && rank(far) < rank(self) => Role::Alternate,
            _ => Role::Designated,
        })
    }

    pub fn forwards(self, vlan: u16) -> bool {
        matches!(self.role(vlan), Some(Role::Root | Role::Designated))
    }

    /// Whoever hears a broadcast from this routed interface.
    pub fn stations(self) -> Vec<Station<'a>> {
        match self.config.kind {
            Kind::Vlan(vlan) if self.is_up() => self.view().stations_in(vlan),
            _ => self.neighbor().map(|far| far.station(vec![self])).into_iter().collect(),
        }
    }

    /// It is, unless it hears a better member of its group.
    pub fn is_active_gateway(self) -> bool {
        let rank = |port: Self| port.config.gateway.map(|gateway| (gateway.group, (gateway.priority, port.address())));
        let Some((group, ours)) = rank(self).filter(|_| self.is_up()) else { return false };
        let mut others = self.stations().into_iter().filter_map(|station| rank(station.interface?));
        !others.any(|(theirs_group, theirs)| theirs_group == group && theirs > ours)
    }

    fn station(self, way: Vec<Self>) -> Station<'a> {
        Station { mac: self.mac(2, ":"), address: self.address(), interface: Some(self), way }
    }

    fn carries(self, vlan: u16) -> bool {
        self.config.switchport.as_ref().is_some_and(|settings| settings.vlans().contains(&vlan)) && self.is_up()
    }

    /// The port or LAG at the other end.
    fn partner(self) -> Option<Self> {
        let cabled = self.members().find(|member| member.is_bundled()).unwrap_or(self);
        cabled.neighbor().map(|far| far.lag().unwrap_or(far))
    }

    fn partner_in(self, vlan: u16) -> Option<Self> {
        self.carries(vlan).then(|| self.partner())?.filter(|far| far.carries(vlan) && !self.disputes(vlan))
    }

    fn disputes(self, vlan: u16) -> bool {
        let is_native = |port: Self| port.config.switchport.as_ref().and_then(Switchport::native) == Some(vlan);
        self.partner().is_some_and(|far| is_native(far) != is_native(self))
    }
}

impl<'a> View<'a> {
    /// `None` if the words name no port.
    pub fn switchports_named(self, words: &[&str]) -> Option<Vec<(Port<'a>, &'a Switchport)>> {
        let ports = self.ports_named(words)?.into_iter();
        Some(ports.filter_map(|port| Some((port, port.config.switchport.as_ref()?))).collect())
    }

    /// Each VLAN that has a VNI, and that VNI.
    pub fn vnis(self) -> impl Iterator<Item = (u16, u32)> {
        self.router().vlans.iter().filter_map(|vlan| Some((vlan.id, vlan.vni?)))
    }

    /// VLAN, MAC and port, narrowed by whichever of the three the options name.
    pub fn mac_table(self, options: &[&str]) -> Vec<(u16, String, Port<'a>)> {
        let wanted = options.iter().filter(|word| !["address", "interface", "vlan", "vlan-id"].contains(word));
        let is_wanted = |(vlan, mac, port): &(u16, String, Port<'_>)| {
            let names = [vlan.to_string(), mac.clone(), write_mac(mac, 4, "."), port.config.name.clone(), port.unit()];
            wanted.clone().all(|word| names.iter().any(|name| name == word))
        };
        let of_vlan = |vlan: u16| self.stations_in(vlan).into_iter().map(move |far| (vlan, far.mac, far.way[0]));
        self.router().vlans.iter().flat_map(|vlan| of_vlan(vlan.id)).filter(is_wanted).collect()
    }

    /// Address, MAC and interface in this VRF, narrowed by the address that the words name.
    pub fn arp_table(self, words: &[&str]) -> Vec<(Ipv4Addr, String, Port<'a>)> {
        let of_port = |port: Port<'a>| port.stations().into_iter().map(move |far| (far.address, far.mac, port));
        let is_wanted = |address: &Ipv4Addr| words.iter().all(|word| *word == address.to_string());
        self.routed_ports().flat_map(of_port).filter(|(address, ..)| is_wanted(address)).collect()
    }

    /// One for each VLAN that is on a working port.
    pub fn spanning_trees(self) -> Vec<Instance<'a>> {
        let instance = |vlan: u16| {
            let ports: Vec<_> = self.ports().filter_map(|port| Some((port, port.role(vlan)?))).collect();
            let (root, _, root_port) = self.state.trees.get(&vlan)?.0[self.position].filter(|_| !ports.is_empty())?;
            let root_port = root_port.map(|interface| self.port(interface));
            let flaps = |port: &Port<'_>| port.members().chain([*port]).any(|port| port.shares(Trouble::Flapping));
            let churn = self.flood(vlan).into_iter().find_map(|(switch, way)| {
                let origin = switch.ports().find(|port| port.forwards(vlan) && flaps(port))?;
                Some(way.first().copied().unwrap_or(origin))
            });
            let (changes, last_change_seconds) =
                if churn.is_some() { (9000 + 3 * self.ticks(), 4) } else { (7, 1_900_800) };
            let last_change_from = churn.or(root_port);
            Some(Instance {
                vlan,
                root: self.state.view(root),
                root_port,
                ports,
                changes,
                last_change_seconds,
                last_change_from,
            })
        };
        self.router().vlans.iter().filter_map(|vlan| instance(vlan.id)).collect()
    }

    /// The stations on other devices, and the hosts on this one.
    fn stations_in(self, vlan: u16) -> Vec<Station<'a>> {
        let mut stations = Vec::new();
        for (switch, way) in self.flood(vlan) {
            let interface = switch.ports().find(|port| port.config.kind == Kind::Vlan(vlan) && port.is_up());
            stations.extend(interface.filter(|_| !way.is_empty()).map(|interface| interface.station(way.clone())));
            for host in self.state.network.hosts.iter().filter(|host| host.at.router == switch.position) {
                let port = self.state.port(host.at);
                if port.carries(vlan) {
                    let way = [way.as_slice(), &[port]].concat();
                    stations.push(Station { mac: host.mac.clone(), address: host.address, interface: None, way });
                }
            }
        }
        stations
    }

    /// Each switch that a broadcast reaches, nearest first, and the way there. A tree has no loop to guard against.
    fn flood(self, vlan: u16) -> Vec<(Self, Vec<Port<'a>>)> {
        let mut reached = vec![(self, Vec::<Port<'a>>::new())];
        let mut next = 0;
        while let Some((switch, way)) = reached.get(next).cloned() {
            for port in switch.ports().filter(|port| port.forwards(vlan)) {
                let is_onward =
                    |far: &Port<'_>| far.forwards(vlan) && way.last().is_none_or(|last| last.end != far.end);
                if let Some(far) = port.partner_in(vlan).filter(is_onward) {
                    reached.push((far.view(), [way.as_slice(), &[port]].concat()));
                }
            }
            next += 1;
        }
        reached
    }
}
