use linesman_core::Redacted;
use linesman_model::{ErrorKind, Message, Stop};
use serde_json::{Value, json};

use crate::mock::{Answer, Mock, ask, rules};
use crate::{answered, question, with_open_schema, with_schema, with_tools};

pub const SMALL: &str = "context_tokens = 4096\n";

pub fn counted(reason: &str, message: Value, prompt_tokens: u64) -> Answer {
    let usage = json!({"prompt_tokens": prompt_tokens, "completion_tokens": 5});
    Answer::ok(json!({"choices": [{"index": 0, "message": message, "finish_reason": reason}], "usage": usage}))
}

pub fn said(text: &str) -> Answer {
    counted("stop", json!({"role": "assistant", "content": text}), 20)
}

pub fn calls(reason: &str, calls: &[(&str, &str, &str)]) -> Answer {
    let calls = calls.iter().map(|(id, name, arguments)| json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}));
    counted(reason, json!({"role": "assistant", "content": null, "tool_calls": calls.collect::<Value>()}), 20)
}

#[tokio::test]
async fn broken_calls_are_shown_to_the_caller_and_do_not_poison_the_history() {
    let broken = [("a", "run", r#"{"device": "#), ("a", "run.it now", "[1]"), ("", "run", ""), ("b", "", "{}")];
    let mock =
        Mock::start(rules::self_hosted, [calls("stop", &broken), calls("tool_calls", &broken), said("Done.")]).await;
    let model = mock.model("openai-compatible", "/v1", SMALL);
    let first = ask(&model, &with_tools()).await.unwrap();
    let usable: Vec<bool> = first.calls.iter().map(|call| call.parsed_arguments().is_ok()).collect();
    assert_eq!((&first.stop, usable), (&Stop::ToolCalls, vec![false, false, true, true]));
    let request = answered(with_tools(), &first);
    let second = ask(&model, &request).await.unwrap();
    let ids: std::collections::HashSet<_> = first.calls.iter().chain(&second.calls).map(|call| &call.id).collect();
    assert_eq!(ids.len(), 8);
    assert_eq!(ask(&model, &answered(request, &second)).await.unwrap().text, "Done.");
}

#[tokio::test]
async fn a_cut_or_filtered_reply_offers_no_call() {
    for (reason, stop) in [("length", Stop::Length), ("content_filter", Stop::Refusal)] {
        let mock = Mock::start(rules::self_hosted, [calls(reason, &[("a", "run", "{}")])]).await;
        let reply = ask(&mock.model("openai-compatible", "", SMALL), &with_tools()).await.unwrap();
        assert_eq!((&reply.stop, reply.calls.len(), reply.text.as_str()), (&stop, 0, ""));
        assert!(reply.json().is_err());
    }
}

#[tokio::test]
async fn a_model_that_refuses_tools_with_reasoning_is_asked_without_from_then_on() {
    for (provider, attempts) in [("openai-chat", 2), ("openai-compatible", 3)] {
        let mock = Mock::start(rules::openai_chat, vec![said("Yes."); 3]).await;
        let model = mock.model(provider, "/v1/chat/completions", "retries = 0");
        assert_eq!(ask(&model, &with_tools()).await.unwrap().attempts, attempts);
        assert_eq!(ask(&model, &with_tools()).await.unwrap().attempts, 1);
        ask(&model, &question()).await.unwrap();
        assert_eq!(mock.last_body().get("reasoning_effort"), None);
    }
    let mock = Mock::start(rules::openai_chat, []).await;
    let error = ask(&mock.model("openai-chat", "", "reasoning_effort = 'high'"), &with_tools()).await.unwrap_err();
    assert!(error.message.contains("reasoning_effort are not supported") && mock.requests().len() == 1, "{error}");
}

#[tokio::test]
async fn a_strict_schema_makes_optionals_nullable_and_the_reply_drops_the_nulls() {
    let mock =
        Mock::start(rules::openai_chat, [said(r#"{"device": "r1", "count": null, "kind": "a"}"#), said("{}")]).await;
    let model = mock.model("openai-chat", "", "");
    assert_eq!(ask(&model, &with_schema()).await.unwrap().json(), Ok(json!({"device": "r1", "kind": "a"})));
    let format = &mock.last_body()["response_format"]["json_schema"];
    assert_eq!(format["schema"]["properties"]["count"], json!({"anyOf": [{"type": "integer"}, {"type": "null"}]}));
    assert_eq!(format["strict"], true);
    ask(&model, &with_open_schema()).await.unwrap();
    assert_eq!(mock.last_body()["response_format"]["type"], "json_object");
}

#[tokio::test]
async fn a_self_hosted_server_gets_the_whole_schema_and_its_model_is_shown_it() {
    let mock = Mock::start(rules::self_hosted, [said("{}")]).await;
    ask(&mock.model("llama.cpp", "/v1", SMALL), &with_schema()).await.unwrap();
    let body = mock.last_body();
    assert_eq!(body["response_format"]["json_schema"]["schema"]["properties"]["count"]["minimum"], 0);
    assert!(body["messages"][0]["content"].as_str().unwrap().contains(r#""required":["device"]"#));
}

#[tokio::test]
async fn azure_is_reached_by_either_route_with_its_own_header() {
    let filtered = Answer::error(400, "content_filter", "The response was filtered");
    let mock = Mock::start(rules::azure, vec![said("Yes."); 4].into_iter().chain([filtered])).await;
    for path in ["", "/openai/v1/", "/?api-version=2024-10-21", "/openai/deployments/m?api-version=2024-10-21"] {
        assert_eq!(ask(&mock.model("azure", path, ""), &question()).await.unwrap().text, "Yes.", "{path}");
    }
    assert_eq!(ask(&mock.model("azure", "", ""), &question()).await.unwrap_err().kind, ErrorKind::Forbidden);
}

#[tokio::test]
async fn reasoning_stays_out_of_the_text_and_goes_back_under_its_own_name() {
    for field in ["reasoning", "reasoning_content"] {
        let thought = counted("stop", json!({"content": "Yes.", field: "Hmm."}), 20);
        let mock = Mock::start(rules::self_hosted, [thought, said("<think>Hmm.</think>\nNo.")]).await;
        let model = mock.model("vllm", "/v1", SMALL);
        let reply = ask(&model, &question()).await.unwrap();
        assert_eq!([&reply.text, &ask(&model, &answered(question(), &reply)).await.unwrap().text], ["Yes.", "No."]);
        assert_eq!(mock.last_body()["messages"][2][field], "Hmm.");
    }
}

#[tokio::test]
async fn signed_reasoning_goes_back_and_cache_writes_are_counted() {
    let (details, signature) =
        (json!([{"type": "reasoning.encrypted", "data": "x"}]), json!({"google": {"thought_signature": "y"}}));
    let call = json!({"id": "c1", "type": "function", "function": {"name": "f", "arguments": "{}"}, "extra_content": signature});
    let message = json!({"content": null, "tool_calls": [call], "reasoning_details": details});
    let usage =
        json!({"prompt_tokens": 20, "completion_tokens": 5, "prompt_tokens_details": {"cache_write_tokens": 7}});
    let first = Answer::ok(json!({"choices": [{"message": message, "finish_reason": "tool_calls"}], "usage": usage}));
    let mock = Mock::start(rules::anything, [first, said("No.")]).await;
    let model = mock.model("vllm", "/v1", SMALL);
    let reply = ask(&model, &question()).await.unwrap();
    ask(&model, &answered(question(), &reply)).await.unwrap();
    let past = &mock.last_body()["messages"][2];
    assert_eq!([&past["reasoning_details"], &past["tool_calls"][0]["extra_content"]], [&details, &signature]);
    assert_eq!(reply.usage.cache_write, 7);
}

#[tokio::test]
async fn errors_are_told_apart_and_lasting_ones_are_not_retried() {
    let overflow =
        json!({"error": {"code": 400, "type": "exceed_context_size_error", "n_prompt_tokens": 9000, "n_ctx": 8192}});
    let no_parser = r#""auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set"#;
    let ollama = json!({"system_fingerprint": "fp_ollama", "choices": [{"message": {"content": "Yes."}}]});
    for (answer, kind) in [
        (Answer::error(429, "insufficient_quota", "You exceeded your current quota"), ErrorKind::QuotaExhausted),
        (Answer::error(400, "context_length_exceeded", "Too long"), ErrorKind::ContextOverflow { limit: None }),
        (
            Answer::error(400, "BadRequestError", "the model's context length is only 4096 tokens"),
            ErrorKind::ContextOverflow { limit: Some(4096) },
        ),
        (Answer::new(400, overflow), ErrorKind::ContextOverflow { limit: Some(8192) }),
        (Answer::error(500, "server_error", "tools param requires --jinja flag"), ErrorKind::ToolsUnsupported),
        (Answer::new(400, json!({"object": "error", "message": no_parser})), ErrorKind::ToolsUnsupported),
        (Answer::ok(json!({"error": {"code": 402, "message": "No credit"}})), ErrorKind::QuotaExhausted),
        (Answer::ok(ollama), ErrorKind::Misconfigured),
    ] {
        let mock = Mock::start(rules::self_hosted, [answer]).await;
        let error = ask(&mock.model("openai-compatible", "", SMALL), &with_tools()).await.unwrap_err();
        assert_eq!((error.kind, mock.requests().len()), (kind, 1), "{error}");
    }
}

#[tokio::test]
async fn a_prompt_that_does_not_fit_is_an_error_and_is_never_cut() {
    let mock = Mock::start(rules::self_hosted, [said("Yes.")]).await;
    let model = mock.model("vllm", "", SMALL);
    let of_words = |words| linesman_model::ChatRequest {
        messages: vec![Message::User(Redacted::composed("the ".repeat(words)))],
        ..question()
    };
    ask(&model, &of_words(model.prompt_tokens() - 50)).await.unwrap();
    // It would fit alone, but not with the room for the reply.
    assert_eq!(ask(&model, &of_words(4000)).await.unwrap_err().kind, ErrorKind::ContextOverflow { limit: Some(4096) });
    assert_eq!(ask(&model, &of_words(40_000)).await.unwrap_err().kind, ErrorKind::ContextOverflow { limit: None });
    assert_eq!(mock.requests().len(), 2);
}

#[tokio::test]
async fn a_server_that_is_loading_is_waited_for_and_missing_counts_are_estimated() {
    let bare = Answer::ok(json!({"choices": [{"message": {"content": "Yes."}}]}));
    let mock = Mock::start(rules::self_hosted, [Answer::error(503, "unavailable_error", "Loading model"), bare]).await;
    let reply = ask(&mock.model("llama.cpp", "", &format!("{SMALL}retries = 0")), &question()).await.unwrap();
    assert!(reply.attempts == 2 && reply.usage.estimated && reply.usage.input > 10, "{reply:?}");
}
