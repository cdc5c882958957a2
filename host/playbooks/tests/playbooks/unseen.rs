//! Hosts and peers that are not in the inventory, and inventories too large to ask whole.

use linesman_core::location::Stage;
use linesman_core::{Device, Outcome, Verdict};

use crate::bench::Net;

const DOWN: &str = "10.1.0.9 cannot reach 10.2.0.9";

#[tokio::test]
async fn a_gateways_ping_does_not_stand_in_for_the_source() {
    let net = Net::two_sites().without_hosts();
    let diagnosis = net.diagnose(DOWN).await;
    assert_eq!(diagnosis.verdict, Verdict::Unresolved);
    assert!(diagnosis.next_step.unwrap().contains("On 10.1.0.9, check its address"));

    let neutral = net.diagnose("Can 10.1.0.9 reach 10.2.0.9?").await;
    assert_eq!(neutral.verdict, Verdict::Healthy);
    assert!(
        neutral.gaps[0].summary.contains("10.1.0.9 itself and its first hop were not tested"),
        "{:?}",
        neutral.gaps
    );
}

#[tokio::test]
async fn what_stops_only_the_real_source_is_found_by_the_model() {
    let mut net = Net::two_sites().without_hosts();
    net.filters("r2-sh", &["action=drop source=10.1.0.9"]);
    assert_eq!(net.finds(DOWN).await, ["r2 filter-traffic medium"]);

    let mut net = Net::two_sites().without_hosts();
    net.edit("r1", "forwarding", "enabled=true", "enabled=false");
    assert_eq!(net.finds(DOWN).await, ["r1 forwarding-disabled medium"]);
}

#[tokio::test]
async fn an_end_that_answers_no_arp_is_located_at_its_gateway() {
    for (router, host) in [("r1", "10.1.0.9"), ("r2", "10.2.0.9")] {
        let mut net = Net::two_sites().without_hosts();
        let shell = format!("{router}-sh");
        net.set(&shell, "arp", &format!("address={host} interface=lan0 state=incomplete")).answers(&shell, host, 0);
        for question in [DOWN, "Can 10.1.0.9 reach 10.2.0.9?"] {
            let causes = net.answers("r1-sh", host, 0).diagnose(question).await.suspects;
            let located: Vec<_> =
                causes.iter().map(|it| (it.node.as_str(), it.interface.as_deref(), it.stage)).collect();
            assert_eq!(located, [(router, Some("lan0"), Some(Stage::Neighbor))], "{question}");
        }
    }
}

#[tokio::test]
async fn a_shut_port_on_a_silent_hosts_segment_comes_before_its_gateway() {
    let switch = Device { name: "sw".into(), platform: "shell".into(), ..Device::default() };
    let mut net = Net::two_sites().without_hosts().with_rows(|rows| rows.push(switch));
    let port =
        |name: &str, state: &str| format!("name={name} admin={state} oper={state} mac=02:00:00:00:09:01 master=br0");
    net.set(
        "sw",
        "interfaces",
        &["name=br0 admin=up oper=up type=bridge".into(), port("p1", "up"), port("p2", "down")].join("\n"),
    );
    net.set("r1-sh", "arp", "address=10.1.0.9 interface=lan0 state=incomplete").answers("r1-sh", "10.1.0.9", 0);
    assert_eq!(net.finds(DOWN).await, ["sw interface-shutdown medium", "r1 other low"]);
}

#[tokio::test]
async fn a_session_with_a_peer_outside_the_inventory_is_read() {
    let question = "Why is the BGP session to 192.0.2.2 down?";
    let mut net = Net::two_sites();
    net.edit("r2", "addresses", "length=30", "length=30\ninterface=isp0 address=192.0.2.1 length=30");
    assert_eq!(net.finds(question).await, ["unresolved"]);
    for (state, found) in [
        ("idle shutdown=true", "r2 bgp-neighbor-shutdown high"),
        ("idle reset_cause=bad-as reset_by=local", "r2 bgp-as-mismatch medium"),
        ("active", "r2 other medium"),
        ("established", "healthy"),
    ] {
        net.set("r2", "bgp", &format!("neighbor=192.0.2.2 local_as=65002 remote_as=64999 state={state}"));
        assert_eq!(net.finds(question).await, [found], "{state}");
    }
}

#[tokio::test]
async fn the_owners_are_found_among_thousands_of_rows_with_no_map() {
    let filler =
        |number: usize| Device { name: format!("branch-{number}"), platform: "cli".into(), ..Device::default() };
    let mut net = Net::two_sites().with_rows(|rows| {
        let real = std::mem::take(rows);
        rows.extend((0..3000).map(filler).chain(real).chain((3000..5000).map(filler)));
    });
    net.session_down().edit("r2", "bgp", "drops=0", "drops=0 shutdown=true");
    assert_eq!(net.finds(DOWN).await, ["r2 bgp-neighbor-shutdown high"]);
    let asked = net.asked.lock().unwrap().iter().filter(|asked| asked.ends_with("addresses")).count();
    assert!(asked < 64, "{asked}");
}

