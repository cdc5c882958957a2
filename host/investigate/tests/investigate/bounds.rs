//! Calls that would add more to a case than it takes.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_list_that_is_too_long_is_refused_however_it_is_written() {
    let site = Site::new("");
    let case = site.outside("Ports?").await;
    for (tool, arguments, words) in [
        ("sweep", json!({"name": "links", "devices": vec!["r1"; 201]}), "at most 200 items"),
        ("update_hypothesis", json!({"statement": "x", "supporting": "F1, ".repeat(201)}), "at most 200 items"),
        ("search_evidence", json!({"terms": vec!["up"; 11]}), "1 to 10"),
    ] {
        has(&case.call(tool, arguments).await, words);
    }
}

#[tokio::test]
async fn a_hypothesis_beyond_the_limit_is_refused() {
    let site = Site::new("[investigation]\nrunaway_calls = 1000");
    let case = site.outside("Why?").await;
    let suppose = async |n: usize| case.call("update_hypothesis", json!({"statement": format!("Cause {n}")})).await;
    for n in 1..=100 {
        has(&suppose(n).await, &format!("H{n} "));
    }
    has(&suppose(101).await, "may have 100 hypotheses");
}

#[tokio::test]
async fn calls_beyond_the_limit_of_one_reply_are_not_run() {
    let find = |n| ("find_devices".to_owned(), json!({"query": format!("r{n}")}).to_string());
    let model = Scripted::start(
        move |asked| if asked.step == 0 { Says::Calls((0..33).map(find).collect()) } else { give_up() },
    )
    .await;
    Site::new(&model.section()).investigate("Why?").await;
    assert_eq!(model.asked()[1].text().matches("at most 32 calls").count(), 1);
}

#[tokio::test]
async fn a_fifth_worker_or_a_thirteenth_device_refuses_the_round() {
    let task = |devices: String| json!({"objective": "Read it.", "devices": [devices]});
    for tasks in [Vec::from_iter((1..=5).map(|n| task(format!("r{n}")))), vec![task("r*".into())]] {
        let model =
            Scripted::start(
                move |asked| {
                    if asked.step == 0 { call("delegate", json!({"tasks": tasks})) } else { give_up() }
                },
            )
            .await;
        let site = Site::with_devices(13, &format!("{}[investigation]\ndelegate = true", model.section()));
        site.investigate("Why?").await;
        has(model.asked()[1].last(), "at most 4 tasks, each of at most 12 devices");
    }
}

#[tokio::test]
async fn long_texts_are_cut() {
    let site = Site::new("");
    let case = site.outside("Why?").await;
    case.call("update_hypothesis", json!({"statement": "x".repeat(3000), "missing": ["y".repeat(3000)]})).await;
    let hypothesis = &case.report().hypotheses[0];
    assert_eq!([&hypothesis.statement, &hypothesis.missing[0]].map(|text| text.chars().count() / 10), [200, 50]);
}
