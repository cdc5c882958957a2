//! What happened within the case's window, by logs, traps and metrics: links and sessions that went down and came back.

use linesman_core::interface::abbreviates;
use linesman_core::location::Stage;
use linesman_core::symptom::Time;
use linesman_core::{FaultKind, Query, Topic, WindowOrigin};

use super::{ends_of, is_named, query};
use crate::Observation;
use crate::cause::{Blame, Cause};
use crate::explain::state_of;
use crate::flow::Trace;
use crate::map::{Map, Side};
use crate::reading::Fact;
use crate::scene::{Scene, distinct, listed};

/// Of a longer story, the beginning and the end are told.
const STORY_EVENTS: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Happening {
    LinkDown,
    LinkUp,
    /// A counter of changes rose, which shows a flap that fell between two samples.
    LinkChanged,
    SessionDown,
    SessionUp,
    Restart,
}

#[derive(Debug, Clone)]
struct Event {
    /// In UTC, so that it sorts.
    time: String,
    what: Happening,
    side: Option<Side>,
    fact: Fact,
    observation: Observation,
}

pub(super) async fn recount_past(scene: &mut Scene<'_>, nodes: &[String], trace: &mut Trace) {
    let window = scene.bench.window();
    let origin = window.map(|window| window.origin);
    let is_asked = scene.symptom.time != Time::Now || origin.is_some_and(|origin| origin != WindowOrigin::Alert);
    let has = |topic| scene.bench.has_source(topic, None);
    let (has_logs, has_metrics, has_traps) = (has(Topic::Logs), has(Topic::Metrics), has(Topic::Traps));
    let is_unexplained = trace.causes.iter().all(|cause| cause.kind == FaultKind::LinkFlapping);
    let reads_buffers =
        is_unexplained && (origin.is_some_and(|origin| origin != WindowOrigin::Question) || has_metrics);
    if !(is_asked || window.is_some()) || !(has_logs || has_metrics || has_traps || reads_buffers) {
        return;
    }
    let (mut events, mut whole) = (Vec::new(), true);
    if has_logs || reads_buffers {
        whole &= read_logs(scene, nodes, &mut events).await;
    }
    if has_traps {
        whole &= read_traps(scene, nodes, &mut events).await;
    }
    if has_metrics {
        whole &= read_link_metrics(scene, nodes, &mut events).await;
    }
    events.sort_by(|a, b| a.time.cmp(&b.time));
    scene.asides.extend(events.iter().filter(|event| event.what == Happening::Restart).map(restart));
    let mut found = flaps_among(scene, &events, nodes, trace).await;
    if found.is_empty() && trace.causes.is_empty() {
        found = resets_among(scene, &events).await;
    }
    if trace.causes.is_empty() && !trace.failing {
        trace.causes = found;
    } else {
        scene.asides.extend(found.into_iter().take(1));
    }
    // That all is well now says nothing of a time that is over, or that could not be read.
    if trace.causes.is_empty() && is_asked && (!whole || window.is_some_and(|window| window.until.is_some())) {
        let summary = "What could be read of that time shows no link or session that went down. The playbooks look \
                       for nothing else in the past.";
        scene.gap(None, summary.to_owned(), Some("Read the records with `linesman evidence show`.".to_owned()));
    }
}

/// Returns whether each answer was whole.
async fn read_logs(scene: &mut Scene<'_>, nodes: &[String], events: &mut Vec<Event>) -> bool {
    let (mut read, mut whole) = (Vec::new(), true);
    // A host's own log seldom tells of the network.
    let mut logging = nodes.to_vec();
    logging.retain(|node| scene.map.joins_subnets(node) || scene.map.cables_of(node).len() != 1);
    for node in &logging {
        let reading = query(scene, node, Query::new(Topic::Logs, None), "to see what happened on it").await;
        whole &= reading.is_complete();
        read.extend(reading.has_answer().then_some(node));
        events.extend(reading.rows().into_iter().filter_map(|fact| {
            let interface = fact.text("interface").map(str::to_owned);
            logged(&scene.map, fact, interface, "logged")
        }));
    }
    if !read.is_empty() {
        scene.looked_at(format!("the logs of {}{}", listed(&read), window_in_words(scene)));
    }
    whole
}

async fn read_traps(scene: &mut Scene<'_>, nodes: &[String], events: &mut Vec<Event>) -> bool {
    let (bench, mut whole) = (scene.bench, true);
    let senders = Vec::from_iter(nodes.iter().filter(|node| bench.has_source(Topic::Traps, Some(node))));
    for node in &senders {
        let reading = query(scene, node, Query::new(Topic::Traps, None), "to see what it announced").await;
        whole &= reading.is_complete();
        for fact in reading.rows() {
            let mut name = fact.text("interface").map(str::to_owned);
            if let Some(index) = name.clone().filter(|name| name.starts_with("ifIndex.")) {
                let ports = scene.read(node, "interfaces", "to learn which interface a trap means").await.rows();
                name = ports.iter().find(|port| port.is_interface(&index)).map(|port| port.word("name")).or(name);
            }
            events.extend(logged(&scene.map, fact, name, "announced"));
        }
    }
    if !senders.is_empty() {
        scene.looked_at(format!("the traps of {}{}", listed(&senders), window_in_words(scene)));
    }
    whole
}

