//! The outbox: messages are durable before they are sent, and are sent at least once.

mod courier;
mod http;
mod mail;
mod template;
mod wording;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use linesman_core::text::{did_you_mean, one_line, shorten};
use linesman_core::{CaseId, ChangeId, Digest, EvidenceId, Redacted, Report};
use linesman_site::Site;
use linesman_site::config::{Channel, ChannelKind, Event, Priority, picks};
use linesman_store::{Batch, Origin, Sealed, Store, Table, number_key as key};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use url::Url;

use crate::AlertError;
use crate::book::number_in;
use crate::group::has_passed;

const MESSAGES: Table<Message, Sealed> = Table::new("outbox", 1);
const NUMBERS: &str = "outbox";
/// The whole reports that webhooks carry, until they are delivered.
const REPORTS: Table<Value, Sealed> = Table::new("outbox-reports", 1);
const PENDING: Table<Turn> = Table::new("outbox-pending", 1);
/// When each notice was posted, by its key.
const POSTED: Table<Timestamp> = Table::new("outbox-posted", 1);
/// The ticket that a channel writes a case's messages to.
const TICKETS: Table<String, Sealed> = Table::new("outbox-tickets", 1);
const BY_ID: Table<String, Sealed> = Table::new("outbox-by-id", 1);

/// For the process, since a reload leaves two owners on one store for a moment.
static POSTING: Mutex<()> = Mutex::const_new(());

/// Something to tell every channel that wants it. Its text is plain, and may come from outside.
#[derive(Debug, Clone, Default)]
pub struct Notice {
    /// A notice whose key was posted before is dropped.
    pub key: String,
    pub event: Event,
    pub title: Redacted,
    pub lines: Vec<Redacted>,
    pub case: Option<CaseId>,
    pub change: Option<ChangeId>,
    /// By channel, a ticket that exists already for the case.
    pub tickets: BTreeMap<String, String>,
    /// Names of rows or nodes.
    pub devices: Vec<String>,
    pub priority: Priority,
    pub report: Option<Box<Report>>,
    /// What it quotes besides its case. Its messages are erased with any of these.
    pub records: Vec<EvidenceId>,
}

/// A notice on its way to one channel. Its JSON is public: fields are only ever added.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    /// The same in every attempt, so that a receiver can drop a duplicate.
    pub id: String,
    /// Its place in the outbox.
    pub number: u64,
    pub channel: String,
    pub event: Event,
    pub title: String,
    pub lines: Vec<String>,
    pub case: Option<CaseId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<ChangeId>,
    pub devices: Vec<String>,
    pub priority: Priority,
    /// The signed head of the evidence log.
    pub checkpoint: String,
    pub created_at: Timestamp,
    pub state: Delivery,
    pub attempts: u32,
    /// Why the latest attempt failed.
    pub error: Option<String>,
    pub delivered_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Delivery {
    Pending,
    Delivered,
    Failed,
}

impl Delivery {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Delivered => "delivered",
            Self::Failed => "failed",
        }
    }
}

/// What the courier needs to know of a pending message to choose the next.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Turn {
    channel: String,
    case: Option<CaseId>,
    since: Timestamp,
    due_at: Timestamp,
}

#[derive(Clone)]
pub struct Outbox {
    site: Arc<Site>,
    store: Store,
    console: Option<Url>,
}

impl Outbox {
    pub fn new(site: Arc<Site>, store: Store, console: Option<Url>) -> Self {
        Self { site, store, console }
    }

    /// Whether each channel's addresses and template can be used.
    pub fn check_channels(&self) -> Result<(), AlertError> {
        let site = &self.site;
        for (name, channel) in site.config.channels.iter().filter(|(_, it)| it.kind == ChannelKind::Email) {
            mail::parties(channel).map_err(|why| AlertError::Invalid(format!("site.toml: channels.{name}.{why}")))?;
        }
        for (name, channel) in &site.config.channels {
            template::check(channel).map_err(|why| AlertError::Invalid(format!("site.toml: channels.{name}.{why}")))?;
        }
        Ok(())
    }

    /// Returns once a message for each channel that wants it is durable. `linesman serve` delivers them.
    pub async fn post(&self, notice: Notice) -> Result<(), AlertError> {
        let wanting: Vec<_> = self.site.config.channels.iter().filter(|(_, it)| self.wants(it, &notice)).collect();
        let _turn = POSTING.lock().await;
        if wanting.is_empty() || self.store.has(POSTED, &notice.key)? {
            return Ok(());
        }
        let mut batch = Batch::default().put(POSTED, &notice.key, &Timestamp::now());
        let origins: Vec<_> =
            notice.records.iter().map(|id| Origin::Record(*id)).chain(notice.case.map(Origin::Case)).collect();
        for (name, channel) in wanting {
            let message = self.address(&notice, name, self.store.next_number(NUMBERS).await?)?;
            let place = key(message.number);
            batch = enqueue(batch, &message).seal(MESSAGES, &place, &message, &origins).seal(
                BY_ID,
                &message.id,
                &place,
                &origins,
            );
            if let (Some(report), ChannelKind::Webhook) = (&notice.report, channel.kind) {
                batch = batch.seal(REPORTS, &place, &json!(report), &origins);
            }
            if let Some((ticket, place)) = notice.tickets.get(name).zip(ticket_key(&message))
                && !self.store.has(TICKETS, &place)?
            {
                batch = batch.seal(TICKETS, &place, ticket, &origins);
            }
        }
        Ok(self.store.commit(batch).await.map(drop)?)
    }

