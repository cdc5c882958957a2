//! Host keys, first contact and credentials.

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use futures::stream::{FuturesUnordered, StreamExt, TryStreamExt};
use linesman_access::Transcript;
pub use linesman_access::{CredentialStatus, Host};
use linesman_store::{Entry, Header, RecordKind};
use serde::{Deserialize, Serialize};

use super::{Items, Routes};
use crate::caller::Caller;
use crate::{Owner, Problem, lines};

/// Takes [`Scan`], and streams a `Sighting` for each host.
pub const SCAN: &str = "/host-keys/scan";
/// Takes [`Pin`].
pub const HOST_KEYS: &str = "/host-keys";
/// Takes [`CheckUp`], and streams a `Checkup` for each device.
pub const CHECK: &str = "/devices/check";
/// Takes [`Recording`], and answers a `Transcript`.
pub const RECORD: &str = "/devices/record";
pub const CREDENTIALS: &str = "/credentials";
/// Takes [`Reset`].
pub const RESET: &str = "/credentials/reset";

#[derive(Debug, Serialize, Deserialize)]
pub struct Scan {
    /// Selectors. With none, every device.
    pub devices: Vec<String>,
    #[serde(default)]
    pub skip_pinned: bool,
    /// The text of a known_hosts file, to read the keys from in place of the hosts.
    pub known_hosts: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Pin {
    pub keys: Vec<HostAndKey>,
    #[serde(default)]
    pub replace: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct HostAndKey {
    #[serde(flatten)]
    pub host: Host,
    pub key: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CheckUp {
    /// Selectors. With none, every device.
    pub devices: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Recording {
    pub device: String,
    pub commands: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Reset {
    pub name: String,
}

pub(super) fn routes() -> Routes {
    Router::new()
        .route(SCAN, post(scan))
        .route(HOST_KEYS, post(pin))
        .route(CHECK, post(check_up))
        .route(RECORD, post(record))
        .route(CREDENTIALS, get(credentials))
        .route(RESET, post(reset))
}

async fn scan(State(owner): State<Arc<Owner>>, caller: Caller, Json(scan): Json<Scan>) -> Result<Response, Problem> {
    let (devices, request) = (owner.site.inventory.select_or_all(&scan.devices)?, caller.request("fetch host keys"));
    let sightings = owner.access.reader().sight_keys(&devices, scan.skip_pinned, scan.known_hosts.as_deref(), &request);
    Ok(lines::respond(sightings.await?.map(Ok)))
}

async fn pin(State(owner): State<Arc<Owner>>, caller: Caller, Json(pin): Json<Pin>) -> Result<Json<()>, Problem> {
    let keys: Vec<_> = pin.keys.into_iter().map(|HostAndKey { host, key }| (host, key)).collect();
    let pinned = owner.access.reader().pin_keys(&keys, pin.replace, &caller.request("pin host keys")).await?;
    pinned.map(Json).map_err(Problem::conflict)
}

async fn check_up(
    State(owner): State<Arc<Owner>>,
    caller: Caller,
    Json(CheckUp { devices }): Json<CheckUp>,
) -> Result<Response, Problem> {
    let (reader, request) = (owner.access.reader(), caller.request("device check"));
    let check_up = |device: &linesman_core::Device| {
        let (reader, name, request) = (reader.clone(), device.name.clone(), request.clone());
        async move { reader.check_up(&name, &request).await }
    };
    let checkups: FuturesUnordered<_> =
        owner.site.inventory.select_or_all(&devices)?.into_iter().map(check_up).collect();
    Ok(lines::respond(checkups.err_into()))
}

async fn record(
    State(owner): State<Arc<Owner>>,
    caller: Caller,
    Json(Recording { device, commands }): Json<Recording>,
) -> Result<Json<Transcript>, Problem> {
    owner
        .access
        .credentials()
        .require_any(&[owner.site.inventory.require(&device)?])
        .await
        .map_err(Problem::bad_request)?;
    let transcript = owner.access.reader().transcribe(&device, &commands, &caller.request("device record")).await?;
    transcript.map(Json).map_err(|why| Problem::conflict(format!("{device}: {why}")))
}

async fn credentials(State(owner): State<Arc<Owner>>) -> Json<Items<CredentialStatus>> {
    Json(Items { items: owner.access.credentials().statuses().await })
}

async fn reset(
    State(owner): State<Arc<Owner>>,
    caller: Caller,
    Json(Reset { name }): Json<Reset>,
) -> Result<Json<()>, Problem> {
    owner.access.credentials().reset(&name).await?.map_err(Problem::bad_request)?;
    let header = Header::now(RecordKind::Event, "host", &caller.request("reset a credential's breaker"));
    owner.store.append_one(Entry::of_text(header, format!("Reset the breaker of credential {name:?}\n"))).await?;
    Ok(Json(()))
}
