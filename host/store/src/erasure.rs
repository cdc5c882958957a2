//! Erasing text: on request, with all that was made from it, or by age and size.

use redb::ReadableTable;
use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use linesman_core::text::counted;
use linesman_core::{CaseId, EvidenceId, Request};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::holds::event;
use crate::tables::{BODY_BYTES, COUNTERS, Snapshot};
use crate::{Batch, Origin, RecordKind, Store, StoreError};

/// Bounds a commit, so that checks are not kept waiting.
const ERASED_AT_ONCE: usize = 2000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Erased {
    pub records: u64,
    /// The cases that were deleted, since they repeat that text.
    pub cases: BTreeSet<CaseId>,
}

/// Something that work in hand rests on, and why it must not go yet.
pub type InUse = (Origin, String);

impl Store {
    /// What all bodies take, as they are stored.
    pub fn body_bytes(&self) -> Result<u64, StoreError> {
        crate::disk::guarded(|| {
            Ok(self.read()?.open_table(COUNTERS)?.get(BODY_BYTES)?.map_or(0, |bytes| bytes.value()))
        })
    }

    /// What the bodies of these records take.
    pub fn bytes_of(&self, ids: &[EvidenceId]) -> Result<u64, StoreError> {
        self.view(|snapshot| {
            ids.iter().map(|id| Ok(snapshot.bodies.get(id.0)?.map_or(0, |body| body.value().len() as u64))).sum()
        })
    }

    /// Erases the bodies of these records as age would, and commits the batch with that. What repeats them stays. If any
    /// is under a hold, nothing is done and the answer is false.
    pub async fn age_out(&self, ids: &[EvidenceId], mut batch: Batch, request: &Request) -> Result<bool, StoreError> {
        let _turn = self.erasing().await;
        let (holds, mut ids) = (self.holds()?, ids.to_vec());
        for id in &ids {
            let header = self.header(*id)?;
            if holds.iter().any(|hold| hold.covers(header.case, header.device.as_deref())) {
                return Ok(false);
            }
        }
        ids.sort();
        ids.dedup();
        if !ids.is_empty() {
            batch = batch.append(event(request, account_of(&ids)));
            batch.edits.erased = ids.into_iter().map(Origin::Record).collect();
        }
        self.apply(batch).await.map(|()| true)
    }

    /// These, and every record and case that was made from them.
    pub fn reach(&self, origins: &[Origin]) -> Result<BTreeSet<Origin>, StoreError> {
        self.view(|snapshot| {
            let (mut reached, mut unread) = (BTreeSet::new(), origins.to_vec());
            while let Some(origin) = unread.pop() {
                if reached.insert(origin) {
                    unread.extend(made_from(origin, snapshot)?);
                }
            }
            Ok(reached)
        })
    }

    /// Erases all that these reach, or nothing if any of it is held or in use.
    pub async fn erase(&self, origins: &[Origin], in_use: &[InUse], request: &Request) -> Result<Erased, StoreError> {
        let _turn = self.erasing().await;
        let (holds, reached) = (self.holds()?, self.reach(origins)?);
        let refused = |why: String| Err(StoreError::Refused(format!("{why}, so nothing was erased")));
        if let Some((_, why)) = in_use.iter().find(|(origin, _)| reached.contains(origin)) {
            return refused(why.clone());
        }
        let (mut erased, mut ids) = (Erased::default(), Vec::new());
        self.view(|snapshot| {
            for origin in &reached {
                match *origin {
                    Origin::Record(id) => {
                        let header = snapshot.header(id)?;
                        if let Some(hold) = holds.iter().find(|hold| hold.covers(header.case, header.device.as_deref()))
                        {
                            let repeats = if origins.contains(origin) { "" } else { " repeats that text, and" };
                            return refused(format!("{id}{repeats} is under the hold {:?}", hold.name)).map(drop);
                        }
                        erased.records += u64::from(snapshot.has_body(id)?);
                        ids.push(id);
                    }
                    Origin::Case(id) => {
                        if let Some(hold) = holds.iter().find(|hold| hold.covers(Some(id), None)) {
                            return refused(format!("{id} repeats that text, and is under the hold {:?}", hold.name))
                                .map(drop);
                        }
                        erased.cases.insert(id);
                    }
                    Origin::Anything => {}
                }
            }
            Ok(())
        })?;
        let mut entry = event(request, account_of(&ids));
        entry.header.erases = runs(&ids).collect();
        let mut batch = Batch::default().append(entry);
        batch.edits.erased = reached.into_iter().chain([Origin::Anything]).collect();
        self.apply(batch).await.map(|()| erased)
    }

