//! Devices, the links between them, and choosing among them.

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::Way;
use crate::text::{did_you_mean, shorten};

/// One way in to one box: a row of the inventory, in canonical form.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Device {
    pub name: String,
    pub host: String,
    pub port: u16,
    pub platform: String,
    /// Joins rows that are one box, such as a router's CLI and its shell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// The virtual firewall or switch within the box that this row reads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// The software release, which selects a profile's variants.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// The name of a credential, never the secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credential: Option<String>,
    /// The name of the jump host that reaches it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jump: Option<String>,
    /// The row that implies this one, and whose login carries its commands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub through: Option<String>,
    /// The ways to it, in the order in which they are tried. None: SSH to `host` and `port`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ways: Vec<Way>,
}

/// How the `host` of a device begins that is a file of saved replies.
pub const CAPTURE_SCHEME: &str = "capture:";

impl Device {
    /// The name of the capture that stands in for it. Such a device is never dialled.
    pub fn capture(&self) -> Option<&str> {
        self.host.strip_prefix(CAPTURE_SCHEME)
    }

    /// Never empty.
    pub fn ways_in(&self) -> Vec<Way> {
        if self.ways.is_empty() { vec![self.own_ssh()] } else { self.ways.clone() }
    }

    /// SSH to the row's own host and port, whether or not that is among its ways.
    pub fn own_ssh(&self) -> Way {
        Way::Ssh { host: self.host.clone(), port: self.port }
    }

    /// The box that this row belongs to, which is what a cause names.
    pub fn node(&self) -> &str {
        self.node.as_deref().unwrap_or(&self.name)
    }

    /// Whether a selector picks this device: a name, a node, a glob, or `site:`, `role:`, `tag:` or `platform:`
    /// and a name or glob. Parts joined by `+` must all hold. Letter case is ignored.
    pub fn matches(&self, selector: &str) -> bool {
        selector.split('+').all(|part| self.matches_part(part.trim()))
    }

    fn matches_part(&self, part: &str) -> bool {
        let like = |pattern: &str, value: &str| match pattern.is_ascii() && !pattern.contains(['*', '?']) {
            true => pattern.eq_ignore_ascii_case(value),
            false => WildMatch::new_case_insensitive(pattern).matches(value),
        };
        match part.split_once([':', '=']) {
            Some(("site", pattern)) => self.site.iter().any(|site| like(pattern, site)),
            Some(("role", pattern)) => self.role.iter().any(|role| like(pattern, role)),
            Some(("tag", pattern)) => self.tags.iter().any(|tag| like(pattern, tag)),
            Some(("platform", pattern)) => like(pattern, &self.platform),
            _ => like(part, &self.name) || like(part, self.node()) || self.through.iter().any(|row| like(part, row)),
        }
    }
}

/// One row for each login, so that a command is not sent twice to a box whose implied row was picked with it.
pub fn logins<'a>(rows: &[&'a Device]) -> Vec<&'a Device> {
    let names: HashSet<&String> = rows.iter().map(|row| &row.name).collect();
    rows.iter().copied().filter(|row| row.through.as_ref().is_none_or(|outer| !names.contains(outer))).collect()
}

/// A cable that the operator says exists.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    pub a: LinkEnd,
    pub b: LinkEnd,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LinkEnd {
    pub device: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interface: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("no device in the inventory matches {selector:?}{hint}")]
pub struct UnknownDevice {
    selector: String,
    hint: String,
}

/// Every device that Linesman may connect to. Names are unique, whatever their letter case.
#[derive(Debug, Clone, Default)]
pub struct Inventory {
    devices: Vec<Device>,
    links: Vec<Link>,
    by_name: HashMap<String, usize>,
    by_node: HashMap<String, Vec<usize>>,
    is_part: bool,
}

impl Inventory {
    pub fn new(devices: Vec<Device>, links: Vec<Link>) -> Self {
        let by_name = devices.iter().enumerate().map(|(index, device)| (device.name.to_lowercase(), index)).collect();
        let mut by_node = HashMap::<_, Vec<usize>>::new();
        devices
            .iter()
            .enumerate()
            .for_each(|(index, it)| by_node.entry(it.node().to_ascii_lowercase()).or_default().push(index));
        Self { devices, links, by_name, by_node, is_part: false }
    }

    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    pub fn links(&self) -> &[Link] {
        &self.links
    }

    pub fn get(&self, name: &str) -> Option<&Device> {
        self.by_name.get(&name.trim().to_lowercase()).map(|&index| &self.devices[index])
    }

    /// Like [`Self::get`], with an error that suggests the nearest name.
    pub fn require(&self, name: &str) -> Result<&Device, UnknownDevice> {
        self.get(name).ok_or_else(|| self.unknown(name))
    }

