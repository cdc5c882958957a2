//! SNMP traps and informs, which are stored and searched as log lines are.

mod accounts;
mod security;
mod wording;

use std::collections::VecDeque;
use std::sync::Arc;

use async_snmp::{Pdu, PduType};
use futures::FutureExt;
use futures::future::BoxFuture;
use jiff::Timestamp;
use linesman_core::Digest;
use linesman_site::config::Traps;
use tokio::net::UdpSocket;
use tokio_util::sync::CancellationToken;

use self::accounts::Accounts;
use self::security::{Engine, Opened, TIME_WINDOW};
pub use self::wording::TrapEvent;
use crate::answer::Failure;
use crate::hub::Hub;
use crate::lines::{LogLine, Redactors};
use crate::received::{Frame, Intake, LossKind, Medium, Segments, Senders, datagrams};

const REMEMBERED_INFORMS: usize = 4096;

struct Notifications {
    hub: Arc<Hub>,
    sockets: Vec<Arc<UdpSocket>>,
    senders: Senders,
    redactors: Redactors,
    accounts: Accounts,
    engine: Engine,
    /// One whose answer was lost comes again.
    informs: VecDeque<(Timestamp, Digest)>,
}

/// Binds the ports, and returns the work.
pub(crate) async fn start(
    hub: &Arc<Hub>,
    settings: &Traps,
    stopping: CancellationToken,
) -> Result<BoxFuture<'static, ()>, String> {
    // Before the redactors, which then know these secrets too.
    let accounts = Accounts::read(hub, &settings.accounts).await?;
    let intake = Notifications {
        senders: Senders::new(hub, Medium::Traps, &settings.senders, &settings.relays).await?,
        redactors: Redactors::new(hub).await,
        engine: Engine::new(engine_id(hub))?,
        sockets: datagrams::bind(Medium::Traps, &settings.udp).await?,
        informs: VecDeque::new(),
        hub: hub.clone(),
        accounts,
    };
    let segments = hub.traps.inbox.open(settings.max_size, settings.keep)?;
    Ok(datagrams::receive(hub.traps.inbox.clone(), intake.sockets.clone(), (intake, segments), stopping).boxed())
}

/// The form of RFC 3411 for octets of one's own choice. A site keeps it for life, since devices are told it.
fn engine_id(hub: &Hub) -> Vec<u8> {
    [&[0x80, 0, 0, 0, 5], &hub.store.fingerprint(&Digest::of("SNMP engine")).0[..7]].concat()
}

pub(crate) fn check(hub: &Hub) -> Result<String, Failure> {
    Ok(format!(
        "{}; the engine ID for version 3 informs is {}",
        hub.traps.inbox.summary()?,
        hex::encode(engine_id(hub))
    ))
}

impl Intake for Notifications {
    fn take(&mut self, frames: Vec<Frame>, segments: &mut Segments) {
        let (mut lines, mut answers) = (Vec::new(), Vec::new());
        for frame in &frames {
            let (line, answer) = self.read(frame).unwrap_or_default();
            lines.extend(line);
            answers.extend(answer.map(|answer| (frame, answer)));
        }
        // An inform that is not answered is sent again.
        if !self.hub.traps.keep(&lines, segments) {
            return self.informs.clear();
        }
        for (frame, answer) in answers {
            let _ = self.sockets[frame.socket].try_send_to(&answer, frame.sender);
        }
    }
}

impl Notifications {
    /// The line to store and the answer to send. Nothing for a frame that was dropped, which is counted.
    fn read(&mut self, frame: &Frame) -> Option<(Option<LogLine>, Option<Vec<u8>>)> {
        let (sender, received_at) = (frame.address(), frame.received_at);
        let lose = |(kind, node)| self.hub.traps.inbox.update(|ledger| ledger.lose(kind, node, Some(sender), 1));
        let opened = match &frame.content {
            _ if !self.senders.knows(sender) => Err(LossKind::Stranger),
            Ok(bytes) if !frame.is_cut => self.engine.open(bytes, sender, &self.accounts, received_at),
            _ => Err(LossKind::Oversized),
        };
        let (pdu, accounts, answer) = match opened.map_err(|kind| lose(self.senders.unread(sender, kind))).ok()? {
            Opened::Notification { pdu, accounts, answer } => (pdu, accounts, answer),
            Opened::Handshake(report) => return Some((None, Some(report))),
        };
        let node = self.senders.node(sender, wording::origin(&pdu).as_deref()).map_err(lose).ok()?;
        if !accounts.iter().any(|account| self.accounts.is_for(*account, node)) {
            lose((LossKind::Unauthorised, Some(node)));
            return None;
        }
        let message = wording::message(&pdu).ok_or_else(|| lose((LossKind::Malformed, Some(node)))).ok()?;
        let (device, message) = (node.to_owned(), self.redactors.clean(node, &message)?);
        let line = LogLine { received_at, device, severity: None, message, device_time: None, flags: Vec::new() };
        Some((Some(line).filter(|line| !self.is_repeated(&pdu, line)), answer))
    }

    fn is_repeated(&mut self, pdu: &Pdu, line: &LogLine) -> bool {
        if pdu.pdu_type() != PduType::InformRequest {
            return false;
        }
        let digest = Digest::of(format!("{} {} {}", line.device, pdu.request_id(), line.message));
        let is_recent = |at: &Timestamp| line.received_at.duration_since(*at).as_secs() <= TIME_WINDOW.into();
        let is_known = self.informs.iter().any(|(at, known)| *known == digest && is_recent(at));
        self.informs.truncate(REMEMBERED_INFORMS);
        self.informs.push_front((line.received_at, digest));
        is_known
    }
}

/// What a datagram would be stored as, for the fuzzer. The community is `public`; the user `noc` has the passwords
/// `authpass` (SHA) and `privpass` (AES).
pub fn trap_message(datagram: &[u8]) -> Option<String> {
    static ACCOUNTS: std::sync::LazyLock<Accounts> = std::sync::LazyLock::new(Accounts::example);
    let mut engine = Engine::new(vec![0x80, 0, 0, 0, 5, 1]).ok()?;
    match engine.open(datagram, [127, 0, 0, 1].into(), &ACCOUNTS, Timestamp::now()).ok()? {
        Opened::Notification { pdu, .. } => wording::message(&pdu),
        Opened::Handshake(_) => None,
    }
}
