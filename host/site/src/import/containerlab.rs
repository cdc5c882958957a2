//! What containerlab writes at deploy: its two inventories, or the JSON of `containerlab inspect`. Before that, a topology
//! has only the addresses that it fixes.

use std::path::{Path, PathBuf};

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

/// The file to read in a lab's folder, or in the folder of its topology.
pub(super) fn file_in(dir: &Path) -> Option<PathBuf> {
    let is_topology =
        |path: &PathBuf| [".clab.yml", ".clab.yaml"].iter().any(|end| path.to_string_lossy().ends_with(end));
    let topologies: Vec<PathBuf> =
        std::fs::read_dir(dir).ok()?.flatten().map(|it| it.path()).filter(is_topology).collect();
    let only = topologies.first().filter(|_| topologies.len() == 1).cloned();
    Some(dir.join(ANSIBLE_INVENTORY)).filter(|path| path.exists()).or(only)
}

pub(super) fn read(path: &Path) -> Result<Found, SiteError> {
    if path.is_dir() {
        return read(&file_in(path).unwrap_or_else(|| path.join(ANSIBLE_INVENTORY)));
    }
    let document = yaml::read(path)?;
    let mut found = if document["topology"].get("nodes").is_some() {
        let lab = yaml::scalar(&document["name"]).filter(|name| !name.contains('/')).unwrap_or_default();
        let generated = path.with_file_name(format!("clab-{lab}")).join(ANSIBLE_INVENTORY);
        if generated.is_file() && generated != path {
            return read(&generated);
        }
        let remedy =
            format!("addresses are assigned at deploy; deploy the lab, then import clab-{lab}/{ANSIBLE_INVENTORY}");
        let nodes = yaml::members(&document["topology"]["nodes"]);
        let rows: Vec<Row> = nodes.map(|(name, node)| planned((&lab, name), node, &document, &remedy)).collect();
        if rows.iter().all(|row| row.host.is_none()) {
            return Err(SiteError::new(path, remedy));
        }
        Found { rows, notes: Vec::new() }
    } else if containers(&document).next().is_some() {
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

/// It gets the name that it will have once deployed, so that a later import finds it listed.
fn planned((lab, name): (&str, &str), node: &Value, document: &Value, remedy: &str) -> Row {
    let topology = &document["topology"];
    let group = yaml::scalar(&node["group"]).map_or(&Value::Null, |group| &topology["groups"][group]);
    let kind = Vec::from_iter([node, group, &topology["defaults"]].iter().find_map(|it| yaml::scalar(&it["kind"])));
    let host = ["mgmt-ipv4", "mgmt_ipv4", "mgmt-ipv6", "mgmt_ipv6"].iter().find_map(|key| yaml::scalar(&node[key]));
    let name = match document["prefix"].as_str().unwrap_or("clab") {
        "" => name.to_owned(),
        "__lab-name" => format!("{lab}-{name}"),
        prefix => format!("{prefix}-{lab}-{name}"),
    };
    Row {
        name,
        problem: host.is_none().then(|| remedy.to_owned()),
        host,
        platforms: kind.clone(),
        tags: kind,
        ..Row::default()
    }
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
