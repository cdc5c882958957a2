//! What devices received, and when.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

/// A live view of what one device, or a whole fleet, received.
#[derive(Clone, Default)]
pub struct Log {
    shared: Arc<Shared>,
    /// With a port, the view holds only that device's events.
    port: Option<u16>,
}

#[derive(Default)]
struct Shared {
    events: Mutex<Vec<Event>>,
    grown: Notify,
}

#[derive(Debug, Clone)]
pub struct Event {
    pub at: Instant,
    /// The port of the device.
    pub port: u16,
    pub kind: EventKind,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum EventKind {
    Connected,
    Disconnected,
    /// A password, right or wrong, or any other answer to an SSH challenge.
    Password(String),
    LoggedIn {
        username: String,
    },
    /// Terminal input as it arrived.
    Bytes(Vec<u8>),
    /// A command that sets up the terminal, or `enable`.
    Setup(String),
    /// Any other line that is not empty, or the command of an exec channel.
    Command(String),
    /// The line or key that followed a question in the terminal.
    Reply(String),
    /// A jump host opened a connection to this port.
    Forwarded(u16),
}

impl Log {
    pub fn events(&self) -> Vec<Event> {
        self.pick(|event| Some(event.clone()))
    }

    /// Empties the whole fleet's log, which would otherwise grow through a long run.
    pub fn take(&self) -> Vec<Event> {
        std::mem::take(&mut self.lock())
    }

    pub fn commands(&self) -> Vec<String> {
        self.pick(|event| if let EventKind::Command(line) = &event.kind { Some(line.clone()) } else { None })
    }

    pub fn setup_commands(&self) -> Vec<String> {
        self.pick(|event| if let EventKind::Setup(line) = &event.kind { Some(line.clone()) } else { None })
    }

    pub fn passwords(&self) -> Vec<String> {
        self.pick(|event| if let EventKind::Password(text) = &event.kind { Some(text.clone()) } else { None })
    }

    /// The answers to questions in the terminal.
    pub fn replies(&self) -> Vec<String> {
        self.pick(|event| if let EventKind::Reply(text) = &event.kind { Some(text.clone()) } else { None })
    }

    /// Every byte of terminal input.
    pub fn bytes(&self) -> Vec<u8> {
        self.pick(|event| if let EventKind::Bytes(bytes) = &event.kind { Some(bytes.clone()) } else { None }).concat()
    }

    /// How many connections were ever made.
    pub fn connections(&self) -> usize {
        self.times(|kind| *kind == EventKind::Connected).len()
    }

    pub fn logins(&self) -> usize {
        self.times(|kind| matches!(kind, EventKind::LoggedIn { .. })).len()
    }

    pub fn open_connections(&self) -> usize {
        self.open_counts().last().copied().unwrap_or(0)
    }

    /// The most connections that were open at once.
    pub fn peak_connections(&self) -> usize {
        self.open_counts().into_iter().max().unwrap_or(0)
    }

    /// The most logins within any span of this length.
    pub fn peak_logins(&self, span: Duration) -> usize {
        self.peak(span, |kind| matches!(kind, EventKind::LoggedIn { .. }))
    }

    /// The most commands within any span of this length.
    pub fn peak_commands(&self, span: Duration) -> usize {
        self.peak(span, |kind| matches!(kind, EventKind::Command(_)))
    }

    pub fn peak(&self, span: Duration, counts: impl Fn(&EventKind) -> bool) -> usize {
        let times = self.times(counts);
        let within = |(first, start): (usize, &Instant)| times.partition_point(|at| *at < *start + span) - first;
        times.iter().enumerate().map(within).max().unwrap_or(0)
    }

    /// Waits until the condition holds. False if it still does not after a minute.
    #[must_use]
    pub async fn eventually(&self, holds: impl Fn(&Log) -> bool) -> bool {
        let waiting = async {
            loop {
                let grown = self.shared.grown.notified();
                if holds(self) {
                    return;
                }
                grown.await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), waiting).await.is_ok()
    }

    pub(crate) fn of_device(&self, port: u16) -> Self {
        Self { shared: self.shared.clone(), port: Some(port) }
    }

    pub(crate) fn record(&self, kind: EventKind) {
        // The time is read under the lock, so events are in order of time.
        self.lock().push(Event { at: Instant::now(), port: self.port.unwrap_or(0), kind });
        self.shared.grown.notify_waiters();
    }

    fn times(&self, counts: impl Fn(&EventKind) -> bool) -> Vec<Instant> {
        self.pick(|event| counts(&event.kind).then_some(event.at))
    }

    fn open_counts(&self) -> Vec<usize> {
        let mut open = 0;
        self.pick(|event| {
            match event.kind {
                EventKind::Connected => open += 1,
                EventKind::Disconnected => open -= 1,
                _ => return None,
            }
            Some(open)
        })
    }

    fn pick<T>(&self, pick: impl FnMut(&Event) -> Option<T>) -> Vec<T> {
        self.lock().iter().filter(|event| self.port.is_none_or(|port| port == event.port)).filter_map(pick).collect()
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Event>> {
        self.shared.events.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
