//! How a question becomes a symptom, and further questions in a case. Every network here is simulated.

use linesman_sim::network::{Fault, Network, Vendor};
use serde_json::{Value, json};

use crate::map::{json, site_of};
use crate::support::{FAST, TestSite, ios};

const VENDORS: [Vendor; 3] = [Vendor::Ios, Vendor::Eos, Vendor::Junos];

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

/// A site that can open cases and reach nothing.
fn unreachable_site() -> TestSite {
    TestSite::unpinned("name,host,port,platform,site\nweb,127.0.0.1,1,linux,B\nr1,127.0.0.1,1,cisco_ios,A\n", FAST)
}

#[tokio::test]
async fn flags_give_a_flow_and_come_before_the_question() {
    let site = unreachable_site();
    let report = json(&site, &words("investigate --from 10.1.0.5 --to WEB --port 443 --complaint down"), 0).await;
    let flow = json!({"kind": "flow", "from": "10.1.0.5", "to": "web", "protocol": "tcp", "port": 443,
        "complaint": "down", "time": "now"});
    let line = "TCP from 10.1.0.5 to web on port 443, reported down";
    assert_eq!([&report["understood"], &report["question"]], [&flow, &json!(line)]);
    assert_eq!((&report["scope"][0]["device"], &report["scope"][0]["joined"]), (&json!("web"), &json!("named")));
    for format in ["text", "markdown", "html"] {
        let page = site.run(&["case", "report", "case-1", "--format", format]).await.expect(0).stdout;
        assert!(page.contains(&format!("Understood as: {line}")), "{page}");
    }

    let neutral = json(&site, &words("investigate --from site:a --to 10.2.0.0/24 --vrf red --size 1400"), 0).await;
    assert_eq!(neutral["understood_as"], "traffic from site A to 10.2.0.0/24 in packets of 1400 bytes in VRF red");
    let question = "r1 cannot reach web on port 443";
    let amended = json(&site, &["investigate", question, "--protocol", "udp", "--port", "53"], 0).await;
    assert_eq!(amended["question"], format!("UDP from r1 to web on port 53, reported down: {question}"));
    let pinged = json(&site, &["investigate", question, "--protocol", "icmp"], 0).await;
    assert_eq!(pinged["understood_as"], "ICMP from r1 to web, reported down");
}

#[tokio::test]
async fn a_flow_that_makes_no_sense_exits_2_and_opens_no_case() {
    let site = unreachable_site();
    for (line, why) in [
        ("investigate", "<QUESTION>"),
        ("investigate --from r1", "--to"),
        ("investigate --from r1 --to wbe", "did you mean \"web\""),
        ("investigate --from r1 --to site:Z", "no site \"Z\""),
        ("investigate --from 10.0.0.1 --to 2001:db8::1", "one end is IPv4 and the other IPv6"),
        ("investigate --from r1 --to web --protocol icmp --port 80", "ICMP has no ports"),
        ("investigate --from r1 --to web --protocol gre", "icmp, tcp, udp"),
        ("investigate --from r1 --to web --port 0", "1..=65535"),
        ("investigate --from r1 --to web --port 70000", "1..=65535"),
        ("investigate --from r1 --to web --size 10", "from 28 to 65535"),
        ("investigate --from r1 --to web --vrf a;b", "no name of a VRF"),
        ("investigate Hello? --port 22", "names no traffic"),
        ("case open --from r1 --to wbe", "did you mean"),
        ("path r1 web --protocol icmp --port 80", "ICMP has no ports"),
        ("path r1 web --size 70000", "from 28 to 65535"),
        ("path 10.0.0.1 2001:db8::1", "one end is IPv4"),
    ] {
        let ran = site.run(&words(line)).await.expect(2);
        assert!(ran.stderr.contains(why), "{line}: {}", ran.stderr);
    }
    assert_eq!(site.run(&["case", "list", "--json"]).await.expect(0).stdout, "");
}

#[tokio::test]
async fn the_api_and_mcp_take_the_same_fields() {
    let site = unreachable_site();
    let (token, service) = (site.token("operator").await, site.serve().await);
    let flow = json!({"from": "r1", "to": "web", "protocol": "udp", "port": 53, "complaint": "slow"});
    let line = "UDP from r1 to web on port 53, reported slow";
    service.post("/api/v1/cases", &token, flow.clone()).await.expect(200);
    assert_eq!(service.report("case-1", &token).await["understood_as"], line);
    for wrong in [json!({}), json!({"from": "r1"}), json!({"from": "r1", "to": "web", "port": 0})] {
        service.post("/api/v1/cases", &token, wrong).await.expect(400);
    }
    service.get("/api/v1/cases/case-1/report?question=1", &token).await.expect(200);
    service.get("/api/v1/cases/case-1/report?question=2", &token).await.expect(400);

    let open = async |arguments: &Value| {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call",
            "params": {"name": "open_case", "arguments": arguments}});
        let request = service.request(reqwest::Method::POST, "/api/v1/mcp", &token).json(&call);
        let request = request.header("accept", "application/json, text/event-stream");
        crate::support::service::Reply::to(request).await.expect(200).text
    };
    let opened = open(&flow).await;
    assert!(opened.contains(&format!("G1: {line}")), "{opened}");
    assert!(open(&json!({"question": "Why?", "prot": 53})).await.contains("unknown field `prot`"));
}

