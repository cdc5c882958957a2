use linesman_model::CheckStatus::{self, Failed, Passed, Skipped, Warning};
use linesman_model::Model;
use serde_json::json;

use crate::completions::{SMALL, calls, counted, said};
use crate::mock::{Answer, Mock, rules};
use crate::ollama;

const STATE: &str = r#"{"link_state": "link-down"}"#;

async fn checked(model: &Model, fill: bool) -> (Vec<CheckStatus>, Vec<String>) {
    let mut results = Vec::new();
    model.check(fill, |result| results.push((result.status, result.detail))).await;
    results.into_iter().unzip()
}

#[tokio::test]
async fn a_capable_model_passes() {
    let call = calls("tool_calls", &[("a", "read_interface", r#"{"device": "r1", "interface": "eth1"}"#)]);
    let mock = Mock::start(rules::self_hosted, [said("ready"), call, said("Down."), said(STATE)]).await;
    let mock = mock
        .page("/v1/models", json!({"data": [{"id": "other", "max_model_len": 1}, {"id": "m", "max_model_len": 4096}]}));
    assert_eq!(checked(&mock.model("vllm", "/v1", SMALL), false).await.0, [Passed; 4]);
}

#[tokio::test]
async fn each_failure_says_what_to_change() {
    let leaked = said(r#"<tool_call>{"name": "read_interface"}</tool_call>"#);
    let mock = Mock::start(rules::self_hosted, [said("ready"), leaked, said("It is down.")]).await;
    let mock = mock.page("/props", json!({"default_generation_settings": {"n_ctx": 2048}}));
    let (statuses, details) = checked(&mock.model("llama.cpp", "/v1", SMALL), false).await;
    assert_eq!(statuses, [Passed, Failed, Failed, Warning]);
    for (detail, remedy) in details[1..].iter().zip(["context_tokens = 2048", "tool-call parser", "does not enforce"]) {
        assert!(detail.contains(remedy), "{detail}");
    }
    let (statuses, details) = checked(&mock.model("llama.cpp", "/wrong", SMALL), false).await;
    assert!(statuses == [Failed, Skipped, Skipped, Skipped] && details[0].contains("`url`"), "{details:?}");
}

#[tokio::test]
async fn filling_the_context_shows_a_server_that_cuts_in_silence() {
    let count = |tokens| counted("stop", json!({"content": "ready"}), tokens);
    for (full_count, status) in [(3400, Passed), (2048, Failed)] {
        let mock =
            Mock::start(rules::anything, [count(20), count(50), count(370), count(full_count), said(STATE)]).await;
        let (statuses, details) =
            checked(&mock.model("vllm", "", &format!("{SMALL}tool_calls = 'schema'")), true).await;
        assert_eq!(statuses, [Passed, status, Skipped, Passed], "{details:?}");
    }
}

#[tokio::test]
async fn ollama_must_have_loaded_the_context_and_must_refuse_to_cut() {
    let reply = || ollama::reply(json!({"content": STATE}));
    let cases: [(crate::mock::Rules, u32, _); 3] =
        [(rules::ollama, 4096, Passed), (rules::ollama, 2048, Failed), (rules::anything, 4096, Failed)];
    for (rules, loaded, status) in cases {
        let mock = Mock::start(rules, Vec::<Answer>::from_iter([reply(), reply(), reply()]))
            .await
            .page("/api/show", json!({}));
        let mock = mock.page("/api/ps", json!({"models": [{"name": "m:latest", "context_length": loaded}]}));
        let (statuses, details) =
            checked(&mock.model("ollama", "", &format!("{SMALL}tool_calls = 'schema'")), false).await;
        assert_eq!(statuses, [Passed, status, Skipped, Passed], "{details:?}");
    }
}
