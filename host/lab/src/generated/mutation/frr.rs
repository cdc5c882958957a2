//! Deletes, alters or inserts one line of FRR's configuration.

use std::net::IpAddr;

use ipnet::IpNet;

use super::{Aim, Change};
use crate::generated::Family;
use crate::generated::frr::Line;

/// Lines that only log, or only make the lab quick. Without them the truth would be the same, and come later.
const LEFT_ALONE: &[&str] =
    &["log-", "timers", "lsp-gen", "spf-", "coalesce", "retransmit", "ra-interval", "router-id", "default ipv4"];
/// FRR refuses many mechanical changes to lines with these words, so a design offers its own.
const LEFT_TO_THE_DESIGN: &[&str] = &["l2vpn", "vpn", "vrf", "mpls"];
/// A new line of these kinds stands beside the old one, or is refused, until that is removed.
const REMOVED_FIRST: &[&str] =
    &["ip route", "ipv6 route", "network", "net ", "redistribute", "ip ospf area", "ipv6 ospf6 area"];
const OPPOSITES: &[(&str, &str)] = &[
    ("permit", "deny"),
    ("external", "internal"),
    ("level-2-only", "level-1"),
    ("connected", "kernel"),
    ("static", "kernel"),
];

pub(super) fn change(aim: &mut Aim<'_>) -> Option<Change> {
    let (line, commands) = match aim.draw.number(0..10) {
        0..4 => existing(aim).map(|line| (line, vec![negated(&line.text)]))?,
        4..7 => existing(aim).and_then(|line| Some((line, altered(aim, &line.text)?)))?,
        _ => return inserted(aim).map(|line| command(aim, &line.section, &[line.text]).into()),
    };
    let was = (commands[0] != negated(&line.text)).then(|| line.text.clone());
    Some(Change { command: command(aim, &line.section, &commands), was, rule: None })
}

/// BGP is told to apply its policy afresh, as an operator would tell it.
fn command(aim: &Aim<'_>, section: &[String], commands: &[String]) -> String {
    let lines: String = section.iter().chain(commands).map(|line| format!(" -c '{line}'")).collect();
    let is_policy = lines.contains("prefix-list") || lines.contains("route-map") || lines.contains("requires-policy");
    let refreshes = is_policy && aim.node.frr.daemons().contains(&"bgpd");
    format!("vtysh -c configure{lines}{}", if refreshes { " -c end -c 'clear bgp * soft'" } else { "" })
}

fn negated(text: &str) -> String {
    // FRR takes no value after these.
    let kept = ["isis hello-multiplier", "ip ospf network", "ipv6 ospf6 network", "is-type", "set community"];
    let text = kept.into_iter().find(|start| text.starts_with(start)).unwrap_or(text);
    text.strip_prefix("no ").map_or(format!("no {text}"), str::to_owned)
}

/// A line, more likely one that names an end of the flow, or a port or neighbour on its way.
fn existing<'a>(aim: &mut Aim<'a>) -> Option<&'a Line> {
    let ports = aim.crossed.iter().map(|&end| aim.network.port(end));
    let names: Vec<&str> = ports.clone().map(|port| port.name.as_str()).collect();
    let peers = ports.filter_map(|port| aim.network.address_at(port.peer, aim.family));
    let addresses: Vec<IpAddr> = aim.ends().into_iter().chain(peers).collect();
    let weight = |line: &'a Line| {
        let words = || line.section.iter().chain([&line.text]).flat_map(|text| text.split(' '));
        let prefixes = || words().filter_map(|word| word.parse::<IpNet>().ok());
        let covers = prefixes().any(|prefix| addresses.iter().any(|address| prefix.contains(address)));
        let is_named = |word: &str| names.contains(&word) || word.parse().is_ok_and(|it| addresses.contains(&it));
        let is_near = covers || (prefixes().next().is_none() && words().any(is_named));
        (if is_near || line.text.starts_with("redistribute") { 6 } else { 1 }, line)
    };
    let lines = aim.node.frr.lines.iter().filter(|line| !LEFT_ALONE.iter().any(|word| line.text.contains(word)));
    let is_special = |text: &String| text.split(' ').any(|word| LEFT_TO_THE_DESIGN.contains(&word));
    let lines = lines.filter(|line| !line.section.iter().chain([&line.text]).any(is_special));
    let lines: Vec<_> = lines.map(weight).collect();
    (!lines.is_empty()).then(|| *aim.draw.weighted(&lines))
}

/// The commands that change one word of a line.
fn altered(aim: &mut Aim<'_>, text: &str) -> Option<Vec<String>> {
    let mut words: Vec<String> = text.split(' ').map(str::to_owned).collect();
    let mut options = Vec::new();
    // The second word of `neighbor` says whose line it is.
    for index in if words[0] == "neighbor" { 2 } else { 1 }..words.len() {
        options.extend(other_word(aim, &words[index - 1], &words[index], index).map(|word| (index, word)));
    }
    let (index, word) = (!options.is_empty()).then(|| aim.draw.pick(&options).clone())?;
    words[index] = word;
    let is_replaced = !REMOVED_FIRST.iter().any(|start| text.starts_with(start));
    Some((!is_replaced).then(|| negated(text)).into_iter().chain([words.join(" ")]).collect())
}

