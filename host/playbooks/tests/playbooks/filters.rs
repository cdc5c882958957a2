//! Packet filters are judged as the device would run them.

use crate::bench::{LOSS, Net};

const PORT: &str = "h1 cannot connect to port 8080 on h2";

/// An ordinary stateful firewall.
const FIREWALL: [&str; 5] = [
    "name=office members=10.1.0.0/24,10.7.0.0/24",
    "policy=true action=drop",
    "action=accept states=established,related",
    "action=accept protocols=icmp,icmpv6",
    "action=accept source=@office protocol=tcp destination_port=22,443",
];

fn filtering(rules: &[&str]) -> Net {
    let mut net = Net::two_sites();
    let sockets = [443, 8080].map(|port| format!("protocol=tcp address=0.0.0.0 port={port} state=listen")).join("\n");
    net.filters("r2-sh", rules).set("h2", "sockets", &sockets);
    net
}

/// Connections to h2 get no answer.
fn blocking(rules: &[&str]) -> Net {
    let mut net = filtering(rules);
    net.opens("h1", "10.2.0.9", 0);
    net
}

#[tokio::test]
async fn the_first_rule_that_matches_decides() {
    let drop = "action=drop protocol=tcp destination_port=8000-8999";
    assert_eq!(blocking(&[drop]).finds(PORT).await, ["r2 filter-port high"]);
    assert_eq!(
        blocking(&["action=accept source=10.1.0.0/16", "action=accept states=established", drop]).finds(PORT).await,
        ["unresolved"]
    );
    assert_eq!(blocking(&["action=accept states=established", drop]).finds(PORT).await, ["r2 filter-port high"]);
}

#[tokio::test]
async fn a_default_action_and_a_jump_drop_too() {
    let policy = ["policy=true action=drop", "action=accept protocol=icmp"];
    assert_eq!(blocking(&policy).finds(PORT).await, ["r2 filter-port high"]);
    let jump = ["action=jump target=lan out_interface=lan0", "chain=lan action=drop protocol=tcp"];
    assert_eq!(blocking(&jump).finds(PORT).await, ["r2 filter-port high"]);
    let circle = ["action=jump target=lan", "chain=lan action=jump target=lan"];
    let diagnosis = filtering(&circle).diagnose(PORT).await;
    assert!(diagnosis.gaps.iter().any(|gap| gap.summary.contains("chain lan on r2 takes this traffic could not be")));
}

#[tokio::test]
async fn a_goto_does_not_come_back_and_a_negation_holds() {
    let rules =
        |goto: bool| [format!("action=jump target=lan goto={goto}"), "action=drop not_source=10.2.0.0/24".to_owned()];
    for (goto, found) in [(false, "r2 filter-port high"), (true, "unresolved")] {
        assert_eq!(blocking(&rules(goto).each_ref().map(String::as_str)).finds(PORT).await, [found]);
    }
}

#[tokio::test]
async fn a_stateful_firewall_that_drops_by_default_is_healthy_for_what_it_accepts() {
    let net = filtering(&FIREWALL);
    for question in [LOSS, "Can h1 reach h2?", "can h1 reach h2 on 443", "h1 cannot reach h2 on 443"] {
        assert_eq!(net.finds(question).await, ["healthy"], "{question}");
    }
    assert_eq!(blocking(&FIREWALL).finds("can h1 reach h2 on 8080").await, ["r2 filter-port high"]);
}

#[tokio::test]
async fn a_reply_passes_only_by_the_state_that_its_request_left() {
    let stateless: Vec<&str> = FIREWALL.into_iter().filter(|rule| !rule.contains("states")).collect();
    let diagnosis = blocking(&stateless).diagnose("h1 cannot reach h2 on 443").await;
    let cause = &diagnosis.suspects[0];
    assert_eq!((cause.node.as_str(), cause.direction), ("r2", Some(linesman_core::location::Direction::Reverse)));
}

#[tokio::test]
async fn a_probe_of_that_very_flow_refutes_a_predicted_drop() {
    assert_eq!(filtering(&["action=drop protocol=tcp"]).finds(PORT).await, ["healthy"]);
}

