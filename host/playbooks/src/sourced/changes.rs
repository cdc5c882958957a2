//! What changed: as a question of its own, and as the origin of a cause.

use linesman_core::location::Stage;
use linesman_core::symptom::{Aspect, Complaint};
use linesman_core::text::{counted, shorten};
use linesman_core::{Claim, FaultKind, Query, Topic, Verdict};

use super::query;
use crate::cause::Cause;
use crate::conclusion::Ledger;
use crate::flow::Trace;
use crate::reading::{Fact, Reading};
use crate::scene::{Scene, distinct, listed};
use crate::{Diagnosis, Observation};

const LINES_FOR_A_CAUSE: usize = 4;
const LINES_FOR_A_NODE: usize = 20;

/// Each changed line of these nodes, or that there is none.
pub async fn list_changes(scene: &mut Scene<'_>, nodes: &[String]) -> Vec<Observation> {
    let mut observations = Vec::new();
    for reading in read_changes(scene, nodes).await {
        let (node, rows) = (&reading.node, reading.rows());
        if rows.len() > LINES_FOR_A_NODE {
            let remedy = format!("`linesman changes {node}` prints them all.");
            let summary = format!("{node} has {} changed lines, and not all are listed.", rows.len());
            scene.caveat(Some(node), summary, Some(remedy));
        }
        observations.extend(rows.iter().take(LINES_FOR_A_NODE).filter_map(changed));
        if rows.is_empty() {
            observations.extend(reading.lacks("added", format!("Nothing changed on {node}.")));
        }
        scene.in_doubt |= !reading.is_complete();
    }
    observations
}

pub(super) async fn trace_to_changes(scene: &mut Scene<'_>, nodes: &[String], trace: &mut Trace) {
    let blamed = distinct(trace.causes.iter().map(|cause| cause.node.clone()));
    let is_asked = scene.symptom.has(Aspect::Changes);
    let mut asked = if is_asked || (blamed.is_empty() && trace.failing) { nodes.to_vec() } else { blamed };
    asked.retain(|node| scene.bench.has_source(Topic::Changes, Some(node)));
    if is_asked && asked.is_empty() {
        let remedy = "Set up [sources.snapshots] in site.toml, and they will from then on.".to_owned();
        scene.gap(None, "No snapshots are kept, so nothing shows what changed.".to_owned(), Some(remedy));
    }
    for reading in read_changes(scene, &asked).await {
        let node = &reading.node;
        let edits = reading.rows();
        let mut explained = false;
        for cause in trace.causes.iter_mut().filter(|cause| cause.node == *node) {
            let related = related(&edits, cause);
            let Some(first) = related.first() else { continue };
            let [after, time, action, line] = ["after", "time", "action", "line"].map(|name| first.word(name));
            let line = shorten(&line, 120);
            cause.summary +=
                &format!(" Its {} changed between {after} and {time}: {action} `{line}`.", first.word("part"));
            let then = edits.iter().filter(|it| it.is("time", &time) && !it.is("part", &first.word("part")));
            let others = distinct(then.map(|it| it.word("part")));
            cause.summary.extend(
                (!others.is_empty()).then(|| format!(" Its {} changed in the same interval.", listed(&others))),
            );
            cause.evidence.splice(0..0, related.iter().take(LINES_FOR_A_CAUSE).filter_map(|edit| changed(edit)));
            explained = true;
        }
        if let Some(first) = edits.first().filter(|it| !explained && it.is("part", "configuration")) {
            let summary = format!("The configuration of {node} changed after {}.", first.word("after"));
            let cause = Cause::new(node, FaultKind::Other, summary, format!("Read `linesman changes {node}`."));
            scene.asides.push(cause.shown_by(edits.iter().take(LINES_FOR_A_CAUSE).filter_map(changed)));
        }
    }
}

async fn read_changes(scene: &mut Scene<'_>, nodes: &[String]) -> Vec<Reading> {
    let mut readings = Vec::new();
    for node in nodes {
        readings.push(query(scene, node, Query::new(Topic::Changes, None), "to see what changed on it").await);
    }
    let read: Vec<&String> = readings.iter().filter(|it| it.has_answer()).map(|it| &it.node).collect();
    if !read.is_empty() {
        let window = scene.bench.window().map_or("in the last day".to_owned(), |window| window.to_string());
        scene.looked_at(format!("what changed on {} {window}", listed(&read)));
    }
    readings
}