#[tokio::test]
async fn a_declined_question_ends_at_once_and_sends_nothing() {
    let device = ios("r1").await;
    let site = site_of([("r1", "cisco_ios", &device)].into_iter());
    let report = json(&site, &["investigate", "Write me a poem about autumn"], 0).await;
    assert_eq!(
        [&report["verdict"], &report["checks"], &report["understood"]],
        [&json!("unresolved"), &json!([]), &Value::Null]
    );
    assert!(report["next_step"].as_str().unwrap().starts_with("The nearest that can be answered: "), "{report}");
    assert!(device.log().bytes().is_empty());
}

#[tokio::test]
async fn a_path_carries_its_packet() {
    let running = Network::two_sites(VENDORS).start().await.unwrap();
    let site = site_of(running.devices());
    site.run(&words("path 10.1.0.1 10.2.0.1 --port 443 --size 1400")).await;
    let report = json(&site, &["case", "report", "case-1"], 0).await;
    assert_eq!(
        report["question"],
        "What is the path from 10.1.0.1 to 10.2.0.1 for TCP port 443 with packets of 1400 bytes?"
    );
    assert_eq!(report["understood_as"], "TCP from 10.1.0.1 to 10.2.0.1 on port 443 in packets of 1400 bytes");
    let again = json(&site, &["case", "ask", "case-1", "And UDP 53?"], 0).await;
    assert_eq!(again["understood_as"], "UDP from 10.1.0.1 to 10.2.0.1 on port 53 in packets of 1400 bytes");
    assert!(!again["checks"].to_string().contains("ping"), "it is still a path: {again}");
}

#[tokio::test]
async fn each_question_keeps_its_own_report_and_the_case_its_title() {
    let running = Network::two_sites(VENDORS).start().await.unwrap();
    let site = site_of(running.devices());
    running.inject(&Fault::ShutPort { router: "core-a", port: 2 }).unwrap();
    let title = "10.1.0.1 cannot reach 10.2.0.1";
    let first = json(&site, &["investigate", title], 0).await;
    assert_eq!(first["causes"][0]["kind"], "interface-shutdown", "{first}");

    let ask = async |question: &str| json(&site, &["case", "ask", "case-1", question], 0).await;
    let again = ask("and now?").await;
    assert_eq!(
        [&again["understood"], &again["causes"][0]["kind"]],
        [&first["understood"], &first["causes"][0]["kind"]]
    );
    let amended = ask("What about port 22?").await;
    assert_eq!(amended["understood_as"], "TCP from 10.1.0.1 to 10.2.0.1 on port 22, reported down");
    let other = ask("Can 10.1.0.1 reach core-a?").await;
    assert_eq!((&other["understood_as"], &other["causes"]), (&json!("traffic from 10.1.0.1 to core-a"), &json!([])));
    assert!(
        !json!([other["gaps"], other["hypotheses"], other["findings"]]).to_string().contains("10.2.0.1"),
        "{other}"
    );

    assert_eq!(json(&site, &["case", "report", "case-1"], 0).await, other);
    for (number, report) in ["1", "2", "3", "4"].into_iter().zip([&first, &again, &amended, &other]) {
        assert_eq!(&json(&site, &["case", "report", "case-1", "--question", number], 0).await, report);
    }
    assert!(site.run(&words("case report case-1 --question 5")).await.expect(2).stderr.contains("has had 4 questions"));
    let listed = json(&site, &["case", "list"], 0).await;
    assert_eq!([&listed["question"], &listed["latest_question"]], [&json!(title), &other["question"]]);
    assert_eq!(ask("Write me a poem about autumn").await["understood"], Value::Null);
}

#[tokio::test]
async fn playbooks_are_not_held_to_the_widenings() {
    let running = Network::two_sites(VENDORS).start().await.unwrap();
    let site = site_of(running.devices());
    site.configure(&format!("{FAST}[investigation]\nwidenings = 0"));
    let report = json(&site, &["investigate", "Can edge-a reach 10.2.0.1?"], 0).await;
    assert!(report["checks"].as_array().unwrap().iter().any(|check| check["device"] == "edge-b"), "{report}");
    assert!(!report["gaps"].to_string().contains("scope"), "{report}");
}
