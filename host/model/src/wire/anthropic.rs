//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{Conversation, Parsed, Step, call, count, items, malformed, plain, text};
use crate::error::Failure;
use crate::schema::{self, Optionals};
use crate::{Stop, ToolSpec, Usage};

pub(super) fn render(conversation: &Conversation) -> Value {
    let Conversation { endpoint, request, .. } = conversation;
    let cached = json!({"type": "ephemeral"});
    let mut messages: Vec<Value> = conversation.steps.iter().map(message).collect();
    // The cache looks back only 20 blocks from a mark, so the place where the last request ended is marked too.
    for message in messages.iter_mut().rev().step_by(2).take(2) {
        if let Some(block) = message["content"].as_array_mut().and_then(|blocks| blocks.last_mut()) {
            block["cache_control"] = cached.clone();
        }
    }
    let mut body = json!({"model": endpoint.name, "max_tokens": conversation.max_tokens});
    let strict = conversation.schema.as_ref().and_then(|schema| schema::strict(schema, Optionals::Stay));
    let strict = strict.filter(|schema| optionals_in(schema) <= MOST_OPTIONALS);
    let system = conversation.system(strict.is_some());
    if !system.trim().is_empty() {
        body["system"] = json!([{"type": "text", "text": system, "cache_control": cached}]);
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    if let Some(schema) = strict {
        body["output_config"]["format"] = json!({"type": "json_schema", "schema": schema});
    }
    if let Some(effort) = &endpoint.reasoning_effort {
        body["output_config"]["effort"] = effort.as_str().into();
    }
    body["messages"] = messages.into();
    body
}

/// The API refuses to enforce a schema with more, so such a one is only described in the prompt.
const MOST_OPTIONALS: usize = 24;

fn optionals_in(schema: &Value) -> usize {
    match schema {
        Value::Object(members) => {
            let named = schema["properties"].as_object().map_or(0, |properties| properties.len());
            named.saturating_sub(items(&schema["required"]).len()) + members.values().map(optionals_in).sum::<usize>()
        }
        _ => items(schema).iter().map(optionals_in).sum(),
    }
}

fn tool(tool: &ToolSpec) -> Value {
    json!({"name": tool.name, "description": tool.description, "input_schema": schema::inlined(&tool.parameters)})
}

fn message(step: &Step) -> Value {
    let text_block = |text: &str| (!text.is_empty()).then(|| json!({"type": "text", "text": text}));
    match step {
        Step::User { answers, text } => {
            let results = answers.iter().map(|it| {
                json!({"type": "tool_result", "tool_use_id": plain(&it.call.id), "content": it.content(), "is_error": it.is_error()})
            });
            json!({"role": "user", "content": results.chain(text_block(text)).collect::<Value>()})
        }
        Step::Assistant { replay: Some(content), .. } => json!({"role": "assistant", "content": content}),
        Step::Assistant { text, calls, .. } => {
            let uses = calls.iter().map(|it| {
                let input = it.parsed_arguments().unwrap_or_default();
                json!({"type": "tool_use", "id": plain(&it.id), "name": plain(&it.name), "input": input})
            });
            json!({"role": "assistant", "content": text_block(text).into_iter().chain(uses).collect::<Value>()})
        }
    }
}

pub(super) fn parse(body: &Value) -> Result<Parsed, Failure> {
    let (Some(content), Some(reason)) = (body["content"].as_array(), body["stop_reason"].as_str()) else {
        return Err(malformed("holds no finished message"));
    };
    let stop = match reason {
        "end_turn" | "stop_sequence" | "tool_use" => Stop::End,
        "max_tokens" => Stop::Length,
        "model_context_window_exceeded" => Stop::ContextFull,
        "refusal" => Stop::Refusal,
        // No tool runs at the service, so a paused turn holds nothing that asking again would lose.
        "pause_turn" => return Err(Failure::passing("the service paused the turn")),
        other => Stop::Other(plain(other)),
    };
    let blocks = |kind: &'static str| content.iter().filter(move |block| block["type"] == kind);
    let usage = &body["usage"];
    let (cache_read, cache_write) =
        (count(&usage["cache_read_input_tokens"]), count(&usage["cache_creation_input_tokens"]));
    Ok(Parsed {
        text: blocks("text").map(|block| text(&block["text"])).collect(),
        calls: blocks("tool_use").map(|block| call(&block["id"], &block["name"], &block["input"])).collect(),
        stop,
        usage: Some(Usage {
            input: count(&usage["input_tokens"]).saturating_add(cache_read).saturating_add(cache_write),
            output: count(&usage["output_tokens"]),
            cache_read,
            cache_write,
            estimated: false,
        }),
        // A streamed call's input can be broken, and the service would refuse to take that back.
        replay: blocks("tool_use").all(|block| block["input"].is_object()).then(|| body["content"].clone()),
    })
}
