//! Faults in the live lab that only other sources can explain.

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::browser::Browser;
use crate::support::live::{Live, ONE_LAB};
use crate::support::servers::{eventually, free_port, send};

pub async fn investigate(lab: &Live, question: &str, more: &[&str]) -> Value {
    lab.site.run(&[&["investigate", question, "--json"], more].concat()).await.expect(0).json().remove(0)
}

/// The verified findings of the first cause that rest on one source, as their quotes.
pub fn quotes<'a>(report: &'a Value, source: Option<&str>) -> Vec<&'a str> {
    let cited = report["causes"][0]["findings"].as_array().unwrap_or_else(|| panic!("{report}"));
    let findings = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| cited.contains(&it["id"]) && it["status"] == "verified");
    findings
        .filter(|it| it["sources"][0]["source"].as_str() == source)
        .map(|it| it["quote"].as_str().unwrap())
        .collect()
}

#[tokio::test]
#[ignore = "needs FRR, OpenSSH, user namespaces, Prometheus and Chromium"]
async fn a_link_that_flapped_is_told_from_logs_and_metrics_and_a_dead_prometheus_is_a_gap() {
    let (_turn, mut lab, syslog) = (ONE_LAB.lock().await, Live::up("wan-healthy").await, free_port());
    let [edge, core, port] = <[&str; 3]>::from(lab.last_link()).map(str::to_owned);
    let [mut prometheus, _exporter] = lab.monitor(&core, "", &[]).await;
    let sources = format!(
        "[sources.syslog]\ntcp = '127.0.0.1:{syslog}'\nrelays = ['127.0.0.1']\n[sources.prometheus]\nurl = '{}'\n",
        prometheus.url()
    );
    lab.edit(|settings| format!("{settings}\n{sources}"));
    let service = lab.site.serve().await;
    for node in [&edge, &core] {
        let log =
            lab.keep_running(node, "sleep 0.2; exec tail -n 0 -F /var/log/frr/frr.log").await.stdout.take().unwrap();
        let (mut lines, node) = (BufReader::new(log).lines(), node.clone());
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                send(syslog, format!("<29>1 - {node} frr - - - {line}\n").as_bytes()).await;
            }
        });
    }
    let metric_is = async |value: &str| {
        let path = format!("/api/v1/query?query=min_over_time(node_network_up%7Bdevice=%22{port}%22%7D[3s])");
        eventually(value, async || prometheus.get(&path).await.filter(|it| it.contains(&format!("\"{value}\"]")))).await
    };
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    lab.exec(&core, &format!("ip link set {port} down; sleep 3")).await.expect(0);
    metric_is("0").await;
    lab.exec(&core, &format!("ip link set {port} up")).await.expect(0);
    metric_is("1").await;
    eventually("traffic passes again", async || lab.passes().await.then_some(())).await;

    let question = "Site A could not reach site C for a while. What happened?";
    let report = investigate(&lab, question, &["--since", "5m"]).await;
    assert_eq!(report["causes"][0]["kind"], "link-flapping", "{report}");
    let (logs, metrics) = (quotes(&report, Some("syslog")).concat(), quotes(&report, Some("prometheus")).concat());
    assert!(
        logs.contains(" Down")
            && logs.contains(" Up")
            && metrics.contains("from=1 to=0")
            && metrics.contains("from=0 to=1"),
        "{report}"
    );
    let states: Vec<&str> =
        report["timeline"].as_array().unwrap().iter().map(|it| it["state"].as_str().unwrap()).collect();
    assert!(["historical", "aggregated", "current"].iter().all(|state| states.contains(state)), "{states:?}");

    let browser = Browser::start().await;
    browser.resize(1280, 1900).await;
    browser.open(&format!("{}/#/cases/case-1?token={}", service.url, lab.site.token("viewer").await)).await;
    browser.sees(&format!("{core}: interface_up")).await;
    browser.look("flap").await;

    prometheus.stop().await;
    let report = investigate(&lab, question, &["--since", "5m"]).await;
    let is_honest = |gap: &Value| {
        gap["outcome"] == "unreachable" && gap["summary"].as_str().unwrap().to_lowercase().contains("prometheus")
    };
    assert!(
        report["gaps"].as_array().unwrap().iter().any(is_honest) && quotes(&report, Some("prometheus")).is_empty(),
        "{report}"
    );
}

#[tokio::test]
#[ignore = "needs FRR, OpenSSH and user namespaces"]
async fn a_policy_change_is_found_by_diff_and_a_shut_port_is_set_against_the_intent() {
    let (_turn, lab) = (ONE_LAB.lock().await, Live::up("wan-healthy").await);
    let (_, core, port) = lab.last_link();
    lab.edit(|settings| format!("{settings}\n[sources.snapshots]\n[sources.intent]\nfiles = 'ports.csv'\n"));
    lab.site.write("ports.csv", format!("Device;Port;Enabled\n{core};{port};yes\n"));
    lab.site.run(&["source", "snapshot"]).await.expect(0);
    assert!(!lab.site.run(&["changes", core, "--since", "2h"]).await.expect(0).stdout.contains('+'));

    let configure =
        async |lines: &str| lab.exec(core, &format!("printf '{lines}\n' | vtysh -f /dev/stdin")).await.expect(0);
    let peers = lab.site.run(&["collect", "bgp", core, "--json"]).await.expect(0).json();
    let neighbor =
        peers.iter().find(|peer| peer["values"]["remote_as"] != peer["values"]["local_as"]).unwrap()["values"]["neighbor"].as_str().unwrap();
    let policy = format!("router bgp\n address-family ipv4 unicast\n  neighbor {neighbor} prefix-list NEW-IN in");
    configure(&format!("ip prefix-list NEW-IN seq 5 deny 0.0.0.0/0 le 32\n{policy}")).await;
    eventually("traffic stops", async || (!lab.passes().await).then_some(())).await;
    let changes = lab.site.run(&["changes", "--since", "2h"]).await.expect(0).stdout;
    assert!(changes.contains("+ ip prefix-list NEW-IN seq 5 deny"), "{changes}");
    let report = investigate(&lab, "Site A cannot reach site C", &[]).await;
    assert!(quotes(&report, Some("snapshots")).concat().contains("action=added | ip prefix-list NEW-IN"), "{report}");
    assert_eq!(investigate(&lab, &format!("What changed on {core}?"), &[]).await["verdict"], "answered");

    configure(&format!("{}\ninterface {port}\n shutdown", policy.replace("neighbor", "no neighbor"))).await;
    let report = investigate(&lab, "Site A cannot reach site C", &[]).await;
    assert_eq!(
        [&report["causes"][0]["kind"], &report["causes"][0]["device"]],
        ["interface-shutdown", core],
        "{report}"
    );
    assert!(
        quotes(&report, Some("files")).concat().contains("admin=up") && !quotes(&report, None).is_empty(),
        "{report}"
    );
    assert_eq!(report["disagreements"].as_array().unwrap().len(), 1, "{report}");
}
