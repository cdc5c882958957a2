//! What each service refuses, from its documents.

use serde_json::{Value, json};

use super::{Answer, KEY, Request, State};

type Verdict = Result<(), Answer>;

fn require(holds: bool, message: &str) -> Verdict {
    holds.then_some(()).ok_or_else(|| Answer::error(400, "invalid_request_error", message))
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn route(request: &Request, paths: &[&str], key_header: &str, key: &str) -> Verdict {
    if !paths.contains(&request.uri.to_string().as_str()) {
        return Err(Answer::error(404, "not_found", "no such route"));
    }
    let sent = request.headers.get(key_header).map(|value| value.to_str().unwrap()).unwrap_or_default();
    (sent == key).then_some(()).ok_or_else(|| Answer::error(401, "invalid_api_key", &format!("Incorrect key: {sent}")))
}

fn only_fields(body: &Value, known: &str) -> Verdict {
    let mut fields = body.as_object().unwrap().keys();
    fields.try_for_each(|field| require(known.split(' ').any(|it| it == field), &format!("{field}: not permitted")))
}

fn plain(name: &Value) -> Verdict {
    let name = name.as_str().unwrap_or_default();
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    require(plain && (1..=64).contains(&name.len()), "name or id does not match ^[a-zA-Z0-9_-]+$")
}

fn strict_schema(schema: &Value, all_required: bool) -> Verdict {
    only_fields(schema, "type description enum const properties required items anyOf additionalProperties")?;
    require(schema.get("type").or(schema.get("anyOf")).is_some(), "schema must have a 'type' key")?;
    let properties = || schema["properties"].as_object().into_iter().flatten();
    if schema["type"] == "object" {
        require(schema["additionalProperties"] == false, "'additionalProperties' must be false")?;
        let listed = properties().all(|(name, _)| items(&schema["required"]).contains(&json!(name)));
        require(listed || !all_required, "'required' must include every key in properties")?;
    }
    let mut children = properties().map(|(_, child)| child).chain(items(&schema["anyOf"])).chain(schema.get("items"));
    children.try_for_each(|child| strict_schema(child, all_required))
}

pub fn anthropic(request: &Request, state: &State) -> Verdict {
    let body = &request.body;
    route(request, &["/v1/messages"], "x-api-key", KEY)?;
    require(
        request.headers.get("anthropic-version").is_some_and(|it| it == "2023-06-01"),
        "anthropic-version: required",
    )?;
    only_fields(body, "model stream max_tokens system messages tools output_config")?;
    require(body["max_tokens"].is_u64(), "max_tokens: required")?;
    require(body.to_string().matches("cache_control").count() <= 4, "at most 4 blocks with cache_control")?;
    body["output_config"]["format"].get("schema").map_or(Ok(()), |schema| strict_schema(schema, false))?;
    for tool in items(&body["tools"]) {
        plain(&tool["name"])?;
        if tool["strict"] == true {
            strict_schema(&tool["input_schema"], false)?;
        }
    }
    let messages = items(&body["messages"]);
    require(messages.last().is_some_and(|last| last["role"] == "user"), "this model does not support prefill")?;
    let mut unanswered: Vec<&Value> = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let blocks = items(&message["content"]);
        require(!blocks.is_empty() && blocks.iter().all(|block| block["text"] != ""), "content must be non-empty")?;
        let answers: Vec<_> =
            blocks.iter().take_while(|it| it["type"] == "tool_result").map(|it| &it["tool_use_id"]).collect();
        require(answers == unanswered, "each tool_use needs its tool_result at the start of the next message")?;
        unanswered.clear();
        for block in blocks.iter().filter(|block| block["type"] == "tool_use") {
            plain(&block["id"]).and(require(block["input"].is_object(), "input: must be an object"))?;
            unanswered.push(&block["id"]);
        }
        if blocks.iter().any(|block| block["type"] == "thinking") {
            let bound = |(asked, answer): &(Value, Value)| {
                answer["content"] == message["content"] && prefix(asked, usize::MAX) == prefix(body, index)
            };
            require(state.accepted.iter().any(bound), "a thinking block was modified, or what came before it")?;
        }
    }
    Ok(())
}

