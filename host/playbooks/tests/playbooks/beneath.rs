//! Flows through VLANs, VXLAN and tunnels.

use crate::bench::{LOSS, Net};

const ASKED: &str = "a1 cannot ping b1";

fn ports(lines: &[&str]) -> String {
    lines.iter().map(|line| format!("name={line} admin=up oper=up mtu=1500\n")).collect()
}

/// a1 and a2 on s1, and b1 on s2, all in VLAN 10.
fn campus() -> Net {
    let mut net = Net::cabled("a1:e0-s1:p1 a2:e0-s1:p2 b1:e0-s2:p1 s1:up-s2:up");
    for (host, number) in [("a1", 1), ("a2", 2), ("b1", 3)] {
        net.set(host, "addresses", &format!("interface=e0 address=10.0.0.{number} length=24"));
        net.set(host, "interfaces", &ports(&["e0"])).set(
            host,
            "routes",
            "prefix=10.0.0.0/24 protocol=connected interface=e0",
        );
    }
    for switch in ["s1", "s2"] {
        net.set(
            switch,
            "interfaces",
            &ports(&["br0 type=bridge filters_vlans=true", "p1 master=br0", "p2 master=br0", "up master=br0"]),
        );
        let access = "interface=p1 mode=access access_vlan=10\ninterface=p2 mode=access access_vlan=10";
        net.set(
            switch,
            "switchports",
            &format!("{access}\ninterface=up mode=trunk native_vlan=1 allowed_vlans=1,10,20"),
        );
    }
    net.answers("a1", "10.0.0.3", 0);
    net
}

#[tokio::test]
async fn a_trunk_that_lacks_the_vlan_is_named() {
    let mut net = campus();
    net.edit("s2", "switchports", "1,10,20", "1,20");
    assert_eq!(net.finds(ASKED).await, ["s2 vlan-not-on-trunk high"]);
}

#[tokio::test]
async fn of_two_access_ports_that_disagree_the_wrong_one_is_the_one_that_nobody_reaches() {
    for switch in ["s1", "s2"] {
        let mut net = campus();
        net.edit(switch, "switchports", "p1 mode=access access_vlan=10", "p1 mode=access access_vlan=20");
        assert_eq!(net.finds(ASKED).await, [format!("{switch} wrong-access-vlan high")]);
    }
}

#[tokio::test]
async fn native_vlans_that_differ_are_laid_on_both_ends_and_not_on_the_port_that_the_frame_misses() {
    let mut net = campus();
    net.edit("s1", "switchports", "native_vlan=1 ", "native_vlan=10 ");
    let mut found = net.finds(ASKED).await;
    found.sort();
    assert_eq!(found, ["s1 native-vlan-mismatch medium", "s2 native-vlan-mismatch medium"]);
}

#[tokio::test]
async fn a_hosts_port_that_became_a_trunk_is_named() {
    let mut net = campus();
    net.edit("s2", "switchports", "p1 mode=access access_vlan=10", "p1 mode=trunk allowed_vlans=10,20");
    assert_eq!(net.finds(ASKED).await, ["s2 port-mode-mismatch high"]);
}

#[tokio::test]
async fn one_isolated_port_stops_nothing_and_two_do() {
    let mut net = campus();
    net.set("s1", "bridge_ports", "interface=p1 state=forwarding isolated=true");
    assert!(!net.finds(ASKED).await.concat().contains("isolated"));
    net.add("s1", "bridge_ports", "interface=up state=forwarding isolated=true");
    assert_eq!(net.finds(ASKED).await, ["s1 port-isolated high"]);
}

#[tokio::test]
async fn a_mac_that_moves_and_moves_back_is_named_when_probes_are_lost() {
    let mut net = campus();
    let on = |port: &str| format!("mac=02:00:00:00:00:0b vlan=10 interface={port}");
    net.edit("b1", "interfaces", "name=e0", "name=e0 mac=02:00:00:00:00:0b").answers("a1", "10.0.0.3", 25).set(
        "s2",
        "mac",
        &on("p1"),
    );
    for port in ["p2", "p1", "p2", "p1"] {
        net.then("s2", "mac", &on(port));
    }
    assert_eq!(net.finds(ASKED).await, ["s2 mac-flapping medium"]);
}

/// The campus, with VXLAN between its switches in place of the trunk.
fn stretched() -> Net {
    let mut net = campus();
    for (own, other) in [(1, 2), (2, 1)] {
        let switch = &format!("s{own}");
        net.set(
            switch,
            "interfaces",
            &ports(&["br0 type=bridge", "p1 master=br0", "p2 master=br0", "vx type=vxlan master=br0", "up"]),
        );
        net.set(switch, "addresses", &format!("interface=up address=192.0.2.{own} length=30"));
        net.set(switch, "routes", "prefix=192.0.2.0/30 protocol=connected interface=up");
        net.set(switch, "vnis", &format!("interface=vx vni=100 source=192.0.2.{own} port=4789"));
        net.set(switch, "vxlan_peers", &format!("interface=vx address=192.0.2.{other}"));
    }
    net
}

#[tokio::test]
async fn a_filter_in_the_underlay_is_found_by_the_outer_packet() {
    let mut net = stretched();
    net.filters("s2", &["chain=in hook=input protocol=udp destination_port=4789 action=drop"]);
    assert_eq!(net.finds(ASKED).await, ["s2 filter-port high"]);
}

