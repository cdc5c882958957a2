//! Budgets, repeats and runaways.

use linesman_core::Verdict;
use linesman_core::report::CaseStatus;
use serde_json::json;

use crate::support::*;

fn endless(asked: &Asked) -> Says {
    call("run_command", with(run(&format!("r{}", asked.step % 5 + 1), "show ports"), json!({"fresh": true})))
}

#[tokio::test]
async fn at_four_fifths_the_planner_is_told_and_at_the_limit_the_host_writes_the_report() {
    let priced = "prices = { input = 1000.0, output = 0.0 }\n";
    for (key, limit, model_calls) in [("steps", 5, 5), ("tokens", 5500, 5), ("money", 5, 5), ("commands", 5, 6)] {
        let model = Scripted::start(endless).await;
        let site = Site::new(&format!("{}{priced}[budgets.case]\n{key} = {limit}", model.section()));
        let report = site.investigate("Why?").await;
        assert_eq!(
            (report.verdict, report.status, report.planner.as_str()),
            (Verdict::Unresolved, CaseStatus::Completed, "model")
        );
        has(&report.notes[0], &format!("budgets.case.{key}"));
        assert_eq!((model.asked().len(), site.devices.sent().len()), (model_calls, 5), "{key}");
        lacks(model.asked()[3].last(), "nearly spent");
        has(model.asked()[4].last(), "nearly spent");
    }
}

#[tokio::test]
async fn the_budget_of_devices_holds_for_playbooks_too() {
    let site = Site::new("[budgets.case]\ndevices = 2");
    let report = site.investigate("Is anything wrong?").await;
    has(&report.notes.concat(), "budgets.case.devices");
    let asked: std::collections::BTreeSet<_> = report.checks.iter().map(|check| &check.device).collect();
    assert_eq!((asked.len(), report.verdict), (2, Verdict::Unresolved));
}

#[tokio::test]
async fn a_days_budget_spans_cases_and_restarts() {
    let model = Scripted::start(endless).await;
    let settings = format!("{}[budgets.case]\nsteps = 3\n[budgets.day]\nsteps = 4", model.section());
    let (mut site, day) = (Site::new(&settings), jiff::Timestamp::now().as_second() / 86_400);
    site.investigate("Why?").await;
    site.restart(&settings);
    let report = site.investigate("Why?").await;
    let is_same_day = day == jiff::Timestamp::now().as_second() / 86_400;
    assert!(
        !is_same_day || (model.asked().len() == 4 && report.notes[0].contains("budgets.day.steps")),
        "{:?}",
        report.notes
    );
}

#[tokio::test]
async fn a_model_that_hangs_does_not_outlast_the_case() {
    let model = Scripted::start(|_| Says::Nothing).await;
    let report =
        Site::new(&format!("{}timeout = '1h'\n[budgets.case]\ntime = '1s'", model.section())).investigate("Why?").await;
    assert_eq!((report.verdict, report.status), (Verdict::Unresolved, CaseStatus::Completed));
    assert!(report.notes.iter().any(|note| note.contains("time that was left") || note.contains("budgets.case.time")));
}

#[tokio::test]
async fn the_third_like_failure_is_named_and_the_same_call_is_not_run_again() {
    let site = Site::new("");
    let case = site.outside("Why is r1 cut off?").await;
    for _ in 0..4 {
        case.call("run_command", run("r1", "show nonsense")).await;
    }
    let results = site.results(case.id);
    lacks(&results[1], "of its sort");
    has(&results[2], "This is failure 3 of its sort (rejected on r1)");
    has(&results[3], "was not run again");
    assert_eq!(site.devices.sent().len(), 3);
}

#[tokio::test]
async fn a_runaway_call_rate_stops_the_case() {
    let model = Scripted::start(|_| Says::Calls(vec![("find_devices".into(), "{}".into()); 500])).await;
    let site = Site::new(&format!("{}[investigation]\nrunaway_calls = 5", model.section()));
    let report = site.investigate("Why?").await;
    has(&report.notes[0], "5 calls that added nothing");
}

#[tokio::test]
async fn a_pass_that_adds_no_evidence_ends_the_case() {
    let model = Scripted::start(|_| call("run_command", run("r1", "show routes"))).await;
    let site = Site::new(&format!("{}context_tokens = 8192", model.section()));
    site.devices.reply("r1", "show routes", "route 10.1.2.3 via 10.4.5.6\n".repeat(200));
    has(&site.investigate("Why?").await.notes[0], "a whole pass added no evidence");
    assert_eq!(model.asked().iter().filter(|asked| asked.starts_a_pass()).count(), 2);
}

#[tokio::test]
async fn a_tool_that_is_switched_off_is_neither_offered_nor_run() {
    let site = Site::new("[investigation]\ndisabled_tools = ['run_command']");
    assert!(site.cases.tools().iter().all(|tool| tool.spec.name != "run_command" && !tool.spec.description.is_empty()));
    has(&site.outside("Why?").await.call("run_command", run("r1", "show ports")).await, "you have no tool");
    assert_eq!(site.devices.sent(), [""; 0]);
}

#[tokio::test]
async fn playbooks_take_the_alerts_over_once_their_tokens_are_spent_and_people_keep_the_model() {
    let model = Scripted::start(endless).await;
    let site = Site::new(&format!("{}[budgets.case]\nsteps = 6\n[budgets.unattended]\ntokens = 3000", model.section()));
    let alerts = linesman_investigate::ALERTS;
    for (requester, planner, asked) in
        [(alerts, "playbooks-fallback", 3), (alerts, "playbooks-fallback", 3), ("noc", "model", 9)]
    {
        let new = linesman_investigate::NewCase { question: "Is r1 well?".into(), ..Default::default() };
        let id = site.cases.open(new, requester).await.unwrap();
        site.cases.run(id, None).await.unwrap();
        assert_eq!((site.cases.report(id).unwrap().planner.as_str(), model.asked().len()), (planner, asked));
    }
}
