//! The part that each line plays in a reply, judged by its shape and its neighbours.

use crate::Line;
use crate::wording::Meaning;

/// More records than this are data, whatever else the reply says.
const ENOUGH_RECORDS: usize = 3;
/// So many lines of values above a table may still be only its heading.
const LONGEST_PREAMBLE: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Message(Meaning),
    /// A line of dashes.
    Rule,
    /// It explains the codes in a table.
    Legend,
    Columns,
    /// Words with no values: a title, or a sentence.
    Prose,
    /// Values above a table, such as a router's id.
    Preamble,
    Record,
}

/// `None` as soon as the reply is plainly data.
pub fn parts(lines: &[Line], meaning: impl Fn(usize) -> Option<Meaning>) -> Option<Vec<Part>> {
    let mut parts: Vec<Part> = Vec::new();
    // Under a table's column names, any line is a row.
    let mut in_table = false;
    for (at, line) in lines.iter().enumerate() {
        let previous = parts.last().copied();
        let rule_within = |distance| lines.iter().skip(at + 1).take(distance).any(|line| is_rule(line.text));
        let part = if is_rule(line.text) {
            Part::Rule
        } else if let Some(meaning) = meaning(at) {
            Part::Message(meaning)
        } else if is_legend(line, previous == Some(Part::Legend)) {
            Part::Legend
        } else if names_columns(line.text, rule_within(1)) && (!in_table || line.after_blank && rule_within(2))
            || previous == Some(Part::Columns) && continues_columns(line, &lines[at - 1], rule_within(2))
        {
            Part::Columns
        } else if holds_values(line.text) || is_running_text(line.text) || in_table && !opens_table(&lines[at..]) {
            Part::Record
        } else {
            Part::Prose
        };
        in_table = part == Part::Columns || in_table && matches!(part, Part::Rule | Part::Record);
        parts.push(part);
        if parts.iter().filter(|part| **part == Part::Record).count() > ENOUGH_RECORDS {
            return None;
        }
    }
    mark_preamble(&mut parts, lines);
    Some(parts)
}

fn mark_preamble(parts: &mut [Part], lines: &[Line]) {
    let columns = parts.iter().position(|part| *part == Part::Columns);
    // Where a message stands in the table's place, it has less room above it.
    let says_none = parts.last() == Some(&Part::Message(Meaning::Empty))
        && lines.last().is_some_and(|line| !line.text.split_whitespace().any(is_value))
        && lines.iter().all(|line| cells(line.text).count() == 1);
    let (end, most) = match columns {
        Some(end) => (end, LONGEST_PREAMBLE),
        None if says_none => (parts.len(), 1),
        None => return,
    };
    let above: Vec<&mut Part> = parts[..end].iter_mut().filter(|part| **part == Part::Record).collect();
    if above.len() <= most {
        above.into_iter().for_each(|part| *part = Part::Preamble);
    }
}

pub fn is_rule(text: &str) -> bool {
    text.len() >= 3 && text.chars().all(|c| "-=+|_~* ".contains(c))
}

/// Whether the line has a number, an address, columns or a `name: value` pair.
pub fn holds_values(text: &str) -> bool {
    let labels_value = |mark| text.split_once(mark).is_some_and(|(_, value)| !value.trim().is_empty());
    text.split_whitespace().any(is_value) || labels_value(':') || labels_value('=') || cells(text).count() > 1
}

/// A title is neither in lower case nor several sentences.
fn is_running_text(text: &str) -> bool {
    text.starts_with(char::is_lowercase) && text.ends_with(['.', ',']) || text.contains(". ")
}

fn is_value(word: &str) -> bool {
    const NAMES: [&str; 9] = ["v4", "v6", "V4", "V6", "L2", "L3", "v2", "v3", "802.1"];
    let has_digit = |word: &str| word.bytes().any(|byte| byte.is_ascii_digit());
    let may_hold_name = word.contains(['v', 'V', 'L', '8']);
    has_digit(word)
        && (!may_hold_name || has_digit(&NAMES.iter().fold(word.to_owned(), |word, name| word.replace(name, ""))))
}

