//! Who may do what.

use linesman_sim::Device;
use reqwest::Method;
use serde_json::json;

use crate::support::{FAST, TestSite, ios, ios_answers};

const ROLES: [&str; 6] = ["viewer", "operator", "approver", "auditor", "admin", "alerts"];

/// Written apart from the server's own table, so that a new route must be thought about twice.
fn allowed(method: &str, path: &str) -> &'static [&'static str] {
    let ends = |words: &[&str]| words.iter().any(|word| path.ends_with(word));
    let holds = |words: &[&str]| words.iter().any(|word| path.contains(word));
    match method {
        _ if ends(&["/healthz", "/readyz", "/openapi.json"]) || path == "/" || path.starts_with("/console") => {
            &["anyone"]
        }
        "post" | "delete" if ends(&["/session"]) => &["anyone"],
        _ if holds(&["/session/"]) => &["anyone"],
        _ if holds(&["/owner/"]) => &[],
        _ if holds(&["/tokens", "/users", "/directories"]) => &["admin"],
        "get" if ends(&["/raw"]) => &["auditor"],
        "get" => &ROLES[..5],
        _ if ends(&["/verify", "/state/ask", "/state/compare", "/state/configurations", "/assertions/check"]) => {
            &ROLES[..5]
        }
        _ if holds(&["/alerts"]) => &["admin", "alerts"],
        _ if ends(&["/approve", "/deny", "/unlock"]) => &["approver"],
        _ if ends(&["/changes", "/replan"]) => &["operator", "approver", "admin"],
        _ if holds(&[
            "/host-keys",
            "/credentials",
            "/reload",
            "/evidence",
            "/channels",
            "/fleet/sites",
            "/fleet/servers",
        ]) =>
        {
            &["admin"]
        }
        _ => &["operator", "admin"],
    }
}

#[tokio::test]
async fn every_route_admits_exactly_its_roles() {
    let site = TestSite::unpinned("name,host,platform\n", "[service]\nrequests_per_second = 100000\n");
    let service = site.serve().await;
    let mut callers = vec![("nobody", String::new()), ("a stranger", "lmt_0123".to_owned())];
    for role in ROLES {
        callers.push((role, site.token(role).await));
    }
    let document = service.get("/api/v1/openapi.json", "").await.expect(200);
    let (text, document, mut walked) = (document.text.clone(), document.json(), 0);
    for reference in text.split("\"$ref\":\"#").skip(1) {
        assert!(document.pointer(reference.split('"').next().unwrap()).is_some(), "{reference:.60}");
    }
    for (path, operations) in document["paths"].as_object().unwrap() {
        let id = [("/cases", "case-9"), ("/changes", "chg-9"), ("/alerts", "alert-9")]
            .into_iter()
            .find(|(it, _)| path.contains(it));
        let filled = path.replace("{id}", id.map_or("ev-99999", |(_, id)| id)).replace(['{', '}'], "");
        for method in operations.as_object().unwrap().keys() {
            let allowed = allowed(method, path);
            for (role, token) in &callers {
                let request =
                    service.request(Method::from_bytes(method.to_uppercase().as_bytes()).unwrap(), &filled, token);
                let status =
                    request.header("x-linesman-request", "1").json(&json!(0)).send().await.unwrap().status().as_u16();
                let expected = match *role {
                    _ if allowed.contains(role) || allowed == ["anyone"] => None,
                    "nobody" | "a stranger" => Some(401),
                    _ => Some(403),
                };
                assert_eq!(
                    Some(status).filter(|it| [401, 403].contains(it) || *it >= 500),
                    expected,
                    "{role}: {method} {path}"
                );
            }
            walked += 1;
        }
    }
    assert!(walked > 80, "{walked}");
}

