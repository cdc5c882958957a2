//! Links, loss and addressing.

use crate::bench::{LOSS, Net};

const WAN_UP: &str = "name=wan0 admin=up oper=up";

#[tokio::test]
async fn a_cut_cable_names_both_ends_and_not_the_session_that_fell_with_it() {
    let mut net = Net::two_sites();
    net.session_down();
    for router in ["r1", "r2"] {
        net.edit(router, "interfaces", WAN_UP, "name=wan0 admin=up oper=down");
    }
    assert_eq!(net.finds(LOSS).await, ["r1 link-down medium", "r2 link-down medium"]);

    net.edit("r2", "interfaces", "name=wan0 admin=up", "name=wan0 admin=down");
    assert_eq!(net.finds(LOSS).await, ["r2 interface-shutdown high"]);
}

#[tokio::test]
async fn loss_is_traced_to_the_link_whose_own_probe_loses() {
    let mut net = Net::two_sites();
    net.answers("h1", "10.2.0.9", 35).answers("r1-sh", "10.0.0.2", 37);
    assert_eq!(net.finds(LOSS).await, ["r1 link-loss medium", "r2 link-loss medium"]);
}

#[tokio::test]
async fn light_loss_that_the_first_probes_miss_is_looked_for_again() {
    let mut net = Net::two_sites();
    net.answers("h1", "10.2.0.9", 48).answers("r1-sh", "10.0.0.2", 50).then(
        "r1-sh",
        "ping 10.0.0.2",
        "sent=100 received=96",
    );
    assert_eq!(net.finds(LOSS).await, ["r1 link-loss medium", "r2 link-loss medium"]);
}

#[tokio::test]
async fn a_gateway_that_a_virtual_router_answers_for_is_not_wrong() {
    let mut net = Net::two_sites();
    net.edit("h1", "routes", "10.1.0.1", "10.1.0.254").set(
        "h1",
        "arp",
        "address=10.1.0.254 mac=00:00:5e:00:01:01 state=stale",
    );
    assert_eq!(net.finds(LOSS).await, ["healthy"]);
    net.withdraw("r1").set("r2", "bgp_routes", "");
    assert_eq!(net.finds(LOSS).await, ["r2 bgp-missing-advertisement high"]);
}

#[tokio::test]
async fn one_lost_packet_is_not_loss_unless_it_happens_again() {
    let mut net = Net::two_sites();
    net.answers("h1", "10.2.0.9", 49).then("h1", "ping 10.2.0.9", "sent=50 received=50");
    assert_eq!(net.finds(LOSS).await, ["healthy"]);
    net.answers("h1", "10.2.0.9", 49);
    assert_eq!(net.finds(LOSS).await, ["unresolved"]);
}

#[tokio::test]
async fn a_shaper_counts_only_if_it_is_slow_or_dropping_now() {
    let mut net = Net::two_sites();
    net.set("r1-sh", "shapers", "interface=wan0 type=tbf rate_bps=500000000 drops=9000");
    assert_eq!(net.finds(LOSS).await, ["healthy"]);

    net.answers("h1", "10.2.0.9 1500", 5).set("r1-sh", "shapers", "interface=wan0 type=tbf rate_bps=64000 drops=45");
    net.then("r1-sh", "shapers", "interface=wan0 type=tbf rate_bps=64000 drops=90");
    assert_eq!(net.finds(LOSS).await, ["r1 rate-limit high"]);
}

#[tokio::test]
async fn the_end_whose_mtu_no_other_link_has_is_the_wrong_one() {
    let mut net = Net::two_sites();
    net.edit("r2", "interfaces", &format!("{WAN_UP} mtu=1500"), &format!("{WAN_UP} mtu=1300"));
    net.answers("h1", "10.2.0.9 1500", 0).answers("r1-sh", "10.0.0.2 1500", 0);
    assert_eq!(net.finds(LOSS).await, ["r2 mtu-mismatch high"]);
}

#[tokio::test]
async fn old_flaps_explain_only_a_symptom_that_came_and_went() {
    let mut net = Net::two_sites();
    net.edit("r1", "interfaces", "01:02 carrier_changes=2", "01:02 carrier_changes=8");
    assert_eq!(net.finds(LOSS).await, ["healthy"]);
    let flapping = ["r1 link-flapping medium", "r2 link-flapping medium"];
    assert_eq!(net.finds("Site A lost site B ten minutes ago").await, flapping);

    net.then("r1-sh", "interfaces", &format!("{WAN_UP} carrier_changes=10"));
    assert_eq!(net.finds(LOSS).await, flapping);
}

