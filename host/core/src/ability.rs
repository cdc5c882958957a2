//! What a platform's rows let a user do.

/// Each ability, and the operations whose rows it needs.
pub const ABILITIES: [(&str, &[&str]); 8] = [
    ("path", &["addresses", "routes", "interfaces"]),
    ("locate", &["arp", "mac", "neighbors"]),
    ("filters", &["addresses", "routes", "filters"]),
    ("BGP", &["addresses", "routes", "bgp"]),
    ("OSPF", &["addresses", "routes", "ospf", "ospf_interfaces"]),
    ("IS-IS", &["addresses", "routes", "isis", "isis_interfaces"]),
    ("route policies", &["bgp", "route_maps", "prefix_lists"]),
    ("switching", &["mac", "vlans", "switchports", "trunks", "spanning_tree", "lag"]),
];

/// Each ability, and which of its operations these lack.
pub fn lacks(parsed_operations: &[String]) -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    let is_lacking = |needed: &&str| !parsed_operations.iter().any(|parsed| parsed == needed);
    ABILITIES.into_iter().map(move |(name, needs)| (name, needs.iter().copied().filter(is_lacking).collect()))
}
