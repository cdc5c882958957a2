//! The listening sockets, and the framing of TCP and TLS (RFC 6587 and RFC 5425).

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use linesman_site::config::Syslog;
use linesman_site::tls::{certificates, private_key};
use rustls::server::WebPkiClientVerifier;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::net::{TcpListener, UdpSocket};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::intake::{Frame, Intake};
use super::ledger::{Ledger, LossKind};
use crate::hub::Hub;

/// More of a message is cut off.
const LINE_BYTES: usize = 8192;
/// A frame that is longer, or slower, ends its connection.
const FRAME_BYTES: u64 = 1 << 20;
const FRAME_TIME: Duration = Duration::from_secs(30);
const QUEUED_LINES: usize = 16_384;
const BATCH_LINES: usize = 2048;
const CONNECTIONS: usize = 4096;
/// So that one sender cannot take them all. The oldest gives way, since it may be one that died unseen.
const CONNECTIONS_OF_A_SENDER: usize = 64;
const SOCKET_BUFFER_BYTES: usize = 8 << 20;
const SAVE_EVERY: Duration = Duration::from_secs(5);

pub(crate) struct Receiver {
    hub: Arc<Hub>,
    intake: Intake,
    udp: Option<UdpSocket>,
    tcp: Option<TcpListener>,
    tls: Option<(TcpListener, TlsAcceptor)>,
}

impl Receiver {
    pub async fn bind(hub: Arc<Hub>, settings: &Syslog) -> Result<Self, String> {
        let unbound = |key: &str, address: SocketAddr, error: std::io::Error| {
            let is_privileged = error.kind() == std::io::ErrorKind::PermissionDenied;
            let remedy = if is_privileged { "; use a port above 1023, or grant CAP_NET_BIND_SERVICE" } else { "" };
            format!("sources.syslog.{key}: cannot listen on {address}: {error}{remedy}")
        };
        let mut ledger = Ledger::load(&hub.syslog.dir)?;
        let intake = Intake::new(hub.clone(), settings).await?;
        let mut receiver = Self { hub, intake, udp: None, tcp: None, tls: None };
        if let Some(address) = settings.udp {
            let socket = UdpSocket::bind(address).await.map_err(|error| unbound("udp", address, error))?;
            // The kernel grants what it allows, and what it then drops is counted.
            let _ = rustix::net::sockopt::set_socket_recv_buffer_size_force(&socket, SOCKET_BUFFER_BYTES)
                .or_else(|_| rustix::net::sockopt::set_socket_recv_buffer_size(&socket, SOCKET_BUFFER_BYTES));
            receiver.udp = Some(socket);
        }
        if let Some(address) = settings.tcp {
            receiver.tcp = Some(TcpListener::bind(address).await.map_err(|error| unbound("tcp", address, error))?);
        }
        if let Some(address) = settings.tls {
            let acceptor = acceptor(settings).map_err(|why| format!("sources.syslog: {why}"))?;
            receiver.tls =
                Some((TcpListener::bind(address).await.map_err(|error| unbound("tls", address, error))?, acceptor));
        }
        ledger.start_listening();
        *receiver.hub.syslog.live() = Some(ledger);
        Ok(receiver)
    }

    /// Stores what is queued before it returns.
    pub async fn run(self, stopping: CancellationToken) {
        let Self { hub, intake, udp, tcp, tls } = self;
        let (frames, queue) = mpsc::channel(QUEUED_LINES);
        let mut listeners = JoinSet::new();
        let keeper = hub.clone();
        let overrun = move |count| keeper.syslog.update(|ledger| ledger.lose(LossKind::Overrun, None, None, count));
        udp.map(|socket| listeners.spawn(datagrams(socket, frames.clone(), overrun)));
        tcp.map(|listener| listeners.spawn(connections(listener, None, frames.clone())));
        tls.map(|(listener, acceptor)| listeners.spawn(connections(listener, Some(acceptor), frames.clone())));
        drop(frames);
        let listening = async {
            stopping.cancelled().await;
            listeners.shutdown().await;
        };
        let storing = async {
            store(intake, queue, &hub).await;
            hub.syslog.live().take();
        };
        tokio::join!(listening, storing);
    }
}

async fn store(mut intake: Intake, mut queue: mpsc::Receiver<Frame>, hub: &Arc<Hub>) {
    let mut save_at = Instant::now();
    loop {
        let (mut batch, hub) = (Vec::new(), hub.clone());
        let is_over = tokio::time::timeout_at(save_at, queue.recv_many(&mut batch, BATCH_LINES)).await == Ok(0);
        let saves = is_over || Instant::now() >= save_at;
        if saves {
            save_at = Instant::now() + SAVE_EVERY;
        }
        let work = tokio::task::spawn_blocking(move || {
            let trimmed = if saves { intake.writer.trim(0) } else { Ok(()) };
            intake.take(batch.into_iter());
            if saves {
                // The lines first, so that the ledger never vouches for a time whose lines a crash has lost.
                let ledger = hub.syslog.ledger();
                intake.writer.sync();
                if let Err(error) = trimmed.and_then(|()| ledger.map_or(Ok(()), |(it, _)| it.save(&hub.syslog.dir))) {
                    tracing::warn!(%error, "the syslog folder cannot be written");
                }
            }
            intake
        });
        match work.await {
            Ok(returned) if !is_over => intake = returned,
            Ok(_) => return,
            Err(error) => return tracing::error!(%error, "syslog is no longer received"),
        }
    }
}

