//! Packet filters are judged as the device would run them.

use crate::bench::{LOSS, Net};

const PORT: &str = "h1 cannot connect to port 8080 on h2";

fn filtering(rules: &[&str]) -> Net {
    let line = |rule: &&str| {
        if rule.contains("chain=") {
            format!("family=inet {rule}\n")
        } else {
            format!("family=inet chain=transit hook=forward {rule}\n")
        }
    };
    let mut net = Net::two_sites();
    net.set("r2-sh", "filters", &rules.iter().map(line).collect::<String>());
    net.set("h2", "sockets", "protocol=tcp address=0.0.0.0 port=8080 state=listen");
    net
}

#[tokio::test]
async fn the_first_rule_that_matches_decides() {
    let drop = "action=drop protocol=tcp destination_port=8000-8999";
    assert_eq!(filtering(&[drop]).finds(PORT).await, ["r2 filter-port high"]);
    assert_eq!(filtering(&["action=accept source=10.1.0.0/16", drop]).finds(PORT).await, ["unresolved"]);
    assert_eq!(filtering(&["action=accept states=established", drop]).finds(PORT).await, ["r2 filter-port high"]);
}

#[tokio::test]
async fn a_default_action_and_a_jump_drop_too() {
    let policy = ["policy=true action=drop", "action=accept protocol=icmp"];
    assert_eq!(filtering(&policy).finds(PORT).await, ["r2 filter-port high"]);
    let jump = ["action=jump target=lan out_interface=lan0", "chain=lan action=drop protocol=tcp"];
    assert_eq!(filtering(&jump).finds(PORT).await, ["r2 filter-port high"]);
    let circle = ["action=jump target=lan", "chain=lan action=jump target=lan"];
    assert_eq!(filtering(&circle).finds(PORT).await, ["unresolved"]);
}

#[tokio::test]
async fn a_condition_that_cannot_be_judged_lowers_the_confidence() {
    let rule = "action=drop protocol=tcp destination_port=8080 other=mark";
    assert_eq!(filtering(&[rule]).finds(PORT).await, ["r2 filter-port medium"]);
    assert_eq!(filtering(&[&format!("{rule} packets=0")]).finds(PORT).await, ["unresolved"]);
}

#[tokio::test]
async fn the_kind_follows_from_what_the_rule_picks() {
    for (rule, found) in [
        ("action=drop protocol=icmp icmp_type=echo-reply", "r2 filter-icmp high"),
        ("action=drop source=10.2.0.9", "r2 filter-traffic high"),
        ("action=drop random=true", "r2 link-loss high"),
        ("action=drop source=192.168.0.0/16", "unresolved"),
        ("chain=in hook=input action=drop protocol=icmp", "unresolved"),
    ] {
        assert_eq!(filtering(&[rule]).answers("h1", "10.2.0.9", 0).finds(LOSS).await, [found], "{rule}");
    }
}

#[tokio::test]
async fn a_port_that_nothing_listens_on_is_the_servers_fault() {
    let mut net = Net::two_sites();
    for sockets in ["", "address=10.2.0.9 port=8080 state=time-wait", "address=127.0.0.1 port=8080 state=listen"] {
        assert_eq!(net.set("h2", "sockets", sockets).finds(PORT).await, ["h2 service-down high"], "{sockets}");
    }
}
