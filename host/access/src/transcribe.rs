//! A redacted transcript of a device's replies, down to the bytes, for a bug report.

use linesman_core::{Check, Halt, Outcome, Request};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Reader;
use crate::reader::log_failed;
use crate::shared::Rules;
use crate::terminal::{End, replay_wire, wire_text};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Transcript {
    pub platform: String,
    pub release: Option<String>,
    pub prompt: String,
    pub replies: Vec<TranscribedReply>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TranscribedReply {
    /// Its output is the whole reply, even if the command had a filter.
    pub check: Check,
    /// The redacted bytes, as [`wire_text::encode`] writes them. Absent unless they replay to the same text.
    pub wire: Option<String>,
}

impl Reader {
    /// Runs the commands as any others. The inner error says why the device showed no prompt.
    pub async fn transcribe(
        &self,
        device: &str,
        commands: &[String],
        request: &Request,
    ) -> Result<Result<Transcript, String>, Halt> {
        let device = self.shared.site.inventory.require(device)?;
        let rules = self.rules_of(device).await?;
        let prompt = match self.prompt(&device.name, request).await? {
            Ok(prompt) => prompt,
            Err(why) => return Ok(Err(why)),
        };
        let mut replies = Vec::new();
        for mut check in self.run_each(&device.name, commands, request).await? {
            check.output = self.shared.store.get(check.evidence).map_err(log_failed)?.text;
            let raw = self.shared.store.unredacted(check.evidence).map_err(log_failed)?.unwrap_or_default();
            replies.push(TranscribedReply { wire: self.redacted_wire(&rules, &prompt, &check, &raw), check });
        }
        Ok(Ok(Transcript { platform: device.platform.clone(), release: device.version.clone(), prompt, replies }))
    }

    fn redacted_wire(&self, rules: &Rules, prompt: &str, check: &Check, raw: &[u8]) -> Option<String> {
        let (dialect, line) = (rules.gate.login().dialect(), check.sent.as_ref().filter(|_| !raw.is_empty())?);
        let redact = |text: &str| self.redact(rules, text);
        let was_whole = matches!(check.outcome, Outcome::Data | Outcome::Empty | Outcome::Rejected | Outcome::Unclear);
        let text_of = |wire: &[u8]| {
            let reply = replay_wire(dialect, prompt, line, wire, 0).ok()?;
            ((reply.end == End::Complete) == was_whole).then_some(reply.text)
        };
        let safe = wire_text::redact(raw, &text_of(raw)?, dialect, redact)?;
        (text_of(&safe)? == check.output).then(|| wire_text::encode(&safe))
    }
}
