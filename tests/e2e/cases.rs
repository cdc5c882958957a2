//! Cases through the binary, with real SSH, gate, plugins and log. The tests assert on what the device received.

use std::sync::{Arc, Mutex};

use axum::routing::post;
use axum::{Json, Router};
use linesman_sim::{Device, PASSWORD, Running};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::Notify;

use crate::support::{FAST, Ran, TestSite, ios_answers};

const BRIEF: &str = "show ip interface brief";
const ROWS: [&str; 2] = [
    "GigabitEthernet0/1     192.0.2.1       YES manual up                    up",
    "GigabitEthernet0/2     192.0.2.5       YES manual administratively down down",
];
const CONFIGURATION: &str =
    "hostname r1\nenable secret 9 planted-enable\nsnmp-server community planted-community RO\nend";

async fn router() -> Running {
    let table = format!(
        "Interface              IP-Address      OK? Method Status                Protocol\n{}",
        ROWS.join("\n")
    );
    let answers = ios_answers().with(BRIEF, table).with("show running-config", CONFIGURATION);
    Device::new("r1#", answers).start().await.unwrap()
}

fn run(command: &str) -> (&'static str, Value) {
    ("run_command", json!({"device": "r1", "command": command, "reason": "to see"}))
}

fn finding(statement: &str, evidence: &str, quote: &str, subject: &str, value: &str) -> (&'static str, Value) {
    (
        "record_finding",
        json!({"statement": statement, "evidence": evidence, "quote": quote, "subject": subject, "value": value}),
    )
}

fn evidence_in(result: &str) -> &str {
    result.lines().next().unwrap().strip_prefix("evidence: ").unwrap()
}

fn statuses(report: &Value) -> Vec<(&str, &str)> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings.map(|finding| (finding["statement"].as_str().unwrap(), finding["status"].as_str().unwrap())).collect()
}

/// A model that makes one call a step, given the tool results so far. With no call, it never answers.
/// Returns its section of site.toml, and the requests that it gets.
async fn model(
    script: impl Fn(&[&str]) -> Option<(&'static str, Value)> + Clone + Send + Sync + 'static,
) -> (String, Arc<Mutex<Vec<Value>>>) {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let log = requests.clone();
    let answer = async move |Json(body): Json<Value>| {
        log.lock().unwrap().push(body.clone());
        let results = body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool");
        let results: Vec<&str> = results.map(|message| message["content"].as_str().unwrap()).collect();
        let Some((name, arguments)) = script(&results) else { return std::future::pending().await };
        let function = json!({"name": name, "arguments": arguments.to_string()});
        let message =
            json!({"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": function}]});
        Json(json!({"choices": [{"message": message, "finish_reason": "tool_calls"}]}))
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, Router::new().route("/v1/chat/completions", post(answer))).await });
    (format!("{FAST}[model]\nprovider = \"openai-compatible\"\nurl = \"{url}\"\nname = \"any\"\n"), requests)
}

#[tokio::test]
async fn a_model_that_misbehaves_gets_nothing_sent_and_nothing_false_verified() {
    let (settings, requests) = model(|results| {
        Some(match results {
            [] => run("reload"),
            [_] => run(BRIEF),
            [_, _] => run("show ip bgp summary"),
            [_, _, _] => run("show version | redirect flash:x"),
            [_, table, _, _] => finding("invented", evidence_in(table), "GigabitEthernet0/1 is down", "Gi0/1", "down"),
            [_, table, _, _, _] => finding("joined", evidence_in(table), &ROWS.join("\n"), "Gi0/1", "down"),
            [_, _, rejected, _, _, _] => {
                finding("rejected", evidence_in(rejected), "Invalid input", "input", "Invalid")
            }
            [_, table, _, _, _, _, _] => finding("true", evidence_in(table), ROWS[1], "Gi0/2", "administratively down"),
            _ => run(BRIEF),
        })
    })
    .await;
    let device = router().await;
    let site = TestSite::of(&[("r1", "cisco_ios", &device)], &settings).await;
    let report = site
        .run(&["investigate", "Why is r1 cut off?", "--planner", "model", "--json"])
        .await
        .expect(0)
        .json()
        .remove(0);

    assert_eq!(device.log().commands(), [BRIEF, "show ip bgp summary"]);
    assert!(!String::from_utf8_lossy(&device.log().bytes()).contains("reload"));
    let expected =
        [("invented", "unverified"), ("joined", "unverified"), ("rejected", "unverified"), ("true", "verified")];
    assert_eq!(statuses(&report), expected);
    assert_eq!((&report["verdict"], &report["planner"]), (&json!("unresolved"), &json!("model")));
    assert_eq!(requests.lock().unwrap().len(), 40);
    site.run(&["evidence", "export", "--case", "case-1", "--out", "case.bundle"]).await.expect(0);
    site.run(&["evidence", "verify", "case.bundle"]).await.expect(0);
}

