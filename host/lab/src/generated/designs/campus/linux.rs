//! A campus on Linux's VLAN-aware bridges, bonds and VLAN interfaces.

use super::{Campus, Gateway, SwitchPort};
use crate::generated::mutation::Subject;

/// The least that the standard allows, in hundredths of a second.
const QUICK_STP: &str = "stp_state 1 hello_time 100 max_age 600 forward_delay 400";

pub(super) fn spell(campus: &mut Campus<'_>) {
    let bridge = *campus.layout.draw.pick(&["br0", "bridge", "br_default"]);
    for switch in 0..campus.switches {
        let mut command = format!("ip link add name {bridge} address {} up type bridge", campus.layout.draw.mac());
        command += " vlan_filtering 1 vlan_default_pvid 0 mcast_snooping 0";
        if campus.has_loop {
            command += &format!(" {QUICK_STP} priority {}", if switch == 0 { 4096 } else { 32768 });
            let takes_root = format!("ip link set dev {bridge} type bridge priority 0");
            campus.layout.offer(switch, 1, Subject::SpanningTree, takes_root);
        }
        campus.layout.at_boot(switch, command);
        campus.layout.network.nodes[switch].forgets.push(format!("ip link set dev {bridge} type bridge fdb_flush"));
    }
    for port in campus.ports.clone() {
        add_port(campus, bridge, &port);
        offer_changes(campus, &port);
    }
    for gateway in campus.gateways.clone() {
        add_gateway(campus, bridge, &gateway);
    }
}

fn add_port(campus: &mut Campus<'_>, bridge: &str, port: &SwitchPort) {
    let SwitchPort { name, members, untagged, tagged, .. } = port;
    let mut lines = Vec::new();
    if !members.is_empty() {
        lines.push(format!(
            "ip link add {name} type bond mode 802.3ad miimon 100 lacp_rate fast xmit_hash_policy layer3+4"
        ));
        lines.extend(members.iter().map(|it| format!("ip link set dev {it} down; ip link set dev {it} master {name}")));
    }
    lines.push(format!("ip link set dev {name} master {bridge} up"));
    lines.extend(untagged.map(|vlan| format!("bridge vlan add dev {name} vid {vlan} pvid untagged")));
    lines.extend(tagged.iter().map(|vlan| format!("bridge vlan add dev {name} vid {vlan}")));
    lines.extend(port.is_isolated.then(|| format!("bridge link set dev {name} isolated on")));
    campus.layout.at_boot(port.switch, lines.join("\n"));
}

/// None of them opens a loop, whose storm would starve the machine.
fn offer_changes(campus: &mut Campus<'_>, port: &SwitchPort) {
    let SwitchPort { switch, name, members, untagged, tagged, .. } = port;
    let other = campus.other_vlan(*untagged);
    let vlan = |verb: &str, vlan: u32| format!("bridge vlan {verb} dev {name} vid {vlan}");
    let moved = format!("{} pvid untagged", vlan("add", other));
    let isolation = if port.is_isolated { "off" } else { "on" };
    let mut changes = vec![
        (2, Subject::Vlan, format!("bridge link set dev {name} isolated {isolation}")),
        (1, Subject::Link, format!("ip link set dev {name} nomaster")),
    ];
    match *untagged {
        Some(own) => changes.extend([
            (4, Subject::Vlan, format!("{} && {moved}", vlan("del", own))),
            (1, Subject::Vlan, vlan("add", own) + campus.layout.draw.pick::<&str>(&["", " pvid", " untagged"])),
            (1, Subject::Vlan, vlan("del", own)),
        ]),
        None => changes.push((4, Subject::Vlan, moved)),
    }
    changes.extend(tagged.iter().map(|&own| (3, Subject::Vlan, vlan("del", own))));
    if campus.has_loop {
        let setting = if port.is_edge {
            "guard on"
        } else {
            *campus.layout.draw.pick(&["cost 900", "guard on", "root_block on"])
        };
        changes.push((2, Subject::SpanningTree, format!("bridge link set dev {name} {setting}")));
    }
    if let Some(member) = members.last() {
        changes.extend([
            (2, Subject::Bond, format!("ip link set dev {member} nomaster")),
            (3, Subject::Bond, format!("ip link set dev {name} down")),
            (4, Subject::Bond, format!("ip link set dev {name} type bond min_links 3")),
            (1, Subject::Bond, format!("ip link set dev {name} type bond xmit_hash_policy layer2")),
        ]);
    }
    for (weight, subject, command) in changes {
        campus.layout.offer(*switch, weight, subject, command);
    }
    campus.offer_link_changes(port);
}

fn add_gateway(campus: &mut Campus<'_>, bridge: &str, gateway: &Gateway) {
    let &Gateway { node, ref parent, vlan, address } = gateway;
    let name = parent.as_ref().map_or(format!("vlan{vlan}"), |parent| format!("{parent}.{vlan}"));
    if parent.is_none() {
        campus.layout.at_boot(node, format!("bridge vlan add dev {bridge} vid {vlan} self"));
        campus.layout.offer(node, 3, Subject::Vlan, format!("bridge vlan del dev {bridge} vid {vlan} self"));
    }
    let add = |id: u32| format!("ip link add {name} link {} up type vlan id {id}", parent.as_deref().unwrap_or(bridge));
    campus.layout.at_boot(node, add(vlan));
    campus.raise_gateway(gateway, &name);
    let retag = format!("ip link del {name} && {} && ip address add {address} dev {name}", add(campus.spare));
    campus.layout.offer(node, 2, Subject::Vlan, retag);
}
