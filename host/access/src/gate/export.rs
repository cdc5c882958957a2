//! All that the gate can send, in the terms of an AAA server.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use linesman_core::description::ChangeRules;
use linesman_core::description::terminal::{Contexts, Keystroke};
use linesman_platforms::Platform;
use serde_json::json;

use super::{Gate, WriteGate};

/// The lines of the changes that the gate for writes accepts, by what they are for.
pub fn writes(platform: &Platform) -> Vec<(String, &[String])> {
    platform.changes().ok().filter(|rules| WriteGate::new(rules).is_ok()).map(ChangeRules::lines).unwrap_or_default()
}

/// Enter confirms each prompt, and Space turns the pager that the host knows by itself.
pub fn keys(gate: &Gate) -> Vec<String> {
    let rules = gate.login().rules();
    let answers = rules.login_questions.iter().chain(&rules.command_questions).map(|question| question.answer);
    let all = [Keystroke::Enter, Keystroke::Space].into_iter().chain(rules.pagers.iter().map(|pager| pager.answer));
    let names = all.chain(answers).filter_map(|key| json!(key).as_str().map(str::to_owned));
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

/// A device reports a command to its AAA server spelled out in full, so a keyword matches by its beginning.
pub fn tacacs(platform: &Platform, gate: &Gate, with_changes: bool) -> String {
    let login = gate.login().rules().login_commands().chain(gate.login().rules().context_commands());
    let keyword = |word: &str| (word != Contexts::NAME).then(|| word.to_owned());
    let login: Vec<Vec<_>> = login.map(|line| line.split(' ').map(keyword).collect()).collect();
    let mut commands: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for words in gate.rules().flat_map(|rule| &rule.beginnings).chain(&login) {
        let Some((Some(verb), rest)) = words.split_first() else { continue };
        let pattern = if rest.is_empty() { "^(<cr>)?$".into() } else { opening(rest.iter().map_while(Option::as_ref)) };
        commands.entry(verb).or_default().insert(format!("permit \"{pattern}\""));
    }
    let whole = gate.exceptions().iter().filter(|exception| exception.words.is_empty());
    for (verb, rest) in whole.flat_map(|exception| &exception.commands.0).filter_map(|words| words.split_first()) {
        let (Some(lines), false) = (commands.get_mut(verb.as_str()), rest.is_empty()) else { continue };
        // The first match decides, and "deny" sorts first.
        lines.insert(format!("deny \"{}( |$)\"", opening(rest.iter())));
    }
    let changes = if with_changes { tacacs_for_changes(platform, &login) } else { String::new() };
    let (name, policy) = (platform.name(), gate.digest().short());
    format!("# Linesman on {name}, policy {policy}\n{}{changes}", group(name, &commands))
}

/// A second group, for the account that applies changes. It reads nothing.
fn tacacs_for_changes(platform: &Platform, login: &[Vec<Option<String>>]) -> String {
    let writes = writes(platform);
    if writes.is_empty() {
        return String::new();
    }
    let keywords = |line: &String| -> Vec<String> {
        let words = line.trim_start_matches('[').split(' ');
        words.take_while(|word| !word.contains(['{', '[', '"'])).map(str::to_owned).collect()
    };
    let login = login.iter().map(|words| words.iter().map_while(Clone::clone).collect());
    let mut commands: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for words in writes.iter().flat_map(|(_, lines)| *lines).map(keywords).chain(login) {
        let Some((verb, rest)) = words.split_first() else { continue };
        commands.entry(verb.clone()).or_default().insert(format!("permit \"{}\"", opening(rest.iter())));
    }
    group(&format!("{}_changes", platform.name()), &commands)
}

fn opening<'a>(keywords: impl Iterator<Item = &'a String>) -> String {
    let text = keywords.map(|keyword| keyword.replace('.', "[.]").replace('+', "[+]")).collect::<Vec<_>>().join(" ");
    if text.is_empty() { ".*".into() } else { format!("^{text}") }
}

fn group(name: &str, commands: &BTreeMap<impl Display, BTreeSet<String>>) -> String {
    let mut text = format!("group = linesman_{name} {{\n    default service = deny\n");
    for (verb, lines) in commands {
        text += &format!("    cmd = {verb} {{\n");
        text.extend(lines.iter().map(|line| format!("        {line}\n")));
        text += "    }\n";
    }
    text + "}\n\n"
}
