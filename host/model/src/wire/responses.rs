//! OpenAI's Responses API.

use serde_json::{Value, json};

use super::{Conversation, Parsed, Quirks, Step, call, count, function, items, malformed, plain, text};
use crate::error::Failure;
use crate::schema::{self, Optionals};
use crate::{Stop, ToolSpec, Usage};

pub(super) fn render(conversation: &Conversation, quirks: Quirks) -> Value {
    let Conversation { endpoint, request, .. } = conversation;
    // The service stores conversations unless told not to, and then reasoning must travel with the history.
    let mut body =
        json!({"model": endpoint.name, "store": false, "max_output_tokens": conversation.max_tokens.max(16)});
    if !quirks.has_no_reasoning {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if let Some(effort) = &endpoint.reasoning_effort {
        body["reasoning"] = json!({"effort": effort});
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    let strict = conversation.schema.as_ref().and_then(|schema| schema::strict(schema, Optionals::BecomeNullable));
    // Not `instructions`: JSON mode looks for the word JSON in the input alone.
    let system = Some(conversation.system(strict.is_some())).filter(|it| !it.is_empty());
    if conversation.schema.is_some() {
        body["text"]["format"] = match strict {
            Some(schema) => json!({"type": "json_schema", "name": "reply", "strict": true, "schema": schema}),
            None => json!({"type": "json_object"}),
        };
    }
    let system = system.map(|system| json!({"role": "system", "content": system}));
    body["input"] = system.into_iter().chain(conversation.steps.iter().flat_map(input)).collect();
    body
}

/// Here alone a tool is strict unless it says otherwise.
fn tool(tool: &ToolSpec) -> Value {
    let mut tool = function(tool);
    (tool["type"], tool["strict"]) = ("function".into(), false.into());
    tool
}

fn input(step: &Step) -> Vec<Value> {
    let said = |role: &str, text: &str| (!text.is_empty()).then(|| json!({"role": role, "content": text}));
    match step {
        Step::User { answers, text } => {
            let outputs = answers
                .iter()
                .map(|it| json!({"type": "function_call_output", "call_id": it.call.id, "output": it.content()}));
            outputs.chain(said("user", text)).collect()
        }
        Step::Assistant { replay: Some(output), .. } => items(output).to_vec(),
        Step::Assistant { text, calls, .. } => {
            let calls = calls.iter().map(|it| {
                json!({"type": "function_call", "call_id": it.id, "name": plain(&it.name), "arguments": it.arguments})
            });
            said("assistant", text).into_iter().chain(calls).collect()
        }
    }
}

pub(super) fn parse(body: &Value) -> Result<Parsed, Failure> {
    let (Some(output), Some(status)) = (body["output"].as_array(), body["status"].as_str()) else {
        return Err(malformed("holds no response"));
    };
    let of_type = |kind: &'static str| output.iter().filter(move |item| item["type"] == kind);
    let parts = || of_type("message").flat_map(|message| items(&message["content"]));
    let stop = match (status, body["incomplete_details"]["reason"].as_str()) {
        ("completed", _) if parts().any(|part| part["type"] == "refusal") => Stop::Refusal,
        ("completed", _) => Stop::End,
        (_, Some("max_output_tokens")) => Stop::Length,
        (_, Some("content_filter")) => Stop::Refusal,
        (status, reason) => Stop::Other(plain(reason.unwrap_or(status))),
    };
    // Reasoning without its content is a reference to something that was never stored.
    let replayable = of_type("reasoning").all(|item| item["encrypted_content"].is_string());
    let usage = &body["usage"];
    Ok(Parsed {
        text: parts().map(|part| text(&part["text"]) + &text(&part["refusal"])).collect(),
        calls: of_type("function_call").map(|item| call(&item["call_id"], &item["name"], &item["arguments"])).collect(),
        stop,
        usage: Some(Usage {
            input: count(&usage["input_tokens"]),
            output: count(&usage["output_tokens"]),
            cache_read: count(&usage["input_tokens_details"]["cached_tokens"]),
            cache_write: count(&usage["input_tokens_details"]["cache_write_tokens"]),
            ..Usage::default()
        }),
        replay: replayable.then(|| body["output"].clone()),
    })
}
