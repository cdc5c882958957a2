//! A question as phrases, cues and values.

use std::net::IpAddr;

use ipnet::IpNet;
use linesman_core::Inventory;
use linesman_core::text::parse_mac;

use super::vocabulary::{CUES, Cue, FILLERS, Sense, phrase, senses, singular};

const LONGEST_PHRASE: usize = 4;

#[derive(Debug, Clone)]
pub(super) enum Kind {
    Phrase(&'static [Sense]),
    Cue(Cue),
    /// A selector.
    Devices(String),
    Address(IpAddr),
    Prefix(IpNet),
    Mac(String),
    Interface,
    /// As a condition writes it.
    Number(String),
    Quoted,
    Unknown,
}

#[derive(Debug, Clone)]
pub(super) struct Token {
    pub kind: Kind,
    /// As it was typed.
    pub text: String,
    /// In lower case, and singular.
    pub word: String,
}

impl Token {
    pub fn is(&self, cue: Cue) -> bool {
        matches!(self.kind, Kind::Cue(own) if own == cue)
    }

    pub fn is_one_of(&self, words: &str) -> bool {
        words.split(' ').any(|word| singular(word) == self.word)
    }
}

pub(super) fn tokens(question: &str, inventory: &Inventory) -> Vec<Token> {
    let (mut tokens, question) = (Vec::new(), question.replace('’', "'").replace(['“', '”', '`'], "\""));
    // A single quote at a word's edge quotes, and within a word is an apostrophe.
    let question =
        format!(" {question} ").replace("'s ", " ").replace(" '", " \"").replace("' ", "\" ").replace("'?", "\"?");
    for (at, part) in question.split('"').enumerate() {
        if at % 2 == 1 {
            tokens.push(Token { kind: Kind::Quoted, text: part.trim().to_owned(), word: part.trim().to_lowercase() });
        } else {
            read_words(&part.replace('\'', ""), inventory, &mut tokens);
        }
    }
    tokens
}

fn read_words(text: &str, inventory: &Inventory, tokens: &mut Vec<Token>) {
    let text = text.replace(" percent", "%").replace(" %", "%").replace(">=", " at least ").replace("<=", " at most ");
    let text = text
        .replace('>', " > ")
        .replace('<', " < ")
        .replace("!=", " not ")
        .replace('=', " ")
        .replace("nonzero", "any")
        .replace("non-zero", "any");
    let words = text.split([' ', '\t', ',', ';', '(', ')', '?', '!']).map(|word| word.trim_end_matches('.'));
    let words = words.map(|word| if word.ends_with("::") { word } else { word.trim_end_matches(':') });
    let words = words.flat_map(|word| match word.chars().all(|c| c.is_alphabetic() || c == '/') {
        true => Vec::from_iter(word.split('/').flat_map(|part| ["or", part]).skip(1)),
        false => vec![word],
    });
    // "ospf-learned" and "r1-r2" are two words each, unless they are a name.
    let is_known = |word: &str| inventory.row_or_node(word).is_ok() || known(&phrase(&word.to_lowercase())).is_some();
    let words = words.flat_map(|word| match !is_known(word) && word.split('-').all(is_known) {
        true => Vec::from_iter(word.split('-')),
        false => vec![word],
    });
    let words = Vec::from_iter(words.filter(|word| !word.is_empty() && *word != "-"));
    let mut at = 0;
    while at < words.len() {
        let known = (1..=LONGEST_PHRASE.min(words.len() - at)).rev().find_map(|length| {
            let word = phrase(&words[at..at + length].join(" ").to_lowercase());
            let device = inventory.row_or_node(words[at]).ok().filter(|_| length == 1);
            let kind = device.map(|row| Kind::Devices(row.node().to_owned())).or_else(|| known(&word))?;
            Some((length, kind, word))
        });
        let (length, kind, word) = known.unwrap_or_else(|| (1, value(words[at], inventory), words[at].to_lowercase()));
        let unit = words
            .get(at + length)
            .and_then(|next| unit(&next.to_lowercase()))
            .filter(|_| matches!(kind, Kind::Number(_)));
        let kind = match (kind, unit) {
            (Kind::Number(number), Some(unit)) => Kind::Number(number + unit),
            (kind, _) => kind,
        };
        tokens.push(Token { kind, text: words[at..at + length].join(" "), word });
        at += length + usize::from(unit.is_some());
    }
}

fn known(word: &str) -> Option<Kind> {
    let cue = CUES.iter().find(|(_, phrases)| phrases.split(", ").any(|it| phrase(it) == word)).map(|(cue, _)| *cue);
    let filler = FILLERS.iter().any(|it| singular(it) == word).then_some(Cue::Filler);
    cue.or(filler).map(Kind::Cue).or_else(|| senses(word).map(Kind::Phrase))
}

fn unit(word: &str) -> Option<&'static str> {
    Some(match word {
        "%" => "%",
        "k" | "kbps" | "kbit" | "kb/s" => "k",
        "m" | "mbps" | "mbit" | "meg" | "megs" | "mb/s" | "mbit/s" => "m",
        "g" | "gbps" | "gbit" | "gig" | "gigs" | "gb/s" | "gbit/s" => "g",
        "c" | "°c" | "degrees" | "celsius" | "dbm" | "ms" | "bytes" => "",
        _ => return None,
    })
}

fn value(word: &str, inventory: &Inventory) -> Kind {
    let lower = word.to_lowercase();
    let (digits, suffix) =
        lower.split_at(lower.find(|c: char| !c.is_ascii_digit() && !"-.".contains(c)).unwrap_or(lower.len()));
    let letters = lower.trim_end_matches(|c: char| c.is_ascii_digit() || "/.:-".contains(c));
    let group = ["role", "site", "tag"].map(|kind| format!("{kind}:{}", singular(&lower)));
    let spelt =
        ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"].iter().position(|it| *it == lower);
    if let Ok(address) = word.parse() {
        Kind::Address(address)
    } else if let Ok(prefix) = word.parse::<IpNet>() {
        Kind::Prefix(prefix.trunc())
    } else if let Some(mac) = parse_mac(word) {
        Kind::Mac(mac)
    } else if let Some(unit) =
        unit(suffix).or(suffix.is_empty().then_some("")).filter(|_| digits.parse::<f64>().is_ok())
    {
        Kind::Number(format!("{digits}{unit}"))
    } else if let Some(selector) = [lower.clone()].into_iter().chain(group).find(|it| inventory.select(&[it]).is_ok()) {
        Kind::Devices(selector)
    } else if let Some(place) = spelt {
        Kind::Number((place + 2).to_string())
    } else if lower == "lo" || is_interface(letters, &lower, inventory) {
        Kind::Interface
    } else {
        Kind::Unknown
    }
}

/// Letters and a number, unless the devices are named so: `r9` beside `r1` is a device that is not there.
fn is_interface(letters: &str, word: &str, inventory: &Inventory) -> bool {
    let is_like_a_device = inventory
        .devices()
        .iter()
        .any(|row| row.node().trim_end_matches(|c: char| c.is_ascii_digit() || c == '-').eq_ignore_ascii_case(letters));
    (2..word.len()).contains(&letters.len())
        && letters.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        && !is_like_a_device
        && letters != "as"
}
