use linesman_model::{ErrorKind, Message, Stop, ToolResult, Usage};
use serde_json::{Value, json};

use crate::mock::{Answer, Mock, ask, rules};
use crate::{answered, question, with_open_schema, with_schema, with_tools};

fn message(stop: &str, content: Value) -> Answer {
    let usage = json!({"input_tokens": 100, "output_tokens": 50, "cache_read_input_tokens": 2000, "cache_creation_input_tokens": 400});
    Answer::ok(json!({"type": "message", "role": "assistant", "content": content, "stop_reason": stop, "usage": usage}))
}

fn said(text: &str) -> Answer {
    message("end_turn", json!([{"type": "text", "text": text}]))
}

fn two_calls(stop: &str) -> Answer {
    let call = |id| json!({"type": "tool_use", "id": id, "name": "run", "input": {"device": "r1"}});
    let thinking = json!({"type": "thinking", "thinking": "", "signature": "c2ln"});
    message(
        stop,
        json!([thinking, call("toolu_1"), {"type": "text", "text": "Looking."}, call("toolu_2"), {"type": "new_kind"}]),
    )
}

#[tokio::test]
async fn blocks_are_picked_by_type_and_replayed_untouched() {
    let mock = Mock::start(rules::anthropic, [two_calls("tool_use"), said("Done.")]).await;
    let model = mock.model("anthropic", "", "");
    let reply = ask(&model, &with_tools()).await.unwrap();
    assert_eq!((reply.text.as_str(), &reply.stop, reply.calls.len()), ("Looking.", &Stop::ToolCalls, 2));
    assert_eq!(reply.calls[0].parsed_arguments().unwrap()["device"], "r1");
    // As after a restart.
    let stored = serde_json::to_string(&answered(with_tools(), &reply)).unwrap();
    assert_eq!(ask(&model, &serde_json::from_str(&stored).unwrap()).await.unwrap().text, "Done.");
    assert_eq!(
        mock.last_body()["messages"][1]["content"],
        serde_json::from_str::<Value>(&reply.raw).unwrap()["content"]
    );
}

#[tokio::test]
async fn thinking_is_left_out_once_anything_before_it_has_changed() {
    let mock = Mock::start(rules::anthropic, [two_calls("tool_use"), said("1"), said("2"), said("3")]).await;
    let model = mock.model("anthropic", "/v1/", "");
    let next = answered(with_tools(), &ask(&model, &with_tools()).await.unwrap());
    let mut edited = [next.clone(), next.clone(), next];
    edited[0].system.push('!');
    edited[1].tools[0].description.push('!');
    edited[2].messages[0] = Message::User("Another question".into());
    for request in edited {
        ask(&model, &request).await.unwrap();
        assert!(!mock.last_body().to_string().contains("signature"));
    }
}

#[tokio::test]
async fn every_call_is_answered_in_one_message_before_any_text() {
    let mock = Mock::start(rules::anthropic, [two_calls("tool_use"), said("Done.")]).await;
    let (model, mut request) = (mock.model("anthropic", "", ""), with_tools());
    let result =
        |id: &str, content: &'static str| ToolResult { call_id: id.into(), content: content.into(), is_error: false };
    let turn = ask(&model, &request).await.unwrap().message();
    let results = Message::ToolResults(vec![result("toolu_2", ""), result("stray", "Kept.")]);
    request.messages.extend([turn, Message::User("Finish.".into()), results]);
    ask(&model, &request).await.unwrap();
    let blocks = &mock.last_body()["messages"][2]["content"];
    assert_eq!([&blocks[0]["is_error"], &blocks[1]["is_error"]], [true, false]);
    assert_eq!(blocks[2]["text"], "Finish.\n\nKept.");
}

#[tokio::test]
async fn a_reply_that_did_not_end_well_offers_no_call_and_can_be_continued() {
    let other = |reason: &str| Stop::Other(reason.into());
    for (reason, stop) in [
        ("max_tokens", Stop::Length),
        ("refusal", Stop::Refusal),
        ("model_context_window_exceeded", Stop::ContextFull),
        ("schema_enforcement_failed", other("schema_enforcement_failed")),
        ("invented_next_year", other("invented_next_year")),
    ] {
        let mock = Mock::start(rules::anthropic, [two_calls(reason), message(reason, json!([])), said("Done.")]).await;
        let (model, mut request) = (mock.model("anthropic", "", ""), with_tools());
        for _ in 0..2 {
            let reply = ask(&model, &request).await.unwrap();
            assert_eq!((&reply.stop, reply.calls.len()), (&stop, 0));
            request = answered(request, &reply);
        }
        assert_eq!(ask(&model, &request).await.unwrap().stop, Stop::End);
    }
}

