//! The room that snapshots take, and keeping it within `keep` and `max_size`.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;
use linesman_core::{EvidenceId, Request};
use linesman_store::{Batch, StoreError, Table, number_key};
use serde::{Deserialize, Serialize};

use super::history::{CONTENTS, EARLIER, LATEST, Version};
use crate::hub::Hub;

const USED: Table<u64> = Table::new("state-room", 1);
const USED_KEY: &str = "bytes";
/// Records that snapshots made and that no stored table rests on, by the number of a snapshot.
const SPENT: Table<Spent> = Table::new("state-spent", 1);
/// Snapshots stop while this much more than `evidence.min_free` is left, so that investigations still have room.
const DISK_RESERVE: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
struct Spent {
    evidence: Vec<EvidenceId>,
    bytes: u64,
}

impl Hub {
    pub(super) fn room_used(&self) -> Result<u64, StoreError> {
        Ok(self.store.load(USED, USED_KEY)?.unwrap_or_default())
    }

    /// Adds to the batch what a snapshot took, and drops the row's versions that are older than `keep`. Their replies stay
    /// in the log until room is needed. `retired` are versions whose replies were recorded anew.
    pub(super) fn account(
        &self,
        mut batch: Batch,
        row: &str,
        number: u64,
        (spent, added): (&[EvidenceId], u64),
        mut retired: Vec<Version>,
    ) -> Result<Batch, StoreError> {
        let (keep, now) = (self.snapshot_settings().keep, Timestamp::now());
        let mut old = self.store.scan(EARLIER, &format!("{row}\n"))?;
        old.retain(|(_, it)| now > it.until && now.duration_since(it.until).unsigned_abs() > keep);
        let pinned = if old.is_empty() { HashSet::new() } else { self.pinned()? };
        for (key, version) in old.into_iter().filter(|(key, _)| !pinned.contains(key)) {
            batch = batch.remove(EARLIER, &key).remove(CONTENTS, &key);
            retired.push(version);
        }
        let evidence = BTreeSet::from_iter(retired.iter().flat_map(|it| &it.evidence).chain(spent).copied());
        let evidence = Vec::from_iter(evidence);
        let bytes = self.store.bytes_of(&evidence)?;
        let used = (self.room_used()? + added + bytes).saturating_sub(retired.iter().map(|it| it.bytes).sum());
        Ok(batch.put(SPENT, &number_key(number), &Spent { evidence, bytes }).put(USED, USED_KEY, &used))
    }

    /// Erases the oldest that nothing needs until a tenth of the room is free. Says why no snapshot can be taken, if so.
    pub(super) async fn make_room(&self, request: &Request) -> Result<Option<String>, StoreError> {
        let (most, kept_free) = (self.snapshot_settings().max_size, self.site.config.evidence.min_free);
        if !self.store.room().is_ok_and(|free| free > kept_free.saturating_add(DISK_RESERVE)) {
            return Ok(Some("the disk is nearly full, and what is left is kept for investigations".to_owned()));
        }
        let _turn = self.turns.store.lock().await;
        let mut used = self.room_used()?;
        if used <= most {
            return Ok(None);
        }
        let (pinned, mut earlier) = (self.pinned()?, self.store.scan(EARLIER, "")?);
        earlier.sort_by_key(|(_, version)| version.number);
        // Two tables may rest on one reply.
        let latest = self.store.values(LATEST, "")?.into_iter().flat_map(|parts| parts.into_values());
        let of_baselines = earlier.iter().filter(|(key, _)| pinned.contains(key)).map(|(_, it)| it.clone());
        let needed = HashSet::<EvidenceId>::from_iter(latest.chain(of_baselines).flat_map(|it| it.evidence));
        let spent = self.store.scan(SPENT, "")?.into_iter();
        let spent = spent.map(|(key, it)| (Batch::default().remove(SPENT, &key), it.evidence, it.bytes));
        let versions = earlier.into_iter().filter(|(key, _)| !pinned.contains(key));
        let versions = versions
            .map(|(key, it)| (Batch::default().remove(EARLIER, &key).remove(CONTENTS, &key), it.evidence, it.bytes));
        let request = Request { reason: "sources.snapshots.max_size".to_owned(), case: None, ..request.clone() };
        for (batch, mut evidence, bytes) in spent.chain(versions) {
            if used <= most / 10 * 9 {
                break;
            }
            evidence.retain(|id| !needed.contains(id));
            let left = used.saturating_sub(bytes);
            if self.store.age_out(&evidence, batch.put(USED, USED_KEY, &left), &request).await? {
                used = left;
            }
        }
        Ok((used > most).then(|| {
            format!(
                "the latest snapshots, baselines and held evidence take {used} bytes, and sources.snapshots.max_size is \
                 {most}; raise it, or remove a baseline"
            )
        }))
    }

    pub(super) fn count_room(&self, batch: Batch, added: u64) -> Result<Batch, StoreError> {
        Ok(batch.put(USED, USED_KEY, &(self.room_used()? + added)))
    }
}