fn other_word(aim: &mut Aim<'_>, before: &str, word: &str, index: usize) -> Option<String> {
    if let Ok(prefix) = word.parse::<IpNet>() {
        return Some(aim.other_prefix(prefix).to_string());
    }
    if let Ok(address) = word.parse::<IpAddr>() {
        let other = aim.next_hop().filter(|&other| other != address && Family::of(address) == aim.family);
        return Some(other.unwrap_or_else(|| aim.other_address(address)).to_string());
    }
    match (before, word.parse::<u32>()) {
        ("seq" | "isis", _) => None,
        ("le", Ok(length)) => Some(if length > 32 { "56" } else { "22" }.to_owned()),
        (_, Ok(number)) => Some(aim.other_number(number).to_string()),
        // The name of a list or map, where it is used and not where it is defined.
        ("prefix-list" | "route-map", _) if index > 2 => Some(word.replacen('-', "_", 1)),
        ("update-source", _) => Some(aim.port().name.clone()),
        _ => OPPOSITES.iter().find(|(one, _)| *one == word).map(|(_, other)| (*other).to_owned()),
    }
}

/// A line that FRR accepts in one of the sections that the router has.
fn inserted(aim: &mut Aim<'_>) -> Option<Line> {
    let (ip, prefix, node) = (aim.family.choose("ip", "ipv6"), aim.prefix(), aim.node);
    let interface = format!("interface {}", aim.port().name);
    let mut groups = vec![vec![
        Line::new(&[], format!("{ip} route {prefix} {}", aim.draw.pick(&["blackhole", "reject"]))),
        Line::new(&[], format!("{ip} route {prefix} {}", aim.next_hop()?)),
        Line::new(&[], format!("no {ip} forwarding")),
        Line::new(&[&interface], "shutdown"),
    ]];
    let under = |heading: &str, texts: &[&str]| Vec::from_iter(texts.iter().map(|text| Line::new(&[heading], *text)));
    let daemons = node.frr.daemons();
    if daemons.contains(&"ospfd") && aim.family == Family::V4 {
        let on_port = [
            "ip ospf passive",
            "ip ospf cost 500",
            "ip ospf authentication message-digest",
            "ip ospf network non-broadcast",
            "ip ospf priority 0",
        ];
        let in_router = [
            "max-metric router-lsa administrative",
            "default-information originate always",
            "area 0 authentication",
            "passive-interface default",
            "distance 255",
            "maximum-paths 1",
        ];
        groups.extend([under(&interface, &on_port), under("router ospf", &in_router)]);
    }
    if daemons.contains(&"ospf6d") && aim.family == Family::V6 {
        groups.push(under(&interface, &["ipv6 ospf6 passive", "ipv6 ospf6 cost 500", "ipv6 ospf6 instance-id 7"]));
    }
    if let Some(line) = node.frr.lines.iter().find(|line| line.is_under("router isis")) {
        let in_router = ["set-overload-bit", "domain-password md5 Tr4nsit", "purge-originator"];
        groups.push(under(&line.section[0], &in_router));
        if node.frr.lines.iter().any(|line| line.is_under(&interface) && line.text.contains("router isis")) {
            groups.push(under(&interface, &["isis passive", "isis password md5 Tr4nsit", "isis metric 500"]));
        }
    }
    groups.extend(in_bgp(aim, prefix));
    groups.extend(in_policy(aim));
    let group = aim.draw.pick(&groups);
    Some(aim.draw.pick(group).clone()).filter(|line| !node.frr.lines.contains(line))
}

fn in_bgp(aim: &mut Aim<'_>, prefix: IpNet) -> Vec<Vec<Line>> {
    let section = format!("address-family {} unicast", aim.family.choose("ipv4", "ipv6"));
    let is_session = |line: &&Line| line.section.get(1) == Some(&section) && line.text.ends_with(" activate");
    let sessions: Vec<&Line> = aim.node.frr.lines.iter().filter(is_session).collect();
    if sessions.is_empty() {
        return Vec::new();
    }
    let session = aim.draw.pick(&sessions);
    let (router, neighbor) = (session.section[0].as_str(), session.text.trim_end_matches(" activate"));
    let of_session = ["shutdown", "password Tr4nsit", "passive", "description do not touch"];
    let mut in_router: Vec<String> = of_session.iter().map(|text| format!("{neighbor} {text}")).collect();
    in_router.extend(["bgp shutdown", "bgp graceful-shutdown", "no bgp client-to-client reflection"].map(String::from));
    let of_routes =
        ["maximum-prefix 1", "route-map MAINT in", "route-map MAINT out", "prefix-list TEMP in", "weight 50"];
    let mut in_family: Vec<String> = of_routes.iter().map(|text| format!("{neighbor} {text}")).collect();
    in_family.extend([format!("network {prefix}"), "table-map FIB".to_owned(), "maximum-paths 1".to_owned()]);
    let lines = |section: &[&str], texts: Vec<String>| texts.into_iter().map(|it| Line::new(section, it)).collect();
    vec![lines(&[router], in_router), lines(&[router, &section], in_family)]
}

/// A new entry at the head of a prefix list, or a new clause in a route map.
fn in_policy(aim: &mut Aim<'_>) -> Option<Vec<Line>> {
    let (ip, address) = (aim.family.choose("ip", "ipv6"), aim.address());
    let lan = aim.network.lans.iter().filter_map(|lan| lan.routed(aim.family)).find(|it| it.contains(&address));
    let prefix = lan.unwrap_or(address.into());
    let marking = if aim.node.frr.daemons().contains(&"bgpd") { "set community no-advertise" } else { "set tag 70" };
    let mut lines = Vec::new();
    for line in &aim.node.frr.lines {
        if let Some((list, _)) = line.text.split_once(" seq 10 ").filter(|(list, _)| list.split(' ').next() == Some(ip))
        {
            lines.push(Line::new(&[], format!("{list} seq 5 deny {prefix}")));
        } else if line.is_under("route-map") {
            let clause = *aim.draw.pick(&["match tag 7", "match metric 70", marking, "set metric 70"]);
            lines.push(Line::new(&[&line.section[0]], clause));
        }
    }
    (!lines.is_empty()).then_some(lines)
}
