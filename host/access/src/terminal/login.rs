//! From an open shell to a terminal that is ready for commands: the greeting, privilege, then the setup commands.

use std::time::{Duration, Instant};

use linesman_core::description::terminal::Keystroke;
use secrecy::ExposeSecret;

use super::greeting::{Greeting, TerminalSecrets};
use super::listening::{Listening, Vacant, names_host};
use super::{Caps, Clock, Dialogue, End, Exchange, Interruption, Line, LineState, LoginError, Secret, Terminal};

const ERASE_LINE: &str = "\x15";

/// The most that a device may say before its first prompt, or to one setup command.
const MOST_BYTES: usize = 1 << 20;

impl TerminalSecrets {
    fn require_host(&self, shown: &str) -> Result<(), LoginError> {
        match self.host_names.first().filter(|_| !names_host(shown, &self.host_names)) {
            Some(name) => Err(LoginError::OtherDevice { shown: shown.into(), name: name.clone() }),
            None => Ok(()),
        }
    }

    /// Hides the secrets in a device's words, in case it echoed them.
    fn hide_in(&self, text: &mut String) {
        for secret in self.password.iter().chain(&self.enable).map(ExposeSecret::expose_secret) {
            if !secret.is_empty() {
                *text = text.replace(secret, "<hidden>");
            }
        }
    }
}

/// Where a login ended up.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Landing {
    /// Whether the prompt shows privilege. `None` on a platform whose prompts do not tell.
    pub privileged: Option<bool>,
    /// Whether the terminal asked for the password, and took it.
    pub took_password: bool,
    pub took_enable_secret: bool,
    pub setup: Vec<SetupReply>,
}

/// What a device said to a setup command. A rejection is no failure, since pagers are always driven.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SetupReply {
    pub command: String,
    pub text: String,
}

pub(crate) struct LoginDialogue {
    secrets: TerminalSecrets,
    timeout: Duration,
    clock: Clock,
    received: usize,
    step: Step,
    landing: Landing,
}

enum Step {
    Listening(Listening),
    Greeting(Greeting),
    TypingEnable(String, Exchange),
    Enabling(Greeting),
    Setup(String, Exchange),
}

impl LoginDialogue {
    pub fn new(secrets: TerminalSecrets, timeout: Duration, terminal: &Terminal, now: Instant) -> Self {
        let step = if terminal.is_serial() {
            Step::Listening(Listening::new(now))
        } else {
            Step::Greeting(Greeting::new(false, now))
        };
        Self { secrets, timeout, clock: Clock::start(now), received: 0, step, landing: Landing::default() }
    }

    /// `Ok(true)` once the terminal is ready.
    fn take_steps(&mut self, terminal: &mut Terminal, mut bytes: &[u8], now: Instant) -> Result<bool, LoginError> {
        let dialect = terminal.dialect.clone();
        let rules = dialect.rules();
        let caps = Caps { bytes: MOST_BYTES, idle: self.timeout, total: self.timeout };
        loop {
            let bytes = std::mem::take(&mut bytes);
            match &mut self.step {
                Step::Listening(listening) => {
                    self.step = Step::Greeting(match listening.advance(terminal, bytes, now)? {
                        None => return Ok(false),
                        Some(Vacant::AsksName { host, holds_key }) => {
                            host.iter().try_for_each(|host| self.secrets.require_host(host))?;
                            if holds_key {
                                terminal.type_text(ERASE_LINE);
                            }
                            terminal.answer_with(&self.secrets.username);
                            Greeting::after_the_name(now)
                        }
                        Some(Vacant::AsksEnter) => {
                            terminal.answer(Keystroke::Enter);
                            Greeting::new(false, now)
                        }
                    });
                    terminal.is_ours = true;
                    continue;
                }
                Step::Greeting(greeting) => {
                    if !greeting.advance(terminal, bytes, now, &self.secrets)? {
                        return Ok(false);
                    }
                    self.landing.took_password = greeting.has_sent_secret();
                    let stem = String::from_utf8_lossy(&dialect.stem(terminal.prompt())).into_owned();
                    self.secrets
                        .require_host(terminal.prompt())
                        .or_else(|other| self.secrets.require_host(&stem).or(Err(other)))?;
                    let wanted = self.secrets.enable.is_some() && dialect.is_unprivileged(terminal.prompt());
                    if let Some(enable) = rules.enable.as_ref().filter(|_| wanted) {
                        self.step =
                            Step::TypingEnable(enable.command.clone(), Exchange::new(&enable.command, caps, now));
                        continue;
                    }
                }
                Step::TypingEnable(command, exchange) => {
                    if let Some(reply) = exchange.advance(terminal, bytes, now) {
                        return Err(LoginError::Step { command: command.clone(), end: reply.end });
                    }
                    if !exchange.is_entered() {
                        return Ok(false);
                    }
                    self.step = Step::Enabling(Greeting::new(true, now));
                    continue;
                }
                Step::Enabling(greeting) => {
                    if !greeting.advance(terminal, bytes, now, &self.secrets)? {
                        return Ok(false);
                    }
                    // A device that never asked for the secret has not refused it, and its reads may still do.
                    if dialect.is_unprivileged(terminal.prompt()) && greeting.has_sent_secret() {
                        return Err(LoginError::Refused(Secret::Enable));
                    }
                    self.landing.took_enable_secret = greeting.has_sent_secret();
                }
                Step::Setup(command, exchange) => {
                    let Some(reply) = exchange.advance(terminal, bytes, now) else { return Ok(false) };
                    let command = command.clone();
                    if reply.end != End::Complete {
                        return Err(LoginError::Step { command, end: reply.end });
                    }
                    self.landing.setup.push(SetupReply { command, text: reply.text });
                }
            }
            let Some(command) = rules.setup.get(self.landing.setup.len()) else {
                self.landing.privileged = rules.enable.as_ref().map(|_| !dialect.is_unprivileged(terminal.prompt()));
                return Ok(true);
            };
            self.step = Step::Setup(command.clone(), Exchange::new(command, caps, now));
        }
    }

