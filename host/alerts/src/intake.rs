//! Taking alerts in: telling news from duplicates, deciding what becomes of each, and storing them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use linesman_core::text::{counted, shorten};
use linesman_core::{AlertId, EvidenceId, Inventory, Redacted, Request, StateKind};
use linesman_site::config::{Priority, Unmatched};
use linesman_store::{Entry, Header, Origin, RecordKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::alerts::Shared;
use crate::atlas::Atlas;
use crate::book::{Book, Filed};
use crate::group::has_passed;
use crate::incoming::{Incoming, Posting};
use crate::naming;
use crate::{Alert, AlertError, Alerts, Source, State, Status, notices};

/// What is listed of an alert. The record of its delivery keeps every byte.
const MOST_LABELS: usize = 64;
const NAME_CHARS: usize = 120;
const VALUE_CHARS: usize = 1000;
const SECRET_LABELS: [&str; 7] = ["password", "passwd", "passphrase", "secret", "token", "community", "authorization"];

pub struct Sender {
    /// As it appears in records.
    pub name: String,
    /// The devices that it may speak of. Absent: the whole site.
    pub devices: Option<Arc<Inventory>>,
}

/// What became of the alerts of one request. All of them are durable.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    /// An id for each, in the order sent. A duplicate has the id of the first.
    pub alerts: Vec<AlertId>,
    pub new: usize,
    pub duplicates: usize,
    pub resolved: usize,
    /// How many of the new ones name no device of the inventory.
    pub unmatched: usize,
}

impl Alerts {
    /// Returns once every alert is durable.
    pub async fn receive(&self, posting: Posting, sender: Sender, now: Timestamp) -> Result<Receipt, AlertError> {
        // A task of its own: a sender that hangs up must not close the book while a write is under way.
        let shared = self.0.clone();
        tokio::spawn(async move { shared.receive(posting, &sender, now).await }).await?
    }
}

impl Shared {
    async fn receive(&self, posting: Posting, sender: &Sender, now: Timestamp) -> Result<Receipt, AlertError> {
        let Posting { source, alerts, left_out, raw } = posting;
        let (atlas, mut book) = (self.atlas(), self.book(now).await?);
        let (mut receipt, mut news, mut unmatched) = (Receipt::default(), Vec::new(), None);
        let mut known = HashMap::<String, Vec<AlertId>>::new();
        for incoming in alerts {
            // Or else a sender that is confined to some devices could resolve the alerts of others.
            let owner = sender.devices.as_ref().map_or(String::new(), |_| format!("-{}", hex::encode(&sender.name)));
            let series = incoming.series.clone() + &owner;
            if !known.contains_key(&series) {
                known.insert(series.clone(), book.occurrences(&series)?);
            }
            let occurrences = known.entry(series.clone()).or_default();
            let id = match self.recognise(&incoming, occurrences, &book)? {
                Some(mut filed) => {
                    let id = filed.alert.id;
                    filed.alert.last_seen_at = now;
                    if incoming.status == Status::Resolved && filed.alert.status != Status::Resolved {
                        resolve(&mut filed, incoming.ends_at, &mut book)?;
                        receipt.resolved += 1;
                        news.push(id);
                    } else {
                        filed.alert.repeats += 1;
                        receipt.duplicates += 1;
                    }
                    book.put(filed);
                    id
                }
                // Most lines that say "up" follow no alert.
                None if incoming.status == Status::Resolved && matches!(source, Source::Syslog | Source::Traps) => {
                    continue;
                }
                None => {
                    let alert = self.describe(book.next_id(), &incoming, (source, sender), &atlas, now);
                    let id = alert.id;
                    if alert.state == State::Unmatched {
                        receipt.unmatched += 1;
                        unmatched.get_or_insert_with(|| alert.clone());
                    }
                    self.admit(Filed { series, group: None, alert }, &atlas, &mut book)?;
                    occurrences.push(id);
                    receipt.new += 1;
                    news.push(id);
                    id
                }
            };
            receipt.alerts.push(id);
        }
        if !news.is_empty() {
            let news: Vec<Filed> = news.iter().filter_map(|id| book.get(*id).transpose()).collect::<Result<_, _>>()?;
            let evidence = self.record(&news, (source, sender), left_out, raw).await?;
            for mut filed in news {
                filed.alert.evidence.get_or_insert(evidence);
                book.put(filed);
            }
            unmatched.iter_mut().for_each(|alert: &mut Alert| alert.evidence = Some(evidence));
        }
        book.save().await?;
        drop(book);
        if let Some(alert) = unmatched
            && let Err(error) = self.outbox.post(notices::unmatched(&alert)).await
        {
            tracing::error!("no message could be made of {}, which names no device: {error}", alert.id);
        }
        Ok(receipt)
    }

