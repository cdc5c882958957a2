//! The site's map, and the answers to plain questions as data.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use futures::{FutureExt, StreamExt, stream};
use linesman_core::CaseId;
use linesman_investigate::maps;
use linesman_investigate::topology::{MappedDevice, Topology};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::Routes;
use crate::caller::Caller;
use crate::{Owner, Problem, lines};

/// Answers with the stored `Topology`.
pub const MAP: &str = "/map";

/// Takes [`Discover`], and streams [`Discovered`]. Closing the stream leaves the stored map as it was.
pub const DISCOVER: &str = "/map/discover";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Discover {
    /// Selectors. None: every device.
    pub devices: Vec<String>,
}

/// Each device as it is read, and last the map.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Discovered {
    Device(Box<MappedDevice>),
    Map(Box<Topology>),
}

pub(super) fn routes() -> Routes {
    Router::new().route(MAP, get(map)).route(DISCOVER, post(discover)).route("/cases/{id}/result", get(result))
}

type Site = State<Arc<Owner>>;

async fn map(State(owner): Site) -> Result<Json<Topology>, Problem> {
    let missing = || Problem::not_found("this site has no map yet; `linesman discover` makes one");
    maps::load(&owner.store)?.map(Json).ok_or_else(missing)
}

async fn discover(State(owner): Site, caller: Caller, Json(asked): Json<Discover>) -> Result<Response, Problem> {
    let devices = owner.site.inventory.select_or_all(&asked.devices)?;
    if devices.is_empty() {
        return Err(Problem::bad_request("the inventory is empty; add devices to it first"));
    }
    owner.access.credentials().require_any(&devices).await.map_err(Problem::bad_request)?;
    let (updates, mut queue) = mpsc::unbounded_channel();
    let work = async move {
        let progress = |device: &MappedDevice| _ = updates.send(Ok(Discovered::Device(Box::new(device.clone()))));
        let (network, request) = (owner.access.network(), caller.request("to map the network"));
        let map = maps::discover(&owner.store, network, &asked.devices, request, progress).await;
        _ = updates.send(map.map(|map| Discovered::Map(Box::new(map))).map_err(Problem::from));
    };
    let (work, handle) = work.remote_handle();
    tokio::spawn(work);
    let queued = stream::poll_fn(move |context| queue.poll_recv(context));
    Ok(lines::respond(queued.chain(handle.into_stream().filter_map(async |()| None))))
}

async fn result(State(owner): Site, Path(id): Path<CaseId>) -> Result<Json<serde_json::Value>, Problem> {
    let missing = || Problem::not_found(format!("{id} has not answered a plain question; see its report"));
    owner.cases.result(id)?.map(Json).ok_or_else(missing)
}
