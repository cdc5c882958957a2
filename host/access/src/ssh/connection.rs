//! Reaching a device and logging in to it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use russh::client::{Config, GexParams, Handle};
use russh::{ChannelOpenFailure, Disconnect, SshId};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::client::{Client, Inbox};
use super::wire::{Stream, Wire};
use super::{HostKey, Login, OpenError, algorithms, auth};
use crate::gate::AuthorizedLogin;

const KEEPALIVE_EVERY: Duration = Duration::from_secs(30);
const LONGEST_FAREWELL: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub struct Endpoint {
    /// A name, or an IPv4 or IPv6 address without brackets.
    pub host: String,
    pub port: u16,
    /// The host keys to accept. An address that fails over between devices has several.
    pub pins: Vec<HostKey>,
    /// Also offer SHA-1, CBC, 3DES and DSA.
    pub old_algorithms: bool,
    /// For a device, its terminal rules say.
    pub keepalive: bool,
    /// For the TCP connection and the handshake together.
    pub connect_timeout: Duration,
    /// For authentication, and again for reaching the first prompt.
    pub login_timeout: Duration,
}

impl Endpoint {
    pub fn new(host: impl Into<String>, port: u16, pins: Vec<HostKey>) -> Self {
        let (connect_timeout, login_timeout) = (Duration::from_secs(60), Duration::from_secs(60));
        Self { host: host.into(), port, pins, old_algorithms: false, keepalive: true, connect_timeout, login_timeout }
    }

    fn config(&self) -> Config {
        Config {
            client_id: SshId::Standard(concat!("SSH-2.0-Linesman_", env!("CARGO_PKG_VERSION")).into()),
            preferred: algorithms::preferred(self.old_algorithms, &self.pins),
            gex: GexParams::new(2048, 3072, 8192).unwrap_or_default(),
            keepalive_interval: self.keepalive.then_some(KEEPALIVE_EVERY),
            // A busy device may answer none for minutes. The caller's deadlines decide when to give up.
            keepalive_max: 20,
            // The window stays at 2 MiB: with a smaller one, some devices drop output.
            ..Config::default()
        }
    }
}

/// The host key that a device presents. Nothing is sent after the key exchange.
///
/// With pins, the device is asked first for a key of the same kind.
pub async fn scan_host_key(endpoint: &Endpoint, via: Option<&Connection>) -> Result<HostKey, OpenError> {
    match Handshake::open(endpoint, via).await {
        Ok(handshake) => {
            let key = handshake.host_key.clone();
            handshake.close().await;
            Ok(key)
        }
        Err(OpenError::HostKeyMismatch { presented }) => Ok(presented),
        Err(other) => Err(other),
    }
}

/// An encrypted connection to a device whose host key is pinned. No name or secret has been sent.
pub struct Handshake {
    connection: Connection,
    host_key: HostKey,
}

impl Handshake {
    pub async fn open(endpoint: &Endpoint, via: Option<&Connection>) -> Result<Self, OpenError> {
        let deadline = tokio::time::sleep(endpoint.connect_timeout);
        tokio::pin!(deadline);
        let late = |what: &str| OpenError::Unreachable(format!("{what} within {:.0?}", endpoint.connect_timeout));
        let stream = tokio::select! {
            biased;
            stream = dial(endpoint, via) => stream?,
            () = &mut deadline => return Err(late(&format!("{} port {} did not answer", endpoint.host, endpoint.port))),
        };
        let (wire, lent) = Wire::new(stream);
        let inbox = Arc::new(Inbox::default());
        let client = Client { inbox: inbox.clone(), pins: endpoint.pins.clone() };
        let connected = tokio::select! {
            biased;
            connected = russh::client::connect_stream(Arc::new(endpoint.config()), lent, client) => connected,
            () = deadline => return Err(late("the TCP port is open, but the SSH handshake did not finish")),
        };
        let presented = inbox.mail().presented.clone();
        let error = match (connected, presented) {
            (Ok(handle), Some(host_key)) if endpoint.pins.contains(&host_key) => {
                let login_timeout = endpoint.login_timeout;
                let connection = Connection { handle, inbox, wire, login_timeout, checked_credential: false };
                return Ok(Self { connection, host_key });
            }
            (_, Some(presented)) if !endpoint.pins.contains(&presented) => OpenError::HostKeyMismatch { presented },
            _ if via.is_some_and(Connection::is_closed) => OpenError::JumpLost,
            (Ok(_), _) => OpenError::Handshake("the device presented no host key".into()),
            (Err(error), _) => explain(error, &inbox.mail().notice),
        };
        let _ = timeout(LONGEST_FAREWELL, hang_up(&wire)).await;
        Err(error)
    }

    pub fn host_key(&self) -> &HostKey {
        &self.host_key
    }

