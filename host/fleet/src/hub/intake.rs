//! Taking in what sites send: letters, each once and in order, and hellos.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use linesman_core::EvidenceId;
use linesman_store::Batch;

use super::members::{Heard, Member};
use super::witness::witness;
use super::{Alarm, CaseRow, Hub, event};
use crate::FleetError;
use crate::bus::lock;
use crate::wire::{self, Content, Hello, Letter, Receipt, Unopened};

const TWO_BOXES: &str = "another box has joined with the same invitation; enrol each box under a name of its own";
const REMOVED: &str = "this enrolment has ended";
const UNREADABLE: &str = "it sends what this release cannot read, and keeps it meanwhile; upgrade the hub";

/// A subject and its payload.
pub type Message = (String, Vec<u8>);

/// What a run of letters comes to, before it is written in one commit.
#[derive(Default)]
struct Intake {
    batch: Batch,
    changed: HashMap<String, Member>,
    /// By their keys.
    reports: HashMap<String, CaseRow>,
    /// The keys of the answers that hold a record.
    fetched: Vec<(String, EvidenceId)>,
    alarms: Vec<(String, Alarm)>,
}

impl Hub {
    /// Returns the new alarms, once everything is durable.
    pub(super) async fn take_letters(
        self: &Arc<Self>,
        messages: Vec<Message>,
    ) -> Result<Vec<(String, Alarm)>, FleetError> {
        let (turn, hub) = (self.take_turn().await, self.clone());
        let read =
            move || messages.iter().try_fold(Intake::default(), |intake, message| hub.take_letter(intake, message));
        let Intake { batch, changed, alarms, .. } = tokio::task::spawn_blocking(read).await??;
        if !changed.is_empty() {
            self.commit(turn, changed.values().fold(batch, |batch, member| member.save(batch))).await?;
        }
        Ok(alarms)
    }

    fn take_letter(&self, mut intake: Intake, (subject, payload): &Message) -> Result<Intake, FleetError> {
        let Some(stored) = self.member_at(subject)? else { return Ok(intake) };
        let mut member = intake.changed.get(&stored.name).cloned().unwrap_or(stored);
        let trouble = match wire::open::<Letter>(payload, subject, &member.key) {
            Err(Unopened::NotSigned) => return Ok(intake),
            Err(Unopened::NotUnderstood) => UNREADABLE,
            Ok(letter) if member.is_from_another(&letter.machine) => TWO_BOXES,
            // A repeat, or one that overtook another. The site sends again from where its receipt says we are.
            Ok(letter) if letter.after != member.received || letter.number <= letter.after => return Ok(intake),
            Ok(letter) => {
                (member.received, member.machine) = (letter.number, Some(letter.machine));
                member.trouble.take_if(|trouble| trouble == UNREADABLE);
                intake = self.apply(intake, &mut member, letter.content, payload)?;
                intake.changed.insert(member.name.clone(), member);
                return Ok(intake);
            }
        };
        if member.trouble.replace(trouble.into()).as_deref() != Some(trouble) {
            tracing::warn!("fleet hub: {}: {trouble}", member.name);
            intake.changed.insert(member.name.clone(), member);
        }
        Ok(intake)
    }

