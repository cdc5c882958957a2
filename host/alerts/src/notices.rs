//! What the messages about alerts say.

use std::collections::BTreeMap;

use linesman_core::report::{CaseStatus, Finding};
use linesman_core::text::counted;
use linesman_core::{Redacted, Report, Verdict};
use linesman_site::config::Event;

use crate::group::Group;
use crate::question::{extent, names_of};
use crate::{Alert, Notice, Status};

const LISTED: usize = 5;

/// The conclusion first. It quotes no device: the lines stay on the box, and the message says where.
pub(crate) fn report(report: &Report, group: &Group, alerts: &[Alert]) -> Notice {
    let id = report.id;
    let ticket = linesman_investigate::report::ticket(report);
    let entries = |labels: &[&str]| {
        let chosen = ticket.iter().filter(|entry| labels.contains(&entry.label));
        Vec::from_iter(chosen.map(|entry| format!("{}: {}", entry.label, entry.lines.join(" "))))
    };
    let mut lines = entries(&["What failed", "Since", "Affects"]);
    let mut list = |items: Vec<String>, noun: &str| {
        let more = (items.len() > LISTED).then(|| format!("… and {}.", counted(items.len() - LISTED, noun)));
        lines.extend(items.into_iter().take(LISTED).chain(more));
    };
    let causes = report.causes.iter().map(|cause| {
        format!("Cause: {}: {}, {} confidence. {}", cause.device, cause.kind, cause.confidence.as_str(), cause.summary)
    });
    list(causes.collect(), "more cause");
    list(entries(&["Fix", "Status"]), "");
    list(report.awaiting.iter().map(|question| format!("Question: {question}")).collect(), "");
    list(report.answer.iter().map(|answer| format!("Answer: {answer}")).collect(), "");
    let cited = report.causes.iter().flat_map(|cause| &cause.findings).chain(&report.symptom);
    let mut findings: Vec<&Finding> = Vec::new();
    for finding in cited.filter_map(|id| report.findings.iter().find(|finding| finding.id == *id)) {
        if finding.is_verified() && !findings.contains(&finding) {
            findings.push(finding);
        }
    }
    list(findings.iter().map(|it| format!("Evidence: {} [{}]", it.statement, it.evidence)).collect(), "more finding");
    let pointed = report.findings.iter().filter(|finding| report.pointed.contains(&finding.id));
    list(pointed.map(|it| format!("The model points at {}, as a guess.", it.evidence)).collect(), "more line");
    let first = report.overturned().into_iter().flat_map(|first| &first.causes);
    list(first.map(|it| format!("The playbooks first said: {}: {}.", it.device, it.kind)).collect(), "more cause");
    if report.verdict == Verdict::Healthy {
        list(report.examined.iter().map(|examined| format!("Examined: {examined}")).collect(), "more check");
    }
    list(report.gaps.iter().map(|gap| format!("Could not check: {}", gap.summary)).collect(), "more gap");
    list(report.notes.iter().map(|note| format!("Note: {note}")).collect(), "more note");
    lines.extend(report.next_step.iter().filter(|_| ticket.is_empty()).map(|step| format!("Next step: {step}")));
    lines.push(format!("Raised by {}: {}.", extent(alerts), names_of(alerts, str::to_owned)));
    let resolved = alerts.iter().filter(|alert| alert.status == Status::Resolved).count();
    lines.extend((resolved > 0).then(|| format!("Resolved by now: {resolved} of {}.", alerts.len())));
    lines.extend(group.is_storm.then(|| "These alerts came in a storm, and may have more than one cause.".to_owned()));
    let late = group.unasked.len();
    lines.extend((late > 0).then(|| format!("This report does not cover {} that came later.", counted(late, "alert"))));
    lines.push(format!("In full: linesman case report {id}"));
    let blamed = report.causes.iter().map(|cause| cause.device.clone());
    let mut devices = group.nodes.clone();
    devices.extend(blamed);
    // The outbox takes each key once, so a last report that adds nothing to the first is not sent again.
    let is_update = report.adds_to_first() || report.awaiting.is_some() && report.first.is_some();
    Notice {
        key: format!("{id}/report/{}{}", group.round, if is_update { "/updated" } else { "" }),
        event: Event::Report,
        title: Redacted::composed(format!(
            "{id}{}: {}",
            if group.round > 1 || is_update { ", updated" } else { "" },
            headline(report, alerts)
        )),
        lines: lines.into_iter().map(Redacted::composed).collect(),
        case: Some(id),
        devices: devices.into_iter().collect(),
        priority: group.priority,
        report: Some(Box::new(report.clone())),
        tickets: tickets_of(alerts),
        ..Notice::default()
    }
}

/// A label such as `jira_ticket` names the ticket that the channel `jira` is to write to.
fn tickets_of(alerts: &[Alert]) -> BTreeMap<String, String> {
    let labels = alerts.iter().rev().flat_map(|alert| alert.labels.iter().chain(&alert.annotations));
    labels.filter_map(|(name, value)| Some((name.strip_suffix("_ticket")?.to_owned(), value.clone()))).collect()
}

fn headline(report: &Report, alerts: &[Alert]) -> String {
    let outcome = match (report.causes.as_slice(), report.verdict, report.status) {
        ([first, others @ ..], ..) => {
            let others = if others.is_empty() {
                String::new()
            } else {
                format!(", and {}", counted(others.len(), "more cause"))
            };
            return format!(
                "fault on {}: {}, {} confidence{others}",
                first.device,
                first.kind,
                first.confidence.as_str()
            );
        }
        (_, Verdict::Healthy, _) => "no fault in what was examined",
        (_, Verdict::Answered, _) => "answered",
        (.., CaseStatus::AwaitingOperator) => "the planner has a question for you",
        (.., CaseStatus::Cancelled) => "cancelled",
        _ => "no cause established",
    };
    format!("{outcome} ({})", extent(alerts))
}

pub(crate) fn resolved(group: &Group, alerts: &[Alert]) -> Option<Notice> {
    let case = group.case?;
    let alerts: Vec<Alert> = alerts.iter().filter(|alert| alert.status == Status::Resolved).cloned().collect();
    let last = alerts.iter().filter_map(|alert| alert.resolved_at).max()?.strftime("%Y-%m-%d %H:%M:%S UTC");
    Some(Notice {
        key: format!("{case}/resolved/{}", group.round),
        event: Event::Resolved,
        title: Redacted::composed(format!("{case}: {} resolved", extent(&alerts))),
        lines: vec![
            Redacted::composed(format!("Resolved by {last}: {}.", names_of(&alerts, str::to_owned))),
            "That is what monitoring says. Linesman has not looked again.".into(),
        ],
        case: Some(case),
        devices: group.nodes.iter().cloned().collect(),
        priority: group.priority,
        ..Notice::default()
    })
}

/// Its key lets one through in each hour.
pub(crate) fn unmatched(alert: &Alert) -> Notice {
    Notice {
        key: format!("unmatched/{}", alert.received_at.strftime("%Y-%m-%dT%H")),
        event: Event::Unmatched,
        title: Redacted::composed(format!("{} names no known device, so it has no case", alert.id)),
        lines: vec![
            Redacted::composed(format!("{}: {}.", alert.name, alert.note.as_deref().unwrap_or_default())),
            "Others in this hour get no message. See them all: linesman alert list --state unmatched".into(),
        ],
        priority: alert.priority,
        records: alert.evidence.into_iter().collect(),
        ..Notice::default()
    }
}
