//! Reading, exporting and verifying the evidence log.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures::stream;
use linesman_core::{CaseId, EvidenceId};
use linesman_store::{Filter, PublicKey, Record, Verified};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use super::{Items, Routes};
use crate::{Owner, Problem};

/// Lists records by a `Filter`; `/evidence/ID` is one record with its text.
pub const EVIDENCE: &str = "/evidence";
/// A bundle, of one case with `?case=ID`.
pub const BUNDLE: &str = "/evidence/bundle";
/// Takes [`Verify`].
pub const VERIFY: &str = "/evidence/verify";

const PIECE_BYTES: usize = 64 << 10;

#[derive(Debug, Serialize, Deserialize)]
pub struct Verify {
    pub key: Option<String>,
}

#[derive(Deserialize)]
struct Export {
    case: Option<CaseId>,
}

pub(super) fn routes() -> Routes {
    Router::new()
        .route(EVIDENCE, get(list))
        .route("/evidence/{id}", get(show))
        .route(BUNDLE, get(export))
        .route(VERIFY, post(verify))
}

async fn list(State(owner): State<Arc<Owner>>, Query(filter): Query<Filter>) -> Result<Json<Items<Record>>, Problem> {
    Ok(Json(Items { items: spawn_blocking(move || owner.store.list(&filter)).await?? }))
}

async fn show(State(owner): State<Arc<Owner>>, Path(id): Path<EvidenceId>) -> Result<Json<Record>, Problem> {
    Ok(Json(spawn_blocking(move || owner.store.get(id)).await??))
}

async fn export(State(owner): State<Arc<Owner>>, Query(Export { case }): Query<Export>) -> Result<Body, Problem> {
    if let Some(id) = case
        && owner.store.list(&Filter { case, limit: Some(1), ..Filter::default() })?.is_empty()
    {
        return Err(Problem::not_found(format!("the log has no records of {id}")));
    }
    let (pieces, mut body) = mpsc::channel(2);
    spawn_blocking(move || {
        let mut out = BufWriter::with_capacity(PIECE_BYTES, Pieces(pieces.clone()));
        if let Err(error) = owner.store.export(case, &mut out).map_err(io::Error::other).and_then(|_| out.flush()) {
            tracing::error!(%error, "the export failed");
            // This breaks the response off, so that a cut bundle is not taken for a whole one.
            let _ = pieces.blocking_send(Err(error));
        }
    });
    Ok(Body::from_stream(stream::poll_fn(move |context| body.poll_recv(context))))
}

struct Pieces(mpsc::Sender<io::Result<Vec<u8>>>);

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(bytes.to_vec())).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

async fn verify(
    State(owner): State<Arc<Owner>>,
    Json(Verify { key }): Json<Verify>,
) -> Result<Json<Verified>, Problem> {
    let key = key.map(|key| key.parse::<PublicKey>()).transpose().map_err(Problem::bad_request)?;
    Ok(Json(spawn_blocking(move || owner.store.verify(key.as_ref())).await??))
}