    fn give_up(&self, terminal: &Terminal, end: End) -> LoginError {
        match &self.step {
            Step::Listening(listening) if end == End::Disconnected => {
                LineState::HungUp(listening.shown().into()).into()
            }
            Step::Listening(listening) => LineState::Busy(listening.shown().into()).into(),
            Step::Greeting(greeting) | Step::Enabling(greeting) => greeting.explain(terminal, |said| match end {
                // Many Telnet servers say no by hanging up.
                End::Disconnected if terminal.line == Line::Telnet && greeting.has_sent_secret() => {
                    LoginError::Refused(Secret::Terminal)
                }
                End::Disconnected => LoginError::HungUp { said },
                End::TooLarge { bytes } => LoginError::TooLarge { bytes },
                _ => LoginError::TimedOut { said },
            }),
            Step::TypingEnable(command, _) | Step::Setup(command, _) => {
                LoginError::Step { command: command.clone(), end }
            }
        }
    }

    fn without_secrets(&self, mut error: LoginError) -> LoginError {
        use LoginError::*;
        if let NoFreeSession { said: text }
        | HungUp { said: text }
        | TimedOut { said: text }
        | Shell { prompt: text }
        | Configuration { prompt: text }
        | UnknownPrompt { line: text }
        | Question { asked: text }
        | Step { end: End::WrongEcho { shown: text } | End::Question { asked: text }, .. } = &mut error
        {
            self.secrets.hide_in(text);
        }
        error
    }
}

impl Dialogue for LoginDialogue {
    type Outcome = Result<Landing, LoginError>;

    fn advance(&mut self, terminal: &mut Terminal, bytes: &[u8], now: Instant) -> Option<Self::Outcome> {
        self.clock.tick(now, false);
        self.received += bytes.len();
        let error = match self.take_steps(terminal, bytes, now) {
            Ok(true) => return Some(Ok(std::mem::take(&mut self.landing))),
            Ok(false) if self.received > MOST_BYTES => self.give_up(terminal, End::TooLarge { bytes: MOST_BYTES }),
            Ok(false) if self.clock.running_for(self.timeout) => {
                self.give_up(terminal, End::TooSlow { after: self.timeout })
            }
            Ok(false) => return None,
            Err(error) => error,
        };
        terminal.is_ours &= error != LoginError::Refused(Secret::Terminal);
        Some(Err(self.without_secrets(error)))
    }

    fn deadline(&self) -> Instant {
        self.clock.wake.min(match &self.step {
            Step::Listening(listening) => listening.clock.wake,
            Step::Greeting(greeting) | Step::Enabling(greeting) => greeting.clock.wake,
            Step::TypingEnable(_, exchange) | Step::Setup(_, exchange) => exchange.deadline(),
        })
    }

    fn interrupt(&mut self, terminal: &mut Terminal, _why: Interruption) -> Self::Outcome {
        Err(self.without_secrets(self.give_up(terminal, End::Disconnected)))
    }
}
