//! The procedure for a flow: measure it, predict it, and explain the place where either says that it dies.

mod account;
mod affected;
mod ends;
mod families;
mod identity;
mod stand_in;
mod unread;

use linesman_core::location::Stage;
use linesman_core::symptom::{Complaint, Protocol, Time};
use linesman_core::{FaultKind, Operation};

pub use self::account::admit_unknown;
pub use self::ends::starts_of;
pub use self::families::examine_flows;
use crate::Observation;
use crate::cause::{Cause, doubted, rivals};
use crate::explain::{
    self, examine_beyond, examine_duplicates, examine_history, examine_large, examine_links, shapers_on,
};
use crate::journey::{Course, Journey, fetch, travel};
use crate::map::Endpoint;
use crate::measure::{Delivery, Pace, Probe, Shot, Trial, place, probe, try_flow};
use crate::model::{Depth, Drop, Kind, Packet, Position};
use crate::scene::{Ask, Scene};
use crate::slow;
use crate::tables::Chance;

/// Traffic between two endpoints.
#[derive(Debug, Clone)]
pub struct Flow {
    pub from: Endpoint,
    pub to: Endpoint,
    /// Absent when any traffic is meant, for which pings stand in.
    pub protocol: Option<Protocol>,
    pub port: Option<u16>,
    pub size: Option<u32>,
    /// The source is a router's address that stands for the hosts behind it.
    pub stands_for_hosts: bool,
}

/// A flow, and the way that it takes or should take.
#[derive(Debug, Clone)]
pub struct Passage {
    pub flow: Flow,
    /// From the source on.
    pub nodes: Vec<String>,
    pub links: Vec<crate::map::Link>,
    pub has_equal_paths: bool,
}

/// What a procedure found.
#[derive(Debug, Default)]
pub struct Trace {
    pub causes: Vec<Cause>,
    /// What shows the symptom, or that it is absent.
    pub symptom: Vec<Observation>,
    /// Whether probes or tables showed something wrong.
    pub failing: bool,
    /// Whether the symptom was looked for in a way that would have shown it.
    pub probed: bool,
}

/// A flow, as measured and as predicted.
struct Study<'a> {
    flow: &'a Flow,
    trial: Trial,
    course: Course,
    journey: Journey,
}

impl Flow {
    pub fn packet(&self) -> Packet {
        packet_of(self.from.address, self.to.address, self.protocol, self.port, self.size)
    }
}

pub fn packet_of(
    from: std::net::IpAddr,
    to: std::net::IpAddr,
    protocol: Option<Protocol>,
    port: Option<u16>,
    size: Option<u32>,
) -> Packet {
    let kind = match protocol {
        Some(Protocol::Tcp) => Kind::Tcp,
        Some(Protocol::Udp) => Kind::Udp,
        _ => Kind::Ping,
    };
    let packet = Packet::new(kind, from, to);
    Packet { destination_port: port, size: size.unwrap_or(packet.size), ..packet }
}

