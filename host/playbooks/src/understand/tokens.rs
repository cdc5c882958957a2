//! From text to tokens: words, phrases and punctuation, as yet without meaning.

use linesman_core::symptom::{Place, Protocol};

use super::names::{Names, addressed};
use super::vocabulary::{is_known, stems_of};

const MOST_TOKENS: usize = 300;
const REWRITTEN: &[(&str, &str)] = &[
    ("’", "'"),
    ("<->", " to "),
    ("<>", " to "),
    ("-->", " to "),
    ("->", " to "),
    ("=>", " to "),
    ("→", " to "),
    ("↔", " to "),
    (" > ", " to "),
    ("&", " and "),
    ("%", " percent "),
    ("\n", " . "),
    (" - ", " , "),
    ("—", " , "),
    ("...", " . "),
    ("dport", "port"),
];

#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    /// In the vocabulary.
    Word,
    /// Spelt like a word, and not in the vocabulary.
    Unknown,
    /// A number, or something like a name or an address, that stands for nothing known.
    Stray,
    Place(Place),
    Interface,
    Port(Option<Protocol>, u16),
    Size(u32),
    Vlan(u16),
    Vrf,
}

#[derive(Debug, Clone)]
pub struct Token {
    /// As written.
    pub text: String,
    /// In lower case.
    pub word: String,
    stems: Vec<String>,
    pub kind: Kind,
    /// Whether the symptom holds it, or it needs no place there.
    pub is_placed: bool,
}

impl Token {
    pub fn new(text: &str) -> Self {
        let word = text.to_lowercase().replace(' ', "-");
        let kind = match () {
            () if is_known(&word) || word == "(" || word == ")" => Kind::Word,
            () if word.chars().all(char::is_alphabetic) => Kind::Unknown,
            () => Kind::Stray,
        };
        Self { text: text.to_owned(), stems: stems_of(&word), word, kind, is_placed: false }
    }

    /// Whether it is one of these words. A device's name never is.
    pub fn is(&self, list: &str) -> bool {
        self.kind == Kind::Word && self.is_spelt(list)
    }

    pub fn is_spelt(&self, list: &str) -> bool {
        list.split(' ').any(|listed| self.stems.iter().any(|stem| stem == listed))
    }

    pub fn place(&self) -> Option<&Place> {
        if let Kind::Place(place) = &self.kind { Some(place) } else { None }
    }
}

pub fn says(tokens: &[Token], list: &str) -> bool {
    tokens.iter().any(|token| token.is(list))
}

/// Whether the token at that distance from `at` is spelt as one of these words.
pub fn beside(tokens: &[Token], at: usize, distance: isize, list: &str) -> bool {
    at.checked_add_signed(distance).and_then(|at| tokens.get(at)).is_some_and(|token| token.is_spelt(list))
}

pub fn tokens_of(text: &str, names: &Names) -> Vec<Token> {
    let text = REWRITTEN.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to));
    let text = spaced(&text);
    let mut pieces = Vec::new();
    for run in text.split_inclusive(|c: char| !(c.is_alphanumeric() || "-_./:'[]".contains(c))) {
        let body = run.trim_end_matches(|c: char| !(c.is_alphanumeric() || "-_./:'[]".contains(c)));
        split(body, names, &mut pieces);
        pieces.extend(run[body.len()..].matches([',', ';', '?', '!', '(', ')']).map(str::to_owned));
        if pieces.len() > MOST_TOKENS {
            // What is left unread must not pass for understood.
            pieces.truncate(MOST_TOKENS);
            pieces.push("…".to_owned());
            break;
        }
    }
    let (mut tokens, mut rest) = (Vec::new(), pieces.as_slice());
    while !rest.is_empty() {
        let is_phrase = |words: &[String]| {
            let is_name = |word: &String| names.node(word).is_some() || word == "A";
            is_known(&words.join("-").to_lowercase()) && !words.iter().any(is_name)
        };
        let length = (2..=rest.len().min(4)).rev().find(|length| is_phrase(&rest[..*length])).unwrap_or(1);
        tokens.push(Token::new(&rest[..length].join(" ")));
        rest = &rest[length..];
    }
    tokens
}

