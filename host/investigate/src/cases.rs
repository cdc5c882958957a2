//! A site's cases: opening them, moving them on, and reading them.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, Weak};

use futures::FutureExt;
use jiff::Timestamp;
use linesman_core::change::Proposer;
use linesman_core::report::{CaseStatus, Exchange, Joined};
use linesman_core::text::{counted, did_you_mean};
use linesman_core::{CaseId, Digest, Network, Redact, Report};
use linesman_model::{Models, Role};
use linesman_site::Config;
use linesman_store::Store;
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::case::Case;
use crate::case::archive::Archive;
use crate::case::state::State;
use crate::case::stored::{Planner, Round, StoredCase, Work};
use crate::case::today::Today;
use crate::lock::lock;
use crate::shared::{Shared, Watchers};
use crate::understanding::{Understanding, symptom_of, window_in};
use crate::{
    Asker, BudgetUse, CaseError, CaseSummary, EarlierAnswer, Harness, NewCase, Progress, Reply, TraceEntry, planner,
    report, tools,
};

/// Nothing is ever cut from a question, so it must fit a small model's context.
const QUESTION_CHARS: usize = 8000;

/// What cases are run with.
pub struct Setup<'a> {
    pub config: &'a Config,
    pub store: Store,
    pub models: Models,
    /// Called once for each stretch of work on a case.
    pub network: Box<dyn Fn() -> Arc<dyn Network> + Send + Sync>,
    /// Takes the secrets out of what an operator typed.
    pub redact: Redact,
}

#[derive(Clone)]
pub struct Cases(pub(crate) Arc<Shared>, pub(crate) Arc<Mutex<HashMap<CaseId, Weak<Desk>>>>);

/// Exists while anyone works on a case or waits to. One works at a time.
#[derive(Default)]
pub(crate) struct Desk {
    pub turn: Arc<tokio::sync::Mutex<()>>,
    pub cancel: CancellationToken,
    /// The case, while its planner runs.
    pub at_work: Mutex<Weak<Case>>,
}

pub(crate) struct Turn {
    desk: Arc<Desk>,
    _held: OwnedMutexGuard<()>,
}

impl Cases {
    /// Cases that propose no changes.
    pub fn new(setup: Setup) -> Result<Self, CaseError> {
        Self::proposing(setup, None)
    }

    pub fn proposing(setup: Setup, proposer: Option<Arc<dyn Proposer>>) -> Result<Self, CaseError> {
        let Setup { config, store, models, network, redact } = setup;
        let settings = &config.investigation;
        if let Some(name) = settings.disabled_tools.iter().find(|name| tools::named(name).is_none()) {
            let hint = did_you_mean(name, tools::names());
            return Err(CaseError::Invalid(format!(
                "site.toml: investigation.disabled_tools: there is no tool {name:?}{hint}"
            )));
        }
        let harness = settings.harness.as_deref().map(Harness::load).transpose()?.unwrap_or_default();
        let (archive, mut settings) = (Archive(store), settings.clone());
        settings.disabled_tools.extend(proposer.is_none().then(|| tools::PROPOSE_CHANGE.to_owned()));
        Ok(Self(
            Arc::new(Shared {
                today: Arc::new(Today::load(&archive)?),
                archive,
                budgets: config.budgets.clone(),

                groups: config.groups.clone(),
                watchers: Watchers::default(),
                settings,
                proposer,
                playbooks_propose: config.changes.playbooks_propose,
                harness: Arc::new(harness),
                policy: Digest::of(serde_json::to_vec(&config.policy)?),
                models,
                network,
                redact,
            }),
            Arc::default(),
        ))
    }

