//! The four wire formats. Each renders a conversation and parses a reply, with no I/O.
//!
//! Requests hold the minimum: services refuse sampling settings, forced tools and prefilled replies on one model
//! or another. Replies are never streamed, since nothing is shown or run before its end.

mod anthropic;
mod completions;
mod conversation;
pub(crate) mod ollama;
mod responses;

use linesman_site::config::{ModelEndpoint, Provider};
use serde_json::{Value, json};
use url::Url;

pub(crate) use self::conversation::Conversation;
use self::conversation::Step;
use crate::error::Failure;
use crate::{ErrorKind, Stop, ToolCall, ToolSpec, Usage, http, schema};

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

/// What a service's refusals have taught about its model, whose name alone does not tell.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Quirks {
    pub wants_max_completion_tokens: bool,
    pub tools_need_reasoning_off: bool,
    pub has_no_reasoning: bool,
}

impl Quirks {
    pub(crate) fn learn(&mut self, endpoint: &ModelEndpoint, failure: &Failure) {
        let says = |phrase| failure.kind == ErrorKind::Misconfigured && failure.message.contains(phrase);
        match Wire::of(endpoint) {
            Wire::Completions => {
                self.wants_max_completion_tokens |= says("'max_completion_tokens' instead");
                self.tools_need_reasoning_off |=
                    says("reasoning_effort") && says("tools") && endpoint.reasoning_effort.is_none();
            }
            Wire::Responses => self.has_no_reasoning |= says("Encrypted content is not supported"),
            Wire::Anthropic | Wire::Ollama => {}
        }
    }
}

/// The tool calls in a body, as each protocol that accepts it reads them, for the fuzzer.
pub fn calls_in(body: &str) -> Vec<ToolCall> {
    let wires = [Wire::Anthropic, Wire::Completions, Wire::Ollama, Wire::Responses];
    wires.into_iter().filter_map(|wire| wire.parse(body).ok()).flat_map(|parsed| parsed.calls).collect()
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
        match self {
            Self::Anthropic => anthropic::render(conversation),
            Self::Completions => completions::render(conversation, quirks),
            Self::Ollama => ollama::render(conversation),
            Self::Responses => responses::render(conversation, quirks),
        }
    }

    pub(crate) fn parse(self, raw: &str) -> Result<Parsed, Failure> {
        let parse = match self {
            Self::Anthropic => anthropic::parse,
            Self::Completions => completions::parse,
            Self::Ollama => ollama::parse,
            Self::Responses => responses::parse,
        };
        // A body that is several documents is a stream that was not asked for; an error may be its last.
        let documents: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(raw).into_iter().collect();
        let documents = documents.map_err(|error| malformed(&format!("is not JSON ({error})")))?;
        if let Some(failure) = documents.iter().find_map(http::in_body) {
            return Err(failure);
        }
        match documents.as_slice() {
            [body] => parse(body),
            _ => Err(malformed("is empty or streamed")),
        }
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
