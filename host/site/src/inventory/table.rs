//! Finds the table in a CSV file: its delimiter, its header and which column is which.

use std::path::Path;

use linesman_core::text::{nearest, shorten};

use crate::SiteError;
use crate::text::{folded, line_at};

/// Title rows may push the header down, but not further than this.
const HEADER_SEARCH_ROWS: usize = 200;
/// A cell takes far more memory than the comma that makes it.
const MOST_CELLS: usize = 2_000_000;

pub(crate) struct Column {
    pub name: &'static str,
    pub required: bool,
    /// Headings without case or punctuation, the most telling first.
    pub headings: &'static [&'static str],
}

pub(crate) struct Table<'a> {
    pub delimiter: u8,
    pub header: Record,
    pub rows: Vec<Record>,
    columns: &'a [Column],
    /// Where each of `columns` is in a row.
    positions: Vec<Option<usize>>,
}

#[derive(Clone)]
pub(crate) struct Record {
    pub line: usize,
    pub cells: Vec<String>,
    /// Where it is in the text, with its line end.
    pub bytes: std::ops::Range<usize>,
    unclosed_quote: bool,
}

impl<'a> Table<'a> {
    pub(crate) fn parse(file: &Path, text: &str, columns: &'a [Column]) -> Result<Self, SiteError> {
        let mut table = Self::find_header(file, text, columns)?;
        let width = table.header.cells.len();
        for record in records(text, table.delimiter).filter(|record| record.line > table.header.line) {
            let wrong = |message: String| Err(SiteError::at(file, record.line, message));
            if record.unclosed_quote || table.swallows_a_row(&record) {
                return wrong("a quote opens here and never closes; close it or remove it".into());
            }
            if table.is_comment(&record) || record.cells.iter().all(String::is_empty) || table.repeats_header(&record) {
                continue;
            }
            if record.cells.iter().skip(width).any(|cell| !cell.is_empty()) {
                let (cells, delimiter) = (record.cells.len(), char::from(table.delimiter));
                return wrong(format!(
                    "this line has {cells} cells but the header has {width}; put a cell that holds {delimiter:?} in \"quotes\", or add the missing heading"
                ));
            }
            table.rows.push(record);
        }
        Ok(table)
    }

    /// The header is the first row, under any usual delimiter, that names the most required columns.
    fn find_header(file: &Path, text: &str, columns: &'a [Column]) -> Result<Self, SiteError> {
        let declared = text.lines().next().and_then(|line| match line.trim_matches('"').as_bytes() {
            [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter, ..] => Some(*delimiter),
            _ => None,
        });
        if text.bytes().filter(|byte| b",;\t|\n".contains(byte) || declared == Some(*byte)).count() > MOST_CELLS {
            return Err(SiteError::new(
                file,
                format!("it has over {MOST_CELLS} cells; remove the columns that are not needed"),
            ));
        }
        let candidates = declared.into_iter().chain(*b",;\t|").flat_map(|delimiter| {
            records(text, delimiter).take(HEADER_SEARCH_ROWS).map(move |header| {
                let positions = positions(&header.cells, columns);
                Self { delimiter, header, rows: Vec::new(), columns, positions }
            })
        });
        let best = candidates.min_by_key(|it| (it.missing().count(), it.header.starts_with_hash(), it.header.line));
        let required: Vec<&str> = columns.iter().filter(|column| column.required).map(|column| column.name).collect();
        let Some(table) = best.filter(|table| table.missing().count() < required.len()) else {
            let message = format!("there is no header line; start the file with the line {}", required.join(","));
            return Err(SiteError::at(file, 1, message));
        };
        let wrong = |message: String| Err(SiteError::at(file, table.header.line, message));
        if let Some(column) = table.missing().next() {
            let near = nearest(column.name, table.ignored_headings());
            let remedy = near.map_or("add it".into(), |heading| format!("if {heading:?} is meant, rename it"));
            return wrong(format!(
                "the header has no {:?} column (it needs {}); {remedy}",
                column.name,
                required.join(", ")
            ));
        }
        for heading in table.positions.iter().flatten().map(|&position| &table.header.cells[position]) {
            if table.header.cells.iter().filter(|other| heading_key(other) == heading_key(heading)).count() > 1 {
                return wrong(format!("two columns are headed {heading:?}; rename or remove one"));
            }
        }
        Ok(table)
    }

    pub(crate) fn position(&self, column: &str) -> Option<usize> {
        self.positions[self.columns.iter().position(|it| it.name == column)?]
    }