    /// A row by its own name, or else the first row of the node with that name.
    pub fn row_or_node(&self, name: &str) -> Result<&Device, UnknownDevice> {
        let of_node = || self.by_node.get(&name.to_ascii_lowercase()).map(|rows| &self.devices[rows[0]]);
        self.get(name).or_else(of_node).ok_or_else(|| self.unknown(name))
    }

    /// The rows that are ways in to one box.
    pub fn rows_of<'a>(&'a self, node: &'a str) -> impl Iterator<Item = &'a Device> {
        self.by_node.get(&node.to_ascii_lowercase()).into_iter().flatten().map(|&index| &self.devices[index])
    }

    /// The row that is reached through this one.
    pub fn implied_by<'a>(&'a self, row: &'a Device) -> Option<&'a Device> {
        self.rows_of(row.node()).find(|other| other.through.as_ref() == Some(&row.name))
    }

    /// The row that is logged in to for this one.
    pub fn login_of<'a>(&'a self, row: &'a Device) -> &'a Device {
        row.through.as_ref().and_then(|name| self.get(name)).unwrap_or(row)
    }

    /// The devices that any selector picks, each once, in the order asked. An exact name picks no other row of its
    /// node, except that a row always brings the one that it implies.
    pub fn select(&self, selectors: &[impl AsRef<str>]) -> Result<Vec<&Device>, UnknownDevice> {
        let (mut chosen, mut seen) = (Vec::new(), HashSet::new());
        for selector in selectors.iter().map(AsRef::as_ref) {
            let picked: Vec<&Device> = match self.get(selector) {
                Some(device) => vec![device],
                None => self.devices.iter().filter(|device| device.matches(selector)).collect(),
            };
            if picked.is_empty() {
                return Err(self.unknown(selector));
            }
            let rows = picked.into_iter().flat_map(|row| std::iter::once(row).chain(self.implied_by(row)));
            chosen.extend(rows.filter(|device| seen.insert(&device.name)));
        }
        Ok(chosen)
    }

    /// Like [`Self::select`], where no selector at all picks every device.
    pub fn select_or_all(&self, selectors: &[impl AsRef<str>]) -> Result<Vec<&Device>, UnknownDevice> {
        if selectors.is_empty() { Ok(self.devices.iter().collect()) } else { self.select(selectors) }
    }

    /// Only the devices that `keep` picks, and the links among them.
    pub fn only(&self, keep: impl Fn(&Device) -> bool) -> Self {
        let devices: Vec<Device> = self.devices.iter().filter(|device| keep(device)).cloned().collect();
        let names: HashSet<&str> = devices.iter().flat_map(|device| [&*device.name, device.node()]).collect();
        let is_within = |link: &&Link| names.contains(&*link.a.device) && names.contains(&*link.b.device);
        let links = self.links.iter().filter(is_within).cloned().collect();
        Self { is_part: self.is_part || devices.len() < self.devices.len(), ..Self::new(devices, links) }
    }

    /// Whether the site has devices beyond these.
    pub fn is_part(&self) -> bool {
        self.is_part
    }

    fn unknown(&self, selector: &str) -> UnknownDevice {
        let hint = did_you_mean(selector, self.devices.iter().map(|device| device.name.as_str()));
        UnknownDevice { selector: shorten(selector, 80).into_owned(), hint }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inventory() -> Inventory {
        let device = |name: &str, node: &str, site: &str, role: &str| Device {
            name: name.into(),
            node: Some(node.into()),
            site: Some(site.into()),
            role: Some(role.into()),
            tags: vec![format!("{site}-rack")],
            ..Device::default()
        };
        let devices = vec![
            device("r1", "r1", "A", "edge"),
            device("r1-shell", "r1", "A", "shell"),
            device("core-1", "core-1", "B", "edge"),
        ];
        Inventory::new(devices, Vec::new())
    }

    fn names(selectors: &[&str]) -> Vec<String> {
        inventory().select(selectors).unwrap().iter().map(|device| device.name.clone()).collect()
    }

    #[test]
    fn selects_by_name_glob_site_role_and_tag() {
        assert_eq!(names(&["R1"]), ["r1"]);
        assert_eq!(names(&["core-1", "*"]), ["core-1", "r1", "r1-shell"]);
        assert_eq!(names(&["site:a"]), ["r1", "r1-shell"]);
        assert_eq!(names(&["site:a+role:edge"]), ["r1"]);
        assert_eq!(names(&["tag=b-*"]), ["core-1"]);
    }

    #[test]
    fn an_unknown_name_suggests_the_nearest() {
        let error = inventory().select(&["core1"]).unwrap_err().to_string();
        assert_eq!(error, r#"no device in the inventory matches "core1"; did you mean "core-1"?"#);
    }
}
