//! Cases: opening them, running them, and reading their reports and traces.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use futures::{FutureExt, StreamExt, stream};
use linesman_core::{CaseId, Report};
use linesman_investigate::{
    Briefing, CaseError, CaseSummary, Comparison, NewCase, Replay, Reply, Stats, ToolReply, TraceEntry,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::mpsc;

use super::{Items, Routes};
use crate::caller::Caller;
use crate::{Owner, Problem, lines};

/// `GET` lists `CaseSummary`s. `POST` takes a `NewCase`, and answers with its summary.
pub const CASES: &str = "/cases";

/// Lists the `OfferedTool`s of an outside planner.
pub const TOOLS: &str = "/tools";

/// Answers with `Stats`.
pub const STATS: &str = "/case-stats";

/// The path of a case's `report`, `trace`, `run`, `answer`, `ask`, `cancel`, `briefing`, `calls` or `replay`.
pub fn path(id: CaseId, part: &str) -> String {
    format!("{CASES}/{id}/{part}")
}

/// What `run` streams: the trace as it grows, and last the report. Closing the stream pauses the case.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Update {
    Progress(Box<TraceEntry>),
    Report(Box<Report>),
}

/// What `calls` takes. It answers with a `ToolReply`, also when the tool refuses.
#[derive(Debug, Serialize, Deserialize)]
pub struct ToolCall {
    pub tool: String,
    /// An object, or a string that holds JSON as a model wrote it.
    #[serde(default)]
    pub arguments: Value,
}

pub(super) fn routes() -> Routes {
    Router::new()
        .route(CASES, get(list).post(open))
        .route("/cases/{id}", get(show))
        .route("/cases/{id}/report", get(report))
        .route("/cases/{id}/trace", get(trace))
        .route("/cases/{id}/run", post(run))
        .route("/cases/{id}/answer", post(answer))
        .route("/cases/{id}/ask", post(ask))
        .route("/cases/{id}/cancel", post(cancel))
        .route("/cases/{id}/briefing", get(briefing))
        .route("/cases/{id}/calls", post(call))
        .route("/cases/{id}/replay", post(replay))
        .route(STATS, get(stats))
        .route(TOOLS, get(async |State(owner): Site| Json(Items { items: owner.cases.tools() })))
}

type Site = State<Arc<Owner>>;
type Answer<T> = Result<Json<T>, Problem>;

async fn list(State(owner): Site) -> Answer<Items<CaseSummary>> {
    Ok(Json(Items { items: owner.cases.list()? }))
}

async fn open(State(owner): Site, caller: Caller, Json(new): Json<NewCase>) -> Answer<CaseSummary> {
    read_secrets(&owner).await;
    let id = owner.cases.open(new, &caller.name).await?;
    Ok(Json(owner.cases.summary(id)?))
}

async fn show(State(owner): Site, Path(id): Path<CaseId>) -> Answer<CaseSummary> {
    Ok(Json(owner.cases.summary(id)?))
}

async fn report(State(owner): Site, Path(id): Path<CaseId>) -> Answer<Report> {
    Ok(Json(owner.cases.report(id)?))
}

async fn trace(State(owner): Site, Path(id): Path<CaseId>) -> Answer<Items<TraceEntry>> {
    Ok(Json(Items { items: owner.cases.trace(id)? }))
}

async fn run(State(owner): Site, Path(id): Path<CaseId>) -> Response {
    let (updates, mut queue) = mpsc::unbounded_channel();
    let (progress, mut entries) = mpsc::unbounded_channel();
    let work = async move {
        let forward = async {
            while let Some(entry) = entries.recv().await {
                let _ = updates.send(Ok(Update::Progress(Box::new(entry))));
            }
        };
        let (report, ()) = tokio::join!(owner.cases.run(id, Some(progress)), forward);
        let _ = updates.send(report.map(|report| Update::Report(Box::new(report))).map_err(Problem::from));
    };
    // A task of its own, so that a caller who reads slowly does not hold up a device's session.
    let (work, handle) = work.remote_handle();
    tokio::spawn(work);
    let queued = stream::poll_fn(move |context| queue.poll_recv(context));
    lines::respond(queued.chain(handle.into_stream().filter_map(async |()| None)))
}

async fn answer(State(owner): Site, Path(id): Path<CaseId>, Json(reply): Json<Reply>) -> Answer<CaseSummary> {
    read_secrets(&owner).await;
    owner.cases.answer(id, reply).await?;
    Ok(Json(owner.cases.summary(id)?))
}

async fn ask(State(owner): Site, Path(id): Path<CaseId>, Json(reply): Json<Reply>) -> Answer<CaseSummary> {
    read_secrets(&owner).await;
    owner.cases.ask(id, reply).await?;
    Ok(Json(owner.cases.summary(id)?))
}

async fn cancel(State(owner): Site, Path(id): Path<CaseId>) -> Answer<Report> {
    Ok(Json(owner.cases.cancel(id).await?))
}

async fn briefing(State(owner): Site, Path(id): Path<CaseId>) -> Answer<Briefing> {
    Ok(Json(owner.cases.briefing(id)?))
}

async fn call(State(owner): Site, Path(id): Path<CaseId>, Json(call): Json<ToolCall>) -> Answer<ToolReply> {
    let arguments = call.arguments.as_str().map_or_else(|| call.arguments.to_string(), str::to_owned);
    Ok(Json(owner.cases.call(id, &call.tool, &arguments).await?))
}

async fn replay(
    State(owner): Site,
    caller: Caller,
    Path(id): Path<CaseId>,
    Json(replay): Json<Replay>,
) -> Answer<Comparison> {
    Ok(Json(owner.cases.replay(id, replay, &caller.name).await?))
}

async fn stats(State(owner): Site) -> Answer<Stats> {
    Ok(Json(tokio::task::spawn_blocking(move || owner.cases.stats()).await??))
}

/// The site's own secrets can be taken out of what an operator typed only once they have been read.
async fn read_secrets(owner: &Owner) {
    owner.access.credentials().statuses().await;
}

impl From<CaseError> for Problem {
    fn from(error: CaseError) -> Self {
        match error {
            CaseError::Unknown(_) => Self::not_found(error),
            CaseError::UnknownDevice(_) | CaseError::Invalid(_) => Self::bad_request(error),
            CaseError::Conflict(_) | CaseError::NewerFormat(_) => Self::conflict(error),
            CaseError::Damaged(_) => Self::internal(error),
            CaseError::Store(error) => error.into(),
        }
    }
}
