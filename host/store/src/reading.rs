//! Reading records, and the state that is kept beside them.

use std::ops::Bound;

use linesman_core::{CaseId, EvidenceId, Outcome};
use redb::ReadableTable;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::invalid;
use crate::tables::{STATE, header_of};
use crate::{Header, Record, RecordKind, Store, StoreError};

/// Which records to list. All that is given must hold.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Filter {
    pub case: Option<CaseId>,
    pub device: Option<String>,
    pub kind: Option<RecordKind>,
    pub outcome: Option<Outcome>,
    /// Literal text, in any letter case, in the command or the redacted text.
    pub contains: Option<String>,
    #[serde(skip)]
    pub before: Option<EvidenceId>,
    #[serde(skip)]
    pub limit: Option<usize>,
}

impl Store {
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

    /// The newest records that match, oldest first, without their text.
    pub fn list(&self, filter: &Filter) -> Result<Vec<Record>, StoreError> {
        Ok(self.search(filter, usize::MAX, |_| true)?.0.into_iter().rev().collect())
    }

    /// Newest first, looking at `effort` records at most. The id is where to go on from, if older ones remain.
    pub fn search(
        &self,
        filter: &Filter,
        effort: usize,
        is_visible: impl Fn(&Header) -> bool,
    ) -> Result<(Vec<Record>, Option<EvidenceId>), StoreError> {
        let snapshot = self.snapshot()?;
        let last = snapshot.last_id()?.min(filter.before.map_or(u64::MAX, |id| id.0.saturating_sub(1)));
        let ids: Box<dyn DoubleEndedIterator<Item = u64>> = match filter.case {
            Some(case) => Box::new(snapshot.ids_of_case(case.0)?.into_iter().filter(|id| *id <= last)),
            None => Box::new(1..=last),
        };
        let (mut records, term) = (Vec::new(), filter.contains.as_ref().map(|term| term.to_lowercase()));
        for (looked_at, id) in ids.rev().map(EvidenceId).enumerate() {
            if filter.limit == Some(records.len()) || looked_at == effort {
                return Ok((records, Some(EvidenceId(id.0 + 1))));
            }
            let head = snapshot.head(id)?;
            let header = header_of(id, &head)?;
            let is_its = |name: &String| header.device.as_ref().is_some_and(|device| device.eq_ignore_ascii_case(name));
            let mut is_wanted = filter.device.as_ref().is_none_or(is_its)
                && filter.kind.is_none_or(|kind| kind == header.kind)
                && filter.outcome.is_none_or(|outcome| Some(outcome) == header.outcome)
                && is_visible(&header);
            if let Some(term) = term.as_ref().filter(|_| is_wanted) {
                let holds = |text: &String| text.to_lowercase().contains(term);
                is_wanted = header.command.as_ref().is_some_and(holds)
                    || snapshot.body(id, &head, self.keys())?.is_some_and(|body| holds(&body.text));
            }
            if is_wanted {
                records.push(Record { id, header, text: String::new(), erased: !snapshot.has_body(id)? });
            }
        }
        Ok((records, None))
    }

    /// The signed head of the log.
    pub fn checkpoint(&self) -> Result<String, StoreError> {
        Ok(self.snapshot()?.checkpoint)
    }

    pub fn record_count(&self) -> Result<u64, StoreError> {
        self.snapshot()?.last_id()
    }

    pub fn value(&self, table: &str, key: &str) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.read()?.open_table(STATE)?.get((table, key))?.map(|value| value.value().to_vec()))
    }

    /// The keys that start with `prefix`, in order, with their values.
    pub fn scan(&self, table: &str, prefix: &str) -> Result<Vec<(String, Vec<u8>)>, StoreError> {
        self.page(table, prefix, None, false, usize::MAX)
    }

    /// Like [`Self::scan`], in either order, for at most `limit` that come after the key `after` in that order.
    pub fn page(
        &self,
        table: &str,
        prefix: &str,
        after: Option<&str>,
        descending: bool,
        limit: usize,
    ) -> Result<Vec<(String, Vec<u8>)>, StoreError> {
        let (state, end) = (self.read()?.open_table(STATE)?, format!("{prefix}{}", char::MAX));
        let (mut low, mut high) = (Bound::Included((table, prefix)), Bound::Excluded((table, end.as_str())));
        if let Some(after) = after.map(|after| after.clamp(prefix, &end)) {
            *(if descending { &mut high } else { &mut low }) = Bound::Excluded((table, after));
        }
        let mut range = state.range((low, high))?;
        let items = std::iter::from_fn(|| if descending { range.next_back() } else { range.next() });
        items
            .take(limit)
            .map(|item| Ok(item.map(|(key, value)| (key.value().1.to_owned(), value.value().to_vec()))?))
            .collect()
    }
}
