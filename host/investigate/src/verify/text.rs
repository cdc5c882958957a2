//! Finds a subject and a value in one block of a text reply.

use std::collections::BTreeMap;
use std::ops::Range;

use linesman_core::token::{Class, Term, Token, tokens};

use super::layout::{Layout, Line, Role};
use super::{Search, Sighting};

/// Further apart than this, two words of one line are not one statement.
const REACH_BYTES: usize = 400;
/// How far apart two fields of one record may stand.
const REACH_LINES: usize = 40;

/// Each line that holds a term, with the bytes of the line where it stands.
type Hits = BTreeMap<usize, Vec<Range<usize>>>;

pub(super) fn sightings(text: &str, search: &Search) -> Vec<Sighting> {
    let layout = Layout::of(text);
    let (mut subjects, mut values) = (Hits::new(), Hits::new());
    let may_matter = |line: &Line| search.subject.may_be_in(line.text) || search.value.may_be_in(line.text);
    for (index, line) in layout.lines.iter().enumerate().filter(|(_, line)| may_matter(line)) {
        let tokens = tokens(line.text);
        let mut value = search.value.find_in(&tokens);
        value.retain(|at| !is_negated(&line.text[..at.start]));
        for (hits, found) in [(&mut subjects, search.subject.find_in(&tokens)), (&mut values, value)] {
            if !found.is_empty() {
                hits.insert(index, found);
            }
        }
    }
    let block = Block { layout: &layout, search, subjects: &subjects, values: &values };
    let quoted = |line: usize| search.touches(&layout.lines[line].span());
    let pairs = block.candidates().filter(|&(subject, value)| quoted(subject) || quoted(value));
    pairs
        .filter(|&(subject, value)| block.joins(subject, value))
        .take(50)
        .flat_map(|(s, v)| block.sight(s, v))
        .collect()
}

fn is_negated(before: &str) -> bool {
    let word = before.strip_suffix(' ').and_then(|before| before.rsplit(' ').next());
    matches!(word, Some("no" | "not" | "Not" | "NOT"))
}

struct Block<'a> {
    layout: &'a Layout<'a>,
    search: &'a Search,
    subjects: &'a Hits,
    values: &'a Hits,
}

