//! One change, from its first write to its outcome.
//!
//! Each turn is decided from what is durable (the change's progress, and the gate's marks of the scripts that it has
//! issued) and from reading the device. So taking up an interrupted change is the same code, and repeats no write.

use std::time::Duration;

use jiff::Timestamp;
use linesman_access::{Ending, Reader, TimerState};
use linesman_core::change::{ChangeStatus, Expectation, Plan, Saving, Stage};
use linesman_core::{Device, EvidenceId, Halt};
use tokio::time::{Instant, sleep};

use crate::archive::Event;
use crate::survey::{Miss, Survey};
use crate::{Change, ChangeError, Changes, Progress};

/// How many pauses between reads make up the time that a change has to settle.
const PAUSES: u32 = 30;
const PAUSE: std::ops::Range<Duration> = Duration::from_millis(100)..Duration::from_secs(5);

pub(super) struct Run<'a> {
    changes: &'a Changes,
    change: Change,
    plan: Plan,
    progress: Progress,
    device: &'a Device,
    by: &'a str,
    /// Keeps the plugins as they were at the start.
    writer: Reader,
    /// Of the latest reads and writes, for the next step of the history.
    evidence: Vec<EvidenceId>,
}

type Outcome = (ChangeStatus, String);

/// What the device holds.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Seen {
    Before,
    After,
    Neither(String),
    Unread(String),
}

impl<'a> Run<'a> {
    pub fn new(changes: &'a Changes, change: Change, by: &'a str, writer: Reader) -> Result<Self, ChangeError> {
        let (Some(plan), Some(progress)) = (change.plan.clone(), change.progress.clone()) else {
            return Err(ChangeError::Unreadable(format!("{} lacks its plan or its progress", change.id)));
        };
        let device = changes.0.site.inventory.require(&plan.device)?;
        Ok(Self { changes, change, plan, progress, device, by, writer, evidence: Vec::new() })
    }

    pub async fn start(mut self) -> Result<(), ChangeError> {
        match self.write(Stage::Apply).await? {
            Ending::Unsent(why) => {
                self.withdraw(format!("No write was sent: {why}.")).await?;
                return Err(ChangeError::Conflict(format!("{} was not applied: {why}", self.change.id)));
            }
            Ending::Whole => {
                self.progress.accepted = true;
                self.step("The device took every line.").await?;
            }
            Ending::Rejected(why) => self.give_up(format!("A line was rejected: {why}")).await?,
            Ending::Lost(why) => self.step(format!("A reply was lost: {why}. Reading the device.")).await?,
        }
        self.conclude().await
    }

    pub async fn resume(mut self) -> Result<(), ChangeError> {
        if !self.has_begun(Stage::Apply)? {
            return self.withdraw("It was interrupted before any write was sent.".to_owned()).await;
        }
        self.change.set(ChangeStatus::Applying, format!("{} is recovering it.", self.by));
        self.step("Reading the device, to learn what happened.").await?;
        self.conclude().await
    }

    async fn conclude(mut self) -> Result<(), ChangeError> {
        let (status, mut detail) = match self.outcome().await {
            Ok(outcome) => outcome,
            // It stays as it is stored, which shows as unknown, until it is recovered.
            Err(ChangeError::Halt(Halt::Stopped(why))) => return self.step(format!("Interrupted: {why}.")).await,
            Err(error) => return Err(error),
        };
        if status == ChangeStatus::Unknown {
            detail += &format!(" {} is locked against further changes.", self.device.node());
        }
        self.change.set(status, &detail);
        self.step(detail).await
    }

    async fn outcome(&mut self) -> Result<Outcome, ChangeError> {
        if self.progress.trouble.is_none() {
            match self.carry_through().await? {
                Ok(outcome) => return Ok(outcome),
                Err(trouble) => self.give_up(trouble).await?,
            }
        }
        let (status, detail) = self.roll_back().await?;
        Ok((status, format!("{}. {detail}", self.progress.trouble.as_deref().unwrap_or_default())))
    }