#[tokio::test]
async fn a_prefill_is_never_sent() {
    let mock = Mock::start(rules::anthropic, [said("Well")]).await;
    let (model, mut request) = (mock.model("anthropic", "", ""), question());
    request.messages.push(ask(&model, &request).await.unwrap().message());
    assert_eq!((ask(&model, &request).await.unwrap_err().kind, mock.requests().len()), (ErrorKind::Misconfigured, 1));
}

#[tokio::test]
async fn a_schema_loses_its_bounds_or_else_moves_into_the_prompt() {
    let mock =
        Mock::start(rules::anthropic, [said(r#"{"device": "r1"}"#), said("```json\n{\"arguments\": {}}\n```")]).await;
    let model = mock.model("anthropic", "", "reasoning_effort = 'low'");
    assert_eq!(ask(&model, &with_schema()).await.unwrap().json(), Ok(json!({"device": "r1"})));
    assert_eq!(
        mock.last_body()["output_config"]["format"]["schema"]["properties"]["count"],
        json!({"type": "integer"})
    );
    assert_eq!(ask(&model, &with_open_schema()).await.unwrap().json(), Ok(json!({"arguments": {}})));
    assert_eq!(mock.last_body()["output_config"], json!({"effort": "low"}));
    assert!(mock.last_body()["system"][0]["text"].as_str().unwrap().contains(r#""arguments":{"type":"object"}"#));
}

#[tokio::test]
async fn a_schema_with_too_many_optional_fields_moves_into_the_prompt() {
    let mock = Mock::start(rules::anthropic, vec![said("{}"); 2]).await;
    for (fields, is_enforced) in [(24, true), (25, false)] {
        let properties: serde_json::Map<_, _> =
            (0..fields).map(|n| (format!("f{n}"), json!({"type": "string"}))).collect();
        let schema = json!({"type": "object", "properties": properties, "additionalProperties": false});
        let request = linesman_model::ChatRequest { schema: Some(schema), ..question() };
        ask(&mock.model("anthropic", "", ""), &request).await.unwrap();
        assert_eq!(mock.last_body()["output_config"]["format"].is_object(), is_enforced);
    }
}

#[tokio::test]
async fn cached_tokens_are_counted_and_priced_and_the_last_two_turns_are_marked() {
    let mock = Mock::start(rules::anthropic, vec![said("More."); 4]).await;
    let model = mock.model("anthropic", "", "prices = { input = 10, output = 50, cache_read = 1, cache_write = 12.5 }");
    let mut request = question();
    for _ in 0..4 {
        let reply = ask(&model, &request).await.unwrap();
        assert_eq!(
            reply.usage,
            Usage { input: 2500, output: 50, cache_read: 2000, cache_write: 400, estimated: false }
        );
        assert_eq!(reply.cost, Some(0.0105));
        request = answered(request, &reply);
    }
    let body = mock.last_body();
    let marked = body["messages"].as_array().unwrap().iter().map(|it| it["content"][0].get("cache_control").is_some());
    assert_eq!(marked.collect::<Vec<_>>(), [false, false, false, false, true, false, true]);
    assert_eq!(body["system"][0]["cache_control"]["type"], "ephemeral");
}

#[tokio::test]
async fn what_passes_is_retried_and_a_paused_turn_is_sent_again() {
    let again = [408, 409, 429, 500, 529].map(|status| Answer::error(status, "e", "later").header("retry-after", "0"));
    let told = Answer::error(400, "e", "later").header("x-should-retry", "true").header("retry-after", "0");
    let script = [message("pause_turn", json!([]))].into_iter().chain(again).chain([told, said("Done.")]);
    let mock = Mock::start(rules::anthropic, script).await;
    assert_eq!(ask(&mock.model("anthropic", "", "retries = 7"), &question()).await.unwrap().attempts, 8);
}

#[tokio::test]
async fn what_lasts_is_not_retried() {
    let too_long = "prompt is too long: 210000 tokens > 200000 maximum";
    for (answer, kind) in [
        (Answer::error(429, "enforced_spend_limit_reached", "cap"), ErrorKind::QuotaExhausted),
        (
            Answer::error(400, "invalid_request_error", "You have reached your specified API usage limits."),
            ErrorKind::QuotaExhausted,
        ),
        (Answer::error(402, "billing_error", "pay"), ErrorKind::QuotaExhausted),
        (Answer::error(500, "api_error", "no").header("x-should-retry", "false"), ErrorKind::Unavailable),
        (Answer::error(400, "invalid_request_error", too_long), ErrorKind::ContextOverflow { limit: Some(200_000) }),
    ] {
        let mock = Mock::start(rules::anthropic, [answer]).await;
        let error = ask(&mock.model("anthropic", "", ""), &question()).await.unwrap_err();
        assert_eq!((error.kind, mock.requests().len()), (kind, 1));
    }
}
