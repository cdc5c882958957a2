//! From a symptom to the procedure that it calls for.

use std::ops::ControlFlow;

use futures::future::BoxFuture;
use linesman_core::symptom::{self, Aspect, Complaint, Place, Subject, Symptom};
use linesman_core::text::{counted, shorten};
use linesman_core::{FaultKind, Topic};

use crate::audit::{audit_devices, audit_interface, audit_links, audit_sessions};
use crate::cause::{Cause, doubted, stated};
use crate::conclusion::conclude;
use crate::explain::state_of;
use crate::flow::{Trace, examine_flows};
use crate::map::{Side, find_home, learn_addresses, nodes_of, survey};
use crate::measure::rising_counters;
use crate::scene::{Scene, distinct, listed};
use crate::{Bench, Diagnosis, Settings, detours, services, sourced, switching, topology};

/// `words` are what runbooks and past cases are searched for. They steer nothing.
///
/// Boxed, as the other entry points are, so that the crates which call it need not compile it again.
pub fn diagnose_symptom<'a>(
    bench: &'a dyn Bench,
    symptom: &'a Symptom,
    words: &'a str,
    settings: &'a Settings,
) -> BoxFuture<'a, Diagnosis> {
    Box::pin(async move {
        let mut scene = Scene::new(bench, settings, symptom.clone());
        if let Some(answer) = sourced::answer_what_changed(&mut scene, &symptom.devices).await {
            return answer;
        }
        if let Some(trace) = Box::pin(sourced::answer_crossing(&mut scene)).await {
            return conclude(scene, trace);
        }
        let mut trace = investigate(&mut scene).await;
        sourced::consult(&mut scene, &symptom.devices, &mut trace).await;
        detours::account_for(&mut scene, &mut trace);
        let mut diagnosis = conclude(scene, trace);
        sourced::add_guidance(bench, words, &mut diagnosis).await;
        diagnosis
    })
}

/// Maps the part of the network that the symptom is about, and returns the nodes that it names.
pub(crate) async fn orient(scene: &mut Scene<'_>) -> (Vec<String>, topology::Leads) {
    let places = scene.symptom.places();
    let nodes = distinct(places.iter().flat_map(|place| nodes_of(place, scene.bench.inventory())));
    let leads = topology::leads(scene, &nodes).await;
    survey(scene, &leads.nodes).await;
    topology::adopt(scene, &leads).await;
    let peer = if let Subject::Session { peer, .. } = scene.symptom.subject { peer } else { None };
    let addresses = places
        .iter()
        .filter_map(|place| if let Place::Prefix(prefix) = place { Some(prefix.addr()) } else { place.address() });
    for address in addresses.chain(peer) {
        find_home(scene, address).await;
    }
    if scene.map.surveyed.is_empty() {
        learn_addresses(scene, &Vec::from_iter(scene.all_nodes().into_iter().take(scene.settings.survey_nodes))).await;
    }
    (nodes, leads)
}

async fn investigate(scene: &mut Scene<'_>) -> Trace {
    sourced::admit_aspects(scene);
    let symptom = scene.symptom.clone();
    for word in &symptom.unplaced {
        let summary = format!(
            "{:?} is no device, site, address or port that Linesman knows, so that part of the question was not examined.",
            shorten(word, 60)
        );
        scene.gap(
            None,
            summary,
            Some(
                "Name both ends by address, or as `linesman device list` does, and the TCP/UDP port by number."
                    .to_owned(),
            ),
        );
    }
    let has_sources = [Topic::Metrics, Topic::Logs, Topic::Intent, Topic::Traps, Topic::Flows]
        .into_iter()
        .any(|topic| scene.bench.has_source(topic, None));
    if symptom.subject == Subject::Query
        && !symptom.has(Aspect::FrameErrors)
        && !symptom.has(Aspect::Switching)
        && !has_sources
    {
        admit_query(scene);
        return Trace::default();
    }
    let (nodes, leads) = orient(scene).await;
    let (mut trace, named) = match Box::pin(services::begin(scene)).await {
        ControlFlow::Break(trace) => (trace, None),
        ControlFlow::Continue(named) => (examine_subject(scene, nodes, leads).await, named),
    };
    Box::pin(services::trace_back(scene, named, &mut trace)).await;
    trace
}

async fn examine_subject(scene: &mut Scene<'_>, nodes: Vec<String>, leads: topology::Leads) -> Trace {
    let (symptom, gaps) = (scene.symptom.clone(), scene.gaps.len());
    let interfaces = named_interfaces(scene, &nodes).await;
    let has_both_ends = symptom.flow().is_some_and(|flow| flow.from.is_some() && flow.to.is_some());
    let has_its_subject = has_both_ends || (scene.gaps.len() == gaps && symptom.unplaced.is_empty());

    let mut trace = match switching::examine(scene, &nodes, &interfaces).await {
        Some(trace) => trace,
        None => {
            let mut trace = examine_routed(scene, &nodes, &interfaces).await;
            switching::admit_unexamined(scene);
            switching::look_beneath(scene, &mut trace, &nodes).await;
            topology::pursue(scene, &leads, &mut trace).await;
            trace
        }
    };
    if !has_its_subject {
        // What was found may have nothing to do with what was asked.
        trace.causes = doubted(trace.causes);
    }
    trace
}

