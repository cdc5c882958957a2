//! Saved replies that stand in for devices: how a site keeps them, and the forms in which they arrive.

mod gather;
mod transcript;

use std::io::Write;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use linesman_core::text::counted;
use serde::{Deserialize, Serialize};

pub use self::gather::{Gathered, gather};
use crate::{SiteError, text};

const FOLDER: &str = "captures";

/// One line of a capture.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedReply {
    pub device: String,
    /// Empty until it is known.
    #[serde(default)]
    pub platform: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    pub command: String,
    pub output: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub captured_at: Option<Timestamp>,
    /// The time is only that of the file, so the reply may be older.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dated_by_file: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut_short: bool,
}

/// The replies of one device, each to another command.
pub struct Capture {
    pub replies: Vec<SavedReply>,
}

impl Capture {
    pub fn read(site: &Path, name: &str) -> Result<Self, SiteError> {
        let file = file(site, name);
        let mut replies = read_lines(&file, &text::read_site_file(&file)?)?;
        date_by_file(&file, &mut replies);
        Ok(Self::of(replies))
    }

    /// Of two replies to one command the later stands, unless only the earlier is whole.
    pub fn of(mut replies: Vec<SavedReply>) -> Self {
        replies.iter_mut().for_each(|it| it.command = Vec::from_iter(it.command.split_whitespace()).join(" "));
        replies.sort_by_key(|reply| (!reply.cut_short, reply.captured_at));
        replies.reverse();
        replies.sort_by(|a, b| a.command.cmp(&b.command));
        replies.dedup_by(|a, b| a.command == b.command);
        Self { replies }
    }

    pub fn write(&self, site: &Path, name: &str) -> std::io::Result<()> {
        std::fs::create_dir_all(site.join(FOLDER))?;
        let mut out = std::io::BufWriter::new(std::fs::File::create_new(file(site, name))?);
        self.replies.iter().try_for_each(|reply| writeln!(out, "{}", serde_json::json!(reply)))?;
        out.flush()
    }

    pub fn commands(&self) -> Vec<String> {
        self.replies.iter().map(|reply| reply.command.clone()).collect()
    }

    pub fn describe(&self) -> String {
        let oldest = self.replies.iter().min_by_key(|reply| reply.captured_at);
        let commands = counted(self.replies.len(), "command");
        oldest.map_or(commands.clone(), |reply| format!("{commands}, {}", reply.age()))
    }
}

impl SavedReply {
    /// How old it is, in words.
    pub fn age(&self) -> String {
        let dated = linesman_core::capture::dated(self.captured_at.unwrap_or_default(), Timestamp::now());
        if self.dated_by_file { format!("captured no later than {dated}") } else { format!("captured at {dated}") }
    }
}

pub fn has_any(site: &Path) -> bool {
    site.join(FOLDER).is_dir()
}

/// A name must stay within the folder of captures.
pub fn is_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('.') && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

fn file(site: &Path, name: &str) -> PathBuf {
    site.join(FOLDER).join(format!("{name}.jsonl"))
}

fn read_lines(file: &Path, text: &str) -> Result<Vec<SavedReply>, SiteError> {
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let reply = |(number, line)| {
        // The parser's own message may quote the line, which may hold a secret.
        let wrong = |error: serde_json::Error| {
            let why = Some(error.to_string()).filter(|why| why.starts_with("missing field"));
            let why = why.map_or(format!("it is malformed at column {}", error.column()), |why| {
                why.split(" at line").next().unwrap_or_default().to_owned()
            });
            SiteError::at(file, number, format!("expected JSON with device, platform, command and output, but {why}"))
        };
        let reply: SavedReply = serde_json::from_str(line).map_err(wrong)?;
        Ok(SavedReply { output: reply.output.replace("\r\n", "\n"), ..reply })
    };
    lines.map(reply).collect()
}

fn date_by_file(file: &Path, replies: &mut [SavedReply]) {
    let saved_at = file.metadata().and_then(|it| it.modified()).ok().and_then(|time| Timestamp::try_from(time).ok());
    for reply in replies.iter_mut().filter(|reply| reply.captured_at.is_none()) {
        (reply.captured_at, reply.dated_by_file) = (Some(saved_at.unwrap_or_else(Timestamp::now)), true);
    }
}
