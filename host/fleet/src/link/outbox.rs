//! The letters that the hub has not confirmed, in the site's store.

use linesman_core::EvidenceId;
use linesman_store::{Batch, Checkpoint, Filter, Origin, Record, Sealed, Store, StoreError, Table, number_key};
use serde::{Deserialize, Serialize};

use super::sharing::Sharing;
use crate::numbers::number_after;
use crate::wire::{Claim, Content, Receipt};
use crate::{Brief, FleetError};

const STATE: Table<State> = Table::new("fleet-link", 1);
const STATE_KEY: &str = "state";
const LETTERS: Table<Item, Sealed> = Table::new("fleet-outbox", 1);
/// Bounds one look at a log that has grown a lot.
const RECORDS_AT_ONCE: u64 = 5000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct State {
    /// The last letter that the hub confirmed, and the last that was queued.
    confirmed: u64,
    last: u64,
    queued: u64,
    /// The log has been searched for reports up to here.
    searched: u64,
    /// The last checkpoint that was queued, and the size that the next is to be proved from.
    note: String,
    size: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Item {
    /// The report stays in the log alone, so that erasing it there erases it.
    Report(EvidenceId),
    Whole(Content),
}

pub struct Outbox {
    store: Store,
    state: State,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Progress {
    None,
    Confirmed(u64),
    /// The hub or the site was restored from a backup, or enrolled anew.
    StartedOver,
}

/// Changes to the outbox, which are made all together or not at all.
struct Draft {
    state: State,
    batch: Batch,
}

impl Draft {
    fn push(self, item: &Item) -> Self {
        let number = number_after(self.state.last);
        self.push_as(number, item)
    }

    fn push_as(mut self, number: u64, item: &Item) -> Self {
        self.state.last = number;
        self.state.queued += 1;
        let quoted = if let Item::Whole(Content::Answer { outcome, .. }) = item { outcome.record() } else { None };
        self.batch = self.batch.seal(LETTERS, &number_key(number), item, quoted.map(Origin::Record).as_slice());
        self
    }
}

impl Outbox {
    pub fn load(store: Store) -> Result<Self, FleetError> {
        Ok(Self { state: store.load(STATE, STATE_KEY)?.unwrap_or_default(), store })
    }

    pub fn queued(&self) -> u64 {
        self.state.queued
    }

    pub fn confirmed(&self) -> u64 {
        self.state.confirmed
    }

    /// Queues the log's new reports, with a checkpoint that covers them. With none, it queues a changed checkpoint
    /// only if one `is_due`. True if it queued a checkpoint.
    pub async fn follow_log(&mut self, sharing: &Sharing, is_due: bool) -> Result<bool, FleetError> {
        let note = self.store.checkpoint()?;
        let size = Checkpoint::open(&note, self.store.public_key())?.size;
        let searched = self.state.searched.min(size);
        let until = size.min(searched + RECORDS_AT_ONCE);
        let limit = Some((until - searched) as usize);
        let new = self.store.list(&Filter { before: Some(EvidenceId(until + 1)), limit, ..Filter::default() })?;
        let reports: Vec<_> = sharing.reports_among(&new, &self.store)?;
        let erased: Vec<_> = new.iter().flat_map(|record| record.header.erases.clone()).collect();

        let mut draft = self.draft(Batch::default());
        let has_news = note != self.state.note && (is_due || !reports.is_empty() || self.state.note.is_empty());
        let with_checkpoint = has_news || !erased.is_empty();
        if with_checkpoint {
            // A log that has shrunk has no proof to give. The hub is told all the same.
            let can_prove = (1..size).contains(&self.state.size);
            let proof = if can_prove { self.store.prove_consistency(self.state.size, size)? } else { Vec::new() };
            let (key, successions) = (self.store.public_key().to_string(), self.store.successions());
            draft = draft.push(&Item::Whole(Content::Checkpoint(Claim {
                note: note.clone(),
                key,
                successions,
                proof,
                erased,
            })));
            (draft.state.note, draft.state.size) = (note, size);
        }
        draft = reports.into_iter().fold(draft, |draft, id| draft.push(&Item::Report(id)));
        draft.state.searched = until;
        if draft.state.last == self.state.last {
            // Not worth a write: after a restart, this stretch is searched again.
            self.state = draft.state;
        } else {
            self.commit(draft).await?;
        }
        Ok(with_checkpoint)
    }

    /// Queues `content`, in one commit with what `with` makes of its number.
    pub async fn push(&mut self, content: Content, with: impl FnOnce(u64) -> Batch) -> Result<(), FleetError> {
        let number = number_after(self.state.last);
        self.commit(self.draft(with(number)).push_as(number, &Item::Whole(content))).await
    }

    pub fn holds(&self, number: u64) -> Result<bool, FleetError> {
        Ok(self.store.has(LETTERS, &number_key(number))?)
    }

    /// The letter that follows number `after`.
    pub fn next(&self, after: u64) -> Result<Option<(u64, Content)>, FleetError> {
        let Some((key, item)) = self.store.page(LETTERS, "", Some(&number_key(after)), false, 1)?.pop() else {
            return Ok(None);
        };
        let number = key.parse().map_err(|_| FleetError::Failed("the fleet's outbox is damaged".into()))?;
        let content = match item {
            Item::Whole(content) => content,
            Item::Report(evidence) => match self.store.get(evidence) {
                Ok(Record { erased: true, .. }) | Err(StoreError::NoSuchRecord(_)) => Content::Erased,
                record => {
                    let record = record?;
                    let brief = serde_json::from_str::<Brief>(&record.text)?.bounded();
                    Content::Report { brief, at: record.header.collected_at, evidence, text: Some(record.text) }
                }
            },
        };
        Ok(Some((number, content)))
    }

    /// Drops what the hub has stored. If the hub is at a letter that this outbox does not know, everything is offered
    /// again from there: the hub keeps one of each report, and judges the log against the checkpoint that it has.
    pub async fn settle(&mut self, receipt: &Receipt) -> Result<Progress, FleetError> {
        if receipt.received == self.state.confirmed {
            return Ok(Progress::None);
        }
        let (is_known, last_to_drop) = (self.holds(receipt.received)?, number_key(receipt.received));
        let mut draft = self.draft(Batch::default());
        let (mut dropped, mut after) = (0, None::<String>);
        loop {
            let keys =
                self.store.page(LETTERS, "", after.take().as_deref(), false, 256)?.into_iter().map(|(key, _)| key);
            for key in keys.take_while(|key| !is_known || *key <= last_to_drop) {
                draft.batch = draft.batch.remove(LETTERS, &key);
                (dropped, after) = (dropped + 1, Some(key));
            }
            if after.is_none() {
                break;
            }
        }
        if is_known {
            // An answer leaves the outbox uncounted when its record is erased.
            let is_emptied = self.store.page(LETTERS, "", Some(&last_to_drop), false, 1)?.is_empty();
            draft.state.queued = if is_emptied { 0 } else { draft.state.queued.saturating_sub(dropped) };
        } else {
            let last = receipt.received.max(self.state.last);
            draft.state = State { last, size: receipt.witnessed, ..State::default() };
        }
        draft.state.confirmed = receipt.received;
        self.commit(draft).await?;
        Ok(if is_known { Progress::Confirmed(dropped) } else { Progress::StartedOver })
    }

    fn draft(&self, batch: Batch) -> Draft {
        Draft { state: self.state.clone(), batch }
    }

    async fn commit(&mut self, Draft { state, batch }: Draft) -> Result<(), FleetError> {
        self.store.commit(batch.put(STATE, STATE_KEY, &state)).await?;
        self.state = state;
        Ok(())
    }
}
