//! The planner that needs no model.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use linesman_core::report::{CaseStatus, Cause, Exchange, Hypothesis, HypothesisStatus, Joined};
use linesman_core::{Collection, Halt, Inventory, Operation, Verdict};
use linesman_playbooks::plain::Plain;
use linesman_playbooks::topology::Topology;
use linesman_playbooks::{Bench, Diagnosis, Freshness, Observation};

use crate::case::checks::Asking;
use crate::case::findings::Proposal;
use crate::case::state::{Conclusion, Theory};
use crate::case::{Case, lock};
use crate::verify::Extent;
use crate::{CaseError, Pace};

const ACTOR: &str = "playbooks";

pub(crate) async fn plan(case: &Case) -> Result<(), CaseError> {
    let (question, devices) = {
        let state = case.state();
        let goal = state.goal();
        // A follow-up such as "and now?" names nothing, and is about what the first question named.
        let is_follow_up = state.work.exchanges.iter().any(|exchange| matches!(exchange, Exchange::FollowUp { .. }));
        let question = if is_follow_up { format!("{goal}\n{}", state.question) } else { goal.to_owned() };
        let allowed = state.work.scope.iter().filter(|entry| entry.joined == Joined::Allowed);
        (question, state.devices.iter().cloned().chain(allowed.map(|entry| entry.device.clone())).collect::<Vec<_>>())
    };
    case.set_status(CaseStatus::Executing).await?;
    let bench = CaseBench { case, actor: ACTOR, inventory: case.inventory(), replayed: Some(Mutex::default()) };
    let diagnosis = match plain_question(case) {
        Some(plain) => {
            let (diagnosis, result) = plain.answer(&bench, &case.harness.playbooks).await;
            case.shared.archive.save_result(case.id, &result).await?;
            diagnosis
        }
        None => linesman_playbooks::diagnose_with(&bench, &question, &devices, &case.harness.playbooks).await,
    };
    case.set_status(CaseStatus::Verifying).await?;
    adopt(case, diagnosis);
    Ok(())
}

fn plain_question(case: &Case) -> Option<Plain> {
    let mut state = case.state();
    if state.work.round.plain.is_none() {
        state.work.round.plain = Plain::recognise(state.goal(), case.inventory());
    }
    state.work.round.plain.clone()
}

/// Verifies observations and records them. Returns their finding ids, in order.
pub(crate) fn record_all(case: &Case, observations: Vec<Observation>) -> Vec<String> {
    let record = |Observation { statement, claim }| {
        case.record(Proposal { statement, claim: Ok(claim), attribute: None, extent: Extent::default() }).finding.id
    };
    observations.into_iter().map(record).collect()
}

