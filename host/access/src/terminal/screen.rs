//! Turns a device's bytes into the lines that a terminal would show.
//!
//! It keeps one line, as bytes, and decodes it once it is finished. Unlike a real terminal it ends every escape
//! sequence at a line end and keeps text that a carriage return overdraws, so a stray byte cannot hide output.

use std::borrow::Cow;

use linesman_core::description::terminal::TerminalQuery;

use super::Dialect;
use super::dialect::LONGEST_MATCH;

const ESC: u8 = 0x1b;
/// How far past the text an escape sequence may move the cursor.
const FARTHEST_COLUMN: usize = 1024;
/// The spaces that cursor movements may draw beyond one for each byte received.
const FREE_PADDING: usize = 1 << 20;

#[derive(Debug, Default)]
pub(super) struct Screen {
    cells: Vec<u8>,
    cursor: usize,
    escape: Escape,
    parameters: Vec<u8>,
    /// A carriage return has come, and what follows will tell what it meant.
    returned: bool,
    /// What stood on the line before a carriage return. It is lost only if it is blanked out.
    overdrawn: Vec<u8>,
    /// The row of the last cursor address.
    row: Option<usize>,
    answered: bool,
    /// A pager's marker has gone from this line, and no text has come yet.
    erasing_pager: bool,
    drops_blank_line: bool,
    /// How much of [`FREE_PADDING`] is used up.
    padded: usize,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
enum Escape {
    #[default]
    None,
    Begun,
    /// After `ESC (` and the like, which take one more byte.
    Intermediate,
    ControlSequence,
    /// A window title or a device control string.
    Text,
}

type OnLine<'a> = &'a mut dyn FnMut(&str);

impl Screen {
    pub fn feed(&mut self, mut bytes: &[u8], dialect: &Dialect, answers: &mut Vec<u8>, on_line: OnLine) {
        self.padded = self.padded.saturating_sub(bytes.len());
        while let Some(&byte) = bytes.first() {
            let mut used = 1;
            if self.escape != Escape::None && self.continue_escape(byte, dialect, answers, on_line) {
                // The byte belonged to the sequence.
            } else if is_text(byte) {
                used = length_of_text(bytes);
                self.print(&bytes[..used], dialect, on_line);
            } else {
                self.control(byte, dialect, on_line);
            }
            bytes = &bytes[used..];
        }
    }

    /// The unfinished line, unless it is too long to be a prompt, an echo or a question.
    pub fn current(&self) -> Option<Cow<'_, str>> {
        (self.cells.len() <= 2 * LONGEST_MATCH).then(|| String::from_utf8_lossy(&self.cells))
    }

    /// Removes the unfinished line, however long.
    pub fn take_current(&mut self) -> String {
        let line = String::from_utf8_lossy(&self.cells).into_owned();
        self.start_line();
        line
    }

    pub fn is_answered(&self) -> bool {
        self.answered
    }

    pub fn mark_answered(&mut self) {
        self.answered = true;
    }

    fn print(&mut self, text: &[u8], dialect: &Dialect, on_line: OnLine) {
        if self.returned {
            self.forget_pager(dialect);
            self.overdrawn.clear();
            if !is_blank(&self.cells) {
                std::mem::swap(&mut self.overdrawn, &mut self.cells);
                self.answered = false;
            }
            self.cells.clear();
            (self.cursor, self.returned) = (0, false);
        }
        if !is_blank(text) {
            (self.erasing_pager, self.drops_blank_line) = (false, false);
            if !self.overdrawn.is_empty() {
                on_line(&String::from_utf8_lossy(&std::mem::take(&mut self.overdrawn)));
            }
        }
        if self.cursor >= self.cells.len() {
            self.cursor = self.cells.len() + self.pad(self.cursor - self.cells.len());
            self.cells.resize(self.cursor, b' ');
            self.cells.extend_from_slice(text);
        } else {
            let end = self.cells.len().min(self.cursor + text.len());
            self.cells.splice(self.cursor..end, text.iter().copied());
        }
        self.cursor += text.len();
    }

