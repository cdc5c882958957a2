//! The seam between a command's record and whatever answers it.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use linesman_core::Way;
use tokio_util::sync::CancellationToken;

use crate::failure::Failure;
use crate::gate::AuthorizedCommand;

/// What answers for one device.
#[async_trait]
pub(crate) trait Transport: Send + Sync {
    /// The `source` of its records, unless an answer names a way.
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
    pub way: Option<Way>,
    /// What came of the ways before that one, a line for each. Redacted.
    pub passed_over: Vec<String>,
}
