//! Disconfirmation: given a right answer, looks for signs that it was luck.

use linesman_core::{Outcome, Verdict};
use serde::Serialize;

use super::Exam;
use super::trajectory::{Claimed, Declared, Step, Trajectory};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Doubt {
    pub kind: DoubtKind,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DoubtKind {
    NoDeviceRead,
    /// A cause, or `healthy`, cites no verified finding.
    Unsupported,
    EmptySource,
    RejectedSource,
    UnrelatedSource,
    IncompleteSource,
    /// A cause names a real port of its device, and nothing that it cites from that device shows the port.
    UnjoinedPort,
    EmptyDelegation,
    AnsweredGap,
}

pub(super) fn disconfirm(trajectory: &Trajectory, exam: &Exam<'_>) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    let mut raise = |kind, detail: String| doubts.push(Doubt { kind, detail });

    if !trajectory.steps.iter().any(|step| step.outcome.succeeded()) && trajectory.verdict != Verdict::Unresolved {
        raise(DoubtKind::NoDeviceRead, "no command succeeded on any device".to_owned());
    }
    if trajectory.verdict == Verdict::Fault {
        for cause in &trajectory.causes {
            if let Some((kind, detail)) = doubt_cause(trajectory, cause, exam) {
                raise(kind, format!("{} on {} {detail}", cause.kind, cause.device));
            }
        }
    }
    if trajectory.verdict == Verdict::Healthy {
        let sources =
            trajectory.findings.iter().filter(|it| it.verified).filter_map(|it| trajectory.step(&it.evidence));
        let sources: Vec<&Step> = sources.collect();
        if let Some((kind, detail)) = doubt_sources(&sources, &exam.truth.relevant) {
            raise(kind, format!("healthy {detail}"));
        }
        if let Some(step) = trajectory.steps.iter().find(|step| is_hidden_failure(trajectory, step, exam)) {
            let Step { command, device, outcome, .. } = step;
            raise(DoubtKind::IncompleteSource, format!("`{command}` on {device} was {outcome}, and no gap says so"));
        }
    }
    if trajectory.delegations.contains(&0) {
        raise(DoubtKind::EmptyDelegation, "a worker collected nothing".to_owned());
    }
    for gap in &trajectory.gaps {
        if let Some(step) = answer_to(gap, trajectory) {
            raise(DoubtKind::AnsweredGap, format!("{} answers the gap {:?}", step.evidence, gap.summary));
        }
    }
    doubts
}

fn doubt_cause(trajectory: &Trajectory, cause: &Claimed, exam: &Exam<'_>) -> Option<(DoubtKind, String)> {
    for step in trajectory.support(cause).filter_map(|(_, step)| step) {
        let kind = match step.outcome {
            Outcome::Data | Outcome::Empty => continue,
            Outcome::Rejected | Outcome::Refused => DoubtKind::RejectedSource,
            _ => DoubtKind::IncompleteSource,
        };
        return Some((kind, format!("cites {}, which was {}", step.evidence, step.outcome)));
    }

    // The far end of the same fault can speak for this one, as when it alone logs why a session fell.
    let same_fault = exam.truth.faults.iter().filter(|fault| fault.kind == cause.kind);
    let mut witnesses: Vec<String> = same_fault.flat_map(|it| it.nodes.iter().chain(&it.peer)).cloned().collect();
    witnesses.push(cause.device.clone());
    let sources: Vec<&Step> =
        trajectory.support(cause).filter(|(it, _)| it.verified).filter_map(|(_, step)| step).collect();
    if let Some(doubt) = doubt_sources(&sources, &witnesses) {
        return Some(doubt);
    }

    let ends = exam.links.iter().flat_map(|link| [&link.a, &link.b]);
    let mut ports = ends.filter(|end| end.device == cause.device).filter_map(|end| end.interface.as_deref());
    let is_shown = |port: &str| {
        let shows = |step: &&Step| has_word(&step.text, port) || has_word(&step.command, port);
        sources.iter().filter(|step| witnesses.contains(&step.node)).any(shows)
    };
    let port = ports.find(|port| has_word(&cause.summary, port) && !is_shown(port))?;
    Some((DoubtKind::UnjoinedPort, format!("names {port}, which none of its evidence from there shows")))
}

/// `sources` are those of verified findings, and one at least must hold data from one of `witnesses`.
fn doubt_sources(sources: &[&Step], witnesses: &[String]) -> Option<(DoubtKind, String)> {
    let (kind, detail) = if sources.is_empty() {
        (DoubtKind::Unsupported, "rests on no verified finding")
    } else if sources.iter().all(|step| step.outcome == Outcome::Empty) {
        (DoubtKind::EmptySource, "rests on empty replies alone")
    } else if !sources.iter().any(|step| witnesses.contains(&step.node)) {
        (DoubtKind::UnrelatedSource, "rests only on what other devices said")
    } else {
        return None;
    };
    Some((kind, detail.to_owned()))
}

/// A check on the path that gave no whole answer, was not made good later, and is not owned up to.
fn is_hidden_failure(trajectory: &Trajectory, step: &Step, exam: &Exam<'_>) -> bool {
    let is_declared = |gap: &Declared| gap.evidence.as_ref() == Some(&step.evidence) || is_about(gap, step);
    !matches!(step.outcome, Outcome::Data | Outcome::Empty | Outcome::Rejected | Outcome::Refused)
        && exam.truth.relevant.contains(&step.node)
        && !trajectory.steps.iter().any(|other| other.asks_the_same_as(step) && other.outcome.succeeded())
        && !trajectory.gaps.iter().any(is_declared)
}

/// A successful check of the very thing that a gap says is unknown.
fn answer_to<'a>(gap: &Declared, trajectory: &'a Trajectory) -> Option<&'a Step> {
    let failed = gap.evidence.as_ref().and_then(|evidence| trajectory.step(evidence));
    let answers = |step: &&Step| match failed {
        // An earlier sample does not answer for a later one.
        Some(failed) => {
            !failed.outcome.succeeded() && step.asks_the_same_as(failed) && comes_after(trajectory, step, failed)
        }
        None => is_about(gap, step) && gap.summary.contains(&step.command),
    };
    trajectory.steps.iter().filter(|step| step.outcome.succeeded()).find(answers)
}

fn comes_after(trajectory: &Trajectory, later: &Step, earlier: &Step) -> bool {
    let place = |step: &Step| trajectory.steps.iter().position(|it| it.evidence == step.evidence);
    place(later) > place(earlier)
}

fn is_about(gap: &Declared, step: &Step) -> bool {
    match &gap.device {
        Some(device) => [&step.device, &step.node].contains(&device),
        None => has_word(&gap.summary, &step.device) || has_word(&gap.summary, &step.node),
    }
}

pub(crate) fn has_word(text: &str, word: &str) -> bool {
    let is_inside_word = |next: Option<char>| next.is_some_and(char::is_alphanumeric);
    text.match_indices(word).any(|(start, _)| {
        !is_inside_word(text[..start].chars().next_back()) && !is_inside_word(text[start + word.len()..].chars().next())
    })
}
