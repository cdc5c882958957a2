//! What a model is shown.

use linesman_core::{Outcome, Verdict};
use linesman_investigate::Event;
use linesman_model::estimate_tokens;
use serde_json::json;

use crate::support::*;

fn filler(lines: usize) -> String {
    (0..lines)
        .map(|n| format!("route 10.{}.{}.0/24 via 192.0.2.1 metric 20 age 01:02:03\n", n / 256, n % 256))
        .collect()
}

/// Reads a counter, and then long replies until it has had five passes.
async fn five_passes(context: usize, replies_in_a_step: usize) -> Vec<Asked> {
    let mut passes = 0;
    let model = Scripted::start(move |asked| {
        passes += usize::from(asked.starts_a_pass());
        let read = |n| {
            (
                "run_command".into(),
                run("r2", &format!("show routes {}", asked.step * replies_in_a_step + n)).to_string(),
            )
        };
        match asked.step {
            0 => call("run_command", run("r1", "show errors")),
            1 => call("record_finding", finding(&asked.evidence(), "Gi0/1", "18446744073709551557")),
            _ if passes == 5 || (context > 100_000 && passes == 2) => give_up(),
            _ => Says::Calls((0..replies_in_a_step).map(read).collect()),
        }
    })
    .await;
    let site = Site::new(&format!("{}context_tokens = {context}\n[budgets.case]\nsteps = 100", model.section()));
    site.devices.reply("r1", "show errors", "Gi0/1 has 18446744073709551557 CRC errors");
    (0..100).for_each(|n| site.devices.reply("r2", &format!("show routes {n}"), filler(130)));
    let report = site.investigate("Why does r1 lose packets?").await;
    assert_eq!(report.notes, [""; 0]);
    model.asked()
}

