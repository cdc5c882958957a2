//! What a change would do to flows and assertions.

use std::collections::BTreeSet;
use std::net::IpAddr;

use linesman_core::assertion::{About, Assertion, Demand, Effect, Judgement, Prediction, Standing};
use linesman_core::change::Kind;
use linesman_core::symptom::Complaint;
use linesman_core::{Operation, Row, Value};

use super::suggest::known_flows;
use super::supposed::{Edit, Supposed};
use super::unrest::{Parts, Unrest};
use super::{Judge, peering, reroute};
use crate::map::{Link, Port, Side, discover_around, infer_links};
use crate::plain::reads::{in_vrf, within};
use crate::reading::{Fact, parse_prefix};
use crate::scene::{Ask, Plane, Scene};

const DYNAMIC: [&str; 3] = ["bgp", "ospf", "isis"];

/// `device` is a row of the inventory. Flows between known ends are followed besides those that are given.
pub async fn predict(
    judge: &mut Judge<'_>,
    device: &str,
    change: &Operation,
    mut asked: Vec<(About, Assertion)>,
) -> Prediction {
    let (flows, left_out) = known_flows(judge).await;
    let unasserted = flows.into_iter().filter(|(flow, _)| asked.iter().all(|(_, own)| own.demand != flow.demand));
    asked.extend(Vec::from_iter(unasserted.map(|(flow, _)| (About::Flow, flow))));
    let (real, settings) = (judge.scene.bench, judge.scene.settings);
    let node = real.inventory().get(device).map_or(device, |row| row.node());
    let (edits, unrest) = consequences(&mut judge.scene, node, change).await;
    let supposed = Supposed { real, edits };
    let (mut later, mut prediction) = (Judge::new(&supposed, settings), Prediction::default());
    prediction
        .notes
        .extend((left_out > 0).then(|| format!("{left_out} pairs of hosts and subnets were not followed.")));
    for (about, assertion) in asked {
        let ((before, was), (mut after, will)) = (judge.trace(&assertion).await, later.trace(&assertion).await);
        let doubt = match &assertion.demand {
            Demand::Flow(demand, _) => unrest.of_flow(*demand, &before, &was, &will),
            demand => unrest.of_table(demand, change, node, real.inventory()),
        };
        if let Some(why) = doubt {
            (after.result, after.summary) = (Standing::Unknown, why);
        }
        if before.result == after.result && after.result != Standing::Unknown {
            prediction.unchanged += 1;
        } else {
            let Judgement { name, result, summary, evidence, symptom, .. } = after;
            let in_part = result == Standing::Fail
                && symptom.is_some_and(|it| it.flow().is_some() && it.complaint == Complaint::Partial);
            prediction.effects.push(Effect {
                name,
                about,
                before: before.result,
                after: result,
                in_part,
                summary,
                evidence,
            });
        }
    }
    prediction.effects.sort_by_key(|it| (std::cmp::Reverse(it.after == Standing::Fail), it.about == About::Flow));
    prediction
}

