//! Which device a label means, and which devices are near each other.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::sync::Arc;

use linesman_core::{Device, Inventory};
use linesman_investigate::topology::{Names, Topology};

/// It resolves no name and dials nothing: the inventory and the stored map are all that it knows.
pub(crate) struct Atlas {
    inventory: Arc<Inventory>,
    names: Names,
    /// The nodes that the map gives each interface address to.
    owners: HashMap<IpAddr, BTreeSet<String>>,
    adjacent: HashMap<String, BTreeSet<String>>,
}

impl Atlas {
    pub fn new(inventory: Arc<Inventory>, map: Option<Topology>) -> Self {
        let (mapped, cables) = map.map(|map| (map.devices, map.links)).unwrap_or_default();
        let node = |row: &str| inventory.get(row).map_or(row, Device::node).to_owned();
        let listed = inventory.links().iter().map(|link| (node(&link.a.device), node(&link.b.device)));
        let peered = mapped.iter().flat_map(|device| {
            device.peerings.iter().filter_map(|peering| Some((device.name.clone(), peering.device.clone()?)))
        });
        let mut adjacent = HashMap::<String, BTreeSet<String>>::new();
        for (a, b) in listed.chain(peered).chain(cables.into_iter().map(|cable| (cable.a.device, cable.b.device))) {
            adjacent.entry(a.clone()).or_default().insert(b.clone());
            adjacent.entry(b).or_default().insert(a);
        }
        let mut owners = HashMap::<IpAddr, BTreeSet<String>>::new();
        for device in &mapped {
            for own in &device.addresses {
                owners.entry(own.address.addr()).or_default().insert(device.name.clone());
            }
        }
        Self { names: Names::new(&inventory, &mapped), inventory, owners, adjacent }
    }

    /// The node that the first of these values names, and that value.
    pub fn place<'a>(&self, values: &[&'a str]) -> Option<(String, &'a str)> {
        // An address of this box is more often an exporter's than a device's, so it counts last.
        let by_host_alone = |value: &str| {
            let (host, _) = host_and_port(value);
            self.only_node(|row| row.host.eq_ignore_ascii_case(&host))
        };
        let first =
            |find: &dyn Fn(&str) -> Option<String>| values.iter().find_map(|value| Some((find(value)?, *value)));
        first(&|value| self.node_named(value)).or_else(|| first(&by_host_alone))
    }

    fn node_named(&self, value: &str) -> Option<String> {
        if let Some(row) = self.inventory.get(value) {
            return Some(row.node().to_owned());
        }
        let (host, port) = host_and_port(value);
        let address = host.parse::<IpAddr>().ok();
        // Devices behind one address differ by their ports.
        let by_port = || self.only_node(|row| Some(row.port) == port && row.host.eq_ignore_ascii_case(&host));
        let by_map = || {
            let owners = self.owners.get(&address.filter(|address| !address.is_loopback())?)?;
            owners.first().filter(|node| owners.len() == 1 && self.row_of(node).is_some()).cloned()
        };
        self.names.node(Some(&host), address).map(str::to_owned).or_else(by_port).or_else(by_map)
    }

    fn only_node(&self, fits: impl Fn(&Device) -> bool) -> Option<String> {
        let mut nodes = self.inventory.devices().iter().filter(|row| fits(row)).map(Device::node);
        nodes.next().filter(|first| nodes.all(|other| other == *first)).map(str::to_owned)
    }

    /// A way in to the node, unless it has left the inventory.
    pub fn row_of<'a>(&'a self, node: &'a str) -> Option<&'a Device> {
        self.inventory.get(node).filter(|row| row.node() == node).or_else(|| self.inventory.rows_of(node).next())
    }

    /// The node, and those that at most `hops` links or peerings lead to.
    pub fn around<'a>(&'a self, node: &'a str, hops: usize) -> BTreeSet<&'a str> {
        let (mut reached, mut edge) = (BTreeSet::from([node]), vec![node]);
        for _ in 0..hops.min(self.adjacent.len()) {
            let beyond = edge.iter().filter_map(|near| self.adjacent.get(*near)).flatten();
            edge = beyond.map(String::as_str).filter(|far| reached.insert(far)).collect();
        }
        reached
    }
}