    /// The row's text in a column, unless there is none or it is a spreadsheet's word for none.
    pub(crate) fn cell<'r>(&self, row: &'r Record, column: &str) -> Option<&'r str> {
        let cell = row.cells.get(self.position(column)?)?.as_str();
        (!is_blank(cell)).then_some(cell)
    }

    /// Other columns are the operator's own and are ignored, but one that is nearly ours may be a slip.
    pub(crate) fn warnings(&self, file: &Path) -> Vec<SiteError> {
        let absent = || self.columns.iter().filter(|it| self.position(it.name).is_none()).map(|it| it.name);
        let advice = |heading: &str| match nearest(heading, absent()) {
            _ if ["password", "secret"].iter().any(|word| folded(heading).contains(word)) => {
                Some("secrets belong under [credentials] in site.toml, so remove it".to_owned())
            }
            Some(name) if heading.len().abs_diff(name.len()) <= 2 || folded(heading).ends_with(name) => {
                Some(format!("did you mean {name:?}?"))
            }
            _ => None,
        };
        let warn = |heading| {
            let message = format!("the column {:?} is ignored; {}", shorten(heading, 40), advice(heading)?);
            Some(SiteError::at(file, self.header.line, message))
        };
        self.ignored_headings().filter_map(warn).collect()
    }

    fn missing(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().zip(&self.positions).filter(|(it, at)| it.required && at.is_none()).map(|(it, _)| it)
    }

    fn ignored_headings(&self) -> impl Iterator<Item = &str> {
        let headings = self.header.cells.iter().enumerate();
        headings.filter(|(at, _)| !self.positions.contains(&Some(*at))).map(|(_, heading)| heading.as_str())
    }

    /// Two quotes that each never close pair up, and the rows between them become part of one cell.
    fn swallows_a_row(&self, record: &Record) -> bool {
        let is_row = |line: &str| line.matches(char::from(self.delimiter)).count() + 1 >= self.header.cells.len();
        record.cells.iter().any(|cell| cell.lines().skip(1).any(is_row))
    }

    fn repeats_header(&self, record: &Record) -> bool {
        record.cells.len() > 1 && self.header.cells.starts_with(&record.cells)
    }

    /// In a first column of the operator's own, `#12` is an asset number and not a comment.
    fn is_comment(&self, record: &Record) -> bool {
        let numbered = || record.cells.len() > 1 && record.cells[0][1..].starts_with(|c: char| c.is_ascii_digit());
        let code_fence = record.cells.len() == 1 && record.cells[0].starts_with("```");
        code_fence || (record.starts_with_hash() && (self.positions.contains(&Some(0)) || !numbered()))
    }
}

impl Record {
    fn starts_with_hash(&self) -> bool {
        self.cells.first().is_some_and(|cell| cell.starts_with('#'))
    }
}

/// Gives each column its most telling heading. Where two want the same one, as name and host may both want
/// "Hostname", the earlier column keeps it.
fn positions(cells: &[String], columns: &[Column]) -> Vec<Option<usize>> {
    let cells: Vec<String> = cells.iter().map(|cell| heading_key(cell)).collect();
    let mut chosen: Vec<Option<usize>> = Vec::new();
    for column in columns {
        let mut choices = column.headings.iter().filter_map(|heading| cells.iter().position(|cell| cell == heading));
        chosen.push(choices.find(|position| !chosen.contains(&Some(*position))));
    }
    chosen
}

/// "Port (SSH)" is the port, but "Port (console)" is not.
fn heading_key(heading: &str) -> String {
    let is_remark = |text: &str| ["ssh", "tcp", "mgmt", "management", "required", "optional"].contains(&&*folded(text));
    folded(heading.split_once('(').filter(|(_, remark)| is_remark(remark)).map_or(heading, |(heading, _)| heading))
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = Record> {
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
    let (mut counted_to, mut line) = (0, 1);
    std::iter::from_fn(move || {
        let start = reader.position().byte() as usize;
        let mut record = csv::StringRecord::new();
        // Flexible rows read from a `str` leave the reader no way to fail.
        reader.read_record(&mut record).ok().filter(|&more| more)?;
        // The reader's own line number does not count the empty lines that it skipped.
        let raw = text.get(start..reader.position().byte() as usize)?;
        let start = start + raw.len() - raw.trim_start_matches('\n').len();
        line += line_at(&text[counted_to..], start - counted_to) - 1;
        counted_to = start;
        let unclosed_quote = raw.trim().contains('\n') && raw.matches('"').count() % 2 == 1;
        Some(Record {
            line,
            bytes: start..reader.position().byte() as usize,
            cells: record.iter().map(cleaned).collect(),
            unclosed_quote,
        })
    })
}

fn is_blank(cell: &str) -> bool {
    ["", "-", "–", "—", "n/a", "#n/a", "null"].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Whether text would read back as itself from any column.
pub(crate) fn survives_a_cell(text: &str) -> bool {
    !is_blank(text) && !text.starts_with('#') && cleaned(text) == text
}

/// A cell without padding, invisible characters, or what a spreadsheet adds to keep it from being a number.
/// Accents are composed, since a Mac may save them as separate characters.
fn cleaned(cell: &str) -> String {
    let cell = icu_normalizer::ComposingNormalizerBorrowed::new_nfc().normalize(cell);
    let cell = cell.replace(['\u{200b}', '\u{200e}', '\u{200f}', '\u{feff}', '\u{1a}'], "").replace('\u{a0}', " ");
    let cell = cell.trim();
    let enclosed = |open: &str, close: char| cell.strip_prefix(open)?.strip_suffix(close);
    let bare = enclosed("\"", '"').or(enclosed("=\"", '"')).or(enclosed("'", '\'')).or(cell.strip_prefix('\''));
    bare.unwrap_or(cell).trim().to_owned()
}
