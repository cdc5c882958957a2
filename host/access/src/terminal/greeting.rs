//! Gets past banners and questions to a prompt, and proves that it is one.

use std::fmt;
use std::time::{Duration, Instant};

use linesman_core::description::terminal::{Keystroke, LoginFailureReason};
use secrecy::{ExposeSecret, SecretString};

use super::{Clock, Dialect, End, Line, LineState, Prompt, PromptKind, Terminal, quoted};

/// Before a line that fits no pattern is tested with a probe.
const SUSPICION: Duration = Duration::from_secs(1);
/// Before an undeclared question or a failure message is taken to be final.
const PATIENCE: Duration = Duration::from_secs(3);
/// Before an SSH session that has said nothing at all is sent an Enter.
const MUTE: Duration = Duration::from_secs(10);
const EAGER_PROBES: usize = 4;
const MOST_PROBES: usize = 10;
const MOST_ANSWERS: usize = 50;
const MOST_HEADERS: usize = 4;

/// Why a terminal gave no prompt that commands may be typed at.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LoginError {
    #[error("the device refused {0}")]
    Refused(Secret),
    #[error("the password has expired, and Linesman never changes one; set a new password by hand")]
    PasswordExpired,
    #[error("the device has no free session: {}", quoted(.said))]
    NoFreeSession { said: String },
    #[error("the account lands in a shell ({}), not in the CLI; change its login shell, or the platform in the inventory", quoted(.prompt))]
    Shell { prompt: String },
    #[error("the account lands in configuration mode ({}), where Linesman types nothing", quoted(.prompt))]
    Configuration { prompt: String },
    #[error("{} is not a prompt of this platform; check the platform in the inventory", quoted(.line))]
    UnknownPrompt { line: String },
    #[error("at login the device asked {}, which got no answer; log in by hand once", quoted(.asked))]
    Question { asked: String },
    #[error("the device hung up before its first prompt{}", last_words(.said))]
    HungUp { said: String },
    #[error("the device showed no prompt in time{}", last_words(.said))]
    TimedOut { said: String },
    #[error("the device sent over {bytes} bytes before its first prompt")]
    TooLarge { bytes: usize },
    #[error("the login step {command:?} failed: {end}")]
    Step { command: String, end: End },
    #[error(transparent)]
    Line(#[from] LineState),
    #[error(
        "the line leads to {}, which is not {name}, so no command was sent; correct the line in the inventory, or add \
         =HOSTNAME to it if that is this device's prompt",
        quoted(.shown)
    )]
    OtherDevice { shown: String, name: String },
}

fn last_words(said: &str) -> String {
    if said.is_empty() { String::new() } else { format!("; its last words were {}", quoted(said)) }
}

/// Which secret a device refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Secret {
    /// The password or key of the SSH login.
    Ssh,
    /// The password, when it was asked for in the terminal.
    Terminal,
    Enable,
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ssh => "the credential",
            Self::Terminal => "the name and password that it asked for in the terminal",
            Self::Enable => "the enable secret",
        })
    }
}

/// What the terminal may be asked for.
#[derive(Default)]
pub(crate) struct TerminalSecrets {
    pub username: String,
    pub password: Option<SecretString>,
    pub enable: Option<SecretString>,
    /// False if SSH let the client in without a credential.
    pub ssh_checked_credential: bool,
    /// On a serial line, the names of the device that is meant. Its prompt must show one.
    pub host_names: Vec<String>,
}

/// The search for a prompt, after the shell has opened or after the enable command.
pub(super) struct Greeting {
    pub clock: Clock,
    enabling: bool,
    heard: bool,
    username_sent: bool,
    secret_sent: bool,
    answers: usize,
    gate_answered: bool,
    probes: usize,
    candidate: Option<Candidate>,
    /// The latest message that would explain a failure. It counts only if no prompt follows, since banners say anything.
    failure: Option<(LoginFailureReason, String)>,
    last_line: String,
    /// A finished line began like a prompt, so a log line may have pushed the real one up.
    passed_prompt: bool,
    /// The last finished line but for log lines, which may have pushed a question up.
    last_said: String,
}

/// A line that has been probed.
struct Candidate {
    prompt: Prompt,
    /// Its own line has ended.
    left: bool,
    /// The lines since then that are neither blank nor log lines.
    between: Vec<String>,
}

impl Greeting {
    pub fn new(enabling: bool, now: Instant) -> Self {
        Self {
            clock: Clock::start(now),
            enabling,
            heard: false,
            username_sent: false,
            secret_sent: false,
            answers: 0,
            gate_answered: false,
            probes: 0,
            candidate: None,
            failure: None,
            last_line: String::new(),
            passed_prompt: false,
            last_said: String::new(),
        }
    }

