//! Delivering what is pending, and deciding when to try again.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use linesman_core::text::{one_line, shorten};
use linesman_site::SecretSource;
use linesman_site::config::{Channel, ChannelKind};
use linesman_store::{Batch, number_key};
use secrecy::SecretString;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{Delivery, MESSAGES, Message, Outbox, PENDING, REPORTS, TICKETS, Turn, http, mail, ticket_key};
use crate::AlertError;
use crate::group::has_passed;

const TICK: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// Long enough for an outage that cuts the box off over a weekend.
const PATIENCE: Duration = Duration::from_secs(72 * 3600);

/// Why an attempt failed. It holds no secret.
#[derive(Debug)]
pub(super) struct Failure {
    pub why: String,
    /// The receiver refused it, and would again.
    pub is_final: bool,
    pub retry_after: Option<Duration>,
}

impl From<String> for Failure {
    fn from(why: String) -> Self {
        Self { why, is_final: false, retry_after: None }
    }
}

impl Outbox {
    /// Delivers until `stop`. A channel that hangs holds up no other.
    pub async fn run(&self, stop: CancellationToken) {
        let mut names: BTreeSet<String> = self.site.config.channels.keys().cloned().collect();
        // Those of a channel that has left site.toml must fail, and not wait for ever.
        names.extend(self.turns().unwrap_or_default().into_iter().map(|(_, turn)| turn.channel));
        let serve = async |name: &String| loop {
            let pause = match self.deliver_next(name, Timestamp::now()).await {
                Ok(true) => Duration::ZERO,
                Ok(false) => TICK,
                Err(error) => {
                    tracing::error!("the messages for the channel {name} cannot be read or marked: {error}");
                    LONGEST_PAUSE
                }
            };
            // An attempt under way may end first, or else a reload would send it twice.
            if stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
                return;
            }
        };
        let lanes: Vec<_> = names.iter().map(serve).collect();
        let overdue = async {
            stop.cancelled().await;
            tokio::time::sleep(Duration::from_secs(5)).await;
        };
        tokio::select! {
            _ = futures::future::join_all(lanes) => {}
            () = overdue => {}
        }
    }

    /// Tries the channel's oldest message that is due, and says whether there was one. A case's messages keep their order.
    pub async fn deliver_next(&self, name: &str, now: Timestamp) -> Result<bool, AlertError> {
        let mut cases_behind = HashSet::new();
        let is_next = |(_, turn): &(u64, Turn)| {
            let is_first = turn.channel == name && turn.case.is_none_or(|case| cases_behind.insert(case));
            is_first && (turn.due_at <= now || has_passed(12 * LONGEST_PAUSE + TICK, now, turn.due_at))
        };
        let Some((number, mut turn)) = self.turns()?.into_iter().find(is_next) else { return Ok(false) };
        let place = number_key(number);
        let Some(mut message) = self.store.load(MESSAGES, &place)? else {
            return Ok(self.store.remove(PENDING, &place).await.map(|()| true)?);
        };
        let started = tokio::time::Instant::now();
        let ticket = ticket_key(&message).map(|key| self.store.load(TICKETS, &key)).transpose()?.flatten();
        let sent = match self.channel(name) {
            Ok(channel) => self.send(channel, &message, self.store.load(REPORTS, &place)?, ticket).await,
            Err(gone) => Err(Failure { is_final: true, ..gone.to_string().into() }),
        };
        let now = now + started.elapsed();
        note(&mut message, sent.as_ref().err(), now);
        let batch = match sent {
            Ok(new_ticket) => {
                message.state = Delivery::Delivered;
                let batch = Batch::default().remove(PENDING, &place).remove(REPORTS, &place);
                match (new_ticket, ticket_key(&message), message.case) {
                    (Some(ticket), Some(key), Some(case)) => batch.seal(TICKETS, &key, &ticket, &[case.into()]),
                    _ => batch,
                }
            }
            Err(failure) if failure.is_final || (now > turn.since && has_passed(PATIENCE, turn.since, now)) => {
                tracing::error!("{} did not reach the channel {name}, and is given up: {}", message.id, failure.why);
                message.state = Delivery::Failed;
                Batch::default().remove(PENDING, &place)
            }
            Err(failure) => {
                tracing::warn!("{} did not reach the channel {name}, and is tried again: {}", message.id, failure.why);
                let pause = Duration::from_secs(1 << message.attempts.min(16)).min(LONGEST_PAUSE);
                turn.due_at = now + pause.max(failure.retry_after.unwrap_or_default().min(12 * LONGEST_PAUSE));
                Batch::default().put(PENDING, &place, &turn)
            }
        };
        self.store.commit(batch.update(MESSAGES, &place, &message)).await?;
        Ok(true)
    }

    /// Returns the ticket that the receiver made of it, if it made one.
    pub(super) async fn send(
        &self,
        channel: &Channel,
        message: &Message,
        report: Option<Value>,
        ticket: Option<String>,
    ) -> Result<Option<String>, Failure> {
        let page = message.change.map(|id| format!("/changes/{id}")).or(message.case.map(|id| format!("/cases/{id}")));
        let link = self.console.clone().zip(page).map(|(mut link, page)| {
            link.set_fragment(Some(&page));
            link
        });
        let sending = async {
            match channel.kind {
                ChannelKind::Email => mail::send(channel, message, link.as_ref()).await.map(|()| None),
                _ => http::send(channel, message, link.as_ref(), report, ticket).await,
            }
        };
        let late = |_| Err(format!("no answer within {:?}", channel.timeout).into());
        tokio::time::timeout(channel.timeout, sending).await.unwrap_or_else(late)
    }
}

pub(super) fn note(message: &mut Message, failure: Option<&Failure>, now: Timestamp) {
    message.attempts += 1;
    message.error = failure.map(|failure| shorten(&one_line(&failure.why), 400).into_owned());
    message.delivered_at = failure.is_none().then_some(now);
}

/// Read for each attempt, so that a mended secret needs no reload.
pub(super) async fn secret(key: &str, source: Option<&SecretSource>) -> Result<Option<SecretString>, String> {
    let Some(source) = source.cloned() else { return Ok(None) };
    let read = tokio::task::spawn_blocking(move || source.read_line()).await.map_err(|error| error.to_string())?;
    read.map(Some).map_err(|error| format!("{key}: {error}"))
}

/// The text of `ca_file`, if the channel has one.
pub(super) fn authorities(channel: &Channel) -> Result<Option<String>, String> {
    let Some(path) = &channel.ca_file else { return Ok(None) };
    match linesman_site::text::read(path) {
        Ok(pem) if pem.contains("-----BEGIN CERTIFICATE-----") => Ok(Some(pem)),
        Ok(_) => Err(format!("ca_file: {} holds no certificate in PEM form", path.display())),
        Err(error) => Err(format!("ca_file: {} cannot be read: {error}", path.display())),
    }
}