impl Block<'_> {
    /// Pairs of a subject's line and a value's line, the closest ties first.
    fn candidates(&self) -> impl Iterator<Item = (usize, usize)> {
        let same = self.values.keys().filter(|line| self.subjects.contains_key(line)).map(|&line| (line, line));
        let headed = self.values.keys().flat_map(|&value| self.layout.ancestors(value).map(move |up| (up, value)));
        let heading =
            self.subjects.keys().flat_map(|&subject| self.layout.ancestors(subject).map(move |up| (subject, up)));
        let near = self.subjects.keys().flat_map(|&subject| {
            let around = self.values.range(subject.saturating_sub(REACH_LINES)..subject + REACH_LINES);
            around.map(move |(&value, _)| (subject, value)).filter(|&(subject, value)| {
                subject != value && !self.is_above(subject, value) && !self.is_above(value, subject)
            })
        });
        let pairs = same.chain(headed).chain(heading).chain(near);
        pairs.filter(|(subject, value)| self.subjects.contains_key(subject) && self.values.contains_key(value))
    }

    fn joins(&self, subject: usize, value: usize) -> bool {
        if subject == value {
            let close = |a: &Range<usize>, b: &Range<usize>| {
                let between = &self.line(subject).text[a.start.min(b.start)..a.start.max(b.start)];
                // The padding of a table's columns is no distance.
                between.split_whitespace().take(REACH_BYTES).map(|word| word.len() + 1).sum::<usize>() <= REACH_BYTES
            };
            self.subjects[&subject].iter().any(|at| self.values[&value].iter().any(|other| close(at, other)))
        } else if self.is_above(subject, value) {
            self.heads(subject, &self.subjects[&subject], value) && !self.has_rival_in_column(subject, value)
        } else if self.is_above(value, subject) {
            self.heads(value, &self.values[&value], subject) && !self.has_rival_in_column(subject, value)
        } else {
            self.are_fields_of_one_record(subject, value)
        }
    }

    fn is_above(&self, upper: usize, lower: usize) -> bool {
        self.layout.ancestors(lower).any(|line| line == upper)
    }

    /// Whether the words at `hits` on the upper line speak of the lower one.
    fn heads(&self, upper: usize, hits: &[Range<usize>], lower: usize) -> bool {
        let heading = self.line(upper);
        if heading.role == Role::Header {
            // A row of bare words looks like a header, but it does not start a table of its own.
            return heading.header.is_some() && heading.is_tabular() && !self.line(lower).is_tabular();
        }
        if !heading.opens(self.line(self.branch(lower, upper))) {
            return true;
        }
        // In `bgpd: running`, `ospfd: stopped` each label is a subject of its own, and in a list of
        // `name: state` so is each state. A record is opened by a name.
        let names = |at: &Range<usize>| match heading.label() {
            Some(_) => heading.text[..at.start].trim_end().ends_with(':') && self.subjects.contains_key(&upper),
            None => at.start == heading.text.len() - heading.text.trim_start().len(),
        };
        hits.iter().any(names)
    }

    /// Two paths of one route stand in the same columns, and neither's next hop has the other's interface.
    fn has_rival_in_column(&self, subject: usize, value: usize) -> bool {
        tokens(self.line(value).text).iter().any(|token| {
            self.search.subject.has_rival(token)
                && self.subjects[&subject].iter().all(|at| at.start == token.span.start)
                && !self.values[&value].contains(&token.span)
                // What stands to the left on the first line, such as the row's key, holds for its wrapped lines too.
                && (value > subject || self.values[&value].iter().all(|at| at.start > token.span.start))
        })
    }

    /// Lines side by side under one heading are joined only when they are unlike fields of one record,
    /// such as an interface's address and its MTU. Rows, rules and repeated statements never are.
    fn are_fields_of_one_record(&self, subject: usize, value: usize) -> bool {
        let Some(heading) = self.layout.ancestors(subject).find(|&upper| self.is_above(upper, value)) else {
            return false;
        };
        let (own, other) = (self.line(subject), self.line(self.branch(value, heading)));
        if own.parent != Some(heading) || matches!(self.line(heading).role, Role::Header | Role::Title) {
            return false;
        }
        let of_interface = tokens(self.line(heading).text).iter().any(|token| token.form.class() == Class::Interface);
        let labelled = self.subjects[&subject].iter().any(|at| {
            let before = own.text[..at.start].trim();
            before.ends_with(':') || before.ends_with(" is") || (of_interface && before.contains(char::is_alphabetic))
        });
        let mut around = subject.saturating_sub(REACH_LINES)..self.layout.lines.len().min(subject + REACH_LINES);
        let repeated =
            around.any(|at| at != subject && self.line(at).parent == own.parent && own.is_like(self.line(at)));
        let rival =
            |line: &Line| tokens(line.text).iter().any(|token| self.is_rival(&self.search.subject, token, line));
        labelled && !repeated && own.header.is_none() && !own.is_tabular() && !rival(other) && !rival(self.line(value))
    }

    fn is_rival(&self, subject: &Term, token: &Token, line: &Line) -> bool {
        subject.has_rival(token) && !self.search.value.is_in(&line.text[token.span.clone()])
    }

    /// The child of `upper` that `lower` is, or stands under.
    fn branch(&self, lower: usize, upper: usize) -> usize {
        self.layout.ancestors(lower).take_while(|&line| line != upper).last().unwrap_or(lower)
    }

    fn sight(&self, subject: usize, value: usize) -> Vec<Sighting> {
        let line = self.line(value);
        let mut shown = vec![subject.min(value), subject.max(value)];
        shown.dedup();
        let excerpt: Vec<String> = shown.iter().map(|&at| super::unpadded(self.line(at).text.trim())).collect();
        let words = tokens(line.text);
        let sighting = |at: &Range<usize>| {
            let position = words.iter().position(|token| token.span.start == at.start).unwrap_or(0);
            let labels = words.iter().map(|token| &line.text[token.span.clone()]);
            let labels: Vec<&str> = labels.filter(|word| !word.contains(|c: char| c.is_ascii_digit())).collect();
            Sighting {
                excerpt: excerpt.clone(),
                place: format!("{position} {}", labels.join(" ")),
                value_quoted: self.search.touches(&(line.start + at.start..line.start + at.end)),
            }
        };
        self.values[&value].iter().take(50).map(sighting).collect()
    }

    fn line(&self, index: usize) -> &Line<'_> {
        &self.layout.lines[index]
    }
}
