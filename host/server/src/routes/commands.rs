//! Running commands on devices.

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use futures::TryStreamExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Route, Site};

use crate::{Caller, Problem, lines};

pub const COMMANDS: &str = "/commands";

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    /// Selectors.
    pub devices: Vec<String>,
    pub commands: Vec<String>,
    #[serde(default)]
    pub reason: String,
}

pub(super) fn routes() -> Vec<Route> {
    let summary = "Run read commands, and get a check for each device and command";
    vec![
        Route::post(COMMANDS, crate::Permission::Operate, summary, run)
            .within_groups()
            .takes::<Run>()
            .streams::<linesman_core::Check>(),
    ]
}

async fn run(State(owner): Site, caller: Caller, Json(run): Json<Run>) -> Result<Response, Problem> {
    if run.devices.is_empty() || run.commands.is_empty() {
        return Err(Problem::bad_request("name at least one device and one command"));
    }
    let inventory = caller.inventory(&owner.site);
    let devices = inventory.select(&run.devices)?;
    owner.access.credentials().require_any(&devices).await.map_err(Problem::bad_request)?;
    let reason = linesman_core::text::shorten(&owner.redact.part(&run.reason), 500).into_owned();
    let checks = owner.access.reader().run_all(&devices, run.commands, caller.request(reason)).await?;
    Ok(lines::respond(checks.err_into()))
}
