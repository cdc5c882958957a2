//! From the bytes of a frame to a stored line: whose it is, and without its secrets.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use linesman_core::Redact;
use linesman_core::text::{did_you_mean, one_line};
use linesman_site::config::Syslog;

use super::LogLine;
use super::files::Writer;
use super::ledger::LossKind;
use super::parse::{Parsed, parse};
use crate::hub::Hub;

/// Name service may be behind the very outage at hand.
const LOOKUPS: Duration = Duration::from_secs(10);

pub(super) struct Frame {
    pub received_at: Timestamp,
    pub sender: IpAddr,
    pub content: Result<Vec<u8>, LossKind>,
    pub is_cut: bool,
}

pub(super) struct Intake {
    hub: Arc<Hub>,
    settings: Syslog,
    by_address: HashMap<IpAddr, Vec<String>>,
    /// Each name in lower case that a node may give itself.
    by_name: HashMap<String, String>,
    redactors: HashMap<String, Vec<Redact>>,
    pub writer: Writer,
}

impl Intake {
    pub async fn new(hub: Arc<Hub>, settings: &Syslog) -> Result<Self, String> {
        let (inventory, dir) = (hub.site.inventory.clone(), &hub.syslog.dir);
        let writer =
            Writer::new(dir, settings.max_size, settings.keep).map_err(|it| format!("{}: {it}", dir.display()))?;
        let rows = inventory.devices().iter();
        let names = rows
            .flat_map(|row| [&row.host, &row.name, row.node()].map(|name| (name.to_owned(), row.node().to_owned())));
        let mut names: Vec<(String, String)> = names.collect();
        for (alias, name) in &settings.senders {
            let hint = || did_you_mean(name, inventory.devices().iter().map(|row| row.name.as_str()));
            let unknown = || format!("sources.syslog.senders: the inventory has no device {name:?}{}", hint());
            names.push((alias.clone(), hub.device(name).ok_or_else(unknown)?.node().to_owned()));
        }
        let mut by_address: HashMap<IpAddr, Vec<String>> = HashMap::new();
        let literal = names.iter().filter_map(|(name, node)| Some((name.parse::<IpAddr>().ok()?, node.clone())));
        for (address, node) in literal.collect::<Vec<_>>().into_iter().chain(resolved(&hub).await) {
            let nodes = by_address.entry(address.to_canonical()).or_default();
            nodes.extend((!nodes.contains(&node)).then_some(node));
        }
        let is_shared =
            |name: &str| name.parse().is_ok_and(|ip| by_address.get(&ip).is_some_and(|nodes| nodes.len() > 1));
        names.retain(|(name, _)| !is_shared(name));
        let by_name = names.into_iter().map(|(name, node)| (name.to_lowercase(), node)).collect();

        // The site's own passwords can be hidden only once they have been read.
        hub.access.credentials().statuses().await;
        let (reader, mut by_platform, mut redactors) =
            (hub.access.reader(), HashMap::new(), HashMap::<_, Vec<Redact>>::new());
        for row in inventory.devices() {
            if !by_platform.contains_key(&row.platform) {
                by_platform.insert(&row.platform, reader.redactor(Some(row)).await);
            }
            let (own, redact) = (redactors.entry(row.node().to_owned()).or_default(), &by_platform[&row.platform]);
            own.extend((!own.iter().any(|known| known.is(redact))).then(|| redact.clone()));
        }
        Ok(Self { settings: settings.clone(), by_address, by_name, redactors, writer, hub })
    }

    pub fn take(&mut self, frames: impl Iterator<Item = Frame>) {
        let lines: Vec<LogLine> = frames.filter_map(|frame| self.line_of(&frame)).collect();
        let written = self.writer.append(&lines);
        self.hub.syslog.update(|ledger| {
            ledger.kept_since = self.writer.kept_since.or(ledger.kept_since);
            if written.is_err() {
                return ledger.lose(LossKind::Unwritten, None, None, lines.len() as u64);
            }
            ledger.stored += lines.len() as u64;
            for line in &lines {
                match ledger.heard.get_mut(&line.device) {
                    Some(last) => *last = line.received_at,
                    None => drop(ledger.heard.insert(line.device.clone(), line.received_at)),
                }
            }
        });
        if let Some(watcher) = self.hub.syslog.watcher.get() {
            lines.iter().for_each(watcher);
        }
    }

    fn line_of(&self, frame: &Frame) -> Option<LogLine> {
        let Frame { received_at, sender, .. } = *frame;
        let lose = |kind, node: Option<&str>| self.hub.syslog.update(|ledger| ledger.lose(kind, node, Some(sender), 1));
        let owners = self.by_address.get(&sender).map_or(&[][..], Vec::as_slice);
        let is_relay = self.settings.relays.iter().any(|relay| relay.to_canonical() == sender);
        let only_owner = if let [only] = owners { Some(only.as_str()) } else { None };
        let text = frame.content.as_deref().map(String::from_utf8_lossy).map_err(|kind| *kind);
        let parsed = text.as_deref().map_err(|kind| *kind);
        let parsed = parsed.and_then(|text| parse(text, received_at, &self.settings.zones).ok_or(LossKind::Malformed));
        let Parsed { severity, host, time, mut flags, message } = match parsed {
            Ok(parsed) => parsed,
            Err(kind) => {
                lose(
                    if is_relay || !owners.is_empty() { kind } else { LossKind::Stranger },
                    only_owner.filter(|_| !is_relay),
                );
                return None;
            }
        };
        let named = host
            .map(str::to_lowercase)
            .and_then(|host| self.by_name.get(&host).or_else(|| self.by_name.get(host.split('.').next()?)));
        let node = match (named, only_owner) {
            (Some(named), _) if is_relay || owners.contains(named) => named.as_str(),
            (None, Some(owner)) if !is_relay => owner,
            (None, _) if is_relay && host.is_none() => {
                lose(LossKind::Nameless, None);
                return None;
            }
            (named, _) => {
                lose(if named.is_some() { LossKind::Forged } else { LossKind::Stranger }, named.map(String::as_str));
                return None;
            }
        };
        if frame.is_cut {
            lose(LossKind::Oversized, Some(node));
            flags.push("cut".to_owned());
        }
        // Before it is stored, or a search could be used to guess a secret letter by letter.
        let message = self.redactors.get(node)?.iter().fold(message.into_owned(), |text, redact| redact.part(&text));
        let (message, device_time) = (one_line(&message).into_owned(), time.map(|time| one_line(time).into_owned()));
        Some(LogLine { received_at, device: node.to_owned(), severity, message, device_time, flags })
    }
}

/// The addresses of devices that the inventory gives by name.
async fn resolved(hub: &Hub) -> Vec<(IpAddr, String)> {
    let named = hub.site.inventory.devices().iter().filter(|row| row.host.parse::<IpAddr>().is_err());
    let named: Vec<(String, String)> = named.map(|row| (row.host.clone(), row.node().to_owned())).collect();
    let lookups = stream::iter(named).map(async |(host, node): (String, String)| {
        let addresses = tokio::net::lookup_host((host, 0)).await.into_iter().flatten();
        stream::iter(addresses.map(|address| (address.ip(), node.clone())).collect::<Vec<_>>())
    });
    lookups.buffer_unordered(32).flatten().take_until(tokio::time::sleep(LOOKUPS)).collect().await
}
