//! The site's map.

use axum::Json;
use axum::extract::{Query, State};
use axum::response::Response;
use futures::{FutureExt, StreamExt, stream};

use linesman_investigate::maps;
use linesman_investigate::topology::{MappedDevice, Topology};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::devices::Selection;
use super::{Route, Site};
use crate::Permission::{Operate, Read};

use crate::{Caller, Problem, lines};

pub const MAP: &str = "/map";

pub const DISCOVER: &str = "/map/discover";

/// Each device as it is read, and last the map.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Discovered {
    Device(Box<MappedDevice>),
    Map(Box<Topology>),
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct When {
    /// A baseline or a time, whose snapshots are mapped in place of the stored map.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<String>,
}

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::get(MAP, Read, "The stored map", map).within_groups().query::<When>().answers::<Topology>(),
        Route::post(DISCOVER, Operate, "Map the network. Closing the stream keeps the old map", discover)
            .takes::<Selection>()
            .streams::<Discovered>(),
    ]
}

async fn map(State(owner): Site, caller: Caller, Query(When { at }): Query<When>) -> Result<Json<Topology>, Problem> {
    let missing = || Problem::not_found("this site has no map yet; `linesman discover` makes one");
    let map = match at {
        Some(at) => owner.state.map_at(&at).await?,
        None => maps::load(&owner.store)?.ok_or_else(missing)?,
    };
    Ok(Json(if caller.has_whole_site() { map } else { map.only(|node| caller.sees(&owner.site, node)) }))
}

async fn discover(State(owner): Site, caller: Caller, Json(asked): Json<Selection>) -> Result<Response, Problem> {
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