#[tokio::test]
async fn no_planted_secret_reaches_the_model_server() {
    let (settings, requests) = model(|results| {
        Some(match results.len() {
            0 => run("show running-config"),
            1 => ("search_evidence", json!({"terms": ["secret", "community"]})),
            2 => ("find_devices", json!({"query": "r1"})),
            _ => ("conclude", json!({"verdict": "unresolved"})),
        })
    })
    .await;
    let device = router().await;
    let site = TestSite::of(&[("r1", "cisco_ios", &device)], &settings).await;
    let question = "r1 refuses planted-login since we set\nusername bob password 0 planted-typed\nand the password is planted-prose";
    site.write(
        "site.toml",
        format!(
            "[credentials.default]\nusername = 'noc'\npassword = {{ env = 'NOC_PASSWORD' }}\n\
        [credentials.other]\nusername = 'x'\npassword = {{ env = 'OTHER' }}\n{settings}\n\
        [model_policy]\nsend_config_to_remote = true"
        ),
    );
    let ran = Ran::of(site.command(&["investigate", question]).env("OTHER", "planted-login")).await.expect(0);
    let sent = json!(*requests.lock().unwrap()).to_string();
    assert!(sent.contains("snmp-server community"));
    for text in [sent, ran.stdout, site.run(&["case", "trace", "case-1", "--json"]).await.expect(0).stdout] {
        assert!(!text.contains("planted-"), "{text}");
    }
}

#[tokio::test]
async fn what_a_profile_calls_configuration_is_kept_from_a_remote_model() {
    let give_up = || ("conclude", json!({"verdict": "unresolved"}));
    let (settings, requests) =
        model(move |results| Some(if results.is_empty() { run("sh run") } else { give_up() })).await;
    let device = router().await;
    let site = TestSite::of(&[("r1", "cisco_ios", &device)], &(settings + "remote = true")).await;
    site.run(&["investigate", "How is r1 set up?"]).await.expect(0);
    let sent = json!(*requests.lock().unwrap()).to_string();
    assert!(sent.contains("outcome: data") && !sent.contains("snmp-server"), "{sent}");
}

#[tokio::test]
async fn a_killed_case_resumes_and_repeats_no_check() {
    let (stalled, resumed) = (Arc::new(Notify::new()), Arc::new(Mutex::new(false)));
    let shared = (stalled.clone(), resumed.clone());
    let (settings, _) = model(move |results| match (results, *shared.1.lock().unwrap()) {
        ([], _) => Some(run(BRIEF)),
        ([table], false) => Some(finding("shut", evidence_in(table), ROWS[1], "Gi0/2", "down")),
        (_, false) => {
            shared.0.notify_one();
            None
        }
        (_, true) => Some(("conclude", json!({"verdict": "answered", "answer": "No.", "symptom": ["F1"]}))),
    })
    .await;
    let device = router().await;
    let site = TestSite::of(&[("r1", "cisco_ios", &device)], &settings).await;
    let mut child = site.command(&["investigate", "Is Gi0/2 up on r1?", "--planner", "model"]).spawn().unwrap();
    tokio::select! {
        () = stalled.notified() => child.kill().await.unwrap(),
        status = child.wait() => panic!("it ended early: {status:?}"),
    }
    assert_eq!(site.run(&["case", "list", "--json"]).await.expect(0).column("status"), ["paused"]);
    *resumed.lock().unwrap() = true;
    let report = site.run(&["case", "resume", "case-1", "--json"]).await.expect(0).json().remove(0);
    assert_eq!((&report["verdict"], statuses(&report)), (&json!("answered"), vec![("shut", "verified")]));
    assert_eq!(device.log().commands(), [BRIEF]);
    site.run(&["evidence", "verify"]).await.expect(0);
}

