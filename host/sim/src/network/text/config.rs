//! The running configuration.

use super::super::state::{Port, View};
use super::super::{Switchport, Vendor, Vrf};
use super::{each, list};

/// A statement, and those under it.
struct Block(String, Vec<Block>);

impl From<String> for Block {
    fn from(line: String) -> Self {
        Self(line, Vec::new())
    }
}

pub fn running_config(view: View<'_>) -> String {
    let router = view.router();
    let mut blocks = vec![Block::from(format!("hostname {}", router.name))];
    blocks
        .extend(router.vlans.iter().map(|vlan| block(format!("vlan {}", vlan.id), [format!("name {}", vlan.name())])));
    blocks.extend(router.vrfs.iter().map(|vrf| match router.vendor {
        Vendor::Eos => Block::from(format!("vrf instance {}", vrf.name)),
        Vendor::Nxos => vrf_block("vrf context", "address-family ipv4 unicast", vrf),
        _ => vrf_block("vrf definition", "address-family ipv4", vrf),
    }));
    blocks.extend(view.ports().map(interface));
    if router.vendor == Vendor::Eos && view.vnis().next().is_some() {
        let vnis = view.vnis().map(|(vlan, vni)| format!("vxlan vlan {vlan} vni {vni}"));
        blocks.push(block("interface Vxlan1".into(), vnis));
    }
    if router.interfaces.iter().any(|interface| interface.ospf.is_some()) {
        let passive = router.interfaces.iter().filter(|interface| interface.ospf.is_some_and(|ospf| ospf.passive));
        let passive = passive.map(|interface| format!("passive-interface {}", interface.name));
        blocks.push(block("router ospf 1".into(), [format!("router-id {}", router.id())].into_iter().chain(passive)));
    }
    if view.runs_bgp() {
        blocks.push(Block(format!("router bgp {}", router.bgp.asn), view.vrfs().flat_map(bgp).collect()));
    }
    let step = match router.vendor {
        Vendor::Eos => 3,
        Vendor::Nxos => 2,
        _ => 1,
    };
    format!("!\n{}end", each(&blocks, |block| write(block, 0, step) + "!\n"))
}

fn block(heading: String, lines: impl IntoIterator<Item = String>) -> Block {
    Block(heading, lines.into_iter().map(Block::from).collect())
}

fn write(Block(line, inner): &Block, indent: usize, step: usize) -> String {
    format!("{:indent$}{line}\n{}", "", each(inner, |block| write(block, indent + step, step)))
}

fn targets(vrf: &Vrf, family: &str) -> Vec<String> {
    let lines = |way: &str, targets: &[String]| -> Vec<String> {
        targets.iter().map(|target| format!("route-target {way} {family}{target}")).collect()
    };
    [lines("import", &vrf.import_targets), lines("export", &vrf.export_targets)].concat()
}

fn vrf_block(keywords: &str, family: &str, vrf: &Vrf) -> Block {
    Block(
        format!("{keywords} {}", vrf.name),
        vec![format!("rd {}", vrf.rd).into(), block(family.into(), targets(vrf, ""))],
    )
}

fn interface(port: Port<'_>) -> Block {
    let (interface, vendor) = (port.config, port.view().router().vendor);
    let mut lines = Vec::new();
    lines.extend(port.view().vrf().map(|vrf| match vendor {
        Vendor::Eos => format!("vrf {}", vrf.name),
        Vendor::Nxos => format!("vrf member {}", vrf.name),
        _ => format!("vrf forwarding {}", vrf.name),
    }));
    lines.extend(interface.address.map(|net| match vendor {
        Vendor::Ios => format!("ip address {} {}", net.addr(), net.netmask()),
        _ => format!("ip address {net}"),
    }));
    match &interface.switchport {
        Some(Switchport::Access(vlan)) => lines.push(format!("switchport access vlan {vlan}")),
        Some(Switchport::Trunk { native, allowed }) => lines.extend([
            "switchport mode trunk".into(),
            format!("switchport trunk native vlan {native}"),
            format!("switchport trunk allowed vlan {}", list(allowed, "none")),
        ]),
        None => {}
    }
    lines.extend(interface.lag.map(|lag| format!("channel-group {lag} mode active")));
    if let Some(ospf) = interface.ospf.filter(|ospf| !ospf.passive) {
        lines.push("ip ospf network point-to-point".into());
        lines.push(format!("ip ospf hello-interval {}", ospf.hello_seconds));
        lines.push(format!("ip ospf dead-interval {}", ospf.dead_seconds()));
    }
    lines.extend(interface.ospf.map(|ospf| match vendor {
        Vendor::Eos => format!("ip ospf area {}", ospf.dotted_area()),
        Vendor::Nxos => format!("ip router ospf 1 area {}", ospf.dotted_area()),
        _ => format!("ip ospf 1 area {}", ospf.area),
    }));
    lines.extend(interface.shutdown.then(|| "shutdown".into()));
    block(format!("interface {}", interface.name), lines)
}

/// One VRF's part of `router bgp`.
fn bgp(view: View<'_>) -> Vec<Block> {
    let router = view.router();
    let origins: Vec<String> = match (view.vrf(), router.vendor) {
        (Some(_), Vendor::Nxos) => vec!["redistribute direct".into()],
        (Some(_), _) => vec!["redistribute connected".into()],
        (None, Vendor::Ios) => {
            router.bgp.networks.iter().map(|net| format!("network {} mask {}", net.addr(), net.netmask())).collect()
        }
        (None, _) => router.bgp.networks.iter().map(|net| format!("network {net}")).collect(),
    };
    let mut blocks = match router.vendor {
        Vendor::Nxos => vec![block("address-family ipv4 unicast".into(), origins)],
        _ => origins.into_iter().map(Block::from).collect(),
    };
    for peer in view.sessions().iter().map(|session| &session.peer) {
        let (neighbor, mut settings) =
            (format!("neighbor {}", peer.address), vec![format!("remote-as {}", peer.remote_as)]);
        if peer.local_address == router.id() {
            settings.extend([format!("update-source {}", view.port(0).config.name), "next-hop-self".into()]);
        }
        match router.vendor {
            Vendor::Nxos => blocks.push(block(neighbor, settings)),
            _ => blocks.extend(settings.iter().map(|setting| format!("{neighbor} {setting}").into())),
        }
    }
    match (view.vrf(), router.vendor) {
        (None, _) => blocks,
        (Some(vrf), Vendor::Ios) => vec![Block(format!("address-family ipv4 vrf {}", vrf.name), blocks)],
        (Some(vrf), vendor) => {
            let own = [vec![format!("rd {}", vrf.rd)], targets(vrf, "vpn-ipv4 ")].concat();
            let own = own.into_iter().filter(|_| vendor == Vendor::Eos).map(Block::from);
            vec![Block(format!("vrf {}", vrf.name), own.chain(blocks).collect())]
        }
    }
}
