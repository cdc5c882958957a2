//! From groups to cases, through a bounded queue, and from their reports to messages.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use jiff::Timestamp;
use linesman_core::report::CaseStatus;
use linesman_core::symptom::Symptom;
use linesman_core::{CaseId, Report, Verdict, Window};
use linesman_investigate::{Asker, CaseError, Lane, NewCase, Reply, Run, Scheduler};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::alerts::Shared;
use crate::book::{Book, live_groups};
use crate::group::{Group, Stage, has_passed};
use crate::question::{Question, question};
use crate::{Alert, AlertError, Alerts, State, Status, notices};

/// Who the records of these cases say that they are for.
pub const REQUESTER: &str = linesman_investigate::ALERTS;

const TICK: Duration = Duration::from_millis(250);
const AFTER_A_FAILURE: Duration = Duration::from_secs(5);
const BETWEEN_PRUNINGS: Duration = Duration::from_secs(3600);

impl Alerts {
    /// Moves every group on, until `stop`.
    pub async fn run(&self, scheduler: &Scheduler, stop: CancellationToken) {
        let (mut tasks, mut at_work) = (JoinSet::new(), HashMap::new());
        let mut next_pruning = Instant::now();
        loop {
            while let Some(ended) = tasks.try_join_next_with_id() {
                at_work.remove(&ended.map_or_else(|error| error.id(), |(task, ())| task));
            }
            let busy: Vec<CaseId> = at_work.values().copied().collect();
            let mut pause = TICK;
            match self.advance(Timestamp::now(), &busy, scheduler.free_seats(Lane::Alerts)).await {
                Ok(next) => {
                    for case in next {
                        let (alerts, report, stop) = (self.clone(), scheduler.start(case, Lane::Alerts), stop.clone());
                        at_work.insert(tasks.spawn(alerts.see_through(case, report, stop)).id(), case);
                    }
                }
                Err(error) => {
                    tracing::error!("alerts are waiting, since their cases cannot be moved on: {error}");
                    pause = AFTER_A_FAILURE;
                }
            }
            if next_pruning <= Instant::now() {
                next_pruning = Instant::now() + BETWEEN_PRUNINGS;
                if let Err(error) = self.prune(Timestamp::now()).await {
                    tracing::error!("old alerts and messages could not be removed: {error}");
                }
            }
            if stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
                while tasks.join_next().await.is_some() {}
                return;
            }
        }
    }

    async fn see_through(self, case: CaseId, report: Run, stop: CancellationToken) {
        let report = async {
            tokio::select! {
                report = report => report,
                never = self.send_first_report(case) => match never {},
            }
        };
        let told = match stop.run_until_cancelled(report).await {
            Some(Ok(report)) => self.conclude(&report, Timestamp::now()).await.map_err(|error| error.to_string()),
            Some(Err(why)) if !stop.is_cancelled() => Err(why.to_string()),
            _ => Ok(()),
        };
        if let Err(why) = told {
            tracing::warn!(%case, "its report cannot be sent yet: {why}");
            stop.run_until_cancelled(tokio::time::sleep(AFTER_A_FAILURE)).await;
        }
    }

    /// People need not wait for a model. If this fails, the case's last report says it all.
    async fn send_first_report(&self, case: CaseId) -> Infallible {
        let sent = async {
            let report = self.0.cases.first_report(case).await?;
            self.post(&report, &self.0.book(Timestamp::now()).await?).await
        };
        if let Err(error) = sent.await {
            tracing::warn!(%case, "its first report cannot be sent: {error}");
        }
        std::future::pending().await
    }

    /// Returns the number of the group that the report is about.
    async fn post(&self, report: &Report, book: &Book<'_>) -> Result<Option<u64>, AlertError> {
        let Some(group) = book.groups.values().find(|group| group.case == Some(report.id)) else { return Ok(None) };
        if !self.0.was_halted(report) {
            self.0.outbox.post(notices::report(report, group, &by_importance(group, book)?)).await?;
        }
        Ok(Some(group.number))
    }

    /// Does what is due, and returns the cases to start on the free `seats` beside those `at_work`, the most urgent first.
    pub async fn advance(&self, now: Timestamp, at_work: &[CaseId], seats: usize) -> Result<Vec<CaseId>, AlertError> {
        let (shared, settings) = (&*self.0, &self.0.site.config.alerts);
        let mut book = shared.book(now).await?;
        shared.release_held(&mut book)?;
        let is_queued =
            |group: &&Group| group.stage == Stage::Queued && group.case.is_some_and(|it| !at_work.contains(&it));
        let is_stopped = shared.is_stopped();
        let mut room = (settings.queue + seats).saturating_sub(book.groups.values().filter(is_queued).count());
        let mut groups: Vec<Group> = book.groups.values().cloned().collect();
        groups.sort_by_key(|group| Reverse(group.priority));
        for mut group in groups {
            let is_due = match group.stage {
                Stage::Gathering => has_passed(settings.wait, group.first_at, now),
                Stage::Opening(at) => has_passed(AFTER_A_FAILURE, at, now),
                Stage::Queued => false,
                // Each look waits twice as long as the last, so that a link that flaps does not flood a channel.
                Stage::Reported(at) => {
                    let rest = settings.follow_up * 2u32.pow(group.round.clamp(1, 6) - 1);
                    !group.unasked.is_empty() && has_passed(rest, at, now)
                }
            };
            if is_due && book.alerts_of(&group)?.is_empty() {
                // They were erased while it waited.
                book.groups.remove(&group.number);
                continue;
            }
            let moved = match group.stage {
                Stage::Reported(_) if group.owes_word_of_resolution() => shared.tell_resolved(&mut group, &book).await,
                _ if !is_due || room == 0 || is_stopped => continue,
                Stage::Reported(_) => shared.follow_up(&mut group, &mut book).await,
                _ => shared.open_case(&mut group, &mut book).await,
            };
            match moved {
                Ok(()) => {}
                Err(error @ (AlertError::Store(_) | AlertError::Case(CaseError::Store(_)))) => return Err(error),
                // The others need not wait for this one.
                Err(error) => {
                    tracing::error!("the alerts from {:.0} on are waiting: {error}", group.first_at);
                    if let Stage::Reported(at) = &mut group.stage {
                        *at = now;
                    }
                }
            }
            room -= usize::from(group.stage == Stage::Queued);
            book.groups.insert(group.number, group);
            book.save().await?;
        }
        if room == 0 {
            book.pool_gathering()?;
        }
        book.save().await?;
        let mut queued: Vec<&Group> = book.groups.values().filter(is_queued).collect();
        queued.sort_by_key(|group| (Reverse(group.priority), group.round));
        Ok(queued.iter().filter_map(|group| group.case).take(if is_stopped { 0 } else { seats }).collect())
    }

    /// Puts a case's report in the outbox. If the process dies first, the case is run again, which gives that report.
    pub async fn conclude(&self, report: &Report, now: Timestamp) -> Result<(), AlertError> {
        let mut book = self.0.book(now).await?;
        let Some(number) = self.post(report, &book).await? else { return Ok(()) };
        let Some(group) = book.groups.get_mut(&number) else { return Ok(()) };
        group.stage = Stage::Reported(now);
        if self.0.was_halted(report) {
            group.unasked.extend(&group.alerts);
            let group = group.clone();
            set_unexamined(&group, true, &mut book)?;
        }
        book.save().await
    }

    /// Removes the alerts and messages that are older than the site keeps them. The evidence log is not touched.
    pub async fn prune(&self, now: Timestamp) -> Result<(), AlertError> {
        while self.0.book(now).await?.prune().await? {}
        self.0.outbox.prune(now).await
    }
}

