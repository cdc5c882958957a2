//! One command and its reply.

use std::time::{Duration, Instant};

use super::echo::Echo;
use super::transcript::Transcript;
use super::{Caps, Clock, Dialect, Dialogue, End, Interruption, Prompt, PromptKind, Reply, Terminal};

// These waits apply only when a device does something unusual. None of them alone ends a reply as whole.
/// Before a line that is not the learned prompt is tested with a probe.
const SUSPICION: Duration = Duration::from_secs(1);
/// The same after a write, which often changes the prompt.
const SUSPICION_OF_WRITE: Duration = Duration::from_millis(100);
/// Before a wrong echo or an undeclared question is taken to be final, or an unanswered probe is sent again.
const PATIENCE: Duration = Duration::from_secs(3);
/// For answers to earlier probes, which a pager may have eaten, once the last probe has its answer.
const STRAGGLERS: Duration = Duration::from_millis(500);
/// After this many probes, each further one waits for silence.
const EAGER_PROBES: usize = 8;
/// Probes in a row that must bring a fresh prompt in the usual time. One that comes sooner or later than a round trip may
/// be more of a stalled reply.
const CONFIRMATIONS: usize = 2;
const JITTER: Duration = Duration::from_micros(500);
/// After this many answers out of time, the device's pace has changed, and silence has to confirm the end.
const MOST_RECHECKS: usize = 3;
const SETTLING: Duration = Duration::from_millis(50);

pub(crate) struct Exchange {
    stage: Stage,
    echo: Echo,
    caps: Caps,
    clock: Clock,
    raw: Vec<u8>,
    transcript: Transcript,
    probes: usize,
    last_probe: Instant,
    pages: u32,
    /// A line that is not the learned prompt, but is being tested as one.
    suspect: Option<Prompt>,
    /// The suspect turned out to be data, perhaps with the prompt glued to its end.
    cleared_suspect: bool,
    configuring: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Stage {
    New,
    Typing,
    /// Enter is sent, and the echo's line has not ended yet.
    Entered,
    Reading,
    /// The echo's line was changed after Enter was sent.
    Rewritten(String),
}

impl Exchange {
    pub fn new(command: &str, caps: Caps, now: Instant) -> Self {
        Self {
            stage: Stage::New,
            echo: Echo::new(command),
            caps,
            clock: Clock::start(now),
            raw: Vec::new(),
            transcript: Transcript::default(),
            probes: 0,
            last_probe: now,
            pages: 0,
            suspect: None,
            cleared_suspect: false,
            configuring: false,
        }
    }

    /// Whether the reply may end in configuration mode.
    pub fn configuring(self, configuring: bool) -> Self {
        Self { configuring, ..self }
    }

    pub(super) fn is_entered(&self) -> bool {
        !matches!(self.stage, Stage::New | Stage::Typing)
    }

    pub(super) fn probes(&self) -> usize {
        self.probes
    }

    fn begin(&mut self, terminal: &mut Terminal) {
        self.transcript.logs_are_data = terminal.dialect.reads_logs(self.echo.command());
        // A log line with no line end would run into the echo.
        let is_log_line = |line: &str| terminal.dialect.is_log_line(terminal.prompt.strip(line, &terminal.dialect).1);
        if terminal.screen.current().is_some_and(|line| is_log_line(&line)) {
            self.transcript.note_unsolicited(&terminal.screen.take_current());
        }
        self.stage = Stage::Typing;
        terminal.type_text(self.echo.command());
        if !terminal.dialect.rules().echo {
            terminal.screen.take_current();
            terminal.enter();
            self.stage = Stage::Reading;
        }
    }

    fn line(&mut self, line: &str, prompt: &Prompt, dialect: &Dialect) {
        match self.stage {
            Stage::New if prompt.is_header(line, dialect) => {}
            Stage::New => self.transcript.note_unsolicited(prompt.strip(line, dialect).1),
            Stage::Typing => self.transcript.note_unsolicited(self.echo.absorb(line, prompt, dialect)),
            Stage::Entered if self.echo.is_complete(line, prompt, dialect) == Some(true) => {
                self.transcript.note_unsolicited(self.echo.absorb(line, prompt, dialect));
                self.stage = Stage::Reading;
            }
            Stage::Entered if self.echo.is_spelled_out(line, prompt, dialect) => self.stage = Stage::Reading,
            Stage::Entered => self.stage = Stage::Rewritten(line.into()),
            Stage::Rewritten(_) => self.transcript.push(line, prompt, dialect),
            Stage::Reading => {
                if !self.transcript.has_data() {
                    // A log line between the echo and Enter makes a device draw the command again.
                    let (prompts, rest) = prompt.strip(line, dialect);
                    let redrawn = prompts > 0 && rest.trim_end() == self.echo.command();
                    if redrawn || !dialect.rules().echo && line.trim().is_empty() {
                        return self.transcript.restart();
                    }
                }
                if self.suspect.as_ref().is_some_and(|suspect| !line.trim().is_empty() && !suspect.is(line, dialect))
                    && !prompt.is_header(line, dialect)
                    && !self.transcript.is_aside(line, dialect)
                {
                    self.clear_suspect();
                }
                self.transcript.push(line, self.suspect.as_ref().unwrap_or(prompt), dialect);
            }
        }
    }

