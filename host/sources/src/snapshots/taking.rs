//! Reading one inventory row's tables, and storing those that differ from their latest version.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use linesman_access::Reader;
use linesman_core::table::{CONFIGURATION, schema_of_kind};
use linesman_core::{
    Check, CitedRow, Collection, Coverage, Device, Digest, Halt, Network, Operation, Outcome, PlatformFacts, Replies,
    Request, Reuse,
};
use linesman_store::{Batch, StoreError};

use super::columns::Columns;
use super::history::{CONTENTS, Content, EARLIER, LATEST, Parts, Reply, Version, key};
use super::{compare, secrets, steady, unusable};
use crate::Sources;
use crate::hub::Hub;

/// Operations that cover IPv6 only when they are asked to.
pub const BY_FAMILY: [&str; 4] = ["routes", "route_rules", "ospf", "ospf_interfaces"];
const SIZED: [&str; 3] = ["routes", "arp", "mac"];
const MOST_VRFS: usize = 32;

#[derive(Default)]
pub(crate) struct Turns {
    /// Held while the count of bytes, or which versions there are, is changed.
    pub(super) store: tokio::sync::Mutex<()>,
    /// Held while a row is read.
    rows: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
}

/// What one inventory row gave.
#[derive(Debug, Default)]
pub struct Taken {
    pub row: String,
    pub node: String,
    pub(super) parts: Vec<Part>,
    pub(super) changed: Vec<String>,
    /// Why the reading broke off.
    pub failure: Option<String>,
    /// The answers to the operations that were asked for as they are.
    pub live: Vec<Collection>,
}

#[derive(Debug)]
pub(super) struct Part {
    pub name: String,
    pub number: u64,
    pub is_whole: bool,
    pub why: Option<String>,
}

/// A table that was read, and is not yet stored.
struct Read {
    collection: Collection,
    replies: Vec<Reply>,
    digest: Digest,
    /// Whether its replies go into the log.
    is_recorded: bool,
}

impl Taken {
    pub fn has(&self, part: &str) -> bool {
        self.parts.iter().any(|it| it.name == part)
    }
}

impl Sources {
    /// Brings these tables of one row up to date. The operations of `live` are recorded whole and handed back, and their
    /// records count towards the snapshots' room.
    pub async fn renew(
        &self,
        row: &Device,
        tables: &[&str],
        live: &[Operation],
        request: &Request,
    ) -> Result<Taken, Halt> {
        self.0.take(row, tables, live, request).await
    }
}

impl Hub {
    pub(super) async fn take(
        &self,
        row: &Device,
        tables: &[&str],
        live: &[Operation],
        request: &Request,
    ) -> Result<Taken, Halt> {
        self.migrate_snapshots().await.map_err(unusable)?;
        let turn =
            self.turns.rows.lock().unwrap_or_else(PoisonError::into_inner).entry(row.name.clone()).or_default().clone();
        let _turn = turn.lock().await;
        let mut taken = Taken { row: row.name.clone(), node: row.node().to_owned(), ..Taken::default() };
        if let Some(why) = self.make_room(request).await.map_err(unusable)? {
            return Ok(Taken { failure: Some(why), ..taken });
        }
        let (reader, latest) = (self.access.reader(), self.latest(&row.name).map_err(unusable)?);
        let plan = plan(&*reader.platform(&row.name).await?, tables);
        let reader = reader.withholding(row, &[&plan[..], live].concat(), request).await?;
        let reuse = Some(Reuse { within: Duration::MAX, after: None });
        let request = &Request { replies: Some(Replies::default()), reuse, ..request.clone() };
        let (mut reads, mut broken) = (Vec::new(), None);
        let mut tables =
            Tables { reader: &reader, row, request, latest: &latest, most: self.snapshot_settings().max_rows };
        for collection in tables.read(plan).await? {
            match failure_of(&collection) {
                Some(why) => (taken.failure, broken) = (Some(why), Some(collection)),
                None => reads.push(self.examine(&reader, collection, &latest).map_err(unusable)?),
            }
        }
        for operation in live.iter().filter(|_| broken.is_none()) {
            taken.live.push(reader.collect(&row.name, operation, request).await?);
        }
        let same = reads.iter().filter(|read| !read.is_recorded).filter_map(|read| {
            let (part, cited) = latest.get_key_value(&read.collection.operation.to_string())?;
            Some(format!("{part}: as in{}\n", String::from_iter(cited.evidence.iter().map(|id| format!(" {id}")))))
        });
        let remarks = String::from_iter(same);
        let recorded = reads.iter_mut().filter(|read| read.is_recorded).map(|read| &mut read.collection);
        let mut recorded = Vec::from_iter(recorded.chain(&mut taken.live).chain(&mut broken));
        let mut spent = reader.settle(&mut recorded, &remarks, request).await?.accounts;
        let Some(number) = spent.first().map(|intent| intent.0) else { return Ok(taken) };
        let of_tables = BTreeSet::from_iter(reads.iter().flat_map(|it| &it.collection.checks).map(|it| it.evidence));
        let others = taken.live.iter().chain(&broken).flat_map(|it| &it.checks).map(|it| it.evidence);
        spent.extend(others.filter(|id| !of_tables.contains(id)));
        if let (Some(failure), Some(check)) = (&mut taken.failure, broken.iter().flat_map(|it| &it.checks).next_back())
        {
            *failure += &format!(" ({})", check.evidence);
        }
        self.store_versions(&mut taken, reads, number, &spent).await.map_err(unusable)?;
        Ok(taken)
    }

