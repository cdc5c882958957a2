//! When a flow stopped, and between which devices, by the flow records of those on its way.

use jiff::{SignedDuration, Timestamp};
use linesman_core::symptom::{Complaint, Protocol, Time};
use linesman_core::{FaultKind, Query, Topic, Window, WindowOrigin};

use super::query;
use crate::Observation;
use crate::cause::Cause;
use crate::flow::{Passage, Trace};
use crate::reading::Fact;
use crate::scene::{Scene, listed};

const MOST_EXPORTERS: usize = 8;
const MOST_PASSAGES: usize = 2;
/// The traffic from before the window shows what stopped within it.
const LEAD: SignedDuration = SignedDuration::from_hours(1);
/// Two exporters' records of one packet may be dated this far apart.
const SLACK: SignedDuration = SignedDuration::from_secs(3);

/// What one exporter has of the flow.
struct Witness {
    node: String,
    rows: Vec<Fact>,
}

fn time(fact: &Fact, name: &str) -> Option<Timestamp> {
    fact.text(name)?.parse().ok()
}

impl Witness {
    /// Its record of the flow passing well within another's silence.
    fn traffic_during(&self, silence: &Fact) -> Option<&Fact> {
        let (from, to) = (time(silence, "nothing_lost_since")? + SLACK, time(silence, "until")? - SLACK);
        let is_then = |row: &&Fact| from < to && time(row, "until") > Some(from) && time(row, "time") < Some(to);
        self.rows.iter().filter(|row| row.kind == "traffic").rfind(is_then)
    }
}

pub(super) async fn date_and_place(scene: &mut Scene<'_>, trace: &mut Trace) {
    let (window, complaint) = (scene.bench.window(), scene.symptom.complaint);
    let is_of_the_past = scene.symptom.time != Time::Now || window.is_some();
    let is_broken = trace.failing || !trace.causes.is_empty() || complaint != Complaint::None;
    if !(is_broken || is_of_the_past) || (complaint == Complaint::Slow && !trace.failing) {
        return;
    }
    for passage in scene.passages.clone().iter().take(MOST_PASSAGES) {
        let witnesses = hear(scene, passage).await;
        let began = window.map(|window| window.since);
        // A silence that is over explains nothing that fails now.
        let may_be_over = is_of_the_past && !trace.failing;
        let is_apt = |row: &Fact| {
            row.kind == "silence" && time(row, "until") >= began && (may_be_over || row.is("resumed", "no"))
        };
        let silences = || {
            witnesses
                .iter()
                .enumerate()
                .flat_map(|(at, it)| it.rows.iter().rev().filter(|row| is_apt(row)).map(move |row| (at, row)))
        };
        let placed = silences().find_map(|(at, silence)| {
            let (before, after) = (&witnesses[..at], &witnesses[at + 1..]);
            let upstream = before.iter().rev().find_map(|witness| witness.traffic_during(silence))?;
            after.iter().all(|witness| witness.traffic_during(silence).is_none()).then_some((upstream, silence))
        });
        let is_told = match placed {
            Some((upstream, silence)) => place(scene, trace, passage, upstream, silence),
            None => silences().next_back().is_some_and(|(_, silence)| date(scene, trace, &witnesses, silence)),
        };
        if is_told {
            return;
        }
    }
}

async fn hear(scene: &mut Scene<'_>, Passage { flow, nodes, .. }: &Passage) -> Vec<Witness> {
    let (bench, asked) = (scene.bench, scene.bench.window());
    let until = asked.and_then(|window| window.until).unwrap_or(scene.began);
    let window = Window {
        since: asked.map_or(until, |window| window.since) - LEAD,
        until: Some(until),
        origin: WindowOrigin::Question,
    };
    let source = if flow.stands_for_hosts { flow.from.prefix.to_string() } else { flow.from.address.to_string() };
    let seen = Query { window: Some(window), ..seen([source, flow.to.address.to_string()], flow.protocol, flow.port) };
    let mut witnesses = Vec::new();
    for node in nodes.iter().filter(|node| bench.has_source(Topic::Flows, Some(node))).take(MOST_EXPORTERS) {
        let reading = query(scene, node, seen.clone(), "to see when this traffic crossed it").await;
        witnesses.extend(reading.has_answer().then(|| Witness { node: node.clone(), rows: reading.rows() }));
    }
    if !witnesses.is_empty() {
        let read = listed(&Vec::from_iter(witnesses.iter().map(|witness| &witness.node)));
        scene.looked_at(format!("the flow records of {read}, {window}"));
    }
    witnesses
}

