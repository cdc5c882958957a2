//! Telling that two names mean one device, or one port.

use std::collections::HashMap;
use std::net::IpAddr;

use linesman_core::Inventory;

use super::MappedDevice;

/// Finds the inventory's node for what a neighbour calls itself. A name that fits two nodes fits none.
#[derive(Debug, Default)]
pub struct Names {
    nodes: Index,
    /// Host names and addresses.
    aliases: Index,
    /// Names without some of their domain.
    stems: Index,
}

#[derive(Debug, Default)]
struct Index(HashMap<String, Option<String>>);

impl Index {
    fn add(&mut self, name: &str, node: &str) {
        let known = self.0.entry(name.to_lowercase()).or_insert_with(|| Some(node.to_owned()));
        known.take_if(|known| known != node);
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_deref()
    }
}

impl Names {
    pub fn new(inventory: &Inventory, mapped: &[MappedDevice]) -> Self {
        let mut names = Self::default();
        for row in inventory.devices() {
            names.nodes.add(&row.name, row.node());
            names.nodes.add(row.node(), row.node());
            if !row.host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) && row.host != "localhost" {
                names.aliases.add(&row.host, row.node());
            }
            for stem in [&row.name, &row.host].into_iter().flat_map(|name| stems(name).skip(1)) {
                names.stems.add(stem, row.node());
            }
        }
        for device in mapped {
            let Some(node) = names.nodes.get(&device.name.to_lowercase()).map(str::to_owned) else { continue };
            device.hostname.iter().for_each(|hostname| names.aliases.add(hostname, &node));
        }
        names
    }

    pub fn node(&self, name: Option<&str>, address: Option<IpAddr>) -> Option<&str> {
        // NX-OS adds its serial number in brackets.
        let name = name.and_then(|name| name.split('(').next()).unwrap_or_default().trim().to_lowercase();
        let by_name = stems(&name).find_map(|stem| self.nodes.get(stem).or_else(|| self.aliases.get(stem)));
        by_name.or_else(|| self.aliases.get(&address?.to_string())).or_else(|| self.stems.get(&name))
    }
}

/// `a.b.c`, `a.b`, `a`. An address stays whole.
fn stems(name: &str) -> impl Iterator<Item = &str> {
    let is_address = name.parse::<IpAddr>().is_ok();
    std::iter::successors(Some(name), move |name| Some(name.rsplit_once('.').filter(|_| !is_address)?.0))
}

#[cfg(test)]
mod tests {
    use linesman_core::Device;

    use super::*;

    #[test]
    fn a_neighbour_is_matched_however_it_writes_its_name() {
        let rows = [("Core-1", "192.0.2.1"), ("sw1.ams", "192.0.2.2"), ("sw1.lon", "192.0.2.3"), ("x", "dist.example")];
        let rows = rows.map(|(name, host)| Device { name: name.into(), host: host.into(), ..Device::default() });
        let mapped = MappedDevice { name: "x".into(), hostname: Some("Basement".into()), ..MappedDevice::default() };
        let names = Names::new(&Inventory::new(rows.into(), Vec::new()), &[mapped]);
        for (name, node) in [
            ("CORE-1.example.net", Some("Core-1")),
            ("core-1(FDO1234)", Some("Core-1")),
            ("sw1.lon.example.net", Some("sw1.lon")),
            ("dist", Some("x")),
            ("basement.example.net", Some("x")),
            ("sw1", None),
            ("sw1.par", None),
            ("core-10", None),
        ] {
            assert_eq!(names.node(Some(name), None), node, "{name}");
        }
        assert_eq!(names.node(Some("sw1"), "192.0.2.2".parse().ok()), Some("sw1.ams"));
    }
}
