//! Missing and wrong routes.

use linesman_core::Outcome;

use crate::bench::{LOSS, Net};

fn with_list(entries: &str) -> Net {
    let mut net = Net::two_sites();
    net.withdraw("r1").edit("r1", "bgp", "drops=0", "drops=0 prefix_list_in=IN").set("r1", "prefix_lists", entries);
    net.set("r2", "bgp_advertised", "prefix=10.2.0.0/24 next_hop=10.0.0.2");
    net
}

fn with_ospf(first: &str, second: &str) -> Net {
    let mut net = Net::two_sites();
    net.withdraw("r1").withdraw("r2");
    for (router, id, own) in [("r1", 1, first), ("r2", 2, second)] {
        net.set(router, "bgp", "");
        net.set(
            router,
            "ospf_interfaces",
            &format!("interface=wan0 address=10.0.0.{id} router_id=1.1.1.{id} {own}\ninterface=lan0 passive=true"),
        );
    }
    net
}

#[tokio::test]
async fn a_wrong_as_is_certain_only_when_another_session_vouches_for_the_real_one() {
    let mut net = Net::two_sites();
    net.session_down().edit("r1", "bgp", "remote_as=65002", "remote_as=65099");
    assert_eq!(net.finds(LOSS).await, ["r1 bgp-as-mismatch medium", "r2 bgp-as-mismatch low"]);

    net.edit(
        "r2",
        "bgp",
        "seconds=90",
        "seconds=90\nneighbor=192.0.2.1 state=established local_as=65002 remote_as=64999",
    );
    assert_eq!(net.finds(LOSS).await, ["r1 bgp-as-mismatch high"]);
}

#[tokio::test]
async fn a_prefix_list_is_run_in_order_with_its_lengths() {
    let deny = "name=IN sequence=5 action=deny prefix=10.2.0.0/16";
    let permit = "name=IN sequence=10 action=permit prefix=0.0.0.0/0 le=32";
    assert_eq!(with_list(&format!("{permit}\n{deny} le=24")).finds(LOSS).await, ["r1 prefix-list high"]);
    assert_eq!(with_list(&format!("{deny}\n{permit}")).finds(LOSS).await, ["r1 other medium"]);
    assert_eq!(with_list(&format!("{deny} ge=25\n{permit}")).finds(LOSS).await, ["r1 other medium"]);
    assert_eq!(with_list(deny).finds(LOSS).await, ["r1 prefix-list medium"]);
}

#[tokio::test]
async fn finds_a_fault_in_each_direction() {
    let mut net = with_list("name=IN sequence=5 action=deny prefix=10.2.0.0/24");
    net.withdraw("r2").set("r1", "bgp_routes", "");
    assert_eq!(net.finds(LOSS).await, ["r1 prefix-list high", "r1 bgp-missing-advertisement high"]);
}

#[tokio::test]
async fn finds_a_fault_that_another_hides() {
    let mut net = with_list("name=IN sequence=5 action=deny prefix=10.2.0.0/24");
    net.withdraw("r2").edit("r1", "bgp", "established", "active").edit(
        "r2",
        "bgp",
        "established",
        "idle shutdown=true",
    );
    assert_eq!(net.finds(LOSS).await, ["r2 bgp-neighbor-shutdown high", "r1 prefix-list medium"]);
}

#[tokio::test]
async fn where_nothing_shows_which_end_is_wrong_both_are_named() {
    let net = with_ospf("area=0.0.0.0", "area=0.0.0.7");
    assert_eq!(net.finds(LOSS).await, ["r1 ospf-area-mismatch medium", "r2 ospf-area-mismatch medium"]);
}

#[tokio::test]
async fn a_third_router_on_the_segment_shows_which_end_is_wrong() {
    let mut net = with_ospf("area=0.0.0.0 hello_seconds=10", "area=0.0.0.0 hello_seconds=5");
    net.set("r1", "ospf", "router_id=1.1.1.3 address=10.0.0.3 interface=wan0 state=full");
    assert_eq!(net.finds(LOSS).await, ["r2 ospf-timer-mismatch high"]);
}

#[tokio::test]
async fn a_summary_that_discards_is_not_blamed_for_a_missing_route() {
    let mut net = Net::two_sites();
    net.session_down().edit("r2", "bgp", "drops=0", "drops=0 shutdown=true");
    net.edit("r1", "routes", "lan0\n", "lan0\nprefix=10.0.0.0/8 protocol=static discard=true\n");
    assert_eq!(net.finds(LOSS).await, ["r2 bgp-neighbor-shutdown high"]);
}