pub async fn examine(scene: &mut Scene<'_>, flow: &Flow) -> Trace {
    scene.map.ipv6 = flow.to.address.is_ipv6();
    let starts = starts_of(scene, &flow.from, flow.to.address).await;
    let mut trial = try_flow(scene, flow).await;
    if starts.is_empty() {
        return ends::examine_homeless(scene, flow, &trial).await;
    }
    // A gateway finds out whether a host is there only when it has something for it.
    for gateway in flow.from.gateways(&scene.map).iter().filter(|_| flow.from.port.is_none()) {
        let shot = Shot { pace: Pace::Few, ..Shot::ping(&gateway.node, None, flow.from.address) };
        let answer = probe(scene, shot, "to see whether the source is there").await;
        scene.note(answer.as_ref().and_then(Probe::observed));
    }
    let depth = if trial.vouches_for(flow) { Depth::Rules } else { Depth::All };
    let mut course = Course { starts, ..Course::new(Position::sender(""), flow.packet(), depth) };
    let mut journey = travel(scene, &course).await;
    // A probe speaks only for the branch that it took, so the others are tried too, and read in full.
    if journey.has_equal_paths() {
        if let Some(connection) = trial.connection.take() {
            trial.connection = Some(connection.on_equal_paths(scene).await);
        }
        course.depth = Depth::All;
        journey = travel(scene, &course).await;
    }
    // A policy of IPsec is read only in full, and without it the packet seems to go astray.
    if course.depth < Depth::All && journey.branches().any(|(branch, _)| branch.fails(&scene.map)) {
        course.depth = Depth::All;
        journey = travel(scene, &course).await;
    }
    scene.looked_beneath |=
        journey.steps().any(|it| it.at.vrf != "default" || !it.under.is_empty() || it.legs.len() > 1);
    let mut study = Study { flow, trial, course, journey };
    unread::assume_translation(scene, &mut study).await;

    let mut causes = stand_in::examine_after_handshake(scene, &study).await;
    if causes.is_empty() {
        causes = predicted(scene, &study).await;
    }
    let failed = unexplained_failure(scene, &study).await;
    let is_broken =
        study.journey.branches().any(|(branch, _)| branch.fails(&scene.map)) && !study.trial.vouches_for(flow);
    if causes.is_empty() {
        causes = at_times_or_when_large(scene, &study).await;
    }
    if let Some(own) =
        study.trial.connection.as_ref().filter(|it| matches!(it.delivery, Delivery::None | Delivery::Some))
        && causes.is_empty()
    {
        causes = Box::pin(slow::examine_tables(scene, &study.journey, own)).await;
    }
    if causes.is_empty() && !stand_in::stops_only_pings(scene, &study).await {
        causes = measured(scene, &study, failed.as_ref()).await;
    }
    if causes.is_empty() && flow.protocol.is_none() {
        causes = stand_in::examine_other_traffic(scene, &study).await;
    }
    if causes.is_empty() {
        causes = identity::examine_extra_addresses(scene, flow).await;
    }
    if causes.is_empty() && !is_broken {
        causes = not_there_now(scene, &study, failed.is_some()).await;
    }
    let failing = is_broken
        || failed.is_some()
        || study.trial.loses_some()
        || (scene.symptom.complaint != Complaint::None || flow.protocol != Some(Protocol::Icmp))
            && study.trial.large.as_ref().is_some_and(|it| it.delivery == Delivery::None)
        || study.trial.from_source && study.trial.own(flow).is_some_and(|it| !it.is_clean());
    affected::note(scene, &study.journey, &causes);
    account::give(scene, &study, without_consequences(causes), failing).await
}

/// The causes of the drops that the model predicts, as far as the probes leave them standing.
async fn predicted(scene: &mut Scene<'_>, study: &Study<'_>) -> Vec<Cause> {
    let Study { flow, trial, course, journey } = study;
    let Some(first) = journey.branches().map(|(branch, _)| branch).find(|branch| branch.fails(&scene.map)) else {
        return identity::impostors(scene, study);
    };
    let some_pass =
        journey.exchanges.iter().any(|exchange| exchange.branches().all(|(branch, _)| !branch.fails(&scene.map)));
    let mut agrees = false;
    let mut refuted = false;
    for probe in [trial.own(flow), trial.small.as_ref()].into_iter().flatten() {
        let is_the_flow = trial.from_source && trial.own(flow).is_some_and(|own| std::ptr::eq(own, probe));
        let alike = if is_the_flow { journey.clone() } else { trial.predicted(scene, probe).await };
        let fails_alike = first.drop().map_or(!alike.works(&scene.map), |drop| alike.drops_like(drop));
        agrees |= fails_alike && !probe.is_clean();
        // A stand-in that passes where the model says that it cannot shows that the model is wrong there.
        refuted |= fails_alike
            && probe.is_clean()
            && !alike.has_equal_paths()
            && alike.branches().any(|(it, _)| it.fails(&scene.map));
    }
    // The flow's own probe outranks a stand-in: an address may be translated for one port, and discarded for pings.
    let is_vouched_for = trial.vouches_for(flow) && (!some_pass || sampled_every_branch(scene, study).await);
    let refuted = is_vouched_for || (refuted && !agrees);
    // On a link that flaps, tables and probes each catch a moment of their own, and neither refutes the other.
    let mut flaps = Vec::new();
    if first.drop().is_none_or(|drop| matches!(drop.why.stage(), Stage::Route | Stage::Port)) {
        let way = journey.nodes().first().map(|start| scene.map.shortest_links(start, &flow.to.homes(&scene.map)));
        flaps = examine_links(scene, &way.unwrap_or_default()).await;
        flaps.retain(|cause| cause.kind == FaultKind::LinkFlapping);
    }
    if refuted && (first.drop().is_none() || !flaps.is_empty()) {
        return flaps;
    }
    if !is_vouched_for && let Some(causes) = unread::examine_pool(scene, study, first).await {
        return causes;
    }
    let (gaps, in_doubt) = (scene.gaps.clone(), scene.in_doubt);
    let mut causes = explain::failures(scene, course, journey).await;
    if is_vouched_for {
        // What is unknown about a drop that does not happen casts no doubt.
        (scene.gaps, scene.in_doubt) = (gaps, in_doubt);
    }
    if refuted
        || stand_in::stops_only_pings(scene, study).await
        || (!agrees && unread::may_be_translated(scene, study, first))
    {
        scene.asides.append(&mut causes);
        return causes;
    }
    if let Some(drop) = first.drop().filter(|_| !agrees) {
        agrees = device_agrees(scene, drop, first.steps.last().and_then(|step| step.at.interface.as_deref())).await;
    }
    let is_all_known = journey.steps().all(|step| step.unknown.is_empty()) && !some_pass && trial.small.is_none();
    let mut causes: Vec<Cause> =
        causes.into_iter().map(|cause| cause.measured_if(agrees).stated_if(is_all_known)).collect();
    if first.drop().is_none_or(|drop| drop.why.stage() == Stage::Route)
        && journey.exchanges.iter().all(|it| it.reply.is_none())
    {
        causes.extend(stand_in::examine_way_back(scene, study, &causes).await);
    }
    let counted = unread::counted_elsewhere(scene, study).await;
    if !counted.is_empty() {
        causes = doubted([counted, causes].concat());
    }
    // Routes that are on their way back after a flap look like a fault of their own.
    if !flaps.is_empty() {
        causes.retain(|cause| !cause.grounds.doubted);
        causes.extend(flaps);
    }
    causes
}

