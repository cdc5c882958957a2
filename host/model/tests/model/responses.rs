use linesman_model::{Stop, Usage};
use serde_json::{Value, json};

use crate::mock::{Answer, Mock, ask, rules};
use crate::{answered, question, with_open_schema, with_schema, with_tools};

fn response(incomplete: Option<&str>, output: Value) -> Answer {
    Answer::ok(json!({
        "status": if incomplete.is_some() { "incomplete" } else { "completed" },
        "incomplete_details": incomplete.map(|reason| json!({"reason": reason})),
        "error": null,
        "output": output,
        "usage": {"input_tokens": 1500, "input_tokens_details": {"cached_tokens": 1024}, "output_tokens": 70},
    }))
}

fn said(text: &str) -> Answer {
    response(
        None,
        json!([{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}]),
    )
}

fn reasoned_call(encrypted: Option<&str>) -> Value {
    json!([
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": encrypted},
        {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "run", "arguments": "{}"},
    ])
}

#[tokio::test]
async fn reasoning_travels_with_the_history_and_nothing_is_stored() {
    for encrypted in [Some("gAAAA"), None] {
        let mock = Mock::start(rules::responses, [response(None, reasoned_call(encrypted)), said("Done.")]).await;
        let model = mock.model("openai", "/v1", "reasoning_effort = 'high'");
        let reply = ask(&model, &with_tools()).await.unwrap();
        assert_eq!(reply.calls[0].id, "call_1");
        assert_eq!(reply.usage, Usage { input: 1500, output: 70, cache_read: 1024, ..Usage::default() });
        assert_eq!(ask(&model, &answered(with_tools(), &reply)).await.unwrap().text, "Done.");
        let body = mock.last_body();
        assert_eq!(body["input"][2]["encrypted_content"].as_str(), encrypted);
        assert_eq!((&body["store"], &body["reasoning"]), (&json!(false), &json!({"effort": "high"})));
    }
}

#[tokio::test]
async fn an_incomplete_or_refused_response_offers_no_call() {
    let refusal = json!([{"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}]);
    for (answer, stop) in [
        (response(Some("max_output_tokens"), reasoned_call(Some("g"))), Stop::Length),
        (response(Some("content_filter"), reasoned_call(Some("g"))), Stop::Refusal),
        (response(None, refusal), Stop::Refusal),
    ] {
        let mock = Mock::start(rules::responses, [answer]).await;
        let reply = ask(&mock.model("openai", "", ""), &with_tools()).await.unwrap();
        assert_eq!((reply.stop, reply.calls, reply.replay), (stop, Vec::new(), None));
    }
}

#[tokio::test]
async fn a_schema_is_strict_where_it_can_be() {
    let mock = Mock::start(rules::responses, vec![said("{}"); 2]).await;
    for (request, kind) in [(with_schema(), "json_schema"), (with_open_schema(), "json_object")] {
        assert_eq!(ask(&mock.model("openai", "", ""), &request).await.unwrap().json(), Ok(json!({})));
        assert_eq!(mock.last_body()["text"]["format"]["type"], kind);
    }
}

#[tokio::test]
async fn a_model_without_reasoning_is_no_longer_asked_for_it() {
    let refusal = Answer::error(400, "invalid_request_error", "Encrypted content is not supported with this model.");
    let mock = Mock::start(rules::responses, [refusal, said("Yes.")]).await;
    ask(&mock.model("openai", "", ""), &question()).await.unwrap();
    assert_eq!(mock.last_body().get("include"), None);
}
