//! The one thread that writes. Whatever queues during a disk sync shares the next.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use redb::{ReadableTable, Table, WriteTransaction};
use tokio::sync::oneshot;

use crate::disk::Disk;
use crate::error::invalid;
use crate::keys::Keys;
use crate::merkle::{Frontier, Subtree};
use crate::seal::{self, Packed};
use crate::tables::{BODIES, BY_CASE, CHECKPOINT_KEY, COUNTERS, DAYS, HEADS, META, NODES, STATE, Snapshot};
use crate::{Batch, Checkpoint, StoreError};

/// Bounds how long the first job of a commit waits for the others.
const JOBS_PER_COMMIT: usize = 256;

/// A commit costs as much as dozens of records. So for each job that had company in the last one, the next waits this
/// long for more. A caller who is alone never waits.
const LINGER_PER_JOB: Duration = Duration::from_micros(500);
const LONGEST_LINGER: Duration = Duration::from_millis(8);

pub enum Change {
    Batch(Batch<Packed>),
    Count { counter: String },
}

pub struct Job {
    pub change: Change,
    /// Gets the first appended id or the counter's new value, once that is durable.
    pub done: oneshot::Sender<Result<u64, StoreError>>,
}

pub struct Writer {
    pub disk: Arc<Disk>,
    pub keys: Arc<Keys>,
    /// Absent after a commit that failed, since that may have reached the disk all the same.
    pub tree: Option<Frontier>,
}

/// A commit that is being put together.
struct Commit<'a> {
    write: &'a WriteTransaction,
    keys: &'a Keys,
    tree: Frontier,
    /// Opened by the first job that needs it.
    log: Option<Log<'a>>,
    /// By how many bytes each day's bodies grow.
    growth: BTreeMap<String, i64>,
}

struct Log<'a> {
    heads: Table<'a, u64, &'static [u8]>,
    bodies: Table<'a, u64, &'static [u8]>,
    nodes: Table<'a, Subtree, &'static [u8; 32]>,
}

impl Writer {
    pub fn run(mut self, jobs: &mpsc::Receiver<Job>) {
        let mut linger = Duration::ZERO;
        while let Ok(first) = jobs.recv() {
            std::thread::sleep(linger);
            let batch = [first].into_iter().chain(jobs.try_iter().take(JOBS_PER_COMMIT));
            let (changes, waiting): (Vec<_>, Vec<_>) = batch.map(|job| (job.change, job.done)).unzip();
            // A full commit leaves others queued, who have waited already.
            let company = (changes.len() - 1) % JOBS_PER_COMMIT;
            linger = LONGEST_LINGER.min(LINGER_PER_JOB * company as u32);
            let results = self.commit(changes).inspect_err(|error| {
                tracing::error!(%error, "a commit failed");
                self.disk.shut();
            });
            for (index, done) in waiting.into_iter().enumerate() {
                // A caller that has gone needs no answer; its record stands.
                let _ = done.send(results.as_ref().map(|numbers| numbers[index]).map_err(Clone::clone));
            }
        }
    }

    fn commit(&mut self, changes: Vec<Change>) -> Result<Vec<u64>, StoreError> {
        let tree = self.tree.take().map_or_else(|| load_signed_tree(&self.disk, &self.keys), Ok)?;
        let (write, size) = (self.disk.write()?, tree.size());
        let mut commit = Commit { write: &write, keys: &self.keys, tree, log: None, growth: BTreeMap::new() };
        let numbers = changes.into_iter().map(|change| commit.apply(change)).collect::<Result<_, _>>()?;
        let (emptied, tree) = commit.finish()?;
        if tree.size() != size {
            sign_head(&write, &tree, &self.keys)?;
        }
        write.commit()?;
        self.tree = Some(tree);
        // Only this makes an erasure final: the file's free pages may still hold the bodies.
        for error in emptied.iter().filter_map(|day| self.keys.destroy_day(day).err()) {
            tracing::error!(%error, "the key of a day with no text left could not be destroyed");
        }
        Ok(numbers)
    }
}

