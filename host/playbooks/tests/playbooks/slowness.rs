//! Traffic that gets through, and is said to be slow.

use crate::bench::Net;

const SLOW: &str = "h1 connects to h2 on 443 but it is very slow";
const LISTENS: &str = "protocol=tcp address=0.0.0.0 port=443 state=listen";

fn sound() -> Net {
    let mut net = Net::two_sites().with_services();
    net.set("h2", "sockets", LISTENS);
    net
}

#[tokio::test]
async fn a_busy_machine_raises_no_alarm() {
    let mut net = sound();
    net.set("h2", "health", "component=cpu idle_percent=0");
    net.set("r1-sh", "delay 10.0.0.2", "min_ms=1 times_ms=1,900,1,1,400,2,1,350,1,700");
    net.set("h2", "sockets", &format!("{LISTENS} waiting=3")).then("h2", "sockets", LISTENS);
    assert_eq!(net.finds(SLOW).await, ["unresolved"]);
}

#[tokio::test]
async fn delay_and_jitter_count_only_twice_running_and_are_never_sure() {
    for times in ["min_ms=90 times_ms=90,91,90,90,92,90,90,91", "min_ms=1 times_ms=1,80,40,120,66,9,150,70"] {
        let mut net = sound();
        net.set("r1-sh", "delay 10.0.0.2", times);
        assert_eq!(net.finds(SLOW).await, ["r1 link-delay medium", "r2 link-delay medium"]);
        net.then("r1-sh", "delay 10.0.0.2", "min_ms=1 times_ms=1,1,1,1,1,1,1,1");
        assert_eq!(net.finds(SLOW).await, ["unresolved"]);
    }
}

#[tokio::test]
async fn a_mark_is_a_fault_only_where_a_queue_serves_it_slowly() {
    let mut net = sound();
    let queue = "interface=lan0 type=htb default_class=1:10";
    let classes =
        "interface=lan0 type=htb class=1:10 rate_bps=1000000000\ninterface=lan0 type=htb class=1:20 rate_bps=256000";
    net.set("r2-sh", "shapers", queue).then("r2-sh", "shapers", classes);
    net.set("r2-sh", "classifiers", "interface=lan0 class=1:20 dscp=8");
    for (dscp, expected) in [(34, "unresolved"), (8, "r1 dscp-rewritten medium")] {
        net.filters("r1-sh", &[&format!("other_actions=dscp set_dscp={dscp}")]);
        assert_eq!(net.finds(SLOW).await, [expected]);
    }
}

#[tokio::test]
async fn a_queue_counts_only_while_it_drops() {
    let mut net = sound();
    net.set("r1-sh", "shapers", "interface=wan0 type=fq_codel drops=500");
    assert_eq!(net.finds(SLOW).await, ["unresolved"]);
    net.then("r1-sh", "shapers", "interface=wan0 type=fq_codel drops=900");
    assert_eq!(net.finds(SLOW).await, ["r1 queue-drops medium"]);
}

#[tokio::test]
async fn a_policer_counts_only_if_it_is_slow_and_takes_this_traffic() {
    for (policer, expected) in [
        ("rate_bps=2000000", "r2 rate-limit medium"),
        ("rate_bps=900000000", "unresolved"),
        ("rate_bps=64000 other=broadcast", "unresolved"),
    ] {
        let mut net = sound();
        net.set("r2-sh", "shapers", "interface=wan0 type=ingress");
        net.set("r2-sh", "classifiers", &format!("kind=policer interface=wan0 direction=in {policer}"));
        assert_eq!(net.finds(SLOW).await, [expected]);
    }
}

#[tokio::test]
async fn a_host_is_starved_if_work_waits_for_it_or_its_memory_is_gone() {
    assert_eq!(
        sound().set("h2", "sockets", &format!("{LISTENS} waiting=40")).finds(SLOW).await,
        ["h2 host-starved medium"]
    );
    assert_eq!(
        sound().set("h1", "health", "component=memory free=9 total=4000").finds(SLOW).await,
        ["h1 host-starved medium"]
    );
}

#[tokio::test]
async fn a_full_table_explains_a_connection_that_the_rules_let_through() {
    let mut net = sound();
    net.filters("r1-sh", &["action=accept states=established"]).opens("h1", "10.2.0.9", 0);
    net.set("r1-sh", "connection_table", "used=4095 limit=4096");
    assert_eq!(net.finds("h1 cannot reach h2 on 443").await, ["r1 connection-table-full medium"]);
}
