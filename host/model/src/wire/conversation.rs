//! A request put into the order that every service demands.

use std::borrow::Cow;

use linesman_core::Digest;
use linesman_site::config::ModelEndpoint;
use serde_json::{Value, json};

use crate::error::Failure;
use crate::{ChatRequest, Message, ToolCall, ToolResult, Turn, schema};

pub(crate) struct Conversation<'a> {
    pub endpoint: &'a ModelEndpoint,
    pub request: &'a ChatRequest,
    /// Users and the assistant take turns, and a user's step is last.
    pub(super) steps: Vec<Step<'a>>,
    pub(super) schema: Option<Value>,
    pub(super) max_tokens: usize,
    /// Of the model and all that it is sent, which is what its reply's reasoning is bound to.
    pub digest: Digest,
}

pub(super) enum Step<'a> {
    /// One answer for each call of the step before, in its order, and then any text.
    User {
        answers: Vec<Answer<'a>>,
        text: String,
    },
    Assistant {
        text: &'a str,
        calls: &'a [ToolCall],
        replay: Option<&'a Value>,
    },
}

pub(super) struct Answer<'a> {
    pub call: &'a ToolCall,
    result: Option<&'a ToolResult>,
}

impl Answer<'_> {
    pub(super) fn content(&self) -> &str {
        match self.result {
            Some(result) if result.content.trim().is_empty() => "(no output)",
            Some(result) => &result.content,
            None => "This call was not run.",
        }
    }

    pub(super) fn is_error(&self) -> bool {
        self.result.is_none_or(|result| result.is_error)
    }
}

impl<'a> Conversation<'a> {
    pub(crate) fn new(endpoint: &'a ModelEndpoint, request: &'a ChatRequest) -> Result<Self, Failure> {
        check(request).map_err(|problem| Failure::misconfigured(format!("the request was not sent: {problem}")))?;
        let opening =
            json!([endpoint.provider, endpoint.url, endpoint.name, request.system, request.tools, request.schema]);
        let mut digest = Digest::of(opening.to_string());
        let mut steps = Vec::new();
        for message in &request.messages {
            match message {
                Message::Assistant(turn) => add_turn(&mut steps, turn, digest),
                Message::User(more) => add_reply(&mut steps, more, &[]),
                Message::ToolResults(results) => add_reply(&mut steps, "", results),
            }
            digest = Digest::of_parts(&[&digest.0, json!(message).to_string().as_bytes()]);
        }
        for step in &mut steps {
            if let Step::User { answers, text } = step
                && answers.is_empty()
                && text.is_empty()
            {
                *text = "Continue.".into();
            }
        }
        let schema = request.schema.as_ref().map(schema::inlined);
        let max_tokens = request.max_tokens.unwrap_or(endpoint.output_tokens());
        Ok(Self { endpoint, request, steps, schema, max_tokens, digest })
    }

    /// The system prompt, with the reply's schema unless the service or the caller has shown it to the model.
    pub(super) fn system(&self, service_shows_schema: bool) -> Cow<'a, str> {
        let system = &self.request.system;
        match self.schema.as_ref().filter(|_| !service_shows_schema) {
            None => system.into(),
            Some(_) if self.request.schema_is_explained => format!("{system}\n\nReply with JSON only.").into(),
            Some(schema) => format!("{system}\n\nReply with JSON only, in this JSON Schema:\n{schema}").into(),
        }
    }
}

fn check(request: &ChatRequest) -> Result<(), String> {
    let plain = |name: &str| name.bytes().all(|b| b.is_ascii_alphanumeric() || matches!(b, b'_' | b'-'));
    if let Some(tool) = request.tools.iter().find(|tool| !plain(&tool.name) || !(1..=64).contains(&tool.name.len())) {
        return Err(format!("the tool name {:?} is not 1 to 64 letters, digits, _ and -", tool.name));
    }
    if request.schema.is_some() && !request.tools.is_empty() {
        return Err("it has both tools and a schema".into());
    }
    match (request.messages.first(), request.messages.last()) {
        (Some(Message::User(_)), Some(Message::User(_) | Message::ToolResults(_))) => Ok(()),
        _ => Err("it must begin with a user's message, and not end with the assistant's".into()),
    }
}

fn add_turn<'a>(steps: &mut Vec<Step<'a>>, turn: &'a Turn, before: Digest) {
    let replay = turn.replay.as_ref().filter(|replay| replay.after == before).map(|replay| &replay.content);
    let text = match turn.text.trim() {
        "" if turn.calls.is_empty() => "(no reply)",
        text => text,
    };
    steps.push(Step::Assistant { text, calls: &turn.calls, replay });
    let answers = turn.calls.iter().map(|call| Answer { call, result: None }).collect();
    steps.push(Step::User { answers, text: String::new() });
}

fn add_reply<'a>(steps: &mut Vec<Step<'a>>, more: &str, results: &'a [ToolResult]) {
    if steps.is_empty() {
        steps.push(Step::User { answers: Vec::new(), text: String::new() });
    }
    let Some(Step::User { answers, text }) = steps.last_mut() else { return };
    let mut add = |more: &str| {
        if !more.trim().is_empty() {
            *text = if text.is_empty() { more.to_owned() } else { format!("{text}\n\n{more}") };
        }
    };
    for result in results {
        match answers.iter_mut().find(|answer| answer.call.id == result.call_id && answer.result.is_none()) {
            Some(answer) => answer.result = Some(result),
            // Services refuse a result that answers no call, and nothing may be dropped.
            None => add(&result.content),
        }
    }
    add(more);
}
