//! A lead and its workers.

use serde_json::json;

use crate::support::*;

fn is_worker(asked: &Asked) -> bool {
    asked.tools().contains(&"finish")
}

fn tasks(devices: &[&str]) -> Says {
    let task = |device: &&str| json!({"objective": format!("Read the ports of {device}."), "devices": [device]});
    call("delegate", json!({"tasks": devices.iter().map(task).collect::<Vec<_>>()}))
}

fn own_device(asked: &Asked) -> &str {
    &asked.contents()[1].split_once("ports of ").unwrap().1[..2]
}

fn turn(asked: &Asked) -> usize {
    asked.body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "assistant").count()
}

#[tokio::test]
async fn a_worker_that_reaches_for_another_device_gets_nothing() {
    let model = Scripted::start(|asked| match (is_worker(asked), turn(asked)) {
        (false, 0) => call("run_command", run("r1", "show ports")),
        (false, 1) => tasks(&["r1"]),
        (false, 2) => tasks(&["r2", "r6"]),
        (false, _) => give_up(),
        (true, 0) => calls([
            ("run_command", run("r3", "show ports")),
            ("collect", json!({"devices": ["r3"], "operation": "interfaces"})),
            ("sweep", json!({"name": "links", "devices": ["r3"]})),
            ("delegate", json!({"tasks": [{"objective": "x", "devices": ["r3"]}]})),
            ("conclude", json!({"verdict": "unresolved"})),
            ("search_evidence", json!({"terms": ["disabled"]})),
            ("run_command", run(own_device(asked), "show ports")),
        ]),
        (true, 1) => call("record_finding", finding(&asked.evidence(), "Gi0/1", "up")),
        (true, _) => call("finish", json!({"summary": "I read every device, and all is well."})),
    })
    .await;
    let site = Site::new(&format!("{}[investigation]\ndelegate = true", model.section()));
    let report = site.investigate("Where is the zebra?").await;
    assert_eq!(site.devices.sent(), ["r1 show ports", "r2 show ports"]);
    assert_eq!(verified(&report).len(), 2);
    let asked = model.asked();
    for worker in asked.iter().filter(|asked| is_worker(asked) && turn(asked) == 1) {
        lacks(&worker.text(), "zebra");
        let expected =
            ["not yours to ask", "not yours to ask", "not yours to ask", "no tool", "no tool", "Matched nothing in 0"];
        worker.contents()[3..].iter().zip(expected).for_each(|(result, expected)| has(result, expected));
    }
    let lead = asked.last().unwrap();
    assert!(["run_command", "collect", "sweep"].iter().all(|tool| !lead.tools().contains(tool)));
    has(lead.last(), "(Read the ports of r6.): 0 verified findings; failed checks: ev-");
    has(lead.last(), "Its summary, not verified: I read every device");
}

#[tokio::test]
async fn results_that_do_not_fit_shrink_and_rounds_are_capped() {
    let model = Scripted::start(|asked| match (is_worker(asked), turn(asked)) {
        (false, 0) => tasks(&["r1", "r2"]),
        (false, 1..4) => tasks(&["r3"]),
        (false, _) => give_up(),
        (true, 0) if own_device(asked) != "r3" => call("run_command", run(own_device(asked), "show ports")),
        (true, 1) => call("record_finding", finding(&asked.evidence(), "Gi0/1", "up")),
        (true, _) => call(
            "finish",
            json!({"summary": if own_device(asked) == "r1" { "1 2 3 ".repeat(300) } else { "Brief.".into() }}),
        ),
    })
    .await;
    let site = Site::new(&format!("{}context_tokens = 8192\n[investigation]\ndelegate = true", model.section()));
    site.investigate("Why?").await;
    let lead = model.asked().pop().unwrap();
    let first = lead.contents()[3];
    has(first, "For lack of room, the result of worker-1 is shrunk to its findings");
    has(first, "not verified: Brief.");
    assert_eq!(first.matches(r#"subject="Gi0/1" value="up""#).count(), 2);
    has(lead.last(), "all 3 rounds are used");
}