fn prefix(body: &Value, messages: usize) -> String {
    let messages: Vec<_> = items(&body["messages"]).iter().take(messages).collect();
    json!([body["system"], body["tools"], messages]).to_string().replace(r#","cache_control":{"type":"ephemeral"}"#, "")
}

fn chat_history(body: &Value) -> Verdict {
    require(body["stream"] == true || body.get("stream_options").is_none(), "options need stream to be true")?;
    items(&body["tools"]).iter().try_for_each(|tool| plain(&tool["function"]["name"]))?;
    require(body.get("tools").is_none_or(|tools| tools != &json!([])), "tools: empty array")?;
    let mut unanswered: Vec<&Value> = Vec::new();
    for message in items(&body["messages"]) {
        if message["role"] == "tool" {
            require(unanswered.contains(&&message["tool_call_id"]), "a tool message must answer a call")?;
            unanswered.retain(|id| **id != message["tool_call_id"]);
            continue;
        }
        require(unanswered.is_empty(), "tool_calls must be followed by a tool message for each id")?;
        for call in items(&message["tool_calls"]) {
            plain(&call["function"]["name"])?;
            let arguments = call["function"]["arguments"].as_str().unwrap_or_default();
            require(serde_json::from_str::<Value>(arguments).is_ok(), "failed to parse tool call arguments as JSON")?;
            require(!unanswered.contains(&&call["id"]), "duplicate tool call id")?;
            unanswered.push(&call["id"]);
        }
    }
    require(unanswered.is_empty(), "tool_calls must be followed by a tool message for each id")
}

fn hosted_format(format: &Value, definition: &Value, input: &Value) -> Verdict {
    match format["type"].as_str() {
        Some("json_object") => require(input.to_string().contains("JSON"), "the input must contain the word 'json'"),
        Some(_) => strict_schema(&definition["schema"], true),
        None => Ok(()),
    }
}

/// A recent reasoning model.
fn hosted_chat(body: &Value) -> Verdict {
    let renamed =
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.";
    require(body.get("max_tokens").is_none(), renamed)?;
    only_fields(
        body,
        "model messages stream stream_options max_completion_tokens tools response_format reasoning_effort",
    )?;
    let no_reasoning = "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions.";
    require(body.get("tools").is_none() || body["reasoning_effort"] == "none", no_reasoning)?;
    hosted_format(&body["response_format"], &body["response_format"]["json_schema"], &body["messages"])?;
    chat_history(body)
}

pub fn openai_chat(request: &Request, _: &State) -> Verdict {
    route(request, &["/v1/chat/completions"], "authorization", &format!("Bearer {KEY}"))?;
    hosted_chat(&request.body)
}

pub fn azure(request: &Request, _: &State) -> Verdict {
    let paths = ["/openai/deployments/m/chat/completions?api-version=2024-10-21", "/openai/v1/chat/completions"];
    route(request, &paths, "api-key", KEY)?;
    hosted_chat(&request.body)
}

/// llama.cpp and vLLM together, with a context of 4,096 tokens of four characters.
pub fn self_hosted(request: &Request, _: &State) -> Verdict {
    let body = &request.body;
    route(request, &["/v1/chat/completions"], "authorization", &format!("Bearer {KEY}"))?;
    only_fields(body, "model messages stream stream_options temperature max_tokens tools response_format")?;
    require(!body["tools"].to_string().contains("\"strict\""), "this tool parser does not support strict")?;
    let output = body["max_tokens"].as_u64().ok_or_else(|| Answer::error(500, "test", "generation would never end"))?;
    let fits = body["messages"].to_string().len() as u64 / 4 + output <= 4096;
    require(fits, "This model's maximum context length is 4096 tokens. However, you requested more.")?;
    chat_history(body)
}

pub fn responses(request: &Request, _: &State) -> Verdict {
    let body = &request.body;
    route(request, &["/v1/responses"], "authorization", &format!("Bearer {KEY}"))?;
    only_fields(body, "model stream input store include max_output_tokens tools text reasoning")?;
    hosted_format(&body["text"]["format"], &body["text"]["format"], &body["input"])?;
    for tool in items(&body["tools"]) {
        plain(&tool["name"])?;
        if tool["strict"] != false {
            strict_schema(&tool["parameters"], true)?;
        }
    }
    let input = items(&body["input"]);
    let of_type = |kind: &'static str| input.iter().filter(move |item| item["type"] == kind);
    let ids = |kind| of_type(kind).map(|item| &item["call_id"]).collect::<Vec<_>>();
    require(ids("function_call") == ids("function_call_output"), "No tool output found for function call")?;
    require(
        of_type("reasoning").all(|item| item["encrypted_content"].is_string()),
        "Item not found: `store` is false",
    )?;
    let orphan =
        |pair: &[Value]| pair[1]["type"] == "function_call" && pair[1]["id"].is_string() && pair[0]["id"].is_null();
    require(!input.windows(2).any(orphan), "function_call was provided without its required 'reasoning' item")
}

/// Where Ollama would go wrong in silence, this refuses.
pub fn ollama(request: &Request, _: &State) -> Verdict {
    let body = &request.body;
    let require =
        |holds: bool, message: &str| holds.then_some(()).ok_or_else(|| Answer::new(400, json!({"error": message})));
    require(request.uri.path() == "/api/chat", "only /api/chat can set the context")?;
    require(body["truncate"] == false && body["shift"] == false, "the oldest messages would be dropped")?;
    require(!body["tools"].to_string().contains("$ref"), "a property would lose its $ref")?;
    let context = body["options"]["num_ctx"].as_u64().unwrap_or(0);
    require(body["messages"].to_string().len() as u64 / 4 <= context, "the input length exceeds the context length")?;
    items(&body["messages"]).iter().try_for_each(|message| {
        require(message["role"] != "tool" || message["tool_name"].is_string(), "a result would name no tool")?;
        let objects = items(&message["tool_calls"]).iter().all(|call| call["function"]["arguments"].is_object());
        require(objects, "cannot unmarshal string into ToolCallFunctionArguments")
    })
}

pub fn anything(_: &Request, _: &State) -> Verdict {
    Ok(())
}
