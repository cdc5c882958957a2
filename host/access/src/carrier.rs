//! What carries a terminal's bytes.

use std::sync::Arc;

use crate::ssh::{Connection, Inbox, Shell};
use crate::telnet::Telnet;

pub(crate) enum Carrier {
    Ssh(Shell),
    Telnet(Telnet),
}

impl From<Connection> for Carrier {
    fn from(connection: Connection) -> Self {
        Self::Ssh(Shell { connection, channel: None })
    }
}

impl Carrier {
    pub fn inbox(&self) -> &Arc<Inbox> {
        match self {
            Self::Ssh(shell) => shell.inbox(),
            Self::Telnet(telnet) => &telnet.inbox,
        }
    }

    pub async fn send(&self, keys: Vec<u8>) -> bool {
        match self {
            Self::Ssh(shell) => shell.send(keys).await,
            Self::Telnet(telnet) => telnet.send(keys),
        }
    }

    pub async fn close(&self) {
        match self {
            Self::Ssh(shell) => shell.connection.close().await,
            Self::Telnet(telnet) => telnet.close().await,
        }
    }

    /// Closes it at once, with no goodbye.
    pub fn cut(&self) {
        match self {
            Self::Ssh(shell) => shell.cut(),
            Self::Telnet(telnet) => telnet.cut(),
        }
    }
}
