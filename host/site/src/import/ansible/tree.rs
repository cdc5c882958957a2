//! Ansible's YAML form, and the JSON that `ansible-inventory --list` prints.

use serde_json::Value;

use super::{Inventory, Row, Variables};
use crate::import::yaml;

pub(super) fn add(inventory: &mut Inventory, document: &Value) {
    for (name, group) in yaml::members(document).filter(|(name, _)| *name != "_meta") {
        add_group(inventory, name, group);
    }
    for (name, variables) in yaml::members(&document["_meta"]["hostvars"]) {
        add_hosts(inventory, name, "all", variables);
    }
}

fn add_group(inventory: &mut Inventory, name: &str, group: &Value) {
    inventory.group(name).variables.extend(variables(&group["vars"]));
    for (pattern, variables) in entries(if group.is_array() { group } else { &group["hosts"] }) {
        add_hosts(inventory, &pattern, name, variables);
    }
    for (child, body) in entries(&group["children"]) {
        inventory.group(&child).parents.insert(name.to_owned());
        add_group(inventory, &child, body);
    }
    if yaml::members(group).any(|(key, _)| !["hosts", "children", "vars"].contains(&key.as_str())) {
        inventory
            .notes
            .push(format!("the group {name:?} has keys besides hosts, children and vars, which were not read"));
    }
}

fn add_hosts(inventory: &mut Inventory, pattern: &str, group: &str, body: &Value) {
    if let Err(problem) = inventory.add_hosts(pattern, group, &variables(body)) {
        inventory.broken.push(Row { name: pattern.to_owned(), problem: Some(problem), ..Row::default() });
    }
}

/// Names with their bodies, from a map, a list of names, or one name.
fn entries(value: &Value) -> Vec<(String, &Value)> {
    let bare = yaml::scalars(value).into_iter().map(|name| (name, &Value::Null));
    yaml::members(value).map(|(name, body)| (name.clone(), body)).chain(bare).collect()
}

/// `ansible-inventory --list` wraps an encrypted or unsafe value in an object, which must not pass for no value.
fn variables(value: &Value) -> Variables {
    let bare = |value: &Value| value.get("__ansible_vault").or(value.get("__ansible_unsafe")).unwrap_or(value).clone();
    yaml::members(value).map(|(name, value)| (name.clone(), bare(value))).collect()
}