    /// Makes the case durable. Nothing is sent until [`Self::run`] or [`Self::call`].
    pub async fn open(&self, new: NewCase, asker: impl Into<Asker>) -> Result<CaseId, CaseError> {
        let Asker { name: requester, groups, symptom, raised_at, pace } = asker.into();
        new.flow.check(&new.question).map_err(CaseError::Invalid)?;
        let mut question =
            if new.question.trim().is_empty() { String::new() } else { self.typed("question", &new.question)? };
        let inventory = self.0.network_within(&groups).inventory().clone();
        inventory.select(&new.devices)?;
        new.plain.iter().try_for_each(|plain| plain.check(&inventory)).map_err(CaseError::Invalid)?;
        let window =
            new.window.map(|window| window.checked(Timestamp::now())).transpose().map_err(CaseError::Invalid)?;
        let window = window.or_else(|| window_in(&question));
        let understanding = match (symptom, &new.plain) {
            (Some(symptom), _) => Understanding::given(symptom),
            (None, Some(_)) if !new.flow.is_empty() => {
                return Err(CaseError::Invalid("`plain` is a whole question; give no flow beside it".into()));
            }
            (None, Some(plain)) => Understanding::given(symptom_of(plain, &inventory)),
            (None, None) if new.flow.is_empty() => Understanding::of_words(&question, &new.devices, &inventory),
            (None, None) => {
                let understanding = Understanding::of_fields(&new.flow, &question, &new.devices, &inventory);
                let understanding = understanding.map_err(CaseError::Invalid)?;
                question = understanding.title(&question);
                understanding
            }
        };
        let is_given = understanding.is_given;
        let has = |role| !self.0.models.for_role(role).is_empty();
        let has_model = has(Role::Planner);
        // Also on a site with no model, which may have one by the next question.
        let assisted = new.planner.is_none() && new.plain.is_none();
        let planner = match new.planner {
            _ if new.plain.is_some() => Planner::Playbooks,
            None | Some(Planner::PlaybooksFallback) => Planner::Playbooks,
            Some(Planner::Model) if !has_model => {
                return Err(CaseError::Invalid("this site has no model; add a [model] section to site.toml".into()));
            }
            Some(planner) => planner,
        };
        let model_may_plan = planner == Planner::Model || (assisted && has_model);
        let delegate = new.delegate.unwrap_or(model_may_plan && self.0.settings.delegate);
        if delegate && ((planner == Planner::Playbooks && !model_may_plan) || !has(Role::Worker)) {
            return Err(CaseError::Invalid(
                "delegating needs a model to plan and one to work; see [model] in site.toml".into(),
            ));
        }
        let id = self.0.archive.next_id().await?;
        let harness = self.0.rollout()?.version_for(id).cloned();
        let stored = StoredCase {
            id,
            revision: 0,
            status: CaseStatus::Accepted,
            opened_at: Timestamp::now(),
            updated_at: Timestamp::now(),
            requester,
            question: question.clone(),
            devices: new.devices.clone(),
            planner,
            work: Work { harness, groups, delegate, assisted, pace, window, ..Work::default() },
        };
        let case = Case::new(self.0.clone(), stored.into(), None)?;
        let words = if is_given && new.plain.is_none() { "" } else { &new.question };
        case.state().work.round = Round { plain: new.plain, understanding, raised_at, ..Round::default() };
        case.state().work.propose = new.propose.unwrap_or(self.0.playbooks_propose);
        case.name_devices(&new.devices, words, Joined::Named).await?;
        case.name_symptom().await?;
        case.set_status(CaseStatus::Accepted).await?;
        Ok(case.id)
    }

    /// Starts or resumes a case, until it ends or waits for someone. Dropping the future pauses it.
    pub async fn run(&self, id: CaseId, progress: Option<Progress>) -> Result<Report, CaseError> {
        self.run_with(self.free_turn(id)?, id, progress).instrument(self.span(id)).await
    }

    /// Like [`Self::run`], after whoever is at work on the case now.
    pub(crate) async fn run_in_turn(&self, id: CaseId) -> Result<Report, CaseError> {
        let desk = self.desk(id);
        let turn = Turn { _held: desk.turn.clone().lock_owned().await, desk };
        self.run_with(turn, id, None).instrument(self.span(id)).await
    }

