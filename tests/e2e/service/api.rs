//! What programs rely on: pages, repeats, events, metrics and MCP.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::service::{Reply, Service};
use crate::support::{FAST, TestSite, ios};

#[tokio::test]
async fn a_repeated_request_is_answered_again_and_lists_come_in_pages() {
    let site = TestSite::unpinned("name,host,platform\n", "");
    let (token, service) = (site.token("operator").await, site.serve().await);
    let open = async |service: &Service, key: &str, question: &str| {
        let request = service.request(Method::POST, "/api/v1/cases", &token).header("idempotency-key", key);
        Reply::to(request.json(&json!({"question": question, "planner": "outside"}))).await
    };
    for key in ["a", "b", "a", "c", "d", "e"] {
        open(&service, key, "Is all well?").await.expect(200);
    }
    service.kill().await;
    let service = site.serve().await;
    assert_eq!(open(&service, "b", "Is all well?").await.json()["id"], "case-2");
    open(&service, "b", "Something else").await.expect(422);

    let (mut ids, mut query) = (Vec::new(), Some(String::new()));
    while let Some(cursor) = query {
        let page = service.get(&format!("/api/v1/cases?limit=2{cursor}"), &token).await.expect(200).json();
        ids.extend(page["items"].as_array().unwrap().iter().map(|case| case["id"].clone()));
        query = page["next"].as_str().map(|next| format!("&cursor={next}"));
    }
    assert_eq!(ids, ["case-5", "case-4", "case-3", "case-2", "case-1"]);
    service.get("/api/v1/cases?cursor=nonsense", &token).await.expect(400);
}

/// The ids of the events after `last`, up to the one that ends the case or `most` of them.
async fn events(service: &Service, token: &str, last: usize, most: usize) -> Vec<usize> {
    let request = service.request(Method::GET, "/api/v1/cases/case-1/events", token).header("last-event-id", last);
    let (mut response, mut text) = (request.send().await.unwrap(), String::new());
    while !text.contains("\"completed\"") && text.matches("\n\n").count() < most {
        text += &String::from_utf8_lossy(&response.chunk().await.unwrap().unwrap());
    }
    text.lines().filter_map(|line| line.strip_prefix("id: ")?.parse().ok()).take(most).collect()
}

#[tokio::test]
async fn events_come_in_order_and_resume_and_one_trace_id_follows_the_case() {
    let r1 = ios("r1").await;
    let site = TestSite::of(&[("r1", "cisco_ios", &r1)], FAST).await;
    let (token, service) = (site.token("operator").await, site.serve().await);
    let case = service.post("/api/v1/cases", &token, json!({"question": "Is r1 well?"})).await.expect(200).json();
    let ids = [events(&service, &token, 0, 3).await, events(&service, &token, 3, usize::MAX).await].concat();
    let trace = service.items("/api/v1/cases/case-1/trace", &token).await;
    assert_eq!(ids, (1..=trace.len()).collect::<Vec<_>>());

    let log = service.log();
    let checks: Vec<&str> = log.lines().filter(|line| line.contains("checked")).collect();
    assert!(!checks.is_empty() && checks.iter().all(|line| line.contains(case["trace_id"].as_str().unwrap())), "{log}");
    let metrics = service.get("/metrics", &token).await.expect(200).text;
    assert!(
        metrics.contains(r#"linesman_http_requests_total{route="/api/v1/cases",method="POST",status="200"} 1"#),
        "{metrics}"
    );
}

#[tokio::test]
#[ignore = "needs the official MCP client for Python"]
async fn the_official_client_works_a_case_over_http_under_its_own_name() {
    let answers = linesman_sim::Answers::new().with("show ip interface brief", "Interface  Status\nGi0/2      down");
    let r1 = linesman_sim::Device::new("r1#", answers).start().await.unwrap();
    let site = TestSite::of(&[("r1", "cisco_ios", &r1)], FAST).await;
    let (token, service) = (site.token("operator").await, site.serve().await);
    let mut client = crate::support::python("mcp_client.py");
    client.arg(format!("{}/api/v1/mcp", service.url)).env("LINESMAN_TOKEN", &token);
    assert_eq!(crate::support::Ran::of(&mut client).await.expect(0).column("verdict"), ["answered", "answered"]);
    let requesters: Vec<Value> =
        service.items("/api/v1/evidence?kind=check", &token).await.iter().map(|it| it["requester"].clone()).collect();
    assert_eq!(requesters, ["token:operator"; 4]);
}

#[tokio::test]
async fn an_agent_over_mcp_counts_as_a_remote_model() {
    let answers = crate::support::ios_answers().with("show running-config", "interface Gi0/1\n description the-vault");
    let r1 = linesman_sim::Device::new("r1#", answers).start().await.unwrap();
    for is_local in [false, true] {
        let settings = format!("{FAST}[model_policy]\nagents_are_local = {is_local}");
        let site = TestSite::of(&[("r1", "cisco_ios", &r1)], &settings).await;
        let (token, service) = (site.token("operator").await, site.serve().await);
        let call = async |name: &str, arguments: Value| {
            let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}});
            let request = service.request(reqwest::Method::POST, "/api/v1/mcp", &token).json(&body);
            let request = request.header("accept", "application/json, text/event-stream");
            crate::support::service::Reply::to(request).await.expect(200).text
        };
        call("open_case", json!({"question": "What is on r1?"})).await;
        let read = json!({"case": "case-1", "device": "r1", "command": "show running-config", "reason": "a test"});
        let said = call("run_command", read).await;
        assert_eq!((said.contains("the-vault"), said.contains("remote models")), (is_local, !is_local), "{said}");
    }
}
