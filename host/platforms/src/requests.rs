//! What a plugin asks to send, as lines that an operator can read and compare.

use linesman_core::Description;
use linesman_core::description::ChangeRules;
use linesman_core::text::one_line;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value as Json;

/// The settings that can make Linesman type something or tell a planner something, and how each is introduced.
const TELLING: [(&str, &str); 16] = [
    ("terminal.username_suffix", "Added to the user name"),
    ("terminal.login_questions", "Answers at login"),
    ("terminal.console", "To wake a serial line, and to log out of it"),
    ("terminal.enable", "To gain privilege"),
    ("terminal.setup", "Commands at each login"),
    ("terminal.contexts", "To list, enter and leave contexts"),
    ("terminal.command_questions", "Answers during a command"),
    ("commands.families", "Read commands, which plain words may follow"),
    ("commands.shapes", "Read commands, as whole shapes"),
    ("commands.terms", "Parts of those shapes"),
    ("commands.wrappers", "Read commands of another CLI"),
    ("commands.suffixes", "Endings"),
    ("commands.bounds", "Options that are added"),
    ("aliases", "Other names"),
    ("operations", "Operations"),
    ("notes", "Notes for the planner"),
];

#[derive(Debug, Serialize, JsonSchema)]
pub struct Requested {
    pub heading: String,
    pub lines: Vec<String>,
}

pub fn of_reads(description: &Description) -> Vec<Requested> {
    let all = settings(description);
    let requested = TELLING.iter().filter_map(|(setting, heading)| {
        let values = Vec::from_iter(all.iter().filter(|(name, _)| name == setting).map(|(_, value)| value.clone()));
        let is_one_list = matches!(*setting, "aliases" | "operations");
        let lines = if is_one_list { vec![values.join(", ")] } else { values.clone() };
        (!values.is_empty()).then(|| Requested { heading: (*heading).to_owned(), lines })
    });
    requested.collect()
}

pub fn of_changes(rules: &ChangeRules) -> Vec<Requested> {
    let timed = rules.timer.iter().flat_map(|it| [&it.begin, &it.finish, &it.abandon, &it.confirm, &it.revert]);
    let around = [&rules.begin, &rules.finish, &rules.abandon, &rules.save].into_iter().chain(timed).flatten();
    let mut around = Vec::from_iter(around.cloned());
    let mut seen = std::collections::HashSet::new();
    around.retain(|line| seen.insert(line.clone()));
    let each = rules.operations.iter().map(|(name, lines)| Requested { heading: name.clone(), lines: lines.clone() });
    each.chain((!around.is_empty()).then(|| Requested { heading: "Around each change".into(), lines: around }))
        .collect()
}

/// A setting's name and one of its values, safe to print.
pub fn settings(description: &Description) -> Vec<(String, String)> {
    let mut lines = Vec::new();
    flatten("", &serde_json::to_value(description).expect("a description is plain data"), &mut lines);
    lines
}

fn flatten(name: &str, value: &Json, lines: &mut Vec<(String, String)>) {
    let mut add = |text: String| lines.push((name.to_owned(), one_line(&text).into_owned()));
    match value {
        Json::Object(table) if !name.contains('.') => {
            table
                .iter()
                .for_each(|(key, value)| flatten(format!("{name}.{key}").trim_start_matches('.'), value, lines));
        }
        Json::Object(table) => table.iter().for_each(|(key, value)| add(format!("{key} = {}", plain(value)))),
        Json::Array(items) => items.iter().for_each(|item| add(plain(item))),
        _ if value == "" => {}
        _ => add(plain(value)),
    }
}

fn plain(value: &Json) -> String {
    match value {
        Json::String(text) => text.clone(),
        Json::Array(items) => format!("[{}]", items.iter().map(plain).collect::<Vec<_>>().join(", ")),
        Json::Object(table) => {
            let given = table.iter().filter(|(_, value)| value.as_array().is_none_or(|items| !items.is_empty()));
            given.map(|(key, value)| format!("{key} = {}", plain(value))).collect::<Vec<_>>().join("; ")
        }
        other => other.to_string(),
    }
}
