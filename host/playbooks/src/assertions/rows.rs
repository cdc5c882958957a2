//! That every row of a table meets a condition, and that a configuration has or lacks a line.

use linesman_core::MARKER;
use linesman_core::Operation;
use linesman_core::assertion::{ConfigLine, Every, Standing};
use linesman_core::symptom::{Complaint, Routing, Subject, Symptom};
use linesman_core::table::{CONFIGURATION, Truth, schema_of_kind};
use linesman_core::text::counted;
use wildmatch::WildMatch;

use super::{Finding, Tally};
use crate::Bench;
use crate::plain::gather::{Entry, Gathered, gather};
use crate::reading::Fact;

/// A line that begins so does not set what it goes on to name.
const NOT_SETTING: [&str; 6] = ["no", "undo", "delete", "deactivate", "description", "remark"];

/// Reads a table, and counts each device that gave no whole answer against the assertion.
pub(super) async fn read(
    bench: &dyn Bench,
    operation: &Operation,
    selectors: &[String],
    tally: &mut Tally,
) -> Gathered {
    let inventory = bench.inventory();
    let chosen = inventory.select_or_all(selectors).unwrap_or_default();
    let gathered = gather(bench, operation, &chosen, &[]).await;
    tally.evidence.extend(gathered.evidence());
    for unasked in &gathered.incomplete {
        let node = inventory.get(&unasked.device).map_or(&*unasked.device, |row| row.node());
        let summary = format!("The {} of {} could not be read: {}.", operation.name, unasked.device, unasked.why);
        tally.findings.push(Finding::unknown(node, summary));
    }
    gathered
}

pub(super) async fn every(bench: &dyn Bench, every: &Every, tally: &mut Tally) -> String {
    let mut gathered = read(bench, &every.table, &every.devices, tally).await;
    gathered.rows.retain(|entry| every.among.iter().all(|condition| entry.meets(condition)));
    for entry in &gathered.rows {
        for condition in &every.holds {
            let values = condition.columns().filter_map(|name| Some(format!("{name} {}", entry.value(name)?)));
            let (node, subject) = (&entry.fact.node, subject(entry));
            match entry.test(condition, |values| condition.truth(|name| values.get(name))) {
                Truth::Yes => {}
                Truth::No => {
                    let summary =
                        format!("{subject} fails `{condition}`: it has {}.", Vec::from_iter(values).join(", "));
                    tally
                        .findings
                        .push(Finding::fail(node, summary.replace(": it has .", ".")).about(symptom_of(&entry.fact)));
                }
                Truth::Unknown => {
                    tally.findings.push(Finding::unknown(node, format!("{subject} gives no value for `{condition}`.")))
                }
            }
        }
    }
    let rows = counted(gathered.rows.len(), "such row");
    if gathered.rows.len() < every.at_least && gathered.incomplete.is_empty() && !gathered.answered.is_empty() {
        let summary = format!("`{}` has {rows}, and must have at least {}.", every.table, every.at_least);
        let devices = if gathered.answered.len() > 8 { Vec::new() } else { gathered.answered.clone() };
        tally.findings.push(Finding { devices, ..Finding::new(Standing::Fail, None, summary) });
    }
    format!("It holds of {} on {}.", counted(gathered.rows.len(), "row"), counted(gathered.answered.len(), "device"))
}

/// `r1 (neighbor 192.0.2.1)`.
pub(super) fn subject(entry: &Entry) -> String {
    let key = schema_of_kind(&entry.fact.kind).map(|schema| schema.key(&entry.values)).unwrap_or_default();
    let key = Vec::from_iter(key.into_iter().map(|(name, value)| format!("{name} {value}")));
    if key.is_empty() { entry.fact.node.clone() } else { format!("{} ({})", entry.fact.node, key.join(", ")) }
}

pub(super) fn symptom_of(fact: &Fact) -> Symptom {
    let session = |protocol, peer| Subject::Session { protocol: Some(protocol), peer };
    let interface = if fact.kind == "interface" { fact.text("name") } else { fact.text("interface") };
    let subject = match fact.kind.as_str() {
        "bgp_peer" => session(Routing::Bgp, fact.address("neighbor")),
        "ospf_neighbor" => session(Routing::Ospf, None),
        "isis_neighbor" => session(Routing::Isis, None),
        _ if interface.is_some() => Subject::Interface,
        _ => Subject::Device,
    };
    Symptom {
        interfaces: interface.filter(|_| subject == Subject::Interface).map(str::to_owned).into_iter().collect(),
        complaint: if matches!(subject, Subject::Session { .. }) { Complaint::Down } else { Complaint::None },
        subject,
        devices: vec![fact.node.clone()],
        vrf: fact.text("vrf").filter(|vrf| *vrf != "default").map(str::to_owned),
        ..Symptom::default()
    }
}

