//! What each clause says of its traffic, and from that the complaint, the time and the aspects.

use linesman_core::symptom::{Aspect, Complaint, Time};

use super::tokens::{Kind, Token, beside, says};
use super::vocabulary::*;

/// How far from an "and" its verbs are looked for.
const SPAN: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mood {
    Fails,
    Works,
    Asks,
    States,
}

/// A clause begins at punctuation, at a word such as "but", and at an "and" between two verbs.
pub fn clauses_of(tokens: &[Token]) -> Vec<&[Token]> {
    let has_verb = |part: &[Token]| [AUXILIARIES, WORKING, DOWN, "reaches pings"].iter().any(|list| says(part, list));
    let (mut clauses, mut start) = (Vec::new(), 0);
    for (at, token) in tokens.iter().enumerate().skip(1) {
        let joins_clauses = || {
            let (first, rest) =
                (&tokens[start.max(at.saturating_sub(SPAN))..at], &tokens[at..tokens.len().min(at + SPAN)]);
            let second = &rest[..rest.iter().position(|token| token.is(JOINTS)).unwrap_or(rest.len())];
            has_verb(first) && has_verb(second) && !says(first, "between") && mood_of(first) != Mood::Asks
        };
        if token.is(JOINTS) || (token.is("and when") && joins_clauses()) {
            clauses.push(&tokens[start..at]);
            start = at;
        }
    }
    clauses.push(&tokens[start..]);
    clauses
}

pub fn mood_of(clause: &[Token]) -> Mood {
    let is_trouble = |token: &Token| token.is(DOWN) || token.is(PARTIAL) || token.is(SLOW);
    // "No packet loss" and "without problems" deny trouble.
    let denies = |at: usize| clause[at].is("no without zero") && clause[at + 1..].iter().take(2).any(is_trouble);
    let is_denied = (0..clause.len()).any(denies);
    let is_negated = (0..clause.len()).any(|at| {
        (clause[at].is(NEGATIONS) || clause[at].is("no-longer"))
            && !denies(at)
            && !beside(clause, at, -1, "or")
            && !beside(clause, at, 1, "sure idea")
    });
    let opening = clause.iter().position(|token| !token.is(JOINTS) && !token.is(COURTESIES)).unwrap_or(0);
    let is_request = beside(clause, opening, 1, "you someone somebody");
    let is_inverted = beside(clause, opening, 0, AUXILIARIES) && !is_request && !beside(clause, 0, 0, "but and yet");
    let asks = is_inverted || beside(clause, opening, 0, CHECKING) || says(clause, "whether if check verify confirm");
    // What works only in part fails in part.
    let is_in_part = says(clause, "sometimes occasional some-of-the-time half-the-time half-of-the-time only-small")
        || (says(clause, "only") && says(clause, IN_PART));
    match () {
        () if says(clause, "why how-come") || beside(clause, 0, 0, "except") => Mood::Fails,
        () if says(clause, "make-sure ensure confirm verify") => Mood::Asks,
        () if is_negated => Mood::Fails,
        () if asks => Mood::Asks,
        () if (clause.iter().any(is_trouble) && !is_denied) || is_in_part => Mood::Fails,
        () if says(clause, "try attempt when want need") && !says(clause, WORKING) => Mood::States,
        () if is_denied || [WORKING, REACHING, RECEIVING, "can does open"].iter().any(|list| says(clause, list)) => {
            Mood::Works
        }
        () => Mood::States,
    }
}

/// `tokens` leave out what is said to work.
pub fn complaint_in(tokens: &[Token]) -> Complaint {
    let failing =
        clauses_of(tokens).into_iter().filter(|clause| mood_of(clause) == Mood::Fails).collect::<Vec<_>>().concat();
    let is_total = tokens.windows(2).any(|pair| pair[0].word == "100" && pair[1].is("percent"))
        || says(&failing, "total complete");
    let loses_packets = says(&failing, "lose lost") && says(&failing, "packet ping frame");
    let is_fraction = failing
        .windows(2)
        .any(|pair| pair[0].word.parse::<u32>().is_ok() && pair[0].kind == Kind::Word && pair[1].is("in of out"));
    let is_sized = failing.iter().any(|token| matches!(token.kind, Kind::Size(_)));
    match () {
        () if failing.is_empty() => Complaint::None,
        () if is_total && !says(&failing, SLOW) => Complaint::Down,
        () if says(&failing, PARTIAL) || loses_packets => Complaint::Partial,
        () if says(&failing, SLOW) => Complaint::Slow,
        () if says(&failing, IN_PART) || is_sized || is_fraction => Complaint::Partial,
        () => Complaint::Down,
    }
}

