//! The inventory's nodes and sites, by the ways in which people write them.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;

use ipnet::IpNet;
use linesman_core::symptom::Place;
use linesman_core::{Inventory, dns_name};

pub struct Names<'a> {
    nodes: HashMap<String, &'a str>,
    sites: HashMap<String, &'a str>,
    skeletons: HashSet<String>,
}

impl<'a> Names<'a> {
    pub fn of(inventory: &'a Inventory) -> Self {
        let devices = inventory.devices();
        let by_node = devices.iter().map(|device| (device.node().to_lowercase(), device.node()));
        let by_row = devices.iter().map(|device| (device.name.to_lowercase(), device.node()));
        let sites = devices.iter().rev().filter_map(|device| device.site.as_deref());
        Self {
            nodes: by_node.chain(by_row).collect(),
            sites: sites.map(|site| (site_key(site), site)).filter(|(key, _)| !key.is_empty()).collect(),
            skeletons: devices.iter().map(|device| skeleton(device.node())).filter(|it| !it.is_empty()).collect(),
        }
    }

    /// By its name, a row's name, or either with a domain.
    pub fn node(&self, text: &str) -> Option<Place> {
        let text = text.to_lowercase();
        let host = text.split_once('.').filter(|(_, domain)| domain.starts_with(char::is_alphabetic));
        let node = self.nodes.get(&text).or_else(|| self.nodes.get(host?.0))?;
        Some(Place::Node((*node).to_owned()))
    }

    /// Whether it is a name in the DNS, and not the inventory's own name for a node. Two words with a full stop and no
    /// space between them are none.
    pub fn is_dns_name(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        let has_usual_end = "com net org io edu gov test example internal local lan corp home"
            .split(' ')
            .any(|end| dns_name::is_within(&text, end));
        dns_name::is_well_formed(&text)
            && (has_usual_end || text.matches('.').count() > 1)
            && !self.nodes.contains_key(&text)
    }

    pub fn site(&self, text: &str) -> Option<Place> {
        self.sites.get(&site_key(text)).map(|site| Place::Site((*site).to_owned()))
    }

    /// Whether it differs from a node's name only by digits and punctuation.
    pub fn resembles_a_node(&self, text: &str) -> bool {
        self.skeletons.contains(&skeleton(text))
    }
}

fn skeleton(name: &str) -> String {
    name.chars().filter(|c| c.is_alphabetic()).flat_map(char::to_lowercase).collect()
}

/// The same for `A`, `site-a` and `SiteA`, and for `New York` and `new-york`.
fn site_key(text: &str) -> String {
    let key: String = text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    key.strip_prefix("site").filter(|rest| !rest.is_empty()).unwrap_or(&key).to_owned()
}

/// An address with a mask, such as `10.1.0.5/24`, is that address.
pub fn addressed(text: &str) -> Option<Place> {
    let masked = |net: IpNet| match net.prefix_len() == net.max_prefix_len() || net != net.trunc() {
        true => Place::Address(net.addr()),
        false => Place::Prefix(net),
    };
    text.parse::<IpAddr>().map(Place::Address).or_else(|_| text.parse().map(masked)).ok()
}

/// Reads one argument of a flag or a sweep: a node, a row, a site, an address, a prefix or `name (address)`.
pub fn place_named(text: &str, inventory: &Inventory) -> Option<Place> {
    let (text, names) = (text.trim(), Names::of(inventory));
    match Place::from(text.to_owned()) {
        Place::Site(site) => names.site(&site),
        Place::NodeAt(name, address) => Some(Place::NodeAt(names.node(&name)?.node()?.to_owned(), address)),
        _ => addressed(text).or_else(|| names.node(text)).or_else(|| names.site(text)),
    }
}