    fn clear_suspect(&mut self) {
        if self.suspect.take().is_some() {
            self.cleared_suspect = true;
            self.transcript.tail = None;
        }
    }

    /// Decides what to do about the unfinished line.
    fn react(&mut self, terminal: &mut Terminal) -> Option<End> {
        if let Stage::Rewritten(shown) = &self.stage {
            return Some(End::WrongEcho { shown: shown.clone() });
        }
        let is_awaited = matches!(self.stage, Stage::Typing | Stage::Reading);
        let line = terminal.screen.current().filter(|_| is_awaited)?.into_owned();
        match self.stage {
            Stage::Typing => self.check_echo(&line, terminal),
            Stage::Reading => self.look_for_end(&line, terminal),
            _ => None,
        }
    }

    fn check_echo(&mut self, line: &str, terminal: &mut Terminal) -> Option<End> {
        match self.echo.is_complete(line, &terminal.prompt, &terminal.dialect) {
            Some(true) => {
                terminal.enter();
                if terminal.probe_time.is_zero() {
                    terminal.probe_time = self.clock.now - self.clock.started;
                }
                self.stage = Stage::Entered;
                None
            }
            Some(false) => None,
            None => self.clock.quiet_for(PATIENCE).then(|| End::WrongEcho { shown: line.into() }),
        }
    }

    fn look_for_end(&mut self, line: &str, terminal: &mut Terminal) -> Option<End> {
        let dialect = terminal.dialect.clone();
        if let Some(key) = dialect.pager(line).map(|pager| pager.answer).or_else(|| dialect.command_answer(line)) {
            if terminal.screen.is_answered() {
                return None;
            }
            self.pages += 1;
            if self.pages >= dialect.rules().max_pages {
                return Some(End::TooManyPages { pages: self.pages });
            }
            terminal.answer(key);
            return None;
        }
        if terminal.prompt.is(line, &dialect) {
            self.clear_suspect();
        }
        let (prompts, rest) = self.suspect.as_ref().unwrap_or(&terminal.prompt).strip(line, &dialect);
        let at_prompt = match &self.transcript.tail {
            _ if prompts > 0 => rest.is_empty() || self.transcript.is_aside(rest, &dialect),
            Some(tail) if rest.trim().is_empty() => tail.interrupted,
            Some(_) => self.transcript.is_aside(rest, &dialect),
            None => false,
        };
        if at_prompt {
            return self.confirm(prompts, terminal);
        }
        if terminal.is_serial() && terminal.prompt.has_typing(line, &dialect) {
            // No probe here either: Enter would run what someone else has typed.
            return self.clock.quiet_for(PATIENCE).then(|| End::Taken { shown: line.into() });
        }
        if Dialect::looks_like_question(line) {
            // No probe here: Enter might be taken for yes.
            return self.clock.quiet_for(PATIENCE).then(|| End::Question { asked: line.into() });
        }
        let could_be_prompt = line.trim_end().ends_with(terminal.prompt()) || dialect.prompt_kind(line).is_some();
        let suspicion = if self.configuring && self.probes == 0 { SUSPICION_OF_WRITE } else { SUSPICION };
        if could_be_prompt && self.probes < 2 * EAGER_PROBES && self.clock.quiet_for(suspicion) {
            self.clear_suspect();
            self.suspect = Some(Prompt::new(line, &dialect));
            self.transcript.open_tail().probed_at = None;
            return self.confirm(1, terminal);
        }
        // Text of an unknown form may have followed the real prompt, which will not come again unless asked for.
        if self.transcript.passed_prompt && self.clock.quiet_for(SUSPICION) {
            self.probe(terminal);
        }
        None
    }

    /// The last line is a prompt, log lines aside. It is the end only if a probe brings a fresh one and nothing else.
    fn confirm(&mut self, prompts_on_line: usize, terminal: &mut Terminal) -> Option<End> {
        let tail = self.transcript.open_tail();
        let prompts = tail.prompts + prompts_on_line;
        let took = self.clock.last_heard.saturating_duration_since(self.last_probe);
        let is_on_time = (terminal.probe_time / 2..=2 * terminal.probe_time + JITTER).contains(&took);
        let is_settling = tail.rechecks == MOST_RECHECKS;
        let due = match tail.probed_at {
            Some(before) if prompts > before && !is_settling && !(is_on_time && tail.on_time + 1 == CONFIRMATIONS) => {
                tail.on_time = if is_on_time { tail.on_time + 1 } else { 0 };
                tail.rechecks += usize::from(!is_on_time);
                true
            }
            Some(before) if prompts > before => {
                if prompts <= self.probes && !self.clock.quiet_for(STRAGGLERS)
                    || is_settling && !self.clock.quiet_for(SETTLING)
                {
                    return None;
                }
                terminal.probe_time = took;
                tail.early_echoes += prompts_on_line.saturating_sub(1);
                return Some(End::Complete);
            }
            Some(_) => self.probes < 2 + tail.on_time + tail.rechecks && self.clock.quiet_for(PATIENCE),
            None => self.probes < EAGER_PROBES || self.clock.quiet_for(STRAGGLERS),
        };
        if due {
            tail.probed_at = Some(prompts);
            self.probe(terminal);
        }
        None
    }

