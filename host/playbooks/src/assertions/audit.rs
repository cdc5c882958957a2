//! The checks that need no file: what is wrong on any network, whatever it is meant to do.

use std::collections::BTreeMap;

use ipnet::IpNet;
use linesman_core::Operation;
use linesman_core::assertion::{Audit, Standing};
use linesman_core::symptom::{Aspect, Complaint, Flow, Place, Subject, Symptom};
use linesman_core::text::counted;

use super::reroute::of_family;
use super::rows::{read, subject, symptom_of};
use super::{Finding, Tally, links};
use crate::explain::sentence;
use crate::journey::{Course, follow};
use crate::map::Port;
use crate::model::{Depth, Fate, Kind, Packet, Position, Why};
use crate::plain::gather::Entry;
use crate::scene::{Ask, Scene, distinct, listed};

/// Each table of sessions, and the states that are no fault.
const SESSIONS: [(&str, &str); 7] = [
    ("bgp", "established"),
    ("ospf", "full 2-way"),
    ("isis", "up"),
    ("bfd", "up admin-down"),
    ("lag", "bundled standby"),
    ("mlag", "up disabled"),
    ("gateways", "active standby listen"),
];
const FULL_PERCENT: f64 = 90.0;
const MOST_ROUTED_PAIRS: usize = 20_000;

pub(super) async fn judge(scene: &mut Scene<'_>, audit: Audit, tally: &mut Tally) -> String {
    let is_about_addresses = matches!(audit, Audit::Links | Audit::Duplicates | Audit::Routing);
    for node in scene.map.silent.iter().filter(|_| is_about_addresses) {
        tally.findings.push(Finding::unknown(node, format!("The addresses of {node} could not be read.")));
    }
    tally.evidence.extend(scene.map.every_port().filter(|_| is_about_addresses).map(Port::evidence));
    match audit {
        Audit::Sessions => sessions(scene, tally).await,
        Audit::Links => links::judge(scene, tally).await,
        Audit::Duplicates => duplicates(scene, tally).await,
        Audit::Errors => errors(scene, tally).await,
        Audit::Routing => routing(scene, tally).await,
        Audit::Health => health(scene, tally).await,
    }
}

/// From the devices whose platform gives the table. Returns how many those are.
pub(super) async fn where_offered(scene: &Scene<'_>, table: &str, tally: &mut Tally) -> (Vec<Entry>, usize) {
    let mut rows = Vec::new();
    for row in scene.bench.inventory().devices() {
        rows.extend(scene.bench.has_rows(&row.name, table).await.then(|| row.name.clone()));
    }
    if rows.is_empty() {
        return (Vec::new(), 0);
    }
    let gathered = read(scene.bench, &Operation::new(table), &rows, tally).await;
    (gathered.rows, gathered.answered.len())
}

async fn sessions(scene: &Scene<'_>, tally: &mut Tally) -> String {
    let mut counts = Vec::new();
    for node in &scene.map.unparsed {
        tally.findings.push(Finding::unknown(node, format!("The platform of {node} has no parsers.")));
    }
    for (table, good) in SESSIONS {
        let (rows, _) = where_offered(scene, table, tally).await;
        counts.extend((!rows.is_empty()).then(|| format!("{} of {table}", rows.len())));
        for entry in rows.iter().filter(|it| !it.fact.flag("shutdown")) {
            let state = if entry.fact.boolean("consistent") == Some(false) {
                "inconsistent".into()
            } else {
                entry.fact.word("state")
            };
            if !good.split(' ').any(|it| it == state) {
                let summary = format!("In {table}, {} is {state}.", subject(entry));
                tally.findings.push(Finding::fail(&entry.fact.node, summary).about(symptom_of(&entry.fact)));
            }
        }
    }
    if counts.is_empty() {
        "No device lists a session.".to_owned()
    } else {
        format!("All that are listed are up: {}.", listed(&counts))
    }
}

