//! What a model answered, and what that cost.

use std::time::Duration;

use linesman_site::config::Prices;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Message, Replay, ToolCall, Turn};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChatReply {
    /// The name in site.toml of the model that answered.
    pub model: String,
    /// Without reasoning. Untrusted, like everything else here.
    pub text: String,
    /// Empty unless `stop` is [`Stop::ToolCalls`]: a call from a reply that was cut off is never offered.
    pub calls: Vec<ToolCall>,
    pub stop: Stop,
    pub usage: Usage,
    /// Known when the model has prices.
    pub cost: Option<f64>,
    /// The body of the request, as sent. It holds no key.
    pub sent: String,
    /// The body of the reply. A stream is folded into the body that would have come whole.
    pub raw: String,
    pub replay: Option<Replay>,
    /// Of the attempt that succeeded.
    pub latency: Duration,
    /// In the queue and between attempts.
    pub waited: Duration,
    pub attempts: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// The model finished, and called no tool.
    End,
    ToolCalls,
    /// Cut off at `max_tokens`, perhaps before any text.
    Length,
    /// Cut off because prompt and reply filled the context.
    ContextFull,
    /// The model or a filter declined.
    Refusal,
    /// A reason that gives no usable reply, in the service's own word.
    Other(String),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// The whole prompt, its cached parts included.
    pub input: u64,
    /// Reasoning included.
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// The service gave no counts, so these are guesses.
    pub estimated: bool,
}

impl Usage {
    pub fn total(&self) -> u64 {
        self.input.saturating_add(self.output)
    }

    pub(crate) fn cost(&self, prices: &Prices) -> f64 {
        let fresh = self.input.saturating_sub(self.cache_read).saturating_sub(self.cache_write);
        let parts = [
            (fresh, prices.input),
            (self.cache_read, prices.cache_read.unwrap_or(prices.input)),
            (self.cache_write, prices.cache_write.unwrap_or(prices.input)),
            (self.output, prices.output),
        ];
        parts.iter().map(|&(tokens, price)| tokens as f64 * price).sum::<f64>() / 1e6
    }
}

impl ChatReply {
    /// This reply as the next message of its conversation.
    pub fn message(&self) -> Message {
        Message::Assistant(Turn { text: self.text.clone(), calls: self.calls.clone(), replay: self.replay.clone() })
    }

    /// The reply to a request with a schema, or a message for the model that says what is wrong with it.
    /// Null members are left out, since strict services write null for every optional one.
    pub fn json(&self) -> Result<Value, String> {
        if self.stop != Stop::End {
            return Err("the reply was cut off or withheld before its end".into());
        }
        let text = self.text.trim();
        let fenced = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
        let text = fenced.map_or(text, |inner| inner.strip_prefix("json").unwrap_or(inner));
        let mut value = serde_json::from_str(text).map_err(|error| format!("the reply is not valid JSON: {error}"))?;
        drop_nulls(&mut value);
        Ok(value)
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