    async fn run_with(&self, turn: Turn, id: CaseId, progress: Option<Progress>) -> Result<Report, CaseError> {
        let state = self.0.archive.load(id)?;
        if state.status.is_finished() || state.work.awaiting.is_some() || state.planner == Planner::Outside {
            return self.report_of(state);
        }
        let case = Arc::new(Case::new(self.0.clone(), state, progress)?);
        *lock(&turn.desk.at_work) = Arc::downgrade(&case);
        let ended = tokio::select! {
            planned = AssertUnwindSafe(planner::plan(&case)).catch_unwind() => match planned {
                Ok(planned) => planned.map(|()| CaseStatus::Completed).map_err(|error| error.to_string()),
                Err(_) => Err("its planner crashed, which is a fault in Linesman".to_owned()),
            },
            () = turn.desk.cancel.cancelled() => Ok(CaseStatus::Cancelled),
        };
        let settled = match ended {
            Ok(CaseStatus::Completed) => case.settle().await,
            Ok(status) => case.finish(status).await,
            Err(why) => {
                case.state().work.round.notes.push(format!("The case could not go on: {why}."));
                case.finish(CaseStatus::Failed).await
            }
        };
        // Even a store that can no longer be written leaves the operator a report.
        settled.or_else(|error| {
            case.state().work.round.notes.push(format!("This report is not in the evidence log: {error}."));
            Ok(Report { status: CaseStatus::Failed, ..case.report()? })
        })
    }

    /// Answers the question that a case waits on. [`Self::run`] goes on from there.
    pub async fn answer(&self, id: CaseId, reply: Reply, by: &str) -> Result<(), CaseError> {
        let answer = self.typed("answer", &reply.text)?;
        let (_turn, case) = self.take(id)?;
        let Some(question) = case.state().work.awaiting.take() else {
            let why =
                format!("{id} is not waiting for an answer; `linesman case ask {id} QUESTION` asks a further question");
            return Err(CaseError::Conflict(why));
        };
        case.name_devices(&reply.devices, "", Joined::Allowed).await?;
        case.state().work.acting = Some(by.to_owned());
        case.state().work.exchanges.push(Exchange::Answer { question, answer });
        // The answer may have mended what made them fail.
        case.state().work.round.failures.clear();
        case.set_status(CaseStatus::Accepted).await
    }

    /// Gives a finished case a further question, with a new budget and a report of its own. [`Self::run`] answers it.
    pub async fn ask(&self, id: CaseId, reply: Reply, asker: impl Into<Asker>) -> Result<(), CaseError> {
        let Asker { name, symptom, raised_at, .. } = asker.into();
        let question = self.typed("question", &reply.text)?;
        let (_turn, case) = self.take(id)?;
        let Some(report) = case.state().work.round.report.take() else {
            return Err(CaseError::Conflict(format!("{id} has not ended; resume, answer or cancel it first")));
        };
        case.name_devices(&reply.devices, "", Joined::Allowed).await?;
        let (asked, mut earlier) = {
            let mut state = case.state();
            (state.questions(), std::mem::take(&mut state.work.round))
        };
        self.0.archive.keep_report(asked, &report).await?;
        let (understanding, plain) = match symptom {
            Some(symptom) => (Understanding::given(symptom), None),
            None => {
                case.name_devices(&[], &question, Joined::Named).await?;
                let named = if asked == 1 { case.state().devices.clone() } else { Vec::new() };
                let before = match earlier.understanding.symptom {
                    Some(_) => earlier.understanding,
                    None => Understanding::of_words(&report.question, &named, case.inventory()),
                };
                let now =
                    before.further((&report.question, &mut earlier.plain), &question, &reply.devices, case.inventory());
                let window = &mut case.state().work.window;
                *window = window_in(&question).or(window.filter(|_| now.continues.is_some()));
                (now, earlier.plain)
            }
        };
        {
            let mut state = case.state();
            let causes: String =
                report.causes.iter().map(|cause| format!(", {} on {}", cause.kind, cause.device)).collect();
            let after = format!("The verdict on {:?} was {}{causes}.", report.question, report.verdict.as_str());
            state.work.acting = Some(name);
            state.work.exchanges.push(Exchange::FollowUp { question, after });
            let (usage_before, after) = (state.work.usage, state.latest_evidence());
            state.work.round = Round { usage_before, after, understanding, plain, raised_at, ..Round::default() };
            state.work.hypotheses.clear();
            state.work.tested.clear();
            // A model may build on what was found. Playbooks read everything again.
            let has_model = !self.0.models.for_role(Role::Planner).is_empty();
            let has_symptom = state.work.round.understanding.symptom.is_some();
            let is_for_playbooks =
                if state.work.assisted { has_symptom || !has_model } else { state.planner == Planner::Playbooks };
            if is_for_playbooks {
                state.work.findings.clear();
            }
            if state.work.assisted {
                (state.planner, state.work.model) = (Planner::Playbooks, None);
            } else if state.planner == Planner::PlaybooksFallback {
                state.planner = Planner::Model;
            }
        }
        case.name_symptom().await?;
        case.set_status(CaseStatus::Accepted).await
    }

