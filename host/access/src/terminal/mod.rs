//! The conversation with a device's CLI, as state machines with no I/O: bytes and time in; bytes, deadlines and
//! results out.
//!
//! The prompt is learned at login. A command's echo is checked before Enter is sent, and its reply ends only when the
//! device has confirmed the prompt by showing it again. Silence never means that a reply is whole.

mod dialect;
mod echo;
mod exchange;
mod exec;
mod greeting;
mod listening;
mod login;
mod parting;
mod prompt;
mod replay;
mod reply;
mod screen;
mod transcript;
pub mod wire_text;

use std::sync::Arc;
use std::time::{Duration, Instant};

use linesman_core::description::terminal::{Enter, Keystroke, Probe, Redraw};

pub use dialect::{Dialect, DialectError, PromptKind};
pub(crate) use exchange::Exchange;
pub(crate) use exec::Exec;
pub(crate) use greeting::TerminalSecrets;
pub use greeting::{LoginError, Secret};
pub use listening::LineState;
pub(crate) use login::LoginDialogue;
pub use login::{Landing, SetupReply};
pub(crate) use parting::Parting;
pub use replay::{replay, replay_wire};
pub(crate) use reply::quoted;
pub use reply::{Caps, End, Reply};

use prompt::Prompt;
use screen::Screen;

/// One stretch of the conversation: a login, or a command and its reply.
pub(crate) trait Dialogue {
    type Outcome;

    /// Takes what has arrived, which is nothing when a deadline has passed. Must be called once to begin.
    fn advance(&mut self, terminal: &mut Terminal, bytes: &[u8], now: Instant) -> Option<Self::Outcome>;

    /// When to call `advance` if nothing arrives.
    fn deadline(&self) -> Instant;

    fn interrupt(&mut self, terminal: &mut Terminal, why: Interruption) -> Self::Outcome;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Interruption {
    /// The device closed the channel or the connection.
    Closed {
        exit_status: Option<u32>,
    },
    Cancelled,
}

/// What the terminal is on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Line {
    Ssh,
    Telnet,
    /// It keeps its state between connections, and others may type on it.
    Serial,
}

/// What lasts from one dialogue to the next.
pub(crate) struct Terminal {
    dialect: Arc<Dialect>,
    screen: Screen,
    prompt: Prompt,
    outgoing: Vec<u8>,
    /// How long the device took to answer the probe that ended the last reply.
    probe_time: Duration,
    line: Line,
    /// We began the session, and nobody else has been seen to type in it.
    pub is_ours: bool,
}

impl Terminal {
    pub fn new(dialect: Arc<Dialect>) -> Self {
        Self::on(Line::Ssh, dialect)
    }

    pub fn on(line: Line, dialect: Arc<Dialect>) -> Self {
        let (screen, prompt, outgoing, probe_time) = Default::default();
        Self { dialect, screen, prompt, outgoing, probe_time, line, is_ours: line == Line::Ssh }
    }

    pub fn is_serial(&self) -> bool {
        self.line == Line::Serial
    }

    /// How long the device must be silent before a line may be a question or its first prompt.
    fn login_quiet(&self) -> Duration {
        // Without SSH's packets, a line may arrive letter by letter.
        let least = if self.line == Line::Ssh { Duration::ZERO } else { Duration::from_millis(200) };
        self.dialect.rules().login_quiet.max(least)
    }

    pub fn prompt(&self) -> &str {
        self.prompt.shown().trim_start()
    }

    /// The bytes that are to be sent now.
    pub fn take_outgoing(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.outgoing)
    }

    /// Renders the bytes, and hands over each line that they finish.
    fn read(&mut self, bytes: &[u8], mut on_line: impl FnMut(&str, &Prompt, &Dialect)) {
        let Self { dialect, screen, prompt, outgoing, .. } = self;
        screen.feed(bytes, dialect, outgoing, &mut |line| on_line(line, prompt, dialect));
    }

    fn type_text(&mut self, text: &str) {
        self.outgoing.extend_from_slice(text.as_bytes());
    }

    fn enter(&mut self) {
        self.type_text(match self.dialect.rules().enter {
            _ if self.line != Line::Ssh => "\r",
            Enter::Cr => "\r",
            Enter::Lf => "\n",
            Enter::Crlf => "\r\n",
        });
    }

    fn redraw(&mut self) {
        self.type_text(match self.dialect.rules().console.map(|console| console.redraw) {
            Some(Redraw::CtrlL) => "\x0c",
            Some(Redraw::CtrlR) => "\x12",
            None => "",
        });
    }

    /// Asks for a fresh prompt. Where another may have typed, Enter goes only to a prompt that is seen to be empty.
    fn probe(&mut self) {
        let is_empty_prompt = |line: &str| {
            self.prompt.is(line, &self.dialect) || self.dialect.prompt_kind(line) == Some(PromptKind::Command)
        };
        if (self.is_serial() || !self.is_ours) && !self.screen.current().is_some_and(|line| is_empty_prompt(&line)) {
            return self.redraw();
        }
        if self.dialect.rules().probe == Probe::SpaceEnter {
            self.type_text(" ");
        }
        self.enter();
    }

    /// Answers the question on the current line.
    fn answer(&mut self, key: Keystroke) {
        self.screen.mark_answered();
        self.type_text(match key {
            Keystroke::Space => " ",
            Keystroke::Enter => "",
            Keystroke::CtrlY => "\x19",
            Keystroke::A => "a",
            Keystroke::C => "c",
            Keystroke::N | Keystroke::NEnter => "n",
            Keystroke::Q => "q",
            Keystroke::NoEnter => "no",
        });
        if matches!(key, Keystroke::Enter | Keystroke::NEnter | Keystroke::NoEnter) {
            self.enter();
        }
    }

    /// Answers the question on the current line with a name or a secret.
    fn answer_with(&mut self, text: &str) {
        self.type_text(text);
        self.answer(Keystroke::Enter);
    }
}

/// A dialogue's sense of time. Each question about time that is answered "not yet" sets the next deadline.
#[derive(Debug)]
struct Clock {
    now: Instant,
    started: Instant,
    last_heard: Instant,
    wake: Instant,
}

impl Clock {
    /// Stands in for longer times, which an `Instant` may not hold.
    const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

    fn start(now: Instant) -> Self {
        Self { now, started: now, last_heard: now, wake: now }
    }

    fn tick(&mut self, now: Instant, heard: bool) {
        self.now = now;
        self.wake = now + Self::LONGEST;
        if heard {
            self.last_heard = now;
        }
    }

    fn quiet_for(&mut self, span: Duration) -> bool {
        self.reached(self.last_heard, span)
    }

    fn running_for(&mut self, span: Duration) -> bool {
        self.reached(self.started, span)
    }

    fn reached(&mut self, since: Instant, span: Duration) -> bool {
        let moment = since + span.min(Self::LONGEST);
        if self.now < moment {
            self.wake = self.wake.min(moment);
        }
        self.now >= moment
    }
}
