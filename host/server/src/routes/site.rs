//! The site as a whole: its health, limits and stop switch, and the service itself.

use std::convert::Infallible;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use linesman_access::{LimitUse, StopSwitch};
use linesman_core::Redacted;
use linesman_core::text::{one_line, shorten};
use linesman_investigate::BudgetUse;
use linesman_store::{Entry, Header, RecordKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Route, Site};
use crate::Permission::{Administer, Operate, Public, Read};
use crate::{Caller, Owner, Problem};

pub(crate) const SEAT: &str = "/owner/seat";
pub const STATUS: &str = "/status";
pub const LIMITS: &str = "/limits";
pub const STOP: &str = "/stop";
pub const START: &str = "/start";
pub const RELOAD: &str = "/reload";

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub version: String,
    /// The name of the site's folder.
    pub site: String,
    /// Whether the owner is `linesman serve`.
    pub serving: bool,
    /// Who set the stop switch and why, while it is on.
    pub stopped: Option<String>,
    /// Why the log cannot be written, which also stops device traffic.
    pub trouble: Option<String>,
    /// The model that plans. Absent: playbooks do.
    pub model: Option<String>,
    pub changes_enabled: bool,
    /// Whether whoever proposed a change may approve it.
    #[serde(default)]
    pub one_operator: bool,
    pub is_hub: bool,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Stop {
    pub reason: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reloaded {
    /// What did not take effect.
    pub notes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct InUse {
    limits: Vec<LimitUse>,
    budgets: Vec<BudgetUse>,
}

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::get("/healthz", Public, "Whether the process answers", async || "ok\n")
            .outside_the_api()
            .answers_in("text/plain"),
        Route::get("/readyz", Public, "Whether it can store alerts and evidence", ready)
            .outside_the_api()
            .answers_in("text/plain"),
        Route::get("/metrics", Read, "Metrics for Prometheus", metrics)
            .outside_the_api()
            .answers_in("application/openmetrics-text"),
        Route::get("/openapi.json", Public, "This document", async || Json(super::openapi())),
        Route::get(SEAT, Administer, "Keeps the owner running until closed", take_seat)
            .on_the_socket_only()
            .answers_in("text/plain"),
        Route::get(STATUS, Read, "The state of the site", async |State(owner): Site| status(&owner))
            .within_groups()
            .answers::<Status>(),
        Route::get(LIMITS, Read, "Limits and budgets, and their use", in_use).answers::<InUse>(),
        Route::post(STOP, Operate, "Halt all device traffic", stop).takes::<Stop>().answers::<Status>(),
        Route::post(START, Operate, "Allow device traffic again", start).answers::<Status>(),
        Route::post(RELOAD, Administer, "Read site.toml and the inventory again", reload)
            .answers::<Reloaded>()
            .with_a_secret(),
    ]
}

async fn ready(State(owner): Site) -> Result<&'static str, Problem> {
    let checked = owner.store.room().and(owner.store.record_count());
    checked
        .map(|_| "ok\n")
        .map_err(|_| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the store is full or has failed"))
}

async fn metrics(State(owner): Site) -> Result<impl IntoResponse, Problem> {
    let text = owner.serving()?.metrics.text(&owner)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}

/// An answer that never ends.
async fn take_seat(State(owner): Site) -> Result<Body, Problem> {
    let seat = owner.presence.join();
    let seat = seat.ok_or_else(|| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the site's owner is leaving"))?;
    let hold = stream::once(async move {
        let _seat = seat;
        std::future::pending().await
    });
    Ok(Body::from_stream(stream::iter([Ok::<_, Infallible>(Bytes::from_static(b"\n"))]).chain(hold)))
}

fn status(owner: &Owner) -> Json<Status> {
    let (config, dir) = (&owner.site.config, std::path::absolute(&owner.site.dir).unwrap_or_default());
    Json(Status {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        site: dir.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        serving: owner.service.is_some(),
        stopped: StopSwitch::of(&owner.site.dir).engaged(),
        trouble: owner.store.room().err().map(|error| error.to_string()),
        model: config.all_models().next().map(|(_, model)| model.name.clone()),
        changes_enabled: config.changes.enabled,
        one_operator: config.changes.one_operator,
        is_hub: config.hub.is_some(),
    })
}

async fn in_use(State(owner): Site) -> Json<InUse> {
    Json(InUse { limits: owner.access.limits_in_use(), budgets: owner.cases.budgets() })
}

/// The switch goes on before anything is written, so that it works on a full disk too.
async fn stop(State(owner): Site, caller: Caller, Json(Stop { reason }): Json<Stop>) -> Answer<Status> {
    let why =
        reason.map(|reason| format!(": {}", one_line(&shorten(&owner.redact.part(&reason), 300)))).unwrap_or_default();
    let note = format!("stopped by {} at {:.0}{why}", caller.name, Timestamp::now());
    StopSwitch::of(&owner.site.dir).engage(&note).map_err(Problem::internal)?;
    if let Err(problem) = owner.record(&caller, "stop device traffic", &note).await {
        tracing::error!("the stop is not in the log: {problem}");
    }
    Ok(status(&owner))
}

async fn start(State(owner): Site, caller: Caller) -> Answer<Status> {
    owner.record(&caller, "allow device traffic", "Released the stop switch").await?;
    StopSwitch::of(&owner.site.dir).release().map_err(Problem::internal)?;
    Ok(status(&owner))
}

async fn reload(State(owner): Site, caller: Caller) -> Answer<Reloaded> {
    let refused = |why| Problem::bad_request(format!("{why}. Nothing was reloaded"));
    owner.serving()?.reload(caller).await.map(Json).map_err(refused)
}

impl Owner {
    pub(crate) fn serving(&self) -> Result<&crate::service::Service, Problem> {
        self.service.as_deref().ok_or_else(|| Problem::conflict("this needs `linesman serve` to be running"))
    }

    pub(crate) async fn record(&self, by: &Caller, reason: &str, text: &str) -> Result<(), Problem> {
        let header = Header::now(RecordKind::Event, "host", &by.request(reason));
        Ok(self.store.append_one(Entry::of_text(header, Redacted::composed(format!("{text}\n")))).await.map(drop)?)
    }
}
