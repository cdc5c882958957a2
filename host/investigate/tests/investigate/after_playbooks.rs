//! The playbooks go first, and a model changes their verdict only with evidence.

use linesman_core::report::{CaseStatus, Cause};
use linesman_core::{Confidence, FaultKind, Report, Verdict};
use linesman_investigate::{Event, NewCase};
use serde_json::{Value, json};

use crate::support::*;

const SURE: &str = "Which ports are down on r1?";
/// The playbooks find the port, and stay at `medium`.
const UNSURE: &str = "r1 eth1 is down";

fn site(settings: &str) -> Site {
    let site = Site::with_devices(3, settings);
    for (number, device) in [(1, "r1"), (2, "r2"), (3, "r3")] {
        let admin = if device == "r1" { "down" } else { "up" };
        let interfaces = format!(
            "interface name=eth0 admin=up oper=up mtu=1500\ninterface name=eth1 admin={admin} oper={admin} mtu=1500"
        );
        site.devices.reply(device, "show interfaces", interfaces);
        site.devices.reply(
            device,
            "show addresses",
            format!("address interface=eth0 address=10.0.0.{number} length=24"),
        );
        let ignores = u8::from(device == "r1") * 8;
        site.devices.reply(
            device,
            "show stack_settings",
            format!("stack_setting name=arp_ignore value={ignores}\nstack_setting name=proxy_arp value=1"),
        );
    }
    site
}

fn causes(report: &Report) -> Vec<(&str, FaultKind, Confidence)> {
    report.causes.iter().map(|Cause { device, kind, confidence, .. }| (device.as_str(), *kind, *confidence)).collect()
}

const FIRST: (&str, FaultKind, Confidence) = ("r1", FaultKind::InterfaceShutdown, Confidence::Medium);

