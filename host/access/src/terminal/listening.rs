//! Finds out what state a serial line was left in, before anything is typed that could act.

use std::time::{Duration, Instant};

use super::{Clock, Dialect, PromptKind, Terminal, quoted};

/// Longer than a tick of a boot loader's countdown, which any key would stop.
const SETTLED: Duration = Duration::from_secs(2);
const LONGEST: Duration = Duration::from_secs(20);

/// Why a serial line may not be used. Each holds what the line showed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LineState {
    #[error("the console is in someone's session, at {}; no command and no Enter was sent", quoted(.0))]
    InUse(String),
    #[error("the console was left in configuration mode, at {}; no command and no Enter was sent", quoted(.0))]
    Configuring(String),
    #[error("the console waits for an answer to {}; no answer and no Enter was sent", quoted(.0))]
    Asking(String),
    #[error("the console was left at a pager, {}; no command and no Enter was sent", quoted(.0))]
    Paging(String),
    #[error("the device is in its boot loader, at {}; no command and no Enter was sent", quoted(.0))]
    Booting(String),
    #[error("the console keeps printing, lately {}; no command and no Enter was sent", quoted(.0))]
    Busy(String),
    #[error("the console shows {}, which is no empty login prompt: someone may be logging in, or the line's speed is wrong. No Enter was sent", quoted(.0))]
    Unknown(String),
    #[error(
        "the console showed nothing, also after the redraw key. The device may be off, or waiting for Enter, which is \
         never sent blind"
    )]
    Silent,
    #[error(
        "the console prints log lines, lately {}, and showed no prompt, also after the redraw key. The device is on, and \
         may be waiting for Enter, which is never sent blind",
        quoted(.0)
    )]
    OnlyLogs(String),
    #[error("the console server hung up after {}; another connection may hold the line", quoted(.0))]
    HungUp(String),
}

/// A line on which nobody is logged in.
pub(super) enum Vacant {
    AsksName {
        /// The name that the device gives itself there.
        host: Option<String>,
        /// The prompt did not redraw, so like a getty it may have taken the key for part of the name.
        holds_key: bool,
    },
    AsksEnter,
}

pub(super) struct Listening {
    pub clock: Clock,
    /// The last finished line that is not a log line, and when it came.
    finished: (String, Instant),
    /// The unfinished line, and when it last changed.
    current: (String, Instant),
    /// What came after the redraw key. Absent until that is sent.
    redrawn: Option<Vec<u8>>,
    last_log_line: Option<String>,
}

impl Listening {
    pub fn new(now: Instant) -> Self {
        let nothing = (String::new(), now);
        Self {
            clock: Clock::start(now),
            finished: nothing.clone(),
            current: nothing,
            redrawn: None,
            last_log_line: None,
        }
    }

