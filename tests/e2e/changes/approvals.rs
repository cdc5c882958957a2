//! Nothing is sent without an approval that fits, and then exactly its lines.

use linesman_sim::network::{Network, Vendor};
use linesman_store::{Sealed, Store, Table};
use serde_json::Value;

use super::router::Bench;
use crate::support::{FAST, Ran, TestSite, linesman};

const CHANGES: Table<Value, Sealed> = Table::new("changes", 1);
const NOTHING: [&str; 0] = [];

#[tokio::test]
async fn each_platform_gets_its_plan_line_for_line_and_once() {
    for (vendor, expected) in [
        (
            Vendor::Ios,
            "configure terminal revert timer 5|interface GigabitEthernet0/2|no shutdown|end|configure confirm|write memory",
        ),
        (
            Vendor::Eos,
            "configure session linesman-chg-1|interface Ethernet2|no shutdown|commit timer 00:05:00|\
             configure session linesman-chg-1 commit|write memory",
        ),
        (
            Vendor::Junos,
            "configure exclusive|delete interfaces ge-0/0/2 disable|commit confirmed 5 and-quit|configure exclusive|commit and-quit",
        ),
    ] {
        let bench = Bench::of(vendor, "").await;
        bench.state().has_timer = true;
        let proposed = bench.propose(&["--save"]).await;
        assert_eq!(proposed["status"], "proposed", "{proposed}");
        assert_eq!(bench.propose(&["--save"]).await["id"], "chg-1", "a duplicate request makes no second change");
        bench.change("apply", "chg-1").await.expect(1);
        bench.approve("chg-1").await.expect(0);
        assert_eq!(bench.writes(), NOTHING);

        let (first, second) = tokio::join!(bench.change("apply", "chg-1"), bench.change("apply", "chg-1"));
        assert_eq!(first.code.unwrap() + second.code.unwrap(), 1, "{first:?} {second:?}");
        bench.state().is_enabled = false;
        bench.change("apply", "chg-1").await.expect(1);
        bench.approve("chg-1").await.expect(1);
        assert_eq!(bench.writes().join("|"), expected);
        assert!(!bench.state().is_timer_running);
    }
}

#[tokio::test]
async fn who_may_approve() {
    let bench = Bench::of(Vendor::Ios, "[[changes.rules]]\napprovers = 2\nreason = 'Two must agree'\n").await;
    let propose = ["change", "propose", "core-a", "interface-enable", "interface=Gi0/2", "--reason", "x"];
    bench.site.run_as(&bench.approver, &propose).await.expect(0);
    assert!(bench.approve("chg-1").await.expect(1).stderr.contains("someone else must approve"));
    let approve = ["change", "approve", "chg-1", "--yes"];
    bench.site.run(&approve).await.expect(2);
    bench.site.run_as(&bench.site.token("admin").await, &approve).await.expect(1);
    let token = async |name| bench.site.run(&["token", "create", name, "--role", "approver"]).await.stdout;
    let (first, second) = (token("first").await, token("second").await);
    bench.site.run_as(&first, &[&approve[..], &["--digest", "000000000000"]].concat()).await.expect(1);
    bench.site.run_as(&first, &approve).await.expect(0);
    bench.site.run_as(&first, &approve).await.expect(1);
    bench.change("apply", "chg-1").await.expect(1);
    bench.site.run_as(&second, &["change", "deny", "chg-1", "--reason", "not tonight"]).await.expect(0);
    bench.site.run_as(&second, &approve).await.expect(1);
    bench.change("apply", "chg-1").await.expect(1);
    assert_eq!(bench.writes(), NOTHING);
}

#[tokio::test]
async fn an_expired_approval_drift_the_stop_switch_and_changes_being_off_send_nothing() {
    let bench = Bench::of(Vendor::Ios, "approval_lasts = '1ms'\n").await;
    let id = bench.approved(&[]).await;
    // At least the approval's life has passed after this, however fast the machine is.
    tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    assert!(bench.change("apply", &id).await.expect(1).stderr.contains("expired"));

    bench.site.configure(FAST);
    bench.approve(&id).await.expect(0);
    assert!(bench.change("apply", &id).await.expect(1).stderr.contains("changes are off"));
    bench.configure("");
    assert!(bench.change("apply", &id).await.expect(1).stderr.contains("other settings"));

    bench.approve(&id).await.expect(0);
    bench.site.run(&["stop"]).await.expect(0);
    assert!(bench.change("apply", &id).await.expect(1).stderr.contains("halted"));
    bench.site.run(&["start"]).await.expect(0);

    bench.state().is_enabled = true;
    assert_eq!(bench.change("apply", &id).await.expect(1).column("status"), ["stale"]);
    assert_eq!(bench.writes(), NOTHING);
}

#[tokio::test]
async fn a_change_beyond_the_hours_limit_sends_nothing() {
    let bench = Bench::of(Vendor::Ios, "").await;
    bench.change("apply", &bench.approved(&[]).await).await.expect(0);
    bench.state().is_enabled = false;
    let (sent, settings) = (bench.writes(), std::fs::read_to_string(bench.site.dir().join("site.toml")).unwrap());
    for key in ["per_hour", "per_hour_per_device"] {
        bench.site.write("site.toml", settings.replace("per_hour = 999", &format!("{key} = 1")));
        let ran = bench.change("apply", &bench.approved(&[]).await).await.expect(1);
        assert!(ran.stderr.contains(&format!("1 change in the last hour (changes.{key})")), "{}", ran.stderr);
        bench.site.run_as(&bench.approver, &["change", "deny", "chg-2", "--reason", "next"]).await;
    }
    assert_eq!(bench.writes(), sent);
}

