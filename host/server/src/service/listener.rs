//! Taking connections, within bounds on their number and on how slow a client may be.

use std::collections::HashMap;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::extract::{ConnectInfo, Request};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, UnixListener};
use tokio::sync::watch;
use tokio::time::{Sleep, sleep, timeout};
use tower::ServiceExt;

use super::Generation;
use crate::guard::Peer;
use crate::guard::throttle::network_of;
use crate::locked;

type Current = watch::Receiver<Arc<Generation>>;

const AFTER_A_FAILURE: Duration = Duration::from_millis(100);
const HEADER_BYTES: usize = 64 << 10;

/// Runs until it is dropped, which also ends its connections.
pub(super) async fn local(listener: UnixListener, current: Current) {
    let mut connections = tokio::task::JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    let peer = Peer::of_socket(&stream);
                    connections.spawn(converse(stream, peer, None, current.clone()));
                }
                Err(_) => sleep(AFTER_A_FAILURE).await,
            },
            Some(_) = connections.join_next() => {}
        }
    }
}

/// Like [`local`].
pub(super) async fn remote(listener: TcpListener, current: Current) {
    let (mut connections, open) = (tokio::task::JoinSet::new(), Arc::new(Mutex::new(HashMap::<String, usize>::new())));
    loop {
        let (stream, address) = tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, address)) => (stream, address.ip().to_canonical()),
                Err(_) => {
                    sleep(AFTER_A_FAILURE).await;
                    continue;
                }
            },
            Some(_) = connections.join_next() => continue,
        };
        let (tls, most, patience) = {
            let generation = current.borrow();
            let settings = &generation.owner.site.config.service;
            (generation.tls.clone(), settings.connections, settings.client_timeout)
        };
        // One address cannot take them all, unless it is a proxy on this box.
        let (network, share) = (network_of(address), if address.is_loopback() { most } else { most.div_ceil(4) });
        if connections.len() >= most || locked(&open).get(&network).is_some_and(|count| *count >= share) {
            continue;
        }
        *locked(&open).entry(network.clone()).or_default() += 1;
        let (current, open, peer) = (current.clone(), open.clone(), Peer::Remote { address, tls: tls.is_some() });
        connections.spawn(async move {
            let _ = stream.set_nodelay(true);
            let stream = Impatient { stream, patience, stalled: None };
            match tls {
                None => converse(stream, peer, Some(patience), current).await,
                Some(tls) => {
                    if let Ok(Ok(stream)) = timeout(patience, tls.accept(stream)).await {
                        converse(stream, peer, Some(patience), current).await;
                    }
                }
            }
            let mut open = locked(&open);
            open.entry(network).and_modify(|count| *count -= 1);
            open.retain(|_, count| *count > 0);
        });
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: Peer,
    patience: Option<Duration>,
    current: Current,
) {
    let answer = hyper::service::service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer.clone()));
        let mut current = current.clone();
        async move {
            let owner = current.borrow().owner.clone();
            owner.catch_up_for(request.method(), request.uri().path()).await;
            drop(owner);
            // A request that comes during a reload waits for it.
            let running = current.wait_for(|it| !it.owner.stopping.is_cancelled()).await.map(|it| it.router.clone());
            running.map_err(io::Error::other)?.oneshot(request).await.map_err(io::Error::other)
        }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(patience).max_buf_size(HEADER_BYTES);
    if let Err(error) = http.serve_connection(TokioIo::new(stream), answer).await {
        tracing::debug!(%error, "a connection ended");
    }
}

/// A stream whose writes fail once the other end has read nothing for a while.
struct Impatient<S> {
    stream: S,
    patience: Duration,
    stalled: Option<Pin<Box<Sleep>>>,
}

impl<S: AsyncRead + Unpin> AsyncRead for Impatient<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Impatient<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if let Poll::Ready(written) = Pin::new(&mut self.stream).poll_write(context, bytes) {
            self.stalled = None;
            return Poll::Ready(written);
        }
        let patience = self.patience;
        ready!(self.stalled.get_or_insert_with(|| Box::pin(sleep(patience))).as_mut().poll(context));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
