//! Sites whose LANs are joined by tunnels, across a core that has no route to them.

mod gre;
mod ipsec;
mod wireguard;

use std::net::IpAddr;

use ipnet::IpNet;

use super::Design;
use super::parts::{ANY_CARRIER, GUEST_DEAD_SECONDS, with_root_shells};
use crate::draw::Draw;
use crate::generated::Network;
use crate::generated::layout::Layout;
use crate::generated::mutation::Subject;
use crate::generated::network::nth;

pub(super) const TUNNELS: Design = Design {
    word: "tunnels",
    // WireGuard tries a handshake again after five seconds.
    build: |network, draw| wireguard::join(&mut Sites::plan(network, draw, 6), true),
    inventory: with_root_shells,
    programs: &["wireguard-go", "wg"],
    kernel_test: "ip tuntap add tun0 mode tun",
};

pub(super) const ENCAPSULATED: Design = Design {
    word: "encapsulated",
    build: |network, draw| {
        let mut sites = Sites::plan(network, draw, GUEST_DEAD_SECONDS);
        match sites.layout.draw.index(5) {
            0 => wireguard::join(&mut sites, false),
            1 | 2 => gre::join(&mut sites),
            _ => ipsec::join(&mut sites),
        }
    },
    inventory: with_root_shells,
    programs: &["wg"],
    kernel_test: "ip link add gre1 type gre remote 192.0.2.1\nip link add wg0 type wireguard\n\
                  ip xfrm state add src 192.0.2.1 dst 192.0.2.2 proto esp spi 256 enc cipher_null ''",
};

/// The cables of a core, and the router of it that each site hangs from.
const SHAPES: &[(&[[usize; 2]], &[usize])] = &[
    (&[[0, 1]], &[0, 1]),
    (&[[0, 1], [1, 2]], &[0, 2]),
    (&[[0, 1], [0, 1]], &[0, 1]),
    (&[], &[0, 0, 0]),
    (&[[0, 1]], &[0, 1, 1]),
];

struct Sites<'a> {
    layout: Layout<'a>,
    /// The first is the hub, which has a tunnel to each of the others.
    all: Vec<Site>,
    /// The routers of the core, which are the first nodes.
    carriers: usize,
}

#[derive(Clone, Copy)]
struct Site {
    router: usize,
    /// Its address towards the core, and the core's towards it.
    outer: IpAddr,
    upstream: IpAddr,
    lan: IpNet,
}

impl<'a> Sites<'a> {
    fn plan(network: &'a mut Network, draw: &'a mut Draw, dead_seconds: u32) -> Self {
        let mut layout = Layout::documented(network, draw);
        layout.network.dead_seconds = dead_seconds;
        let (core, homes) = *layout.draw.pick(SHAPES);
        let carriers = homes.iter().max().map_or(0, |last| last + 1);
        let (inner, edge) = (*layout.draw.pick(&["core", "wan", "rtr"]), *layout.draw.pick(&["gw", "vpn", "edge"]));
        let uplinks = homes.iter().zip(carriers..).map(|(&home, router)| [home, router]);
        let cables = Vec::from_iter(core.iter().copied().chain(uplinks));
        let carrier = *layout.draw.pick(ANY_CARRIER);
        layout.add_underlay(&[vec![inner; carriers], vec![edge; homes.len()]].concat(), &cables, carrier);
        let (mut all, mut hosts) = (Vec::new(), Vec::new());
        for ends in layout.network.core.links.clone().split_off(core.len()) {
            let [upstream, outer] = ends.map(|end| layout.network.port(end).addresses[0].addr());
            let (_, segment) = layout.add_stub(ends[1].node);
            all.push(Site { router: ends[1].node, outer, upstream, lan: segment.gateway.trunc() });
            hosts.push(segment.hosts[0]);
            let end = *layout.draw.pick(&ends);
            let narrow = format!("ip link set dev {} mtu {}", layout.name(end), layout.draw.pick(&[1300, 1400]));
            layout.offer(end.node, 2, Subject::Link, narrow);
            layout.offer_lines(ends[0].node, 1, &[], &[&format!("ip route {outer}/32 blackhole")]);
        }
        for &host in &hosts[1..] {
            layout.intend(host, hosts[0]);
            layout.intend(hosts[0], host);
        }
        Self { layout, all, carriers }
    }

    /// The hub with each of the others.
    fn pairs(&self) -> Vec<[Site; 2]> {
        self.all[1..].iter().map(|&spoke| [self.all[0], spoke]).collect()
    }

    /// Offers filters against the outer packets, at the sites and in the core.
    fn offer_filters(&mut self, matching: &str) {
        for router in 0..self.carriers + self.all.len() {
            self.layout.offer_filter(router, router >= self.carriers, matching);
        }
    }

    /// Routes a far LAN to an interface or an address, by FRR or by the kernel alone.
    fn route(&mut self, near: Site, far: Site, way: &str) {
        let Site { router, upstream, .. } = near;
        let is_address = way.parse::<IpAddr>().is_ok();
        if self.layout.network.seed.is_multiple_of(3) {
            let route = format!("{} {} {way}", far.lan, if is_address { "via" } else { "dev" });
            self.layout.at_boot(router, format!("ip route add {route}"));
            self.layout.offer(router, 3, Subject::Route, format!("ip route del {route}"));
        } else {
            self.layout.removable(router, 3, &[], &format!("ip route {} {way}", far.lan));
        }
        let around = format!("ip route add {}/{} via {upstream}", far.lan.addr(), far.lan.prefix_len() + 1);
        self.layout.offer(router, 1, Subject::Route, around);
    }

    fn offer_device_changes(&mut self, router: usize, device: &str) {
        let mtu = *self.layout.draw.pick(&[1280, 1500, 1500]);
        self.layout.offer(router, 2, Subject::Tunnel, format!("ip link set dev {device} mtu {mtu}"));
        self.layout.offer(router, 2, Subject::Tunnel, format!("ip link set dev {device} down"));
    }
}

/// An address that no router has.
fn stray(address: IpAddr) -> IpAddr {
    nth(address.into(), 16).addr()
}

/// The next subnet of the same size.
fn beside(lan: IpNet) -> IpNet {
    nth(lan, 256)
}
