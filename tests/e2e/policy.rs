//! The gate, the classifier and redaction as an operator meets them.

use linesman_sim::Device;

use crate::support::{FAST, Ran, TestSite, ios_answers, linesman};

const POLICY: &str = r#"
[policy]
denied_replies = ['^Ring the service desk']
secrets = ['circuit (C-\d+)']

[[policy.allow]]
platform = "Cisco IOS"
families = ["show voice"]
reason = "the voice gateways"

[[policy.deny]]
families = ["show ip bgp"]
reason = "full tables load the route reflectors"
"#;

#[tokio::test]
async fn lines_are_answered_in_order_without_a_site() {
    let input = r#"{"platform": "ios", "command": "sh ver | i uptime", "other": 1}
        {"platform": "cisco_ios", "command": "show version | redirect flash:x"}
        {"platform": "juniper_junos", "command": "ping 192.0.2.1"}"#;
    let ran = Ran::fed(&mut linesman(&["policy", "check", "--jsonl"]), input).await.expect(0);
    assert_eq!(ran.json().iter().map(|line| line["allowed"].clone()).collect::<Vec<_>>(), [true, false, true]);
    assert_eq!(ran.column("send"), ["show version", "", "ping 192.0.2.1 count 5"]);
    assert!(ran.column("reason")[1].contains("`| redirect` can write"));

    let typo = Ran::of(&mut linesman(&["policy", "check", "cisco_iso", "show version"])).await.expect(2);
    assert!(typo.stderr.contains("cisco_ios"), "{}", typo.stderr);
}

#[tokio::test]
async fn the_sites_policy_is_explained_and_exported() {
    let site = TestSite::unpinned("name,host,platform\nr1,127.0.0.1,cisco_ios\n", POLICY);
    let added = site.run(&["policy", "check", "r1", "show voice port"]).await.expect(0);
    assert!(added.stdout.contains("which this site added: the voice gateways"), "{}", added.stdout);
    let denied = site.run(&["policy", "check", "r1", "sh ip bgp"]).await.expect(1);
    assert!(denied.stdout.contains("full tables load the route reflectors"), "{}", denied.stdout);

    let exported = site.run(&["policy", "export", "--json"]).await.expect(0).json();
    assert_eq!(exported.len(), 1);
    assert!(exported[0]["login"].as_array().unwrap().contains(&"terminal length 0".into()));
    let text = site.run(&["policy", "export"]).await.expect(0).stdout;
    assert!(text.contains("show voice  (added by this site: the voice gateways)"), "{text}");
    let tacacs = site.run(&["policy", "export", "--format", "tacacs"]).await.expect(0).stdout;
    let block = |verb: &str| tacacs.split_once(&format!("cmd = {verb} {{")).unwrap().1.split('}').next().unwrap();
    let (before_permit, _) = block("show").split_once("permit \"^ip\"").unwrap();
    assert!(before_permit.contains("deny \"^ip bgp( |$)\""), "{tacacs}");
    assert!(block("terminal").contains("permit \"^length 0\""), "{tacacs}");
}

#[tokio::test]
async fn a_policy_that_allows_a_write_is_a_mistake_in_the_site() {
    let policy = "[[policy.allow]]\nplatform = \"cisco_ios\"\nfamilies = [\"clear counters\"]\nreason = \"handy\"\n";
    let site = TestSite::unpinned("name,host,platform\nr1,127.0.0.1,cisco_ios\n", policy);
    let ran = site.run(&["run", "r1", "show version"]).await.expect(2);
    assert!(ran.stderr.contains("site.toml") && ran.stderr.contains("7: "), "{}", ran.stderr);
    assert!(ran.stderr.contains("`clear` looks like a write"), "{}", ran.stderr);
}

#[tokio::test]
async fn the_device_gets_only_what_the_gate_rebuilt_and_no_secret_comes_back() {
    let configuration = "enable secret 0 opensesame\ninterface Gi1\n description circuit C-1044\nend";
    let answers = ios_answers()
        .with("show running-config", configuration)
        .with("show voice port", "Ring the service desk on 4100");
    let device = Device::new("r1#", answers).start().await.unwrap();
    let site = TestSite::of(&[("r1", "cisco_ios", &device)], &format!("{FAST}{POLICY}")).await;
    let commands = ["sh run | exclude ^end", "show voice port", "show ip bgp", "reload", "show clock\nreload"];
    let ran = site.run(&[&["run", "r1", "--json"], &commands[..]].concat()).await.expect(1);

    assert_eq!(ran.column("outcome"), ["data", "rejected", "refused", "refused", "refused"]);
    assert_eq!(ran.column("output")[0], "enable secret 0 <redacted>\ninterface Gi1\n description circuit <redacted>");
    let received = device.log().commands();
    let reads: Vec<_> = received.iter().filter(|command| !command.starts_with("terminal ")).collect();
    assert_eq!(reads, ["show running-config", "show voice port"]);
}