async fn examine_routed(scene: &mut Scene<'_>, nodes: &[String], interfaces: &[Side]) -> Trace {
    let mut trace = match scene.symptom.subject.clone() {
        Subject::Flow(flow) => examine_traffic(scene, &flow, nodes).await,
        Subject::Session { protocol, peer } => audit_sessions(scene, nodes, protocol, peer).await,
        Subject::Query => examine_errors(scene, nodes).await,
        Subject::Interface if !interfaces.is_empty() => Trace { probed: true, ..Trace::default() },
        Subject::Interface | Subject::Device | Subject::Audit | Subject::Service { .. } => {
            audit_devices(scene, nodes).await
        }
    };
    for side in interfaces.iter().filter(|_| scene.symptom.subject != Subject::Query).collect::<Vec<_>>() {
        trace.symptom.extend(scene.interface(side).await.as_ref().and_then(state_of));
        trace.causes.extend(audit_interface(scene, side).await);
    }
    for node in scene.symptom.places().iter().filter_map(Place::node) {
        scene.admit_unread(node);
    }
    if !trace.probed && trace.causes.is_empty() && !scene.in_doubt && !trace.failing {
        let remedy = match scene.bench.inventory().devices() {
            [] => "The inventory is empty: add devices to it.",
            _ => {
                "Name two hosts or addresses, or add an inventory entry that logs in to a host or to a router's shell."
            }
        };
        let summary = "No probe could be sent, so the symptom was neither reproduced nor shown to be absent.";
        scene.gap(None, summary.to_owned(), Some(remedy.to_owned()));
    }
    trace
}

pub(crate) async fn examine_traffic(scene: &mut Scene<'_>, flow: &symptom::Flow, nodes: &[String]) -> Trace {
    let router_at = |place: &Option<Place>| {
        let place = place.as_ref()?;
        let owner = || Some(scene.map.owners(place.address()?).first()?.node.clone());
        place.node().map(str::to_owned).or_else(owner).filter(|node| scene.map.is_router(node))
    };
    let routers = [router_at(&flow.from), router_at(&flow.to)];
    let is_one_router = flow.from.is_none() != flow.to.is_none()
        && !nodes.is_empty()
        && nodes.iter().all(|node| scene.map.is_router(node));
    if (flow.from.is_none() && flow.to.is_none()) || (is_one_router && flow.port.is_none()) {
        return audit_devices(scene, nodes).await;
    }
    let mut trace = examine_flows(scene, flow).await;
    // Two routers that are named may be the subject themselves, whatever other way their traffic finds.
    if let [Some(first), Some(second)] = routers
        && trace.causes.is_empty()
        && (scene.symptom.complaint != Complaint::None || flow.port.is_none())
        && [&flow.from, &flow.to].iter().all(|end| matches!(end, Some(Place::Node(_))))
    {
        let links: Vec<_> = scene.map.links_of(&first).into_iter().filter(|link| link.far.node == second).collect();
        trace.causes = audit_links(scene, &links).await;
        trace.causes.extend(stated(crate::audit::audit_routing(scene, &[first], None, &|node| node == second).await));
    }
    trace
}

/// The only facts that playbooks look for are errors that are rising now.
async fn examine_errors(scene: &mut Scene<'_>, nodes: &[String]) -> Trace {
    let nodes = if nodes.is_empty() { scene.map.surveyed.clone() } else { nodes.to_vec() };
    let mut causes = Vec::new();
    if scene.symptom.has(Aspect::FrameErrors) {
        for rise in rising_counters(scene, &nodes).await.into_iter().filter(|rise| rise.counter.ends_with("errors")) {
            let (side, next) = (&rise.side, format!("Check the cable and optics of {}.", rise.side));
            let cause =
                Cause::new(&side.node, FaultKind::PhysicalErrors, format!("Errors are rising on {side}."), next);
            causes.push(cause.on(&side.interface).shown_by(rise.observation));
        }
        scene.looked_at(format!("the error counters of {}, read twice", counted(nodes.len(), "device")));
    }
    if causes.is_empty() {
        admit_query(scene);
    }
    Trace { causes, ..Trace::default() }
}

fn admit_query(scene: &mut Scene<'_>) {
    if scene.symptom.has(Aspect::FrameErrors) {
        let summary =
            "No error counter that could be read rose while it was watched. Errors from before are not listed.";
        scene.gap(None, summary.to_owned(), Some("`linesman collect counters DEVICE` lists the totals.".to_owned()));
    } else if !scene.in_doubt && !sourced::is_about_load(scene) {
        let summary = "The playbooks look for faults, and this question asks for something else.".to_owned();
        scene.gap(None, summary, Some("Use `linesman collect` or `linesman run`, or configure a model.".to_owned()));
    }
}

/// Each that no named node has becomes a gap.
pub(crate) async fn named_interfaces(scene: &mut Scene<'_>, nodes: &[String]) -> Vec<Side> {
    let mut sides = Vec::new();
    for written in scene.symptom.interfaces.clone() {
        let readings = scene.read_all(nodes, "interfaces", "to find the interface that the question names").await;
        let rows = readings.iter().flat_map(|reading| reading.rows());
        let rows = rows.filter(|row| row.is_interface(&written));
        let found: Vec<Side> = rows.map(|row| Side { node: row.node.clone(), interface: row.word("name") }).collect();
        if let Some(node) = nodes.first().filter(|_| found.is_empty()) {
            let lacks = if readings.iter().all(|it| it.is_complete()) {
                "There is no interface"
            } else {
                "Could not find the interface"
            };
            let summary = format!("{lacks} {:?} on {}.", shorten(&written, 60), listed(nodes));
            scene.gap(None, summary, Some(format!("`linesman collect interfaces {node}` lists them.")));
        }
        sides.extend(found);
    }
    distinct(sides)
}
