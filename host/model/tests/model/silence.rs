//! A server that sends nothing. The times themselves are tested beside the vigil.

use std::time::Duration;

use linesman_model::{ErrorKind, Priority, Progress};
use serde_json::json;
use tokio::sync::Notify;

use crate::mock::{Answer, Ending, Mock, ask, rules};
use crate::question;
use crate::streams::{chunk, words};

#[tokio::test]
async fn a_local_server_is_asked_whether_it_is_there_while_it_reads() {
    let asked = async |provider, answer: Answer, route: &str| {
        let mock = Mock::start(rules::anything, [answer]).await.page("/api/show", json!({}));
        mock.permits.forget_permits(usize::MAX);
        // Ollama is first asked about its model.
        mock.permits.add_permits(usize::from(provider == "ollama"));
        let watch = |progress| {
            if progress == Progress::Reading {
                mock.permits.add_permits(1);
            }
        };
        let model = mock.model(provider, "/v1", "");
        let reply = model.chat_watched(&question(), Priority::Person, Duration::MAX, &watch).await.unwrap();
        assert_eq!((reply.text.as_str(), mock.probes()[0].as_str()), ("Yes.", route));
    };
    tokio::join!(
        asked("llama.cpp", words(&["Yes."]), "/health"),
        asked("ollama", crate::ollama::reply(json!({"content": "Yes."})), "/api/version"),
    );
}

#[tokio::test]
async fn a_local_server_that_answers_nothing_is_dead_and_a_hosted_one_is_never_asked() {
    for (provider, more, verdict) in [
        ("llama.cpp", "", "is dead"),
        ("llama.cpp", "remote = true", "sent nothing for 300s"),
        ("openai-chat", "remote = false", "sent nothing for 300s"),
    ] {
        let stuck = Answer::ok(chunk(json!({"content": "The cause"}))).ending(Ending::Never);
        let mock = Mock::start(rules::anything, [stuck]).await;
        mock.freeze_probes();
        let (model, request, wrote) = (mock.model(provider, "", more), question(), Notify::new());
        let watch = |progress| {
            if progress != Progress::Reading {
                wrote.notify_one();
            }
        };
        let skip_the_wait = async {
            wrote.notified().await;
            tokio::time::pause();
        };
        let (reply, ()) =
            tokio::join!(model.chat_watched(&request, Priority::Person, Duration::MAX, &watch), skip_the_wait);
        tokio::time::resume();
        let error = reply.unwrap_err();
        assert!(error.kind == ErrorKind::Unavailable && error.message.contains(verdict), "{error}");
        assert!(mock.requests().len() == 1 && (verdict == "is dead" || mock.probes().is_empty()));
    }
}

#[tokio::test]
async fn the_timeout_and_the_callers_time_each_end_a_silence() {
    let mock = Mock::start(rules::anything, []).await;
    mock.permits.forget_permits(usize::MAX);
    let error = ask(&mock.model("vllm", "", "timeout = '100ms'"), &question()).await.unwrap_err();
    assert!(error.kind == ErrorKind::Unavailable && error.message.contains("raise `timeout`"), "{error}");
    let (model, time) = (mock.model("anthropic", "", "timeout = '30m'"), Duration::from_millis(100));
    let error = model.chat_within(&question(), Priority::Person, time).await.unwrap_err();
    assert!(error.message.contains("the time that was left"), "{error}");
}
