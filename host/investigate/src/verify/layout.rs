//! Which line of a text reply stands under which.
//!
//! Indentation alone would join table rows: a right-aligned number or a missing flag makes a row look like a
//! continuation of the one before. So a line is placed by its key, the first word that is not a flag.

use std::ops::Range;

use linesman_core::token::{Class, Form, tokens};

pub(crate) struct Layout<'a> {
    pub lines: Vec<Line<'a>>,
}

pub(crate) struct Line<'a> {
    pub text: &'a str,
    pub start: usize,
    /// The heading above it, or the line that it continues.
    pub parent: Option<usize>,
    /// The header of the table that it is a row of.
    pub header: Option<usize>,
    pub role: Role,
    indent: usize,
    /// The columns of the key.
    key: Range<usize>,
    key_class: Class,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Blank,
    /// Only dashes or the like.
    Rule,
    /// Column names, or a legend of codes. Its words say nothing about any row.
    Header,
    /// `VRF red:` or `--- statistics ---`, which heads the lines that follow at its own indentation.
    Title,
    /// Opens a record whose fields follow at its own indentation, if they do.
    Opener,
    Plain,
}

impl<'a> Layout<'a> {
    pub fn of(text: &'a str) -> Self {
        let mut lines: Vec<Line> = Vec::new();
        let mut start = 0;
        for raw in text.split_inclusive('\n') {
            let opens_paragraph = lines.last().is_none_or(|line| matches!(line.role, Role::Blank | Role::Rule));
            let line = Line::new(raw.trim_end(), start, opens_paragraph);
            if let Some(above) = lines.last_mut().filter(|above| line.role == Role::Rule && above.is_row())
                && !above.text.contains(|c: char| c.is_ascii_digit())
            {
                above.role = Role::Header;
            }
            lines.push(line);
            start += raw.len();
        }
        let mut layout = Self { lines };
        layout.link();
        layout
    }

    /// The lines above this one in its block, nearest first.
    pub fn ancestors(&self, line: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.lines[line].parent, |&above| self.lines[above].parent).take(32)
    }

    pub fn line_at(&self, byte: usize) -> usize {
        self.lines.partition_point(|line| line.start <= byte).saturating_sub(1)
    }

    fn link(&mut self) {
        let mut open: Vec<usize> = Vec::new();
        let (mut header, mut after_blank) = (None, false);
        for index in 0..self.lines.len() {
            match self.lines[index].role {
                Role::Blank => {
                    after_blank = true;
                    continue;
                }
                Role::Rule => continue,
                _ => {}
            }
            while let Some(&above) = open.last() {
                let (upper, line) = (&self.lines[above], &self.lines[index]);
                let gap = after_blank && self.lines[above + 1..index].iter().any(|line| line.role != Role::Blank);
                // A row does not wrap over a blank line, and a remark above a table of routes does not head them.
                let is_route = matches!(line.key_class, Class::Prefix | Class::Address);
                let is_apart = after_blank && (upper.is_row() || (!gap && is_route && upper.role != Role::Title));
                if !is_apart && upper.holds(line, gap) {
                    break;
                }
                // Records need no blank line between them: the same label opens the next.
                if upper.role == Role::Opener && line.role == Role::Plain && upper.is_like(line) {
                    self.lines[index].role = Role::Opener;
                }
                open.pop();
            }
            let line = &mut self.lines[index];
            line.parent = open.last().copied();
            if line.role == Role::Header {
                header = line.is_tabular().then_some(index).or(header);
            } else if after_blank && header.is_some_and(|header| header + 3 < index) {
                header = None;
            }
            line.header = header.filter(|&header| header != index);
            open.push(index);
            after_blank = false;
        }
    }
}

impl<'a> Line<'a> {
    fn new(text: &'a str, start: usize, opens_paragraph: bool) -> Self {
        let body = text.trim_start();
        let margin = &text[..text.len() - body.len()];
        let indent = margin.chars().fold(0, |column, c| if c == '\t' { column / 8 * 8 + 8 } else { column + 1 });
        let (key, key_class) = key_of(body);
        let key = key.start + indent..key.end + indent;
        let mut line = Self { text, start, parent: None, header: None, role: Role::Plain, indent, key, key_class };
        line.role = line.role(opens_paragraph);
        line
    }

