//! A CLI that plays back what a real device once said.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, PoisonError};

use crate::{Answer, Cli};

/// How the reply to a command that cannot be played back begins.
pub const NOT_RECORDED: &str = "% Not in this recording";

/// Each command's replies, in the order in which they were recorded.
pub type Samples = BTreeMap<String, Vec<String>>;

/// A repeated command gets successive samples, across connections too.
///
/// Once they are used up, a reply that never changed is given again. One that did change is not: a counter that
/// stood still would be false evidence.
pub struct Replay {
    samples: Samples,
    played: Mutex<HashMap<String, usize>>,
    /// Start again with the first in that case. A counter then falls, as one does that was cleared.
    pub loops: bool,
}

impl Replay {
    pub fn new(samples: Samples) -> Self {
        Self { samples, played: Mutex::default(), loops: false }
    }

    pub fn reply(&self, line: &str) -> String {
        let Some((line, samples)) = self.samples.get_key_value(line.trim()) else {
            return format!("{NOT_RECORDED}: the device was never asked this.");
        };
        let mut played = self.played.lock().unwrap_or_else(PoisonError::into_inner);
        let turn = played.entry(line.clone()).or_default();
        let unchanging = samples.first().filter(|first| samples.iter().all(|sample| sample == *first));
        let sample = samples.get(if self.loops { *turn % samples.len().max(1) } else { *turn }).or(unchanging).cloned();
        *turn += 1;
        sample.unwrap_or_else(|| format!("{NOT_RECORDED}: the device was asked this only {} times.", samples.len()))
    }
}

impl Cli for Replay {
    fn answer(&self, line: &str) -> Answer {
        self.reply(line).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replay(command: &str, samples: &[&str]) -> Replay {
        Replay::new([(command.to_owned(), samples.iter().map(ToString::to_string).collect())].into())
    }

    #[test]
    fn a_counter_gives_its_samples_in_turn_and_never_stands_still() {
        let replay = replay("show counters", &["drops 1", "drops 9"]);
        assert_eq!([replay.reply("show counters"), replay.reply("show counters")], ["drops 1", "drops 9"]);
        assert!(replay.reply("show counters").starts_with(NOT_RECORDED));
    }

    #[test]
    fn an_unchanging_reply_repeats_and_an_unknown_command_says_so() {
        let replay = replay("show version", &["8.4", "8.4"]);
        assert!((0..3).all(|_| replay.reply("show version") == "8.4"));
        assert!(replay.reply("show clock").starts_with(NOT_RECORDED));
    }
}
