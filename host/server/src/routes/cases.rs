//! Cases: opening them, moving them on, and reading their reports.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, Path, Query, State};
use axum::http::request::Parts;
use linesman_core::report::CaseStatus;
use linesman_core::source::Closure;
use linesman_core::{CaseId, Report};
use linesman_investigate::picture::Picture;
use linesman_investigate::report::{self as forms, Detail};
use linesman_investigate::{
    Asker, Briefing, CaseError, CaseSummary, Closing, Comparison, Lane, NewCase, OfferedTool, Planner, Replay, Reply,
    Stats, ToolReply,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use super::progress::Update;
use super::{Answer, Items, Page, Paging, Route, Site};
use crate::Permission::{Operate, Read};
use crate::{Caller, Owner, Problem};

pub const CASES: &str = "/cases";
pub const TOOLS: &str = "/tools";
pub const STATS: &str = "/case-stats";

/// The path of a part of a case, such as its `report`.
pub fn path(id: CaseId, part: &str) -> String {
    format!("{CASES}/{id}/{part}")
}

/// What `calls` takes. It answers with a `ToolReply`, also when the tool refuses.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    pub tool: String,
    /// An object, or a string that holds JSON as a model wrote it.
    #[serde(default)]
    pub arguments: Value,
}

/// Who an outside planner is.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Planning {
    /// An agent over MCP, whose model counts as remote unless the site says otherwise.
    pub agent: bool,
}