pub(super) async fn config(bench: &dyn Bench, wanted: &ConfigLine, tally: &mut Tally) -> String {
    let gathered = read(bench, &Operation::new(CONFIGURATION), &wanted.devices, tally).await;
    let place = wanted.under.as_ref().map(|under| format!(" under `{under}`")).unwrap_or_default();
    let mut best = std::collections::HashMap::<&str, (Truth, &str)>::new();
    for Entry { fact, .. } in &gathered.rows {
        let (line, under) = (fact.text("line").unwrap_or_default(), fact.text("under").unwrap_or_default());
        let is_there = wanted.under.as_ref().map_or(Truth::Yes, |words| has_words(under, words));
        let known = best.entry(&fact.node).or_insert((Truth::No, line));
        *known = (*known).max((has_words(line, &wanted.words).min(is_there), line));
    }
    let is_the_section = |words: &String, it: &Entry| {
        ["line", "under"].iter().any(|name| has_words(it.fact.text(name).unwrap_or_default(), words) != Truth::No)
    };
    if let Some(words) = wanted.under.as_ref().filter(|words| !gathered.rows.iter().any(|it| is_the_section(words, it)))
    {
        let summary = format!("None of the devices has a section `{words}`; check its spelling.");
        tally.findings.push(Finding::new(Standing::Unknown, None, summary));
    }
    for node in &gathered.answered {
        tally.findings.extend(match (best.get(node.as_str()).copied().unwrap_or((Truth::No, "")), wanted.is_wanted) {
            ((Truth::Unknown, line), _) => {
                Some(Finding::unknown(node, format!("{node} has `{line}`, whose secret is not compared.")))
            }
            ((Truth::No, _), true) => Some(Finding::fail(node, format!("{node} lacks `{}`{place}.", wanted.words))),
            ((Truth::Yes, line), false) => Some(Finding::fail(node, format!("{node} has `{line}`{place}."))),
            _ => None,
        });
    }
    let devices = counted(gathered.answered.len(), "device");
    if wanted.is_wanted { format!("It is there on {devices}.") } else { format!("It is absent on {devices}.") }
}

/// Whether the words stand in the line, whole and in that order. A `*` within a word stands for any letters.
fn has_words(line: &str, wanted: &str) -> Truth {
    let split = |text| Vec::from_iter(str::split_whitespace(text).map(|word| word.trim_matches([';', '"'])));
    let (line, wanted) = (split(line), split(wanted));
    let negation = line.first().filter(|first| NOT_SETTING.contains(first));
    if wanted.is_empty() || negation.is_some_and(|first| !first.eq_ignore_ascii_case(wanted[0])) {
        return Truth::No;
    }
    let fits = |(own, wanted): (&&str, &&str)| match WildMatch::new_case_insensitive(wanted).matches(own) {
        true => Truth::Yes,
        false if own.contains(MARKER) => Truth::Unknown,
        false => Truth::No,
    };
    let runs = line.windows(wanted.len()).filter(|run| !run[0].contains(MARKER));
    runs.filter_map(|run| run.iter().zip(&wanted).map(fits).min()).max().unwrap_or(Truth::No)
}

#[test]
fn a_line_is_matched_by_whole_words_that_it_does_not_negate() {
    for (line, wanted, truth) in [
        ("transport input telnet ssh", "telnet", Truth::Yes),
        ("    telnet;", "Telnet", Truth::Yes),
        ("no feature telnet", "feature telnet", Truth::No),
        ("no feature telnet", "no feature telnet", Truth::Yes),
        ("ntp server 192.0.2.10", "ntp server 192.0.2.1", Truth::No),
        ("ntp server 192.0.2.10", "ntp  server 192.0.2.*", Truth::Yes),
        ("snmp-server community <redacted> RO", "community public", Truth::Unknown),
        ("snmp-server community <redacted> RO", "telnet", Truth::No),
    ] {
        assert_eq!(has_words(line, wanted), truth, "{line}: {wanted}");
    }
}
