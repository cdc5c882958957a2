//! Each provider against a mock that refuses what the service's documents say it refuses.
#![cfg(test)]

mod anthropic;
mod check;
mod completions;
mod mock;
mod ollama;
mod responses;
mod roles;
mod silence;
mod speed;
mod streams;
mod transport;

use linesman_model::{ChatReply, ChatRequest, Message, ToolResult, ToolSpec};
use serde_json::{Value, json};

fn question() -> ChatRequest {
    ChatRequest {
        system: "Investigate.".into(),
        messages: vec![Message::User("Why is r1 down?".into())],
        ..ChatRequest::default()
    }
}

/// What a schema generator writes, with everything that some service refuses or drops.
fn generated_schema() -> Value {
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Step",
        "type": "object",
        "properties": {
            "device": {"type": "string", "minLength": 1, "pattern": "^r"},
            "count": {"type": "integer", "format": "uint32", "minimum": 0},
            "kind": {"$ref": "#/$defs/Kind", "description": "Which"},
        },
        "required": ["device"],
        "$defs": {"Kind": {"oneOf": [{"const": "a"}, {"const": "b"}]}},
    })
}

fn with_tools() -> ChatRequest {
    let tool = ToolSpec { name: "run".into(), description: "Runs.".into(), parameters: generated_schema() };
    ChatRequest { tools: vec![tool], ..question() }
}

fn with_schema() -> ChatRequest {
    ChatRequest { schema: Some(generated_schema()), ..question() }
}

/// A schema that no hosted service can enforce.
fn with_open_schema() -> ChatRequest {
    ChatRequest {
        schema: Some(json!({"type": "object", "properties": {"arguments": {"type": "object"}}})),
        ..question()
    }
}

/// The conversation after a reply, with each of its calls answered.
fn answered(mut request: ChatRequest, reply: &ChatReply) -> ChatRequest {
    let results =
        reply.calls.iter().map(|call| ToolResult { call_id: call.id.clone(), content: "up".into(), is_error: false });
    request.messages.extend([reply.message(), Message::ToolResults(results.collect())]);
    request
}
