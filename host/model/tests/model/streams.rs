//! Streams as each service's documents show them.

use std::sync::Mutex;
use std::time::Duration;

use linesman_model::{ChatRequest, ErrorKind, Priority, Progress, Stop, Usage, calls_in};
use serde_json::{Value, json};

use crate::completions::{SMALL, said};
use crate::mock::{Answer, Ending, KEY, Mock, ask, rules};
use crate::{answered, question, with_tools};

pub fn chunk(delta: Value) -> String {
    chunk_ending(delta, None)
}

fn chunk_ending(delta: Value, reason: Option<&str>) -> String {
    let choice = json!({"index": 0, "delta": delta, "finish_reason": reason});
    format!("data: {}\n\n", json!({"id": "c", "object": "chat.completion.chunk", "choices": [choice], "usage": null}))
}

fn completion(deltas: impl IntoIterator<Item = Value>, reason: &str) -> Vec<String> {
    let usage = json!({"choices": [], "usage": {"prompt_tokens": 20, "completion_tokens": 5}});
    let opening = [": processing\n\n".into(), chunk(json!({"role": "assistant", "content": ""}))];
    let ending = format!("{}data: {usage}\n\ndata: [DONE]\n\n", chunk_ending(json!({}), Some(reason)));
    opening.into_iter().chain(deltas.into_iter().map(chunk)).chain([ending]).collect()
}

pub fn words(words: &[&str]) -> Answer {
    Answer::ok(completion(words.iter().map(|word| json!({"content": word})), "stop").concat())
}

fn named(event: Value) -> String {
    format!("event: {}\r\ndata: {event}\r\n\r\n", event["type"].as_str().unwrap())
}

const ARGUMENTS: &str = r#"{"device":"r1"}"#;

fn completions_call() -> Vec<String> {
    let detail = |field: &str, text| json!([{"type": "reasoning.text", "index": 0, field: text}]);
    let more = |text| json!({"tool_calls": [{"index": 0, "id": null, "function": {"arguments": text}}]});
    let function = json!({"name": "run", "arguments": ""});
    let deltas = [
        json!({"reasoning": "Hm", "reasoning_details": detail("text", "Hm")}),
        json!({"reasoning": "m.", "reasoning_details": detail("text", "m.")}),
        json!({"reasoning": null, "reasoning_details": detail("signature", "c2ln")}),
        json!({"content": "Voilà"}),
        json!({"content": "."}),
        json!({"tool_calls": [{"index": 0, "id": "a", "type": "function", "function": function, "extra_content": {"s": 1}}]}),
        more(&ARGUMENTS[..5]),
        more(&ARGUMENTS[5..]),
    ];
    completion(deltas, "tool_calls")
}

fn anthropic_call(arguments: &str) -> Vec<String> {
    let block = |index: u8, start: Value, deltas: &[(&str, &str, &str)]| {
        let deltas = deltas.iter().map(|&(kind, field, text)| {
            named(json!({"type": "content_block_delta", "index": index, "delta": {"type": kind, field: text}}))
        });
        named(json!({"type": "content_block_start", "index": index, "content_block": start}))
            + &deltas.collect::<String>()
            + &named(json!({"type": "content_block_stop", "index": index}))
    };
    let usage = json!({"input_tokens": 15, "cache_read_input_tokens": 5, "output_tokens": 1});
    let message = json!({"type": "message", "role": "assistant", "content": [], "stop_reason": null, "usage": usage});
    let thinking = [("thinking_delta", "thinking", "Hmm."), ("signature_delta", "signature", "c2ln")];
    let text = ["Voilà", "."].map(|text| ("text_delta", "text", text));
    let input = ["", &arguments[..5], &arguments[5..]].map(|text| ("input_json_delta", "partial_json", text));
    vec![
        named(json!({"type": "message_start", "message": message})),
        named(json!({"type": "ping"})),
        block(0, json!({"type": "thinking", "thinking": "", "signature": ""}), &thinking),
        block(1, json!({"type": "text", "text": ""}), &text),
        block(2, json!({"type": "tool_use", "id": "a", "name": "run", "input": {}}), &input),
        named(json!({"type": "invented_next_year"})),
        named(json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 5}})),
        named(json!({"type": "message_stop"})),
    ]
}

