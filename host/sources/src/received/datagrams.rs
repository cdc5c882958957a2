//! UDP sockets, and the count of what they could not keep up with.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::UdpSocket;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Frame, Inbox, Intake, LossKind, Medium, Segments};

/// A jumbo frame's worth.
const DATAGRAM_BYTES: usize = 9216;
const QUEUED_DATAGRAMS: usize = 4096;
const SOCKET_BUFFER_BYTES: usize = 8 << 20;

pub(crate) fn unbound(medium: Medium, key: &str, address: SocketAddr, error: &io::Error) -> String {
    let is_privileged = error.kind() == io::ErrorKind::PermissionDenied;
    let remedy = if is_privileged { "; use a port above 1023, or grant CAP_NET_BIND_SERVICE" } else { "" };
    format!("sources.{}.{key}: cannot listen on {address}: {error}{remedy}", medium.name())
}

pub(crate) async fn bind(medium: Medium, addresses: &[SocketAddr]) -> Result<Vec<Arc<UdpSocket>>, String> {
    let mut sockets = Vec::new();
    for &address in addresses {
        let socket = UdpSocket::bind(address).await.map_err(|error| unbound(medium, "udp", address, &error))?;
        // The kernel grants what it allows, and what it then drops is counted.
        let _ = rustix::net::sockopt::set_socket_recv_buffer_size_force(&socket, SOCKET_BUFFER_BYTES)
            .or_else(|_| rustix::net::sockopt::set_socket_recv_buffer_size(&socket, SOCKET_BUFFER_BYTES));
        sockets.push(Arc::new(socket));
    }
    Ok(sockets)
}

/// Starts a task for each socket. Datagrams that are longer than `limit` are cut.
pub(crate) fn listen(
    inbox: &Arc<Inbox>,
    sockets: Vec<Arc<UdpSocket>>,
    limit: usize,
    frames: &mpsc::Sender<Frame>,
) -> JoinSet<()> {
    let task = |(index, socket)| {
        let inbox = inbox.clone();
        let overrun = move |count| inbox.update(|ledger| ledger.lose(LossKind::Overrun, None, None, count));
        datagrams((index, socket), limit, frames.clone(), overrun)
    };
    sockets.into_iter().enumerate().map(task).collect()
}

/// For a medium that has only UDP. It stores what is queued before it returns.
pub(crate) async fn receive(
    inbox: Arc<Inbox>,
    sockets: Vec<Arc<UdpSocket>>,
    (intake, segments): (impl Intake, Segments),
    stopping: CancellationToken,
) {
    let (frames, queue) = mpsc::channel(QUEUED_DATAGRAMS);
    let mut listeners = listen(&inbox, sockets, DATAGRAM_BYTES, &frames);
    drop(frames);
    let listening = async {
        stopping.cancelled().await;
        listeners.shutdown().await;
    };
    tokio::join!(listening, inbox.fill(intake, segments, queue));
}

async fn datagrams(
    (index, socket): (usize, Arc<UdpSocket>),
    limit: usize,
    frames: mpsc::Sender<Frame>,
    overrun: impl Fn(u64),
) {
    let (mut buffer, mut counted) = (vec![0; limit + 1], 0);
    let mut each_second = tokio::time::interval(Duration::from_secs(1));
    loop {
        tokio::select! {
            _ = each_second.tick() => {
                let dropped = kernel_drops(&socket).unwrap_or(counted);
                (dropped > counted).then(|| overrun(dropped - counted));
                counted = dropped;
            }
            Ok((length, sender)) = socket.recv_from(&mut buffer) => {
                let frame = Frame { socket: index, ..Frame::new(sender, Ok(buffer[..length].to_vec()), limit) };
                if frames.try_send(frame).is_err() {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_datagram_that_finds_the_queue_full_is_counted() {
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        for line in ["kept", "lost"] {
            socket.send_to(line.as_bytes(), socket.local_addr().unwrap()).await.unwrap();
        }
        let ((frames, mut queue), (losses, mut lost)) = (mpsc::channel(1), mpsc::unbounded_channel());
        tokio::spawn(datagrams((0, socket.into()), 100, frames, move |count| losses.send(count).unwrap()));
        assert_eq!(lost.recv().await, Some(1));
        assert_eq!(queue.recv().await.unwrap().content.unwrap(), b"kept");
    }
}
