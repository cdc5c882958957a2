//! Snapshots of configuration and key state, and what changed between them.
//!
//! A configuration's text stays in the evidence log alone. The store keeps when each version was first and last seen.

use std::time::Duration;

use futures::stream::{self, BoxStream, StreamExt};
use jiff::Timestamp;
use linesman_access::Reader;
use linesman_core::text::counted;
use linesman_core::{Collection, Coverage, Device, Digest, EvidenceId, Halt, Network, Operation, Request, StateKind};
use linesman_site::config;
use linesman_store::{Batch, Origin, Sealed, Table};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Sources;
use crate::answer::{Failure, Line, Sheet, age, stamp};
use crate::diff::{Ignored, edits};
use crate::hub::{Asked, Hub, configured};

const HISTORIES: Table<History> = Table::new("snapshots", 1);
/// The text of each version of key state, which is erased with the replies that showed it.
const LINES: Table<String, Sealed> = Table::new("snapshot-lines", 1);
const AT_ONCE: usize = 4;
const MOST_VERSIONS: usize = 500;
pub(crate) const CONFIGURATION: &str = "configuration";
/// Each operation, and the values of its rows that hold still on a healthy device.
const PARTS: [(&str, &[&str]); 5] = [
    (CONFIGURATION, &[]),
    ("interfaces", &["name", "admin", "oper", "mtu"]),
    ("bgp", &["neighbor", "vrf", "state"]),
    ("ospf", &["router_id", "interface", "state"]),
    ("neighbors", &["interface", "remote_name", "remote_interface"]),
];

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    /// The node.
    pub device: String,
    pub read: Vec<String>,
    /// The parts that differ from the snapshot before.
    pub changed: Vec<String>,
    /// What could not be read, and why.
    pub failed: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct History {
    versions: Vec<Version>,
}

#[derive(Serialize, Deserialize)]
struct Version {
    first_seen: Timestamp,
    last_seen: Timestamp,
    digest: Digest,
    /// The latest replies that showed it.
    evidence: Vec<EvidenceId>,
}

impl Version {
    fn key(&self, node: &str, part: &str) -> String {
        format!("{node}/{part}/{}", self.first_seen)
    }

    fn origins(&self) -> Vec<Origin> {
        self.evidence.iter().map(|id| Origin::Record(*id)).collect()
    }
}

impl Sources {
    /// Takes one of each of these devices' nodes, if the site keeps snapshots of it.
    pub fn snapshot(&self, mut devices: Vec<Device>, request: Request) -> BoxStream<'static, Result<Snapshot, Halt>> {
        let mut nodes = std::collections::HashSet::new();
        devices.retain(|device| !self.0.snapshot_rows(device).is_empty() && nodes.insert(device.node().to_owned()));
        let (hub, reader) = (self.0.clone(), self.0.access.reader());
        let take = move |device: Device| {
            let (hub, reader, request) = (hub.clone(), reader.clone(), request.clone());
            async move { hub.take_snapshot(&reader, &device, &request).await }
        };
        stream::iter(devices).map(take).buffer_unordered(AT_ONCE).boxed()
    }
}

impl Hub {
    /// The ways in to a device's node, if the site keeps snapshots of it.
    pub fn snapshot_rows<'a>(&'a self, device: &'a Device) -> Vec<&'a Device> {
        let Some(settings) = &self.settings().snapshots else { return Vec::new() };
        self.site
            .inventory
            .rows_of(device.node())
            .filter(|row| config::Sources::holds(&settings.devices, row))
            .collect()
    }

    pub fn ignored(&self) -> Ignored {
        Ignored::new(self.settings().snapshots.as_ref().map_or(&[], |settings| &settings.ignore))
    }