fn responses_call() -> Vec<String> {
    let output = [
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2ln"}),
        json!({"type": "message", "id": "m_1", "role": "assistant", "content": [{"type": "output_text", "text": "Voilà."}]}),
        json!({"type": "function_call", "id": "fc_1", "call_id": "a", "name": "run", "arguments": ARGUMENTS}),
    ];
    let done = |at: usize| json!({"type": "response.output_item.done", "output_index": at, "item": output[at]});
    let usage = json!({"input_tokens": 20, "output_tokens": 5});
    let events = [
        json!({"type": "response.created", "response": {"status": "in_progress", "error": null, "output": []}}),
        done(0),
        json!({"type": "response.output_text.delta", "output_index": 1, "delta": "Voilà."}),
        done(1),
        json!({"type": "response.function_call_arguments.delta", "output_index": 2, "delta": ARGUMENTS}),
        done(2),
        json!({"type": "response.completed", "response": {"status": "completed", "error": null, "output": output, "usage": usage}}),
    ];
    events.map(named).into()
}

fn ollama_call() -> Vec<String> {
    let call = json!({"id": "a", "function": {"index": 0, "name": "run", "arguments": {"device": "r1"}}});
    let messages = [
        json!({"content": "", "thinking": "Hm"}),
        json!({"content": "", "thinking": "m."}),
        json!({"content": "Voilà"}),
        json!({"content": "."}),
        json!({"content": "", "tool_calls": [call]}),
    ];
    let last = json!({"message": {"content": ""}, "done": true, "done_reason": "stop", "prompt_eval_count": 20, "eval_count": 5});
    let lines = messages.into_iter().map(|message| json!({"message": message, "done": false})).chain([last]);
    lines.map(|line| format!("{line}\n")).collect()
}

