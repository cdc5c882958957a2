//! Where cases go wrong, counted from their traces.

use std::collections::BTreeMap;

use linesman_core::text::shorten;
use linesman_core::{CaseId, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CaseError, Cases, Event, TraceEntry, tools};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stats {
    /// How many cases have each verdict, or are `unfinished`.
    pub verdicts: BTreeMap<String, u64>,
    /// By tool. Names that are no tool's are counted together, as `(invented)`.
    pub tools: BTreeMap<String, ToolStats>,
    /// How often each term was searched for in vain.
    pub empty_searches: BTreeMap<String, u64>,
    /// For each case that ended unresolved, the first thing that failed in it.
    pub troubles: Vec<Trouble>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolStats {
    pub calls: u64,
    /// By sort.
    pub failures: BTreeMap<String, u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trouble {
    pub case: CaseId,
    /// Its number in the trace.
    pub step: u64,
    pub what: String,
}

impl Cases {
    pub fn stats(&self) -> Result<Stats, CaseError> {
        let mut stats = Stats::default();
        for case in self.list()? {
            *stats.verdicts.entry(case.verdict.map_or("unfinished", Verdict::as_str).to_owned()).or_default() += 1;
            let trace = self.trace(case.id)?;
            trace.iter().for_each(|entry| stats.count(&entry.event));
            if case.verdict == Some(Verdict::Unresolved) {
                stats.troubles.extend(trace.iter().find_map(trouble));
            }
        }
        Ok(stats)
    }
}

impl Stats {
    fn count(&mut self, event: &Event) {
        let Event::Tool { name, failure, unmatched, .. } = event else { return };
        let tool = self.tools.entry(tools::named(name).map_or("(invented)", |tool| tool.name).to_owned()).or_default();
        tool.calls += 1;
        if let Some(failure) = failure {
            let sort = failure.split(" on ").next().unwrap_or(failure);
            *tool.failures.entry(sort.to_owned()).or_default() += 1;
        }
        unmatched.iter().for_each(|term| *self.empty_searches.entry(term.clone()).or_default() += 1);
    }
}

fn trouble(entry: &TraceEntry) -> Option<Trouble> {
    let what = match &entry.event {
        Event::Tool { name, failure: Some(failure), .. } => format!("{name}: {failure}"),
        Event::Check { check, .. } if !check.outcome.succeeded() => {
            format!("{} on {}: {}", check.outcome, check.device, check.command)
        }
        Event::Model(call) => call.error.clone()?,
        Event::Note { text } => text.clone(),
        _ => return None,
    };
    Some(Trouble { case: entry.case, step: entry.n, what: shorten(&what, 200).into_owned() })
}
