//! What a ticket asks of a fault: what failed, since when, what it affects, the cause, the fix and how far that is.

use jiff::Timestamp;
use linesman_core::change::{ChangeStatus, ProposedChange};
use linesman_core::location::Direction;
use linesman_core::report::{Cause, Finding};
use linesman_core::{Report, StateKind, Verdict};
use schemars::JsonSchema;
use serde::Serialize;

const AFFECTED_LISTED: usize = 3;

/// Its lines are plain text from outside, and quote no device.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Entry {
    pub label: &'static str,
    pub lines: Vec<String>,
}

/// Empty unless the verdict is a fault.
pub fn ticket(report: &Report) -> Vec<Entry> {
    if report.verdict != Verdict::Fault {
        return Vec::new();
    }
    let entries = [
        ("What failed", what_failed(report)),
        ("Since", since(report)),
        ("Affects", affects(report)),
        ("Cause", report.causes.chunk_by(are_ends_of_one).flat_map(cause).collect()),
        ("Fix", report.next_step.iter().cloned().collect()),
        ("Status", status(report)),
    ];
    entries.into_iter().filter(|(_, lines)| !lines.is_empty()).map(|(label, lines)| Entry { label, lines }).collect()
}

pub(super) fn are_ends_of_one(a: &Cause, b: &Cause) -> bool {
    (a.kind, a.confidence, &a.summary) == (b.kind, b.confidence, &b.summary)
}

pub(super) fn in_utc(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

fn verified<'a>(report: &'a Report, id: &str) -> Option<&'a Finding> {
    report.findings.iter().find(|finding| finding.id == id && finding.is_verified())
}

fn what_failed(report: &Report) -> Vec<String> {
    let subject = report.understood_as.as_ref().map_or_else(|| report.question.clone(), |words| format!("{words}."));
    // A word with a digit may be a name, whose letters must stay as they are.
    let is_english = subject.split(' ').next().is_some_and(|word| word.chars().all(|c| c.is_ascii_lowercase()));
    let at = usize::from(is_english && !subject.is_empty());
    vec![subject[..at].to_uppercase() + &subject[at..]]
}

fn since(report: &Report) -> Vec<String> {
    let cited = Vec::from_iter(report.causes.iter().flat_map(|cause| &cause.findings).chain(&report.symptom));
    let moments = || report.timeline.iter().filter(|moment| cited.contains(&&moment.finding));
    let first_sign = moments().filter(|moment| moment.state != StateKind::Current).find_map(|moment| {
        let (finding, doubt) = (verified(report, &moment.finding)?, moment.doubt.as_ref());
        let doubt = doubt.map(|doubt| format!(" ({doubt})")).unwrap_or_default();
        Some(format!(
            "The earliest sign is at {}{doubt}: {} [{}]",
            in_utc(moment.at?),
            finding.statement,
            finding.evidence
        ))
    });
    let raised = report.raised_at.map(|at| format!("Monitoring dates it from {}.", in_utc(at)));
    let known = Vec::from_iter(first_sign.into_iter().chain(raised));
    if !known.is_empty() {
        return known;
    }
    let reads = cited.iter().filter_map(|id| verified(report, id)?.source());
    let seen = reads.map(|check| check.captured_at().unwrap_or(check.collected_at)).min();
    vec![seen.map_or("Unknown.".to_owned(), |at| format!("Unknown. First seen at {}.", in_utc(at)))]
}

fn affects(report: &Report) -> Vec<String> {
    let (mut lines, more) = (report.affects.clone(), report.affects.len().saturating_sub(AFFECTED_LISTED));
    lines.truncate(AFFECTED_LISTED);
    lines.extend((more > 0).then(|| format!("And {more} more.")));
    lines.push(match lines.is_empty() {
        true => "Nothing further was established.".to_owned(),
        false => "This is inferred from the routing and filter tables, and was not tested.".to_owned(),
    });
    lines
}

fn cause(ends: &[Cause]) -> Vec<String> {
    let Cause { summary, caps, .. } = &ends[0];
    let located = Vec::from_iter(ends.iter().filter_map(location));
    let place = (!located.is_empty()).then(|| format!("Where: {}.", located.join(" or ")));
    let caps = (!caps.is_empty()).then(|| format!("Not high confidence: {}.", caps.join("; ")));
    [summary.clone()].into_iter().chain(place).chain(caps).collect()
}

fn status(report: &Report) -> Vec<String> {
    let line = |ProposedChange { id, device, operation, status, detail, moved_at, .. }: &ProposedChange| {
        let when = moved_at.filter(|_| !status.is_open()).map(|at| format!(" at {}", in_utc(at))).unwrap_or_default();
        format!("{id} on {device}, {operation}: {status}{when}. {detail}")
    };
    let mut lines = Vec::from_iter(report.changes.iter().map(line));
    if report.changes.iter().any(|change| change.status == ChangeStatus::Applied) {
        lines.push("This report's evidence is from before that change.".to_owned());
    }
    lines.extend(lines.is_empty().then(|| "No change was proposed, and nothing has been retested.".to_owned()));
    lines
}

/// `r2 eth1, filter stage, on the way back`.
pub(crate) fn location(cause: &Cause) -> Option<String> {
    let interface = cause.interface.iter().map(|interface| format!(" {interface}"));
    let stage = cause.stage.map(|stage| format!(", {} stage", stage.name()));
    let direction = cause.direction.map(|direction| match direction {
        Direction::Forward => ", on the way there".to_owned(),
        Direction::Reverse => ", on the way back".to_owned(),
    });
    let within: String = interface.chain(stage).chain(direction).collect();
    (!within.is_empty()).then(|| format!("{}{within}", cause.device))
}
