use linesman_core::Redacted;
use linesman_model::{ErrorKind, Message};
use serde_json::{Value, json};

use crate::mock::{Answer, Mock, ask, rules};
use crate::{answered, question, with_schema, with_tools};

pub fn reply(message: Value) -> Answer {
    Answer::ok(
        json!({"message": message, "done": true, "done_reason": "stop", "prompt_eval_count": 30, "eval_count": 4}),
    )
}

async fn local(script: impl IntoIterator<Item = Answer>) -> Mock {
    Mock::start(rules::ollama, script).await.page("/api/show", json!({"capabilities": ["completion"]}))
}

#[tokio::test]
async fn calls_have_object_arguments_and_may_have_no_id() {
    let call = json!({"function": {"name": "run", "arguments": {"device": "r1"}}});
    let calls = reply(json!({"content": "", "thinking": "Hmm.", "tool_calls": [call, call]}));
    let mock = local([calls, reply(json!({"content": "Done."}))]).await;
    let model = mock.model("ollama", "/v1", "context_tokens = 16384");
    let first = ask(&model, &with_tools()).await.unwrap();
    assert!(first.calls[0].id != first.calls[1].id && first.calls[1].arguments == r#"{"device":"r1"}"#, "{first:?}");
    assert_eq!(ask(&model, &answered(with_tools(), &first)).await.unwrap().usage.total(), 34);
    let body = mock.last_body();
    assert_eq!(body["options"], json!({"num_ctx": 16384, "num_predict": 2048}));
    assert_eq!(body["messages"][2]["thinking"], "Hmm.");
}

#[tokio::test]
async fn a_schema_is_the_format_and_is_also_shown() {
    let mock = local([reply(json!({"content": "{}"}))]).await;
    ask(&mock.model("ollama", "", "reasoning_effort = 'none'"), &with_schema()).await.unwrap();
    let body = mock.last_body();
    assert_eq!(
        (&body["format"]["properties"]["kind"]["oneOf"][0], &body["think"]),
        (&json!({"const": "a"}), &json!(false))
    );
    assert!(body["messages"][0]["content"].as_str().unwrap().contains("JSON Schema"));
}

#[tokio::test]
async fn overflow_missing_tools_and_an_error_under_200_are_errors() {
    let partial = json!({"message": {"content": "The cause is"}, "done": false});
    let stream = Answer::ok(format!("{partial}\n{}\n", json!({"error": "the runner has stopped"})));
    let no_tools = Answer::new(400, json!({"error": "m does not support tools"}));
    let mock = local([no_tools, stream, Answer::ok(partial)]).await;
    let model = mock.model("ollama", "", "context_tokens = 2048\nretries = 0");
    let mut long = question();
    long.messages.push(Message::User(Redacted::composed("the ".repeat(3000))));
    assert_eq!(ask(&model, &long).await.unwrap_err().kind, ErrorKind::ContextOverflow { limit: None });
    assert_eq!(ask(&model, &with_tools()).await.unwrap_err().kind, ErrorKind::ToolsUnsupported);
    assert!(ask(&model, &question()).await.unwrap_err().message.contains("the runner has stopped"));
    assert_eq!(ask(&model, &question()).await.unwrap_err().kind, ErrorKind::Unavailable);
}

#[tokio::test]
async fn a_full_queue_is_retried() {
    let mock = local([Answer::new(503, json!({"error": "server busy"})), reply(json!({"content": "Yes."}))]).await;
    assert_eq!(ask(&mock.model("ollama", "", ""), &question()).await.unwrap().attempts, 2);
}

#[tokio::test]
async fn a_cloud_model_behind_the_local_port_gets_no_prompt_until_it_is_declared_remote() {
    let mock = local([reply(json!({"content": "Yes."}))])
        .await
        .page("/api/show", json!({"remote_host": "https://cloud.example"}));
    let error = ask(&mock.model("ollama", "", ""), &question()).await.unwrap_err();
    assert!(error.message.contains("remote = true") && mock.requests().is_empty(), "{error}");
    let declared = mock.model("ollama", "", "remote = true");
    assert!(ask(&declared, &question()).await.is_ok() && !declared.may_see_configuration().await);
    let named =
        mock.models(&format!("[model]\n{}remote = false", mock.keys("ollama", "").replace("'m'", "'m:120b-cloud'")));
    assert!(!named.all()[0].may_see_configuration().await);
}