/// For a symptom that asks only what changed, on a site that keeps that.
pub async fn answer_what_changed(scene: &mut Scene<'_>, named: &[String]) -> Option<Diagnosis> {
    let symptom = &scene.symptom;
    let is_only_that = symptom.has(Aspect::Changes) && symptom.flow().is_none() && symptom.complaint == Complaint::None;
    if !is_only_that || !scene.bench.has_source(Topic::Changes, None) {
        return None;
    }
    let mut nodes = distinct(
        symptom
            .places()
            .iter()
            .flat_map(|place| crate::map::nodes_of(place, scene.bench.inventory()))
            .chain(named.to_vec()),
    );
    if nodes.is_empty() {
        nodes = scene.all_nodes();
        nodes.retain(|node| scene.bench.has_source(Topic::Changes, Some(node)));
    }
    let left_out = nodes.split_off(nodes.len().min(scene.settings.survey_nodes)).len();
    if left_out > 0 {
        let remedy = "`linesman changes` reads them all.".to_owned();
        scene.gap(None, format!("{} were not compared.", counted(left_out, "device")), Some(remedy));
    }
    let mut observations = list_changes(scene, &nodes).await;
    let is_change = |observation: &Observation| matches!(observation.claim, Claim::Quoted(_));
    observations.sort_by_key(|observation| !is_change(observation));
    let changes: Vec<&str> = observations.iter().filter(|it| is_change(it)).map(|it| it.statement.as_str()).collect();
    let answer = match changes.len() {
        0 if scene.in_doubt || observations.is_empty() => None,
        0 => Some(format!("Nothing changed on {}, as far as their snapshots show.", listed(&nodes))),
        count => Some(format!("{} changed. {}", counted(count, "line"), changes[..count.min(3)].join(" "))),
    };
    let mut ledger = Ledger::default();
    let symptom = ledger.enter(observations);
    Some(Diagnosis {
        verdict: if answer.is_some() { Verdict::Answered } else { Verdict::Unresolved },
        answer,
        observations: ledger.0,
        symptom,
        suspects: Vec::new(),
        theories: Vec::new(),
        gaps: std::mem::take(&mut scene.gaps),
        examined: std::mem::take(&mut scene.examined),
        next_step: None,
        table: None,
        affects: Vec::new(),
    })
}

fn changed(row: &Fact) -> Option<Observation> {
    let (part, action, line) = (row.word("part"), row.word("action"), row.word("line"));
    let statement =
        format!("In the {part} of {}, `{}` was {action} by {}.", row.node, shorten(&line, 160), row.word("time"));
    row.line_shows(&["action"], statement)
}

/// The edits that name something which the cause names too, the closest first.
fn related<'a>(edits: &'a [Fact], cause: &Cause) -> Vec<&'a Fact> {
    // A name has a digit or a capital in it, which sets it apart from the keywords of any configuration.
    let names = |text: &str| -> Vec<String> {
        let words = text.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
        let is_name =
            |word: &&str| word.len() > 2 && word.chars().skip(1).any(|c| c.is_ascii_digit() || c.is_uppercase());
        distinct(words.filter(is_name).filter(|word| *word != cause.node).map(str::to_owned))
    };
    let named = names(&format!("{} {}", cause.summary, cause.interface.as_deref().unwrap_or_default()));
    let shared = |text: &str| names(text).iter().filter(|name| named.contains(name)).count();
    let is_of_its_table = |edit: &Fact| cause.stage == Some(Stage::Filter) && edit.is("part", "filters");
    let closeness = |edit: &Fact| {
        usize::from(is_of_its_table(edit))
            + 2 * shared(&edit.word("line"))
            + shared(edit.text("under").unwrap_or_default())
    };
    let mut related: Vec<&Fact> = edits.iter().filter(|edit| closeness(edit) > 0).collect();
    // What a person wrote comes before the state that followed from it.
    related.sort_by_key(|edit| (!edit.is("part", "configuration"), std::cmp::Reverse(closeness(edit))));
    related
}
