//! Showing a planner what stands out where the playbooks left off.

use linesman_core::Verdict;
use linesman_playbooks::{Observation, SweepArguments};

use super::playbooks::CaseBench;
use crate::case::Case;

const NODES: usize = 8;
/// Shared among the nodes.
const FINDINGS: usize = 24;

/// Looks at the nodes that the playbooks blame, or else at those of the path and the symptom.
pub(crate) async fn look_around(case: &Case) {
    let mut nodes = Vec::new();
    {
        let state = case.state();
        let round = &state.work.round;
        let Some(first) = round.first.as_ref().filter(|first| first.conclusion.verdict != Verdict::Answered) else {
            return;
        };
        let blamed = first.conclusion.causes.iter().map(|cause| cause.device.clone());
        let legs = round.path.iter().flat_map(|path| &path.legs);
        let on_the_way = legs.flat_map(|leg| [leg.link.a.device.clone(), leg.link.b.device.clone()]);
        let places = round.understanding.symptom.iter().flat_map(|symptom| symptom.places());
        let named = places.filter_map(|place| place.node().map(str::to_owned));
        for node in blamed.chain(on_the_way.chain(named).filter(|_| first.conclusion.causes.is_empty())) {
            if !nodes.contains(&node) && nodes.len() < NODES {
                nodes.push(node);
            }
        }
    }
    record(case, on(case, &nodes).await);
    // These reads are the host's own, like those of the playbooks.
    let mut state = case.state();
    let latest = state.latest_evidence();
    state.work.round.first.iter_mut().for_each(|first| first.evidence = latest);
}

/// Records nothing.
pub(crate) async fn on(case: &Case, nodes: &[String]) -> Vec<(String, Vec<Observation>)> {
    let rows = nodes.iter().filter_map(|node| case.inventory().rows_of(node).next());
    let flow = case.state().work.round.understanding.symptom.as_ref().and_then(|symptom| symptom.flow().cloned());
    let [source, destination] = flow.map_or([None, None], |flow| [flow.from, flow.to]).map(|end| end.map(String::from));
    let asked = SweepArguments {
        devices: rows.map(|row| row.name.clone()).collect(),
        source,
        destination,
        ..SweepArguments::default()
    };
    let bench = CaseBench { case, actor: "playbooks", inventory: case.inventory(), replayed: None };
    linesman_playbooks::sweep(&bench, "unusual", &asked).await.map(|swept| swept.unusual).unwrap_or_default()
}

/// Takes the most unusual of each node in turn. Returns the ids of the findings.
pub(crate) fn record(case: &Case, nodes: Vec<(String, Vec<Observation>)>) -> Vec<String> {
    let mut ranked = Vec::from_iter(nodes.into_iter().flat_map(|(_, found)| found.into_iter().enumerate()));
    ranked.sort_by_key(|(rank, _)| *rank);
    let ids = case.record_all(ranked.into_iter().take(FINDINGS).map(|(_, observation)| observation).collect());
    case.state().work.round.unusual.extend(ids.iter().cloned());
    ids
}
