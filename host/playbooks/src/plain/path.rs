//! The way that a packet takes between two ends, and its reply, as the forwarding model has it.

use std::net::IpAddr;

use linesman_core::EvidenceId;
use linesman_core::location::Stage;
use linesman_core::symptom::Protocol;
use serde::{Deserialize, Serialize};

use super::placement::{inside, place};
use super::{Told, some_of};
use crate::explain::{hop_shown, sentence, shown};
use crate::flow::{admit_unknown, packet_of};
use crate::journey::{Branch, Course, Exchange, Journey, follow, travel};
use crate::map::{is_link_local, survey};
use crate::model::{Act, Depth, Fate, Leg, Packet, Position, Step, Why};
use crate::scene::{Scene, distinct};
use crate::{Followed, Observation};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Paths {
    /// Absent when an end could not be placed.
    pub forward: Option<Direction>,
    pub reverse: Option<Direction>,
    pub summary: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Direction {
    pub destination: IpAddr,
    /// One for each next hop of each device, so equal-cost branches share their `hop` and `device`.
    pub hops: Vec<Hop>,
    /// One for each place where a branch ends.
    pub ends: Vec<Ending>,
    /// The translations on the way.
    #[serde(default)]
    pub rewrites: Vec<Rewrite>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hop {
    pub hop: usize,
    pub device: String,
    pub vrf: String,
    pub prefix: String,
    pub protocol: Option<String>,
    pub interface: Option<String>,
    pub next_hop: Option<IpAddr>,
    pub next_device: Option<String>,
    pub evidence: EvidenceId,
    /// What carries the packet here, as `VNI 10`. The hop is then the outer packet's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tunnel: Option<String>,
    /// The VLAN in which a switch bridges it, at a hop whose `protocol` is `bridge`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vlan: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub outcome: Outcome,
    pub device: String,
    pub vrf: String,
    pub summary: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
}

/// A packet as it leaves a device that translated it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rewrite {
    pub device: String,
    pub source: IpAddr,
    pub destination: IpAddr,
    pub port: Option<u16>,
    pub summary: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// At the device that has the address.
    Arrives,
    /// On the destination's subnet.
    Attached,
    LeavesInventory,
    NoRoute,
    Discarded,
    Loop,
    Filtered,
    TooBig,
    /// At any other stage.
    Dropped,
    /// It could not be followed further, or a stage that could stop it could not be judged.
    Unknown,
}

/// What is asked about.
pub(super) struct Query<'a> {
    pub source: &'a str,
    pub target: &'a str,
    pub vrf: Option<&'a str>,
    pub protocol: Option<Protocol>,
    pub port: Option<u16>,
    pub size: Option<u32>,
}

pub(super) async fn paths(scene: &mut Scene<'_>, query: &Query<'_>) -> (Told, Paths) {
    let (mut paths, mut observations) = (Paths::default(), Vec::new());
    let problem = both_ways(scene, query, &mut paths, &mut observations).await.err();
    let told = |name: &str, way: &Option<Direction>| Some(format!("{name}: {}", way.as_ref()?.sentences()));
    let mut sentences =
        Vec::from_iter([told("There", &paths.forward), told("Back", &paths.reverse), problem].into_iter().flatten());
    let ends = || paths.forward.iter().chain(&paths.reverse).flat_map(|way| &way.ends);
    let is_whole =
        paths.reverse.is_some() && ends().all(|end| matches!(end.outcome, Outcome::Arrives | Outcome::Attached));
    if !is_whole && !scene.map.silent.is_empty() {
        sentences.push(format!(
            "Could not read the addresses of {}.",
            some_of(&Vec::from_iter(scene.map.silent.iter().cloned()))
        ));
    }
    sentences.extend(scene.gaps.iter().map(|gap| gap.summary.clone()));
    let is_answer = paths.forward.is_some() && ends().all(|end| end.outcome != Outcome::Unknown);
    paths.summary = sentences.join(" ");
    (Told { text: paths.summary.clone(), is_answer, observations, table: None }, paths)
}

