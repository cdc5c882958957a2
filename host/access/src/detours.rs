//! The record that a device answered only by a later way, which a finding can cite.

use linesman_core::{Detour, Halt, Outcome, Redacted, Request, Way};
use linesman_store::{Entry, Header, RecordKind};

use crate::Reader;
use crate::reader::log_failed;

impl Reader {
    pub(crate) async fn record_detour(
        &self,
        device: &str,
        (answered, passed_over): (Way, Vec<String>),
        request: &Request,
    ) -> Result<Option<Box<Detour>>, Halt> {
        let Some(first_try) = passed_over.first().cloned() else { return Ok(None) };
        let text = format!("{}\n{device} {answered} answered\n", passed_over.join("\n"));
        let mut recorded = self.detours.lock().await;
        let evidence = match recorded.get(&text) {
            Some(evidence) => *evidence,
            None => {
                let header = Header {
                    device: self.shared.site.inventory.row_or_node(device).ok().map(|row| row.name.clone()),
                    command: Some("ways".to_owned()),
                    outcome: Some(Outcome::Data),
                    ..Header::now(RecordKind::Query, "host", request)
                };
                let entry = Entry::of_text(header, Redacted::composed(text.clone()));
                *recorded.entry(text).or_insert(self.shared.store.append_one(entry).await.map_err(log_failed)?)
            }
        };
        Ok(Some(Box::new(Detour { answered, evidence, first_try })))
    }
}
