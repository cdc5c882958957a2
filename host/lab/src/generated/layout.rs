//! Draws a network's shape, names and addresses.

use std::net::{Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::network::{Carrier, Core, End, FULL_MTU, Igp, KernelEntry, Lan, Nat, Port, Uplink, nth};
use super::{Family, Kind, Network, Node};
use crate::draw::Draw;

const LEAST_NODES: usize = 6;
const MOST_NODES: usize = 20;
/// A router, a switch and three hosts.
const LARGEST_LAN: usize = 5;
const PORT_STEMS: &[&str] = &["eth", "ens", "swp", "eno", "enp2s", "ge-0-0-", "port"];
pub(super) const HOST_ROLES: &[&str] = &["desk", "pc", "web", "db", "app", "srv", "nas", "kiosk"];

/// The cables of a core, and its routers in the order in which they get a LAN.
struct Shape(&'static [[usize; 2]], &'static [usize]);

const SHAPES: &[(u32, Shape)] = &[
    (4, Shape(&[[0, 1]], &[0, 1])),
    (2, Shape(&[[0, 1], [0, 1]], &[0, 1])),
    (5, Shape(&[[0, 1], [1, 2]], &[0, 2, 1])),
    (2, Shape(&[[0, 1], [1, 2], [2, 0]], &[0, 1, 2])),
    (5, Shape(&[[0, 1], [0, 2], [1, 3], [2, 3]], &[0, 3, 1, 2])),
    (1, Shape(&[[0, 1], [0, 2], [0, 3]], &[1, 2, 3, 0])),
    (1, Shape(&[[0, 1], [1, 2], [2, 3], [3, 4], [4, 0]], &[0, 2, 4, 1, 3])),
    (2, Shape(&[[0, 2], [0, 3], [0, 4], [1, 2], [1, 3], [1, 4]], &[2, 4, 3])),
    (1, Shape(&[[0, 1], [0, 2], [1, 3], [2, 4], [3, 5], [4, 5]], &[0, 5, 1, 4])),
];

pub(super) struct Layout<'a> {
    pub network: &'a mut Network,
    pub draw: &'a mut Draw,
    naming: u32,
    /// For each node, how its ports' names begin, and the first one's number.
    port_names: Vec<(&'static str, u32)>,
    link_length: u8,
    core_as: u32,
}

pub(super) fn lay_out(network: &mut Network, draw: &mut Draw) {
    let mut layout = Layout::new(network, draw);
    layout.choose_carriers();
    let homes = layout.build_core();
    let wanted = *layout.draw.weighted(&[(12, 2), (5, 3), (1, 4), (1, 6)]);
    for (count, &home) in homes.iter().cycle().enumerate() {
        let nodes = layout.network.nodes.len();
        if (count >= wanted && nodes >= LEAST_NODES) || nodes + LARGEST_LAN > MOST_NODES {
            break;
        }
        layout.add_lan(home);
    }
    layout.narrow_a_link();
}

fn draw_blocks(draw: &mut Draw) -> Vec<IpNet> {
    let (first, seconds) = draw.pick(&[(10, 0..250), (10, 0..250), (172, 16..32), (100, 64..128)]).clone();
    let mut blocks = vec![IpNet::new_assert(Ipv4Addr::new(first, draw.number(seconds) as u8, 0, 0).into(), 16)];
    if draw.chance(35) {
        let (a, b) = *draw.pick(&[(0x2001, 0xdb8), (0xfd42, 0x7c1)]);
        blocks.push(IpNet::new_assert(Ipv6Addr::new(a, b, draw.number(1..0xf000) as u16, 0, 0, 0, 0, 0).into(), 48));
    }
    blocks
}

/// The /24 or /64 with this number in a block, cut to `length` if it is IPv4.
fn subnet(block: IpNet, number: u32, length: u8) -> IpNet {
    match block {
        IpNet::V4(_) => IpNet::new_assert(nth(block, number << 8).addr(), length),
        IpNet::V6(block) => {
            IpNet::new_assert(Ipv6Addr::from_bits(block.addr().to_bits() | (u128::from(number) << 64)).into(), 64)
        }
    }
}

/// A prefix of the block that is in use nowhere.
pub(super) fn spare_prefix(block: IpNet, draw: &mut Draw) -> IpNet {
    subnet(block, draw.number(240..250), 24)
}

impl<'a> Layout<'a> {
    pub fn new(network: &'a mut Network, draw: &'a mut Draw) -> Self {
        (network.has_links_file, network.has_descriptions) = (draw.chance(50), draw.chance(50));
        network.blocks = draw_blocks(draw);
        let (naming, link_length, core_as) = (draw.number(0..4), *draw.pick(&[30, 30, 31, 29]), draw.private_as());
        Self { network, draw, naming, port_names: Vec::new(), link_length, core_as }
    }

    fn choose_carriers(&mut self) {
        let igp = *self.draw.weighted(&[(3, Igp::Ospf), (2, Igp::Isis)]);
        let designs = [(3, Carrier::Static), (8, Carrier::Igp(igp)), (4, Carrier::Ebgp), (4, Carrier::Ibgp(igp))];
        let first = *self.draw.weighted(&designs);
        let second = *self.draw.weighted(&[(6, first), (3, Carrier::Static), (1, Carrier::Igp(Igp::Ospf))]);
        let carriers = self.network.families().into_iter().zip([first, second]).collect();
        let may_be_unnumbered = matches!(first, Carrier::Igp(Igp::Ospf) | Carrier::Ibgp(Igp::Ospf) | Carrier::Ebgp);
        let is_unnumbered = may_be_unnumbered && self.draw.chance(30);
        self.network.core = Core { carriers, is_unnumbered, routes_links: self.draw.chance(70), ..Core::default() };
    }

    /// Returns the routers that may have LANs.
    fn build_core(&mut self) -> Vec<usize> {
        let Shape(cables, homes) = self.draw.weighted(SHAPES);
        let (mut homes, routers) = (homes.to_vec(), cables.iter().flatten().max().map_or(0, |last| last + 1));
        (0..routers).for_each(|_| self.add_core_router());
        for &[a, b] in *cables {
            self.add_core_link(a, b);
        }
        if self.draw.chance(25) {
            let a = self.draw.index(routers);
            let b = (a + 1 + self.draw.index(routers - 1)) % routers;
            let ends = self.add_core_link(a, b);
            ends.iter().for_each(|&end| self.network.port_mut(end).is_drained = true);
            self.network.port_mut(ends[0]).is_shut = self.draw.chance(40);
            self.network.features.insert("drained-link");
        }
        let runs_ospf = matches!(self.network.core.carriers[0].1, Carrier::Igp(Igp::Ospf) | Carrier::Ibgp(Igp::Ospf));
        if runs_ospf && self.draw.chance(35) {
            self.add_core_router();
            self.add_core_link(homes[0], routers);
            self.network.core.area = Some((routers, self.draw.number(1..60)));
            homes[0] = routers;
        }
        homes
    }

    fn add_core_router(&mut self) {
        let (role, place) = (*self.draw.pick(&["core", "rtr", "agg", "dist"]), self.draw.place());
        let router = self.add_router(role, place);
        if self.network.core.carriers[0].1 != Carrier::Ebgp {
            self.network.nodes[router].asn = self.core_as;
        }
        self.network.core.routers += 1;
    }

    pub fn add_core_link(&mut self, a: usize, b: usize) -> [End; 2] {
        let ends = self.plug(a, b);
        let Core { carriers, is_unnumbered, .. } = self.network.core.clone();
        for (family, carrier) in carriers.iter().copied() {
            if !is_unnumbered || carrier != carriers[0].1 {
                self.number_link(ends, family);
            } else if family == Family::V4 && carrier != Carrier::Ebgp {
                for end in ends {
                    let borrowed = self.network.nodes[end.node].loopbacks[0];
                    self.network.port_mut(end).addresses.push(borrowed);
                }
            }
        }
        self.network.core.links.push(ends);
        ends
    }

    pub fn number_link(&mut self, ends: [End; 2], family: Family) {
        let Some(block) = family.among(&self.network.blocks) else { return };
        let prefix = subnet(block, self.draw.fresh("subnet", 1..240), self.link_length);
        for (end, offset) in ends.into_iter().zip(u32::from(prefix.prefix_len() != 31)..) {
            self.network.port_mut(end).addresses.push(nth(prefix, offset));
        }
    }

    fn add_lan(&mut self, home: usize) {
        let place = self.network.nodes[home].place;
        let has_provider = self.network.nodes.iter().any(|node| node.is_outside);
        let is_outside = !self.network.lans.is_empty() && !has_provider && self.draw.chance(15);
        let uplink = (is_outside || self.draw.chance(33)).then(|| self.add_edge(home, is_outside));
        let mut prefixes = if is_outside { self.outside_prefixes() } else { self.own_prefixes() };
        let nat = uplink.filter(|_| !is_outside && self.draw.chance(50)).map(|uplink| self.draw_nat(uplink));
        if nat.is_some() {
            let private = Ipv4Addr::new(192, 168, self.draw.fresh("private", 0..250) as u8, 0);
            prefixes[0] = IpNet::new_assert(private.into(), 24);
        }

        let mut routers = vec![uplink.map_or(home, |uplink| uplink.edge.node)];
        if uplink.is_none() && self.draw.chance(18) {
            let neighbours = self.network.nodes[home].ports.iter().map(|port| port.peer.node);
            routers.extend(neighbours.filter(|&node| node < self.network.core.routers).take(1));
        }
        let has_switch = routers.len() > 1 || (!is_outside && self.draw.chance(35));
        let switch = has_switch.then(|| self.add_node(Kind::Switch, "sw", place));
        let count = if has_switch { *self.draw.weighted(&[(2, 1), (5, 2), (1, 3)]) } else { 1 };
        let role = *self.draw.pick(HOST_ROLES);
        let hosts: Vec<usize> = (0..count).map(|_| self.add_node(Kind::Host, role, place)).collect();
        let gateways: Vec<End> = routers.iter().map(|&it| self.plug(it, switch.unwrap_or(hosts[0]))[0]).collect();
        for &host in &hosts {
            self.network.nodes[host].is_outside = is_outside;
            if let Some(switch) = switch {
                self.plug(switch, host);
            }
        }
        self.network.features.extend(has_switch.then_some("bridge"));
        let lan = Lan { prefixes, gateways, hosts, uplink, nat };
        self.number_lan(&lan);
        self.network.lans.push(lan);
    }

    fn add_edge(&mut self, home: usize, is_outside: bool) -> Uplink {
        let role = if is_outside { "isp" } else { *self.draw.pick(&["edge", "gw", "fw", "cpe"]) };
        let router = self.add_router(role, self.network.nodes[home].place);
        self.network.nodes[router].is_outside = is_outside;
        self.network.features.extend(is_outside.then_some("outside-peer"));
        let [core, edge] = self.plug(home, router);
        self.network.families().into_iter().for_each(|family| self.number_link([core, edge], family));
        Uplink { core, edge, speaks_bgp: is_outside || self.draw.chance(45) }
    }

    pub fn own_prefixes(&mut self) -> Vec<IpNet> {
        let (number, length) = (self.draw.fresh("subnet", 1..240), *self.draw.pick(&[24, 24, 25, 26]));
        self.network.blocks.iter().map(|&block| subnet(block, number, length)).collect()
    }

    fn outside_prefixes(&mut self) -> Vec<IpNet> {
        let v4 = Ipv4Addr::from(*self.draw.pick(&[[198, 51, 100, 0], [203, 0, 113, 0], [192, 0, 2, 0]]));
        let v6 = Ipv6Addr::new(0x2001, 0xdb8, self.draw.number(0xf000..0xffff) as u16, 1, 0, 0, 0, 0);
        let both = [IpNet::new_assert(v4.into(), 24), IpNet::new_assert(v6.into(), 64)];
        both[..self.network.blocks.len()].to_vec()
    }

    fn draw_nat(&mut self, uplink: Uplink) -> Nat {
        let pool = subnet(self.network.blocks[0], self.draw.fresh("subnet", 1..240), 27);
        let of_uplink = self.network.address_at(uplink.edge, Family::V4).filter(|_| self.draw.chance(50));
        Nat { pool, source: of_uplink.unwrap_or(nth(pool, 1).addr()) }
    }

    /// Gateways take the first or the last addresses of a /26, and hosts those between. Returns the hosts' first gateway.
    pub fn number_lan(&mut self, lan: &Lan) -> IpNet {
        let offsets = *self.draw.pick(&[[1, 2, 3], [1, 2, 3], [62, 61, 60]]);
        let is_shared = lan.gateways.len() > 1;
        for (gateway, &offset) in lan.gateways.iter().zip(&offsets[usize::from(is_shared)..]) {
            self.network.port_mut(*gateway).addresses = lan.prefixes.iter().map(|&it| nth(it, offset)).collect();
        }
        for &host in &lan.hosts {
            let (offset, host) = (self.draw.fresh("host", 10..50), &mut self.network.nodes[host]);
            for &prefix in &lan.prefixes {
                host.ports[0].addresses.push(nth(prefix, offset));
                let text = format!("default via {}", nth(prefix, offsets[0]).addr());
                host.routes.push(KernelEntry { family: Family::of(prefix.addr()), text });
            }
        }
        if is_shared {
            self.share_gateway(lan, offsets[0]);
        }
        nth(lan.prefixes[0], offsets[0])
    }

    fn share_gateway(&mut self, lan: &Lan, offset: u32) {
        self.network.features.insert("vrrp");
        for &prefix in &lan.prefixes {
            let (group, address) = (self.draw.fresh("vrrp", 1..250), nth(prefix, offset));
            for (&gateway, priority) in lan.gateways.iter().zip([200, 100]) {
                let port = self.network.port(gateway).name.clone();
                self.network.nodes[gateway.node].keepalived += &format!(
                    "vrrp_instance GW{group} {{\n version 3\n interface {port}\n virtual_router_id {group}\n \
                     priority {priority}\n advert_int 1\n virtual_ipaddress {{\n  {address}\n }}\n}}\n"
                );
            }
        }
    }

    fn narrow_a_link(&mut self) {
        if !self.draw.chance(22) {
            return;
        }
        let uplinks = self.network.lans.iter().filter_map(|lan| lan.uplink).map(|it| [it.core, it.edge]);
        let links: Vec<[End; 2]> = self.network.core.links.iter().copied().chain(uplinks).collect();
        let mtu = *self.draw.pick(&[1400, 1420, 1450, 1492]);
        self.draw.pick(&links).iter().for_each(|&end| self.network.port_mut(end).mtu = mtu);
        self.network.features.insert("smaller-mtu");
    }

    pub fn add_router(&mut self, role: &'static str, place: &'static str) -> usize {
        let (router, offset) = (self.add_node(Kind::Router, role, place), self.draw.fresh("loopback", 1..250));
        let loopbacks = self.network.blocks.iter().map(|&block| IpNet::from(nth(block, offset).addr()));
        self.network.nodes[router].loopbacks = loopbacks.collect();
        self.network.nodes[router].asn = self.draw.private_as();
        router
    }

    pub fn add_node(&mut self, kind: Kind, role: &'static str, place: &'static str) -> usize {
        let number = self.draw.fresh("name", 1..60);
        let name = match self.naming {
            0 => format!("{place}-{role}{number}"),
            1 => format!("{role}{number}"),
            2 => format!("{role}-{number:02}-{place}"),
            _ => format!("{place}{number:02}{role}"),
        };
        self.network.nodes.push(Node { name, kind, role, place, ..Node::default() });
        self.port_names.push((*self.draw.pick(PORT_STEMS), self.draw.number(0..4)));
        self.network.nodes.len() - 1
    }

    pub fn plug(&mut self, a: usize, b: usize) -> [End; 2] {
        let ends = [a, b].map(|node| End { node, port: self.network.nodes[node].ports.len() });
        for (end, peer) in [(ends[0], ends[1]), (ends[1], ends[0])] {
            let (stem, first) = self.port_names[end.node];
            self.network.nodes[end.node].ports.push(Port {
                name: format!("{stem}{}", first as usize + end.port),
                mac: self.draw.mac(),
                addresses: Vec::new(),
                peer,
                mtu: FULL_MTU,
                is_shut: false,
                is_drained: false,
                is_in_a_vrf: false,
            });
        }
        ends
    }
}