    /// For a line whose question for the name has been answered.
    pub fn after_the_name(now: Instant) -> Self {
        Self { username_sent: true, ..Self::new(false, now) }
    }

    /// `Ok(true)` once the terminal has learned its prompt.
    pub fn advance(
        &mut self,
        terminal: &mut Terminal,
        bytes: &[u8],
        now: Instant,
        secrets: &TerminalSecrets,
    ) -> Result<bool, LoginError> {
        self.clock.tick(now, !bytes.is_empty());
        self.heard |= !bytes.is_empty();
        terminal.read(bytes, |line, _, dialect| self.line(line, dialect));
        let dialect = terminal.dialect.clone();
        let line = terminal.screen.current().unwrap_or_default().into_owned();
        if self.confirm(&line, terminal)? {
            return Ok(true);
        }
        let awaits_probe = self.candidate.as_ref().is_some_and(|it| !it.left && it.prompt.is(&line, &dialect));
        if awaits_probe || !self.clock.quiet_for(terminal.login_quiet()) {
            return Ok(false);
        }
        if !self.answer(&line, terminal, secrets)? {
            self.probe_if_due(&line, terminal)?;
        }
        Ok(false)
    }

    pub fn has_sent_secret(&self) -> bool {
        self.secret_sent
    }

    /// The best explanation for a login that ended without a prompt.
    pub fn explain(&self, terminal: &Terminal, otherwise: impl FnOnce(String) -> LoginError) -> LoginError {
        let current = terminal.screen.current().unwrap_or_default();
        let said = if current.trim().is_empty() { &self.last_line } else { current.trim() };
        let failure = terminal.dialect.login_failure(said).map(|reason| (reason, said.to_owned()));
        self.declared_failure(failure.or_else(|| self.failure.clone())).unwrap_or_else(|| otherwise(said.into()))
    }

    fn declared_failure(&self, failure: Option<(LoginFailureReason, String)>) -> Option<LoginError> {
        match failure? {
            (LoginFailureReason::PasswordExpired, _) => Some(LoginError::PasswordExpired),
            (LoginFailureReason::NoFreeSession, said) => Some(LoginError::NoFreeSession { said }),
            (LoginFailureReason::Refused, _) => self.secret_sent.then(|| self.refusal()),
        }
    }

    fn refusal(&self) -> LoginError {
        LoginError::Refused(if self.enabling { Secret::Enable } else { Secret::Terminal })
    }

    fn line(&mut self, line: &str, dialect: &Dialect) {
        let text = line.trim();
        if let Some(candidate) = &mut self.candidate {
            if !candidate.left || candidate.prompt.is(line, dialect) {
                candidate.left = true;
                candidate.between.clear();
            } else if !text.is_empty() && !dialect.is_log_line(text) && candidate.between.len() <= MOST_HEADERS {
                candidate.between.push(text.into());
            }
        }
        if text.is_empty() {
            return;
        }
        let head = text.find(['#', '>', '$']).map_or("", |end| &text[..=end]);
        self.passed_prompt |= dialect.prompt_kind(head) == Some(PromptKind::Command) && head.len() > 1;
        self.last_line = text.into();
        if !dialect.without_log_line(text).is_empty() {
            self.last_said = dialect.without_log_line(text).into();
        }
        if let Some(reason) = dialect.login_failure(text) {
            self.failure = Some((reason, text.into()));
        }
    }

    /// Whether the candidate has come again, with nothing unexplained in between.
    fn confirm(&mut self, line: &str, terminal: &mut Terminal) -> Result<bool, LoginError> {
        let dialect = terminal.dialect.clone();
        let Some(candidate) = self.candidate.as_ref().filter(|it| it.left && it.prompt.is(line, &dialect)) else {
            return Ok(false);
        };
        if !candidate.between.iter().all(|line| candidate.prompt.is_header(line, &dialect)) {
            return Ok(false);
        }
        for shown in candidate.between.iter().map(String::as_str).chain([candidate.prompt.shown()]) {
            match dialect.prompt_kind(shown) {
                Some(PromptKind::Configuration) => return Err(LoginError::Configuration { prompt: shown.into() }),
                Some(PromptKind::Shell) => return Err(LoginError::Shell { prompt: shown.into() }),
                _ => {}
            }
        }
        if dialect.prompt_kind(candidate.prompt.shown()).is_none() {
            return Err(LoginError::UnknownPrompt { line: line.into() });
        }
        terminal.prompt = candidate.prompt.clone();
        terminal.is_ours = true;
        Ok(true)
    }

