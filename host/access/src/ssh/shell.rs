//! The one channel of a connection on which a terminal or a command runs.

use std::sync::Arc;

use linesman_core::description::TerminalRules;
use russh::ChannelWriteHalf;
use russh::client::Msg;

use super::client::{ChannelMail, IDLE_ROOM, Inbox};
use super::{Connection, OpenError};

pub(crate) struct Shell {
    pub connection: Connection,
    /// In exec mode there is one only while a command runs.
    pub channel: Option<ChannelWriteHalf<Msg>>,
}

impl Shell {
    pub fn inbox(&self) -> &Arc<Inbox> {
        &self.connection.inbox
    }

    pub async fn open_terminal(&mut self, rules: &TerminalRules) -> Result<(), OpenError> {
        let channel = self.open_channel(IDLE_ROOM).await.ok_or(OpenError::NoTerminal)?;
        let (kind, columns, rows) = (rules.terminal_type.as_str(), rules.columns.into(), rules.rows.into());
        // A device that gives a shell but no pseudo-terminal is judged by what it then shows.
        let _ = channel.request_pty(true, kind, columns, rows, 0, 0, &[]).await;
        let _ = channel.request_shell(true).await;
        if self.granted(1).await { Ok(()) } else { Err(OpenError::NoTerminal) }
    }

    /// `entered` is set once the device may have the line.
    pub async fn start_command(&mut self, line: &str, room: usize, entered: &mut bool) -> Option<()> {
        let channel = self.open_channel(room).await?;
        *entered = true;
        channel.exec(true, line).await.ok()?;
        self.granted(0).await.then_some(())
    }

    pub async fn send(&self, keys: Vec<u8>) -> bool {
        match &self.channel {
            Some(channel) => channel.data_bytes(keys).await.is_ok(),
            None => true,
        }
    }

    pub fn cut(&self) {
        self.connection.wire.take();
    }

    async fn open_channel(&mut self, room: usize) -> Option<&ChannelWriteHalf<Msg>> {
        let (_, channel) = self.connection.handle.channel_open_session().await.ok()?.split();
        self.inbox().mail().channel = ChannelMail { id: Some(channel.id()), room, ..ChannelMail::default() };
        Some(self.channel.insert(channel))
    }

    /// Waits for the answer to the channel's request of this index. Output is as good as a yes.
    async fn granted(&self, index: usize) -> bool {
        loop {
            {
                let mail = self.inbox().mail();
                match mail.channel.granted.get(index) {
                    _ if !mail.channel.bytes.is_empty() => return true,
                    Some(granted) => return *granted,
                    None if mail.disconnected || mail.channel.closed => return false,
                    None => {}
                }
            }
            self.inbox().changed.notified().await;
        }
    }
}
