//! The verifier: whether stored evidence shows what a planner says it does. It is deterministic and does no I/O.
//!
//! It checks a subject, a value and a quote. It cannot check the sentence that a planner builds from them.

mod absence;
pub(crate) mod json;
pub(crate) mod layout;
pub(crate) mod tense;
#[cfg(test)]
mod tests;
mod text;

use std::ops::Range;
use std::sync::LazyLock;

use linesman_core::text::{nearest, shorten};
use linesman_core::token::Term;
use linesman_core::{EvidenceId, Outcome, Quote};
use regex::Regex;

pub(crate) use absence::{Extent, absent};

/// How much of a row that spans many lines is shown.
const ROW_LINES: usize = 6;

/// A stored check, as the verifier needs it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Source<'a> {
    pub evidence: EvidenceId,
    pub device: &'a str,
    pub command: &'a str,
    pub outcome: Outcome,
    pub text: &'a str,
}

/// What the verifier saw.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Proof {
    /// The lines or JSON members that hold the subject and the value.
    pub excerpt: Vec<String>,
    /// How much a counter rose.
    pub rise: Option<u64>,
}

/// Why a claim is not verified, in words that tell a planner what to do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Doubt {
    pub why: String,
    /// A line of the reply that may be what was meant. Untrusted.
    pub nearest: Option<String>,
}

impl From<String> for Doubt {
    fn from(why: String) -> Self {
        Self { why, nearest: None }
    }
}

struct Search {
    subject: Term,
    value: Term,
    /// Each place where the quote stands, in order.
    quotes: Vec<Range<usize>>,
}

impl Search {
    fn touches(&self, span: &Range<usize>) -> bool {
        let first = self.quotes.partition_point(|quote| quote.end <= span.start);
        self.quotes.get(first).is_some_and(|quote| quote.start < span.end)
    }
}

/// The subject and the value, together in one block.
struct Sighting {
    excerpt: Vec<String>,
    /// Which field the value stands in, to tell whether two readings are of one counter.
    place: String,
    value_quoted: bool,
}

pub(crate) fn quoted(claim: &Quote, source: Source) -> Result<Proof, Doubt> {
    require_success(source)?;
    if let Some(line) = line_of_marks(claim, source.text) {
        return Ok(Proof { excerpt: vec![unpadded(line.trim())], rise: None });
    }
    let excerpt = sightings(claim, source)?.swap_remove(0).excerpt;
    Ok(Proof { excerpt, rise: None })
}

/// A row that the host's parser found. Its subject and value come from that parse, so only its text is looked for.
pub(crate) fn row(claim: &Quote, source: Source) -> Result<Proof, Doubt> {
    require_success(source)?;
    if claim.quote.is_empty() || !source.text.contains(&claim.quote) {
        return Err(format!("that row is not in {}", source.evidence).into());
    }
    let lines = claim.quote.lines().map(str::trim).filter(|line| !line.is_empty());
    let is_json = claim.quote.starts_with(['{', '"']);
    Ok(Proof {
        excerpt: if is_json { vec![lines.collect()] } else { lines.take(ROW_LINES).map(unpadded).collect() },
        rise: None,
    })
}

/// The line with the padding of its columns cut short.
fn unpadded(line: &str) -> String {
    static PADDING: LazyLock<Regex> = LazyLock::new(|| Regex::new(" {40,}").expect("the pattern is a valid constant"));
    PADDING.replace_all(line, "  ").into_owned()
}

/// The reply's own text for a quote that leaves out a long run of padding, which nobody can copy.
pub(crate) fn with_its_padding<'a>(quote: &str, text: &'a str) -> Option<&'a str> {
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (wanted, mut padded) = (words(quote), text.lines().map(str::trim).filter(|line| unpadded(line) != *line));
    padded.find(|line| !wanted.is_empty() && words(line).contains(&wanted))
}

