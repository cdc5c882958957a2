//! A running link: sending letters, saying hello, and acting on receipts.

use std::collections::VecDeque;
use std::pin::pin;
use std::time::Duration;

use async_nats::{Client, Subscriber, jetstream};
use futures::StreamExt;
use jiff::Timestamp;
use ring::signature::Ed25519KeyPair;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::outbox::{Outbox, Progress};
use super::requests::Desk;
use super::{Api, ENDED, Link};
use crate::bus::lock;
use crate::identity::{RENEWAL, random, write_private};
use crate::wire::{self, About, Content, Hello, Letter, Receipt, Unopened};
use crate::{FleetError, Outcome};

pub const AFTER_FAILURE: Duration = Duration::from_secs(5);
/// How often the log is looked at, and how soon a letter is asked after.
const TICK: Duration = Duration::from_secs(1);
const BETWEEN_HELLOS: Duration = Duration::from_millis(200);
/// How many unconfirmed letters JetStream is given. The rest wait on the site's disk.
const WINDOW: u64 = 128;
/// How long to wait before letters that the hub lacks are sent again. It doubles while that does not help.
const PATIENCE: Duration = Duration::from_secs(5);
const LONGEST_PATIENCE: Duration = Duration::from_secs(600);
const OPEN_HELLOS: usize = 16;

pub struct Session<'a> {
    link: &'a Link,
    desk: Desk<'a>,
    key: Ed25519KeyPair,
    outbox: Outbox,
    checkpoint_due: Instant,
    renewal_due: Instant,
    /// The last letter that JetStream took, and how many of those it took are unconfirmed.
    published: u64,
    in_flight: u64,
    moved_at: Instant,
    patience: Duration,
    /// The nonces of hellos that have had no receipt, oldest first, with when each was sent.
    open_hellos: VecDeque<(String, Instant)>,
    hello_at: Instant,
    hello_due: Instant,
    hello_pause: Duration,
    connection: Option<u64>,
}

impl<'a> Session<'a> {
    /// Ends at `stop`, or when the store fails.
    pub async fn run(link: &'a Link, api: &'a Api, stop: &CancellationToken) -> Result<(), FleetError> {
        if link.store.has(ENDED, &link.enrolment()?)? {
            return Err(removed());
        }
        let (outbox, now) = (Outbox::load(link.store.clone())?, Instant::now());
        let mut session = Self {
            link,
            desk: Desk { store: &link.store, api: link.settings.requests.map(|_| api) },
            key: link.identity.site_key.pair()?,
            published: outbox.confirmed(),
            outbox,
            checkpoint_due: now,
            renewal_due: now,
            in_flight: 0,
            moved_at: now,
            patience: PATIENCE,
            open_hellos: VecDeque::new(),
            hello_at: now,
            hello_due: now,
            hello_pause: TICK,
            connection: None,
        };
        let mut connecting = pin!(link.bus.connect());
        let client = loop {
            session.follow_log().await?;
            tokio::select! {
                client = &mut connecting => break client,
                () = sleep(TICK) => {}
                () = stop.cancelled() => return Ok(()),
            }
        };
        let receipts = client.subscribe(link.identity.seat.receipts()).await.map_err(FleetError::nats)?;
        session.converse(&client, receipts, stop).await
    }

    async fn converse(
        &mut self,
        client: &Client,
        mut receipts: Subscriber,
        stop: &CancellationToken,
    ) -> Result<(), FleetError> {
        let stream = jetstream::new(client.clone());
        loop {
            self.follow_log().await?;
            let mut wake = Instant::now() + TICK;
            let connection = self.link.bus.health.present_connection();
            if connection.is_some() {
                if self.connection != connection {
                    self.connection = connection;
                    self.hello_within(Duration::ZERO);
                }
                // Safe to cut short: a letter that is sent twice is taken once.
                stop.run_until_cancelled(self.send_letters(&stream)).await.transpose()?;
                if self.hello_due <= Instant::now() {
                    self.say_hello(client).await?;
                }
                wake = wake.min(self.hello_due);
            }
            let message = tokio::select! {
                biased;
                () = stop.cancelled() => return Ok(()),
                message = receipts.next() => message.ok_or_else(|| FleetError::nats("the connection was closed"))?,
                () = sleep_until(wake) => continue,
            };
            self.hear(&message.payload).await?;
        }
    }

