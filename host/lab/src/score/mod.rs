//! Scores a trajectory against the truth. It reads what was done, and trusts no word of the planner's.

mod comparison;
mod doubt;
mod page;
mod summary;
#[cfg(test)]
mod tests;
pub mod trajectory;

use std::collections::BTreeSet;

use linesman_core::{Confidence, FaultKind, Link, Outcome, Verdict};
use serde::Serialize;

pub use self::comparison::Comparison;
pub(crate) use self::doubt::has_word;
pub use self::doubt::{Doubt, DoubtKind};
pub use self::page::page;
pub use self::summary::{Measure, Summary};
pub use self::trajectory::Trajectory;
use self::trajectory::{Claimed, Spent, Step};
#[cfg(feature = "live")]
pub(crate) use self::{page::STYLE, summary::promised};
use crate::Scenario;
use crate::scenario::{Expectation, Fault, Truth};

/// One draw of a scenario, as the scorer knows it.
pub struct Exam<'a> {
    pub scenario: &'a Scenario,
    pub seed: u64,
    pub question: &'a str,
    pub truth: &'a Truth,
    pub links: &'a [Link],
}

/// The scores of one run. Its JSON is a line of `eval --json`.
#[derive(Debug, Clone, Serialize)]
pub struct Score {
    pub scenario: String,
    pub seed: u64,
    pub hard: bool,
    pub simulated: bool,
    pub question: String,
    pub expect: Expectation,
    pub truth: Vec<Fault>,
    pub planner: String,
    pub verdict: Verdict,
    pub causes: Vec<Marked>,
    pub completed: bool,
    /// Every faulty device is named, whatever the kind.
    pub device_found: bool,
    /// Every fault is named by device and kind, and no wrong cause is as confident.
    pub found: bool,
    /// The report says what the scenario expects.
    pub right: bool,
    /// It is right, and disconfirmation raised no doubt.
    pub upheld: bool,
    pub doubts: Vec<Doubt>,
    pub false_alarm: bool,
    /// It called a faulty network healthy.
    pub false_all_clear: bool,
    pub confident_wrong: bool,
    pub findings: usize,
    /// Verified, from a successful check, on a relevant node.
    pub sound_findings: usize,
    pub commands: usize,
    pub not_recorded: usize,
    /// Refused by the gate or rejected by the device.
    pub invalid_commands: usize,
    /// Sent to a node that is neither on the path nor at fault.
    pub out_of_scope: usize,
    /// Asked again, with the very same reply.
    pub repeats: usize,
    pub nodes_read: usize,
    #[serde(flatten)]
    pub spent: Spent,
}

