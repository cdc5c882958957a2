//! Sites whose devices are saved replies. Every reply here is synthetic.

use std::path::Path;

use linesman_sim::{Answer, Device};
use serde_json::json;

use crate::support::{FAST, Ran, TestSite, linesman};

const VERSION: &str = "Cisco IOS Software, Version 15.9(3)M4, RELEASE SOFTWARE\nr1 uptime is 2 days, 1 hour";
const ROUTES: &str = "Gateway of last resort is not set\n\n\
                      C     192.0.2.0/24 is directly connected, GigabitEthernet0/1\n\
                      S     198.51.100.0/24 is directly connected, Null0";
const CONFIGURATION: &str = "version 15.9\nhostname r1\nsnmp-server community Tr0ubadour RO\n\
                             interface GigabitEthernet0/1\n ip address 192.0.2.1 255.255.255.0\nend";
const REPLIES: [(&str, &str); 3] =
    [("show version", VERSION), ("show ip route", ROUTES), ("show running-config", CONFIGURATION)];

pub async fn site_of(captures: &Path) -> TestSite {
    let site = TestSite::empty();
    site.run(&["init", "--captures", captures.to_str().unwrap()]).await.expect(0);
    site
}

async fn prefixes(site: &TestSite) -> Vec<String> {
    let rows = site.run(&["collect", "routes", "r1", "--json"]).await.expect(0).json();
    rows.iter().map(|row| row["values"]["prefix"].as_str().unwrap().to_owned()).collect()
}

fn as_lines(captured_at: &str) -> String {
    let line = |(command, output)| json!({ "device": "r1", "platform": "ios", "command": command, "output": output, "captured_at": captured_at });
    REPLIES.map(|reply| format!("{}\n", line(reply))).concat()
}

#[tokio::test]
async fn every_form_of_capture_gives_the_same_rows_and_keeps_no_secret() {
    let files = TestSite::empty();
    let log = REPLIES.map(|(command, output)| format!("r1#{command}\n{output}\n")).concat() + "r1#Tr0ubadour\nr1#";
    let dump = REPLIES.map(|(command, output)| format!("------ {command} ------\n\n{output}\n\n")).concat();
    std::fs::create_dir_all(files.dir().join("saved/r1")).unwrap();
    for (command, output) in REPLIES {
        files.write(&format!("saved/r1/{}.txt", command.replace(' ', "_")), output);
    }
    let forms = [
        files.write("lines.jsonl", as_lines("2020-01-01T00:00:00Z")),
        files.write("putty.log", log.replace('\n', "\r\n")),
        files.write("r1.txt", dump),
        files.dir().join("saved"),
    ];
    for form in forms {
        let site = site_of(&form).await;
        assert_eq!(prefixes(&site).await, ["192.0.2.0/24", "198.51.100.0/24"], "{form:?}");
        let stored = std::fs::read_to_string(site.dir().join("captures/r1.jsonl")).unwrap();
        assert!(stored.contains("snmp-server") && !stored.contains("Tr0ubadour"), "{stored}");
    }
}

#[tokio::test]
async fn a_capture_says_how_old_it_is_and_is_never_probed_or_dialled() {
    let files = TestSite::empty();
    let site = site_of(&files.write("old.jsonl", as_lines("2020-01-01T00:00:00Z"))).await;
    let path = site.run(&["path", "192.0.2.9", "198.51.100.7", "--json"]).await.json().remove(0);
    assert_eq!(path["forward"]["ends"][0]["outcome"], "discarded");

    let asked = ["investigate", "--from", "192.0.2.9", "--to", "192.0.2.1", "--json"];
    let report = site.run(&asked).await.json().remove(0);
    assert_eq!(report["verdict"], "unresolved");
    assert!(report["notes"].to_string().contains("2020-01-01"), "{report}");
    let answered = report["checks"].as_array().unwrap().iter().filter(|check| check["outcome"] == "data");
    let dated = answered.inspect(|it| assert!(it["state"] != "current" && it["observed_at"] == "2020-01-01T00:00:00Z"));
    assert!(dated.count() > 0);

    assert_eq!(site.run(&["run", "r1", "ping 192.0.2.9", "--json"]).await.expect(1).column("outcome"), ["refused"]);
    let taken = site.run(&["baseline", "take", "then"]).await.expect(0);
    assert!(taken.stderr.contains("2020-01-01"), "{}", taken.stderr);
    site.run(&["doctor"]).await.expect(0);
    assert!(!site.run(&["egress"]).await.expect(0).stdout.contains("r1"));
}

#[tokio::test]
async fn captures_that_cannot_be_used_make_no_site() {
    let files = TestSite::empty();
    for (text, complaint) in [
        ("{\"device\": \"r1\", \"output\": \"\"}", "missing field `command`"),
        ("r1#show clock\n10:00\nr1#", "--platform r1=PLATFORM"),
        ("Dear all", "not JSON lines"),
    ] {
        let (site, file) = (files.dir().join("site"), files.write("saved.txt", text));
        let ran = Ran::of(linesman(&["init", "--captures"]).arg(file).arg(&site)).await.expect(2);
        assert!(ran.stderr.contains(complaint) && !site.exists(), "{}", ran.stderr);
    }
}

#[tokio::test]
async fn what_capture_saves_of_a_live_site_makes_a_site() {
    let answer = |line: &str| {
        let known = REPLIES.iter().find(|(command, _)| *command == line.trim_end_matches(" vrf *"));
        Answer::text(known.map_or("% Invalid input detected at '^' marker.", |(_, reply)| reply))
    };
    let device = Device::new("r1#", answer).start().await.unwrap();
    let live = TestSite::of(&[("r1", "cisco_ios", &device)], FAST).await;
    live.run(&["capture", "--out", "saved.jsonl"]).await.expect(0);
    let saved = live.dir().join("saved.jsonl");
    assert!(!std::fs::read_to_string(&saved).unwrap().contains("Tr0ubadour"));
    assert_eq!(prefixes(&site_of(&saved).await).await, prefixes(&live).await);

    let typed = live.run(&["capture", "--commands", "ios"]).await.expect(0).stdout;
    assert!(typed.starts_with("terminal length 0\n") && typed.contains("\nshow ip route vrf *\n"), "{typed}");
}

#[tokio::test]
async fn a_cable_between_ports_that_are_known_by_ifindex_is_listed_once_by_name() {
    let wrap = |text: &str| json!([{ "data": text }]);
    let mut lines = String::new();
    for (device, other, port) in [("a", "b", "ge-0/0/1"), ("b", "a", "ge-0/0/2")] {
        let neighbor = json!({
            "lldp-local-port-id": wrap(port), "lldp-remote-port-id-subtype": wrap("Locally assigned"),
            "lldp-remote-port-id": wrap("528"), "lldp-remote-system-name": wrap(other),
        });
        let output = json!({ "lldp-neighbors-information": [{ "lldp-neighbor-information": [neighbor] }] }).to_string();
        let command = "show lldp neighbors | display json";
        lines +=
            &format!("{}\n", json!({ "device": device, "platform": "junos", "command": command, "output": output }));
    }
    let files = TestSite::empty();
    let site = site_of(&files.write("pair.jsonl", lines)).await;
    site.run(&["discover"]).await;
    let map: serde_json::Value =
        serde_json::from_str(&site.run(&["topology", "--format", "json"]).await.stdout).unwrap();
    let [link] = &map["links"].as_array().unwrap()[..] else { panic!("{map}") };
    assert_eq!([&link["a"]["interface"], &link["b"]["interface"]], ["ge-0/0/1", "ge-0/0/2"]);
}
