//! Text that came in by any way is gone from everywhere, once its record is erased.

use std::fs;
use std::path::Path;

use linesman_sim::Answer;
use linesman_sim::network::Vendor;
use serde_json::{Value, json};

use crate::changes::router::{Bench, NAME, Trigger};
use crate::support::TestSite;
use crate::support::servers::{eventually, free_port, mock, send};

const LISTS: [&[&str]; 6] = [
    &["evidence", "list"],
    &["case", "list"],
    &["alert", "list"],
    &["outbox", "list"],
    &["change", "list"],
    &["topology"],
];

async fn bundle(site: &TestSite) -> String {
    site.run(&["evidence", "export", "--out", "bundle"]).await.expect(0);
    site.run(&["evidence", "verify", "bundle"]).await.expect(0);
    fs::read_to_string(site.dir().join("bundle")).unwrap()
}

/// All that the site can still say.
async fn told(site: &TestSite) -> String {
    let mut all = bundle(site).await;
    for list in LISTS {
        all += &site.run(&[list, &["--json"]].concat()).await.stdout;
    }
    for case in site.run(&["case", "list", "--json"]).await.column("id") {
        for view in ["show", "report", "trace"] {
            all += &site.run(&["case", view, &case, "--json"]).await.stdout;
        }
    }
    all
}

fn assert_in_no_file(folder: &Path, marker: &str) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            assert_in_no_file(&path, marker);
        } else if path.is_file() {
            assert!(!String::from_utf8_lossy(&fs::read(&path).unwrap()).contains(marker), "{marker} is in {path:?}");
        }
    }
}

/// Erases the first record that holds the marker, which is the one by which it came.
async fn erase_without_trace(site: &TestSite, marker: &str) {
    let bundle = bundle(site).await;
    let first = bundle.lines().find(|line| line.contains(marker)).unwrap_or_else(|| panic!("{marker} never came"));
    let first: Value = serde_json::from_str(first).unwrap();
    site.run(&["evidence", "erase", first["id"].as_str().unwrap(), "--reason", "a test", "--yes"]).await.expect(0);
    let left = told(site).await;
    assert_eq!(left.lines().find(|line| line.contains(marker)), None, "{marker}");
    site.run(&["backup", "--out", "site.tar"]).await.expect(0);
    assert_in_no_file(site.dir(), marker);
    assert_eq!(site.run(&["evidence", "verify", "--json"]).await.expect(0).json()[0]["lost"], 0);
}

#[tokio::test]
async fn what_a_device_said_is_erased_with_all_that_repeats_it() {
    let bench = Bench::of(Vendor::Ios, "").await;
    let (site, name) = (&bench.site, NAME);
    let answer = |line, text: &str| bench.state().trap = Some((Trigger::Line(line), false, Answer::text(text)));
    let logged = "*Jan  5 10:00:00.123: %SYS-5-CONFIG_I: Configured from console by zq-log on vty0\n10:00:01.000 UTC";
    for (marker, text) in [("zq-log", logged), ("zq-refusal", "% Authorization failed for zq-refusal")] {
        answer("show clock", text);
        site.run(&["run", name, "show clock"]).await;
        erase_without_trace(site, marker).await;
    }
    for (marker, command) in [("zq-rows", &["collect", "facts", name][..]), ("zq-map", &["discover"])] {
        answer("show version", &format!("Cisco IOS Software, Version 15.9(3)M\n{marker} uptime is 3 weeks, 2 days"));
        site.run(command).await;
        erase_without_trace(site, marker).await;
    }

    site.run(&["run", name, "show version | include zq-filter"]).await;
    erase_without_trace(site, "zq-filter").await;

    let id = bench.approved(&[]).await;
    answer("no shutdown", "% Invalid input detected: zq-change");
    assert!(bench.change("apply", &id).await.stdout.contains("zq-change"));
    erase_without_trace(site, "zq-change").await;
}

#[tokio::test]
async fn what_an_alert_or_a_person_said_is_erased_with_its_case_and_messages() {
    let (url, port) = (mock(axum::Router::new().fallback(async || "")).await, free_port());
    let (_r1, site) = crate::custody::used_site(&format!(
        "[alerts]\nwait = '1ms'\n[[alerts.syslog]]\nname = 'Down'\npattern = 'UPDOWN'\n\
         [sources.syslog]\ntcp = '127.0.0.1:{port}'\n[channels.noc]\nkind = 'webhook'\nurl = '{url}'\n"
    ))
    .await;
    let (sender, service) = (site.token("alerts").await, site.serve().await);
    let reported = async |case: &str| {
        eventually("its report is sent", async || {
            let sent = site.run(&["outbox", "list", "--json"]).await.json();
            sent.iter().any(|it| it["case"] == case && it["event"] == "report").then_some(())
        })
        .await;
    };
    let alert = json!({"status": "firing", "labels": {"alertname": "zq-label", "instance": "r1"},
                       "annotations": {"summary": "zq-label"}, "startsAt": "2026-01-05T10:00:00Z"});
    service.post("/api/v1/alerts/alertmanager", &sender, json!({"version": "4", "alerts": [alert]})).await.expect(200);
    reported("case-2").await;
    erase_without_trace(&site, "zq-label").await;

    send(port, b"<187>52: %LINK-3-UPDOWN: Interface zq-syslog, changed state to down\n").await;
    reported("case-3").await;
    erase_without_trace(&site, "zq-syslog").await;

    site.run(&["investigate", "Is r1 well? zq-question"]).await;
    site.run(&["case", "close", "case-4", "--cause", "zq-question"]).await.expect(0);
    erase_without_trace(&site, "zq-question").await;
    site.run(&["case", "report", "case-1"]).await.expect(0);
}

#[tokio::test]
async fn the_copy_from_before_an_update_goes_with_an_erasure() {
    let (_r1, site) = crate::custody::used_site("").await;
    site.run(&["backup", "--out", "site.tar"]).await.expect(0);
    fs::create_dir(site.dir().join("site.before")).unwrap();
    for place in ["site", "site.before/0.1.0"] {
        site.run(&["restore", "site.tar", place]).await.expect(0);
    }
    site.run(&["--site", "site", "evidence", "erase", "--case", "case-1", "--reason", "a test", "--yes"])
        .await
        .expect(0);
    assert_eq!(fs::read_dir(site.dir().join("site.before")).unwrap().count(), 0);
}
