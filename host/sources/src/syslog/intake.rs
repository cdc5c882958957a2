//! From the bytes of a frame to a stored line: whose it is, and without its secrets.

use std::sync::Arc;

use linesman_core::text::one_line;
use linesman_site::config::Syslog;

use super::parse::{Parsed, parse};
use crate::hub::Hub;
use crate::lines::{LogLine, Redactors};
use crate::received::{Frame, Intake, LossKind, Medium, Segments, Senders};

pub(super) struct Messages {
    hub: Arc<Hub>,
    settings: Syslog,
    senders: Senders,
    redactors: Redactors,
}

impl Intake for Messages {
    fn take(&mut self, frames: Vec<Frame>, segments: &mut Segments) {
        let lines: Vec<LogLine> = frames.iter().filter_map(|frame| self.line_of(frame)).collect();
        self.hub.syslog.keep(&lines, segments);
    }
}

impl Messages {
    pub async fn new(hub: Arc<Hub>, settings: &Syslog) -> Result<Self, String> {
        let senders = Senders::new(&hub, Medium::Syslog, &settings.senders, &settings.relays).await?;
        Ok(Self { settings: settings.clone(), senders, redactors: Redactors::new(&hub).await, hub })
    }

    fn line_of(&self, frame: &Frame) -> Option<LogLine> {
        let (received_at, sender) = (frame.received_at, frame.address());
        let lose = |(kind, node)| self.hub.syslog.inbox.update(|ledger| ledger.lose(kind, node, Some(sender), 1));
        let text = frame.content.as_deref().map(String::from_utf8_lossy).map_err(|kind| *kind);
        let parsed = text.as_deref().map_err(|kind| *kind);
        let parsed = parsed.and_then(|text| parse(text, received_at, &self.settings.zones).ok_or(LossKind::Malformed));
        let Parsed { severity, host, time, mut flags, message } =
            parsed.map_err(|kind| lose(self.senders.unread(sender, kind))).ok()?;
        let node = self.senders.node(sender, host).map_err(lose).ok()?;
        if frame.is_cut {
            lose((LossKind::Oversized, Some(node)));
            flags.push("cut".to_owned());
        }
        let (message, device_time) = (self.redactors.clean(node, &message)?, time.map(|it| one_line(it).into_owned()));
        Some(LogLine { received_at, device: node.to_owned(), severity, message, device_time, flags })
    }
}
