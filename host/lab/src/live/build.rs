//! Makes a topology's nodes and cables, and starts its routers.

use std::collections::BTreeSet;

use futures::future::try_join_all;

use super::spaces::{Spaces, WIRES, fed};
use crate::LabError;
use crate::topology::{Node, Port, Topology};

const FILES: &[(&str, &str)] = &[
    ("enter", include_str!("enter.sh")),
    ("login", include_str!("login.sh")),
    ("node", include_str!("node.sh")),
    ("sshd_config", include_str!("sshd_config")),
];

/// Answers a line with a line, on the hosts at the ends of the path. Every Debian and Ubuntu has this much Perl.
const SERVICE: &str = r#"perl -MIO::Socket::INET -e '$0 = "service"; $SIG{CHLD} = "IGNORE";
    $port = IO::Socket::INET->new(LocalPort => {{ service_port }}, Listen => 64) or die;
    while (1) {
        $client = $port->accept or next;
        if (!fork) { close $port; alarm 9; <$client>; print $client "ok\n"; exit }
        close $client;
    }' >/dev/null 2>&1 & echo $! >/run/service.pid"#;

/// `tapped` cables get a middle, in which a scenario can cut them or lose packets unseen by either end.
pub(super) async fn build(spaces: &Spaces, topology: &Topology, tapped: &BTreeSet<usize>) -> Result<(), LabError> {
    install(spaces).await?;
    spaces.script(Some(WIRES), &wiring(topology, tapped)).await?;
    let service = topology.render(SERVICE, None)?;
    let boot = async |node: &Node| {
        let service = if topology.path.contains(&node.handle) { service.as_str() } else { "" };
        spaces.script(Some(&node.name), &(boot_script(node) + service)).await
    };
    try_join_all(topology.nodes.iter().map(boot)).await.map(drop)
}

/// The lab's own scripts and keys.
pub(super) async fn install(spaces: &Spaces) -> Result<(), LabError> {
    let mut files: String = FILES.iter().map(|(name, text)| fed(&format!("cat >/run/lab/{name}"), text)).collect();
    files += "for key in host_key user_key; do ssh-keygen -q -t ed25519 -N '' -C lab -f /run/lab/$key; done\n";
    files += "cp /run/lab/user_key.pub /run/lab/authorized_keys\n";
    spaces.script(None, &files).await
}

/// Shell text that starts a node, and leaves its process id in the variable `handle`.
pub(super) fn start_node(name: &str, handle: &str, is_router: bool) -> String {
    let forwarding = u8::from(is_router);
    format!(
        "read -r _ < <(exec unshare -nmu --pid --fork --mount-proc bash /run/lab/node {name} {forwarding} 2>&-)\n\
         {handle}=$!; echo $! >/run/lab/pids/{name}\n"
    )
}

/// The names of a tapped cable's two halves.
pub(super) fn halves(cable: usize) -> [String; 2] {
    [format!("wire{cable}a"), format!("wire{cable}b")]
}

fn wiring(topology: &Topology, tapped: &BTreeSet<usize>) -> String {
    let mut script =
        String::from("[ ! -d /proc/sys/net/ipv6 ] || echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6\n");
    script.extend(topology.nodes.iter().map(|node| start_node(&node.name, &node.handle, node.is_router())));
    let end =
        |(node, port): (&Node, &Port)| format!("name {} address {} netns ${}", port.interface, port.mac, node.handle);
    script += "ip -batch - <<END\n";
    for (cable, ends) in topology.ends().enumerate() {
        if !tapped.contains(&cable) {
            script += &format!("link add {} type veth peer {}\n", end(ends[0]), end(ends[1]));
            continue;
        }
        script += &format!("link add wire{cable} up type bridge mcast_snooping 0\n");
        for (half, plug) in halves(cable).iter().zip(ends) {
            script += &format!("link add {half} type veth peer {}\n", end(plug));
            script += &format!("link set {half} master wire{cable} up\n");
        }
    }
    script + "END"
}

fn boot_script(node: &Node) -> String {
    let mut ports = String::from("link set lo up\n");
    for Port { interface, cidr, peer_name, .. } in node.to.values() {
        ports += &format!("link set {interface} alias \"to {peer_name}\" up\n");
        ports.extend(cidr.map(|cidr| format!("address add {cidr} dev {interface}\n")));
    }
    ports.extend(node.gateway.map(|gateway| format!("route add default via {gateway}\n")));
    ports.extend(node.address.filter(|_| node.is_router()).map(|address| format!("address add {address}/32 dev lo\n")));
    let script = fed("ip -batch -", &ports) + &node.shell + "\n";
    if !node.is_router() {
        return script;
    }

    let mut configuration = String::new();
    for Port { interface, peer_name, .. } in node.to.values() {
        configuration += &format!("interface {interface}\n description to {peer_name}\n link-detect\nexit\n");
    }
    script + &start_frr(&node.name, &node.daemons.join(" "), &(configuration + &node.frr)) + "vtysh -b"
}

/// Shell text that saves a configuration and starts the daemons, which `vtysh -b` then gives it to.
pub(super) fn start_frr(name: &str, daemons: &str, configuration: &str) -> String {
    let heading = format!("hostname {name}\nlog file /var/log/frr/frr.log informational\n");
    let mut script = fed("cat >/etc/frr/frr.conf", &(heading + configuration));
    script += &fed("cat >/etc/frr/vtysh.conf", &format!("service integrated-vtysh-config\nhostname {name}"));
    // From FRR 9 on, zebra and staticd take their configuration through mgmtd.
    script
        + &format!(
            "for daemon in zebra $(command -v mgmtd) staticd {daemons}; do\n\
             $daemon -d -P 0 -u root -g root >/run/frr/start 2>&1 || {{ cat /run/frr/start; exit 1; }}\n\
             done\n"
        )
}
