//! A Telnet connection, to a device or to a line of a console server. Dropping it closes it.

mod protocol;

use std::sync::Arc;
use std::time::Duration;

use linesman_core::description::TerminalRules;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

pub use self::protocol::Protocol;
use crate::ssh::{Connection, Endpoint, IDLE_ROOM, Inbox, OpenError, Stream, dial};

const LONGEST_FAREWELL: Duration = Duration::from_secs(1);

pub(crate) struct Telnet {
    pub inbox: Arc<Inbox>,
    /// Nothing at all ends the connection.
    keys: mpsc::UnboundedSender<Option<Vec<u8>>>,
    pump: AbortOnDropHandle<()>,
}

impl Telnet {
    pub async fn open(endpoint: &Endpoint, via: Option<&Connection>, rules: &TerminalRules) -> Result<Self, OpenError> {
        let Endpoint { host, port, connect_timeout, .. } = endpoint;
        let late =
            |_| OpenError::Unreachable(format!("{host} port {port} did not answer within {connect_timeout:.0?}"));
        let stream = timeout(*connect_timeout, dial(endpoint, via)).await.map_err(late)??;
        let (inbox, (keys, typed)) = (Arc::new(Inbox::default()), mpsc::unbounded_channel());
        inbox.mail().channel.room = IDLE_ROOM;
        let (protocol, filled) = (Protocol::new(rules), inbox.clone());
        let pump = tokio::spawn(async move {
            // However it ends, the reader learns only that it did.
            let _ = pump(stream, protocol, typed, &filled).await;
            filled.mail().disconnected = true;
            filled.changed.notify_one();
        });
        Ok(Self { inbox, keys, pump: AbortOnDropHandle::new(pump) })
    }

    pub fn send(&self, keys: Vec<u8>) -> bool {
        self.keys.send(Some(keys)).is_ok()
    }

    /// Waits a moment for the other end to close too, so that its line is free afterwards.
    pub async fn close(&self) {
        let farewell = async {
            while !self.inbox.mail().disconnected {
                self.inbox.changed.notified().await;
            }
        };
        if self.keys.send(None).is_ok() {
            let _ = timeout(LONGEST_FAREWELL, farewell).await;
        }
        self.cut();
    }

    pub fn cut(&self) {
        self.pump.abort();
        self.inbox.mail().disconnected = true;
    }
}

/// Reads all the time, since a stream through a jump host that nobody reads stalls every other.
async fn pump(
    mut stream: Box<dyn Stream>,
    mut protocol: Protocol,
    mut typed: mpsc::UnboundedReceiver<Option<Vec<u8>>>,
    inbox: &Inbox,
) -> std::io::Result<()> {
    let mut buffer = vec![0; 16 << 10];
    loop {
        let outgoing = tokio::select! {
            keys = typed.recv() => match keys.flatten() {
                Some(keys) => protocol.write(&keys),
                None => break,
            },
            length = stream.read(&mut buffer) => {
                let (heard, channel) = (&buffer[..length?], &mut inbox.mail().channel);
                let answers = protocol.read(heard, &mut channel.bytes);
                if heard.is_empty() || channel.bytes.len() > channel.room {
                    return Ok(());
                }
                inbox.changed.notify_one();
                answers
            }
        };
        stream.write_all(&outgoing).await?;
        stream.flush().await?;
    }
    stream.shutdown().await?;
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.map(drop)
}
