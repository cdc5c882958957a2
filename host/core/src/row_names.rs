//! The names that docs/reference/rows.md gives to arguments and values, by which a slip of the keyboard is told.

use crate::Words;

static STANDARD: Words = Words::of(
    "
    access_vlan action address admin aggregate allowed_vlans area area_type arp as_path authentication best bridge
    carrier_changes celsius chain communities component consistent cost count crc_errors dead_seconds description
    destination destination_port destination_type discard distance domain dont_fragment dormant drops dynamic
    enabled error error_disabled error_from event export_map export_targets families family flooding
    forwarding_changes forwarding_vlans free ge goto group hello_seconds hidden hook hop hostname icmp_code
    icmp_type icmp_types idle_percent import_map import_targets in_interface in_interfaces in_zone in_zones installed instance
    interface interfaces inverted ip_version isolated lag last_change_interface last_change_seconds last_reset le learning
    length level limit link_down local local_address local_as local_preference local_router_id longer_than
    loss_percent mac mark master match_community match_family match_other match_prefix_list match_prefixes
    max_hops members message
    metric mode model mtu multihop name native_vlan neighbor net network network_type next_hop next_hop_reachable
    not_destination not_destination_port not_icmp_types not_in_interfaces not_mark not_out_interfaces not_protocols
    not_source not_source_port not_states not_syn offset_ms oper other other_actions other_filter_in
    other_filter_in6 other_filter_out other_filter_out6 out_interface out_interfaces out_zone out_zones
    overlimits packets parent
    passive password peer peer_interface peer_link percent policy policy_missing_in policy_missing_in6
    policy_missing_out policy_missing_out6 port prefix prefix_limit prefix_list_in prefix_list_in6 prefix_list_out
    prefix_list_out6 prefixes_received prefixes_sent priority protocol protocols queries random rate_bps
    rate_limited rate_over rd reason received recursive redistribute refused rejects remote_address remote_as
    remote_interface remote_name reset_by reset_cause role root root_mac root_port route route_map route_map_in
    route_map_in6 route_map_out route_map_out6 router_id rows running rx_alarm rx_bps rx_bytes rx_dbm rx_drops
    rx_errors rx_packets scope secondary selected services sent sequence server set_community set_mark set_next_hop set_other
    shutdown size slow source source_check source_port speed_bps state states stratum suppress_length syn
    synchronized system table target throw time to_address to_port topology_changes total ttl_security_hops tx_alarm
    tx_bps tx_bytes tx_dbm tx_drops tx_errors tx_packets type uptime uptime_seconds usable used valid value version
    vlan vlan_name vni vrf weight
    label labels names domains status",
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
    let table = include_str!("../../../docs/reference/rows.md").lines().filter(|line| line.starts_with('|'));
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