    /// Whether the line is a question.
    fn answer(&mut self, line: &str, terminal: &mut Terminal, secrets: &TerminalSecrets) -> Result<bool, LoginError> {
        let dialect = terminal.dialect.clone();
        let key = dialect.login_answer(line).or_else(|| dialect.pager(line).map(|pager| pager.answer));
        let is_plain = terminal.line != Line::Ssh;
        let question = match dialect.without_log_line(line) {
            "" if terminal.is_serial() && !self.secret_sent && Dialect::asks_for_a_secret(&self.last_said) => {
                &self.last_said
            }
            said if is_plain => said,
            _ => line,
        };
        let asks_secret = if self.enabling {
            dialect.asks_enable_secret(question)
        } else if is_plain {
            dialect.asks_password(question) || Dialect::asks_for_a_secret(question)
        } else {
            // If SSH took the password, a bare question for it may be anything, such as a banner or a second factor.
            dialect.asks_password(line) && (self.username_sent || !secrets.ssh_checked_credential)
        };
        let asks_username = match self.enabling {
            true => Dialect::asks_for_a_name(question),
            false => dialect.asks_username(question) || is_plain && dialect.asks_to_log_in(question).is_some(),
        };
        let secret = if self.enabling { &secrets.enable } else { &secrets.password };
        if terminal.screen.is_answered() && (key.is_some() || asks_secret || asks_username) {
            return Ok(true);
        }
        // A key-press gate may end its line before it waits.
        let gate_above = dialect.login_answer(&self.last_line).filter(|key| {
            let harmless = matches!(key, Keystroke::Space | Keystroke::Enter | Keystroke::CtrlY);
            harmless && line.trim().is_empty() && !self.gate_answered && self.clock.quiet_for(SUSPICION)
        });
        if let Some(key) = key.or(gate_above).filter(|_| self.answers < MOST_ANSWERS) {
            self.answers += 1;
            self.gate_answered = true;
            terminal.answer(key);
        } else if Dialect::asks_new_password(line) {
            return Err(LoginError::PasswordExpired);
        } else if (asks_secret || asks_username) && self.secret_sent {
            return Err(self.refusal());
        } else if let Some(secret) = secret.as_ref().filter(|_| asks_secret) {
            self.secret_sent = true;
            (self.failure, terminal.is_ours) = (None, true);
            terminal.answer_with(secret.expose_secret());
        } else if asks_username && !self.username_sent && secret.is_some() {
            self.username_sent = true;
            terminal.answer_with(&secrets.username);
        } else if Dialect::looks_like_question(line) {
            if self.clock.quiet_for(PATIENCE) {
                return Err(self.explain(terminal, |asked| LoginError::Question { asked }));
            }
            return Ok(true);
        } else {
            return Ok(false);
        }
        (self.candidate, self.passed_prompt) = (None, false);
        Ok(true)
    }

    fn probe_if_due(&mut self, line: &str, terminal: &mut Terminal) -> Result<(), LoginError> {
        let dialect = terminal.dialect.clone();
        // One `#` may be a shell's prompt, but is more often the start of a banner.
        let fits = dialect.prompt_kind(line).is_some() && line.trim().len() > 1;
        if fits || line.trim_end().ends_with(['#', '>', '$', '%', ']']) {
            if !(fits && self.probes < EAGER_PROBES || self.clock.quiet_for(SUSPICION)) {
                return Ok(());
            }
            let mut prompt = Prompt::new(line, &dialect);
            if let Some(before) = self.candidate.take().filter(|before| before.prompt.is(line, &dialect)) {
                // They count as headers only if the next probe brings them again.
                prompt.learned_headers = before.between;
            }
            self.candidate = Some(Candidate { prompt, left: false, between: Vec::new() });
        } else if self.passed_prompt && (self.secret_sent || !self.enabling) {
            let after_log_line = dialect.is_log_line(line) || line.is_empty() && dialect.is_log_line(&self.last_line);
            if !self.clock.quiet_for(if after_log_line { dialect.rules().login_quiet } else { PATIENCE }) {
                return Ok(());
            }
        } else if !self.heard && self.probes == 0 && !self.enabling && terminal.line == Line::Ssh {
            if !self.clock.quiet_for(MUTE) {
                return Ok(());
            }
        } else {
            let last_words = self.failure.clone().filter(|(_, said)| *said == self.last_line);
            return self.declared_failure(last_words).filter(|_| self.clock.quiet_for(PATIENCE)).map_or(Ok(()), Err);
        }
        if self.probes == MOST_PROBES {
            return Err(self.explain(terminal, |line| LoginError::UnknownPrompt { line }));
        }
        self.probes += 1;
        self.passed_prompt = false;
        terminal.probe();
        Ok(())
    }
}