    /// How many of the wanted spaces to draw. Two still keep columns apart.
    fn pad(&mut self, wanted: usize) -> usize {
        let drawn = if self.padded < FREE_PADDING { wanted } else { wanted.min(2) };
        self.padded += drawn;
        drawn
    }

    fn control(&mut self, byte: u8, dialect: &Dialect, on_line: OnLine) {
        match byte {
            b'\n' => self.finish_line(dialect, on_line),
            b'\r' if self.returned && self.erasing_pager => self.move_to(0, dialect),
            b'\r' => self.returned = true,
            0x08 => {
                self.settle_return(dialect);
                let is_continuation = |index: &usize| self.cells.get(*index).is_some_and(|cell| cell & 0xc0 == 0x80);
                let start = (0..self.cursor).rev().take(4).find(|index| !is_continuation(index));
                self.move_to(start.unwrap_or(self.cursor.saturating_sub(1)), dialect);
            }
            ESC => self.escape = Escape::Begun,
            _ => {}
        }
    }

    /// False if the byte cannot be part of the sequence, which ends it.
    fn continue_escape(&mut self, byte: u8, dialect: &Dialect, answers: &mut Vec<u8>, on_line: OnLine) -> bool {
        match (std::mem::take(&mut self.escape), byte) {
            (Escape::Text, 0x07) => {}
            (Escape::Text, 0x20..) => self.escape = Escape::Text,
            (_, ..0x20 | 0x7f..) | (Escape::None, _) => return false,
            (Escape::Begun, b'[') => {
                self.parameters.clear();
                self.escape = Escape::ControlSequence;
            }
            (Escape::Begun, b']' | b'P') => self.escape = Escape::Text,
            (Escape::Begun, b'E' | b'D') => self.finish_line(dialect, on_line),
            (Escape::Begun, b'Z') => answer(TerminalQuery::DeviceAttributes, dialect, answers),
            (Escape::Begun | Escape::Intermediate, ..0x30) => self.escape = Escape::Intermediate,
            (Escape::Begun | Escape::Intermediate, _) => {}
            (Escape::ControlSequence, ..0x40) => {
                if self.parameters.len() < 32 {
                    self.parameters.push(byte);
                }
                self.escape = Escape::ControlSequence;
            }
            (Escape::ControlSequence, _) => self.control_sequence(byte, dialect, answers, on_line),
        }
        true
    }

    fn control_sequence(&mut self, action: u8, dialect: &Dialect, answers: &mut Vec<u8>, on_line: OnLine) {
        if !self.parameters.iter().all(|byte| byte.is_ascii_digit() || *byte == b';') {
            return;
        }
        let number =
            |digits: &[u8]| digits.iter().fold(0, |sum, digit| (sum * 10 + usize::from(digit - b'0')).min(9999));
        let mut numbers = self.parameters.split(|byte| *byte == b';').map(number);
        let (first, second) = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
        let count = first.max(1);
        if b"CDGHfJKP@".contains(&action) {
            self.settle_return(dialect);
        }
        match (action, first) {
            (b'n', 5) => answer(TerminalQuery::DeviceStatus, dialect, answers),
            (b'n', 6) => answer(TerminalQuery::CursorPosition, dialect, answers),
            (b'c', 0) => answer(TerminalQuery::DeviceAttributes, dialect, answers),
            (b'C', _) => self.move_to(self.cursor + count, dialect),
            (b'D', _) => self.move_to(self.cursor.saturating_sub(count), dialect),
            (b'G', _) => self.move_to(count - 1, dialect),
            (b'H' | b'f', _) => {
                if self.row.replace(count) != Some(count) && !self.cells.is_empty() {
                    self.finish_line(dialect, on_line);
                }
                self.move_to(second.max(1) - 1, dialect);
            }
            (b'K' | b'J', 0) => {
                self.overdrawn.clear();
                self.answered &= self.cursor >= self.cells.len();
                self.cells.truncate(self.cursor);
            }
            (b'K', 1 | 2) => {
                self.forget_pager(dialect);
                if first == 2 || self.cursor + 1 >= self.cells.len() {
                    self.cells.clear();
                    self.answered = false;
                }
            }
            (b'P', _) if self.cursor < self.cells.len() && self.cells.len() <= LONGEST_MATCH => {
                self.cells.drain(self.cursor..self.cells.len().min(self.cursor + count));
            }
            (b'@', _) if self.cursor < self.cells.len() && self.cells.len() <= LONGEST_MATCH => {
                let count = self.pad(count.min(FARTHEST_COLUMN));
                self.cells.splice(self.cursor..self.cursor, std::iter::repeat_n(b' ', count));
            }
            _ => {}
        }
    }

