//! From an alert to a delivered report.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::servers::{eventually, free_port};
use crate::support::{FAST, TestSite, fleet, ios, plain_ios};

fn firing(number: usize) -> Value {
    let labels = json!({"alertname": "InterfaceDown", "instance": format!("r{}:9116", number % 20), "ifName": format!("Gi0/{number}")});
    json!({"version": "4", "status": "firing", "alerts": [{"status": "firing", "labels": labels, "annotations": {},
           "startsAt": "2026-01-05T10:00:00Z", "endsAt": "0001-01-01T00:00:00Z"}]})
}

#[tokio::test]
async fn kill_9_in_a_storm_loses_no_accepted_alert_and_makes_three_cases_at_most() {
    // The storm is over before any case is due, however slow the machine.
    let (site, _fleet, _devices) = fleet(20, &format!("{FAST}[alerts]\nwait = '1h'\n"), plain_ios).await;
    let (sender, viewer, mut service) = (site.token("alerts").await, site.token("viewer").await, site.serve().await);
    let post = |service: &crate::support::service::Service, number| {
        let sent = service.request(Method::POST, "/api/v1/alerts/alertmanager", &sender).json(&firing(number)).send();
        async move { (number, sent.await.is_ok_and(|reply| reply.status().is_success())) }
    };
    let stored =
        async |service: &crate::support::service::Service| service.items("/api/v1/alerts?limit=1000", &viewer).await;
    use futures::StreamExt;
    let (mut accepted, posts) = (Vec::new(), (0..500).map(|number| post(&service, number)).collect::<Vec<_>>());
    let mut answers = futures::stream::iter(posts).buffer_unordered(16);
    while let Some((number, is_accepted)) = answers.next().await {
        accepted.extend(is_accepted.then_some(number));
        if accepted.len() == 200 && is_accepted {
            service.process.kill().await.unwrap();
        }
    }
    assert!((200..500).contains(&accepted.len()));

    let service = site.serve().await;
    let ports: BTreeSet<String> =
        stored(&service).await.iter().map(|it| it["labels"]["ifName"].as_str().unwrap().into()).collect();
    assert!(accepted.iter().all(|number| ports.contains(&format!("Gi0/{number}"))));
    let again = futures::stream::iter((0..500).map(|number| post(&service, number))).buffer_unordered(16);
    assert!(again.all(async |(_, is_accepted)| is_accepted).await);
    site.configure(FAST);
    site.run(&["reload"]).await.expect(0);
    let all = eventually("each has a case", async || {
        Some(stored(&service).await).filter(|all| all.iter().all(|it| it["case"].is_string()))
    })
    .await;
    assert_eq!(all.len(), 500);
    assert!(service.items("/api/v1/cases", &viewer).await.len() <= 3);
    site.run(&["evidence", "verify"]).await.expect(0);
}

#[tokio::test]
async fn a_syslog_line_opens_a_case() {
    let (r1, port) = (ios("r1").await, free_port());
    let rule = r"pattern = 'UPDOWN: Interface (?<interface>\S+), changed state to down'";
    let settings =
        format!("{FAST}[sources.syslog]\ntcp = '127.0.0.1:{port}'\n[[alerts.syslog]]\nname = 'LinkDown'\n{rule}\n");
    let site = TestSite::of(&[("r1", "cisco_ios", &r1)], &settings).await;
    let (token, service) = (site.token("viewer").await, site.serve().await);
    crate::support::servers::send(port, b"<187>52: %LINK-3-UPDOWN: Interface Gi0/1, changed state to down\n").await;
    let report = service.report("case-1", &token).await;
    assert!(report["question"].as_str().unwrap().contains("Gi0/1"));
    assert_eq!(report["understood_as"], "the state of Gi0/1 on r1, reported down");
    assert_eq!(site.run(&["alert", "list", "--json"]).await.expect(0).column("source"), ["syslog"]);
}

#[cfg(feature = "lab")]
#[tokio::test]
#[ignore = "needs FRR, Prometheus, Alertmanager and aiosmtpd"]
async fn a_fault_in_the_lab_reaches_a_mailbox_through_prometheus_and_alertmanager() {
    use crate::support::live::{Live, ONE_LAB};
    use crate::support::servers::Server;

    let (_turn, mut lab) = (ONE_LAB.lock().await, Live::up("wan-healthy").await);
    let (core, port) = {
        let (_, core, port) = lab.last_link();
        (core.to_owned(), port.to_owned())
    };
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (certificate, key) = (made.cert.pem(), made.signing_key.serialize_pem());
    let arguments =
        "-u -m aiosmtpd -n -d -l 127.0.0.1:{port} --tlscert cert.pem --tlskey key.pem".split(' ').collect::<Vec<_>>();
    let mail = Server::spawn("/usr/bin/python3", &[("cert.pem", &certificate), ("key.pem", &key)], &arguments);
    lab.site.write("mail.pem", &certificate);
    let channel = "kind = 'email'\nhost = '127.0.0.1'\nca_file = 'mail.pem'\nfrom = 'linesman@example.net'\nto = 'noc@example.net'";
    lab.edit(|settings| format!("{settings}\n[channels.mail]\n{channel}\nport = {}\nevents = ['report']\n", mail.port));
    let (sender, service) = (lab.site.token("alerts").await, lab.site.serve().await);

    let route = format!(
        "route: {{receiver: linesman, group_wait: 1s}}\nreceivers:\n- name: linesman\n  webhook_configs:\n  \
         - url: {}/api/v1/alerts/alertmanager\n    http_config: {{authorization: {{credentials: {sender}}}}}\n",
        service.url
    );
    let arguments = [
        "--config.file=am.yml",
        "--storage.path=data",
        "--cluster.listen-address=",
        "--web.listen-address=127.0.0.1:{port}",
    ];
    let manager = Server::spawn("prometheus-alertmanager", &[("am.yml", &route)], &arguments).ready("/-/ready").await;
    let alerting = format!(
        "rule_files: [rules.yml]\nalerting: {{alertmanagers: [{{static_configs: [{{targets: ['127.0.0.1:{}']}}]}}]}}",
        manager.port
    );
    let rules = "groups: [{name: links, rules: [{alert: LinkDown, expr: 'node_network_up{device!=\"lo\"} == 0'}]}]";
    let _monitors = lab.monitor(&core, &alerting, &[("rules.yml", rules)]).await;

    lab.exec(&core, &format!("vtysh -c 'configure terminal' -c 'interface {port}' -c shutdown")).await.expect(0);
    let letter =
        eventually("the mail arrives", async || Some(mail.output()).filter(|it| it.contains("END MESSAGE"))).await;
    assert!(letter.contains("EHLO example.net"), "{letter}");
    let letter = letter.replace("=\n", "").replace("\n ", " ");
    assert!(letter.contains(&format!("Subject: [Linesman] case-1: fault on {core}: interface-shutdown")), "{letter}");
    assert!(
        letter.contains("Raised by 1 alert ") && letter.contains("[ev-") && letter.contains("linesman/"),
        "{letter}"
    );
    let sent = eventually("it is marked", async || {
        lab.site.run(&["outbox", "list", "--state", "delivered", "--json"]).await.json().pop()
    })
    .await;
    assert!(letter.contains(sent["id"].as_str().unwrap()));
}
