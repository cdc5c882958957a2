//! Changing the harness, and saving a case as a scenario.

use linesman_investigate::{Harness, Rollout};
use linesman_lab::Recording;
use linesman_lab::scenario::is_held_out;
use serde_json::{Value, json};

use crate::eval::{calls, says, site_with_model};
use crate::support::{Ran, TestSite, linesman};

const NO_DEVICES: &str = "name,host,platform\n";

#[tokio::test]
async fn a_candidate_that_loses_an_earlier_success_or_reaches_too_far_is_turned_down() {
    let site = TestSite::unpinned(NO_DEVICES, "");
    let compare = async |change: &str| {
        site.write("candidate.toml", format!("version = '2'\n{change}"));
        site.run(&["harness", "compare", "candidate.toml", "--scenario", "wan-link-loss", "--json"]).await
    };
    let comparison = compare("reason = 'Gentler.'\nplaybooks.probe_packets = 11").await.expect(1).json();
    assert_eq!(comparison[0]["lost"], json!([["wan-link-loss", "is no longer right"]]));

    for (change, advice) in [
        ("playbooks.probe_packets = 11", "`reason`"),
        ("reason = 'Easier.'\nscorer.found = true", "scorer"),
        ("reason = 'Clearer.'\nprompts.planner = 'Guess.'", "no [model]"),
    ] {
        let ran = compare(change).await.expect(2);
        assert!(ran.stderr.contains(advice), "{}", ran.stderr);
    }

    // Holding on a few scenarios is not enough.
    compare("reason = 'Further.'\nplaybooks.max_hops = 40").await.expect(0);
    let refused = site.run(&["harness", "promote", "candidate.toml", "--yes"]).await.expect(1);
    assert!(refused.stderr.contains("harness compare"), "{}", refused.stderr);
}

#[tokio::test]
async fn a_candidate_is_staged_promoted_and_rolled_back_and_a_case_keeps_its_bundle() {
    const MARK: &str = "A prompt on trial.";
    let site = TestSite::unpinned(NO_DEVICES, "");
    let file = site.write("candidate.toml", format!("version = '2'\nreason = 'Why not.'\nprompts.planner = '{MARK}'"));
    let mut rollout = Rollout::load(&site.dir().join("harness")).unwrap();
    rollout.compared(&Harness::load(&file).unwrap(), &Harness::default(), true, "test").unwrap();
    let open = async || site.run(&["case", "open", "Why?", "--json"]).await.expect(0).json().remove(0);
    let has_mark = |briefing: &Value| briefing["instructions"].as_str().unwrap().contains(MARK);

    site.run(&["harness", "stage", "candidate.toml", "--share", "50", "--yes"]).await.expect(0);
    assert_ne!(has_mark(&open().await), has_mark(&open().await));

    site.run(&["harness", "promote", "candidate.toml"]).await.expect(2);
    site.run(&["harness", "promote", "candidate.toml", "--yes"]).await.expect(0);
    let begun = open().await;
    assert!(has_mark(&begun) && has_mark(&open().await));
    assert!(site.run(&["harness", "show"]).await.expect(0).stdout.contains(MARK));

    site.run(&["harness", "rollback"]).await.expect(0);
    assert!(!has_mark(&open().await));
    assert!(has_mark(&site.run(&["case", "facts", begun["id"].as_str().unwrap(), "--json"]).await.expect(0).json()[0]));
    let status = site.run(&["harness", "status", "--json"]).await.expect(0).json().remove(0);
    assert_eq!((&status["serving"], status["history"].as_array().unwrap().len()), (&json!("1"), 4));
}

#[tokio::test]
async fn a_proposal_reads_no_held_out_trace_is_compared_and_promotes_nothing() {
    let faults = || linesman_lab::Scenario::all().iter().filter(|it| !it.kinds().is_empty()).map(|it| it.name.as_str());
    let [working, held_out] = [false, true].map(|wanted| faults().find(|name| is_held_out(name) == wanted).unwrap());
    let (site, requests) = site_with_model(move |request| {
        let prompt = request["messages"].to_string();
        let Some((_, trace)) = prompt.split_once("\\nstep ") else {
            return calls("conclude", &[json!({"verdict": "unresolved", "missing": ["I gave up."]})]);
        };
        let step: u64 = trace.split(':').next().unwrap().parse().unwrap();
        says(json!({"scenario": working, "step": step, "why": "It gave up.", "text": "prompts.planner", "old": "", "new": "Never give up."}))
    })
    .await;
    let both = format!("{working},{held_out}");
    let ran = site.run(&["harness", "propose", "--out", "draft.toml", "--scenario", &both, "--json"]).await.expect(0);
    assert_eq!([&ran.json()[0]["working"]["of"], &ran.json()[0]["held_out"]["of"]], [1, 1]);

    let draft = Harness::load(&site.dir().join("draft.toml")).unwrap();
    assert_eq!(draft.prompts.planner, Harness::default().prompts.planner + " Never give up.");
    assert!(draft.reason.unwrap().contains(working));
    let requests: Vec<String> = requests.lock().unwrap().iter().map(Value::to_string).collect();
    assert!(requests.iter().all(|request| !request.contains(held_out)));
    assert!(requests.last().unwrap().contains("Never give up."));
    assert!(!site.run(&["harness", "show"]).await.expect(0).stdout.contains("Never give up."));
}

#[tokio::test]
async fn a_saved_case_is_scored_with_no_devices() {
    let recording = Recording::embedded("wan-prefix-list").unwrap();
    let served = recording.serve().await.unwrap();
    let run = async |arguments: &[&str]| Ran::of(linesman(arguments).env("LINESMAN_SITE", served.site_dir())).await;
    let report = run(&["investigate", &recording.question, "--json"]).await.expect(0).json().remove(0);
    let (id, cause) = (report["id"].as_str().unwrap(), format!("{}=prefix-list", recording.truth.faults[0].nodes[0]));
    run(&["case", "save", id, "outage", "--cause", &cause]).await.expect(0);
    run(&["case", "save", id, "mislabelled", "--healthy"]).await.expect(0);
    run(&["case", "save", id, "outage", "--healthy"]).await.expect(2);
    run(&["case", "save", id, "../up", "--healthy"]).await.expect(2);

    let elsewhere = TestSite::unpinned(NO_DEVICES, "");
    std::fs::rename(served.site_dir().join("scenarios"), elsewhere.dir().join("scenarios")).unwrap();
    drop(served);
    let ran = elsewhere.run(&["eval", "--scenario", "saved-*"]).await.expect(0);
    assert!(
        ran.stdout.lines().last().unwrap().starts_with("faults 1, found 1, healthy 1, false_alarms 1"),
        "{}",
        ran.stdout
    );
}