#[tokio::test]
async fn vteps_that_disagree_on_the_vni_are_both_named() {
    let mut net = stretched();
    net.edit("s2", "vnis", "vni=100", "vni=101");
    assert_eq!(net.finds(ASKED).await, ["s1 vni-mismatch medium", "s2 vni-mismatch medium"]);
}

#[tokio::test]
async fn a_static_flood_list_that_lacks_the_far_vtep_is_named() {
    let mut net = stretched();
    net.set("s1", "vxlan_peers", "");
    assert_eq!(net.finds(ASKED).await, ["s1 vtep-missing high"]);
}

/// Both sites are in the VRF `red`, which a label carries across the link between the routers.
fn under_labels() -> Net {
    let mut net = Net::two_sites();
    for (own, other) in [(1, 2), (2, 1)] {
        let router = &format!("r{own}");
        net.edit(router, "addresses", "interface=lan0", "interface=lan0 vrf=red");
        net.edit(router, "routes", "interface=lan0", "interface=lan0 vrf=red");
        net.edit(router, "routes", "protocol=bgp", &format!("protocol=bgp vrf=red labels=8{other},"));
        net.add(router, "mpls_labels", &format!("label=8{own} vrf=red"));
    }
    net
}

#[tokio::test]
async fn a_flow_takes_its_vrf_from_its_source_and_follows_its_label() {
    let mut net = under_labels();
    assert_eq!(net.finds("Can h1 ping h2?").await, ["healthy"]);
    net.edit("r2", "mpls_labels", "label=82", "label=99").answers("h1", "10.2.0.9", 0);
    assert_eq!(net.finds("h1 cannot ping h2").await, ["r2 label-missing medium", "r1 label-missing medium"]);
}

#[tokio::test]
async fn a_route_that_a_vrf_lacks_is_laid_on_the_two_edges_if_nothing_explains_it() {
    let mut net = under_labels();
    net.withdraw("r1");
    assert_eq!(net.finds("h1 cannot ping h2").await, ["r1 vpn-route-missing medium", "r2 vpn-route-missing medium"]);
}

#[tokio::test]
async fn a_key_that_differs_is_laid_on_both_ends() {
    let mut net = over_wireguard();
    net.edit("r2", "tunnels", "peer_identity=key1", "peer_identity=key9");
    assert_eq!(net.finds(LOSS).await, ["r1 tunnel-key-mismatch medium", "r2 tunnel-key-mismatch medium"]);
}

fn over_wireguard() -> Net {
    let mut net = Net::two_sites();
    for (own, other) in [(1, 2), (2, 1)] {
        let router = &format!("r{own}");
        net.add(router, "interfaces", &ports(&["wg0 type=wireguard"]));
        net.edit(router, "routes", &format!("bgp next_hop=10.0.0.{other} interface=wan0"), "static interface=wg0");
        let keys = format!("identity=key{own} peer_identity=key{other} port=51820 peer_port=51820");
        net.add(
            router,
            "tunnels",
            &format!("interface=wg0 type=wireguard peer=10.0.0.{other} {keys} selectors=10.{other}.0.0/24,"),
        );
    }
    net.answers("h1", "10.2.0.9", 0);
    net
}

#[tokio::test]
async fn each_end_of_a_wireguard_tunnel_answers_for_its_own_peer_and_allowed_addresses() {
    for (router, right, wrong, cause) in [
        ("r1", "selectors=10.2.0.0/24", "selectors=10.3.0.0/24", "r1 tunnel-selector high"),
        ("r2", "selectors=10.1.0.0/24", "selectors=10.3.0.0/24", "r2 tunnel-selector high"),
        ("r1", "peer=10.0.0.2", "peer=10.9.9.9", "r1 tunnel-endpoint high"),
    ] {
        let mut net = over_wireguard();
        net.edit(router, "tunnels", right, wrong);
        assert_eq!(net.finds(LOSS).await, [cause]);
    }
}

#[tokio::test]
async fn a_tunnel_whose_far_end_is_routed_into_itself_ends_the_search() {
    let mut net = over_wireguard();
    net.add("r1", "routes", "prefix=10.0.0.2/32 protocol=static interface=wg0");
    net.edit("r1", "tunnels", "selectors=10.2.0.0/24", "selectors=0.0.0.0/0");
    let found = net.finds(LOSS).await;
    assert!(found.iter().all(|cause| cause.starts_with("r1 ")), "{found:?}");
}

#[tokio::test]
async fn a_hub_that_was_never_called_is_cleared_when_a_filter_stops_the_calls() {
    let mut net = over_wireguard();
    net.edit("r1", "tunnels", "peer=10.0.0.2 ", "");
    net.filters("r2-sh", &["chain=out hook=output protocol=udp destination_port=51820 action=drop"]);
    assert_eq!(net.finds(LOSS).await, ["r2 filter-port high"]);
}

#[tokio::test]
async fn a_sender_in_a_vlan_that_no_trunk_carries_is_found_from_the_far_end() {
    let mut net = campus();
    net.edit("s1", "switchports", "p1 mode=access access_vlan=10", "p1 mode=access access_vlan=99");
    assert_eq!(net.finds(ASKED).await, ["s1 wrong-access-vlan high"]);
}
