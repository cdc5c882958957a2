//! A network that answers from one case's evidence.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use linesman_core::report::CheckSummary;
use linesman_core::{
    Check, Collection, Coverage, EvidenceId, Halt, Inventory, Network, Operation, Outcome, PlatformFacts, Redacted,
    Request,
};
use linesman_store::{Entry, Header, RecordKind, Store};

use crate::CaseError;
use crate::case::checks::is_of;
use crate::case::state::State;
use crate::lock::lock;
use crate::shared::Shared;

const NOT_RECORDED: &str = "not recorded: the case that is being replayed never asked this";

pub(super) struct Recorded {
    /// The replay's own.
    pub store: Store,
    original: Store,
    /// Asked only what it can tell without a device.
    live: Arc<dyn Network>,
    checks: Vec<CheckSummary>,
    collections: Vec<Collection>,
    asked: Mutex<HashMap<String, usize>>,
    missed: Mutex<Vec<String>>,
}

impl Recorded {
    pub fn new(shared: &Shared, state: &State, store: Store) -> Result<Self, CaseError> {
        Ok(Self {
            store,
            original: shared.archive.0.clone(),
            live: (shared.network)(),
            checks: state.checks.clone(),
            collections: shared.archive.collections(state.id)?,
            asked: Mutex::default(),
            missed: Mutex::default(),
        })
    }

    pub fn missed(&self) -> Vec<String> {
        lock(&self.missed).clone()
    }

    /// The samples in their first order, and then the last one again.
    fn next<T>(&self, question: String, samples: impl Iterator<Item = T>) -> Option<T> {
        let times = *lock(&self.asked).entry(question.clone()).and_modify(|times| *times += 1).or_insert(1);
        let sample = samples.take(times).last();
        lock(&self.missed).extend((sample.is_none() && times == 1).then_some(question));
        sample
    }

    async fn copy(&self, evidence: EvidenceId, request: &Request) -> Result<Check, CaseError> {
        let record = self.original.get(evidence)?;
        let Header { device, command, sent, outcome, detail, notes, passed_over, state, configuration, .. } =
            record.header;
        let now = Header::now(RecordKind::Check, "replay", request);
        let outcome = outcome.filter(|_| !record.erased);
        let header = Header { device, command, sent, outcome, detail, notes, passed_over, state, configuration, ..now };
        self.record(header, record.text).await
    }

    async fn refuse(&self, device: &str, command: &str, request: &Request) -> Result<Check, CaseError> {
        let (device, command, detail) = (Some(device.into()), Some(command.into()), Some(NOT_RECORDED.into()));
        self.record(
            Header { device, command, detail, ..Header::now(RecordKind::Check, "replay", request) },
            String::new(),
        )
        .await
    }

    async fn record(&self, mut header: Header, output: String) -> Result<Check, CaseError> {
        header.outcome.get_or_insert(Outcome::Refused);
        let evidence =
            self.store.append_one(Entry::of_text(header.clone(), Redacted::composed(output.clone()))).await?;
        Ok(header.into_check(evidence, output))
    }
}

#[async_trait]
impl Network for Recorded {
    fn inventory(&self) -> &Arc<Inventory> {
        self.live.inventory()
    }

    async fn platform(&self, device: &str) -> Result<Arc<PlatformFacts>, Halt> {
        self.live.platform(device).await
    }

    async fn run(&self, device: &str, command: &str, request: &Request) -> Result<Check, Halt> {
        let samples = self.checks.iter().filter(|check| is_of(check, device, command));
        Ok(match self.next(format!("{device}: {command}"), samples) {
            Some(check) => self.copy(check.evidence, request).await?,
            None => self.refuse(device, command, request).await?,
        })
    }

    async fn collect(&self, device: &str, operation: &Operation, request: &Request) -> Result<Collection, Halt> {
        let samples =
            self.collections.iter().filter(|sample| sample.device == device && sample.operation == *operation);
        let Some(mut collection) = self.next(format!("{device}: {operation}"), samples).cloned() else {
            let checks = vec![self.refuse(device, &operation.to_string(), request).await?];
            let coverage = Coverage::Failed(NOT_RECORDED.into());
            return Ok(Collection {
                device: device.into(),
                operation: operation.clone(),
                checks,
                rows: Vec::new(),
                coverage,
            });
        };
        let mut renumbered = HashMap::new();
        for check in &mut collection.checks {
            let copy = self.copy(check.evidence, request).await?;
            renumbered.insert(check.evidence, copy.evidence);
            *check = copy;
        }
        collection
            .rows
            .iter_mut()
            .for_each(|row| row.evidence = renumbered.get(&row.evidence).copied().unwrap_or(row.evidence));
        Ok(collection)
    }
}
