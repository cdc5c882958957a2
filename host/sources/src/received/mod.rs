//! What syslog, traps and flow records share: each comes unasked, from a known sender, into bounded files.

pub(crate) mod datagrams;
mod ledger;
pub(crate) mod segments;
mod senders;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use linesman_core::text::counted;
use tokio::sync::mpsc;
use tokio::time::Instant;

pub(crate) use self::ledger::{Ledger, LossKind};
pub(crate) use self::segments::Segments;
pub(crate) use self::senders::Senders;
use crate::answer::{Failure, age};

const BATCH_FRAMES: usize = 2048;
const SAVE_EVERY: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Medium {
    #[default]
    Syslog,
    Traps,
    Flows,
}

impl Medium {
    /// Its section of `[sources]`, and its folder.
    pub fn name(self) -> &'static str {
        match self {
            Self::Syslog => "syslog",
            Self::Traps => "traps",
            Self::Flows => "flows",
        }
    }

    /// What is stored.
    pub fn entry(self) -> &'static str {
        match self {
            Self::Syslog => "line",
            Self::Traps => "trap",
            Self::Flows => "flow record",
        }
    }

    /// What arrives, or is lost.
    fn frame(self) -> &'static str {
        if self == Self::Flows { "flow packet" } else { self.entry() }
    }
}

/// A message as it arrived.
pub(crate) struct Frame {
    pub received_at: Timestamp,
    pub sender: SocketAddr,
    /// Which of the medium's UDP sockets it came to.
    pub socket: usize,
    pub content: Result<Vec<u8>, LossKind>,
    pub is_cut: bool,
}

impl Frame {
    /// What is longer than `limit` is cut.
    pub fn new(sender: SocketAddr, mut content: Result<Vec<u8>, LossKind>, limit: usize) -> Self {
        let is_cut = content.as_ref().is_ok_and(|bytes| bytes.len() > limit);
        if let Some(bytes) = content.as_mut().ok().filter(|_| is_cut) {
            bytes.truncate(limit);
            bytes.shrink_to_fit();
        }
        Self { received_at: Timestamp::now(), sender, socket: 0, content, is_cut }
    }

    pub fn address(&self) -> std::net::IpAddr {
        self.sender.ip().to_canonical()
    }
}

/// Turns frames into what is stored. It may block.
pub(crate) trait Intake: Send + 'static {
    fn take(&mut self, frames: Vec<Frame>, segments: &mut Segments);
}

/// A medium's folder, and what is known of its gaps.
pub(crate) struct Inbox {
    pub dir: PathBuf,
    pub medium: Medium,
    /// Present while this process receives.
    live: Mutex<Option<Ledger>>,
}

impl Inbox {
    pub fn of(site: &Path, medium: Medium) -> Arc<Self> {
        Arc::new(Self { dir: site.join("state").join(medium.name()), medium, live: Mutex::default() })
    }

    fn live(&self) -> MutexGuard<'_, Option<Ledger>> {
        self.live.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn update(&self, change: impl FnOnce(&mut Ledger)) {
        self.live().as_mut().map(change);
    }

    /// As of now.
    pub fn ledger(&self) -> Result<Ledger, Failure> {
        self.update(Ledger::still_listening);
        let live = self.live().clone();
        live.map_or_else(|| Ledger::load(&self.dir, self.medium).map_err(Failure::unclear), Ok)
    }

    /// Whether the node has ever sent anything, or may have.
    pub fn has_heard(&self, node: &str) -> bool {
        let live = self.live().as_ref().map(|ledger| ledger.heard.contains_key(node));
        live.unwrap_or_else(|| self.ledger().map_or(true, |ledger| ledger.heard.contains_key(node)))
    }

    /// For `source check`.
    pub fn summary(&self) -> Result<String, Failure> {
        let ledger = self.ledger()?;
        if self.live().is_none() {
            let last = ledger.listened_until().map(|at| format!("; it last did {} ago", age(at))).unwrap_or_default();
            return Err(Failure::unreachable(format!("nothing is received unless `linesman serve` runs{last}")));
        }
        let stored = counted(ledger.stored as usize, self.medium.entry());
        let mut detail = format!("{stored} stored, from {}", counted(ledger.heard.len(), "device"));
        detail.extend(ledger.totals().iter().map(|total| format!("; {total}")));
        Ok(detail)
    }

    /// From here on, the ledger says that the sockets listen.
    pub fn open(&self, max_size: u64, keep: Duration) -> Result<Segments, String> {
        let mut ledger = Ledger::load(&self.dir, self.medium)?;
        let segments =
            Segments::new(&self.dir, max_size, keep).map_err(|it| format!("{}: {it}", self.dir.display()))?;
        ledger.start_listening();
        *self.live() = Some(ledger);
        Ok(segments)
    }

    /// Stores frames until the queue is closed and empty.
    pub async fn fill(self: Arc<Self>, intake: impl Intake, segments: Segments, mut queue: mpsc::Receiver<Frame>) {
        let (mut save_at, mut tools) = (Instant::now(), (intake, segments));
        loop {
            let (mut batch, inbox) = (Vec::new(), self.clone());
            let is_over = tokio::time::timeout_at(save_at, queue.recv_many(&mut batch, BATCH_FRAMES)).await == Ok(0);
            let saves = is_over || Instant::now() >= save_at;
            if saves {
                save_at = Instant::now() + SAVE_EVERY;
            }
            let work = tokio::task::spawn_blocking(move || {
                let (intake, segments) = &mut tools;
                let trimmed = if saves { segments.trim(0) } else { Ok(()) };
                intake.take(batch, segments);
                inbox.update(|ledger| ledger.kept_since = segments.kept_since.or(ledger.kept_since));
                if saves {
                    // The entries first, so that the ledger never vouches for a time whose entries a crash has lost.
                    let ledger = inbox.ledger();
                    segments.sync();
                    if let Err(error) = trimmed.and_then(|()| ledger.map_or(Ok(()), |it| it.save(&inbox.dir))) {
                        tracing::warn!(%error, "{} cannot be written", inbox.dir.display());
                    }
                }
                tools
            });
            match work.await {
                Ok(returned) if !is_over => tools = returned,
                Ok(_) => break,
                Err(error) => break tracing::error!(%error, "sources.{} no longer receives", self.medium.name()),
            }
        }
        self.live().take();
    }
}
