//! What containerlab writes at deploy, which is when addresses are assigned: its two inventories, or the JSON of
//! `containerlab inspect`.

use std::path::Path;

use serde_json::Value;

use super::{Found, Row, ansible, nornir, yaml};
use crate::SiteError;

pub(super) const ANSIBLE_INVENTORY: &str = "ansible-inventory.yml";
const NORNIR_INVENTORY: &str = "nornir-simple-inventory.yml";

/// The kind of any ordinary container, whatever routing software it runs.
const ANY_CONTAINER: &str = "linux";

pub(super) fn recognises(path: &Path, document: &Value) -> bool {
    let generated = path.file_name().is_some_and(|name| name == ANSIBLE_INVENTORY || name == NORNIR_INVENTORY);
    let mut hosts = yaml::members(&document["all"]["children"]).flat_map(|(_, kind)| yaml::members(&kind["hosts"]));
    let prefixed = hosts.any(|(name, _)| name.starts_with("clab-"));
    generated || prefixed || document["topology"].get("nodes").is_some() || containers(document).next().is_some()
}

pub(super) fn read(path: &Path) -> Result<Found, SiteError> {
    if path.is_dir() {
        return read(&path.join(ANSIBLE_INVENTORY));
    }
    let document = yaml::read(path)?;
    if document["topology"].get("nodes").is_some() {
        let lab = yaml::scalar(&document["name"]).filter(|name| !name.contains('/')).unwrap_or_default();
        let generated = path.with_file_name(format!("clab-{lab}")).join(ANSIBLE_INVENTORY);
        if !generated.is_file() || generated == path {
            let remedy =
                format!("addresses are assigned at deploy; deploy the lab, then import clab-{lab}/{ANSIBLE_INVENTORY}");
            return Err(SiteError::new(path, remedy));
        }
        return read(&generated);
    }
    let mut found = if containers(&document).next().is_some() {
        Found { rows: containers(&document).map(inspected).collect(), notes: Vec::new() }
    } else if nornir::recognises(&document) {
        nornir::read(path)?
    } else {
        let mut found = ansible::read(path)?;
        // A node's groups are its kind, and any that the topology adds.
        found.rows.iter_mut().for_each(|row| row.platforms.extend(row.tags.clone()));
        found
    };
    for row in found.rows.iter_mut().filter(|row| row.platforms.iter().any(|word| word == ANY_CONTAINER)) {
        row.platforms.retain(|word| word != ANY_CONTAINER);
        row.vague_platform = Some(ANY_CONTAINER.into());
    }
    found.notes.push("a lab's host keys change at each deploy, and must then be trusted again".into());
    Ok(found)
}

/// Newer releases list them by lab, older ones under `containers`.
fn containers(document: &Value) -> impl Iterator<Item = &Value> {
    yaml::members(document).filter_map(|(_, lab)| lab.as_array()).flatten().filter(|node| node.get("kind").is_some())
}

fn inspected(node: &Value) -> Row {
    let address = |key: &str| yaml::scalar(&node[key]).filter(|address| address != "N/A");
    let host = address("ipv4_address").or_else(|| address("ipv6_address"));
    Row {
        name: yaml::scalar(&node["name"]).unwrap_or_default(),
        problem: host.is_none().then(|| "it has no management address; is it running?".to_owned()),
        host,
        platforms: yaml::scalars(&node["kind"]),
        site: yaml::scalar(&node["lab_name"]),
        tags: yaml::scalars(&node["kind"]),
        ..Row::default()
    }
}
