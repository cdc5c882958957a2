//! A campus on Open vSwitch's datapath in user space, which needs nothing of the kernel but tap devices.

use super::{Campus, SwitchPort};
use crate::generated::mutation::Subject;

const START: &str = "mkdir /run/openvswitch /var/log/openvswitch
ovsdb-tool create /run/openvswitch/conf.db
ovsdb-server /run/openvswitch/conf.db --remote=punix:/run/openvswitch/db.sock --pidfile --detach --log-file -vconsole:err
ovs-vsctl --no-wait init
ovs-vswitchd --disable-system --pidfile --detach --log-file -vconsole:err";

pub(super) fn spell(campus: &mut Campus<'_>) {
    let bridge = *campus.layout.draw.pick(&["br0", "br-lan", "ovsbr1"]);
    let balance = *campus.layout.draw.pick(&["balance-tcp", "balance-slb", "active-backup"]);
    campus.layout.network.forwards_in_user_space = true;
    for node in &mut campus.layout.network.nodes {
        // The datapath would pass on checksums that the sender had left for a network card to finish.
        node.boot.extend(node.ports.iter().map(|port| format!("ethtool -K {} tx off >/dev/null", port.name)));
    }
    for switch in 0..campus.switches {
        let mut command = format!("ovs-vsctl add-br {bridge} -- set bridge {bridge} datapath_type=netdev");
        command += &format!(" other_config:hwaddr={}", campus.layout.draw.mac());
        if campus.has_loop {
            command += " rstp_enable=true other_config:rstp-max-age=6 other_config:rstp-forward-delay=4";
            command += if switch == 0 { " other_config:rstp-priority=4096" } else { "" };
            let takes_root = format!("ovs-vsctl set bridge {bridge} other_config:rstp-priority=0");
            campus.layout.offer(switch, 1, Subject::SpanningTree, takes_root);
        }
        for port in campus.ports.clone().iter().filter(|port| port.switch == switch) {
            command += &format!(" -- {}", addition(campus, bridge, balance, port));
            offer_changes(campus, bridge, port);
        }
        campus.layout.at_boot(switch, format!("{START}\n{command}"));
        let node = &mut campus.layout.network.nodes[switch];
        node.forgets.push("ovs-appctl fdb/flush".to_owned());
        // The kernel hears each port too, and would answer there for a VLAN interface's address.
        node.sysctls.push(("ipv4/conf/all/arp_ignore".to_owned(), 1));
    }
    for gateway in campus.gateways.clone() {
        let (name, mac) = (format!("vlan{}", gateway.vlan), campus.layout.draw.mac());
        let port = format!("ovs-vsctl add-port {bridge} {name} tag={}", gateway.vlan);
        campus.layout.at_boot(gateway.node, format!("{port} -- set interface {name} type=internal 'mac=\"{mac}\"'"));
        campus.raise_gateway(&gateway, &name);
        let retag = format!("ovs-vsctl set port {name} tag={}", campus.spare);
        campus.layout.offer(gateway.node, 2, Subject::Vlan, retag);
    }
}

fn listed(vlans: impl Iterator<Item = u32>) -> String {
    Vec::from_iter(vlans.map(|vlan| vlan.to_string())).join(",")
}

fn addition(campus: &mut Campus<'_>, bridge: &str, balance: &str, port: &SwitchPort) -> String {
    let SwitchPort { name, members, untagged, tagged, .. } = port;
    let mut words = vec![match members.as_slice() {
        [] => format!("add-port {bridge} {name}"),
        _ => format!(
            "add-bond {bridge} {name} {} bond_mode={balance} lacp=active other_config:lacp-time=fast",
            members.join(" ")
        ),
    }];
    words.extend(untagged.map(|vlan| format!("tag={vlan}")));
    if !tagged.is_empty() {
        words.extend(untagged.map(|_| "vlan_mode=native-untagged".to_owned()));
        // A trunk with no list carries every VLAN.
        let list = listed(tagged.iter().chain(untagged).copied());
        words.extend(campus.layout.draw.chance(80).then(|| format!("trunks={list}")));
    }
    words.extend(port.is_isolated.then(|| "protected=true".to_owned()));
    words.extend((campus.has_loop && port.is_edge).then(|| "other_config:rstp-port-admin-edge=true".to_owned()));
    words.join(" ")
}

/// None of them opens a loop, whose storm would starve the machine.
fn offer_changes(campus: &mut Campus<'_>, bridge: &str, port: &SwitchPort) {
    let SwitchPort { switch, name, members, untagged, tagged, .. } = port;
    let other = campus.other_vlan(*untagged);
    let mut settings = vec![(2, Subject::Vlan, format!("protected={}", !port.is_isolated))];
    if tagged.is_empty() {
        settings.extend([(4, format!("tag={other}")), (1, "tag=[]".to_owned())].map(|it| (it.0, Subject::Vlan, it.1)));
        settings.push((
            1,
            Subject::Vlan,
            format!("vlan_mode={}", campus.layout.draw.pick(&["trunk", "native-tagged"])),
        ));
    } else {
        let dropped = *campus.layout.draw.pick(tagged);
        let kept = listed(tagged.iter().chain(untagged).copied().filter(|&vlan| vlan != dropped));
        settings.extend([
            (7, Subject::Vlan, format!("trunks={kept}")),
            (4, Subject::Vlan, format!("vlan_mode=native-untagged tag={other}")),
            (2, Subject::Vlan, format!("vlan_mode=access tag={other} trunks=[]")),
        ]);
        settings.extend(untagged.map(|_| (3, Subject::Vlan, "vlan_mode=native-tagged".to_owned())));
    }
    if campus.has_loop && !port.is_edge {
        settings.push((1, Subject::SpanningTree, "other_config:rstp-path-cost=2000000".to_owned()));
    }
    if let Some(member) = members.last() {
        let lacp = [(6, "lacp=off"), (2, "lacp=passive"), (1, "bond_updelay=200")];
        settings.extend(lacp.map(|(weight, setting)| (weight, Subject::Bond, setting.to_owned())));
        let key = format!("ovs-vsctl set interface {member} other_config:lacp-aggregation-key=77");
        campus.layout.offer(*switch, 2, Subject::Bond, key);
        let all_down = Vec::from_iter(members.iter().map(|member| format!("ip link set dev {member} down")));
        campus.layout.offer(*switch, 2, Subject::Bond, all_down.join(" && "));
    }
    for (weight, subject, setting) in settings {
        campus.layout.offer(*switch, weight, subject, format!("ovs-vsctl set port {name} {setting}"));
    }
    campus.layout.offer(*switch, 1, Subject::Link, format!("ovs-vsctl del-port {bridge} {name}"));
    campus.offer_link_changes(port);
}