#[tokio::test]
async fn a_token_that_is_limited_to_a_group_reaches_and_sees_only_that() {
    let (r1, r2) = (ios("r1").await, ios("r2").await);
    let settings = format!("{FAST}[[groups]]\nname = 'edge'\ndevices = ['r1']\n");
    let site = TestSite::of(&[("r1", "cisco_ios", &r1), ("r2", "cisco_ios", &r2)], &settings).await;
    let other = site.run(&["run", "r2", "show version", "--json"]).await.expect(0).column("evidence").remove(0);
    site.run(&["case", "open", "Is r2 well?"]).await.expect(0);
    let made = site.run(&["token", "create", "ana", "--role", "operator", "--group", "edge"]).await.expect(0);
    let (service, token) = (site.serve().await, made.stdout.trim());

    assert_eq!(service.items("/api/v1/devices", token).await.len(), 1);
    service.post("/api/v1/commands", token, json!({"devices": ["r2"], "commands": ["show clock"]})).await.expect(400);
    service.post("/api/v1/commands", token, json!({"devices": ["*"], "commands": ["show clock"]})).await.expect(200);
    let proposal = json!({"device": "r2", "operation": {"name": "interface-enable", "arguments": {"interface": "Gi1"}}, "reason": "x"});
    service.post("/api/v1/changes", token, proposal).await.expect(400);
    for hidden in
        [&format!("evidence/{other}"), &format!("evidence/{other}/proof"), "cases/case-1", "cases/case-1/events"]
    {
        service.get(&format!("/api/v1/{hidden}"), token).await.expect(404);
    }
    service.get("/api/v1/evidence/bundle", token).await.expect(403);
    service.post("/api/v1/stop", token, json!({})).await.expect(403);

    let case =
        service.post("/api/v1/cases", token, json!({"question": "Are r1 and r2 well?", "planner": "outside"})).await;
    assert_eq!(case.expect(200).json()["scope"], json!(["r1"]));
    let call = json!({"tool": "run_command", "arguments": {"device": "r2", "command": "show clock", "reason": "x"}});
    assert_eq!(service.post("/api/v1/cases/case-2/calls", token, call).await.json()["failed"], true);
    service.post("/api/v1/cases/case-2/widen", token, json!({"devices": ["r2"]})).await.expect(400);
    assert_eq!(service.items("/api/v1/cases", token).await.len(), 1);
    let records = service.items("/api/v1/evidence", token).await;
    assert!(
        !records.is_empty() && records.iter().all(|it| it["device"] == "r1" && it["requester"] == "token:ana"),
        "{records:?}"
    );
    assert_eq!(
        (r1.log().commands(), r2.log().commands()),
        (vec!["show clock".to_owned()], vec!["show version".to_owned()])
    );
}

#[tokio::test]
async fn only_an_auditor_reads_raw_bytes_and_that_is_recorded() {
    let answers = ios_answers().with("show running-config", "hostname r1\nsnmp-server community s3cr3t-c0mm RO");
    let r1 = Device::new("r1#", answers).start().await.unwrap();
    let site = TestSite::of(&[("r1", "cisco_ios", &r1)], FAST).await;
    let id = site.run(&["run", "r1", "show running-config", "--json"]).await.expect(0).column("evidence").remove(0);
    let raw = ["evidence", "show", &id, "--raw"];
    site.run(&raw).await.expect(2);
    site.run_as(&site.token("admin").await, &raw).await.expect(1);
    let auditor = site.token("auditor").await;
    assert!(site.run_as(&auditor, &raw).await.expect(0).stdout.contains("s3cr3t-c0mm"));
    let last = site.run(&["evidence", "list", "--limit", "1", "--json"]).await.json().remove(0);
    assert_eq!((&last["requester"], &last["reason"]), (&json!("token:auditor"), &json!("read unredacted bytes")));
    assert_eq!(site.run(&["evidence", "list", "--contains", "s3cr3t", "--json"]).await.expect(0).stdout, "");

    site.run(&["token", "revoke", "auditor"]).await.expect(0);
    assert!(site.run_as(&auditor, &raw).await.expect(1).stderr.contains("revoked"));
    let brief = site.run(&["token", "create", "brief", "--role", "auditor", "--expires", "1ms"]).await.expect(0).stdout;
    assert!(site.run_as(brief.trim(), &raw).await.expect(1).stderr.contains("expired"));
    let store = std::fs::read(site.dir().join("state/store.redb")).unwrap();
    assert!(!String::from_utf8_lossy(&store).contains(&auditor));
}
