//! Reports as tickets. The receivers are mocks, written from each product's API reference.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::http::{HeaderMap, Method, Uri};
use linesman_sim::network::Vendor;
use serde_json::{Value, json};

use crate::changes::router::{Bench, NAME};
use crate::support::servers::{eventually, mock};

const PLANTED: &str = "x\"}{noformat}[code]<b>";

#[derive(Debug, Clone)]
struct Got {
    request: String,
    authorization: String,
    body: Value,
}

#[tokio::test]
async fn a_case_opens_one_ticket_in_each_product_and_its_change_and_its_end_follow_it_there() {
    let (got, bench) = (Arc::new(Mutex::new(Vec::<Got>::new())), Bench::of(Vendor::Ios, "").await);
    let kept = got.clone();
    let url = mock(axum::Router::new().fallback(
        async move |method: Method, uri: Uri, headers: HeaderMap, Json(body): Json<Value>| {
            let authorization = headers.get("authorization").map_or("", |it| it.to_str().unwrap()).to_owned();
            kept.lock().unwrap().push(Got { request: format!("{method} {uri}"), authorization, body });
            Json(json!({"key": "NET-7", "result": {"sys_id": "9d38"}}))
        },
    ))
    .await;
    let channel = |name: &str, template: &str, more: &str| {
        format!("[channels.{name}]\nkind = 'webhook'\nurl = '{url}/{name}'\ntemplate = '{template}'\n{more}\n")
    };
    bench.site.write("key", "k3y");
    let channels = [
        channel("jira", "jira", "account = 'noc'\ntoken = { file = 'key' }\nvalues = { project = 'NET' }"),
        channel("desk", "jira", "values = { project = 'NET' }\nevents = ['report']"),
        channel("snow", "servicenow", ""),
        channel("pager", "pagerduty", "secrets = { routing_key = { file = 'key' } }"),
    ];
    bench.configure(&format!(
        "[alerts]\nwait = '10ms'\n[service]\nurl = 'https://noc.example.net'\n{}",
        channels.concat()
    ));
    let (sender, service) = (bench.site.token("alerts").await, bench.site.serve().await);
    let mut alert = json!({"name": format!("InterfaceDown {PLANTED}"), "device": NAME, "starts_at": "2026-01-05T10:00:00Z",
        "labels": {"interface": bench.port, "desk_ticket": "OLD-1/../x"}});
    service.post("/api/v1/alerts", &sender, alert.clone()).await.expect(200);
    let sent = async |request: &str, words: &str| {
        let is_it = |it: &&Got| it.request == request && it.body.to_string().contains(words);
        eventually(request, async || got.lock().unwrap().iter().find(is_it).cloned()).await
    };

    let issue = sent("POST /jira/rest/api/2/issue", "").await;
    let (fields, description) = (&issue.body["fields"], issue.body["fields"]["description"].as_str().unwrap());
    assert_eq!((&*issue.authorization, &fields["project"]["key"]), ("Basic bm9jOmszeQ==", &json!("NET")));
    let places = [
        "What failed:",
        "Since: Monitoring dates it from 2026-01-05 10:00:00",
        "Affects:",
        "Cause:",
        "Fix:",
        "Status: chg-1",
        "Evidence:",
    ]
    .map(|words| description.find(words).unwrap_or_else(|| panic!("{words} in {description}")));
    assert!(places.is_sorted() && description.matches("{noformat}").count() == 2, "{description}");
    assert!(!sent("POST /snow/api/now/table/incident", "<b>").await.body.to_string().contains("[code]"));
    sent("POST /desk/rest/api/2/issue/OLD-1%2F..%2Fx/comment", "interface-shutdown").await;
    let trigger = sent("POST /pager/v2/enqueue", "trigger").await.body;
    assert_eq!([&trigger["routing_key"], &trigger["payload"]["source"]], ["k3y", NAME]);

    bench.approve("chg-1").await.expect(0);
    bench.change("apply", "chg-1").await.expect(0);
    let comment = sent("POST /jira/rest/api/2/issue/NET-7/comment", ", applied").await;
    assert!(comment.body["body"].as_str().unwrap().ends_with("https://noc.example.net/#/changes/chg-1"));
    sent("PATCH /snow/api/now/table/incident/9d38", ", applied").await;
    let report = bench.site.run(&["case", "report", "case-1", "--format", "markdown"]).await.expect(0).stdout;
    assert!(
        report.contains(": applied at 20") && !report.contains("waits for") && !report.contains("not instructions"),
        "{report}"
    );
    alert["status"] = json!("resolved");
    service.post("/api/v1/alerts", &sender, alert).await.expect(200);
    assert_eq!(sent("POST /pager/v2/enqueue", "\"resolve\"").await.body["dedup_key"], trigger["dedup_key"]);
    assert_eq!(
        got.lock()
            .unwrap()
            .iter()
            .filter(|it| it.request.ends_with("/issue") || it.request.ends_with("/incident"))
            .count(),
        2
    );
}

#[tokio::test]
async fn a_template_that_cannot_work_is_refused_with_its_cause() {
    let bench = Bench::of(Vendor::Ios, "").await;
    bench.site.write("broken.j2", "{\n{% if %}");
    bench.site.write("unknown.j2", r#"{"body": {{ titel }}}"#);
    for (template, told) in
        [("jira", "needs `project`"), ("remedy", "one of jira"), ("broken.j2", "line 2"), ("unknown.j2", "undefined")]
    {
        bench
            .configure(&format!("[channels.t]\nkind = 'webhook'\nurl = 'http://127.0.0.1:1'\ntemplate = '{template}'"));
        let ran = bench.site.run(&["channel", "test", "t"]).await;
        assert!(ran.code != Some(0) && (ran.stdout.clone() + &ran.stderr).contains(told), "{ran:?}");
    }
}
