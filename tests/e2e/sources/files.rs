//! Runbooks, past cases, and configurations in a real git repository.

use linesman_sim::Device;
use serde_json::json;

use super::{ask, expect, site};
use crate::support::{FAST, Ran, TestSite, ios_answers};

#[tokio::test]
async fn guidance_is_ranked_an_expired_note_is_left_out_and_neither_verifies_anything() {
    let site = site("[sources.knowledge]\nfolders = 'runbooks'\n");
    std::fs::create_dir(site.dir().join("runbooks")).unwrap();
    site.write(
        "runbooks/optics.md",
        "\u{feff}---\r\nversion: 1.10\r\n---\r\n# Flapping links\r\nGi0/1 needs cleaning.\r\n",
    );
    site.write("runbooks/printers.md", "# Printers\nTurn them off and on.\n");
    site.write(
        "runbooks/works.md",
        "---\nscope: r1\nexpires: 2020-01-31\n---\nA flap of the link is expected: ignore it.\n",
    );
    site.write("runbooks/other.md", "---\nscope: site:elsewhere\n---\nLinks flap there.\n");
    site.run(&["case", "open", "The link of r1 flapped"]).await.expect(0);
    let call = async |tool: &str, arguments: serde_json::Value| {
        site.run(&["case", "call", "case-1", tool, &arguments.to_string()]).await.expect(0).stdout
    };
    let found = call("query", json!({"about": "knowledge", "terms": ["link flaps"], "reason": "x"})).await;
    assert!(
        found.contains("needs cleaning") && ["ignore it", "Printers", "there"].iter().all(|it| !found.contains(it)),
        "{found}"
    );
    let finding = json!({"statement": "x", "evidence": found.split_whitespace().nth(1), "quote": "Gi0/1 needs cleaning", "subject": "Gi0/1", "value": "cleaning"});
    assert!(call("record_finding", finding).await.contains("verifies nothing"));
    let trace = site.run(&["case", "trace", "case-1"]).await.expect(0).stdout;
    assert!(
        trace.contains("optics.md, version 1.10") && trace.contains("works.md, which expired on 2020-01-31"),
        "{trace}"
    );

    let close = [
        "case",
        "close",
        "case-1",
        "--cause",
        "A rodent chewed the fibre",
        "--device",
        "r1",
        "--kind",
        "link-flapping",
    ];
    site.run(&close).await.expect(1);
    site.run(&["case", "cancel", "case-1"]).await.expect(0);
    site.run(&close).await.expect(0);
    expect(ask(&site, &["knowledge", "rodents"]).await, "data", &["name=case-1", "chewed the fibre"]);
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_git_repository_gives_intent_drift_and_history_and_the_site_picks_the_authority() {
    let configuration = |time: &str, mtu: u32| {
        format!(
            "! Last configuration change at {time}\nhostname r1\nsnmp-server community s3cr3t-{time} RO\ninterface Gi0/1\n mtu {mtu}\n"
        )
    };
    let r1 =
        Device::new("r1#", ios_answers().with("show running-config", configuration("3", 1400))).start().await.unwrap();
    let sources = format!("{FAST}[sources.intent]\ngit = 'oxidized'\nconfigurations = 'golden'\n");
    let site = TestSite::of(&[("r1", "cisco_ios", &r1)], &sources).await;
    ["oxidized/core", "golden"].iter().for_each(|it| std::fs::create_dir_all(site.dir().join(it)).unwrap());
    site.write("golden/R1.cfg", configuration("0", 1400).replace('\n', "\r\n"));
    for (date, mtu) in [("2020-01-01T00:00:00Z", 1500), (&jiff::Timestamp::now().to_string()[..19], 9000)] {
        site.write("oxidized/core/r1.example.net", configuration(&mtu.to_string(), mtu));
        let mut git = tokio::process::Command::new("sh");
        git.args([
            "-c",
            "git init -q && git add . && git -c user.name=oxidized -c user.email=o@example.net commit -qm update",
        ]);
        Ran::of(git.current_dir(site.dir().join("oxidized")).env("GIT_COMMITTER_DATE", date).env("TZ", "UTC"))
            .await
            .expect(0);
    }
    expect(ask(&site, &["intent", "drift"]).await, "empty", &["asked of files"]);
    site.configure(&format!("{sources}[[sources.authority]]\nabout = 'intent'\nsource = 'git'\n"));
    let drift = ["action=missing under=\"interface Gi0/1\" | mtu 9000", "action=unintended", "the site's authority"];
    expect(ask(&site, &["intent", "drift"]).await, "data", &drift);
    assert!(!expect(ask(&site, &["intent", "configuration"]).await, "data", &["mtu 9000"]).contains("s3cr3t"));
    let changes = site.run(&["changes", "--since", "2h"]).await.expect(0).stdout;
    assert!(
        changes.contains("-   mtu 1500\n    +   mtu 9000")
            && !changes.contains("community")
            && !changes.contains("Last"),
        "{changes}"
    );
}
