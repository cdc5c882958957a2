use linesman_model::Speed;
use serde_json::json;

use crate::completions::said;
use crate::mock::{Answer, Mock, rules};

#[tokio::test]
async fn a_servers_own_timings_are_used_and_loading_is_left_out() {
    let second = 1_000_000_000_u64;
    let ollama = json!({
        "message": {"content": "It"}, "done": true, "load_duration": 60 * second,
        "prompt_eval_count": 300, "prompt_eval_duration": 15 * second, "eval_count": 40, "eval_duration": 8 * second,
    });
    let llama = json!({
        "choices": [{"delta": {"content": "It"}, "finish_reason": "length"}],
        "timings": {"prompt_n": 300, "prompt_ms": 15_000.0, "predicted_n": 40, "predicted_ms": 8000.0},
    });
    for (provider, body) in [("ollama", ollama.to_string()), ("llama.cpp", format!("data: {llama}\n\n"))] {
        let mock = Mock::start(rules::anything, [Answer::ok(body)]).await.page("/api/show", json!({}));
        let speed = mock.model(provider, "", "").measure_speed().await.unwrap();
        assert_eq!(speed, Speed { prompt_per_second: 20.0, output_per_second: 5.0 });
    }
}

#[tokio::test]
async fn a_server_that_neither_streams_nor_times_itself_gets_prompts_that_no_cache_holds() {
    let mock = Mock::start(rules::self_hosted, vec![said("It looks the address up."); 3]).await;
    let speed = mock.model("vllm", "", "").measure_speed().await.unwrap();
    assert!(speed.prompt_per_second.is_normal() && speed.output_per_second.is_normal(), "{speed:?}");
    let bodies: Vec<_> = mock.requests().into_iter().map(|request| request.body).collect();
    assert_eq!(bodies.iter().map(|body| &body["max_tokens"]).collect::<Vec<_>>(), [40, 40, 16]);
    let first_words = bodies.iter().map(|body| body["messages"][0]["content"].as_str().unwrap().split(' ').next());
    assert_eq!(first_words.collect::<std::collections::HashSet<_>>().len(), 3);
}
