//! Erasing the bodies of records, on request or by age and size, and the holds that forbid it.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use linesman_core::text::{counted, shorten};
use linesman_core::{CaseId, EvidenceId, Request};
use redb::ReadableTable;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::tables::{DAYS, header_of};
use crate::{Batch, Entry, Header, RecordKind, Store, StoreError};

const HOLDS: &str = "evidence-holds";
/// Bounds a commit, so that checks are not kept waiting.
const ERASED_AT_ONCE: usize = 2000;

/// With neither a case nor devices, it covers the whole log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hold {
    pub name: String,
    pub case: Option<CaseId>,
    pub devices: Vec<String>,
    pub reason: String,
    pub placed_by: String,
    pub placed_at: Timestamp,
}

impl Hold {
    fn covers(&self, header: &Header) -> bool {
        let names = |device: &String| self.devices.iter().any(|held| held.eq_ignore_ascii_case(device));
        (self.case.is_none() && self.devices.is_empty())
            || (self.case.is_some() && self.case == header.case)
            || header.device.as_ref().is_some_and(names)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Erased {
    pub records: u64,
    /// The cases of which no record has any text left.
    pub cases: BTreeSet<CaseId>,
}

impl Store {
    /// A hold that cannot be read is an error, so that nothing is erased in spite of it.
    pub fn holds(&self) -> Result<Vec<Hold>, StoreError> {
        let unreadable = |error| StoreError::Database(format!("a hold cannot be read: {error}"));
        self.scan(HOLDS, "")?.iter().map(|(_, bytes)| serde_json::from_slice(bytes).map_err(unreadable)).collect()
    }

    pub async fn place_hold(&self, hold: &Hold, request: &Request) -> Result<(), StoreError> {
        let _turn = self.erasing().await;
        if self.value(HOLDS, &hold.name)?.is_some() {
            return Err(StoreError::Refused(format!("there is a hold named {:?} already", hold.name)));
        }
        let text = serde_json::to_string(hold).map_err(|error| StoreError::Database(error.to_string()))?;
        let batch = Batch::default().append(event(request, format!("Placed a hold: {text}")));
        self.commit(batch.put(HOLDS, &hold.name, text.into_bytes())).await.map(drop)
    }

    pub async fn release_hold(&self, name: &str, request: &Request) -> Result<Hold, StoreError> {
        let hold = self.holds()?.into_iter().find(|hold| hold.name == name);
        let hold =
            hold.ok_or_else(|| StoreError::Refused(format!("there is no hold named {:?}", shorten(name, 80))))?;
        self.commit(Batch::default().append(event(request, format!("Released the hold {name:?}"))).remove(HOLDS, name))
            .await?;
        Ok(hold)
    }

    /// What all bodies take, as they are stored.
    pub fn body_bytes(&self) -> Result<u64, StoreError> {
        self.read()?.open_table(DAYS)?.iter()?.map(|day| Ok(day?.1.value())).sum()
    }

    /// Erases all of these, or none if a hold covers any.
    pub async fn erase(&self, ids: &[EvidenceId], request: &Request) -> Result<Erased, StoreError> {
        let _turn = self.erasing().await;
        let (holds, snapshot, mut chosen) = (self.holds()?, self.snapshot()?, Vec::new());
        for id in ids.iter().copied().collect::<BTreeSet<_>>() {
            let header = header_of(id, &snapshot.head(id)?)?;
            if let Some(hold) = holds.iter().find(|hold| hold.covers(&header)) {
                return Err(StoreError::Refused(format!(
                    "{id} is under the hold {:?}, so nothing was erased",
                    hold.name
                )));
            }
            chosen.extend(snapshot.has_body(id)?.then_some((id, header.case)));
        }
        self.erase_chosen(chosen, request, &mut Erased::default()).await
    }

    /// Erases the oldest bodies that no hold covers, until the rest are young and small enough.
    pub async fn retain(
        &self,
        keep: Option<Duration>,
        max_size: Option<u64>,
        request: &Request,
    ) -> Result<Erased, StoreError> {
        let oldest_kept = keep.and_then(|keep| Timestamp::now().checked_sub(keep).ok()).unwrap_or(Timestamp::MIN);
        // Fixed at the start, or the records of these erasures could keep it going for ever.
        let (mut erased, mut next, last) = (Erased::default(), 0, self.record_count()?);
        loop {
            let _turn = self.erasing().await;
            let (holds, snapshot, mut chosen) = (self.holds()?, self.snapshot()?, Vec::new());
            let mut excess = self.body_bytes()?.saturating_sub(max_size.unwrap_or(u64::MAX));
            let mut is_done = true;
            for (looked_at, body) in snapshot.bodies.range(next..=last.max(next))?.enumerate() {
                let (id, bytes) = body.map(|(id, body)| (EvidenceId(id.value()), body.value().len() as u64))?;
                let header = header_of(id, &snapshot.head(id)?)?;
                if looked_at == ERASED_AT_ONCE || (excess == 0 && header.collected_at >= oldest_kept) {
                    (next, is_done) = (id.0, looked_at < ERASED_AT_ONCE);
                    break;
                }
                if holds.iter().all(|hold| !hold.covers(&header)) {
                    excess = excess.saturating_sub(bytes);
                    chosen.push((id, header.case));
                }
            }
            drop(snapshot);
            let so_far = self.erase_chosen(chosen, request, &mut erased).await?;
            if is_done {
                return Ok(so_far);
            }
            tokio::task::yield_now().await;
        }
    }

    async fn erase_chosen(
        &self,
        chosen: Vec<(EvidenceId, Option<CaseId>)>,
        request: &Request,
        erased: &mut Erased,
    ) -> Result<Erased, StoreError> {
        if !chosen.is_empty() {
            let ids: Vec<u64> = chosen.iter().map(|(id, _)| id.0).collect();
            let run = |run: &[u64]| match run {
                [first, .., last] => format!("{} to {}", EvidenceId(*first), EvidenceId(*last)),
                _ => EvidenceId(run[0]).to_string(),
            };
            let runs: Vec<String> = ids.chunk_by(|a, b| a + 1 == *b).map(run).collect();
            let text = format!("Erased the text of {}: {}", counted(ids.len(), "record"), runs.join(", "));
            self.commit(Batch { erased: ids, ..Batch::default() }.append(event(request, text))).await?;
            erased.records += chosen.len() as u64;
        }
        let snapshot = self.snapshot()?;
        for case in chosen.iter().filter_map(|(_, case)| *case).collect::<BTreeSet<_>>() {
            let kept = snapshot.ids_of_case(case.0)?.into_iter().map(|id| snapshot.has_body(EvidenceId(id)));
            if !kept.collect::<Result<Vec<_>, _>>()?.contains(&true) {
                erased.cases.insert(case);
            }
        }
        Ok(erased.clone())
    }
}

fn event(request: &Request, text: String) -> Entry {
    Entry::of_text(Header::now(RecordKind::Event, "host", request), text + "\n")
}