async fn both_ways(
    scene: &mut Scene<'_>,
    query: &Query<'_>,
    paths: &mut Paths,
    observations: &mut Vec<Observation>,
) -> Result<(), String> {
    let inventory = scene.bench.inventory();
    let named = [query.source, query.target]
        .into_iter()
        .filter_map(|end| Some(inventory.row_or_node(end).ok()?.node().to_owned()));
    survey(scene, &Vec::from_iter(named)).await;
    let ipv6 = [query.source, query.target].iter().any(|end| end.parse().is_ok_and(|it: IpAddr| it.is_ipv6()));
    let homes = place(scene, query.target, query.vrf, ipv6, None).await;
    let destination = query.target.parse().or_else(|_| homes.clone().map(|(_, address)| address))?;
    scene.map.ipv6 = destination.is_ipv6();
    let (starts, source) = place(scene, query.source, query.vrf, destination.is_ipv6(), Some(destination)).await?;
    let protocol = query.protocol.or(query.port.map(|_| Protocol::Tcp));
    let packet = packet_of(source, destination, protocol, query.port, query.size);
    let mut course = Course { starts: starts.clone(), ..Course::new(starts[0].clone(), packet, Depth::All) };

    // A device sends from the address of the interface that the traffic leaves by.
    if query.source.parse::<IpAddr>().is_err() {
        let first = follow(scene, &Course { depth: Depth::Routes, ..course.clone() }).await.into_iter().next();
        if let Some((step, out)) =
            first.as_ref().and_then(|it| it.steps.first()).and_then(|step| Some((step, step.out()?)))
        {
            let own = scene.map.ports_in(&out.node, &step.at.vrf).map(|port| (port.side(), port.address()));
            let mut own = own
                .filter(|(side, it)| side.is_at(&out) && it.is_ipv6() == destination.is_ipv6() && !is_link_local(*it));
            course.packet.source =
                step.route.as_ref().and_then(|route| route.source).or(own.next().map(|it| it.1)).unwrap_or(source);
        }
    }
    let mut journey = travel(scene, &course).await;
    let mut replies = Vec::from_iter(journey.exchanges.iter().filter_map(|exchange| exchange.reply.clone()));
    // A packet that arrives and is not answered has a way back all the same, through the translations that it met.
    for Exchange { request, .. } in &journey.exchanges {
        let is_ignored = request.drop().is_some_and(|it| matches!(it.why, Why::NoListener(_) | Why::IgnoresPing(_)));
        let Some(last) = request.steps.last().filter(|_| is_ignored) else { continue };
        let starts = vec![Position { interface: None, ..last.at.clone() }];
        let back = Course { starts, packet: last.left.reply(), memory: request.connections(), ..course.clone() };
        replies.extend(follow(scene, &back).await);
    }
    if replies.is_empty() {
        // Nothing arrives to be answered, so the way back is that of the routes alone.
        for (starts, _) in homes.iter() {
            let back = Course {
                starts: starts.clone(),
                packet: course.packet.reply(),
                depth: Depth::Routes,
                ..course.clone()
            };
            let replies = follow(scene, &back).await;
            paths.reverse = Some(direction(scene, query, back.packet, replies.iter(), observations));
        }
    } else {
        paths.reverse = Some(direction(scene, query, course.packet.reply(), replies.iter(), observations));
    }
    // A connection whose first packet passes is still stopped if its next one is dropped.
    let requests = journey.exchanges.iter().map(|exchange| exchange.later.as_ref().unwrap_or(&exchange.request));
    let forward = paths.forward.insert(direction(scene, query, course.packet, requests, observations));
    let failing = forward.ends.iter().any(|end| !matches!(end.outcome, Outcome::Arrives | Outcome::Attached));
    admit_unknown(scene, &journey);
    journey = Journey { exchanges: journey.exchanges.into_iter().map(|it| Exchange { reply: None, ..it }).collect() };
    scene.bench.followed(Followed::of(query.source, query.target, &journey.links(), &[], failing));
    homes
        .map(drop)
        .or_else(|why| if paths.reverse.is_some() { Ok(()) } else { Err(format!("The way back is not known. {why}")) })
}

