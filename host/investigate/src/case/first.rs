//! The playbooks' verdict while another planner goes on, and what it takes to change it.

use linesman_core::report::{CaseStatus, Cause, CheckSummary, FirstVerdict, HypothesisStatus};
use linesman_core::symptom::{Flow, Place, Symptom};
use linesman_core::{CitedRow, Verdict};
use linesman_store::RecordKind;

use super::state::State;
use super::stored::{Conclusion, First};
use super::{Case, HOST};
use crate::{CaseError, Event, Planner};

impl Case {
    /// Publishes the playbooks' verdict as the first report, and opens the case again. The verdict stands until a
    /// planner's replaces it. `next` says who goes on.
    pub async fn hand_over(&self, next: &str) -> Result<(), CaseError> {
        self.charge_time();
        {
            let mut state = self.state();
            let Some(conclusion) = state.work.round.conclusion.take() else { return Ok(()) };
            let (findings, hypotheses) = (state.work.findings_made, state.work.hypotheses.len());
            let evidence = state.latest_evidence();
            let time_ms = state.work.usage.time_ms - state.work.round.usage_before.time_ms;
            let (verdict, causes) = (conclusion.verdict, conclusion.causes.clone());
            state.work.round.first_verdict = Some(FirstVerdict { verdict, causes, time_ms });
            state.work.round.first = Some(First { conclusion, findings, hypotheses, evidence });
            state.advance_to(CaseStatus::Planning)?;
        }
        let report = self.signed(self.report()?, RecordKind::Event, "the first report").await?;
        self.trace(HOST, Event::FirstReport { report: Box::new(report), next: next.to_owned() }).await?;
        self.set_status(CaseStatus::Planning).await
    }

    /// Makes a hypothesis of each cause that the playbooks named, so that a planner can rule it out.
    pub fn put_first_in_question(&self) {
        let mut state = self.state();
        let causes =
            state.work.round.first.iter().flat_map(|first| first.conclusion.causes.clone()).collect::<Vec<_>>();
        causes.iter().for_each(|cause| state.leave_open(cause, &[]));
    }

    /// Whether the cause rests on a finding from its own device that the playbooks did not have.
    pub(super) fn adds_evidence(&self, state: &State, cause: &Cause) -> bool {
        let Some(first) = &state.work.round.first else { return true };
        let mut sources = state.verified(&cause.findings).filter(|it| !first.found(it)).flat_map(|it| &it.sources);
        sources.any(|check| self.node_of(&check.device) == cause.device)
    }

    pub fn only_repeats_first(&self, proposed: &Conclusion) -> bool {
        let state = self.state();
        !proposed.causes.is_empty() && !proposed.causes.iter().any(|cause| self.adds_evidence(&state, cause))
    }

    pub(super) fn lacking_against_first(&self, state: &State, proposed: &Conclusion) -> Vec<String> {
        let Some(first) = &state.work.round.first else { return Vec::new() };
        let mut lacking = Vec::new();
        if proposed.verdict == Verdict::Fault {
            let is_named = |cause: &Cause| first.conclusion.causes.iter().any(|it| it.device == cause.device);
            let baseless = proposed.causes.iter().filter(|cause| !is_named(cause) && !self.adds_evidence(state, cause));
            lacking.extend(
                baseless.map(|it| format!("a new finding from {}, which the playbooks did not blame", it.device)),
            );
            return lacking;
        }
        if proposed.verdict == Verdict::Healthy {
            let saw_it_fail = first.conclusion.verdict == Verdict::Fault
                || state.work.round.path.as_ref().is_some_and(|it| it.failing);
            let sources = state.verified(&proposed.symptom).flat_map(|finding| &finding.sources);
            let mut own = sources.filter(|check| !first.made(check));
            let why = match state.work.round.understanding.symptom.as_ref().and_then(Symptom::flow) {
                _ if saw_it_fail => {
                    Some("the word of the playbooks, which saw a fault; the operator can ask them again")
                }
                Some(flow) => (!own.any(|check| self.passed(flow, check)))
                    .then_some("a probe of your own for that traffic which passed, made with collect"),
                None => own
                    .next()
                    .is_none()
                    .then_some("a check of your own: the playbooks had these, and did not call it healthy"),
            };
            lacking.extend(why.map(str::to_owned));
        }
        let standing = first.conclusion.causes.iter().filter(|cause| !is_ruled_out(state, first, cause));
        lacking.extend(standing.map(|it| format!("a new finding that contradicts {} on {}", it.kind, it.device)));
        lacking
    }