/// `tokens` leave out what is said to work.
pub fn time_in(tokens: &[Token]) -> Time {
    let is_periodic =
        |at: usize| tokens[at].is("every each") && (1..4).any(|distance| beside(tokens, at, distance, SPANS));
    let is_dated = |at: usize| {
        (tokens[at].is("could did") && beside(tokens, at, 1, "not"))
            || (tokens[at].kind == Kind::Word
                && tokens[at].word.starts_with(char::is_numeric)
                && beside(tokens, at, -1, "at around"))
    };
    // "Is dropped" is the present.
    let is_past = |at: usize| tokens[at].is(PAST) && !beside(tokens, at, -1, "is are being get getting");
    let any = |holds: &dyn Fn(usize) -> bool| (0..tokens.len()).any(holds);
    match () {
        () if says(tokens, RECURRING) || any(&is_periodic) => Time::Recurring,
        () if says(tokens, LASTING) => Time::Now,
        () if any(&is_past) || any(&is_dated) || aspects_in(tokens).contains(&Aspect::History) => Time::Past,
        () => Time::Now,
    }
}

pub fn aspects_in(tokens: &[Token]) -> Vec<Aspect> {
    let has = |holds: fn(&Kind) -> bool| tokens.iter().any(|token| holds(&token.kind));
    let is_cue = |at: usize, words: &str| {
        let token = &tokens[at];
        let is_label = (token.is("vlan") && has(|kind| matches!(kind, Kind::Vlan(_))))
            || (token.is("vrf vpn") && has(|kind| *kind == Kind::Vrf))
            || (token.is("ticket") && !tokens[0].is(ASKING) && !tokens[0].is(AUXILIARIES) && !tokens[0].is("any"))
            || (token.is("who") && at > 0 && tokens[at - 1].is(PEOPLE));
        token.is(words) && !is_label
    };
    let found = ASPECTS.iter().filter(|(_, words)| (0..tokens.len()).any(|at| is_cue(at, words)));
    let mut aspects = Vec::from_iter(found.map(|(aspect, _)| *aspect));
    aspects.extend(has(|kind| matches!(kind, Kind::Size(_))).then_some(Aspect::LargePackets));
    let asks_whether_it_crossed =
        tokens.first().is_some_and(|it| it.is("did has have when")) && says(tokens, "cross crossed");
    aspects.extend(asks_whether_it_crossed.then_some(Aspect::Traffic));
    // "Who is using the bandwidth?" is not about who changed something.
    if aspects.contains(&Aspect::Traffic) {
        aspects.retain(|aspect| *aspect != Aspect::Records);
    }
    // A fault that has lasted since yesterday needs no history.
    aspects.retain(|aspect| *aspect != Aspect::History || !says(tokens, LASTING));
    aspects.sort();
    aspects.dedup();
    aspects
}

/// Marks the unknown words that are no subject and no object: adverbs, words that describe people or a named place,
/// and remarks beside a clause that names something.
pub fn excuse_asides(tokens: &mut [Token]) {
    let places = tokens.iter().filter_map(Token::place).count();
    let mut excused = Vec::new();
    for clause in clauses_of(tokens) {
        let names_something = clause.iter().any(|token| !matches!(token.kind, Kind::Word | Kind::Unknown));
        let is_remark = places > 0
            && !names_something
            && mood_of(clause) == Mood::States
            && !says(clause, ASKING)
            && !says(clause, "also");
        excused.extend(clause.iter().enumerate().map(|(at, token)| {
            let rest = &clause[at + 1..];
            let head = rest.iter().find(|token| token.kind != Kind::Unknown && !token.is(THINGS) && !token.is("("));
            let describes = head.is_some_and(|head| head.is(PEOPLE) || head.is("say said report complain told call"))
                || (head.is_some_and(|head| head.place().is_some())
                    && (beside(clause, at, -1, DETERMINERS) || beside(clause, at, 1, THINGS)));
            let is_affiliation = beside(clause, at, -1, "in from") && beside(clause, at, -2, PEOPLE) && places > 1;
            let is_verb = places > 1
                && token.word.ends_with("ed")
                && !beside(clause, at, -1, AUXILIARIES)
                && mood_of(clause) == Mood::Fails;
            token.kind == Kind::Unknown
                && (is_remark || describes || is_affiliation || is_verb || token.word.ends_with("ly"))
        }));
    }
    tokens.iter_mut().zip(excused).for_each(|(token, is_excused)| token.is_placed = is_excused);
}