    fn examine(&self, reader: &Reader, mut collection: Collection, latest: &Parts) -> Result<Read, StoreError> {
        let reply = |Check { command, outcome, detail, passed_over, output, evidence, .. }: &Check| Reply {
            command: command.clone(),
            outcome: *outcome,
            detail: detail.clone(),
            passed_over: *passed_over,
            marks: reader
                .with_secrets(*evidence, |whole| secrets::marks(&self.store, output, whole))
                .unwrap_or_default(),
        };
        let (replies, part) = (Vec::from_iter(collection.checks.iter().map(reply)), collection.operation.to_string());
        collection.rows = steady::steady(&collection.rows);
        let mut lines = Vec::new();
        if part == CONFIGURATION {
            collection.coverage = collection.coverage_as_text();
            let answered = collection.checks.iter().zip(&replies).filter(|(check, _)| check.outcome.succeeded());
            lines.extend(answered.flat_map(|(it, reply)| self.marked_lines(it.evidence, &it.output, &reply.marks)));
        }
        let digest = self.digest(collection.is_whole(), if lines.is_empty() { &collection.rows } else { &lines });
        // Replies that will soon age out cannot stand for the table much longer.
        let is_young = |known: &Version| {
            let age = Timestamp::now().duration_since(known.recorded_at).unsigned_abs();
            self.site.config.evidence.keep.is_none_or(|keep| age < keep / 2)
        };
        let is_stored = match latest.get(&part).filter(|known| known.digest == digest && is_young(known)) {
            Some(known) => self.store.has(CONTENTS, &key(&collection.device, &part, known.number))?,
            None => false,
        };
        Ok(Read { collection, replies, digest, is_recorded: !is_stored })
    }

    fn digest(&self, is_whole: bool, rows: &[CitedRow]) -> Digest {
        let line = |it: &CitedRow| serde_json::to_vec(&(&it.row.kind, &it.row.values)).unwrap_or_default();
        let mut lines = Vec::from_iter(rows.iter().map(line));
        if rows.iter().all(|it| schema_of_kind(&it.row.kind).is_some_and(|schema| !schema.is_ordered())) {
            lines.sort_unstable();
        }
        self.store.fingerprint(&Digest::of_parts(&[&[u8::from(is_whole)], &lines.concat()]))
    }

    async fn store_versions(
        &self,
        taken: &mut Taken,
        reads: Vec<Read>,
        number: u64,
        spent: &[linesman_core::EvidenceId],
    ) -> Result<(), StoreError> {
        let _turn = self.turns.store.lock().await;
        let (row, now) = (taken.row.clone(), Timestamp::now());
        let (mut latest, mut batch, mut differing) = (self.latest(&row)?, Batch::default(), Vec::new());
        let (mut added, mut retired) = (0, Vec::new());
        // Several tables may rest on one reply, and each counts its share.
        let mut sharers = HashMap::<_, u64>::new();
        for check in reads.iter().filter(|read| read.is_recorded).flat_map(|read| &read.collection.checks) {
            *sharers.entry(check.evidence).or_default() += 1;
        }
        for Read { collection, replies, digest, is_recorded } in reads {
            let (name, is_whole) = (collection.operation.to_string(), collection.is_whole());
            let why = collection.coverage.shortfall().filter(|_| !is_whole).map(str::to_owned);
            let version = match latest.remove(&name) {
                Some(known) if !is_recorded => Version { until: now, ..known },
                known => {
                    let evidence = Vec::from_iter(collection.checks.iter().map(|check| check.evidence));
                    let rows = Columns::pack(&collection.rows, &evidence);
                    let content = Content { coverage: collection.coverage, replies, rows, only: None };
                    let mut bytes = serde_json::to_vec(&content).map_or(0, |it| it.len() as u64);
                    for id in &evidence {
                        bytes += self.store.bytes_of(&[*id])?.div_ceil(sharers.get(id).copied().unwrap_or(1));
                    }
                    let mut version =
                        Version { number, since: now, until: now, digest, evidence, recorded_at: now, bytes, is_whole };
                    match known {
                        Some(known) if known.digest == digest => {
                            (version.number, version.since) = (known.number, known.since);
                            retired.push(known);
                        }
                        Some(known) => {
                            batch = batch.put(EARLIER, &key(&row, &name, known.number), &known);
                            differing.push((name.clone(), known));
                        }
                        None => {}
                    }
                    added += bytes;
                    batch = batch.seal(CONTENTS, &key(&row, &name, version.number), &content, &version.origins());
                    version
                }
            };
            taken.parts.push(Part { name: name.clone(), number: version.number, is_whole, why });
            latest.insert(name, version);
        }
        let batch = self.account(batch.put(LATEST, &row, &latest), &row, number, (spent, added), retired)?;
        self.store.apply(batch).await?;
        for (part, before) in differing.into_iter().filter(|(part, before)| before.is_whole && latest[part].is_whole) {
            let differs = match self.open(&row, &part, &before)?.zip(self.open(&row, &part, &latest[&part])?) {
                Some((before, after)) => !compare::compare(&taken.node, &row, &part, &before, &after).0.is_empty(),
                None => true,
            };
            taken.changed.extend(differs.then_some(part));
        }
        Ok(())
    }
}