fn adopt(case: &Case, diagnosis: Diagnosis) {
    let Diagnosis { verdict, answer, observations, symptom, suspects, theories, gaps, examined, next_step } = diagnosis;
    let ids = record_all(case, observations);
    let named = |indexes: &[usize]| indexes.iter().filter_map(|&index| ids.get(index).cloned()).collect::<Vec<_>>();
    let causes = suspects.into_iter().map(|suspect| Cause {
        device: case.node_of(&suspect.node).to_owned(),
        kind: suspect.kind,
        confidence: suspect.confidence,
        summary: suspect.summary,
        findings: named(&suspect.support),
        caps: Vec::new(),
    });
    let mut conclusion = Conclusion {
        verdict,
        answer,
        causes: causes.collect(),
        symptom: named(&symptom),
        explanation: None,
        examined,
        next_step,
    };
    {
        let mut state = case.state();
        gaps.into_iter().for_each(|gap| state.add_gap(gap));
        for theory in theories {
            let verified =
                |indexes: &[usize]| state.verified(&named(indexes)).map(|f| f.id.clone()).collect::<Vec<_>>();
            let (supporting, conflicting) = (verified(&theory.supporting), verified(&theory.conflicting));
            let status = match theory.status {
                HypothesisStatus::Supported if supporting.is_empty() => HypothesisStatus::Open,
                HypothesisStatus::Contradicted if conflicting.is_empty() => HypothesisStatus::Open,
                status => status,
            };
            let known = state.hypotheses().position(|known| known.statement == theory.statement);
            let id = format!("H{}", known.unwrap_or(state.work.hypotheses.len()) + 1);
            let (statement, missing) = (theory.statement, theory.missing);
            let hypothesis = Hypothesis { id, statement, status, supporting, conflicting, missing, why: None };
            let rejected_at = state.latest_evidence().filter(|_| status == HypothesisStatus::Contradicted);
            let theory = Theory { hypothesis, cause: None, rejected_at };
            match known {
                Some(place) => state.work.hypotheses[place] = theory,
                None => state.work.hypotheses.push(theory),
            }
        }
        // One cause that fails the verifier does not take a sound one with it.
        let (sound, unsound): (Vec<_>, Vec<_>) =
            conclusion.causes.iter().cloned().partition(|cause| state.verified(&cause.findings).next().is_some());
        if verdict != Verdict::Fault {
            conclusion.causes.iter().for_each(|cause| state.leave_open(cause, &[]));
        } else if !sound.is_empty() {
            unsound.iter().for_each(|cause| state.leave_open(cause, &["a verified finding".to_owned()]));
            conclusion.causes = sound;
        }
    }
    // A sweep was given no symptom, so what it saw stands in for one.
    if conclusion.symptom.is_empty() {
        conclusion.symptom = match verdict {
            Verdict::Fault => conclusion.causes.iter().flat_map(|cause| cause.findings.clone()).collect(),
            Verdict::Healthy | Verdict::Answered => ids,
            Verdict::Unresolved => Vec::new(),
        };
    }
    match case.lacking_evidence(&conclusion) {
        lacking if lacking.is_empty() => case.accept(conclusion),
        lacking => case.overrule(conclusion, &lacking),
    }
}

/// The case, as playbooks and sweeps see it.
pub(crate) struct CaseBench<'a> {
    pub case: &'a Case,
    pub actor: &'a str,
    pub inventory: &'a Inventory,
    /// For a procedure that starts again from its top after a crash: how many of each operation's stored samples it
    /// has been handed. It gets them in their first order before any device is asked again.
    pub replayed: Option<Mutex<HashMap<String, usize>>>,
}

#[async_trait]
impl Bench for CaseBench<'_> {
    fn inventory(&self) -> &Inventory {
        self.inventory
    }

    fn topology(&self) -> Option<&Topology> {
        self.case.topology()
    }

    async fn has_rows(&self, device: &str, operation: &str) -> bool {
        crate::maps::gives_rows(&*self.case.network, device, operation).await
    }

    async fn collect(
        &self,
        device: &str,
        operation: &Operation,
        reason: &str,
        freshness: Freshness,
    ) -> Result<Arc<Collection>, Halt> {
        let device = &self.inventory.require(device)?.name;
        let fresh = freshness == Freshness::Resample;
        if let Some(replayed) = &self.replayed {
            let wanted = {
                let mut replayed = lock(replayed);
                let handed = replayed.entry(format!("{device} {operation}")).or_default();
                *handed = if fresh { *handed + 1 } else { (*handed).max(1) };
                *handed - 1
            };
            if let Some(stored) = self.case.samples_of(device, operation).into_iter().nth(wanted) {
                return Ok(self.case.with_replies(stored)?);
            }
        }
        Ok(self.case.collect(device, operation, Asking { actor: self.actor, reason, fresh }).await?.value)
    }

    async fn pause(&self, duration: Duration) {
        let pace = self.case.state().work.pace;
        if pace == Pace::Live {
            tokio::time::sleep(duration.min(self.case.time_left())).await;
        }
    }
}