    /// Lets a case that has not ended ask more devices, also while it is at work.
    pub async fn widen(&self, id: CaseId, selectors: &[String]) -> Result<(), CaseError> {
        let desk = self.desk(id);
        let at_work = lock(&desk.at_work).upgrade();
        let (_turn, case) = match at_work {
            Some(case) => (None, case),
            None => self.take(id).map(|(turn, case)| (Some(turn), Arc::new(case)))?,
        };
        if case.state().status.is_finished() {
            return Err(CaseError::Conflict(format!("{id} has ended; ask it a further question, with the devices")));
        }
        case.name_devices(selectors, "", Joined::Allowed).await?;
        case.save().await
    }

    /// Stops whatever is in flight, and ends the case with a report. One that has ended stays as it is.
    pub async fn cancel(&self, id: CaseId) -> Result<Report, CaseError> {
        let desk = self.desk(id);
        desk.cancel.cancel();
        let _turn = desk.turn.lock().await;
        match self.0.archive.load(id)? {
            state if state.status.is_finished() => self.report_of(state),
            state => {
                Case::new(self.0.clone(), state, None)?.finish(CaseStatus::Cancelled).instrument(self.span(id)).await
            }
        }
    }

    /// The signed report of a case that has ended, or else what is known so far.
    pub fn report(&self, id: CaseId) -> Result<Report, CaseError> {
        let mut state = self.0.archive.load(id)?;
        state.status = self.status_of(&state);
        self.report_of(state)
    }

    /// The report on one of the case's questions, which are counted from one.
    pub fn report_on(&self, id: CaseId, question: usize) -> Result<Report, CaseError> {
        let asked = self.0.archive.load_bare(id)?.questions();
        if question == asked {
            return self.report(id);
        }
        if !(1..asked).contains(&question) {
            let has = counted(asked, "question");
            return Err(CaseError::Invalid(format!(
                "{id} has had {has}, counted from 1, so there is no question {question}"
            )));
        }
        let why = format!("that report is only in the evidence log: linesman evidence list --case {id}");
        self.0.archive.kept_report(id, question)?.map(|it| self.with_present_changes(it)).ok_or(CaseError::Missing(why))
    }

    /// The answer to the case's present question as data, if that is a plain question.
    pub fn result(&self, id: CaseId) -> Result<Option<serde_json::Value>, CaseError> {
        let round = self.0.archive.load_bare(id)?.stored.work.round;
        if round.plain.is_some() && round.conclusion.is_some() { self.0.archive.result(id) } else { Ok(None) }
    }

    pub fn budgets(&self) -> Vec<BudgetUse> {
        self.0.budgets_in_use()
    }

    pub fn summary(&self, id: CaseId) -> Result<CaseSummary, CaseError> {
        Ok(self.summary_of(&self.0.archive.load_bare(id)?))
    }

    /// Oldest first.
    pub fn list(&self) -> Result<Vec<CaseSummary>, CaseError> {
        Ok(self.0.archive.all()?.iter().map(|state| self.summary_of(state)).collect())
    }

    /// Newest first: at most `limit` of those before `before` that `is_wanted` picks.
    pub fn page(
        &self,
        mut before: Option<CaseId>,
        limit: usize,
        is_wanted: impl Fn(&CaseSummary) -> bool,
    ) -> Result<Vec<CaseSummary>, CaseError> {
        let mut found = Vec::new();
        while found.len() < limit {
            let states = self.0.archive.before(before, limit - found.len())?;
            let Some(last) = states.last() else { break };
            before = Some(last.id);
            found.extend(states.iter().map(|state| self.summary_of(state)).filter(&is_wanted));
        }
        Ok(found)
    }

