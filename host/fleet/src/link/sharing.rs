//! Which of a site's reports its hub may have.

use std::collections::HashSet;

use jiff::Timestamp;
use linesman_core::EvidenceId;
use linesman_site::Site;
use linesman_site::config::{Fleet, Group};
use linesman_store::{Filter, Header, Record, RecordKind, Store, StoreError};

pub struct Sharing {
    since: Timestamp,
    /// The names of the rows in `groups`. Absent: every device.
    devices: Option<HashSet<String>>,
}

impl Sharing {
    pub fn new(site: &Site, settings: &Fleet, joined_at: Timestamp) -> Self {
        let rows = site.inventory.devices().iter();
        let rows = rows.filter(|row| Group::any_holds(&site.config.groups, &settings.groups, row));
        Self {
            since: if settings.earlier_reports { Timestamp::MIN } else { joined_at },
            devices: (!settings.groups.is_empty()).then(|| rows.map(|row| row.name.clone()).collect()),
        }
    }

    pub fn reports_among(&self, records: &[Record], store: &Store) -> Result<Vec<EvidenceId>, StoreError> {
        let mut shared = Vec::new();
        for Record { id, header, .. } in records.iter().filter(|record| record.header.kind == RecordKind::Report) {
            if header.collected_at >= self.since && self.covers(header, store)? {
                shared.push(*id);
            }
        }
        Ok(shared)
    }

    /// Whether a report's case asked the devices of the groups and no others. The hub's own cases can ask no others.
    fn covers(&self, report: &Header, store: &Store) -> Result<bool, StoreError> {
        let Some(allowed) = &self.devices else { return Ok(true) };
        let records = store.list(&Filter { case: report.case, ..Filter::default() })?;
        let asked: Vec<String> = records.into_iter().filter_map(|record| record.header.device).collect();
        Ok(asked.iter().all(|name| allowed.contains(name))
            && (!asked.is_empty() || report.requester.starts_with("fleet:")))
    }
}