    /// The stored alert that this one repeats or resolves.
    fn recognise(&self, incoming: &Incoming, known: &[AlertId], book: &Book) -> Result<Option<Filed>, AlertError> {
        let is_recent = |at| !has_passed(self.site.config.alerts.window, at, book.now);
        let is_it = |alert: &Alert| match (incoming.starts_at.zip(alert.starts_at), incoming.status) {
            // One of a pair of senders may lag behind the other, but not for long.
            (Some((start, own)), status) if start == own => {
                status == Status::Resolved || alert.status != Status::Resolved || is_recent(alert.last_seen_at)
            }
            (Some((start, own)), Status::Resolved) => alert.status == Status::Firing && own < start,
            (Some(_), _) => false,
            (None, Status::Resolved) => true,
            (None, _) => alert.status != Status::Resolved && is_recent(alert.last_seen_at),
        };
        let mut candidates = Vec::new();
        for id in known.iter().rev().take(if incoming.starts_at.is_some() { 32 } else { 1 }) {
            candidates.extend(book.get(*id)?.filter(|filed| is_it(&filed.alert)));
        }
        Ok(candidates.into_iter().min_by_key(|filed| filed.alert.starts_at != incoming.starts_at))
    }

    fn describe(
        &self,
        id: AlertId,
        incoming: &Incoming,
        (source, sender): (Source, &Sender),
        atlas: &Atlas,
        now: Timestamp,
    ) -> Alert {
        let settings = &self.site.config.alerts;
        let is_among = |words: &[String], word: &str| words.iter().any(|known| known.eq_ignore_ascii_case(word));
        let labelled = naming::device_names(&incoming.name, &incoming.labels, &settings.device_labels, atlas);
        let values: Vec<&str> = incoming.device.as_deref().into_iter().chain(labelled).collect();
        let may_speak_of = |node: &str| sender.devices.as_ref().is_none_or(|own| own.rows_of(node).next().is_some());
        let device = atlas.place(&values).map(|(node, _)| node).filter(|node| may_speak_of(node));
        let severity = incoming.severity.as_ref().or(incoming.labels.get(&settings.priority_label));
        let priority = incoming.priority.unwrap_or(match severity {
            Some(severity) if is_among(&settings.high, severity) => Priority::High,
            Some(severity) if is_among(&settings.low, severity) => Priority::Low,
            _ => Priority::Normal,
        });
        let is_test = source == Source::Grafana && incoming.name == "TestAlert" && device.is_none();
        let (state, note) = match (&device, values.first()) {
            _ if is_test => (State::Ignored, Some("it is Grafana's test".to_owned())),
            _ if is_among(&settings.ignore, &incoming.name) => {
                (State::Ignored, Some("site.toml ignores its name".into()))
            }
            _ if incoming.status == Status::Resolved => (State::Ignored, Some("it arrived resolved".into())),
            (Some(_), _) => (State::Grouped, None),
            (None, value) => {
                let whose = if sender.devices.is_some() { "the sender's groups" } else { "the inventory" };
                let why = match value {
                    Some(value) => format!("{:?} is no single device of {whose}", self.cleaned(value, NAME_CHARS)),
                    None => format!("it has none of the labels {}", settings.device_labels.join(", ")),
                };
                let is_followed = incoming.symptom.is_some()
                    || naming::probes_an_address(&incoming.name, &incoming.labels, value.copied());
                let is_looked_into =
                    (is_followed || settings.unmatched == Unmatched::Investigate) && sender.devices.is_none();
                (if is_looked_into { State::Grouped } else { State::Unmatched }, Some(why))
            }
        };
        let annotations = self.cleaned_labels(&incoming.annotations);
        Alert {
            id,
            name: self.cleaned(&incoming.name, NAME_CHARS),
            source,
            status: incoming.status,
            state,
            priority,
            device,
            case: None,
            unexamined: false,
            summary: ["summary", "description", "message"].iter().find_map(|name| annotations.get(*name)).cloned(),
            note,
            labels: self.cleaned_labels(&incoming.labels),
            annotations,
            starts_at: incoming.starts_at,
            symptom: incoming.symptom.clone(),
            received_at: now,
            last_seen_at: now,
            resolved_at: (incoming.status == Status::Resolved).then(|| incoming.ends_at.unwrap_or(now).min(now)),
            repeats: 0,
            evidence: None,
        }
    }

