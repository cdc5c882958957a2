//! Findings, hypotheses, scope, and what a verdict needs.

use linesman_core::report::{HypothesisStatus, Joined};
use linesman_core::{Confidence, StateKind, Verdict};
use linesman_investigate::Reply;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn absence_is_not_proved_while_a_device_is_unreachable() {
    let site = Site::new("");
    let case = site.outside("Is there a Gi0/9 on r5 or r6?").await;
    let (answered, silent) = (case.run("r5", "show ports").await, case.run("r6", "show ports").await);
    let absent = |evidence: &str, more| with(with(finding(evidence, "Gi0/9", ""), json!({"kind": "absent"})), more);
    has(&case.call("record_finding", absent(&answered, json!({}))).await, "unverified: the claim covers r6");
    has(
        &case.call("record_finding", absent(&format!("{answered}, {silent}"), json!({}))).await,
        "ended as unreachable",
    );
    let narrowed = case.call("record_finding", absent(&answered, json!({"devices": ["r5"]}))).await;
    has(&narrowed, "F3: verified. Computed: Gi0/9 is not in `show ports` on r5");
    for _ in 0..3 {
        has(&case.call("conclude", json!({"verdict": "healthy", "symptom": ["F3"]})).await, "a whole answer from r6");
    }
    let report = case.report();
    assert_eq!((report.verdict, report.gaps[0].device.as_deref()), (Verdict::Unresolved, Some("r6")));
    has(&case.call("run_command", run("r5", "show more")).await, "has ended");
}

#[tokio::test]
async fn an_answer_is_not_taken_as_whole_while_a_device_is_silent() {
    let site = Site::new("");
    let case = site.outside("Is there a Gi0/9 on r5 or r6?").await;
    let answered = case.run("r5", "show ports").await;
    case.run("r6", "show ports").await;
    case.call("record_finding", with(finding(&answered, "Gi0/9", ""), json!({"kind": "absent", "devices": ["r5"]})))
        .await;
    let nowhere = json!({"verdict": "answered", "answer": "Nowhere.", "symptom": ["F1"]});
    has(&case.call("conclude", nowhere).await, "a whole answer from r6");
}

#[tokio::test]
async fn only_this_cases_checks_can_be_cited() {
    let site = Site::new("");
    let theirs = site.outside("Ports?").await.run("r1", "show ports").await;
    let case = site.outside("Ports?").await;
    for evidence in [theirs.as_str(), "ev-999", "the table above", ""] {
        has(&case.call("record_finding", finding(evidence, "Gi0/1", "up")).await, "unverified");
    }
    let report = case.report();
    assert_eq!((report.findings.len(), verified(&report).len()), (4, 0));
}

#[tokio::test]
async fn the_host_computes_a_delta() {
    let site = Site::new("");
    [17, 59].iter().for_each(|count| site.devices.reply("r1", "show errors", format!("Gi0/1: {count} CRC, 3 drops")));
    let case = site.outside("Errors on r1?").await;
    case.call("record_finding", finding(&case.run("r1", "show errors").await, "Gi0/1", "17")).await;
    let second =
        with(finding(&case.run("r1", "show errors").await, "Gi0/1", "59"), json!({"kind": "delta", "since": "F1"}));
    has(&case.call("record_finding", second).await, "F2: verified. Computed: rose by 42 in");
}

#[tokio::test]
async fn a_rejected_hypothesis_returns_only_with_new_evidence() {
    let site = Site::new("");
    let case = site.outside("Why is r1 cut off?").await;
    has(&case.call("update_hypothesis", ruled_out("F1")).await, "not a verified finding");
    case.see("r1", "Gi0/1", "up").await;
    case.see("r1", "Gi0/2", "disabled").await;
    has(
        &case.call("update_hypothesis", with(ruled_out("F1"), json!({"device": "r1", "kind": "link-down"}))).await,
        "H1 contradicted",
    );
    for back in [json!({"id": "H1"}), json!({"statement": "the other port is DOWN!"})] {
        let back = with(back, json!({"status": "supported", "supporting": ["F2"]}));
        has(&case.call("update_hypothesis", back).await, "returns only with");
    }
    has(&case.call("conclude", fault("r1", "link-down", &["F2"])).await, "new evidence for H1");
    case.see("r2", "Gi0/2", "disabled").await;
    has(
        &case.call("update_hypothesis", json!({"id": "H1", "status": "supported", "supporting": ["F3"]})).await,
        "H1 supported",
    );
    has(&case.call("conclude", fault("r1", "link-down", &["F3"])).await, "why F1 conflicts with H1");
}