/// What the platform can give of these tables. Sizes and addresses come first, since they decide what else is read.
fn plan(platform: &PlatformFacts, tables: &[&str]) -> Vec<Operation> {
    let offers = |name: &&str| {
        let offered = if *name == CONFIGURATION { &platform.operations } else { &platform.parsed_operations };
        offered.iter().any(|it| it == name)
    };
    let tables = Vec::from_iter(tables.iter().copied().filter(offers));
    let needs = |names: &[&str]| tables.iter().any(|name| names.contains(name));
    let first = [("table_sizes", needs(&SIZED)), ("addresses", needs(&BY_FAMILY) || needs(&["addresses"]))];
    let first = first.into_iter().filter(|(_, is_needed)| *is_needed).map(|(name, _)| name).filter(offers);
    let whole = first.chain(tables.iter().copied().filter(|name| *name != "addresses")).map(Operation::new);
    let ipv6 = tables.iter().filter(|name| BY_FAMILY.contains(name));
    whole.chain(ipv6.map(|name| Operation::new(*name).with("family", "ipv6"))).collect()
}

struct Tables<'a> {
    reader: &'a Reader,
    row: &'a Device,
    request: &'a Request,
    latest: &'a Parts,
    most: usize,
}

impl Tables<'_> {
    /// Ends with the first that shows the device to be out of reach.
    async fn read(&mut self, plan: Vec<Operation>) -> Result<Vec<Collection>, Halt> {
        let (mut plan, mut read) = (std::collections::VecDeque::from(plan), Vec::<Collection>::new());
        while let Some(operation) = plan.pop_front() {
            let rows_of = |kind| Vec::from_iter(read.iter().flat_map(|it| it.rows_of(kind)).map(|it| &it.row));
            let (addresses, sizes) = (rows_of("address"), rows_of("table_size"));
            let is_global = |address: &str| address.contains(':') && address != "::1" && !address.starts_with("fe80:");
            let has_ipv6 = addresses.iter().filter_map(|row| row.text("address")).any(is_global);
            if operation.arguments.contains_key("family")
                && !has_ipv6
                && !self.latest.contains_key(&operation.to_string())
            {
                continue;
            }
            let own = sizes.iter().filter(|row| row.text("table") == Some(&operation.name));
            let size = own.filter_map(|row| usize::try_from(row.integer("rows")?).ok()).sum::<usize>();
            let mut collection = if size > self.most {
                self.too_large(&operation, size)
            } else {
                self.reader.collect(&self.row.name, &operation, self.request).await?
            };
            if collection.rows.len() > self.most {
                collection = self.too_large(&operation, collection.rows.len());
            } else if operation.name == "routes" && !operation.arguments.contains_key("vrf") && size <= self.most {
                // Some platforms list one VRF at a time.
                let listed = BTreeSet::from_iter(collection.rows.iter().filter_map(|it| it.row.text("vrf")));
                let vrfs = BTreeSet::from_iter(addresses.iter().filter_map(|row| row.text("vrf")));
                let unlisted = vrfs.difference(&listed).filter(|vrf| **vrf != "default").take(MOST_VRFS);
                plan.extend(unlisted.map(|vrf| operation.clone().with("vrf", *vrf)));
            }
            if failure_of(&collection).is_some() {
                plan.clear();
            }
            read.extend((!matches!(collection.coverage, Coverage::Unsupported(_))).then_some(collection));
        }
        read.retain(|it| it.operation.name != "table_sizes" || failure_of(it).is_some());
        Ok(read)
    }

    fn too_large(&self, operation: &Operation, rows: usize) -> Collection {
        let why = format!("it was skipped: it has {rows} rows, and sources.snapshots.max_rows is {}", self.most);
        let (device, operation) = (self.row.name.clone(), operation.clone());
        Collection { device, operation, checks: Vec::new(), rows: Vec::new(), coverage: Coverage::Failed(why) }
    }
}

/// Why nothing more can be asked of the device for now. A command that it turns down is no such reason.
fn failure_of(collection: &Collection) -> Option<String> {
    let is_cut_off = |check: &&Check| match check.outcome {
        Outcome::Unreachable | Outcome::AuthFailed | Outcome::HostKeyMismatch | Outcome::Timeout => true,
        // The gate let it through, so it is the stop switch that held it back.
        Outcome::Refused => check.sent.is_some(),
        _ => false,
    };
    let Check { command, outcome, detail, .. } = collection.checks.iter().find(is_cut_off)?;
    Some(format!("`{command}` ended as {outcome}{}", String::from_iter(detail.iter().map(|it| format!(": {it}")))))
}