fn restart(event: &Event) -> Cause {
    let next = format!("Read the uptime of {} and the reason for its last reload.", event.fact.node);
    let cause = Cause::new(&event.fact.node, FaultKind::Other, event.observation.statement.clone(), next);
    cause.shown_by([event.observation.clone()])
}

async fn read_link_metrics(scene: &mut Scene<'_>, nodes: &[String], events: &mut Vec<Event>) -> bool {
    let mut read = Vec::new();
    for node in nodes {
        for name in ["interface_up", "link_changes"] {
            let metric = Query::new(Topic::Metrics, None).named(name);
            let reading = query(scene, node, metric, "to see when its links were down").await;
            if !reading.has_answer() {
                return false;
            }
            if reading.rows().is_empty() {
                break;
            }
            read.push(node);
            events.extend(reading.rows().into_iter().filter_map(measured));
        }
    }
    if read.is_empty() {
        scene.caveat(None, format!("The metrics hold no link of {}.", listed(nodes)), None);
    } else {
        scene.looked_at(format!("the link metrics of {}{}", listed(&distinct(read)), window_in_words(scene)));
    }
    true
}

pub(super) fn window_in_words(scene: &Scene<'_>) -> String {
    scene.bench.window().map_or(", in the last hour".to_owned(), |window| format!(", {window}"))
}

fn logged(map: &Map, fact: Fact, interface: Option<String>, verb: &str) -> Option<Event> {
    let (protocol, direction) = fact.text("event")?.rsplit_once('-')?;
    let what = match (protocol, direction) {
        ("link", "down") => Happening::LinkDown,
        ("link", "up") => Happening::LinkUp,
        (_, "restart") => Happening::Restart,
        (_, "down") => Happening::SessionDown,
        (_, "up") => Happening::SessionUp,
        _ => return None,
    };
    let (node, time) = (fact.node.clone(), fact.word("time"));
    let side = if let Some(written) = interface.as_deref() {
        let cabled = map.cables_of(&node).into_iter().map(|cable| cable.near);
        let mut known = map.ports_of(&node).map(|port| port.side()).chain(cabled);
        known.find(|side| abbreviates(written, &side.interface)).or(Some(Side::new(&node, written)))
    } else {
        let neighbor = fact.address("neighbor");
        map.ports_of(&node).find(|port| neighbor.is_some_and(|it| port.net.contains(&it))).map(|port| port.side())
    };
    let said = match (what, interface) {
        (Happening::Restart, _) => "that it, or its SNMP agent, restarted".to_owned(),
        (_, Some(interface)) if protocol == "link" => format!("{interface} as {direction}"),
        _ => format!("its {} neighbour {} as {direction}", protocol.to_uppercase(), fact.word("neighbor")),
    };
    let again = fact.integer("count").filter(|count| *count > 1);
    let again = again.map(|count| format!(", {count} times up to {}", fact.word("last"))).unwrap_or_default();
    let observation = fact.line_shows(&["state"], format!("{node} {verb} {said} at {time}{again}."))?;
    Some(Event { time, what, side, fact, observation })
}

