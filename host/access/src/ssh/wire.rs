//! A byte stream that its owner can close at once, whatever the SSH task that reads it is waiting for.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};

use futures::task::AtomicWaker;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// Owns the stream. Dropping it closes the stream.
pub(super) struct Wire(Arc<Shared>);

/// The stream as the SSH task has it.
pub(super) struct Lent(Arc<Shared>);

struct Shared {
    stream: Mutex<Option<Box<dyn Stream>>>,
    borrower: AtomicWaker,
}

impl Shared {
    fn stream(&self) -> MutexGuard<'_, Option<Box<dyn Stream>>> {
        self.stream.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Wire {
    pub fn new(stream: Box<dyn Stream>) -> (Self, Lent) {
        let shared = Arc::new(Shared { stream: Mutex::new(Some(stream)), borrower: AtomicWaker::new() });
        (Self(shared.clone()), Lent(shared))
    }

    /// Takes the stream back. The SSH task gets an error, and ends.
    pub fn take(&self) -> Option<Box<dyn Stream>> {
        let stream = self.0.stream().take();
        self.0.borrower.wake();
        stream
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.take();
    }
}

impl Lent {
    fn poll<T>(
        &self,
        context: &mut Context<'_>,
        act: impl FnOnce(Pin<&mut dyn Stream>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        self.0.borrower.register(context.waker());
        match self.0.stream().as_mut() {
            Some(stream) => act(Pin::new(stream.as_mut()), context),
            None => Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into())),
        }
    }
}

impl AsyncRead for Lent {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.poll(context, |stream, context| stream.poll_read(context, into))
    }
}

impl AsyncWrite for Lent {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll(context, |stream, context| stream.poll_write(context, bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll(context, |stream, context| stream.poll_flush(context))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll(context, |stream, context| stream.poll_shutdown(context))
    }
}
