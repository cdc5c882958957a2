//! Whole tokens, in a form that is the same however a device or a person wrote them.

use std::net::IpAddr;
use std::ops::Range;

use ipnet::IpNet;

use crate::interface::interface_type;

/// A subject, a value or a search term, ready to be looked for: its forms, and text that any match must hold.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Term(Vec<Form>, String);

#[derive(Debug, Clone)]
pub struct Token {
    pub span: Range<usize>,
    pub form: Form,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Form {
    Word(String),
    Interface(String),
    Mac(String),
    Address(IpAddr),
    Prefix(IpNet),
    /// `10-20` or `Gi1/0/1-4`, which stands for each of its members.
    Span {
        stem: String,
        low: u64,
        high: u64,
    },
}

/// What sort of thing a token names. Two tokens of one class are rivals for a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Word,
    Number,
    Interface,
    Mac,
    Address,
    Prefix,
}

impl Term {
    /// `None` when the text holds no word or number.
    pub fn new(text: &str) -> Option<Self> {
        let tokens = tokens(text);
        let (mut forms, mut index) = (Vec::new(), 0);
        while let Some(token) = tokens.get(index) {
            let joined = spaced_interface(&tokens[index..]);
            index += if joined.is_some() { 2 } else { 1 };
            forms.push(joined.unwrap_or_else(|| token.form.clone()));
        }
        let literal = match forms.first()? {
            Form::Address(IpAddr::V4(address)) => address.to_string(),
            Form::Prefix(IpNet::V4(prefix)) => prefix.addr().to_string(),
            _ => String::new(),
        };
        Some(Self(forms, literal))
    }

    /// The bytes of each place where the tokens hold this term.
    pub fn find_in(&self, tokens: &[Token]) -> Vec<Range<usize>> {
        let match_at = |start: usize| {
            let mut next = start;
            for wanted in &self.0 {
                next += wanted.width_at(&tokens[next..])?;
            }
            Some(tokens[start].span.start..tokens[next - 1].span.end)
        };
        (0..tokens.len()).filter_map(match_at).collect()
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.may_be_in(text) && !self.find_in(&tokens(text)).is_empty()
    }

    /// False only if it is not there. It spares most lines of a long reply from being split into tokens.
    pub fn may_be_in(&self, text: &str) -> bool {
        text.contains(&self.1)
    }

    /// Whether the token names another thing of this term's sort: another address, another interface.
    pub fn has_rival(&self, token: &Token) -> bool {
        self.0.iter().any(|form| {
            form.class().is_identifier() && form.class() == token.form.class() && !form.matches(&token.form)
        })
    }

    pub fn forms(&self) -> &[Form] {
        &self.0
    }
}

impl Class {
    pub fn is_identifier(self) -> bool {
        !matches!(self, Self::Word | Self::Number)
    }
}

impl Form {
    pub fn class(&self) -> Class {
        match self {
            Self::Word(word) if is_number(word) => Class::Number,
            Self::Word(word) if word.contains('/') && word.ends_with(|c: char| c.is_ascii_digit()) => Class::Interface,
            Self::Word(_) => Class::Word,
            Self::Span { stem, .. } if stem.is_empty() => Class::Number,
            Self::Interface(_) | Self::Span { .. } => Class::Interface,
            Self::Mac(_) => Class::Mac,
            Self::Address(_) => Class::Address,
            Self::Prefix(_) => Class::Prefix,
        }
    }

    /// How many of the leading tokens spell this form.
    fn width_at(&self, tokens: &[Token]) -> Option<usize> {
        if self.matches(&tokens.first()?.form) {
            return Some(1);
        }
        // A ratio in brackets was split in two.
        if let (Self::Word(ratio), [Token { form: Self::Word(a), .. }, Token { form: Self::Word(b), span }, ..]) =
            (self, tokens)
            && ratio.split_once('/') == Some((a, b))
            && span.start == tokens[0].span.end + 1
        {
            return Some(2);
        }
        (matches!(self, Self::Interface(_)) && self.matches(&spaced_interface(tokens)?)).then_some(2)
    }

