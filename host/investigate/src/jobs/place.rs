//! The jobs at a place where traffic is lost and no row says why: choosing one more read, and picking a line.

use linesman_core::interface::same_interface;
use linesman_core::report::Cause;
use linesman_core::text::{one_line, shorten};
use linesman_core::{Claim, Operation};
use linesman_playbooks::{Observation, observe_row};
use linesman_site::config::Job;

use super::Choice;
use crate::case::Case;
use crate::case::checks::Asking;
use crate::context::untrusted;
use crate::planner::unusual;
use crate::{CaseError, Harness};

/// The reads that may be offered, and what each shows.
const READS: [(&str, &str); 9] = [
    ("configuration", "the running configuration"),
    ("counters", "errors and drops of each interface"),
    ("logs", "recent log messages"),
    ("sockets", "which TCP/UDP ports a program listens on"),
    ("connection_table", "whether the table of tracked connections is full"),
    ("filter_hits", "which ACL rules have matched"),
    ("optics", "light levels of transceivers"),
    ("health", "CPU, memory and temperature"),
    ("spanning_tree", "which ports are blocked"),
];
const READS_OFFERED: usize = 6;
const LINES_OFFERED: usize = 8;

pub(super) fn read_choice(harness: &Harness, situation: &str, reads: &[&str]) -> Choice {
    let offered = READS.iter().filter(|(name, _)| reads.contains(name));
    let list = Vec::from_iter(offered.map(|(name, shows)| format!("{name}: {shows}"))).join("\n");
    let text = format!("{}\nReads:\n{list}", untrusted(situation));
    Choice::new(&harness.prompts.read, text, None, reads.iter().map(|name| (*name).to_owned()).collect())
}

/// The choices are the lines' numbers, and then 0 for none of them.
pub(super) fn line_choice(harness: &Harness, situation: &str, lines: &[String]) -> Choice {
    let numbered = (1..).zip(lines).map(|(number, line)| format!("\n{number}. {}", one_line(&shorten(line, 160))));
    let text = untrusted(&format!("{situation}{}", String::from_iter(numbered)));
    let choices = (1..=lines.len()).chain([0]).map(|number| number.to_string()).collect();
    let examples =
        harness.prompts.line_examples.iter().cloned().map(|[given, why, choice]| [untrusted(&given), why, choice]);
    Choice::new(&harness.prompts.line, text, Some("why"), choices).with_examples("why", examples)
}

pub(crate) async fn examine(case: &Case, node: &str) -> Result<(), CaseError> {
    let (situation, names) = situation(case, node);
    let mut found = Vec::from_iter(unusual::on(case, &[node.to_owned()]).await.into_iter().flat_map(|(_, it)| it));
    let mut read = read_more(case, node, &situation).await?;
    // A table may have thousands of rows, so those that name something of the symptom or the place come first.
    read.sort_by_key(|row| {
        !row.statement.split([' ', '=']).any(|word| word != node && names.iter().any(|it| it == word))
    });
    // A line about another port of the node is a near miss that a small model falls for.
    let port = cause_at(case, node).and_then(|cause| cause.interface);
    let is_here = |row: &Observation| {
        let named = row.statement.split(' ').find_map(|word| word.strip_prefix("interface="));
        named.zip(port.as_deref()).is_none_or(|(named, port)| same_interface(named, port))
    };
    found.retain(is_here);
    read.retain(is_here);
    found.truncate(LINES_OFFERED - read.len().min(LINES_OFFERED / 2));
    found.extend(read);
    found.truncate(LINES_OFFERED);
    if found.is_empty() {
        return Ok(());
    }
    let lines = Vec::from_iter(found.iter().map(|it| it.statement.trim_start_matches(node).trim().to_owned()));
    let mut choice = line_choice(&case.harness, &situation, &lines);
    choice.request.holds_configuration = found.iter().any(|it| is_configuration(case, it));
    let picked = choice.ask(case, Job::Line).await?.and_then(|(index, _)| found.into_iter().nth(index));
    if let Some(line) = picked.filter(|line| case.would_verify(line.clone().into())) {
        let ids = case.record_all(vec![line]);
        case.state().work.round.pointed.extend(ids);
    }
    Ok(())
}

fn cause_at(case: &Case, node: &str) -> Option<Cause> {
    case.state().work.round.first.as_ref()?.conclusion.causes.iter().find(|cause| cause.device == node).cloned()
}

/// The symptom and the place in words, and the names and numbers in them.
fn situation(case: &Case, node: &str) -> (String, Vec<String>) {
    let place = cause_at(case, node).as_ref().and_then(crate::report::location);
    let symptom = case.state().work.round.understanding.symptom.as_ref().map(|it| it.in_words()).unwrap_or_default();
    let text = format!("Symptom: {symptom}\nLost at: {}", place.as_deref().unwrap_or(node));
    let words = text.split([' ', ',', '\n']).filter(|word| word.contains(|c: char| c.is_ascii_digit()));
    let names = words.map(str::to_owned).collect();
    (text, names)
}

/// The rows of the one read that a model chooses among those that the node offers and the case has not made.
async fn read_more(case: &Case, node: &str, situation: &str) -> Result<Vec<Observation>, CaseError> {
    let mut offered = Vec::new();
    for (name, _) in READS {
        for row in case.inventory().rows_of(node) {
            let is_new = case.samples_of(&row.name, &Operation::new(name)).is_empty();
            if is_new && crate::maps::gives_rows(&*case.network, &row.name, name).await {
                offered.push((name, &row.name));
                break;
            }
        }
    }
    offered.truncate(READS_OFFERED);
    if offered.is_empty() {
        return Ok(Vec::new());
    }
    let choice = read_choice(&case.harness, situation, &Vec::from_iter(offered.iter().map(|(name, _)| *name)));
    let Some((index, _)) = choice.ask(case, Job::Read).await? else { return Ok(Vec::new()) };
    let (operation, device) = offered[index];
    let asking = Asking { actor: Job::Read.as_str(), reason: "a model chose it, to explain the loss", fresh: false };
    let Ok(sample) = case.collect(device, &Operation::new(operation), asking).await else { return Ok(Vec::new()) };
    Ok((0..sample.value.rows.len().min(2000)).filter_map(|index| observe_row(node, &sample.value, index)).collect())
}

fn is_configuration(case: &Case, observation: &Observation) -> bool {
    let (Claim::Row(quote) | Claim::Quoted(quote)) = &observation.claim else { return true };
    case.state().check(quote.evidence).is_none_or(|check| check.configuration)
}