fn each_wire() -> [(&'static str, Vec<String>); 4] {
    [
        ("vllm", completions_call()),
        ("anthropic", anthropic_call(ARGUMENTS)),
        ("openai", responses_call()),
        ("ollama", ollama_call()),
    ]
}

async fn serving(script: impl IntoIterator<Item = Answer>) -> Mock {
    Mock::start(rules::anything, script).await.page("/api/show", json!({}))
}

#[tokio::test]
async fn each_stream_gives_its_text_call_counts_and_progress() {
    for (provider, events) in each_wire() {
        let stream = events.concat();
        let mock = serving([Answer::ok(&stream)]).await;
        let seen = Mutex::new(Vec::new());
        let watch = |progress| seen.lock().unwrap().push(progress);
        let model = mock.model(provider, "", "");
        let reply = model.chat_watched(&with_tools(), Priority::Person, Duration::MAX, &watch).await.unwrap();
        assert_eq!(mock.last_body()["stream"], true);
        assert_eq!((reply.text.as_str(), &reply.stop, reply.calls.len()), ("Voilà.", &Stop::ToolCalls, 1));
        assert_eq!([&reply.calls[0].id, &reply.calls[0].name, &reply.calls[0].arguments], ["a", "run", ARGUMENTS]);
        assert!(matches!(reply.usage, Usage { input: 20, output: 5, estimated: false, .. }), "{reply:?}");
        assert!(serde_json::from_str::<Value>(&reply.raw).is_ok() && !reply.raw.contains("delta"), "{}", reply.raw);
        let tokens = seen.into_inner().unwrap().into_iter().map(|progress| match progress {
            Progress::Reading => 0,
            Progress::Writing { tokens } => tokens,
        });
        let tokens: Vec<usize> = tokens.collect();
        assert!(tokens[0] == 0 && tokens.is_sorted() && tokens[tokens.len() - 2] > 0, "{provider}: {tokens:?}");
        // This reads a few bytes at a time, so lines and letters are split. The last line end is optional.
        assert_eq!(calls_in(stream.trim_end()), reply.calls, "{provider}");
    }
}

#[tokio::test]
async fn streamed_reasoning_goes_back_whole() {
    let expected = [
        (
            "/messages/2/reasoning_details",
            json!([{"type": "reasoning.text", "index": 0, "text": "Hmm.", "signature": "c2ln"}]),
        ),
        ("/messages/1/content/0", json!({"type": "thinking", "thinking": "Hmm.", "signature": "c2ln"})),
        ("/input/2/encrypted_content", json!("c2ln")),
        ("/messages/2/thinking", json!("Hmm.")),
    ];
    for ((provider, events), (place, reasoning)) in each_wire().into_iter().zip(expected) {
        let mock = serving(vec![Answer::ok(events.concat()); 2]).await;
        let model = mock.model(provider, "", "");
        ask(&model, &answered(with_tools(), &ask(&model, &with_tools()).await.unwrap())).await.unwrap();
        let body = mock.last_body();
        assert_eq!(body.pointer(place), Some(&reasoning), "{provider}");
        if provider == "vllm" {
            let past = &body["messages"][2];
            assert_eq!(
                (&past["reasoning"], &past["tool_calls"][0]["extra_content"]),
                (&json!("Hmm."), &json!({"s": 1}))
            );
        }
    }
}

#[tokio::test]
async fn a_stream_that_breaks_off_offers_no_call_and_is_asked_for_again() {
    for (provider, events) in each_wire() {
        let cut = events[..events.len() - 1].concat();
        let script = [Answer::ok(&cut), Answer::ok(&cut).ending(Ending::Broken), Answer::ok(events.concat())];
        let mock = serving([Answer::ok(&cut)].into_iter().chain(script)).await;
        let error = ask(&mock.model(provider, "", "retries = 0"), &with_tools()).await.unwrap_err();
        assert!(error.kind == ErrorKind::Unavailable && error.message.contains("broke off"), "{error}");
        assert_eq!(ask(&mock.model(provider, "", ""), &with_tools()).await.unwrap().attempts, 3);
        for end in (0..cut.len()).filter(|&end| cut.is_char_boundary(end)).step_by(13) {
            assert_eq!(calls_in(&cut[..end]), [], "{provider}");
        }
    }
    let unfinished = completions_call().into_iter().filter(|event| !event.contains("[DONE]")).collect::<String>();
    assert_eq!(calls_in(&format!("{unfinished}data: [DONE]\n\n")), []);
}

#[tokio::test]
async fn an_error_in_a_stream_is_told_apart_like_any_other() {
    let [vllm, anthropic, openai, ollama] = each_wire();
    let failed = json!({"status": "failed", "error": {"code": "insufficient_quota", "message": "Oh no"}, "output": []});
    let overflow = ErrorKind::ContextOverflow { limit: None };
    for ((provider, events), last, kind) in [
        (
            &vllm,
            format!("data: {}\n\n", json!({"error": {"code": 402, "message": "Oh no"}})),
            ErrorKind::QuotaExhausted,
        ),
        (
            &anthropic,
            named(json!({"type": "error", "error": {"type": "overloaded_error", "message": "Oh no"}})),
            ErrorKind::Unavailable,
        ),
        (&openai, named(json!({"type": "error", "code": "context_length_exceeded", "message": "Oh no"})), overflow),
        (&openai, named(json!({"type": "response.failed", "response": failed})), ErrorKind::QuotaExhausted),
        (&ollama, json!({"error": "Oh no"}).to_string(), ErrorKind::Unavailable),
    ] {
        let mock = serving([Answer::ok(events[..events.len() - 1].concat() + &last)]).await;
        let error = ask(&mock.model(provider, "", "retries = 0"), &with_tools()).await.unwrap_err();
        assert!(error.kind == kind && error.message.contains("(Oh no)"), "{error:?}");
    }
}

#[tokio::test]
async fn a_reply_ends_at_its_last_event_though_the_connection_stays_open() {
    for (provider, events) in each_wire() {
        let mock = serving([Answer::ok(events.concat()).ending(Ending::Never)]).await;
        assert_eq!(ask(&mock.model(provider, "", ""), &with_tools()).await.unwrap().calls.len(), 1);
    }
}

#[test]
fn calls_are_kept_apart_however_a_server_numbers_them() {
    let piece = |index: Option<u8>, id: &str, name: &str, arguments: &str| json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]});
    let (first, second) = (Some(0), Some(1));
    for pieces in [
        [piece(first, "a", "f", "[1"), piece(second, "b", "g", "[2]"), piece(first, "", "", "]")],
        [piece(first, "a", "f", "[1"), piece(first, "a", "f", "]"), piece(first, "b", "g", "[2]")],
        [piece(None, "", "f", "[1"), piece(None, "", "", "]"), piece(None, "", "g", "[2]")],
    ] {
        let calls = calls_in(&completion(pieces, "tool_calls").concat());
        assert_eq!(calls.iter().map(|it| format!("{}{}", it.name, it.arguments)).collect::<Vec<_>>(), ["f[1]", "g[2]"]);
    }
}

