//! What the playbooks say when they cannot know.

use linesman_core::{FaultKind, Outcome, Verdict};
use linesman_playbooks::{Diagnosis, Settings};

use crate::bench::{LOSS, Net};

#[track_caller]
fn assert_unresolved(diagnosis: &Diagnosis, gap: &str) {
    assert_eq!((diagnosis.verdict, diagnosis.suspects.len()), (Verdict::Unresolved, 0), "{diagnosis:#?}");
    assert!(diagnosis.gaps.iter().any(|known| known.summary.contains(gap)), "{:#?}", diagnosis.gaps);
}

#[tokio::test]
async fn healthy_rests_on_probes_of_both_sizes_and_lists_what_was_examined() {
    let diagnosis = Net::two_sites().diagnose(LOSS).await;
    assert_eq!(diagnosis.verdict, Verdict::Healthy);
    let symptom: Vec<&str> =
        diagnosis.symptom.iter().map(|&at| diagnosis.observations[at].statement.as_str()).collect();
    assert_eq!(
        symptom,
        [
            "All 50 pings from h1 to 10.2.0.9 were answered.",
            "All 50 1500-byte pings from h1 to 10.2.0.9 were answered."
        ]
    );
    assert_eq!(diagnosis.examined[0], "the path from h1 to h2 and back, through r1 and r2");
}

#[tokio::test]
async fn a_question_that_names_nothing_sweeps_the_scope_and_says_so() {
    let diagnosis = Net::two_sites().diagnose("Is anything broken?").await;
    assert_eq!(diagnosis.verdict, Verdict::Healthy);
    assert!(diagnosis.examined[0].contains("the question names none"));
}

#[tokio::test]
async fn sound_routes_without_a_probe_do_not_show_that_traffic_passes() {
    let net = Net::two_sites().only_routers();
    assert_unresolved(&net.diagnose("Packet loss from r1 to r2").await, "No probe could be sent");
    assert_eq!(net.finds("Is the BGP session between r1 and r2 up?").await, ["healthy"]);
}

#[tokio::test]
async fn a_router_that_does_not_answer_is_named_and_asked_once() {
    let mut net = Net::two_sites();
    net.answers("h1", "10.2.0.9", 0).fail("r2", Outcome::Unreachable).fail("r2-sh", Outcome::Unreachable);
    assert_unresolved(&net.diagnose(LOSS).await, "r2 could not be examined");
    assert_eq!(net.asked.lock().unwrap().iter().filter(|asked| asked.starts_with("r2")).count(), 2);
}

#[tokio::test]
async fn the_other_row_of_a_node_stands_in_for_one_that_fails() {
    let mut net = Net::two_sites();
    net.session_down()
        .edit("r2", "interfaces", "name=wan0 admin=up", "name=wan0 admin=down")
        .fail("r2-sh", Outcome::Unreachable);
    assert_eq!(net.finds(LOSS).await, ["r2 interface-shutdown high"]);
}

#[tokio::test]
async fn a_partial_table_does_not_prove_that_a_route_is_missing() {
    let mut net = Net::two_sites();
    net.withdraw("r1").set("r2", "bgp_routes", "").cut_short("r1-sh routes");
    assert_unresolved(&net.diagnose(LOSS).await, "could not be followed beyond r1");
}

#[tokio::test]
async fn what_no_source_holds_is_named_as_unavailable() {
    let net = Net::two_sites();
    assert_unresolved(&net.diagnose("What was the load on r1 wan0 yesterday?").await, "History is unavailable");
    assert_unresolved(&net.diagnose("Check the light levels on r1").await, "Optical light levels");
    assert_unresolved(&net.diagnose("r9 cannot reach h2").await, "\"r9\" is no device");
}

#[tokio::test]
async fn an_anomaly_off_the_path_is_no_cause() {
    let mut net = Net::two_sites();
    net.edit("r2", "bgp", "seconds=90", "seconds=90\nneighbor=192.0.2.1 state=idle shutdown=true drops=900");
    net.edit("r2", "interfaces", "name=lan0", "name=spare0 admin=up oper=down carrier_changes=999\nname=lan0");
    assert_eq!(net.finds(LOSS).await, ["healthy"]);
    net.withdraw("r1").set("r2", "bgp_routes", "");
    assert_eq!(net.finds(LOSS).await, ["r2 bgp-missing-advertisement high"]);
}