#[tokio::test]
async fn a_static_route_that_displaces_a_learned_one_is_the_cause() {
    for (route, found) in [
        ("discard=true", "r1 static-blackhole high"),
        ("next_hop=10.1.0.77 interface=lan0", "r1 wrong-static-route medium"),
    ] {
        let mut net = Net::two_sites();
        net.edit("r1", "routes", "lan0\n", &format!("lan0\nprefix=10.2.0.0/25 protocol=static {route}\n"));
        assert_eq!(net.answers("h1", "10.2.0.9", 0).finds(LOSS).await, [found]);
    }
}

#[tokio::test]
async fn a_blackhole_community_is_traced_to_the_route_map_that_sets_it() {
    let mut net = Net::two_sites();
    net.edit("r1", "routes", "next_hop=10.0.0.2 interface=wan0", "discard=true").answers("h1", "10.2.0.9", 0);
    net.set("r1", "bgp_routes", "prefix=10.2.0.0/24 peer=10.0.0.2 best=true communities=65535:666");
    net.edit("r2", "bgp", "drops=0", "drops=0 route_map_out=OUT");
    net.set("r2", "route_maps", "name=OUT sequence=10 action=permit set_community=blackhole");
    assert_eq!(net.finds(LOSS).await, ["r2 bgp-blackhole-community high"]);
}

#[tokio::test]
async fn a_peer_that_lists_no_family_is_blamed_only_if_its_platform_would_list_one() {
    let mut net = Net::two_sites();
    net.session_down().edit("r2", "bgp", "families=ipv4-unicast ", "");
    assert_eq!(net.finds(LOSS).await, ["r2 bgp-address-family high"]);
    assert_eq!(net.with_platform("r2", "other cli").finds(LOSS).await, ["r1 other medium", "r2 other medium"]);
}

#[tokio::test]
async fn a_router_that_does_not_run_bgp_is_no_gap() {
    let mut net = Net::two_sites();
    net.fail("r1 bgp", Outcome::Rejected).fail("r2 bgp", Outcome::Rejected);
    assert_eq!(net.finds(LOSS).await, ["healthy"]);
}

#[tokio::test]
async fn a_kernel_that_lacks_the_routing_tables_route_is_the_cause() {
    let mut net = Net::two_sites();
    net.set("r1-sh", "routes", "prefix=10.1.0.0/24 protocol=connected interface=lan0").answers("h1", "10.2.0.9", 0);
    assert_eq!(net.finds(LOSS).await, ["r1 kernel-route-mismatch high"]);
}

#[tokio::test]
async fn a_session_that_keeps_resetting_is_blamed_on_the_end_that_orders_it() {
    let mut net = Net::two_sites();
    net.edit("r1", "bgp", "drops=0", "drops=9 reset_cause=admin reset_by=peer").edit("r2", "bgp", "drops=0", "drops=9");
    let question = "Every few minutes site A loses site B";
    assert_eq!(net.finds(question).await, ["r2 bgp-session-flapping medium", "r1 bgp-session-flapping low"]);

    for router in ["r1", "r2"] {
        net.edit(router, "bgp", "seconds=90", "seconds=900000");
    }
    assert_eq!(net.finds(question).await, ["healthy"]);
}

#[tokio::test]
async fn routing_faults_are_found_with_no_hosts_sites_links_or_probes() {
    let mut net = Net::two_sites().only_routers();
    net.session_down().edit("r1", "bgp", "drops=0", "drops=0 shutdown=true");
    for (question, confidence) in
        [("r2 cannot reach 10.1.0.0/24", "medium"), ("BGP is down on r2", "high"), ("Something is wrong", "high")]
    {
        assert_eq!(net.finds(question).await, [format!("r1 bgp-neighbor-shutdown {confidence}")], "{question}");
    }
}

#[tokio::test]
async fn a_route_is_missing_from_the_protocol_that_carries_its_family() {
    let mut net = Net::two_sites();
    for own in [1, 2] {
        net.edit(
            &format!("h{own}"),
            "addresses",
            "length=24",
            &format!("length=24\ninterface=eth0 address=fd00:{own}::9 length=64"),
        );
        net.edit(
            &format!("h{own}"),
            "routes",
            "eth0",
            &format!("eth0\nprefix=::/0 protocol=kernel next_hop=fd00:{own}::1 interface=eth0"),
        );
        let addresses = format!(
            "length=30\ninterface=lan0 address=fd00:{own}::1 length=64\ninterface=wan0 address=fd00::{own} length=126"
        );
        net.edit(&format!("r{own}"), "addresses", "length=30", &addresses);
        net.edit(
            &format!("r{own}"),
            "routes",
            "lan0\n",
            &format!("lan0\nprefix=fd00:{own}::/64 protocol=connected interface=lan0\n"),
        );
    }
    net.edit("r2", "routes", "wan0", "wan0\nprefix=fd00:1::/64 protocol=static next_hop=fd00::1 interface=wan0");
    net.answers("h1", "fd00:2::9", 0);
    assert_eq!(net.finds("h1 cannot reach h2 over IPv6").await, ["r1 wrong-static-route medium"]);
}

