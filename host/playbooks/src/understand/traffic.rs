//! The flow that a question is about, and the one that it says works.

use linesman_core::symptom::{Flow, Place, Protocol};

use super::clauses::{Mood, clauses_of, mood_of};
use super::ends::{Mention, Role, ends_among, mentions_in};
use super::tokens::{Kind, Token, says};
use super::vocabulary::*;

/// The tokens of the subject, and those of the clauses that are said to work where another fails.
pub fn apart_from_what_works(tokens: &[Token]) -> (Vec<Token>, Vec<Token>) {
    let clauses = clauses_of(tokens);
    let fails = clauses.iter().any(|clause| mood_of(clause) == Mood::Fails);
    let (working, rest): (Vec<_>, Vec<_>) =
        clauses.into_iter().partition(|clause| fails && mood_of(clause) == Mood::Works);
    (rest.concat(), working.concat())
}

/// Marks what it takes from the tokens as placed. Gives the flow, and whether each of its ends was spoken of at all.
fn flow_in(tokens: &mut [Token]) -> (Flow, [bool; 2]) {
    let mentions = mentions_in(tokens);
    let ends = ends_of_route(tokens, &mentions).unwrap_or_else(|| ends_among(&mentions));
    let [from, to] = ends.map(|end| end.and_then(|end| end.place.clone()));
    let is_route = says(tokens, ROUTES);
    for mention in &mentions {
        let is_end = mention.place.is_some() && (mention.place == from || mention.place == to);
        // A further source or destination is a further flow, which is not examined.
        let is_further = !is_end && !is_route && mention.role.is_some_and(|role| role != Role::OnTheWay);
        for token in tokens[mention.span.clone()].iter_mut().filter(|token| token.place().is_some()) {
            token.is_placed = is_end;
            if is_further {
                token.kind = Kind::Stray;
            }
        }
    }
    let said = [("udp", Protocol::Udp), ("tcp", Protocol::Tcp), ("ping icmp pingable unpingable", Protocol::Icmp)];
    let protocol = said.into_iter().find(|(words, _)| says(tokens, words)).map(|(_, protocol)| protocol);
    let mut flow = Flow { from, to, protocol, ipv6: says(tokens, "ipv6 v6"), ..Flow::default() };
    for token in tokens {
        match token.kind {
            Kind::Port(named, port) if flow.port.is_none_or(|taken| taken == port) => {
                let implied = flow.protocol.filter(|protocol| *protocol != Protocol::Icmp);
                (flow.protocol, flow.port, token.is_placed) =
                    (implied.or(named).or(Some(Protocol::Tcp)), Some(port), true);
            }
            Kind::Size(size) if flow.size.is_none() => (flow.size, token.is_placed) = (Some(size), true),
            _ => {}
        }
    }
    (flow, ends.map(|end| end.is_some()))
}

/// A route is wanted by the router that should have it, whichever way it is announced.
fn ends_of_route<'a>(tokens: &[Token], mentions: &'a [Mention]) -> Option<[Option<&'a Mention>; 2]> {
    let prefix = mentions.iter().find(|mention| matches!(mention.place, Some(Place::Prefix(_))));
    let prefix = prefix.filter(|_| says(tokens, ROUTES) || says(tokens, "missing") || says(tokens, SESSIONS))?;
    let mut others = mentions.iter().filter(|mention| mention.span != prefix.span && mention.place.is_some());
    let wanting = match says(tokens, "advertise announce originate redistribute send") {
        true => others.find(|mention| mention.role == Some(Role::Destination) && mention.is_governed),
        false => others.min_by_key(|mention| mention.is_governed),
    };
    Some([wanting, Some(prefix)])
}

/// Each flow takes from the other what it leaves unsaid, as in "A reaches B but not C".
pub fn flows_in(subject: &mut [Token], working: &mut [Token]) -> (Flow, Option<Flow>) {
    let (mut flow, spoken) = flow_in(subject);
    let (mut works, _) = flow_in(working);
    let says_what_works = works != Flow::default() && !says(working, SESSIONS);
    if !spoken[0] && works.from != flow.to {
        flow.from.clone_from(&works.from);
    }
    if !spoken[1] && works.to != flow.from && !says(subject, ANYWHERE) {
        flow.to.clone_from(&works.to);
    }
    // "A reaches B, but B cannot" and "but not the other way" speak of the way back.
    if says(subject, "vice-versa way direction") && spoken == [false; 2] {
        std::mem::swap(&mut flow.from, &mut flow.to);
    }
    works.from = works.from.or_else(|| flow.from.clone().filter(|from| Some(from) != works.to.as_ref()));
    works.to = works.to.or_else(|| flow.to.clone().filter(|to| Some(to) != works.from.as_ref()));
    if (&works.from, &works.to) != (&flow.from, &flow.to) {
        if flow.protocol.is_none() && !says(subject, REACHING) {
            (flow.protocol, flow.port) = (works.protocol, works.port);
        } else if works.protocol.is_none() && !says(working, REACHING) {
            (works.protocol, works.port) = (flow.protocol, flow.port);
        }
    }
    // In "A connects to B on 443, but it is slow" and "but large transfers hang", both clauses are about one flow.
    let lacks_verb = subject.iter().find(|token| !token.is(JOINTS)).is_some_and(|token| token.is("not"));
    if spoken == [false; 2] || lacks_verb {
        flow.ipv6 |= works.ipv6 && !says(subject, "ipv4 v4");
    }
    if spoken == [false; 2]
        && flow.protocol.is_none()
        && !says(subject, REACHING)
        && (works.port.is_some() || lacks_verb || says(subject, "it"))
    {
        (flow.protocol, flow.port) = (works.protocol, works.port);
    }
    let contrast = (says_what_works && works != flow).then_some(works);
    (flow, contrast)
}
