//! A case's trace: in pages, as server-sent events, and while running it.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{FutureExt, Stream, StreamExt, stream};
use linesman_core::report::CaseStatus;
use linesman_core::{CaseId, Report};
use linesman_investigate::{Event, TraceEntry};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::mpsc;

use super::cases::{Own, Seen};
use super::{Answer, Page, Paging, Route, Site};
use crate::Permission::{Operate, Read};
use crate::{Caller, Owner, Problem, lines};

/// What `run` streams: the trace as it grows, and last the report.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Update {
    Progress(Box<TraceEntry>),
    Report(Box<Report>),
}

#[derive(Deserialize, JsonSchema)]
struct From {
    /// The number of the last entry that was seen. The header `Last-Event-ID` goes before it.
    after: Option<u64>,
}

pub(super) fn routes() -> Vec<Route> {
    let routes = [
        Route::get("/cases/{id}/trace", Read, "What happened in it, oldest first", trace).pages::<TraceEntry>(),
        Route::get("/cases/{id}/events", Read, "Its trace as it grows", events)
            .query::<From>()
            .answers_in("text/event-stream"),
        Route::post("/cases/{id}/run", Operate, "Run or resume it, and follow it to its report", run)
            .streams::<Update>(),
    ];
    routes.map(Route::within_groups).into()
}

/// A planner that could ask any device may have been told of any, so its prompts are not for a caller with fewer.
fn shown(entry: TraceEntry, is_own: bool) -> TraceEntry {
    match entry.event {
        Event::Model(_) | Event::Tool { .. } | Event::Pass { .. } if !is_own => TraceEntry {
            event: Event::Note { text: "A step of the planner, which may name other devices.".into() },
            ..entry
        },
        _ => entry,
    }
}

async fn trace(
    State(owner): Site,
    caller: Caller,
    Seen(case): Seen,
    Query(paging): Query<Paging>,
) -> Answer<Page<TraceEntry>> {
    let entries = owner.cases.trace_after(case.id, paging.cursor()?.unwrap_or(0), paging.size() + 1)?;
    Ok(paging.page(entries.into_iter().map(|entry| shown(entry, caller.contains(&case))), |entry| entry.n))
}

/// Each entry after a number, in order and once. It ends when the owner stops.
fn growing(owner: Arc<Owner>, id: CaseId, after: u64) -> impl Stream<Item = TraceEntry> {
    stream::unfold((owner.cases.watch(), owner, after), move |(mut news, owner, after)| async move {
        loop {
            let next = owner.cases.trace_after(id, after, 1).ok()?.pop();
            // A later entry can be durable a moment before an earlier one, which only a crash leaves out for good.
            let is_settled = |entry: &TraceEntry| jiff::Timestamp::now().duration_since(entry.at).as_secs().abs() >= 2;
            match next {
                Some(entry) if entry.n == after + 1 || is_settled(&entry) => {
                    let n = entry.n;
                    return Some((entry, (news, owner, n)));
                }
                Some(_) => tokio::time::sleep(std::time::Duration::from_millis(20)).await,
                None => loop {
                    match owner.stopping.run_until_cancelled(news.recv()).await? {
                        Ok((other, _)) if other != id => {}
                        Err(RecvError::Closed) => return None,
                        _ => break,
                    }
                },
            }
        }
    })
}

async fn events(
    State(owner): Site,
    caller: Caller,
    Seen(case): Seen,
    headers: HeaderMap,
    Query(from): Query<From>,
) -> Response {
    let last = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let (id, is_own, its) = (case.id, caller.contains(&case), owner.clone());
    let is_still_seen = move || is_own || its.cases.summary(id).is_ok_and(|case| caller.sees_case(&its.site, &case));
    let event = move |entry: TraceEntry| {
        let event = sse::Event::default().id(entry.n.to_string());
        Ok::<_, Infallible>(event.data(serde_json::to_string(&shown(entry, is_own)).unwrap_or_default()))
    };
    let entries =
        growing(owner, id, last.or(from.after).unwrap_or(0)).take_while(move |_| std::future::ready(is_still_seen()));
    Sse::new(entries.map(event)).keep_alive(KeepAlive::default()).into_response()
}

/// Under the service the case goes on when the stream is closed. Under any other owner that pauses it.
async fn run(State(owner): Site, Own(id): Own) -> Result<Response, Problem> {
    let (updates, mut queue) = mpsc::unbounded_channel();
    let work = async move {
        let tell = |entry| _ = updates.send(Ok(Update::Progress(Box::new(entry))));
        let report =
            if owner.service.is_some() { follow(&owner, id, tell).await } else { run_here(&owner, id, tell).await };
        let _ = updates.send(report.map(|report| Update::Report(Box::new(report))));
    };
    // A task of its own, so that a caller who reads slowly does not hold up a device's session.
    let (work, handle) = work.remote_handle();
    tokio::spawn(work);
    let queued = stream::poll_fn(move |context| queue.poll_recv(context));
    Ok(lines::respond(queued.chain(handle.into_stream().filter_map(async |()| None))))
}

async fn run_here(owner: &Owner, id: CaseId, tell: impl Fn(TraceEntry)) -> Result<Report, Problem> {
    let (progress, mut entries) = mpsc::unbounded_channel();
    let forward = async {
        while let Some(entry) = entries.recv().await {
            tell(entry);
        }
    };
    Ok(tokio::join!(owner.cases.run(id, Some(progress)), forward).0?)
}

/// From the start of the case's present question.
async fn follow(owner: &Arc<Owner>, id: CaseId, tell: impl Fn(TraceEntry)) -> Result<Report, Problem> {
    let is_start = |entry: &TraceEntry| entry.event == Event::Status { status: CaseStatus::Accepted };
    let mut told = owner.cases.trace(id)?.into_iter().rfind(is_start).map_or(0, |entry| entry.n);
    let (mut entries, mut run) = (std::pin::pin!(growing(owner.clone(), id, told).fuse()), owner.scheduler.join(id));
    loop {
        tokio::select! {
            Some(entry) = entries.next() => {
                told = entry.n;
                tell(entry);
            }
            report = &mut run => {
                owner.cases.trace_after(id, told, usize::MAX)?.into_iter().for_each(tell);
                return report.map_err(|error| Problem::from(&*error));
            }
        }
    }
}
