//! What differs between two configurations, without the lines that change by themselves.

use std::sync::LazyLock;
use std::time::Duration;

use regex::{Regex, RegexSet};
use similar::{ChangeTag, TextDiff};

use crate::answer::{Line, Sheet};

const MOST_EDITS: usize = 2000;
const DIFF_TIME: Duration = Duration::from_secs(5);

pub(crate) struct Edit {
    pub is_added: bool,
    pub line: String,
    /// The less indented lines above it.
    pub under: String,
}

/// Volatile lines, the host's and the site's.
pub(crate) struct Ignored(RegexSet);

impl Ignored {
    pub fn new(site: &[String]) -> Self {
        // The site's patterns were checked when it was loaded.
        Self(RegexSet::new(site).unwrap_or_default())
    }

    pub fn has(&self, line: &str) -> bool {
        static SHIPPED: LazyLock<RegexSet> = LazyLock::new(|| {
            let patterns = include_str!("volatile.txt").lines().filter(|line| !line.starts_with("# "));
            RegexSet::new(patterns).expect("the patterns are valid constants")
        });
        SHIPPED.is_match(line) || self.0.is_match(line)
    }

    /// Linux shows the state of a link, lifetimes and timers among the settings of its interfaces and routes.
    pub fn steady(&self, line: &str) -> String {
        static MOVING: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = concat!(
                r"(?-u)NO-CARRIER,|,LOWER_UP|,M-DOWN| state (?:UP|DOWN|LOWERLAYERDOWN)\b| (?:dead )?linkdown\b",
                r"|\b(?:valid_lft|preferred_lft|expires) -?[0-9][0-9a-z]*\b| [a-z_]+_timer +[0-9.]+| nhid [0-9]+"
            );
            Regex::new(pattern).expect("the pattern is a valid constant")
        });
        MOVING.replace_all(line, "").into_owned()
    }

    pub fn strip(&self, text: &str) -> String {
        text.lines().map(str::trim_end).filter(|line| !self.has(line)).map(|line| self.steady(line) + "\n").collect()
    }
}

pub(crate) fn edits(before: &str, after: &str) -> Vec<Edit> {
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(before, after);
    let (before, after): (Vec<&str>, Vec<&str>) = (before.lines().collect(), after.lines().collect());
    let changed = diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal);
    let edit = |change: similar::Change<&str>| {
        let is_added = change.tag() == ChangeTag::Insert;
        let (lines, at) = if is_added { (&after, change.new_index()?) } else { (&before, change.old_index()?) };
        Some(Edit { is_added, line: lines.get(at)?.trim().to_owned(), under: headings(lines, at) })
    };
    changed.filter_map(edit).take(MOST_EDITS + 1).collect()
}

fn headings(lines: &[&str], at: usize) -> String {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let (mut depth, mut found) = (indent(lines[at]), Vec::new());
    for line in lines[..at].iter().rev() {
        if depth == 0 {
            break;
        } else if indent(line) < depth {
            depth = indent(line);
            found.insert(0, line.trim().trim_end_matches(" {"));
        }
    }
    found.join(" > ")
}

impl Sheet {
    /// `words` are for a line that the later text has and for one that it lacks.
    pub fn add_edits(&mut self, edits: &[Edit], words: [&str; 2], start: impl Fn() -> Line) {
        for Edit { is_added, line, under } in edits.iter().take(MOST_EDITS) {
            let action = words[usize::from(!is_added)];
            self.add(start().field("action", action).optional("under", Some(under)).tail("line", line));
        }
        if edits.len() > MOST_EDITS {
            self.shortfalls.push(format!("only the first {MOST_EDITS} lines of one change are listed"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_linux_link_that_loses_its_carrier_is_no_edit_and_one_that_is_shut_is() {
        let text = |flags: &str, state: &str, route: &str| {
            Ignored::new(&[])
                .strip(&format!("2: e0: <{flags}> mtu 1500 state {state} group 0\ndefault dev e0{route} \n"))
        };
        let up = text("BROADCAST,UP,LOWER_UP", "UP", "");
        assert_eq!(text("NO-CARRIER,BROADCAST,UP", "LOWERLAYERDOWN", " dead linkdown"), up);
        assert_ne!(text("BROADCAST", "DOWN", ""), up);
    }

    #[test]
    fn an_edit_names_its_stanza_and_volatile_lines_are_none() {
        let text = |time: &str, last: &str| {
            let head = format!("Current configuration : {time} bytes\n! Last configuration change at {time}\n");
            Ignored::new(&["^seed".into()])
                .strip(&format!("{head}seed {time}\nrouter bgp 1\n family 4\n  a\n!\n  {last}\n"))
        };
        assert!(edits(&text("1", "b"), &text("2", "b")).is_empty());
        let found = edits(&text("1", "b"), &text("2", "c"));
        let found: Vec<_> = found.iter().map(|edit| (edit.is_added, &*edit.line, &*edit.under)).collect();
        assert_eq!(found, [(false, "b", "router bgp 1 > family 4"), (true, "c", "router bgp 1 > family 4")]);
    }

    #[test]
    fn edits_stop_one_past_the_limit_so_that_the_cut_shows() {
        let later: String = (0..2 * MOST_EDITS).map(|n| format!("vlan {n}\n")).collect();
        assert_eq!(edits("", &later).len(), MOST_EDITS + 1);
    }
}