#[tokio::test]
async fn a_condition_that_cannot_be_judged_is_a_gap_and_never_a_cause() {
    let mut net = blocking(&["action=drop protocol=tcp destination_port=8080 other=hour"]);
    net.opens("r1-sh", "10.2.0.9", 0).opens("r2-sh", "10.2.0.9", 0);
    let diagnosis = net.diagnose(PORT).await;
    assert_eq!(diagnosis.suspects, []);
    assert!(diagnosis.gaps.iter().any(|gap| gap.summary.contains("on r2 takes this traffic could not be judged")));

    // A measurement can still put the loss there.
    assert_eq!(net.opens("r2-sh", "10.2.0.9", 10).finds(PORT).await, ["r2 other medium"]);
}

#[tokio::test]
async fn the_kind_follows_from_what_the_rule_picks() {
    for (rule, received, found) in [
        ("action=drop protocol=icmp icmp_type=echo-reply", 0, "r2 filter-icmp high"),
        ("action=drop source=10.2.0.9", 0, "r2 filter-traffic high"),
        ("action=drop random=true", 30, "r2 link-loss high"),
        ("action=drop source=192.168.0.0/16", 0, "unresolved"),
        ("chain=in hook=input action=drop protocol=icmp", 0, "unresolved"),
    ] {
        assert_eq!(filtering(&[rule]).answers("h1", "10.2.0.9", received).finds(LOSS).await, [found], "{rule}");
    }
}

#[tokio::test]
async fn a_port_that_nothing_listens_on_is_the_servers_fault() {
    let mut net = Net::two_sites();
    net.set("h1", "connect 10.2.0.9", "sent=10 received=10 refused=true");
    for sockets in [
        "",
        "address=10.2.0.9 port=8080 state=time-wait",
        "address=127.0.0.1 port=8080 state=listen",
        "protocol=udp address=0.0.0.0 port=8080 state=listen",
    ] {
        assert_eq!(net.set("h2", "sockets", sockets).finds(PORT).await, ["h2 service-down high"], "{sockets}");
    }
}

#[tokio::test]
async fn a_filter_on_one_of_two_equal_paths_is_found_although_pings_pass() {
    let mut net = filtering(&[]).with_equal_paths();
    net.filters("r4-sh", &["action=drop protocol=tcp"]).opens("h1", "10.2.0.9", 5);
    for question in ["Some connections from h1 to h2 fail", "h1 cannot reach h2 on 443", "Can h1 reach h2?"] {
        assert_eq!(net.finds(question).await, ["r4 filter-port high"], "{question}");
    }
    let examined = net.diagnose("h1 cannot reach h2 on 443").await.examined;
    assert!(examined[0].contains("r3") && examined[0].contains("r4"), "{examined:?}");
}

#[tokio::test]
async fn a_host_that_only_ignores_pings_raises_no_alarm() {
    let mut net = filtering(&[]);
    net.filters("h2", &["chain=in hook=input action=drop protocol=icmp"]).answers("h1", "10.2.0.9", 0);
    assert_eq!(net.finds("Can h1 reach h2 on 443?").await, ["healthy"]);
    assert_eq!(net.finds("Can h1 reach h2?").await, ["unresolved"]);
    assert_eq!(net.finds("h1 cannot ping h2").await, ["h2 filter-icmp high"]);
}

#[tokio::test]
async fn an_answered_probe_does_not_refute_a_drop_of_the_data() {
    for opening in ["states=new", "syn=true"] {
        let opens = format!("action=accept protocol=tcp destination_port=8080 {opening}");
        let rules =
            ["policy=true action=drop", "action=accept protocol=icmp", "action=accept source_port=8080", &opens];
        for question in [PORT, "Can h1 reach h2 on 8080?"] {
            assert_eq!(filtering(&rules).finds(question).await, ["r2 filter-port medium"], "{opening}");
        }
    }
}

#[tokio::test]
async fn no_more_connections_are_opened_than_the_question_needs() {
    let (limit, unjudged) =
        ("action=drop syn=true rate_limited=true rate_over=true", "action=drop syn=true other=recent");
    let at_times = "Some connections from h1 to h2 on 8080 fail";
    for (rules, question, opened, found) in [
        (&[][..], PORT, 2_i64, "healthy"),
        (&[], at_times, 10, "healthy"),
        (&[limit], PORT, 1, "healthy"),
        (&[limit], at_times, 1, "r2 rate-limit medium"),
        (&[unjudged], at_times, 1, "unresolved"),
    ] {
        let net = filtering(rules);
        assert_eq!(net.finds(question).await, [found], "{rules:?} {question}");
        assert_eq!(*net.connections.lock().unwrap(), [opened.into()], "{rules:?} {question}");
    }
}
