//! Where cases are kept in the store.

use jiff::civil::Date;
use linesman_core::report::CheckSummary;
use linesman_core::{CaseId, Collection, EvidenceId, Report, StateKind};
use linesman_playbooks::plain::Findings;
use linesman_store::{Filter, Record, RecordKind, Sealed, Store, StoreError, Table, number_key};
use serde_json::Value;

use super::state::State;
use super::stored::{Spent, StoredCase};
use crate::{CaseError, TraceEntry};

const CASES: Table<StoredCase, Sealed> = Table::new("cases", 1);
const TRACES: Table<TraceEntry, Sealed> = Table::new("case-traces", 1);
const COLLECTIONS: Table<Collection, Sealed> = Table::new("case-collections", 1);
const RESULTS: Table<Value, Sealed> = Table::new("case-results", 1);
const REPORTS: Table<Report, Sealed> = Table::new("case-reports", 1);
const DAYS: Table<Spent> = Table::new("case-days", 1);

#[derive(Clone)]
pub(crate) struct Archive(pub Store);

impl Archive {
    pub async fn next_id(&self) -> Result<CaseId, CaseError> {
        Ok(CaseId(self.0.next_number("cases").await?))
    }

    /// It takes the state as it is at the call.
    pub fn save(&self, state: &State) -> impl Future<Output = Result<(), StoreError>> + use<'_> {
        self.0.seal(CASES, &key(state.id), &state.stored, &[state.id.into()])
    }

    /// The checks come from the log, so one that finished just before a crash is not lost.
    pub fn load(&self, id: CaseId) -> Result<State, CaseError> {
        let mut state = self.load_bare(id)?;
        let records = self.0.list(&Filter { case: Some(id), ..Filter::default() })?;
        state.checks = records.into_iter().filter_map(summary).collect();
        state.work.usage.commands = state.work.usage.commands.max(state.checks.len() as u64);
        while self.0.has(TRACES, &item_key(id, state.work.trace_length + 1))? {
            state.work.trace_length += 1;
        }
        Ok(state)
    }

    /// Without its checks.
    pub fn load_bare(&self, id: CaseId) -> Result<State, CaseError> {
        self.0.load(CASES, &key(id))?.map(State::from).ok_or(CaseError::Unknown(id))
    }

    /// Every case, oldest first, without its checks.
    pub fn all(&self) -> Result<Vec<State>, CaseError> {
        Ok(self.0.values(CASES, "")?.into_iter().map(State::from).collect())
    }

    /// Newest first, without their checks.
    pub fn before(&self, id: Option<CaseId>, limit: usize) -> Result<Vec<State>, CaseError> {
        Ok(self
            .0
            .page(CASES, "", id.map(key).as_deref(), true, limit)?
            .into_iter()
            .map(|(_, stored)| stored.into())
            .collect())
    }

    pub fn check(&self, evidence: EvidenceId) -> Result<Option<CheckSummary>, CaseError> {
        let filter = Filter { before: Some(EvidenceId(evidence.0 + 1)), limit: Some(1), ..Filter::default() };
        Ok(self.0.list(&filter)?.pop().and_then(summary))
    }

    pub async fn add_trace(&self, entry: &TraceEntry) -> Result<(), CaseError> {
        Ok(self.0.seal(TRACES, &item_key(entry.case, entry.n), entry, &[entry.case.into()]).await?)
    }

    pub fn trace(&self, id: CaseId) -> Result<Vec<TraceEntry>, CaseError> {
        Ok(self.0.values(TRACES, &key(id))?)
    }

    pub fn trace_after(&self, id: CaseId, after: u64, limit: usize) -> Result<Vec<TraceEntry>, CaseError> {
        let entries = self.0.page(TRACES, &key(id), Some(&item_key(id, after)), false, limit)?;
        Ok(entries.into_iter().map(|(_, entry)| entry).collect())
    }

    /// Keeps the rows. The replies stay in the log alone.
    pub async fn add_collection(&self, id: CaseId, collection: &Collection) -> Result<(), CaseError> {
        let Some(first) = collection.checks.first() else { return Ok(()) };
        let mut bare = collection.clone();
        bare.checks.iter_mut().for_each(|check| check.output.clear());
        let key = format!("{}/{}", item_key(id, first.evidence.0), collection.operation.name);
        Ok(self.0.seal(COLLECTIONS, &key, &bare, &[id.into()]).await?)
    }

    /// Oldest first, with their replies left empty.
    pub fn collections(&self, id: CaseId) -> Result<Vec<Collection>, CaseError> {
        Ok(self.0.values(COLLECTIONS, &key(id))?)
    }

    pub async fn save_result(&self, id: CaseId, result: &Findings) -> Result<(), CaseError> {
        Ok(self.0.seal(RESULTS, &key(id), &serde_json::to_value(result)?, &[id.into()]).await?)
    }

    pub fn result(&self, id: CaseId) -> Result<Option<Value>, CaseError> {
        Ok(self.0.load(RESULTS, &key(id))?)
    }

    /// Keeps the report on a question that another is about to follow. Questions are counted from one.
    pub async fn keep_report(&self, question: usize, report: &Report) -> Result<(), CaseError> {
        Ok(self.0.seal(REPORTS, &item_key(report.id, question as u64), report, &[report.id.into()]).await?)
    }

    pub fn kept_report(&self, id: CaseId, question: usize) -> Result<Option<Report>, CaseError> {
        Ok(self.0.load(REPORTS, &item_key(id, question as u64))?)
    }

    pub fn day(&self, day: Date) -> Result<Spent, CaseError> {
        Ok(self.0.load(DAYS, &day.to_string())?.unwrap_or_default())
    }

    pub async fn save_day(&self, day: Date, usage: Spent) -> Result<(), CaseError> {
        Ok(self.0.put(DAYS, &day.to_string(), &usage).await?)
    }
}

fn key(id: CaseId) -> String {
    number_key(id.0)
}

fn item_key(id: CaseId, n: u64) -> String {
    format!("{}/{n:020}", key(id))
}

fn summary(Record { id, header, .. }: Record) -> Option<CheckSummary> {
    let is_captured = header.source == linesman_core::capture::SOURCE && header.state == StateKind::Historical;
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
        passed_over: header.passed_over,
        observed_at: (source.is_some() || is_captured).then_some(header.observed_at),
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
