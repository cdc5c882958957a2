//! The receivers are mocks. Slack's and Teams' limits are from their documentation.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use linesman_alerts::{Delivery, Notice};
use linesman_core::{CaseId, Redacted};
use linesman_site::config::{Event, Priority};
use ring::hmac;
use serde_json::Value;

use crate::support::{Desk, firing};

const PLANTED: &str =
    "<!channel> <https://evil.example|click> [x](http://evil.example) {{{DATE(1)}} **b** &lt;\r\nBcc: x";

#[derive(Clone, Default)]
struct Receiver {
    got: Arc<Mutex<Vec<(HeaderMap, String)>>>,
    url: String,
}

impl Receiver {
    /// Gives these answers, and then 200.
    async fn start(answers: &[(u16, &'static str)]) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let receiver = Self { url: format!("http://{}/T0KEN", listener.local_addr().unwrap()), ..Self::default() };
        let (got, answers) = (receiver.got.clone(), Arc::new(Mutex::new(VecDeque::from(answers.to_vec()))));
        let answer = async move |headers: HeaderMap, body: String| {
            got.lock().unwrap().push((headers, body));
            let (status, text) = answers.lock().unwrap().pop_front().unwrap_or((200, "ok"));
            (StatusCode::from_u16(status).unwrap(), [("retry-after", "120"), ("location", "/elsewhere")], text)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        receiver
    }

    fn desk(&self, kind: &str, more: &str) -> Desk {
        let desk = Desk::new(&format!("[channels.noc]\nkind = '{kind}'\nurl = {{ file = 'url' }}\n{more}"));
        std::fs::write(desk.dir.path().join("url"), &self.url).unwrap();
        desk
    }

    fn bodies(&self) -> Vec<Value> {
        self.got.lock().unwrap().iter().map(|(_, body)| serde_json::from_str(body).unwrap()).collect()
    }
}

fn notice(key: &str, case: u64) -> Notice {
    Notice { key: key.into(), title: Redacted::composed(key.into()), case: Some(CaseId(case)), ..Notice::default() }
}

async fn deliver(desk: &Desk, seconds_ahead: u64) {
    let then = Timestamp::now() + Duration::from_secs(seconds_ahead);
    while desk.alerts.outbox().deliver_next("noc", then).await.unwrap() {}
}

#[tokio::test]
async fn a_webhook_gets_the_whole_signed_report_with_one_id_in_every_attempt() {
    let receiver = Receiver::start(&[(503, "")]).await;
    let mut desk = receiver.desk("webhook", "token = { file = 'key' }\nsigning_key = { file = 'key' }");
    std::fs::write(desk.dir.path().join("key"), "k3y\n").unwrap();
    desk.post([firing("Down", "r1")]).await;
    desk.settle(3).await;
    deliver(&desk, 0).await;
    deliver(&desk, 60).await;
    assert_eq!(receiver.bodies().len(), 1, "Retry-After was not obeyed");
    let settings = std::fs::read_to_string(desk.dir.path().join("site.toml")).unwrap();
    let desk = desk.reopened(&settings);
    deliver(&desk, 121).await;
    let (bodies, message) = (receiver.bodies(), desk.messages().remove(0));
    assert_eq!((&bodies[0], message.state, message.attempts), (&bodies[1], Delivery::Delivered, 2));
    assert_eq!(bodies[0]["report"], serde_json::to_value(desk.cases.report(CaseId(1)).unwrap()).unwrap());
    assert_eq!(bodies[0]["url"], "https://linesman.example/#/cases/case-1");
    linesman_store::Checkpoint::open(bodies[0]["checkpoint"].as_str().unwrap(), &desk.store.public_key().clone())
        .unwrap();
    let (headers, body) = receiver.got.lock().unwrap().remove(0);
    assert_eq!([&headers["idempotency-key"], &headers["authorization"]], [&*message.id, "Bearer k3y"]);
    let signature = hex::decode(headers["x-linesman-signature"].to_str().unwrap().strip_prefix("sha256=").unwrap());
    hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, b"k3y"), body.as_bytes(), &signature.unwrap()).unwrap();
}

#[tokio::test]
async fn a_message_that_fails_holds_up_only_its_own_case() {
    let receiver = Receiver::start(&[(500, "")]).await;
    let desk = receiver.desk("webhook", "");
    for (key, case) in [("report", 1), ("resolved", 1), ("other", 2), ("report", 1)] {
        desk.alerts.outbox().post(notice(key, case)).await.unwrap();
    }
    deliver(&desk, 0).await;
    deliver(&desk, 200).await;
    assert_eq!(
        Vec::from_iter(receiver.bodies().iter().map(|it| &it["title"])),
        ["report", "other", "report", "resolved"]
    );
}

#[tokio::test]
async fn a_refusal_or_a_redirect_is_final_says_why_without_the_url_and_can_be_retried() {
    for (answer, why) in [
        ((410, "channel_is_archived"), "410 Gone: channel_is_archived"),
        ((404, "no route /T0KEN"), "404 Not Found"),
        ((307, ""), "a redirect is never followed"),
    ] {
        let receiver = Receiver::start(&[answer]).await;
        let desk = receiver.desk("slack", "");
        desk.alerts.outbox().post(notice("a", 1)).await.unwrap();
        deliver(&desk, 9999).await;
        let message = desk.messages().remove(0);
        let error = message.error.unwrap();
        assert!(error.contains(why) && !error.contains("T0KEN"), "{error}");
        assert_eq!((message.state, receiver.bodies().len()), (Delivery::Failed, 1));
        desk.alerts.outbox().retry(&message.id).await.unwrap();
        deliver(&desk, 0).await;
        assert_eq!(desk.messages()[0].state, Delivery::Delivered);
    }
}

#[tokio::test]
async fn a_message_is_given_up_only_after_days_or_with_its_channel() {
    let desk = Desk::new("[channels.noc]\nkind = 'teams'\nurl = { file = 'missing' }");
    desk.alerts.outbox().post(notice("a", 1)).await.unwrap();
    deliver(&desk, 71 * 3600).await;
    assert!(desk.messages()[0].error.as_ref().unwrap().starts_with("url: the file"));
    assert_eq!(desk.messages()[0].state, Delivery::Pending);
    deliver(&desk, 73 * 3600).await;
    assert_eq!(desk.messages()[0].state, Delivery::Failed);
    desk.alerts.outbox().post(notice("b", 2)).await.unwrap();
    let desk = desk.reopened("");
    deliver(&desk, 0).await;
    assert_eq!(desk.messages()[1].error.as_deref(), Some("site.toml has no [channels.noc]"));
}

#[tokio::test]
async fn a_channel_gets_only_what_it_asks_for() {
    let desk = Receiver::default().desk("webhook", "events = ['report']\npriority = 'normal'\ndevices = 'r*'");
    for (key, event, priority, device) in [
        ("wanted", Event::Report, Priority::High, "r1"),
        ("event", Event::Resolved, Priority::High, "r1"),
        ("priority", Event::Report, Priority::Low, "r1"),
        ("device", Event::Report, Priority::High, "s1"),
    ] {
        let notice = Notice { event, priority, devices: vec![device.into()], ..notice(key, 1) };
        desk.alerts.outbox().post(notice).await.unwrap();
    }
    assert_eq!(desk.titles(), ["wanted"]);
}

/// Every object that has a `text`, by its type.
fn texts<'a>(value: &'a Value, found: &mut Vec<(&'a str, &'a str)>) {
    found.extend(value["text"].as_str().map(|text| (value["type"].as_str().unwrap_or("fallback"), text)));
    let parts = value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|it| it.values()));
    parts.for_each(|part| texts(part, found));
}

