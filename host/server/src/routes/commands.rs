//! Running commands on devices.

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use axum::routing::post;
use axum::{Json, Router};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::Routes;
use crate::caller::Caller;
use crate::{Owner, Problem, lines};

/// Takes [`Run`], and streams a `Check` for each device and command.
pub const COMMANDS: &str = "/commands";

#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    /// Selectors.
    pub devices: Vec<String>,
    pub commands: Vec<String>,
    #[serde(default)]
    pub reason: String,
}

pub(super) fn routes() -> Routes {
    Router::new().route(COMMANDS, post(run))
}

async fn run(State(owner): State<Arc<Owner>>, caller: Caller, Json(run): Json<Run>) -> Result<Response, Problem> {
    if run.devices.is_empty() || run.commands.is_empty() {
        return Err(Problem::bad_request("name at least one device and one command"));
    }
    let devices = owner.site.inventory.select(&run.devices)?;
    owner.access.credentials().require_any(&devices).await.map_err(Problem::bad_request)?;
    let checks = owner.access.reader().run_all(&devices, run.commands, caller.request(run.reason)).await?;
    Ok(lines::respond(checks.err_into()))
}