    pub fn advance(
        &mut self,
        terminal: &mut Terminal,
        bytes: &[u8],
        now: Instant,
    ) -> Result<Option<Vacant>, LineState> {
        self.clock.tick(now, !bytes.is_empty());
        self.redrawn.iter_mut().filter(|heard| heard.len() < 1 << 16).for_each(|heard| heard.extend(bytes));
        terminal.read(bytes, |line, _, dialect| {
            let said = dialect.without_log_line(line);
            if !said.is_empty() {
                self.finished = (said.to_owned(), now);
            } else if !line.trim().is_empty() {
                self.last_log_line = Some(line.trim().to_owned());
            }
        });
        let dialect = terminal.dialect.clone();
        let line = terminal.screen.current().unwrap_or("(a very long line)".into()).into_owned();
        if dialect.without_log_line(&line) != self.current.0 {
            self.current = (dialect.without_log_line(&line).to_owned(), now);
        }
        let is_unfinished = !self.current.0.is_empty();
        let changed = if is_unfinished { self.current.1.max(self.finished.1) } else { self.finished.1 };
        let shown = self.shown().to_owned();
        if !self.clock.reached(changed, SETTLED) {
            return if self.clock.running_for(LONGEST) { Err(LineState::Busy(shown)) } else { Ok(None) };
        }
        let Some(heard) = &self.redrawn else {
            match judge(shown, &dialect) {
                // A greeting may be the server's banner or its replay, and so may all that stands above the cursor.
                Ok(_) | Err(LineState::Silent | LineState::Unknown(_)) => {}
                Err(LineState::InUse(_)) if !is_unfinished => {}
                Err(state) => return Err(state),
            }
            terminal.redraw();
            (self.redrawn, self.finished.1) = (Some(Vec::new()), now);
            self.clock.reached(now, SETTLED);
            return Ok(None);
        };
        let shown = ["^L", "^R"].iter().find_map(|echo| shown.strip_suffix(echo)).unwrap_or(&shown).trim_end();
        if let Some(logged) = self.last_log_line.take().filter(|_| shown.is_empty()) {
            return Err(LineState::OnlyLogs(logged));
        }
        Ok(Some(match judge(shown.to_owned(), &dialect)? {
            Vacant::AsksName { host, .. } => {
                Vacant::AsksName { host, holds_key: !String::from_utf8_lossy(heard).contains(shown) }
            }
            other => other,
        }))
    }

    pub fn shown(&self) -> &str {
        if self.current.0.is_empty() { &self.finished.0 } else { &self.current.0 }
    }
}

fn judge(line: String, dialect: &Dialect) -> Result<Vacant, LineState> {
    let prompts = line.match_indices(['#', '>', '$', '%', ']']).take(4).map(|(end, _)| &line[..=end]);
    let kinds = Vec::from_iter(prompts.filter_map(|prompt| dialect.prompt_kind(prompt)));
    Err(match dialect.asks_to_log_in(&line) {
        _ if line.is_empty() => LineState::Silent,
        Some(host) if kinds.is_empty() && !host.is_some_and(|it| it.contains(['#', '>', '$'])) => {
            return Ok(Vacant::AsksName { host: host.map(str::to_owned), holds_key: false });
        }
        _ if Dialect::waits_to_be_started(&line) => return Ok(Vacant::AsksEnter),
        _ if Dialect::is_boot_loader(&line) => LineState::Booting(line),
        _ if dialect.pager(&line).is_some() => LineState::Paging(line),
        _ if Dialect::looks_like_question(&line) => LineState::Asking(line),
        _ if kinds.contains(&PromptKind::Configuration) => LineState::Configuring(line),
        _ if !kinds.is_empty() => LineState::InUse(line),
        _ => LineState::Unknown(line),
    })
}

/// Whether a prompt names one of these hosts. A user's name and a folder's do not count.
pub(super) fn names_host(prompt: &str, names: &[String]) -> bool {
    let (text, most) = prompt.rsplit_once('@').map_or((prompt, usize::MAX), |(_, host)| (host, 1));
    let words = text.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).filter(|word| !word.is_empty());
    let is_short_for =
        |short: &str, long: &str| long.split_once('.').is_some_and(|it| it.0.eq_ignore_ascii_case(short));
    let fits = |word: &str, name: &str| {
        word.eq_ignore_ascii_case(name) || is_short_for(word, name) || is_short_for(name, word)
    };
    words.take(most).any(|word| names.iter().any(|name| fits(word, name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_names_its_own_host_and_no_other() {
        let names = ["R1".to_owned(), "edge.example.net".to_owned()];
        for prompt in ["r1#", "<r1>", "RP/0/RSP0/CPU0:r1#", "noc@r1.example.net>", "[noc@edge ~]$"] {
            assert!(names_host(prompt, &names), "{prompt}");
        }
        for prompt in ["r10#", "r1-b#", "r1@r2>", "noc@r2:/home/r1$", "edge.example.org#", "#"] {
            assert!(!names_host(prompt, &names), "{prompt}");
        }
    }
}
