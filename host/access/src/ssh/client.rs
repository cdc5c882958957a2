//! What the SSH task does with the device's messages: it puts them in an inbox and never waits.
//!
//! The library's own queue stalls the connection when nobody reads it, and with it every device behind a jump host.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use russh::client::{DisconnectReason, Handler, Session};
use russh::keys::PublicKeyOrCertificate;
use russh::{ChannelId, Disconnect};
use tokio::sync::Notify;

use super::HostKey;

/// How much may pile up between commands before the session is given up.
pub(crate) const IDLE_ROOM: usize = 1 << 20;
const LONGEST_NOTICE: usize = 8192;

#[derive(Default)]
pub(crate) struct Inbox {
    mail: Mutex<Mail>,
    pub changed: Notify,
}

#[derive(Default)]
pub(crate) struct Mail {
    pub presented: Option<HostKey>,
    /// The last banner, or the reason that the device gave for hanging up.
    pub notice: String,
    /// The device hung up to say that it refuses the login.
    pub refused: bool,
    pub disconnected: bool,
    /// The library could not decode a message, and ended the connection.
    pub garbled: bool,
    /// The one channel that is listened to.
    pub channel: ChannelMail,
}

#[derive(Default)]
pub(crate) struct ChannelMail {
    pub id: Option<ChannelId>,
    pub bytes: Vec<u8>,
    /// How many unread bytes are kept. More close the channel, so that none goes missing unnoticed.
    pub room: usize,
    /// Whether each request on the channel was granted.
    pub granted: Vec<bool>,
    pub exit_status: Option<u32>,
    pub at_end_of_file: bool,
    pub closed: bool,
}

impl Inbox {
    pub fn mail(&self) -> MutexGuard<'_, Mail> {
        self.mail.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn deliver(&self, id: ChannelId, change: impl FnOnce(&mut ChannelMail)) -> Result<(), russh::Error> {
        let channel = &mut self.mail().channel;
        if channel.id == Some(id) && !channel.closed {
            change(channel);
            self.changed.notify_one();
        }
        Ok(())
    }
}

pub(super) struct Client {
    pub inbox: Arc<Inbox>,
    pub pins: Vec<HostKey>,
}

/// The SSH task owns the handler, so this marks the task's end, however it came.
impl Drop for Client {
    fn drop(&mut self) {
        self.inbox.mail().disconnected = true;
        self.inbox.changed.notify_one();
    }
}

impl Handler for Client {
    type Error = russh::Error;

    async fn check_server_key(&mut self, key: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        let key = HostKey::new(&key.public_key());
        let pinned = self.pins.contains(&key);
        self.inbox.mail().presented = Some(key);
        Ok(pinned)
    }

    async fn auth_banner(&mut self, banner: &str, _: &mut Session) -> Result<(), Self::Error> {
        self.inbox.mail().notice = banner.trim().chars().take(LONGEST_NOTICE).collect();
        Ok(())
    }

    async fn data(&mut self, id: ChannelId, bytes: &[u8], _: &mut Session) -> Result<(), Self::Error> {
        self.inbox.deliver(id, |channel| {
            channel.bytes.extend_from_slice(bytes);
            channel.closed = channel.bytes.len() > channel.room;
        })
    }

    async fn extended_data(
        &mut self,
        id: ChannelId,
        _: u32,
        bytes: &[u8],
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        self.data(id, bytes, session).await
    }

    async fn channel_success(&mut self, id: ChannelId, _: &mut Session) -> Result<(), Self::Error> {
        self.inbox.deliver(id, |channel| channel.granted.extend((channel.granted.len() < 2).then_some(true)))
    }

    async fn channel_failure(&mut self, id: ChannelId, _: &mut Session) -> Result<(), Self::Error> {
        self.inbox.deliver(id, |channel| channel.granted.extend((channel.granted.len() < 2).then_some(false)))
    }

    async fn exit_status(&mut self, id: ChannelId, status: u32, _: &mut Session) -> Result<(), Self::Error> {
        self.inbox.deliver(id, |channel| channel.exit_status = Some(status))
    }

    async fn channel_eof(&mut self, id: ChannelId, _: &mut Session) -> Result<(), Self::Error> {
        self.inbox.deliver(id, |channel| channel.at_end_of_file = true)
    }

    async fn channel_close(&mut self, id: ChannelId, _: &mut Session) -> Result<(), Self::Error> {
        self.inbox.deliver(id, |channel| (channel.at_end_of_file, channel.closed) = (true, true))
    }

    async fn disconnected(&mut self, reason: DisconnectReason<Self::Error>) -> Result<(), Self::Error> {
        match reason {
            DisconnectReason::ReceivedDisconnect(info) => {
                let mut mail = self.inbox.mail();
                mail.refused = matches!(info.reason_code, Disconnect::NoMoreAuthMethodsAvailable)
                    || info.message.to_lowercase().contains("authentication fail");
                if !info.message.trim().is_empty() {
                    mail.notice = info.message.trim().chars().take(LONGEST_NOTICE).collect();
                }
                Ok(())
            }
            DisconnectReason::Error(error) => {
                self.inbox.mail().garbled = matches!(error, russh::Error::SshEncoding(_) | russh::Error::Utf8(_));
                Err(error)
            }
        }
    }
}
