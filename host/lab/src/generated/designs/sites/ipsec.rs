//! Joins sites by IPsec policies, with keys that are set by hand.

use super::{Site, Sites, beside, stray};
use crate::draw::Draw;
use crate::generated::mutation::Subject;

pub(super) fn join(sites: &mut Sites<'_>) {
    sites.layout.network.tunnel_mtu = Some(1400);
    sites.layout.note("ipsec");
    for [hub, spoke] in sites.pairs() {
        let reqid = sites.layout.draw.fresh("reqid", 1..90);
        for (from, to) in [(hub, spoke), (spoke, hub)] {
            // A policy applies only to a packet that has a route.
            sites.route(from, to, &from.upstream.to_string());
            add_association(sites, from, to, reqid);
            add_policy(sites, from.router, "out", [from, to], reqid);
            ["in", "fwd"].into_iter().for_each(|direction| add_policy(sites, to.router, direction, [from, to], reqid));
        }
    }
    sites.offer_filters("ip protocol 50");
}

fn add_association(sites: &mut Sites<'_>, from: Site, to: Site, reqid: u32) {
    let draw = &mut *sites.layout.draw;
    let (spi, [signing, cipher, other]) = (draw.fresh("spi", 0x1000..0xfff_ffff), [(); 3].map(|()| draw_key(draw)));
    let id = |spi: u32| format!("src {} dst {} proto esp spi {spi:#x}", from.outer, to.outer);
    let add = |spi: u32, signing: &str| {
        let keys = format!("auth-trunc 'hmac(sha256)' {signing} 128 enc 'cbc(aes)' {cipher}");
        format!("ip xfrm state add {} reqid {reqid} mode tunnel {keys}", id(spi))
    };
    let delete = format!("ip xfrm state delete {}", id(spi));
    for router in [from.router, to.router] {
        sites.layout.at_boot(router, add(spi, &signing));
        sites.layout.offer(router, 2, Subject::Tunnel, &delete);
        sites.layout.offer(router, 2, Subject::Tunnel, format!("{delete} && {}", add(spi + 1, &signing)));
        sites.layout.offer(router, 1, Subject::Tunnel, format!("{delete} && {}", add(spi, &other)));
    }
}

fn add_policy(sites: &mut Sites<'_>, router: usize, direction: &str, [from, to]: [Site; 2], reqid: u32) {
    let selector = |lan| format!("src {} dst {lan} dir {direction}", from.lan);
    let add = |lan, peer| {
        let template = format!("tmpl src {} dst {peer} proto esp reqid {reqid} mode tunnel", from.outer);
        format!("ip xfrm policy add {} {template}", selector(lan))
    };
    sites.layout.at_boot(router, add(to.lan, to.outer));
    let (delete, weight) =
        (format!("ip xfrm policy delete {}", selector(to.lan)), if direction == "in" { 1 } else { 2 });
    for other in [add(beside(to.lan), to.outer), add(to.lan, stray(to.outer))] {
        sites.layout.offer(router, weight, Subject::Tunnel, format!("{delete} && {other}"));
    }
    sites.layout.offer(router, weight, Subject::Tunnel, delete);
}

fn draw_key(draw: &mut Draw) -> String {
    format!("0x{}", String::from_iter((0..8).map(|_| format!("{:08x}", draw.number(0..u32::MAX)))))
}