    fn matches(&self, found: &Self) -> bool {
        match (self, found) {
            (Self::Address(address), Self::Prefix(prefix)) => *address == prefix.addr(),
            (Self::Word(word), Self::Mac(mac)) | (Self::Mac(mac), Self::Word(word)) => word == mac,
            (Self::Word(name) | Self::Interface(name), Self::Span { stem, low, high }) => {
                name.strip_prefix(stem.as_str()).and_then(plain_number).is_some_and(|n| (*low..=*high).contains(&n))
            }
            _ => self == found,
        }
    }
}

pub fn tokens(text: &str) -> Vec<Token> {
    let mut found = Vec::new();
    let mut start = None;
    for (at, c) in text.char_indices().chain([(text.len(), ' ')]) {
        if c.is_alphanumeric() || matches!(c, '.' | ':' | '/' | '-' | '_') {
            start.get_or_insert(at);
        } else if let Some(start) = start.take() {
            push_word(text, start..at, &mut found);
        }
    }
    found
}

fn push_word(text: &str, span: Range<usize>, found: &mut Vec<Token>) {
    // Before trimming, since an IPv6 address may begin or end with colons.
    if let Some(form) = network_form(&text[span.clone()]) {
        return found.push(Token { span, form });
    }
    let Some(span) = trimmed(text, span) else { return };
    let word = &text[span.clone()];
    if let Some(form) = network_form(word) {
        return found.push(Token { span, form });
    }
    // A routing table may glue a one-letter flag to a prefix.
    if let Some(form @ Form::Prefix(IpNet::V4(_))) = word.strip_prefix(char::is_lowercase).and_then(network_form) {
        return found
            .push(Token { span: span.end - word.trim_start_matches(char::is_lowercase).len()..span.end, form });
    }
    if let Some(cut) = joint(word, text[..span.start].ends_with(['[', '('])) {
        push_word(text, span.start..span.start + cut, found);
        return push_word(text, span.start + cut + 1..span.end, found);
    }
    let word = word.to_lowercase();
    let form = span_form(&word).or_else(|| interface(&word).map(Form::Interface)).unwrap_or(Form::Word(word));
    found.push(Token { span, form });
}

/// Without the punctuation around it. A minus sign belongs to its number.
fn trimmed(text: &str, span: Range<usize>) -> Option<Range<usize>> {
    let word = &text[span.clone()];
    let first = word.find(char::is_alphanumeric)?;
    let signed = first == 1 && word.starts_with('-') && word[1..].starts_with(|c: char| c.is_ascii_digit());
    let end = word.trim_end_matches(|c: char| !c.is_alphanumeric()).len();
    Some(span.start + if signed { 0 } else { first }..span.start + end)
}

/// Where a word is really two: `mtu:1500`, `10.0.0.1:179`, `Full/DR`, `[110/20]`. Times and port names stay whole.
fn joint(word: &str, bracketed: bool) -> Option<usize> {
    // The caller recurses on each part, so the length bounds the depth.
    if word.len() > 200 {
        return None;
    }
    let digit = |c: char| c.is_ascii_digit();
    if let Some(dots) = word.find("..") {
        return Some(dots);
    }
    word.match_indices([':', '/']).find_map(|(at, mark)| {
        let (before, after) = (&word[..at], &word[at + 1..]);
        let between_digits = before.ends_with(digit) && after.starts_with(digit);
        let ratio = bracketed && mark == "/" && is_number(before) && is_number(after);
        (!between_digits || ratio || network_form(before).is_some()).then_some(at)
    })
}

fn network_form(word: &str) -> Option<Form> {
    if word.len() < 3 || !word.bytes().all(|byte| byte.is_ascii_hexdigit() || b".:/-".contains(&byte)) {
        return None;
    }
    let groups: Vec<usize> = word.split(['.', ':', '-']).map(str::len).collect();
    if !word.contains('/') && matches!(groups[..], [2, 2, 2, 2, 2, 2] | [4, 4, 4] | [6, 6]) {
        return Some(Form::Mac(word.replace(['.', ':', '-'], "").to_ascii_lowercase()));
    }
    word.parse().map(Form::Address).or_else(|_| word.parse().map(Form::Prefix)).ok()
}

