//! The part of the network that a case is about, with its path, its causes and what did not answer.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use linesman_core::report::{Cause, Joined};
use linesman_core::{CaseId, FaultKind, Inventory, Link, LinkEnd, Outcome, Report};
use linesman_playbooks::Followed;
use linesman_playbooks::topology::{self, Cable, CableEnd, MappedDevice, Topology};
use schemars::JsonSchema;
use serde::Serialize;

use super::graph::{Graph, ports};
use crate::report::no_session;
use crate::{CaseError, Cases, maps};

/// More than this cannot be taken in at a glance. The path and the causes are drawn whatever their number.
const MOST_NODES: usize = 24;

/// Its JSON is public: fields are only ever added.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Picture {
    pub nodes: Vec<PictureNode>,
    pub links: Vec<PictureLink>,
    /// Absent when no procedure followed a path.
    pub path: Option<PicturePath>,
    /// Devices of the case's scope that there was no room for.
    pub left_out: usize,
    /// The age of the stored map, if the site has one. It may be newer than the case.
    pub mapped_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct PictureNode {
    pub name: String,
    pub role: Option<String>,
    pub column: usize,
    pub row: usize,
    pub faults: Vec<FaultKind>,
    /// Why one of its inventory rows gave no session.
    pub unreached: Option<Outcome>,
    /// How many of its checks succeeded.
    pub answers: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct PictureLink {
    pub a: String,
    pub a_ports: String,
    pub b: String,
    pub b_ports: String,
    /// Absent when it is not on the path.
    pub way: Option<Way>,
    /// A cause names this link's port, or both its ends.
    pub fault: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Way {
    /// The routes fail, and this is part of the shortest way.
    Expected,
    /// A routing table sends the traffic over it, in one direction or both.
    Routed,
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct PicturePath {
    pub from: String,
    pub to: String,
}

impl Cases {
    /// It holds only devices of the case's own scope and path.
    pub fn picture(&self, id: CaseId) -> Result<Picture, CaseError> {
        let state = self.0.archive.load(id)?;
        let (path, map) = (state.work.round.path.clone(), maps::load(&self.0.archive.0)?);
        Ok(Picture::of(&self.report_of(state)?, path.as_ref(), map.as_ref(), (self.0.network)().inventory()))
    }
}

impl Picture {
    fn of(report: &Report, path: Option<&Followed>, map: Option<&Topology>, inventory: &Inventory) -> Self {
        let node_of = |device: &str| inventory.get(device).map_or(device, |device| device.node()).to_owned();
        let unreached: BTreeMap<String, Outcome> = (report.gaps.iter())
            .filter_map(|gap| Some((node_of(gap.device.as_ref()?), gap.outcome.filter(|it| no_session(*it))?)))
            .collect();
        let legs = path.map_or(&[][..], |path| &path.legs);
        let steps = steps_along(legs.iter().map(|leg| &leg.link));
        let (shown, left_out) = choose(report, steps.iter().map(|(name, _)| name.clone()), unreached.keys());

        let cable = |Link { a, b }: &Link| {
            let end =
                |end: &LinkEnd| CableEnd { device: node_of(&end.device), interface: end.interface.clone(), lag: None };
            Cable { a: end(a), b: end(b), evidence: Vec::new(), inferred_from: None }
        };
        let mapped = map.iter().flat_map(|map| map.links.clone()).collect();
        let sources =
            [mapped, inventory.links().iter().map(cable).collect(), legs.iter().map(|leg| cable(&leg.link)).collect()];
        let part = part_of(&shown, sources, map);
        let graph = Graph::of(&part);
        let index = |name: &str| graph.nodes.iter().position(|(known, _)| *known == name);
        let steps: Vec<_> = steps.iter().filter_map(|(name, step)| Some((index(name)?, *step))).collect();
        let is_loose = graph.edges.is_empty();
        let cells = if steps.is_empty() && !is_loose { graph.layout(&part) } else { graph.layout_along(&steps) };
        let top = cells.iter().map(|cell| cell.1).min().unwrap_or(0);

        let nodes = graph.nodes.iter().zip(cells).map(|(&(name, _), (column, row))| PictureNode {
            name: name.to_owned(),
            role: inventory.rows_of(name).find_map(|device| device.role.clone()),
            column,
            row: row - top,
            faults: report.causes.iter().filter(|cause| cause.device == name).map(|cause| cause.kind).collect(),
            unreached: unreached.get(name).copied(),
            answers: report.checks.iter().filter(|it| it.outcome.succeeded() && node_of(&it.device) == name).count(),
        });
        let links = graph.edges.iter().map(|(&(a, b), cables)| {
            let (a, b) = (graph.nodes[a].0, graph.nodes[b].0);
            let on_it = legs.iter().filter(|leg| pair(&leg.link.a.device, &leg.link.b.device) == pair(a, b));
            PictureLink {
                a: a.to_owned(),
                a_ports: ports(cables.iter().map(|ends| ends.0)),
                b: b.to_owned(),
                b_ports: ports(cables.iter().map(|ends| ends.1)),
                way: on_it.map(|leg| if leg.routed { Way::Routed } else { Way::Expected }).max(),
                fault: cables.iter().any(|(a, b)| is_blamed(&report.causes, a, b)),
            }
        });
        Self {
            nodes: nodes.collect(),
            links: links.collect(),
            path: path.map(|path| PicturePath { from: path.from.clone(), to: path.to.clone() }),
            left_out,
            mapped_at: map.map(|map| map.discovered_at),
        }
    }
}

/// Each node of a path, and how many links lie between it and the source.
fn steps_along<'a>(links: impl Iterator<Item = &'a Link> + Clone) -> Vec<(String, usize)> {
    let mut steps: Vec<(String, usize)> = Vec::new();
    let mut next = 0;
    for first in links.clone() {
        // A path in pieces goes on to the right of the piece before.
        if !steps.iter().any(|(name, _)| *name == first.a.device) {
            steps.push((first.a.device.clone(), steps.last().map_or(0, |(_, step)| step + 1)));
        }
        while let Some((name, step)) = steps.get(next).cloned() {
            for (near, far) in links.clone().flat_map(|link| [(&link.a, &link.b), (&link.b, &link.a)]) {
                if near.device == name && !steps.iter().any(|(known, _)| *known == far.device) {
                    steps.push((far.device.clone(), step + 1));
                }
            }
            next += 1;
        }
    }
    steps
}

/// The nodes to draw, and how many are left out.
fn choose<'a>(
    report: &'a Report,
    path: impl Iterator<Item = String>,
    unreached: impl Iterator<Item = &'a String>,
) -> (Vec<String>, usize) {
    let mut seen = BTreeSet::new();
    let causes = report.causes.iter().map(|cause| cause.device.clone());
    let mut shown: Vec<String> = path.chain(causes).filter(|name| seen.insert(name.clone())).collect();
    let room = shown.len().max(MOST_NODES);
    let named = report.scope.iter().filter(|entry| entry.joined == Joined::Named);
    let scope = named.chain(&report.scope).map(|entry| &entry.device);
    shown.extend(unreached.chain(scope).filter(|name| seen.insert((*name).clone())).cloned());
    shown.truncate(room);
    let left_out = seen.len() - shown.len();
    (shown, left_out)
}

/// A map of these nodes alone. The first source that joins two of them speaks for that pair.
fn part_of(shown: &[String], sources: [Vec<Cable>; 3], map: Option<&Topology>) -> Topology {
    let mut links: Vec<Cable> = Vec::new();
    for mut cables in sources {
        let is_known =
            |it: &Cable| links.iter().any(|old| pair(&old.a.device, &old.b.device) == pair(&it.a.device, &it.b.device));
        cables.retain(|it| shown.contains(&it.a.device) && shown.contains(&it.b.device) && it.a.device != it.b.device);
        cables.retain(|it| !is_known(it));
        links.append(&mut cables);
    }
    let device = |name: &String| {
        let mapped = map.and_then(|map| map.device(name)).cloned();
        mapped.unwrap_or_else(|| MappedDevice { name: name.clone(), ..MappedDevice::default() })
    };
    let devices = shown.iter().map(device).collect();
    Topology {
        format: topology::FORMAT,
        discovered_at: Timestamp::now(),
        devices,
        links,
        unknown_neighbors: Vec::new(),
    }
}

fn pair<'a>(a: &'a str, b: &'a str) -> [&'a str; 2] {
    [a.min(b), a.max(b)]
}

