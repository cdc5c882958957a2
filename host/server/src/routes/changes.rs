//! Changes: proposing, approving and applying them.

use axum::Json;
use axum::extract::{Path, Query, State};
use linesman_change::{Change, ChangeError};
use linesman_core::ChangeId;
use linesman_core::assertion::{About, Standing};
use linesman_core::change::Proposal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Page, Paging, Route, Site};
use crate::Permission::{self, Operate, Propose, Read};
use crate::{Caller, Owner, Problem};

pub const CHANGES: &str = "/changes";

/// The path of a change, or of an action on it.
pub fn path(id: ChangeId, action: &str) -> String {
    format!("{CHANGES}/{id}/{action}").trim_end_matches('/').to_owned()
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approve {
    /// Of the plan that the approver was shown.
    pub digest: Option<String>,
    /// The names of the assertions that the change is predicted to break. It is not approved without them.
    #[serde(default)]
    pub acknowledge: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reason {
    pub reason: String,
}

pub(super) fn routes() -> Vec<Route> {
    let of_one = [
        Route::post(CHANGES, Propose, "Plan a change. It sends no write", propose).takes::<Proposal>(),
        Route::get("/changes/{id}", Read, "One change", show),
        Route::post("/changes/{id}/replan", Propose, "Plan it anew", replan),
        Route::post("/changes/{id}/approve", Permission::Approve, "Approve its plan", approve).takes::<Approve>(),
        Route::post("/changes/{id}/deny", Permission::Approve, "Deny it", deny).takes::<Reason>(),
        Route::post("/changes/{id}/unlock", Permission::Approve, "Unlock its device", unlock).takes::<Reason>(),
        Route::post("/changes/{id}/apply", Operate, "Apply it, and answer with the outcome", apply),
        Route::post("/changes/{id}/recover", Operate, "Learn what became of it", recover),
    ];
    let list = Route::get(CHANGES, Read, "List changes, newest first", list).pages::<Change>();
    of_one.map(Route::answers::<Change>).into_iter().chain([list]).map(Route::within_groups).collect()
}

fn devices_of(proposal: &Proposal) -> impl Iterator<Item = &String> {
    proposal.symptom.iter().chain(&proposal.checks).map(|check| &check.device).chain([&proposal.device])
}

pub(super) fn is_visible(owner: &Owner, caller: &Caller, change: &Change) -> bool {
    devices_of(&change.proposal).all(|device| caller.sees(&owner.site, device))
}

fn visible(owner: &Owner, caller: &Caller, id: ChangeId) -> Result<Change, Problem> {
    Ok(Some(owner.changes.get(id)?)
        .filter(|change| is_visible(owner, caller, change))
        .ok_or(ChangeError::Unknown(id))?)
}

/// Flows and assertions name devices of the whole site. Someone who sees a part learns only what must be acknowledged.
pub(super) fn as_seen(caller: &Caller, mut change: Change) -> Change {
    if !caller.has_whole_site() {
        change.assertions.clear();
        change.prediction.iter_mut().for_each(|prediction| {
            prediction.notes =
                vec![prediction.in_brief(), "The details are for those who see the whole site.".to_owned()];
            prediction.effects.retain(|it| it.about == About::Assertion && it.after == Standing::Fail);
            prediction.effects.iter_mut().for_each(|it| (it.summary, it.evidence) = Default::default());
        });
    }
    change
}

async fn list(State(owner): Site, caller: Caller, Query(paging): Query<Paging>) -> Answer<Page<Change>> {
    let before: Option<ChangeId> = paging.cursor()?;
    let is_wanted =
        |change: &Change| before.is_none_or(|before| change.id < before) && is_visible(&owner, &caller, change);
    Ok(paging
        .page(owner.changes.list()?.into_iter().rev().filter(is_wanted).map(|it| as_seen(&caller, it)), |change| {
            change.id
        }))
}

async fn show(State(owner): Site, caller: Caller, Path(id): Path<ChangeId>) -> Answer<Change> {
    Ok(Json(as_seen(&caller, visible(&owner, &caller, id)?)))
}

async fn propose(State(owner): Site, caller: Caller, Json(proposal): Json<Proposal>) -> Answer<Change> {
    let inventory = caller.inventory(&owner.site);
    devices_of(&proposal).try_for_each(|device| inventory.require(device).map(drop))?;
    owner.read_secrets().await;
    Ok(Json(as_seen(&caller, owner.changes.propose(proposal, &caller.request("propose a change")).await?)))
}

async fn replan(State(owner): Site, caller: Caller, Path(id): Path<ChangeId>) -> Answer<Change> {
    Ok(Json(as_seen(&caller, owner.changes.replan(visible(&owner, &caller, id)?.id, &caller.name).await?)))
}

async fn approve(
    State(owner): Site,
    caller: Caller,
    Path(id): Path<ChangeId>,
    Json(shown): Json<Approve>,
) -> Answer<Change> {
    Ok(Json(as_seen(
        &caller,
        owner
            .changes
            .approve(
                visible(&owner, &caller, id)?.id,
                (&caller.name, caller.directory_id.as_deref()),
                shown.digest.as_deref(),
                &shown.acknowledge,
            )
            .await?,
    )))
}

async fn deny(
    State(owner): Site,
    caller: Caller,
    Path(id): Path<ChangeId>,
    Json(Reason { reason }): Json<Reason>,
) -> Answer<Change> {
    Ok(Json(as_seen(&caller, owner.changes.deny(visible(&owner, &caller, id)?.id, &caller.name, &reason).await?)))
}

async fn unlock(
    State(owner): Site,
    caller: Caller,
    Path(id): Path<ChangeId>,
    Json(Reason { reason }): Json<Reason>,
) -> Answer<Change> {
    Ok(Json(as_seen(&caller, owner.changes.unlock(visible(&owner, &caller, id)?.id, &caller.name, &reason).await?)))
}

/// It has a task of its own, so that a caller who leaves does not leave a change half made.
async fn apply(State(owner): Site, caller: Caller, Path(id): Path<ChangeId>) -> Answer<Change> {
    let (changes, id) = (owner.changes.clone(), visible(&owner, &caller, id)?.id);
    if owner.changing.is_closed() {
        return Err(Problem::conflict(format!("{id} was not applied: the service is stopping or reloading")));
    }
    let by = caller.name.clone();
    Ok(Json(as_seen(&caller, owner.changing.spawn(async move { changes.apply(id, &by).await }).await??)))
}

async fn recover(State(owner): Site, caller: Caller, Path(id): Path<ChangeId>) -> Answer<Change> {
    let (changes, id) = (owner.changes.clone(), visible(&owner, &caller, id)?.id);
    let by = caller.name.clone();
    Ok(Json(as_seen(&caller, owner.changing.spawn(async move { changes.recover(id, &by).await }).await??)))
}

impl From<ChangeError> for Problem {
    fn from(error: ChangeError) -> Self {
        match error {
            ChangeError::Unknown(_) => Self::not_found(error),
            ChangeError::Invalid(_) => Self::bad_request(error),
            ChangeError::Forbidden(_) => Self::forbidden(error),
            ChangeError::Conflict(_) => Self::conflict(error),
            ChangeError::Unreadable(_) => Self::internal(error),
            ChangeError::Halt(halt) => halt.into(),
            ChangeError::Store(error) => error.into(),
        }
    }
}
