//! Reading, exporting and verifying the evidence log.

use std::io::{self, BufWriter, Write};

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::header;
use axum::response::IntoResponse;
use futures::stream;
use linesman_core::{CaseId, EvidenceId};
use linesman_sources::{Series, series_in};
use linesman_store::{Filter, Header, Inclusion, PublicKey, Record, RecordKind, StoreError, Verified};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use super::{Answer, Items, Page, Paging, Route, Site};
use crate::Permission::{Audit, Read};
use crate::{Caller, Owner, Problem};

pub const EVIDENCE: &str = "/evidence";
pub const BUNDLE: &str = "/evidence/bundle";
pub const VERIFY: &str = "/evidence/verify";
pub const KEYS: &str = "/evidence/keys";

pub const CHECKPOINT: &str = "/evidence/checkpoint";

const PIECE_BYTES: usize = 64 << 10;
/// How many records one request looks at. A page may then be short, and still have a next.
const SEARCH_EFFORT: usize = 20_000;
const MOST_SERIES: usize = 200;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Verify {
    pub key: Option<String>,
    /// Signed checkpoints from elsewhere, which the log must extend.
    #[serde(default)]
    pub checkpoints: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Narrowing {
    /// A device, with every inventory row of its node.
    node: Option<String>,
    /// `false` leaves out the records that announce commands.
    intents: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct Export {
    /// Absent: the whole log.
    case: Option<CaseId>,
}

pub(super) fn routes() -> Vec<Route> {
    let within_groups = [
        Route::get(EVIDENCE, Read, "Find records, newest first and without their text", list)
            .query::<Filter>()
            .query::<Narrowing>()
            .pages::<Record>(),
        Route::get("/evidence/{id}", Read, "One record, with its redacted text", show).answers::<Record>(),
        Route::get("/evidence/{id}/proof", Read, "Check it against the signed head of the log", prove)
            .answers::<Inclusion>(),
        Route::get("/evidence/{id}/series", Read, "The samples behind an answer of Prometheus", series)
            .answers::<Items<Series>>(),
        Route::get("/evidence/{id}/raw", Audit, "Its bytes with their secrets. This is recorded", raw)
            .answers_in("application/octet-stream"),
        Route::get(BUNDLE, Read, "A bundle that verifies offline", export)
            .query::<Export>()
            .answers_in("application/octet-stream"),
        Route::get(CHECKPOINT, Read, "The log's signed head", checkpoint).answers::<String>(),
        Route::get(KEYS, Read, "The log's public keys, the present one last", keys).answers::<Items<String>>(),
    ];
    let verify = Route::post(VERIFY, Read, "Verify the whole log", verify)
        .body_limit(64 << 20)
        .takes::<Verify>()
        .answers::<Verified>();
    within_groups.map(Route::within_groups).into_iter().chain([verify]).collect()
}

fn is_visible(owner: &Owner, caller: &Caller, header: &Header) -> bool {
    let is_own = |id| owner.cases.summary(id).is_ok_and(|case| caller.contains(&case));
    caller.has_whole_site()
        || header
            .device
            .as_ref()
            .map_or_else(|| header.case.is_some_and(is_own), |device| caller.sees(&owner.site, device))
}

fn visible(owner: &Owner, caller: &Caller, id: EvidenceId) -> Result<Record, Problem> {
    let record = Some(owner.store.get(id)?).filter(|record| is_visible(owner, caller, &record.header));
    Ok(record.ok_or(StoreError::NoSuchRecord(id))?)
}

async fn list(
    State(owner): Site,
    caller: Caller,
    Query(filter): Query<Filter>,
    Query(Narrowing { node, intents }): Query<Narrowing>,
    Query(paging): Query<Paging>,
) -> Answer<Page<Record>> {
    let filter = Filter { before: paging.cursor()?, limit: Some(paging.size()), ..filter };
    let search = move || {
        // A device that has left the inventory still has its records.
        let node_of =
            |name: &String| owner.site.inventory.get(name).map_or(name.as_str(), |row| row.node()).to_lowercase();
        let node = node.as_ref().map(node_of);
        let is_wanted = |header: &Header| {
            (intents != Some(false) || header.kind != RecordKind::Intent)
                && (node.is_none() || header.device.as_ref().map(node_of) == node)
                && is_visible(&owner, &caller, header)
        };
        owner.store.search(&filter, SEARCH_EFFORT, is_wanted)
    };
    let (items, next) = spawn_blocking(search).await??;
    Ok(Json(Page { items, next: next.map(String::from) }))
}

async fn show(State(owner): Site, caller: Caller, Path(id): Path<EvidenceId>) -> Answer<Record> {
    spawn_blocking(move || visible(&owner, &caller, id)).await?.map(Json)
}

async fn prove(State(owner): Site, caller: Caller, Path(id): Path<EvidenceId>) -> Answer<Inclusion> {
    spawn_blocking(move || Ok(Json(owner.store.prove(visible(&owner, &caller, id)?.id)?))).await?
}

async fn series(State(owner): Site, caller: Caller, Path(id): Path<EvidenceId>) -> Answer<Items<Series>> {
    let record = visible(&owner, &caller, id)?;
    let raw = owner.store.unredacted(id)?.filter(|_| record.header.source == "prometheus");
    let mut items = series_in(&raw.unwrap_or_default());
    items.truncate(MOST_SERIES);
    // They come from the raw bytes, so only a label that the redacted text shows may go out.
    items.iter_mut().for_each(|series| series.labels.retain(|_, value| record.text.contains(value.as_str())));
    Ok(Json(Items { items }))
}

async fn raw(State(owner): Site, caller: Caller, Path(id): Path<EvidenceId>) -> Result<impl IntoResponse, Problem> {
    visible(&owner, &caller, id)?;
    let bytes =
        owner.store.unredacted(id)?.ok_or_else(|| Problem::not_found(format!("the bytes of {id} are erased")))?;
    owner.record(&caller, "read unredacted bytes", &format!("Read the unredacted bytes of {id}")).await?;
    Ok(([(header::CONTENT_TYPE, "application/octet-stream"), (header::CONTENT_DISPOSITION, "attachment")], bytes))
}

async fn checkpoint(State(owner): Site) -> Answer<String> {
    Ok(Json(owner.store.checkpoint()?))
}

async fn keys(State(owner): Site) -> Answer<Items<String>> {
    Ok(Json(Items {
        items: linesman_store::Store::public_keys_of(&owner.site.dir)?.iter().map(ToString::to_string).collect(),
    }))
}

async fn export(
    State(owner): Site,
    caller: Caller,
    Query(Export { case }): Query<Export>,
) -> Result<impl IntoResponse, Problem> {
    if !caller.has_whole_site()
        && !case.is_some_and(|id| owner.cases.summary(id).is_ok_and(|case| caller.contains(&case)))
    {
        return Err(Problem::forbidden(format!(
            "{} can export only a case that is confined to its groups",
            caller.name
        )));
    }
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
    let name = format!("attachment; filename=\"{}.bundle\"", case.map_or("evidence".to_owned(), String::from));
    let headers = [(header::CONTENT_TYPE, "application/octet-stream".to_owned()), (header::CONTENT_DISPOSITION, name)];
    Ok((headers, Body::from_stream(stream::poll_fn(move |context| body.poll_recv(context)))))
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

async fn verify(State(owner): Site, Json(Verify { key, checkpoints }): Json<Verify>) -> Answer<Verified> {
    /// Each takes a core for as long as the log is.
    static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let key = key.map(|key| key.parse::<PublicKey>()).transpose().map_err(Problem::bad_request)?;
    let turn = ONE_AT_A_TIME.lock().await;
    Ok(Json(spawn_blocking(move || owner.store.verify(key.as_ref(), &checkpoints).inspect(|_| drop(turn))).await??))
}
