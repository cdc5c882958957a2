//! How one OSPF or IS-IS area would route round a lost link. A prefix is worked out only if the same reckoning, with the
//! link, gives the next hops that every router has now. Whatever the protocol, one that also uses a parallel link keeps that.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use linesman_core::{Operation, Row};

use super::supposed::Edit;
use crate::map::{Link, Side};
use crate::reading::Fact;
use crate::scene::{Ask, Scene, distinct};
use crate::tables::{FromRow, Route};

const WHY: &str = "to see how routing would go round the link";

#[derive(Default)]
pub(super) struct Rerouted {
    pub edits: Vec<Edit>,
    /// Prefixes that are routed over the link, and whose new routes cannot be told.
    pub unsettled: BTreeSet<IpNet>,
}

struct Adjacency {
    link: Link,
    area: String,
    cost: u64,
}

/// Each router's routes in use, by prefix.
type Routes = BTreeMap<String, BTreeMap<IpNet, Vec<Route>>>;

/// None if a table is missing.
pub(super) async fn reroute(scene: &mut Scene<'_>, lost: &Link) -> Option<Rerouted> {
    let (routers, mut rerouted) = (scene.map.routers(), Rerouted::default());
    let own =
        Vec::from_iter(scene.map.every_port().filter(|it| it.side().is_at(&lost.near) && it.is_routable()).cloned());
    let peers = scene.read_all(&routers, "bgp", WHY).await;
    let mut peers = peers.iter().flat_map(|it| it.rows()).filter_map(|it| it.address("neighbor"));
    let carries_a_session = peers.any(|peer| own.iter().any(|port| port.net.contains(&peer)));
    let is_lost = |side: &Side| side.is_at(&lost.near) || side.is_at(&lost.far);
    for is_ipv6 in BTreeSet::from_iter(own.iter().map(|port| port.address().is_ipv6())) {
        let area = adjacencies(scene, &routers, is_ipv6).await.unwrap_or_default();
        let left = Vec::from_iter(area.iter().filter(|it| !is_lost(&it.link.near)));
        let is_one_area = area.len() == left.len() + 2 && area.iter().all(|it| it.area == area[0].area);
        let mut routes = Routes::new();
        for node in distinct(area.iter().map(|it| &it.link.near.node).chain([&lost.near.node, &lost.far.node])) {
            let reading = scene.ask(Ask::new(node, of_family("routes", is_ipv6)), WHY).await;
            let all = reading.is_complete().then(|| reading.facts())?.into_iter().filter_map(Route::from_row);
            let mut table = BTreeMap::<_, Vec<_>>::new();
            for route in all.filter(|it| it.selected && it.usable && it.table == "main") {
                table.entry(route.prefix).or_default().push(route);
            }
            routes.insert(node.clone(), table);
        }
        let over = |end: &Side| {
            let uses = |(_, hops): &(&IpNet, &Vec<Route>)| hops.iter().any(|it| leaves_by(it, end));
            Some(Vec::from_iter(routes.get(&end.node)?.iter().filter(uses).map(|(prefix, _)| *prefix)))
        };
        for prefix in BTreeSet::from_iter([over(&lost.near)?, over(&lost.far)?].concat()) {
            let has_a_twin = |link: &Link| {
                let hops = routes[&link.near.node].get(&prefix).map_or(&[][..], Vec::as_slice);
                let (over, others): (Vec<_>, Vec<_>) = hops.iter().partition(|it| leaves_by(it, &link.near));
                over.is_empty()
                    || others.iter().filter_map(|it| it.gateway).any(|it| scene.map.owns(&link.far.node, it))
            };
            if has_a_twin(lost) && has_a_twin(&lost.reversed()) && !is_one_area {
                continue;
            }
            let edits = new_routes(scene, prefix, &routes, &Vec::from_iter(&area), &left);
            match edits.filter(|_| is_one_area && !carries_a_session) {
                Some(edits) => rerouted.edits.extend(edits),
                None => _ = rerouted.unsettled.insert(prefix),
            }
        }
    }
    (!own.is_empty() && scene.map.silent.is_empty()).then_some(rerouted)
}

pub(super) fn of_family(table: &str, is_ipv6: bool) -> Operation {
    if is_ipv6 { Operation::new(table).with("family", "ipv6") } else { Operation::new(table) }
}

pub(super) fn leaves_by(route: &Route, side: &Side) -> bool {
    route.interface.as_ref().is_some_and(|own| side.is_at_port(own))
}