#[tokio::test]
async fn broken_input_is_shown_to_the_caller_and_does_not_poison_the_history() {
    let mock = Mock::start(rules::anthropic, vec![Answer::ok(anthropic_call(r#"{"device": "#).concat()); 2]).await;
    let model = mock.model("anthropic", "", "");
    let reply = ask(&model, &with_tools()).await.unwrap();
    assert!(reply.calls[0].parsed_arguments().is_err());
    assert_eq!(ask(&model, &answered(with_tools(), &reply)).await.unwrap().attempts, 1);
}

#[tokio::test]
async fn the_size_limit_is_on_what_is_kept_and_not_on_its_framing() {
    let long = words(&["word "; 1000]);
    assert!(long.body.len() > 100_000);
    let unread = |n| chunk(json!({"reasoning_details": [{"type": "reasoning.encrypted", "data": format!("{n:099}")}]}));
    let unkept = named(json!({"type": "response.output_text.delta", "delta": "x".repeat(100)}));
    let endless = [
        ("vllm", chunk(json!({"content": "word "})).repeat(3000)),
        ("vllm", (0..200).map(unread).collect()),
        ("vllm", format!(":\ndata: {}", "x".repeat(20_000))),
        ("openai", unkept.repeat(200)),
        ("ollama", ollama_call()[0].clone() + &"x".repeat(20_000)),
    ];
    let limit = "max_reply_size = '10 kB'";
    assert_eq!(ask(&serving([long]).await.model("vllm", "", limit), &question()).await.unwrap().text.len(), 5000);
    for (provider, start) in endless {
        let mock = serving([Answer::ok(start).ending(Ending::Never)]).await;
        let error = ask(&mock.model(provider, "", limit), &question()).await.unwrap_err();
        assert!(error.message.contains("over max_reply_size"), "{error}");
    }
}

#[tokio::test]
async fn a_key_that_is_split_between_events_is_scrubbed() {
    let (start, end) = KEY.split_at(6);
    let cut = Answer::ok([start, end].map(|text| chunk(json!({"content": text}))).concat());
    let mock = serving([words(&[start, end]), cut]).await;
    let model = mock.model("vllm", "", "retries = 0");
    assert_eq!(ask(&model, &question()).await.unwrap().text, "[api key]");
    assert!(ask(&model, &question()).await.unwrap_err().raw.unwrap().contains("[api key]"));
}

#[tokio::test]
async fn what_a_service_refuses_is_left_out_from_then_on() {
    let refusal = |status, message| Answer::error(status, "invalid_request_error", message);
    let listed = json!({"detail": [{"loc": ["body", "stream_options"], "msg": "Extra inputs are not permitted"}]});
    let (unstreamed, no_options) = (json!([false, null, 0]), json!([true, null, 0]));
    let request = ChatRequest { temperature_zero: true, ..question() };
    for (refusal, expected) in [
        (refusal(400, "Your organization must be verified to stream this model."), &unstreamed),
        (refusal(500, "Cannot use tools with stream"), &unstreamed),
        (refusal(400, "Unrecognized request argument supplied: stream_options"), &no_options),
        (Answer::new(422, listed), &no_options),
        (
            refusal(400, "Unsupported value: 'temperature' does not support 0"),
            &json!([true, {"include_usage": true}, null]),
        ),
    ] {
        let mock = Mock::start(rules::self_hosted, [refusal, said("Yes."), said("Yes.")]).await;
        let model = mock.model("vllm", "", &format!("{SMALL}retries = 0"));
        assert_eq!(ask(&model, &request).await.unwrap().attempts, 2);
        assert_eq!(ask(&model, &request).await.unwrap().attempts, 1);
        let body = mock.last_body();
        assert_eq!(&json!([body["stream"], body["stream_options"], body["temperature"]]), expected);
    }
    let mock = serving([refusal(400, "The upstream does not support this model")]).await;
    ask(&mock.model("vllm", "/stream", ""), &question()).await.unwrap_err();
    assert_eq!(mock.requests().len(), 1);
}

#[tokio::test]
async fn temperature_zero_goes_only_to_self_hosted_servers_and_only_when_asked() {
    for (provider, events) in each_wire().into_iter().chain([("openai-chat", completions_call())]) {
        let mock = serving(vec![Answer::ok(events.concat()); 2]).await;
        for temperature_zero in [false, true] {
            ask(&mock.model(provider, "", ""), &ChatRequest { temperature_zero, ..question() }).await.unwrap();
            let body = mock.last_body();
            let sent = if provider == "ollama" { &body["options"] } else { &body }.get("temperature");
            let is_wanted = temperature_zero && ["vllm", "ollama"].contains(&provider);
            assert_eq!(sent, is_wanted.then_some(&json!(0)), "{provider}");
        }
    }
    assert_eq!(json!(question()).get("temperature_zero"), None);
}
