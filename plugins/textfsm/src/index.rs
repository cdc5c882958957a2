//! Which templates are for which platform and command. The path of each problem is its line number.

use std::collections::BTreeMap;

use linesman_plugin::Problem;

use crate::pattern::Pattern;

#[derive(Default)]
pub struct Index {
    entries: Vec<Entry>,
    /// A thousand entries share a few dozen platform patterns.
    platforms: BTreeMap<String, Pattern>,
    /// Without an index file, a template is named `PLATFORM_COMMAND_WORDS.textfsm`.
    by_name: BTreeMap<String, Vec<String>>,
}

struct Entry {
    line: usize,
    templates: Vec<String>,
    platform: String,
    command: Pattern,
}

impl Index {
    pub fn read(text: &str) -> Result<Self, Problem> {
        let lines =
            (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let mut lines =
            lines.map(|(number, line): (usize, _)| (number, line.split(',').map(str::trim).collect::<Vec<_>>()));
        let (number, headings) = lines.next().unwrap_or((1, Vec::new()));
        let column = |names: &[&str]| headings.iter().position(|heading| names.contains(heading));
        let (Some(templates), Some(command)) = (column(&["Template"]), column(&["Command"])) else {
            return Err(Problem::new("the first line must name the columns Template and Command").under(number));
        };
        let mut index = Self::default();
        for (line, cells) in lines {
            if cells.len() != headings.len() {
                return Err(Problem::new(format!("expected {} columns", headings.len())).under(line));
            }
            let platform = column(&["Platform", "Vendor"]).map_or("", |position| cells[position]).to_owned();
            index.platforms.entry(platform.clone()).or_insert_with(|| Pattern::new(platform.clone()));
            let templates = cells[templates].split(':').map(str::to_owned).collect();
            index.entries.push(Entry { line, templates, platform, command: Pattern::new(completions(cells[command])) });
        }
        Ok(index)
    }

    pub fn of_names<'a>(names: impl Iterator<Item = &'a String>) -> Self {
        let stem = |name: &str| name.rsplit_once('.').map_or(name, |(stem, _)| stem).to_owned();
        Self { by_name: names.map(|name| (stem(name), vec![name.clone()])).collect(), ..Self::default() }
    }

    pub fn find(&self, platform: &str, command: &str) -> Option<&[String]> {
        let matches = |pattern: &Pattern, text| matches!(pattern.captures(text), Ok(Some(_)));
        let fitting: Vec<_> =
            self.platforms.iter().filter(|(_, it)| matches(it, platform)).map(|(key, _)| key).collect();
        let entry =
            self.entries.iter().find(|entry| fitting.contains(&&entry.platform) && matches(&entry.command, command));
        let named = || self.by_name.get(&format!("{platform}_{}", command.replace(' ', "_")));
        entry.map(|entry| &entry.templates).or_else(named).map(Vec::as_slice)
    }

    pub fn check(&self, exists: impl Fn(&str) -> bool) -> impl Iterator<Item = Problem> {
        self.entries.iter().filter_map(move |entry| {
            let missing =
                entry.templates.iter().find(|name| !exists(name)).map(|name| format!("there is no file {name}"));
            let wrong = || entry.command.check().and_then(|()| self.platforms[&entry.platform].check()).err();
            missing.or_else(wrong).map(|why| Problem::new(why).under(entry.line))
        })
    }
}

/// `sh[[ow]]` becomes `sh(?:o(?:w)?)?`.
fn completions(command: &str) -> String {
    let Some((before, (letters, after))) =
        command.split_once("[[").and_then(|(before, rest)| Some((before, rest.split_once("]]")?)))
    else {
        return command.to_owned();
    };
    let opened: String = letters.chars().map(|letter| format!("(?:{letter}")).collect();
    format!("{before}{opened}{}{}", ")?".repeat(letters.chars().count()), completions(after))
}
