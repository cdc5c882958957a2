//! What a plugin asks for, as lines that an operator can read and compare.

use anyhow::Result;
use linesman_core::Description;
use linesman_core::ability::lacks;
use linesman_core::text::one_line;
use linesman_platforms::{Draft, Kind};
use serde_json::Value as Json;

use crate::output::{BAD, GOOD, STRONG, paint};

/// The settings that can make Linesman type something or tell a planner something, and how each is introduced.
const SHOWN_AT_FIRST: [(&str, &str); 15] = [
    ("terminal.username_suffix", "Added to the user name"),
    ("terminal.login_questions", "Answers at login"),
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

pub fn print_heading(draft: &Draft) -> Result<()> {
    let title = draft.description.as_ref().map(|it| format!(": {}", one_line(&it.title))).unwrap_or_default();
    let name = paint(STRONG, format_args!("{} {}", draft.name(), draft.package.manifest().version));
    say!("{name}, a {} plugin{title}", draft.declaration.kind().as_str())?;
    say!("SHA-256: {}", draft.package.digest())
}

pub fn print_all(draft: &Draft) -> Result<()> {
    let Some(description) = &draft.description else {
        return say!("\nIt sends no commands. It will read redacted replies from every platform.");
    };
    let lines = settings(description);
    for (setting, heading) in SHOWN_AT_FIRST {
        let values: Vec<_> =
            lines.iter().filter(|(name, _)| name == setting).map(|(_, value)| value.as_str()).collect();
        if values.is_empty() {
            continue;
        }
        say!("\n{}", paint(STRONG, format_args!("{heading}:")))?;
        match setting {
            "aliases" | "operations" => say!("  {}", values.join(", "))?,
            _ => values.iter().try_for_each(|value| say!("  {value}"))?,
        }
    }
    say!()?;
    print_abilities(description)?;
    print_own_judgement(draft)
}

pub fn print_abilities(description: &Description) -> Result<()> {
    let (able, mut unable): (Vec<_>, Vec<_>) = lacks(&description.parsed_operations).partition(|it| it.1.is_empty());
    let able = Vec::from_iter(able.into_iter().map(|(name, _)| name)).join(", ");
    say!("{} {}", paint(STRONG, "Its rows give:"), if able.is_empty() { "no ability yet" } else { &able })?;
    unable.sort_by_key(|(_, lacking)| lacking.len());
    unable.iter().try_for_each(|(name, lacking)| say!("  {name} lacks the rows of {}", lacking.join(", ")))
}

/// Every setting that differs, since a changed prompt or a dropped secret pattern matters as much as a new command.
pub fn print_changes(before: &Description, draft: &Draft) -> Result<()> {
    let (before, after) = (settings(before), draft.description.as_ref().map(settings).unwrap_or_default());
    let gone = before.iter().filter(|line| !after.contains(line)).map(|line| (line, paint(BAD, '-')));
    let added = after.iter().filter(|line| !before.contains(line)).map(|line| (line, paint(GOOD, '+')));
    let mut changes: Vec<_> = gone.chain(added).filter(|((setting, _), _)| setting != "version").collect();
    changes.sort_by_key(|((setting, _), _)| setting);
    if changes.is_empty() {
        say!("  nothing in what it asks for; its code or parsers may differ")?;
    }
    changes.iter().try_for_each(|((setting, value), sign)| say!("  {sign} {setting}: {value}"))?;
    print_own_judgement(draft)
}

fn print_own_judgement(draft: &Draft) -> Result<()> {
    if draft.declaration.kind() == Kind::Platform && draft.declaration.classifies {
        say!("\nIts own code helps to decide whether a reply is data, empty or a rejection.")?;
    }
    Ok(())
}

/// A setting's name and one of its values, safe to print.
fn settings(description: &Description) -> Vec<(String, String)> {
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