    fn apply(
        &self,
        mut intake: Intake,
        member: &mut Member,
        content: Content,
        payload: &[u8],
    ) -> Result<Intake, FleetError> {
        let site = member.name.clone();
        match content {
            Content::Report { brief, at, evidence, .. } => {
                let row =
                    CaseRow { site, brief: brief.bounded(), evidence, ended_at: at, received_at: Timestamp::now() };
                if !self.has_report(&row)? && intake.reports.insert(row.key(), row.clone()).is_none() {
                    intake.batch = row.save(payload, intake.batch);
                    member.reports += 1;
                }
            }
            Content::Checkpoint(claim) => {
                if !claim.erased.is_empty() {
                    intake = self.erase(intake, &site, &claim.erased)?;
                }
                let last_good = member.witnessed.clone();
                if let Err(why) = witness(&mut member.witnessed, claim)
                    && member.alarm.is_none()
                {
                    let [before, after] =
                        [&last_good, &member.witnessed].map(|it| it.as_ref().map_or("", |it| &it.note));
                    let text =
                        format!("The evidence log of {site} is in doubt: {why}.\n\nBefore:\n{before}\nNow:\n{after}");
                    intake.batch = intake.batch.append(event("fleet", "a checkpoint was not consistent", text));
                    let alarm = member.alarm.insert(Alarm { at: Timestamp::now(), why, last_good });
                    intake.alarms.push((site, alarm.clone()));
                }
            }
            Content::Answer { request, at, outcome } => {
                intake.fetched.extend(outcome.record().map(|id| (format!("{request}/{site}"), id)));
                intake.batch = self.save_answer(&site, &request, at, outcome, intake.batch)?;
            }
            Content::Erased => {}
        }
        Ok(intake)
    }

    /// Removes the hub's copies of what a site has erased, those that came in the same run of letters too.
    fn erase(&self, mut intake: Intake, site: &str, runs: &[[EvidenceId; 2]]) -> Result<Intake, FleetError> {
        let is_erased = |id: EvidenceId| runs.iter().any(|[first, last]| (*first..=*last).contains(&id));
        let rows =
            self.all_rows_of(site)?.into_iter().chain(intake.reports.values().filter(|it| it.site == site).cloned());
        intake.batch = rows.filter(|row| is_erased(row.evidence)).fold(intake.batch, |batch, row| row.remove(batch));
        let is_its = |key: &str| key.split_once('/').is_some_and(|(_, from)| from == site);
        for (key, id) in self.fetched_records()?.iter().chain(&intake.fetched) {
            if is_its(key) && is_erased(*id) {
                intake.batch = Self::withdraw_answer(key, intake.batch);
            }
        }
        Ok(intake)
    }

    /// The receipt for a hello. It goes to the seat that signed the hello, never to a reply address.
    pub(super) fn answer_hello(
        &self,
        subject: &str,
        payload: &[u8],
        caught_up: bool,
    ) -> Result<Option<Message>, FleetError> {
        let at = Timestamp::now();
        let Some(member) = self.member_at(subject)? else {
            // Its key may be forgotten, and the answer gives nothing away.
            let Some((seat, Hello { nonce, .. })) = self.given_seat(subject)?.zip(wire::reopen(payload)) else {
                return Ok(None);
            };
            let receipt = Receipt { nonce, at, refusal: Some(REMOVED.into()), removed: true, ..Receipt::default() };
            return Ok(wire::seal(&receipt, &seat.receipts(), &self.key)?.map(|payload| (seat.receipts(), payload)));
        };
        let Ok(Hello { machine, nonce, about, renew }) = wire::open(payload, subject, &member.key) else {
            return Ok(None);
        };
        let mut receipt = Receipt { nonce, at, caught_up, ..Receipt::default() };
        if member.is_from_another(&machine) {
            receipt.refusal = Some(TWO_BOXES.into());
        } else {
            lock(&self.heard).insert(member.name.clone(), Heard { at, about: about.bounded() });
            receipt.received = member.received;
            let key = renew.and_then(|key| hex::decode(key).ok());
            receipt.certificate = key.and_then(|key| self.authority.renew(&member.seat.user(), &key).ok());
            receipt.witnessed = member.witnessed.map_or(0, |witnessed| witnessed.records);
            // Until a letter has settled which box this is, two could each run a request.
            if member.machine.is_some() {
                receipt.requests = self.pending_for(&member.name)?;
            }
        }
        let subject = member.seat.receipts();
        Ok(wire::seal(&receipt, &subject, &self.key)?.map(|payload| (subject, payload)))
    }
}
