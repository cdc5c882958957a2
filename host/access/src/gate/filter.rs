//! Filters such as `| include`. They are never sent: the whole reply is stored, and filtered here.

use std::fmt;

use linesman_core::description::commands::FilterDialect;
use regex::Regex;

use super::host_rules;
use super::pattern::{self, compile, first_word, pattern_text};

/// For refusals and tool descriptions.
pub const FILTERS: &str = "include, exclude, begin, section, count, head and last";
const DEFAULT_LINES: usize = 10;

#[derive(Debug, Clone)]
pub struct Filter {
    text: String,
    stages: Vec<Stage>,
}

#[derive(Debug, Clone)]
enum Stage {
    Lines { pattern: Regex, keep: bool, before: usize, after: usize },
    Begin(Regex),
    Section { pattern: Regex, keep: bool },
    Count,
    Head(usize),
    Last(usize),
}

#[derive(Debug, Clone, Copy)]
enum Kind {
    Include,
    Exclude,
    Grep,
    Begin,
    Section,
    Count,
    WordCount,
    Head,
    Last,
    NoPager,
}

/// Each name with the fewest letters that may stand for it.
const NAMES: [(&str, usize, Kind); 16] = [
    ("include", 1, Kind::Include),
    ("match", 1, Kind::Include),
    ("exclude", 1, Kind::Exclude),
    ("except", 4, Kind::Exclude),
    ("grep", 1, Kind::Grep),
    ("egrep", 2, Kind::Grep),
    ("begin", 1, Kind::Begin),
    ("find", 3, Kind::Begin),
    ("section", 1, Kind::Section),
    ("count", 3, Kind::Count),
    ("wc", 2, Kind::WordCount),
    ("head", 2, Kind::Head),
    ("last", 2, Kind::Last),
    ("tail", 2, Kind::Last),
    ("no-more", 4, Kind::NoPager),
    ("nomore", 3, Kind::NoPager),
];

impl Filter {
    /// `None` when the stages would leave every reply as it is.
    pub(super) fn parse(stages: &[&str], dialect: FilterDialect) -> Result<Option<Self>, String> {
        let mut parsed = Vec::new();
        for stage in stages {
            parse_stage(stage, dialect, &mut parsed)?;
        }
        Ok((!parsed.is_empty()).then(|| Self { text: format!("| {}", stages.join(" | ")), stages: parsed }))
    }

