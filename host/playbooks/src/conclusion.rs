//! From what the procedures found to a verdict.

use linesman_core::report::{Gap, HypothesisStatus};
use linesman_core::{Confidence, FaultKind, Verdict};

use crate::cause::{Cause, ranked};
use crate::flow::Trace;
use crate::map::Side;
use crate::scene::{Scene, distinct};
use crate::{Diagnosis, Observation, Suspect, Theory};

/// More than this many theories of each status would bury the cause.
const MAX_THEORIES: usize = 5;

/// Observations in the order of first use, each once.
#[derive(Default)]
pub struct Ledger(pub Vec<Observation>);

impl Ledger {
    pub fn enter(&mut self, observations: impl IntoIterator<Item = Observation>) -> Vec<usize> {
        let mut indexes = Vec::new();
        for observation in observations {
            let index = self.0.iter().position(|known| known.claim == observation.claim).unwrap_or(self.0.len());
            if index == self.0.len() {
                self.0.push(observation);
            }
            if !indexes.contains(&index) {
                indexes.push(index);
            }
        }
        indexes
    }
}

pub fn conclude(mut scene: Scene<'_>, trace: Trace) -> Diagnosis {
    let (mut causes, mut asides) = (ranked(trace.causes), ranked(std::mem::take(&mut scene.asides)));
    // A cause is worth naming only with evidence, and a faint one only beside a better one.
    causes.retain(|cause| !cause.evidence.is_empty());
    drop_dark_ends(&scene, &mut causes);
    // Where the trail ends may be only where the asker's groups do.
    if scene.bench.inventory().is_part() && causes.iter().all(|cause| cause.kind == FaultKind::Other) && trace.failing {
        asides.splice(0..0, causes.drain(..));
        let summary = "This case may read only some groups of devices, and the fault may lie beyond them.";
        scene.gap(None, summary.to_owned(), Some("Have someone who sees the whole site ask again.".to_owned()));
    }
    if causes.iter().all(|cause| cause.confidence() == Confidence::Low) {
        scene.in_doubt |= !causes.is_empty();
        asides.splice(0..0, causes.drain(..));
    }
    asides.retain(|aside| !causes.iter().any(|cause| cause.kind == aside.kind && cause.node == aside.node));
    asides.retain(|aside| causes.is_empty() || aside.confidence() > Confidence::Low);
    let verdict = match causes.is_empty() {
        false => Verdict::Fault,
        true if scene.answer.is_some() => Verdict::Answered,
        true if trace.probed && !trace.failing && !scene.in_doubt && !trace.symptom.is_empty() => Verdict::Healthy,
        true => Verdict::Unresolved,
    };
    if verdict == Verdict::Unresolved && trace.failing && asides.is_empty() {
        let silent: Vec<String> = scene.map.silent.iter().cloned().collect();
        silent.iter().take(MAX_THEORIES).for_each(|node| scene.admit_unread(node));
        let summary = "The symptom is real, and no device that was read shows its cause.".to_owned();
        scene.gaps.push(Gap { summary, ..Gap::default() });
    }
    let next_step = next_step(verdict, &causes, &asides, &scene);

    let mut ledger = Ledger::default();
    let symptom = ledger.enter(trace.symptom);
    let suspects: Vec<Suspect> = causes.into_iter().map(|cause| suspect(cause, &mut ledger)).collect();
    let mut theories: Vec<Theory> = Vec::new();
    for aside in asides.into_iter().take(MAX_THEORIES) {
        let supporting = ledger.enter(aside.evidence);
        let missing = vec!["anything that ties it to the symptom".to_owned()];
        theories.push(Theory {
            statement: aside.summary,
            status: HypothesisStatus::Open,
            supporting,
            conflicting: Vec::new(),
            missing,
        });
    }
    for ruled_out in scene.ruled_out.into_iter().filter(|theory| !theory.evidence.is_empty()).take(MAX_THEORIES) {
        let (statement, conflicting) = (ruled_out.statement, ledger.enter(ruled_out.evidence));
        theories.push(Theory {
            statement,
            status: HypothesisStatus::Contradicted,
            supporting: Vec::new(),
            conflicting,
            missing: Vec::new(),
        });
    }
    if verdict == Verdict::Unresolved {
        ledger.enter(scene.notes);
    }
    let is_of_the_first = |(node, _): &(String, String)| suspects.first().is_some_and(|it| it.node == *node);
    let affects = distinct(scene.affected.into_iter().filter(is_of_the_first).map(|(_, told)| told));
    Diagnosis {
        table: None,
        affects,
        verdict,
        answer: scene.answer.filter(|_| verdict == Verdict::Answered),
        observations: ledger.0,
        symptom,
        suspects,
        theories,
        gaps: scene.gaps,
        examined: scene.examined,
        next_step,
    }
}

/// A bundle has no cable of its own. One that is dark follows from one that was shut on a node which its members lead to.
fn drop_dark_ends(scene: &Scene<'_>, causes: &mut Vec<Cause>) {
    let is_uncabled = |cause: &Cause, kind| {
        let side = cause.interface.clone().map(|interface| Side { node: cause.node.clone(), interface });
        cause.kind == kind && side.is_some_and(|side| scene.map.across(&side).is_none())
    };
    let mut beside = Vec::new();
    for shut in causes.iter().filter(|cause| is_uncabled(cause, FaultKind::InterfaceShutdown)) {
        beside.extend(scene.map.cables_of(&shut.node).into_iter().map(|cable| cable.far.node));
        // A link that is down has no neighbour to show, so only the stored map may know it.
        let stored = scene.bench.topology().into_iter().flat_map(|topology| topology.links_of(&shut.node));
        beside.extend(stored.map(|(_, far)| far.device.clone()));
    }
    causes.retain(|cause| !(is_uncabled(cause, FaultKind::LinkDown) && beside.contains(&cause.node)));
}

fn suspect(cause: Cause, ledger: &mut Ledger) -> Suspect {
    let confidence = cause.confidence();
    let Cause { node, kind, summary, evidence, fixes, interface, stage, direction, .. } = cause;
    let fix = fixes.into_iter().find_map(|(on, fix)| (on == node).then_some(fix));
    Suspect { node, kind, confidence, summary, support: ledger.enter(evidence), fix, interface, stage, direction }
}

fn next_step(verdict: Verdict, causes: &[Cause], asides: &[Cause], scene: &Scene<'_>) -> Option<String> {
    match verdict {
        Verdict::Fault => {
            let likely = causes.iter().filter(|cause| cause.confidence() > Confidence::Low);
            let steps = distinct(likely.map(|cause| cause.next_step.as_str()));
            Some(steps[..steps.len().min(2)].join(" "))
        }
        Verdict::Answered => None,
        Verdict::Healthy => Some(
            "If the trouble returns, ask again while it lasts, with the addresses and TCP/UDP port that it affects."
                .to_owned(),
        ),
        _ => {
            let remedy = scene.gaps.iter().find_map(|gap| gap.remedy.clone());
            let capture = "Capture the traffic at each hop of the path, to see where it stops.";
            remedy.or(asides.first().map(|aside| aside.next_step.clone())).or(Some(capture.to_owned()))
        }
    }
}
