//! The console says what is so now: of changes, alerts, earlier questions, credentials, plugins and the fleet.

use linesman_sim::network::{Fault, Network, Vendor};
use linesman_sim::{Answer, Device, Step};
use serde_json::json;

use crate::changes::router::{Bench, NAME, Trigger};
use crate::fleet::rig::Rig;
use crate::map::site_of;
use crate::support::browser::{ENTER, signed_in};
use crate::support::servers::eventually;
use crate::support::{FAST, TestSite, fleet, ios_answers, plain_ios};

const BUTTONS: &str = "[...document.querySelectorAll('main .actions button')].map(it => it.innerText)";

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_late_alert_is_marked_waits_out_a_stop_and_leaves_the_first_cause_in_sight() {
    let bench = Bench::of(Vendor::Ios, "[alerts]\nwait = '10ms'\nfollow_up = '10ms'\n[channels.noc]\nkind = 'webhook'\nurl = 'http://127.0.0.1:1'\nevents = ['report']").await;
    let (site, alert) =
        (&bench.site, |name: &str| json!({"name": name, "device": NAME, "labels": {"interface": bench.port}}));
    let (token, service) = (site.token("admin").await, site.serve().await);
    service.post("/api/v1/alerts", &token, alert("InterfaceDown")).await.expect(200);
    let titles =
        async || Vec::from_iter(service.items("/api/v1/outbox", &token).await.iter().map(|it| it["title"].to_string()));
    eventually("the report is sent", async || titles().await.pop()).await;
    let browser = signed_in(&service, &token, "/overview").await;
    browser.sees("its alerts fire").await;
    browser.look_both_ways("overview").await;

    site.run(&["stop"]).await.expect(0);
    service.post("/api/v1/alerts", &token, alert("LinkDown")).await.expect(200);
    browser.go("/alerts").await;
    browser.sees("not looked at yet").await;
    browser.choose("status", "resolved").await;
    browser.click("Filter").await;
    browser.sees("There is no alert to show").await;
    browser.go("/cases/case-1").await;
    browser.sees("not covered by this report: 1 alert").await;
    browser.sees("Monitoring dates it from").await;
    browser.look_both_ways("late-alert").await;
    assert_eq!(titles().await.len(), 1);
    site.run(&["start"]).await.expect(0);
    let sent = eventually("an update", async || Some(titles().await).filter(|all| all.len() == 2)).await;
    assert!(sent.iter().all(|title| title.contains("interface-shutdown")), "{sent:?}");
    browser.becomes("document.body.innerText.includes('Not looked at yet')", json!(false)).await;

    browser.type_in("question", &format!("hello{ENTER}")).await;
    browser.sees("No cause was established").await;
    browser.sees("is shut down").await;
    let text = browser.text().await;
    assert!(!text.contains("linesman case") && !text.contains('`') && !text.contains("not instructions"), "{text}");
    browser.script("document.querySelector('details').open = true").await;
    browser.click("Times:").await;
    browser.becomes("document.querySelector('details').open", json!(true)).await;
    browser.go("/cases").await;
    browser.sees("interface shutdown on core-a").await;
    browser.sees("Then: hello").await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_change_offers_only_what_can_work_and_its_case_follows_it() {
    let bench = Bench::of(Vendor::Ios, "").await;
    let site = &bench.site;
    let (token, service) = (site.token("operator").await, site.serve().await);
    site.run(&["investigate", &format!("Why is {} down on {NAME}?", bench.port)]).await.expect(0);
    let proposal = json!({"device": NAME, "operation": {"name": "interface-enable", "arguments": {"interface": bench.port}}, "reason": "x"});
    service.post("/api/v1/changes", &bench.approver, proposal).await.expect(200);
    let approver = signed_in(&service, &bench.approver, "/changes/chg-2").await;
    approver.becomes(BUTTONS, json!(["Deny"])).await;
    approver.go("/changes/chg-1").await;
    approver.becomes(BUTTONS, json!(["Deny", "Approve"])).await;
    bench.approve("chg-1").await.expect(0);
    drop(approver);

    let browser = signed_in(&service, &token, "/changes/chg-1").await;
    browser.becomes(BUTTONS, json!(["Apply"])).await;
    let settings = std::fs::read_to_string(site.dir().join("site.toml")).unwrap();
    site.write("site.toml", settings.replace("enabled = true", "enabled = false"));
    browser.becomes(BUTTONS, json!([])).await;
    site.write("site.toml", settings);
    browser.becomes(BUTTONS, json!(["Apply"])).await;

    bench.state().trap = Some((Trigger::Line("no shutdown"), true, Answer(vec![Step::Stall])));
    browser.click("Apply").await;
    browser.sees("Apply these lines").await;
    browser.click("Apply").await;
    eventually("the line arrives", async || bench.state().is_enabled.then_some(())).await;
    let address = service.url.trim_start_matches("http://").to_owned();
    service.kill().await;
    browser.sees("It is not known whether that worked").await;
    let _service = site.serve_with(site.command(&["serve", "--listen", &address])).await;
    browser.go("/cases/case-1").await;
    browser.sees("now applied").await;
    browser.sees("This report's evidence is from before that change").await;
    assert!(!browser.text().await.contains("what is"));
    browser.click("Copy for a ticket").await;
    browser.becomes("document.activeElement.value?.includes('**Status:** chg-1')", json!(true)).await;
    browser.go("/overview").await;
    browser.sees("change applied").await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_credential_that_one_device_refused_says_so_and_the_device_is_out_of_reach() {
    let (site, _fleet, devices) = fleet(2, FAST, plain_ios).await;
    let (token, service) = (site.token("admin").await, site.serve().await);
    site.run(&["run", "r0", "show version"]).await.expect(0);
    devices[1].reconfigure(|device| device.account.password = "local-only".into());
    site.run(&["run", "r1", "show version"]).await.expect(1);
    let browser = signed_in(&service, &token, "/limits").await;
    browser.sees("r1 refused it at").await;
    browser.go("/overview").await;
    browser.sees("auth failed").await;
    browser.go("/admin/credentials").await;
    browser.sees("and refused").await;
    browser.look_both_ways("credentials").await;
    browser.click("Reset").await;
    browser.sees("may lock the account").await;
    browser.click("Reset").await;
    browser.becomes("document.body.innerText.includes('refused it')", json!(false)).await;
}

#[tokio::test]
#[ignore = "needs Chromium and nats-server"]
async fn the_fleet_page_says_when_nats_is_down() {
    let mut rig = Rig::start(1).await;
    let browser = signed_in(rig.service.as_ref().unwrap(), &rig.hub.token("viewer").await, "/overview").await;
    browser.sees("It is connected to NATS").await;
    rig.nats[0].kill().await;
    browser.go("/fleet").await;
    browser.sees("This hub is not connected to NATS").await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn evidence_is_found_by_node_and_by_whole_address_and_a_refused_export_is_explained() {
    let routes = format!("{}S 192.0.2.1/32 via 198.51.100.7", "C 198.51.100.0/24\n".repeat(200));
    let answers = ios_answers().with("show ip route", routes).with("show ip arp", "Internet 192.0.2.199");
    let device = Device::new("r1#", answers).start().await.unwrap();
    let rows = format!(
        "name,host,port,platform,node\nr1,127.0.0.1,{0},cisco_ios,r1\nr1-shell,127.0.0.1,{0},cisco_ios,r1\n",
        device.port()
    );
    let site = TestSite::unpinned(&rows, &format!("{FAST}[[groups]]\nname = 'edge'\ndevices = ['r1*']\n"));
    site.run(&["device", "trust", "--all", "--yes"]).await.expect(0);
    site.run(&["run", "r1-shell", "show ip route", "show ip arp"]).await.expect(0);
    site.run(&["investigate", "Is r1 well?"]).await;
    let made = site.run(&["token", "create", "ana", "--role", "viewer", "--group", "edge"]).await.expect(0);
    let service = site.serve().await;
    let browser = signed_in(&service, made.stdout.trim(), "/evidence").await;
    browser.type_in("device", &format!("r1{ENTER}")).await;
    browser.sees("r1-shell").await;
    assert!(!browser.text().await.contains("intent"));
    browser.type_in("contains", &format!("192.0.2.1{ENTER}")).await;
    let found =
        "[...document.querySelectorAll('tbody tr')].map(it => it.innerText).filter(it => it.includes('r1-shell'))";
    browser.becomes(&format!("{found}.map(it => it.includes('show ip route'))"), json!([true])).await;
    browser.click("ev-").await;
    let mark = "document.querySelector('mark')?.getBoundingClientRect()";
    browser.becomes(&format!("{mark}?.top > 0 && {mark}.bottom < innerHeight"), json!(true)).await;
    browser.go("/cases/case-1").await;
    browser.click("Export evidence").await;
    browser.sees("can export only a case that is confined to its groups.").await;
}

#[tokio::test]
async fn a_read_that_finds_no_change_still_shows_that_a_device_is_back_in_reach() {
    let bench = Bench::of(Vendor::Ios, "").await;
    let (site, token) = (&bench.site, bench.site.token("viewer").await);
    let inventory = std::fs::read_to_string(site.dir().join("inventory.csv")).unwrap();
    site.run(&["baseline", "take", "first"]).await.expect(0);
    let port = inventory.lines().nth(1).unwrap().split(',').nth(2).unwrap();
    site.write("inventory.csv", inventory.replace(port, "1"));
    site.run(&["run", NAME, "show version"]).await.expect(1);
    site.write("inventory.csv", inventory);
    let service = site.serve().await;
    let out_of_reach = async || service.get("/api/v1/overview", &token).await.json()["out_of_reach"]["total"].take();
    assert_eq!(out_of_reach().await, 1);
    site.run(&["baseline", "take", "second"]).await.expect(0);
    assert_eq!(out_of_reach().await, 0);
}

#[tokio::test]
async fn a_trail_that_leaves_the_askers_groups_blames_none_of_their_devices() {
    let network = Network::two_sites([Vendor::Ios; 3]).start().await.unwrap();
    let (site, names) = (site_of(network.devices()), Vec::from_iter(network.devices().map(|it| it.0.to_owned())));
    site.configure(&format!("{FAST}[[groups]]\nname = 'own'\ndevices = ['{}']\n", names[0]));
    let far = "10.2.0.1";
    network.inject(&Fault::ShutPort { router: "core-a", port: 2 }).unwrap();
    let made = site.run(&["token", "create", "ana", "--role", "operator", "--group", "own"]).await.expect(0).stdout;
    let (token, service) = (made.trim(), site.serve().await);
    service.post("/api/v1/cases", token, json!({"question": format!("{} cannot reach {far}", names[0])})).await;
    let report = service.report("case-1", token).await;
    assert_eq!(report["verdict"], "unresolved", "{report}");
    assert!(report["gaps"].to_string().contains("may lie beyond them"), "{report}");
}
