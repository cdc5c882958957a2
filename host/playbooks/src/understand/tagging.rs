//! Tells which tokens are places, interfaces, ports, sizes, VLANs and VRFs, by their shape and their neighbours.

use linesman_core::symptom::{Place, Protocol};

use super::names::{Names, addressed};
use super::tokens::{Kind, Token, beside, says};
use super::vocabulary::*;

pub fn tag(tokens: &mut Vec<Token>, names: &Names) {
    let mut at = 0;
    while at < tokens.len() {
        if let Some((length, kind)) = name_at(tokens, at, names) {
            let text = Vec::from_iter(tokens.drain(at..at + length).map(|token| token.text));
            let mut token = Token::new(&text.join(if kind == Kind::Interface { "" } else { " " }));
            token.kind = kind;
            tokens.insert(at, token);
        }
        at += 1;
    }
    for at in 0..tokens.len() {
        if tokens[at].place().is_some() || tokens[at].kind == Kind::Vrf {
            continue;
        } else if let Ok(number) = tokens[at].word.parse() {
            tokens[at].kind = number_at(tokens, at, number);
        } else if is_interface(tokens, at, names) {
            tokens[at].kind = Kind::Interface;
        } else if is_time_or_reference(tokens, at) {
            tokens[at].kind = Kind::Word;
        }
    }
    // With two ends, "DNS" is traffic between them. Otherwise it is a service that something lacks.
    let has_two_ends =
        tokens.iter().filter(|token| token.place().is_some() && !names.is_dns_name(&token.text)).count() > 1;
    let has_number = tokens.iter().any(|token| matches!(token.kind, Kind::Port(..)));
    for at in 0..tokens.len() {
        let Some((protocol, port)) = service_named(&tokens[at].word) else { continue };
        // In "telnet to h2 on 8080" and "HTTPS on 8443", the number has the last word.
        let mut clause = tokens[at..].iter().take_while(|token| !token.is(JOINTS));
        // "It is not a DNS thing" rules a service out.
        let is_denied = beside(tokens, at, -1, "a") && beside(tokens, at, -2, "not");
        let is_renumbered =
            has_number && !beside(tokens, at, 1, "and or") && clause.any(|token| matches!(token.kind, Kind::Port(..)));
        if tokens[at].kind == Kind::Word
            && (protocol == Protocol::Tcp || (has_two_ends && !is_denied))
            && !is_renumbered
        {
            tokens[at].kind = Kind::Port(Some(protocol), port);
        }
    }
}

/// A name that begins here, and how many tokens it has.
fn name_at(tokens: &[Token], at: usize, names: &Names) -> Option<(usize, Kind)> {
    let (token, near) = (&tokens[at], |distance, list| beside(tokens, at, distance, list));
    if let Some(place) = addressed(&token.text) {
        return Some((1, Kind::Place(place)));
    }
    if !token.text.contains(char::is_alphanumeric) {
        return None;
    }
    let is_plain = token.kind == Kind::Word;
    let is_label = !is_plain || token.is("customer guest management default internal core main backup office");
    let follows_vrf =
        near(-1, "vrf vpn tenant routing-instance") && !(is_plain && near(-1, "vpn tenant") && token.is(PEOPLE));
    let precedes_vrf = near(1, "vrf vpn tenant") && near(-1, "the in") && !token.is("customer");
    if is_label && (follows_vrf || precedes_vrf) && (near(-1, "vrf") || names.node(&token.text).is_none()) {
        return Some((1, Kind::Vrf));
    }
    if token.is("default") && near(1, "route") {
        let everything = if says(tokens, "ipv6 v6") { "::/0" } else { "0.0.0.0/0" };
        return Some((1, Kind::Place(addressed(everything)?)));
    }
    let next = tokens.get(at + 1);
    let is_numbered =
        next.is_some_and(|next| next.word.starts_with(char::is_numeric) && addressed(&next.word).is_none());
    if is_numbered && token.word.len() > 1 && token.is_spelt(INTERFACE_STEMS) && !token.is("port lan wan") {
        return Some((2, Kind::Interface));
    }
    let after_site = near(-1, "site") || (near(-1, "and") && at > 2 && tokens[at - 3].word == "sites");
    let site = (1..=4).rev().find_map(|length| {
        let words = tokens.get(at..at + length)?;
        let is_whole =
            words.iter().all(|word| word.text.contains(char::is_alphanumeric)) && (length == 1 || token.word != "site");
        let site = names.site(&String::from_iter(words.iter().map(|word| word.text.as_str())));
        Some((length, Kind::Place(site.filter(|_| is_whole && token.word != "sites")?)))
    });
    // A site called "A" is not the article, and a number is a site only when it is called one.
    let acts = next.is_none_or(|next| {
        next.is(AUXILIARIES) || next.is(JOINTS) || next.is("to and from reach lost loses gets sees")
    });
    let is_capital = token.text != token.word && at > 0 && !near(-1, JOINTS);
    let is_grammar = token.is(AUXILIARIES) || token.is("a i the to in on at it no of from and");
    let is_name =
        !token.word.chars().all(char::is_numeric) && (!is_grammar || is_capital || (token.word == "a" && acts));
    // In "the server h2", a node that is called "server" is not meant.
    let describes = is_plain
        && next.is_some_and(|next| names.node(&next.text).is_some() || (next.is(THINGS) && next.word.ends_with('s')));
    match (names.node(&token.text), site) {
        (_, Some(site)) if after_site => Some(site),
        (Some(node), _) if is_name && !describes => Some((1, Kind::Place(node))),
        (_, Some(site)) if site.0 > 1 || (is_name && !describes) => Some(site),
        _ if names.is_dns_name(&token.text) => Some((1, Kind::Place(Place::Name(token.word.clone())))),
        _ if after_site && (!is_plain || token.word.len() == 1) => Some((1, Kind::Stray)),
        _ if !is_plain && names.resembles_a_node(&token.text) => Some((1, Kind::Stray)),
        _ => None,
    }
}

