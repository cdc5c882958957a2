//! The SSH side of a device.

use std::borrow::Cow;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::keys::{PrivateKey, PublicKey};
use russh::server::{Auth, ChannelOpenHandle, Config, Handler, Msg, Response, Session, VerifiedPublicKey};
use russh::{Channel, ChannelId, ChannelOpenFailure, Disconnect, MethodKind, MethodSet, Preferred, Pty};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::shell::Shell;
use crate::wire::carry;
use crate::{Device, EventKind, Log, Method};

/// Devices that share one log, so that limits can be counted across them.
#[derive(Clone, Default)]
pub struct Fleet {
    log: Log,
}

impl Fleet {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub async fn start(&self, device: Device) -> io::Result<Running> {
        let loopback: IpAddr = if device.ipv6 { Ipv6Addr::LOCALHOST.into() } else { Ipv4Addr::LOCALHOST.into() };
        let listener = TcpListener::bind((loopback, device.port)).await?;
        let address = listener.local_addr()?;
        let log = self.log.of_device(address.port());
        let device = Arc::new(Mutex::new(Arc::new(device)));
        let stop = CancellationToken::new();
        tokio::spawn(listen(listener, device.clone(), log.clone(), stop.clone()));
        Ok(Running { address, device, log, _stop: stop.drop_guard() })
    }
}

/// A device that is being served. Dropping it closes its port and its connections.
pub struct Running {
    address: SocketAddr,
    device: Arc<Mutex<Arc<Device>>>,
    log: Log,
    _stop: DropGuard,
}

impl Running {
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    /// The public host key, as `ssh-ed25519 AAAA...`.
    pub fn host_key(&self) -> String {
        host_key(&current(&self.device)).public_key().to_string()
    }

    /// The line that pins this device in a known_hosts file.
    pub fn known_hosts_line(&self) -> String {
        format!("[{}]:{} {}", self.address.ip(), self.port(), self.host_key())
    }

    /// Changes the device for connections yet to come.
    pub fn reconfigure(&self, change: impl FnOnce(&mut Device)) {
        change(Arc::make_mut(&mut self.device.lock().unwrap_or_else(PoisonError::into_inner)));
    }

    pub fn change_host_key(&self) {
        self.reconfigure(|device| fastrand::fill(&mut device.host_key_seed));
    }
}