    fn probe(&mut self, terminal: &mut Terminal) {
        self.probes += 1;
        self.last_probe = self.clock.now;
        self.transcript.note_probe();
        terminal.probe();
    }

    fn finish(&mut self, mut end: End, terminal: &mut Terminal) -> Reply {
        let dialect = terminal.dialect.clone();
        let (mut new_prompt, mut glued) = (None, None);
        if end == End::Complete {
            if let Some(suspect) = self.suspect.take() {
                new_prompt = Some(suspect.shown().to_owned());
                terminal.prompt = suspect;
            }
            let tail = self.transcript.open_tail();
            let mut shown = tail.headers.iter().map(String::as_str).chain([terminal.prompt()]);
            let forbidden = |line: &&str| match dialect.prompt_kind(line) {
                Some(PromptKind::Configuration) => !self.configuring,
                kind => kind == Some(PromptKind::Shell),
            };
            if let Some(prompt) = shown.find(forbidden) {
                end = End::WrongMode { prompt: prompt.into() };
            }
            // If the tail is one prompt short of the probes that were answered, that one was at the end of the data.
            glued = (self.cleared_suspect && tail.prompts < self.probes).then(|| terminal.prompt().to_owned());
        } else {
            self.clear_suspect();
            let line = terminal.screen.take_current();
            if self.stage == Stage::Reading && dialect.pager(&line).is_none() {
                self.transcript.push(&line, &terminal.prompt, &dialect);
            }
        }
        if matches!(end, End::Taken { .. } | End::WrongEcho { .. } | End::WrongMode { .. } | End::Question { .. }) {
            terminal.is_ours &= !terminal.is_serial();
        }
        let transcript = std::mem::take(&mut self.transcript);
        let (text, unsolicited) = transcript.finish(glued.as_deref(), &terminal.prompt, &dialect);
        Reply { raw: std::mem::take(&mut self.raw), text, end, unsolicited, entered: self.is_entered(), new_prompt }
    }
}

impl Dialogue for Exchange {
    type Outcome = Reply;

    fn advance(&mut self, terminal: &mut Terminal, bytes: &[u8], now: Instant) -> Option<Reply> {
        self.clock.tick(now, !bytes.is_empty());
        let admitted = &bytes[..bytes.len().min(self.caps.bytes - self.raw.len())];
        self.raw.extend_from_slice(admitted);
        self.transcript.make_room(admitted.len());
        let (is_shared, mut typed) = (self.stage == Stage::New && terminal.is_serial(), None);
        terminal.read(admitted, |line, prompt, dialect| {
            if is_shared && prompt.has_typing(line, dialect) {
                typed = Some(line.to_owned());
            }
            self.line(line, prompt, dialect)
        });
        if self.stage == Stage::New {
            // The start of a log line looks like typing until the rest has come.
            let unfinished = terminal.screen.current().filter(|line| {
                let rest = || terminal.prompt.strip(line, &terminal.dialect).1;
                is_shared && !terminal.dialect.without_log_line(rest()).is_empty()
            });
            if let Some(shown) = typed.or(unfinished.map(Into::into)) {
                let is_final = terminal.screen.current().as_deref() != Some(&shown) || self.clock.quiet_for(SUSPICION);
                let end = is_final.then_some(End::Taken { shown }).or_else(|| self.caps.expired(&mut self.clock))?;
                return Some(self.finish(end, terminal));
            }
            self.begin(terminal);
        }
        // Cursor movements can make the text larger than the bytes that drew it.
        let end = if admitted.len() < bytes.len() || self.transcript.len() / 4 > self.caps.bytes {
            End::TooLarge { bytes: self.caps.bytes }
        } else {
            self.react(terminal).or_else(|| self.caps.expired(&mut self.clock))?
        };
        Some(self.finish(end, terminal))
    }

    fn deadline(&self) -> Instant {
        self.clock.wake
    }

    fn interrupt(&mut self, terminal: &mut Terminal, why: Interruption) -> Reply {
        self.finish(if why == Interruption::Cancelled { End::Cancelled } else { End::Disconnected }, terminal)
    }
}
