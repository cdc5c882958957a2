//! Reading records.

use linesman_core::{CaseId, EvidenceId, Outcome};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::invalid;
use crate::tables::{Snapshot, header_of};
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
    /// Whether a number or an address at either end of `contains` must end there, so that `.1` is not found in `.199`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub whole_numbers: bool,
    #[serde(skip)]
    pub before: Option<EvidenceId>,
    #[serde(skip)]
    pub limit: Option<usize>,
}

impl Store {
    pub fn get(&self, id: EvidenceId) -> Result<Record, StoreError> {
        self.view(|snapshot| {
            let head = snapshot.head(id)?;
            if head.leaf().hash() != snapshot.node((0, id.0.saturating_sub(1)))? {
                return Err(invalid(format!("{id} is not the record that the log holds in its place")));
            }
            let (mut header, body) = (header_of(id, &head)?, snapshot.body(id, &head, self.keys())?);
            body.iter().flat_map(|body| &body.remarks).try_for_each(|remarks| remarks.restore(&mut header))?;
            Ok(Record { id, header, erased: body.is_none(), text: body.map(|body| body.text).unwrap_or_default() })
        })
    }

    /// Without the parts that are erased with the body, so it also reads a record whose body is damaged.
    pub fn header(&self, id: EvidenceId) -> Result<Header, StoreError> {
        self.view(|snapshot| snapshot.header(id))
    }

    /// The bytes as they arrived, with their secrets, unless they are erased.
    pub fn unredacted(&self, id: EvidenceId) -> Result<Option<Vec<u8>>, StoreError> {
        self.view(|snapshot| Ok(snapshot.body(id, &snapshot.head(id)?, self.keys())?.map(|body| body.raw)))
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
        self.view(|snapshot| self.search_in(snapshot, filter, effort, is_visible))
    }

    fn search_in(
        &self,
        snapshot: &Snapshot,
        filter: &Filter,
        effort: usize,
        is_visible: impl Fn(&Header) -> bool,
    ) -> Result<(Vec<Record>, Option<EvidenceId>), StoreError> {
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
            let mut header = header_of(id, &head)?;
            let is_its = |name: &String| header.device.as_ref().is_some_and(|device| device.eq_ignore_ascii_case(name));
            let mut is_wanted = filter.device.as_ref().is_none_or(is_its)
                && filter.kind.is_none_or(|kind| kind == header.kind)
                && filter.outcome.is_none_or(|outcome| Some(outcome) == header.outcome)
                && is_visible(&header);
            if let Some(term) = term.as_ref().filter(|_| is_wanted) {
                let holds = |text: &String| has(&text.to_lowercase(), term, filter.whole_numbers);
                let body = snapshot.body(id, &head, self.keys())?;
                body.iter().flat_map(|body| &body.remarks).try_for_each(|remarks| remarks.restore(&mut header))?;
                is_wanted = header.command.as_ref().is_some_and(holds) || body.is_some_and(|body| holds(&body.text));
            }
            if is_wanted {
                let remarks = snapshot.unlock(id, &head, self.keys(), |unlocked| Ok(unlocked.remarks))?;
                remarks.iter().flatten().try_for_each(|remarks| remarks.restore(&mut header))?;
                records.push(Record { id, header, text: String::new(), erased: remarks.is_none() });
            }
        }
        Ok((records, None))
    }

    /// Hands `visit` the header of each record after `last`, without what is erased with a body. Returns the new last.
    pub fn headers_after(&self, last: u64, mut visit: impl FnMut(EvidenceId, Header)) -> Result<u64, StoreError> {
        self.view(|snapshot| {
            let newest = snapshot.last_id()?;
            for id in (last + 1..=newest).map(EvidenceId) {
                visit(id, snapshot.header(id)?);
            }
            Ok(newest)
        })
    }

    /// The signed head of the log.
    pub fn checkpoint(&self) -> Result<String, StoreError> {
        self.view(|snapshot| Ok(snapshot.checkpoint.clone()))
    }

    pub fn record_count(&self) -> Result<u64, StoreError> {
        self.view(Snapshot::last_id)
    }
}

fn has(text: &str, term: &str, whole_numbers: bool) -> bool {
    let is_digit = |c: char| if term.matches(':').count() > 1 { c.is_ascii_hexdigit() } else { c.is_ascii_digit() };
    let is_whole = |(at, _): (usize, &str)| {
        let runs_back = term.starts_with(is_digit) && text[..at].ends_with(is_digit);
        !(runs_back || term.ends_with(is_digit) && text[at + term.len()..].starts_with(is_digit))
    };
    text.match_indices(term).any(|found| !whole_numbers || is_whole(found))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_number_is_not_found_within_a_longer_one() {
        for (text, term, is_found) in [
            ("via 192.0.2.199", "192.0.2.1", false),
            ("via 192.0.2.199, 192.0.2.1/32", "192.0.2.1", true),
            ("110.0.0.1", "10.0.0.1", false),
            ("192.0.2.199", "192.0.2.", true),
            ("2001:db8::1a", "2001:db8::1", false),
            ("gi0/10 uptime", "uptim", true),
        ] {
            assert_eq!(has(text, term, true), is_found, "{term} in {text}");
            assert!(has(text, term, false));
        }
    }
}
