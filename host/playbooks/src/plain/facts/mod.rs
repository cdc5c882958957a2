//! A question for facts, as a query of one table. Every word must find a place in the query, or there is none: a word that
//! is passed over would make the answer one to another question.

mod query;
mod tokens;
mod vocabulary;

use linesman_core::table::{self, CONFIGURATION, Selection};
use linesman_core::{Inventory, Operation};

use self::query::Query;
use self::tokens::{Kind, Token, tokens};
use self::vocabulary::{Cue, TROUBLE, is_askable, singular};
use super::Plain;
use crate::scene::distinct;

const ASKING: &str = "which what whats where wheres who whos whose show sh list display print dump give tell find any anything \
    anyone anybody get pull fetch search grep top how hows count";
const YES_OR_NO: &str = "is are does do has have did";
const MOST_WORDS: usize = 40;

pub(super) fn recognise(question: &str, inventory: &Inventory) -> Option<Plain> {
    let words = question.split_whitespace().map(|word| word.to_lowercase().replace(|c: char| !c.is_alphanumeric(), ""));
    let words = Vec::from_iter(words.map(|word| singular(&word)));
    if words.len() > MOST_WORDS || words.iter().any(|word| TROUBLE.iter().any(|it| singular(it) == *word)) {
        return None;
    }
    let tokens = tokens(question, inventory);
    let has = |list: &str, word: &String| list.split(' ').any(|it| singular(it) == *word);
    let is_yes_or_no = words.first().is_some_and(|first| has(YES_OR_NO, first));
    let is_asked = is_yes_or_no || words.iter().any(|word| has(ASKING, word));
    // "BGP is down on r1" and "errors on swp1" report a symptom. "Down interfaces" and "r1 routes" ask for a list.
    let is_bad = |token: &Token| {
        token.is(Cue::Down)
            || token.is(Cue::Not)
            || token.is_one_of("error crc drop discard dropping flap flapped reset")
    };
    let last_noun = tokens.iter().rposition(|token| matches!(token.kind, Kind::Phrase(_)) && !is_bad(token));
    let names_a_list =
        tokens.iter().any(|it| matches!(it.kind, Kind::Phrase(_)) && it.text.ends_with('s') && !is_bad(it));
    let tells = tokens
        .iter()
        .enumerate()
        .any(|(at, it)| is_bad(it) && (Some(at) > last_noun || !names_a_list) || it.is_one_of("is are"));
    if !is_asked && tells && !(names_a_list && tokens.iter().any(|it| it.is_one_of("with"))) {
        return None;
    }
    let devices = distinct(
        tokens.iter().filter_map(|it| if let Kind::Devices(selector) = &it.kind { Some(selector) } else { None }),
    );
    // A node's name may be that of one of its rows, which alone it would pick.
    let rows = |selector: &String| match Vec::from_iter(inventory.rows_of(selector).map(|row| row.name.clone())) {
        rows if rows.is_empty() => vec![selector.clone()],
        rows => rows,
    };
    let devices = if devices.is_empty() { vec!["*".to_owned()] } else { devices.into_iter().flat_map(rows).collect() };
    let wants_all_shown = is_yes_or_no && !tokens.iter().any(|it| it.is_one_of("any anything anyone there"));
    let tables =
        distinct(table::schemas().iter().map(|schema| schema.operation)).into_iter().filter(|name| is_askable(name));
    let best =
        tables.filter_map(|table| Query::of(table, &tokens, wants_all_shown)).rev().max_by_key(|query| query.weight);
    let (operation, selection, otherwise) = match best.filter(|_| !tokens.iter().any(|it| it.is(Cue::Configuration))) {
        Some(query) if !is_about_a_service(&tokens) => query.finish(),
        _ => (Operation::new(CONFIGURATION), search(&tokens)?, Vec::new()),
    };
    Some(Plain::Collect { operation, devices, selection, otherwise })
}

/// Whether a management service is on is a matter of configuration, on platforms that list no sockets too.
fn is_about_a_service(tokens: &[Token]) -> bool {
    let phrases = Vec::from_iter(tokens.iter().filter(|it| matches!(it.kind, Kind::Phrase(_))));
    matches!(phrases[..], [only] if only.is_one_of("telnet ssh"))
}

/// A search of the configurations, for quoted text or for the one run of words that is left.
fn search(tokens: &[Token]) -> Option<Selection> {
    let is_named = tokens.iter().any(|it| it.is(Cue::Configuration));
    let is_frame = |it: &Token| {
        matches!(it.kind, Kind::Devices(_) | Kind::Cue(Cue::Filler | Cue::Configuration | Cue::Enabled | Cue::Who))
    };
    let runs = Vec::from_iter(tokens.split(is_frame).filter(|run| !run.is_empty()));
    let [run] = runs[..] else { return None };
    let is_about_a_feature =
        (tokens.iter().any(|it| it.is(Cue::Enabled)) || is_about_a_service(tokens)) && run.len() <= 2;
    let is_text = run.iter().all(|it| !matches!(it.kind, Kind::Cue(_)));
    let text = Vec::from_iter(run.iter().map(|it| it.text.as_str())).join(" ");
    // Words that are not quoted may stand in the line in any order, and a plural may be the asker's.
    let conditions = match run {
        [Token { kind: Kind::Quoted, .. }] => vec![format!("line~{text}")],
        _ => run.iter().map(|it| format!("line~{}", singular(&it.text.to_lowercase()))).collect(),
    };
    let is_search = is_named || is_about_a_feature || matches!(run[0].kind, Kind::Quoted);
    (is_search && is_text && !text.is_empty()).then(|| Selection { conditions, ..Selection::default() })
}
