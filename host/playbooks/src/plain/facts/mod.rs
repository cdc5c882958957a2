//! A question for facts, as a query of one table. Every word must find a place in the query, or there is none: a word that
//! is passed over would make the answer one to another question.

mod query;
mod tokens;
mod vocabulary;

use linesman_core::table::{self, CONFIGURATION, Selection};
use linesman_core::{Inventory, Operation};

use self::query::Query;
use self::tokens::{Kind, Token, tokens};
use self::vocabulary::{Cue, SETTINGS, Sense, TROUBLE, is_askable, singular};
use super::Plain;
use crate::scene::distinct;

const ASKING: &str = "which what whats where wheres who whos whose show sh list display print dump give tell find any anything \
    anyone anybody get pull fetch search grep top how hows count";
const YES_OR_NO: &str = "is are does do has have did";
const NOT_DIAGNOSED: &str = "facts filters sockets ntp vrfs health rates optics neighbors";
const MOST_WORDS: usize = 40;

/// Whether the question asks what a table holds, so that a verdict would not answer it. One about traffic between two ends
/// names routes and ports only in passing.
pub(crate) fn asks_what_is_there(question: &str, inventory: &Inventory, is_a_flow: bool) -> bool {
    let Some((tokens, is_yes_or_no)) = read(question, inventory) else { return false };
    let names = |table: &str| {
        let points = |sense: &Sense| sense.meaning(table).is_some_and(|it| it.weight > 6);
        tokens.iter().any(|token| matches!(token.kind, Kind::Phrase(senses) if points(&senses[0])))
    };
    let has = |cue| tokens.iter().any(|it| it.is(cue));
    let is_asked = is_yes_or_no || tokens.first().is_some_and(|it| it.is_one_of(ASKING) || it.word.starts_with("how "));
    let is_of_state = has(Cue::Not) || (is_yes_or_no && has(Cue::Up));
    match () {
        () if has(Cue::Down) => false,
        () if is_a_flow => names("neighbors"),
        () if NOT_DIAGNOSED.split(' ').any(names) => true,
        () => is_asked && !is_of_state && table::schemas().iter().any(|it| names(it.operation)),
    }
}

/// The tokens of a question that has the form of one for facts, and whether it asks for yes or no.
fn read(question: &str, inventory: &Inventory) -> Option<(Vec<Token>, bool)> {
    let words = question.split_whitespace().map(|word| word.to_lowercase().replace(|c: char| !c.is_alphanumeric(), ""));
    let words = Vec::from_iter(words.map(|word| singular(&word)));
    if words.len() > MOST_WORDS || words.iter().any(|word| TROUBLE.iter().any(|it| singular(it) == *word)) {
        return None;
    }
    let tokens = tokens(question, inventory);
    // "Can h1 connect to h2?" is about traffic, and not about a cable.
    if matches!(&tokens[..], [can, Token { kind: Kind::Devices(_) | Kind::Address(_), .. }, ..] if can.is_one_of("can could"))
    {
        return None;
    }
    // Nor does "Check TCP 22 from h1 to h2" ask for the rules that name them.
    let ends = tokens.iter().filter(|it| matches!(it.kind, Kind::Devices(_) | Kind::Address(_))).count();
    let says = |list: &str| words.iter().any(|word| list.split(' ').any(|it| it == word));
    if ends > 1 && says("from between") && says("tcp udp icmp port open") && !says(ASKING) {
        return None;
    }
    // Only flow records tell who sent traffic, and where it went.
    if (says("who whos") && says("bandwidth traffic")) || (ends > 1 && says("cross crossed")) {
        return None;
    }
    // "No link on r1 eth0" is a complaint, and so is an error message.
    if words.first().is_some_and(|first| first == "no") || question.to_lowercase().contains("no route to host") {
        return None;
    }
    let has = |list: &str, word: &String| list.split(' ').any(|it| singular(it) == *word);
    let asks_for_rows = words.iter().any(|word| has(ASKING, word));
    // "BFD all up?" leaves out its verb.
    let is_clipped = !asks_for_rows
        && tokens.iter().any(|it| it.is(Cue::Up))
        && (question.trim_end().ends_with('?') || tokens.iter().any(|it| it.is_one_of("all both")))
        && !tokens.iter().any(|it| it.is(Cue::Not) || it.is(Cue::Down) || it.is_one_of("that with"));
    let is_yes_or_no = is_clipped || words.first().is_some_and(|first| has(YES_OR_NO, first));
    let is_asked = is_yes_or_no || asks_for_rows;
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
    if !is_asked && tells && !(names_a_list && tokens.iter().any(|it| it.is_one_of("with that"))) {
        return None;
    }
    Some((tokens, is_yes_or_no))
}