#[tokio::test]
async fn a_subnet_that_bgp_carries_is_not_said_to_be_missing_from_ospf() {
    let mut net = with_list("name=IN sequence=5 action=deny prefix=10.2.0.0/24");
    for (router, own, other) in [("r1", 1, 2), ("r2", 2, 1)] {
        net.set(
            router,
            "ospf_interfaces",
            &format!("interface=wan0 address=10.0.0.{own} router_id=1.1.1.{own} area=0.0.0.0"),
        );
        net.set(router, "ospf", &format!("router_id=1.1.1.{other} address=10.0.0.{other} interface=wan0 state=full"));
    }
    assert_eq!(net.finds(LOSS).await, ["r1 prefix-list high"]);
    net.edit("r1", "bgp", " prefix_list_in=IN", "").set("r2", "bgp_routes", "");
    assert_eq!(net.finds(LOSS).await, ["r2 bgp-missing-advertisement high"]);
}

#[tokio::test]
async fn a_filtered_default_route_is_a_cause_where_the_subnet_was_never_announced() {
    let mut net = with_list("name=IN sequence=5 action=permit prefix=0.0.0.0/3");
    net.set("r2", "bgp_routes", "");
    assert_eq!(net.finds(LOSS).await, ["r2 bgp-missing-advertisement high"]);

    net.set("r2", "routing_config", "protocol=bgp name=default-originate neighbor=10.0.0.1");
    assert_eq!(net.finds(LOSS).await, ["r1 prefix-list medium", "r2 bgp-missing-advertisement medium"]);
}

#[tokio::test]
async fn an_external_neighbour_on_no_attached_subnet_is_a_wrong_address() {
    let mut net = Net::two_sites();
    net.edit("r1", "bgp", "seconds=90", "seconds=90\nneighbor=192.0.2.2 state=active local_as=65001 remote_as=64999");
    assert_eq!(net.finds("Why is the BGP session to 192.0.2.2 down?").await, ["r1 wrong-address medium"]);
}

#[tokio::test]
async fn one_connection_that_opens_does_not_speak_for_equal_paths() {
    let mut net = Net::two_sites().with_equal_paths();
    net.set("h2", "sockets", "protocol=tcp address=0.0.0.0 port=443 state=listen");
    net.set("h1", "connect 10.2.0.9", "sent=1 received=1");
    assert_eq!(net.finds("can h1 reach h2 on 443").await, ["healthy"]);

    net.then("h1", "connect 10.2.0.9", "sent=1 received=0");
    assert_ne!(net.finds("can h1 reach h2 on 443").await, ["healthy"]);
}

#[tokio::test]
async fn a_session_that_is_established_and_cut_off_is_examined_as_a_flow() {
    let mut net = Net::two_sites();
    net.withdraw("r1").set("r2", "bgp_advertised", "");
    assert_eq!(net.finds(LOSS).await, ["r2 other medium"]);

    net.set("r2-sh", "sockets", "protocol=tcp address=0.0.0.0 port=179 state=listen");
    net.filters("r1-sh", &["chain=in hook=input protocol=tcp action=drop"]);
    assert_eq!(net.finds(LOSS).await, ["r1 filter-bgp medium"]);
}

#[tokio::test]
async fn the_story_of_a_reset_begins_where_the_session_fell() {
    let mut net = Net::two_sites();
    let line =
        |(minute, state)| format!("time=2026-01-01T10:0{minute}:00Z event=bgp-{state} neighbor=10.0.0.2 state={state}");
    net.set("r1", "logs", &[(1, "up"), (5, "down"), (6, "up")].map(line).join("\n"));
    let diagnosis = net.diagnose("Site A lost site B ten minutes ago").await;
    let told = diagnosis.suspects[0].support.iter().map(|at| &diagnosis.observations[*at].statement);
    let told = Vec::from_iter(told.filter(|statement| statement.contains(" logged ")));
    assert!(told.len() == 2 && told[0].contains("as down at 2026-01-01T10:05"), "{told:?}");
}
