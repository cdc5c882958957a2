use serde_json::json;

use super::{ARP, REJECTION, two_routers};
use crate::support::TestSite;

async fn texts(site: &TestSite) -> String {
    site.run(&["evidence", "export", "--out", "bundle"]).await.expect(0);
    let bundle = site.dir().join("bundle");
    let text = std::fs::read_to_string(&bundle).unwrap();
    std::fs::remove_file(bundle).unwrap();
    text
}

fn long_configuration(mark: &str) -> String {
    let mut random = fastrand::Rng::with_seed(mark.len() as u64);
    String::from_iter((0..1500).map(|at| format!("interface Loopback{at}\n description {mark} {}\n", random.u64(..))))
}

#[tokio::test]
async fn only_what_someone_changed_is_a_difference() {
    let (site, [r1, r2], _routers) = two_routers("").await;
    r1.configure(
        "enable secret 5 $1$salt$abcdefghijklmnopqrstuv\nrouter bgp 64500\n neighbor 192.0.2.2 password 7 02050D480809",
    );
    site.run(&["baseline", "take", "before"]).await.expect(0);
    site.run(&["baseline", "take", "before"]).await.expect(2);

    r1.configure(
        "enable secret 5 $1$anew$vutsrqponmlkjihgfedcba\nrouter bgp 64500\n neighbor 192.0.2.2 password 7 0822455D0A16",
    );
    r2.arp(&[("192.0.2.1", 9, 1), ("192.0.2.3", 0, 3)]);
    let quiet = site.run(&["baseline", "diff", "before", "--json"]).await.expect(0);
    assert!(quiet.json().is_empty() && quiet.stderr.contains("has a new salt"), "{}", quiet.stderr);

    r1.configure(
        "enable secret 5 $1$salt$abcdefghijklmnopqrstuv\nrouter bgp 64500\n neighbor 192.0.2.2 password 7 0107090A5A",
    );
    r2.arp(&[("192.0.2.1", 9, 0x66)]);
    site.run(&["baseline", "take", "after"]).await.expect(0);
    let differences = site.run(&["baseline", "diff", "before", "after", "--json"]).await.expect(1);
    assert_eq!([differences.column("device"), differences.column("table")], [["r1", "r2"], ["configuration", "arp"]]);
    assert_eq!(differences.json()[1]["values"]["mac"], "02:00:00:00:00:66");
    assert!(!(differences.stdout + &texts(&site).await).contains("0107090A5A"));
    let then =
        site.run(&["collect", "arp", "r2", "--at", "before", "--where", "address=192.0.2.1", "--json"]).await.expect(0);
    assert_eq!(then.json()[0]["values"]["mac"], "02:00:00:00:00:01");

    r2.set(ARP, REJECTION);
    let unread = site.run(&["baseline", "diff", "after", "--json"]).await.expect(1);
    assert!(unread.json().is_empty() && unread.stderr.contains("NOT READ AGAIN: r2: arp"), "{}", unread.stderr);
}

#[tokio::test]
async fn what_did_not_change_is_not_stored_again_and_stays_erasable() {
    let (site, [r1, _], _routers) = two_routers("[sources.snapshots]\n").await;
    r1.configure(&long_configuration("zq-mark"));
    site.run(&["source", "snapshot"]).await.expect(0);
    let first = texts(&site).await;
    site.run(&["baseline", "take", "kept"]).await.expect(0);
    let second = texts(&site).await;
    assert_eq!(second.matches("zq-mark").count(), first.matches("zq-mark").count());
    assert!(second.contains("show running-config: data"));

    let line = ["collect", "configuration", "r1", "--at", "kept", "--where", "line~zq-mark", "--limit", "1", "--json"];
    let evidence = site.run(&line).await.expect(0).column("evidence").remove(0);
    site.run(&["evidence", "erase", &evidence, "--reason", "a test", "--yes"]).await.expect(0);
    assert!(!site.run(&line).await.stdout.contains("zq-mark") && !texts(&site).await.contains("zq-mark"));
    site.run(&["evidence", "verify"]).await.expect(0);
}

#[tokio::test]
async fn the_oldest_snapshots_make_room_and_a_baseline_does_not() {
    let (site, [r1, _], _routers) = two_routers("[sources.snapshots]\nmax_size = '400 KiB'\n").await;
    r1.configure(&long_configuration("zq-pinned"));
    site.run(&["baseline", "take", "kept"]).await.expect(0);
    for round in 0..8 {
        r1.configure(&long_configuration(&format!("zq-round-{round}-{}", "x".repeat(round))));
        site.run(&["source", "snapshot", "r1"]).await.expect(0);
    }
    let kept = texts(&site).await;
    assert_eq!(["zq-pinned", "zq-round-0", "zq-round-7"].map(|mark| kept.contains(mark)), [true, false, true]);
    site.configure("[sources.snapshots]\nmax_size = '10 KiB'\n");
    assert!(site.run(&["source", "snapshot", "r1"]).await.expect(1).stdout.contains("max_size"));
}

#[tokio::test]
async fn a_table_that_is_too_large_is_named_and_not_read() {
    let (site, [r1, _], [router, _r2]) = two_routers("").await;
    r1.set("show ip arp summary", "900000 IP ARP entries, with 0 of them incomplete");
    let taken = site.run(&["baseline", "take", "before", "r1", "--json"]).await.expect(0).json().remove(0);
    assert!(taken["left_out"].to_string().contains("arp: it was skipped: it has 900000 rows"), "{taken}");
    assert!(!router.log().commands().iter().any(|command| command == ARP));
}

#[tokio::test]
async fn roles_and_groups_bound_what_is_asked_and_compared() {
    let (site, [_, r2], _routers) = two_routers("[[groups]]\nname = 'edge'\ndevices = ['r1']\n").await;
    site.run(&["baseline", "take", "all"]).await.expect(0);
    r2.configure("hostname zq-other");
    let confined =
        site.run(&["token", "create", "ana", "--role", "operator", "--group", "edge"]).await.expect(0).stdout;
    let (viewer, admin, service) = (site.token("viewer").await, site.token("admin").await, site.serve().await);
    let compare = async |query: &str, token: &str| {
        service.post(&format!("/api/v1/state/compare{query}"), token, json!({"name": "all"})).await
    };
    assert!(!compare("", confined.trim()).await.expect(200).text.contains("r2"));
    compare("", &viewer).await.expect(403);
    assert!(compare("", &admin).await.expect(200).text.contains("zq-other"));
    assert!(!compare("?agent=true", &admin).await.expect(200).text.contains("zq-other"));
    service.post("/api/v1/baselines", confined.trim(), json!({"name": "all", "replace": true})).await.expect(403);
    let asking =
        |device| json!({"plain": {"kind": "collect", "operation": {"name": "arp"}, "devices": [device]}, "at": "all"});
    service.post("/api/v1/state/ask", &viewer, asking("r2")).await.expect(200);
    service.post("/api/v1/state/ask", confined.trim(), asking("r2")).await.expect(400);
}