    /// Whether the check was a probe of the flow's sort, to its port and its address if it has them, that lost nothing.
    fn passed(&self, flow: &Flow, check: &CheckSummary) -> bool {
        let address = flow.to.as_ref().and_then(Place::address).map(|address| address.to_string());
        self.reads.collections().iter().flat_map(|collection| &collection.rows).any(|CitedRow { evidence, row }| {
            let is_of_the_flow = row.integer("port") == flow.port.map(i64::from)
                && address.as_deref().is_none_or(|it| row.text("destination") == Some(it));
            let is_whole = row.integer("sent").is_some_and(|sent| sent > 0 && row.integer("received") == Some(sent));
            *evidence == check.evidence
                && row.kind == "probe"
                && is_of_the_flow
                && is_whole
                && row.boolean("refused") != Some(true)
        })
    }

    /// A true row can be cited for a false cause, so only one that the playbooks reached too may be sure.
    pub(super) fn is_news_to_playbooks(state: &State, cause: &Cause) -> bool {
        let is_it = |known: &Cause| (&known.device, known.kind) == (&cause.device, cause.kind);
        state.work.round.first.as_ref().is_some_and(|first| !first.conclusion.causes.iter().any(is_it))
    }

    /// What the case concludes, now that a planner has: the playbooks' causes stay unless evidence displaces them.
    pub(super) fn joined_with_first(&self, state: &mut State, mut own: Conclusion) -> Conclusion {
        let Some(first) = state.work.round.first.clone() else { return own };
        let before = first.conclusion.clone();
        let is_of_theirs = |cause: &Cause| before.causes.iter().any(|it| it.device == cause.device);
        let is_narrowed = own.causes.iter().any(|cause| is_of_theirs(cause) && self.adds_evidence(state, cause));
        let standing = before.causes.iter().filter(|cause| !is_narrowed && !is_ruled_out(state, &first, cause));
        let standing = Vec::from_iter(standing.cloned());
        let is_untested = |theory: &super::stored::Theory| {
            let is_theirs = before.causes.iter().any(|it| theory.cause == Some((it.device.clone(), it.kind)));
            is_theirs && theory.hypothesis.status == HypothesisStatus::Open
        };
        // A cause that stands is no open question beside itself.
        if !is_narrowed {
            state.work.hypotheses.retain(|theory| !is_untested(theory));
        }
        if own.verdict == Verdict::Unresolved && before.verdict != Verdict::Unresolved {
            if state.planner == Planner::Model {
                state.planner = Planner::Playbooks;
            }
            state.work.round.remark = None;
            return before;
        }
        if own.verdict == Verdict::Unresolved {
            let symptom = if own.symptom.is_empty() { before.symptom } else { own.symptom };
            return Conclusion {
                symptom,
                examined: before.examined,
                next_step: own.next_step.or(before.next_step),
                ..own
            };
        }
        // Without evidence of its own, a planner may agree with a cause and not rename it.
        own.causes
            .retain(|cause| self.adds_evidence(state, cause) || !standing.iter().any(|it| it.device == cause.device));
        if let Some(rival) = standing.first() {
            for cause in own.causes.iter_mut().filter(|cause| cause.confidence > rival.confidence) {
                cause.confidence = rival.confidence;
                cause.caps.push(format!("the playbooks' cause on {} was not ruled out", rival.device));
            }
        }
        for cause in &mut own.causes {
            if let Some(known) = before.causes.iter().find(|it| (&it.device, it.kind) == (&cause.device, cause.kind)) {
                (cause.interface, cause.stage, cause.direction) =
                    (known.interface.clone(), known.stage, known.direction);
            }
        }
        own.causes.splice(0..0, standing);
        own.causes.sort_by_key(|cause| std::cmp::Reverse(cause.confidence));
        if own.causes.first().map(|it| &it.device) != before.causes.first().map(|it| &it.device) {
            state.work.round.affects.clear();
        }
        state.work.round.table = None;
        own
    }
}

/// By a finding that the playbooks did not have.
fn is_ruled_out(state: &State, first: &First, cause: &Cause) -> bool {
    let about_it =
        state.work.hypotheses.iter().filter(|theory| theory.cause == Some((cause.device.clone(), cause.kind)));
    let mut contradicted =
        about_it.map(|theory| &theory.hypothesis).filter(|it| it.status == HypothesisStatus::Contradicted);
    contradicted.any(|hypothesis| state.verified(&hypothesis.conflicting).any(|finding| !first.found(finding)))
}

impl State {
    /// The sentences of the playbooks may then repeat some.
    pub fn playbooks_read_configuration(&self) -> bool {
        self.work.round.first.is_some() && self.checks.iter().any(|check| check.configuration)
    }
}
