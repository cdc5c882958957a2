//! Reloading, stopping and starting again.

use linesman_sim::{Answer, Answers, Device, Step};
use rustix::process::Signal;
use serde_json::json;

use crate::support::servers::eventually;
use crate::support::service::signal;
use crate::support::{FAST, Ran, TestSite, ios, ios_answers};

#[tokio::test]
async fn an_edit_holds_from_the_next_command_or_the_command_says_why_not() {
    let (r1, taken) = (ios("r1").await, std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let site = TestSite::of(&[("r1", "cisco_ios", &r1)], FAST).await;
    let (token, service) = (site.token("admin").await, site.serve().await);
    assert!(site.run(&["serve", "--listen", "127.0.0.1:0"]).await.expect(2).stderr.contains("already"));
    let outcome = async || {
        let ran =
            service.post("/api/v1/commands", &token, json!({"devices": ["r1"], "commands": ["show clock"]})).await;
        ran.expect(200).text.split("\"outcome\":").nth(1).unwrap().split(',').next().unwrap().to_owned()
    };
    let refusal = async || {
        service.get("/api/v1/devices", &token).await.expect(200);
        service
            .post("/api/v1/commands", &token, json!({"devices": ["r1"], "commands": ["show clock"]}))
            .await
            .expect(409)
            .text
    };
    assert_eq!(outcome().await, "\"data\"");
    let deny = "[[policy.deny]]\nfamilies = ['show clock']\nreason = 'a test'\n";
    site.configure(&format!("{deny}[limits]\nsessions = 'many'\n"));
    signal(&service.process, Signal::HUP);
    eventually("the reload is refused", async || service.log().contains("not reloaded").then_some(())).await;
    assert!(refusal().await.contains("site.toml was edited and it cannot be loaded"));

    // This one fails only once the old one has been stopped.
    site.configure(&format!("{deny}[sources.syslog]\ntcp = '{}'\n", taken.local_addr().unwrap()));
    assert!(service.post("/api/v1/reload", &token, json!({})).await.expect(400).text.contains("cannot listen"));
    assert!(refusal().await.contains("cannot listen"));

    site.configure(deny);
    assert_eq!(outcome().await, "\"refused\"");
    assert_eq!(r1.log().commands(), ["show clock"]);

    let moved = ios("r1").await;
    site.write("inventory.csv", format!("name,host,port,platform\nr1,127.0.0.1,{},cisco_ios\n", moved.port()));
    site.run(&["device", "trust", "r1", "--yes"]).await.expect(0);
    site.run(&["run", "r1", "show version"]).await.expect(0);
    assert_eq!((r1.log().commands().len(), moved.log().commands()), (1, vec!["show version".to_owned()]));

    site.configure("[service]\nlisten = '127.0.0.1:1'\n");
    assert!(site.run(&["reload"]).await.expect(0).stderr.contains("only with a restart"));
}

#[tokio::test]
async fn sigterm_parks_the_cases_and_closes_every_connection() {
    let r1 = Device::new("r1#", Answers::new().otherwise(Answer(vec![Step::Stall]))).start().await.unwrap();
    let site = TestSite::of(&[("r1", "cisco_ios", &r1)], FAST).await;
    let (token, service) = (site.token("operator").await, site.serve().await);
    service.post("/api/v1/cases", &token, json!({"question": "Is r1 well?"})).await.expect(200);
    assert!(r1.log().eventually(|log| !log.commands().is_empty()).await);
    service.terminate().await;
    assert!(r1.log().eventually(|log| log.open_connections() == 0).await);
    assert_eq!(site.run(&["case", "list", "--json"]).await.expect(0).column("status"), ["paused"]);

    r1.reconfigure(|device| device.cli = std::sync::Arc::new(ios_answers()));
    site.serve().await.report("case-1", &token).await;
}

#[tokio::test]
async fn a_command_names_an_owner_that_is_behind_an_edit_or_stopped() {
    let r1 = Device::new("r1#", Answers::new().otherwise(Answer(vec![Step::Stall]))).start().await.unwrap();
    let site = TestSite::of(&[("r1", "cisco_ios", &r1)], FAST).await;
    let owner = site.command(&["run", "r1", "show clock"]).spawn().unwrap();
    assert!(r1.log().eventually(|log| !log.commands().is_empty()).await);
    let named = format!("process {} holds this site", owner.id().unwrap());
    let joined = site.command(&["mcp"]).stdin(std::process::Stdio::piped()).spawn();

    site.configure("[[policy.deny]]\nfamilies = ['show version']\nreason = 'a test'\n");
    let refused = site.run(&["run", "r1", "show version"]).await.expect(1).stderr;
    assert!(refused.contains("site.toml was edited") && refused.contains(&named), "{refused}");

    signal(&owner, Signal::STOP);
    let mut joined = joined.unwrap();
    let _kept_open = joined.stdin.take();
    let (earlier, later) = tokio::join!(Ran::ended(joined), site.run(&["run", "r1", "show clock"]));
    for gave_up in [earlier.expect(1).stderr, later.expect(1).stderr] {
        assert!(gave_up.contains(&named) && gave_up.contains("Ctrl-Z"), "{gave_up}");
    }
    assert_eq!(r1.log().commands(), ["show clock"]);
}
