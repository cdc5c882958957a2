//! The planner that needs no model.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use linesman_core::report::{CaseStatus, Cause, Gap, Hypothesis, HypothesisStatus};
use linesman_core::symptom::Symptom;
use linesman_core::{Collection, Confidence, FaultKind, Halt, Inventory, Operation, Query, Topic, Verdict, Window};
use linesman_playbooks::plain::Plain;
use linesman_playbooks::topology::Topology;
use linesman_playbooks::{Bench, Declined, Diagnosis, Followed, Freshness, Observation, diagnose_symptom, understand};

use crate::case::Case;
use crate::case::checks::Asking;
use crate::case::findings::Proposal;
use crate::case::proposals::Wish;
use crate::case::stored::{Conclusion, Theory};
use crate::lock::lock;
use crate::understanding::plain_in;
use crate::{CaseError, Pace};

/// A question for facts that is longer may ask for more than a table gives.
const PLAIN_WORDS: usize = 12;

const ACTOR: &str = "playbooks";

pub(crate) async fn plan(case: &Case) -> Result<(), CaseError> {
    case.set_status(CaseStatus::Executing).await?;
    let bench = CaseBench { case, actor: ACTOR, inventory: case.inventory(), replayed: Some(Mutex::default()) };
    let diagnosis = match plain_question(case) {
        Some(plain) => {
            let (mut diagnosis, result) = plain.answer(&bench, &case.harness.playbooks).await;
            if diagnosis.table.is_some() {
                keep_quotable(case, &mut diagnosis);
            }
            case.shared.archive.save_result(case.id, &result).await?;
            diagnosis
        }
        None => match symptom(case) {
            Ok(symptom) => diagnose_symptom(&bench, &symptom, &words(case), &case.harness.playbooks).await,
            Err(declined) => {
                decline(case, declined);
                return Ok(());
            }
        },
    };
    case.set_status(CaseStatus::Verifying).await?;
    let fixes = diagnosis.suspects.iter().filter_map(|it| Some((it.node.clone(), it.kind, it.fix.clone()?))).collect();
    adopt(case, diagnosis);
    propose_fixes(case, fixes).await
}

/// A table's rows cite their records themselves. Of the quotes offered for a row, the first that verifies is its finding.
fn keep_quotable(case: &Case, diagnosis: &mut Diagnosis) {
    let mut quoted = std::collections::HashSet::new();
    diagnosis.observations.retain(|it| {
        !quoted.contains(&it.statement) && case.would_verify(it.clone().into()) && quoted.insert(it.statement.clone())
    });
    diagnosis.symptom = (0..diagnosis.observations.len()).collect();
}