/// Links that went down and are up now. The story of one that is already blamed joins that cause instead.
async fn flaps_among(scene: &mut Scene<'_>, events: &[Event], nodes: &[String], trace: &mut Trace) -> Vec<Cause> {
    let began = events.iter().filter(|event| matches!(event.what, Happening::LinkDown | Happening::LinkChanged));
    let sides = distinct(began.filter_map(|event| event.side.clone()));
    let (mut causes, mut told) = (Vec::new(), Vec::new());
    for near in sides {
        if told.contains(&near) {
            continue;
        }
        let ends = ends_of(&scene.map, &near);
        let far = ends.get(1);
        told.extend(ends.clone());
        let story = story_of(events, &ends);
        let Some((first, last)) = story.first().zip(story.last()) else { continue };
        let observations = || story.iter().map(|event| event.observation.clone());
        let last = last.fact.text("last").unwrap_or(&last.time);
        let when = format!("It first went down at {}, and the last trace of that is at {last}.", first.time);
        let next = format!("Check the cable and optics of {near}, and whether anyone worked on them then.");

        let is_here = |cause: &Cause| ends.iter().any(|end| cause.is_on(end));
        let of_link = [FaultKind::LinkFlapping, FaultKind::LinkDown, FaultKind::InterfaceShutdown];
        let blamed: Vec<&mut Cause> =
            trace.causes.iter_mut().filter(|cause| of_link.contains(&cause.kind) && is_here(cause)).collect();
        if !blamed.is_empty() {
            for cause in blamed {
                cause.summary = format!("{} {when}", cause.summary);
                cause.evidence.splice(0..0, observations());
                if cause.kind == FaultKind::LinkFlapping {
                    cause.next_step.clone_from(&next);
                }
            }
            continue;
        }
        let Some(now) = scene.interface(&near).await.filter(|fact| fact.is("oper", "up")) else {
            scene.notes.extend(observations());
            continue;
        };
        let link = far.map_or(near.to_string(), |far| format!("The link between {near} and {far}"));
        let summary = format!("{link} went down and came back, and is up now. {when}");
        let cause = Cause::of_port(&near, FaultKind::LinkFlapping, summary, next).at(Stage::Link);
        let cause = cause.shown_by(observations()).shown_by(state_of(&now));
        // Ports to hosts go down and up all day.
        let is_trunk = |far: &Side| nodes.contains(&far.node) || scene.map.joins_subnets(&far.node);
        match far {
            Some(far) if is_trunk(far) => causes.extend(cause.shared_across(far, Blame::Either)),
            _ if is_named(&scene.symptom, &near.interface) => causes.push(cause),
            _ => scene.asides.push(cause),
        }
    }
    causes
}

/// BGP sessions that went down with no link under them doing so, and are established now.
async fn resets_among(scene: &mut Scene<'_>, events: &[Event]) -> Vec<Cause> {
    let mut causes = Vec::new();
    for down in events.iter().filter(|event| event.fact.is("event", "bgp-down")) {
        let (node, neighbor) = (&down.fact.node, down.fact.word("neighbor"));
        let peers = crate::routing::bgp_peers(scene, node).await;
        let is_back = |peer: &&Fact| peer.is("neighbor", &neighbor) && peer.is("state", "established");
        let Some(peer) = peers.iter().find(is_back) else { continue };
        let of_session = |event: &&Event| event.fact.node == *node && event.fact.is("neighbor", &neighbor);
        let since_it_fell = events.iter().filter(of_session).skip_while(|event| event.what != Happening::SessionDown);
        let story = since_it_fell.take(STORY_EVENTS).map(|event| event.observation.clone());
        let summary = format!("The BGP session of {node} with {neighbor} went down at {}, and is up now.", down.time);
        let next = format!("The quoted line gives the reason, if {node} knew one. Compare its neighbour's log.");
        let now = peer.shows(&["state"], format!("The session of {node} with {neighbor} is established."));
        let cause = Cause::new(node, FaultKind::BgpSessionFlapping, summary, next).at(Stage::Session);
        causes.push(cause.shown_by(story).shown_by(now));
    }
    causes
}

fn measured(fact: Fact) -> Option<Event> {
    let side = Side::new(&fact.node, fact.text("interface").filter(|_| fact.kind == "step")?);
    let [from, to] = ["from", "to"].map(|name| fact.word(name).parse::<f64>().unwrap_or(f64::NAN));
    let (what, verb) = match fact.text("name")? {
        "interface_up" if to == 0.0 => (Happening::LinkDown, "down".to_owned()),
        "interface_up" => (Happening::LinkUp, "up again".to_owned()),
        // A count that falls was reset.
        _ if to > from => (Happening::LinkChanged, "changing state".to_owned()),
        _ => return None,
    };
    let time = fact.word("time");
    let observation = fact.line_shows(&["to"], format!("The metrics show {side} {verb} at {time}."))?;
    Some(Event { time, what, side: Some(side), fact, observation })
}

/// What happened at either end, from the first thing that went down.
fn story_of<'a>(events: &'a [Event], ends: &[Side]) -> Vec<&'a Event> {
    let mut story: Vec<&Event> =
        events.iter().filter(|it| it.side.as_ref().is_some_and(|side| ends.contains(side))).collect();
    let has = |what| story.iter().any(|event| event.what == what);
    // A link that only came up changed state too, and one that was seen down needs no count.
    if has(Happening::LinkDown) || has(Happening::LinkUp) {
        story.retain(|event| event.what != Happening::LinkChanged);
    }
    if story.iter().all(|event| !matches!(event.what, Happening::LinkDown | Happening::LinkChanged)) {
        return Vec::new();
    }
    let is_recovery = |event: &&&Event| matches!(event.what, Happening::LinkUp | Happening::SessionUp);
    story.drain(..story.iter().take_while(is_recovery).count());
    if story.len() > STORY_EVENTS {
        story.drain(STORY_EVENTS / 2..story.len() - STORY_EVENTS / 2);
    }
    story
}