async fn consequences(scene: &mut Scene<'_>, node: &str, change: &Operation) -> (Vec<Edit>, Unrest) {
    let word = |name: &str| change.arguments.get(name).map(ToString::to_string).unwrap_or_default();
    let port = Side { node: node.to_owned(), interface: word("interface") };
    let set = |side: &Side, values| Edit::Set {
        node: side.node.clone(),
        kind: "interface",
        column: "name",
        key: side.interface.clone(),
        values,
    };
    let bgp = |prefix, is_loss| Unrest::Bgp { node: node.to_owned(), prefix, is_loss };
    let Ok(kind) = Kind::named(&change.name) else { return (Vec::new(), bgp(None, false)) };
    match kind {
        Kind::InterfaceDescription => {
            (vec![set(&port, vec![("description", word("description").into())])], Unrest::None)
        }
        Kind::InterfaceDisable => {
            let (far, parts) = beyond(scene, &port).await;
            let mut edits =
                vec![set(&port, vec![("admin", "down".into()), ("oper", "down".into())]), Edit::Withdraw(port.clone())];
            edits.extend(
                far.iter().flat_map(|far| [set(far, vec![("oper", "down".into())]), Edit::Withdraw(far.clone())]),
            );
            let is_dynamic = parts.is_none() || is_any_dynamic(scene).await;
            let rerouted = match far.filter(|_| parts.is_none()) {
                Some(far) => reroute::reroute(scene, &Link { near: port.clone(), far }).await,
                None => None,
            };
            let (rerouting, unsettled) = rerouted.map(|it| (it.edits, it.unsettled)).unzip();
            edits.extend(rerouting.into_iter().flatten());
            let parts_sessions = parts_sessions(scene, &parts).await;
            (edits, Unrest::PortLost { port, is_down: true, parts, is_dynamic, parts_sessions, unsettled })
        }
        Kind::InterfaceMtu => {
            let edits =
                vec![set(&port, change.arguments.get("mtu").map(|mtu| ("mtu", mtu.clone())).into_iter().collect())];
            // Their adjacencies check the MTU, so one may fall or come up.
            let (mut runs_igp, mut is_adjacent) = (false, false);
            for (ports, neighbors) in [("ospf_interfaces", "ospf"), ("isis_interfaces", "isis")] {
                let is_here = |it: &Fact| port.is_at_port(&it.word("interface")) && !it.flag("passive");
                runs_igp |=
                    scene.read(node, ports, "to see what runs on the interface").await.rows().iter().any(is_here);
                let neighbors = scene.read(node, neighbors, "to see what runs on the interface").await.rows();
                is_adjacent |=
                    neighbors.iter().any(|it| is_here(it) && (it.is("state", "full") || it.is("state", "up")));
            }
            let has_router_beside = scene.map.link_at(&port).is_some_and(|link| scene.map.is_router(&link.far.node));
            let ipv6 = scene
                .map
                .ports_of(node)
                .find(|it| it.side().is_at(&port) && it.address().is_ipv6() && it.is_routable());
            let is_too_small = ipv6.is_some() && word("mtu").parse().is_ok_and(|mtu: u32| mtu < 1280);
            let unrest = match () {
                () if is_adjacent => {
                    let parts = beyond(scene, &port).await.1;
                    let parts_sessions = parts_sessions(scene, &parts).await;
                    Unrest::PortLost { parts, port, is_down: false, is_dynamic: true, parts_sessions, unsettled: None }
                }
                () if runs_igp && has_router_beside => {
                    Unrest::Gain { why: format!("An adjacency may come up on {port}"), only_to: None }
                }
                () if is_too_small => Unrest::Prefix {
                    prefix: ipnet::IpNet::V6(Default::default()),
                    why: format!("{port} would lose IPv6"),
                    holds_peers: false,
                },
                () => Unrest::None,
            };
            (edits, unrest)
        }
        Kind::InterfaceEnable => {
            let (far, _) = beyond(scene, &port).await;
            let mut edits = vec![set(&port, vec![("admin", "up".into()), ("oper", "up".into())])];
            edits.extend(far.iter().map(|far| set(far, vec![("oper", "up".into())])));
            let own = Vec::from_iter(scene.map.every_port().filter(|it| it.side().is_at(&port) && it.is_routable()));
            let is_stub =
                !own.is_empty() && own.iter().all(|it| it.is_lan() && scene.map.routers_beside(it).is_empty());
            let only_to = is_stub.then(|| own.iter().map(|it| it.subnet()).collect());
            (edits, Unrest::Gain { why: format!("Routes by {port} would come back"), only_to })
        }
        Kind::StaticRouteAdd | Kind::StaticRouteRemove => {
            static_route(scene, node, change, kind == Kind::StaticRouteAdd).await
        }
        Kind::NeighborDisable => {
            let values = vec![("state", "idle".into()), ("shutdown", true.into())];
            let (kind, column, key) = ("bgp_peer", "neighbor", word("neighbor"));
            let mut edits = vec![Edit::Set { node: node.to_owned(), kind, column, key, values }];
            let Ok(neighbor) = word("neighbor").parse::<IpAddr>() else { return (edits, bgp(None, true)) };
            for far in scene.map.owners_in_any_vrf(neighbor) {
                // Its end of the session is on the same subnet, or else on a loopback.
                let is_own = |port: &&Port| port.net.contains(&neighbor) || (port.is_single() && far.is_single());
                edits.extend(scene.map.ports_of(node).filter(is_own).map(|port| Edit::Set {
                    node: far.node.clone(),
                    kind,
                    column,
                    key: port.address().to_string(),
                    values: vec![("state", "active".into())],
                }));
            }
            let Some(mut withdrawn) = peering::withdrawn(scene, node, neighbor).await else {
                return (edits, bgp(None, true));
            };
            edits.append(&mut withdrawn.edits);
            let is_only_way = beyond(scene, &withdrawn.port).await.1.is_some();
            (edits, Unrest::SessionLost { withdrawn, is_only_way })
        }
        // An entry that is added matches only within its prefix. One that is removed may be the list's last.
        Kind::PrefixListAdd => {
            let name = Operation::new("prefix_lists").with("name", word("name"));
            let is_new = scene.ask(Ask::new(node, name), "to see whether the list is there").await.rows().is_empty();
            (Vec::new(), bgp(parse_prefix(&word("prefix")).filter(|_| !is_new), false))
        }
        _ => (Vec::new(), bgp(None, false)),
    }
}