fn is_blamed(causes: &[Cause], a: &CableEnd, b: &CableEnd) -> bool {
    let on = |end: &CableEnd| causes.iter().filter(|cause| cause.device == end.device).collect::<Vec<_>>();
    let is_named = |end: &CableEnd| {
        on(end).iter().any(|cause| {
            let words: Vec<&str> =
                cause.summary.split([' ', '(', ')']).map(|it| it.trim_end_matches([',', '.', ':', ';'])).collect();
            words.windows(2).any(|two| two[0] == end.device && end.is_at(two[1]))
        })
    };
    is_named(a) || is_named(b) || on(a).iter().any(|near| on(b).iter().any(|far| near.summary == far.summary))
}

#[cfg(test)]
mod tests {
    use linesman_playbooks::Leg;
    use serde_json::json;

    use super::*;

    fn link(a: &str, b: &str) -> Link {
        let end = |near: &str, far: &str| LinkEnd { device: near.into(), interface: Some(format!("to-{far}")) };
        Link { a: end(a, b), b: end(b, a) }
    }

    fn report(scope: impl IntoIterator<Item = String>) -> Report {
        let scope: Vec<_> = scope.into_iter().map(|it| json!({"device": it, "joined": "widened", "why": ""})).collect();
        let cause = json!({"device": "s1", "kind": "interface-shutdown", "confidence": "high", "findings": [],
                           "summary": "s1 to-z is shut down."});
        serde_json::from_value(json!({
            "id": "case-1", "question": "", "planner": "playbooks", "status": "completed", "verdict": "fault",
            "causes": [cause], "findings": [], "hypotheses": [], "examined": [], "checkpoint": "", "scope": scope,
            "gaps": [{"summary": "", "device": "x", "outcome": "unreachable"}, {"summary": "", "device": "a", "outcome": "rejected"}],
        }))
        .unwrap()
    }

