//! A client and a server between which something may be slow. The truth is how long a real exchange takes.

use super::Design;
use super::branch::Branch;
use super::parts::with_root_shells;
use crate::draw::Draw;
use crate::generated::demand::{Demand, Outcome};
use crate::generated::layout::Layout;
use crate::generated::mutation::Subject;
use crate::generated::network::End;
use crate::generated::{Health, Kind, Network};

pub(super) const DESIGN: Design = Design {
    word: "slow",
    build,
    inventory: with_root_shells,
    programs: &["conntrack", "ss", "traceroute"],
    kernel_test: "ip link add a0 type veth peer name a1\ntc qdisc add dev a0 root handle 1: htb\n\
        tc filter add dev a0 parent 1: u32 match u32 0 0 action mirred egress redirect dev a1\n\
        tc qdisc add dev a1 root tbf rate 1mbit burst 5k limit 9k",
};

const OUTCOMES: &[Outcome] = &[
    Outcome {
        word: "works",
        health: Health::Works,
        wordings: &["Can {a} reach {b} on port {port}?", "Is TCP {port} from {a} to {b} slow?"],
    },
    Outcome {
        word: "slow",
        health: Health::Slow,
        wordings: &[
            "{a} connects to {b} on port {port}, but it is very slow.",
            "Connections from {a} to {b} on TCP {port} are sluggish",
            "Why is tcp/{port} from {a} to {b} so slow?",
            "Is TCP {port} from {a} to {b} slow?",
            "Users on {a} say that the service on {b}:{port} is slow.",
        ],
    },
    Outcome {
        word: "down",
        health: Health::Down,
        wordings: &[
            "{a} cannot reach {b} on port {port}",
            "New connections from {a} to {b} on TCP {port} time out.",
            "Can {a} reach {b} on port {port}?",
        ],
    },
];

fn build(network: &mut Network, draw: &mut Draw) {
    let mut layout = Layout::documented(network, draw);
    let branch = layout.add_branch(2);
    let (client, server, port) = (branch.client, branch.servers[0], *layout.draw.pick(&[8000, 8081, 9000, 5001]));
    layout.intend(client, server);
    (0..layout.network.nodes.len()).for_each(|node| layout.install_load(node));
    let service = format!("{} {port}", layout.address_of(server));
    layout.at_boot(server, format!("perl /run/load.pl serve {port}"));
    layout.offer(server, 8, Subject::Host, format!("perl /run/load.pl starve {service}"));

    let exits = [exits_on_the_way(layout.network, client, server), exits_on_the_way(layout.network, server, client)];
    let classed = *layout.draw.pick(&exits.concat());
    let has_classes = layout.network.nodes[classed.node].kind == Kind::Router && layout.draw.chance(70);
    if has_classes {
        add_classes(&mut layout, classed, exits.iter().find(|way| way.contains(&classed)).unwrap_or(&exits[0]));
    }
    for &end in exits.concat().iter().filter(|&&end| !has_classes || end != classed) {
        offer_queues(&mut layout, end);
    }
    for &End { node, .. } in &exits[0] {
        offer_rules(&mut layout, node, port);
    }
    if layout.draw.chance(50) {
        add_crowd(&mut layout, &branch, &service, port);
    }

    let nodes = &layout.network.nodes;
    let called = |host: usize| match layout.network.inventory.holds(&nodes[host]) {
        true => nodes[host].name.clone(),
        false => layout.address_of(host).to_string(),
    };
    let demand = Demand {
        description: format!("an exchange from {} with {} on tcp/{port}", nodes[client].name, nodes[server].name),
        client,
        renewal: String::new(),
        trial: format!("perl /run/load.pl try {service}"),
        outcomes: OUTCOMES,
        words: vec![("{a}", called(client)), ("{b}", called(server)), ("{port}", port.to_string())],
    };
    layout.network.demand = Some(demand);
}

/// The ports by which the shortest way leaves each node.
fn exits_on_the_way(network: &Network, from: usize, to: usize) -> Vec<End> {
    let hops = network.hops_to(&[to], |_| true);
    let first = network.nearer(from, &hops).pop();
    std::iter::successors(first, |&end| network.nearer(network.port(end).peer.node, &hops).pop()).collect()
}