    async fn take_snapshot(&self, reader: &Reader, device: &Device, request: &Request) -> Result<Snapshot, Halt> {
        let mut snapshot = Snapshot { device: device.node().to_owned(), ..Snapshot::default() };
        for (part, fields) in PARTS {
            let Some(read) = read_part(reader, &self.snapshot_rows(device), part, request).await? else { continue };
            let text = match &read.coverage {
                _ if part == CONFIGURATION && read.checks.iter().all(|check| check.outcome.succeeded()) => self
                    .ignored()
                    .strip(&read.checks.iter().map(|check| check.output.as_str()).collect::<Vec<_>>().join("\n")),
                Coverage::Complete => state_lines(&read, fields),
                // A device need not run every protocol.
                _ if part != CONFIGURATION
                    && read.checks.iter().all(|it| it.outcome == linesman_core::Outcome::Rejected) =>
                {
                    continue;
                }
                coverage => {
                    snapshot.failed.push(format!("{part}: {}", coverage.shortfall().unwrap_or_default()));
                    if matches!(coverage, Coverage::Failed(_)) && snapshot.read.is_empty() { break } else { continue }
                }
            };
            let evidence = read.checks.iter().map(|check| check.evidence).collect();
            let is_new =
                self.keep(device.node(), part, text, evidence).await.map_err(|failure| Halt::Log(failure.detail))?;
            snapshot.read.push(part.to_owned());
            snapshot.changed.extend(is_new.then(|| part.to_owned()));
        }
        Ok(snapshot)
    }

    /// Returns whether it differs from an earlier version.
    async fn keep(&self, node: &str, part: &str, text: String, evidence: Vec<EvidenceId>) -> Result<bool, Failure> {
        let _turn = self.snapshot_turn.lock().await;
        let (mut versions, now, digest) = (self.versions(node, part)?, Timestamp::now(), Digest::of(&text));
        let is_new = versions.last().is_some_and(|last| last.digest != digest);
        let first_seen = versions.pop_if(|last| last.digest == digest).map_or(now, |same| same.first_seen);
        let version = Version { first_seen, last_seen: now, digest, evidence };
        let mut batch = Batch::default();
        if part != CONFIGURATION {
            batch = batch.seal(LINES, &version.key(node, part), &text, &version.origins());
        }
        versions.push(version);
        let keep = self.settings().snapshots.as_ref().map(|settings| settings.keep).unwrap_or_default();
        for old in drop_oldest(&mut versions, now, keep) {
            batch = batch.remove(LINES, &old.key(node, part));
        }
        self.store.apply(batch.put(HISTORIES, &format!("{node}/{part}"), &History { versions })).await?;
        Ok(is_new)
    }

    fn versions(&self, node: &str, part: &str) -> Result<Vec<Version>, Failure> {
        Ok(self.store.load(HISTORIES, &format!("{node}/{part}"))?.unwrap_or_default().versions)
    }

    fn text_of(&self, version: &Version, node: &str, part: &str) -> Result<Option<String>, Failure> {
        if part != CONFIGURATION {
            return Ok(self.store.load(LINES, &version.key(node, part))?);
        }
        let records = version.evidence.iter().map(|id| self.store.get(*id)).collect::<Result<Vec<_>, _>>()?;
        let text = records.iter().map(|record| record.text.as_str()).collect::<Vec<_>>().join("\n");
        Ok(records.iter().all(|record| !record.erased).then(|| self.ignored().strip(&text)))
    }
}

/// The newest that is too old stays, as what the next one is compared with.
fn drop_oldest(versions: &mut Vec<Version>, now: Timestamp, keep: Duration) -> Vec<Version> {
    let too_old = versions.iter().take_while(|it| now.duration_since(it.last_seen).unsigned_abs() > keep).count();
    versions.drain(..too_old.saturating_sub(1).max(versions.len().saturating_sub(MOST_VERSIONS))).collect()
}

/// From the first row whose platform can give it.
pub(crate) async fn read_part(
    reader: &Reader,
    rows: &[&Device],
    part: &str,
    request: &Request,
) -> Result<Option<Collection>, Halt> {
    for row in rows {
        let facts = reader.platform(&row.name).await?;
        if if part == CONFIGURATION { &facts.operations } else { &facts.parsed_operations }
            .iter()
            .any(|name| name == part)
        {
            return reader.collect(&row.name, &Operation::new(part), request).await.map(Some);
        }
    }
    Ok(None)
}

