//! What the site's other sources add to a diagnosis: the past, flow records, the intent, what changed, and runbooks.
//!
//! They are consulted after the devices, and on a site that has none they send nothing unless the case has a window.

mod aspects;
mod changes;
mod crossing;
mod intent;
mod load;
mod past;
mod stoppage;

use linesman_core::interface::abbreviates;
use linesman_core::symptom::{Aspect, Symptom};
use linesman_core::{Confidence, Query, Topic};

pub use self::aspects::{BY_HAND, admit_aspects};
pub use self::changes::{answer_what_changed, list_changes};
pub use self::crossing::answer_crossing;
pub use self::load::is_about_load;
use crate::Diagnosis;
use crate::flow::Trace;
use crate::map::{Map, Side};
use crate::reading::{Fact, Reading};
use crate::scene::{Scene, distinct, listed};

/// Each costs a few queries, and a snapshot several commands.
const MOST_NODES: usize = 12;
const MOST_RUNBOOKS: usize = 2;

pub async fn consult(scene: &mut Scene<'_>, named: &[String], trace: &mut Trace) {
    let (nodes, left_out) = nodes_concerned(scene, named, trace);
    let examined = scene.examined.len();
    past::recount_past(scene, &nodes, trace).await;
    intent::compare_with_intent(scene, &nodes, trace).await;
    changes::trace_to_changes(scene, &nodes, trace).await;
    if scene.bench.has_source(Topic::Flows, None) {
        stoppage::date_and_place(scene, trace).await;
        load::name_talkers(scene, trace).await;
    }
    if scene.symptom.has(Aspect::Traffic) && scene.bench.has_source(Topic::Metrics, None) && scene.answer.is_none() {
        note_traffic(scene, &nodes).await;
    }
    if left_out > 0 && scene.examined.len() > examined {
        let summary = format!("The other sources were asked about {MOST_NODES} devices, and not {left_out} more.");
        scene.caveat(None, summary, Some("Name the devices that the question is about.".to_owned()));
    }
}

/// Those that are blamed, those that the symptom names, and those between them; or else all that were surveyed.
fn nodes_concerned(scene: &Scene<'_>, named: &[String], trace: &Trace) -> (Vec<String>, usize) {
    let at = |place| {
        let homes = crate::map::endpoints_of(place, &scene.map, scene.bench.inventory(), false)
            .into_iter()
            .flat_map(|endpoint| endpoint.homes(&scene.map));
        distinct(crate::map::nodes_of(place, scene.bench.inventory()).into_iter().chain(homes))
    };
    let places: Vec<Vec<String>> = scene.symptom.places().iter().map(at).collect();
    let mut nodes: Vec<String> = places.iter().flatten().chain(named).cloned().collect();
    if let [from, others @ ..] = &places[..places.len().min(MOST_NODES)] {
        let links = from.iter().flat_map(|node| others.iter().flat_map(|to| scene.map.shortest_links(node, to)));
        nodes.extend(links.map(|link| link.far.node));
    }
    if nodes.is_empty() {
        nodes.clone_from(&scene.map.surveyed);
    }
    let mut nodes = distinct(trace.causes.iter().map(|cause| cause.node.clone()).chain(nodes));
    let left_out = nodes.split_off(nodes.len().min(MOST_NODES)).len();
    (nodes, left_out)
}

async fn query(scene: &mut Scene<'_>, node: &str, query: Query, reason: &str) -> Reading {
    let answer = scene.bench.query(Query { device: Some(node.to_owned()), ..query }, reason).await;
    let collection = answer.inspect_err(|halt| scene.caveat(None, format!("Some checks were not made: {halt}"), None));
    Reading { node: node.to_owned(), collection: collection.ok() }
}

/// The busiest interfaces, or those that the symptom names. Whether that load is too much is not ours to say.
async fn note_traffic(scene: &mut Scene<'_>, nodes: &[String]) {
    'nodes: for node in nodes {
        for (name, way) in [("traffic_in", "received"), ("traffic_out", "sent")] {
            let reading = query(scene, node, Query::new(Topic::Metrics, None).named(name), "to see its load").await;
            if !reading.has_answer() {
                break 'nodes;
            }
            let mut series: Vec<_> = reading.rows().into_iter().filter(|row| row.kind == "series").collect();
            let peak = |row: &Fact| row.word("max").parse::<f64>().unwrap_or(0.0);
            series.sort_by(|a, b| peak(b).total_cmp(&peak(a)));
            series.sort_by_key(|row| !is_named(&scene.symptom, &row.word("interface")));
            scene.notes.extend(series.first().and_then(|row| {
                let statement =
                    format!("{node} {} {way} at most {} bits a second.", row.word("interface"), row.word("max"));
                row.line_shows(&["max"], statement)
            }));
        }
    }
    scene.looked_at(format!("the traffic of {}, in the metrics", listed(nodes)));
    let summary = "The playbooks read peak load from the metrics but do not judge it, and read no delay.";
    scene.gap(None, summary.to_owned(), Some("Configure a model, which can run any named query.".to_owned()));
}

fn is_named(symptom: &Symptom, interface: &str) -> bool {
    symptom.interfaces.iter().any(|written| abbreviates(written, interface))
}

/// The port, and then the far end of its cable or its subnet.
fn ends_of(map: &Map, near: &Side) -> Vec<Side> {
    let by_subnet = || map.links_of(&near.node).into_iter().find(|link| link.near == *near).map(|link| link.far);
    [near.clone()].into_iter().chain(map.across(near).or_else(by_subnet)).collect()
}

/// Points to the runbooks, notes and past cases that fit the question's `words`. They change no verdict.
pub async fn add_guidance(bench: &dyn crate::Bench, words: &str, diagnosis: &mut Diagnosis) {
    if !bench.has_source(Topic::Knowledge, None) {
        return;
    }
    let mut terms = vec![words.to_owned()];
    for suspect in diagnosis.suspects.iter().filter(|suspect| suspect.confidence > Confidence::Low) {
        terms.extend([suspect.kind.word().to_owned(), suspect.node.clone()]);
    }
    let query = Query { terms, ..Query::new(Topic::Knowledge, None) };
    let Ok(found) = bench.query(query, "to find runbooks, notes and past cases that fit").await else { return };
    let named = found.rows_of("guidance").filter_map(|cited| cited.row.text("name"));
    let named: Vec<&str> = distinct(named).into_iter().take(MOST_RUNBOOKS).collect();
    if let Some(first) = found.rows.first() {
        let guidance = format!("For guidance, which is not evidence, see {} ({}).", listed(&named), first.evidence);
        diagnosis.next_step =
            Some(format!("{} {guidance}", diagnosis.next_step.take().unwrap_or_default()).trim().to_owned());
    }
}
