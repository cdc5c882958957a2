//! A site's changes: proposing them and reading them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use futures::future::BoxFuture;
use jiff::Timestamp;
use linesman_access::Access;
use linesman_core::change::{ChangeStatus, Kind, Proposal, ProposedChange, Proposer};
use linesman_core::{ChangeId, Redact, Request};
use linesman_site::Site;
use linesman_store::Store;

use crate::archive::{Archive, Event};
use crate::change::FORMAT;
use crate::survey::{Obstacle, Survey};
use crate::{Change, ChangeError, Foresight, planning};

const REASON_CHARS: usize = 2000;
const MOST_CHECKS: usize = 10;
const MOST_EVIDENCE: usize = 50;

pub struct Setup {
    pub site: Arc<Site>,
    pub store: Store,
    pub access: Access,
    /// Takes the secrets out of what a person typed.
    pub redact: Redact,
    pub foresight: Box<dyn Foresight>,
    /// Is told of each change that comes to wait for an approver, and of how each attempt to apply one ends.
    pub announce: Box<dyn Fn(Change) -> BoxFuture<'static, ()> + Send + Sync>,
}

#[derive(Clone)]
pub struct Changes(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub site: Arc<Site>,
    pub archive: Archive,
    pub access: Access,
    redact: Redact,
    pub foresight: Box<dyn Foresight>,
    pub announce: Box<dyn Fn(Change) -> BoxFuture<'static, ()> + Send + Sync>,
    /// Held from loading a change that nobody is applying to saving it.
    pub desk: tokio::sync::Mutex<()>,
    /// Held while planning, so that two requests for the same thing make one change.
    planning: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    /// The change that is at work on each node.
    at_work: Mutex<HashMap<String, ChangeId>>,
}

impl Changes {
    pub fn new(Setup { site, store, access, redact, foresight, announce }: Setup) -> Self {
        let (desk, planning, at_work) = Default::default();
        Self(Arc::new(Shared {
            site,
            archive: Archive(store),
            access,
            redact,
            foresight,
            announce,
            desk,
            planning,
            at_work,
        }))
    }

    /// Reads the device, and sends no write. A proposal that cannot be planned is kept too, with the reason.
    pub async fn propose(&self, proposal: Proposal, request: &Request) -> Result<Change, ChangeError> {
        self.plan_anew(self.checked(proposal)?, request, Vec::new()).await
    }

    /// Makes a new change of an old one's proposal, from the device as it is now.
    pub async fn replan(&self, id: ChangeId, by: &str) -> Result<Change, ChangeError> {
        let Change { proposal, proposer, mut earlier_proposers, case, .. } = self.0.archive.load(id)?;
        earlier_proposers.push(proposer);
        let request = Request { requester: by.to_owned(), case, ..Request::default() };
        self.plan_anew(self.checked(proposal)?, &request, earlier_proposers).await
    }

    pub fn get(&self, id: ChangeId) -> Result<Change, ChangeError> {
        Ok(self.as_it_stands(self.0.archive.load(id)?))
    }

    /// Oldest first.
    pub fn list(&self) -> Result<Vec<Change>, ChangeError> {
        Ok(self.0.archive.all()?.into_iter().map(|change| self.as_it_stands(change)).collect())
    }

    /// Approvals run out, policies change and processes die with nothing being stored.
    fn as_it_stands(&self, mut change: Change) -> Change {
        if change.status == ChangeStatus::Applying && !self.at_work().values().any(|id| *id == change.id) {
            let id = change.id;
            change.set(
                ChangeStatus::Unknown,
                format!("It was interrupted. `linesman change recover {id}` reads the device."),
            );
        }
        self.review(&mut change);
        change
    }

    pub(crate) fn at_work(&self) -> MutexGuard<'_, HashMap<String, ChangeId>> {
        self.0.at_work.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn typed_reason(&self, reason: &str) -> Result<String, ChangeError> {
        match reason.trim().chars().count() {
            0 => Err(ChangeError::Invalid("the reason is empty; say why, for whoever reads this later".into())),
            1..=REASON_CHARS => Ok(self.0.redact.part(reason.trim())),
            _ => Err(ChangeError::Invalid(format!("the reason may have {REASON_CHARS} characters at most"))),
        }
    }

    fn checked(&self, mut proposal: Proposal) -> Result<Proposal, ChangeError> {
        let inventory = &self.0.site.inventory;
        proposal.operation = Kind::asked(&proposal.operation).map_err(ChangeError::Invalid)?.1;
        proposal.device = inventory.require(&proposal.device)?.name.clone();
        proposal.reason = self.typed_reason(&proposal.reason)?;
        if proposal.symptom.len() + proposal.checks.len() > MOST_CHECKS || proposal.evidence.len() > MOST_EVIDENCE {
            let why =
                format!("a proposal may have {MOST_CHECKS} checks and {MOST_EVIDENCE} pieces of evidence at most");
            return Err(ChangeError::Invalid(why));
        }
        for check in proposal.symptom.iter_mut().chain(&mut proposal.checks) {
            check.device = inventory.require(&check.device)?.name.clone();
        }
        for id in &proposal.evidence {
            self.0.archive.0.get(*id).map_err(|error| ChangeError::Invalid(error.to_string()))?;
        }
        Ok(proposal)
    }

