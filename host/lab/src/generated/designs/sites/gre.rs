//! Joins sites by GRE.

use super::{Sites, stray};
use crate::generated::mutation::Subject;
use crate::generated::network::nth;

pub(super) fn join(sites: &mut Sites<'_>) {
    let (stem, mtu) = (*sites.layout.draw.pick(&["gre", "tun", "tunnel"]), *sites.layout.draw.pick(&[1472, 1400]));
    sites.layout.network.tunnel_mtu = Some(mtu);
    sites.layout.note("gre");
    for ([hub, spoke], number) in sites.pairs().into_iter().zip(1..) {
        let (device, transfer) = (format!("{stem}{number}"), sites.layout.own_prefixes()[0]);
        let key = sites.layout.draw.chance(60).then(|| sites.layout.draw.number(1..9000));
        for (near, far, offset) in [(hub, spoke, 1), (spoke, hub, 2)] {
            let inner = nth(transfer, offset).addr();
            let tunnel = |verb: &str, local, remote, key: Option<u32>| {
                let key = key.map(|key| format!(" key {key}")).unwrap_or_default();
                format!("ip link {verb} {device} type gre local {local} remote {remote} ttl 64{key}")
            };
            let raise = format!("ip address add {inner}/30 dev {device}\nip link set dev {device} mtu {mtu} up");
            sites.layout.at_boot(near.router, format!("{}\n{raise}", tunnel("add", near.outer, far.outer, key)));
            sites.route(near, far, &nth(transfer, 3 - offset).addr().to_string());
            sites.offer_device_changes(near.router, &device);
            let changes = [
                (4, tunnel("set", near.outer, stray(far.outer), key)),
                (3, tunnel("set", stray(near.outer), far.outer, key)),
                (4 * u32::from(key.is_some()), tunnel("set", near.outer, far.outer, key.map(|key| key + 1))),
                (1, format!("ip link set dev {device} type gre ttl {}", sites.layout.draw.pick(&[1, 255]))),
                (1, format!("ip address del {inner}/30 dev {device}")),
                (1, format!("ip route add {}/32 dev {device}", far.outer)),
            ];
            changes.into_iter().for_each(|(weight, it)| sites.layout.offer(near.router, weight, Subject::Tunnel, it));
        }
    }
    sites.offer_filters("ip protocol 47");
}