#[tokio::test]
async fn a_withdrawn_finding_leaves_the_facts_and_a_failed_check_names_what_it_leaves_open() {
    let site = Site::new("");
    let case = site.outside("Why is r1 cut off?").await;
    case.see("r1", "Gi0/1", "up").await;
    case.call("update_hypothesis", ruled_out("F1")).await;
    has(&case.call("record_finding", json!({"withdraw": "F1"})).await, "F1 is withdrawn");
    lacks(&site.cases.briefing(case.id, true).unwrap().instructions, "Gi0/1");
    has(&case.call("run_command", with(run("r6", "show ports"), json!({"hypothesis": "H1"}))).await, "leaves H1 open");
    let report = case.report();
    assert_eq!((report.findings.len(), report.hypotheses[0].status), (0, HypothesisStatus::Open));
    assert_eq!(report.hypotheses[0].missing, ["`show ports` on r6 (unreachable)"]);
    assert_eq!(report.gaps[0].hypothesis.as_deref(), Some("H1"));
}

#[tokio::test]
async fn a_verdict_needs_a_symptom_an_explanation_a_rival_and_no_loose_contradiction() {
    let site = Site::new("");
    site.devices.reply("r1", "show other", "Gi0/2 is up");
    let case = site.outside("Why is r1 cut off?").await;
    for (command, status) in [("show ports", "disabled"), ("show other", "up")] {
        let seen = finding(&case.run("r1", command).await, "Gi0/2", status);
        case.call("record_finding", with(seen, json!({"attribute": "status"}))).await;
    }
    let verdict = fault("r1", "interface-shutdown", &["F1"]);
    let refusal = case.call("conclude", with(verdict.clone(), json!({"symptom": [], "explanation": ""}))).await;
    ["the symptom", "an explanation", "strongest rival", "F1 disagrees with F2"]
        .iter()
        .for_each(|what| has(&refusal, what));
    case.call("update_hypothesis", ruled_out("F2")).await;
    has(
        &case.call("conclude", with(verdict, json!({"contradictions": "That table is stale."}))).await,
        "ended as fault",
    );
    let report = case.report();
    has(&report.disagreements[0].summary, "status of Gi0/2 is disabled in ev-1 but up in ev-2");
}

#[tokio::test]
async fn stale_evidence_carries_no_verdict() {
    let site = Site::new("[investigation]\nfresh_for = '1ms'");
    let case = site.outside("Is Gi0/1 up on r1?").await;
    case.see("r1", "Gi0/1", "up").await;
    tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    has(&case.call("conclude", json!({"verdict": "healthy", "symptom": ["F1"]})).await, "a fresh sample for F1");
    let report = site.cases.cancel(case.id).await.unwrap();
    has(&report.notes[0], "proposed the verdict \"healthy\"");
}

#[tokio::test]
async fn the_host_caps_confidence() {
    for (kind, findings, also_ask, cap) in [
        ("link-down", &["F1", "F2"][..], "r2", None),
        ("link-down", &["F1"], "r2", Some("only one end was seen")),
        ("interface-shutdown", &["F2"], "r2", Some("no finding comes from r1 itself")),
        ("interface-shutdown", &["F1"], "r6", Some("a check on r6 failed (unreachable")),
        ("interface-shutdown", &["F1", "F9"], "r2", Some("not verified")),
    ] {
        let site = Site::new("");
        let case = site.outside("Why is r1 cut off?").await;
        case.see("r1", "Gi0/2", "disabled").await;
        case.see("r2", "Gi0/1", "up").await;
        case.run(also_ask, "show ports").await;
        case.call("update_hypothesis", ruled_out("F2")).await;
        case.call("conclude", fault("r1", kind, findings)).await;
        let cause = case.report().causes.remove(0);
        assert_eq!(cause.confidence, cap.map_or(Confidence::High, |_| Confidence::Medium), "{cause:?}");
        has(&cause.caps.concat(), cap.unwrap_or(""));
    }
}