/// The port that loses its carrier with this one, and what the link alone joins.
async fn beyond(scene: &mut Scene<'_>, port: &Side) -> (Option<Side>, Parts) {
    for node in scene.map.routers() {
        infer_links(scene, &node).await;
    }
    discover_around(scene, &port.node).await;
    let map = &scene.map;
    let own = Vec::from_iter(map.links_of(&port.node).into_iter().filter(|link| link.near.is_at(port)));
    let is_point_to_point =
        map.ports_of(&port.node).filter(|it| it.side().is_at(port) && it.is_routable()).all(|it| !it.is_lan());
    let far = map.across(port).or(own.first().filter(|_| is_point_to_point).map(|link| link.far.clone()));
    let (mut reached, mut pending) = (BTreeSet::from([port.node.clone()]), vec![port.node.clone()]);
    while let Some(node) = pending.pop() {
        let links = map.links_of(&node).into_iter().filter(|link| !link.near.is_at(port) && !link.far.is_at(port));
        pending.extend(links.map(|link| link.far.node).filter(|far| reached.insert(far.clone())));
    }
    let is_only_way =
        map.silent.is_empty() && map.is_addressed(port) && own.iter().all(|link| !reached.contains(&link.far.node));
    // Beyond a stub subnet nothing routes, so no session is parted.
    let cut_off = BTreeSet::from_iter(map.surveyed.iter().filter(|node| !reached.contains(*node)).cloned());
    let routes_beyond = cut_off.iter().any(|node| map.is_router(node));
    (far, is_only_way.then_some(if routes_beyond { reached } else { BTreeSet::new() }))
}

async fn parts_sessions(scene: &mut Scene<'_>, parts: &Parts) -> bool {
    match parts.as_ref().filter(|nodes| nodes.len() > 1) {
        Some(nodes) => peering::is_relayed_across(scene, nodes).await,
        None => false,
    }
}

async fn is_any_dynamic(scene: &mut Scene<'_>) -> bool {
    let routers = scene.map.routers();
    for protocol in DYNAMIC {
        let readings = scene.read_all(&routers, protocol, "to see whether routes are learned").await;
        if readings
            .iter()
            .any(|it| !it.rows().is_empty() || scene.unread.contains(&(it.node.clone(), protocol.to_owned())))
        {
            return true;
        }
    }
    false
}

