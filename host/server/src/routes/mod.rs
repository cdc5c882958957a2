//! The API under `/api/v1`: a module for each topic, with its paths and the shapes of its JSON.

pub mod alerts;
pub mod cases;
pub mod changes;
pub mod commands;
mod console;
pub mod custody;
pub mod devices;
pub mod evidence;
pub mod fleet;
pub mod identities;
pub mod map;
mod overview;
pub(crate) mod plugins;
mod progress;
pub mod sessions;
pub mod site;
pub mod sources;
pub mod state;
mod table;
mod views;

use std::str::FromStr;
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::{Json, Router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::table::Route;
use crate::{Owner, Problem, guard};

const USUAL_PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;

type Site = State<Arc<Owner>>;
type Answer<T> = Result<Json<T>, Problem>;

/// A list that is never long enough to need pages.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ItemsOf{T}")]
pub struct Items<T> {
    pub items: Vec<T>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PageOf{T}")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The `cursor` of the next page, which may be empty. Null on the last.
    pub next: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Paging {
    /// The `next` of the page before.
    pub cursor: Option<String>,
    /// 100 unless given, and 1000 at most.
    pub limit: Option<usize>,
}

impl Paging {
    fn size(&self) -> usize {
        self.limit.unwrap_or(USUAL_PAGE).clamp(1, LARGEST_PAGE)
    }

    fn cursor<T: FromStr>(&self) -> Result<Option<T>, Problem> {
        let foreign = |_| Problem::bad_request("the cursor is not the `next` of a page of this list");
        self.cursor.as_deref().map(|cursor| cursor.parse().map_err(foreign)).transpose()
    }

    /// From what follows the cursor, which must be more than a page if there is more.
    fn page<T, C: ToString>(&self, rest: impl IntoIterator<Item = T>, cursor: impl Fn(&T) -> C) -> Json<Page<T>> {
        let mut rest = rest.into_iter();
        let items: Vec<T> = rest.by_ref().take(self.size()).collect();
        Json(Page { next: rest.next().and(items.last()).map(|last| cursor(last).to_string()), items })
    }
}

fn all() -> Vec<Route> {
    let topics = [
        site::routes(),
        overview::routes(),
        plugins::routes(),
        sessions::routes(),
        identities::routes(),
        devices::routes(),
        commands::routes(),
        cases::routes(),
        progress::routes(),
        map::routes(),
        sources::routes(),
        state::routes(),
        views::routes(),
        evidence::routes(),
        custody::routes(),
        alerts::routes(),
        changes::routes(),
        fleet::routes(),
        crate::mcp::routes(),
        console::routes(),
    ];
    topics.into_iter().flatten().collect()
}

/// The OpenAPI document.
pub fn openapi() -> serde_json::Value {
    table::openapi(&all())
}

/// No handler can be reached but through the guard.
pub(crate) fn router(owner: Arc<Owner>) -> Router {
    let add = |router: Router<Arc<Owner>>, Route { terms, handler, .. }| {
        let path = terms.path.clone();
        router.route(&path, handler.route_layer(from_fn_with_state((owner.clone(), Arc::new(terms)), guard::guard)))
    };
    let router = all().into_iter().fold(Router::new(), add).layer(DefaultBodyLimit::disable());
    router
        .fallback(async || Problem::not_found("no such route; /api/v1/openapi.json lists them"))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method")
        })
        .with_state(owner)
}