    pub fn apply(&self, text: &str) -> String {
        self.stages.iter().fold(text.to_owned(), |text, stage| {
            let lines: Vec<&str> = text.lines().collect();
            stage.apply(&lines)
        })
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Stage {
    fn apply(&self, lines: &[&str]) -> String {
        match self {
            Self::Lines { pattern, keep, before, after } => {
                let (mut kept, mut done) = (Vec::<&str>::new(), 0);
                for (at, _) in lines.iter().enumerate().filter(|(_, line)| pattern.is_match(line) == *keep) {
                    let end = lines.len().min(at + 1 + after);
                    kept.extend(&lines[at.saturating_sub(*before).max(done)..end]);
                    done = end;
                }
                kept.join("\n")
            }
            Self::Begin(pattern) => {
                lines[lines.iter().position(|line| pattern.is_match(line)).unwrap_or(lines.len())..].join("\n")
            }
            Self::Section { pattern, keep } => {
                let inside = in_sections(lines, pattern);
                let kept = lines.iter().zip(inside).filter(|(_, inside)| inside == keep);
                kept.map(|(line, _)| *line).collect::<Vec<_>>().join("\n")
            }
            Self::Count => lines.len().to_string(),
            Self::Head(count) => lines[..lines.len().min(*count)].join("\n"),
            Self::Last(count) => lines[lines.len().saturating_sub(*count)..].join("\n"),
        }
    }
}

/// Marks each matching line, the lines indented under it and the headings above it.
fn in_sections(lines: &[&str], pattern: &Regex) -> Vec<bool> {
    let mut inside = vec![false; lines.len()];
    let mut headings: Vec<(usize, usize)> = Vec::new();
    let mut open_at = None;
    for (at, line) in lines.iter().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        let indent = line.len() - line.trim_start().len();
        while headings.last().is_some_and(|(outer, _)| *outer >= indent) {
            headings.pop();
        }
        headings.push((indent, at));
        open_at = open_at.filter(|outer| indent > *outer);
        if open_at.is_none() && pattern.is_match(line) {
            open_at = Some(indent);
            headings.iter().for_each(|(_, heading)| inside[*heading] = true);
        }
        inside[at] = open_at.is_some();
    }
    inside
}

/// Splits a request at its pipes. A `|` in quotes, or between two alternatives of a filter's pattern, is not one.
pub(super) fn split_pipes(request: &str) -> Vec<&str> {
    let bytes = request.as_bytes();
    let (mut parts, mut start, mut quote) = (Vec::new(), 0, None);
    for (at, &byte) in bytes.iter().enumerate() {
        match byte {
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            b'|' if quote.is_none() => {
                let spaced = request[..at].ends_with(' ') || request[at + 1..].starts_with(' ');
                let in_pattern = !parts.is_empty() && takes_pattern(request[start..at].trim());
                if spaced || !in_pattern {
                    parts.push(request[start..at].trim());
                    start = at + 1;
                }
            }
            _ => {}
        }
    }
    parts.push(request[start..].trim());
    parts
}

fn takes_pattern(stage: &str) -> bool {
    let kind = stage.split_once(' ').and_then(|(name, _)| kind_of(name));
    matches!(kind, Some(Kind::Include | Kind::Exclude | Kind::Grep | Kind::Begin | Kind::Section | Kind::Count))
}

fn kind_of(name: &str) -> Option<Kind> {
    let name = name.to_ascii_lowercase();
    NAMES.iter().find(|(full, fewest, _)| name.len() >= *fewest && full.starts_with(&name)).map(|(.., kind)| *kind)
}

fn parse_stage(stage: &str, dialect: FilterDialect, stages: &mut Vec<Stage>) -> Result<(), String> {
    let (name, rest) = first_word(stage);
    let Some(kind) = kind_of(name) else {
        return Err(match host_rules::acting_stage(name).filter(|_| !name.is_empty()) {
            Some(acting) => format!("`| {acting}` can write, send or run something on the device"),
            None => format!("`| {name}` is not a filter that Linesman knows; it has {FILTERS}"),
        });
    };
    if name.eq_ignore_ascii_case("s") && names_a_file(rest) {
        return Err("`| s` can mean `| save`, which writes a file; write `| section` for the filter".into());
    }
    let lines =
        |keep| Ok::<_, String>(Stage::Lines { pattern: pattern::read(rest, dialect)?, keep, before: 0, after: 0 });
    match kind {
        Kind::Include => stages.push(lines(true)?),
        Kind::Exclude => stages.push(lines(false)?),
        Kind::Grep => parse_grep(rest, name.starts_with(['e', 'E']), dialect, stages)?,
        Kind::Begin => stages.push(Stage::Begin(pattern::read(rest, dialect)?)),
        Kind::Section => {
            let (keep, rest) = match first_word(rest) {
                (word @ ("include" | "exclude"), tail) if !tail.is_empty() => (word == "include", tail),
                _ => (true, rest),
            };
            stages.push(Stage::Section { pattern: pattern::read(rest, dialect)?, keep });
        }
        Kind::Count if rest.is_empty() => stages.push(Stage::Count),
        Kind::Count => stages.extend([lines(true)?, Stage::Count]),
        Kind::WordCount if matches!(rest, "-l" | "lines") => stages.push(Stage::Count),
        Kind::WordCount => return Err("`| wc` counts only lines: write `| wc -l`".into()),
        Kind::Head => stages.push(Stage::Head(line_count(name, rest)?)),
        Kind::Last => stages.push(Stage::Last(line_count(name, rest)?)),
        Kind::NoPager if rest.is_empty() => {}
        Kind::NoPager => return Err(format!("nothing may follow `| {name}`")),
    }
    Ok(())
}

fn names_a_file(text: &str) -> bool {
    let has_extension = text.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic));
    text.starts_with(['/', '~']) || text.contains(":/") || text.contains('@') || has_extension
}

fn parse_grep(
    mut rest: &str,
    is_extended: bool,
    dialect: FilterDialect,
    stages: &mut Vec<Stage>,
) -> Result<(), String> {
    let (mut flags, mut before, mut after) = (String::new(), 0, 0);
    while let Some((option, tail)) = rest.strip_prefix('-').map(first_word) {
        rest = tail;
        let (letters, mut digits) = option.split_at(option.find(|c: char| c.is_ascii_digit()).unwrap_or(option.len()));
        let context = letters.chars().last().filter(|last| "ABC".contains(*last));
        let switches = letters.trim_end_matches(['A', 'B', 'C']);
        if !switches.chars().all(|c| "civwEF".contains(c))
            || context.is_none() && (letters.is_empty() || !digits.is_empty())
        {
            return Err(format!("`grep -{option}` is not supported; -i, -v, -c, -w, -E, -F, -A, -B and -C are"));
        }
        flags.push_str(switches);
        if let Some(context) = context {
            if digits.is_empty() {
                (digits, rest) = first_word(rest);
            }
            let count = digits.parse::<u16>().map_err(|_| format!("`grep -{context}` needs a number of lines"))?.into();
            before = if context == 'A' { before } else { count };
            after = if context == 'B' { after } else { count };
        }
    }
    let text = pattern_text(rest)?;
    let text = if flags.contains('F') {
        regex::escape(text)
    } else if is_extended || flags.contains('E') {
        pattern::translated(text, dialect)?
    } else {
        pattern::translated(&pattern::of_basic(text), dialect)?
    };
    let text = if flags.contains('w') { format!(r"\b(?:{text})\b") } else { text };
    stages.push(Stage::Lines {
        pattern: compile(&text, flags.contains('i'))?,
        keep: !flags.contains('v'),
        before,
        after,
    });
    stages.extend(flags.contains('c').then_some(Stage::Count));
    Ok(())
}

fn line_count(name: &str, rest: &str) -> Result<usize, String> {
    if rest.is_empty() {
        return Ok(DEFAULT_LINES);
    }
    let number = ["-n", "lines", "-"].iter().find_map(|option| rest.strip_prefix(option)).unwrap_or(rest).trim();
    number
        .parse()
        .ok()
        .filter(|_| !number.starts_with('+'))
        .ok_or_else(|| format!("`| {name}` takes only a number of lines"))
}