async fn static_route(scene: &mut Scene<'_>, node: &str, change: &Operation, is_added: bool) -> (Vec<Edit>, Unrest) {
    let given = |name: &str| change.arguments.get(name).map(ToString::to_string);
    let vrf = given("vrf").unwrap_or("default".to_owned());
    let prefix = given("prefix").and_then(|it| parse_prefix(&it)).unwrap_or_default();
    let read = in_vrf(Operation::new("routes"), &vrf).with("prefix", prefix.to_string());
    let table = scene.ask(Ask { plane: Plane::Routing, ..Ask::new(node, read) }, "to see the routes that it has").await;
    let rivals = within(&table, &vrf)
        .rows()
        .into_iter()
        .filter(|it| it.prefix("prefix") == Some(prefix) && !it.flag("recursive"));
    let mut hops = Vec::from_iter(
        rivals.filter(|it| it.boolean("installed") != Some(false) || !it.flag("selected")).map(|it| Row::clone(&it)),
    );
    let next_hop = given("next_hop").and_then(|it| it.parse::<IpAddr>().ok());
    let attached = scene.map.ports_in(node, &vrf).find(|port| next_hop.is_some_and(|it| port.net.contains(&it)));
    let is_recursive = is_added && next_hop.is_some() && attached.is_none() && given("interface").is_none();
    if is_added {
        let mut values = change.arguments.clone();
        values.entry("distance".to_owned()).or_insert(1.into());
        values.insert("protocol".to_owned(), "static".into());
        values.extend(
            attached
                .filter(|_| given("interface").is_none())
                .map(|it| ("interface".to_owned(), it.interface.as_str().into())),
        );
        hops.push(Row { kind: "route".to_owned(), values, span: 0..0, value_spans: Default::default() });
    } else {
        let is_named = |row: &Row, name: &str| {
            given(name).is_none_or(|it| row.values.get(name).map(ToString::to_string) == Some(it))
        };
        hops.retain(|row| {
            !matches!(row.text("protocol"), Some("static" | "kernel"))
                || !["next_hop", "interface", "discard"].iter().all(|it| is_named(row, it))
        });
    }
    let best = hops.iter().map(|row| row.integer("distance").unwrap_or(0)).min();
    hops.retain(|row| Some(row.integer("distance").unwrap_or(0)) == best);
    for row in &mut hops {
        row.values.retain(|name, _| !matches!(name.as_str(), "selected" | "installed" | "metric"));
        row.values.insert("vrf".to_owned(), Value::from(vrf.as_str()));
    }
    let settings = scene.read(node, "routing_config", "to see whether it announces the route").await;
    let announces = |it: &Fact| match it.text("name") {
        Some("redistribute") => it.word("value").contains("static"),
        Some("network" | "aggregate") if it.is("protocol", "bgp") => {
            it.prefix("value").is_none_or(|own| own.contains(&prefix))
        }
        Some("default-originate" | "other") => {
            prefix.prefix_len() == 0 && format!("{} {}", it.word("name"), it.word("value")).contains("originate")
        }
        _ => false,
    };
    let mut holds_peers = false;
    for router in scene.map.routers() {
        let peers = scene.read(&router, "bgp", "to see whose sessions the route may carry").await.rows();
        let is_distant =
            |address: IpAddr| scene.map.ports_of(&router).all(|port| port.is_single() || !port.net.contains(&address));
        holds_peers |= peers
            .iter()
            .filter_map(|it| it.address("neighbor"))
            .any(|it| prefix.contains(&it) && (router == node || is_distant(it)));
    }
    let why = match () {
        () if !table.is_complete() => Some(format!("The routes of {node} could not be read")),
        () if is_recursive => Some(format!("The next hop is on no subnet of {node}")),
        () if holds_peers => Some(format!("{prefix} holds the address of a BGP peer")),
        () if settings.rows().iter().any(announces) => Some(format!("{node} announces its static routes")),
        () if !settings.is_complete() && is_any_dynamic(scene).await => {
            Some(format!("{node} may announce its static routes"))
        }
        () => None,
    };
    let unrest = why.map_or(Unrest::None, |why| Unrest::Prefix { prefix, why, holds_peers });
    (vec![Edit::Routes { node: node.to_owned(), vrf, prefix, hops }], unrest)
}
