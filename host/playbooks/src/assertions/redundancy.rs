//! That a flow has two paths which share no link, and no router but the first and the last.

use std::collections::{BTreeMap, VecDeque};

use linesman_core::assertion::{FlowDemand, Standing, Traffic};
use linesman_core::symptom::{Complaint, Subject, Symptom};

use super::flows::{self, cite, course_of, ends_of};
use super::{Finding, Tally};
use crate::journey::{Branch, fetch, travel};
use crate::map::{Link, infer_links};
use crate::model::{Depth, Kind, Packet};
use crate::scene::{Scene, distinct, listed};
use crate::tables::Action;

pub(super) async fn judge(scene: &mut Scene<'_>, traffic: &Traffic, tally: &mut Tally) -> String {
    let is_about_filters = traffic.protocol.is_some();
    flows::judge(scene, if is_about_filters { FlowDemand::Reaches } else { FlowDemand::Routed }, traffic, tally).await;
    let Some([from, to]) = ends_of(scene, traffic).await.ok().filter(|_| tally.findings.is_empty()) else {
        return String::new();
    };
    let host =
        |net: ipnet::IpNet| net.hosts().take(9).find(|it| scene.map.owners(*it).is_empty()).unwrap_or(net.addr());
    let packet = Packet::new(Kind::Ping, host(from), host(to));
    let Ok(course) = course_of(scene, traffic, packet, Depth::Routes).await else { return String::new() };
    let journey = travel(scene, &course).await;
    cite(scene, &course, &journey, tally);
    let mut said = Vec::new();
    let requests = Vec::from_iter(journey.exchanges.iter().map(|it| &it.request));
    let replies = Vec::from_iter(journey.exchanges.iter().filter_map(|it| it.reply.as_ref()));
    for branches in [requests, replies] {
        match one_way(scene, &branches, is_about_filters, tally).await {
            Ok(sentence) => said.push(sentence),
            Err(finding) => tally.findings.push(*finding),
        }
    }
    said.into_iter().next().unwrap_or_default()
}

async fn one_way(
    scene: &mut Scene<'_>,
    branches: &[&Branch],
    is_about_filters: bool,
    tally: &mut Tally,
) -> Result<String, Box<Finding>> {
    let routers = |branch: &Branch| Vec::from_iter(branch.nodes().into_iter().filter(|it| scene.map.joins_subnets(it)));
    let links = |branch: &Branch| {
        Vec::from_iter(
            branch
                .links()
                .into_iter()
                .filter(|it| [&it.near, &it.far].iter().all(|end| scene.map.joins_subnets(&end.node))),
        )
    };
    let ways = Vec::from_iter(branches.iter().map(|branch| (routers(branch), links(branch))));
    let Some((nodes, used)) = ways.first().filter(|(_, used)| !used.is_empty()).cloned() else {
        return Err(Finding::new(
            Standing::Fail,
            None,
            "It crosses no link between routers, so it has one path.".into(),
        )
        .into());
    };
    let (first, last) = (&nodes[0], &nodes[nodes.len() - 1]);
    let transit = |nodes: &[String]| Vec::from_iter(nodes.iter().filter(|it| *it != first && *it != last).cloned());
    for (at, (one, its_links)) in ways.iter().enumerate() {
        let is_apart = |(other, links): &&(Vec<String>, Vec<Link>)| {
            !links.is_empty()
                && links.iter().all(|it| !its_links.contains(it))
                && transit(other).iter().all(|it| !one.contains(it))
        };
        if let Some((other, _)) = ways[at + 1..].iter().find(is_apart) {
            return Ok(format!(
                "Two separate paths are in use: through {}, and through {}.",
                listed(one),
                listed(other)
            ));
        }
    }
    let graph = Graph::read(scene, tally).await;
    let losses = used.iter().map(|link| (format!("the link between {link}"), Some(link), None));
    let transit = transit(&nodes);
    let losses = Vec::from_iter(losses.chain(transit.iter().map(|node| (node.clone(), None, Some(node)))));
    let mut standby = Vec::new();
    for (what, link, node) in &losses {
        let is_left = |it: &Link| Some(it) != *link && Some(&it.far.node) != *node;
        let blamed = node.or(link.map(|it| &it.near.node)).unwrap_or(first);
        if graph.way(first, last, |it, _| is_left(it)).is_none() {
            let summary = format!("Every path from {first} to {last} depends on {what}.");
            let symptom = Symptom {
                subject: Subject::Device,
                devices: nodes.clone(),
                complaint: Complaint::Down,
                ..Symptom::default()
            };
            return Err(match scene.map.silent.first() {
                Some(silent) => {
                    Finding::unknown(silent, format!("{summary} {silent} could not be read, and may offer another."))
                }
                None => Finding::fail(blamed, summary).about(symptom),
            }
            .into());
        }
        // Within one area, a link-state protocol uses whatever way is left. Of other routing that cannot be said.
        let is_by_igp =
            branches.iter().flat_map(|it| &it.steps).filter(|it| it.at.node != *last && nodes.contains(&it.at.node));
        let is_by_igp =
            is_by_igp.filter_map(|it| it.route.as_ref()).all(|it| matches!(it.protocol.as_str(), "ospf" | "isis"));
        let way = graph
            .areas()
            .into_iter()
            .find_map(|area| graph.way(first, last, |it, own| is_left(it) && own == Some(area)));
        let Some(way) = way.filter(|_| is_by_igp) else {
            let why = format!("There is a way round {what}, and whether routing would take it cannot be told.");
            return Err(Finding::unknown(blamed, why).into());
        };
        standby.extend(way);
    }
    let standby = distinct(standby);
    for node in standby.iter().filter(|_| is_about_filters) {
        let is_ipv6 = scene.map.ipv6;
        let filters = fetch(scene, "to see whether it filters", |it| it.tables.filters(node, is_ipv6)).await;
        if !filters.is_whole() || filters.rules().any(|rule| rule.action != Action::Accept) {
            let why = format!("A second path goes through {node}, whose filters were not followed on that path.");
            return Err(Finding::unknown(node, why).into());
        }
    }
    Ok(format!(
        "It goes through {}. Each link and router between has a way round it within one routing area.",
        listed(&nodes)
    ))
}

