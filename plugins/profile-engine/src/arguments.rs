//! An operation's arguments, each checked to be one harmless word, and the notations they can be written in.

use std::net::{IpAddr, Ipv4Addr};

use linesman_plugin::{Failure, Operation, Value};

use crate::types;

/// The name that rows and arguments give to the VRF that has none.
pub const DEFAULT_VRF: &str = "default";

const LONGEST_WORD: usize = 128;

/// A flag that is set is the empty word. One that is not set is absent.
pub struct Arguments(Vec<(String, String)>);

#[derive(Clone, Copy)]
pub enum Notation {
    Address,
    Mask,
    Length,
    Dotted,
    Dashed,
    Halves,
    Upper,
    Payload,
    Port,
}

pub const NOTATIONS: &[(&str, Notation)] = &[
    ("address", Notation::Address),
    ("mask", Notation::Mask),
    ("length", Notation::Length),
    ("dotted", Notation::Dotted),
    ("dashed", Notation::Dashed),
    ("halves", Notation::Halves),
    ("upper", Notation::Upper),
    ("payload", Notation::Payload),
    ("port", Notation::Port),
];

impl Arguments {
    pub fn new(operation: &Operation) -> Result<Self, Failure> {
        let mut words = Vec::new();
        for (name, value) in &operation.arguments {
            let word = match (name.as_str(), value) {
                (_, Value::Boolean(false)) => continue,
                ("dont_fragment" | "slow", Value::Text(text)) if text == "false" => continue,
                (_, Value::List(_)) => Err("one word"),
                (name, value) => word(name, &value.to_string()),
            };
            let invalid = |wanted| Failure::Invalid(format!("{name} must be {wanted}, not {:?}", value.to_string()));
            words.push((name.clone(), word.map_err(invalid)?));
        }
        Ok(Self(words))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(given, _)| given == name).map(|(_, word)| word.as_str())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    pub fn only(mut self, keep: impl Fn(&str) -> bool) -> Self {
        self.0.retain(|(name, _)| keep(name));
        self
    }

    /// Without those that only narrow a read.
    pub fn widened(&self) -> Self {
        let is_ipv6 = ["address", "prefix"].iter().any(|name| self.get(name).is_some_and(|word| word.contains(':')));
        let kept = self.0.iter().filter(|(name, _)| name == "vrf" || name == "family" && !is_ipv6).cloned();
        Self(kept.chain(is_ipv6.then(|| ("family".into(), "ipv6".into()))).collect())
    }

    /// With the words of a command in place of those that were asked for.
    pub fn as_typed(&self, typed: &[(String, String)]) -> Self {
        let mut words: Vec<_> = self.0.iter().filter(|(name, _)| name == "family").cloned().collect();
        words.extend(typed.iter().filter_map(|(name, text)| Some((name.clone(), word(name, text).ok()?))));
        Self(words)
    }

    /// `None` if the word cannot be written that way, such as the mask of an IPv6 prefix.
    pub fn write(&self, word: &str, notation: Notation) -> Option<String> {
        let mac_in_groups = |size: usize, separator: &str| {
            let digits = types::mac(word)?.replace(':', "");
            Some((0..12).step_by(size).map(|at| &digits[at..at + size]).collect::<Vec<_>>().join(separator))
        };
        match notation {
            Notation::Address => Some(types::prefix(word)?.0.to_string()),
            Notation::Length => Some(types::prefix(word)?.1.to_string()),
            Notation::Mask => match types::prefix(word)? {
                (IpAddr::V4(_), length) => Some(Ipv4Addr::from(types::ipv4_mask(length)).to_string()),
                (IpAddr::V6(_), _) => None,
            },
            Notation::Dotted => mac_in_groups(4, "."),
            Notation::Dashed => mac_in_groups(4, "-"),
            Notation::Halves => mac_in_groups(6, "-"),
            Notation::Upper => Some(word.to_ascii_uppercase()),
            Notation::Port => word.split('.').next().map(str::to_owned),
            Notation::Payload => {
                let headers = if self.get("destination").is_some_and(|to| to.contains(':')) { 48 } else { 28 };
                Some(word.parse::<u32>().ok()?.checked_sub(headers)?.to_string())
            }
        }
    }
}

pub fn is_flag(name: &str) -> bool {
    matches!(name, "dont_fragment" | "discard" | "slow")
}

/// Whether a word of a command can stand for this argument, in any notation.
pub fn may_be_written(name: &str, text: &str) -> bool {
    match name {
        "vrf" if text == "*" => true,
        "prefix" => text.starts_with(|c: char| c.is_ascii_digit()) || text.contains(':'),
        _ => word(name, text).is_ok(),
    }
}

/// The argument in its usual form, or what it should have been.
fn word(name: &str, text: &str) -> Result<String, &'static str> {
    match name {
        _ if is_flag(name) => (text == "true").then(String::new).ok_or("true or false"),
        "count" | "size" | "vlan" | "port" => text.parse::<u16>().map(|n| n.to_string()).or(Err("from 0 to 65535")),
        "description" => {
            let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" _-.:/@+,=()*[]".contains(&byte));
            is_plain.then(|| text.to_owned()).ok_or("letters, digits, spaces and _ - . : / @ + , = ( ) * [ ]")
        }
        "mac" => types::mac(text).ok_or("a MAC address"),
        "address" => text.parse::<IpAddr>().map(|address| address.to_string()).or(Err("an IP address")),
        "prefix" => types::network(text).ok_or("a prefix such as 192.0.2.0/24"),
        _ => {
            // A leading dash would be an option to a shell command.
            let starts_well = text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == ':' || c == '_');
            let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.:/@+".contains(&byte));
            let is_word = starts_well && is_plain && text.len() <= LONGEST_WORD;
            is_word.then(|| text.to_owned()).ok_or("one word of letters, digits and _ - . : / @ +")
        }
    }
}
