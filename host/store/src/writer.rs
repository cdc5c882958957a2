//! The one thread that writes. Whatever queues during a disk sync shares the next.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use redb::{ReadableTable, WriteTransaction};
use tokio::sync::oneshot;

use crate::commit::{Commit, destroy_doomed};
use crate::disk::{Disk, guarded};
use crate::error::invalid;
use crate::keys::Keys;
use crate::merkle::Frontier;
use crate::seal::Packed;
use crate::tables::{CHECKPOINT_KEY, KEYRINGS, META, Snapshot};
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
            let results = guarded(|| self.commit(changes)).inspect_err(|error| {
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
        let tree = self.tree.take().map_or_else(|| recover(&self.disk, &self.keys), Ok)?;
        let (write, size) = (self.disk.write()?, tree.size());
        let mut commit = Commit::new(&write, &self.keys, tree);
        let apply = |change| match change {
            Change::Batch(batch) => commit.apply(batch),
            Change::Count { counter } => commit.count(&counter, 1),
        };
        let numbers = changes.into_iter().map(apply).collect::<Result<_, _>>()?;
        let (tree, has_doomed) = commit.finish()?;
        if tree.size() != size {
            sign_head(&write, &tree, &self.keys)?;
        }
        write.commit()?;
        if has_doomed {
            destroy_keys(&self.disk, &self.keys)?;
        }
        self.tree = Some(tree);
        Ok(numbers)
    }
}

/// Only this makes an erasure final: the file's free pages may still hold what was sealed.
fn destroy_keys(disk: &Disk, keys: &Keys) -> Result<(), StoreError> {
    let write = disk.write()?;
    destroy_doomed(&write, keys)?;
    Ok(write.commit()?)
}

pub fn sign_head(write: &WriteTransaction, tree: &Frontier, keys: &Keys) -> Result<(), StoreError> {
    let note = Checkpoint { size: tree.size(), root: tree.root() }.sign(&keys.signing);
    write.open_table(META)?.insert(CHECKPOINT_KEY, &*note)?;
    Ok(())
}

/// Finishes what the last writer left, and gives the tree if it is the signed one. Without that check, the next append
/// would put a fresh signature on a tree that someone had edited.
pub fn recover(disk: &Disk, keys: &Keys) -> Result<Frontier, StoreError> {
    let snapshot = Snapshot::of(disk.read()?)?;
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
    for (name, _) in keys.rings() {
        if disk.read()?.open_table(KEYRINGS)?.get((name, "doomed"))?.is_some() {
            destroy_keys(disk, keys)?;
        }
    }
    Ok(tree)
}
