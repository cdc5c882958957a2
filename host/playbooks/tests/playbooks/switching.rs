//! Switched networks and VRFs: what looks like a fault and is none, and what the simulated networks cannot show.

use linesman_core::Outcome;
use linesman_core::location::Stage;
use linesman_playbooks::{SweepArguments, sweep};

use crate::bench::Net;

const VLAN: &str = "Users in VLAN 20 on acc cannot work.";
const VRF: &str = "10.2.0.0/24 cannot be reached in VRF red from pe1.";

/// `acc` has hosts in VLAN 20, and a trunk to `dist`.
fn campus() -> Net {
    let mut net = Net::switches(&["acc", "dist"]);
    for (own, other) in [("acc", "dist"), ("dist", "acc")] {
        net.set(
            own,
            "neighbors",
            &format!("interface=Eth1 remote_name={other}.example.net remote_interface=Ethernet1"),
        );
        net.set(own, "trunks", "interface=Eth1 native_vlan=1 allowed_vlans=10-20 forwarding_vlans=10-20");
        net.set(
            own,
            "switchports",
            "interface=Eth5 mode=access access_vlan=20\ninterface=Eth6 mode=access access_vlan=10",
        );
        net.set(own, "counters", "interface=Eth1 crc_errors=900");
    }
    net
}

/// Both VRFs use the same addresses, and `pe2` has the customers' subnet in each.
fn provider() -> Net {
    let mut net = Net::switches(&["pe1", "pe2"]);
    for (node, protocol) in [("pe1", "bgp"), ("pe2", "connected")] {
        let vrf = |name: &str, target: u8| format!("name={name} import_targets=1:{target} export_targets=1:{target}\n");
        net.set(node, "vrfs", &(vrf("red", 10) + &vrf("blue", 20)));
        let route = |vrf: &str| format!("prefix=10.2.0.0/24 vrf={vrf} protocol={protocol} interface=Eth1\n");
        net.set(node, "routes", &(route("red") + &route("blue")));
    }
    net
}

#[tokio::test]
async fn a_vlan_that_one_end_prunes_is_a_fault_only_where_it_is_used() {
    let mut net = campus();
    assert_eq!(net.finds(VLAN).await, ["healthy"]);
    net.edit("dist", "trunks", "10-20", "10-30");
    assert_eq!(net.finds("Something is wrong on acc.").await, ["healthy"]);
    net.edit("acc", "trunks", "10-20", "10-19");
    assert_eq!(net.finds(VLAN).await, ["acc vlan-not-on-trunk high"]);
    assert_eq!(net.finds("Something is wrong on acc.").await, ["acc vlan-not-on-trunk medium"]);
    assert_eq!(net.finds("Users in VLAN 10 on acc cannot work.").await, ["healthy"]);
}

#[tokio::test]
async fn a_vlan_that_both_ends_leave_out_is_never_healthy() {
    let mut net = campus();
    net.edit("acc", "trunks", "10-20", "10-19").edit("dist", "trunks", "10-20", "10-19");
    assert_eq!(net.finds(VLAN).await, ["unresolved"]);
}

#[tokio::test]
async fn each_end_of_a_disagreement_is_located_at_its_own_port() {
    let mut net = campus();
    net.edit("acc", "neighbors", "Ethernet1", "Eth2").edit("dist", "neighbors", "interface=Eth1", "interface=Eth2");
    net.edit("dist", "trunks", "Eth1 native_vlan=1", "Eth2 native_vlan=20");
    let suspects = net.diagnose(VLAN).await.suspects;
    let located: Vec<_> = suspects.iter().map(|it| (it.node.as_str(), it.interface.as_deref(), it.stage)).collect();
    assert_eq!(located, [("acc", Some("Eth1"), Some(Stage::Port)), ("dist", Some("Eth2"), Some(Stage::Port))]);
}

#[tokio::test]
async fn a_member_left_out_of_a_lag_is_sure_only_for_slowness() {
    let mut net = campus();
    for node in ["acc", "dist"] {
        net.edit(node, "trunks", "Eth1", "Po1").set(node, "lag", "interface=Eth1 lag=Po1 state=bundled");
    }
    net.edit("acc", "lag", "bundled", "suspended");
    assert_eq!(net.finds("Transfers from acc are slow.").await, ["acc lag-member-suspended high"]);
    assert_eq!(net.finds(VLAN).await, ["acc lag-member-suspended medium"]);
}

