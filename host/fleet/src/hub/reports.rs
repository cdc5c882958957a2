//! The reports that sites have delivered.

use jiff::Timestamp;
use linesman_core::{CaseId, EvidenceId};
use linesman_store::Batch;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Hub;
use crate::wire::{self, Content, Letter};
use crate::{Brief, FleetError, stored};

/// Rows by time of arrival, and by site and case.
const ARRIVALS: &str = "hub-arrivals";
const CASES: &str = "hub-cases";
/// Each report's letter, as its site signed it. Its key is that in `CASES`.
const LETTERS: &str = "hub-reports";

/// One report. A case that was asked a further question has one for each.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CaseRow {
    pub site: String,
    #[serde(flatten)]
    pub brief: Brief,
    /// The report's record in the site's log.
    pub evidence: EvidenceId,
    /// By the site's clock.
    pub ended_at: Timestamp,
    pub received_at: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FleetReport {
    pub case: CaseRow,
    /// As the site's log holds it. Absent if it was too large to send.
    pub report: Option<serde_json::Value>,
}

impl CaseRow {
    /// The time tells apart two cases that a site restored from a backup gave one id.
    pub(super) fn key(&self) -> String {
        format!("{}{}", case_prefix(&self.site, self.brief.id), stored::key(stored::micros(self.ended_at)))
    }

    fn arrival_key(&self) -> String {
        format!("{}/{}", stored::key(stored::micros(self.received_at)), self.key())
    }

    pub(super) fn save(&self, letter: &[u8], batch: Batch) -> Result<Batch, FleetError> {
        let (key, row) = (self.key(), stored::encode(self)?);
        Ok(batch.put(ARRIVALS, &self.arrival_key(), row.clone()).put(CASES, &key, row).put(
            LETTERS,
            &key,
            letter.to_vec(),
        ))
    }
}

fn case_prefix(site: &str, case: CaseId) -> String {
    format!("{site}/{}/", stored::key(case.0))
}

impl Hub {
    /// Newest first, each with the cursor that continues after it.
    pub fn cases(
        &self,
        site: Option<&str>,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, CaseRow)>, FleetError> {
        stored::decode_all(match site {
            Some(site) => self.store.page(CASES, &format!("{}/", self.member(site)?.name), after, true, limit)?,
            None => self.store.page(ARRIVALS, "", after, true, limit)?,
        })
    }

    /// The latest report of a case, or the one that is a given record of the site's log.
    pub fn report(&self, site: &str, id: CaseId, evidence: Option<EvidenceId>) -> Result<FleetReport, FleetError> {
        let site = self.member(site)?.name;
        let case = self.rows_of(&site, id)?.into_iter().rfind(|row| evidence.is_none_or(|it| it == row.evidence));
        let case = case.ok_or_else(|| FleetError::Unknown(format!("the hub has no report of {id} from {site}")))?;
        let letter = self.store.value(LETTERS, &case.key())?.and_then(|bytes| wire::reopen(&bytes));
        let Some(Letter { content: Content::Report { text, .. }, .. }) = letter else {
            return Err(FleetError::Failed(format!("the hub's copy of {id} from {site} is damaged")));
        };
        Ok(FleetReport { case, report: text.map(|text| serde_json::from_str(&text)).transpose()? })
    }

    /// Oldest first.
    pub(super) fn rows_of(&self, site: &str, case: CaseId) -> Result<Vec<CaseRow>, FleetError> {
        self.store.scan(CASES, &case_prefix(site, case))?.iter().map(|(_, bytes)| stored::decode(bytes)).collect()
    }

    pub(super) fn has_report(&self, row: &CaseRow) -> Result<bool, FleetError> {
        Ok(self.store.value(CASES, &row.key())?.is_some())
    }

    pub(super) async fn delete_reports_before(&self, time: Timestamp) -> Result<(), FleetError> {
        loop {
            let mut oldest = stored::decode_all::<CaseRow>(self.store.page(ARRIVALS, "", None, false, 1000)?)?;
            oldest.retain(|(_, row)| row.received_at < time);
            if oldest.is_empty() {
                return Ok(());
            }
            let remove = |batch: Batch, (key, row): &(String, CaseRow)| {
                batch.remove(ARRIVALS, key).remove(CASES, &row.key()).remove(LETTERS, &row.key())
            };
            self.store.commit(oldest.iter().fold(Batch::default(), remove)).await?;
        }
    }
}
