//! A site's store: opening it, appending to it and reading from it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::JoinHandle;

use linesman_core::{CaseId, Digest, EvidenceId};
use redb::{Database, ReadableDatabase, ReadableTable};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use crate::error::invalid;
use crate::keys::{Keys, make_private_dir, sync_dir};
use crate::merkle::Frontier;
use crate::tables::{self, FORMAT, FORMAT_KEY, META, STATE, Snapshot, header_of};
use crate::writer::{self, Change, Job, Writer};
use crate::{Checkpoint, Entry, PublicKey, Record, StoreError};

/// The operating system caches the file too; redb's own default is 1 GiB.
const CACHE_BYTES: usize = 8 << 20;

/// A handle on the store. One process has it open at a time.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    database: Arc<Database>,
    keys: Arc<Keys>,
    writer: Mutex<Option<(mpsc::Sender<Job>, JoinHandle<()>)>>,
}

/// Which records to list. The newest that match are returned, oldest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Filter {
    pub case: Option<CaseId>,
    pub device: Option<String>,
    pub before: Option<EvidenceId>,
    pub limit: Option<usize>,
}

impl Store {
    /// Makes the keys of a new site. It never replaces a key.
    pub fn create(site: &Path) -> Result<(), StoreError> {
        if Keys::exist(site) {
            return Err(StoreError::BadKey(format!("{} already has a site's keys", site.display())));
        }
        Keys::generate(site)?;
        make_private_dir(&site.join("state"))
    }

    /// Opens the store, and makes it, with keys, for a site that has never had one.
    pub fn open(site: &Path) -> Result<Self, StoreError> {
        let path = database_path(site);
        if !Keys::exist(site) && !path.exists() {
            Self::create(site)?;
        }
        let keys = Arc::new(Keys::load(site)?);
        make_private_dir(&site.join("state"))?;
        let database = Database::builder().set_cache_size(CACHE_BYTES).create(&path);
        let database = database.map_err(|cause| StoreError::File { path, cause: cause.to_string() })?;
        if database.begin_read()?.list_tables()?.next().is_none() {
            make_tables(&database, &keys)?;
            sync_dir(&site.join("state"))?;
        }
        check_format(&database)?;

        let tree = load_signed_tree(&database, &keys)?;
        let database = Arc::new(database);
        let writer = Writer { database: database.clone(), keys: keys.clone(), tree };
        let (jobs, queue) = mpsc::channel();
        let thread = std::thread::Builder::new().name("store".into()).spawn(move || writer.run(&queue));
        let thread = thread.map_err(StoreError::at(site))?;
        Ok(Self(Arc::new(Shared { database, keys, writer: Mutex::new(Some((jobs, thread))) })))
    }

    /// Reads the site's public key without opening its store.
    pub fn public_key_of(site: &Path) -> Result<PublicKey, StoreError> {
        Ok(Keys::load(site)?.signing.public)
    }

    pub fn public_key(&self) -> &PublicKey {
        &self.0.keys.signing.public
    }

    /// A digest that shows when a secret changes. It is keyed, so the store alone does not let one be guessed.
    pub fn fingerprint(&self, secret: &Digest) -> Digest {
        Digest::of(self.keys().signing.sign(&[b"linesman fingerprint\n", &secret.0[..]].concat()))
    }

    /// Returns once the records are durable. They are written all together or not at all.
    pub async fn append(&self, entries: Vec<Entry>) -> Result<Vec<EvidenceId>, StoreError> {
        let count = entries.len() as u64;
        let first = self.write(Change::Append(entries)).await?;
        Ok((first..first + count).map(EvidenceId).collect())
    }

    pub async fn append_one(&self, entry: Entry) -> Result<EvidenceId, StoreError> {
        self.write(Change::Append(vec![entry])).await.map(EvidenceId)
    }

    pub fn get(&self, id: EvidenceId) -> Result<Record, StoreError> {
        let snapshot = self.snapshot()?;
        let head = snapshot.head(id)?;
        if head.leaf().hash() != snapshot.node((0, id.0.saturating_sub(1)))? {
            return Err(invalid(format!("{id} is not the record that the log holds in its place")));
        }
        let text = snapshot.body(id, &head, self.keys())?.map(|body| body.text);
        Ok(Record { id, header: header_of(id, &head)?, erased: text.is_none(), text: text.unwrap_or_default() })
    }

    /// The bytes as they arrived, with their secrets, unless they are erased.
    pub fn unredacted(&self, id: EvidenceId) -> Result<Option<Vec<u8>>, StoreError> {
        let snapshot = self.snapshot()?;
        Ok(snapshot.body(id, &snapshot.head(id)?, self.keys())?.map(|body| body.raw))
    }

