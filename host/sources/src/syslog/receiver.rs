//! The listening sockets, and the framing of TCP and TLS (RFC 6587 and RFC 5425).

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use linesman_site::config::Syslog;
use linesman_site::tls::{certificates, private_key};
use rustls::server::WebPkiClientVerifier;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::intake::Messages;
use crate::hub::Hub;
use crate::received::{Frame, LossKind, Medium, datagrams};

/// More of a message is cut off.
const LINE_BYTES: usize = 8192;
/// A frame that is longer, or slower, ends its connection.
const FRAME_BYTES: u64 = 1 << 20;
const FRAME_TIME: Duration = Duration::from_secs(30);
const QUEUED_LINES: usize = 16_384;
const CONNECTIONS: usize = 4096;
/// So that one sender cannot take them all. The oldest gives way, since it may be one that died unseen.
const CONNECTIONS_OF_A_SENDER: usize = 64;

/// Binds the ports, and returns the work, which stores what is queued before it ends.
pub(crate) async fn start(
    hub: &Arc<Hub>,
    settings: &Syslog,
    stopping: CancellationToken,
) -> Result<BoxFuture<'static, ()>, String> {
    let (intake, inbox) = (Messages::new(hub.clone(), settings).await?, hub.syslog.inbox.clone());
    let sockets = datagrams::bind(Medium::Syslog, settings.udp.as_slice()).await?;
    let mut streams = Vec::new();
    for (key, address) in [("tcp", settings.tcp), ("tls", settings.tls)] {
        let Some(address) = address else { continue };
        let tls =
            (key == "tls").then(|| acceptor(settings)).transpose().map_err(|why| format!("sources.syslog: {why}"))?;
        let listener = TcpListener::bind(address).await;
        streams.push((listener.map_err(|error| datagrams::unbound(Medium::Syslog, key, address, &error))?, tls));
    }
    let segments = inbox.open(settings.max_size, settings.keep)?;
    let work = async move {
        let (frames, queue) = mpsc::channel(QUEUED_LINES);
        let mut listeners = datagrams::listen(&inbox, sockets, LINE_BYTES, &frames);
        for (listener, tls) in streams {
            listeners.spawn(connections(listener, tls, frames.clone()));
        }
        drop(frames);
        let listening = async {
            stopping.cancelled().await;
            listeners.shutdown().await;
        };
        tokio::join!(listening, inbox.fill(intake, segments, queue));
    };
    Ok(work.boxed())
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
                None => messages(stream, sender, &frames).await,
                Some(tls) => match timeout(FRAME_TIME, tls.accept(stream)).await {
                    Ok(Ok(stream)) => messages(stream, sender, &frames).await,
                    _ => Err(LossKind::Malformed),
                },
            };
            if let Err(kind) = ended {
                let _ = frames.send(Frame::new(sender, Err(kind), LINE_BYTES)).await;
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
    sender: SocketAddr,
    frames: &mpsc::Sender<Frame>,
) -> Result<(), LossKind> {
    let mut reader = BufReader::new(stream);
    while reader.fill_buf().await.is_ok_and(|bytes| !bytes.is_empty()) {
        let message = timeout(FRAME_TIME, message(&mut reader)).await.unwrap_or(Err(LossKind::Malformed))?;
        if !message.trim_ascii().is_empty() && frames.send(Frame::new(sender, Ok(message), LINE_BYTES)).await.is_err() {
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
        let ended = messages(bytes, ([127, 0, 0, 1], 514).into(), &frames).await;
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

    #[tokio::test(start_paused = true)]
    async fn a_frame_that_stalls_ends_its_connection() {
        let ((_sender, silence), (frames, _queue)) = (tokio::io::duplex(1), mpsc::channel(1));
        let stream = b"<1>begun".chain(silence);
        assert_eq!(messages(stream, ([127, 0, 0, 1], 514).into(), &frames).await, Err(LossKind::Malformed));
    }
}