    /// Logs in, sending the password once at most. `platform` is `None` for a jump host.
    pub async fn authenticate(
        self,
        login: &Login,
        platform: Option<&AuthorizedLogin>,
    ) -> Result<Connection, OpenError> {
        let mut connection = self.connection;
        let suffix = platform.map_or("", |platform| &platform.rules().username_suffix);
        let username = format!("{}{suffix}", login.username);
        let dialect = platform.map(|platform| &**platform.dialect());
        match timeout(connection.login_timeout, auth::authenticate(&mut connection, &username, login, dialect)).await {
            Ok(Ok(())) => Ok(connection),
            failed => {
                connection.close().await;
                Err(failed.ok().and_then(Result::err).unwrap_or(OpenError::AuthTimedOut))
            }
        }
    }

    pub async fn close(self) {
        self.connection.close().await;
    }
}

/// A connection that is logged in. One to a jump host carries any number of others, and must outlive them.
pub struct Connection {
    pub(super) handle: Handle<Client>,
    pub(super) inbox: Arc<Inbox>,
    pub(super) wire: Wire,
    pub(crate) login_timeout: Duration,
    pub(super) checked_credential: bool,
}

impl Connection {
    /// Both steps in one.
    pub async fn open(
        endpoint: &Endpoint,
        login: &Login,
        platform: Option<&AuthorizedLogin>,
        via: Option<&Connection>,
    ) -> Result<Self, OpenError> {
        Handshake::open(endpoint, via).await?.authenticate(login, platform).await
    }

    /// False if SSH let the client in unasked, so that only a session can prove the credential.
    pub fn checked_credential(&self) -> bool {
        self.checked_credential
    }

    pub fn is_closed(&self) -> bool {
        self.handle.is_closed()
    }

    /// Says goodbye, and waits up to a second for the device to close its end, so that its line is free afterwards.
    pub async fn close(&self) {
        let farewell = async {
            if self.handle.disconnect(Disconnect::ByApplication, "", "en").await.is_ok() {
                while !self.inbox.mail().disconnected {
                    self.inbox.changed.notified().await;
                }
            }
            hang_up(&self.wire).await;
        };
        let _ = timeout(LONGEST_FAREWELL, farewell).await;
        self.wire.take();
    }
}

/// Closes our half, and reads until the peer closes its own.
async fn hang_up(wire: &Wire) {
    if let Some(mut stream) = wire.take() {
        let _ = stream.shutdown().await;
        let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
    }
}

pub(crate) async fn dial(endpoint: &Endpoint, via: Option<&Connection>) -> Result<Box<dyn Stream>, OpenError> {
    let Endpoint { host, port, .. } = endpoint;
    let Some(jump) = via else {
        let failed =
            |error: io::Error| OpenError::Unreachable(format!("cannot connect to {host} port {port}: {error}"));
        let socket = TcpStream::connect((host.as_str(), *port)).await.map_err(failed)?;
        socket.set_nodelay(true).map_err(failed)?;
        // The library reads each packet in two calls, and most packets are small.
        return Ok(Box::new(BufReader::with_capacity(4096, socket)));
    };
    match jump.handle.channel_open_direct_tcpip(host, (*port).into(), "127.0.0.1", 0).await {
        Ok(channel) => Ok(Box::new(channel.into_stream())),
        Err(russh::Error::ChannelOpenFailure(ChannelOpenFailure::AdministrativelyProhibited)) => {
            Err(OpenError::Unreachable(format!("the jump host does not allow forwarding to {host} port {port}")))
        }
        Err(russh::Error::ChannelOpenFailure(_)) => {
            Err(OpenError::Unreachable(format!("the jump host cannot connect to {host} port {port}")))
        }
        Err(_) => Err(OpenError::JumpLost),
    }
}

fn explain(error: russh::Error, notice: &str) -> OpenError {
    use russh::Error;
    match error {
        Error::NoCommonAlgo { kind, ours, theirs } => algorithms::none_shared(&kind, ours, theirs),
        Error::IO(_) | Error::Disconnect | Error::HUP => OpenError::hung_up_early(notice),
        Error::Version => OpenError::Unreachable("what answers on this port does not speak SSH 2".into()),
        Error::KexInit | Error::Kex => OpenError::Handshake(
            "the key exchange failed; the device may have offered a Diffie-Hellman group under 2048 bits. \
             Give it a larger one, or set `old_algorithms = true` for its group in site.toml"
                .into(),
        ),
        Error::WrongServerSig | Error::Signature(_) => {
            OpenError::Handshake("the device's signature does not verify; its host key may be too short to use".into())
        }
        other => OpenError::Handshake(other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_is_large_and_keepalives_can_be_turned_off() {
        let usual = Endpoint::new("127.0.0.1", 22, Vec::new());
        assert_eq!((usual.config().window_size, usual.config().keepalive_interval), (2 << 20, Some(KEEPALIVE_EVERY)));
        assert_eq!(Endpoint { keepalive: false, ..usual }.config().keepalive_interval, None);
    }
}