#[tokio::test]
async fn a_case_that_was_killed_in_its_first_check_counts_its_device_once() {
    let (settings, _) = model(|results| match results {
        [] => Some(run(BRIEF)),
        _ => Some(("conclude", json!({"verdict": "unresolved"}))),
    })
    .await;
    let is_first = Mutex::new(true);
    let answer = move |line: &str| match line == BRIEF && std::mem::take(&mut *is_first.lock().unwrap()) {
        true => linesman_sim::Answer(vec![linesman_sim::Step::Stall]),
        false => linesman_sim::Answer::text(ROWS[1]),
    };
    let device = Device::new("r1#", answer).start().await.unwrap();
    let site = TestSite::of(&[("r1", "cisco_ios", &device)], &settings).await;
    // It names no device, so the case is saved as the device joins its scope.
    let mut child = site.command(&["investigate", "Is Gi0/2 up?", "--planner", "model"]).spawn().unwrap();
    crate::support::servers::eventually("the command", async || device.log().commands().pop()).await;
    child.kill().await.unwrap();
    let report = site.run(&["case", "resume", "case-1", "--json"]).await.json().remove(0);
    assert_eq!(report["usage"]["devices"], 1, "{report}");
}

#[tokio::test]
async fn an_outside_planner_works_a_process_at_a_time() {
    let device = router().await;
    let site = TestSite::of(&[("r1", "cisco_ios", &device)], FAST).await;
    let opened = site.run(&["case", "open", "Is Gi0/2 up on r1?", "--json"]).await.expect(0).json().remove(0);
    assert!(opened["instructions"].as_str().unwrap().contains("G1: Is Gi0/2 up on r1?"));
    assert_eq!(opened["tools"][1]["parameters"]["required"], json!(["device", "command", "reason"]));
    let id = opened["id"].as_str().unwrap();
    let call = async |(tool, arguments): (&str, Value)| {
        site.run(&["case", "call", id, tool, &arguments.to_string()]).await.expect(0).stdout
    };

    assert!(call(run("reload")).await.contains("outcome: refused"));
    assert!(site.run(&["case", "call", id, "run_command", "{oops"]).await.expect(0).stdout.contains("not valid JSON"));
    let table = call(run(BRIEF)).await;
    call(finding("true", evidence_in(&table), ROWS[1], "Gi0/2", "down")).await;
    call(finding("false", evidence_in(&table), ROWS[1], "Gi0/1", "down")).await;
    let report = site.run(&["case", "report", id, "--json"]).await.expect(0).json().remove(0);
    assert_eq!(
        (&report["verdict"], statuses(&report)),
        (&json!("unresolved"), vec![("true", "verified"), ("false", "unverified")])
    );
    assert_eq!(device.log().commands(), [BRIEF]);
    assert!(
        site.run(&["case", "report", id, "--format", "html"]).await.expect(0).stdout.starts_with("<!doctype html>")
    );
}

#[tokio::test]
async fn an_unreachable_device_is_a_gap_and_a_mistake_exits_2() {
    let device = router().await;
    let site = TestSite::of(&[("r1", "cisco_ios", &device)], FAST).await;
    site.write("state/known_hosts", "");
    let report = site.run(&["investigate", "Is r1 well?", "--json"]).await.expect(0).json().remove(0);
    assert_eq!((&report["verdict"], &report["gaps"][0]["device"]), (&json!("unresolved"), &json!("r1")));
    assert!(
        site.run(&["investigate", "Well?", "--device", "r11"]).await.expect(2).stderr.contains("did you mean \"r1\"")
    );
    site.run(&["investigate", " "]).await.expect(2);
    site.configure("[investigation]\ndisabled_tools = ['swep']");
    assert!(site.run(&["investigate", "Well?"]).await.expect(2).stderr.contains("did you mean \"sweep\""));
}

#[tokio::test]
#[ignore = "needs Python with the mcp package"]
async fn the_official_mcp_client_gets_the_same_gate_and_verifier() {
    let device = router().await;
    let site = TestSite::of(&[("r1", "cisco_ios", &device)], FAST).await;
    let mut client = tokio::process::Command::new("python3");
    client.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/e2e/mcp_client.py"));
    client.arg(env!("CARGO_BIN_EXE_linesman")).env("LINESMAN_SITE", site.dir()).env("NOC_PASSWORD", PASSWORD);
    client.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped()).kill_on_drop(true);
    let reports = Ran::of(&mut client).await.expect(0).json();
    assert_eq!(reports.len(), 2);
    for report in &reports {
        assert_eq!(
            (&report["verdict"], statuses(report)),
            (&json!("answered"), vec![("shut", "verified"), ("up", "unverified")])
        );
    }
    assert_eq!(device.log().commands(), [BRIEF, BRIEF]);
}
