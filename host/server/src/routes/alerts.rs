//! Alerts in, maintenance windows, and the messages that go out.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use jiff::Timestamp;
use linesman_alerts::incoming::{GenericAlert, Posting};
use linesman_alerts::{Alert, AlertError, AlertFilter, Delivery, Message, Receipt, Sender, Source};
use linesman_core::AlertId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Answer, Items, Page, Paging, Route, Site};
use crate::Permission::{self, Administer, Operate, Read};
use crate::{Caller, Owner, Problem};

pub const ALERTS: &str = "/alerts";
pub const WINDOWS: &str = "/maintenance-windows";
pub const OUTBOX: &str = "/outbox";

const POSTING_BYTES: usize = 16 << 20;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct MaintenanceWindow {
    pub name: String,
    /// Selectors. Absent: every device.
    pub devices: Option<Vec<String>>,
    pub open_until: Option<Timestamp>,
    pub opens_at: Option<Timestamp>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct MessageFilter {
    pub state: Option<Delivery>,
}

pub(super) fn routes() -> Vec<Route> {
    let intake = |path, summary, source| {
        let handler = move |State(owner): Site, caller: Caller, body: Bytes| receive(owner, caller, source, body);
        Route::post(path, Permission::Alert, summary, handler)
            .within_groups()
            .body_limit(POSTING_BYTES)
            .answers::<Receipt>()
    };
    vec![
        intake("/alerts/alertmanager", "Alertmanager's webhook", Source::Alertmanager).takes::<Value>(),
        intake("/alerts/grafana", "Grafana's webhook", Source::Grafana).takes::<Value>(),
        intake(ALERTS, "An alert from anything else, or a list of them", Source::Generic).takes::<GenericAlert>(),
        Route::get(ALERTS, Read, "List alerts, newest first", list)
            .within_groups()
            .query::<AlertFilter>()
            .pages::<Alert>(),
        Route::get("/alerts/{id}", Read, "One alert", show).within_groups().answers::<Alert>(),
        Route::get(WINDOWS, Read, "The maintenance windows", windows).answers::<Items<MaintenanceWindow>>(),
        Route::get(OUTBOX, Read, "List messages, newest first", messages).query::<MessageFilter>().pages::<Message>(),
        Route::post("/outbox/{id}/retry", Operate, "Put a message back in line", retry).answers::<Message>(),
        Route::post("/channels/{name}/test", Administer, "Send a test message now", test).answers::<Message>(),
    ]
}

async fn receive(owner: Arc<Owner>, caller: Caller, source: Source, body: Bytes) -> Answer<Receipt> {
    let posting = Posting::parse(source, &body)?;
    let devices = (!caller.has_whole_site()).then(|| caller.inventory(&owner.site));
    owner.read_secrets().await;
    let received = owner.alerts.receive(posting, Sender { name: caller.name, devices }, Timestamp::now()).await;
    // Alertmanager tries again only after a 5xx.
    received.map(Json).map_err(|error| Problem::new(StatusCode::SERVICE_UNAVAILABLE, error))
}

async fn list(
    State(owner): Site,
    caller: Caller,
    Query(filter): Query<AlertFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Page<Alert>> {
    let alerts = owner
        .alerts
        .list(&filter, (paging.cursor()?, paging.size() + 1), |alert| caller.sees_alert(&owner.site, alert))?;
    Ok(paging.page(alerts, |alert| alert.id))
}

async fn show(State(owner): Site, caller: Caller, Path(id): Path<AlertId>) -> Answer<Alert> {
    let alert = owner.alerts.get(id)?.filter(|alert| caller.sees_alert(&owner.site, alert));
    alert.map(Json).ok_or_else(|| Problem::not_found(format!("there is no {id}")))
}

async fn windows(State(owner): Site) -> Json<Items<MaintenanceWindow>> {
    let (windows, now) = (owner.site.config.maintenance.iter(), Timestamp::now());
    let windows = windows.map(|it| MaintenanceWindow {
        name: it.name.clone(),
        devices: it.devices.clone(),
        open_until: it.open_until(now),
        opens_at: it.next_opening(now),
    });
    Json(Items { items: windows.collect() })
}

async fn messages(
    State(owner): Site,
    Query(filter): Query<MessageFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Page<Message>> {
    Ok(paging
        .page(owner.alerts.outbox().list(filter.state, paging.cursor()?, paging.size() + 1)?, |message| message.number))
}

async fn retry(State(owner): Site, Path(id): Path<String>) -> Answer<Message> {
    Ok(Json(owner.alerts.outbox().retry(&id).await?))
}

async fn test(State(owner): Site, caller: Caller, Path(name): Path<String>) -> Answer<Message> {
    Ok(Json(owner.alerts.outbox().test(&name, &caller.name).await?))
}

impl From<AlertError> for Problem {
    fn from(error: AlertError) -> Self {
        match error {
            AlertError::Invalid(_) => Self::bad_request(error),
            AlertError::Unknown(_) => Self::not_found(error),
            AlertError::Conflict(_) => Self::conflict(error),
            _ => Self::internal(error),
        }
    }
}
