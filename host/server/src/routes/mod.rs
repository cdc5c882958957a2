//! The API under `/api/v1`: a module for each topic, with its paths and the shapes of its JSON.

pub mod cases;
pub mod commands;
pub mod devices;
pub mod evidence;
pub mod map;

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::{Owner, Problem};

pub(crate) const SEAT: &str = "/owner/seat";

/// A list in an answer. The wrapper leaves room for paging.
#[derive(Debug, Serialize, Deserialize)]
pub struct Items<T> {
    pub items: Vec<T>,
}

pub(crate) type Routes = Router<Arc<Owner>>;

pub(crate) fn router(owner: Arc<Owner>) -> Router {
    let topics = [cases::routes(), commands::routes(), devices::routes(), evidence::routes(), map::routes()];
    let api = topics.into_iter().fold(Router::new().route(SEAT, get(take_seat)), Router::merge);
    Router::new().nest("/api/v1", api).fallback(async || Problem::not_found("no such route")).with_state(owner)
}

/// An answer that never ends. The owner stays until the caller closes it.
async fn take_seat(State(owner): State<Arc<Owner>>) -> Result<Body, Problem> {
    let seat = owner.presence.join();
    let seat = seat.ok_or_else(|| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the site's owner is leaving"))?;
    let hold = stream::once(async move {
        let _seat = seat;
        std::future::pending().await
    });
    Ok(Body::from_stream(stream::iter([Ok::<_, Infallible>(Bytes::from_static(b"\n"))]).chain(hold)))
}