#[tokio::test]
async fn the_order_in_which_devices_answer_changes_nothing() {
    let mut net = Net::two_sites();
    net.session_down().edit("r1", "bgp", "remote_as=65002", "remote_as=65099");
    let first = net.diagnose(LOSS).await;
    net.reversed = true;
    assert_eq!(net.diagnose(LOSS).await, first);
}

#[tokio::test]
async fn odd_questions_and_replies_cause_no_panic() {
    let mut net = Net::two_sites();
    net.set(
        "r1-sh",
        "addresses",
        "interface=é address=10.0.0.1 length=999\naddress=::\ninterface=x address=0.0.0.0 length=0",
    );
    net.set("h1", "ping 10.2.0.9", "sent=9223372036854775807 received=-9223372036854775808");
    for question in
        ["", "site", "from from ()", "0.0.0.0/0 to ::/0 port 99999", "h1 (::1) é\u{0}", "255.255.255.255 h2", LOSS]
    {
        if linesman_playbooks::understand(question, &[], linesman_playbooks::Bench::inventory(&net)).is_ok() {
            assert_ne!(net.diagnose(question).await.verdict, Verdict::Answered);
        }
    }
}

#[test]
fn the_manual_lists_every_kind_of_fault_and_every_setting() {
    let manual = include_str!("../../../../docs/reference/playbooks.md");
    let listed: Vec<&str> =
        manual.lines().skip_while(|line| *line != "## Kinds of fault").filter(|line| line.starts_with("| `")).collect();
    let kinds: Vec<String> = FaultKind::ALL.iter().map(|kind| format!("| `{kind}` | {} |", kind.meaning())).collect();
    assert_eq!(listed, kinds);
    for (name, value) in serde_json::to_value(Settings::default()).unwrap().as_object().unwrap() {
        assert!(manual.contains(&format!("| `{name}` | {value} |")), "{name}");
    }
}

#[tokio::test]
async fn a_question_about_what_is_not_there_is_never_answered_with_healthy() {
    for (question, gap) in [
        ("h1 cannot reach the internet", "\"internet\" is no device, site, address or port"),
        ("r1 wan9 is down", "There is no interface \"wan9\" on r1"),
        ("OSPF is down between r1 and r2", "r1 has no OSPF neighbour"),
        ("What version does r1 run?", "asks for something else"),
        ("Which interfaces on r1 have errors?", "No error counter that could be read rose"),
    ] {
        assert_unresolved(&Net::two_sites().diagnose(question).await, gap);
    }
    for question in
        ["r1 wan0 is down", "BGP is down between r1 and r2", "What about r1?", "Are BGP and OSPF fine on r1?"]
    {
        assert_eq!(Net::two_sites().finds(question).await, ["healthy"], "{question}");
    }
}

#[tokio::test]
async fn a_fault_beside_an_interface_that_does_not_exist_is_not_surely_the_one_meant() {
    let mut net = Net::two_sites();
    net.session_down().edit("r2", "interfaces", "name=wan0 admin=up", "name=wan0 admin=down");
    assert_eq!(net.finds("r1 wan9 is down").await, ["r2 interface-shutdown medium"]);
}

#[tokio::test]
async fn a_request_for_facts_sends_no_probe_and_is_never_healthy() {
    let mut net = Net::two_sites();
    assert_eq!(net.finds("any links over 80% utilised").await, ["unresolved"]);
    assert_eq!(*net.asked.lock().unwrap(), [""; 0]);
    net.set("r1-sh", "counters", "interface=wan0 crc_errors=5").then(
        "r1-sh",
        "counters",
        "interface=wan0 crc_errors=9",
    );
    assert_eq!(net.finds("which ports have errors").await, ["r1 physical-errors medium"]);
    assert!(net.asked.lock().unwrap().iter().all(|asked| !asked.contains("ping")));
}