/// A probe that passes refutes a drop only on the branch that it took, unless the flow can take no other.
async fn sampled_every_branch(scene: &mut Scene<'_>, Study { flow, trial, journey, .. }: &Study<'_>) -> bool {
    if scene.symptom.complaint == Complaint::Partial || flow.stands_for_hosts {
        return false;
    }
    if flow.protocol == Some(Protocol::Icmp) || trial.connection.as_ref().is_some_and(Probe::samples_equal_paths) {
        return true;
    }
    for node in journey.nodes().iter().filter(|node| scene.map.is_router(node)).collect::<Vec<_>>() {
        let settings = fetch(scene, "to see how it shares equal paths", |it| it.tables.stack_settings(node)).await;
        if !settings.iter().any(|it| it.applies("hashes_ports", scene.map.ipv6, None) && it.value == 0) {
            return false;
        }
    }
    true
}

/// Asks the node what it would do with the packet, where it can say.
async fn device_agrees(scene: &mut Scene<'_>, drop: &Drop, into: Option<&str>) -> bool {
    let is_routing =
        matches!(drop.why.stage(), Stage::Route | Stage::PolicyRule | Stage::SourceCheck | Stage::Forwarding);
    let Some(into) = into.filter(|_| is_routing) else { return false };
    let Packet { source, destination, .. } = drop.packet;
    let lookup = Operation::new("route_lookup").with("destination", destination.to_string());
    let lookup = lookup.with("source", source.to_string()).with("in_interface", into);
    let answer = scene.ask(Ask::new(&drop.node, lookup), "to ask what it would do with the packet").await;
    let said = format!(
        "Asked about a packet from {source} to {destination}, {} says that it would not send it on.",
        drop.node
    );
    let refusal = answer.facts().into_iter().find(|row| row.text("error").is_some());
    scene.note(refusal.as_ref().and_then(|row| row.shows(&["error"], said)));
    refusal.is_some()
}

/// The first probe that failed although the model says that its packet passes, and what the model says.
async fn unexplained_failure(scene: &mut Scene<'_>, Study { flow, trial, .. }: &Study<'_>) -> Option<(Probe, Journey)> {
    let own = trial.own(flow);
    // Where the connection opens, pings that all vanish are only being ignored.
    let small =
        trial.small.as_ref().filter(|it| own.is_none_or(|own| !own.is_clean()) || it.delivery == Delivery::Some);
    let is_dead =
        |probe: &&Probe| probe.delivery == Delivery::None && own.is_some_and(|own| own.delivery != Delivery::Refused);
    let large = trial
        .large
        .as_ref()
        .filter(|_| flow.protocol != Some(Protocol::Icmp) || scene.symptom.complaint != Complaint::None);
    // Pings can be counted and sent across each link, so they place a loss better than connections do.
    let preferred = small.filter(|it| it.delivery == Delivery::Some || is_dead(it));
    for probe in [preferred, own, large].into_iter().flatten().filter(|probe| !probe.is_clean()) {
        let journey = trial.predicted(scene, probe).await;
        if !journey.branches().any(|(branch, _)| branch.fails(&scene.map)) {
            return Some((probe.clone(), journey));
        }
    }
    None
}