    /// Those that someone works on now, or waits to.
    pub fn at_work(&self) -> Vec<CaseId> {
        lock(&self.1).iter().filter(|(_, desk)| desk.strong_count() > 0).map(|(id, _)| *id).collect()
    }

    pub fn trace(&self, id: CaseId) -> Result<Vec<TraceEntry>, CaseError> {
        self.0.archive.load_bare(id)?;
        self.0.archive.trace(id)
    }

    pub(crate) fn report_of(&self, mut state: State) -> Result<Report, CaseError> {
        let report = match state.work.round.report.take() {
            Some(signed) => *signed,
            None => {
                let network = (self.0.network)();
                state.recount_devices(network.inventory());
                report::assemble(&state, network.inventory(), self.0.archive.0.checkpoint()?)
            }
        };
        Ok(self.with_present_changes(report))
    }

    fn with_present_changes(&self, mut report: Report) -> Report {
        for change in &mut report.changes {
            let present = self.0.proposer.as_ref().and_then(|proposer| proposer.present(change.id));
            if let Some(present) = present.filter(|now| (now.status, &now.detail) != (change.status, &change.detail)) {
                *change = present;
            }
        }
        report
    }

    fn summary_of(&self, state: &State) -> CaseSummary {
        let kept = (1..state.questions()).filter_map(|number| self.0.archive.kept_report(state.id, number).ok()?);
        let earlier = kept.map(|Report { question, verdict, causes, .. }| EarlierAnswer { question, verdict, causes });
        CaseSummary {
            id: state.id,
            status: self.status_of(state),
            revision: state.revision,
            question: state.question.clone(),
            latest_question: (state.questions() > 1).then(|| state.goal().to_owned()),
            planner: state.planner,
            requester: state.requester.clone(),
            trace_id: state.trace_id(),
            scope: state.work.scope.iter().map(|entry| entry.device.clone()).collect(),
            groups: state.work.groups.clone(),
            opened_at: state.opened_at,
            updated_at: state.updated_at,
            verdict: state.work.round.report.as_ref().map(|report| report.verdict),
            causes: state.work.round.report.iter().flat_map(|report| report.causes.clone()).collect(),
            earlier: earlier.collect(),
            changes: state.work.round.changes.iter().map(|change| change.id).collect(),
        }
    }

    /// A case that was at work when its process died is stored as it then was.
    fn status_of(&self, state: &State) -> CaseStatus {
        let at_work = matches!(state.status, CaseStatus::Planning | CaseStatus::Executing | CaseStatus::Verifying);
        let attended = lock(&self.1).get(&state.id).is_some_and(|desk| desk.strong_count() > 0);
        if at_work && !attended && state.planner != Planner::Outside { CaseStatus::Paused } else { state.status }
    }

    pub(crate) fn typed(&self, what: &str, text: &str) -> Result<String, CaseError> {
        match text.trim().chars().count() {
            0 => Err(CaseError::Invalid(format!("the {what} is empty"))),
            length if length > QUESTION_CHARS => {
                Err(CaseError::Invalid(format!("the {what} has {length} characters; shorten it to {QUESTION_CHARS}")))
            }
            _ => Ok(self.0.redact.part(text.trim())),
        }
    }

    pub(crate) fn desk(&self, id: CaseId) -> Arc<Desk> {
        let mut desks = lock(&self.1);
        desks.retain(|_, desk| desk.strong_count() > 0);
        let desk = desks.get(&id).and_then(Weak::upgrade).unwrap_or_default();
        desks.insert(id, Arc::downgrade(&desk));
        desk
    }

    fn free_turn(&self, id: CaseId) -> Result<Turn, CaseError> {
        let desk = self.desk(id);
        let busy = |_| CaseError::Conflict(format!("{id} is at work now; wait for it, or `linesman case cancel {id}`"));
        Ok(Turn { _held: desk.turn.clone().try_lock_owned().map_err(busy)?, desk })
    }

    pub(crate) fn take(&self, id: CaseId) -> Result<(Turn, Case), CaseError> {
        let turn = self.free_turn(id)?;
        Ok((turn, Case::new(self.0.clone(), self.0.archive.load(id)?, None)?))
    }
}
