//! Sorts the lines that follow a command into its reply, prompts, and text that nobody asked for.

use std::ops::Range;

use super::{Dialect, Prompt};

/// More log lines than this within one reply are taken to be its data.
const MOST_STRAY_LOG_LINES: usize = 20;
const MOST_UNSOLICITED: usize = 200;

#[derive(Debug, Default)]
pub(super) struct Transcript {
    /// Every line so far, each with a line feed. Nothing is removed until the reply has ended.
    text: String,
    has_data: bool,
    log_lines: Vec<Range<usize>>,
    pub logs_are_data: bool,
    unsolicited: Vec<String>,
    /// The last lines, from a prompt on, if they hold no data.
    pub tail: Option<Tail>,
    /// A line has begun with the prompt since this was last cleared.
    pub passed_prompt: bool,
    /// How many lines have ended since the last probe.
    lines_since_probe: Option<usize>,
    /// Blank lines that came right after a probed line, and so may be the probe's echo.
    blanks_after_probes: Vec<Range<usize>>,
}

#[derive(Debug, Default)]
pub(super) struct Tail {
    start: usize,
    pub prompts: usize,
    /// How many prompts there were when the last probe was sent.
    pub probed_at: Option<usize>,
    /// The latest probes in a row that were answered in the usual time, and all that were not.
    pub on_time: usize,
    pub rechecks: usize,
    /// Prompts that follow another on its line. Each answers a probe that was echoed while the device was busy.
    pub early_echoes: usize,
    /// The lines above the latest prompt that belong to it.
    pub headers: Vec<String>,
    most_headers: usize,
    /// Log lines or a broadcast have come since the latest prompt.
    pub interrupted: bool,
    in_broadcast: bool,
    unsolicited: Vec<String>,
}

impl Transcript {
    pub fn len(&self) -> usize {
        self.text.len()
    }

    pub fn make_room(&mut self, bytes: usize) {
        self.text.reserve(bytes);
    }

    pub fn has_data(&self) -> bool {
        self.has_data
    }

    pub fn note_unsolicited(&mut self, line: &str) {
        keep(&mut self.unsolicited, line);
    }

    /// Starts again, because what came so far came before the command ran.
    pub fn restart(&mut self) {
        for line in std::mem::take(&mut self.text).lines() {
            keep(&mut self.unsolicited, line);
        }
        (self.tail, self.passed_prompt) = (None, false);
        self.log_lines.clear();
        self.blanks_after_probes.clear();
    }

    pub fn note_probe(&mut self) {
        (self.passed_prompt, self.lines_since_probe) = (false, Some(0));
    }

    /// The tail, begun here if there is none.
    pub fn open_tail(&mut self) -> &mut Tail {
        self.tail.get_or_insert_with(|| Tail { start: self.text.len(), ..Tail::default() })
    }

    /// Whether text after a prompt is something that a device prints unasked.
    pub fn is_aside(&self, text: &str, dialect: &Dialect) -> bool {
        let in_broadcast = self.tail.as_ref().is_some_and(|tail| tail.in_broadcast);
        // A frame may come before the line that names a broadcast's sender.
        let is_frame = text.trim() == "***";
        !self.logs_are_data && (in_broadcast || is_frame || dialect.is_log_line(text) || dialect.starts_broadcast(text))
    }

    pub fn push(&mut self, line: &str, prompt: &Prompt, dialect: &Dialect) {
        let (prompts, rest) = prompt.strip(line, dialect);
        let rest = rest.trim();
        let aside = (prompts > 0 || self.tail.is_some()) && !rest.is_empty() && self.is_aside(rest, dialect);
        self.passed_prompt |= prompts > 0;
        if prompts > 0 && (rest.is_empty() || aside) {
            let tail = self.open_tail();
            tail.prompts += prompts;
            tail.early_echoes += prompts - 1;
            tail.most_headers = tail.most_headers.max(std::mem::take(&mut tail.headers).len());
            (tail.interrupted, tail.in_broadcast) = (false, false);
        }
        match &mut self.tail {
            _ if rest.is_empty() => {}
            Some(tail) if prompts == 0 && prompt.is_header(rest, dialect) => keep(&mut tail.headers, rest),
            Some(tail) if aside => {
                keep(&mut tail.unsolicited, rest);
                tail.interrupted = true;
                tail.in_broadcast |= dialect.starts_broadcast(rest);
            }
            _ => {
                self.tail = None;
                if self.logs_are_data || self.log_lines.len() > MOST_STRAY_LOG_LINES || !dialect.is_log_line(line) {
                    self.has_data = true;
                } else {
                    // A device starts a log line with a line end of its own.
                    let own_blank = usize::from(self.text == "\n" || self.text.ends_with("\n\n"));
                    self.log_lines.push(self.text.len() - own_blank..self.text.len() + line.len() + 1);
                }
            }
        }
        if self.lines_since_probe == Some(1) && line.is_empty() {
            self.blanks_after_probes.push(self.text.len()..self.text.len() + 1);
        }
        self.lines_since_probe = self.lines_since_probe.map(|lines| lines + 1);
        self.text.push_str(line);
        self.text.push('\n');
    }

    /// The reply and the unsolicited lines. `glued` is a prompt that followed the last line with no line end between.
    pub fn finish(mut self, glued: Option<&str>, prompt: &Prompt, dialect: &Dialect) -> (String, Vec<String>) {
        let tail = self.tail.take().unwrap_or_else(|| Tail { start: self.text.len(), ..Tail::default() });
        self.text.truncate(tail.start);
        let mut cuts = self.blanks_after_probes;
        cuts.truncate(tail.early_echoes);
        // With nothing else in the reply, a log line may be the device's refusal, and must not pass for an empty result.
        if self.has_data && self.log_lines.len() <= MOST_STRAY_LOG_LINES {
            for range in &self.log_lines {
                keep(&mut self.unsolicited, self.text.get(range.clone()).unwrap_or_default());
            }
            cuts.extend(self.log_lines);
        }
        cuts.sort_by_key(|cut| cut.end);
        let mut untouched = tail.start;
        for cut in cuts.into_iter().rev() {
            if cut.end <= untouched {
                untouched = cut.start;
                self.text.drain(cut);
            }
        }
        let mut text = without_blank_end(&self.text);
        for _ in 0..tail.most_headers.max(tail.headers.len()) {
            let (before, last) = text.rsplit_once('\n').unwrap_or(("", text));
            if prompt.is_header(last, dialect) {
                text = without_blank_end(before);
            }
        }
        let text = glued.and_then(|prompt| text.trim_end().strip_suffix(prompt)).map_or(text, without_blank_end);
        self.text.truncate(text.len());
        self.unsolicited.extend(tail.unsolicited);
        (self.text, self.unsolicited)
    }
}

fn keep(lines: &mut Vec<String>, line: &str) {
    if !line.trim().is_empty() && lines.len() < MOST_UNSOLICITED {
        lines.push(line.trim().into());
    }
}

/// The text up to the end of its last line that is not blank.
pub(super) fn without_blank_end(text: &str) -> &str {
    match text.trim_end().len() {
        0 => "",
        end => &text[..text[end..].find('\n').map_or(text.len(), |spaces| end + spaces)],
    }
}
