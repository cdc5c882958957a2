//! The operations that change a device, and the types of their arguments. No value of any type can end a line or
//! begin another command.

use std::net::IpAddr;

use ipnet::IpNet;

use self::Need::{Derived, Optional, Required};
use self::Type::{Address, Choice, Flag, Name, Number, Prefix, Text};
use crate::text::{did_you_mean, shorten};
use crate::{Operation, Value};

const LONGEST_NAME: usize = 64;
const LONGEST_TEXT: usize = 160;
const TEXT_MARKS: &str = "_-.:/@+,=()*[]";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    InterfaceEnable,
    InterfaceDisable,
    InterfaceMtu,
    InterfaceDescription,
    StaticRouteAdd,
    StaticRouteRemove,
    PrefixListAdd,
    PrefixListRemove,
    NeighborEnable,
    NeighborDisable,
    NeighborRemoteAs,
    NeighborSoftReset,
}

#[derive(Clone, Copy)]
enum Type {
    Name,
    Text,
    Address,
    Prefix,
    Flag,
    Number(i64, i64),
    Choice(&'static [&'static str]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Required,
    Optional,
    /// The host reads it from the device.
    Derived,
}

type Parameter = (&'static str, Type, Need);

const AS_NUMBER: Type = Number(1, u32::MAX as i64);
const ACTION: Type = Choice(&["permit", "deny"]);

impl Kind {
    pub const ALL: [Self; 12] = [
        Self::InterfaceEnable,
        Self::InterfaceDisable,
        Self::InterfaceMtu,
        Self::InterfaceDescription,
        Self::StaticRouteAdd,
        Self::StaticRouteRemove,
        Self::PrefixListAdd,
        Self::PrefixListRemove,
        Self::NeighborEnable,
        Self::NeighborDisable,
        Self::NeighborRemoteAs,
        Self::NeighborSoftReset,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::InterfaceEnable => "interface-enable",
            Self::InterfaceDisable => "interface-disable",
            Self::InterfaceMtu => "interface-mtu",
            Self::InterfaceDescription => "interface-description",
            Self::StaticRouteAdd => "static-route-add",
            Self::StaticRouteRemove => "static-route-remove",
            Self::PrefixListAdd => "prefix-list-add",
            Self::PrefixListRemove => "prefix-list-remove",
            Self::NeighborEnable => "bgp-neighbor-enable",
            Self::NeighborDisable => "bgp-neighbor-disable",
            Self::NeighborRemoteAs => "bgp-neighbor-remote-as",
            Self::NeighborSoftReset => "bgp-neighbor-soft-reset",
        }
    }

    pub fn named(name: &str) -> Result<Self, String> {
        let spelled = name.trim().to_ascii_lowercase().replace('_', "-").replace("neighbour", "neighbor");
        Self::ALL.into_iter().find(|kind| kind.name() == spelled).ok_or_else(|| {
            let names = Self::ALL.map(Self::name);
            let hint = did_you_mean(&spelled, names);
            format!("there is no change {:?}. The changes are {}{hint}", shorten(name, 60), names.join(", "))
        })
    }

    /// With no arguments yet.
    pub fn operation(self) -> Operation {
        Operation::new(self.name())
    }

    /// Whether its lines are configuration.
    pub fn configures(self) -> bool {
        self != Self::NeighborSoftReset
    }

    pub fn takes(self, argument: &str) -> bool {
        self.parameters().iter().any(|(name, ..)| *name == argument)
    }

    /// Such as `interface=NAME mtu=68..65535`.
    pub fn signature(self) -> String {
        let written = self.parameters().into_iter().filter_map(|(name, kind, need)| match need {
            Required => Some(format!("{name}={}", kind.sample())),
            Optional => Some(format!("[{name}={}]", kind.sample())),
            Derived => None,
        });
        written.collect::<Vec<_>>().join(" ")
    }

    /// What someone asked for, with each argument in its one usual form.
    pub fn asked(operation: &Operation) -> Result<(Self, Operation), String> {
        Self::check(operation, false)
    }

    /// The same, for an operation that the host has completed from what it read.
    pub fn completed(operation: &Operation) -> Result<(Self, Operation), String> {
        Self::check(operation, true)
    }

    fn check(operation: &Operation, is_completed: bool) -> Result<(Self, Operation), String> {
        let kind = Self::named(&operation.name)?;
        let wrong = |why: String| format!("{why}; {} takes {}", kind.name(), kind.signature());
        let mut parameters = kind.parameters();
        parameters.retain(|(.., need)| is_completed || *need != Derived);
        let mut typed = kind.operation();
        for (given, value) in &operation.arguments {
            let spelled = given.to_ascii_lowercase().replace('-', "_").replace("neighbour", "neighbor");
            let Some((name, of_type, _)) = parameters.iter().find(|(name, ..)| *name == spelled) else {
                return Err(wrong(format!("there is no argument {:?}", shorten(given, 40))));
            };
            let text = value.to_string();
            let value = of_type.read(&text);
            let value = value.map_err(|wanted| format!("{name} must be {wanted}, not {:?}", shorten(&text, 80)))?;
            if typed.arguments.insert((*name).to_owned(), value).is_some() {
                return Err(wrong(format!("{name} is given twice")));
            }
        }
        let is_missing = |(name, _, need): &&Parameter| *need == Required && !typed.arguments.contains_key(*name);
        if let Some((name, ..)) = parameters.iter().find(is_missing).filter(|_| !is_completed) {
            return Err(wrong(format!("{name} is missing")));
        }
        // Each of these says no more than its absence does.
        typed.arguments.retain(|name, value| {
            !matches!((name.as_str(), value.to_string().as_str()), ("vrf", "default") | ("discard", "false"))
        });
        Ok((kind, typed))
    }

    fn parameters(self) -> Vec<Parameter> {
        let (interface, vrf) = (("interface", Name, Required), ("vrf", Name, Optional));
        let neighbor = ("neighbor", Name, Required);
        let peer = [neighbor, vrf, ("local_as", AS_NUMBER, Derived), ("group", Name, Derived)];
        let entry = |need| {
            vec![
                ("name", Name, Required),
                ("sequence", Number(1, u32::MAX as i64 - 1), Optional),
                ("action", ACTION, need),
                ("prefix", Prefix, need),
                ("ge", Number(0, 128), Optional),
                ("le", Number(0, 128), Optional),
                ("neighbor", Name, Optional),
                vrf,
            ]
        };
        match self {
            Self::InterfaceEnable | Self::InterfaceDisable => vec![interface],
            Self::InterfaceMtu => vec![interface, ("mtu", Number(68, 65535), Required)],
            Self::InterfaceDescription => vec![interface, ("description", Text, Required)],
            Self::StaticRouteAdd | Self::StaticRouteRemove => vec![
                ("prefix", Prefix, Required),
                ("next_hop", Address, Optional),
                ("interface", Name, Optional),
                ("discard", Flag, Optional),
                ("distance", Number(1, 255), Optional),
                vrf,
                ("only", Flag, Derived),
                ("origin", Name, Derived),
            ],
            Self::PrefixListAdd => entry(Required),
            Self::PrefixListRemove => entry(Optional),
            Self::NeighborEnable | Self::NeighborDisable => peer.into(),
            Self::NeighborRemoteAs => peer.into_iter().chain([("remote_as", AS_NUMBER, Required)]).collect(),
            Self::NeighborSoftReset => vec![neighbor, vrf, ("direction", Choice(&["in", "out"]), Optional)],
        }
    }
}

