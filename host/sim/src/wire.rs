//! The way between a client and a device.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

const PIECE_BYTES: usize = 16 * 1024;
const PIECES_IN_FLIGHT: usize = 64;

/// Copies until either side ends. Each byte is late by `delay`, however many are on their way.
pub(crate) async fn carry(
    from: &mut (impl AsyncRead + Unpin),
    to: &mut (impl AsyncWrite + Unpin),
    delay: Duration,
) -> io::Result<()> {
    if delay.is_zero() {
        return tokio::io::copy(from, to).await.map(drop);
    }
    let (sent, mut in_flight) = mpsc::channel(PIECES_IN_FLIGHT);
    let send = async move {
        let mut piece = vec![0; PIECE_BYTES];
        loop {
            let length = from.read(&mut piece).await?;
            if length == 0 || sent.send((Instant::now() + delay, piece[..length].to_vec())).await.is_err() {
                return Ok(());
            }
        }
    };
    let deliver = async {
        while let Some((due, piece)) = in_flight.recv().await {
            sleep_until(due).await;
            to.write_all(&piece).await?;
        }
        Ok(())
    };
    tokio::try_join!(send, deliver).map(drop)
}
