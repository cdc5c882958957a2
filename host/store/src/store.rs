//! A site's open store, and writing to it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::JoinHandle;

use linesman_core::{Digest, EvidenceId, Redacted};
use redb::ReadTransaction;
use tokio::sync::oneshot;

use crate::disk::{Disk, Opener, guarded};
use crate::keys::Keys;
use crate::seal::Packed;
use crate::tables::Snapshot;
use crate::writer::{self, Change, Job, Writer};
use crate::{Batch, Entry, Header, PublicKey, RecordKind, StoreError};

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
    pub(crate) fn open_with(site: &Path, keys: Keys, open: Opener) -> Result<Self, StoreError> {
        let (keys, state_dir) = (Arc::new(keys), site.join("state"));
        let disk = Arc::new(guarded(|| Disk::new(open))?);
        let tree = Some(guarded(|| writer::recover(&disk, &keys))?);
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
        let (count, Batch { entries, mut edits }) = (batch.entries.len() as u64, batch);
        edits.failure.take().map_or(Ok(()), Err)?;
        let entries = entries.into_iter().map(|Entry { header, raw, text }| Packed::new(&header, raw, &text));
        let first = self.write(Change::Batch(Batch { entries: entries.collect::<Result<_, _>>()?, edits })).await?;
        Ok((first..first + count).map(EvidenceId).collect())
    }

    /// Like [`Self::commit`], and free if there is nothing to write.
    pub async fn apply(&self, batch: Batch) -> Result<(), StoreError> {
        if batch.is_empty() { Ok(()) } else { self.commit(batch).await.map(drop) }
    }

    pub async fn append(&self, entries: Vec<Entry>) -> Result<Vec<EvidenceId>, StoreError> {
        self.commit(Batch::of(entries)).await
    }

    pub async fn append_one(&self, entry: Entry) -> Result<EvidenceId, StoreError> {
        Ok(self.append(vec![entry]).await?[0])
    }

    /// Like [`Self::append_one`], for a reply whose text the caller goes on to use.
    pub async fn append_reply(&self, header: &Header, raw: Vec<u8>, text: &Redacted) -> Result<EvidenceId, StoreError> {
        self.write(Change::Batch(Batch::of(vec![Packed::new(header, raw, text)?]))).await.map(EvidenceId)
    }

    /// Counts from one, and never gives a number twice.
    pub async fn next_number(&self, counter: &str) -> Result<u64, StoreError> {
        self.write(Change::Count { counter: counter.into() }).await
    }

    /// Finishes the writes that are queued. Later ones fail.
    pub fn close(&self) {
        self.0.stop_writer();
    }

    /// Looks at the log as it is at one moment.
    pub(crate) fn view<T>(&self, look: impl FnOnce(&Snapshot) -> Result<T, StoreError>) -> Result<T, StoreError> {
        guarded(|| look(&Snapshot::of(self.read()?)?))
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