    fn settle_return(&mut self, dialect: &Dialect) {
        if std::mem::take(&mut self.returned) {
            self.move_to(0, dialect);
        }
    }

    fn move_to(&mut self, column: usize, dialect: &Dialect) {
        if column < self.cursor && self.forget_pager(dialect) {
            return;
        }
        self.cursor = column.min(self.cells.len().max(FARTHEST_COLUMN));
        if self.erasing_pager {
            self.cells.truncate(self.cursor);
        }
    }

    /// Clears the line if it holds a pager's marker, which the device has begun to erase. The spaces that it erases
    /// with must not become part of the next line.
    fn forget_pager(&mut self, dialect: &Dialect) -> bool {
        let Some(pager) = dialect.pager(&self.cells) else { return false };
        self.cells.clear();
        (self.cursor, self.answered) = (0, false);
        (self.erasing_pager, self.drops_blank_line) = (true, pager.leaves_blank_line);
        true
    }

    fn finish_line(&mut self, dialect: &Dialect, on_line: OnLine) {
        let line = if self.overdrawn.is_empty() { &self.cells } else { &self.overdrawn };
        let was_question = self.answered && (dialect.pager(line).is_some() || dialect.command_answer(line).is_some());
        if !was_question && !self.drops_blank_line {
            // The strict check is many times faster, and nearly every line passes it.
            on_line(&str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Cow::Borrowed));
        }
        self.start_line();
    }

    fn start_line(&mut self) {
        self.cells.clear();
        self.cells.shrink_to(2 * LONGEST_MATCH);
        self.overdrawn.clear();
        self.cursor = 0;
        (self.returned, self.answered, self.erasing_pager, self.drops_blank_line) = (false, false, false, false);
    }
}

fn is_text(byte: u8) -> bool {
    matches!(byte, b'\t' | 0x20..=0x7e | 0x80..)
}

/// Whole blocks are judged first, with no early exit, which lets the compiler use vector instructions.
fn length_of_text(bytes: &[u8]) -> usize {
    let is_all_text = |block: &&[u8; 16]| block.iter().fold(true, |all, byte| all & is_text(*byte));
    let in_blocks = 16 * bytes.as_chunks().0.iter().take_while(is_all_text).count();
    in_blocks + bytes[in_blocks..].iter().take_while(|byte| is_text(**byte)).count()
}

fn is_blank(cells: &[u8]) -> bool {
    cells.iter().all(|cell| *cell == b' ')
}

fn answer(query: TerminalQuery, dialect: &Dialect, answers: &mut Vec<u8>) {
    let rules = dialect.rules();
    if rules.answer_queries.contains(&query) {
        answers.extend(match query {
            TerminalQuery::CursorPosition => format!("\x1b[{};{}R", rules.rows, rules.columns).into_bytes(),
            TerminalQuery::DeviceAttributes => b"\x1b[?1;0c".into(),
            TerminalQuery::DeviceStatus => b"\x1b[0n".into(),
        });
    }
}
