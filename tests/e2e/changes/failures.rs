//! What happens when the device, the connection or the process fails in mid-change.

use linesman_sim::network::Vendor;
use linesman_sim::{Answer, Step};

use super::router::{Bench, State, Trigger};
use crate::support::Ran;
use crate::support::servers::eventually;

const APPLY: &str = "configure terminal|interface GigabitEthernet0/2|no shutdown|end";
const UNDO: &str = "configure terminal|interface GigabitEthernet0/2|shutdown|end";

fn rejection() -> Answer {
    Answer::text("% Invalid input detected at '^' marker.")
}

async fn applied_with(bench: &Bench, prepare: impl FnOnce(&mut State)) -> String {
    let id = bench.approved(&[]).await;
    prepare(&mut bench.state());
    bench.change("apply", &id).await.column("status").concat()
}

#[tokio::test]
async fn a_line_that_is_rejected_halfway_ends_the_script() {
    let bench = Bench::of(Vendor::Ios, "").await;
    let trap = Some((Trigger::Line("interface GigabitEthernet0/2"), false, rejection()));
    assert_eq!(applied_with(&bench, |state| state.trap = trap).await, "failed");
    assert_eq!(bench.writes().join("|"), "configure terminal|interface GigabitEthernet0/2|end");
}

#[tokio::test]
async fn a_reply_that_is_lost_after_the_effect_is_settled_by_reading() {
    for step in [Step::Stall, Step::HangUp] {
        let bench = Bench::of(Vendor::Ios, "").await;
        let settings = std::fs::read_to_string(bench.site.dir().join("site.toml")).unwrap();
        bench.site.write("site.toml", settings.replace("command_timeout = \"60s\"", "command_timeout = \"5s\""));
        let trap = Some((Trigger::Line("no shutdown"), true, Answer(vec![step])));
        assert_eq!(applied_with(&bench, |state| state.trap = trap).await, "applied");
        assert_eq!(bench.writes().join("|"), APPLY.trim_end_matches("|end"));
    }
}

#[tokio::test]
async fn a_change_that_does_not_help_is_rolled_back_by_the_timer_where_there_is_one() {
    for (vendor, has_timer, last) in [
        (Vendor::Ios, false, UNDO),
        (Vendor::Ios, true, "end|configure revert now"),
        (Vendor::Eos, true, "configure session linesman-chg-1 abort"),
        (Vendor::Junos, true, "set interfaces ge-0/0/2 disable|commit and-quit"),
    ] {
        let bench = Bench::of(vendor, "").await;
        bench.state().has_timer = has_timer;
        assert_eq!(applied_with(&bench, |state| state.is_unplugged = true).await, "rolled-back");
        assert!(bench.writes().join("|").ends_with(last), "{:?}", bench.writes());
        assert!(!bench.state().is_enabled);
    }
}

#[tokio::test]
async fn a_failed_rollback_is_unknown_and_locks_the_device() {
    let bench = Bench::of(Vendor::Ios, "").await;
    let trap = Some((Trigger::Line("shutdown"), false, rejection()));
    assert_eq!(applied_with(&bench, |state| (state.is_unplugged, state.trap) = (true, trap)).await, "unknown");
    *bench.state() = State::default();
    let next = bench.approved(&[]).await;
    assert!(bench.change("apply", &next).await.expect(1).stderr.contains("locks core-a"));
    assert_eq!(bench.writes().len(), 0);
    bench.site.run_as(&bench.approver, &["change", "unlock", "chg-1", "--reason", "looked at it"]).await.expect(0);
    bench.change("apply", &next).await.expect(0);
    assert_eq!(bench.writes().join("|"), APPLY);
}

#[tokio::test]
async fn an_expired_credential_is_tried_once_and_the_approval_stays_good() {
    let bench = Bench::of(Vendor::Ios, "").await;
    let id = bench.approved(&[]).await;
    bench.site.write("write-password", "expired-password");
    for _ in 0..2 {
        bench.change("apply", &id).await.expect(1);
    }
    assert_eq!(bench.device.log().passwords().iter().filter(|it| *it == "expired-password").count(), 1);
    assert_eq!(bench.writes().len(), 0);
    bench.site.write("write-password", linesman_sim::PASSWORD);
    bench.change("apply", &id).await.expect(0);
}