    /// The inner error is why the change must be rolled back.
    async fn carry_through(&mut self) -> Result<Result<Outcome, String>, ChangeError> {
        if self.plan.effect.is_empty() && !self.progress.accepted {
            return Ok(Ok((ChangeStatus::Unknown, "No read can show whether the device ran it.".to_owned())));
        }
        if !self.progress.verified {
            if let Some(why) = self.verify().await? {
                return Ok(Err(why));
            }
            self.progress.verified = true;
            let symptom = if self.plan.symptom.is_empty() { "" } else { ", and the symptom has gone" };
            self.step(format!("The post-checks hold{symptom}.")).await?;
        }
        if self.plan.edit.timer_minutes.is_some() {
            let is_ours = self.is_timer_ours();
            if is_ours && !self.has_begun(Stage::Confirm)? && self.timer().await? != TimerState::Idle {
                self.send(Stage::Confirm).await?;
            }
            match self.timer().await? {
                TimerState::Idle => {}
                TimerState::Running if is_ours => return Ok(Err("The change could not be confirmed".to_owned())),
                _ => {
                    let why = "The post-checks held, but the device's timer may yet roll the change back.";
                    return Ok(Ok((ChangeStatus::Unknown, why.to_owned())));
                }
            }
        }
        if !self.plan.effect.is_empty() {
            match self.watch(|seen| !matches!(seen, Seen::Unread(_))).await? {
                Seen::After => {}
                Seen::Unread(why) => {
                    return Ok(Ok((ChangeStatus::Unknown, format!("The post-checks held, but then {why}."))));
                }
                _ => return Ok(Err("The change did not stay on the device".to_owned())),
            }
        }
        self.save().await.map(Ok)
    }

    async fn save(&mut self) -> Result<Outcome, ChangeError> {
        let mut refusal = String::new();
        if self.plan.edit.save && !self.has_begun(Stage::Save)? {
            match self.write(Stage::Save).await? {
                Ending::Whole => self.progress.saved = Some(true),
                Ending::Rejected(why) | Ending::Unsent(why) => (self.progress.saved, refusal) = (Some(false), why),
                Ending::Lost(_) => {}
            }
        }
        let (status, saving) = match (self.plan.saving, self.progress.saved) {
            (Saving::No, _) => (ChangeStatus::Applied, " It is not saved, so a restart loses it.".to_owned()),
            (Saving::Needless, _) => (ChangeStatus::Applied, String::new()),
            (Saving::Always, _) | (_, Some(true)) => (ChangeStatus::Applied, " It is saved.".to_owned()),
            (_, Some(false)) => {
                (ChangeStatus::Applied, format!(" It could not be saved, so a restart loses it: {refusal}."))
            }
            (_, None) => (ChangeStatus::Unknown, " Whether it was saved is not known; save by hand.".to_owned()),
        };
        Ok((status, format!("The change is in effect, and its checks held.{saving}")))
    }

    /// Why the checks did not come true in time. They must hold twice running, since a network takes a moment to
    /// show harm as well.
    async fn verify(&mut self) -> Result<Option<String>, ChangeError> {
        let later: Vec<Expectation> = [&self.plan.post_checks[..], &self.plan.symptom].concat();
        let (deadline, mut held) = (Instant::now() + self.settle(), false);
        loop {
            let is_last = Instant::now() >= deadline;
            let mut survey = self.survey();
            let [effect, later] = survey.judge([&self.plan.effect, &later]).await?;
            self.take(survey)?;
            self.progress.seen |= effect.is_none() && !self.plan.effect.is_empty();
            match (effect, later) {
                (None, None) if held => return Ok(None),
                (None, None) => held = true,
                (Some(miss), _) if is_last => return Ok(Some(format!("The change does not show: {}", miss.why()))),
                (_, Some(miss)) if is_last => return Ok(Some(format!("A post-check failed: {}", miss.why()))),
                _ => held = false,
            }
            self.pause().await;
        }
    }

    async fn roll_back(&mut self) -> Result<Outcome, ChangeError> {
        if self.plan.edit.undo.is_none() {
            return Ok((ChangeStatus::Failed, "It changes no configuration, so there is nothing to undo.".to_owned()));
        }
        let is_readable = |seen: &Seen| !matches!(seen, Seen::Unread(_));
        let mut is_under_way = self.has_begun(Stage::Revert)? || self.has_begun(Stage::Undo)?;
        let may_revert = self.plan.script(Stage::Revert).is_some() && self.is_timer_ours() && !is_under_way;
        if may_revert && self.timer().await? == TimerState::Running {
            self.watch(|_| true).await?;
            is_under_way = matches!(self.send(Stage::Revert).await?, Ending::Whole | Ending::Lost(_));
        }
        let mut seen = self.watch(|seen| *seen == Seen::Before || (!is_under_way && is_readable(seen))).await?;
        if seen == Seen::After && !self.has_begun(Stage::Undo)? {
            let is_under_way = matches!(self.send(Stage::Undo).await?, Ending::Whole | Ending::Lost(_));
            seen = self.watch(|seen| *seen == Seen::Before || (!is_under_way && is_readable(seen))).await?;
        }
        let timer = match self.plan.edit.timer_minutes.filter(|_| self.is_timer_ours()) {
            Some(minutes) => format!(" The device's own timer of {minutes} min may yet roll it back."),
            None => String::new(),
        };
        Ok(match seen {
            Seen::Before if self.progress.seen => {
                (ChangeStatus::RolledBack, "It was rolled back, and the device is as it was.".into())
            }
            Seen::Before => (ChangeStatus::Failed, "The device is as it was.".to_owned()),
            Seen::After => {
                (ChangeStatus::Unknown, format!("The rollback failed: the change is still on the device.{timer}"))
            }
            Seen::Neither(why) => {
                (ChangeStatus::Unknown, format!("The device is neither as it was nor as planned: {why}.{timer}"))
            }
            Seen::Unread(why) => (ChangeStatus::Unknown, format!("What the device holds is not known: {why}.{timer}")),
        })
    }

