//! Taking the lines that erased records showed out of the files, so that no later search brings them back.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;

use linesman_store::{Record, RecordKind};
use serde_json::Value;

use super::{Lines, files};
use crate::Sources;
use crate::received::segments;

/// A record may show only the start of a long message.
const COMPARED_CHARS: usize = 400;
const IN_ITS_PLACE: &str = "[erased]";

/// Received lines, each by its node and the start of its message.
#[derive(Default)]
pub struct ShownLines(HashSet<(String, String)>);

impl ShownLines {
    /// Whether a record from this source may show received lines.
    pub fn come_from(source: &str) -> bool {
        matches!(source, "syslog" | "traps")
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        !self.0.is_disjoint(&other.0)
    }

    fn key(node: &str, message: &str) -> (String, String) {
        (node.to_owned(), message.chars().take(COMPARED_CHARS).collect())
    }
}

impl Sources {
    /// The received lines that these alerts and answers show.
    pub fn lines_shown_by<'a>(&self, records: impl IntoIterator<Item = &'a Record>) -> ShownLines {
        let mut shown = ShownLines::default();
        for Record { header, text, .. } in
            records.into_iter().filter(|record| ShownLines::come_from(&record.header.source))
        {
            let row = header.device.as_deref().unwrap_or_default();
            let node = self.0.device(row).map_or(row, |device| device.node());
            shown.0.extend(text.lines().filter_map(|line| match header.kind {
                RecordKind::Alert => {
                    let alert: Value = serde_json::from_str(line).ok()?;
                    Some(ShownLines::key(alert["device"].as_str()?, alert["annotations"]["summary"].as_str()?))
                }
                _ => line.split_once(" | ").map(|(_, message)| ShownLines::key(node, message)),
            }));
        }
        shown
    }

    pub fn erase_lines(&self, shown: &ShownLines) -> io::Result<()> {
        self.0.syslog.erase(shown).and_then(|()| self.0.traps.erase(shown))
    }
}

impl Lines {
    /// Overwrites each message where it stands, so the receiver need not stop.
    fn erase(&self, shown: &ShownLines) -> io::Result<()> {
        if shown.0.is_empty() || !self.inbox.dir.exists() {
            return Ok(());
        }
        for (_, path) in segments::list(&self.inbox.dir)? {
            let (file, bytes) = match File::options().write(true).open(&path).and_then(|it| Ok((it, fs::read(&path)?)))
            {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                opened => opened?,
            };
            let mut start = 0;
            for end in memchr::memchr_iter(b'\n', &bytes) {
                let line = &bytes[std::mem::replace(&mut start, end + 1)..end];
                if files::decode(line).is_some_and(|it| shown.0.contains(&ShownLines::key(&it.device, &it.message))) {
                    let width = line.iter().rev().take_while(|byte| **byte != b'\t').count();
                    file.write_all_at(format!("{IN_ITS_PLACE:width$.width$}").as_bytes(), (end - width) as u64)?;
                }
            }
            file.sync_data()?;
        }
        Ok(())
    }
}
