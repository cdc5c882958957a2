//! A case's report, and the forms in which people read it.

mod html;
mod markdown;
mod outline;
mod text;
mod ticket;

use linesman_core::report::{CaseStatus, CheckSummary, Finding, Gap};
use linesman_core::text::{counted, shorten};
use linesman_core::{Inventory, Outcome, Rejection, Report, StateKind, Verdict};

pub use self::html::html;
pub use self::markdown::markdown;
pub use self::outline::Detail;
pub use self::text::text;
pub(crate) use self::ticket::location;
pub use self::ticket::{Entry, ticket};
use crate::case::state::State;
use crate::case::stored::Conclusion;
use crate::case::timeline;

const COMMANDS_NAMED: usize = 3;

pub(crate) fn assemble(state: &State, inventory: &Inventory, checkpoint: String) -> Report {
    let work = &state.work;
    let first = work.round.first.as_ref().map(|first| &first.conclusion);
    let conclusion = work.round.conclusion.as_ref().or(first).cloned().unwrap_or_else(Conclusion::unresolved);
    let moment = |finding: &Finding| {
        let device = &finding.source()?.device;
        timeline::moment(finding, inventory.get(device).map_or(device, |device| device.node()), &work.clocks)
    };
    let mut timeline: Vec<_> = work.findings.iter().filter_map(moment).collect();
    timeline.sort_by_key(|moment| moment.at);
    let gaps = gaps(state);
    let examined = if conclusion.examined.is_empty() { examined(&state.checks) } else { conclusion.examined };
    let next_step = conclusion.next_step.or_else(|| default_next_step(state, conclusion.verdict, &gaps));
    Report {
        id: state.id,
        question: state.goal().to_owned(),
        understood: work.round.understanding.symptom.clone(),
        understood_as: work.round.understanding.in_words(work.round.plain.as_ref()),
        planner: state.planner.as_str().to_owned(),
        model: work.model.clone(),
        status: state.status,
        verdict: conclusion.verdict,
        answer: conclusion.answer,
        table: work.round.table.clone(),
        affects: if conclusion.verdict == Verdict::Fault { work.round.affects.clone() } else { Vec::new() },
        causes: conclusion.causes,
        findings: work.findings.clone(),
        hypotheses: state.hypotheses().cloned().collect(),
        gaps,
        examined,
        next_step,
        checkpoint,
        symptom: conclusion.symptom,
        explanation: conclusion.explanation.or_else(|| work.round.remark.clone()),
        notes: work.round.notes.iter().cloned().chain(age_of_captures(&state.checks)).collect(),
        stopped: work.round.stopped.clone(),
        awaiting: work.awaiting.clone(),
        exchanges: work.exchanges.clone(),
        disagreements: state.disagreements(inventory),
        timeline,
        clocks: work.clocks.clone(),
        scope: work.scope.clone(),
        checks: state.checks.clone(),
        usage: work.usage,
        window: work.window,
        raised_at: work.round.raised_at,
        changes: work.round.changes.clone(),
        first: work.round.first_verdict.clone(),
        pointed: work.round.pointed.clone(),
    }
}

fn age_of_captures(checks: &[CheckSummary]) -> Option<String> {
    let (at, read_at) = checks.iter().filter_map(|check| Some((check.captured_at()?, check.collected_at))).min()?;
    let dated = linesman_core::capture::dated(at, read_at);
    Some(format!(
        "This rests on captures, the oldest dated {dated}. It says how those devices were, not how they are now."
    ))
}

/// The checks that failed, then what the planner and the host could not examine.
pub(crate) fn gaps(state: &State) -> Vec<Gap> {
    let mut groups: Vec<Vec<&CheckSummary>> = Vec::new();
    for check in state.failed_checks(state.work.round.after) {
        // One gap for each device and reason, however many commands it cost.
        let alike = |first: &CheckSummary| match &check.source {
            Some(_) => (&first.source, &first.detail) == (&check.source, &check.detail),
            None => {
                let is_same_reason = no_session(check.outcome) || reason(first) == reason(check);
                is_same_reason && first.source.is_none() && first.device == check.device
            }
        };
        match groups.iter_mut().find(|group| group[0].outcome == check.outcome && alike(group[0])) {
            Some(group) => group.push(check),
            None => groups.push(vec![check]),
        }
    }
    let cited = |gap: &Gap| groups.iter().flatten().any(|check| gap.evidence == Some(check.evidence));
    let planners = state.work.round.gaps.iter().filter(|gap| !cited(gap)).cloned();
    // An account with few rights has commands rejected on every device, and the planner's gaps say what that cost.
    let (rejected, others): (Vec<_>, Vec<_>) = groups.iter().partition(|group| group[0].outcome == Outcome::Rejected);
    let told = |groups: Vec<&Vec<&CheckSummary>>| Vec::from_iter(groups.into_iter().map(|group| failure(state, group)));
    told(others).into_iter().chain(planners).chain(told(rejected)).collect()
}