/// Chinese and Japanese put no space between a word and a name.
fn spaced(text: &str) -> String {
    let (mut spaced, mut last) = (String::new(), ' ');
    for c in text.chars() {
        let is_ideographic = |c: char| c >= '\u{2e80}';
        spaced.extend((is_ideographic(c) != is_ideographic(last)).then_some(' '));
        spaced.push(c);
        last = c;
    }
    spaced
}

/// Takes apart what is written without a space: `can't`, `r1's`, `h2:443`, `tcp/443`, `1400-byte` and `down.`.
fn split(run: &str, names: &Names, pieces: &mut Vec<String>) {
    let unstopped = run.trim_end_matches('.').trim_matches(['\'', '[', ']']);
    let core =
        if addressed(unstopped).is_some() { unstopped } else { run.trim_matches(|c: char| !c.is_alphanumeric()) };
    let lower = core.to_lowercase();
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_word = |text: &str| is_known(&text.to_lowercase());
    let is_place = |text: &str| addressed(text).is_some() || names.node(text).is_some();
    let unit = core.trim_start_matches(|c: char| c.is_ascii_digit());
    let negated = lower.strip_suffix("n't").or_else(|| lower.strip_suffix("nt"));
    let negated = negated.filter(|verb| {
        "ca wo do does did is are was were has have could would should".split(' ').any(|it| it == *verb)
    });
    let parts: Vec<&str> =
        if is_place(core) && !core.contains("'") && !names.node(core).is_some_and(|_| core.contains(':')) {
            vec![core]
        } else if lower == "cannot" || matches!(negated, Some("ca" | "wo")) {
            vec!["can", "not"]
        } else if let Some(verb) = negated {
            vec![verb, "not"]
        } else if let Some((owner, rest)) = core.split_once('\'') {
            // French and Italian join an article to the name after it.
            if rest.len() > 2 && is_place(rest) { vec![owner, rest] } else { vec![owner] }
        } else if let Some((scheme, rest)) = core.split_once("://") {
            let authority = rest.split('/').next().unwrap_or(rest);
            match authority.rsplit_once(':').filter(|(_, port)| is_number(port)) {
                Some((host, port)) => vec![host.trim_matches(['[', ']']), "port", port],
                None => vec![authority.trim_matches(['[', ']']), scheme],
            }
        } else if let Some((_, port)) = core.rsplit_once("]:") {
            vec![run.trim_start_matches('[').split(']').next().unwrap_or(run), "port", port]
        } else if let Some((host, port)) =
            core.split_once(':').filter(|(host, port)| is_number(port) && !is_number(host) && !host.contains('/'))
        {
            vec![host, "port", port]
        } else if let Some((head, tail)) = core
            .split_once([':', '/'])
            .filter(|(head, tail)| names.node(head).is_some() || is_word(head) || is_word(tail))
        {
            vec![head, tail]
        } else if unit.len() < core.len() && (is_word(unit.trim_start_matches('-')) || unit.eq_ignore_ascii_case("b")) {
            vec![&core[..core.len() - unit.len()], unit.trim_start_matches('-')]
        } else if let Some((head, number)) = lower.find(|c: char| c.is_ascii_digit()).map(|at| lower.split_at(at))
            && ["vlan", "tcp", "udp"].contains(&head.trim_end_matches('-'))
        {
            vec![head.trim_end_matches('-'), number]
        } else if !is_word(core)
            && names.site(core).is_none()
            && !names.resembles_a_node(core)
            && core.contains('-')
            && (core.split('-').all(|part| part.len() > 2 && is_word(part))
                || core.split('-').all(|part| names.node(part).is_some()))
            && !pieces.last().is_some_and(|last| ["vrf", "vpn", "tenant"].contains(&last.to_lowercase().as_str()))
        {
            core.split('-').collect()
        } else {
            vec![core]
        };
    pieces.extend(parts.into_iter().filter(|part| !part.is_empty()).map(str::to_owned));
    // The colon of "port: 22" ends no clause.
    let is_label = "from to source src destination dst dest port protocol vlan vrf".split(' ').any(|it| it == lower);
    if run.ends_with('.') || (run.ends_with(':') && !core.ends_with(':') && !is_label) {
        pieces.push(if run.ends_with('.') { "." } else { ":" }.to_owned());
    }
}