#[tokio::test]
async fn filters_that_could_not_be_read_are_named_and_no_port_is_called_healthy_without_them() {
    let mut net = Net::two_sites();
    net.fail("r2-sh filters", Outcome::Refused).fail("h1 connect 10.2.0.9", Outcome::Refused);
    net.set("h2", "sockets", "protocol=tcp address=0.0.0.0 port=443 state=listen");
    for (question, verdict) in
        [("Can h1 reach h2?", Verdict::Healthy), ("Can h1 reach h2 on 443?", Verdict::Unresolved)]
    {
        let diagnosis = net.diagnose(question).await;
        assert_eq!(diagnosis.verdict, verdict);
        assert!(
            diagnosis.gaps.iter().any(|gap| gap.summary == "Could not read the packet filters (ACLs and NAT) of r2.")
        );
    }
}

#[tokio::test]
async fn a_router_that_was_given_a_hosts_address_does_not_answer_for_it() {
    let mut net = Net::two_sites().without_hosts();
    net.edit("r1", "addresses", "length=30", "length=30\ninterface=lan0 address=198.51.100.33 length=30");
    net.edit("r2", "routes", "lan0\n", "lan0\nprefix=0.0.0.0/0 protocol=bgp next_hop=10.0.0.1 interface=wan0\n");
    assert_eq!(net.finds("198.51.100.33 cannot reach 10.2.0.1").await, ["unresolved"]);

    let learned = "prefix=198.51.100.0/24 protocol=bgp next_hop=10.0.0.2 interface=wan0";
    net.edit("r1", "routes", "lan0\n", &format!("lan0\n{learned}\n"));
    assert_eq!(net.finds("198.51.100.33 cannot reach 10.2.0.1").await, ["r1 duplicate-ip medium"]);
}

#[tokio::test]
async fn hosts_that_have_both_families_are_tried_over_both() {
    let mut net = Net::two_sites();
    for own in [1, 2] {
        let (host, router) = (format!("h{own}"), format!("r{own}"));
        net.edit(
            &host,
            "addresses",
            "length=24",
            &format!("length=24\ninterface=eth0 address=fd00:{own}::9 length=64"),
        );
        net.edit(
            &router,
            "addresses",
            "length=24",
            &format!("length=24\ninterface=lan0 address=fd00:{own}::1 length=64"),
        );
    }
    assert_eq!(net.finds("h1 cannot reach h2").await, ["healthy"]);

    net.answers("h1", "fd00:2::9", 0);
    let causes = net.diagnose("h1 cannot reach h2").await.suspects;
    assert!(causes[0].node == "h1" && causes[0].summary.ends_with("works over IPv4."), "{causes:?}");
    assert_eq!(net.finds("Can h1 reach h2?").await, ["unresolved"]);
    assert_eq!(net.finds(DOWN).await, ["healthy"]);

    net.edit("h1", "routes", "eth0", "eth0\nprefix=::/0 protocol=kernel next_hop=fd00:1::1 interface=eth0");
    net.filters("h1", &["chain=out hook=output action=drop destination=fd00:2::9"]);
    let neutral = net.diagnose("Can h1 reach h2?").await;
    assert_eq!(neutral.verdict, Verdict::Healthy);
    assert!(neutral.gaps.iter().any(|gap| gap.summary.starts_with("Only IPv4 gets through.")), "{:?}", neutral.gaps);
}

#[tokio::test]
async fn nothing_is_ruled_out_on_a_host_that_was_not_read() {
    let theories = Net::two_sites().without_hosts().diagnose(DOWN).await.theories;
    assert_eq!(theories[0].statement, "A missing or wrong route between r1 and r2");
}