    /// Gives it a group, if it is to have one and no maintenance window is open over its device.
    pub fn admit(&self, mut filed: Filed, atlas: &Atlas, book: &mut Book) -> Result<(), AlertError> {
        let node = filed.alert.device.clone();
        match (filed.alert.state, node.as_deref().and_then(|node| self.window_over(node, book.now))) {
            (State::Grouped, None) => {
                let near = node.as_deref().map(|node| atlas.around(node, self.site.config.alerts.hops));
                return book.join(filed, &near.unwrap_or_default());
            }
            (State::Grouped, Some(name)) => {
                filed.alert.state = State::Maintenance;
                filed.alert.note = Some(format!("it arrived in the maintenance window {name:?}"));
            }
            _ => {}
        }
        book.put(filed);
        Ok(())
    }

    pub fn window_over(&self, node: &str, now: Timestamp) -> Option<&str> {
        let config = &self.site.config;
        let mut rows = self.site.inventory.rows_of(node).take_while(|_| !config.maintenance.is_empty());
        rows.find_map(|row| config.maintenance_for(row, now)).map(|(window, _)| window.name.as_str())
    }

    fn cleaned(&self, text: &str, most_chars: usize) -> String {
        shorten(&self.redact.part(&shorten(text, 8 * VALUE_CHARS)), most_chars).into_owned()
    }

    fn cleaned_labels(&self, labels: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let cleaned = |(name, value): (&String, &String)| {
            let is_secret = SECRET_LABELS.iter().any(|word| name.to_lowercase().contains(word));
            let value = if is_secret { "<redacted>".to_owned() } else { self.cleaned(value, VALUE_CHARS) };
            (shorten(name, NAME_CHARS).into_owned(), value)
        };
        labels.iter().take(MOST_LABELS).map(cleaned).collect()
    }

    /// Signs what the sender said. It is never evidence of how the network is now.
    async fn record(
        &self,
        news: &[Filed],
        (source, sender): (Source, &Sender),
        left_out: u64,
        raw: Vec<u8>,
    ) -> Result<EvidenceId, AlertError> {
        let reason = format!("news of {}", counted(news.len(), "alert"));
        let request = Request { requester: sender.name.clone(), reason, ..Request::default() };
        let mut header = Header::now(RecordKind::Alert, source.as_str(), &request);
        header.state = StateKind::Historical;
        // The news of a resolution repeats the alert as it first came.
        let earlier = BTreeSet::from_iter(news.iter().filter_map(|filed| filed.alert.evidence));
        header.derived_from = earlier.into_iter().map(Origin::Record).collect();
        let device = news.first().and_then(|filed| filed.alert.device.clone());
        header.device = device.filter(|node| news.iter().all(|filed| filed.alert.device.as_ref() == Some(node)));
        if left_out > 0 {
            let note = format!("the sender left out {left_out} more; set its max_alerts to 0");
            tracing::warn!("alerts from {}: {note}", sender.name);
            header.notes.push(note);
        }
        let line = |Filed { alert, .. }: &Filed| {
            let Alert { id, name, status, device, starts_at, resolved_at, labels, annotations, .. } = alert;
            let said = json!({"id": id, "name": name, "status": status, "device": device, "starts_at": starts_at,
                "resolved_at": resolved_at, "labels": labels, "annotations": annotations});
            format!("{said}\n")
        };
        Ok(self
            .store
            .append_one(Entry { header, raw, text: Redacted::composed(news.iter().map(line).collect()) })
            .await?)
    }
}

/// Its earlier occurrences end with it: a sender need not say so of each.
fn resolve(filed: &mut Filed, ends_at: Option<Timestamp>, book: &mut Book) -> Result<(), AlertError> {
    let resolved_at = ends_at.unwrap_or(book.now).min(book.now);
    let end = |filed: &mut Filed, book: &mut Book| {
        (filed.alert.status, filed.alert.resolved_at) = (Status::Resolved, Some(resolved_at));
        if let Some(group) = filed.group.map(|number| book.group(number)).transpose()?.flatten() {
            group.resolve(filed.alert.id);
        }
        Ok::<_, AlertError>(())
    };
    for id in book.occurrences(&filed.series)?.into_iter().filter(|id| *id < filed.alert.id) {
        if let Some(mut earlier) = book.get(id)?.filter(|earlier| earlier.alert.status == Status::Firing) {
            end(&mut earlier, book)?;
            book.put(earlier);
        }
    }
    end(filed, book)
}
