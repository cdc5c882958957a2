//! The plugins, and what each may send.

use std::collections::{BTreeMap, BTreeSet};

use axum::Json;
use axum::extract::{Path, State};
use jiff::Timestamp;
use linesman_core::Digest;
use linesman_platforms::requests::{Requested, of_changes, of_reads};
use linesman_platforms::{Grant, Registry};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Answer, Items, Route, Site};
use crate::Permission::Read;
use crate::{Caller, Owner, Problem};

#[derive(Serialize, JsonSchema)]
struct Plugin {
    name: String,
    /// How many of the caller's devices use it.
    devices: usize,
    /// The rest is absent for one that is shipped.
    version: Option<String>,
    publisher: Option<String>,
    digest: Option<Digest>,
    granted_at: Option<Timestamp>,
    granted_by: Option<String>,
    set_aside: Option<String>,
    /// Why it does not run: it is set aside, or its publisher is no longer trusted.
    trouble: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Sends {
    /// The host's own rules and the site's policy narrow these.
    reads: Vec<Requested>,
    /// Each goes only in a change that was approved.
    changes: Vec<Requested>,
    /// Why it may send no change.
    no_changes: Option<String>,
}

pub(super) fn routes() -> Vec<Route> {
    let routes = [
        Route::get("/plugins", Read, "Shipped and installed plugins", list).answers::<Items<Plugin>>(),
        Route::get("/plugins/{name}/sends", Read, "What one may send to a device", sends).answers::<Sends>(),
    ];
    routes.map(Route::within_groups).into()
}

fn grants(owner: &Owner) -> Result<BTreeMap<String, Grant>, Problem> {
    let installed = Registry::of_site(&owner.site.dir).list().map_err(Problem::internal)?;
    Ok(installed.into_iter().map(|(name, installed)| (name, installed.grant)).collect())
}

/// Why each that does not run does not.
pub(crate) fn troubled_plugins(owner: &Owner) -> Result<BTreeMap<String, String>, Problem> {
    let why = |grant: Grant| Registry::of_site(&owner.site.dir).distrust(&grant).or(grant.set_aside);
    Ok(grants(owner)?.into_iter().filter_map(|(name, grant)| Some((name, why(grant)?))).collect())
}

async fn list(State(owner): Site, caller: Caller) -> Answer<Items<Plugin>> {
    let (grants, troubles, catalog) = (grants(&owner)?, troubled_plugins(&owner)?, owner.platforms.catalog());
    let inventory = caller.inventory(&owner.site);
    let plugin = |name: &str| {
        let grant = grants.get(name);
        Plugin {
            name: name.to_owned(),
            devices: inventory.devices().iter().filter(|device| device.platform == name).count(),
            version: grant.map(|it| it.version.clone()),
            publisher: grant.map(|it| it.publisher.clone()),
            digest: grant.map(|it| it.digest),
            granted_at: grant.map(|it| it.granted_at),
            granted_by: grant.map(|it| it.granted_by.clone()),
            set_aside: grant.and_then(|it| it.set_aside.clone()),
            trouble: troubles.get(name).cloned(),
        }
    };
    let names = BTreeSet::from_iter(catalog.names().chain(grants.keys().map(String::as_str)));
    Ok(Json(Items { items: names.into_iter().map(plugin).collect() }))
}

async fn sends(State(owner): Site, Path(name): Path<String>) -> Answer<Sends> {
    let nothing = |why: &str| Ok(Json(Sends { reads: Vec::new(), changes: Vec::new(), no_changes: Some(why.into()) }));
    if let Some(why) = troubled_plugins(&owner)?.get(&name) {
        return nothing(why);
    }
    if grants(&owner)?.get(&name).is_some_and(|grant| grant.declaration.document().is_none()) {
        return nothing("it only reads replies");
    }
    let catalog = owner.platforms.catalog();
    let platform =
        catalog.load(catalog.require(&name).map_err(Problem::not_found)?).await.map_err(Problem::conflict)?;
    let (changes, no_changes) = match platform.changes() {
        Ok(rules) => {
            (of_changes(rules), (!owner.site.config.changes.enabled).then_some("changes are off in site.toml"))
        }
        Err(why) => (Vec::new(), Some(why)),
    };
    Ok(Json(Sends { reads: of_reads(platform.description()), changes, no_changes: no_changes.map(str::to_owned) }))
}