impl Shared {
    /// The stop switch cut it short, so it is asked again and not sent.
    fn was_halted(&self, report: &Report) -> bool {
        report.verdict == Verdict::Unresolved && report.status != CaseStatus::Cancelled && self.is_stopped()
    }

    /// What still fires when its window closes is no longer explained by the work.
    fn release_held(&self, book: &mut Book) -> Result<(), AlertError> {
        let now = book.now;
        for (_, ids) in book.held()?.into_iter().filter(|(node, _)| self.window_over(node, now).is_none()) {
            for id in ids {
                let Some(mut filed) = book.get(id)? else { continue };
                filed.alert.state = State::Grouped;
                filed.alert.note = filed.alert.note.map(|note| note + ", and outlasted it");
                self.admit(filed, &self.atlas(), book)?;
            }
        }
        Ok(())
    }

    async fn open_case(&self, group: &mut Group, book: &mut Book<'_>) -> Result<(), AlertError> {
        let found = match group.stage {
            Stage::Opening(since) => self.unclaimed_case(since)?,
            _ => None,
        };
        let case = match found {
            Some(case) => case,
            None => {
                group.stage = Stage::Opening(Timestamp::now());
                book.groups.insert(group.number, group.clone());
                book.save().await?;
                let alerts = by_importance(group, book)?;
                let Question { text, symptom, devices } = self.question_on(&alerts);
                let new = NewCase { question: text, devices, window: window_of(&alerts), ..NewCase::default() };
                let case = self.cases.open(new, asker(symptom, &alerts)).await?;
                group.unasked.clear();
                case
            }
        };
        tracing::info!(%case, alerts = group.alerts.len(), "alerts opened a case");
        (group.case, group.stage, group.round) = (Some(case), Stage::Queued, 1);
        for mut filed in book.alerts_of(group)? {
            filed.alert.case = Some(case);
            book.put(filed);
        }
        Ok(())
    }

