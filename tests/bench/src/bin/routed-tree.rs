//! `routed-tree COUNT ROUND_TRIP_MS`: Linux routers on loopback, joined in a tree. Each has four subnets and a route to
//! every other's, and drops TCP 8443 on its way out to the first of its own.
//!
//! It prints their known_hosts lines and an empty line, and runs until its input ends. Counters and ages move with time.

use std::error::Error;
use std::net::Ipv4Addr;
use std::ops::Range;
use std::time::{Duration, Instant};

use linesman_sim::{Answer, Device, Fleet, Step};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

const CHILDREN: usize = 8;
const SUBNETS: usize = 4;
const RULESET: &str = "table ip filter {
\tchain forward {
\t\ttype filter hook forward priority filter; policy accept;
\t\toifname \"lan0\" tcp dport 8443 drop
\t}
}";

fn parent(node: usize) -> Option<usize> {
    Some(node.checked_sub(1)? / CHILDREN)
}

fn subnet(number: usize) -> String {
    format!("10.{}.{}", number / 256, number % 256)
}

/// An end of the link above `child`: the parent's is 0, and its own 1.
fn link(child: usize, end: usize) -> String {
    format!("172.16.{}.{}", child / 128, child % 128 * 2 + end)
}

/// Each one's name, address and length, and its neighbour's address.
fn ports(node: usize, count: usize) -> Vec<(String, String, u8, Option<String>)> {
    let up = parent(node).map(|_| ("up".to_owned(), link(node, 1), 31, Some(link(node, 0))));
    let children = (node * CHILDREN + 1..=(node + 1) * CHILDREN).filter(|child| *child < count);
    let down = children.map(|child| (format!("down{child}"), link(child, 0), 31, Some(link(child, 1))));
    let lans = (0..SUBNETS).map(|lan| (format!("lan{lan}"), format!("{}.1", subnet(node * SUBNETS + lan)), 24, None));
    up.into_iter().chain(down).chain(lans).collect()
}

/// Each one's prefix, port and next hop.
fn routes(node: usize, subnets: Range<usize>) -> impl Iterator<Item = (String, String, Option<String>)> {
    subnets.map(move |number| {
        let (prefix, home) = (format!("{}.0/24", subnet(number)), number / SUBNETS);
        match std::iter::successors(Some(home), |it| parent(*it)).find(|it| parent(*it) == Some(node)) {
            _ if home == node => (prefix, format!("lan{}", number % SUBNETS), None),
            Some(child) => (prefix, format!("down{child}"), Some(link(child, 1))),
            None => (prefix, "up".to_owned(), Some(link(node, 0))),
        }
    })
}

fn route_list(node: usize, subnets: Range<usize>) -> Vec<Value> {
    Vec::from_iter(routes(node, subnets).map(|(prefix, port, hop)| match hop {
        Some(hop) => json!({"dst": prefix, "gateway": hop, "dev": port, "protocol": "bgp", "metric": 20, "flags": []}),
        None => json!({"dst": prefix, "dev": port, "protocol": "kernel", "scope": "link", "flags": []}),
    }))
}

/// The number of the subnet that has the address, as a range that is empty if none has.
fn subnet_of(address: &str, count: usize) -> Range<usize> {
    let Ok([10, high, low, _]) = address.parse().map(|it: Ipv4Addr| it.octets()) else { return 0..0 };
    let number = usize::from(u16::from_be_bytes([high, low]));
    number..(number + 1).min(count * SUBNETS)
}

fn lldp(node: usize, count: usize) -> String {
    let up = parent(node).map(|far| ("up".to_owned(), far, format!("down{node}")));
    let children = (node * CHILDREN + 1..=(node + 1) * CHILDREN).filter(|child| *child < count);
    let cables = up.into_iter().chain(children.map(|child| (format!("down{child}"), child, "up".to_owned())));
    String::from_iter(cables.map(|(port, far, far_port)| {
        format!("lldp.{port}.via=LLDP\nlldp.{port}.chassis.name=r{far}\nlldp.{port}.port.ifname={far_port}\n")
    }))
}

