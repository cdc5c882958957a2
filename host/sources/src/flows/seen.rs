//! `seen`: when some traffic crossed a device, by which interfaces, and when it did not.

use std::collections::BTreeMap;

use super::record::{LANES, Record};
use super::{Scope, Volume, at};
use crate::answer::{Line, Sheet, stamp};

const MOST_WAYS: usize = 64;
const MOST_RUNS: usize = 2048;
const RUNS_SHOWN: usize = 40;
/// A record that left this long after its last packet was of a flow that had gone idle.
const IDLE_SECONDS: u32 = 10;
/// A sampled flow is called silent only when so many samples of it were due.
const SAMPLES_DUE: f64 = 10.0;

/// A stretch of time with no break in its traffic.
#[derive(Debug, Clone, Default)]
struct Run {
    last: u32,
    lanes: [Volume; LANES],
}

/// By their first seconds.
#[derive(Debug, Default)]
struct Runs(BTreeMap<u32, Run>);

impl Runs {
    fn add(&mut self, record: &Record, longest_break: u32) {
        let (mut first, mut run) = (record.first, Run { last: record.last, ..Run::default() });
        run.lanes[usize::from(record.lane)].add(record, 1.0);
        loop {
            let before = self.0.range(..=run.last.saturating_add(longest_break)).next_back();
            let touching = before.filter(|(_, other)| other.last.saturating_add(longest_break) >= first);
            let Some((start, other)) = touching.map(|(start, _)| *start).and_then(|it| self.0.remove_entry(&it)) else {
                break;
            };
            (first, run.last) = (first.min(start), run.last.max(other.last));
            run.lanes.iter_mut().zip(&other.lanes).for_each(|(own, more)| own.merge(more));
        }
        self.0.insert(first, run);
    }
}

impl Run {
    fn volume(&self) -> Volume {
        self.lanes
            .into_iter()
            .max_by(|a, b| a.bytes.total_cmp(&b.bytes).then(a.records.cmp(&b.records)))
            .unwrap_or_default()
    }
}

pub(super) struct Seen {
    longest_break: u32,
    /// By the interfaces that it came in and went out by.
    ways: BTreeMap<(u32, u32), Runs>,
    all: Runs,
    has_more_ways: bool,
    /// The end of the latest record, and when that arrived.
    latest: (u32, u32),
    /// Of any of the exporter's records, which shows how long it keeps a running flow to itself.
    longest_record: u32,
}

impl Seen {
    pub fn new(scope: &Scope) -> Self {
        let longest_break = scope.active_timeout.max((scope.until - scope.since) / MOST_RUNS as u32);
        let (ways, all, has_more_ways, latest, longest_record) = Default::default();
        Self { longest_break, ways, all, has_more_ways, latest, longest_record }
    }

    pub fn add(&mut self, scope: &Scope, record: &Record, arrived: u32) {
        self.longest_record = self.longest_record.max(record.last - record.first);
        let filter = &scope.filter;
        if !filter.is_of_the_traffic(record) || !filter.directions().any(|way| filter.crosses(record, way)) {
            return;
        }
        self.latest = self.latest.max((record.last, arrived));
        self.all.add(record, self.longest_break);
        let way = (record.input, record.output);
        if self.ways.len() < MOST_WAYS || self.ways.contains_key(&way) {
            self.ways.entry(way).or_default().add(record, self.longest_break);
        } else {
            self.has_more_ways = true;
        }
    }

    pub fn write(&self, scope: &Scope, sheet: &mut Sheet) {
        let mut lines = self.silences(scope, &mut sheet.notes);
        for ((input, output), runs) in &self.ways {
            lines.extend(runs.0.iter().map(|(first, run)| {
                let line = scope.line("traffic", *first).field("until", stamp(at(run.last)));
                let line = line.optional("in", scope.interface(*input)).optional("out", scope.interface(*output));
                (run.last, run.volume().written_on(line))
            }));
        }
        lines.sort_by_key(|(end, _)| *end);
        let left_out = lines.drain(..lines.len().saturating_sub(RUNS_SHOWN)).count();
        if left_out > 0 || self.has_more_ways {
            sheet.shortfalls.push("only part of the traffic is shown; narrow the arguments or the window".to_owned());
        }
        sheet.observed_at = Some(at(self.latest.0.clamp(scope.since, scope.until)));
        lines.into_iter().for_each(|(_, line)| sheet.add(line));
    }

