//! A case at work. Every planner acts through it, so all meet the same scope, budget and verifier.

pub(crate) mod archive;
pub(crate) mod budget;
pub(crate) mod checks;
pub(crate) mod conclusion;
mod failures;
pub(crate) mod findings;
pub(crate) mod first;
pub(crate) mod proposals;
mod queries;
pub(crate) mod reads;
pub(crate) mod rows;
pub(crate) mod scope;
pub(crate) mod state;
pub(crate) mod stored;
pub(crate) mod timeline;
pub(crate) mod today;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use jiff::Timestamp;
use linesman_core::report::CaseStatus;
use linesman_core::{CaseId, Inventory, Network, Probing, Redacted, Report, Request};
use linesman_playbooks::topology::Topology;
use linesman_store::{Entry, Header, RecordKind};
use tokio::time::Instant;

use self::reads::Reads;
use self::state::State;
use self::stored::Conclusion;
use crate::lock::lock;
use crate::shared::Shared;
use crate::{CaseError, Event, Harness, Progress, TraceEntry, report};

pub(crate) const HOST: &str = "host";

pub(crate) struct Case {
    pub id: CaseId,
    pub shared: Arc<Shared>,
    pub harness: Arc<Harness>,
    pub network: Arc<dyn Network>,
    /// Its inventory is only a part of the site's.
    pub is_confined: bool,
    state: Mutex<State>,
    /// Held while writing, so that an older revision never overwrites a newer one.
    saving: tokio::sync::Mutex<()>,
    reads: Reads,
    /// The nodes that are already counted against the budget.
    asked: Mutex<HashSet<String>>,
    topology: OnceLock<Option<Topology>>,
    /// Time since then is not yet in the usage.
    charged_to: Mutex<Instant>,
    progress: Option<Progress>,
}

impl Case {
    pub fn new(shared: Arc<Shared>, mut state: State, progress: Option<Progress>) -> Result<Self, CaseError> {
        let network = shared.network_within(&state.work.groups);
        state.recount_devices(network.inventory());
        Ok(Self {
            id: state.id,
            harness: shared.harness_named(state.work.harness.as_deref())?,
            network,
            is_confined: !state.work.groups.is_empty(),
            reads: Reads::new(shared.archive.collections(state.id)?, &state.checks),
            asked: Mutex::default(),
            shared,
            topology: OnceLock::new(),
            state: Mutex::new(state),
            saving: tokio::sync::Mutex::default(),
            charged_to: Mutex::new(Instant::now()),
            progress,
        })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn inventory(&self) -> &Inventory {
        self.network.inventory()
    }

    /// The site's map. A case does without one that it cannot read.
    pub fn topology(&self) -> Option<&Topology> {
        let load = || crate::maps::load(&self.shared.archive.0).inspect_err(|error| tracing::warn!("{error}"));
        let own_part = |map: Topology| match self.is_confined {
            true => map.only(|node| self.inventory().rows_of(node).next().is_some()),
            false => map,
        };
        self.topology.get_or_init(|| load().ok().flatten().map(own_part)).as_ref()
    }

    /// The box that an inventory row belongs to.
    pub fn node_of<'a>(&'a self, device: &'a str) -> &'a str {
        self.inventory().get(device).map_or(device, |device| device.node())
    }

    pub async fn save(&self) -> Result<(), CaseError> {
        let _turn = self.saving.lock().await;
        self.charge_time();
        let archive = &self.shared.archive;
        let saving = {
            let mut state = self.state();
            state.revision += 1;
            state.updated_at = Timestamp::now();
            archive.save(&state)
        };
        tokio::try_join!(async { Ok(saving.await?) }, self.shared.today.save(archive)).map(drop)
    }

    pub async fn trace(&self, actor: &str, event: Event) -> Result<(), CaseError> {
        let n = {
            let mut state = self.state();
            state.work.trace_length += 1;
            state.work.trace_length
        };
        let entry = TraceEntry { case: self.id, n, at: Timestamp::now(), actor: actor.to_owned(), event };
        self.shared.archive.add_trace(&entry).await?;
        self.shared.announce(&entry);
        if let Some(progress) = &self.progress {
            // Nobody need be listening.
            let _ = progress.send(entry);
        }
        Ok(())
    }

    /// Something that the host has to say in the report.
    pub async fn note(&self, text: String) -> Result<(), CaseError> {
        self.state().work.round.notes.push(text.clone());
        self.trace(HOST, Event::Note { text }).await
    }

    pub async fn set_status(&self, status: CaseStatus) -> Result<(), CaseError> {
        self.state().advance_to(status)?;
        tokio::try_join!(self.save(), self.trace(HOST, Event::Status { status })).map(drop)
    }

    pub fn request(&self, reason: &str) -> Request {
        let (requester, probing) = {
            let state = self.state();
            let requester = state.work.acting.clone().unwrap_or_else(|| state.requester.clone());
            (requester, Probing::Counted(state.work.round.probes.clone()))
        };
        Request {
            requester,
            reason: reason.to_owned(),
            case: Some(self.id),
            time_left: Some(self.time_left()),
            replies: None,
            reuse: None,
            probing,
            first_way_only: false,
        }
    }

    /// The report as things stand.
    pub fn report(&self) -> Result<Report, CaseError> {
        let checkpoint = self.shared.archive.0.checkpoint()?;
        Ok(report::assemble(&self.state(), self.inventory(), checkpoint))
    }

    /// After a planner's last turn: parks the case if it waits for the operator, and otherwise ends it.
    pub async fn settle(&self) -> Result<Report, CaseError> {
        if self.state().work.awaiting.is_none() {
            return self.finish(CaseStatus::Completed).await;
        }
        self.set_status(CaseStatus::AwaitingOperator).await?;
        self.report()
    }

    /// Puts a report into the log, and gives it a checkpoint that covers that record.
    async fn signed(&self, report: Report, kind: RecordKind, reason: &str) -> Result<Report, CaseError> {
        let (store, header) = (&self.shared.archive.0, Header::now(kind, HOST, &self.request(reason)));
        store.append_one(Entry::of_text(header, Redacted::composed(serde_json::to_string(&report)?))).await?;
        Ok(Report { checkpoint: store.checkpoint()?, ..report })
    }

    /// Ends the case, with a signed report.
    pub async fn finish(&self, status: CaseStatus) -> Result<Report, CaseError> {
        let stopped = self.state().work.round.stopped.clone();
        if let Some(why) = stopped {
            self.note(format!("Linesman stopped the planner: {why}.")).await?;
        }
        if status == CaseStatus::Cancelled && self.state().work.round.first.is_some() {
            self.note("The case was cancelled after the playbooks' report, whose verdict stands.".to_owned()).await?;
        }
        let refused = {
            let round = &mut self.state().work.round;
            round.refused.take().filter(|_| round.conclusion.is_none())
        };
        if let Some((proposed, lacking)) = refused {
            self.overrule(proposed, &lacking);
        }
        self.charge_time();
        if self.state().work.round.conclusion.is_none() {
            self.accept(Conclusion::unresolved());
        }
        self.state().work.awaiting = None;
        let report = self.signed(Report { status, ..self.report()? }, RecordKind::Report, "the case ended").await?;
        self.state().work.round.report = Some(Box::new(report.clone()));
        self.set_status(status).await?;
        Ok(report)
    }
}