#[tokio::test]
async fn a_gateway_that_nobody_has_may_be_either_ends_mistake() {
    let mut net = Net::two_sites();
    net.edit("h1", "routes", "10.1.0.1", "10.1.0.254").answers("h1", "10.2.0.9", 0);
    assert_eq!(net.finds(LOSS).await, ["h1 wrong-gateway medium", "r1 wrong-address medium"]);
}

#[tokio::test]
async fn a_host_outside_its_gateways_subnet_has_the_wrong_address() {
    let mut net = Net::two_sites();
    net.edit("h1", "addresses", "10.1.0.9", "10.7.0.9").answers("h1", "10.2.0.9", 0);
    assert_eq!(net.finds(LOSS).await, ["h1 wrong-address high"]);
}

#[tokio::test]
async fn a_named_interface_is_examined_even_when_abbreviated() {
    let mut net = Net::two_sites();
    net.edit("r1", "interfaces", WAN_UP, "name=wan0 admin=down oper=down");
    assert_eq!(net.finds("What is wrong with r1 Wa0?").await, ["r1 interface-shutdown high"]);
    assert_eq!(net.finds("What is wrong with r1 lan0?").await, ["healthy"]);
}

#[tokio::test]
async fn a_port_that_is_shut_after_it_was_read_is_not_blamed_on_its_far_end() {
    let mut net = Net::two_sites();
    net.session_down().edit("r1", "interfaces", WAN_UP, "name=wan0 admin=up oper=down");
    net.then("r2-sh", "interfaces", "name=lan0 admin=up oper=up\nname=wan0 admin=down oper=down");
    assert_eq!(net.finds(LOSS).await, ["r2 interface-shutdown high"]);
}

#[tokio::test]
async fn old_flaps_do_not_explain_a_failure_that_is_there_now() {
    let mut net = Net::two_sites();
    net.edit("r1", "interfaces", "01:02 carrier_changes=2", "01:02 carrier_changes=4").answers("h1", "10.2.0.9", 0);
    assert_eq!(net.finds(LOSS).await, ["unresolved"]);
}

#[tokio::test]
async fn a_router_that_polices_pings_to_itself_has_no_lossy_link() {
    let mut net = Net::two_sites();
    net.fail("r2-sh filters", linesman_core::Outcome::Refused);
    net.answers("h1", "10.2.0.1", 46).then("h1", "ping 10.2.0.1", "sent=10 received=10");
    assert_eq!(net.finds("h1 sees packet loss to 10.2.0.1").await, ["healthy"]);
}

#[tokio::test]
async fn probes_that_pass_between_two_flaps_do_not_clear_the_link() {
    let mut net = Net::two_sites();
    net.edit("r1", "interfaces", "01:02 carrier_changes=2", "01:02 carrier_changes=8");
    net.then("r1-sh", "interfaces", &format!("{WAN_UP} carrier_changes=10"));
    net.withdraw("r1").answers("h1", "10.2.0.9", 50);
    assert_eq!(net.finds(LOSS).await, ["r1 link-flapping medium", "r2 link-flapping medium"]);
}

#[tokio::test]
async fn a_narrow_link_to_a_peer_that_cannot_be_read_does_not_clear_a_complaint() {
    let mut net = Net::two_sites().with_rows(|rows| rows.retain(|row| !row.name.contains('2')));
    net.edit("r1", "interfaces", &format!("{WAN_UP} mtu=1500"), &format!("{WAN_UP} mtu=1280"));
    net.set("h1", "ping 10.2.0.9 1500", "sent=50 received=0 error=too-big mtu=1280");
    net.set("r1-sh", "arp", "address=10.0.0.2 interface=wan0 mac=02:00:00:00:02:02 state=reachable");
    assert_eq!(net.finds("Can h1 ping 10.2.0.9?").await, ["healthy"]);
    let diagnosis = net.diagnose("Large pings from h1 to 10.2.0.9 are lost").await;
    assert_eq!(diagnosis.verdict, linesman_core::Verdict::Unresolved);
    assert!(
        diagnosis.gaps.iter().any(|gap| gap.summary.starts_with("r1 wan0 has the MTU 1280")),
        "{:?}",
        diagnosis.gaps
    );
}
