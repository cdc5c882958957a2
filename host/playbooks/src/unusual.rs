//! What stands out on a node: against the default, its peers and its last snapshot. It explains nothing, and only says
//! where to look.

use std::net::IpAddr;

use linesman_core::symptom::Place;
use linesman_core::table::{self, Role};
use linesman_core::{Claim, Topic};

use crate::reading::{Fact, Reading};
use crate::scene::{Scene, distinct, listed};
use crate::{Observation, sourced};

const TABLES: [&str; 11] = [
    "filters",
    "stack_settings",
    "forwarding",
    "route_rules",
    "routes",
    "arp",
    "interfaces",
    "shapers",
    "classifiers",
    "bridge_ports",
    "routing_config",
];
const PEERS: usize = 3;
/// So that one long ACL leaves room for the other tables.
const ROWS_OF_A_TABLE: usize = 6;
/// These differ from node to node in any network.
const OWN: [&str; 7] = ["interface", "in_interface", "out_interface", "neighbor", "next_hop", "mac", "family"];

/// The most unusual first.
pub async fn unusual(scene: &mut Scene<'_>, node: &str) -> Vec<Observation> {
    let mut changed = Vec::new();
    if scene.bench.has_source(Topic::Changes, Some(node)) {
        changed = sourced::list_changes(scene, &[node.to_owned()]).await;
        changed.retain(|it| matches!(it.claim, Claim::Quoted(_)));
    }
    let (peers, mut found, mut read) = (peers_of(scene, node), Vec::new(), Vec::new());
    let ends = ends_of_the_flow(scene);
    let is_a_host = !scene.map.is_router(node) && distinct(scene.map.ports_of(node).map(|port| port.side())).len() < 2;
    // A host is not meant to forward. A router may have hundreds of static routes, all but a few of them for other traffic.
    let is_for_others = |row: &Fact| {
        let prefix = row.prefix("prefix").filter(|_| row.kind == "route" && !ends.is_empty());
        (row.kind == "forwarding" && is_a_host && !row.is("source_check", "strict"))
            || prefix.is_some_and(|prefix| !ends.iter().any(|end| prefix.contains(end)))
    };
    for operation in TABLES {
        let reading = scene.read(node, operation, "to see what is unusual on it").await;
        read.extend(reading.has_answer().then(|| operation.replace('_', " ")));
        let rows =
            Vec::from_iter(reading.rows().into_iter().filter(|row| row.kind == "setting" || oddity(row).is_some()));
        let rows = Vec::from_iter(rows.into_iter().filter(|row| !is_for_others(row)));
        if rows.is_empty() {
            continue;
        }
        let mut others = scene.read_all(&peers, operation, "to compare it with a peer").await;
        others.retain(Reading::is_complete);
        let mut ranked = Vec::from_iter(rows.iter().filter_map(|row| weigh(row, &others)));
        ranked.sort_by_key(|(rank, _)| *rank);
        found.extend(ranked.into_iter().take(ROWS_OF_A_TABLE));
    }
    if !read.is_empty() {
        scene.looked_at(format!("what is unusual in the {} of {node}", listed(&read)));
    }
    found.sort_by_key(|(rank, _)| *rank);
    changed.into_iter().chain(found.into_iter().map(|(_, observation)| observation)).collect()
}

fn ends_of_the_flow(scene: &Scene<'_>) -> Vec<IpAddr> {
    let addresses = |place: &Place| match place {
        Place::Node(node) => scene.map.ports_of(node).map(|port| port.net.addr()).collect(),
        Place::Prefix(prefix) => vec![prefix.addr()],
        place => Vec::from_iter(place.address()),
    };
    scene.symptom.flow().into_iter().flat_map(|flow| flow.from.iter().chain(&flow.to)).flat_map(addresses).collect()
}

/// Nodes that do the same job on the same platform, its neighbours first.
fn peers_of(scene: &Scene<'_>, node: &str) -> Vec<String> {
    let job = |node: &str| {
        let row = scene.bench.inventory().rows_of(node).next();
        (scene.map.is_router(node), row.map(|row| row.platform.clone()))
    };
    let beside = Vec::from_iter(scene.map.links_of(node).into_iter().map(|link| link.far.node));
    let mut peers = Vec::from_iter(scene.map.surveyed.iter().filter(|it| *it != node && job(it) == job(node)).cloned());
    peers.sort_by_key(|peer| !beside.contains(peer));
    peers.truncate(PEERS);
    peers
}

