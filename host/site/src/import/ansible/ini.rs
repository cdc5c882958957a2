//! Ansible's INI form, which is its own and no other program's.

use std::path::Path;

use serde_json::Value;

use super::{Inventory, Row, Variables};
use crate::SiteError;

enum Section {
    Hosts,
    Variables,
    Children,
}

pub(super) fn add(inventory: &mut Inventory, file: &Path, text: &str) -> Result<(), SiteError> {
    let (mut group, mut section) = ("ungrouped", Section::Hosts);
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        let wrong = |message: &str| SiteError::at(file, number, message);
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        if let Some(heading) = heading(line) {
            (group, section) = match heading.split_once(':') {
                None => (heading, Section::Hosts),
                Some((group, "vars")) => (group, Section::Variables),
                Some((group, "children")) => (group, Section::Children),
                Some(_) => return Err(wrong("a section is [GROUP], [GROUP:vars] or [GROUP:children]")),
            };
            inventory.group(group);
            continue;
        }
        match section {
            Section::Variables => {
                let (key, value) = line.split_once('=').ok_or_else(|| wrong("a variable is written KEY=VALUE"))?;
                // Python drops a comment after a literal, and a comment was surely meant after any other value.
                let value = value.split(" #").next().unwrap_or(value);
                inventory.group(group).variables.insert(key.trim().to_owned(), literal(value));
            }
            Section::Children => {
                let child = line.split('#').next().unwrap_or(line).trim();
                inventory.group(child).parents.insert(group.to_owned());
            }
            Section::Hosts => {
                if let Err(problem) = add_host_line(inventory, group, line) {
                    let problem = Some(format!("in {}, {problem}", file.display()));
                    inventory.broken.push(Row { line: Some(number), problem, ..Row::default() });
                }
            }
        }
    }
    Ok(())
}

/// `[2001:db8::1]:22` and `[a:c].example.net` are hosts.
fn heading(line: &str) -> Option<&str> {
    let (inside, rest) = line.strip_prefix('[')?.split_once(']')?;
    (rest.is_empty() || rest.trim_start().starts_with('#')).then_some(inside.trim())
}

fn add_host_line(inventory: &mut Inventory, group: &str, line: &str) -> Result<(), String> {
    let words = shlex::split(line).ok_or("a quote is not closed")?;
    let Some((pattern, assignments)) = words.split_first() else { return Ok(()) };
    let variable = |word: &String| word.split_once('=').map(|(key, value)| (key.to_owned(), literal(value)));
    let variables: Option<Variables> = assignments.iter().map(variable).collect();
    let variables = variables.filter(|_| !pattern.contains('='));
    inventory.add_hosts(pattern, group, &variables.ok_or("the line is not HOST KEY=VALUE ...")?)
}

/// The Python literals that matter here: quoted text, a list of it, and None. Numbers stay as typed.
fn literal(text: &str) -> Value {
    let text = text.trim();
    let inside = |open: char, close: char| text.strip_prefix(open)?.strip_suffix(close);
    match (inside('"', '"').or(inside('\'', '\'')), inside('[', ']')) {
        (Some(quoted), _) => quoted.into(),
        (_, Some(list)) => list.split(',').map(|item| item.trim().trim_matches(['"', '\''])).collect(),
        _ if text == "None" => Value::Null,
        _ => text.into(),
    }
}
