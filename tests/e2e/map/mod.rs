//! The map and plain questions. Every network here is simulated.

mod awkward;
mod campus;
mod routed;

use std::collections::BTreeSet;

use linesman_sim::Running;
use serde_json::Value;

use crate::support::{FAST, TestSite};

/// Pinned without a connection, so that each device's log holds only what the test asked.
pub fn site_of<'a, 'p>(devices: impl Iterator<Item = (&'a str, &'p str, &'a Running)>) -> TestSite {
    let (mut inventory, mut pins) = ("name,host,port,platform\n".to_owned(), String::new());
    for (name, platform, device) in devices {
        inventory += &format!("{name},127.0.0.1,{},{platform}\n", device.port());
        pins += &(device.known_hosts_line() + "\n");
    }
    let site = TestSite::unpinned(&inventory, FAST);
    std::fs::create_dir(site.dir().join("state")).unwrap();
    site.write("state/known_hosts", pins);
    site
}

pub async fn json(site: &TestSite, arguments: &[&str], code: i32) -> Value {
    site.run(&[arguments, &["--json"]].concat()).await.expect(code).json().remove(0)
}

/// The report behind an answer, which must be `answered` with every finding verified.
async fn verified_report(site: &TestSite, answer: &Value) -> Value {
    let report = json(site, &["case", "report", answer["case"].as_str().unwrap()], 0).await;
    assert_verified(&report);
    report
}

#[track_caller]
fn assert_verified(report: &Value) {
    assert_eq!(report["verdict"], "answered", "{report}");
    assert!(!items(&report["findings"]).is_empty());
    for finding in items(&report["findings"]) {
        assert_eq!(finding["status"], "verified", "{finding}");
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn each<'a>(list: &'a Value, field: &str) -> BTreeSet<&'a str> {
    items(list).iter().filter_map(|item| item[field].as_str()).collect()
}

fn place(answer: &Value) -> (&str, &str) {
    (answer["device"].as_str().unwrap_or("none"), answer["interface"].as_str().unwrap_or("none"))
}
