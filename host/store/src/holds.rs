//! Holds, which forbid erasing.

use jiff::Timestamp;
use linesman_core::text::shorten;
use linesman_core::{CaseId, Redacted, Request};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Batch, Entry, Header, RecordKind, Store, StoreError, Table};

const HOLDS: Table<Hold> = Table::new("evidence-holds", 1);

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
    pub(crate) fn covers(&self, case: Option<CaseId>, device: Option<&str>) -> bool {
        let names = |device: &str| self.devices.iter().any(|held| held.eq_ignore_ascii_case(device));
        (self.case.is_none() && self.devices.is_empty())
            || (case.is_some() && self.case == case)
            || device.is_some_and(names)
    }
}

impl Store {
    /// A hold that cannot be read is an error, so that nothing is erased in spite of it.
    pub fn holds(&self) -> Result<Vec<Hold>, StoreError> {
        self.values(HOLDS, "")
    }

    pub async fn place_hold(&self, hold: &Hold, request: &Request) -> Result<(), StoreError> {
        let _turn = self.erasing().await;
        if self.has(HOLDS, &hold.name)? {
            return Err(StoreError::Refused(format!("there is a hold named {:?} already", hold.name)));
        }
        let text = serde_json::to_string(hold).map_err(|error| StoreError::Database(error.to_string()))?;
        let batch = Batch::default().append(event(request, format!("Placed a hold: {text}")));
        self.apply(batch.put(HOLDS, &hold.name, hold)).await
    }

    pub async fn release_hold(&self, name: &str, request: &Request) -> Result<Hold, StoreError> {
        let hold = self.holds()?.into_iter().find(|hold| hold.name == name);
        let hold =
            hold.ok_or_else(|| StoreError::Refused(format!("there is no hold named {:?}", shorten(name, 80))))?;
        self.commit(Batch::default().append(event(request, format!("Released the hold {name:?}"))).remove(HOLDS, name))
            .await?;
        Ok(hold)
    }
}

pub(crate) fn event(request: &Request, text: String) -> Entry {
    Entry::of_text(Header::now(RecordKind::Event, "host", request), Redacted::composed(text + "\n"))
}
