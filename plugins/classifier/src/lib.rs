//! Tells data from an empty result and from a rejection, by the shape of a reply and the position of its messages.
//!
//! Error words inside records never count. Only the head and the tail of a long reply are read.

mod cued;
mod cues;
mod json;
mod layout;
mod records;
mod wording;

use linesman_plugin::{Classifier, Context, Plugin, Problem, Reply, Verdict, export_classifier};

use layout::Part;
use wording::{Meaning, Wording};

/// No table has more lines of headings than this.
const HEAD_LINES: usize = 120;
/// A rejection comes first, after at most an echo of the command or a title.
const LEADING_LINES: usize = 3;
const TRAILING_LINES: usize = 2;
/// A rejection may come with an explanation or the start of a usage text.
const SHORT_REPLY: usize = 8;

pub struct ReplyClassifier {
    wording: Wording,
}

/// A line that is not blank.
#[derive(Debug, Clone, Copy)]
struct Line<'a> {
    text: &'a str,
    indent: usize,
    after_blank: bool,
}

impl Plugin for ReplyClassifier {
    fn new(data: &[u8]) -> Result<Self, Problem> {
        Ok(Self { wording: Wording::new(data)? })
    }
}

impl Classifier for ReplyClassifier {
    fn classify(&self, reply: Reply<'_>, _context: &Context) -> Verdict {
        let body = self.without_noise(reply.command, reply.text);
        json::classify(body, &self.wording, |message| self.classify_text(reply.command, message))
            .unwrap_or_else(|| self.classify_text(reply.command, body))
    }
}

export_classifier!(ReplyClassifier);

impl ReplyClassifier {
    /// Drops the lines at both ends that come with any reply.
    fn without_noise<'a>(&self, command: &str, mut text: &'a str) -> &'a str {
        let is_noise = |line: &str| line.trim().is_empty() || self.wording.is_noise(command, line.trim());
        for _ in 0..SHORT_REPLY {
            text = text.trim_start_matches(['\r', '\n']);
            let before = text.len();
            let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
            // A clock's reply is nothing but a timestamp.
            if is_noise(first) && !(rest.trim().is_empty() && wording::asks_for_time(command)) {
                text = rest;
            }
            let (rest, last) = text.trim_end().rsplit_once('\n').unwrap_or((text, "."));
            if is_noise(last) && !wording::asks_for_time(command) {
                text = rest;
            }
            if text.len() == before {
                break;
            }
        }
        text.trim_end()
    }

    fn classify_text(&self, command: &str, text: &str) -> Verdict {
        let lines: Vec<Line> = lines_of(text).take(HEAD_LINES).collect();
        let meaning = |at: usize| self.meaning_at(command, &lines, at);
        let pointer = lines.iter().take(LEADING_LINES + 1).position(|line| is_pointer(line.text));
        let leading = (0..lines.len()).filter(|&at| !is_pointer(lines[at].text) && !layout::is_rule(lines[at].text));
        let leading: Vec<_> = leading.take(LEADING_LINES).map(|at| (at, meaning(at))).collect();
        let short = lines.len() <= SHORT_REPLY;

        if let Some(&(at, Some(meaning))) = leading.iter().find(|(_, meaning)| meaning.is_some_and(Meaning::refuses)) {
            let after_records =
                leading.iter().any(|(above, _)| *above < at && layout::holds_values(lines[*above].text));
            let rest_is_prose = lines.iter().skip(1).all(|line| !layout::holds_values(line.text));
            let usage_follows = lines.iter().take(SHORT_REPLY).any(|line| wording::opens_usage(line.text));
            let whole = pointer.is_some() || usage_follows || !after_records && (short || rest_is_prose);
            return if whole { meaning.rejection(lines[at].text) } else { Verdict::Unclear };
        }
        if let Some(at) = pointer.filter(|_| short) {
            return Meaning::Rejected.rejection(lines.get(at + 1).map_or("^", |line| line.text));
        }
        if self.gives_up(command, text) {
            return Verdict::Unclear;
        }
        let may_be_denial = || {
            let is_log_line = |line: &Line| line.text.matches(':').count() > 2;
            let is_count = |line: &Line| line.text.starts_with(|c: char| c.is_ascii_digit());
            let is_record = |line: &Line| is_log_line(line) || is_count(line) || line.indent > 0 && lines.len() > 1;
            let hints = |at: usize| {
                meaning(at).is_none()
                    && self.wording.hints_at_denial(lines[at].text)
                    && !records::is_statement_or_counter(&lines, at)
                    && !is_quoted(command, &lines, at, |words| self.wording.hints_at_denial(words))
            };
            lines.len() <= LEADING_LINES && (0..lines.len()).any(|at| !is_record(&lines[at]) && hints(at))
        };
        let judged = |at: usize| leading.iter().find(|it| it.0 == at).map_or_else(|| meaning(at), |it| it.1);
        match weigh(&lines, judged) {
            Verdict::Data | Verdict::Empty if may_be_denial() => Verdict::Unclear,
            verdict => verdict,
        }
    }

    /// What a line says where it stands.
    fn meaning_at(&self, command: &str, lines: &[Line], at: usize) -> Option<Meaning> {
        let meaning = self.wording.meaning(command, lines[at].text)?;
        let is_quoted = || is_quoted(command, lines, at, |words| self.wording.meaning(command, words).is_some());
        let is_record = match meaning {
            Meaning::Rejected | Meaning::Denied | Meaning::Failed => is_quoted(),
            Meaning::Unavailable | Meaning::Unclear => records::is_statement_or_counter(lines, at) || is_quoted(),
            Meaning::Data | Meaning::Empty | Meaning::Heading | Meaning::Quoted => false,
        };
        Some(if is_record { Meaning::Quoted } else { meaning })
    }

    /// Whether the device began to answer and then gave up.
    fn gives_up(&self, command: &str, text: &str) -> bool {
        let start = text.rmatch_indices('\n').nth(HEAD_LINES).map_or(0, |(at, _)| at);
        let lines: Vec<Line> = lines_of(&text[start..]).collect();
        // An error in words that no rule knows counts only where it cannot be a field of the last record.
        let is_pointed_at = lines.len() > SHORT_REPLY && lines.last().is_some_and(|line| is_pointer(line.text));
        let follows_block = |at: usize| lines[at].indent == 0 && lines[..at].iter().any(|it| it.text.ends_with('{'));
        let trailing = (0..lines.len()).rev().filter(|&at| !is_pointer(lines[at].text));
        trailing.take(TRAILING_LINES).any(|at| match self.meaning_at(command, &lines, at) {
            Some(Meaning::Failed) => is_pointed_at || follows_block(at),
            meaning => meaning.is_some_and(Meaning::refuses),
        })
    }
}

