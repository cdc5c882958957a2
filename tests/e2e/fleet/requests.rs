//! What a hub can ask of a site, and what it cannot.

use serde_json::json;

use super::rig::{Rig, Snapshot};
use crate::support::browser::Browser;
use crate::support::servers::eventually;
use crate::support::{VERSION, ios};

const OPERATOR: &str = "requests = \"operator\"\n";

#[tokio::test]
#[ignore = "needs nats-server and Chromium"]
async fn each_site_answers_within_the_role_and_groups_that_it_gave() {
    let (rig, r1, r2) = (Rig::start(1).await, ios("r1").await, ios("r2").await);
    let confined = format!("{OPERATOR}groups = \"edge\"\n[[groups]]\nname = \"edge\"\ndevices = [\"r1\"]\n");
    let oslo = rig.site("oslo", &[("r1", "cisco_ios", &r1), ("r2", "cisco_ios", &r2)], &confined).await;
    let (lima, pune) = (rig.site("lima", &[], "requests = \"viewer\"\n").await, rig.site("pune", &[], "").await);
    let _services = tokio::join!(oslo.serve(), lima.serve(), pune.serve());

    let asked = rig.hub.run(&["fleet", "ask", "all", "Is r1 well? My password: hunter2", "--json"]).await.expect(1);
    assert_eq!(asked.column("site"), ["lima", "oslo", "pune"]);
    assert_eq!(asked.column("state"), ["refused", "done", "refused"]);
    let why = asked.column("detail");
    assert!(why[0].contains("viewer") && why[2].contains("only reports"), "{why:?}");
    let cases = oslo.run(&["case", "list", "--json"]).await.expect(0);
    assert!(cases.column("requester")[0].starts_with("fleet:unix:"), "{cases:?}");
    assert_eq!(lima.run(&["case", "list", "--json"]).await.expect(0).stdout, "");
    let request = &asked.column("request")[0];
    let token = rig.hub.token("operator").await;
    let service = rig.service.as_ref().unwrap();
    let kept = service.get(&format!("/api/v1/fleet/requests/{request}"), &token).await.expect(200);
    assert!(kept.text.contains("Is r1 well?") && !kept.text.contains("hunter2"));

    let report = rig.hub.run(&["fleet", "report", "oslo", "case-1", "--json"]).await.expect(0).json().remove(0);
    let own = oslo.run(&["case", "report", "case-1", "--json"]).await.expect(0).json().remove(0);
    assert!(!own["checks"].as_array().unwrap().is_empty());
    assert_eq!((&report["checks"], &report["verdict"]), (&own["checks"], &own["verdict"]));
    assert!(own["checks"].as_array().unwrap().iter().all(|check| check["device"] == "r1"));

    let flow = ["fleet", "ask", "oslo", "--from", "r1", "--to", "192.0.2.7", "--port", "22"];
    assert!(rig.hub.run(&flow).await.expect(0).stdout.contains("Understood as: TCP from r1 to 192.0.2.7 on port 22"));

    let beyond = rig.hub.run(&["fleet", "ask", "oslo", "Is it well?", "--device", "r2"]).await.expect(1);
    assert!(beyond.stdout.contains("refused"), "{beyond:?}");
    let records = oslo.run(&["run", "r1,r2", "show version", "--json"]).await.expect(0).json();
    let of = |device: &str| records.iter().find(|it| it["device"] == device).unwrap()["evidence"].as_str().unwrap();
    assert!(rig.hub.run(&["fleet", "evidence", "oslo", of("r1")]).await.expect(0).stdout.contains(VERSION));
    assert!(rig.hub.run(&["fleet", "evidence", "oslo", of("r2")]).await.expect(1).stderr.contains("refused"));

    let browser = Browser::start().await;
    browser.open(&format!("{}/#/fleet?token={token}", service.url)).await;
    browser.sees("pune").await;
    browser.sees("Is r1 well?").await;
    browser.look("fleet").await;

    let post = async |token: &str, call| {
        service.post("/api/v1/fleet/requests", token, json!({"sites": ["oslo"], "call": call})).await
    };
    post(&token, json!({"kind": "approve", "id": "chg-1"})).await.expect(400);
    post(&rig.hub.token("viewer").await, json!({"kind": "ask", "question": "Is r1 well?"})).await.expect(403);
    service.post("/api/v1/fleet/sites", &token, json!({"names": ["rome"]})).await.expect(403);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_request_waits_for_its_site_until_it_expires_and_runs_once() {
    let (mut rig, r1) = (Rig::start(1).await, ios("r1").await);
    let site = rig.site("oslo", &[("r1", "cisco_ios", &r1)], OPERATOR).await;
    let late = rig.hub.run(&["fleet", "ask", "oslo", "too late for r1", "--expires", "1s", "--json"]).await.expect(1);
    assert_eq!(late.column("state"), ["expired"]);
    let sent = rig.hub.run(&["fleet", "ask", "oslo", "in time for r1", "--wait", "0s", "--json"]).await.expect(1);
    assert_eq!(sent.column("state"), ["waiting"]);
    let id = sent.column("request").remove(0);
    let done = async |rig: &Rig| {
        let look =
            async || Some(rig.hub.run(&["fleet", "request", &id, "--json"]).await).filter(|ran| ran.code == Some(0));
        eventually("the request is done", look).await.column("case")
    };
    rig.stop_hub().await;
    let unanswered = Snapshot::of(&rig.hub).await;
    assert!(rig.hub.run(&["fleet", "ask", "oslo", "unheard"]).await.expect(1).stderr.contains("linesman serve"));

    rig.start_hub().await;
    let service = site.serve().await;
    assert_eq!(done(&rig).await, ["case-1"]);

    // A hub that has forgotten the answer offers the request again, to a site that has crashed since.
    service.kill().await;
    rig.stop_hub().await;
    unanswered.restore(&rig.hub).await;
    rig.start_hub().await;
    let _service = site.serve().await;
    assert_eq!(done(&rig).await, ["case-1"]);
    assert_eq!(site.run(&["case", "list", "--json"]).await.expect(0).column("question"), ["in time for r1"]);
}
