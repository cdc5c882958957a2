//! `routed-tree COUNT`: Linux routers on loopback, joined in a tree. Each has four subnets and a route to every other's.
//!
//! It prints their known_hosts lines and an empty line, and runs until its input ends. Counters and ages move with time.

use std::error::Error;
use std::time::Instant;

use linesman_sim::{Answer, Device, Fleet};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

const CHILDREN: usize = 8;
const SUBNETS: usize = 4;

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
fn routes(node: usize, count: usize) -> impl Iterator<Item = (String, String, Option<String>)> {
    (0..count * SUBNETS).map(move |number| {
        let (prefix, home) = (format!("{}.0/24", subnet(number)), number / SUBNETS);
        match std::iter::successors(Some(home), |it| parent(*it)).find(|it| parent(*it) == Some(node)) {
            _ if home == node => (prefix, format!("lan{}", number % SUBNETS), None),
            Some(child) => (prefix, format!("down{child}"), Some(link(child, 1))),
            None => (prefix, "up".to_owned(), Some(link(node, 0))),
        }
    })
}

fn answer(node: usize, count: usize, tick: u64, line: &str) -> String {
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
        "ip -j route show table all" => {
            list(Vec::from_iter(routes(node, count).map(|(prefix, port, hop)| match hop {
                Some(hop) => {
                    json!({"dst": prefix, "gateway": hop, "dev": port, "protocol": "bgp", "metric": 20, "flags": []})
                }
                None => json!({"dst": prefix, "dev": port, "protocol": "kernel", "scope": "link", "flags": []}),
            })))
        }
        "ip route show table all" => String::from_iter(routes(node, count).map(|(prefix, port, hop)| match hop {
            Some(hop) => format!("{prefix} via {hop} dev {port} proto bgp metric 20\n"),
            None => format!("{prefix} dev {port} proto kernel scope link\n"),
        })),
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
    let count: usize = std::env::args().nth(1).ok_or("usage: routed-tree COUNT")?.parse()?;
    let (fleet, mut routers, started) = (Fleet::new(), Vec::new(), Instant::now());
    for node in 0..count {
        let cli = move |line: &str| Answer::from(answer(node, count, started.elapsed().as_millis() as u64, line));
        let router =
            fleet.start(Device { exec_channels: usize::MAX, ..Device::new(format!("noc@r{node}:~$ "), cli) }).await?;
        println!("{}", router.known_hosts_line().trim_end());
        routers.push(router);
    }
    println!();
    tokio::io::stdin().read_to_end(&mut Vec::new()).await?;
    Ok(())
}
