//! A running hub: its side of NATS, and its housekeeping.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_nats::Client;
use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use async_nats::jetstream::{self, stream};
use futures::StreamExt;
use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Alarm, Hub};
use crate::bus::lock;
use crate::identity::{RENEWAL, write_private};
use crate::{FleetError, seat};

const STREAM: &str = "LINESMAN";
const CONSUMER: &str = "hub";
/// When either bound is reached the oldest letters are dropped, and their sites send them again.
const STREAM_BYTES: i64 = 1 << 30;
const LETTERS_OF_A_SITE: i64 = 256;
const LETTERS_AT_ONCE: usize = 256;

const AFTER_FAILURE: Duration = Duration::from_secs(2);
const QUIET: Duration = Duration::from_secs(2);
/// A nudge is lost if its site is between two servers just then.
const BETWEEN_NUDGES: Duration = Duration::from_secs(10);
const HOUSEKEEPING: Duration = Duration::from_secs(300);

/// Gets each new alarm with its site's name, and at the start those that still stand.
pub type Alarms = mpsc::UnboundedSender<(String, Alarm)>;

impl Hub {
    /// Runs until `stop`. No failure ends it: each shows in [`Self::connection`], and is tried again.
    pub async fn serve(self: Arc<Self>, alarms: Alarms, stop: CancellationToken) {
        self.bus.health.set_running(true);
        for member in self.members().unwrap_or_default().into_iter().filter(|member| member.removed_at.is_none()) {
            member.alarm.into_iter().for_each(|alarm| _ = alarms.send((member.name.clone(), alarm)));
        }
        let caught_up = AtomicBool::new(false);
        let on_nats = async {
            let client = self.bus.connect().await;
            tokio::join!(
                self.persist(|| self.read_letters(&client, &caught_up, &alarms)),
                self.persist(|| self.answer_hellos(&client, &caught_up)),
                self.persist(|| self.nudge(&client)),
            )
        };
        stop.run_until_cancelled(async {
            tokio::join!(on_nats, self.persist(|| self.keep_house()), self.persist(|| self.renew()))
        })
        .await;
        if let Err(error) = self.store_heartbeats().await {
            self.bus.health.fail(error);
        }
        self.bus.health.set_running(false);
    }

    async fn persist<F: Future<Output = Result<Infallible, FleetError>>>(&self, work: impl Fn() -> F) {
        loop {
            let Err(error) = work().await;
            self.bus.health.fail(error);
            sleep(AFTER_FAILURE).await;
        }
    }

    /// Makes the stream and its consumer if they are missing, as on servers that are new or were wiped.
    async fn consumer(&self, client: &Client) -> Result<PullConsumer, FleetError> {
        let stream = stream::Config {
            name: STREAM.into(),
            subjects: vec![seat::LETTERS.into()],
            retention: stream::RetentionPolicy::WorkQueue,
            max_bytes: STREAM_BYTES,
            max_messages_per_subject: LETTERS_OF_A_SITE,
            num_replicas: self.settings.servers.len().min(3),
            deny_delete: true,
            deny_purge: true,
            ..Default::default()
        };
        let consumer = pull::Config {
            durable_name: Some(CONSUMER.into()),
            ack_policy: AckPolicy::Explicit,
            max_ack_pending: 16 * LETTERS_AT_ONCE as i64,
            ..Default::default()
        };
        let not_ready = |error: &dyn std::error::Error| FleetError::Nats(format!("JetStream is not ready: {error}"));
        let stream =
            jetstream::new(client.clone()).get_or_create_stream(stream).await.map_err(|error| not_ready(&error))?;
        stream.get_or_create_consumer(CONSUMER, consumer).await.map_err(|error| not_ready(&error))
    }

    async fn read_letters(
        self: &Arc<Self>,
        client: &Client,
        caught_up: &AtomicBool,
        alarms: &Alarms,
    ) -> Result<Infallible, FleetError> {
        caught_up.store(false, Ordering::Relaxed);
        let (consumer, connection) = (self.consumer(client).await?, self.bus.health.present_connection());
        let pulls = consumer.stream().max_messages_per_batch(LETTERS_AT_ONCE).expires(3 * QUIET).heartbeat(QUIET);
        let mut runs = pulls.messages().await.map_err(FleetError::nats)?.ready_chunks(LETTERS_AT_ONCE);
        self.bus.health.recover();
        loop {
            if connection != self.bus.health.present_connection() {
                return Err(FleetError::nats("the connection was lost"));
            }
            let Ok(run) = timeout(QUIET, runs.next()).await else {
                caught_up.store(true, Ordering::Relaxed);
                continue;
            };
            let (mut messages, mut failure) = (Vec::new(), None);
            for message in run.ok_or_else(|| FleetError::nats("the stream of letters ended"))? {
                match message {
                    Ok(message) => messages.push(message),
                    Err(error) => failure = Some(error),
                }
            }
            caught_up.store(false, Ordering::Relaxed);
            let letters = messages.iter().map(|message| (message.subject.to_string(), message.payload.to_vec()));
            for alarm in self.take_letters(letters.collect()).await? {
                let _ = alarms.send(alarm);
            }
            for message in &messages {
                message.ack().await.map_err(FleetError::nats)?;
            }
            if let Some(error) = failure {
                return Err(FleetError::Nats(format!("JetStream stopped delivering: {error}")));
            }
            self.bus.health.recover();
            let is_last = messages.last().is_some_and(|last| last.info().is_ok_and(|info| info.pending == 0));
            caught_up.store(is_last, Ordering::Relaxed);
        }
    }

    async fn answer_hellos(&self, client: &Client, caught_up: &AtomicBool) -> Result<Infallible, FleetError> {
        let mut hellos = client.subscribe(seat::HELLOS).await.map_err(FleetError::nats)?;
        loop {
            let hello = hellos.next().await.ok_or_else(|| FleetError::nats("the connection was closed"))?;
            if let Some((subject, receipt)) =
                self.answer_hello(&hello.subject, &hello.payload, caught_up.load(Ordering::Relaxed))?
            {
                client.publish(subject, receipt.into()).await.map_err(FleetError::nats)?;
            }
        }
    }

    /// Has the sites that have a request, or were removed, say hello now, rather than at their next heartbeat.
    async fn nudge(&self, client: &Client) -> Result<Infallible, FleetError> {
        loop {
            let retired = std::mem::take(&mut *lock(&self.retired));
            for seat in retired {
                client.publish(seat.receipts(), Vec::new().into()).await.map_err(FleetError::nats)?;
            }
            for name in self.sites_with_requests().await? {
                if let Some(member) = self.find_member(&name)? {
                    client.publish(member.seat.receipts(), Vec::new().into()).await.map_err(FleetError::nats)?;
                }
            }
            let _ = timeout(BETWEEN_NUDGES, self.new_requests.notified()).await;
        }
    }

    async fn renew(&self) -> Result<Infallible, FleetError> {
        loop {
            let keys = &self.bus.keys;
            write_private(&keys.certificate(), self.authority.renew(seat::HUB_USER, &keys.public_key()?)?)?;
            self.coming_expiry().inspect(|warning| tracing::warn!("fleet hub: {warning}"));
            sleep(RENEWAL).await;
        }
    }

    async fn keep_house(&self) -> Result<Infallible, FleetError> {
        loop {
            let too_old = Timestamp::now().checked_sub(self.settings.keep_reports).unwrap_or(Timestamp::MIN);
            self.delete_reports_before(too_old).await?;
            self.delete_requests_before(too_old).await?;
            self.store_heartbeats().await?;
            sleep(HOUSEKEEPING).await;
        }
    }
}