fn state_lines(read: &Collection, fields: &[&str]) -> String {
    let line = |row: &linesman_core::Row| {
        let values = fields.iter().filter_map(|field| Some(format!("{field} {}", row.values.get(*field)?)));
        values.collect::<Vec<_>>().join(", ") + "\n"
    };
    read.rows.iter().map(|cited| line(&cited.row)).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

pub(crate) async fn answer(asked: &Asked<'_>) -> Result<Sheet, Failure> {
    let (hub, device, window, began) = (asked.hub, asked.device()?, asked.window, Timestamp::now());
    configured(hub.settings().snapshots.as_ref(), "snapshots")?;
    asked.only_arguments(&[])?;
    let node = device.node();
    if hub.snapshot_rows(device).is_empty() {
        return Err(Failure::refused(format!("sources.snapshots.devices does not cover {node}")));
    }
    let mut sheet = Sheet { is_configuration: true, ..asked.sheet(StateKind::Historical) };
    // What has changed since the last scheduled snapshot matters most.
    let fresh = hub.take_snapshot(asked.reader, device, asked.request).await.map_err(Failure::refused)?;
    let (mut earliest, mut latest) = (None::<Timestamp>, None::<Timestamp>);
    for (part, _) in PARTS {
        let versions = hub.versions(node, part)?;
        earliest = earliest.or(versions.first().map(|first| first.first_seen));
        latest = latest.or(versions.last().map(|last| last.last_seen));
        for (before, after) in versions.iter().zip(versions.iter().skip(1)) {
            if after.first_seen < window.since || before.last_seen > window.end() {
                continue;
            }
            let Some((old, new)) = hub.text_of(before, node, part)?.zip(hub.text_of(after, node, part)?) else {
                sheet
                    .shortfalls
                    .push(format!("the {part} changed by {}, and its text is erased", stamp(after.first_seen)));
                continue;
            };
            sheet.derived_from.extend([before.origins(), after.origins()].concat());
            let cited =
                |version: &Version| version.evidence.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
            sheet.notes.push(format!("{part}: {} is compared with {}", cited(before), cited(after)));
            let start = || {
                Line::new("change").time(after.first_seen).word("device", node).field("after", stamp(before.last_seen))
            };
            sheet.add_edits(&edits(&old, &new), ["added", "removed"], || start().field("part", part));
        }
    }
    let failed = fresh.failed.join("; ");
    let Some(earliest) = earliest.filter(|earliest| *earliest < began) else {
        let why = if failed.is_empty() { "one has been taken now".to_owned() } else { failed };
        return Err(Failure::unreachable(format!("there is no earlier snapshot of {node}; {why}")));
    };
    if earliest > window.since {
        sheet.shortfalls.push(format!("the snapshots of {node} reach back only to {}", stamp(earliest)));
    }
    if let Some(latest) = latest.filter(|_| !failed.is_empty()) {
        sheet
            .shortfalls
            .push(format!("{node} could not be read whole now ({failed}); it was read {} ago", age(latest)));
    }
    sheet.observed_at = latest;
    Ok(sheet)
}

pub(crate) async fn check(asked: &Asked<'_>) -> Result<String, Failure> {
    let covered =
        asked.hub.site.inventory.devices().iter().filter(|device| !asked.hub.snapshot_rows(device).is_empty());
    let (mut newest, mut lacking) = (None::<Timestamp>, 0);
    let nodes: std::collections::BTreeSet<&str> = covered.map(Device::node).collect();
    for node in &nodes {
        let mut last = None;
        for (part, _) in PARTS {
            last = last.max(asked.hub.versions(node, part)?.last().map(|version| version.last_seen));
        }
        (newest, lacking) = (newest.max(last), lacking + usize::from(last.is_none()));
    }
    let newest =
        newest.ok_or_else(|| Failure::unreachable("there is none yet; run `linesman source snapshot` or `serve`"))?;
    Ok(format!("{}, {lacking} without one; the newest is {} old", counted(nodes.len(), "device"), age(newest)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_go_by_number_and_by_age() {
        let now = Timestamp::now();
        let version = |seconds_ago: u64| {
            let seen = now - Duration::from_secs(seconds_ago);
            Version {
                first_seen: seen,
                last_seen: seen,
                digest: Digest::of(""),
                evidence: vec![EvidenceId(seconds_ago)],
            }
        };
        let mut versions = Vec::from_iter((0..600).rev().map(version));
        drop_oldest(&mut versions, now, Duration::from_secs(1000));
        assert_eq!((versions.len(), versions[0].evidence[0].0), (500, 499));
        drop_oldest(&mut versions, now, Duration::from_secs(10));
        assert_eq!((versions.len(), versions[0].evidence[0].0), (12, 11));
    }
}