impl Planning {
    pub(super) fn sees_configuration(&self, owner: &Owner) -> bool {
        let policy = &owner.site.config.model_policy;
        !self.agent || policy.agents_are_local || policy.send_config_to_remote
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Widening {
    /// Selectors.
    pub devices: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct CaseFilter {
    status: Option<CaseStatus>,
    /// A node in its scope.
    device: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct WhichReport {
    /// Which of the case's questions, counted from 1. Absent: the latest.
    question: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct Ticket {
    /// Empty unless the verdict is a fault.
    entries: Vec<forms::Entry>,
    markdown: String,
}

/// The case in the path, which the caller may read. To anyone else it does not exist.
pub(super) struct Seen(pub CaseSummary);

/// The case in the path, which can reach no device that the caller cannot.
pub(super) struct Own(pub CaseId);

impl FromRequestParts<Arc<Owner>> for Seen {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, owner: &Arc<Owner>) -> Result<Self, Problem> {
        let Path(id) =
            Path::from_request_parts(parts, owner).await.map_err(|it| Problem::bad_request(it.body_text()))?;
        let (case, caller) = (owner.cases.summary(id)?, Caller::from_request_parts(parts, owner).await?);
        if caller.sees_case(&owner.site, &case) { Ok(Self(case)) } else { Err(CaseError::Unknown(id).into()) }
    }
}

impl FromRequestParts<Arc<Owner>> for Own {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, owner: &Arc<Owner>) -> Result<Self, Problem> {
        let (Seen(case), caller) =
            (Seen::from_request_parts(parts, owner).await?, Caller::from_request_parts(parts, owner).await?);
        let beyond = || Problem::forbidden(format!("{} may ask devices beyond the groups of {}", case.id, caller.name));
        caller.contains(&case).then_some(Self(case.id)).ok_or_else(beyond)
    }
}

pub(super) fn routes() -> Vec<Route> {
    let within_groups = [
        Route::get(CASES, Read, "List cases, newest first", list).query::<CaseFilter>().pages::<CaseSummary>(),
        Route::post(CASES, Operate, "Open a case, which the service then runs", open)
            .takes::<NewCase>()
            .answers::<CaseSummary>(),
        Route::get("/cases/{id}", Read, "One case", async |Seen(case): Seen| Json(case)).answers::<CaseSummary>(),
        Route::get("/cases/{id}/report", Read, "Its report, or what it knows so far", report)
            .query::<WhichReport>()
            .answers::<Report>(),
        Route::get("/cases/{id}/ticket", Read, "What a ticket asks of its fault, and the report as Markdown", ticket)
            .query::<WhichReport>()
            .answers::<Ticket>(),
        Route::get("/cases/{id}/picture", Read, "The part of the network that it is about", picture)
            .answers::<Picture>(),
        Route::get("/cases/{id}/result", Read, "The answer to a plain question, as data", result),
        Route::post("/cases/{id}/answer", Operate, "Answer its question", answer)
            .takes::<Reply>()
            .answers::<CaseSummary>(),
        Route::post("/cases/{id}/ask", Operate, "Ask a further question", ask)
            .takes::<Reply>()
            .answers::<CaseSummary>(),
        Route::post("/cases/{id}/widen", Operate, "Let it ask more devices", widen)
            .takes::<Widening>()
            .answers::<CaseSummary>(),
        Route::post("/cases/{id}/cancel", Operate, "Stop it", cancel).answers::<Report>(),
        Route::post("/cases/{id}/close", Operate, "Record the true cause", close)
            .takes::<Closing>()
            .answers::<Closure>(),
        Route::get("/cases/{id}/briefing", Read, "What an outside planner starts from", briefing)
            .query::<Planning>()
            .answers::<Briefing>(),
        Route::post("/cases/{id}/calls", Operate, "Call a tool as an outside planner", call)
            .query::<Planning>()
            .takes::<ToolCall>()
            .answers::<ToolReply>(),
        Route::get(TOOLS, Read, "The tools of an outside planner", tools).answers::<Items<OfferedTool>>(),
    ];
    let whole_site = [
        Route::post("/cases/{id}/replay", Operate, "Run it again with no devices", replay)
            .takes::<Replay>()
            .answers::<Comparison>(),
        Route::get(STATS, Read, "Where cases go wrong", stats).answers::<Stats>(),
    ];
    within_groups.map(Route::within_groups).into_iter().chain(whole_site).collect()
}

async fn list(
    State(owner): Site,
    caller: Caller,
    Query(filter): Query<CaseFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Page<CaseSummary>> {
    let is_wanted = |case: &CaseSummary| {
        filter.status.is_none_or(|status| status == case.status)
            && filter.device.as_ref().is_none_or(|node| case.scope.iter().any(|its| its.eq_ignore_ascii_case(node)))
            && caller.sees_case(&owner.site, case)
    };
    Ok(paging.page(owner.cases.page(paging.cursor()?, paging.size() + 1, is_wanted)?, |case| case.id))
}

async fn open(State(owner): Site, caller: Caller, Json(new): Json<NewCase>) -> Answer<CaseSummary> {
    owner.read_secrets().await;
    let asker = Asker { name: caller.name, groups: caller.groups, ..Asker::default() };
    go_on(&owner, owner.cases.open(new, asker).await?)
}

/// The service runs a case whether or not anyone watches. Any other owner waits to be asked.
fn go_on(owner: &Arc<Owner>, id: CaseId) -> Answer<CaseSummary> {
    let case = owner.cases.summary(id)?;
    if owner.service.is_some() && case.planner != Planner::Outside {
        drop(owner.scheduler.start(id, Lane::People));
    }
    Ok(Json(case))
}

async fn report(State(owner): Site, Seen(case): Seen, Query(which): Query<WhichReport>) -> Answer<Report> {
    Ok(Json(match which.question {
        Some(question) => owner.cases.report_on(case.id, question)?,
        None => owner.cases.report(case.id)?,
    }))
}

async fn ticket(owner: Site, case: Seen, which: Query<WhichReport>) -> Answer<Ticket> {
    let Json(report) = report(owner, case, which).await?;
    Ok(Json(Ticket { entries: forms::ticket(&report), markdown: forms::markdown(&report, Detail::Brief) }))
}

async fn picture(State(owner): Site, Seen(case): Seen) -> Answer<Picture> {
    Ok(Json(owner.cases.picture(case.id)?))
}

async fn result(State(owner): Site, Seen(case): Seen) -> Answer<Value> {
    let missing = || Problem::not_found(format!("{} has not answered a plain question; see its report", case.id));
    owner.cases.result(case.id)?.map(Json).ok_or_else(missing)
}

async fn answer(State(owner): Site, caller: Caller, Own(id): Own, Json(reply): Json<Reply>) -> Answer<CaseSummary> {
    owner.read_secrets().await;
    owner.cases.answer(id, reply, &caller.name).await?;
    go_on(&owner, id)
}

async fn ask(State(owner): Site, caller: Caller, Own(id): Own, Json(reply): Json<Reply>) -> Answer<CaseSummary> {
    owner.read_secrets().await;
    owner.cases.ask(id, reply, &*caller.name).await?;
    go_on(&owner, id)
}

async fn widen(
    State(owner): Site,
    caller: Caller,
    Own(id): Own,
    Json(Widening { devices }): Json<Widening>,
) -> Answer<CaseSummary> {
    owner.cases.widen(id, &devices).await?;
    owner.record(&caller, "widen a case", &format!("Let {id} ask {}", devices.join(", "))).await?;
    Ok(Json(owner.cases.summary(id)?))
}

async fn cancel(State(owner): Site, caller: Caller, Own(id): Own) -> Answer<Report> {
    if !owner.cases.summary(id)?.status.is_finished() {
        owner.record(&caller, "cancel a case", &format!("Cancelled {id}")).await?;
    }
    Ok(Json(owner.cases.cancel(id).await?))
}

async fn close(State(owner): Site, caller: Caller, Own(id): Own, Json(closing): Json<Closing>) -> Answer<Closure> {
    owner.read_secrets().await;
    Ok(Json(owner.cases.close(id, closing, &caller.name).await?))
}

async fn briefing(State(owner): Site, Own(id): Own, Query(planning): Query<Planning>) -> Answer<Briefing> {
    Ok(Json(owner.cases.briefing(id, planning.sees_configuration(&owner))?))
}

async fn call(
    State(owner): Site,
    caller: Caller,
    Own(id): Own,
    Query(planning): Query<Planning>,
    Json(call): Json<ToolCall>,
) -> Answer<ToolReply> {
    let arguments = call.arguments.as_str().map_or_else(|| call.arguments.to_string(), str::to_owned);
    Ok(Json(
        owner
            .cases
            .call_as((Some(&caller.name), planning.sees_configuration(&owner)), id, &call.tool, &arguments)
            .await?,
    ))
}

async fn tools(State(owner): Site) -> Json<Items<OfferedTool>> {
    Json(Items { items: owner.cases.tools() })
}

async fn replay(State(owner): Site, caller: Caller, Own(id): Own, Json(replay): Json<Replay>) -> Answer<Comparison> {
    Ok(Json(owner.cases.replay(id, replay, &caller.name).await?))
}

async fn stats(State(owner): Site) -> Answer<Stats> {
    Ok(Json(tokio::task::spawn_blocking(move || owner.cases.stats()).await??))
}
