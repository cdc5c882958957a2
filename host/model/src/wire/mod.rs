//! The four wire formats. Each renders a conversation and parses a reply, with no I/O.
//!
//! Requests hold the minimum: services refuse sampling settings, forced tools and prefilled replies on one model
//! or another. Replies are streamed to show that the server is at work; nothing in one is used before its end.

mod anthropic;
mod completions;
mod conversation;
pub(crate) mod ollama;
mod quirks;
mod responses;
mod stream;

use linesman_site::config::{ModelEndpoint, Provider};
use serde_json::{Value, json};
use url::Url;

pub(crate) use self::conversation::Conversation;
use self::conversation::Step;
pub(crate) use self::quirks::Quirks;
pub(crate) use self::stream::{Piece, Receiver};
use crate::error::Failure;
use crate::{Stop, ToolCall, ToolSpec, Usage, http, schema};

#[derive(Clone, Copy)]
pub(crate) enum Wire {
    Anthropic,
    Completions,
    Ollama,
    Responses,
}

pub(crate) struct Parsed {
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub stop: Stop,
    pub usage: Option<Usage>,
    pub replay: Option<Value>,
}

/// The tool calls in a body or a stream, as each protocol that accepts it reads them, for the fuzzer.
pub fn calls_in(body: &str) -> Vec<ToolCall> {
    let read = |wire: Wire| {
        let mut receiver = Receiver::new(wire, 1 << 16);
        body.as_bytes().chunks(7).try_for_each(|bytes| receiver.take(bytes, |_| {}))?;
        let (body, outcome) = receiver.finish();
        outcome.and_then(|()| wire.parse(&body))
    };
    let wires = [Wire::Anthropic, Wire::Completions, Wire::Ollama, Wire::Responses];
    wires.into_iter().filter_map(|wire| read(wire).ok()).flat_map(|parsed| parsed.calls).collect()
}

impl Wire {
    pub(crate) fn of(endpoint: &ModelEndpoint) -> Self {
        match endpoint.provider {
            Provider::OpenaiCompatible | Provider::OpenaiChat | Provider::Azure => Self::Completions,
            Provider::Openai => Self::Responses,
            Provider::Anthropic => Self::Anthropic,
            Provider::Ollama => Self::Ollama,
        }
    }

    /// The other formats replay only their reasoning.
    pub(crate) fn replay_holds_calls(self) -> bool {
        matches!(self, Self::Anthropic | Self::Responses)
    }

    pub(crate) fn url(self, endpoint: &ModelEndpoint) -> Url {
        match self {
            Self::Anthropic => under(&endpoint.url, &["/messages", "/v1"], "/v1/messages"),
            Self::Completions if endpoint.provider == Provider::Azure => completions::azure_url(endpoint),
            Self::Completions => openai_url(&endpoint.url, "/chat/completions"),
            Self::Ollama => ollama::url(endpoint, "chat"),
            Self::Responses => openai_url(&endpoint.url, "/responses"),
        }
    }

    pub(crate) fn render(self, conversation: &Conversation, quirks: Quirks) -> Value {
        let mut body = match self {
            Self::Anthropic => anthropic::render(conversation),
            Self::Completions => completions::render(conversation, quirks),
            Self::Ollama => ollama::render(conversation),
            Self::Responses => responses::render(conversation, quirks),
        };
        body["stream"] = (!quirks.refuses_streaming).into();
        body
    }

    pub(crate) fn parse(self, raw: &str) -> Result<Parsed, Failure> {
        let parse = match self {
            Self::Anthropic => anthropic::parse,
            Self::Completions => completions::parse,
            Self::Ollama => ollama::parse,
            Self::Responses => responses::parse,
        };
        let body = serde_json::from_str(raw).map_err(|error| malformed(&format!("is not JSON ({error})")))?;
        http::in_body(&body).map_or_else(|| parse(&body), Err)
    }
}

fn malformed(problem: &str) -> Failure {
    Failure::passing(format!("the reply {problem}; if this recurs, check `url` and `provider`"))
}

/// `base` with `path` in place of whichever of `endings` it has, since people give either the root or the route.
pub(crate) fn under(base: &Url, endings: &[&str], path: &str) -> Url {
    let root =
        endings.iter().fold(base.path().trim_end_matches('/'), |root, end| root.strip_suffix(end).unwrap_or(root));
    let mut url = base.clone();
    url.set_path(&format!("{root}{path}"));
    url
}

pub(crate) fn openai_url(base: &Url, route: &str) -> Url {
    let version = if base.path() == "/" { "/v1" } else { "" };
    under(base, &["/chat/completions", "/responses"], &format!("{version}{route}"))
}

/// Tools are never strict: some take open maps, some servers refuse the flag, and the host checks arguments anyway.
fn function(tool: &ToolSpec) -> Value {
    json!({"name": tool.name, "description": tool.description, "parameters": schema::inlined(&tool.parameters)})
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Arguments come as text from some services and as an object from others.
fn call(id: &Value, name: &Value, arguments: &Value) -> ToolCall {
    let arguments = match arguments {
        Value::Null | Value::String(_) => text(arguments),
        object => object.to_string(),
    };
    ToolCall { id: text(id), name: text(name), arguments }
}

/// A server with no reasoning parser leaves the model's thinking at the start of its text.
fn without_thinking(text: String) -> String {
    match text.trim_start().strip_prefix("<think>") {
        Some(rest) => rest.split_once("</think>").map_or("", |(_, answer)| answer.trim_start()).to_owned(),
        None => text,
    }
}

/// Services hold a name or an id in the history to the same rule as a tool's, though a model may write anything.
fn plain(word: &str) -> String {
    let plain = word.chars().take(64).map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' });
    Some(plain.collect::<String>()).filter(|word| !word.is_empty()).unwrap_or_else(|| "_".into())
}
