//! Checks that the device shows the command that was typed.

use super::{Dialect, Prompt};

/// What a line editor shows in place of the start of a line that has scrolled sideways.
const SCROLL_MARKS: [&str; 3] = ["$", "<", "..."];
const SHORTEST_SCROLLED: usize = 8;

/// An echo may be wrapped, redrawn or broken by log lines, so it is matched piece by piece.
#[derive(Debug)]
pub(super) struct Echo {
    command: String,
    /// How much of the command the finished lines have shown.
    matched: usize,
}

/// How far one more line takes the echo.
struct Fit<'a> {
    matched: usize,
    log_line: &'a str,
}

impl Echo {
    pub fn new(command: &str) -> Self {
        Self { command: command.into(), matched: 0 }
    }

    pub fn command(&self) -> &str {
        &self.command
    }

    /// Takes a finished line, and returns the part of it that is not echo.
    pub fn absorb<'a>(&mut self, line: &'a str, prompt: &Prompt, dialect: &Dialect) -> &'a str {
        if let Some(fit) = self.fit(line, prompt, dialect) {
            self.matched = fit.matched;
            return fit.log_line;
        }
        let (prompts, rest) = prompt.strip(line, dialect);
        if prompts > 0 {
            self.matched = 0;
        }
        if prompt.is_header(rest, dialect) { "" } else { rest }
    }

    /// Whether the unfinished line completes the echo. `None` if it shows something else.
    pub fn is_complete(&self, line: &str, prompt: &Prompt, dialect: &Dialect) -> Option<bool> {
        self.fit(line, prompt, dialect).map(|fit| fit.matched == self.command.len())
    }

    /// Whether the line is the command with its words completed, as some CLIs show it on Enter.
    pub fn is_spelled_out(&self, line: &str, prompt: &Prompt, dialect: &Dialect) -> bool {
        let mut shown = prompt.strip(line, dialect).1.split_whitespace();
        let completed = |typed| shown.next().is_some_and(|word| word.starts_with(typed));
        self.command.split_whitespace().all(completed) && shown.next().is_none()
    }

    fn fit<'a>(&self, line: &'a str, prompt: &Prompt, dialect: &Dialect) -> Option<Fit<'a>> {
        let (prompts, piece) = prompt.strip(line, dialect);
        let start = if prompts > 0 { 0 } else { self.matched };
        let piece = if start == 0 { piece.trim_start() } else { piece };
        let from = |start: usize| {
            let expected = self.command.as_bytes().get(start..)?;
            let same = piece.bytes().zip(expected).take_while(|(shown, typed)| shown == *typed).count();
            let rest = piece.get(same..)?.trim();
            let fits = rest.is_empty() || dialect.is_log_line(rest) || dialect.starts_broadcast(rest);
            fits.then_some(Fit { matched: start + same, log_line: rest })
        };
        let scrolled = || {
            let end = SCROLL_MARKS.iter().find_map(|mark| piece.strip_prefix(mark))?.trim_end();
            let fits = end.len() >= SHORTEST_SCROLLED && self.command.ends_with(end);
            fits.then_some(Fit { matched: self.command.len(), log_line: "" })
        };
        // At a wrap, some editors draw the last character again.
        from(start).or_else(|| from(start.checked_sub(1)?)).or_else(scrolled)
    }
}