/// A lower rank is more unusual. What every peer has too is the site's own default.
fn weigh(row: &Fact, peers: &[Reading]) -> Option<(u8, Observation)> {
    let (odd, own) = (oddity(row), likeness(row));
    // A router that does not run the protocol is no peer for its settings.
    let is_comparable = |peer: &&Reading| {
        row.kind != "setting" || peer.rows().iter().any(|it| it.text("protocol") == row.text("protocol"))
    };
    let (sharing, lacking): (Vec<&Reading>, Vec<&Reading>) =
        peers.iter().filter(is_comparable).partition(|peer| peer.rows().iter().any(|it| likeness(it) == own));
    let lacking = Vec::from_iter(lacking.iter().map(|peer| peer.node.as_str()));
    let is_alone = sharing.is_empty() && !lacking.is_empty();
    let has_hits = row.integer("packets").or(row.integer("drops")).is_some_and(|count| count > 0);
    let rank = match odd {
        Some(_) if has_hits => u8::from(!is_alone),
        Some(_) if is_alone => 1,
        Some(_) if sharing.is_empty() || !lacking.is_empty() => 2,
        Some(_) if row.kind == "filter_rule" || sharing.len() == 1 => 4,
        None if is_alone => 3,
        _ => return None,
    };
    let alone = is_alone.then(|| format!("not on {}", listed(&lacking)));
    let why = Vec::from_iter(odd.map(|(_, why)| why.to_owned()).into_iter().chain(alone)).join("; ");
    let statement = format!("{} {}: {} ({why})", row.node, row.kind.replace('_', " "), row.in_brief());
    Some((rank, row.row_shows(&[odd.map_or("value", |(column, _)| column)], statement)?))
}

/// What two nodes' rows have in common if they are set up alike.
fn likeness(row: &Fact) -> Vec<String> {
    let columns: &[&str] = match row.kind.as_str() {
        "setting" => &["protocol", "name"],
        "interface" => &["admin", "oper", "mtu", "arp"],
        _ => &[],
    };
    let schema = table::schema_of_kind(&row.kind);
    let is_compared = |name: &str| match schema.and_then(|schema| schema.column(name)) {
        _ if !columns.is_empty() => columns.contains(&name),
        Some(column) => matches!(column.role, Role::Key | Role::Compared) && !OWN.contains(&name),
        None => false,
    };
    row.values.iter().filter(|(name, _)| is_compared(name)).map(|(name, value)| format!("{name}={value}")).collect()
}

/// The column in which a row departs from the default, and how.
fn oddity(row: &Fact) -> Option<(&'static str, &'static str)> {
    let is_any = |name, words: &[&str]| row.text(name).is_some_and(|word| words.contains(&word));
    let (has, is_off) = (|name| row.values.contains_key(name), |name| row.boolean(name) == Some(false));
    Some(match row.kind.as_str() {
        "filter_rule" if row.is("action", "drop") => ("action", "it drops"),
        "filter_rule" if !is_any("action", &["accept", "return", "jump"]) => ("action", "it changes packets"),
        "stack_setting" if row.integer("value")? != if row.is("name", "default_ttl") { 64 } else { 0 } => {
            ("value", "not the default")
        }
        "forwarding" if row.is("source_check", "strict") => ("source_check", "a strict source check"),
        "forwarding" if is_off("enabled") && !row.is("interface", "lo") => ("enabled", "it does not forward"),
        "route_rule" if !is_any("table", &["local", "main", "default"]) || has("source") || has("destination") => {
            ("action", "a policy rule")
        }
        "route" if row.flag("discard") || row.flag("throw") => ("prefix", "it discards"),
        "route" if has("mtu") => ("mtu", "a route with its own MTU"),
        "route" if is_any("protocol", &["static", "kernel"]) => ("prefix", "a static route"),
        "arp" if is_any("state", &["static", "incomplete"]) => ("state", "not learned"),
        "interface" if row.is("type", "loopback") => return None,
        "interface" if row.is("admin", "down") => ("admin", "it is shut"),
        "interface" if row.is("oper", "down") => ("oper", "it is down"),
        "interface" if is_off("arp") && row.is("type", "ethernet") => ("arp", "ARP is off"),
        "interface" if row.integer("mtu")? != 1500 => ("mtu", "the MTU is not 1500"),
        "shaper" if has("rate_bps") || has("delay") || row.is("type", "netem") => ("type", "it shapes or impairs"),
        "policer" => ("rate_bps", "it polices"),
        "bridge_port" if row.flag("isolated") => ("isolated", "it is isolated"),
        "bridge_port" if is_off("learning") || is_off("flooding") => ("learning", "it does not learn or flood"),
        "bridge_port" if !row.is("state", "forwarding") => ("state", "it does not forward"),
        _ => return None,
    })
}