    async fn follow_log(&mut self) -> Result<(), FleetError> {
        if self.outbox.follow_log(&self.link.sharing, self.checkpoint_due <= Instant::now()).await? {
            self.checkpoint_due = Instant::now() + self.link.settings.heartbeat;
        }
        Ok(())
    }

    async fn send_letters(&mut self, stream: &jetstream::Context) -> Result<(), FleetError> {
        let (subject, until) = (self.link.identity.seat.letters(), Instant::now() + TICK);
        while self.in_flight < WINDOW
            && Instant::now() < until
            && let Some((number, content)) = self.outbox.next(self.published)?
        {
            let letter = Letter { machine: self.link.identity.machine.clone(), number, after: self.published, content };
            let message = seal_to_fit(letter, &subject, &self.key)?;
            if let Err(error) = async { stream.publish(subject.clone(), message.into()).await?.await }.await {
                self.link.bus.health.fail(format!("JetStream takes no letters, so they wait here: {error}"));
                break;
            }
            (self.published, self.in_flight, self.moved_at) = (number, self.in_flight + 1, Instant::now());
            self.hello_within(TICK);
        }
        Ok(())
    }

    fn hello_within(&mut self, delay: Duration) {
        self.hello_due = self.hello_due.min((Instant::now() + delay).max(self.hello_at + BETWEEN_HELLOS));
        self.hello_pause = TICK;
    }

    async fn say_hello(&mut self, client: &Client) -> Result<(), FleetError> {
        let Link { settings, identity, devices, bus, .. } = self.link;
        if self.open_hellos.len() >= 3 {
            bus.health.fail("NATS is reached, but the hub does not answer");
        }
        let about = About {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            devices: *devices,
            queued: self.outbox.queued() - self.in_flight.min(self.outbox.queued()),
            requests: settings.requests.map(|role| role.as_str().to_owned()),
            heartbeat_seconds: settings.heartbeat.as_secs_f32().ceil() as u32,
        };
        let renew = (self.renewal_due <= Instant::now()).then(|| bus.keys.public_key().map(hex::encode)).transpose()?;
        let hello = Hello { machine: identity.machine.clone(), nonce: hex::encode(random::<16>()?), about, renew };
        let message = wire::seal(&hello, &identity.seat.hellos(), &self.key)?.unwrap_or_default();
        self.hello_at = Instant::now();
        self.hello_pause = (self.hello_pause * 2).min(settings.heartbeat);
        self.hello_due = self.hello_at + jittered(self.hello_pause);
        if self.open_hellos.len() == OPEN_HELLOS {
            self.open_hellos.pop_front();
        }
        self.open_hellos.push_back((hello.nonce, self.hello_at));
        client.publish(identity.seat.hellos(), message.into()).await.map_err(FleetError::nats)
    }

    async fn hear(&mut self, message: &[u8]) -> Result<(), FleetError> {
        let Link { identity, bus, .. } = self.link;
        // The hub has a request. The nudge needs no signature, since all it causes is a hello.
        if message.is_empty() {
            self.hello_within(Duration::ZERO);
            return Ok(());
        }
        let receipt: Receipt = match wire::open(message, &identity.seat.receipts(), &identity.hub_key) {
            Ok(receipt) => receipt,
            Err(Unopened::NotSigned) => return Ok(()),
            Err(Unopened::NotUnderstood) => {
                bus.health.fail("the hub's answers cannot be read; upgrade Linesman here");
                return Ok(());
            }
        };
        let Some(index) = self.open_hellos.iter().position(|(nonce, _)| *nonce == receipt.nonce) else { return Ok(()) };
        let asked_at = self.open_hellos[index].1;
        self.open_hellos.drain(..=index);
        *lock(&self.link.hub_heard_at) = Some(Timestamp::now());
        if receipt.removed {
            self.link.store.put(ENDED, &self.link.enrolment()?, &()).await?;
            return Err(removed());
        }
        if let Some(certificate) = &receipt.certificate {
            write_private(&bus.keys.certificate(), certificate)?;
            self.renewal_due = Instant::now() + RENEWAL;
        }
        if let Some(refusal) = &receipt.refusal {
            bus.health.fail(format!("the hub refuses this box: {refusal}"));
            return Ok(());
        }
        self.settle(&receipt).await?;
        if !receipt.requests.is_empty() {
            self.desk.forget_old(receipt.at).await?;
        }
        for request in receipt.requests {
            let hub_time = receipt.at.checked_add(asked_at.elapsed()).unwrap_or(Timestamp::MAX);
            self.desk.take(request, hub_time, &mut self.outbox).await?;
        }
        Ok(())
    }

