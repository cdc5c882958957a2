//! Syslog: received into bounded files of its own, so that a storm cannot stall checks. Only answers become evidence.

mod erasing;
pub(crate) mod events;
mod files;
mod intake;
mod ledger;
mod parse;
mod receiver;
mod search;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use jiff::Timestamp;
use linesman_core::text::{counted, shorten};
use linesman_core::{Outcome, StateKind};

pub use self::erasing::ShownLines;
use self::ledger::Ledger;
pub use self::parse::syslog_message;
pub(crate) use self::receiver::Receiver;
use self::search::{Group, Search};
use crate::answer::{Failure, Line, Sheet, age, stamp};
use crate::hub::{Asked, configured};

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
    /// Such as `clock-never-set` or `cut`. docs/sources.md lists them.
    pub flags: Vec<String>,
}

type Watcher = Box<dyn Fn(&LogLine) + Send + Sync>;

pub struct Syslog {
    dir: PathBuf,
    watcher: OnceLock<Watcher>,
    /// Present while this process receives.
    live: Mutex<Option<Ledger>>,
}

impl Syslog {
    pub(crate) fn of(site: &Path) -> Self {
        Self { dir: site.join("state/syslog"), watcher: OnceLock::new(), live: Mutex::default() }
    }

    /// Hands over each line as it is stored, so that no storm can outrun the watcher. Only the first watcher counts.
    pub fn watch(&self, watcher: impl Fn(&LogLine) + Send + Sync + 'static) {
        self.watcher.get_or_init(|| Box::new(watcher));
    }

    fn live(&self) -> MutexGuard<'_, Option<Ledger>> {
        self.live.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn update(&self, change: impl FnOnce(&mut Ledger)) {
        self.live().as_mut().map(change);
    }

    /// The ledger as of now, and whether lines are being received.
    fn ledger(&self) -> Result<(Ledger, bool), Failure> {
        self.update(Ledger::still_listening);
        let live = self.live().clone();
        live.map_or_else(
            || Ok((Ledger::load(&self.dir).map_err(Failure::unclear)?, false)),
            |ledger| Ok((ledger, true)),
        )
    }
}

pub(crate) async fn answer(asked: &Asked<'_>) -> Result<Sheet, Failure> {
    configured(asked.hub.settings().syslog.as_ref(), "syslog")?;
    asked.only_arguments(&["severity"])?;
    let (node, since, until) = (asked.device()?.node(), asked.window.since, asked.window.end());
    let severity = asked.query.arguments.get("severity").map(|word| severity(word)).transpose()?;
    let (ledger, _) = asked.hub.syslog.ledger()?;
    let mut sheet = asked.sheet(StateKind::Historical);
    sheet.shortfalls = ledger.shortfalls(node, since, until).map_err(Failure::unreachable)?;

    let search = Search::new(node, since, until, severity, &asked.query.terms)?;
    let dir = asked.hub.syslog.dir.clone();
    let found = tokio::task::spawn_blocking(move || search.run(&dir)).await?;
    let mut found = found.map_err(|error| Failure::unclear(format!("the stored lines cannot be read: {error}")))?;
    sheet.notes.push(format!("{} matched; each time is when this box received the line", counted(found.lines, "line")));
    // The most severe first, and of those the rarest, which a storm would otherwise bury.
    found.groups.sort_by_key(|group| (group.last.severity.unwrap_or(5), group.count, std::cmp::Reverse(group.first)));
    found.groups.truncate(GROUPS_SHOWN);
    let unshown = found.lines - found.groups.iter().map(|group| group.count).sum::<usize>();
    if unshown > 0 {
        sheet
            .shortfalls
            .push(format!("{unshown} of {} lines of {node} are left out; narrow the terms or the window", found.lines));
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

pub(crate) async fn check(asked: &Asked<'_>) -> Result<String, Failure> {
    let (ledger, is_receiving) = asked.hub.syslog.ledger()?;
    if !is_receiving {
        let last = ledger.listened_until().map(|at| format!("; it last did {} ago", age(at))).unwrap_or_default();
        return Err(Failure::new(
            Outcome::Unreachable,
            format!("nothing is received unless `linesman serve` runs{last}"),
        ));
    }
    let mut detail =
        format!("{} stored, from {}", counted(ledger.stored as usize, "line"), counted(ledger.heard.len(), "device"));
    detail.extend(ledger.totals().iter().map(|total| format!("; {total}")));
    Ok(detail)
}
