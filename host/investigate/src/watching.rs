//! Following cases from outside: as their traces grow, and in the log.

use linesman_core::report::CaseStatus;
use linesman_core::{CaseId, Report};
use tokio::sync::broadcast;
use tracing::Span;

use crate::{CaseError, Cases, TraceEntry};

/// The target of the span that puts a case's id and trace id on log lines. It has the level INFO.
pub const CASE_SPANS: &str = "linesman_case";

impl Cases {
    /// Tells of each trace entry once it is durable: its case, and the new status if it is one.
    pub fn watch(&self) -> broadcast::Receiver<(CaseId, Option<CaseStatus>)> {
        self.0.watchers.0.subscribe()
    }

    /// The playbooks' report on the case's present question, once a model goes on from it. If none does, this never ends.
    pub async fn first_report(&self, id: CaseId) -> Result<Report, CaseError> {
        let mut updates = self.watch();
        loop {
            let state = self.0.archive.load_bare(id)?;
            if state.work.round.first.is_some() && !state.status.is_finished() {
                return self.report(id);
            }
            // After a lag, any update may have been missed.
            while updates.recv().await.is_ok_and(|update| update != (id, Some(CaseStatus::Planning))) {}
        }
    }

    /// Entries are numbered from one, and a later one may be durable a moment before an earlier one.
    pub fn trace_after(&self, id: CaseId, after: u64, limit: usize) -> Result<Vec<TraceEntry>, CaseError> {
        self.0.archive.trace_after(id, after, limit)
    }

    pub fn span(&self, id: CaseId) -> Span {
        let trace_id = || self.0.archive.load_bare(id).map(|state| state.trace_id()).unwrap_or_default();
        tracing::info_span!(target: CASE_SPANS, "case", %id, trace_id = %trace_id())
    }
}