#[tokio::test]
async fn outside_text_stays_text_in_chat_messages_and_fits_them() {
    for (kind, plain_types, markup) in [
        ("slack", &["plain_text", "fallback"][..], &["<", ">", "://", "\r", "\nBcc"][..]),
        ("teams", &["TextRun"], &["{{", "://", "\r", "\n"]),
    ] {
        let receiver = Receiver::start(&[]).await;
        let desk = receiver.desk(kind, "");
        let lines = [PLANTED.to_owned(), "&".repeat(9000)]
            .into_iter()
            .chain(vec!["é😀".repeat(400); 90])
            .map(Redacted::composed)
            .collect();
        desk.alerts
            .outbox()
            .post(Notice { title: Redacted::composed(PLANTED.repeat(9)), lines, ..notice("a", 1) })
            .await
            .unwrap();
        deliver(&desk, 0).await;
        let (body, mut found) = (receiver.bodies().remove(0), Vec::new());
        texts(&body, &mut found);
        let planted: Vec<_> = found.iter().filter(|(_, text)| text.contains("evil")).collect();
        assert!(planted.len() >= 2 && body.to_string().len() < 20_000, "{body}");
        for (its_type, text) in planted {
            assert!(plain_types.contains(its_type) && !markup.iter().any(|it| text.contains(it)), "{its_type}: {text}");
        }
        assert!(found.iter().all(|(_, text)| (1..=3000).contains(&text.chars().count())));
        assert!(found.iter().any(|(_, text)| text.contains(&desk.store.checkpoint().unwrap())));
        assert!(kind != "slack" || body["mrkdwn"] == false);
    }
}
