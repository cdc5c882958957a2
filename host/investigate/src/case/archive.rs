//! Where cases are kept in the store.

use jiff::civil::Date;
use linesman_core::report::{CheckSummary, Usage};
use linesman_core::{CaseId, Collection, EvidenceId, Report, StateKind};
use linesman_playbooks::plain::Findings;
use linesman_store::{Batch, Filter, Record, RecordKind, Store};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::state::{FORMAT, State};
use crate::{CaseError, TraceEntry};

const CASES: &str = "cases";
const TRACES: &str = "case-traces";
const COLLECTIONS: &str = "case-collections";
const RESULTS: &str = "case-results";
const REPORTS: &str = "case-reports";
const DAYS: &str = "case-days";

#[derive(Clone)]
pub(crate) struct Archive(pub Store);

impl Archive {
    pub async fn next_id(&self) -> Result<CaseId, CaseError> {
        Ok(CaseId(self.0.next_number(CASES).await?))
    }

    pub async fn save(&self, id: CaseId, state: Vec<u8>) -> Result<(), CaseError> {
        Ok(self.0.put(CASES, &key(id), state).await?)
    }

    /// The checks come from the log, so one that finished just before a crash is not lost.
    pub fn load(&self, id: CaseId) -> Result<State, CaseError> {
        let mut state = self.load_bare(id)?;
        let records = self.0.list(&Filter { case: Some(id), ..Filter::default() })?;
        state.checks = records.into_iter().filter_map(summary).collect();
        state.work.usage.commands = state.work.usage.commands.max(state.checks.len() as u64);
        while self.0.value(TRACES, &item_key(id, state.work.trace_length + 1))?.is_some() {
            state.work.trace_length += 1;
        }
        Ok(state)
    }

    /// Without its checks.
    pub fn load_bare(&self, id: CaseId) -> Result<State, CaseError> {
        decode(&self.0.value(CASES, &key(id))?.ok_or(CaseError::Unknown(id))?)
    }

    /// Every case, oldest first, without its checks.
    pub fn all(&self) -> Result<Vec<State>, CaseError> {
        self.0.scan(CASES, "")?.iter().map(|(_, bytes)| decode(bytes)).collect()
    }

    /// Newest first, without their checks.
    pub fn before(&self, id: Option<CaseId>, limit: usize) -> Result<Vec<State>, CaseError> {
        self.0.page(CASES, "", id.map(key).as_deref(), true, limit)?.iter().map(|(_, bytes)| decode(bytes)).collect()
    }

    pub async fn remove(&self, id: CaseId) -> Result<(), CaseError> {
        let mut batch = Batch::default();
        for table in [CASES, TRACES, COLLECTIONS, RESULTS, REPORTS] {
            batch = self.0.scan(table, &key(id))?.iter().fold(batch, |batch, (key, _)| batch.remove(table, key));
        }
        Ok(self.0.commit(batch).await.map(drop)?)
    }

    pub fn check(&self, evidence: EvidenceId) -> Result<Option<CheckSummary>, CaseError> {
        let filter = Filter { before: Some(EvidenceId(evidence.0 + 1)), limit: Some(1), ..Filter::default() };
        Ok(self.0.list(&filter)?.pop().and_then(summary))
    }

    pub async fn add_trace(&self, entry: &TraceEntry) -> Result<(), CaseError> {
        Ok(self.0.put(TRACES, &item_key(entry.case, entry.n), serde_json::to_vec(entry)?).await?)
    }

    pub fn trace(&self, id: CaseId) -> Result<Vec<TraceEntry>, CaseError> {
        self.items(TRACES, id)
    }

    pub fn trace_after(&self, id: CaseId, after: u64, limit: usize) -> Result<Vec<TraceEntry>, CaseError> {
        let entries = self.0.page(TRACES, &key(id), Some(&item_key(id, after)), false, limit)?;
        entries.iter().map(|(_, bytes)| Ok(serde_json::from_slice(bytes)?)).collect()
    }

    /// Keeps the rows. The replies stay in the log alone.
    pub async fn add_collection(&self, id: CaseId, collection: &Collection) -> Result<(), CaseError> {
        let Some(first) = collection.checks.first() else { return Ok(()) };
        let mut bare = collection.clone();
        bare.checks.iter_mut().for_each(|check| check.output.clear());
        let key = format!("{}/{}", item_key(id, first.evidence.0), collection.operation.name);
        Ok(self.0.put(COLLECTIONS, &key, serde_json::to_vec(&bare)?).await?)
    }

