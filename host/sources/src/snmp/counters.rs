//! How far counters rose between two readings, across a wrap and never across a restart.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

const WRAP_32: i128 = 1 << 32;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Reading {
    pub at: Timestamp,
    /// The agent's uptime in hundredths of a second, which itself wraps after 497 days.
    pub ticks: i128,
    pub interfaces: BTreeMap<String, Counters>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Counters {
    /// Changes when this interface's counters start again.
    pub discontinuity: Option<i128>,
    pub narrow: BTreeMap<String, i128>,
    /// Of 64 bits, which never wrap in practice.
    pub wide: BTreeMap<String, i128>,
}

impl Reading {
    /// Whether the agent's uptime has not kept up with our clock.
    pub fn restarted_since(&self, earlier: &Self) -> bool {
        let passed = self.at.duration_since(earlier.at).as_millis() / 10;
        ((self.ticks - earlier.ticks).rem_euclid(WRAP_32) - passed).abs() > 1000 + passed / 100
            || (self.ticks < earlier.ticks && earlier.ticks + passed + 1000 < WRAP_32)
    }
}

impl Counters {
    /// `None` if they were reset in between.
    pub fn risen_since(&self, earlier: &Self) -> Option<BTreeMap<&str, i128>> {
        let mut rises = BTreeMap::new();
        for (now, before, wraps) in [(&self.narrow, &earlier.narrow, true), (&self.wide, &earlier.wide, false)] {
            for (name, value) in now {
                let Some(before) = before.get(name) else { continue };
                // A counter that falls from the lower half of its range was far more likely cleared than wrapped.
                if value < before && !(wraps && *before > WRAP_32 / 2) {
                    return None;
                }
                rises.insert(name.as_str(), if value < before { value + WRAP_32 - before } else { value - before });
            }
        }
        (self.discontinuity == earlier.discontinuity).then_some(rises)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrap_is_a_rise_and_a_reset_is_none() {
        let at = |value: i128| Counters { narrow: [("rx_errors".to_owned(), value)].into(), ..Counters::default() };
        assert_eq!(at(5).risen_since(&at(WRAP_32 - 5)).unwrap()["rx_errors"], 10);
        assert_eq!(at(5).risen_since(&at(900)), None);
        assert_eq!(Counters { discontinuity: Some(7), ..at(950) }.risen_since(&at(900)), None);
    }

    #[test]
    fn a_restart_is_told_from_a_wrap_of_the_uptime() {
        let at = |second, ticks| Reading { at: Timestamp::constant(second, 0), ticks, interfaces: BTreeMap::new() };
        assert!(!at(60, 5000).restarted_since(&at(0, WRAP_32 - 1000)));
        assert!(at(60, 500).restarted_since(&at(0, 900_000)));
        assert!(at(3600, 9000).restarted_since(&at(0, 1000)));
        assert!(at(3, 100).restarted_since(&at(0, 300)));
    }
}