/// Rules that drop only some packets, and what befalls full-size ones.
async fn at_times_or_when_large(
    scene: &mut Scene<'_>,
    Study { flow, trial, course, journey }: &Study<'_>,
) -> Vec<Cause> {
    let loses = trial.loses_some();
    // A limit on connections is never tried, so it stays a suspect for those that fail at times.
    let is_partial = scene.symptom.complaint == Complaint::Partial;
    let may_be_felt = |chance| match chance {
        Chance::Random => !trial.vouches_for(flow),
        _ => trial.connection.is_some() && is_partial,
    };
    let mut causes = Vec::new();
    for (branch, direction) in journey.branches() {
        let hazards = branch.steps.iter().flat_map(|step| &step.hazards);
        for hazard in hazards.filter(|it| loses || may_be_felt(it.rule.chance)) {
            causes.push(Cause {
                direction: Some(direction),
                ..explain::rule_cause(&hazard.rule, &hazard.packet).measured_if(loses)
            });
        }
    }
    let is_about_small =
        flow.size.is_some() || (flow.protocol == Some(Protocol::Icmp) && scene.symptom.complaint == Complaint::None);
    let passes = trial.large.as_ref().is_some_and(|it| it.is_clean() && it.shot.size == Some(scene.settings.full_size));
    if causes.is_empty()
        && !is_about_small
        && !(passes && trial.from_source && !journey.has_equal_paths() && flow.protocol != Some(Protocol::Tcp))
    {
        let agrees = trial.large.as_ref().is_some_and(|it| !it.is_clean());
        let is_tried = trial.large.as_ref().is_some_and(Probe::is_clean);
        let course = &Course { depth: if is_tried { course.depth } else { Depth::All }, ..course.clone() };
        causes = examine_large(scene, course, journey, is_tried)
            .await
            .into_iter()
            .map(|cause| cause.measured_if(agrees))
            .collect();
    }
    rivals(causes)
}

/// Where probes or the edge of the inventory put a failure that the model does not predict.
async fn measured(scene: &mut Scene<'_>, study: &Study<'_>, failed: Option<&(Probe, Journey)>) -> Vec<Cause> {
    let mut causes = Vec::new();
    let is_suspect =
        failed.is_some_and(|(probe, _)| probe.delivery == Delivery::None) || scene.symptom.complaint != Complaint::None;
    if is_suspect && !study.trial.vouches_for(study.flow) {
        let arrives = study.trial.own(study.flow).is_some_and(|probe| probe.delivery != Delivery::None);
        for end in [&study.flow.from, &study.flow.to].into_iter().filter(|end| end.port.is_none()) {
            causes.extend(explain::examine_stretch(scene, end.address).await);
        }
        if causes.is_empty() {
            causes = examine_beyond(scene, &study.journey, arrives).await;
        }
    }
    if let Some((probe, journey)) = failed.filter(|_| causes.is_empty()) {
        causes = place(scene, journey, probe).await;
        // A host that ignores pings must not hide the place where its connections die.
        let own = study.trial.connection.as_ref().filter(|own| !own.is_clean() && probe.shot.port.is_none());
        if let Some(own) = own
            .filter(|_| causes.iter().all(|cause| cause.kind == FaultKind::Other && study.flow.to.is_on(&cause.node)))
        {
            let journey = study.trial.predicted(scene, own).await;
            causes = place(scene, &journey, own).await;
        }
    }
    let agrees = failed.is_some() && study.trial.from_source;
    rivals(causes.into_iter().map(|cause| cause.measured_if(agrees)).collect())
}

/// What can give a complaint although the probes did not show it.
async fn not_there_now(scene: &mut Scene<'_>, Study { journey, .. }: &Study<'_>, fails_now: bool) -> Vec<Cause> {
    let (links, complaint) = (journey.links(), scene.symptom.complaint);
    let mut causes = Vec::new();
    if complaint != Complaint::None {
        causes = examine_links(scene, &links).await;
        causes.extend(examine_duplicates(scene, &links).await);
    }
    if causes.is_empty() && slow::is_asked(scene) {
        causes = Box::pin(slow::examine(scene, journey)).await;
    } else if causes.is_empty() && complaint == Complaint::Partial {
        causes = shapers_on(scene, &links, None).await;
    }
    if causes.is_empty() && scene.symptom.time != Time::Now && !fails_now {
        causes = examine_history(scene, &links).await;
    }
    doubted(causes)
}

/// A link that flaps is also down at times, loses packets and resets its sessions.
fn without_consequences(mut causes: Vec<Cause>) -> Vec<Cause> {
    let flapping: Vec<String> =
        causes.iter().filter(|cause| cause.kind == FaultKind::LinkFlapping).map(|cause| cause.node.clone()).collect();
    let follows = [FaultKind::LinkDown, FaultKind::LinkLoss, FaultKind::BgpSessionFlapping, FaultKind::Other];
    causes.retain(|cause| !(follows.contains(&cause.kind) && flapping.contains(&cause.node)));
    causes
}
