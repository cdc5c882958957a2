//! A small model chooses among what the host lists, and does only the jobs that it was seen to do.

use std::time::Duration;

use linesman_core::Verdict;
use linesman_investigate::Harness;
use linesman_investigate::jobs::{Abilities, try_jobs};
use linesman_model::Models;
use linesman_site::Config;
use linesman_site::config::Job;
use serde_json::json;

use crate::support::*;

fn choices(asked: &Asked) -> Vec<String> {
    let schema = &asked.body["response_format"]["json_schema"]["schema"];
    serde_json::from_value(schema["properties"]["choice"]["enum"].clone()).unwrap_or_default()
}

fn chooses(english: &str, choice: &str) -> Says {
    Says::Text(json!({"english": english, "choice": choice}).to_string())
}

#[tokio::test]
async fn a_declined_question_is_read_by_the_model_and_answered_by_the_playbooks() {
    let model = Scripted::start(|_| chooses("Show the interfaces of DEV1", "Show the interfaces")).await;
    let site = Site::new(&format!("{}jobs = ['question']", model.section()));
    site.devices.reply("r2", "show interfaces", "interface name=eth0 admin=up oper=up");
    let report = site.ask("zeig mir bitte alle Schnittstellen von R2").await;
    assert_eq!((report.verdict, report.planner.as_str(), report.gaps.len()), (Verdict::Answered, "playbooks", 0));
    has(report.understood_as.as_deref().unwrap(), "interfaces from r2. (as the model scripted read it)");
    assert_eq!(site.devices.sent(), ["r2 show interfaces"]);
    assert_eq!(model.asked()[0].last(), "zeig mir bitte alle Schnittstellen von DEV1");
}

#[tokio::test]
async fn a_reading_that_the_host_did_not_list_sends_nothing() {
    for choice in ["DEV1 cannot reach DEV2", "Everyone cannot reach r3", "Show the logs", "Change something"] {
        let model = Scripted::start(move |_| chooses("", choice)).await;
        let site = Site::new(&format!("{}jobs = ['question']", model.section()));
        let report = site.ask("warum spinnt r2 schon wieder").await;
        assert_eq!((report.verdict, report.understood, site.devices.sent().len()), (Verdict::Unresolved, None, 0));
        assert!(choices(&model.asked()[0]).iter().all(|listed| !listed.contains("DEV2")));
    }
}

#[tokio::test]
async fn a_model_that_fails_its_trials_is_given_no_job() {
    let model = Scripted::start(|asked| chooses("", choices(asked).last().map_or("", String::as_str))).await;
    let site = Site::new(&model.section());
    let config = Config::parse(&model.section(), site.dir.path()).unwrap();
    let (models, mut lines) = (Models::new(&config), Vec::new());
    let checked = &models.all()[0];
    let mut abilities = Abilities::of(&config.investigation);
    assert_eq!(abilities.jobs_of(checked), [Job::Plan]);

    let found = try_jobs(checked, &Harness::default(), (true, Duration::MAX), |it| lines.push(it.detail)).await;
    has(&lines.join("\n"), "it is not given whole cases: it picks the wrong lines");
    abilities.keep(checked, found, config.investigation.model_checks.as_ref().unwrap()).unwrap();
    let calls = model.asked().len();
    assert_eq!(
        (site.ask("warum spinnt r2 schon wieder").await.verdict, model.asked().len()),
        (Verdict::Unresolved, calls)
    );
}
