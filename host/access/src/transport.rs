//! The seam between a command's record and whatever answers it.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use crate::failure::Failure;
use crate::gate::AuthorizedCommand;

/// One way to one device.
#[async_trait]
pub(crate) trait Transport: Send + Sync {
    /// The `source` of its records.
    fn name(&self) -> &'static str;

    /// An error means that no reply began. `reserve` is how soon the same caller may ask again.
    async fn answer(
        &self,
        command: &AuthorizedCommand,
        reserve: Duration,
        cancel: CancellationToken,
    ) -> Result<Answer, Failure>;
}

#[derive(Default)]
pub(crate) struct Answer {
    /// Every byte that arrived.
    pub raw: Vec<u8>,
    /// Not redacted.
    pub text: String,
    /// Redacted.
    pub notes: Vec<String>,
    /// Why the text is not the whole reply.
    pub cut_short: Option<Failure>,
    /// When the device said it, unless that is now.
    pub said_at: Option<Timestamp>,
}