    #[test]
    fn the_path_runs_left_to_right_with_the_fault_and_the_silent_device_marked() {
        let legs = [("a", "s1", true), ("a", "s2", true), ("s1", "z", false), ("z", "s2", true)];
        let legs = legs.map(|(a, b, routed)| Leg { link: link(a, b), routed }).into();
        let path = Followed { from: "a".into(), to: "z".into(), legs, failing: true };
        let inventory = Inventory::new(Vec::new(), vec![link("x", "z"), link("x", "stranger")]);
        let picture = Picture::of(&report([]), Some(&path), None, &inventory);

        let cells: BTreeMap<_, _> = picture.nodes.iter().map(|it| (it.name.as_str(), (it.column, it.row))).collect();
        assert_eq!(cells, [("a", (0, 0)), ("s1", (1, 0)), ("s2", (1, 1)), ("z", (2, 0)), ("x", (2, 1))].into());
        let unreached = picture.nodes.iter().filter(|node| node.unreached.is_some());
        assert_eq!(unreached.map(|node| node.name.as_str()).collect::<Vec<_>>(), ["x"]);
        let marks = picture.links.iter().map(|it| (pair(&it.a, &it.b), (it.way, it.fault))).collect::<BTreeMap<_, _>>();
        assert_eq!(marks[&["s1", "z"]], (Some(Way::Expected), true));
        assert_eq!(marks[&["a", "s1"]], (Some(Way::Routed), false));
        assert_eq!(marks[&["x", "z"]], (None, false));
    }

    #[test]
    fn a_large_scope_keeps_the_cause_and_says_how_much_is_left_out() {
        let picture = Picture::of(&report((0..100).map(|n| format!("r{n}"))), None, None, &Inventory::default());
        assert_eq!((picture.nodes.len(), picture.left_out), (MOST_NODES, 102 - MOST_NODES));
        assert!(["s1", "x"].iter().all(|name| picture.nodes.iter().any(|node| node.name == *name)));
        let cells: BTreeSet<_> = picture.nodes.iter().map(|node| (node.column, node.row)).collect();
        assert_eq!(cells.len(), MOST_NODES);
    }
}