/// From `host`, `host:port`, `[address]:port`, `address/length` or a URL.
pub(crate) fn host_and_port(value: &str) -> (String, Option<u16>) {
    let value = value.trim();
    let authority = value.split_once("://").map_or(value, |(_, rest)| rest);
    let authority = authority.split(['/', '?', '#']).next().unwrap_or_default();
    let authority = authority.rsplit('@').next().unwrap_or_default();
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, port.parse().ok()),
        _ => (authority, None),
    };
    let host = host.trim_matches(['[', ']']).trim_end_matches('.');
    (host.parse().map_or_else(|_| host.to_owned(), |address: IpAddr| address.to_canonical().to_string()), port)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn atlas() -> Atlas {
        let row = |(name, host, port): (&str, &str, u16)| Device {
            name: name.into(),
            host: host.into(),
            port,
            node: name.strip_suffix("-shell").map(str::to_owned),
            ..Device::default()
        };
        let rows = [
            ("r1", "192.0.2.1", 22),
            ("r1-shell", "192.0.2.1", 2022),
            ("r10", "2001:db8::a", 22),
            ("sw1.ams.example.net", "192.0.2.3", 22),
            ("sw1.lon.example.net", "sw1-oob.example.net", 22),
            ("edge.example.net", "192.0.2.4", 22),
            ("nat1", "192.0.2.9", 2201),
            ("nat2", "192.0.2.9", 2202),
            ("local", "127.0.0.1", 2203),
        ];
        let map = r#"{"format":1,"discovered_at":"2026-01-05T10:00:00Z","unknown_neighbors":[],"devices":[{"name":"r10",
            "addresses":[{"interface":"lo","vrf":"default","address":"198.51.100.1/32","evidence":"ev-2"}],
            "peerings":[{"protocol":"bgp","vrf":"default","neighbor":"x","device":"nat1","evidence":"ev-3"}]}],
            "links":[{"a":{"device":"r1"},"b":{"device":"r10"},"evidence":[]}]}"#;
        Atlas::new(Arc::new(Inventory::new(rows.map(row).into(), Vec::new())), serde_json::from_str(map).unwrap())
    }

    #[test]
    fn a_device_is_found_however_a_label_writes_it() {
        let atlas = atlas();
        for (node, values) in [
            ("r1", "r1 R1 r1:9116 r1-shell r1.example.net R1.Example.NET.:161 udp://r1:161 https://u@r1/x?y=r10"),
            ("r1", "192.0.2.1 192.0.2.1:9116 192.0.2.1/32 ::ffff:192.0.2.1"),
            ("r10", "r10:9100 2001:DB8:0::A [2001:db8::a] [2001:db8::a]:9116 198.51.100.1:9116"),
            ("sw1.lon.example.net", "sw1.lon sw1.lon.example.net:9116 sw1-oob.example.net:161 sw1-oob"),
            ("edge.example.net", "edge edge:9116"),
            ("nat2", "192.0.2.9:2202"),
            ("local", "127.0.0.1:2203 127.0.0.1:9116"),
        ] {
            for value in values.split(' ') {
                assert_eq!(atlas.place(&[value]), Some((node.to_owned(), value)));
            }
        }
        for value in ["", ":", "r", "r100", "r1x:9116", "sw1", "192.0.2.10", "192.0.2.9:9116", "*", "r*", "site:a"] {
            assert_eq!(atlas.place(&[value]), None, "{value}");
        }
        assert_eq!(atlas.place(&["127.0.0.1:9116", "r10"]), Some(("r10".into(), "r10")));
    }

    #[test]
    fn links_and_peerings_both_make_neighbours() {
        let atlas = atlas();
        assert_eq!(atlas.around("r1", 0), ["r1"].into());
        assert_eq!(atlas.around("r1", 1), ["r1", "r10"].into());
        assert_eq!(atlas.around("r1", usize::MAX), ["nat1", "r1", "r10"].into());
    }
}