    /// Reads the device until it shows what is wanted, or its time to settle is over.
    async fn watch(&mut self, is_wanted: impl Fn(&Seen) -> bool) -> Result<Seen, ChangeError> {
        let deadline = Instant::now() + self.settle();
        loop {
            let is_last = Instant::now() >= deadline;
            let mut survey = self.survey();
            let seen = match survey.judge([&self.plan.pre_checks, &self.plan.effect]).await? {
                [None, _] => Seen::Before,
                [_, None] => Seen::After,
                [Some(Miss::Unread(why)), _] | [_, Some(Miss::Unread(why))] => Seen::Unread(why),
                [Some(Miss::Fails(why)), _] => Seen::Neither(why),
            };
            self.take(survey)?;
            self.progress.seen |= seen == Seen::After;
            if is_last || is_wanted(&seen) {
                return Ok(seen);
            }
            self.pause().await;
        }
    }

    async fn timer(&mut self) -> Result<TimerState, ChangeError> {
        let mut survey = self.survey();
        let state = survey.timer(self.device).await?;
        self.take(survey).map(|()| state)
    }

    /// A timer that runs after ours must have ended is someone else's.
    fn is_timer_ours(&self) -> bool {
        let length = Duration::from_secs(60 * self.plan.edit.timer_minutes.unwrap_or(0));
        self.progress.started_at + length > Timestamp::now()
    }

    async fn write(&mut self, stage: Stage) -> Result<Ending, ChangeError> {
        let request = self.change.request(self.by);
        let written = self.writer.write(&self.plan, &self.change.approvals, stage, &request).await?;
        self.evidence = written.evidence;
        Ok(written.ending)
    }

    async fn send(&mut self, stage: Stage) -> Result<Ending, ChangeError> {
        let ending = self.write(stage).await?;
        self.step(match &ending {
            Ending::Whole => format!("The device took the lines to {stage}."),
            Ending::Unsent(why) => format!("The lines to {stage} were not sent: {why}."),
            Ending::Rejected(why) | Ending::Lost(why) => format!("The lines to {stage} did not go through: {why}."),
        })
        .await?;
        Ok(ending)
    }

    fn has_begun(&self, stage: Stage) -> Result<bool, Halt> {
        self.writer.has_begun(self.change.id, stage)
    }

    /// Each is new, since a reader remembers for a while that a device gave it no session.
    fn survey(&self) -> Survey {
        Survey::new(self.changes.0.access.reader(), self.change.request(self.by))
    }

    /// Reads that the stop switch refused say nothing, so nothing is concluded from them.
    fn take(&mut self, survey: Survey) -> Result<(), ChangeError> {
        self.evidence = survey.evidence;
        self.writer.halted().map_or(Ok(()), |why| Err(Halt::Stopped(why).into()))
    }

    fn settle(&self) -> Duration {
        self.changes.0.site.config.changes.settle
    }

    async fn pause(&self) {
        sleep((self.settle() / PAUSES).clamp(PAUSE.start, PAUSE.end)).await;
    }

    async fn give_up(&mut self, trouble: String) -> Result<(), ChangeError> {
        self.progress.trouble = Some(trouble.clone());
        self.step(format!("{trouble}.")).await
    }

    /// Back to approved, since the approval was not used.
    async fn withdraw(&mut self, why: String) -> Result<(), ChangeError> {
        self.change.progress = None;
        self.change.set(ChangeStatus::Approved, &why);
        let event = Event { evidence: std::mem::take(&mut self.evidence), ..Event::new(self.by, why) };
        self.changes.0.archive.save(&mut self.change, event).await
    }

    async fn step(&mut self, text: impl Into<String>) -> Result<(), ChangeError> {
        let text = text.into();
        tracing::info!(change = %self.change.id, text, "changing");
        self.change.progress = Some(self.progress.clone());
        let event = Event { evidence: std::mem::take(&mut self.evidence), ..Event::new(self.by, text) };
        self.changes.0.archive.save(&mut self.change, event).await
    }
}
