//! A conversation, in a form that no provider owns.

use linesman_core::{Digest, Redacted};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ChatRequest {
    pub system: String,
    /// Must end with a user's message or tool results.
    pub messages: Vec<Message>,
    pub tools: Vec<ToolSpec>,
    /// A JSON Schema for the reply's text. Not together with `tools`. Services enforce only part of a schema, so
    /// check what [`crate::ChatReply::json`] returns.
    pub schema: Option<Value>,
    /// The prompt already tells the reply's form, so the schema need not be added to it for servers that hide it.
    pub schema_is_explained: bool,
    /// Absent: the model's `output_tokens`. Reasoning counts against it.
    pub max_tokens: Option<usize>,
    /// The prompt holds a device's configuration, so a model that may not see that refuses it unsent.
    pub holds_configuration: bool,
    /// Asks for the likeliest reply, of Ollama and compatible servers only: hosted models may refuse the setting.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub temperature_zero: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    User(Redacted),
    /// Made by [`crate::ChatReply::message`].
    Assistant(Turn),
    /// Answers to the calls of the turn before. A call left without one is reported to the model as not run.
    ToolResults(Vec<ToolResult>),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub replay: Option<Replay>,
}

/// A turn as its provider wrote it, signed reasoning included. It is sent back only to the same model after the
/// same conversation, as services refuse it anywhere else; otherwise the turn's text and calls stand in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Replay {
    pub(crate) after: Digest,
    pub(crate) content: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolSpec {
    /// Up to 64 letters, digits, `_` and `-`.
    pub name: String,
    pub description: String,
    /// The JSON Schema of an object.
    pub parameters: Value,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    /// Unique in its conversation; made up if the service gave none, or repeated one.
    pub id: String,
    /// Whatever the model wrote: it may name no tool.
    pub name: String,
    /// JSON text as the model wrote it, which may be invalid.
    pub arguments: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolResult {
    pub call_id: String,
    pub content: Redacted,
    pub is_error: bool,
}

impl ToolCall {
    /// The arguments, or a message for the model that says what is wrong with them.
    pub fn parsed_arguments(&self) -> Result<Map<String, Value>, String> {
        if self.arguments.trim().is_empty() {
            return Ok(Map::new());
        }
        match serde_json::from_str(&self.arguments) {
            Ok(Value::Object(arguments)) => Ok(arguments),
            Ok(_) => Err("the arguments must be one JSON object".into()),
            Err(error) => Err(format!("the arguments are not valid JSON: {error}")),
        }
    }
}

impl ChatRequest {
    /// A guess at the prompt's size that is usually a little high. [`crate::Usage`] has the truth afterwards.
    pub fn estimated_tokens(&self) -> usize {
        let call = |call: &ToolCall| estimate_tokens(&call.name) + estimate_tokens(&call.arguments) + FRAMING_TOKENS;
        let message = |message: &Message| match message {
            Message::User(text) => estimate_tokens(text),
            Message::Assistant(turn) => estimate_tokens(&turn.text) + turn.calls.iter().map(call).sum::<usize>(),
            Message::ToolResults(results) => {
                results.iter().map(|it| estimate_tokens(&it.content) + FRAMING_TOKENS).sum()
            }
        };
        let tool = |it: &ToolSpec| estimate_tokens(&format!("{} {} {}", it.name, it.description, it.parameters));
        let schema = self.schema.as_ref().filter(|_| !self.schema_is_explained);
        estimate_tokens(&self.system)
            + self.messages.iter().map(|it| message(it) + FRAMING_TOKENS).sum::<usize>()
            + self.tools.iter().map(|it| tool(it) + FRAMING_TOKENS).sum::<usize>()
            + schema.map_or(0, |schema| estimate_tokens(&schema.to_string()))
    }
}

/// What a chat template puts around a message.
const FRAMING_TOKENS: usize = 8;

/// A guess that suits device output: many tokenizers spend a token on each digit, so "four characters a token"
/// can count under half of a table.
pub fn estimate_tokens(text: &str) -> usize {
    let kind = |byte: &u8| (byte.is_ascii_alphabetic(), *byte == b' ', byte.is_ascii_punctuation());
    let runs = text.as_bytes().chunk_by(|a, b| kind(a) == kind(b));
    let mut runs = runs.peekable();
    let mut tokens = 0;
    while let Some(run) = runs.next() {
        tokens += match kind(&run[0]) {
            (true, ..) => run.len().div_ceil(6),
            // One space joins the word or the mark after it, but not a digit.
            (_, true, _) if run.len() == 1 => usize::from(runs.peek().is_some_and(|next| next[0].is_ascii_digit())),
            (_, true, _) => run.len().div_ceil(8),
            (.., true) => run.len().div_ceil(3),
            _ => run.len(),
        };
    }
    tokens
}