impl Type {
    fn sample(self) -> String {
        match self {
            Name => "NAME".into(),
            Text => "TEXT".into(),
            Address => "ADDRESS".into(),
            Prefix => "PREFIX".into(),
            Flag => "true".into(),
            Number(least, most) if most < 100_000 => format!("{least}..{most}"),
            Number(..) => "NUMBER".into(),
            Choice(words) => words.join("|"),
        }
    }

    /// The value, or what it should have been.
    fn read(self, text: &str) -> Result<Value, String> {
        let made_of = |marks: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c));
        let (value, wanted) = match self {
            Name => {
                let fits = text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.len() <= LONGEST_NAME;
                let name = text.parse::<IpAddr>().map_or_else(|_| text.to_owned(), |address| address.to_string());
                let wanted = format!("one word of at most {LONGEST_NAME} letters, digits and _ - . : /");
                ((fits && made_of("_-.:/")).then(|| name.into()), wanted)
            }
            Text => {
                let words = text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
                let fits = made_of(&format!(" {TEXT_MARKS}")) && words.len() <= LONGEST_TEXT;
                (fits.then(|| words.into()), format!("at most {LONGEST_TEXT} letters, digits, spaces and {TEXT_MARKS}"))
            }
            Address => (text.parse::<IpAddr>().ok().map(|address| address.to_string().into()), "an IP address".into()),
            Prefix => {
                let prefix = text.parse::<IpNet>().ok().filter(|prefix| prefix.trunc() == *prefix);
                (prefix.map(|it| it.to_string().into()), "a prefix with no host bits, such as 192.0.2.0/24".into())
            }
            Flag => (text.parse().ok().map(Value::Boolean), "true or false".into()),
            Number(least, most) => {
                let number = text.parse().ok().filter(|number| (least..=most).contains(number));
                (number.map(Value::Integer), format!("a whole number from {least} to {most}"))
            }
            Choice(words) => (
                words.iter().find(|word| word.eq_ignore_ascii_case(text)).map(|word| (*word).into()),
                words.join(" or "),
            ),
        };
        value.ok_or(wanted)
    }
}