#[tokio::test]
async fn a_bridge_with_no_known_cables_is_placed_by_its_mac_table() {
    let switch = Device { name: "sw".into(), platform: "shell".into(), ..Device::default() };
    let mut net = Net::two_sites().with_rows(|rows| rows.push(switch));
    let port = |name: &str| format!("name={name} admin=up oper=up mtu=1500 mac=02:00:00:00:09:01 master=br0");
    net.set("sw", "interfaces", &["name=br0 admin=up oper=up type=bridge".into(), port("p1"), port("p2")].join("\n"));
    net.set("sw", "bridge_ports", "interface=p1 state=forwarding\ninterface=p2 state=forwarding");
    net.set("sw", "filters", "family=bridge chain=forward hook=forward action=drop destination=10.2.0.9 packets=0");
    net.answers("h1", "10.2.0.9", 0);
    let learned = |host: &str| format!("mac=02:00:00:00:01:01 interface=p1\nmac=02:00:00:00:01:09 interface={host}");
    assert_eq!(net.set("sw", "mac", &learned("p2")).finds(DOWN).await, ["sw filter-traffic high"]);
    assert!(!net.set("sw", "mac", &learned("p1")).finds(DOWN).await.join("").contains("sw"));

    let gaps = net.set("sw", "mac", "mac=02:00:00:00:01:01 interface=p1").diagnose(DOWN).await.gaps;
    assert!(gaps.iter().any(|gap| gap.summary.contains("on sw takes this traffic could not be judged")), "{gaps:?}");
}

#[tokio::test]
async fn loss_that_the_model_cannot_follow_is_not_healthy() {
    let mut net = Net::two_sites();
    net.withdraw("r2").answers("h1", "10.2.0.9", 50).answers("h1", "10.2.0.9 1500", 30);
    assert_eq!(net.finds("Can h1 reach h2?").await, ["unresolved"]);
    net.answers("h1", "10.2.0.9 1500", 50);
    assert_eq!(net.finds("Can h1 reach h2?").await, ["healthy"]);
}

#[tokio::test]
async fn a_reply_that_comes_without_a_route_back_was_translated() {
    let mut net = Net::two_sites();
    net.withdraw("r2").answers("h1", "10.2.0.9", 50).fail("r1-sh filters", Outcome::Refused);
    let diagnosis = net.diagnose(DOWN).await;
    assert_eq!(diagnosis.verdict, Verdict::Healthy);
    assert!(diagnosis.theories.iter().all(|it| !it.statement.contains("no route")), "{:?}", diagnosis.theories);

    net.edit("h2", "interfaces", "mtu=1500", "mtu=1300").answers("h1", "10.2.0.9 1500", 0);
    assert_eq!(net.finds(DOWN).await, ["h2 mtu-mismatch high"]);
}

#[tokio::test]
async fn large_packets_are_not_called_healthy_when_they_were_lost_or_never_tried() {
    let mut net = Net::two_sites();
    net.withdraw("r2").answers("h1", "10.2.0.9", 50).answers("h1", "10.2.0.9 1500", 0);
    assert_eq!(net.finds(DOWN).await, ["unresolved"]);

    let mut net = Net::two_sites();
    net.set("h2", "sockets", "protocol=tcp address=0.0.0.0 port=443 state=listen");
    net.answers("h1", "10.2.0.9", 0).fail("r1-sh filters", Outcome::Refused);
    assert_eq!(net.finds("Can h1 reach h2 on 443?").await, ["healthy"]);
    assert_eq!(net.finds("Can h1 reach h2 on 443 with full-size packets?").await, ["unresolved"]);
}

#[tokio::test]
async fn a_routers_address_within_another_subnet_may_be_a_hosts() {
    let mut net = Net::two_sites().without_hosts();
    net.edit("r2", "addresses", "length=30", "length=30\ninterface=eth9 address=10.1.0.13 length=29");
    assert_eq!(net.finds("10.1.0.13 cannot reach 10.2.0.9").await, ["r2 duplicate-ip medium"]);
}

#[tokio::test]
async fn a_static_route_that_ends_away_from_the_subnet_is_named_without_a_probe() {
    for way in ["next_hop=10.2.0.77 interface=lan0", "interface=wan0"] {
        let mut net = Net::two_sites().only_routers();
        net.edit("r2", "routes", "lan0\n", &format!("lan0\nprefix=10.2.0.9/32 protocol=static {way}\n"));
        assert_eq!(net.finds(DOWN).await, ["r2 wrong-static-route medium"], "{way}");
    }
}

#[tokio::test]
async fn a_discard_route_that_is_announced_may_be_an_unread_pool() {
    let question = "Can h1 reach 203.0.113.8?";
    let mut net = Net::two_sites();
    net.edit("r1", "routes", "lan0\n", "lan0\nprefix=203.0.113.0/27 protocol=bgp next_hop=10.0.0.2 interface=wan0\n");
    net.edit("r2", "routes", "lan0\n", "lan0\nprefix=203.0.113.0/27 protocol=static discard=true\n");
    net.answers("h1", "203.0.113.8", 0).set("r2", "routing_config", "protocol=bgp name=network value=203.0.113.0/27");
    assert!(net.finds(question).await[0].starts_with("r2 static-blackhole"));
    assert_eq!(net.fail("r2-sh filters", Outcome::Refused).finds(question).await, ["unresolved"]);
}