/// What failures that are alike have in common. A rejection's own words are about its one command.
fn reason(check: &CheckSummary) -> Option<&str> {
    let detail = check.detail.as_deref();
    Rejection::of(check.outcome, detail).map(Rejection::tag).or(detail)
}

pub(crate) fn no_session(outcome: Outcome) -> bool {
    matches!(outcome, Outcome::Unreachable | Outcome::AuthFailed | Outcome::HostKeyMismatch)
}

fn failure(state: &State, group: &[&CheckSummary]) -> Gap {
    let CheckSummary { evidence, device, command, outcome, detail, source, .. } = group[0];
    let mut summary = match (source, no_session(*outcome)) {
        (Some(source), _) => {
            let (topic, others) = (command.split(' ').next().unwrap_or_default(), group.len() - 1);
            let others = if others > 0 { format!(" and {others} more") } else { String::new() };
            let of = if device == source { String::new() } else { format!(" for {device}") };
            format!("{source}: {outcome}, so the {topic} query{of}{others} got no answer")
        }
        (None, true) => format!("{device}: {outcome}, so {} got no answer", counted(group.len(), "check")),
        (None, false) => {
            let named = group.iter().take(COMMANDS_NAMED).map(|check| format!("`{}`", shorten(&check.command, 120)));
            let mut commands = named.collect::<Vec<_>>().join(", ");
            commands
                .extend((group.len() > COMMANDS_NAMED).then(|| format!(" and {} more", group.len() - COMMANDS_NAMED)));
            format!("{device}: {commands} ended as {outcome}")
        }
    };
    if let Some(detail) = detail {
        summary += &format!(" ({})", shorten(detail, 300));
    }
    if let Some(opinion) = state.work.opinions.get(evidence) {
        summary += &format!("; {opinion}");
    }
    let remedy = match outcome {
        _ if source.is_some() => Some("the operator can test the sources with: linesman source check".to_owned()),
        Outcome::Unreachable | Outcome::AuthFailed | Outcome::HostKeyMismatch => {
            Some(format!("the operator can find out why with: linesman device check {device}"))
        }
        Outcome::Unclear | Outcome::Truncated => {
            Some(format!("a person can read it: linesman evidence show {evidence}"))
        }
        Outcome::Timeout | Outcome::Disconnected | Outcome::RateLimited => Some("the operator can try it again".into()),
        _ => None,
    };
    Gap {
        summary,
        device: Some(device.clone()).filter(|device| Some(device) != source.as_ref()),
        outcome: Some(*outcome),
        evidence: Some(*evidence),
        remedy,
        hypothesis: group.iter().find_map(|check| state.work.tested.get(&check.evidence).cloned()),
    }
}

/// What was read, by the host's own account.
fn examined(checks: &[CheckSummary]) -> Vec<String> {
    let mut by_device: Vec<(&str, Vec<&str>)> = Vec::new();
    for check in checks.iter().filter(|check| check.outcome.succeeded() && check.state != StateKind::Guidance) {
        match by_device.iter_mut().find(|(device, _)| *device == check.device) {
            Some((_, commands)) if commands.contains(&check.command.as_str()) => {}
            Some((_, commands)) => commands.push(&check.command),
            None => by_device.push((&check.device, vec![&check.command])),
        }
    }
    by_device.iter().map(|(device, commands)| format!("{device}: {}", commands.join("; "))).collect()
}

fn default_next_step(state: &State, verdict: Verdict, gaps: &[Gap]) -> Option<String> {
    let id = state.id;
    if state.work.awaiting.is_some() {
        return Some(format!("Answer with: linesman case answer {id} ANSWER"));
    }
    if state.status == CaseStatus::Paused {
        return Some(format!("Go on with: linesman case resume {id}"));
    }
    (verdict == Verdict::Unresolved && state.work.round.conclusion.is_some()).then(|| match gaps.is_empty() {
        true => format!("Name the devices, addresses or TCP/UDP ports concerned: linesman case ask {id} QUESTION"),
        false => format!("Close the gaps above, then go on with: linesman case ask {id} QUESTION"),
    })
}
