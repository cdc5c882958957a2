//! Replaying stored cases, and their statistics.

use linesman_investigate::{Event, Replay};
use linesman_store::{Filter, RecordKind};
use serde_json::json;

use crate::support::*;

const CURIOUS: &str = "version = 'curious'\nprompts.planner = 'Read r2 first.'";

/// A sound model, which does as the bundle above says.
async fn model() -> Scripted {
    Scripted::start(|asked| match (asked.text().contains("Read r2 first."), asked.starts_a_pass()) {
        (true, true) => call("run_command", run("r2", "show ports")),
        (true, false) => give_up(),
        (false, _) => sound_call(asked),
    })
    .await
}

#[tokio::test]
async fn a_case_is_replayed_with_no_devices_and_a_change_shows() {
    let model = model().await;
    let site = Site::new(&model.section());
    let report = site.investigate("Why is r1 cut off?").await;
    let same = site.cases.replay(report.id, Replay::default(), "tester").await.unwrap();
    assert_eq!(same.before, same.after);
    assert_eq!(same.after.lines.last().unwrap(), "cause r1: interface-shutdown, high");

    let changed = Replay { harness: Some(CURIOUS.into()), ..Replay::default() };
    let changed = site.cases.replay(report.id, changed, "tester").await.unwrap();
    assert_eq!(changed.not_recorded, ["r2: show ports"]);
    assert_eq!(changed.after.lines.last().unwrap(), "verdict unresolved, by model");

    assert_eq!(site.devices.sent(), ["r1 show ports"]);
    assert_eq!((site.cases.list().unwrap().len(), site.cases.report(report.id).unwrap()), (1, report));
    let records = site.store.list(&Filter::default()).unwrap();
    let count = |kind| records.iter().filter(|record| record.header.kind == kind).count();
    assert_eq!((count(RecordKind::Check), count(RecordKind::ModelCall)), (1, model.asked().len()));
}

#[tokio::test]
async fn playbooks_are_replayed_from_their_rows() {
    let site = Site::new("");
    site.devices.reply("r1", "show addresses", "address interface=eth0 address=192.0.2.1 length=24");
    let id = site.investigate("Is r1 cut off from r3?").await.id;
    let sent = site.devices.sent();
    let replayed = site.cases.replay(id, Replay::default(), "tester").await.unwrap();
    assert!(replayed.before.lines.contains(&"check r1: show addresses".to_owned()));
    assert_eq!((replayed.before, replayed.not_recorded, sent), (replayed.after, vec![], site.devices.sent()));
}

#[tokio::test]
async fn one_decision_is_asked_again_with_one_thing_changed() {
    let (model, other) = (model().await, Scripted::start(|_| give_up()).await);
    let site = Site::new(&format!("{}[models.other]\n{}", model.section(), other.keys()));
    let id = site.investigate("Why is r1 cut off?").await.id;
    let trace = site.cases.trace(id).unwrap();
    let steps: Vec<u64> =
        trace.iter().filter(|entry| matches!(entry.event, Event::Model(_))).map(|entry| entry.n).collect();
    let replay =
        async |step: u64, replay: Replay| site.cases.replay(id, Replay { step: Some(step), ..replay }, "tester").await;
    let latest = || model.asked().pop().unwrap();

    let same = replay(steps[2], Replay::default()).await.unwrap();
    assert_eq!((same.before, latest().body), (same.after, model.asked()[2].body.clone()));

    let reworded = replay(steps[0], Replay { harness: Some(CURIOUS.into()), ..Replay::default() }).await.unwrap();
    has(&reworded.before.lines[0], r#""device":"r1""#);
    has(&reworded.after.lines[0], r#""device":"r2""#);

    replay(steps[0], Replay { without: Some("devices".into()), ..Replay::default() }).await.unwrap();
    has(&model.asked()[0].text(), "r1: test");
    lacks(&latest().text(), "r1: test");

    let elsewhere = replay(steps[1], Replay { model: Some("other".into()), ..Replay::default() }).await.unwrap();
    has(&elsewhere.after.lines[0], "conclude");
    assert_eq!(other.asked()[0].contents(), model.asked()[1].contents());

    has(&replay(1, Replay::default()).await.unwrap_err().to_string(), &format!("those are {}, ", steps[0]));
    let unknown = replay(steps[0], Replay { without: Some("Gaps".into()), ..Replay::default() }).await;
    has(&unknown.unwrap_err().to_string(), "it has: Devices");
}

#[tokio::test]
async fn stats_count_failures_empty_searches_and_where_a_case_went_wrong() {
    let site = Site::new("");
    let case = site.outside("Why is r1 cut off?").await;
    case.run("r1", "show ports").await;
    case.call("search_evidence", json!({"terms": ["Gi0/1", "zebra"]})).await;
    case.call("reboot", json!({})).await;
    case.run("r6", "show ports").await;
    case.call("conclude", json!({"verdict": "unresolved"})).await;
    let stats = site.cases.stats().unwrap();
    assert_eq!(json!(stats.tools["run_command"]), json!({"calls": 2, "failures": {"unreachable": 1}}));
    assert_eq!(json!([stats.verdicts, stats.empty_searches]), json!([{"unresolved": 1}, {"zebra": 1}]));
    assert_eq!(stats.troubles[0].what, "reboot: unknown tool");
}