#[tokio::test]
async fn a_read_that_fails_or_is_cut_short_is_a_gap() {
    for operation in ["trunks", "lag", "disabled_ports", "spanning_tree"] {
        let (mut refused, mut cut) = (campus(), campus());
        refused.fail(&format!("acc {operation}"), Outcome::Refused);
        cut.cut_short(&format!("acc {operation}"));
        assert_eq!([refused.finds(VLAN).await, cut.finds(VLAN).await], [["unresolved"]; 2], "{operation}");
    }
}

#[tokio::test]
async fn a_disabled_port_in_another_vlan_is_no_cause() {
    let mut net = campus();
    net.set("acc", "disabled_ports", "interface=Eth6 reason=bpduguard");
    assert_eq!(net.finds(VLAN).await, ["healthy"]);
    net.set("acc", "disabled_ports", "interface=Eth5 reason=bpduguard");
    assert_eq!(net.finds(VLAN).await, ["acc port-error-disabled medium"]);
}

#[tokio::test]
async fn rising_errors_blame_no_part_and_list_the_history_that_is_lacking() {
    for (level, light) in [(-3, "Light levels are normal"), (-25, "faint")] {
        let mut net = campus();
        for node in ["acc", "dist"] {
            net.then(node, "counters", "interface=Eth1 crc_errors=900").then(
                node,
                "counters",
                "interface=Eth1 crc_errors=950",
            );
            net.set(node, "optics", &format!("interface=Eth1 rx_dbm={level}"));
        }
        assert_eq!(net.finds(VLAN).await, ["acc physical-errors medium", "dist physical-errors medium"]);
        let diagnosis = net.diagnose(VLAN).await;
        let summary = &diagnosis.suspects[0].summary;
        assert!(summary.contains(light) && summary.contains("nothing shows whether"), "{summary}");
        assert_eq!(diagnosis.gaps.iter().filter(|gap| gap.summary.starts_with("No history")).count(), 3);
    }
}

#[tokio::test]
async fn a_route_in_one_vrf_says_nothing_of_another() {
    let mut net = provider();
    assert_eq!(net.finds(VRF).await, ["healthy"]);
    net.edit("pe1", "routes", "prefix=10.2.0.0/24 vrf=red", "prefix=0.0.0.0/0 vrf=red");
    assert_eq!(net.finds(VRF).await, ["unresolved"]);
    net.edit("pe1", "vrfs", "import_targets=1:10", "import_targets=1:99");
    assert_eq!(net.finds(VRF).await, ["pe1 route-target-mismatch high"]);
    assert_eq!(net.finds(&VRF.replace("red", "blue")).await, ["healthy"]);
    assert_eq!(net.finds(&VRF.replace("red", "green")).await, ["unresolved"]);
}

#[tokio::test]
async fn a_route_that_no_router_has_is_followed_to_the_customers_peering() {
    let mut net = provider();
    net.set("pe1", "routes", "").set("pe2", "routes", "");
    net.set("pe2", "bgp", "neighbor=10.0.0.2 vrf=blue state=idle shutdown=true");
    assert_eq!(net.finds(VRF).await, ["unresolved"]);
    net.edit("pe2", "bgp", "blue", "red");
    assert_eq!(net.finds(VRF).await, ["pe2 bgp-neighbor-shutdown medium"]);
}

#[tokio::test]
async fn the_twin_sweep_finds_its_own_peers_and_shows_both_values() {
    let mut net = Net::switches(&["leaf1", "leaf2", "spine1"]);
    net.set("leaf1", "vnis", "vni=10099 vlan=10").set("leaf2", "vnis", "vni=10010 vlan=10");
    net.set("leaf1", "vrfs", "name=red import_targets=1:99 export_targets=1:10");
    net.set("leaf2", "vrfs", "name=red import_targets=1:10 export_targets=1:10");
    let swept = sweep(&net, "twin", &SweepArguments { devices: vec!["leaf1".into()], ..Default::default() }).await;
    let found: Vec<String> = swept.unwrap().observations.into_iter().map(|it| it.statement).collect();
    let expected = [
        "leaf1 maps VLAN 10 to VNI 10099.",
        "leaf2 maps VLAN 10 to VNI 10010.",
        "leaf2 exports 1:10 in VRF red.",
        "leaf1 imports 1:99 in VRF red.",
    ];
    assert_eq!(found, expected);
}