/// Only for a cause that the verifier passed, and that is sure or has no rival.
async fn propose_fixes(case: &Case, fixes: Vec<(String, FaultKind, Operation)>) -> Result<(), CaseError> {
    let conclusion = {
        let work = &case.state().work;
        work.round.conclusion.clone().filter(|_| work.propose)
    };
    let Some(Conclusion { mut causes, symptom, .. }) = conclusion else { return Ok(()) };
    causes.retain(|cause| cause.confidence > Confidence::Low);
    let is_alone = causes.len() == 1;
    causes.retain(|cause| is_alone || cause.confidence == Confidence::High);
    for cause in causes {
        let fix = fixes.iter().find(|(node, kind, _)| case.node_of(node) == cause.device && *kind == cause.kind);
        let Some((.., operation)) = fix.cloned() else { continue };
        let Some(device) = case.row_for_change(&cause.device, &operation).await else { continue };
        // With two faults, mending one leaves the symptom.
        let symptom = if is_alone { symptom.clone() } else { Vec::new() };
        let (reason, support) = (cause.summary, cause.findings);
        match case.propose(Wish { device, operation, reason, support, symptom, checks: Vec::new(), save: false }).await
        {
            Ok(_) => {}
            Err(CaseError::Invalid(why)) => {
                case.note(format!("No fix was proposed for {}: {why}.", cause.device)).await?
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn plain_question(case: &Case) -> Option<Plain> {
    let mut state = case.state();
    if state.work.round.plain.is_none() && !state.work.round.understanding.is_given {
        state.work.round.plain = plain_in(state.goal(), case.inventory());
        // The devices that came with a first question are those that it is about, unless it names its own.
        let named = if state.questions() == 1 { state.devices.clone() } else { Vec::new() };
        if let Some(Plain::Collect { devices, .. }) = &mut state.work.round.plain
            && *devices == ["*"]
            && !named.is_empty()
        {
            *devices = named;
        }
    }
    state.work.round.plain.clone()
}

/// Why the playbooks cannot take up the question, if so.
pub(crate) fn declined(case: &Case) -> Option<String> {
    plain_question(case).is_none().then(|| symptom(case).err()).flatten().map(|declined| declined.why)
}

/// The stored symptom. A question without one is read again, which gives the reason.
fn symptom(case: &Case) -> Result<Symptom, Declined> {
    let mut state = case.state();
    let named = if state.questions() == 1 { &state.devices[..] } else { &[] };
    let symptom = match &state.work.round.understanding.symptom {
        Some(symptom) => symptom.clone(),
        None => understand(state.goal(), named, case.inventory())?,
    };
    Ok(state.work.round.understanding.symptom.insert(symptom).clone())
}

/// What runbooks and past cases are searched for.
fn words(case: &Case) -> String {
    let state = case.state();
    state.work.round.understanding.continues.clone().unwrap_or_else(|| state.goal().to_owned())
}

fn decline(case: &Case, Declined { why, instead }: Declined) {
    let next_step =
        (!instead.is_empty()).then(|| format!("The nearest that can be answered: {}", instead.join("; or ")));
    {
        let mut state = case.state();
        state.add_gap(Gap { summary: why, ..Gap::default() });
        state.work.round.notes.push("Playbooks cannot answer this question, and sent nothing for it.".to_owned());
    }
    case.accept(Conclusion { next_step, ..Conclusion::unresolved() });
}

fn adopt(case: &Case, diagnosis: Diagnosis) {
    let Diagnosis {
        verdict,
        answer,
        observations,
        symptom,
        suspects,
        theories,
        gaps,
        examined,
        next_step,
        table,
        affects,
    } = diagnosis;
    case.state().work.round.affects = affects;
    case.state().work.round.table = table;
    let ids = case.record_all(observations);
    let named = |indexes: &[usize]| indexes.iter().filter_map(|&index| ids.get(index).cloned()).collect::<Vec<_>>();
    let causes = suspects.into_iter().map(|suspect| Cause {
        device: case.node_of(&suspect.node).to_owned(),
        kind: suspect.kind,
        confidence: suspect.confidence,
        summary: suspect.summary,
        findings: named(&suspect.support),
        caps: Vec::new(),
        interface: suspect.interface,
        stage: suspect.stage,
        direction: suspect.direction,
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
    // Nothing shows that a model's reading left nothing out.
    if verdict == Verdict::Healthy && case.state().work.round.understanding.read_by.is_some() {
        let note = "Nothing is wrong with what the model took the question to mean, but it may have left a part out.";
        case.state().work.round.notes.push(note.to_owned());
        conclusion.verdict = Verdict::Unresolved;
        conclusion.next_step =
            Some(format!("If it was understood rightly, confirm that: linesman case ask {} 'and now?'", case.id));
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

    fn window(&self) -> Option<Window> {
        self.case.window()
    }

    fn has_source(&self, topic: Topic, node: Option<&str>) -> bool {
        self.case.has_source(topic, node)
    }

    async fn query(&self, query: Query, reason: &str) -> Result<Arc<Collection>, Halt> {
        if let Some(node) = query.device.as_deref().filter(|node| self.inventory.rows_of(node).next().is_none()) {
            self.inventory.require(node)?;
        }
        let mut answers = self.case.query(query, Asking { actor: self.actor, reason, fresh: false }).await?;
        answers.pop().ok_or_else(|| Halt::Stopped("no source was asked".into()))
    }

    fn contrast(&self, attribute: &str, observations: [&Observation; 2]) {
        for observation in observations {
            self.case.record(Proposal { attribute: Some(attribute.to_owned()), ..observation.clone().into() });
        }
    }

    /// The picture shows the first path that fails, or else the first.
    fn followed(&self, path: Followed) {
        let kept = &mut self.case.state().work.round.path;
        if !path.legs.is_empty() && kept.as_ref().is_none_or(|kept| path.failing && !kept.failing) {
            *kept = Some(path);
        }
    }

    async fn pause(&self, duration: Duration) {
        let pace = self.case.state().work.pace;
        if pace == Pace::Live {
            tokio::time::sleep(duration.min(self.case.time_left())).await;
        }
    }
}

/// Whether the playbooks' verdict leaves nothing for a model to add.
pub(crate) fn is_settled(case: &Case) -> bool {
    let state = case.state();
    let Some(conclusion) = &state.work.round.conclusion else { return false };
    match conclusion.verdict {
        Verdict::Fault => conclusion.causes.iter().any(|cause| cause.confidence == Confidence::High),
        Verdict::Healthy => true,
        Verdict::Answered => {
            state.work.round.understanding.is_given || state.goal().split_whitespace().count() <= PLAIN_WORDS
        }
        Verdict::Unresolved => false,
    }
}