/// Every ping is answered, and takes as long as its options say.
fn ping(words: &[&str]) -> Answer {
    let option = |name| words.windows(2).find(|pair| pair[0] == name).and_then(|pair| pair[1].parse::<f64>().ok());
    let (count, address) = (option("-c").unwrap_or(1.0), words[words.len() - 1]);
    let summary = format!(
        "PING {address} ({address}) 56(84) bytes of data.\n\n--- {address} ping statistics ---\n\
         {count} packets transmitted, {count} received, 0% packet loss, time 400ms\n\
         rtt min/avg/max/mdev = 0.200/0.300/0.400/0.050 ms"
    );
    [Step::Pause(Duration::from_secs_f64((count - 1.0) * option("-i").unwrap_or(1.0))), Step::Text(summary)].into()
}

fn answer(node: usize, count: usize, tick: u64, line: &str) -> Answer {
    match line.split(' ').collect::<Vec<_>>()[..] {
        ref words @ ["ping", ..] => ping(words),
        // These routers are not allowed raw sockets, and have no netcat.
        ["traceroute", ..] => "You do not have enough privileges to use this traceroute method.".to_owned().into(),
        ["nc", ..] => "-bash: nc: command not found".to_owned().into(),
        ["ip", "-j", "route", "show", "table", "all", "match", address] => {
            Value::from(route_list(node, subnet_of(address, count))).to_string().into()
        }
        _ => table(node, count, tick, line).into(),
    }
}

fn table(node: usize, count: usize, tick: u64, line: &str) -> String {
    let list = |items: Vec<Value>| Value::from(items).to_string();
    let ports = ports(node, count).into_iter();
    match line {
        "uname -a" => format!("Linux r{node} 6.1.0 #1 SMP x86_64 GNU/Linux"),
        "ip -j -d -s -s address show" => list(Vec::from_iter(ports.map(|(name, address, length, _)| {
            let counts = json!({"bytes": tick * 900, "packets": tick, "errors": 0, "dropped": 0, "carrier_changes": 1});
            json!({"ifname": name, "flags": ["BROADCAST", "UP", "LOWER_UP"], "mtu": 1500, "operstate": "UP",
                "link_type": "ether", "address": "02:00:00:00:00:01", "stats64": {"rx": counts, "tx": counts},
                "addr_info": [{"family": "inet", "local": address, "prefixlen": length, "scope": "global"}]})
        }))),
        "ip -j route show table all" => list(route_list(node, 0..count * SUBNETS)),
        "lldpcli -f keyvalue show neighbors" => lldp(node, count),
        _ if line.contains("nft") && line.ends_with("list ruleset") => RULESET.to_owned(),
        "ip route show table all" => {
            String::from_iter(routes(node, 0..count * SUBNETS).map(|(prefix, port, hop)| match hop {
                Some(hop) => format!("{prefix} via {hop} dev {port} proto bgp metric 20\n"),
                None => format!("{prefix} dev {port} proto kernel scope link\n"),
            }))
        }
        "ip -j neigh show" => list(Vec::from_iter(ports.filter_map(|(name, .., far)| {
            let state = if tick.is_multiple_of(2) { "REACHABLE" } else { "STALE" };
            Some(json!({"dst": far?, "dev": name, "lladdr": "02:00:00:00:00:01", "state": [state]}))
        }))),
        "ip -j netconf show" => {
            list(vec![json!({"family": "inet", "interface": "all", "forwarding": true, "rp_filter": "off"})])
        }
        "ip rule show" => "0:\tfrom all lookup local\n32766:\tfrom all lookup main\n".to_owned(),
        _ if line.contains(" -j ") && !line.starts_with("nft") => "[]".to_owned(),
        _ => String::new(),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let numbers = std::env::args().skip(1).map(|it| it.parse()).collect::<Result<Vec<usize>, _>>()?;
    let [count, round_trip] = numbers[..] else { return Err("usage: routed-tree COUNT ROUND_TRIP_MS".into()) };
    let round_trip = Duration::from_millis(round_trip as u64);
    let (fleet, mut routers, started) = (Fleet::new(), Vec::new(), Instant::now());
    for node in 0..count {
        let cli = move |line: &str| answer(node, count, started.elapsed().as_millis() as u64, line);
        let router = fleet
            .start(Device { round_trip, exec_channels: usize::MAX, ..Device::new(format!("noc@r{node}:~$ "), cli) })
            .await?;
        println!("{}", router.known_hosts_line().trim_end());
        routers.push(router);
    }
    println!();
    tokio::io::stdin().read_to_end(&mut Vec::new()).await?;
    Ok(())
}
