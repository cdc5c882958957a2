//! Where probes may go, how many, and who may send them. The tests assert on what the device received.

use linesman_sim::{Device, Running};
use serde_json::{Value, json};

use crate::plugins::{edit, publish, publishing_site};
use crate::support::servers::eventually;
use crate::support::{FAST, TestSite, ios_answers};

const REPLY: &str = "Sending 5, 100-byte ICMP Echos, timeout is 2 seconds:\n!!!!!\nSuccess rate is 100 percent (5/5)";

async fn router() -> Running {
    let answers = ios_answers().with("ping 198.51.100.1", REPLY).with("ping 198.51.100.2", REPLY);
    Device::new("r1#", answers).start().await.unwrap()
}

fn pings(device: &Running) -> Vec<String> {
    device.log().commands().into_iter().filter(|command| command.starts_with("ping")).collect()
}

async fn ping(site: &TestSite, target: &str) -> String {
    let call = json!({"device": "r1", "command": format!("ping {target}"), "reason": "to see", "fresh": true});
    site.run(&["case", "call", "case-1", "run_command", &call.to_string()]).await.expect(0).stdout
}

async fn gaps(site: &TestSite) -> Value {
    site.run(&["case", "report", "case-1", "--json"]).await.expect(0).json().remove(0)["gaps"].take()
}

#[tokio::test]
async fn an_excluded_prefix_gets_no_probe_from_a_person_or_a_planner() {
    let (device, settings) = (router().await, format!("{FAST}[probes]\nexclude = ['192.0.2.0/24']\n"));
    let site = TestSite::of(&[("r1", "cisco_ios", &device)], &settings).await;
    let ran = site.run(&["run", "r1", "ping 192.0.2.9", "traceroute 192.0.2.9", "ping 198.51.100.1", "--json"]).await;
    assert_eq!(ran.expect(1).column("outcome"), ["refused", "refused", "data"]);
    site.run(&["policy", "check", "r1", "ping 192.0.2.9"]).await.expect(1);

    site.run(&["case", "open", "Is 192.0.2.9 up?"]).await.expect(0);
    ping(&site, "192.0.2.9").await;
    let collect = json!({"devices": ["r1"], "operation": "ping", "arguments": ["destination=192.0.2.9"]});
    site.run(&["case", "call", "case-1", "collect", &collect.to_string()]).await.expect(0);
    let gaps = gaps(&site).await;
    let why =
        "refused (192.0.2.9 is in 192.0.2.0/24, which this site excludes from probing (probes.exclude in site.toml))";
    assert!(gaps.as_array().unwrap().len() == 1 && gaps[0]["summary"].as_str().unwrap().ends_with(why), "{gaps}");
    assert_eq!(pings(&device), ["ping 198.51.100.1"]);

    site.configure("[probes]\nexclude = ['plant']");
    assert!(site.run(&["device", "list"]).await.expect(2).stderr.contains("\"plant\" is no prefix or address"));
}

#[tokio::test]
async fn a_question_sends_each_target_only_so_many_probes() {
    let device = router().await;
    let site = TestSite::of(&[("r1", "cisco_ios", &device)], &format!("{FAST}[probes]\nper_target = 2\n")).await;
    site.run(&["case", "open", "Is 198.51.100.1 up?"]).await.expect(0);
    for target in ["198.51.100.1", "198.51.100.1", "198.51.100.1", "198.51.100.2"] {
        ping(&site, target).await;
    }
    assert_eq!(pings(&device), ["ping 198.51.100.1", "ping 198.51.100.1", "ping 198.51.100.2"]);
    assert!(gaps(&site).await[0]["summary"].as_str().unwrap().contains("198.51.100.1 has had the 2 probes"));

    site.run(&["case", "cancel", "case-1"]).await.expect(0);
    site.run(&["case", "ask", "case-1", "And now?"]).await.expect(0);
    assert_eq!(gaps(&site).await, json!([]));
    assert!(ping(&site, "198.51.100.1").await.contains("outcome: data"));
}

#[tokio::test]
async fn a_scheduled_snapshot_sends_no_probe_even_if_a_plugin_makes_one_of_a_read() {
    let switch = router().await;
    let site = publishing_site(&switch).await;
    site.run(&["plugin", "new", "acme_os"]).await.expect(0);
    edit(&site, "acme_os/profile.toml", "show interfaces [{interface}]", "ping 198.51.100.1 count 1");
    publish(&site, &["acme_os"]).await;
    edit(&site, "inventory.csv", "cisco_ios", "acme_os");
    edit(&site, "site.toml", "[credentials.default]", "[sources.snapshots]\n[credentials.default]");
    let (token, service) = (site.token("viewer").await, site.serve().await);
    let probe = eventually("the snapshot comes to the probe", async || {
        let checks = service.items("/api/v1/evidence?kind=check", &token).await;
        checks.into_iter().find(|check| check["command"].as_str().is_some_and(|command| command.starts_with("ping")))
    })
    .await;
    assert_eq!([&probe["requester"], &probe["outcome"]], ["schedule", "refused"]);
    assert_eq!(probe["detail"], "it is a probe, and scheduled work sends none");
    assert_eq!(pings(&switch), [""; 0]);
}