async fn adjacencies(scene: &mut Scene<'_>, routers: &[String], is_ipv6: bool) -> Option<Vec<Adjacency>> {
    let mut all = Vec::new();
    for node in routers {
        let mut tables = Vec::new();
        let [ospf, ospf_ports] = ["ospf", "ospf_interfaces"].map(|table| of_family(table, is_ipv6));
        for table in [ospf, ospf_ports, Operation::new("isis"), Operation::new("isis_interfaces")] {
            tables.push(scene.ask(Ask::new(node, table), WHY).await.facts());
        }
        for link in scene.map.links_of(node).into_iter().filter(|link| routers.contains(&link.far.node)) {
            let is_here = |it: &&Fact| link.near.is_at_port(&it.word("interface"));
            let here = |table: usize| tables[table].iter().filter(is_here);
            let (area, cost) = if here(0).any(|it| it.is("state", "full")) {
                here(1).next().map(|port| (port.word("area"), port.number("cost")))?
            } else if here(2).any(|it| it.is("state", "up")) {
                here(3).next().map(|port| (port.word("level"), port.number("metric")))?
            } else {
                continue;
            };
            all.push(Adjacency { link, area, cost: cost? });
        }
    }
    Some(all)
}

/// None unless the prefix enters the area at one router, which stays within reach of all.
fn new_routes(
    scene: &Scene<'_>,
    prefix: IpNet,
    routes: &Routes,
    area: &[&Adjacency],
    left: &[&Adjacency],
) -> Option<Vec<Edit>> {
    let mut used = BTreeMap::new();
    for (node, table) in routes {
        let hops = table.get(&prefix)?;
        let is_used = |side: &&Side| side.node == *node && hops.iter().any(|it| leaves_by(it, side));
        let ports = BTreeSet::from_iter(area.iter().map(|it| &it.link.near).filter(is_used));
        if !ports.is_empty() && (ports.len() != hops.len() || !hops.iter().all(Route::is_learned)) {
            return None;
        }
        used.insert(node.as_str(), (ports, hops.first()?));
    }
    let [(origin, _)] = Vec::from_iter(used.iter().filter(|(_, (ports, _))| ports.is_empty()))[..] else { return None };
    let (before, after, mut edits) = (towards(origin, area), towards(origin, left), Vec::new());
    for (node, (ports, route)) in used.iter().filter(|(node, _)| *node != origin) {
        let of_node =
            |links: &[&Link]| Vec::from_iter(links.iter().filter(|it| it.near.node == *node).copied().cloned());
        let (before, after) = (of_node(&before), of_node(&after));
        if BTreeSet::from_iter(before.iter().map(|it| &it.near)) != *ports || after.is_empty() {
            return None;
        }
        let hop = |link: &Link| {
            let mut far = scene.map.ports_of(&link.far.node).filter(|it| it.side().is_at(&link.far));
            let far = far.find(|it| it.is_routable() && it.address().is_ipv6() == prefix.addr().is_ipv6())?;
            let mut row = Row::clone(&route.fact);
            row.values.insert("next_hop".to_owned(), far.address().to_string().into());
            row.values.insert("interface".to_owned(), link.near.interface.as_str().into());
            Some(row)
        };
        let hops = after.iter().map(hop).collect::<Option<_>>()?;
        edits.push(Edit::Routes { node: (*node).to_owned(), vrf: "default".to_owned(), prefix, hops });
    }
    Some(edits)
}

/// The links that lie on a shortest way to the origin.
fn towards<'a>(origin: &str, area: &[&'a Adjacency]) -> Vec<&'a Link> {
    let mut distances = BTreeMap::from([(origin, 0)]);
    let by = |it: &Adjacency, distances: &BTreeMap<&str, u64>| Some(distances.get(&*it.link.far.node)? + it.cost);
    while let Some((distance, node)) = (area.iter())
        .filter(|it| !distances.contains_key(&*it.link.near.node))
        .filter_map(|it| Some((by(it, &distances)?, it.link.near.node.as_str())))
        .min()
    {
        distances.insert(node, distance);
    }
    let is_shortest = |it: &&&Adjacency| by(it, &distances).is_some_and(|own| distances[&*it.link.near.node] == own);
    area.iter().filter(is_shortest).map(|it| &it.link).collect()
}

#[test]
fn equal_ways_are_all_kept_and_a_cost_counts_in_the_direction_of_travel() {
    let adjacency = |(near, far, cost): (&str, &str, u64)| {
        let [near, far] = [(near, far), (far, near)].map(|(node, to)| Side { node: node.into(), interface: to.into() });
        Adjacency { link: Link { near, far }, area: String::new(), cost }
    };
    let area =
        [("a", "b", 1), ("a", "c", 2), ("a", "d", 9), ("b", "d", 2), ("c", "d", 1), ("d", "a", 1), ("e", "f", 1)];
    let area = area.map(adjacency);
    let ways = towards("d", &Vec::from_iter(&area)).into_iter().map(|it| format!("{}{}", it.near.node, it.far.node));
    assert_eq!(Vec::from_iter(ways), ["ab", "ac", "bd", "cd"]);
}