    /// Erases the oldest bodies that are neither held nor in use, until the rest are young and small enough. Each record
    /// goes in its own time, and a case with the last of its records.
    pub async fn retain(
        &self,
        (keep, max_size): (Option<Duration>, Option<u64>),
        in_use: &[InUse],
        request: &Request,
    ) -> Result<Erased, StoreError> {
        let oldest_kept = keep.and_then(|keep| Timestamp::now().checked_sub(keep).ok()).unwrap_or(Timestamp::MIN);
        let in_use: BTreeSet<Origin> = in_use.iter().map(|(origin, _)| *origin).collect();
        // Fixed at the start, or the records of these erasures could keep it going for ever.
        let (mut erased, mut next, last) = (Erased::default(), Some(0), self.record_count()?);
        while let Some(first) = next.take() {
            let _turn = self.erasing().await;
            let (holds, mut ids, mut cases) = (self.holds()?, Vec::new(), BTreeSet::new());
            let mut excess = self.body_bytes()?.saturating_sub(max_size.unwrap_or(u64::MAX));
            let ended = self.view(|snapshot| {
                for (looked_at, body) in snapshot.bodies.range(first..=last.max(first))?.enumerate() {
                    let (id, bytes) = body.map(|(id, body)| (EvidenceId(id.value()), body.value().len() as u64))?;
                    let header = snapshot.header(id)?;
                    if looked_at == ERASED_AT_ONCE || (excess == 0 && header.collected_at >= oldest_kept) {
                        next = (looked_at == ERASED_AT_ONCE).then_some(id.0);
                        break;
                    }
                    let is_used =
                        in_use.contains(&id.into()) || header.case.is_some_and(|it| in_use.contains(&it.into()));
                    if !is_used && holds.iter().all(|hold| !hold.covers(header.case, header.device.as_deref())) {
                        excess = excess.saturating_sub(bytes);
                        ids.push(id);
                        cases.extend(header.case);
                    }
                }
                cases
                    .into_iter()
                    .filter_map(|case| ends(case, &ids, snapshot).transpose())
                    .collect::<Result<Vec<_>, _>>()
            })?;
            if !ids.is_empty() {
                let mut batch = Batch::default().append(event(request, account_of(&ids)));
                batch.edits.erased = ids.iter().map(|id| Origin::Record(*id)).collect();
                batch.edits.erased.extend(ended.iter().map(|id| Origin::Case(*id)));
                self.apply(batch).await?;
                erased.records += ids.len() as u64;
                erased.cases.extend(ended);
            }
            tokio::task::yield_now().await;
        }
        Ok(erased)
    }
}

/// A case quotes each of its records, and is quoted by all of them but the commands and their replies.
fn made_from(origin: Origin, snapshot: &Snapshot) -> Result<Vec<Origin>, StoreError> {
    let mut made = snapshot.derivations(origin)?;
    match origin {
        Origin::Record(id) => made.extend(snapshot.header(id)?.case.map(Origin::Case)),
        Origin::Case(case) => {
            for id in snapshot.ids_of_case(case.0)?.into_iter().map(EvidenceId) {
                if !matches!(snapshot.header(id)?.kind, RecordKind::Intent | RecordKind::Check | RecordKind::Query) {
                    made.push(id.into());
                }
            }
        }
        Origin::Anything => {}
    }
    Ok(made)
}

/// The case, if these are the last of its records with a body.
fn ends(case: CaseId, going: &[EvidenceId], snapshot: &Snapshot) -> Result<Option<CaseId>, StoreError> {
    for id in snapshot.ids_of_case(case.0)?.into_iter().map(EvidenceId) {
        if going.binary_search(&id).is_err() && snapshot.has_body(id)? {
            return Ok(None);
        }
    }
    Ok(Some(case))
}

fn runs(ids: &[EvidenceId]) -> impl Iterator<Item = [EvidenceId; 2]> {
    ids.chunk_by(|a, b| a.0 + 1 == b.0).map(|run| [run[0], run[run.len() - 1]])
}

fn account_of(ids: &[EvidenceId]) -> String {
    let run =
        |[first, last]: [EvidenceId; 2]| if first == last { first.to_string() } else { format!("{first} to {last}") };
    format!(
        "Erased the text of {}: {}",
        counted(ids.len(), "record"),
        runs(ids).map(run).collect::<Vec<_>>().join(", ")
    )
}