    async fn settle(&mut self, receipt: &Receipt) -> Result<(), FleetError> {
        let health = &self.link.bus.health;
        match self.outbox.settle(receipt).await? {
            Progress::Confirmed(count) => {
                (self.published, self.in_flight) =
                    (self.published.max(receipt.received), self.in_flight.saturating_sub(count));
                (self.moved_at, self.patience) = (Instant::now(), PATIENCE);
                health.recover();
            }
            Progress::StartedOver => {
                tracing::warn!("fleet link: the hub is not where this site left it, so every report is offered again");
                (self.published, self.in_flight, self.patience) = (receipt.received, 0, PATIENCE);
            }
            Progress::None if self.in_flight > 0 && receipt.caught_up && self.moved_at.elapsed() >= self.patience => {
                health.fail("letters did not reach the hub, and are being sent again");
                (self.published, self.in_flight) = (receipt.received, 0);
                self.patience = (self.patience * 2).min(LONGEST_PATIENCE);
            }
            Progress::None => {}
        }
        if self.outbox.queued() == 0 {
            health.recover();
            self.hello_due = self.hello_at + jittered(self.link.settings.heartbeat);
        }
        Ok(())
    }
}

fn removed() -> FleetError {
    let remedy = "join with a new invitation, or take [fleet] out of site.toml";
    FleetError::Conflict(format!("the hub has removed this site, so it connects no more; {remedy}"))
}

/// So that sites which came back together drift apart.
fn jittered(pause: Duration) -> Duration {
    pause.mul_f64(0.8 + fastrand::f64() * 0.2)
}

/// A letter that is too large goes without its bulk, rather than hold up those behind it.
fn seal_to_fit(mut letter: Letter, subject: &str, key: &Ed25519KeyPair) -> Result<Vec<u8>, FleetError> {
    if let Some(message) = wire::seal(&letter, subject, key)? {
        return Ok(message);
    }
    match &mut letter.content {
        Content::Report { text, .. } => *text = None,
        Content::Answer { outcome, .. } => {
            *outcome = Outcome::Refused { why: "the answer is too large to send; read it at the site".into() };
        }
        Content::Checkpoint(_) | Content::Erased => {}
    }
    wire::seal(&letter, subject, key)?.ok_or_else(|| FleetError::Failed("a letter is too large to send".into()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::identity::Seed;

    #[test]
    fn a_report_that_is_too_large_goes_in_brief() {
        let content = json!({
            "kind": "report",
            "brief": {"id": "case-1", "question": "Why?", "status": "completed", "verdict": "unresolved", "causes": []},
            "at": "2026-01-05T10:00:00Z",
            "evidence": "ev-1",
            "text": " ".repeat(16 << 20),
        });
        let letter =
            Letter { machine: "a".into(), number: 1, after: 0, content: serde_json::from_value(content).unwrap() };
        let seed = Seed([1; 32]);
        let message = seal_to_fit(letter, "a.1", &seed.pair().unwrap()).unwrap();
        let sent: Letter = wire::open(&message, "a.1", &seed.public().unwrap()).unwrap();
        assert!(matches!(sent.content, Content::Report { brief, text: None, .. } if brief.question == "Why?"));
    }
}