/// The links between routers that are up, each with the area in which its ends are adjacent.
struct Graph(BTreeMap<String, Vec<(Link, Option<String>)>>);

impl Graph {
    async fn read(scene: &mut Scene<'_>, tally: &mut Tally) -> Self {
        let mut routers = scene.map.surveyed.clone();
        routers.retain(|node| scene.map.joins_subnets(node));
        let mut graph = BTreeMap::new();
        for node in &routers {
            infer_links(scene, node).await;
            let mut tables = Vec::new();
            for table in ["ospf", "ospf_interfaces", "isis"] {
                let reading = scene.read(node, table, "to see its adjacencies").await;
                tally.evidence.extend(reading.evidence());
                tables.push(reading.facts());
            }
            let mut edges = Vec::new();
            for link in scene.map.links_of(node).into_iter().filter(|link| routers.contains(&link.far.node)) {
                let ports = [scene.interface(&link.near).await, scene.interface(&link.far).await];
                let here = |table: usize| tables[table].iter().filter(|it| link.near.is_at_port(&it.word("interface")));
                let ospf = here(0)
                    .find(|it| it.is("state", "full"))
                    .and(here(1).next())
                    .map(|it| format!("ospf {}", it.word("area")));
                let isis = here(2).find(|it| it.is("state", "up")).map(|it| format!("isis {}", it.word("level")));
                if ports.iter().flatten().all(|port| !port.is("oper", "down") && !port.is("admin", "down")) {
                    edges.push((link.clone(), ospf.or(isis).filter(|_| !scene.map.ipv6)));
                }
            }
            graph.insert(node.clone(), edges);
        }
        Self(graph)
    }

    fn areas(&self) -> Vec<&str> {
        distinct(self.0.values().flatten().filter_map(|(_, area)| area.as_deref()))
    }

    /// The nodes of a shortest way over the usable links.
    fn way(&self, from: &str, to: &str, is_usable: impl Fn(&Link, Option<&str>) -> bool) -> Option<Vec<String>> {
        let (mut came_from, mut queue) = (BTreeMap::from([(from, from)]), VecDeque::from([from]));
        while let Some(node) = queue.pop_front() {
            for (link, _) in self.0.get(node)?.iter().filter(|(link, area)| is_usable(link, area.as_deref())) {
                if !came_from.contains_key(link.far.node.as_str()) {
                    came_from.insert(&link.far.node, node);
                    queue.push_back(&link.far.node);
                }
            }
        }
        let back = std::iter::successors(came_from.contains_key(to).then_some(to), |it| {
            Some(came_from[it]).filter(|_| *it != from)
        });
        Some(Vec::from_iter(back.map(str::to_owned))).filter(|way| !way.is_empty())
    }
}