    /// Each with its last second.
    fn silences(&self, scope: &Scope, notes: &mut Vec<String>) -> Vec<(u32, Line)> {
        let starts = self.all.0.keys().skip(1).map(|start| Some(*start)).chain([None]);
        let mut silences = Vec::new();
        for ((first, run), resumed) in self.all.0.iter().zip(starts) {
            let until = resumed.unwrap_or(scope.until);
            let is_over = resumed.is_some() || self.latest.1.saturating_sub(self.latest.0) >= IDLE_SECONDS;
            let held = if is_over { 0 } else { self.longest_record + self.longest_record / 10 };
            let (length, volume) = (until.saturating_sub(run.last), run.volume());
            let due = volume.samples * f64::from(length) / f64::from((run.last - first).max(self.longest_break));
            let ended = stamp(at(run.last));
            if length <= self.longest_break {
                continue;
            } else if resumed.is_none() && scope.now.saturating_sub(run.last) <= held {
                notes.push(format!("the records end at {ended}, but this exporter may keep a running flow {held} s"));
            } else if volume.sampling != 1 && due < SAMPLES_DUE {
                notes.push(format!("the samples end at {ended}, but are too rare to show that the traffic did"));
            } else {
                let is_heard = scope.heard > run.last.saturating_add(scope.active_timeout);
                let whole = scope.ledger.whole_since(&scope.node, at(until)).map(|since| since.max(at(run.last)));
                let line = scope.line("silence", run.last).field("until", stamp(at(until)));
                let line = line.field("resumed", if resumed.is_some() { "yes" } else { "no" });
                let line = line.field("exporter", if is_heard { "heard" } else { "quiet" });
                silences.push((until, line.optional("nothing_lost_since", whole.map(stamp))));
            }
        }
        silences
    }
}

#[cfg(test)]
mod tests {
    use linesman_core::{Redact, StateKind};

    use super::*;
    use crate::flows::record::tests::EXAMPLE;

    /// Each record is its first and last second, when it arrived, and its packets. It is now second 3600.
    fn kinds(sampling: u32, records: &[(u32, u32, u32, u64)]) -> String {
        let scope = Scope { until: 3600, now: 3600, active_timeout: 60, ..Scope::default() };
        let (mut seen, mut sheet) = (Seen::new(&scope), Sheet::new(StateKind::Aggregated, Redact::new(str::to_owned)));
        for &(first, last, arrived, packets) in records {
            seen.add(&scope, &Record { first, last, packets, sampling, ..EXAMPLE }, arrived);
        }
        seen.write(&scope, &mut sheet);
        let told = |row: &linesman_core::Row| format!("{} {}", row.kind, &row.text("time").unwrap()[14..19]);
        sheet.rows.iter().map(told).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn silence_is_claimed_only_where_records_were_due() {
        let (early, late) = ((60, 120, 121, 50), (600, 660, 661, 50));
        assert_eq!(
            kinds(1, &[late, (121, 180, 181, 50), early]),
            "traffic 01:00, silence 03:00, traffic 10:00, silence 11:00"
        );
        assert_eq!(kinds(1, &[(3500, 3560, 3561, 50)]), "traffic 58:20");
        // An exporter that sends a running flow every half hour, and one whose flow went idle.
        assert_eq!(kinds(1, &[(1200, 3000, 3001, 50)]), "traffic 20:00");
        assert_eq!(kinds(1, &[(1200, 3000, 3015, 50)]), "traffic 20:00, silence 50:00");
        assert_eq!(kinds(1000, &[(3300, 3300, 3300, 1)]), "traffic 55:00");
        assert_eq!(kinds(1000, &[(3240, 3300, 3300, 40)]), "traffic 54:00, silence 55:00");
    }
}