#[tokio::test]
async fn the_timeline_keeps_was_apart_from_is() {
    let site = Site::new("");
    let (now, hour) = (jiff::Timestamp::now(), jiff::SignedDuration::from_hours(1));
    site.devices.reply("r1", "show clock", (now + hour).strftime("%H:%M:%S.000 CET %a %b %d %Y").to_string());
    site.devices.reply(
        "r1",
        "show logging",
        now.strftime("*%b %d %H:%M:%S: Interface Gi0/1, changed state to down").to_string(),
    );
    let case = site.outside("Is Gi0/1 up on r1?").await;
    case.run("r1", "show clock").await;
    case.see("r1", "Gi0/1", "up").await;
    case.call("record_finding", finding(&case.run("r1", "show logging").await, "Gi0/1", "down")).await;
    case.call("update_hypothesis", ruled_out("F1")).await;
    has(&case.call("conclude", fault("r1", "link-flapping", &["F2"])).await, "what was, not what is");
    let report = case.report();
    let (was, is) = (&report.timeline[0], &report.timeline[1]);
    assert_eq!((was.state, is.state), (StateKind::Historical, StateKind::Current));
    assert!((was.at.unwrap().duration_since(now - hour)).as_secs().abs() < 600);
    has(was.doubt.as_ref().unwrap(), "not synchronised");
}

#[tokio::test]
async fn scope_grows_with_a_reason_and_past_its_limit_needs_the_operator() {
    let site = Site::new("[investigation]\nwidenings = 1");
    site.devices.reply("r1", "show neighbors", "neighbor interface=Gi0/3 remote_name=r5.example.net");
    let case = site.outside("Why is r1 cut off?").await;
    case.call("collect", json!({"devices": "r1", "operation": "neighbors"})).await;
    for device in ["r2", "r3", "r5"] {
        case.run(device, "show ports").await;
    }
    has(&case.call("run_command", run("r4", "show ports")).await, "nothing was sent: r4 is outside the case's scope");
    case.call("ask_operator", json!({"question": "May I read r4?"})).await;
    has(&case.call("run_command", run("r1", "show more")).await, "waits for the operator");
    site.cases.answer(case.id, Reply { text: "yes".into(), devices: vec!["r4".into()] }, "tester").await.unwrap();
    case.run("r4", "show ports").await;
    let report = case.report();
    let scope: Vec<_> =
        report.scope.iter().map(|entry| (entry.device.as_str(), entry.joined, entry.why.as_str())).collect();
    let expected = [
        ("r1", Joined::Named, "the question names it"),
        ("r2", Joined::Neighbor, "the inventory links it to r1"),
        ("r3", Joined::Widened, "to see"),
        ("r5", Joined::Neighbor, "LLDP joins it to r1 (ev-1)"),
        ("r4", Joined::Allowed, "the operator chose it"),
    ];
    assert_eq!(scope, expected);
    assert_eq!(report.gaps, []);
}

#[tokio::test]
async fn a_sweep_records_facts_and_no_verdict() {
    let site = Site::new("");
    [5, 90].iter().for_each(|count| {
        site.devices.reply("r1", "show counters", format!("counter interface=eth0 rx_errors={count}"))
    });
    let new = linesman_investigate::NewCase {
        question: "Errors on r1?".into(),
        planner: Some(linesman_investigate::Planner::Outside),

        ..Default::default()
    };
    let id = site
        .cases
        .open(new, linesman_investigate::Asker { pace: linesman_investigate::Pace::Instant, .."tester".into() })
        .await
        .unwrap();
    let path = r#"{"name": "path", "source": "r1", "destination": "r2", "protocol": "icmp", "port": 22}"#;
    has(&site.cases.call(id, "sweep", path).await.unwrap().text, "ICMP has no ports");
    let reply = site.cases.call(id, "sweep", r#"{"name": "counters", "devices": ["r1"]}"#).await.unwrap();
    has(&reply.text, r#"subject="eth0" value="90" (rose by 85"#);
    assert_eq!(site.cases.report(id).unwrap().verdict, Verdict::Unresolved);
}