impl Commit<'_> {
    fn apply(&mut self, change: Change) -> Result<u64, StoreError> {
        match change {
            Change::Batch(batch) => self.apply_batch(batch),
            Change::Count { counter } => {
                let mut counters = self.write.open_table(COUNTERS)?;
                let next = counters.get(&*counter)?.map_or(0, |last| last.value()) + 1;
                counters.insert(&*counter, next)?;
                Ok(next)
            }
        }
    }

    fn apply_batch(&mut self, Batch { entries, values, erased }: Batch<Packed>) -> Result<u64, StoreError> {
        let first = self.tree.size() + 1;
        if !values.is_empty() {
            let mut state = self.write.open_table(STATE)?;
            for (table, key, value) in values {
                match value {
                    Some(value) => state.insert((&*table, &*key), &*value)?,
                    None => state.remove((&*table, &*key))?,
                };
            }
        }
        if entries.is_empty() && erased.is_empty() {
            return Ok(first);
        }
        let Log { heads, bodies, nodes } = match &mut self.log {
            Some(log) => log,
            unopened => unopened.insert(Log {
                heads: self.write.open_table(HEADS)?,
                bodies: self.write.open_table(BODIES)?,
                nodes: self.write.open_table(NODES)?,
            }),
        };
        for id in erased {
            if let Some(body) = bodies.remove(id)? {
                *self.growth.entry(seal::day_of(body.value())).or_default() -= body.value().len() as i64;
            }
        }
        for entry in entries {
            let id = self.tree.size() + 1;
            if let Some(case) = entry.case {
                self.write.open_table(BY_CASE)?.insert((case.0, id), ())?;
            }
            heads.insert(id, &*entry.head.to_bytes())?;
            let (leaf_hash, body) = (entry.leaf_hash, entry.seal(self.keys)?);
            bodies.insert(id, &*body)?;
            *self.growth.entry(seal::day_of(&body)).or_default() += body.len() as i64;
            for (subtree, hash) in self.tree.push(leaf_hash) {
                nodes.insert(subtree, &hash.0)?;
            }
        }
        Ok(first)
    }

    /// Counts each day's bytes. Returns the days that have no body left, and the tree.
    fn finish(self) -> Result<(Vec<String>, Frontier), StoreError> {
        let mut emptied = Vec::new();
        for (day, growth) in &self.growth {
            let mut days = self.write.open_table(DAYS)?;
            let bytes = days.get(&**day)?.map_or(0, |bytes| bytes.value()).checked_add_signed(*growth);
            if bytes == Some(0) {
                days.remove(&**day)?;
                emptied.push(day.clone());
            } else if let Some(bytes) = bytes {
                days.insert(&**day, bytes)?;
            }
        }
        Ok((emptied, self.tree))
    }
}

pub fn sign_head(write: &WriteTransaction, tree: &Frontier, keys: &Keys) -> Result<(), StoreError> {
    let note = Checkpoint { size: tree.size(), root: tree.root() }.sign(&keys.signing);
    write.open_table(META)?.insert(CHECKPOINT_KEY, &*note)?;
    Ok(())
}

/// Without this check, the next append would put a fresh signature on a tree that someone had edited.
pub fn load_signed_tree(disk: &Disk, keys: &Keys) -> Result<Frontier, StoreError> {
    let snapshot = Snapshot::of(disk)?;
    let signed = Checkpoint::open_by_any(&snapshot.checkpoint, &keys.lineage)?;
    let tree = Frontier::load(0, snapshot.last_id()?, &|subtree| snapshot.node(subtree))?;
    if signed != (Checkpoint { size: tree.size(), root: tree.root() }) {
        return Err(invalid("the log does not match its signed checkpoint"));
    }
    if Checkpoint::open(&snapshot.checkpoint, &keys.signing.public).is_err() {
        // The key has been rotated since.
        let write = disk.write()?;
        sign_head(&write, &tree, keys)?;
        write.commit()?;
    }
    Ok(tree)
}
