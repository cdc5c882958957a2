//! A device that is a file of saved replies.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use linesman_core::Outcome;
use linesman_site::captures::Capture;
use tokio_util::sync::CancellationToken;

use crate::Reader;
use crate::failure::Failure;
use crate::gate::AuthorizedCommand;
use crate::shared::{Rules, Target};
use crate::through::inner_capture;
use crate::transport::{Answer, Transport};

pub(crate) struct Captured<'a> {
    pub reader: &'a Reader,
    pub target: &'a Target,
    pub rules: &'a Rules,
}

impl Reader {
    /// `None` for a device that is dialled.
    pub(crate) async fn capture_of(&self, target: &Target) -> Result<Option<Arc<Capture>>, Failure> {
        let Some(name) = target.device.capture() else { return Ok(None) };
        let read = async || {
            let whole = Capture::read(&self.shared.site.dir, name).map_err(|error| error.to_string())?;
            let outer = self.outer_rules(&target.device).await.map_err(|halt| halt.to_string())?;
            Ok::<_, String>(Arc::new(match outer {
                Some(outer) => inner_capture(whole, &target.device.platform, &outer),
                None => whole,
            }))
        };
        let capture = target.capture.get_or_try_init(|| Box::pin(read())).await;
        capture.cloned().map(Some).map_err(|error| Failure::new(Outcome::Unreachable, error))
    }
}

#[async_trait]
impl Transport for Captured<'_> {
    fn name(&self) -> &'static str {
        linesman_core::capture::SOURCE
    }

    async fn answer(&self, command: &AuthorizedCommand, _: Duration, _: CancellationToken) -> Result<Answer, Failure> {
        let capture = self.reader.capture_of(self.target).await?;
        let replies = || capture.iter().flat_map(|capture| &capture.replies);
        // The gate writes abbreviations out, so it tells which spellings are one command.
        let spells_it = |saved: &str| {
            self.rules.gate.authorize(saved).is_ok_and(|it| it.filter().is_none() && it.line() == command.line())
        };
        let reply =
            replies().find(|it| it.command == command.line()).or_else(|| replies().find(|it| spells_it(&it.command)));
        let reply = reply.ok_or_else(|| match command.probe_targets().is_empty() {
            true => Failure::new(Outcome::Refused, "the capture of this device has no reply to it"),
            false => Failure::new(Outcome::Refused, "this device is a capture, which cannot send a probe"),
        })?;
        Ok(Answer {
            raw: Vec::new(),
            text: reply.output.trim_end_matches('\n').to_owned(),
            notes: vec![format!("this reply was {}", reply.age())],
            cut_short: reply
                .cut_short
                .then(|| Failure::new(Outcome::Truncated, "the capture ends before this reply does")),
            said_at: reply.captured_at,
            way: None,
            passed_over: Vec::new(),
        })
    }
}
