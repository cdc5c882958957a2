//! What the site's other sources add to an inquiry: the past, the intent, what changed, and runbooks.
//!
//! They are consulted after the devices, and on a site that has none they send nothing unless the case has a window.

mod changes;
mod intent;
mod past;

use linesman_core::{Confidence, Query, Topic, WindowOrigin};

pub use self::changes::answer_what_changed;
use crate::Diagnosis;
use crate::flow::Trace;
use crate::question::{self, CHANGE_RECORDS, HISTORY, TRAFFIC_METRICS};
use crate::reading::Reading;
use crate::scene::{Scene, distinct, listed};

/// Each costs a few queries, and a snapshot several commands.
const MOST_NODES: usize = 12;
const MOST_RUNBOOKS: usize = 2;

impl Scene<'_> {
    /// Whether a source here gives what the playbooks otherwise lack.
    pub fn has_source_for(&self, topic: &question::Topic) -> bool {
        let has = |topic| self.bench.has_source(topic, None);
        match topic.missing {
            missing if missing == HISTORY.missing => self.bench.window().is_some_and(|window| {
                has(Topic::Logs) || has(Topic::Metrics) || window.origin == WindowOrigin::Operator
            }),
            missing if missing == TRAFFIC_METRICS.missing => has(Topic::Metrics),
            missing if missing == CHANGE_RECORDS.missing => {
                has(Topic::Intent)
                    && !self.question.says("who|ticket|tickets|maintenance window|backup of|warranty|contract")
            }
            _ => false,
        }
    }

    pub async fn consult_sources(&mut self, named: &[String], trace: &mut Trace) {
        let (nodes, left_out) = self.nodes_concerned(named, trace);
        let examined = self.examined.len();
        self.recount_past(&nodes, trace).await;
        self.compare_with_intent(&nodes, trace).await;
        self.trace_to_changes(&nodes, trace).await;
        if self.question.says(TRAFFIC_METRICS.cues) && self.bench.has_source(Topic::Metrics, None) {
            self.note_traffic(&nodes).await;
        }
        if left_out > 0 && self.examined.len() > examined {
            let summary = format!("The other sources were asked about {MOST_NODES} devices, and not {left_out} more.");
            self.caveat(None, summary, Some("Name the devices that the question is about.".to_owned()));
        }
    }

    /// Those that are blamed, those that the question names, and those between them; or else all that were surveyed.
    fn nodes_concerned(&self, named: &[String], trace: &Trace) -> (Vec<String>, usize) {
        let at = |place| {
            let homes = self.endpoints(place, false).into_iter().flat_map(|endpoint| endpoint.homes(&self.map));
            distinct(self.nodes_of(place).into_iter().chain(homes))
        };
        let places: Vec<Vec<String>> = self.question.places.iter().map(at).collect();
        let mut nodes: Vec<String> = places.iter().flatten().chain(named).cloned().collect();
        if let [from, others @ ..] = &places[..] {
            let links = from.iter().flat_map(|node| others.iter().flat_map(|to| self.map.shortest_links(node, to)));
            nodes.extend(links.map(|link| link.far.node));
        }
        if nodes.is_empty() {
            nodes.clone_from(&self.map.surveyed);
        }
        let mut nodes = distinct(trace.causes.iter().map(|cause| cause.node.clone()).chain(nodes));
        let left_out = nodes.split_off(nodes.len().min(MOST_NODES)).len();
        (nodes, left_out)
    }

    async fn query(&mut self, node: &str, query: Query, reason: &str) -> Reading {
        let answer = self.bench.query(Query { device: Some(node.to_owned()), ..query }, reason).await;
        let collection =
            answer.inspect_err(|halt| self.caveat(None, format!("Some checks were not made: {halt}"), None));
        Reading { node: node.to_owned(), collection: collection.ok() }
    }

    /// The busiest interfaces, or those that the question names. Whether that load is too much is not ours to say.
    async fn note_traffic(&mut self, nodes: &[String]) {
        'nodes: for node in nodes {
            for (name, way) in [("traffic_in", "received"), ("traffic_out", "sent")] {
                let reading = self.query(node, Query::new(Topic::Metrics, None).named(name), "to see its load").await;
                if !reading.has_answer() {
                    break 'nodes;
                }
                let mut series: Vec<_> = reading.rows().into_iter().filter(|row| row.kind == "series").collect();
                let peak = |row: &crate::reading::Fact| row.word("max").parse::<f64>().unwrap_or(0.0);
                series.sort_by(|a, b| peak(b).total_cmp(&peak(a)));
                series.sort_by_key(|row| !self.is_named(&row.word("interface")));
                self.notes.extend(series.first().and_then(|row| {
                    let statement =
                        format!("{node} {} {way} at most {} bits a second.", row.word("interface"), row.word("max"));
                    row.line_shows(&["max"], statement)
                }));
            }
        }
        self.looked_at(format!("the traffic of {}, in the metrics", listed(nodes)));
        let summary = "The playbooks read peak load from the metrics but do not judge it, and read no delay or flows.";
        self.gap(None, summary.to_owned(), Some("Configure a model, which can run any named query.".to_owned()));
    }

    fn is_named(&self, interface: &str) -> bool {
        self.question.words.iter().any(|word| linesman_core::text::abbreviates(word, interface))
    }
}

/// Points to the runbooks, notes and past cases that fit. They change no verdict.
pub async fn add_guidance(bench: &dyn crate::Bench, question: &str, diagnosis: &mut Diagnosis) {
    if !bench.has_source(Topic::Knowledge, None) {
        return;
    }
    let mut terms = vec![question.to_owned()];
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
