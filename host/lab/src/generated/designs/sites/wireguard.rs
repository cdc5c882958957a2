//! Joins sites by WireGuard, in the kernel or by wireguard-go.

use std::net::IpAddr;

use ipnet::IpNet;

use super::{Site, Sites, beside, stray};
use crate::draw::Draw;
use crate::generated::mutation::Subject;
use crate::generated::network::nth;

struct Peer {
    site: Site,
    key: String,
    port: u32,
    inner: IpNet,
}

/// What one end is told of the other.
#[derive(Clone)]
struct Entry {
    key: String,
    endpoint: Option<(IpAddr, u32)>,
    allowed: String,
}

pub(super) fn join(sites: &mut Sites<'_>, is_in_user_space: bool) {
    let layout = &mut sites.layout;
    let (device, mtu) = (*layout.draw.pick(&["wg0", "wg1", "wg-sites"]), *layout.draw.pick(&[1420, 1420, 1380]));
    let (transfer, port) = (layout.own_prefixes()[0], *layout.draw.pick(&[51820, 51820, 13231, 4500]));
    // Such a hub learns where its spokes are from their handshakes.
    let hub_only_listens = layout.draw.chance(55);
    (layout.network.tunnel_mtu, layout.network.forwards_in_user_space) = (Some(mtu), is_in_user_space);
    layout.network.features.extend(["wireguard"].into_iter().chain(hub_only_listens.then_some("listening-hub")));
    let peer = |(&site, offset)| Peer { site, key: draw_key(layout.draw), port, inner: nth(transfer, offset) };
    let peers = Vec::from_iter(sites.all.iter().zip(1..).map(peer));
    for (index, near) in peers.iter().enumerate() {
        let router = near.site.router;
        let start = match is_in_user_space {
            true => format!("wireguard-go {device} >/var/log/wireguard.log 2>&1"),
            false => format!("ip link add {device} type wireguard"),
        };
        let own = |key: &str| format!("wg set {device} private-key <(echo {key})");
        let raise = format!("ip address add {} dev {device}\nip link set dev {device} mtu {mtu} up", near.inner);
        sites.layout.at_boot(router, format!("{start}\n{} listen-port {port}\n{raise}", own(&near.key)));
        let rekeyed = own(&draw_key(sites.layout.draw));
        sites.layout.offer(router, 3, Subject::Tunnel, rekeyed);
        sites.layout.offer(router, 3, Subject::Tunnel, format!("wg set {device} listen-port {}", port + 1));
        sites.offer_device_changes(router, device);
        let dials = index > 0 || !hub_only_listens;
        for far in if index == 0 { &peers[1..] } else { &peers[..1] } {
            add_peer(sites, device, near.site, far, dials);
        }
        // A session would outlive a wrong key or endpoint by minutes. The hub, which is first, must forget first.
        let learned = if dials { "" } else { " | grep -v ^Endpoint" };
        let reload = format!("saved=$(wg showconf {device}{learned}); wg setconf {device} <(echo \"$saved\")");
        sites.layout.network.nodes[router].forgets.push(reload);
    }
    sites.offer_filters(&format!("udp dport {port}"));
}

fn add_peer(sites: &mut Sites<'_>, device: &str, near: Site, far: &Peer, dials: bool) {
    let (inner, lan, outer) = (far.inner.addr(), far.site.lan, far.site.outer);
    let entry = Entry {
        key: format!("$(echo {} | wg pubkey)", far.key),
        endpoint: dials.then_some((outer, far.port)),
        allowed: format!("{inner}/32,{lan}"),
    };
    sites.layout.at_boot(near.router, entry.command(device));
    sites.route(near, far.site, device);

    let key = format!("$(wg show {device} allowed-ips | grep -F {lan} | cut -f1)");
    let present = Entry { key: key.clone(), ..entry.clone() };
    let (remove, other_key) = (format!("wg set {device} peer {key} remove"), draw_key(sites.layout.draw));
    let allowing = |allowed: String| Entry { allowed, ..present.clone() }.command(device);
    let dialling = |address, port| Entry { endpoint: Some((address, port)), ..present.clone() }.command(device);
    let changes = [
        (2, remove.clone()),
        (3, format!("{remove} && {}", Entry { key: other_key.clone(), ..entry }.command(device))),
        (2, format!("wg set {device} peer {key} preshared-key <(echo {other_key})")),
        (3, allowing(format!("{inner}/32"))),
        (3, allowing(format!("{inner}/32,{}", beside(lan)))),
        (1, allowing(lan.to_string())),
        (3 * u32::from(dials), dialling(stray(outer), far.port)),
        (3 * u32::from(dials), dialling(outer, far.port + 1)),
    ];
    changes.into_iter().for_each(|(weight, it)| sites.layout.offer(near.router, weight, Subject::Tunnel, it));
}

impl Entry {
    fn command(&self, device: &str) -> String {
        let dial = self.endpoint.map(|(address, port)| format!(" endpoint {address}:{port} persistent-keepalive 5"));
        format!("wg set {device} peer {} allowed-ips {}{}", self.key, self.allowed, dial.unwrap_or_default())
    }
}

/// 32 bytes in base 64.
fn draw_key(draw: &mut Draw) -> String {
    let digits = Vec::from_iter(('A'..='Z').chain('a'..='z').chain('0'..='9'));
    String::from_iter((0..42).map(|_| *draw.pick(&digits))) + "A="
}
