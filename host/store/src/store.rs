//! A site's store: opening it, and writing to it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::JoinHandle;

use linesman_core::{Digest, EvidenceId};
use redb::{Database, ReadTransaction, ReadableDatabase, ReadableTable};
use tokio::sync::oneshot;

use crate::disk::{CACHE_BYTES, Disk, Opener};
use crate::error::invalid;
use crate::keys::{Keys, make_private_dir, sync_dir};
use crate::merkle::Frontier;
use crate::seal::Packed;
use crate::tables::{self, FORMAT, FORMAT_KEY, META, Snapshot};
use crate::writer::{self, Change, Job, Writer};
use crate::{Batch, Entry, Header, PublicKey, RecordKind, StoreError};

pub(crate) const DATABASE: &str = "state/store.redb";

/// A handle on the store. One process has it open at a time.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    state_dir: PathBuf,
    disk: Arc<Disk>,
    keys: Arc<Keys>,
    min_free: AtomicU64,
    /// Held from reading the holds to erasing what they do not cover.
    erasing: tokio::sync::Mutex<()>,
    writer: Mutex<Option<(mpsc::Sender<Job>, JoinHandle<()>)>>,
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
        let path = site.join(DATABASE);
        if !Keys::exist(site) && !path.exists() {
            Self::create(site)?;
        }
        make_private_dir(&site.join("state"))?;
        // Opening it to write would change the file. One that needs repair is checked after that.
        if let Ok(untouched) = Database::builder().set_cache_size(CACHE_BYTES).open_read_only(&path) {
            check_format(&untouched.begin_read()?)?;
        }
        let open = move || {
            let database = Database::builder().set_cache_size(CACHE_BYTES).create(&path);
            database.map_err(|cause| StoreError::File { path: path.clone(), cause: cause.to_string() })
        };
        Self::open_with(site, Box::new(open))
    }

    pub(crate) fn open_with(site: &Path, open: Opener) -> Result<Self, StoreError> {
        let (keys, state_dir) = (Arc::new(Keys::load(site)?), site.join("state"));
        let disk = Arc::new(Disk::new(open)?);
        if !check_format(&disk.read()?)? {
            make_tables(&disk, &keys)?;
            sync_dir(&state_dir)?;
        }
        let tree = Some(writer::load_signed_tree(&disk, &keys)?);
        let (writer, (jobs, queue)) = (Writer { disk: disk.clone(), keys: keys.clone(), tree }, mpsc::channel());
        let thread = std::thread::Builder::new().name("store".into()).spawn(move || writer.run(&queue));
        let writer = Mutex::new(Some((jobs, thread.map_err(StoreError::at(site))?)));
        let (min_free, erasing) = Default::default();
        Ok(Self(Arc::new(Shared { state_dir, disk, keys, min_free, erasing, writer })))
    }

    pub fn public_key(&self) -> &PublicKey {
        &self.0.keys.signing.public
    }

    /// A digest that shows when a secret changes. It is keyed, so the store alone does not let one be guessed.
    pub fn fingerprint(&self, secret: &Digest) -> Digest {
        Digest::of_parts(&[b"linesman fingerprint\n", &self.keys().fingerprinting, &secret.0])
    }

    /// With less than this free on its disk, no intent is taken, which leaves room for what is under way.
    pub fn keep_free(&self, bytes: u64) {
        self.0.min_free.store(bytes, Ordering::Relaxed);
    }

    /// The bytes that are free on its disk, if they are enough.
    pub fn room(&self) -> Result<u64, StoreError> {
        let (dir, needed) = (&self.0.state_dir, self.0.min_free.load(Ordering::Relaxed));
        let disk = rustix::fs::statvfs(dir).map_err(|error| StoreError::at(dir)(error.into()))?;
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        if free < needed { Err(StoreError::NoRoom { free, needed }) } else { Ok(free) }
    }

    /// Returns once the batch is durable, with the ids of its records.
    pub async fn commit(&self, batch: Batch) -> Result<Vec<EvidenceId>, StoreError> {
        if batch.entries.iter().any(|entry| entry.header.kind == RecordKind::Intent) {
            self.room()?;
        }
        let (count, Batch { entries, values, erased }) = (batch.entries.len() as u64, batch);
        let entries = entries.into_iter().map(|Entry { header, raw, text }| Packed::new(&header, raw, &text));
        let first =
            self.write(Change::Batch(Batch { entries: entries.collect::<Result<_, _>>()?, values, erased })).await?;
        Ok((first..first + count).map(EvidenceId).collect())
    }

    pub async fn append(&self, entries: Vec<Entry>) -> Result<Vec<EvidenceId>, StoreError> {
        self.commit(Batch::of(entries)).await
    }

    pub async fn append_one(&self, entry: Entry) -> Result<EvidenceId, StoreError> {
        Ok(self.append(vec![entry]).await?[0])
    }

    /// Like [`Self::append_one`], for a reply whose text the caller goes on to use.
    pub async fn append_reply(&self, header: &Header, raw: Vec<u8>, text: &str) -> Result<EvidenceId, StoreError> {
        self.write(Change::Batch(Batch::of(vec![Packed::new(header, raw, text)?]))).await.map(EvidenceId)
    }

    /// Stores state that is not evidence. Returns once it is durable.
    pub async fn put(&self, table: &str, key: &str, value: Vec<u8>) -> Result<(), StoreError> {
        self.commit(Batch::default().put(table, key, value)).await.map(drop)
    }

    pub async fn remove(&self, table: &str, key: &str) -> Result<(), StoreError> {
        self.commit(Batch::default().remove(table, key)).await.map(drop)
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
        Snapshot::of(&self.0.disk)
    }

    pub(crate) fn read(&self) -> Result<ReadTransaction, StoreError> {
        self.0.disk.read()
    }

    pub(crate) fn keys(&self) -> &Keys {
        &self.0.keys
    }

    pub(crate) async fn erasing(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.0.erasing.lock().await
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

fn make_tables(disk: &Disk, keys: &Keys) -> Result<(), StoreError> {
    let write = disk.write()?;
    write.open_table(META)?.insert(FORMAT_KEY, &*FORMAT.to_string())?;
    write.open_table(tables::HEADS)?;
    write.open_table(tables::BODIES)?;
    write.open_table(tables::DAYS)?;
    write.open_table(tables::NODES)?;
    write.open_table(tables::BY_CASE)?;
    write.open_table(tables::COUNTERS)?;
    write.open_table(tables::STATE)?;
    writer::sign_head(&write, &Frontier::default(), keys)?;
    Ok(write.commit()?)
}

/// False for a database that has no tables yet.
fn check_format(read: &ReadTransaction) -> Result<bool, StoreError> {
    if read.list_tables()?.next().is_none() {
        return Ok(false);
    }
    let found = read.open_table(META)?.get(FORMAT_KEY)?.and_then(|format| format.value().parse().ok());
    match found.ok_or_else(|| invalid("the store does not say which format it has"))? {
        found if found > FORMAT => Err(StoreError::NewerFormat { what: "the store", found, known: FORMAT }),
        _ => Ok(true),
    }
}