/// Two readings of one counter, the earlier first.
pub(crate) fn delta(before: (&Quote, Source), after: (&Quote, Source)) -> Result<Proof, Doubt> {
    let (first, second) = (before.1, after.1);
    if first.evidence >= second.evidence {
        return Err(format!("{} was not read before {}; take a fresh sample", first.evidence, second.evidence).into());
    }
    if first.device != second.device || Term::new(&before.0.subject) != Term::new(&after.0.subject) {
        return Err("the two readings are not of one subject on one device".to_owned().into());
    }
    let count = |quote: &Quote| {
        let digits = quote.value.split_whitespace().next().unwrap_or_default();
        digits.parse::<u64>().map_err(|_| format!("{:?} is not a whole number", shorten(&quote.value, 60)))
    };
    let (old, new) = (count(before.0)?, count(after.0)?);
    let (earlier, later) = (sightings(before.0, first)?, sightings(after.0, second)?);
    let Some(same) = later.into_iter().find(|late| earlier.iter().any(|early| early.place == late.place)) else {
        return Err("the two values stand in different fields, so they are not one counter".to_owned().into());
    };
    let rise = new.checked_sub(old).ok_or_else(|| format!("the counter fell from {old} to {new}, so it was reset"))?;
    Ok(Proof { excerpt: same.excerpt, rise: Some(rise) })
}

/// Never empty. If the quote holds the value, only those places.
fn sightings(claim: &Quote, source: Source) -> Result<Vec<Sighting>, Doubt> {
    let Source { evidence, text, .. } = source;
    require_success(source)?;
    let quote = claim.quote.trim();
    if quote.is_empty() {
        return Err("the quote is empty; copy the line that shows the value".to_owned().into());
    }
    let quotes: Vec<_> = text.match_indices(quote).map(|(at, _)| at..at + quote.len()).collect();
    if quotes.is_empty() {
        let why = format!(
            "the quote is not in {evidence}; copy it exactly, spaces included, or cite a row of collect by its id"
        );
        return Err(Doubt { why, nearest: nearest_line(quote, text) });
    }
    let search = Search { subject: term("subject", &claim.subject)?, value: term("value", &claim.value)?, quotes };
    let documents = json::Documents::of(text);
    let mut found = documents.sightings(&search);
    found.extend(text::sightings(&documents.rest(), &search));
    if found.iter().any(|sighting| sighting.value_quoted) {
        found.retain(|sighting| sighting.value_quoted);
    }
    if !found.is_empty() {
        return Ok(found);
    }
    let (subject, value) = (shorten(&claim.subject, 60), shorten(&claim.value, 60));
    let missing = [(&search.subject, "subject", &subject), (&search.value, "value", &value)];
    Err(Doubt::from(match missing.into_iter().find(|(term, ..)| !term.is_in(text)) {
        Some((_, part, word)) => {
            format!("the {part} {word:?} is not a whole word of {evidence}; write it as the device did")
        }
        None => format!(
            "{evidence} does not say {value:?} of {subject:?} where the quote stands; \
             both must be in one row, stanza or JSON object, and a chain needs a finding for each link"
        ),
    }))
}

/// A value with no word in it, as the `* * *` of a hop that did not answer, counts on the quoted line of its subject.
fn line_of_marks<'a>(claim: &Quote, text: &'a str) -> Option<&'a str> {
    let marks = Vec::from_iter(claim.value.split_whitespace());
    let subject = Term::new(&claim.subject).filter(|_| !marks.is_empty() && Term::new(&claim.value).is_none())?;
    let quote = claim.quote.trim();
    text.lines().find(|line| {
        let has_marks = Vec::from_iter(line.split_whitespace()).windows(marks.len()).any(|words| words == marks);
        !quote.is_empty() && line.contains(quote) && has_marks && subject.is_in(line)
    })
}

fn require_success(source: Source) -> Result<(), Doubt> {
    if source.outcome.succeeded() {
        return Ok(());
    }
    let Source { evidence, device, outcome, .. } = source;
    Err(format!("{evidence} on {device} ended as {outcome}, and a failed check says nothing about the network").into())
}

fn term(part: &str, text: &str) -> Result<Term, Doubt> {
    Term::new(text).ok_or_else(|| format!("the {part} holds no word or number").into())
}

fn nearest_line(quote: &str, text: &str) -> Option<String> {
    let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let wanted = squeeze(quote.lines().next()?);
    let first_word = wanted.split(' ').next()?;
    let lines: Vec<&str> =
        text.lines().filter(|line| line.len() < 300 && line.contains(first_word)).take(200).collect();
    let respaced = lines.iter().copied().find(|line| squeeze(line).contains(&wanted));
    respaced.or_else(|| nearest(quote, lines.iter().map(|line| line.trim()))).map(|line| line.trim().to_owned())
}
