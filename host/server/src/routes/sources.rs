//! The sources beyond the devices' command lines.

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use futures::TryStreamExt;
use linesman_core::{Collection, Query, Topic};
use linesman_site::import::Listed;
use linesman_sources::{Snapshot, SourceCheck};

use super::devices::Selection;
use super::{Answer, Items, Route, Site};
use crate::Permission::Operate;
use crate::{Caller, Problem, lines};

pub const CHECK: &str = "/sources/check";
pub const QUERY: &str = "/sources/query";
pub const SNAPSHOTS: &str = "/sources/snapshots";
pub const NETBOX_DEVICES: &str = "/sources/netbox/devices";

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::post(CHECK, Operate, "Test each source", check).answers::<Items<SourceCheck>>(),
        Route::post(QUERY, Operate, "Ask the sources until one answers", query)
            .within_groups()
            .takes::<Query>()
            .answers::<Items<Collection>>(),
        Route::post(SNAPSHOTS, Operate, "Take snapshots now", snapshot)
            .within_groups()
            .takes::<Selection>()
            .streams::<Snapshot>(),
        Route::post(NETBOX_DEVICES, Operate, "Fetch NetBox's list of devices", netbox_devices)
            .answers::<Items<Listed>>(),
    ]
}

async fn check(State(owner): Site, caller: Caller) -> Answer<Items<SourceCheck>> {
    Ok(Json(Items { items: owner.sources.check(&caller.request("source check")).await? }))
}

async fn query(State(owner): Site, caller: Caller, Json(query): Json<Query>) -> Answer<Items<Collection>> {
    if !caller.has_whole_site() {
        let device = query.device.as_deref().filter(|_| !matches!(query.about, Topic::Knowledge | Topic::Tool));
        let device =
            device.ok_or_else(|| Problem::forbidden(format!("{} may ask only about its own devices", caller.name)))?;
        caller.inventory(&owner.site).require(device)?;
    }
    query.window.map(|window| window.checked(jiff::Timestamp::now())).transpose().map_err(Problem::bad_request)?;
    owner.read_secrets().await;
    Ok(Json(Items { items: owner.sources.query(&query, &caller.request("a query")).await? }))
}

async fn snapshot(
    State(owner): Site,
    caller: Caller,
    Json(Selection { devices }): Json<Selection>,
) -> Result<Response, Problem> {
    if owner.site.config.sources.snapshots.is_none() {
        return Err(Problem::bad_request("this site keeps no snapshots; add [sources.snapshots] to site.toml"));
    }
    let devices = caller.inventory(&owner.site).select_or_all(&devices)?.into_iter().cloned().collect();
    Ok(lines::respond(owner.sources.snapshot(devices, caller.request("a snapshot")).err_into()))
}

async fn netbox_devices(State(owner): Site, caller: Caller) -> Answer<Items<Listed>> {
    let items = owner.sources.netbox_devices(&caller.request("device import")).await?;
    Ok(Json(Items { items: items.map_err(Problem::conflict)? }))
}
