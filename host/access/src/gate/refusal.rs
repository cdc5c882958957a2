//! Why a command was refused, and what to ask for instead.

use std::fmt;

use super::grammar::{Miss, MissKind};
use super::rules::{Rule, RuleKind};

const OFFERS: usize = 3;
const LONGEST_OFFER: usize = 160;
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
            (MissKind::Expected(slots), Some(word)) if slots.iter().any(|slot| slot.starts_with('<')) => {
                let arguments = slots.iter().filter(|slot| slot.starts_with('<')).cloned();
                format!(
                    "after `{so_far}` comes {}, not `{word}`",
                    either(&arguments.chain(["an option".into()]).collect::<Vec<_>>())
                )
            }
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
    let subjects = &request[usize::from(request.len() > 1)..];
    let best_for = |keyword: &&str| subjects.iter().map(|word| strsim::jaro_winkler(word, keyword)).fold(0.0, f64::max);
    let likeness = |rule: &Rule| {
        let words: Vec<&str> = rule.pattern.split(|c| " ()[]|'".contains(c)).filter(|word| !word.is_empty()).collect();
        if let (RuleKind::Family, [verb, keywords @ ..]) = (rule.kind, words.as_slice()) {
            return (if request.first().is_some_and(|first| first == verb) { 0.1 } else { 0.0 })
                + 0.9 * keywords.iter().map(best_for).sum::<f64>() / keywords.len().max(1) as f64;
        }
        // A shape has too many optional words to be averaged, so it counts by how much of the request it knows.
        let begun = rule.beginnings.iter().any(|words| words.first().and_then(Option::as_ref) == request.first());
        let known = subjects.iter().filter(|word| words.contains(&word.as_str())).count();
        if begun { 0.6 + 0.4 * known.min(2) as f64 / 2.0 } else { 0.0 }
    };
    let mut scored: Vec<_> = rules.map(|rule| (likeness(rule), rule)).filter(|(score, _)| *score >= least).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let written = |rule: &Rule| if rule.pattern.len() <= LONGEST_OFFER { &rule.pattern } else { &rule.text }.clone();
    scored.into_iter().take(OFFERS).map(|(_, rule)| written(rule)).collect()
}

fn either(options: &[String]) -> String {
    match options.get(..LONGEST_LIST).unwrap_or(options) {
        [most @ .., last] if !most.is_empty() => format!("{} or {last}", most.join(", ")),
        one => one.concat(),
    }
}
