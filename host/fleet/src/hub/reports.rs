//! The reports that sites have delivered.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use linesman_core::{CaseId, EvidenceId};
use linesman_store::{Batch, Sealed, Table, number_key};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Hub;
use crate::numbers::micros;
use crate::wire::{self, Content, Letter};
use crate::{Brief, FleetError};

/// Rows by time of arrival, and by site and case.
const ARRIVALS: Table<CaseRow, Sealed> = Table::new("hub-arrivals", 1);
const CASES: Table<CaseRow, Sealed> = Table::new("hub-cases", 1);
/// Each report's letter, as its site signed it, in Base64. Its key is that in `CASES`.
const LETTERS: Table<String, Sealed> = Table::new("hub-reports", 1);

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
        format!("{}{}", case_prefix(&self.site, self.brief.id), number_key(micros(self.ended_at)))
    }

    fn arrival_key(&self) -> String {
        format!("{}/{}", number_key(micros(self.received_at)), self.key())
    }

    pub(super) fn save(&self, letter: &[u8], batch: Batch) -> Batch {
        let rows = batch.seal(ARRIVALS, &self.arrival_key(), self, &[]).seal(CASES, &self.key(), self, &[]);
        rows.seal(LETTERS, &self.key(), &BASE64_STANDARD.encode(letter), &[])
    }

    pub(super) fn remove(&self, batch: Batch) -> Batch {
        batch.remove(ARRIVALS, &self.arrival_key()).remove(CASES, &self.key()).remove(LETTERS, &self.key())
    }
}

fn case_prefix(site: &str, case: CaseId) -> String {
    format!("{site}/{}/", number_key(case.0))
}

impl Hub {
    /// Newest first, each with the cursor that continues after it.
    pub fn cases(
        &self,
        site: Option<&str>,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, CaseRow)>, FleetError> {
        Ok(match site {
            Some(site) => self.store.page(CASES, &format!("{}/", self.member(site)?.name), after, true, limit)?,
            None => self.store.page(ARRIVALS, "", after, true, limit)?,
        })
    }

    /// The latest report of a case, or the one that is a given record of the site's log.
    pub fn report(&self, site: &str, id: CaseId, evidence: Option<EvidenceId>) -> Result<FleetReport, FleetError> {
        let site = self.member(site)?.name;
        let case = self.rows_of(&site, id)?.into_iter().rfind(|row| evidence.is_none_or(|it| it == row.evidence));
        let case = case.ok_or_else(|| FleetError::Unknown(format!("the hub has no report of {id} from {site}")))?;
        let letter =
            self.store.load(LETTERS, &case.key())?.and_then(|text| wire::reopen(&BASE64_STANDARD.decode(text).ok()?));
        let Some(Letter { content: Content::Report { text, .. }, .. }) = letter else {
            return Err(FleetError::Failed(format!("the hub's copy of {id} from {site} is damaged")));
        };
        Ok(FleetReport { case, report: text.map(|text| serde_json::from_str(&text)).transpose()? })
    }

    /// Oldest first.
    pub(super) fn rows_of(&self, site: &str, case: CaseId) -> Result<Vec<CaseRow>, FleetError> {
        Ok(self.store.values(CASES, &case_prefix(site, case))?)
    }

    pub(super) fn all_rows_of(&self, site: &str) -> Result<Vec<CaseRow>, FleetError> {
        Ok(self.store.values(CASES, &format!("{site}/"))?)
    }

    pub(super) fn last_case_of(&self, site: &str) -> Result<Option<CaseRow>, FleetError> {
        Ok(self.store.page(CASES, &format!("{site}/"), None, true, 1)?.pop().map(|(_, row)| row))
    }

    pub(super) fn has_report(&self, row: &CaseRow) -> Result<bool, FleetError> {
        Ok(self.store.has(CASES, &row.key())?)
    }

    pub(super) async fn delete_reports_before(&self, time: Timestamp) -> Result<(), FleetError> {
        loop {
            let mut oldest = self.store.page(ARRIVALS, "", None, false, 1000)?;
            oldest.retain(|(_, row)| row.received_at < time);
            if oldest.is_empty() {
                return Ok(());
            }
            self.store.apply(oldest.iter().fold(Batch::default(), |batch, (_, row)| row.remove(batch))).await?;
        }
    }
}
