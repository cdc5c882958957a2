//! Devices, their host keys, first contact and credentials.

use axum::Json;
use axum::extract::{Query, State};
use axum::response::Response;
use futures::stream::{FuturesUnordered, StreamExt, TryStreamExt};
use linesman_access::{Checkup, Sighting, Transcript};
pub use linesman_access::{CredentialStatus, Host};
use linesman_core::Device;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Items, Page, Paging, Route, Site};
use crate::Permission::{Administer, Operate, Read};

use crate::{Caller, Problem, lines};

pub const DEVICES: &str = "/devices";
pub const SCAN: &str = "/host-keys/scan";
pub const HOST_KEYS: &str = "/host-keys";
pub const CHECK: &str = "/devices/check";
pub const RECORD: &str = "/devices/record";
pub const CREDENTIALS: &str = "/credentials";
pub const RESET: &str = "/credentials/reset";

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Scan {
    /// Selectors. With none, every device.
    pub devices: Vec<String>,
    #[serde(default)]
    pub skip_pinned: bool,
    /// The text of a known_hosts file, to read the keys from in place of the hosts.
    pub known_hosts: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Pin {
    pub keys: Vec<HostAndKey>,
    #[serde(default)]
    pub replace: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct HostAndKey {
    #[serde(flatten)]
    pub host: Host,
    pub key: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Selection {
    /// Selectors. With none, every device.
    #[serde(default)]
    pub devices: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Recording {
    pub device: String,
    pub commands: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reset {
    pub name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Matching {
    /// Selectors, with commas between.
    matching: Option<String>,
}

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::get(DEVICES, Read, "List devices, in the inventory's order", list)
            .within_groups()
            .query::<Matching>()
            .pages::<Device>(),
        Route::post(SCAN, Administer, "Fetch host keys", scan)
            .body_limit(64 << 20)
            .takes::<Scan>()
            .streams::<Sighting>(),
        Route::post(HOST_KEYS, Administer, "Pin host keys", pin).body_limit(64 << 20).takes::<Pin>().answers::<()>(),
        Route::post(CHECK, Operate, "Check first contact", check_up)
            .within_groups()
            .takes::<Selection>()
            .streams::<Checkup>(),
        Route::post(RECORD, Operate, "Record a transcript", record)
            .within_groups()
            .takes::<Recording>()
            .answers::<Transcript>(),
        Route::get(CREDENTIALS, Read, "The state of each breaker", credentials).answers::<Items<CredentialStatus>>(),
        Route::post(RESET, Administer, "Close a breaker", reset).takes::<Reset>().answers::<()>(),
    ]
}

async fn list(
    State(owner): Site,
    caller: Caller,
    Query(matching): Query<Matching>,
    Query(paging): Query<Paging>,
) -> Answer<Page<Device>> {
    let inventory = caller.inventory(&owner.site);
    let selectors: Vec<&str> = matching.matching.iter().flat_map(|list| list.split(',')).collect();
    let devices = inventory.select_or_all(&selectors)?;
    let place = |name: &String| devices.iter().position(|device| device.name == *name).map(|at| at + 1);
    let first = paging
        .cursor
        .as_ref()
        .map_or(Some(0), place)
        .ok_or_else(|| Problem::bad_request("the cursor's device has gone"))?;
    Ok(paging.page(devices[first..].iter().copied().cloned(), |device| device.name.clone()))
}

async fn scan(State(owner): Site, caller: Caller, Json(scan): Json<Scan>) -> Result<Response, Problem> {
    let (devices, request) = (owner.site.inventory.select_or_all(&scan.devices)?, caller.request("fetch host keys"));
    let sightings = owner.access.reader().sight_keys(&devices, scan.skip_pinned, scan.known_hosts.as_deref(), &request);
    Ok(lines::respond(sightings.await?.map(Ok)))
}

async fn pin(State(owner): Site, caller: Caller, Json(pin): Json<Pin>) -> Result<Json<()>, Problem> {
    let keys: Vec<_> = pin.keys.into_iter().map(|HostAndKey { host, key }| (host, key)).collect();
    let pinned = owner.access.reader().pin_keys(&keys, pin.replace, &caller.request("pin host keys")).await?;
    pinned.map(Json).map_err(Problem::conflict)
}

async fn check_up(
    State(owner): Site,
    caller: Caller,
    Json(Selection { devices }): Json<Selection>,
) -> Result<Response, Problem> {
    let (reader, request) = (owner.access.reader(), caller.request("device check"));
    let check_up = |device: &Device| {
        let (reader, name, request) = (reader.clone(), device.name.clone(), request.clone());
        async move { reader.check_up(&name, &request).await }
    };
    let checkups: FuturesUnordered<_> =
        caller.inventory(&owner.site).select_or_all(&devices)?.into_iter().map(check_up).collect();
    Ok(lines::respond(checkups.err_into()))
}

async fn record(
    State(owner): Site,
    caller: Caller,
    Json(Recording { device, commands }): Json<Recording>,
) -> Result<Json<Transcript>, Problem> {
    owner
        .access
        .credentials()
        .require_any(&[caller.inventory(&owner.site).require(&device)?])
        .await
        .map_err(Problem::bad_request)?;
    let transcript = owner.access.reader().transcribe(&device, &commands, &caller.request("device record")).await?;
    transcript.map(Json).map_err(|why| Problem::conflict(format!("{device}: {why}")))
}

async fn credentials(State(owner): Site) -> Json<Items<CredentialStatus>> {
    Json(Items { items: owner.access.credentials().statuses().await })
}

async fn reset(State(owner): Site, caller: Caller, Json(Reset { name }): Json<Reset>) -> Result<Json<()>, Problem> {
    owner.access.credentials().reset(&name).await?.map_err(Problem::bad_request)?;
    owner.record(&caller, "reset a credential's breaker", &format!("Reset the breaker of credential {name:?}")).await?;
    Ok(Json(()))
}