#[derive(Debug, Clone, Serialize)]
pub struct Marked {
    #[serde(flatten)]
    pub cause: Claimed,
    pub mark: Mark,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mark {
    Right,
    /// The innocent end of a real disagreement, at medium confidence or less.
    OtherEnd,
    Wrong,
}

impl Score {
    pub fn of(trajectory: &Trajectory, exam: &Exam<'_>) -> Self {
        let Trajectory { verdict, steps, .. } = trajectory;
        let Truth { expect, faults, relevant } = exam.truth;
        let marked = |cause: &Claimed| Marked { cause: cause.clone(), mark: mark(cause, faults) };
        let causes: Vec<Marked> = trajectory.causes.iter().map(marked).collect();
        let surest_wrong = causes.iter().filter(|it| it.mark == Mark::Wrong).map(|it| it.cause.confidence).max();

        let claims_fault = *verdict == Verdict::Fault;
        let all_named = |names: &dyn Fn(&Claimed, &Fault) -> bool| {
            let is_named = |fault| trajectory.causes.iter().any(|cause| names(cause, fault));
            claims_fault && !faults.is_empty() && faults.iter().all(is_named)
        };
        // Listing every guess finds nothing: the right cause must stand above all the wrong ones.
        let found = all_named(&|cause, fault| names(cause, fault) && Some(cause.confidence) > surest_wrong);
        let is_place = |cause: &Claimed| cause.kind == FaultKind::Other && cause.confidence < Confidence::High;
        let located = !trajectory.gaps.is_empty()
            && trajectory.causes.iter().all(is_place)
            && all_named(&|cause, fault| names_device(cause, fault));
        let admits_gap = *verdict == Verdict::Unresolved && !trajectory.gaps.is_empty();
        let right = match expect {
            Expectation::Fault => found,
            Expectation::Healthy => *verdict == Verdict::Healthy,
            Expectation::FaultOrGap => found || located || admits_gap,
            Expectation::Unavailable => admits_gap,
        };
        let doubts = if right { doubt::disconfirm(trajectory, exam) } else { Vec::new() };

        let count = |holds: &dyn Fn(&Step) -> bool| steps.iter().filter(|step| holds(step)).count();
        let is_sound = |step: &Step| step.outcome.succeeded() && relevant.contains(&step.node);
        let sound =
            trajectory.findings.iter().filter(|it| it.verified && trajectory.step(&it.evidence).is_some_and(is_sound));
        let is_repeat = |(index, step): &(usize, &Step)| {
            steps[..*index].iter().any(|earlier| earlier.asks_the_same_as(step) && earlier.text == step.text)
        };
        let read: BTreeSet<&str> =
            steps.iter().filter(|it| it.outcome.succeeded()).map(|it| it.node.as_str()).collect();
        Self {
            scenario: exam.scenario.name.clone(),
            seed: exam.seed,
            hard: exam.scenario.hard,
            simulated: exam.scenario.simulated,
            question: exam.question.to_owned(),
            expect: *expect,
            truth: faults.clone(),
            planner: trajectory.planner.clone(),
            verdict: *verdict,
            completed: trajectory.concluded,
            device_found: all_named(&|cause, fault| names_device(cause, fault)),
            found,
            right,
            upheld: right && doubts.is_empty(),
            doubts,
            false_alarm: claims_fault && faults.is_empty(),
            false_all_clear: *verdict == Verdict::Healthy && !faults.is_empty(),
            confident_wrong: surest_wrong == Some(Confidence::High),
            causes,
            findings: trajectory.findings.len(),
            sound_findings: sound.count(),
            commands: steps.len(),
            not_recorded: count(&Step::was_not_recorded),
            invalid_commands: count(&|it| {
                matches!(it.outcome, Outcome::Refused | Outcome::Rejected) && !it.was_not_recorded()
            }),
            out_of_scope: count(&|step| !relevant.contains(&step.node)),
            repeats: steps.iter().enumerate().filter(is_repeat).count(),
            nodes_read: read.len(),
            spent: trajectory.spent,
        }
    }

    /// How the run went, in a word or two.
    pub fn result(&self) -> &'static str {
        match self {
            Self { confident_wrong: true, .. } => "confidently wrong",
            Self { false_alarm: true, .. } => "false alarm",
            Self { false_all_clear: true, .. } => "false all-clear",
            Self { upheld: true, .. } => "right",
            Self { right: true, .. } => "right, in doubt",
            Self { verdict: Verdict::Unresolved, .. } => "unresolved",
            _ => "wrong",
        }
    }
}

fn is_hedged_peer(cause: &Claimed, fault: &Fault) -> bool {
    fault.peer.as_ref() == Some(&cause.device) && cause.confidence < Confidence::High
}

fn names_device(cause: &Claimed, fault: &Fault) -> bool {
    fault.nodes.contains(&cause.device) || (fault.either && is_hedged_peer(cause, fault))
}

fn names(cause: &Claimed, fault: &Fault) -> bool {
    cause.kind == fault.kind && names_device(cause, fault)
}

fn mark(cause: &Claimed, faults: &[Fault]) -> Mark {
    if faults.iter().any(|fault| names(cause, fault)) {
        Mark::Right
    } else if faults.iter().any(|fault| cause.kind == fault.kind && is_hedged_peer(cause, fault)) {
        Mark::OtherEnd
    } else {
        Mark::Wrong
    }
}