fn current(device: &Mutex<Arc<Device>>) -> Arc<Device> {
    device.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

fn host_key(device: &Device) -> PrivateKey {
    Ed25519Keypair::from_seed(&device.host_key_seed).into()
}

async fn listen(listener: TcpListener, device: Arc<Mutex<Arc<Device>>>, log: Log, stop: CancellationToken) {
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        let Ok((socket, _)) = accepted else {
            // Out of file descriptors: others must close first.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        log.record(EventKind::Connected);
        tokio::spawn(serve(socket, current(&device), log.clone(), stop.clone()));
    }
}

/// Relays between the socket and the SSH server, so that a client's leaving is noted at once, whatever the server is
/// waiting for, and always before the client can see the socket close.
async fn serve(mut socket: TcpStream, device: Arc<Device>, log: Log, stop: CancellationToken) {
    let _ = socket.set_nodelay(true);
    let (near, far) = tokio::io::duplex(64 * 1024);
    let peer = Peer::new(device.clone(), log.clone());
    let server = async {
        if !device.handshake_delay.is_zero() {
            tokio::time::sleep(device.handshake_delay).await;
        }
        let _running = russh::server::run_stream(Arc::new(config(&device)), far, peer).await;
        std::future::pending::<()>().await;
    };
    let (mut from_client, mut to_client) = socket.split();
    let (mut from_server, mut to_server) = tokio::io::split(near);
    tokio::select! {
        _ = carry(&mut from_client, &mut to_server, device.round_trip / 2) => {}
        _ = carry(&mut from_server, &mut to_client, device.round_trip / 2) => {}
        () = server => {}
        () = stop.cancelled() => {}
    }
    log.record(EventKind::Disconnected);
}

fn config(device: &Device) -> Config {
    fn only<T: Clone + for<'a> TryFrom<&'a str>>(names: &[&str], usual: Cow<'static, [T]>) -> Cow<'static, [T]> {
        if names.is_empty() { usual } else { names.iter().filter_map(|name| T::try_from(name).ok()).collect() }
    }
    let usual = Preferred::DEFAULT;
    Config {
        methods: methods(device),
        auth_rejection_time: Duration::ZERO,
        keys: vec![host_key(device)],
        preferred: Preferred {
            kex: only(&device.algorithms.key_exchange, vec![russh::kex::CURVE25519].into()),
            cipher: only(&device.algorithms.ciphers, usual.cipher),
            mac: only(&device.algorithms.macs, usual.mac),
            ..Preferred::DEFAULT
        },
        inactivity_timeout: None,
        ..Config::default()
    }
}

fn methods(device: &Device) -> MethodSet {
    let kind = |method: &Method| match method {
        Method::Password => MethodKind::Password,
        Method::KeyboardInteractive => MethodKind::KeyboardInteractive,
        Method::PublicKey => MethodKind::PublicKey,
    };
    device.account.methods.iter().map(kind).collect::<Vec<_>>().as_slice().into()
}

/// One client's connection.
struct Peer {
    device: Arc<Device>,
    log: Log,
    round: usize,
    last_answer: String,
    execs: usize,
    channel: Option<Channel<Msg>>,
    keyboard: Option<(ChannelId, mpsc::UnboundedSender<u8>)>,
    /// Ends with the connection.
    tasks: JoinSet<()>,
}

impl Peer {
    fn new(device: Arc<Device>, log: Log) -> Self {
        let (last_answer, tasks) = Default::default();
        Self { device, log, round: 0, last_answer, execs: 0, channel: None, keyboard: None, tasks }
    }

    fn verdict(&self, username: &str, right: bool) -> Auth {
        // What follows a plus is options for the terminal.
        if right && username.split('+').next() == Some(&self.device.account.username) {
            self.log.record(EventKind::LoggedIn { username: username.into() });
            return Auth::Accept;
        }
        Auth::Reject { proceed_with_methods: Some(methods(&self.device)), partial_success: false }
    }

    async fn check_password(&mut self, username: &str, method: Method) -> Auth {
        let account = &self.device.account;
        if !account.delay.is_zero() {
            tokio::time::sleep(account.delay).await;
        }
        self.verdict(username, account.methods.contains(&method) && self.last_answer == account.password)
    }

    fn shell(&mut self, id: ChannelId) -> Option<Shell> {
        let (_, screen) = self.channel.take()?.split();
        let (keys, typed) = mpsc::unbounded_channel();
        self.keyboard = Some((id, keys));
        Some(Shell::new(self.device.clone(), self.log.clone(), typed, screen))
    }
}

impl Handler for Peer {
    type Error = russh::Error;

    async fn auth_none(&mut self, username: &str) -> Result<Auth, Self::Error> {
        Ok(self.verdict(username, self.device.account.methods.is_empty()))
    }

    async fn auth_password(&mut self, username: &str, password: &str) -> Result<Auth, Self::Error> {
        self.log.record(EventKind::Password(password.into()));
        self.last_answer = password.into();
        Ok(self.check_password(username, Method::Password).await)
    }

    async fn auth_publickey(&mut self, username: &str, key: VerifiedPublicKey<'_>) -> Result<Auth, Self::Error> {
        let mut known = self.device.account.authorized_keys.iter().flat_map(|line| PublicKey::from_openssh(line));
        Ok(self.verdict(username, known.any(|known| known.key_data() == key.public_key.key_data())))
    }

    async fn auth_keyboard_interactive<'a>(
        &'a mut self,
        username: &str,
        _submethods: &str,
        response: Option<Response<'a>>,
    ) -> Result<Auth, Self::Error> {
        self.round = if response.is_some() { self.round + 1 } else { 0 };
        for answer in response.into_iter().flatten() {
            self.last_answer = String::from_utf8_lossy(&answer).into();
            self.log.record(EventKind::Password(self.last_answer.clone()));
        }
        let Some(questions) = self.device.account.challenges.get(self.round) else {
            return Ok(self.check_password(username, Method::KeyboardInteractive).await);
        };
        let prompts = questions.iter().map(|question| (question.clone().into(), false)).collect();
        Ok(Auth::Partial { name: "".into(), instructions: "".into(), prompts })
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        if self.execs > 0 && self.execs >= self.device.exec_channels {
            return session.disconnect(Disconnect::ByApplication, "", "");
        }
        self.channel = Some(channel);
        reply.accept().await;
        Ok(())
    }

    async fn channel_open_direct_tcpip(
        &mut self,
        channel: Channel<Msg>,
        host: &str,
        port: u32,
        _originator: &str,
        _originator_port: u32,
        reply: ChannelOpenHandle,
        _session: &mut Session,
    ) -> Result<(), Self::Error> {
        let host = host.parse::<IpAddr>().ok().filter(|host| host.is_loopback() && self.device.forwards);
        let (Some(host), Ok(port)) = (host, u16::try_from(port)) else {
            reply.reject(ChannelOpenFailure::AdministrativelyProhibited).await;
            return Ok(());
        };
        let Ok(mut onward) = TcpStream::connect((host, port)).await else {
            reply.reject(ChannelOpenFailure::ConnectFailed).await;
            return Ok(());
        };
        onward.set_nodelay(true)?;
        self.log.record(EventKind::Forwarded(port));
        reply.accept().await;
        self.tasks.spawn(async move {
            let _ = tokio::io::copy_bidirectional(&mut channel.into_stream(), &mut onward).await;
        });
        Ok(())
    }

    async fn pty_request(
        &mut self,
        channel: ChannelId,
        _terminal: &str,
        _columns: u32,
        _rows: u32,
        _width: u32,
        _height: u32,
        _modes: &[(Pty, u32)],
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        session.channel_success(channel)
    }

    async fn shell_request(&mut self, channel: ChannelId, session: &mut Session) -> Result<(), Self::Error> {
        let Some(shell) = self.shell(channel).filter(|_| self.device.accepts_shell) else {
            return session.channel_failure(channel);
        };
        self.tasks.spawn(shell.converse());
        session.channel_success(channel)
    }

    async fn exec_request(
        &mut self,
        channel: ChannelId,
        line: &[u8],
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        let Some(shell) = self.shell(channel).filter(|_| self.device.exec_channels > 0) else {
            return session.channel_failure(channel);
        };
        self.execs += 1;
        self.tasks.spawn(shell.execute(String::from_utf8_lossy(line).into()));
        session.channel_success(channel)
    }

    async fn data(&mut self, channel: ChannelId, bytes: &[u8], _session: &mut Session) -> Result<(), Self::Error> {
        if let Some((_, keys)) = self.keyboard.as_ref().filter(|(id, _)| *id == channel) {
            self.log.record(EventKind::Bytes(bytes.into()));
            // The shell may have hung up already.
            let _ = bytes.iter().try_for_each(|key| keys.send(*key));
        }
        Ok(())
    }
}