/// A checked operation from its name and `NAME=VALUE` words.
pub fn from_words(name: &str, words: &[String]) -> Result<Operation, String> {
    let mut operation = Operation::new(name);
    for word in words {
        let (name, value) = word.split_once('=').ok_or_else(|| format!("{:?} is not NAME=VALUE", shorten(word, 60)))?;
        if operation.arguments.insert(name.trim().to_owned(), value.trim_matches(' ').into()).is_some() {
            return Err(format!("{:?} is given twice", shorten(name, 40)));
        }
    }
    Ok(Kind::asked(&operation)?.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, words: &[&str]) -> Result<String, String> {
        from_words(name, &words.iter().map(ToString::to_string).collect::<Vec<_>>()).map(|it| it.to_string())
    }

    #[test]
    fn no_argument_can_carry_a_second_command() {
        let marks =
            ["\n", "\r", ";", "|", "?", "\t", "\"", "'", "`", "$", "\\", "!", "#", "&", ">", "\u{1a}", "\u{2028}"];
        for kind in Kind::ALL {
            for (name, of_type, _) in kind.parameters() {
                let space = (!matches!(of_type, Text)).then_some(" ");
                for mark in marks.into_iter().chain(space) {
                    for start in ["eth0", "1", "10.0.0.1", "10.0.0.0/8", "true", "in", "deny"] {
                        assert!(of_type.read(&format!("{start}{mark}reload")).is_err(), "{name} {start} {mark:?}");
                    }
                }
            }
        }
    }

    #[test]
    fn arguments_take_their_usual_form_and_mistakes_are_named() {
        assert_eq!(
            read("BGP_neighbour_remote_as", &["neighbour=2001:DB8:0::1", "remote-as=65001", "vrf=default"]).unwrap(),
            "bgp-neighbor-remote-as neighbor=2001:db8::1 remote_as=65001"
        );
        for (name, words, expected) in [
            ("interface-enabel", &[][..], "did you mean \"interface-enable\""),
            ("interface-enable", &[], "interface is missing"),
            ("interface-enable", &["interface=a", "interface=b"], "twice"),
            ("interface-enable", &["Gi1"], "not NAME=VALUE"),
            ("interface-mtu", &["interface=a", "mtu=9"], "from 68 to 65535"),
            ("static-route-add", &["prefix=10.0.0.1/8"], "no host bits"),
            ("bgp-neighbor-enable", &["neighbor=10.0.0.1", "local_as=1"], "no argument"),
        ] {
            assert!(read(name, words).unwrap_err().contains(expected), "{name} {words:?}");
        }
    }
}
