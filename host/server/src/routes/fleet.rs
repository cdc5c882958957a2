//! A hub's sites, their reports and the requests to them.

use std::path::PathBuf;

use axum::Json;
use axum::extract::{Path, Query, State};
use linesman_core::{CaseId, EvidenceId};
use linesman_fleet::hub::{CaseRow, FleetReport, FleetRequest, Hub, NewRequest, SiteStatus};
use linesman_fleet::link::{Link, LinkStatus};
use linesman_fleet::{Call, Connection, FleetError, Invitation};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Items, Page, Paging, Route, Site};
use crate::Permission::{Administer, Operate, Read};
use crate::client::segment;
use crate::{Caller, Owner, Problem};

pub const FLEET: &str = "/fleet";
pub const SITES: &str = "/fleet/sites";
pub const CASES: &str = "/fleet/cases";
pub const REQUESTS: &str = "/fleet/requests";
pub const SERVERS: &str = "/fleet/servers";

pub fn site_path(name: &str) -> String {
    format!("{SITES}/{}", segment(name))
}

pub fn request_path(id: &str) -> String {
    format!("{REQUESTS}/{}", segment(id))
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FleetStatus {
    pub hub: Option<Connection>,
    pub link: Option<LinkStatus>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Enrolment {
    pub names: Vec<String>,
    #[serde(default)]
    pub replace: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Acceptance {
    pub reason: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ServerFolders {
    pub folders: Vec<PathBuf>,
    pub seats: usize,
}

#[derive(Deserialize, JsonSchema)]
struct OfSite {
    site: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Which {
    /// The record of one of the case's reports. Absent: the latest.
    evidence: Option<EvidenceId>,
}

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::get(FLEET, Read, "This box's connection to its fleet", status).answers::<FleetStatus>(),
        Route::get(SITES, Read, "List the hub's sites", sites).pages::<SiteStatus>(),
        Route::post(SITES, Administer, "Enrol sites", enrol)
            .with_a_secret()
            .takes::<Enrolment>()
            .answers::<Items<Invitation>>(),
        Route::get("/fleet/sites/{name}", Read, "One site", site).answers::<SiteStatus>(),
        Route::delete("/fleet/sites/{name}", Administer, "Stop hearing it", remove).answers::<SiteStatus>(),
        Route::post("/fleet/sites/{name}/accept", Administer, "End its alarm", accept)
            .takes::<Acceptance>()
            .answers::<SiteStatus>(),
        Route::get("/fleet/sites/{name}/cases/{id}", Read, "One of its reports", report)
            .query::<Which>()
            .answers::<FleetReport>(),
        Route::get(CASES, Read, "List the sites' reports, newest first", cases).query::<OfSite>().pages::<CaseRow>(),
        Route::post(REQUESTS, Operate, "Send sites a request", request).takes::<NewRequest>().answers::<FleetRequest>(),
        Route::get("/fleet/requests/{id}", Read, "What they have answered", replies).answers::<FleetRequest>(),
        Route::post(SERVERS, Administer, "Write the NATS servers' folders", servers).answers::<ServerFolders>(),
    ]
}

fn hub(owner: &Owner) -> Result<&Hub, Problem> {
    owner
        .fleet()?
        .hub
        .as_deref()
        .ok_or_else(|| Problem::bad_request("this site is not a hub; `linesman fleet init` makes it one"))
}

async fn status(State(owner): Site) -> Answer<FleetStatus> {
    Ok(Json(FleetStatus {
        hub: owner.fleet()?.hub.as_deref().map(Hub::connection),
        link: owner.fleet()?.link.as_ref().map(Link::status).transpose()?,
    }))
}

async fn sites(State(owner): Site, Query(paging): Query<Paging>) -> Answer<Page<SiteStatus>> {
    Ok(paging.page(hub(&owner)?.sites(paging.cursor.as_deref(), paging.size() + 1)?, |site| site.name.clone()))
}

async fn enrol(
    State(owner): Site,
    caller: Caller,
    Json(Enrolment { names, replace }): Json<Enrolment>,
) -> Answer<Items<Invitation>> {
    Ok(Json(Items { items: hub(&owner)?.enrol(&names, replace, &caller.name).await? }))
}

async fn site(State(owner): Site, Path(name): Path<String>) -> Answer<SiteStatus> {
    Ok(Json(hub(&owner)?.site(&name)?))
}

async fn remove(State(owner): Site, caller: Caller, Path(name): Path<String>) -> Answer<SiteStatus> {
    Ok(Json(hub(&owner)?.remove(&name, &caller.name).await?))
}

async fn accept(
    State(owner): Site,
    caller: Caller,
    Path(name): Path<String>,
    Json(why): Json<Acceptance>,
) -> Answer<SiteStatus> {
    Ok(Json(hub(&owner)?.accept(&name, &owner.redact.part(&why.reason), &caller.name).await?))
}

async fn report(
    State(owner): Site,
    Path((name, id)): Path<(String, CaseId)>,
    Query(which): Query<Which>,
) -> Answer<FleetReport> {
    Ok(Json(hub(&owner)?.report(&name, id, which.evidence)?))
}

async fn cases(State(owner): Site, Query(of): Query<OfSite>, Query(paging): Query<Paging>) -> Answer<Page<CaseRow>> {
    let rows = hub(&owner)?.cases(of.site.as_deref(), paging.cursor.as_deref(), paging.size() + 1)?;
    let Json(Page { items, next }) = paging.page(rows, |(cursor, _)| cursor.clone());
    Ok(Json(Page { items: items.into_iter().map(|(_, row)| row).collect(), next }))
}

async fn request(State(owner): Site, caller: Caller, Json(mut new): Json<NewRequest>) -> Answer<FleetRequest> {
    let hub = hub(&owner)?;
    owner.serving()?;
    if let Call::Ask { question, .. } = &mut new.call {
        *question = owner.redact.part(question);
    }
    Ok(Json(hub.request(new, &caller.name).await?))
}

async fn replies(State(owner): Site, Path(id): Path<String>) -> Answer<FleetRequest> {
    Ok(Json(hub(&owner)?.replies(&id)?))
}

async fn servers(State(owner): Site) -> Answer<ServerFolders> {
    let seats = owner.site.config.hub.as_ref().map_or(0, |settings| settings.seats);
    Ok(Json(ServerFolders { folders: hub(&owner)?.write_server_folders().await?, seats }))
}

impl From<FleetError> for Problem {
    fn from(error: FleetError) -> Self {
        match error {
            FleetError::Invalid(_) => Self::bad_request(error),
            FleetError::Unknown(_) => Self::not_found(error),
            FleetError::Conflict(_) => Self::conflict(error),
            _ => Self::internal(error),
        }
    }
}