pub(super) fn recognise(question: &str, inventory: &Inventory) -> Option<Plain> {
    let (tokens, is_yes_or_no) = read(question, inventory)?;
    let wants_all_shown = is_yes_or_no && !tokens.iter().any(|it| it.is_one_of("any anything anyone there"));
    let tables =
        distinct(table::schemas().iter().map(|schema| schema.operation)).into_iter().filter(|name| is_askable(name));
    let best =
        tables.filter_map(|table| Query::of(table, &tokens, wants_all_shown)).rev().max_by_key(|query| query.weight);
    let named = |(at, token): (usize, &Token)| match &token.kind {
        Kind::Devices(selector) if best.as_ref().is_none_or(|query| !query.is_far_end(at)) => Some(selector.clone()),
        _ => None,
    };
    // A node's name may be that of one of its rows, which alone it would pick.
    let rows = |selector: String| match Vec::from_iter(inventory.rows_of(&selector).map(|row| row.name.clone())) {
        rows if rows.is_empty() => vec![selector],
        rows => rows,
    };
    let devices = distinct(tokens.iter().enumerate().filter_map(named).flat_map(rows));
    let devices = if devices.is_empty() { vec!["*".to_owned()] } else { devices };
    let (operation, selection, otherwise) = match best.filter(|_| !tokens.iter().any(|it| it.is(Cue::Configuration))) {
        Some(query) if !is_about_a_service(&tokens) => query.finish(),
        _ => (Operation::new(CONFIGURATION), search(&tokens)?, Vec::new()),
    };
    Some(Plain::Collect { operation, devices, selection, otherwise })
}

/// Whether a management service is on is a matter of configuration, on platforms that list no sockets too.
fn is_about_a_service(tokens: &[Token]) -> bool {
    let phrases = Vec::from_iter(tokens.iter().filter(|it| matches!(it.kind, Kind::Phrase(_))));
    let is_setting = |token: &&Token| SETTINGS.has(&token.word);
    tokens.iter().any(|it| is_setting(&it))
        && (phrases.iter().all(is_setting) || tokens.iter().any(|it| it.word.starts_with("redistribut")))
}

