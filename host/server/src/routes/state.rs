//! The network's state: asking it, baselines, and assertions.

use axum::Json;
use axum::extract::{Path, Query, State};
use jiff::Timestamp;
use linesman_core::assertion::Demand;
use linesman_core::table::CONFIGURATION;
use linesman_core::text::shorten;
use linesman_investigate::plain::{Findings, Plain};
use linesman_sources::{Baseline, Comparison, Snapshot};
use linesman_state::{Checked, Checking, Draft, Past, StateError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cases::Planning;
use super::{Answer, Items, Route, Site};
use crate::Permission::{Operate, Read};
use crate::{Caller, Owner, Problem, locked};

pub const ASK: &str = "/state/ask";
pub const BASELINES: &str = "/baselines";
pub const COMPARE: &str = "/state/compare";
pub const ASSERTIONS: &str = "/assertions";
pub const CHECK: &str = "/assertions/check";
pub const SUGGEST: &str = "/assertions/suggest";

const WITHHELD: &str = "This site keeps configuration from remote models.";

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Asking {
    pub plain: Plain,
    /// A baseline or a time. Without it the devices are read, which takes an operator.
    pub at: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewBaseline {
    pub name: String,
    /// Selectors. None: every device.
    #[serde(default)]
    pub devices: Vec<String>,
    /// Take the place of one that has the name.
    #[serde(default)]
    pub replace: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Comparing {
    pub name: String,
    /// Another baseline. Without it the devices are read, which takes an operator.
    pub other: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct BaselineSummary {
    pub name: String,
    pub taken_at: Timestamp,
    pub taken_by: String,
    /// The inventory rows that it holds.
    pub devices: Vec<String>,
}

pub(super) fn routes() -> Vec<Route> {
    let within_groups = [
        Route::post(ASK, Read, "Collect, locate or follow a path, now or in the past, with no case", ask)
            .query::<Planning>()
            .takes::<Asking>()
            .answers::<Past<serde_json::Value>>(),
        Route::get(BASELINES, Read, "List the baselines, oldest first", list).answers::<Items<BaselineSummary>>(),
        Route::post(BASELINES, Operate, "Take a baseline", take).takes::<NewBaseline>().answers::<Items<Snapshot>>(),
        Route::delete("/baselines/{name}", Operate, "Remove a baseline", remove).answers::<BaselineSummary>(),
        Route::post(COMPARE, Read, "Compare a baseline with another, or with the present", compare)
            .query::<Planning>()
            .takes::<Comparing>()
            .answers::<Comparison>(),
        Route::post(CHECK, Read, "Check assertions. Without `at` that takes an operator", check)
            .query::<Planning>()
            .takes::<Checking>()
            .answers::<Checked>(),
    ];
    let whole_site = [
        Route::get(ASSERTIONS, Read, "What the schedule last found of the assertions", latest).answers::<Checked>(),
        Route::post(SUGGEST, Operate, "Draft assertions from what works now", suggest).answers::<Draft>(),
    ];
    within_groups.map(Route::within_groups).into_iter().chain(whole_site).collect()
}

pub(super) async fn to_read_devices(owner: &Owner, caller: &Caller) -> Result<(), Problem> {
    if !caller.may(Operate) {
        return Err(Problem::forbidden(format!(
            "{} may ask only what is stored; reading devices takes an operator",
            caller.name
        )));
    }
    owner.read_secrets().await;
    Ok(())
}

async fn ask(
    State(owner): Site,
    caller: Caller,
    Query(by): Query<Planning>,
    Json(Asking { plain, at }): Json<Asking>,
) -> Answer<Past<Findings>> {
    if at.is_none() {
        to_read_devices(&owner, &caller).await?;
    }
    let shows_configuration = matches!(&plain, Plain::Collect { operation, .. } if is_configuration(&operation.name));
    if shows_configuration && !by.sees_configuration(&owner) {
        return Err(Problem::forbidden(WITHHELD));
    }
    Ok(Json(
        owner.state.ask(&plain, at.as_deref(), caller.inventory(&owner.site), &caller.request("a question")).await?,
    ))
}

/// The tables that platforms read from the configuration, or that are a part of it.
fn is_configuration(table: &str) -> bool {
    [CONFIGURATION, "routing_config", "static_routes", "prefix_lists", "route_maps"]
        .contains(&table.split(' ').next().unwrap_or(table))
}

/// To someone who sees a part of the site, a baseline is that part of it.
fn summary(
    owner: &Owner,
    caller: &Caller,
    Baseline { name, taken_at, taken_by, versions }: Baseline,
) -> BaselineSummary {
    BaselineSummary {
        name,
        taken_at,
        taken_by,
        devices: versions.into_keys().filter(|row| caller.sees(&owner.site, row)).collect(),
    }
}

async fn list(State(owner): Site, caller: Caller) -> Answer<Items<BaselineSummary>> {
    let all = owner.sources.baselines()?.into_iter().map(|baseline| summary(&owner, &caller, baseline));
    Ok(Json(Items { items: all.filter(|it| !it.devices.is_empty()).collect() }))
}

fn own(owner: &Owner, caller: &Caller, baseline: Baseline) -> Result<Baseline, Problem> {
    match baseline.versions.keys().all(|row| caller.sees(&owner.site, row)) {
        true => Ok(baseline),
        false => Err(Problem::forbidden(format!("the baseline {:?} holds devices outside your groups", baseline.name))),
    }
}

async fn take(State(owner): Site, caller: Caller, Json(new): Json<NewBaseline>) -> Answer<Items<Snapshot>> {
    let name = new.name.trim();
    let is_plain =
        name.starts_with(char::is_alphanumeric) && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    if !is_plain || name.chars().count() > 64 || ["now", "latest"].contains(&&*name.to_lowercase()) {
        let why = "is no name for a baseline; use up to 64 letters, digits and - _ . but not \"now\" or \"latest\"";
        return Err(Problem::bad_request(format!("{:?} {why}", shorten(name, 80))));
    }
    let namesake = owner.sources.baseline(name)?.ok().map(|it| own(&owner, &caller, it)).transpose()?;
    if let Some(Baseline { name, taken_at, .. }) = namesake.filter(|_| !new.replace) {
        return Err(Problem::bad_request(format!(
            "the baseline {name:?} was taken at {taken_at:.0}; choose another name, or add --replace"
        )));
    }
    let visible = caller.inventory(&owner.site);
    let nodes = std::collections::HashSet::<&str>::from_iter(
        visible.select_or_all(&new.devices)?.into_iter().map(|row| row.node()),
    );
    let rows = Vec::from_iter(visible.devices().iter().filter(|row| nodes.contains(row.node())));
    if rows.is_empty() {
        return Err(Problem::bad_request("the inventory is empty; add devices to it first"));
    }
    owner.access.credentials().require_any(&rows).await.map_err(Problem::bad_request)?;
    Ok(Json(Items {
        items: owner.sources.take_baseline(name, &rows, &caller.request(format!("for the baseline {name}"))).await?,
    }))
}

async fn remove(State(owner): Site, caller: Caller, Path(name): Path<String>) -> Answer<BaselineSummary> {
    let baseline = own(&owner, &caller, owner.sources.baseline(&name)?.map_err(Problem::not_found)?)?;
    owner.sources.remove_baseline(&name).await?;
    Ok(Json(summary(&owner, &caller, baseline)))
}

async fn compare(
    State(owner): Site,
    caller: Caller,
    Query(by): Query<Planning>,
    Json(asked): Json<Comparing>,
) -> Answer<Comparison> {
    let named = |name: &String| owner.sources.baseline(name)?.map_err(Problem::bad_request);
    let (baseline, other) = (named(&asked.name)?, asked.other.as_ref().map(named).transpose()?);
    if other.is_none() {
        to_read_devices(&owner, &caller).await?;
    }
    let request = caller.request(format!("to compare with the baseline {}", baseline.name));
    let mut comparison =
        owner.sources.compare_baseline(&baseline, other, &caller.inventory(&owner.site), &request).await?;
    if !by.sees_configuration(&owner) {
        for difference in comparison.differences.iter_mut().filter(|it| is_configuration(&it.table)) {
            (difference.values, difference.before, difference.summary) =
                (Default::default(), None, WITHHELD.to_owned());
        }
        let of_configuration =
            comparison.not_compared.iter_mut().filter(|it| it.table.as_deref().is_some_and(is_configuration));
        of_configuration.for_each(|it| it.why = WITHHELD.to_owned());
    }
    Ok(Json(comparison))
}

async fn check(
    State(owner): Site,
    caller: Caller,
    Query(by): Query<Planning>,
    Json(asked): Json<Checking>,
) -> Answer<Checked> {
    if asked.at.is_none() {
        to_read_devices(&owner, &caller).await?;
    }
    let quotes = |demand: &Demand| {
        matches!(demand, Demand::Config(_)) || matches!(demand, Demand::Every(it) if is_configuration(&it.table.name))
    };
    let mut withheld = owner.state.assertions()?.unwrap_or_default();
    withheld.retain(|it| quotes(&it.demand) && !by.sees_configuration(&owner));
    let mut checked =
        owner.state.check(&asked, caller.inventory(&owner.site), &caller.request("to check assertions")).await?;
    checked
        .items
        .iter_mut()
        .filter(|it| withheld.iter().any(|own| own.name == it.name))
        .for_each(|it| it.summary = WITHHELD.to_owned());
    Ok(Json(checked))
}

async fn latest(State(owner): Site) -> Answer<Checked> {
    let latest = locked(&owner.asserted).clone()?;
    latest.map(Json).ok_or_else(|| Problem::not_found("the service has checked no assertions yet"))
}

async fn suggest(State(owner): Site, caller: Caller) -> Answer<Draft> {
    owner.read_secrets().await;
    Ok(Json(owner.state.suggest(owner.site.inventory.clone(), &caller.request("to suggest assertions")).await?))
}

impl From<StateError> for Problem {
    fn from(error: StateError) -> Self {
        match error {
            StateError::Invalid(_) | StateError::File(_) => Self::bad_request(error),
            StateError::Halt(halt) => halt.into(),
            StateError::Store(error) => error.into(),
        }
    }
}
