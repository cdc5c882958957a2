//! What the service, changes and a hub are asked.

use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{capped, confined, refused, site};
use crate::support::TestSite;
use crate::support::service::{Reply, Service};

async fn serve(site: &TestSite) -> Service {
    site.serve_with(capped(site, "", &["serve", "--listen", "127.0.0.1:0"])).await
}

#[tokio::test]
async fn a_large_request_is_refused_and_a_large_page_is_split() {
    let rows: String = (0..1001).map(|n| format!("r{n},127.0.0.1,{},cisco_ios\n", n + 1)).collect();
    let site = TestSite::unpinned(&format!("name,host,port,platform\n{rows}"), "");
    let (token, service) = (site.token("admin").await, serve(&site).await);
    let post = |path: &str, body: String| {
        service.request(Method::POST, path, &token).header("content-type", "application/json").body(body)
    };
    let nested = format!(r#"{{"name": "Down", "labels": {{"a": {}{}}}}}"#, "[".repeat(129), "]".repeat(129));
    let copied = json!({"commonLabels": {"a": "x".repeat(1 << 20)}, "alerts": vec![json!({}); 10_000]});
    for (request, status, words) in [
        (post("/api/v1/cases", " ".repeat((1 << 20) + 1)), 413, "1048576 bytes"),
        (post("/api/v1/alerts/alertmanager", " ".repeat((16 << 20) + 1)), 413, "16777216 bytes"),
        (post("/api/v1/alerts", nested), 400, "recursion limit"),
        (post("/api/v1/alerts", format!("[{}0]", r#"{"a":0},"#.repeat(2_000_000))), 400, "over 500000 values"),
        (post("/api/v1/alerts/alertmanager", copied.to_string()), 400, "over 16 MiB"),
        (post("/api/v1/cases", String::new()).header("x-padding", "x".repeat(65 << 10)), 431, ""),
    ] {
        let reply = Reply::to(request).await.expect(status);
        assert!(reply.text.contains(words), "{}", reply.text);
    }
    let page = service.get("/api/v1/devices?limit=5000", &token).await.expect(200).json();
    assert_eq!((page["items"].as_array().unwrap().len(), page["next"].is_string()), (1000, true));
}

#[tokio::test]
async fn a_connection_beyond_the_limit_is_closed_and_the_others_are_served() {
    let site = site("[service]\nconnections = 2\nclient_timeout = '10m'\n");
    let (service, mut streams) = (serve(&site).await, Vec::new());
    for _ in 0..3 {
        streams.push(TcpStream::connect(&service.url["http://".len()..]).await.unwrap());
    }
    assert_eq!(streams.pop().unwrap().read(&mut [0]).await.unwrap(), 0);
    for mut stream in streams {
        let mut answer = String::new();
        stream.write_all(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").await.unwrap();
        stream.read_to_string(&mut answer).await.unwrap();
        assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
    }
}

#[tokio::test]
async fn a_proposal_that_is_too_large_makes_no_change() {
    let site = site("");
    let (token, service) = (site.token("operator").await, serve(&site).await);
    let check = json!({"device": "r1", "operation": {"name": "interfaces"}, "values": {"name": "Gi0/1"}});
    for (pointer, value, words) in [
        ("/operation/arguments/interface", Value::from("x".repeat(65)), "at most 64"),
        ("/operation/arguments/description", "x".repeat(161).into(), "at most 160"),
        ("/reason", "x".repeat(2001).into(), "2000 characters"),
        ("/checks", vec![check; 11].into(), "10 checks"),
        ("/evidence", vec!["ev-1"; 51].into(), "50 pieces"),
    ] {
        let operation =
            json!({"name": "interface-description", "arguments": {"interface": "Gi0/1", "description": "x"}});
        let mut proposal = json!({"device": "r1", "operation": operation, "reason": "x", "checks": [], "evidence": []});
        *proposal.pointer_mut(pointer).unwrap() = value;
        let reply = service.post("/api/v1/changes", &token, proposal).await.expect(400);
        assert!(reply.text.contains(words), "{}", reply.text);
    }
    assert!(service.items("/api/v1/changes", &token).await.is_empty());
}

#[tokio::test]
async fn a_hub_refuses_a_request_that_is_too_long() {
    let hub = site("");
    hub.run(&["fleet", "init", "--seats", "2", "127.0.0.1:1"]).await.expect(0);
    hub.run(&["fleet", "enrol", "oslo"]).await.expect(0);
    let _service = serve(&hub).await;
    refused(confined(&hub, &["fleet", "ask", "oslo", &"why ".repeat(13_000)]).await, "48 KiB");
    refused(confined(&hub, &["fleet", "ask", "oslo", "Why?", "--expires", "25h"]).await, "a day");
}
