//! Holds, erasure, and the copy of the store that a backup is made from.

use std::path::PathBuf;

use axum::Json;
use axum::extract::{Path, State};
use jiff::Timestamp;
use linesman_core::text::{one_line, shorten};
use linesman_core::{CaseId, EvidenceId};
use linesman_store::{Erased, Hold};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Items, Route, Site};
use crate::Permission::{Administer, Read};
use crate::backup::BackupError;
use crate::{Caller, Owner, Problem};

pub const HOLDS: &str = "/evidence/holds";
pub const ERASE: &str = "/evidence/erase";
pub const COPY: &str = "/owner/copy";
pub const BACKUPS: &str = "/owner/backups";

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct BackupSettings {
    pub folder: PathBuf,
    pub recipients: Vec<String>,
}

/// With neither a case nor devices, it covers the whole log.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewHold {
    pub name: String,
    pub case: Option<CaseId>,
    /// Selectors.
    #[serde(default)]
    pub devices: Vec<String>,
    pub reason: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Erasure {
    #[serde(default)]
    pub records: Vec<EvidenceId>,
    /// All of its records, and the case itself.
    pub case: Option<CaseId>,
    pub reason: String,
}

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::get(HOLDS, Read, "List the holds", holds).answers::<Items<Hold>>(),
        Route::post(HOLDS, Administer, "Forbid erasing some records", place).takes::<NewHold>().answers::<Hold>(),
        Route::delete("/evidence/holds/{name}", Administer, "Release a hold", release).answers::<Hold>(),
        Route::post(ERASE, Administer, "Erase the text of records", erase).takes::<Erasure>().answers::<Erased>(),
        Route::post(COPY, Administer, "Copy the store to a file within the site", copy)
            .on_the_socket_only()
            .answers::<PathBuf>(),
        Route::get(BACKUPS, Administer, "What site.toml says of backups", backups)
            .on_the_socket_only()
            .answers::<Option<BackupSettings>>(),
    ]
}

fn reason(owner: &Owner, typed: &str) -> Result<String, Problem> {
    match typed.trim() {
        "" => Err(Problem::bad_request("the reason is empty; say why, for whoever reads this later")),
        typed => Ok(one_line(&shorten(&owner.redact.part(typed), 500)).into_owned()),
    }
}

async fn holds(State(owner): Site) -> Answer<Items<Hold>> {
    Ok(Json(Items { items: owner.store.holds()? }))
}

async fn place(State(owner): Site, caller: Caller, Json(new): Json<NewHold>) -> Answer<Hold> {
    if !(1..=64).contains(&new.name.len()) || !new.name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
        return Err(Problem::bad_request("a hold's name has up to 64 letters, digits, - and _"));
    }
    new.case.map(|id| owner.cases.summary(id)).transpose()?;
    let rows = owner.site.inventory.select(&new.devices)?;
    let names: std::collections::BTreeSet<&str> = rows.iter().flat_map(|row| [&row.name, row.node()]).collect();
    let (devices, reason) = (names.into_iter().map(str::to_owned).collect(), reason(&owner, &new.reason)?);
    let hold = Hold {
        name: new.name,
        case: new.case,
        devices,
        reason,
        placed_by: caller.name.clone(),
        placed_at: Timestamp::now(),
    };
    owner.store.place_hold(&hold, &caller.request("place a hold")).await?;
    Ok(Json(hold))
}

async fn release(State(owner): Site, caller: Caller, Path(name): Path<String>) -> Answer<Hold> {
    Ok(Json(owner.store.release_hold(&name, &caller.request("release a hold")).await?))
}

async fn erase(
    State(owner): Site,
    caller: Caller,
    Json(Erasure { records, case, reason: why }): Json<Erasure>,
) -> Answer<Erased> {
    Ok(Json(owner.erase(&records, case, &caller.request(reason(&owner, &why)?)).await?))
}

/// The caller removes the file.
async fn copy(State(owner): Site, caller: Caller) -> Answer<PathBuf> {
    owner.record(&caller, "back up the site", "Made a backup").await?;
    let copy = tokio::task::spawn_blocking(move || owner.copy_store()).await?.map_err(|error| match error {
        BackupError::Store(error) => error.into(),
        error => Problem::internal(error),
    });
    Ok(Json(copy?.keep().map_err(Problem::internal)?))
}

async fn backups(State(owner): Site) -> Json<Option<BackupSettings>> {
    let settings = owner.site.config.backups.as_ref();
    Json(settings.map(|it| BackupSettings { folder: it.folder.clone(), recipients: it.recipients.keys() }))
}