#[tokio::test]
async fn the_stop_switch_halts_a_change_between_two_lines() {
    let bench = Bench::of(Vendor::Ios, "").await;
    let id = bench.approved(&[]).await;
    bench.state().trap = Some((Trigger::Line("interface GigabitEthernet0/2"), true, Answer(vec![Step::Stall])));
    let applying = bench.site.command(&["change", "apply", &id, "--json"]).spawn().unwrap();
    eventually("it has begun", async || bench.state().trap.is_none().then_some(())).await;
    bench.site.run(&["stop"]).await.expect(0);
    assert_eq!(Ran::ended(applying).await.expect(1).column("status"), ["unknown"]);
    bench.site.run(&["start"]).await.expect(0);
    assert_eq!(bench.change("recover", &id).await.expect(0).column("status"), ["failed"]);
    assert_eq!(bench.writes().join("|"), "configure terminal|interface GigabitEthernet0/2");
}

#[tokio::test]
async fn kill_9_at_every_line_repeats_no_write_and_ends_in_the_truth() {
    let bench = Bench::of(Vendor::Ios, "per_hour_per_device = 999\n").await;
    for step in 0.. {
        *bench.state() = State::default();
        bench.state().has_timer = true;
        let id = bench.approved(&[]).await;
        bench.state().received.clear();
        bench.state().trap = Some((Trigger::Number(step), true, Answer(vec![Step::Stall])));
        let mut applying = bench.site.command(&["change", "apply", &id]).spawn().unwrap();
        let is_stalled = async || match bench.state().trap.is_none() {
            true => Some(true),
            false => applying.try_wait().unwrap().map(|_| false),
        };
        if !eventually("it stalls or ends", is_stalled).await {
            assert!(step > 10, "{step}");
            return;
        }
        applying.kill().await.unwrap();
        // One that was killed in its pre-checks has sent nothing, and may be applied.
        let action = if bench.change("show", &id).await.column("status") == ["approved"] { "apply" } else { "recover" };
        let status = bench.change(action, &id).await.expect(0).column("status").concat();
        let (writes, state) = (bench.writes(), bench.state());
        assert_eq!(
            (status == "applied", state.is_timer_running),
            (state.is_enabled, false),
            "step {step}: {status}, {writes:?}"
        );
        assert_eq!(
            writes.iter().collect::<std::collections::BTreeSet<_>>().len(),
            writes.len(),
            "step {step}: {writes:?}"
        );
    }
}

#[tokio::test]
async fn a_misspelt_check_is_caught_before_anything_is_sent() {
    let bench = Bench::of(Vendor::Ios, "").await;
    let change = bench.propose(&["--check", &format!("{} interfaces => mtuu=1500", super::router::NAME)]).await;
    assert!(change["detail"].as_str().unwrap().contains("did you mean \"mtu\""), "{change}");
}

#[tokio::test]
async fn a_write_that_succeeds_with_remarks_is_not_a_refusal() {
    let warned =
        "[edit protocols]\n  'bgp'\n    warning: requires 'BGP' license\ncommit complete\nExiting configuration mode";
    let top = Step::SetPrompt(format!("{}@{}> ", linesman_sim::USERNAME, super::router::NAME));
    for (vendor, line, answer) in [
        (Vendor::Junos, "commit confirmed 5 and-quit", Answer(vec![Step::text(warned), top])),
        (Vendor::Ios, "write memory", Answer::text("Building configuration...\n[OK]!\nWriting core-a-7 !!")),
    ] {
        let bench = Bench::of(vendor, "").await;
        let id = bench.approved(if vendor == Vendor::Ios { &["--save"] } else { &[] }).await;
        bench.state().trap = Some((Trigger::Line(line), true, answer));
        let ran = bench.change("apply", &id).await.expect(0);
        assert!(bench.state().trap.is_none() && ran.column("status") == ["applied"], "{:?}", bench.writes());
        assert!(ran.column("detail")[0].contains("It is saved."), "{}", ran.stdout);
    }
}

#[tokio::test]
async fn a_timer_that_could_not_be_asked_about_stops_the_plan() {
    let bench = Bench::of(Vendor::Ios, "").await;
    let propose =
        ["change", "propose", super::router::NAME, "interface-enable", "interface=Gi0/2", "--reason", "a test"];
    for answer in [Answer::text("Command authorization failed."), Answer(vec![Step::HangUp])] {
        bench.state().trap = Some((Trigger::Line("show archive"), false, answer));
        let ran = bench.site.run(&propose).await;
        assert!((ran.stdout.clone() + &ran.stderr).contains("did not say whether it has a rollback timer"), "{ran:?}");
    }
}