/// Whether all that `alarms` finds in a line is text that the device only repeats.
fn is_quoted(command: &str, lines: &[Line], at: usize, alarms: impl Fn(&str) -> bool) -> bool {
    records::is_verbatim(command, lines, at)
        || records::keywords_of(command, lines[at].text).is_some_and(|keywords| !alarms(&keywords))
}

/// Decides between records, bare headings and a message about the feature.
fn weigh(lines: &[Line], meaning: impl Fn(usize) -> Option<Meaning>) -> Verdict {
    let Some(parts) = layout::parts(lines, meaning) else { return Verdict::Data };
    let said = |wanted: Meaning| lines.iter().zip(&parts).find(|(_, part)| **part == Part::Message(wanted));
    let has = |wanted: Part| parts.contains(&wanted);
    let count = |wanted: Part| parts.iter().filter(|part| **part == wanted).count();
    let records = count(Part::Record) + count(Part::Preamble);
    if has(Part::Message(Meaning::Data)) {
        return Verdict::Data;
    }
    for meaning in [Meaning::Denied, Meaning::Rejected, Meaning::Unavailable, Meaning::Failed] {
        let Some((line, _)) = said(meaning) else { continue };
        let opens = parts.iter().find(|part| **part != Part::Rule) == Some(&Part::Message(meaning));
        if records == 0 || opens && lines.len() <= LEADING_LINES {
            return meaning.rejection(line.text);
        }
        if !has(Part::Record) || lines.len() <= 2 {
            return Verdict::Unclear;
        }
    }
    if said(Meaning::Unclear).is_some() && (!has(Part::Record) || lines.len() <= 2) {
        return Verdict::Unclear;
    }
    if has(Part::Message(Meaning::Quoted)) {
        return Verdict::Data;
    }
    let lists_nothing = has(Part::Columns) || has(Part::Legend) || said(Meaning::Empty).is_some();
    let only_headings = !has(Part::Prose) && !has(Part::Preamble);
    if !has(Part::Record) && (lists_nothing || only_headings) { Verdict::Empty } else { Verdict::Data }
}

fn lines_of(text: &str) -> impl Iterator<Item = Line<'_>> {
    let mut blank = false;
    text.split('\n').filter_map(move |raw| {
        let text = raw.trim();
        let after_blank = std::mem::replace(&mut blank, text.is_empty());
        (!text.is_empty()).then(|| Line { text, indent: raw.len() - raw.trim_start().len(), after_blank })
    })
}

/// The mark that many CLIs put under the word that they did not understand.
fn is_pointer(text: &str) -> bool {
    text.contains('^') && text.trim_start_matches('-').chars().all(|c| c == '^')
}

#[cfg(test)]
mod tests;
