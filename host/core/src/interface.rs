//! Whether two names are of one interface, however a device or a person abbreviates them.

use std::sync::LazyLock;

/// A name in its parts: `Gi1/0/1.10` is of the kind `gi`, with the number `1/0/1` and the unit `10`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Name<'a> {
    /// In lower case.
    pub kind: String,
    pub number: &'a str,
    unit: Option<&'a str>,
}

impl<'a> Name<'a> {
    pub fn of(name: &'a str) -> Self {
        let (kind, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
        let (number, unit) =
            rest.trim().split_once('.').map_or((rest.trim(), None), |(number, unit)| (number, Some(unit)));
        Self { kind: kind.trim_matches([' ', '-', '.']).to_lowercase(), number, unit }
    }

    /// Whatever their units.
    fn is_short_for(&self, long: &Self) -> bool {
        let is_abbreviated = || match (interface_type(&self.kind), interface_type(&long.kind)) {
            (Some(short), Some(full)) => short == full && self.kind.len() <= long.kind.len(),
            _ => self.kind.len() >= 2 && long.kind.starts_with(&self.kind),
        };
        self.number.eq_ignore_ascii_case(long.number)
            && (self.kind == long.kind || !self.number.is_empty() && is_abbreviated())
    }

    fn is_on_the_port_of(&self, other: &Self) -> bool {
        self.is_short_for(other) || other.is_short_for(self)
    }
}

/// The full name of the type that these lower-case letters stand for, if it is a known one.
pub(crate) fn interface_type(typed: &str) -> Option<&'static str> {
    static TYPES: LazyLock<Vec<Vec<&str>>> = LazyLock::new(|| {
        let lines = include_str!("interface-types.txt").lines().filter(|line| !line.starts_with('#'));
        lines.map(|line| line.split(' ').collect()).collect()
    });
    if typed.len() < 2 || typed.ends_with('-') {
        return None;
    }
    TYPES.iter().find(|names| names.iter().any(|name| name.starts_with(typed))).map(|names| names[0])
}

/// Whether a word names an interface: `gi0/1` does for `GigabitEthernet0/1`.
pub fn abbreviates(word: &str, name: &str) -> bool {
    let (word, name) = (Name::of(word), Name::of(name));
    word.is_short_for(&name) && word.unit == name.unit
}

/// Whether either name abbreviates the other.
pub fn same_interface(first: &str, second: &str) -> bool {
    abbreviates(first, second) || abbreviates(second, first)
}

/// Like [`same_interface`], for the tables of a switch, which may name a port by its unit 0.
pub fn same_switchport(first: &str, second: &str) -> bool {
    let (first, second) = (Name::of(first), Name::of(second));
    first.is_on_the_port_of(&second) && first.unit.unwrap_or("0") == second.unit.unwrap_or("0")
}

/// Whether both are on one physical port, as its subinterfaces are.
pub fn same_port(first: &str, second: &str) -> bool {
    Name::of(first).is_on_the_port_of(&Name::of(second))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_comparisons_differ_only_in_units() {
        for (first, second, expected) in [
            ("Gi1/0/1", "GigabitEthernet1/0/1", [true; 3]),
            ("Ethernet1/2", "Eth 1/2", [true; 3]),
            ("Po1", "port-channel1", [true; 3]),
            ("ae1.0", "ae1", [false, true, true]),
            ("ae1.10", "ae1", [false, false, true]),
            ("Gi1/0/1", "Gi1/0/10", [false; 3]),
            ("Gi1/0/1", "Te1/0/1", [false; 3]),
            ("ge-0/0/1", "xe-0/0/1", [false; 3]),
            ("BE10", "Bundle-Ether10", [true; 3]),
            ("GE0/0/1", "GigabitEthernet0/0/1", [true; 3]),
            ("Tw1/0/1", "TwentyFiveGigE1/0/1", [false; 3]),
            ("Eth1", "Eth-Trunk1", [false; 3]),
            ("lan", "la", [false; 3]),
        ] {
            assert_eq!(
                [same_interface, same_switchport, same_port].map(|same| same(first, second)),
                expected,
                "{first}"
            );
        }
        assert!(abbreviates("gi0/1", "GigabitEthernet0/1") && !abbreviates("GigabitEthernet0/1", "gi0/1"));
    }
}
