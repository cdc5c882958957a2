//! The configuration text that IOS and EOS share.

use super::Vendor;
use super::state::View;

pub fn running_config(view: View<'_>) -> String {
    let router = view.router();
    let is_ios = router.vendor == Vendor::Ios;
    let mut blocks = vec![(format!("hostname {}", router.name), Vec::new())];
    let mut ospf = vec![format!("router-id {}", router.id())];
    for port in view.ports() {
        let interface = port.config;
        let mut lines = vec![match is_ios {
            true => format!("ip address {} {}", port.address(), interface.address.netmask()),
            false => format!("ip address {}", interface.address),
        }];
        match interface.ospf {
            Some(settings) if settings.passive => ospf.push(format!("passive-interface {}", interface.name)),
            Some(settings) => lines.extend([
                "ip ospf network point-to-point".into(),
                format!("ip ospf hello-interval {}", settings.hello_seconds),
                format!("ip ospf dead-interval {}", settings.dead_seconds()),
            ]),
            None => {}
        }
        lines.extend(interface.ospf.map(|settings| match is_ios {
            true => format!("ip ospf 1 area {}", settings.area),
            false => format!("ip ospf area {}", settings.dotted_area()),
        }));
        lines.extend(interface.shutdown.then(|| "shutdown".into()));
        blocks.push((format!("interface {}", interface.name), lines));
    }
    let network = |network: &ipnet::Ipv4Net| match is_ios {
        true => format!("network {} mask {}", network.addr(), network.netmask()),
        false => format!("network {network}"),
    };
    let mut bgp: Vec<String> = router.bgp.networks.iter().map(network).collect();
    for session in view.sessions() {
        let neighbor = format!("neighbor {}", session.peer.address);
        bgp.push(format!("{neighbor} remote-as {}", session.peer.remote_as));
        if session.peer.local_address == router.id() {
            bgp.extend([format!("{neighbor} update-source Loopback0"), format!("{neighbor} next-hop-self")]);
        }
    }
    blocks.push(("router ospf 1".into(), ospf));
    blocks.extend((!view.sessions().is_empty()).then(|| (format!("router bgp {}", router.bgp.asn), bgp)));
    let indent = if is_ios { " " } else { "   " };
    let block = |(heading, lines): (String, Vec<String>)| {
        format!("{heading}\n{}!\n", each(lines, |line| format!("{indent}{line}\n")))
    };
    format!("!\n{}end", each(blocks, block))
}

pub fn each<T>(items: impl IntoIterator<Item = T>, write: impl FnMut(T) -> String) -> String {
    items.into_iter().map(write).collect()
}