#[tokio::test]
async fn a_counter_read_in_the_first_pass_is_exact_in_the_fifth() {
    let asked = five_passes(8192, 1).await;
    let passes: Vec<&Asked> = asked.iter().filter(|asked| asked.starts_a_pass()).collect();
    assert_eq!(passes.len(), 5);
    has(passes[4].last(), r#"subject="Gi0/1" value="18446744073709551557""#);
    has(passes[4].last(), "The results of your latest calls:\nevidence: ev-");
    assert_fits(&asked, 8192);
}

#[tokio::test]
async fn larger_contexts_are_used_and_not_overrun() {
    assert_fits(&five_passes(32_768, 2).await, 32_768);
    assert_fits(&five_passes(200_000, 2).await, 200_000);
}

fn assert_fits(asked: &[Asked], context: usize) {
    let size = |asked: &Asked| estimate_tokens(&asked.text()) + estimate_tokens(&asked.body["tools"].to_string());
    let largest = asked.iter().map(size).max().unwrap();
    assert!((context / 2..context * 4 / 5).contains(&largest), "{largest} of {context}");
    asked
        .iter()
        .for_each(|asked| ["G1: Why", "C1: ", "C4: "].iter().for_each(|id| has(&asked.contents()[..2].join(""), id)));
}

#[tokio::test]
async fn the_standing_prompt_stays_small() {
    for (context, most_for_tools) in [(8192, 2300), (32_768, 2700)] {
        let model = Scripted::start(|_| give_up()).await;
        Site::new(&format!("{}context_tokens = {context}", model.section())).investigate("Why?").await;
        let asked = model.asked().remove(0);
        let mut others = asked.body["tools"].as_array().unwrap().clone();
        let query: Vec<_> = others.extract_if(.., |tool| tool["function"]["name"] == "query").collect();
        let [tools, query] = [others, query].map(|tools| estimate_tokens(&json!(tools).to_string()));
        let system = estimate_tokens(asked.contents()[0]);
        assert!(query <= 360, "{query} tokens for the other sources at {context}");
        assert!(system <= 250 && tools <= most_for_tools, "{system} and {tools} tokens at {context}");
    }
}

#[tokio::test]
async fn no_call_is_made_without_the_whole_goal() {
    let model = Scripted::start(|_| give_up()).await;
    let report = Site::new(&format!("{}context_tokens = 4096", model.section())).investigate(&filler(100)).await;
    assert_eq!((report.planner.as_str(), model.asked().len()), ("playbooks-fallback", 0));
    has(&report.notes[0], "has room for 3584 tokens");
}

#[tokio::test]
async fn the_answer_in_the_middle_of_five_megabytes_is_found() {
    const ANSWER: &str = "route 203.0.113.0/24 via 192.0.2.77 metric 20 age 01:02:03";
    let model = Scripted::start(|asked| match asked.step {
        0 => call("run_command", run("r1", "show routes")),
        1 => call("search_evidence", json!({"terms": ["192.0.2.77", "blackhole"]})),
        2 => call("record_finding", finding(&asked.evidence(), "203.0.113.0/24", "192.0.2.77")),
        _ => call("conclude", json!({"verdict": "answered", "answer": "192.0.2.77", "symptom": ["F1"]})),
    })
    .await;
    let site = Site::new(&format!("{}context_tokens = 8192", model.section()));
    let half = filler(44_000);
    assert!(half.len() > 2_500_000);
    site.devices.reply("r1", "show routes", format!("{half}{ANSWER}\n{half}"));
    let report = site.investigate("Why does r1 choose its next hop for 203.0.113.0/24?").await;
    assert_eq!((report.verdict, report.answer.as_deref()), (Verdict::Answered, Some("192.0.2.77")));
    let results = site.results(report.id);
    assert!(results.iter().all(|result| estimate_tokens(result) < 900));
    results[..2].iter().for_each(|result| has(result, ANSWER));
    has(&results[0], "search_evidence reads the rest");
    has(&results[1], "Matched nothing in 1 replies, of which 0 are failed checks: \"blackhole\"");
    let declared = |event: &Event| matches!(event, Event::Tool { left_out, .. } if left_out.iter().any(|it| it.contains("88001 lines")));
    assert!(site.cases.trace(report.id).unwrap().iter().any(|entry| declared(&entry.event)));
}

#[tokio::test]
async fn a_repeat_is_answered_from_evidence_unless_a_fresh_sample_is_asked_for() {
    let site = Site::new("");
    site.devices.reply("r1", "show counters", "counter interface=Gi0/1 rx_errors=7");
    let case = site.outside("Errors on r1?").await;
    let first = case.run("r1", "show ports").await;
    let again = case.call("run_command", run("R1", "show  ports")).await;
    has(&again, &format!("evidence: {first}\n"));
    has(&again, "s ago and not sent again");
    has(&again, PORTS.trim_end());
    assert_ne!(case.run("r1", "show ports").await, first);
    let collect = json!({"devices": ["r1"], "operation": "counters", "reason": "errors"});
    has(&case.call("collect", collect.clone()).await, "interface=Gi0/1, rx_errors=7\n</untrusted>\ncoverage: complete");
    has(&case.call("collect", collect).await, "not sent again");
    assert_eq!(site.devices.sent(), ["r1 show ports", "r1 show ports", "r1 show counters"]);
}

#[tokio::test]
async fn configuration_is_kept_from_a_remote_model_unless_the_site_allows_it() {
    for allowed in [false, true] {
        let model = Scripted::start(|asked| match asked.step {
            0 => call("run_command", run("r1", "show running-config")),
            1 => calls([
                ("search_evidence", json!({"terms": ["description"]})),
                ("record_finding", with(finding(&asked.evidence(), "Gi0/1", "x"), json!({"quote": "description to"}))),
                (
                    "record_finding",
                    with(finding(&asked.evidence(), "Gi0/1", "x"), json!({"quote": "description  to-the"})),
                ),
                ("collect", json!({"devices": ["r1"], "operation": "running-config", "reason": "x"})),
            ]),
            _ => give_up(),
        })
        .await;
        let site =
            Site::new(&format!("{}remote = true\n[model_policy]\nsend_config_to_remote = {allowed}", model.section()));
        site.devices.reply("r1", "show running-config", "interface name=Gi0/1\n description to-the-vault");
        assert_eq!(site.investigate("What is on r1?").await.planner, "model");
        let seen = model.asked().pop().unwrap().text();
        assert_eq!((seen.contains("vault"), seen.contains("keeps from remote models")), (allowed, !allowed), "{seen}");
    }
}

#[tokio::test]
async fn a_remote_fallback_does_not_inherit_what_a_local_model_read() {
    let local = Scripted::start(|asked| match asked.step {
        0 => call("run_command", run("r1", "show running-config")),
        1 => calls([
            ("record_finding", finding(&asked.evidence(), "Gi0/1", "to-the-vault")),
            ("update_hypothesis", json!({"statement": "The vault link is shut", "status": "open"})),
        ]),
        _ => Says::Status(401, json!({})),
    })
    .await;
    let remote = Scripted::start(|_| give_up()).await;
    let policy = "remote = true\n[model_policy]\nplanner = ['default', 'spare']";
    let site = Site::new(&format!("{}[models.spare]\n{}{policy}", local.section(), remote.keys()));
    site.devices.reply("r1", "show running-config", "interface Gi0/1\n description to-the-vault");
    assert_eq!(verified(&site.investigate("What is on r1?").await).len(), 1);
    lacks(&remote.asked()[0].text(), "vault");
    has(&remote.asked()[0].text(), "from configuration, withheld");
}

#[tokio::test]
async fn a_small_model_sees_one_reply_and_decides_nothing() {
    let model = Scripted::start(|asked| match asked.text().contains("passages") {
        true => Says::Text(json!({"passages": ["route 10.1.7.0/24 via", "route 10.9.9.0/24 is missing"]}).to_string()),
        false => Says::Text(json!({"reply": "answered"}).to_string()),
    })
    .await;
    let site = Site::new(&format!("{}[investigation]\njudge_unclear = true\nanchors = true", model.section()));
    site.devices.reply_as("r1", "show odd", Outcome::Unclear, "Nothing to see");
    site.devices.reply("r1", "show routes", filler(1000));
    let case = site.outside("Where is the zebra?").await;
    let evidence = case.run("r1", "show odd").await;
    has(
        &case.call("record_finding", with(finding(&evidence, "Gi0/9", ""), json!({"kind": "absent"}))).await,
        "unverified",
    );
    has(&case.report().gaps[0].summary, "ended as unclear; a model judged it an answer");
    let view = case.call("run_command", run("r1", "show routes")).await;
    has(&view, "each found in the reply:\n<untrusted>\nroute 10.1.7.0/24 via\n</untrusted>");
    assert_eq!(model.asked().len(), 2);
    model.asked().iter().for_each(|asked| lacks(&asked.text(), "zebra"));
}

#[tokio::test]
async fn a_server_at_a_private_address_may_be_a_gateway() {
    for (path, settings, is_shown, is_asked) in [
        ("/v1", "", true, true),
        ("/gateway/v1", "", false, true),
        ("/gateway/v1", "remote = false", true, true),
        ("/gateway/v1", "[model_policy]\nallow_remote = false", false, false),
    ] {
        let script = |asked: &Asked| match asked.step {
            0 => call("run_command", run("r1", "show running-config")),
            _ => give_up(),
        };
        let model = Scripted::start(script).await;
        let site = Site::new(&format!("{}{settings}", model.section().replace("/v1", path)));
        site.devices.reply("r1", "show running-config", "interface name=Gi0/1\n description to-the-vault");
        site.investigate("What is on r1?").await;
        assert_eq!(model.asked().iter().any(|asked| asked.text().contains("vault")), is_shown, "{path} {settings}");
        assert_eq!(!model.asked().is_empty(), is_asked, "{path} {settings}");
    }
}
