//! Which place sends and which receives, by grammar.

use std::ops::Range;

use linesman_core::symptom::Place;

use super::tokens::{Kind, Token, beside, says};
use super::vocabulary::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Source,
    Destination,
    OnTheWay,
}

/// A place in a sentence, or a name that stands where one would.
#[derive(Debug, Clone)]
pub struct Mention {
    pub place: Option<Place>,
    pub span: Range<usize>,
    pub role: Option<Role>,
    /// Whether a preposition or a verb before it gave the role. A sentence's subject yields to those.
    pub is_governed: bool,
}

pub fn mentions_in(tokens: &[Token]) -> Vec<Mention> {
    let mut mentions: Vec<Mention> = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        if token.place().is_none() && !stands_for_an_end(tokens, at) {
            continue;
        }
        let mut mention = Mention { place: token.place().cloned(), span: at..at + 1, role: None, is_governed: false };
        let last = mentions.last_mut();
        let gap = last.as_ref().map_or(&tokens[..0], |last| &tokens[last.span.end..at]);
        let is_listed = says(gap, "and or nor") && gap.iter().all(|token| token.is("and or nor") || is_filler(token));
        match last {
            Some(last) if let Some(place) = restated(last, &mention, gap) => {
                (last.place, last.span.end) = (Some(place), at + 1);
                continue;
            }
            Some(last)
                if is_listed
                    && last.role == Some(Role::Source)
                    && governor(tokens, last.span.start).is_some_and(|at| tokens[at].is("between")) =>
            {
                (mention.role, mention.is_governed) = (Some(Role::Destination), true);
            }
            Some(last) if is_listed && last.is_governed => (mention.role, mention.is_governed) = (last.role, true),
            // In "10.1.0.5 on r1", the router says where the end is.
            Some(last) if is_located(gap) && says(gap, "on at in") && matches!(last.place, Some(Place::Address(_))) => {
                (mention.role, mention.is_governed) = (Some(Role::OnTheWay), true);
            }
            _ => {
                mention.role = governed_role(tokens, at);
                mention.is_governed = mention.role.is_some();
            }
        }
        mentions.push(mention);
    }
    for mention in mentions.iter_mut().filter(|mention| mention.role.is_none()) {
        mention.role = role_as_subject(tokens, &mention.span);
    }
    mentions
}

/// Such as "fileserver" in "cannot reach fileserver", but not "billing" in "cannot reach the billing server h2".
fn stands_for_an_end(tokens: &[Token], at: usize) -> bool {
    let mut phrase = tokens[at + 1..].iter().take_while(|token| is_filler(token) || token.place().is_some());
    let is_name = match tokens[at].kind {
        Kind::Stray => tokens[at].word.contains(|c: char| !c.is_numeric()),
        Kind::Unknown => governed_role(tokens, at).is_some() && !beside(tokens, at, -1, "for by"),
        _ => false,
    };
    is_name && !tokens[at].is_placed && !phrase.any(|token| token.place().is_some())
}

/// What may stand between a preposition or a verb and its place.
fn is_filler(token: &Token) -> bool {
    let is_noun = (token.is(THINGS) && !token.is("access"))
        || token.is(PEOPLE)
        || token.is("peer neighbor neighbour prefix vlan vrf");
    is_noun
        || token.is(DETERMINERS)
        || token.is("on at in of ( )")
        || !matches!(token.kind, Kind::Word | Kind::Place(_) | Kind::Stray)
}

fn is_located(gap: &[Token]) -> bool {
    gap.len() < 5 && gap.iter().all(|token| is_filler(token) && !matches!(token.kind, Kind::Port(..)))
}

/// One place for "h1 at site A", "h1 (10.1.0.5)" and "r3's subnet 10.3.0.0/24".
fn restated(first: &Mention, second: &Mention, gap: &[Token]) -> Option<Place> {
    let is_apposed = says(gap, "( at ip address");
    match (first.place.as_ref()?, second.place.as_ref()?) {
        _ if !is_located(gap) => None,
        (Place::Node(node), Place::Address(address)) | (Place::Address(address), Place::Node(node)) if is_apposed => {
            Some(Place::NodeAt(node.clone(), *address))
        }
        (Place::Site(_), Place::Site(_)) => None,
        (narrow, Place::Site(_)) if !gap.is_empty() => Some(narrow.clone()),
        (Place::Site(_), narrow) => Some(narrow.clone()),
        (Place::Node(_), narrow @ Place::Prefix(_)) if says(gap, "subnet lan network (") => Some(narrow.clone()),
        (narrow @ Place::Address(_), Place::Prefix(_)) if says(gap, "in on") => Some(narrow.clone()),
        _ => None,
    }
}

fn governor(tokens: &[Token], at: usize) -> Option<usize> {
    tokens[..at].iter().rposition(|token| !is_filler(token))
}