fn direction<'b>(
    scene: &mut Scene<'_>,
    query: &Query<'_>,
    packet: Packet,
    branches: impl Iterator<Item = &'b Branch>,
    observations: &mut Vec<Observation>,
) -> Direction {
    let mut way =
        Direction { destination: packet.destination, hops: Vec::new(), ends: Vec::new(), rewrites: Vec::new() };
    for branch in branches {
        let mut number = 1;
        for step in &branch.steps {
            number = add_hops(step, None, number, &mut way.hops, observations);
            way.rewrites.extend(rewrite_of(step));
            observations.extend(step.acts.iter().filter_map(|act| match act {
                Act::Rule { rule, before, after } if before != after => {
                    rule.fact.shows(&["to_address", "action"], format!("{} translates {before}.", step.at.node))
                }
                _ => None,
            }));
        }
        let is_labelled =
            |step: &Step| step.under.iter().any(|it| it.course.packet.kind == crate::model::Kind::Labelled);
        if let Some([edge, far]) =
            branch.steps.windows(2).find(|it| is_labelled(&it[0]) && it[0].at.vrf == it[1].at.vrf)
        {
            scene.caveat(
                None,
                format!(
                    "The path from {} is taken to go on in the VRF of the same name on {}.",
                    edge.at.node, far.at.node
                ),
                None,
            );
        }
        observations.extend(branch.drop().and_then(shown));
        way.ends.extend(ending_of(scene, query, branch));
    }
    way.hops.sort_by_key(|hop| (hop.hop, hop.tunnel.is_some()));
    Direction { hops: distinct(way.hops), ends: distinct(way.ends), rewrites: distinct(way.rewrites), ..way }
}

/// The hop of a step, and those of the switches and the underlay behind it. Returns the number of the next.
fn add_hops(
    step: &Step,
    tunnel: Option<&str>,
    first: usize,
    hops: &mut Vec<Hop>,
    shown: &mut Vec<Observation>,
) -> usize {
    let Some(own) = hop_of(first, step) else { return first + 1 };
    let own = Hop { tunnel: tunnel.map(str::to_owned), ..own };
    shown.extend(hop_shown(step));
    hops.push(own.clone());
    let (mut last, mut bridged, mut tunnels) = (first, Vec::new(), Vec::new());
    for leg in &step.legs {
        match leg {
            Leg::Bridge { out, vlan, row: Some(row), .. } if out.node != step.at.node => {
                let is_past_tunnel = tunnels.contains(&&out.node);
                bridged.push((is_past_tunnel, out, *vlan, row.evidence()));
            }
            Leg::Tunnel { far, .. } => tunnels.push(&far.fact.node),
            _ => {}
        }
    }
    let next_node = own.next_device.as_ref();
    // Switches that send the frame into the same tunnel, or take it from there, are one hop.
    let bridge = |hops: &mut Vec<Hop>, number: usize, past_tunnel: bool| {
        let here = bridged.iter().filter(|it| it.0 == past_tunnel && Some(&it.1.node) != next_node);
        let nodes = distinct(here.clone().map(|it| &it.1.node));
        let number_of =
            |node| number + 1 + nodes.iter().position(|it| *it == node).filter(|_| tunnels.is_empty()).unwrap_or(0);
        hops.extend(here.clone().map(|(_, out, vlan, evidence)| Hop {
            hop: number_of(&out.node),
            device: out.node.clone(),
            protocol: Some("bridge".to_owned()),
            interface: Some(out.interface.clone()),
            next_hop: None,
            next_device: None,
            evidence: *evidence,
            vlan: *vlan,
            ..own.clone()
        }));
        here.map(|it| number_of(&it.1.node)).max().unwrap_or(number)
    };
    last = bridge(hops, last, false);
    let start = last;
    for carriage in &step.under {
        for branch in carriage.branches.iter() {
            let mut number = start;
            for outer in &branch.steps {
                number = add_hops(outer, Some(&carriage.name), number, hops, shown);
            }
            last = last.max(number.saturating_sub(2));
        }
    }
    bridge(hops, last, true) + 1
}

fn hop_of(number: usize, step: &Step) -> Option<Hop> {
    let (route, exit) = (step.route.as_ref()?, step.exit.as_ref()?);
    Some(Hop {
        hop: number,
        device: step.at.node.clone(),
        vrf: step.at.vrf.clone(),
        prefix: route.prefix.to_string(),
        protocol: Some(route.protocol.clone()).filter(|it| !it.is_empty()),
        interface: exit.interface.clone(),
        next_hop: exit.gateway,
        next_device: exit.to.as_ref().map(|to| to.node.clone()),
        evidence: route.fact.evidence(),
        tunnel: None,
        vlan: None,
    })
}

fn rewrite_of(Step { at, arrived, left, .. }: &Step) -> Option<Rewrite> {
    let summary = format!("{} turns it into {left}.", at.node);
    (arrived != left).then(|| Rewrite {
        device: at.node.clone(),
        source: left.source,
        destination: left.destination,
        port: left.service(),
        summary,
    })
}