fn cells(text: &str) -> impl Iterator<Item = &str> {
    text.split(['|', '\t']).flat_map(|part| part.split("  ")).map(str::trim).filter(|cell| !cell.is_empty())
}

fn names_columns(text: &str, underlined: bool) -> bool {
    if text.split_whitespace().any(is_value) {
        return false;
    }
    let capitalised = cells(text).filter(|cell| !cell.starts_with(char::is_lowercase)).count();
    let count = cells(text).count();
    let pairs = text.contains(": ") || text.contains(" :") || text.contains('=') || text.contains("..");
    !pairs && count >= if underlined { 2 } else { 3 } && (capitalised * 3 > count * 2 || reads_as_columns(text))
}

/// Whether most of its words are such as name columns, and not such as fill them.
fn reads_as_columns(text: &str) -> bool {
    const NAMES: &str = "addr address age count delay dst expires flags gateway hardware id interface label local mac \
        metric mode name neighbor next hop offset outgoing peer port prefix prio protocol remote source src state status \
        switched time ttl tunnel type uptime user vlan vrf";
    let words: Vec<&str> = text.split(|c: char| !c.is_alphabetic()).filter(|word| word.len() > 1).collect();
    let known = words.iter().filter(|word| NAMES.split(' ').any(|name| name.eq_ignore_ascii_case(word))).count();
    known > 1 && known * 3 >= words.len() * 2
}

/// Column names often take two or three lines.
fn continues_columns(line: &Line, above: &Line, underlined: bool) -> bool {
    let units = line.text.starts_with('(') && line.indent > above.indent;
    !line.after_blank
        && !line.text.split_whitespace().any(is_value)
        && (underlined || units || reads_as_columns(line.text))
}

/// Whether these lines begin with the title of another table.
fn opens_table(lines: &[Line]) -> bool {
    let mut below = lines.iter().skip(1).skip_while(|line| is_rule(line.text));
    lines[0].text.contains(' ') && below.next().map_or(lines[0].after_blank, |line| names_columns(line.text, false))
}

fn is_legend(line: &Line, after_legend: bool) -> bool {
    let words: Vec<&str> = line.text.split_whitespace().collect();
    let is_address = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains(['.', ':', '/']);
    if words.iter().any(is_address) {
        return false;
    }
    let is_code = |word: &str| word.len() <= 6 && !word.starts_with(|c: char| c.is_ascii_digit());
    let is_word = |word: &str| word.starts_with(char::is_alphabetic) && !word.contains(['/', '.']);
    let spaced =
        words.windows(3).filter(|three| is_code(three[0]) && matches!(three[1], "-" | "--" | "=") && is_word(three[2]));
    let bracketed = words.iter().filter(|word| word.len() == 3 && word.starts_with('(') && word.ends_with(')'));
    let explained = spaced.count() + bracketed.count();
    let label = line.text.split([':', '(']).next().unwrap_or_default().trim().to_ascii_lowercase();
    let labelled = label.len() < 32 && ["codes", "flags", "legend", "code"].iter().any(|name| label.ends_with(name));
    let bare_label = labelled && line.text.trim_end_matches(':').trim().len() == label.len();
    let lists_codes =
        line.text.contains(", ") && !words.iter().any(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let continues = after_legend && !line.after_blank && line.indent > 0 && (lists_codes || line.text.ends_with(','));
    let opens_with_code =
        words.get(1).is_some_and(|word| matches!(*word, "-" | "--" | "=")) || line.text.starts_with('(');
    bare_label
        || labelled && (explained > 0 || lists_codes && label.ends_with("codes"))
        || explained > 1 && (opens_with_code || lists_codes)
        || after_legend && explained > 0 && opens_with_code
        || continues
}
