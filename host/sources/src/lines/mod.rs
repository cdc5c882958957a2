//! Log lines and traps, kept in files of their own so that a storm cannot stall checks. Only answers become evidence.

mod erasing;
pub(crate) mod events;
mod files;
mod search;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use linesman_core::text::{counted, one_line, shorten};
use linesman_core::{Redact, StateKind};

pub use self::erasing::ShownLines;
use self::search::{Group, Search};
use crate::answer::{Failure, Line, Sheet, stamp};
use crate::hub::{Asked, Hub};
use crate::received::{Inbox, LossKind, Medium, Segments};

const GROUPS_SHOWN: usize = 300;
const MESSAGE_CHARS: usize = 1000;
const SEVERITIES: [&str; 8] = ["emergency", "alert", "critical", "error", "warning", "notice", "info", "debug"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogLine {
    pub received_at: Timestamp,
    /// The inventory's node, as the sender's address shows it.
    pub device: String,
    /// 0 is the most severe.
    pub severity: Option<u8>,
    /// Redacted, and on one line.
    pub message: String,
    /// As the device wrote it.
    pub device_time: Option<String>,
    /// Such as `clock-never-set` or `cut`. docs/how-to/sources.md lists them.
    pub flags: Vec<String>,
}

type Watcher = Box<dyn Fn(&LogLine) + Send + Sync>;

/// The lines of syslog, or the traps.
pub struct Lines {
    pub(crate) inbox: Arc<Inbox>,
    watcher: OnceLock<Watcher>,
}

impl Lines {
    pub(crate) fn of(site: &Path, medium: Medium) -> Self {
        Self { inbox: Inbox::of(site, medium), watcher: OnceLock::new() }
    }

    /// Hands over each line as it is stored, so that no storm can outrun the watcher. Only the first watcher counts.
    pub fn watch(&self, watcher: impl Fn(&LogLine) + Send + Sync + 'static) {
        self.watcher.get_or_init(|| Box::new(watcher));
    }

    /// Returns whether they were written.
    pub(crate) fn keep(&self, lines: &[LogLine], segments: &mut Segments) -> bool {
        let written = segments.append(lines.iter().map(|line| (line.received_at, files::encode(line))));
        self.inbox.update(|ledger| {
            if written.is_err() {
                return ledger.lose(LossKind::Unwritten, None, None, lines.len() as u64);
            }
            ledger.stored += lines.len() as u64;
            lines.iter().for_each(|line| ledger.hear(&line.device, line.received_at));
        });
        if let Some(watcher) = self.watcher.get() {
            lines.iter().for_each(watcher);
        }
        written.is_ok()
    }
}

/// For each node, the redactors of its platforms.
pub(crate) struct Redactors(HashMap<String, Vec<Redact>>);

impl Redactors {
    pub async fn new(hub: &Hub) -> Self {
        // The site's own passwords can be hidden only once they have been read.
        hub.access.credentials().statuses().await;
        let (reader, mut by_platform, mut redactors) =
            (hub.access.reader(), HashMap::new(), HashMap::<_, Vec<Redact>>::new());
        for row in hub.site.inventory.devices() {
            if !by_platform.contains_key(&row.platform) {
                by_platform.insert(&row.platform, reader.redactor(Some(row)).await);
            }
            let (own, redact) = (redactors.entry(row.node().to_owned()).or_default(), &by_platform[&row.platform]);
            own.extend((!own.iter().any(|known| known.is(redact))).then(|| redact.clone()));
        }
        Self(redactors)
    }

    /// Before it is stored, or a search could be used to guess a secret letter by letter.
    pub fn clean(&self, node: &str, message: &str) -> Option<String> {
        let message = self.0.get(node)?.iter().fold(message.to_owned(), |text, redact| redact.part(&text));
        Some(one_line(&message).into_owned())
    }
}

pub(crate) async fn answer(asked: &Asked<'_>, Lines { inbox, .. }: &Lines) -> Result<Sheet, Failure> {
    asked.needs(inbox.medium.name())?;
    asked.only_arguments(if inbox.medium == Medium::Syslog { &["severity"] } else { &[] })?;
    let (node, since, until) = (asked.device()?.node(), asked.window.since, asked.window.end());
    let severity = asked.query.arguments.get("severity").map(|word| severity(word)).transpose()?;
    let (ledger, entry) = (inbox.ledger()?, inbox.medium.entry());
    let mut sheet = asked.sheet(StateKind::Historical);
    sheet.shortfalls = ledger.shortfalls(node, since, until).map_err(Failure::unreachable)?;

    let search = Search::new(node, since, until, severity, &asked.query.terms)?;
    let dir = inbox.dir.clone();
    let found = tokio::task::spawn_blocking(move || search.run(&dir)).await?;
    let mut found = found.map_err(|error| Failure::unclear(format!("the stored {entry}s cannot be read: {error}")))?;
    sheet
        .notes
        .push(format!("{} matched; each time is when this box received the {entry}", counted(found.lines, entry)));
    // The most severe first, and of those the rarest, which a storm would otherwise bury.
    found.groups.sort_by_key(|group| (group.last.severity.unwrap_or(5), group.count, std::cmp::Reverse(group.first)));
    found.groups.truncate(GROUPS_SHOWN);
    let unshown = found.lines - found.groups.iter().map(|group| group.count).sum::<usize>();
    if unshown > 0 {
        sheet.shortfalls.push(format!(
            "{unshown} of {} {entry}s of {node} are left out; narrow the terms or the window",
            found.lines
        ));
    }
    found.groups.sort_by_key(|group| (group.first, group.order));
    sheet.observed_at = Some(found.groups.iter().map(|group| group.last.received_at).max().unwrap_or(until));
    for group in &found.groups {
        // Again, since a pattern may have been added to the site since the line was stored.
        sheet.add(line_of(group, &asked.redact.part(&group.last.message)));
    }
    Ok(sheet)
}

fn line_of(group: &Group, message: &str) -> Line {
    let LogLine { received_at, device, severity, device_time, flags, .. } = &group.last;
    let line = Line::new("log").time(group.first).word("device", device);
    let line = line.optional("severity", severity.and_then(|severity| SEVERITIES.get(usize::from(severity))));
    let line = line.count("count", Some(group.count)).optional("last", (group.count > 1).then(|| stamp(*received_at)));
    let line = line.optional("device_time", device_time.as_ref()).optional("flags", Some(flags.join(",")));
    let message = shorten(message, MESSAGE_CHARS);
    events::read(&message)
        .into_iter()
        .fold(line.tail("message", &message), |line, (name, value)| line.derived(name, value))
}

fn severity(word: &str) -> Result<u8, Failure> {
    let word = word.to_lowercase();
    let named =
        SEVERITIES.iter().position(|name| word.len() > 2 && (name.starts_with(&word) || word.starts_with(name)));
    let number = named.map(|at| at as u8).or(word.parse().ok().filter(|number| *number < 8));
    number.ok_or_else(|| Failure::refused(format!("`severity` is 0 to 7, or one of {}", SEVERITIES.join(", "))))
}
