//! Views of the stored state for people: the tables that there are, histories, and configurations side by side.

use axum::Json;
use axum::extract::{Path, State};
use linesman_core::table::schemas;
use linesman_sources::History;
use linesman_state::{ConfigurationAt, SideBySide, Tracked};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::state::to_read_devices;
use super::{Answer, Items, Route, Site};
use crate::Caller;
use crate::Permission::Read;

const SPELLS_SHOWN: usize = 30;

#[derive(Serialize, JsonSchema)]
struct Table {
    name: &'static str,
    columns: Vec<&'static str>,
    in_snapshots: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Two {
    left: ConfigurationAt,
    right: ConfigurationAt,
}

pub(super) fn routes() -> Vec<Route> {
    let routes = [
        Route::get("/state/tables", Read, "The standard tables, but for probes", tables).answers::<Items<Table>>(),
        Route::get("/state/history/{device}", Read, "The changes that a node's snapshots show", history)
            .answers::<History>(),
        Route::post("/state/configurations", Read, "Two configurations, line beside line", configurations)
            .takes::<Two>()
            .answers::<SideBySide>(),
        Route::get("/assertions/history", Read, "How each assertion has stood", tracked).answers::<Items<Tracked>>(),
    ];
    routes.map(Route::within_groups).into()
}

async fn tables() -> Json<Items<Table>> {
    let kinds = schemas().chunk_by(|a, b| a.operation == b.operation);
    let items = kinds.filter(|kinds| !kinds[0].arguments.contains(&"destination")).map(|kinds| {
        let mut columns = Vec::new();
        for column in kinds.iter().flat_map(|kind| &kind.columns) {
            columns.extend((!columns.contains(&column.name)).then_some(column.name));
        }
        Table { name: kinds[0].operation, columns, in_snapshots: kinds.iter().any(|kind| kind.in_snapshots) }
    });
    Json(Items { items: items.collect() })
}

async fn history(State(owner): Site, caller: Caller, Path(device): Path<String>) -> Answer<History> {
    owner.sources.open_snapshots().await?;
    spawn_blocking(move || {
        let visible = caller.inventory(&owner.site);
        Ok(Json(owner.sources.history(&Vec::from_iter(visible.rows_of(visible.row_or_node(&device)?.node())))?))
    })
    .await?
}

async fn configurations(
    State(owner): Site,
    caller: Caller,
    Json(Two { left, right }): Json<Two>,
) -> Answer<SideBySide> {
    if left.at.is_none() || right.at.is_none() {
        to_read_devices(&owner, &caller).await?;
    }
    let request = caller.request("to compare configurations");
    Ok(Json(owner.state.side_by_side([&left, &right], caller.inventory(&owner.site), &request).await?))
}

async fn tracked(State(owner): Site, caller: Caller) -> Answer<Items<Tracked>> {
    Ok(Json(Items { items: owner.state.tracked(&caller.inventory(&owner.site), SPELLS_SHOWN)? }))
}
