//! Stopping a case anywhere, and going on with it.

use linesman_core::report::CaseStatus;
use linesman_core::{CaseId, Verdict};
use linesman_investigate::{CaseError, Event, Reply};
use linesman_store::{Filter, RecordKind};
use linesman_store::{Sealed, Table};
use serde_json::json;
use tokio::sync::mpsc;

use crate::support::*;

/// Drops the run once it has made this many entries in its trace. Returns false if it ended first.
async fn interrupt(site: &Site, id: CaseId, entries: usize) -> bool {
    let (progress, mut seen) = mpsc::unbounded_channel();
    let enough = async {
        for _ in 0..entries {
            seen.recv().await;
        }
    };
    tokio::select! {
        biased;
        // Waits for the writes that were queued, which a killed process would either have made or not.
        () = enough => site.store.put(Table::new("test", 1), "flush", &()).await.is_ok(),
        _ = site.cases.run(id, Some(progress)) => false,
    }
}

fn reply(text: &str) -> Reply {
    Reply { text: text.into(), ..Reply::default() }
}

#[tokio::test]
async fn a_case_stopped_at_any_step_resumes_and_repeats_no_check() {
    let model = Scripted::start(sound_call).await;
    for entries in 1.. {
        let mut site = Site::new(&model.section());
        let id = site.open("Why is r1 cut off?").await;
        if !interrupt(&site, id, entries).await {
            assert!(entries > 12);
            break;
        }
        site.restart(&model.section());
        let report = site.cases.run(id, None).await.unwrap();
        assert_eq!((report.verdict, report.findings.len()), (Verdict::Fault, 2), "after {entries} entries");
        assert_eq!(site.devices.sent(), ["r1 show ports"], "after {entries} entries");
    }
}

#[tokio::test]
async fn playbooks_resume_from_their_stored_rows() {
    let mut site = Site::new("");
    let id = site.open("Is r1 cut off from r3?").await;
    assert!(interrupt(&site, id, 8).await);
    site.restart("");
    let paused = site.cases.report(id).unwrap();
    assert_eq!(paused.status, CaseStatus::Paused);
    let finished = |entry: linesman_investigate::TraceEntry| match entry.event {
        Event::Check { check, .. } if check.device != "r6" => Some(format!("{} {}", check.device, check.command)),
        _ => None,
    };
    let finished: Vec<String> = site.cases.trace(id).unwrap().into_iter().filter_map(finished).collect();
    assert_eq!(site.cases.run(id, None).await.unwrap().status, CaseStatus::Completed);
    assert!(!finished.is_empty());
    for check in finished {
        assert_eq!(site.devices.sent().iter().filter(|sent| **sent == check).count(), 1, "{check}");
    }
}

#[tokio::test]
async fn a_question_parks_the_case_and_a_follow_up_continues_it() {
    let model = Scripted::start(|asked| match asked.text() {
        text if text.contains("G1: And Gi0/1?") => {
            call("conclude", json!({"verdict": "answered", "answer": "Up.", "symptom": ["F2"]}))
        }
        text if text.contains("The operator answered: Since noon.") => sound_call(asked),
        _ => call("ask_operator", json!({"question": "Since when?"})),
    })
    .await;
    let settings = format!("{}[budgets.case]\nsteps = 6", model.section());
    let mut site = Site::new(&settings);
    let parked = site.investigate("Why is r1 cut off?").await;
    assert_eq!((parked.status, parked.awaiting.as_deref()), (CaseStatus::AwaitingOperator, Some("Since when?")));
    site.restart(&settings);
    let id = parked.id;
    assert_eq!(site.cases.run(id, None).await.unwrap().status, CaseStatus::AwaitingOperator);
    assert!(matches!(site.cases.ask(id, reply("And?"), "tester").await, Err(CaseError::Conflict(_))));
    site.cases.answer(id, reply("Since noon."), "tester").await.unwrap();
    assert_eq!(site.cases.run(id, None).await.unwrap().verdict, Verdict::Fault);

    site.cases.ask(id, reply("And Gi0/1?"), "tester").await.unwrap();
    let report = site.cases.run(id, None).await.unwrap();
    assert_eq!((report.question.as_str(), report.verdict, report.causes.len()), ("And Gi0/1?", Verdict::Answered, 0));
    has(model.asked().pop().unwrap().last(), "was fault, interface-shutdown on r1");
    has(&site.cases.replay(id, Default::default(), "tester").await.unwrap_err().to_string(), "was asked again");
    assert_eq!(site.devices.sent().len(), 1);
}

