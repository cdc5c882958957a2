//! The tools that read only what the box already holds.

use linesman_core::report::CheckSummary;
use linesman_core::text::{did_you_mean, one_line, shorten};
use linesman_core::{Device, EvidenceId, Halt};

use super::answer::{Answer, Refusal, Said};
use super::call::Call;
use crate::context::view::View;
use crate::context::{facts, untrusted};

const MOST_TERMS: usize = 10;

pub(super) async fn find_devices(call: &Call<'_>) -> Answer {
    let query = call.arguments.get("query").unwrap_or("*").trim();
    let inventory = call.case.inventory();
    let own = || inventory.devices().iter().filter(|device| call.seat.may_ask(&device.name));
    let mut found: Vec<&Device> = own().filter(|device| device.name.eq_ignore_ascii_case(query)).collect();
    for pattern in [query.to_owned(), format!("*{query}*"), format!("site:{query}"), format!("role:{query}")] {
        if found.is_empty() {
            found.extend(own().filter(|device| device.host == query || device.matches(&pattern)));
        }
    }
    if found.is_empty() {
        let hint = did_you_mean(query, own().map(|device| device.name.as_str()));
        return Ok(format!("No device in the inventory matches {:?}{hint}", shorten(query, 80)).into());
    }
    let mut lines: Vec<String> = found.iter().map(|device| facts::device_line(call.case, device)).collect();
    let mut remedy = "narrow the query";
    if let [device] = found[..] {
        let platform = call.case.network.platform(&device.name).await?;
        lines.push(format!("operations: {}", platform.operations.join(", ")));
        lines.extend(platform.notes.iter().map(|note| format!("note: {}", one_line(note))));
        lines.extend(platform.families.chunks(8).map(|families| format!("commands: {}", families.join("; "))));
        remedy = "a refusal names the nearest allowed commands";
    }
    let mut said = Said::default();
    said.add_lines(&format!("Devices that match: {}", found.len()), &lines, call.room, remedy);
    Ok(said)
}

pub(super) async fn search(call: &Call<'_>) -> Answer {
    let terms = call.arguments.texts("terms");
    let from_line = call.arguments.count("from_line").map_or(1, |line| usize::try_from(line).unwrap_or(usize::MAX));
    let checks = searched(call)?;
    if terms.len() > MOST_TERMS || (terms.is_empty() && call.arguments.get("evidence").is_none()) {
        return Err(Refusal::Told(
            "bad arguments",
            format!("give 1 to {MOST_TERMS} `terms`, or `evidence` to read one reply"),
        ));
    }
    let (mut said, mut room) = (Said::default(), call.room);
    let (mut matched, mut unshown, mut withheld) = (vec![false; terms.len()], Vec::new(), 0);
    for check in &checks {
        if !call.may_read(check.evidence) {
            withheld += 1;
            continue;
        }
        let text = call.case.text_of(check.evidence)?;
        // No one reply takes all the room while others wait.
        let share = if checks.len() > 1 { room.min(call.room * 2 / 3) } else { room }.saturating_sub(60);
        let mut view = View::of(&text, share);
        let start = view.start_of(from_line);
        let hits: Vec<Vec<usize>> =
            terms.iter().map(|term| view.find(term).into_iter().filter(|&at| at >= start).collect()).collect();
        matched.iter_mut().zip(&hits).for_each(|(matched, hits)| *matched |= !hits.is_empty());
        let total: usize = hits.iter().map(Vec::len).sum();
        let count = match view.add_hits(&hits) {
            _ if terms.is_empty() => {
                view.read_from(start);
                format!("from line {from_line}")
            }
            0 => {
                unshown.extend((total > 0).then(|| check.evidence.to_string()));
                continue;
            }
            shown if shown < total => {
                said.left_out.push(format!("{} hits in {}", total - shown, check.evidence));
                format!("{shown} of {total} hits; use narrower terms, or from_line")
            }
            _ => format!("{total} hits"),
        };
        room = room.saturating_sub(60 + share - view.tokens_left());
        let CheckSummary { evidence, device, command, outcome, .. } = check;
        let command = shorten(command, 100);
        said.text += &format!(
            "evidence: {evidence}\n{device}: {} ({outcome}), {count}\n{}\n",
            one_line(&command),
            untrusted(&view.render())
        );
        tokio::task::yield_now().await;
    }
    if !unshown.is_empty() {
        let what = format!("hits in {}", shorten(&unshown.join(", "), 200));
        said.text += &format!("Left out for lack of room: {what}.\n");
        said.left_out.push(what);
    }
    said.unmatched
        .extend(terms.iter().zip(matched).filter(|(_, hit)| !hit).map(|(term, _)| shorten(term, 60).into_owned()));
    let unmatched: Vec<String> = said.unmatched.iter().map(|term| format!("{term:?}")).collect();
    if !unmatched.is_empty() {
        let failed = checks.iter().filter(|check| !check.outcome.succeeded()).count();
        let searched = checks.len() - withheld;
        said.text += &format!(
            "Matched nothing in {searched} replies, of which {failed} are failed checks: {}.\n",
            unmatched.join(", ")
        );
    }
    if withheld > 0 {
        said.text +=
            &format!("Not searched: {withheld} replies of configuration, which this site keeps from remote models.\n");
    }
    said.text.truncate(said.text.trim_end().len());
    Ok(said)
}

/// Newest first.
fn searched(call: &Call) -> Result<Vec<CheckSummary>, Refusal> {
    let device =
        call.arguments.get("device").map(|name| call.case.inventory().require(name)).transpose().map_err(Halt::from)?;
    let ids: Result<Vec<EvidenceId>, _> = call.arguments.words("evidence")?.iter().map(|id| id.parse()).collect();
    let ids = ids.map_err(|_| Refusal::Told("bad arguments", "`evidence` must be an id of the form ev-N".into()))?;
    let state = call.case.state();
    let own: Vec<&CheckSummary> = state.checks.iter().rev().filter(|check| call.seat.may_ask(&check.device)).collect();
    if let Some(stranger) = ids.iter().find(|&&id| !own.iter().any(|check| check.evidence == id)) {
        return Err(Refusal::Told("bad arguments", format!("{stranger} is not one of your checks in this case")));
    }
    let wanted = |check: &&CheckSummary| {
        (ids.is_empty() || ids.contains(&check.evidence)) && device.is_none_or(|device| device.name == check.device)
    };
    Ok(own.into_iter().filter(wanted).cloned().collect())
}