fn number_at(tokens: &[Token], at: usize, number: u32) -> Kind {
    let near = |distance, list| beside(tokens, at, distance, list);
    let listed_after = tokens[..at].iter().rev().find(|token| !token.is(", and or but not on to"));
    let listed_after = listed_after.map(|token| &token.kind);
    let short = u16::try_from(number).ok().filter(|number| *number > 0);
    let protocol = [("udp", Protocol::Udp), ("tcp", Protocol::Tcp)]
        .into_iter()
        .find(|(word, _)| near(-1, word) || near(1, word) || (near(-1, "port") && near(-2, word)));
    let is_called_port = near(-1, "port") || protocol.is_some();
    let is_common_port = [22, 25, 53, 80, 443, 445, 3306, 3389, 5432, 8080, 8443].contains(&number);
    let is_fraction = near(1, "in") && tokens.get(at + 2).is_some_and(|whole| whole.word.parse::<u32>().is_ok());
    let follows_end = matches!(listed_after, Some(Kind::Place(_) | Kind::Port(..))) && !near(-1, ",");
    if near(-1, "vlan") || (matches!(listed_after, Some(Kind::Vlan(_))) && !near(1, SPANS)) {
        short.filter(|vlan| *vlan < 4095).map_or(Kind::Stray, Kind::Vlan)
    } else if near(1, "byte b") || near(-1, "size mtu") || (near(-1, "of") && near(-2, "size mtu")) {
        if (20..=65535).contains(&number) { Kind::Size(number) } else { Kind::Stray }
    } else if !is_called_port
        && (near(1, SPANS)
            || near(1, PEOPLE)
            || near(1, "ping packet attempt request connection kb mb gb of out")
            || is_fraction)
    {
        Kind::Word
    } else if near(1, "percent") {
        if says(tokens, PARTIAL) || says(tokens, DOWN) { Kind::Word } else { Kind::Stray }
    } else if is_time_or_reference(tokens, at)
        || (near(-1, "of") && at > 1 && tokens[at - 2].kind == Kind::Word && !near(-2, THINGS))
    {
        Kind::Word
    } else if is_called_port || ((near(-1, "on") || follows_end || is_common_port) && !near(-1, "as vni area site")) {
        short.map_or(Kind::Stray, |port| Kind::Port(protocol.map(|(_, protocol)| protocol), port))
    } else {
        Kind::Stray
    }
}

/// Such as `10:30` and `ticket 4711`, which say nothing about what is to be examined.
fn is_time_or_reference(tokens: &[Token], at: usize) -> bool {
    let word = &tokens[at].word;
    let is_clock = word.trim_end_matches(['a', 'p', 'm']).split_once(':').is_some_and(|(hour, minute)| {
        hour.parse::<u8>().is_ok_and(|hour| hour < 24)
            && minute.split(':').all(|part| part.len() == 2 && part.parse::<u8>().is_ok())
    });
    let is_cited = beside(tokens, at, -1, "ticket incident case ref")
        || (at == 0 && beside(tokens, at, 1, ":") && word.starts_with("inc"));
    is_clock || (is_cited && word.contains(char::is_numeric))
}

fn is_interface(tokens: &[Token], at: usize, names: &Names) -> bool {
    let (token, near) = (&tokens[at], |distance, list| beside(tokens, at, distance, list));
    let is_node = |distance| {
        at.checked_add_signed(distance).and_then(|at| tokens.get(at)?.place().and_then(Place::node)).is_some()
    };
    let is_by_node = is_node(-1) || (near(1, "on of") && is_node(2));
    let stem = token.word.split(char::is_numeric).next().unwrap_or_default().trim_end_matches('-');
    let is_numbered = !stem.is_empty() && token.word.contains(char::is_numeric);
    let is_usual = INTERFACE_STEMS.split(' ').any(|usual| usual == stem);
    match token.kind {
        Kind::Unknown | Kind::Stray if near(-1, "interface port intf") && !token.word.ends_with("ing") => true,
        Kind::Word => near(-1, "interface") && token.is("inside outside uplink wan lan management"),
        Kind::Unknown => token.word == "lo",
        Kind::Stray if names.resembles_a_node(&token.text) => is_usual && is_numbered && is_node(-1),
        Kind::Stray if is_numbered && (is_usual || token.word.contains('/')) => true,
        Kind::Stray => is_by_node && !stem.contains('.') && !["", "as", "asn", "vni", "area", "v"].contains(&stem),
        _ => false,
    }
}
