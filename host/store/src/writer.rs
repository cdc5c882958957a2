//! The one thread that writes. Whatever queues during a disk sync shares the next.

use std::sync::{Arc, mpsc};

use linesman_core::EvidenceId;
use redb::{Database, ReadableTable, WriteTransaction};
use tokio::sync::oneshot;

use crate::keys::Keys;
use crate::merkle::Frontier;
use crate::tables::{BODIES, BY_CASE, CHECKPOINT_KEY, COUNTERS, HEADS, META, NODES, STATE};
use crate::{Checkpoint, Entry, StoreError, seal};

/// Bounds how long the first job of a commit waits for the others.
const JOBS_PER_COMMIT: usize = 256;

pub enum Change {
    Append(Vec<Entry>),
    /// No value removes the key.
    Put {
        table: String,
        key: String,
        value: Option<Vec<u8>>,
    },
    Count {
        counter: String,
    },
}

pub struct Job {
    pub change: Change,
    /// Gets the first appended id or the counter's new value, once that is durable.
    pub done: oneshot::Sender<Result<u64, StoreError>>,
}

pub struct Writer {
    pub database: Arc<Database>,
    pub keys: Arc<Keys>,
    pub tree: Frontier,
}

impl Writer {
    pub fn run(mut self, jobs: &mpsc::Receiver<Job>) {
        while let Ok(first) = jobs.recv() {
            let batch = [first].into_iter().chain(jobs.try_iter().take(JOBS_PER_COMMIT));
            let (changes, waiting): (Vec<_>, Vec<_>) = batch.map(|job| (job.change, job.done)).unzip();
            let results = self.commit(changes).inspect_err(|error| tracing::error!(%error, "a commit failed"));
            for (index, done) in waiting.into_iter().enumerate() {
                // A caller that has gone needs no answer; its record stands.
                let _ = done.send(results.as_ref().map(|numbers| numbers[index]).map_err(Clone::clone));
            }
        }
    }

    fn commit(&mut self, changes: Vec<Change>) -> Result<Vec<u64>, StoreError> {
        let write = begin_durable(&self.database)?;
        let mut tree = self.tree.clone();
        let numbers = changes.into_iter().map(|change| self.apply(change, &write, &mut tree));
        let numbers = numbers.collect::<Result<_, _>>()?;
        if tree.size() != self.tree.size() {
            sign_head(&write, &tree, &self.keys)?;
        }
        write.commit()?;
        self.tree = tree;
        Ok(numbers)
    }

    fn apply(&self, change: Change, write: &WriteTransaction, tree: &mut Frontier) -> Result<u64, StoreError> {
        match change {
            Change::Append(entries) => self.append(entries, write, tree).map(|first| first.0),
            Change::Put { table, key, value } => {
                let mut state = write.open_table(STATE)?;
                match value {
                    Some(value) => state.insert((&*table, &*key), &*value)?,
                    None => state.remove((&*table, &*key))?,
                };
                Ok(0)
            }
            Change::Count { counter } => {
                let mut counters = write.open_table(COUNTERS)?;
                let next = counters.get(&*counter)?.map_or(0, |last| last.value()) + 1;
                counters.insert(&*counter, next)?;
                Ok(next)
            }
        }
    }

    fn append(
        &self,
        entries: Vec<Entry>,
        write: &WriteTransaction,
        tree: &mut Frontier,
    ) -> Result<EvidenceId, StoreError> {
        let (mut heads, mut bodies) = (write.open_table(HEADS)?, write.open_table(BODIES)?);
        let mut nodes = write.open_table(NODES)?;
        let first = EvidenceId(tree.size() + 1);
        for entry in entries {
            let id = tree.size() + 1;
            if let Some(case) = entry.header.case {
                write.open_table(BY_CASE)?.insert((case.0, id), ())?;
            }
            let (head, body) = seal::seal(entry, &self.keys)?;
            heads.insert(id, &*head.to_bytes())?;
            bodies.insert(id, &*body)?;
            for (subtree, hash) in tree.push(head.leaf().hash()) {
                nodes.insert(subtree, &hash.0)?;
            }
        }
        Ok(first)
    }
}

pub fn begin_durable(database: &Database) -> Result<WriteTransaction, StoreError> {
    let mut write = database.begin_write()?;
    // Devices choose the bytes that we store, so a commit must not rest on a checksum that they could collide.
    write.set_two_phase_commit(true);
    write.set_quick_repair(true);
    Ok(write)
}

pub fn sign_head(write: &WriteTransaction, tree: &Frontier, keys: &Keys) -> Result<(), StoreError> {
    let note = Checkpoint { size: tree.size(), root: tree.root() }.sign(&keys.signing);
    write.open_table(META)?.insert(CHECKPOINT_KEY, &*note)?;
    Ok(())
}