/// A ping stands for any traffic, so ICMP narrows nothing.
pub(super) fn seen([source, destination]: [String; 2], protocol: Option<Protocol>, port: Option<u16>) -> Query {
    let protocol =
        protocol.filter(|it| *it != Protocol::Icmp).map(|it| if it == Protocol::Tcp { "tcp" } else { "udp" });
    let arguments = [
        ("source", Some(source)),
        ("destination", Some(destination)),
        ("protocol", protocol.map(str::to_owned)),
        ("port", port.map(|port| port.to_string())),
    ];
    let arguments = arguments.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
    Query { arguments, ..Query::new(Topic::Flows, None).named("seen") }
}

pub(super) fn ended(silence: &Fact) -> Option<Observation> {
    let (node, from) = (&silence.node, silence.word("time"));
    let statement = match silence.is("resumed", "yes") {
        true => {
            format!("The flow records of {node} have none of this traffic from {from} to {}.", silence.word("until"))
        }
        false => format!("The flow records of {node} have none of this traffic after {from}."),
    };
    silence.line_shows(&["kind"], statement)
}

/// The traffic went on arriving at one exporter, and stopped at a later one.
fn place(scene: &mut Scene<'_>, trace: &mut Trace, passage: &Passage, upstream: &Fact, silence: &Fact) -> bool {
    let (near, far, from) = (&upstream.node, &silence.node, silence.word("time"));
    let went_on = format!("{near} still recorded this traffic up to {}.", upstream.word("until"));
    let evidence = [ended(silence), upstream.line_shows(&["kind"], went_on)].into_iter().flatten();
    let back = silence.is("resumed", "yes").then(|| format!(" It came back at {}.", silence.word("until")));
    let is_quiet = silence.is("exporter", "quiet");
    let doubt =
        is_quiet.then(|| format!(" {far} has exported nothing since, so it may be only its export that stopped."));
    let story = format!(
        "By the flow records, this traffic stopped reaching {far} at {from}, while it still reached {near}.{}{}",
        back.unwrap_or_default(),
        doubt.unwrap_or_default()
    );
    if let Some(cause) = trace.causes.first_mut() {
        cause.summary = format!("{} {story}", cause.summary);
        cause.evidence.extend(evidence);
        return true;
    }
    let next = format!("Read the logs and changes of {near} and {far}, and of anything between them, around {from}.");
    let cause = Cause::new(near, FaultKind::Other, story, next).shown_by(evidence).doubted_if(true);
    // It may have taken another way, and traffic that passes now contradicts a silence that lasts.
    let is_loss = !is_quiet && (trace.failing || (silence.is("resumed", "yes") && !passage.has_equal_paths));
    if is_loss { &mut trace.causes } else { &mut scene.asides }.push(cause);
    true
}

/// No exporter has it any more. A sender that gets no answer soon stops, so this dates a failure and places nothing.
fn date(scene: &mut Scene<'_>, trace: &mut Trace, witnesses: &[Witness], silence: &Fact) -> bool {
    if silence.is("resumed", "yes") || witnesses.iter().any(|witness| witness.traffic_during(silence).is_some()) {
        return false;
    }
    let Some(cause) = trace.causes.first_mut().filter(|_| trace.failing) else {
        scene.note(ended(silence));
        return false;
    };
    let (node, at) = (&silence.node, silence.word("time"));
    cause.summary = format!("{} This traffic was last recorded on {node} at {at}.", cause.summary);
    cause.evidence.extend(ended(silence));
    true
}
