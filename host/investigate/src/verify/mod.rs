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

use linesman_core::text::{nearest, shorten};
use linesman_core::token::Term;
use linesman_core::{EvidenceId, Outcome, Quote};

pub(crate) use absence::{Extent, absent};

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
    let excerpt = sightings(claim, source)?.swap_remove(0).excerpt;
    Ok(Proof { excerpt, rise: None })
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
            "the quote is not in {evidence}; copy it exactly, spaces included, from the reply itself: for a row of collect, search_evidence shows its line"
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