async fn duplicates(scene: &Scene<'_>, tally: &mut Tally) -> String {
    let gateways = where_offered(scene, "gateways", tally).await.0;
    let mut holders = BTreeMap::<String, Vec<String>>::new();
    // A host route's address may be anycast, and routers share a gateway's address on purpose.
    let is_shared = |port: &Port| {
        let has_its_own =
            scene.map.ports_in(&port.node, &port.vrf).any(|it| it.net != port.net && it.subnet() == port.subnet());
        port.is_single()
            || gateways.iter().any(|it| it.fact.address("address") == Some(port.address()))
            || (has_its_own && scene.map.joins_subnets(&port.node))
    };
    for port in scene.map.every_port().filter(|port| port.is_routable() && !is_shared(port)) {
        holders
            .entry(format!("The address {}{}", port.address(), crate::plain::placement::inside(&port.vrf)))
            .or_default()
            .push(port.node.clone());
    }
    let addresses = holders.len();
    for (table, column, what) in [
        ("bgp", "local_router_id", "BGP"),
        ("bgp_instances", "router_id", "BGP"),
        ("ospf_interfaces", "router_id", "OSPF"),
    ] {
        for Entry { fact, .. } in where_offered(scene, table, tally).await.0 {
            let Some(id) = fact.text(column).filter(|id| *id != "0.0.0.0") else { continue };
            let vrf = crate::plain::placement::inside(fact.text("vrf").unwrap_or("default"));
            holders.entry(format!("The {what} router id {id}{vrf}")).or_default().push(fact.node.clone());
        }
    }
    let ids = holders.len() - addresses;
    for (what, nodes) in holders.into_iter().map(|(what, nodes)| (what, distinct(nodes))).filter(|it| it.1.len() > 1) {
        let symptom = Symptom {
            subject: Subject::Device,
            devices: nodes.clone(),
            complaint: Complaint::Partial,
            ..Symptom::default()
        };
        let finding = Finding::new(Standing::Fail, None, format!("{what} is on {}.", listed(&nodes)));
        tally.findings.push(Finding { devices: nodes, ..finding }.about(symptom));
    }
    format!("None of {addresses} addresses and {ids} router ids is on two devices.")
}

async fn errors(scene: &mut Scene<'_>, tally: &mut Tally) -> String {
    let nodes = scene.all_nodes();
    let asks = || Vec::from_iter(nodes.iter().map(|node| Ask::new(node, Operation::new("counters")).afresh()));
    let before = scene.ask_all(asks(), "to see whether errors rise").await;
    scene.bench.pause(scene.settings.sample_gap()).await;
    let after = scene.ask_all(asks(), "to see whether errors rise").await;
    let mut ports = 0;
    for (before, after) in before.iter().zip(&after) {
        tally.evidence.extend([before.evidence(), after.evidence()].concat());
        if !before.is_complete() || !after.is_complete() {
            tally
                .findings
                .push(Finding::unknown(&after.node, format!("The counters of {} could not be read.", after.node)));
        }
        let earlier = BTreeMap::from_iter(before.rows().into_iter().map(|it| (it.word("interface"), it)));
        for later in after.rows() {
            let (name, node) = (later.word("interface"), &later.node);
            let rise = |counter| Some((counter, later.integer(counter)? - earlier.get(&name)?.integer(counter)?));
            ports += 1;
            if let Some((counter, rise)) =
                ["crc_errors", "rx_errors", "tx_errors"].into_iter().filter_map(rise).find(|it| it.1 > 0)
            {
                let symptom =
                    Symptom { complaint: Complaint::Partial, aspects: vec![Aspect::FrameErrors], ..symptom_of(&later) };
                tally
                    .findings
                    .push(Finding::fail(node, format!("On {node} {name}, {counter} rose by {rise}.")).about(symptom));
            }
        }
    }
    format!("No error counter of {} rose in {} s.", counted(ports, "interface"), scene.settings.sample_seconds)
}