    /// The case that was opened just before the process died.
    fn unclaimed_case(&self, since: Timestamp) -> Result<Option<CaseId>, AlertError> {
        let claimed: Vec<_> = live_groups(&self.store)?.into_values().filter_map(|group| group.case).collect();
        let ours = self.cases.list()?.into_iter().filter(|case| case.requester == REQUESTER && case.opened_at >= since);
        Ok(ours.filter(|case| case.status == CaseStatus::Accepted).map(|case| case.id).find(|id| !claimed.contains(id)))
    }

    /// Asks about all the alerts again, since the latest report is the one that people read.
    async fn follow_up(&self, group: &mut Group, book: &mut Book<'_>) -> Result<(), AlertError> {
        let Some(case) = group.case else { return Ok(()) };
        match self.cases.summary(case).map(|summary| summary.status) {
            // Someone decided that this failure needs no investigation.
            Ok(CaseStatus::Cancelled) | Err(CaseError::Unknown(_)) => {
                group.unasked.clear();
                return Ok(());
            }
            Ok(CaseStatus::Completed | CaseStatus::Failed) => {
                let alerts = by_importance(group, book)?;
                let Question { text, symptom, devices } = self.question_on(&alerts);
                match self.cases.ask(case, Reply { text, devices }, asker(symptom, &alerts)).await {
                    Err(CaseError::Conflict(_)) => return Ok(()),
                    asked => asked?,
                }
                group.unasked.clear();
                set_unexamined(group, false, book)?;
            }
            // It was asked just before the process died.
            Ok(CaseStatus::Accepted) => {}
            // A person has it in hand.
            status => {
                group.stage = status.map(|_| Stage::Reported(book.now))?;
                return Ok(());
            }
        }
        (group.stage, group.round) = (Stage::Queued, group.round + 1);
        Ok(())
    }

    async fn tell_resolved(&self, group: &mut Group, book: &Book<'_>) -> Result<(), AlertError> {
        if let Some(notice) = notices::resolved(group, &by_importance(group, book)?) {
            self.outbox.post(notice).await?;
        }
        group.told_resolved = group.round;
        Ok(())
    }

    fn question_on(&self, alerts: &[Alert]) -> Question {
        question(alerts, &self.site.config.alerts.device_labels, &self.atlas())
    }
}

fn asker(symptom: Symptom, alerts: &[Alert]) -> Asker {
    Asker { symptom: Some(symptom), raised_at: alerts.iter().map(Alert::began_at).min(), ..REQUESTER.into() }
}

fn set_unexamined(group: &Group, unexamined: bool, book: &mut Book) -> Result<(), AlertError> {
    for mut filed in book.alerts_of(group)?.into_iter().filter(|filed| filed.alert.unexamined != unexamined) {
        filed.alert.unexamined = unexamined;
        book.put(filed);
    }
    Ok(())
}

fn by_importance(group: &Group, book: &Book) -> Result<Vec<Alert>, AlertError> {
    let mut alerts: Vec<Alert> = book.alerts_of(group)?.into_iter().map(|filed| filed.alert).collect();
    alerts
        .sort_by_key(|alert| (!group.unasked.contains(&alert.id), Reverse(alert.priority), alert.began_at(), alert.id));
    Ok(alerts)
}

fn window_of(alerts: &[Alert]) -> Option<Window> {
    let is_over = alerts.iter().all(|alert| alert.status == Status::Resolved);
    let end = alerts.iter().filter_map(|alert| Some(alert.resolved_at?.max(alert.began_at()))).max();
    Some(Window::of_alert(alerts.iter().map(Alert::began_at).min()?, end.filter(|_| is_over)))
}