    /// Oldest first, with their replies left empty.
    pub fn collections(&self, id: CaseId) -> Result<Vec<Collection>, CaseError> {
        self.items(COLLECTIONS, id)
    }

    pub async fn save_result(&self, id: CaseId, result: &Findings) -> Result<(), CaseError> {
        Ok(self.0.put(RESULTS, &key(id), serde_json::to_vec(result)?).await?)
    }

    pub fn result(&self, id: CaseId) -> Result<Option<serde_json::Value>, CaseError> {
        Ok(self.0.value(RESULTS, &key(id))?.map(|bytes| serde_json::from_slice(&bytes)).transpose()?)
    }

    /// Keeps the report on a question that another is about to follow. Questions are counted from one.
    pub async fn keep_report(&self, question: usize, report: &Report) -> Result<(), CaseError> {
        Ok(self.0.put(REPORTS, &item_key(report.id, question as u64), serde_json::to_vec(report)?).await?)
    }

    pub fn kept_report(&self, id: CaseId, question: usize) -> Result<Option<Report>, CaseError> {
        let stored = self.0.value(REPORTS, &item_key(id, question as u64))?;
        Ok(stored.map(|bytes| serde_json::from_slice(&bytes)).transpose()?)
    }

    pub fn day(&self, day: Date) -> Result<Usage, CaseError> {
        let stored = self.0.value(DAYS, &day.to_string())?;
        Ok(stored.map(|bytes| serde_json::from_slice(&bytes)).transpose()?.unwrap_or_default())
    }

    pub async fn save_day(&self, day: Date, usage: Usage) -> Result<(), CaseError> {
        Ok(self.0.put(DAYS, &day.to_string(), serde_json::to_vec(&usage)?).await?)
    }

    fn items<T: DeserializeOwned>(&self, table: &str, id: CaseId) -> Result<Vec<T>, CaseError> {
        self.0.scan(table, &key(id))?.iter().map(|(_, bytes)| Ok(serde_json::from_slice(bytes)?)).collect()
    }
}

fn key(id: CaseId) -> String {
    format!("{:020}", id.0)
}

fn item_key(id: CaseId, n: u64) -> String {
    format!("{}/{n:020}", key(id))
}

fn decode(bytes: &[u8]) -> Result<State, CaseError> {
    #[derive(Deserialize)]
    struct Label {
        format: u32,
        id: CaseId,
    }
    let label: Label = serde_json::from_slice(bytes)?;
    if label.format > FORMAT {
        return Err(CaseError::NewerFormat(label.id));
    }
    Ok(serde_json::from_slice(bytes)?)
}

fn summary(Record { id, header, .. }: Record) -> Option<CheckSummary> {
    let source = match header.kind {
        RecordKind::Check => None,
        RecordKind::Query => Some(header.source),
        _ => return None,
    };
    let command = header.command?;
    let state = match header.state {
        declared if source.is_some() => declared,
        // It says how the device is meant to behave, which is not yet how it does.
        _ if header.configuration => StateKind::Intended,
        StateKind::Current => state_by_words(header.sent.as_deref().unwrap_or(&command)),
        declared => declared,
    };
    Some(CheckSummary {
        evidence: id,
        device: header.device.or(source.clone())?,
        command,
        outcome: header.outcome?,
        state,
        collected_at: header.collected_at,
        detail: header.detail,
        observed_at: source.as_ref().map(|_| header.observed_at),
        configuration: header.configuration || (source.is_none() && state == StateKind::Intended),
        source,
    })
}

/// For a command whose platform does not say which time its reply speaks of.
fn state_by_words(command: &str) -> StateKind {
    const PAST: &[&str] = &["log", "logs", "logging", "logbuffer", "syslog", "journalctl", "dmesg", "history"];
    let command = command.split('|').next().unwrap_or_default().to_lowercase();
    let mut words = command.split([' ', '/']);
    if words.clone().any(|word| word.ends_with("-config") || word.ends_with("configuration")) {
        StateKind::Intended
    } else if words.any(|word| PAST.contains(&word)) {
        StateKind::Historical
    } else {
        StateKind::Current
    }
}
