//! Logs out of a serial line, which would otherwise keep the session for whoever comes next.

use std::time::{Duration, Instant};

use super::{Caps, Clock, Dialogue, Exchange, Interruption, Prompt, PromptKind, Terminal};

const AT_REST: Duration = Duration::from_millis(200);
const PATIENCE: Duration = Duration::from_secs(3);
/// Each log line pushes the prompt up again.
const MOST_REDRAWS: usize = 5;
const LONGEST: Duration = Duration::from_secs(30);

/// Its outcome is whether the command to log out was entered.
pub(crate) struct Parting {
    clock: Clock,
    /// Our own command may still be running, or stand half typed.
    interrupts: bool,
    /// Nothing of ours is on its way, so whatever is typed is another's.
    was_idle: bool,
    redraws: usize,
    logout: Option<Exchange>,
}

impl Parting {
    pub fn new(was_idle: bool, terminal: &Terminal, now: Instant) -> Self {
        let interrupts = !was_idle && !terminal.prompt().is_empty();
        Self { clock: Clock::start(now), interrupts, was_idle, redraws: 0, logout: None }
    }
}

impl Dialogue for Parting {
    type Outcome = bool;

    fn advance(&mut self, terminal: &mut Terminal, bytes: &[u8], now: Instant) -> Option<bool> {
        self.clock.tick(now, !bytes.is_empty());
        let is_late = self.clock.running_for(LONGEST);
        match &mut self.logout {
            // The server may drop what it has not passed on when the connection ends.
            Some(logout) if logout.is_entered() => return (is_late || self.clock.quiet_for(AT_REST)).then_some(true),
            Some(logout) => {
                self.clock.quiet_for(AT_REST);
                return logout.advance(terminal, bytes, now).map(|_| false);
            }
            None => {}
        }
        let mut is_taken = false;
        terminal.read(bytes, |line, prompt, dialect| is_taken |= prompt.has_typing(line, dialect));
        if is_late || (is_taken && self.was_idle) {
            return Some(false);
        }
        if std::mem::take(&mut self.interrupts) {
            terminal.type_text("\x03");
        }
        let (dialect, line) = (terminal.dialect.clone(), terminal.screen.current().unwrap_or_default().into_owned());
        if matches!(dialect.prompt_kind(&line), Some(PromptKind::Command | PromptKind::Shell)) {
            if self.clock.quiet_for(AT_REST) {
                terminal.prompt = Prompt::new(&line, &dialect);
                let caps = Caps { bytes: 1 << 16, idle: PATIENCE, total: LONGEST };
                self.logout = Some(Exchange::new(dialect.rules().console?.logout.as_str(), caps, now));
                return self.advance(terminal, &[], now);
            }
        } else if !dialect.without_log_line(&line).is_empty() || self.redraws == MOST_REDRAWS {
            return self.clock.quiet_for(PATIENCE).then_some(false);
        } else if self.clock.quiet_for(AT_REST) {
            terminal.redraw();
            (self.redraws, self.clock.last_heard) = (self.redraws + 1, now);
            self.clock.quiet_for(AT_REST);
        }
        None
    }

    fn deadline(&self) -> Instant {
        let typing = self.logout.iter().filter(|logout| !logout.is_entered());
        typing.map(Exchange::deadline).fold(self.clock.wake, Instant::min)
    }

    fn interrupt(&mut self, _: &mut Terminal, _: Interruption) -> bool {
        self.logout.as_ref().is_some_and(Exchange::is_entered)
    }
}