fn span_form(word: &str) -> Option<Form> {
    let (from, to) = word.rsplit_once('-')?;
    let split = |name: &str| {
        let name = interface(name).unwrap_or_else(|| name.to_owned());
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        Some((stem.to_owned(), plain_number(&name[stem.len()..])?))
    };
    let ((stem, low), (to_stem, high)) = (split(from)?, split(to)?);
    // `leaf1-2` is a name; `1/1-4`, `Gi1-4` and `A1-A4` are ranges.
    let of_ports = stem.is_empty() || stem.ends_with('/') || interface(from).is_some();
    (low < high && (to_stem == stem || (to_stem.is_empty() && of_ports))).then_some(Form::Span { stem, low, high })
}

/// The full name of an interface, from a lower-case word.
fn interface(word: &str) -> Option<String> {
    let (kind, number) = word.split_at(word.find(|c: char| c.is_ascii_digit())?);
    let numbered = number.bytes().all(|byte| byte.is_ascii_digit() || b"/.:".contains(&byte));
    Some(format!("{}{number}", interface_type(kind).filter(|_| numbered)?))
}

/// `Gig 0/1`, as some tables write it.
fn spaced_interface(tokens: &[Token]) -> Option<Form> {
    let [Token { form: Form::Word(kind), span: first }, Token { form: Form::Word(number), span: second }, ..] = tokens
    else {
        return None;
    };
    let adjacent = second.start == first.end + 1 && !kind.contains(|c: char| c.is_ascii_digit());
    adjacent.then(|| interface(&format!("{kind}{number}")).map(Form::Interface))?
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// No leading zero, which tells a range from a date.
fn plain_number(word: &str) -> Option<u64> {
    (is_number(word) && (word == "0" || !word.starts_with('0'))).then(|| word.parse().ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notations_of_one_thing_match() {
        for (term, text) in [
            ("Gi1/0/7", "GigabitEthernet1/0/7 is up"),
            ("GigabitEthernet0/1", "sw2   Gig 0/1   150"),
            ("Gig 0/1", "Gi0/1"),
            ("Port-channel10", "Po10(SU)"),
            ("TenGigE0/0/0/1", "Te0/0/0/1"),
            ("GE0/0/1", "GigabitEthernet0/0/1"),
            ("eth0", "2: eth0@if7: <UP>"),
            ("00:1A:2B:3C:4D:5E", "001a.2b3c.4d5e"),
            ("001a2b-3c4d5e", "001a-2b3c-4d5e"),
            ("001a2b3c4d5e", "HWaddr:00:1a:2b:3c:4d:5e"),
            ("15", "allowed vlan 1,10-20,30"),
            ("Gi1/0/3", "GigabitEthernet1/0/1-4"),
            ("A3", "untagged A1-A4"),
            ("2001:db8::1", "2001:DB8:0:0::1/64"),
            ("10.0.0.1", "inet 10.0.0.1/24"),
            ("10.0.0.1", "from 10.0.0.1:179."),
            ("10.0.3.0/24", "*>i10.0.3.0/24"),
            ("full", "Full/DR"),
            ("100%", "100% packet loss"),
            ("20", "[110/20]"),
            ("110/20", "[110/20]"),
            ("Administratively down", "is administratively   down,"),
            ("10", "vlan 10"),
            ("sw1", "Name.......sw1"),
        ] {
            assert!(Term::new(term).unwrap().is_in(text), "{term} in {text}");
        }
    }

    #[test]
    fn parts_of_a_token_do_not_match() {
        for (term, text) in [
            ("Gi1/0/1", "Gi1/0/10 Gi1/0/1.100 Te1/0/1"),
            ("Tw1/0/1", "Twe1/0/1"),
            ("sw1", "swp1 switch1"),
            ("10.0.0.1", "10.0.0.10 110.0.0.1"),
            ("10.0.3.0/24", "10.0.3.0/25 10.0.3.0"),
            ("24", "10.0.3.0/24"),
            ("0", "Gi0/1 10.0.0.1 100 00:00:01 0.5"),
            ("connect", "notconnect connected"),
            ("disabled", "err-disabled"),
            ("3.2", "-3.2 dBm"),
            ("25", "10-20,30"),
            ("5", "2024-01-09 01-09"),
            ("1/1", "1/1/1"),
            ("leaf2", "leaf1-3"),
        ] {
            assert!(!Term::new(term).unwrap().is_in(text), "{term} in {text}");
        }
        assert_eq!(Term::new(" * ... "), None);
    }
}