/// A subnet that a router has no route to may be meant to be out of its reach. One that it forwards towards is not.
async fn routing(scene: &mut Scene<'_>, tally: &mut Tally) -> String {
    let mut lans = Vec::from_iter(scene.map.ports.iter().filter(|it| it.is_routable() && it.is_lan()).cloned());
    lans.retain(|port| scene.map.joins_subnets(&port.node));
    let routers = Vec::from_iter(scene.map.routers().into_iter().filter(|node| scene.map.joins_subnets(node)));
    let mut subnets = BTreeMap::from_iter(lans.iter().map(|port| (port.subnet(), port.address())));
    let known = subnets.len();
    // A route to a part of a subnet takes that part another way.
    let families = distinct(subnets.keys().map(|subnet| subnet.addr().is_ipv6()));
    let asks = routers.iter().flat_map(|node| families.iter().map(|it| Ask::new(node, of_family("routes", *it))));
    for reading in scene.ask_all(asks.collect(), "to see whether a route divides a subnet").await {
        if !reading.is_complete() {
            let why = format!("The routes of {} could not be read whole.", reading.node);
            tally.findings.push(Finding::unknown(&reading.node, why));
        }
        let routes = reading.rows().into_iter().filter(|it| !it.is("protocol", "local") && !it.is("table", "local"));
        let is_a_part = |prefix: &IpNet| lans.iter().any(|lan| lan.subnet().contains(prefix));
        for part in routes.filter_map(|it| it.prefix("prefix")).filter(is_a_part) {
            subnets.entry(part).or_insert(part.addr());
        }
    }
    if routers.len() * subnets.len() > MOST_ROUTED_PAIRS {
        let why = format!(
            "Only {MOST_ROUTED_PAIRS} of {} pairs of a router and a subnet were followed.",
            routers.len() * subnets.len()
        );
        tally.findings.push(Finding::new(Standing::Unknown, None, why));
    }
    let pairs = subnets.iter().flat_map(|subnet| routers.iter().map(move |router| (router, subnet)));
    for (router, (subnet, gateway)) in Vec::from_iter(pairs.take(MOST_ROUTED_PAIRS)) {
        let host = subnet.hosts().take(9).skip(1).find(|it| scene.map.owners(*it).is_empty()).unwrap_or(*gateway);
        scene.map.ipv6 = host.is_ipv6();
        let course = Course::new(Position::sender(router), Packet::new(Kind::Ping, host, host), Depth::Routes);
        for branch in follow(scene, &course).await {
            let routes = || branch.steps.iter().filter_map(|step| step.route.as_ref());
            tally.evidence.extend(routes().map(|route| route.fact.evidence()));
            let is_aimed = routes().any(|route| route.length() >= subnet.prefix_len());
            match &branch.fate {
                Fate::Lost(why) => tally.findings.push(Finding::unknown(router, why.clone())),
                Fate::Dropped(drop) if is_aimed || matches!(drop.why, Why::Loop(_)) => {
                    let flow = Flow {
                        from: Some(Place::Node(router.clone())),
                        to: Some(Place::Prefix(*subnet)),
                        ..Flow::default()
                    };
                    let symptom =
                        Symptom { subject: Subject::Flow(flow), complaint: Complaint::Down, ..Symptom::default() };
                    tally.evidence.extend(drop.why.evidence());
                    tally.findings.push(
                        Finding::fail(&drop.node, format!("Towards {subnet}: {}", sentence(drop))).about(symptom),
                    );
                }
                _ => {}
            }
        }
    }
    format!(
        "No route from {} to {} loops or ends in a black hole.",
        counted(routers.len(), "router"),
        counted(known, "subnet")
    )
}

async fn health(scene: &Scene<'_>, tally: &mut Tally) -> String {
    let (rows, devices) = where_offered(scene, "health", tally).await;
    for entry in &rows {
        let (fact, percent) = (&entry.fact, entry.value("percent").and_then(|it| it.to_string().parse::<f64>().ok()));
        // A shell gives the load of one second, which says little.
        let is_glimpse = fact.is("component", "cpu") && scene.bench.has_rows(fact.device(), "sockets").await;
        let fault = match (fact.text("state"), percent) {
            (Some(state @ ("failed" | "warning")), _) => format!("has the state {state}"),
            (_, Some(percent)) if percent >= FULL_PERCENT && !is_glimpse => format!("is at {percent}%"),
            _ => continue,
        };
        let symptom = Symptom { aspects: vec![Aspect::Hardware], ..symptom_of(fact) };
        tally.findings.push(Finding::fail(&fact.node, format!("{} {fault}.", subject(entry))).about(symptom));
    }
    let rest = scene.all_nodes().len() - devices.min(scene.all_nodes().len());
    let rest = if rest > 0 {
        format!(" The platform of {} has no parser for that.", counted(rest, "other"))
    } else {
        String::new()
    };
    format!("No part has failed, and none is full, on {}.{rest}", counted(devices, "device"))
}