fn ending_of(scene: &Scene<'_>, query: &Query<'_>, branch: &Branch) -> Option<Ending> {
    let last = branch.steps.last()?;
    let (node, next, place) =
        (&last.at.node, last.next_address(), last.out().map_or(last.at.node.clone(), |out| out.to_string()));
    let (mut device, mut stage) = (node, None);
    let arrives = || {
        let port = scene.map.ports_in(node, &last.at.vrf).find(|port| port.address() == last.left.destination);
        format!("It arrives at {}.", port.map_or(node.clone(), |port| port.side().to_string()))
    };
    let (mut outcome, mut summary) = match &branch.fate {
        Fate::Delivered => (Outcome::Arrives, arrives()),
        Fate::Attached => (Outcome::Attached, format!("It reaches the subnet of {next} on {place}.")),
        Fate::Leaves
            if scene.map.silent.is_empty() && scene.map.unparsed.is_empty() && !has_unread_addresses(scene) =>
        {
            (Outcome::LeavesInventory, format!("It leaves the inventory at {place}, for {next}."))
        }
        Fate::Leaves => (Outcome::Unknown, format!("No device that could be read has {next}, the next hop of {node}.")),
        Fate::Lost(why) => (Outcome::Unknown, why.clone()),
        Fate::Dropped(drop) => {
            (device, stage) = (&drop.node, Some(drop.why.stage()));
            match drop.why.outermost().map_or(&drop.why, |outer| &outer.why) {
                Why::NoRoute(_) if drop.why.outermost().is_some() => (Outcome::NoRoute, sentence(drop)),
                Why::NoListener(_) | Why::IgnoresPing(_) => {
                    (Outcome::Arrives, format!("{} {}", arrives(), sentence(drop)))
                }
                Why::NoRoute(_) => {
                    (Outcome::NoRoute, format!("{node}{} has no route to {next}.", inside(&last.at.vrf)))
                }
                Why::Discard(_) | Why::Policy(_) => (Outcome::Discarded, sentence(drop)),
                Why::Loop(_) => (Outcome::Loop, sentence(drop)),
                Why::Rule(..) => (Outcome::Filtered, sentence(drop)),
                Why::TooBig(..) | Why::Oversize(..) => (Outcome::TooBig, sentence(drop)),
                _ => (Outcome::Dropped, sentence(drop)),
            }
        }
    };
    // A question about a protocol is one about filters, so it has no answer while one on the way is unread.
    let is_about_filters = query.protocol.is_some() || query.port.is_some();
    let gets_there = matches!(outcome, Outcome::Arrives | Outcome::Attached);
    let matters = |it: &&crate::model::Unknown| {
        it.rule.is_some() || (is_about_filters && gets_there && it.stage == Stage::Filter)
    };
    if let Some(unknown) = branch.steps.iter().flat_map(|step| &step.unknown).find(matters) {
        summary = format!(
            "The {} on {} could not be judged. If it changes nothing: {summary}",
            unknown.stage.name(),
            unknown.node
        );
        (outcome, device, stage) = (Outcome::Unknown, &unknown.node, Some(unknown.stage));
    } else if let Some(hazard) = branch
        .steps
        .iter()
        .flat_map(|step| &step.hazards)
        .find(|it| gets_there && it.rule.chance == crate::tables::Chance::Random)
    {
        summary = format!("{} drops a random share of it. Otherwise: {summary}", hazard.rule.fact.node);
        (outcome, device, stage) = (Outcome::Unknown, &hazard.rule.fact.node, Some(Stage::Filter));
    }
    Some(Ending { outcome, device: device.clone(), vrf: last.at.vrf.clone(), summary, stage })
}

/// Whether some device may have an address that the map lacks.
fn has_unread_addresses(scene: &Scene<'_>) -> bool {
    scene.unread.iter().any(|(_, operation)| operation == "addresses")
}

impl Direction {
    fn sentences(&self) -> String {
        let level = |hop: usize| distinct(self.hops.iter().filter(|it| it.hop == hop).map(|it| it.device.as_str()));
        let levels: Vec<String> =
            distinct(self.hops.iter().map(|it| it.hop)).into_iter().map(|it| level(it).join(" or ")).collect();
        let through = (!levels.is_empty()).then(|| format!("through {}.", levels.join(", then ")));
        let summaries = self.rewrites.iter().map(|it| &it.summary).chain(self.ends.iter().map(|end| &end.summary));
        Vec::from_iter(through.into_iter().chain(summaries.cloned())).join(" ")
    }
}