    pub fn span(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    fn role(&self, opens_paragraph: bool) -> Role {
        let body = self.text.trim_start();
        let framed = |mark: &str| body.starts_with(mark) && body.ends_with(mark);
        let has_digit = || body.contains(|c: char| c.is_ascii_digit());
        if body.is_empty() {
            Role::Blank
        } else if !body.contains(char::is_alphanumeric) {
            Role::Rule
        } else if self.is_legend() || (!has_digit() && self.is_tabular() && self.is_capitalised()) {
            Role::Header
        } else if body.ends_with(':') || framed("--") || framed("==") {
            Role::Title
        } else if opens_paragraph && self.is_field() && (self.key_class == Class::Interface || self.label().is_some()) {
            Role::Opener
        } else {
            Role::Plain
        }
    }

    /// Whether `next` belongs under this line. `after_gap`: a blank line has ended a paragraph under it.
    fn holds(&self, next: &Self, after_gap: bool) -> bool {
        if next.indent > self.indent {
            return !self.is_row_like(next);
        }
        if next.indent < self.indent {
            return false;
        }
        // A VRF's address families may stand at its own indentation, and end where the next VRF begins.
        if next.begins("address family ") && self.begins("vrf ") {
            return !self.is_tabular();
        }
        if next.begins("vrf ") && self.begins("address family ") {
            return false;
        }
        match self.role {
            Role::Title => !after_gap && next.role != Role::Title,
            Role::Opener => !after_gap && next.is_field() && !next.key_class.is_identifier() && !self.is_like(next),
            // A further path of a route: flags, then nothing under the prefix.
            _ => self.key_class == Class::Prefix && next.key.start > self.key.end,
        }
    }

    /// Whether a more-indented line is only the next row of the same table.
    fn is_row_like(&self, next: &Self) -> bool {
        let same_class = self.key_class == next.key_class;
        let right_aligned =
            same_class && self.key.end == next.key.end && (self.is_tabular() || self.key_class != Class::Word);
        let under_flags = next.key.start == self.key.start
            || (next.key.start < self.key.start && (same_class || next.key_class.is_identifier()));
        let same_columns = || {
            let (mine, theirs) = (self.columns(), next.columns());
            mine.len() == theirs.len() && mine.len() > 1 && mine[1..] == theirs[1..]
        };
        let colon = |line: &Self| line.text.find(": ");
        let labels_aligned =
            self.label().is_some() && next.label().is_some() && colon(self).is_some() && colon(self) == colon(next);
        self.role != Role::Header && (right_aligned || labels_aligned || under_flags || (same_class && same_columns()))
    }

    /// Whether two lines say the same sort of thing, as rows and repeated statements do.
    pub fn is_like(&self, other: &Self) -> bool {
        if let (Some(mine), Some(theirs)) = (self.label(), other.label()) {
            return mine == theirs;
        }
        let word = |line: &Self, n: usize| line.text.split_whitespace().nth(n).map(str::to_lowercase);
        let same_word = |n: usize| word(self, n).is_some() && word(self, n) == word(other, n);
        same_word(0) || same_word(1) || (self.key_class == other.key_class && self.key_class != Class::Word)
    }

    fn begins(&self, words: &str) -> bool {
        self.text.trim_start().get(..words.len()).is_some_and(|start| start.eq_ignore_ascii_case(words))
    }

    fn is_row(&self) -> bool {
        self.is_tabular() && !self.is_field() && !self.text.contains(",  ")
    }

    pub fn is_tabular(&self) -> bool {
        self.columns().len() > 2
    }

    /// Where each column starts. Two spaces or a tab part them.
    fn columns(&self) -> Vec<usize> {
        let bytes = self.text.as_bytes();
        let parted = |at: usize| bytes[..at].ends_with(b"  ") || bytes[..at].ends_with(b"\t");
        let first = bytes.iter().position(|byte| !byte.is_ascii_whitespace());
        (0..bytes.len()).filter(|&at| Some(at) == first || (!bytes[at].is_ascii_whitespace() && parted(at))).collect()
    }

    fn is_capitalised(&self) -> bool {
        !self.text.contains(": ") && self.columns().iter().all(|&at| !self.text.as_bytes()[at].is_ascii_lowercase())
    }

    /// `C - connected, S - static`.
    fn is_legend(&self) -> bool {
        if !self.text.contains(" - ") && !self.text.contains("odes:") {
            return false;
        }
        let words: Vec<&str> = self.text.split_whitespace().take(40).collect();
        let codes = words.windows(2).filter(|pair| pair[1] == "-" && pair[0].len() <= 2 && pair[0] != "-");
        let named = self.label().is_some_and(|label| label.to_lowercase().ends_with("codes"));
        named || codes.filter(|pair| !pair[0].starts_with(|c: char| c.is_ascii_digit())).count() > 1
    }

    fn is_field(&self) -> bool {
        self.text.contains(": ") || self.text.ends_with(':') || self.text.contains(" is ")
    }

    /// The words before a colon, if they are only words.
    pub fn label(&self) -> Option<&'a str> {
        let (label, _) = self.text.trim_start().split_once(':')?;
        label.chars().all(|c| c.is_alphabetic() || " ()-".contains(c)).then_some(label.trim_end())
    }

    /// Whether the line holds the other only as a record's first field holds the rest.
    pub fn opens(&self, other: &Self) -> bool {
        self.role == Role::Opener && other.indent == self.indent
    }
}

/// Letters count as flags only before an address, so that `ip access-list` keeps its place.
fn key_of(body: &str) -> (Range<usize>, Class) {
    let first_long_word = body.split(' ').scan(0, |end, word| {
        *end += word.len() + 1;
        Some((*end, word))
    });
    let mut first_long_word =
        first_long_word.filter(|(_, word)| word.len() > 4 && word.contains(char::is_alphanumeric));
    let found = tokens(&body[..body.floor_char_boundary(first_long_word.next().map_or(80, |(end, _)| end.min(120)))]);
    let is_flag = |form: &Form| matches!(form, Form::Word(word) if word.len() <= 2 && form.class() == Class::Word);
    let coded = found.iter().take(3).find(|token| !is_flag(&token.form));
    let route = coded.filter(|token| {
        let flags = &body[..token.span.start];
        matches!(token.form.class(), Class::Prefix | Class::Address)
            && !flags.starts_with("ip")
            && !flags.contains("to")
    });
    route.or(found.first()).map_or((0..0, Class::Word), |token| (token.span.clone(), token.form.class()))
}
