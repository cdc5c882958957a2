use linesman_core::Redacted;
use linesman_model::{ChatRequest, ErrorKind, Message, Priority, Role};

use crate::completions::said;
use crate::mock::{Answer, Mock, rules};
use crate::question;

#[tokio::test]
async fn a_role_falls_back_and_configuration_skips_a_remote_model() {
    let hosted = Mock::start(rules::openai_chat, [Answer::error(500, "e", "down"), said("Hosted.")]).await;
    let local = Mock::start(rules::anything, vec![said("Local."); 2]).await;
    let local = local.page("/v1/models", serde_json::json!({"data": [{"id": "m", "owned_by": "vllm"}]}));
    let (first, second) = (hosted.keys("openai-chat", ""), local.keys("vllm", ""));
    let toml = format!(
        "[model]\n{first}retries = 0\n[models.local]\n{second}[model_policy]\nplanner = ['default', 'local']\n"
    );
    let secret = ChatRequest { holds_configuration: true, ..question() };
    for (request, kind) in [(&question(), ErrorKind::Unavailable), (&secret, ErrorKind::Forbidden)] {
        let (reply, errors) = hosted.models(&toml).chat(Role::Worker, request, Priority::Person).await;
        assert_eq!((reply.unwrap().model.as_str(), errors[0].kind, hosted.requests().len()), ("local", kind, 1));
    }
    let allowed = hosted.models(&format!("{toml}send_config_to_remote = true"));
    assert_eq!(allowed.chat(Role::Planner, &secret, Priority::Person).await.0.unwrap().text, "Hosted.");
}

#[tokio::test]
async fn models_on_one_local_server_share_one_place_and_a_person_goes_first() {
    let mock = Mock::start(rules::anything, vec![said("Yes."); 4]).await;
    mock.permits.forget_permits(usize::MAX);
    let models = mock.models(&format!("[model]\n{0}[models.small]\n{0}", mock.keys("vllm", "")));
    let call = async |model: usize, text: &str, priority| {
        let request =
            ChatRequest { messages: vec![Message::User(Redacted::composed(text.into()))], ..ChatRequest::default() };
        models.all()[model].chat(&request, priority).await.unwrap()
    };
    let mut running = Box::pin(call(0, "cancelled", Priority::Alert));
    tokio::select! {
        _ = &mut running => unreachable!("its answer is held back"),
        () = mock.until_requests(1) => {}
    }
    let mut waiting = Box::pin(futures::future::join3(
        call(1, "background", Priority::Background),
        call(0, "alert", Priority::Alert),
        call(1, "person", Priority::Person),
    ));
    assert!(futures::poll!(&mut waiting).is_pending());
    drop(running);
    mock.permits.add_permits(4);
    waiting.await;
    let order: Vec<_> = mock.requests().iter().map(|request| request.body["messages"][0]["content"].clone()).collect();
    assert_eq!(order, ["cancelled", "person", "alert", "background"]);
}

#[tokio::test]
async fn parallel_lets_that_many_calls_run_together() {
    let mock = Mock::start(rules::anything, vec![said("Yes."); 3]).await;
    mock.permits.forget_permits(usize::MAX);
    let (model, request) = (mock.model("vllm", "", "parallel = 3"), question());
    let calls = futures::future::try_join_all([(); 3].map(|()| model.chat(&request, Priority::Alert)));
    let release = async {
        mock.until_requests(3).await;
        mock.permits.add_permits(3);
    };
    assert_eq!(tokio::join!(calls, release).0.unwrap().len(), 3);
}