fn offer_queues(layout: &mut Layout, end: End) {
    let (port, peer) = (layout.name(end), layout.network.port(end).peer.node);
    let shaper =
        |rate: &str, limit: &str| format!("tc qdisc replace dev {port} root tbf rate {rate} burst 16k limit {limit}");
    for rates in [["128kbit", "256kbit", "512kbit"], ["200mbit", "1gbit", "500mbit"]] {
        let command = shaper(layout.draw.pick::<&str>(&rates), layout.draw.pick::<&str>(&["30k", "200k"]));
        layout.offer(end.node, 1, Subject::Queue, command);
    }
    if layout.network.nodes[end.node].kind != Kind::Router {
        return;
    }
    let (least, spread) = (layout.draw.number(100..250), layout.draw.number(250..400));
    layout.offer_lag(end, 1, least, 0);
    layout.offer_lag(end, 1, 0, spread);
    // Between routers a full queue would lose hellos, and the fault would be another.
    if layout.network.nodes[peer].kind == Kind::Host {
        let flood = format!("perl /run/load.pl flood {} 14", layout.address_of(peer));
        layout.offer(end.node, 8, Subject::Queue, format!("{} && {flood}", shaper("12mbit", "200k")));
    }
}

fn offer_rules(layout: &mut Layout, node: usize, port: u16) {
    if layout.network.nodes[node].kind != Kind::Router {
        return;
    }
    let (slow, counter) = (layout.draw.number(20..60), *layout.draw.pick(&["", " counter"]));
    for (weight, matching, rate) in [
        (2, format!("tcp dport {port} "), format!("{slow} kbytes")),
        (1, String::new(), format!("{slow} kbytes")),
        (1, format!("tcp dport {} ", port + 1), format!("{slow} kbytes")),
        (1, String::new(), "400 mbytes".to_owned()),
    ] {
        let rule = format!("{matching}limit rate over {rate}/second{counter} drop");
        layout.offer(node, weight, Subject::Filter, forwarding_rule(&rule));
    }
}

fn forwarding_rule(rule: &str) -> String {
    let chain = "add table inet edge; add chain inet edge transit { type filter hook forward priority 0; }";
    format!("nft '{chain}; add rule inet edge transit {rule}'")
}

/// A port that serves one DSCP slowly, and offers for the nodes of its way to mark traffic with that or another.
fn add_classes(layout: &mut Layout, end: End, way: &[End]) {
    layout.note("traffic-classes");
    let (port, scavenger) = (layout.name(end), *layout.draw.pick(&[8, 10, 1]));
    for line in [
        format!("qdisc add dev {port} root handle 1: htb default 10"),
        format!("class add dev {port} parent 1: classid 1:10 htb rate 1gbit quantum 1514"),
        format!("class add dev {port} parent 1: classid 1:20 htb rate 256kbit quantum 1514"),
        format!(
            "filter add dev {port} parent 1: protocol ip u32 match ip dsfield {:#x} 0xfc flowid 1:20",
            scavenger << 2
        ),
    ] {
        layout.at_boot(end.node, format!("tc {line}"));
    }
    let narrow = format!("tc class change dev {port} parent 1: classid 1:10 htb rate 384kbit quantum 1514");
    layout.offer(end.node, 4, Subject::Queue, narrow);
    for &End { node, .. } in
        way.iter().filter(|it| layout.network.nodes[it.node].kind != Kind::Switch).collect::<Vec<_>>()
    {
        for (weight, dscp) in [(5, scavenger), (1, 34)] {
            let command = format!("iptables-nft -t mangle -A POSTROUTING -p tcp -j DSCP --set-dscp {dscp}");
            layout.offer(node, weight, Subject::Filter, command);
        }
    }
}

/// A neighbour that holds many connections through the gateway, and offers to leave no room for more.
fn add_crowd(layout: &mut Layout, branch: &Branch, service: &str, port: u16) {
    layout.note("many-connections");
    let (gateway, own) = (branch.gateway.node, layout.network.port(branch.gateway).addresses[0]);
    layout.network.nodes[branch.neighbour].after_boot.push(format!("perl /run/load.pl hold {service}"));
    for limit in [layout.draw.number(3..9), 5000] {
        let rule = format!("tcp dport {port} ct state new ct count over {limit} counter drop");
        layout.offer(gateway, if limit < 100 { 8 } else { 2 }, Subject::Filter, forwarding_rule(&rule));
    }
    for (weight, last) in [(8, 40000 + layout.draw.number(2..6)), (2, 60000)] {
        let chain = "add table ip nat; add chain ip nat out { type nat hook postrouting priority 100; }";
        let rule = format!("ip saddr {} tcp dport {port} snat to {}:40000-{last}", own.trunc(), own.addr());
        layout.offer(gateway, weight, Subject::Filter, format!("nft '{chain}; add rule ip nat out {rule}'"));
    }
}
