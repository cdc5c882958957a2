//! A command on an exec channel, where the exit status marks the end.

use std::time::Instant;

use super::transcript::without_blank_end;
use super::{Caps, Clock, Dialogue, End, Interruption, Reply, Terminal};

pub(crate) struct Exec {
    caps: Caps,
    clock: Clock,
    raw: Vec<u8>,
    text: String,
}

impl Exec {
    pub fn new(caps: Caps, now: Instant) -> Self {
        Self { caps, clock: Clock::start(now), raw: Vec::new(), text: String::new() }
    }

    fn finish(&mut self, end: impl FnOnce(&str) -> End, terminal: &mut Terminal) -> Reply {
        let mut text = std::mem::take(&mut self.text) + &terminal.screen.take_current();
        text.truncate(without_blank_end(&text).len());
        let raw = std::mem::take(&mut self.raw);
        Reply { raw, end: end(&text), text, unsolicited: Vec::new(), entered: true, new_prompt: None }
    }
}

impl Dialogue for Exec {
    type Outcome = Reply;

    fn advance(&mut self, terminal: &mut Terminal, bytes: &[u8], now: Instant) -> Option<Reply> {
        self.clock.tick(now, !bytes.is_empty());
        let admitted = &bytes[..bytes.len().min(self.caps.bytes - self.raw.len())];
        self.raw.extend_from_slice(admitted);
        terminal.read(admitted, |line, _, _| self.text.extend([line, "\n"]));
        let end = if admitted.len() < bytes.len() || self.text.len() / 4 > self.caps.bytes {
            End::TooLarge { bytes: self.caps.bytes }
        } else {
            self.caps.expired(&mut self.clock)?
        };
        Some(self.finish(|_| end, terminal))
    }

    fn deadline(&self) -> Instant {
        self.clock.wake
    }

    fn interrupt(&mut self, terminal: &mut Terminal, why: Interruption) -> Reply {
        let end = |text: &str| match why {
            Interruption::Cancelled => End::Cancelled,
            Interruption::Closed { exit_status: None } => End::Disconnected,
            Interruption::Closed { exit_status: Some(exit_status @ 1..) } if text.is_empty() => {
                End::Failed { exit_status }
            }
            Interruption::Closed { .. } => End::Complete,
        };
        self.finish(end, terminal)
    }
}
