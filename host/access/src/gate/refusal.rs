//! Why a command was refused, and what to ask for instead.

use std::fmt;

use linesman_core::text::shorten;

use super::grammar::{Miss, MissKind};
use super::rules::{Rule, RuleKind};

const OFFERS: usize = 3;
const LONGEST_OFFER: usize = 400;
const LONGEST_LIST: usize = 12;

/// Nothing was sent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    pub reason: String,
    /// The allowed commands most like the request.
    pub nearest: Vec<String>,
}

impl Refusal {
    pub(super) fn because(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), nearest: Vec::new() }
    }

    /// Explains where `typed` left the rules. `offered` says which rules may be suggested.
    pub(super) fn of_miss(miss: &Miss, typed: &[&str], rules: &[Rule], offered: impl Fn(&Rule) -> bool) -> Self {
        let so_far = miss.understood.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ");
        let stuck_at = typed.get(miss.understood.len());
        let reason = match (&miss.kind, stuck_at) {
            (MissKind::Ambiguous(keywords), Some(word)) => format!("`{word}` could be short for {}", either(keywords)),
            (MissKind::NotPlain, Some(word)) => format!(
                "`{word}` is not a plain word: options, URLs, absolute paths and special characters are never sent"
            ),
            (MissKind::Expected(slots), Some(word)) if slots.is_empty() => {
                format!("nothing may follow `{so_far}`, but `{word}` does")
            }
            (MissKind::Expected(slots), _) if slots.len() <= LONGEST_LIST && !so_far.is_empty() => match stuck_at {
                Some(word) => format!("after `{so_far}` comes {}, not `{word}`", either(slots)),
                None => format!("after `{so_far}` comes {}", either(slots)),
            },
            (_, Some(word)) => format!("no allowed command begins with `{}`", format!("{so_far} {word}").trim_start()),
            (_, None) => format!("`{so_far}` is not a whole command"),
        };
        let request = [&so_far].into_iter().flat_map(|text| text.split_whitespace());
        let request: Vec<&str> = request.chain(typed.iter().skip(miss.understood.len()).copied()).collect();
        let candidates = miss.rules.iter().filter_map(|&rule| rules.get(rule)).filter(|rule| offered(rule));
        let on_track = !so_far.is_empty() && miss.rules.len() <= LONGEST_LIST;
        Self { reason, nearest: nearest(&request, candidates, if on_track { 0.6 } else { 0.75 }) }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)?;
        if !self.nearest.is_empty() {
            write!(f, ". Nearest allowed: `{}`", self.nearest.join("`, `"))?;
        }
        Ok(())
    }
}

impl std::error::Error for Refusal {}

/// The rules that share most with the request. Verbs count for little, so `clear arp` leads to `show arp`.
pub(super) fn nearest<'a>(request: &[&str], rules: impl Iterator<Item = &'a Rule>, least: f64) -> Vec<String> {
    let request: Vec<String> = request.iter().map(|word| word.to_ascii_lowercase()).collect();
    let best_for = |keyword: &&str| request.iter().map(|word| strsim::jaro_winkler(word, keyword)).fold(0.0, f64::max);
    let likeness = |rule: &Rule| {
        let words: Vec<&str> = rule.pattern.split(|c| " ()[]|'".contains(c)).filter(|word| !word.is_empty()).collect();
        if let (RuleKind::Family, [verb, keywords @ ..]) = (rule.kind, words.as_slice()) {
            return 0.1 * best_for(verb).floor()
                + 0.9 * keywords.iter().map(best_for).sum::<f64>() / keywords.len().max(1) as f64;
        }
        // A shape has too many optional words to be averaged, so it counts by how much of the request it knows.
        let begun = rule.beginnings.iter().any(|words| words.first().and_then(Option::as_ref) == request.first());
        let known = request.iter().filter(|word| words.contains(&word.as_str())).count();
        if begun { 0.6 + 0.4 * known as f64 / request.len().max(1) as f64 } else { 0.0 }
    };
    let mut scored: Vec<_> = rules.map(|rule| (likeness(rule), rule)).filter(|(score, _)| *score >= least).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(OFFERS).map(|(_, rule)| shorten(&rule.pattern, LONGEST_OFFER).into_owned()).collect()
}

fn either(options: &[String]) -> String {
    match options.get(..LONGEST_LIST).unwrap_or(options) {
        [most @ .., last] if !most.is_empty() => format!("{} or {last}", most.join(", ")),
        one => one.concat(),
    }
}