    fn wants(&self, channel: &Channel, notice: &Notice) -> bool {
        let inventory = &self.site.inventory;
        let mut rows =
            notice.devices.iter().flat_map(|name| inventory.get(name).into_iter().chain(inventory.rows_of(name)));
        channel.events.as_ref().map_or(notice.event != Event::Checkpoint, |events| events.contains(&notice.event))
            && channel.priority.is_none_or(|lowest| notice.priority >= lowest)
            && channel.devices.as_ref().is_none_or(|wanted| rows.any(|row| picks(wanted, row)))
    }

    fn address(&self, notice: &Notice, channel: &str, number: u64) -> Result<Message, AlertError> {
        let now = Timestamp::now();
        let checkpoint =
            notice.report.as_ref().map_or_else(|| self.store.checkpoint(), |it| Ok(it.checkpoint.clone()))?;
        // No other site gives this id, and nor does this one after it is restored from a backup.
        let digest = Digest::of(format!("{checkpoint}\n{}\n{channel}\n{now}", notice.key));
        let line = |text: &str, most_chars| shorten(&one_line(text), most_chars).into_owned();
        Ok(Message {
            id: format!("msg-{}", hex::encode(&digest.0[..8])),
            number,
            channel: channel.to_owned(),
            event: notice.event,
            title: line(&notice.title, 150),
            lines: notice.lines.iter().map(|text| line(text, 500)).collect(),
            case: notice.case,
            change: notice.change,
            devices: notice.devices.clone(),
            priority: notice.priority,
            checkpoint,
            created_at: now,
            state: Delivery::Pending,
            attempts: 0,
            error: None,
            delivered_at: None,
        })
    }

    /// Newest first: at most `limit` whose number is below `before`.
    pub fn list(&self, state: Option<Delivery>, before: Option<u64>, limit: usize) -> Result<Vec<Message>, AlertError> {
        let mut found = Vec::new();
        self.store.walk((MESSAGES, ""), before.map(key), true, |_, message| {
            found.extend(Some(message).filter(|it| state.is_none_or(|state| state == it.state)));
            Ok::<_, AlertError>(found.len() < limit)
        })?;
        Ok(found)
    }

    pub(crate) fn pending(&self) -> Result<usize, AlertError> {
        Ok(self.store.scan(PENDING, "")?.len())
    }

    /// Puts a message that failed back in line, or makes one that waits due now.
    pub async fn retry(&self, id: &str) -> Result<Message, AlertError> {
        let unknown = || {
            AlertError::Unknown(format!("there is no message {:?}; `linesman outbox list` shows them", shorten(id, 40)))
        };
        let place = self.store.load(BY_ID, &id.trim().to_lowercase())?.ok_or_else(unknown)?;
        let mut message = self.store.load(MESSAGES, &place)?.ok_or_else(unknown)?;
        if message.state == Delivery::Delivered {
            return Err(AlertError::Conflict(format!("{} was delivered already", message.id)));
        }
        self.channel(&message.channel)?;
        message.state = Delivery::Pending;
        self.store.commit(enqueue(Batch::default(), &message).update(MESSAGES, &place, &message)).await?;
        Ok(message)
    }

    /// Sends a test at once, whatever the channel's filters, and tries only once. It is not kept.
    pub async fn test(&self, name: &str, requester: &str) -> Result<Message, AlertError> {
        self.check_channels()?;
        let notice = Notice {
            title: Redacted::composed(format!("A test of the channel {name}")),
            lines: vec![Redacted::composed(format!("{requester} asked for it. Reports on alerts will arrive here."))],
            ..Notice::default()
        };
        let mut message = self.address(&notice, name, 0)?;
        let sent = self.send(self.channel(name)?, &message, None, None).await;
        courier::note(&mut message, sent.as_ref().err(), Timestamp::now());
        message.state = if sent.is_ok() { Delivery::Delivered } else { Delivery::Failed };
        Ok(message)
    }

    fn channel(&self, name: &str) -> Result<&Channel, AlertError> {
        let channels = &self.site.config.channels;
        channels.get(name).ok_or_else(|| {
            let hint = did_you_mean(name, channels.keys().map(String::as_str));
            AlertError::Invalid(format!("site.toml has no [channels.{}]{hint}", shorten(name, 40)))
        })
    }

    pub(crate) async fn prune(&self, now: Timestamp) -> Result<(), AlertError> {
        let is_old = |at: Timestamp| now > at && has_passed(self.site.config.alerts.keep, at, now);
        let mut gone = Vec::new();
        self.store.walk((MESSAGES, ""), None, false, |place, message| {
            if is_old(message.created_at) && message.state != Delivery::Pending {
                gone.push((place.to_owned(), message.id));
            }
            Ok::<_, AlertError>(is_old(message.created_at))
        })?;
        let remove = |batch: Batch, (place, id): &(String, String)| {
            batch.remove(MESSAGES, place).remove(REPORTS, place).remove(BY_ID, id)
        };
        let posted = self.store.scan(POSTED, "")?.into_iter().filter(|(_, at)| is_old(*at));
        let batch =
            posted.fold(gone.iter().fold(Batch::default(), remove), |batch, (key, _)| batch.remove(POSTED, &key));
        Ok(self.store.apply(batch).await?)
    }

    fn turns(&self) -> Result<Vec<(u64, Turn)>, AlertError> {
        Ok(self.store.scan(PENDING, "")?.into_iter().map(|(key, turn)| (number_in(&key), turn)).collect())
    }
}

fn ticket_key(message: &Message) -> Option<String> {
    message.case.map(|case| format!("{}/{}", key(case.0), message.channel))
}

fn enqueue(batch: Batch, message: &Message) -> Batch {
    let now = Timestamp::now();
    let turn = Turn { channel: message.channel.clone(), case: message.case, since: now, due_at: now };
    batch.put(PENDING, &key(message.number), &turn)
}
