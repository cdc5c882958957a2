//! Ollama's own API, which alone can set the context size and forbid cutting a prompt.

use linesman_site::config::ModelEndpoint;
use serde_json::{Value, json};
use url::Url;

use super::{
    Conversation, Parsed, Step, call, count, function, items, malformed, plain, text, under, without_thinking,
};
use crate::error::Failure;
use crate::http::Http;
use crate::{Stop, Usage};

pub(crate) fn url(endpoint: &ModelEndpoint, route: &str) -> Url {
    under(&endpoint.url, &["/chat", "/api", "/v1"], &format!("/api/{route}"))
}

/// What the server knows about the model.
async fn show(http: &Http, endpoint: &ModelEndpoint) -> Result<Value, Failure> {
    let raw = http.post(url(endpoint, "show"), json!({"model": endpoint.name}).to_string()).await?;
    serde_json::from_str(&raw).map_err(|_| malformed("is not JSON"))
}

/// A cloud model can be copied to any name and is served through the local port, so ask before the first prompt.
pub(crate) async fn prove_local(http: &Http, endpoint: &ModelEndpoint) -> Result<(), Failure> {
    match text(&show(http, endpoint).await?["remote_host"]).as_str() {
        "" => Ok(()),
        host => Err(Failure::misconfigured(format!(
            "Ollama passes this model to {host}, so no prompt was sent; choose a local model, or set remote = true"
        ))),
    }
}

pub(super) fn render(conversation: &Conversation) -> Value {
    let Conversation { endpoint, request, .. } = conversation;
    let system = Some(conversation.system(false)).filter(|it| !it.is_empty());
    let system = system.map(|system| json!({"role": "system", "content": system}));
    let mut body = json!({
        "model": endpoint.name,
        "messages": system.into_iter().chain(conversation.steps.iter().flat_map(messages)).collect::<Value>(),
        "truncate": false,
        "shift": false,
        "options": {"num_ctx": endpoint.context_tokens, "num_predict": conversation.max_tokens},
    });
    if request.temperature_zero {
        body["options"]["temperature"] = 0.into();
    }
    if !request.tools.is_empty() {
        body["tools"] =
            request.tools.iter().map(|tool| json!({"type": "function", "function": function(tool)})).collect();
    }
    if let Some(schema) = &conversation.schema {
        body["format"] = schema.clone();
    }
    if let Some(effort) = &endpoint.reasoning_effort {
        body["think"] = if effort == "none" { false.into() } else { effort.as_str().into() };
    }
    body
}

fn messages(step: &Step) -> Vec<Value> {
    match step {
        Step::User { answers, text } => {
            let answers = answers.iter().map(|it| {
                json!({"role": "tool", "tool_name": it.call.name, "tool_call_id": it.call.id, "content": it.content()})
            });
            answers.chain((!text.is_empty()).then(|| json!({"role": "user", "content": text}))).collect()
        }
        Step::Assistant { text, calls, replay } => {
            let mut message = json!({"role": "assistant", "content": text});
            if !calls.is_empty() {
                let calls = calls.iter().map(|it| {
                    json!({"id": it.id, "function": {"name": it.name, "arguments": it.parsed_arguments().unwrap_or_default()}})
                });
                message["tool_calls"] = calls.collect();
            }
            if let Some(thinking) = replay {
                message["thinking"] = (*thinking).clone();
            }
            vec![message]
        }
    }
}

pub(super) fn parse(body: &Value) -> Result<Parsed, Failure> {
    let message = &body["message"];
    if !message.is_object() || body["done"] != true {
        return Err(malformed("holds no finished message"));
    }
    let calls = items(&message["tool_calls"]).iter();
    Ok(Parsed {
        text: without_thinking(text(&message["content"])),
        calls: calls.map(|it| call(&it["id"], &it["function"]["name"], &it["function"]["arguments"])).collect(),
        stop: match body["done_reason"].as_str() {
            None | Some("stop") => Stop::End,
            Some("length") => Stop::Length,
            Some(other) => Stop::Other(plain(other)),
        },
        usage: Some(Usage {
            input: count(&body["prompt_eval_count"]),
            output: count(&body["eval_count"]),
            ..Usage::default()
        }),
        replay: message.get("thinking").filter(|thinking| thinking.is_string()).cloned(),
    })
}