#[tokio::test]
async fn a_running_case_can_be_cancelled_but_not_run_twice() {
    let model = Scripted::start(|asked| if asked.step < 2 { sound_call(asked) } else { Says::Nothing }).await;
    let site = Site::new(&model.section());
    let id = site.open("Why is r1 cut off?").await;
    let (progress, mut seen) = mpsc::unbounded_channel();
    let cancel = async {
        while !matches!(seen.recv().await, Some(linesman_investigate::TraceEntry { event: Event::Tool { name, .. }, .. }) if name == "record_finding")
        {
        }
        assert!(matches!(site.cases.run(id, None).await, Err(CaseError::Conflict(_))));
        site.cases.cancel(id).await.unwrap()
    };
    let (ran, cancelled) = tokio::join!(site.cases.run(id, Some(progress)), cancel);
    assert_eq!(ran.unwrap(), cancelled);
    assert_eq!((cancelled.status, verified(&cancelled).len()), (CaseStatus::Cancelled, 1));
}

#[tokio::test]
async fn the_trace_and_the_log_hold_each_prompt_and_reply() {
    let model = Scripted::start(sound_call).await;
    let site = Site::new(&model.section());
    let report = site.investigate("Why is r1 cut off?").await;
    let (mut prompt, mut versions) = (String::new(), None);
    for entry in site.cases.trace(report.id).unwrap() {
        match entry.event {
            Event::Start { versions: its, .. } => versions = Some(its),
            Event::Model(call) => {
                has(&call.raw, "tool_calls");
                has(&site.store.get(call.evidence.unwrap()).unwrap().text, "tool_calls");
                prompt += &json!([call.system, call.messages]).to_string();
            }
            _ => {}
        }
    }
    for content in model.asked().pop().unwrap().contents() {
        has(&prompt, &json!(content).to_string());
    }
    assert!(versions.unwrap().tools.contains(&"run_command@1".to_owned()));
    let last = site.store.list(&Filter { case: Some(report.id), ..Filter::default() }).unwrap().pop().unwrap();
    assert_eq!(
        (last.header.kind, report.checkpoint.lines().nth(1)),
        (RecordKind::Report, Some(&*last.id.0.to_string()))
    );
}

#[tokio::test]
async fn a_store_that_fails_still_leaves_a_report() {
    let site = Site::new("");
    let id = site.open("Is r1 cut off from r3?").await;
    site.store.close();
    let report = site.cases.run(id, None).await.unwrap();
    assert_eq!(
        (report.status, report.verdict, site.devices.sent().len()),
        (CaseStatus::Failed, Verdict::Unresolved, 0)
    );
    has(&report.notes.concat(), "not in the evidence log");
}

#[tokio::test]
async fn a_case_from_a_newer_release_is_left_untouched() {
    let site = Site::new("");
    let (key, newer) = (format!("{:020}", 7), Table::<u32, Sealed>::new("cases", 2));
    site.store.seal(newer, &key, &7, &[]).await.unwrap();
    has(&site.cases.cancel(CaseId(7)).await.unwrap_err().to_string(), "use a newer release");
    assert_eq!(site.store.load(newer, &key).unwrap(), Some(7));
}

/// The fixture is what the first release stored for one synthetic case. It is never regenerated.
#[tokio::test]
async fn a_case_of_the_first_format_still_opens() {
    let stored = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/cases/v1.json")).unwrap();
    let site = Site::new("");
    for (table, key, value) in serde_json::from_slice::<Vec<(String, String, serde_json::Value)>>(&stored).unwrap() {
        site.store.seal(Table::new(table.leak(), 1), &key, &value, &[]).await.unwrap();
    }
    let report = site.cases.report(CaseId(1)).unwrap();
    assert_eq!((report.verdict, verified(&report)), (Verdict::Fault, vec!["Gi0/2 is disabled", "Gi0/1 is up"]));
    has(&site.results(CaseId(1)).concat(), "The case has ended as fault");
    site.cases.ask(CaseId(1), reply("And now?"), "tester").await.unwrap();
    has(&site.cases.briefing(CaseId(1), true).unwrap().instructions, "F2 verified");
    assert_eq!((report.hypotheses.len(), site.cases.report(CaseId(1)).unwrap().hypotheses.len()), (1, 0));
    assert_eq!(site.cases.report_on(CaseId(1), 1).unwrap(), report);
}
