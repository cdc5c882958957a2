//! Chat completions: OpenAI, Azure, vLLM, llama.cpp and gateways.

use linesman_site::config::{ModelEndpoint, Provider};
use serde_json::{Value, json};
use url::Url;

use super::{
    Conversation, Parsed, Quirks, Step, call, count, function, items, malformed, text, under, without_thinking,
};
use crate::error::Failure;
use crate::schema::{self, Optionals};
use crate::{Stop, ToolCall, Usage};

/// With an `api-version`, the deployment is part of the path; without, it is the `model` of the v1 route.
pub(super) fn azure_url(endpoint: &ModelEndpoint) -> Url {
    let base = &endpoint.url;
    if base.path().contains("/deployments/") {
        return under(base, &["/chat/completions"], "/chat/completions");
    }
    let mut url = under(base, &["/chat/completions", "/v1", "/openai"], "/openai");
    if let Ok(mut path) = url.path_segments_mut() {
        match base.query() {
            Some(_) => path.extend(["deployments", &endpoint.name, "chat", "completions"]),
            None => path.extend(["v1", "chat", "completions"]),
        };
    }
    url
}

pub(super) fn render(conversation: &Conversation, quirks: Quirks) -> Value {
    let Conversation { endpoint, request, .. } = conversation;
    let hosted = endpoint.provider != Provider::OpenaiCompatible || quirks.wants_max_completion_tokens;
    let mut body = json!({"model": endpoint.name, "messages": []});
    body[if hosted { "max_completion_tokens" } else { "max_tokens" }] = conversation.max_tokens.into();
    if !quirks.refuses_streaming && !quirks.refuses_stream_options {
        body["stream_options"] = json!({"include_usage": true});
    }
    if request.temperature_zero && endpoint.provider == Provider::OpenaiCompatible && !quirks.refuses_temperature {
        body["temperature"] = 0.into();
    }
    if let Some(effort) = &endpoint.reasoning_effort {
        body["reasoning_effort"] = effort.as_str().into();
    }
    if !request.tools.is_empty() {
        body["tools"] =
            request.tools.iter().map(|tool| json!({"type": "function", "function": function(tool)})).collect();
        if quirks.tools_need_reasoning_off {
            body["reasoning_effort"] = "none".into();
        }
    }
    let strict =
        conversation.schema.as_ref().filter(|_| hosted).and_then(|it| schema::strict(it, Optionals::BecomeNullable));
    let system = conversation.system(strict.is_some());
    if let Some(schema) = &conversation.schema {
        body["response_format"] = match strict {
            Some(strict) => {
                json!({"type": "json_schema", "json_schema": {"name": "reply", "strict": true, "schema": strict}})
            }
            None if hosted => json!({"type": "json_object"}),
            None => json!({"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}),
        };
    }
    let system = Some(system).filter(|it| !it.is_empty()).map(|it| json!({"role": "system", "content": it}));
    body["messages"] = system.into_iter().chain(conversation.steps.iter().flat_map(messages)).collect();
    body
}

fn messages(step: &Step) -> Vec<Value> {
    match step {
        Step::User { answers, text } => {
            let answers =
                answers.iter().map(|it| json!({"role": "tool", "tool_call_id": it.call.id, "content": it.content()}));
            answers.chain((!text.is_empty()).then(|| json!({"role": "user", "content": text}))).collect()
        }
        Step::Assistant { text, calls, replay } => {
            let mut message = json!({"role": "assistant", "content": text});
            if !calls.is_empty() {
                message["tool_calls"] = calls.iter().map(past_call).collect();
            }
            for (field, reasoning) in replay.and_then(Value::as_object).into_iter().flatten() {
                if field == OF_EACH_CALL {
                    let signed = items(reasoning).iter().take(calls.len()).enumerate().filter(|(_, it)| !it.is_null());
                    signed.for_each(|(at, content)| message["tool_calls"][at][OF_EACH_CALL] = content.clone());
                } else {
                    message[field] = reasoning.clone();
                }
            }
            vec![message]
        }
    }
}

/// Where some gateways put the signature of the reasoning that led to a call.
const OF_EACH_CALL: &str = "extra_content";

/// Servers parse earlier calls again for their chat template, so one broken call would fail every later request.
fn past_call(call: &ToolCall) -> Value {
    let arguments = Value::Object(call.parsed_arguments().unwrap_or_default()).to_string();
    json!({"id": call.id, "type": "function", "function": {"name": super::plain(&call.name), "arguments": arguments}})
}

/// Content is text from most servers, and a list of parts from some.
pub(super) fn content_text(content: &Value) -> String {
    let parts = items(content).iter().filter(|part| part["type"] == "text");
    parts.fold(text(content), |whole, part| whole + &text(&part["text"]))
}

pub(super) fn parse(body: &Value) -> Result<Parsed, Failure> {
    if body["system_fingerprint"] == "fp_ollama" {
        let message = r#"this server is Ollama, whose /v1 route drops the start of a long prompt without saying; set provider = "ollama""#;
        return Err(Failure::misconfigured(message));
    }
    let choice = &body["choices"][0];
    let (message, reason) = (&choice["message"], choice["finish_reason"].as_str());
    let stop = match reason {
        Some("length") => Stop::Length,
        Some("content_filter") => Stop::Refusal,
        Some(reason @ ("abort" | "error")) => Stop::Other(reason.to_owned()),
        _ if !message.is_object() => return Err(malformed("holds no message")),
        _ if !text(&message["refusal"]).is_empty() => Stop::Refusal,
        _ => Stop::End,
    };
    let content = content_text(&message["content"]) + &text(&message["refusal"]);
    let calls = items(&message["tool_calls"]).iter();
    let calls = calls.map(|it| call(&it["id"], &it["function"]["name"], &it["function"]["arguments"])).collect();
    // Models that think between calls need that thinking back, under whichever name their server gave it.
    let reasoning = ["reasoning_content", "reasoning"].into_iter().find(|field| !text(&message[field]).is_empty());
    let signed = Some("reasoning_details").filter(|field| !items(&message[field]).is_empty());
    let mut replay: serde_json::Map<String, Value> =
        reasoning.into_iter().chain(signed).map(|field| (field.to_owned(), message[field].clone())).collect();
    let of_calls: Vec<Value> = items(&message["tool_calls"]).iter().map(|call| call[OF_EACH_CALL].clone()).collect();
    if of_calls.iter().any(|content| !content.is_null()) {
        replay.insert(OF_EACH_CALL.to_owned(), of_calls.into());
    }
    let usage = &body["usage"];
    Ok(Parsed {
        text: without_thinking(content),
        calls,
        stop,
        usage: Some(Usage {
            input: count(&usage["prompt_tokens"]),
            output: count(&usage["completion_tokens"]),
            cache_read: count(&usage["prompt_tokens_details"]["cached_tokens"]),
            cache_write: count(&usage["prompt_tokens_details"]["cache_write_tokens"]),
            ..Usage::default()
        }),
        replay: (!replay.is_empty()).then(|| replay.into()),
    })
}
