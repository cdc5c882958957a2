//! Makes a generated network's nodes and cables, and configures them.

use futures::future::try_join_all;

use crate::LabError;
use crate::generated::{Design, Family, InventoryStyle, Kind, Network, Node};
use crate::live::build::{install, start_frr, start_node};
use crate::live::spaces::{Spaces, WIRES, fed};

pub(super) async fn try_kernel(spaces: &Spaces, design: Design) -> Result<(), LabError> {
    if design.kernel_test.is_empty() {
        return Ok(());
    }
    let tried = spaces.output(None, &fed("unshare -n sh -e", design.kernel_test)).await?;
    let said = String::from_utf8_lossy(&tried.stderr).trim().to_owned();
    if tried.status.success() { Ok(()) } else { Err(LabError::Kernel { design: design.word, said }) }
}

pub(super) async fn boot(spaces: &Spaces, network: &Network) -> Result<(), LabError> {
    install(spaces).await?;
    spaces.script(Some(WIRES), &wiring(network)).await?;
    let boot = async |node: &Node| spaces.script(Some(&node.name), &boot_script(network, node)).await;
    try_join_all(network.nodes.iter().map(boot)).await.map(drop)
}

/// Empties every cache of neighbours and path MTUs, which would hide a change for minutes.
pub(super) async fn forget(spaces: &Spaces, network: &Network) -> Result<(), LabError> {
    let flush = |node: &Node| {
        let enter = format!("read -r pid </run/lab/pids/{}; nsenter -t $pid -n", node.name);
        // The flush would take EVPN's entries too, and never end, since FRR puts them back.
        let neighbours = if node.frr.text().contains("advertise-all-vni") { "" } else { "neigh flush all\\n" };
        let mut script = format!("{enter} ip -batch - <<<$'{neighbours}route flush cache'\n");
        if node.address(Family::V6).is_some() {
            script += &format!("{enter} ip -6 route flush cache\n");
        }
        script
    };
    let script: String = network.nodes.iter().filter(|node| !node.is_a_plain_bridge()).map(flush).collect();
    spaces.script(Some(WIRES), &script).await?;
    for node in network.nodes.iter().filter(|node| !node.forgets.is_empty()) {
        spaces.script(Some(&node.name), &node.forgets.join("\n")).await?;
    }
    Ok(())
}

fn wiring(network: &Network) -> String {
    let start = |(index, node): (usize, &Node)| start_node(&node.name, &format!("n{index}"), node.kind == Kind::Router);
    let mut script: String = network.nodes.iter().enumerate().map(start).collect();
    script += "ip -batch - <<END\n";
    for ends in network.cables() {
        // A veth would otherwise pass a whole burst of TCP segments as one packet, whatever its MTU.
        let [a, b] = ends.map(|end| {
            let port = network.port(end);
            format!("name {} address {} mtu {} gso_max_segs 1 netns $n{}", port.name, port.mac, port.mtu, end.node)
        });
        script += &format!("link add {a} type veth peer {b}\n");
    }
    script + "END"
}

fn boot_script(network: &Network, node: &Node) -> String {
    let mut script = sysctls(network, node) + &fed("ip -batch -", &ports(network, node));
    script.extend(node.boot.iter().map(|line| format!("{line}\n")));
    for (object, entries) in [("route", &node.routes), ("rule", &node.rules)] {
        script.extend(entries.iter().map(|entry| format!("{} {object} add {}\n", entry.family.ip(), entry.text)));
    }
    script.extend(node.ruleset.loaders().iter().map(|(command, input)| fed(command, input)));
    if !node.keepalived.is_empty() {
        script += &fed("cat >/run/keepalived.conf", &node.keepalived);
        script +=
            "keepalived --vrrp --dont-fork --log-console -f /run/keepalived.conf >/var/log/keepalived.log 2>&1 &\n";
    }
    if node.kind == Kind::Router {
        script += &start_frr(&node.name, &node.frr.daemons().join(" "), &node.frr.text());
        script.extend(Some(node.frr.preamble()).filter(|it| !it.is_empty()).map(|it| fed("vtysh -f /dev/stdin", &it)));
        script += "vtysh -b\n";
    }
    script + &node.after_boot.join("\n")
}

fn sysctls(network: &Network, node: &Node) -> String {
    // TCP would otherwise leave a broken path for an equal one, which only a lab's shared packet hash lets it do.
    let mut script = "cd /proc/sys/net\n[ ! -e core/txrehash ] || echo 0 >core/txrehash\n".to_owned();
    let peers_by_link_local = node.frr.text().contains("interface remote-as");
    if peers_by_link_local || node.address(Family::V6).is_some() {
        let forwarding = u8::from(node.kind == Kind::Router);
        script += &format!(
            "for port in ipv6/conf/*; do echo 0 >$port/accept_dad; echo 0 >$port/accept_ra; done\n\
             echo 0 >ipv6/conf/all/disable_ipv6; echo {forwarding} >ipv6/conf/all/forwarding; echo 0 >ipv6/icmp/ratelimit\n"
        );
    }
    if network.inventory == InventoryStyle::OrdinaryUser {
        // The user's group, as the node's root sees it.
        script += "echo 0 0 >ipv4/ping_group_range\n";
    }
    script.extend(node.sysctls.iter().map(|(path, value)| format!("echo {value} >{path}\n")));
    script + "cd /\n"
}

fn ports(network: &Network, node: &Node) -> String {
    let mut batch = String::from("link set lo up\n");
    batch.extend(node.loopbacks.iter().map(|address| format!("address add {address} dev lo\n")));
    if node.is_a_plain_bridge() {
        batch += "link add br0 up type bridge mcast_snooping 0\n";
    }
    for port in &node.ports {
        let peer = &network.nodes[port.peer.node].name;
        let alias = if network.has_descriptions { format!(" alias \"to {peer}\"") } else { String::new() };
        let master = if node.is_a_plain_bridge() { " master br0" } else { "" };
        batch += &format!("link set dev {}{alias}{master} {}\n", port.name, if port.is_shut { "down" } else { "up" });
        batch.extend(port.addresses.iter().map(|address| format!("address add {address} dev {}\n", port.name)));
    }
    batch
}
