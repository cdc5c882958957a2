//! The console's pages of the network, its state and its administration. Every network here is simulated.

use linesman_sim::network::{Fault, Network, Vendor};
use serde_json::json;

use crate::map::site_of;
use crate::support::browser::{ARROW_LEFT, ENTER, TAB, signed_in};
use crate::support::{FAST, TestSite};

const VIEW: &str = "document.querySelector('.viewport > g').getAttribute('transform')";

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_map_of_500_devices_is_searched_panned_and_zoomed_and_no_box_covers_another() {
    let (mut rows, mut links) =
        (vec!["core1".to_owned(), "core2".to_owned()], "a_device,b_device\ncore1,core2\n".to_owned());
    for site in 0..12 {
        for side in 1..=2 {
            rows.push(format!("s{site}-dist{side}"));
            links += &format!("core1,s{site}-dist{side}\ncore2,s{site}-dist{side}\n");
        }
        for switch in 0..39 {
            rows.push(format!("s{site}-sw{switch}"));
            links += &format!("s{site}-dist1,s{site}-sw{switch}\ns{site}-dist2,s{site}-sw{switch}\n");
        }
    }
    rows.extend((0..6).map(|number| format!("spare{number}")));
    let inventory = String::from_iter(
        rows.iter().enumerate().map(|(at, name)| format!("{name},127.0.{}.{},1,cisco_ios\n", at / 250, at % 250 + 1)),
    );
    let site = TestSite::unpinned(&format!("name,host,port,platform\n{inventory}"), "[alerts]\nwait = '1h'\n");
    site.write("links.csv", links);
    let (token, service) = (site.token("admin").await, site.serve().await);
    service.post("/api/v1/alerts", &token, json!({"name": "FanFailed", "device": "s7-sw20"})).await.expect(200);
    let browser = signed_in(&service, &token, "/network").await;
    browser.sees("500 devices and 985 links").await;
    let places = "return new Set([...document.querySelectorAll('.node')].map(it => it.getAttribute('transform'))).size";
    assert_eq!(browser.script(places).await, 500);
    browser.look_both_ways("map-500").await;

    let view = async || browser.script(&format!("return {VIEW}")).await;
    let mut views = vec![view().await];
    browser.drag((500, 500), (60, 40)).await;
    views.push(view().await);
    for key in [ARROW_LEFT, "+"] {
        browser.press(key).await;
        views.push(view().await);
    }
    views.dedup();
    assert_eq!(views.len(), 4);
    browser.type_in("search", &format!("s7-sw20{ENTER}")).await;
    browser.sees("FanFailed").await;
    let (node, map) = (
        "document.querySelector('.node.picked').getBoundingClientRect()",
        "document.querySelector('.map').getBoundingClientRect()",
    );
    browser
        .becomes(
            &format!("{node}.width > 100 && {node}.left > {map}.left && {node}.bottom < {map}.bottom"),
            json!(true),
        )
        .await;
    browser.look("map-picked").await;
    for key in [TAB, TAB, TAB, ENTER] {
        browser.press(key).await;
    }
    browser.sees("41 links").await;

    browser.go("/devices").await;
    browser.click("More").await;
    browser.becomes("document.querySelectorAll('tbody tr').length", json!(500)).await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_fault_shows_in_a_path_a_table_a_baseline_a_history_and_an_assertion_but_not_beyond_ones_groups() {
    let network = Network::two_sites([Vendor::Ios; 3]).start().await.unwrap();
    let site = site_of(network.devices());
    let names = Vec::from_iter(network.devices().map(|(name, ..)| name.to_owned()));
    site.configure(&format!("{FAST}[[groups]]\nname = 'own'\ndevices = ['core-a']\n[assertions]\nscheduled = false\n"));
    let every = |name: &str, devices: &str| {
        format!(
            "[[assert]]\nname = '{name}'\nevery = {{ table = 'interfaces', devices = '{devices}', holds = 'oper=up' }}\n"
        )
    };
    site.write(
        "assertions.toml",
        every("own-ports", "core-a") + &every("all-ports", "*") + &every("theirs", names.last().unwrap()),
    );
    let (token, service) = (site.token("operator").await, site.serve().await);
    let browser = signed_in(&service, &token, "/network").await;
    browser.click("Map the network").await;
    browser.sees("This reads the neighbours").await;
    browser.click("Map").await;
    browser.sees("as they were mapped at").await;
    browser.go("/state/baselines").await;
    browser.type_in("baseline", &format!("before{ENTER}")).await;
    browser.sees("before holds").await;
    browser.go("/state/assertions").await;
    browser.click("Check them now").await;
    browser.sees("History of own-ports").await;

    network.inject(&Fault::ShutPort { router: "core-a", port: 2 }).unwrap();
    browser.click("Check them now").await;
    browser
        .becomes("[...document.querySelector('.strip').children].map(it => it.className)", json!(["good", "bad"]))
        .await;
    browser.click("History of own-ports").await;
    browser.look_both_ways("assertions").await;
    let failing = async || service.get("/api/v1/overview", &token).await.json()["assertions"]["items"][0].take();
    let (first, check) = (failing().await, async || service.post("/api/v1/assertions/check", &token, json!({})).await);
    for switch in ["stop", "start"] {
        site.run(&[switch]).await.expect(0);
        check().await.expect(200);
        let now = failing().await;
        assert_eq!([&now["result"], &now["since"]], [&json!("fail"), &first["since"]]);
    }
    browser.go("/state").await;
    browser.type_in("where", &format!("admin=down{ENTER}")).await;
    browser.sees("1 row. Read from the devices").await;
    browser.look_both_ways("tables").await;
    browser.type_in("at", &format!("before{ENTER}")).await;
    browser.sees("No row matches").await;
    browser.type_in("where", &format!(";colour=red{ENTER}")).await;
    browser.sees("has no column").await;
    browser.script("location.reload()").await;
    browser.sees("has no column").await;
    browser.forget_errors().await;
    browser.go("/state/baselines").await;
    browser.click("Compare").await;
    browser.sees("admin changed from up to down").await;
    browser.look_both_ways("baselines").await;
    browser.go("/state/configurations").await;
    browser.type_in("device", &format!("core-a{ENTER}")).await;
    browser
        .becomes(
            "[...document.querySelectorAll('td + td.differs')].map(it => it.innerText.trim())",
            json!(["shutdown"]),
        )
        .await;
    browser.look_both_ways("configurations").await;
    browser.go("/devices/core-a/history").await;
    browser.sees("admin changed from up to down").await;
    browser.look_both_ways("history").await;
    browser.go("/devices/core-a").await;
    browser.sees("own-ports").await;
    browser.look_both_ways("device").await;

    browser.go("/network/path").await;
    browser.type_in("from", &names[0]).await;
    browser.type_in("to", &format!("{}{ENTER}", names.last().unwrap())).await;
    browser.becomes("document.querySelectorAll('.mark.bad').length > 0", json!(true)).await;
    browser.look_both_ways("path").await;
    browser.click("Investigate this flow").await;
    browser.choose("complaint", "down").await;
    browser.type_in("vrf", ENTER).await;
    browser.sees(&format!("Understood as: traffic from {}", names[0])).await;
    browser.sees("interface shutdown on core-a").await;

    let made = site.run(&["token", "create", "ana", "--role", "operator", "--group", "own"]).await.expect(0).stdout;
    let (limited, mut said) = (made.trim(), String::new());
    for path in ["overview", "network", "map", "map?at=before", "baselines", "assertions/history"] {
        said += &service.get(&format!("/api/v1/{path}"), limited).await.expect(200).text;
    }
    let table =
        json!({"kind": "collect", "operation": {"name": "interfaces"}, "devices": ["*"], "columns": ["name", "oper"]});
    for (path, body) in [("state/ask", json!({"plain": table, "at": "before"})), ("assertions/check", json!({}))] {
        said += &service.post(&format!("/api/v1/{path}"), limited, body).await.expect(200).text;
    }
    said += &service.post("/api/v1/assertions/check", limited, json!({"names": ["zz"]})).await.expect(400).text;
    let compared = service.post("/api/v1/state/compare", limited, json!({"name": "before"})).await.expect(200).json();
    assert!(compared["differences"].as_array().unwrap().iter().all(|it| it["device"] == "core-a"));
    assert!(said.contains("own-ports") && !said.contains("theirs"));
    for other in names.iter().filter(|name| *name != "core-a") {
        assert!(!said.contains(other.as_str()), "{other} in {said}");
        service.get(&format!("/api/v1/state/history/{other}"), limited).await.expect(400);
        let sides = json!({"left": {"device": "core-a", "at": "before"}, "right": {"device": other, "at": "before"}});
        service.post("/api/v1/state/configurations", limited, sides).await.expect(400);
    }
    let browser = signed_in(&service, limited, "/network").await;
    browser.sees("1 device and 0 links").await;
    for page in ["/overview", "/state", "/state/baselines", "/state/assertions", "/devices/core-a"] {
        browser.go(page).await;
        browser.look("limited").await;
    }
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn an_admin_manages_users_and_tokens_by_keyboard() {
    let site = TestSite::unpinned("name,host,platform\n", "");
    let (token, service) = (site.token("admin").await, site.serve().await);
    let browser = signed_in(&service, &token, "/admin").await;
    browser.type_in("user", &format!("ana{TAB}op{TAB}nowhere{TAB}correct horse battery{ENTER}")).await;
    browser.sees("has no [[groups]] named").await;
    browser.forget_errors().await;
    browser.script("document.querySelector('[name=groups]').value = ''").await;
    browser.press(ENTER).await;
    browser.sees("operator, for the whole site").await;
    browser.click("Change").await;
    browser.sees("Change ana").await;
    browser.choose("role", "auditor").await;
    browser.type_in("password", ENTER).await;
    browser.sees("auditor, for the whole site").await;
    browser.look_both_ways("users").await;
    assert_eq!(site.run(&["user", "list", "--json"]).await.column("role"), ["auditor"]);

    browser.go("/admin/tokens").await;
    browser.type_in("token", &format!("grafana{ENTER}")).await;
    browser.sees("It is never shown again").await;
    browser.look_both_ways("tokens").await;
    let made = browser.script("return document.querySelector('.code').innerText").await;
    service.get("/api/v1/status", made.as_str().unwrap()).await.expect(200);
    browser.script("document.querySelector('tbody button').focus()").await;
    browser.press(ENTER).await;
    browser.sees("Revoke grafana?").await;
    browser.click("Revoke").await;
    browser.sees("revoked").await;
    service.get("/api/v1/status", made.as_str().unwrap()).await.expect(401);
    browser.go("/admin/plugins").await;
    browser.click("cisco_ios").await;
    browser.sees("no shutdown").await;
    browser.sees("terminal length 0").await;
}
