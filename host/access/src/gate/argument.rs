//! The typed arguments of a shape.

use std::fmt;
use std::net::IpAddr;

#[derive(Debug, Clone, PartialEq)]
pub enum Argument {
    /// A name of an interface, a VRF, a file or the like. It cannot pass for an option or an assignment.
    Word,
    Address,
    /// An address that a probe may be sent to.
    Unicast,
    /// An address with or without a length.
    Prefix,
    Mac,
    /// A name to look up.
    Hostname,
    Number,
    /// One or more of these one-letter options, as in `-tln`.
    Letters(String),
    Range {
        least: f64,
        most: f64,
        whole: bool,
    },
}

impl Argument {
    pub fn named(name: &str) -> Option<Self> {
        if let Some(letters) = name.strip_prefix("letters:") {
            return letters.chars().all(|c| c.is_ascii_alphanumeric()).then(|| Self::Letters(letters.to_owned()));
        }
        Some(match name {
            "word" => Self::Word,
            "address" => Self::Address,
            "unicast" => Self::Unicast,
            "prefix" => Self::Prefix,
            "mac" => Self::Mac,
            "hostname" => Self::Hostname,
            "number" => Self::Number,
            _ => {
                let (least, most) = name.split_once("..")?;
                let whole = !least.contains('.') && !most.contains('.');
                Self::Range { least: decimal(least)?, most: decimal(most)?, whole }
            }
        })
    }

    pub fn accepts(&self, text: &str) -> bool {
        match self {
            Self::Word => is_plain(text, "") && !text.contains('='),
            Self::Address => text.parse::<IpAddr>().is_ok(),
            Self::Unicast => text.parse().is_ok_and(is_unicast),
            Self::Prefix => text.parse::<IpAddr>().is_ok() || text.parse::<ipnet::IpNet>().is_ok(),
            Self::Mac => {
                text.starts_with(|c: char| c.is_ascii_hexdigit())
                    && text.chars().all(|c| c.is_ascii_hexdigit() || ":.-".contains(c))
                    && text.chars().filter(char::is_ascii_hexdigit).count() == 12
            }
            Self::Hostname => linesman_core::dns_name::is_well_formed(text),
            Self::Letters(letters) => !text.is_empty() && text.chars().all(|c| letters.contains(c)),
            Self::Number => !text.contains('.') && decimal(text).is_some(),
            Self::Range { least, most, whole } => {
                !(*whole && text.contains('.')) && decimal(text).is_some_and(|n| (*least..=*most).contains(&n))
            }
        }
    }
}

impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word => f.write_str("<word>"),
            Self::Address => f.write_str("<address>"),
            Self::Unicast => f.write_str("<unicast>"),
            Self::Prefix => f.write_str("<prefix>"),
            Self::Hostname => f.write_str("<hostname>"),
            Self::Mac => f.write_str("<mac>"),
            Self::Letters(letters) => write!(f, "<letters:{letters}>"),
            Self::Number => f.write_str("<number>"),
            Self::Range { least, most, whole: true } => write!(f, "<{least}..{most}>"),
            Self::Range { least, most, whole: false } => write!(f, "<{least:?}..{most:?}>"),
        }
    }
}

/// Whether a word means nothing special to any CLI: no option, absolute path, way up, URL or variable.
pub fn is_plain(word: &str, extra_characters: &str) -> bool {
    const REMOTE: [&str; 9] = ["ftp", "ftps", "http", "https", "rcp", "scp", "sftp", "tftp", "usb"];
    let names_remote = |part: &str| {
        part.split_once(':').is_some_and(|(scheme, _)| REMOTE.iter().any(|known| known.eq_ignore_ascii_case(scheme)))
    };
    !word.is_empty()
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:,+=".contains(c) || extra_characters.contains(c))
        && !word.starts_with(['-', '/'])
        && !word.contains("..")
        && !word.contains("://")
        && !word.split('=').any(names_remote)
        && word.find('$').is_none_or(|at| at + 1 == word.len())
}

/// Digits with at most one point. A leading zero is out, since some programs read it as octal.
fn decimal(text: &str) -> Option<f64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let digits = |part: &str| (1..=10).contains(&part.len()) && part.bytes().all(|b| b.is_ascii_digit());
    (digits(whole) && digits(fraction) && (whole == "0" || !whole.starts_with('0'))).then(|| text.parse().ok())?
}

fn is_unicast(address: IpAddr) -> bool {
    let address = address.to_canonical();
    !address.is_multicast() && !address.is_unspecified() && !matches!(address, IpAddr::V4(v4) if v4.is_broadcast())
}
