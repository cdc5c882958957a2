//! What changed on a node within a window, as a source's answer.

use std::collections::BTreeSet;

use jiff::Timestamp;
use linesman_core::table::{CONFIGURATION, schema_of_kind};
use linesman_core::{Row, StateKind, Window};

use super::compare::{Change, Difference, compare, in_words};
use super::history::Version;
use crate::answer::{Failure, Line, Sheet, age, stamp};
use crate::hub::{Asked, Hub, configured};

const MOST_LINES: usize = 2000;

pub(crate) async fn answer(asked: &Asked<'_>) -> Result<Sheet, Failure> {
    let (hub, device, window) = (asked.hub, asked.device()?, asked.window);
    configured(hub.settings().snapshots.as_ref(), "snapshots")?;
    asked.only_arguments(&[])?;
    let (node, rows) = (device.node(), hub.snapshot_rows(device));
    if rows.is_empty() {
        return Err(Failure::refused(format!("sources.snapshots.devices does not cover {node}")));
    }
    hub.migrate_snapshots().await?;
    let mut earliest = None::<Timestamp>;
    for row in &rows {
        for part in hub.latest(&row.name)?.keys() {
            let first = hub.versions(&row.name, part)?.first().map(|it| it.since.min(it.until));
            earliest = earliest.into_iter().chain(first).min();
        }
    }
    // A snapshot of a node with none before it could show nothing, and a case should not wait for it.
    if earliest.is_none() && asked.request.case.is_some() {
        return Err(Failure::unreachable(format!("there is no earlier snapshot of {node}")));
    }
    // What has changed since the last scheduled snapshot matters most. Its records outlive any case.
    let request = linesman_core::Request { case: None, ..asked.request.clone() };
    let fresh = hub.take_all(&rows, &request).await.map_err(Failure::refused)?;
    let failed = Vec::from_iter(fresh.iter().filter_map(|it| it.failure.clone())).join("; ");
    let Some(earliest) = earliest else {
        let why = if failed.is_empty() { "one has been taken now".to_owned() } else { failed };
        return Err(Failure::unreachable(format!("there is no earlier snapshot of {node}; {why}")));
    };
    let mut sheet = Sheet { is_configuration: true, ..asked.sheet(StateKind::Historical) };
    let mut listing = Listing { hub, node, window, sheet: &mut sheet };
    for row in &rows {
        let mut parts = Vec::from_iter(hub.latest(&row.name)?);
        parts.sort_by_key(|(part, _)| part != CONFIGURATION);
        parts.iter().try_for_each(|(part, _)| listing.add(&row.name, part))?;
        listing.sheet.observed_at = listing.sheet.observed_at.max(parts.iter().map(|(_, it)| it.until).max());
    }
    let unread = fresh.iter().flat_map(|it| &it.parts).filter(|part| !part.is_whole).map(|part| part.name.as_str());
    let unread = Vec::from_iter(BTreeSet::from_iter(unread));
    if !unread.is_empty() {
        sheet.notes.push(format!("not compared, since they could not be read whole: {}", unread.join(", ")));
    }
    if earliest > window.since {
        sheet.shortfalls.push(format!("the snapshots of {node} reach back only to {}", stamp(earliest)));
    }
    if let Some(latest) = sheet.observed_at.filter(|_| !failed.is_empty()) {
        sheet
            .shortfalls
            .push(format!("{node} could not be read whole now ({failed}); it was read {} ago", age(latest)));
    }
    Ok(sheet)
}

struct Listing<'a> {
    hub: &'a Hub,
    node: &'a str,
    window: Window,
    sheet: &'a mut Sheet,
}

impl Listing<'_> {
    fn add(&mut self, row: &str, part: &str) -> Result<(), Failure> {
        let mut versions = self.hub.versions(row, part)?;
        let is_lost = versions.last().is_some_and(|last| !last.is_whole);
        versions.retain(|version| version.is_whole);
        if let Some(last) = versions.last().filter(|_| is_lost) {
            self.sheet.shortfalls.push(format!("the {part} of {row} was last read whole at {}", stamp(last.until)));
        }
        for (before, after) in versions.iter().zip(versions.iter().skip(1)) {
            if before.digest == after.digest || !is_within(self.window, before, after) {
                continue;
            }
            let Some((old, new)) = self.hub.open(row, part, before)?.zip(self.hub.open(row, part, after)?) else {
                self.sheet
                    .shortfalls
                    .push(format!("the {part} changed by {}, and its text is erased", stamp(after.since)));
                continue;
            };
            let (differences, doubts) = compare(self.node, row, part, &old, &new);
            self.sheet.shortfalls.extend(doubts);
            self.sheet.derived_from.extend([before.origins(), after.origins()].concat());
            if differences.len() > MOST_LINES {
                self.sheet.shortfalls.push(format!("only the first {MOST_LINES} lines of one change are listed"));
            }
            if !differences.is_empty() {
                let cited = |it: &Version| Vec::from_iter(it.evidence.iter().map(ToString::to_string)).join(" ");
                self.sheet.notes.push(format!("{part}: {} is compared with {}", cited(before), cited(after)));
            }
            for (action, line, under) in differences.iter().take(MOST_LINES).flat_map(lines) {
                let start = Line::new("change").time(after.since).word("device", self.node);
                let start = start.field("after", stamp(before.until)).field("part", part);
                self.sheet.add(start.field("action", action).optional("under", under).tail("line", &line));
            }
        }
        Ok(())
    }
}

/// The clock may have been wrong at either snapshot, so the change may lie anywhere between their two times.
fn is_within(window: Window, before: &Version, after: &Version) -> bool {
    let (low, high) = (before.until.min(after.since), before.until.max(after.since));
    high >= window.since && window.until.is_none_or(|until| low <= until)
}

/// A changed row is one removed and one added.
fn lines(difference: &Difference) -> Vec<(&'static str, String, Option<String>)> {
    let Difference { kind, change, values, before, .. } = difference;
    let line = |action, values: &linesman_core::table::Values| {
        let row = Row { kind: kind.clone(), values: values.clone(), span: 0..0, value_spans: Default::default() };
        let mut words = in_words(schema_of_kind(kind)?, &row);
        if *change == Change::Changed && !row.list("secrets").is_empty() {
            words += &format!(
                " (mark {})",
                Vec::from_iter(row.list("secrets").iter().filter_map(|it| it.rsplit(':').next())).join(" ")
            );
        }
        Some((action, words, row.text("under").map(str::to_owned)))
    };
    let action = if *change == Change::Removed { "removed" } else { "added" };
    before.iter().filter_map(|before| line("removed", before)).chain(line(action, values)).collect()
}

#[test]
fn a_clock_that_was_wrong_at_one_snapshot_hides_no_change() {
    let now = Timestamp::now();
    let at = |minutes: i64| {
        let (time, digest) = (now + jiff::SignedDuration::from_mins(minutes), linesman_core::Digest::of(""));
        Version {
            number: 0,
            since: time,
            until: time,
            digest,
            evidence: Vec::new(),
            recorded_at: time,
            bytes: 0,
            is_whole: true,
        }
    };
    let last_half_hour = Window::last(jiff::SignedDuration::from_mins(30));
    for (before, after, is_listed) in [(60, -1, true), (-10, 60, true), (-10, -600, true), (-90, -40, false)] {
        assert_eq!(is_within(last_half_hour, &at(before), &at(after)), is_listed, "{before} then {after}");
    }
}