    async fn plan_anew(
        &self,
        proposal: Proposal,
        request: &Request,
        earlier: Vec<String>,
    ) -> Result<Change, ChangeError> {
        let turn = {
            let mut turns = self.0.planning.lock().unwrap_or_else(PoisonError::into_inner);
            turns.entry(proposal.device.clone()).or_default().clone()
        };
        let _turn = turn.lock().await;
        if let Some(same) = self.duplicate_of(&proposal, request).await? {
            return Ok(same);
        }
        let (id, by) = (self.0.archive.next_id().await?, &request.requester);
        let mut change = Change {
            format: FORMAT,
            id,
            status: ChangeStatus::Proposed,
            detail: String::new(),
            proposal,
            proposer: by.clone(),
            earlier_proposers: earlier,
            proposed_at: Timestamp::now(),
            case: request.case,
            plan: None,
            digest: None,
            decision: None,
            approvals: Vec::new(),
            progress: None,
            locks_device: false,
            history: Vec::new(),
            prediction: None,
            assertions: Vec::new(),
        };
        let mut survey =
            Survey::new(self.0.access.reader(), Request { time_left: request.time_left, ..change.request(by) });
        match planning::plan(&mut survey, &self.0.site, id, &change.proposal).await {
            Ok(plan) => (change.digest, change.plan) = (Some(plan.digest()), Some(plan)),
            Err(Obstacle::Unread(why) | Obstacle::Impossible(why)) => {
                change.set(ChangeStatus::Unplanned, format!("No plan could be made: {}.", why.trim_end_matches('.')));
            }
            Err(Obstacle::Halt(halt)) => return Err(halt.into()),
        }
        self.review(&mut change);
        if change.status.is_open() {
            change.prediction = Some(self.predict(&change, request).await?);
        }
        // The record is about one device, so it names no other.
        let predicted = change.prediction.as_ref().map(|it| (it.in_brief(), it.broken_assertions()));
        let document = serde_json::json!({
            "proposal": change.proposal, "plan": change.plan, "decision": change.decision, "predicted": predicted,
        });
        let event = Event { by, text: format!("Proposed. {}", change.detail), evidence: survey.evidence, document };
        self.0.archive.save(&mut change, event).await?;
        if change.status.is_open() {
            (self.0.announce)(change.clone()).await;
        }
        Ok(change)
    }

    /// The open change that asks for the same, if the device still gives the same plan for it.
    async fn duplicate_of(&self, proposal: &Proposal, request: &Request) -> Result<Option<Change>, ChangeError> {
        let essence = |it: &Proposal| Proposal { reason: String::new(), evidence: Vec::new(), ..it.clone() };
        let is_same = |change: &Change| {
            let (earlier, mut now) = (essence(&change.proposal), essence(proposal));
            // A further question of a case may meet the same fault by other probes.
            if request.case.is_some() && change.case == request.case {
                now.symptom.clone_from(&earlier.symptom);
            }
            change.status.is_open() && earlier == now
        };
        let Some(same) = self.list()?.into_iter().rfind(is_same) else { return Ok(None) };
        let mut survey = Survey::new(self.0.access.reader(), same.request(&request.requester));
        let plan = planning::plan(&mut survey, &self.0.site, same.id, proposal).await;
        if plan.ok() != same.plan {
            return Ok(None);
        }
        // Its approvers have not acknowledged an assertion that is new since.
        let now = self.predict(&same, request).await?;
        Ok((same.prediction.clone().unwrap_or_default().broken_assertions() == now.broken_assertions()).then_some(same))
    }
}

#[async_trait]
impl Proposer for Changes {
    async fn offers(&self, device: &str, operation: &str) -> bool {
        let (inventory, reader) = (&self.0.site.inventory, self.0.access.reader());
        let Some(device) = inventory.get(device) else { return false };
        let mut able = Vec::new();
        for row in inventory.rows_of(device.node()) {
            if let Ok(platform) = reader.plugin_of(row).await
                && platform.changes().is_ok_and(|rules| rules.operations.contains_key(operation))
            {
                let is_kernel =
                    platform.description().parsed_operations.iter().any(|it| it == planning::kernel::ROUTES);
                able.push((&row.name, is_kernel));
            }
        }
        // A change in the kernel would leave the node's configuration saying otherwise.
        let has_configuration = able.iter().any(|(_, is_kernel)| !is_kernel);
        able.contains(&(&device.name, !has_configuration))
    }

    fn present(&self, id: ChangeId) -> Option<ProposedChange> {
        let change = self.get(id).ok()?;
        Some(ProposedChange { moved_at: change.history.last().map(|step| step.at), ..change.proposed() })
    }

    async fn propose(&self, proposal: Proposal, request: &Request) -> Result<ProposedChange, String> {
        Changes::propose(self, proposal, request).await.map(|change| change.proposed()).map_err(|it| it.to_string())
    }
}
