//! What the service does unasked. Each ends when its owner stops.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use jiff::{SignedDuration, Timestamp};
use linesman_alerts::{Matches, Sender};
use linesman_core::report::CaseStatus;
use linesman_investigate::{ALERTS, CaseSummary, Lane, Planner};
use tokio::sync::broadcast::error::RecvError;

use super::{assertions, backups, custody, fleet};
use crate::{Owner, Problem};
use linesman_alerts::Source;
use linesman_sources::TrapEvent;

/// A case that was parked longer ago would mix evidence of different days, so it waits for a person.
const RESUMED_WITHIN: SignedDuration = SignedDuration::from_hours(24);
const LINES_GATHER: Duration = Duration::from_millis(200);

/// The error is that of a receiver. The rest is running even then.
pub(super) async fn start(owner: &Arc<Owner>, router: &Router) -> Result<(), String> {
    let (tasks, stop) = (&owner.tasks, &owner.stopping);
    tasks.spawn(stop.clone().run_until_cancelled_owned(count_ended_cases(owner.clone())));
    if let Err(problem) = resume(owner) {
        tracing::error!("what was under way could not be resumed: {problem}");
    }
    let its = owner.clone();
    tasks.spawn(async move {
        tokio::join!(
            its.alerts.run(&its.scheduler, its.stopping.clone()),
            its.alerts.outbox().run(its.stopping.clone())
        );
    });
    let raised = |source| {
        let matches = Arc::new(Matches::default());
        tasks.spawn(stop.clone().run_until_cancelled_owned(raise_matches(owner.clone(), matches.clone(), source)));
        (matches, owner.site.clone())
    };
    if !owner.site.config.alerts.syslog.is_empty() {
        let (matches, site) = raised(Source::Syslog);
        owner.sources.syslog().watch(move |line| matches.offer(&site, &line.device, &line.message));
    }
    if owner.site.config.sources.traps.as_ref().is_some_and(|traps| !traps.alerts.is_empty()) {
        let (matches, site) = raised(Source::Traps);
        owner.sources.traps().watch(move |line| {
            if let Some(TrapEvent { kind, is_recovery, subject }) = TrapEvent::of(&line.message) {
                matches.offer_trap(&site, (&line.device, &line.message), (kind, is_recovery), subject);
            }
        });
    }
    tasks.spawn(stop.clone().run_until_cancelled_owned(follow_directories(owner.clone())));
    tasks.spawn(stop.clone().run_until_cancelled_owned(backups::keep_up(owner.clone())));
    custody::start(owner);
    fleet::start(owner, router);
    if owner.site.config.assertions.scheduled {
        tasks.spawn(stop.clone().run_until_cancelled_owned(assertions::watch(owner.clone())));
    }
    tasks.spawn(owner.sources.start(Scheduled(owner.clone()), stop.clone()).await?);
    Ok(())
}

struct Scheduled(Arc<Owner>);

#[async_trait::async_trait]
impl linesman_sources::Service for Scheduled {
    fn is_investigating(&self) -> bool {
        self.0.scheduler.count() > 0
    }

    async fn snapshots_taken(&self) {
        if let Err(error) = self.0.state.renew_map().await {
            tracing::warn!("the map was not renewed: {error}");
        }
    }
}

fn resume(owner: &Arc<Owner>) -> Result<(), Problem> {
    let is_parked = |case: &CaseSummary| {
        matches!(case.status, CaseStatus::Accepted | CaseStatus::Paused)
            && case.planner != Planner::Outside
            && Timestamp::now().duration_since(case.updated_at) < RESUMED_WITHIN
            // The queue of alerts takes up its own.
            && case.requester != ALERTS
    };
    for case in owner.cases.page(None, usize::MAX, is_parked)?.iter().rev() {
        drop(owner.scheduler.start(case.id, Lane::People));
    }
    for id in owner.changes.interrupted()? {
        let changes = owner.changes.clone();
        owner.changing.spawn(async move {
            changes
                .recover(id, "service")
                .await
                .inspect_err(|error| tracing::error!("{id} could not be recovered: {error}"))
        });
    }
    Ok(())
}

async fn follow_directories(owner: Arc<Owner>) {
    loop {
        owner.identities.recheck().await;
        tokio::time::sleep(owner.site.config.sign_in.recheck).await;
    }
}

async fn count_ended_cases(owner: Arc<Owner>) {
    let mut entries = owner.cases.watch();
    loop {
        let (id, status) = match entries.recv().await {
            Ok((id, Some(status))) => (id, status),
            Err(RecvError::Closed) => return,
            _ => continue,
        };
        owner.cases.span(id).in_scope(|| tracing::info!(status = status.as_str(), "a case moved on"));
        if let Some(service) = owner.service.as_ref().filter(|_| status.is_finished()) {
            let verdict = owner.cases.summary(id).ok().and_then(|case| case.verdict).map_or("none", |it| it.as_str());
            service.metrics.cases_ended.get_or_create(&vec![("verdict", verdict.to_owned())]).inc();
        }
    }
}

async fn raise_matches(owner: Arc<Owner>, matches: Arc<Matches>, source: Source) {
    loop {
        let (posting, sender) = (matches.take(source).await, Sender { name: source.as_str().into(), devices: None });
        if let Err(error) = owner.alerts.receive(posting, sender, Timestamp::now()).await {
            tracing::error!("alerts from {} are lost: {error}", source.as_str());
        }
        tokio::time::sleep(LINES_GATHER).await;
    }
}