fn governed_role(tokens: &[Token], at: usize) -> Option<Role> {
    let label = tokens[..at].iter().rev().find(|token| !token.is("ip address host is"));
    match label {
        Some(label) if label.is("source src") => return Some(Role::Source),
        Some(label) if label.is("destination dst dest") => return Some(Role::Destination),
        _ => {}
    }
    let by = governor(tokens, at)?;
    let (word, after) = (&tokens[by], |list| beside(tokens, by, -1, list));
    let is_where = says(&tokens[by + 1..at], "on at in") && tokens[by + 1].is("on at in");
    let is_verb = beside(tokens, by, -2, "not can to");
    let is_stopped = |token: &Token| token.is("drop block filter discard deny denied lost die stop");
    Some(match () {
        () if word.is(ON_THE_WAY) || (is_where && is_stopped(word)) => Role::OnTheWay,
        () if word.is("between") && says(&tokens[..by], "from") && says(&tokens[..by], "to") => Role::OnTheWay,
        () if word.is("by") && by > 0 && is_stopped(&tokens[by - 1]) => Role::OnTheWay,
        () if word.is("from") && after("answer reply") && is_verb => Role::Source,
        () if word.is("from") && after("answer reply response back hear") => Role::Destination,
        () if word.is("from") && after("download fetch pull") && is_verb => Role::Destination,
        () if word.is("from") && after("nothing") && beside(tokens, by, -2, "hear get") => Role::Destination,
        () if word.is("to") && (after(RECEIVING) || after("open closed")) => Role::Source,
        () if word.is("for") && after(ROUTES) => Role::Destination,
        () if word.is("by") && after("refuse reject") => Role::Destination,
        () if word.is("from for by between") => Role::Source,
        () if word.is("to toward into onto") => Role::Destination,
        () if word.is("with") && (after(REACHING) || after("connection")) => Role::Destination,
        () if is_where => return None,
        () if word.is("answer refuse reject accept serve") => Role::Source,
        () if word.is(REACHING) || word.is(SEEKING) => Role::Destination,
        () => return None,
    })
}

/// Such as "printer" in "can h1 reach the printer", but not in "the printer at 10.1.0.5".
pub fn unnamed_boxes(tokens: &[Token]) -> impl Iterator<Item = &Token> {
    let phrases = tokens.split(|token| !is_filler(token) && token.place().is_none());
    let unnamed = phrases.filter(|phrase| phrase.iter().all(|token| matches!(token.kind, Kind::Word | Kind::Port(..))));
    unnamed.filter_map(|phrase| {
        let definite = phrase.iter().position(|token| token.is("the its my our their"))?;
        phrase[definite..].iter().rfind(|token| token.is(BOXES) && !token.word.ends_with('s'))
    })
}

/// What a flow with two ends still leaves out: "h1 cannot reach h2 nor the printer", and a share, whose port is not known.
pub fn further_things(tokens: &[Token]) -> impl Iterator<Item = &Token> {
    let has_port = tokens.iter().any(|token| matches!(token.kind, Kind::Port(..)));
    let listed =
        tokens.windows(2).enumerate().filter(|(_, pair)| pair[0].place().is_some() && pair[1].is("and or nor"));
    let boxes = listed.flat_map(|(at, _)| {
        let rest = &tokens[at + 2..];
        unnamed_boxes(
            &rest[..rest.iter().position(|token| !is_filler(token) && token.place().is_none()).unwrap_or(rest.len())],
        )
    });
    boxes.chain(tokens.iter().filter(move |token| token.is("share") && !has_port))
}

/// What is said of a device that may be either end, or neither.
const OF_A_BYSTANDER: &str = "down up offline dead block drop filter discard forward allow permit reboot";

fn role_as_subject(tokens: &[Token], span: &Range<usize>) -> Option<Role> {
    let phrase_start = governor(tokens, span.start).map_or(0, |at| at + 1);
    let is_port = |token: &Token| matches!(token.kind, Kind::Port(..));
    let (before, after) = (&tokens[phrase_start..span.start], &tokens[span.end..]);
    let offers = (before.iter().any(is_port) || says(before, "service listener")) && says(before, "on at")
        || (after.first().is_some_and(|token| token.is("port")) && after.get(1).is_some_and(is_port));
    let mut predicate = after.iter().take_while(|token| !token.is(JOINTS));
    let verb = predicate.find(|token| {
        [RECEIVING, REACHING, SEEKING, OF_A_BYSTANDER, "get no to"].iter().any(|list| token.is(list)) || is_port(token)
    });
    match verb {
        _ if offers => Some(Role::Destination),
        Some(verb) if verb.is("see get") && says(after, "packet traffic request syn") && !says(after, "loss to") => {
            Some(Role::Destination)
        }

        Some(verb) if verb.is(RECEIVING) => Some(Role::Destination),
        Some(verb) if verb.is(OF_A_BYSTANDER) => None,
        Some(_) => Some(Role::Source),
        // "... but h3 can" and "... but h3 cannot" leave their verb out.
        None if after.first().is_some_and(|token| token.is("can could")) => Some(Role::Source),
        None => None,
    }
}

/// The mentions that are the source and the destination, in that order.
pub fn ends_among(mentions: &[Mention]) -> [Option<&Mention>; 2] {
    let mut ends: [Option<&Mention>; 2] = [None, None];
    let is_end = |ends: &[Option<&Mention>; 2], mention: &Mention| {
        ends.iter().flatten().any(|end| end.span == mention.span || (end.place.is_some() && end.place == mention.place))
    };
    for is_governed in [true, false] {
        for (slot, role) in [Role::Source, Role::Destination].into_iter().enumerate() {
            let fitting = mentions
                .iter()
                .filter(|it| it.role == Some(role) && it.is_governed == is_governed && !is_end(&ends, it));
            ends[slot] = ends[slot].or(fitting.min_by_key(|mention| mention.place.is_none()));
        }
    }
    for mention in mentions.iter().filter(|mention| !mention.is_governed && mention.place.is_some()) {
        // A place that is alone is where traffic goes to, and of two the first sends.
        let order = if mentions.len() == 1 { [1, 0] } else { [0, 1] };
        if let Some(slot) = order.into_iter().find(|slot| ends[*slot].is_none()).filter(|_| !is_end(&ends, mention)) {
            ends[slot] = Some(mention);
        }
    }
    ends
}
