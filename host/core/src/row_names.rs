//! The names that docs/rows.md gives to arguments and values, by which a slip of the keyboard is told.

use crate::Words;

static STANDARD: Words = Words::of(
    "
    access_vlan action address admin aggregate allowed_vlans area area_type as_path authentication best bridge
    carrier_changes chain communities cost count crc_errors dead_seconds description destination destination_port
    discard distance dont_fragment drops enabled error error_disabled error_from event export_map export_targets
    families family forwarding_changes forwarding_vlans ge group hello_seconds hidden hook hop hostname icmp_code
    icmp_type import_map import_targets in_interface installed instance interface lag last_change_interface
    last_change_seconds last_reset le length level local local_address local_as local_router_id longer_than
    loss_percent mac master match_community match_other match_prefix_list message metric mode model mtu multihop
    name native_vlan neighbor net network network_type next_hop next_hop_reachable oper other other_filter_in
    other_filter_out out_interface overlimits packets passive password peer policy policy_missing_in
    policy_missing_out port prefix prefix_limit prefix_list_in prefix_list_out prefixes_received prefixes_sent
    priority protocol random rate_bps rate_limited rd reason received recursive redistribute remote_address
    remote_as remote_interface remote_name reset_by reset_cause role root root_mac root_port route route_map
    route_map_in route_map_out router_id running rx_alarm rx_dbm rx_drops rx_errors rx_packets selected sent
    sequence set_community set_next_hop set_other shutdown size source source_port state states system table target
    time topology_changes ttl_security_hops tx_alarm tx_dbm tx_drops tx_errors tx_packets type uptime uptime_seconds
    valid value version vlan vlan_name vni vrf",
);

/// The standard name that this one misses by one keystroke. A plugin may have names of its own, so all others pass.
pub fn meant_by(name: &str) -> Option<&'static str> {
    let may_be_slip = (4..40).contains(&name.len()) && !STANDARD.has(name);
    // Short words often differ by one letter, as `host` and `cost` do.
    let is_telling = |standard: &str| name.len() > 4 || name.len() != standard.len();
    STANDARD.iter().find(|standard| may_be_slip && is_telling(standard) && strsim::osa_distance(name, standard) == 1)
}

#[test]
fn no_documented_name_is_taken_for_a_slip() {
    let table = include_str!("../../../docs/rows.md").lines().filter(|line| line.starts_with('|'));
    let cells = table.flat_map(|line| line.split('|').skip(2).step_by(2));
    // What stands in brackets is not a name, and nor is a word with a hyphen.
    let names =
        cells.flat_map(|cell| cell.split(['(', ')']).step_by(2)).flat_map(|text| text.split('`').skip(1).step_by(2));
    let checked = names
        .filter(|name| !name.contains('-'))
        .inspect(|name| assert_eq!(meant_by(name.trim_end_matches(['#', '?', '[', ']'])), None));
    assert!(checked.count() > 100);
    assert_eq!(["prefx", "mtuu", "wavelength", "host"].map(meant_by), [Some("prefix"), Some("mtu"), None, None]);
}