async fn datagrams(socket: UdpSocket, frames: mpsc::Sender<Frame>, overrun: impl Fn(u64)) {
    let (mut buffer, mut counted) = (vec![0; LINE_BYTES + 1], 0);
    let mut each_second = tokio::time::interval(Duration::from_secs(1));
    loop {
        tokio::select! {
            _ = each_second.tick() => {
                let dropped = kernel_drops(&socket).unwrap_or(counted);
                (dropped > counted).then(|| overrun(dropped - counted));
                counted = dropped;
            }
            Ok((length, sender)) = socket.recv_from(&mut buffer) => {
                if frames.try_send(frame(sender.ip(), Ok(buffer[..length].to_vec()))).is_err() {
                    overrun(1);
                }
            }
        }
    }
}

/// The datagrams that found the socket's buffer full.
fn kernel_drops(socket: &UdpSocket) -> Option<u64> {
    let inode = rustix::fs::fstat(socket).ok()?.st_ino.to_string();
    let table = if socket.local_addr().ok()?.is_ipv4() { "/proc/net/udp" } else { "/proc/net/udp6" };
    let table = std::fs::read_to_string(table).ok()?;
    let row = table.lines().find(|row| row.split_whitespace().nth(9) == Some(&inode))?;
    row.split_whitespace().next_back()?.parse().ok()
}

fn frame(sender: IpAddr, mut content: Result<Vec<u8>, LossKind>) -> Frame {
    let is_cut = content.as_ref().is_ok_and(|bytes| bytes.len() > LINE_BYTES);
    if let Some(bytes) = content.as_mut().ok().filter(|_| is_cut) {
        bytes.truncate(LINE_BYTES);
        bytes.shrink_to_fit();
    }
    Frame { received_at: Timestamp::now(), sender: sender.to_canonical(), content, is_cut }
}