#[tokio::test]
async fn an_approval_or_a_plan_that_was_altered_in_the_store_sends_nothing() {
    let bench = Bench::of(Vendor::Ios, "").await;
    for (pointer, value) in [
        ("/approvals/0/expires_at", "2099-01-01T00:00:00Z"),
        ("/approvals/0/approver", "token:someone"),
        ("/plan/scripts/0/lines/2", "reload"),
    ] {
        let id = bench.approved(&[]).await;
        let store = Store::open(bench.site.dir()).unwrap();
        let (key, mut change) = store.scan(CHANGES, "").unwrap().pop().unwrap();
        *change.pointer_mut(pointer).unwrap() = value.into();
        store.seal(CHANGES, &key, &change, &[]).await.unwrap();
        drop(store);
        bench.change("apply", &id).await.expect(1);
        bench.site.run_as(&bench.approver, &["change", "deny", &id, "--reason", "next"]).await;
    }
    assert_eq!(bench.writes(), NOTHING);
}

#[tokio::test]
async fn no_argument_carries_a_second_command_and_what_is_unbounded_is_refused() {
    let bench = Bench::of(Vendor::Ios, "out_of_band = ['*']\n").await;
    let propose = async |words: &[&str]| {
        bench.site.run(&[&["change", "propose", "core-a"], words, &["--reason", "x", "--json"]].concat()).await
    };
    for words in [
        &["interface-enable", "interface=Gi0/2\nreload"][..],
        &["interface-enable", "interface=Gi0/2;reload"],
        &["interface-description", "interface=Gi0/2", "description=a\rreload"],
        &["interface-description", "interface=Gi0/2", "description=a\" | reload"],
        &["interface-mtu", "interface=Gi0/2", "mtu=1500 reload"],
        &["configure", "line=reload"],
    ] {
        propose(words).await.expect(2);
    }
    for words in
        [&["interface-disable", "interface=Loopback0"][..], &["static-route-add", "prefix=0.0.0.0/0", "discard=true"]]
    {
        let refused = propose(words).await.expect(0);
        assert_eq!(refused.column("status"), ["refused"], "{}", refused.stdout);
        bench.approve(&refused.column("id")[0]).await.expect(1);
    }
    assert_eq!(bench.writes(), NOTHING);
}

#[tokio::test]
async fn the_port_of_the_last_bgp_session_is_as_unbounded_as_the_session() {
    let network = Network::two_sites([Vendor::Ios; 3]).start().await.unwrap();
    let site = TestSite::of(&Vec::from_iter(network.devices()), &format!("{FAST}[changes]\nout_of_band = ['*']")).await;
    for (device, port, status) in [("edge-b", 1, "refused"), ("edge-b", 2, "proposed"), ("core-a", 2, "proposed")] {
        let port = format!("interface=GigabitEthernet0/{port}");
        let ran = site.run(&["change", "propose", device, "interface-disable", &port, "--reason", "x", "--json"]).await;
        assert_eq!(ran.column("status"), [status], "{ran:?}");
        assert_eq!(ran.stdout.contains("carries every BGP session"), status == "refused", "{ran:?}");
    }
}

#[tokio::test]
async fn a_session_between_loopbacks_is_followed_to_its_port() {
    let network = Network::two_sites([Vendor::Ios; 3]);
    let summary = network.reply("edge-b", "show ip bgp summary").unwrap();
    let neighbor = summary.lines().last().unwrap().split(' ').next().unwrap().to_owned();
    let cli = move |line: &str| {
        let reply = network.reply("edge-b", line).unwrap();
        linesman_sim::Answer::text(if line.contains("bgp") { reply.replace(&neighbor, "10.1.0.99") } else { reply })
    };
    let device = linesman_sim::Device::new("edge-b#", cli).start().await.unwrap();
    let site =
        TestSite::of(&[("edge-b", "cisco_ios", &device)], &format!("{FAST}[changes]\nout_of_band = ['*']")).await;
    for (port, status) in [(1, "refused"), (2, "proposed")] {
        let port = format!("interface=GigabitEthernet0/{port}");
        let ran =
            site.run(&["change", "propose", "edge-b", "interface-disable", &port, "--reason", "x", "--json"]).await;
        assert_eq!(ran.column("status"), [status], "{ran:?}");
    }
}

#[tokio::test]
async fn the_demo_ends_with_a_proposal_and_no_write() {
    let ran = Ran::of(&mut linesman(&["demo", "unsafe-fix", "--json"])).await.expect(0);
    let change = &ran.json()[0]["changes"][0];
    assert_eq!([&change["status"], &change["operation"]["name"]], ["proposed", "prefix-list-remove"], "{change}");
    assert!(ran.stderr.contains("and 0 of the lines of chg-1"), "{}", ran.stderr);
}