    /// Records without their text.
    pub fn list(&self, filter: &Filter) -> Result<Vec<Record>, StoreError> {
        let snapshot = self.snapshot()?;
        let last = snapshot.last_id()?.min(filter.before.map_or(u64::MAX, |id| id.0.saturating_sub(1)));
        let ids: Box<dyn DoubleEndedIterator<Item = u64>> = match filter.case {
            Some(case) => Box::new(snapshot.ids_of_case(case.0)?.into_iter().filter(|id| *id <= last)),
            None => Box::new(1..=last),
        };
        let mut records = Vec::new();
        for id in ids.rev().map(EvidenceId) {
            if filter.limit == Some(records.len()) {
                break;
            }
            let header = header_of(id, &snapshot.head(id)?)?;
            let wanted = |name: &String| header.device.as_ref().is_some_and(|device| device.eq_ignore_ascii_case(name));
            if filter.device.as_ref().is_none_or(wanted) {
                records.push(Record { id, header, text: String::new(), erased: false });
            }
        }
        records.reverse();
        Ok(records)
    }

    /// The signed head of the log.
    pub fn checkpoint(&self) -> Result<String, StoreError> {
        Ok(self.snapshot()?.checkpoint)
    }

    /// Stores state that is not evidence. Returns once it is durable.
    pub async fn put(&self, table: &str, key: &str, value: Vec<u8>) -> Result<(), StoreError> {
        self.write(Change::Put { table: table.into(), key: key.into(), value: Some(value) }).await.map(drop)
    }

    pub async fn remove(&self, table: &str, key: &str) -> Result<(), StoreError> {
        self.write(Change::Put { table: table.into(), key: key.into(), value: None }).await.map(drop)
    }

    pub fn value(&self, table: &str, key: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let state = self.0.database.begin_read()?.open_table(STATE)?;
        Ok(state.get((table, key))?.map(|value| value.value().to_vec()))
    }

    /// The keys that start with `prefix`, in order, with their values.
    pub fn scan(&self, table: &str, prefix: &str) -> Result<Vec<(String, Vec<u8>)>, StoreError> {
        let state = self.0.database.begin_read()?.open_table(STATE)?;
        let mut found = Vec::new();
        for item in state.range((table, prefix)..)? {
            let (key, value) = item?;
            let (its_table, key) = key.value();
            if its_table != table || !key.starts_with(prefix) {
                break;
            }
            found.push((key.to_owned(), value.value().to_vec()));
        }
        Ok(found)
    }

    /// Counts from one, and never gives a number twice.
    pub async fn next_number(&self, counter: &str) -> Result<u64, StoreError> {
        self.write(Change::Count { counter: counter.into() }).await
    }

    /// Finishes the writes that are queued. Later ones fail.
    pub fn close(&self) {
        self.0.stop_writer();
    }

    pub(crate) fn snapshot(&self) -> Result<Snapshot, StoreError> {
        Snapshot::of(&self.0.database)
    }

    pub(crate) fn keys(&self) -> &Keys {
        &self.0.keys
    }

    async fn write(&self, change: Change) -> Result<u64, StoreError> {
        let (done, result) = oneshot::channel();
        {
            let writer = self.0.writer.lock().unwrap_or_else(PoisonError::into_inner);
            let (jobs, _) = writer.as_ref().ok_or(StoreError::Closed)?;
            jobs.send(Job { change, done }).map_err(|_| StoreError::Closed)?;
        }
        result.await.map_err(|_| StoreError::Closed)?
    }
}

impl Shared {
    fn stop_writer(&self) {
        let writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some((jobs, thread)) = writer {
            drop(jobs);
            if thread.join().is_err() {
                tracing::error!("the store's writer had panicked");
            }
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.stop_writer();
    }
}

fn database_path(site: &Path) -> PathBuf {
    site.join("state/store.redb")
}

fn make_tables(database: &Database, keys: &Keys) -> Result<(), StoreError> {
    let write = writer::begin_durable(database)?;
    write.open_table(META)?.insert(FORMAT_KEY, &*FORMAT.to_string())?;
    write.open_table(tables::HEADS)?;
    write.open_table(tables::BODIES)?;
    write.open_table(tables::NODES)?;
    write.open_table(tables::BY_CASE)?;
    write.open_table(tables::COUNTERS)?;
    write.open_table(STATE)?;
    writer::sign_head(&write, &Frontier::default(), keys)?;
    Ok(write.commit()?)
}

fn check_format(database: &Database) -> Result<(), StoreError> {
    let meta = database.begin_read()?.open_table(META)?;
    let found = meta.get(FORMAT_KEY)?.and_then(|format| format.value().parse().ok());
    match found.ok_or_else(|| invalid("the store does not say which format it has"))? {
        found if found > FORMAT => Err(StoreError::NewerFormat { what: "the store", found, known: FORMAT }),
        _ => Ok(()),
    }
}

/// Without this check, the next append would put a fresh signature on a tree that someone had edited.
fn load_signed_tree(database: &Database, keys: &Keys) -> Result<Frontier, StoreError> {
    let snapshot = Snapshot::of(database)?;
    let signed = Checkpoint::open(&snapshot.checkpoint, &keys.signing.public)?;
    let tree = Frontier::load(0, snapshot.last_id()?, &|subtree| snapshot.node(subtree))?;
    if signed != (Checkpoint { size: tree.size(), root: tree.root() }) {
        return Err(invalid("the log does not match its signed checkpoint"));
    }
    Ok(tree)
}