async fn connections(listener: TcpListener, tls: Option<TlsAcceptor>, frames: mpsc::Sender<Frame>) {
    let (mut tasks, mut open) = (JoinSet::new(), Vec::<(IpAddr, tokio::task::AbortHandle)>::new());
    loop {
        let Ok((stream, sender)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        while tasks.try_join_next().is_some() {}
        open.retain(|(_, task)| !task.is_finished());
        if let Some(place) = giving_way(&open, sender.ip()) {
            open.remove(place).1.abort();
        }
        let (tls, frames) = (tls.clone(), frames.clone());
        let task = tasks.spawn(async move {
            let ended = match tls {
                None => messages(stream, sender.ip(), &frames).await,
                Some(tls) => match timeout(FRAME_TIME, tls.accept(stream)).await {
                    Ok(Ok(stream)) => messages(stream, sender.ip(), &frames).await,
                    _ => Err(LossKind::Malformed),
                },
            };
            if let Err(kind) = ended {
                let _ = frames.send(frame(sender.ip(), Err(kind))).await;
            }
        });
        open.push((sender.ip(), task));
    }
}

/// Which connection ends to make room for one more of this sender: its own oldest, or else the oldest of all.
fn giving_way<T>(open: &[(IpAddr, T)], sender: IpAddr) -> Option<usize> {
    let own: Vec<usize> = (0..open.len()).filter(|&at| open[at].0 == sender).collect();
    (own.len() >= CONNECTIONS_OF_A_SENDER || open.len() >= CONNECTIONS).then(|| own.first().copied().unwrap_or(0))
}

/// A full queue holds the sender back, so nothing that came by TCP is dropped for speed.
async fn messages(
    stream: impl AsyncRead + Unpin,
    sender: IpAddr,
    frames: &mpsc::Sender<Frame>,
) -> Result<(), LossKind> {
    let mut reader = BufReader::new(stream);
    while reader.fill_buf().await.is_ok_and(|bytes| !bytes.is_empty()) {
        let message = timeout(FRAME_TIME, message(&mut reader)).await.unwrap_or(Err(LossKind::Malformed))?;
        if !message.trim_ascii().is_empty() && frames.send(frame(sender, Ok(message))).await.is_err() {
            break;
        }
    }
    Ok(())
}

/// Either a length and a space and then so many bytes, or all up to a line's end. Only its first bytes are kept.
async fn message(reader: &mut BufReader<impl AsyncRead + Unpin>) -> Result<Vec<u8>, LossKind> {
    let mut kept = Vec::new();
    let length = loop {
        match reader.fill_buf().await.map_err(|_| LossKind::Malformed)?.first() {
            Some(digit) if digit.is_ascii_digit() && kept.len() < 12 => kept.push(*digit),
            Some(b' ') if !kept.is_empty() => {
                break str::from_utf8(&std::mem::take(&mut kept)).ok().and_then(|it| it.parse().ok());
            }
            _ => break None,
        }
        reader.consume(1);
    };
    if length.is_some_and(|length: u64| length > FRAME_BYTES) {
        return Err(LossKind::Oversized);
    }
    reader.consume(usize::from(length.is_some()));
    let mut frame = reader.take(length.unwrap_or(FRAME_BYTES));
    while frame.limit() > 0 {
        let bytes = frame.fill_buf().await.map_err(|_| LossKind::Malformed)?;
        let end = memchr::memchr2(b'\n', 0, bytes).filter(|_| length.is_none());
        let part = &bytes[..end.unwrap_or(bytes.len())];
        kept.extend_from_slice(&part[..part.len().min((LINE_BYTES + 1).saturating_sub(kept.len()))]);
        let (is_closed, used) = (bytes.is_empty(), part.len() + usize::from(end.is_some()));
        frame.consume(used);
        if is_closed && length.is_some() {
            return Err(LossKind::Malformed);
        } else if is_closed || end.is_some() {
            return Ok(kept);
        }
    }
    length.map(|_| kept).ok_or(LossKind::Oversized)
}

fn acceptor(settings: &Syslog) -> Result<TlsAcceptor, String> {
    let provider = linesman_site::tls::cryptography();
    let builder = rustls::ServerConfig::builder_with_provider(provider.clone());
    let builder = builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
    let (certificate, key) =
        settings.certificate.as_ref().zip(settings.key.as_ref()).ok_or("`tls` needs a certificate")?;
    let key = private_key(key)?;
    let builder = match &settings.client_ca_file {
        None => builder.with_no_client_auth(),
        Some(path) => {
            let mut roots = rustls::RootCertStore::empty();
            roots.add_parsable_certificates(certificates(path)?);
            let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build();
            builder.with_client_cert_verifier(verifier.map_err(|it| format!("client_ca_file: {it}"))?)
        }
    };
    let mut config = builder
        .with_single_cert(certificates(certificate)?, key)
        .map_err(|it| format!("the key does not fit: {it}"))?;
    // A sender never reads, and one that closes with a ticket unread resets the connection and loses its last lines.
    config.send_tls13_tickets = 0;
    Ok(Arc::new(config).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn framed(bytes: &[u8]) -> (Vec<String>, Result<(), LossKind>) {
        let (frames, mut queue) = mpsc::channel(16);
        let ended = messages(bytes, [127, 0, 0, 1].into(), &frames).await;
        let text =
            |frame: Frame| String::from_utf8(frame.content.unwrap()).unwrap() + if frame.is_cut { "…" } else { "" };
        (std::iter::from_fn(|| queue.try_recv().ok()).map(text).collect(), ended)
    }

    #[tokio::test]
    async fn both_framings_are_read_and_a_frame_without_end_is_bounded() {
        let (lines, ended) = framed(b"<1>a\n6 <1>b\nc\n52: d\0<1>last").await;
        assert_eq!((lines.join("|").as_str(), ended), ("<1>a|<1>b\nc|52: d|<1>last", Ok(())));
        let (lines, _) = framed(format!("<1>{}\n<1>next\n", "x".repeat(50_000)).as_bytes()).await;
        assert_eq!((lines[0].len(), lines[1].as_str()), (LINE_BYTES + '…'.len_utf8(), "<1>next"));
        assert_eq!(framed(b"99999999999 <1>a").await.1, Err(LossKind::Oversized));
        assert_eq!(framed(&vec![b'x'; 2 << 20]).await.1, Err(LossKind::Oversized));
        assert_eq!(framed(b"20 <1>short").await.1, Err(LossKind::Malformed));
    }

    #[test]
    fn a_connection_gives_way_only_when_all_are_taken() {
        let sender = |number: u32| IpAddr::V4(number.into());
        let open = Vec::from_iter((0..4096).map(|number| (sender(number), ())));
        assert_eq!(giving_way(&open[1..], sender(7)), None);
        assert_eq!([7, 5000].map(|number| giving_way(&open, sender(number))), [Some(7), Some(0)]);
    }

    #[tokio::test]
    async fn a_datagram_that_finds_the_queue_full_is_counted() {
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        for line in ["kept", "lost"] {
            socket.send_to(line.as_bytes(), socket.local_addr().unwrap()).await.unwrap();
        }
        let ((frames, mut queue), (losses, mut lost)) = (mpsc::channel(1), mpsc::unbounded_channel());
        tokio::spawn(datagrams(socket, frames, move |count| losses.send(count).unwrap()));
        assert_eq!(timeout(FRAME_TIME, lost.recv()).await, Ok(Some(1)));
        assert_eq!(queue.recv().await.unwrap().content.unwrap(), b"kept");
    }

    #[tokio::test(start_paused = true)]
    async fn a_frame_that_stalls_ends_its_connection() {
        let ((_sender, silence), (frames, _queue)) = (tokio::io::duplex(1), mpsc::channel(1));
        let stream = b"<1>begun".chain(silence);
        assert_eq!(messages(stream, [127, 0, 0, 1].into(), &frames).await, Err(LossKind::Malformed));
    }
}
