//! Deletes, alters or inserts one route, rule, address, neighbour entry, link setting or sysctl.

use ipnet::IpNet;

use super::{Aim, Change};
use crate::generated::network::{KernelEntry, nth};
use crate::generated::{Family, Kind};

fn existing<'a>(aim: &mut Aim<'_>, entries: &'a [KernelEntry]) -> Option<&'a str> {
    let entry = entries.iter().find(|entry| entry.family == aim.family);
    entry.filter(|_| aim.draw.chance(60)).map(|entry| entry.text.as_str())
}

pub(super) fn route(aim: &mut Aim<'_>) -> Option<Change> {
    let (ip, next, node) = (aim.family.ip(), aim.next_hop()?, aim.node);
    if let Some(old) = existing(aim, &node.routes) {
        if aim.draw.chance(40) {
            return Some(format!("{ip} route del {old}").into());
        }
        let mut words: Vec<String> = old.split(' ').map(str::to_owned).collect();
        words[2] = Some(next.to_string()).filter(|next| *next != words[2])?;
        let command = format!("{ip} route replace {}", words.join(" "));
        return Some(Change { command, was: Some(old.to_owned()), rule: None });
    }
    let prefix = aim.prefix();
    let routes = [
        format!("{} {prefix}", aim.draw.pick(&["blackhole", "unreachable", "prohibit"])),
        format!("{prefix} via {next}"),
        format!("{prefix} dev {}", aim.port().name),
    ];
    // The metric puts it ahead of FRR's route for the same prefix, and behind a connected one.
    Some(format!("{ip} route add {} metric 5", aim.draw.pick(&routes)).into())
}

pub(super) fn rule(aim: &mut Aim<'_>) -> Option<Change> {
    let (ip, node) = (aim.family.ip(), aim.node);
    if let Some(old) = existing(aim, &node.rules) {
        let delete = format!("{ip} rule del {old}");
        let (selector, _) = old.split_once(" lookup ")?;
        let action = aim.draw.pick(&["lookup 201", "prohibit", "blackhole"]);
        let replace = format!("{delete} && {ip} rule add {selector} {action}");
        return Some(if aim.draw.chance(35) { delete } else { replace }.into());
    }
    let selectors = [
        format!("from {}", aim.prefix()),
        format!("to {}", aim.prefix()),
        format!("iif {}", aim.port().name),
        format!("ipproto tcp dport {}", aim.tcp_port()),
    ];
    let action = aim.draw.pick(&["blackhole", "unreachable", "prohibit", "lookup 201"]);
    Some(format!("{ip} rule add pref {} {} {action}", aim.draw.number(10..900), aim.draw.pick(&selectors)).into())
}

pub(super) fn address(aim: &mut Aim<'_>) -> Option<Change> {
    let port = aim.port();
    let on_loopback = aim.family.among(&aim.node.loopbacks).filter(|_| aim.draw.chance(15));
    let (name, old) =
        on_loopback.map(|it| ("lo", it)).or(aim.family.among(&port.addresses).map(|it| (&*port.name, it)))?;
    let delete = format!("ip address del {old} dev {name}");
    let command = match aim.draw.number(0..4) {
        0 => delete,
        1 => format!("ip address add {} dev {name}", IpNet::new_assert(aim.address(), old.prefix_len())),
        2 => format!(
            "{delete} && ip address add {} dev {name}",
            IpNet::new_assert(aim.other_address(old.addr()), old.prefix_len())
        ),
        _ => {
            let length =
                Some(old.max_prefix_len() - *aim.draw.pick(&[0, 3, 10])).filter(|&it| it != old.prefix_len())?;
            format!("{delete} && ip address add {}/{length} dev {name}", old.addr())
        }
    };
    // A second copy of the same address would be refused.
    (command != format!("ip address add {old} dev {name}")).then(|| command.into())
}

pub(super) fn neighbour(aim: &mut Aim<'_>) -> Option<Change> {
    let port = aim.port();
    let own = aim.family.among(&port.addresses)?;
    let gateway = aim.node.routes.iter().filter_map(|route| route.text.split(' ').nth(2)?.parse().ok());
    let mut known = aim.ends().into_iter().chain(gateway).filter(|it| own.contains(it) && *it != own.addr());
    let used = known.next().or(aim.network.address_at(port.peer, aim.family));
    let address = used.unwrap_or(nth(own, 7).addr());
    let mac = if aim.draw.chance(85) { aim.draw.mac() } else { aim.network.port(port.peer).mac.clone() };
    Some(format!("ip neigh replace {address} lladdr {mac} dev {} nud permanent", port.name).into())
}

pub(super) fn link(aim: &mut Aim<'_>) -> Option<Change> {
    let (port, on_switch) = (aim.port(), u32::from(aim.node.is_a_plain_bridge()));
    let settings = [
        (6, "down".to_owned()),
        (5, format!("mtu {}", aim.draw.pick(&[1280, 1300, 1380, 9000]))),
        (2 * (1 - on_switch), "arp off".to_owned()),
        (1, format!("address {}", aim.draw.mac())),
        (1, (*aim.draw.pick(&["promisc on", "multicast off", "txqueuelen 50"])).to_owned()),
        (3 * on_switch, "nomaster".to_owned()),
        (3 * on_switch, format!("type bridge_slave {}", aim.draw.pick(&["state 0", "isolated on", "learning off"]))),
    ];
    Some(format!("ip link set dev {} {}", port.name, aim.draw.weighted(&settings)).into())
}

pub(super) fn sysctl(aim: &mut Aim<'_>) -> Option<Change> {
    let (port, on_router) = (&aim.port().name, u32::from(aim.node.kind == Kind::Router));
    let settings = match aim.family {
        Family::V4 => vec![
            (4 * on_router, "ipv4/ip_forward=0".to_owned()),
            (4 * on_router, format!("ipv4/conf/{port}/forwarding=0")),
            (2, format!("ipv4/conf/{}/rp_filter=1", aim.draw.pick(&["all", port]))),
            (2, format!("ipv4/conf/{port}/arp_ignore={}", aim.draw.pick(&[1, 8, 8]))),
            (2, "ipv4/icmp_echo_ignore_all=1".to_owned()),
            (2, format!("ipv4/ip_default_ttl={}", aim.draw.pick(&[1, 2, 32]))),
            (1, format!("ipv4/conf/{port}/proxy_arp=1")),
            (1, "ipv4/ip_no_pmtu_disc=1".to_owned()),
        ],
        Family::V6 => vec![
            (4 * on_router, "ipv6/conf/all/forwarding=0".to_owned()),
            (3, format!("ipv6/conf/{port}/disable_ipv6=1")),
            (2, "ipv6/icmp/echo_ignore_all=1".to_owned()),
            (2, format!("ipv6/conf/{port}/hop_limit={}", aim.draw.pick(&[1, 2, 32]))),
            (1, format!("ipv6/conf/{port}/mtu=1280")),
        ],
    };
    Some(format!("sysctl -qw net/{}", aim.draw.weighted(&settings)).into())
}