/// Makes these calls in turn, and then gives up.
async fn model(steps: Vec<(&'static str, Value)>) -> Scripted {
    Scripted::start(move |asked| steps.get(asked.step).map_or_else(give_up, |(tool, it)| call(tool, it.clone()))).await
}

fn against_the_first() -> Value {
    json!({"device": "r1", "kind": "interface-shutdown", "status": "contradicted", "conflicting": ["R1"]})
}

fn read(device: &str) -> (&'static str, Value) {
    ("collect", json!({"devices": [device], "operation": "interfaces", "reason": "to see", "fresh": true}))
}

#[tokio::test]
async fn an_answer_ends_the_case_with_no_model_call() {
    let model = model(Vec::new()).await;
    let report = site(&model.section()).ask(SURE).await;
    assert_eq!(report.verdict, Verdict::Answered);
    assert_eq!((report.planner.as_str(), report.first, model.asked().len()), ("playbooks", None, 0));
}

#[tokio::test]
async fn the_first_report_does_not_wait_for_a_model_and_outlasts_a_cancel() {
    let model = Scripted::start(|_| Says::Nothing).await;
    let site = site(&model.section());
    let id = site.cases.open(NewCase { question: UNSURE.into(), ..NewCase::default() }, "tester").await.unwrap();
    let cancel = async {
        let first = site.cases.first_report(id).await.unwrap();
        assert_eq!((causes(&first), first.status.is_finished(), first.usage.model_calls), (vec![FIRST], false, 0));
        site.cases.cancel(id).await.unwrap()
    };
    let (_, report) = tokio::join!(site.cases.run(id, None), cancel);
    assert_eq!((causes(&report), report.status), (vec![FIRST], CaseStatus::Cancelled));
}

#[tokio::test]
async fn a_model_starts_from_the_location_and_what_is_unusual_there() {
    let model = model(Vec::new()).await;
    let report = site(&model.section()).ask(UNSURE).await;
    let prompt = model.asked()[0].text();
    has(&prompt, "Cause: interface-shutdown at r1 eth1");
    has(&prompt, "name=arp_ignore value=8 (not the default; not on r2 and r3)");
    lacks(&prompt, "proxy_arp");
    has(&prompt, "an inventory of 3 devices, and no other sources");
    assert_eq!((causes(&report), report.planner.as_str(), report.overturned()), (vec![FIRST], "playbooks", None));
}

#[tokio::test]
async fn a_model_that_fails_or_has_no_evidence_leaves_the_verdict_as_it_was() {
    let healthy = ("conclude", json!({"verdict": "healthy", "symptom": ["R1"]}));
    let elsewhere = ("conclude", fault("r2", "interface-shutdown", &["F1"]));
    let renamed = ("conclude", fault("r1", "link-loss", &["F1"]));
    let withdrawn = ("record_finding", json!({"withdraw": "F1"}));
    let rival = ("update_hypothesis", ruled_out("F1"));
    for steps in [
        vec![read("r1"), ("update_hypothesis", against_the_first()), healthy],
        vec![rival.clone(), elsewhere],
        vec![rival, renamed],
        vec![withdrawn],
    ] {
        let model = model(steps.clone()).await;
        let report = site(&model.section()).ask(UNSURE).await;
        assert_eq!(causes(&report), [FIRST], "{steps:?}");
        assert!(report.causes[0].findings.iter().all(|id| report.findings.iter().any(|it| it.id == *id)));
    }
    let dead = Scripted::start(|_| Says::Status(401, json!({}))).await;
    let report = site(&dead.section()).ask(UNSURE).await;
    assert_eq!((causes(&report), report.planner.as_str()), (vec![FIRST], "playbooks-fallback"));
}

#[tokio::test]
async fn a_cause_elsewhere_stands_beside_the_first_until_that_is_ruled_out() {
    let (rival, blame) = (("update_hypothesis", ruled_out("R1")), ("conclude", fault("r2", "other", &["R2"])));
    let beside = model(vec![read("r2"), rival, blame.clone()]).await;
    let report = site(&beside.section()).ask(UNSURE).await;
    assert_eq!(causes(&report), [FIRST, ("r2", FaultKind::Other, Confidence::Medium)]);

    let instead = model(vec![read("r2"), ("update_hypothesis", against_the_first()), blame]).await;
    let site = site(&instead.section());
    let report = site.ask(UNSURE).await;
    assert_eq!(
        (causes(&report), report.planner.as_str()),
        (vec![("r2", FaultKind::Other, Confidence::Medium)], "model")
    );
    let text = linesman_investigate::report::text(&report, linesman_investigate::report::Detail::Brief);
    has(text.split_once("The playbooks first said").unwrap().1, "r1: interface-shutdown, medium confidence");
    has(
        site.results(report.id).last().unwrap(),
        "Confidence in other on r2 is capped at medium: the playbooks did not reach",
    );
}

#[tokio::test]
async fn new_evidence_for_the_playbooks_own_cause_makes_it_sure() {
    let steps = vec![
        read("r1"),
        ("update_hypothesis", ruled_out("R1")),
        ("conclude", fault("r1", "interface-shutdown", &["R2"])),
    ];
    let model = model(steps).await;
    let site = site(&model.section());
    let report = site.ask(UNSURE).await;
    assert_eq!(causes(&report), [("r1", FaultKind::InterfaceShutdown, Confidence::High)]);
    has(site.results(report.id).last().unwrap(), "Confidence in interface-shutdown on r1 is high");
}

#[tokio::test]
async fn a_case_that_is_resumed_after_its_first_report_gives_no_second_one() {
    let silent = Scripted::start(|_| Says::Nothing).await;
    let mut site = site(&silent.section());
    let id = site.cases.open(NewCase { question: UNSURE.into(), ..NewCase::default() }, "tester").await.unwrap();
    tokio::select! {
        _ = site.cases.run(id, None) => panic!("the model never answers"),
        first = site.cases.first_report(id) => drop(first.unwrap()),
    }
    let model = model(Vec::new()).await;
    site.restart(&model.section());
    assert_eq!((causes(&site.cases.run(id, None).await.unwrap()), model.asked().len()), (vec![FIRST], 1));
    let trace = site.cases.trace(id).unwrap();
    assert_eq!(trace.iter().filter(|entry| matches!(entry.event, Event::FirstReport { .. })).count(), 1);
}

#[tokio::test]
async fn an_outside_planner_calls_on_the_playbooks_and_is_held_to_the_same_rule() {
    let site = site("");
    let sure = site.outside(SURE).await;
    has(&sure.call("run_playbooks", json!({})).await, "settled it. The case has ended as answered");

    let unsure = site.outside(UNSURE).await;
    has(&unsure.call("run_playbooks", json!({})).await, "name=arp_ignore value=8");
    has(&unsure.call("run_playbooks", json!({})).await, "already run");
    has(&unsure.call("conclude", json!({"verdict": "unresolved"})).await, "ended as fault");
    assert_eq!((causes(&unsure.report()), unsure.report().verdict), (vec![FIRST], Verdict::Fault));
}