/// A search of the configurations, for quoted text or for the one run of words that is left.
fn search(tokens: &[Token]) -> Option<Selection> {
    let is_named = tokens.iter().any(|it| it.is(Cue::Configuration));
    let is_frame = |it: &Token| {
        matches!(it.kind, Kind::Devices(_) | Kind::Cue(Cue::Filler | Cue::Configuration | Cue::Enabled | Cue::Who))
            || it.is_one_of("use using send sending sent")
    };
    let runs = Vec::from_iter(tokens.split(is_frame).filter(|run| !run.is_empty()));
    if runs.is_empty() && is_named && tokens.iter().any(|it| matches!(it.kind, Kind::Devices(_))) {
        return Some(Selection::default());
    }
    let [run] = runs[..] else { return None };
    let is_about_a_feature = (tokens.iter().any(|it| it.is(Cue::Enabled)) || is_about_a_service(tokens))
        && (run.len() == 1
            || (run.len() == 2 && run.iter().all(|it| !matches!(it.kind, Kind::Unknown) || SETTINGS.has(&it.word))));
    let is_text = run.iter().all(|it| !matches!(it.kind, Kind::Cue(_)));
    let text = Vec::from_iter(run.iter().map(|it| it.text.as_str())).join(" ");
    let is_of_a_section = tokens
        .iter()
        .any(|it| it.is(Cue::Configuration) && (it.is_one_of("section stanza") || it.word.ends_with(" run")));
    // Words that are not quoted may stand in the line in any order, and a plural may be the asker's.
    let conditions = match run {
        [Token { kind: Kind::Quoted, .. }] => vec![format!("line~{text}")],
        _ => run
            .iter()
            .map(|it| match it.word.as_str() {
                "syslog" | "logging" => "line~syslog or line~logging".to_owned(),
                word if word.starts_with("redistribut") => "line~redistribute".to_owned(),
                word if is_of_a_section => format!("line~{word} or under~{word}"),
                word => format!("line~{word}"),
            })
            .collect(),
    };
    let is_search = is_named || is_about_a_feature || matches!(run[0].kind, Kind::Quoted);
    (is_search && is_text && !text.is_empty()).then(|| Selection { conditions, ..Selection::default() })
}

#[cfg(test)]
mod tests {
    use linesman_core::Device;

    use super::*;

    fn query(question: &str) -> Option<String> {
        let devices = ["r1", "r2", "h1"].map(|name| Device { name: name.to_owned(), ..Device::default() });
        let Plain::Collect { operation, devices, selection, .. } =
            recognise(question, &Inventory::new(devices.into(), Vec::new()))?
        else {
            return None;
        };
        Some(format!("{operation} {} {}", devices.join(","), selection.options().join(" ")).trim().to_owned())
    }

    #[test]
    fn a_question_for_facts_is_a_query() {
        for (question, expected) in [
            ("which bgp sessions are down", "bgp * --where state!=established"),
            ("are all BGP sessions up?", "bgp *"),
            ("what version is everything on", "facts *"),
            ("who has 192.0.2.9", "addresses * --where address=192.0.2.9"),
            ("whats plugged into r1 swp1", "neighbors r1 --where interface=swp1"),
            ("which port on r1 goes to r2", "neighbors r1 --where remote_name~r2"),
            ("which ports have errors", "counters * --where errors>0"),
            ("any links over 80%", "rates * --where percent>80"),
            ("is NTP in sync", "ntp *"),
            ("bfd all up?", "bfd *"),
            ("show the bgp section of r1's config", "configuration r1 --where line~bgp or under~bgp"),
            ("ospf-learned routes on r2", "routes r2 --where protocol=ospf"),
            ("route count per router", "routes * --count device"),
            ("where are we sending syslog", "configuration * --where line~syslog or line~logging"),
            ("Is h1 listening on 443?", "sockets h1 --where state~listen or state~unconn --where port=443"),
            ("is telnet enabled anywhere", "configuration * --where line~telnet"),
            ("which interfaces aren't at 1500 mtu", "interfaces * --where mtu!=1500"),
            ("how many routes does r2 have in vrf blue", "routes vrf=blue r2 --count device"),
            (
                "r1's next hop for 192.0.2.9",
                "routes address=192.0.2.9 r1 --where prefix contains 192.0.2.9 --sort -prefix",
            ),
        ] {
            assert_eq!(query(question).as_deref(), Some(expected), "{question}");
        }
    }

    #[test]
    fn a_symptom_or_a_word_with_no_place_makes_no_query() {
        for question in [
            "BGP is down on r1",
            "why are the bgp sessions down",
            "errors on r1 swp1",
            "which bgp sessions use a password",
            "show the routes of r9",
            "what is the route to h1",
            "can h1 connect to r2",
            "which switchport is h1 learned on",
            "which routers do not have ntp in the config",
            "what was the cpu last night",
        ] {
            assert_eq!(query(question), None, "{question}");
        }
    }
}
