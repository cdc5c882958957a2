//! Nornir's simple inventory: hosts.yaml, with groups.yaml and defaults.yaml beside it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Found, Row, yaml};
use crate::SiteError;

/// Plugins whose host and port are those of the SSH command line. NAPALM's may be those of an HTTP API.
const SSH_PLUGINS: [&str; 3] = ["netmiko", "scrapli", "paramiko"];

pub(super) fn hosts_file(dir: &Path) -> Option<PathBuf> {
    let configured = config_of(dir).and_then(|config| configured(&config, "host_file"));
    configured.or_else(|| named(dir, "hosts")).or_else(|| named(&dir.join("inventory"), "hosts"))
}

/// The hosts file of the project that a file of settings, groups or defaults belongs to.
pub(super) fn hosts_file_beside(file: &Path) -> Option<PathBuf> {
    let is_a_part = file.file_stem().is_some_and(|stem| stem == "groups" || stem == "defaults");
    config_of(file)
        .and_then(|config| configured(&config, "host_file"))
        .or_else(|| hosts_file(file.parent()?).filter(|_| is_a_part))
}

/// The settings that are this file, lie in this folder, or name this file or one in this folder.
fn config_of(path: &Path) -> Option<PathBuf> {
    let whole = path.canonicalize().ok()?;
    let is_its = |config: &PathBuf| {
        let files = ["host_file", "group_file", "defaults_file"].into_iter();
        let mut files = files.filter_map(|option| configured(config, option)?.canonicalize().ok()).peekable();
        files.peek().is_some()
            && files.chain([config.clone()]).any(|file| file == whole || file.parent() == Some(&whole))
    };
    let above = whole.ancestors().take(3).filter_map(|dir| named(dir, "config"));
    Some(whole.clone()).filter(|it| it.is_file()).into_iter().chain(above).find(is_its)
}

fn configured(config: &Path, option: &str) -> Option<PathBuf> {
    let name = yaml::scalar(&yaml::read(config).ok()?["inventory"]["options"][option])?;
    Some(config.parent()?.join(name))
}

fn named(dir: &Path, stem: &str) -> Option<PathBuf> {
    ["yaml", "yml"].iter().map(|extension| dir.join(stem).with_extension(extension)).find(|path| path.is_file())
}

pub(super) fn recognises(document: &Value) -> bool {
    let keys = ["hostname", "platform", "groups", "data", "connection_options"];
    yaml::members(document).any(|(_, host)| keys.iter().any(|key| host.get(key).is_some()))
}

pub(super) fn read(path: &Path) -> Result<Found, SiteError> {
    let file = if path.is_dir() { hosts_file(path) } else { hosts_file_beside(path).or(Some(path.to_owned())) };
    let file = file.ok_or_else(|| SiteError::new(path, "there is no hosts.yaml here; name the hosts file"))?;
    let config = config_of(path);
    let beside = |stem, option| {
        let found = config.as_ref().and_then(|config| configured(config, option)).filter(|file| file.is_file());
        found.or_else(|| named(file.parent().unwrap_or(path), stem)).map_or(Ok(Value::Null), |file| yaml::read(&file))
    };
    let (hosts, groups, defaults) =
        (yaml::read(&file)?, beside("groups", "group_file")?, beside("defaults", "defaults_file")?);
    let rows = yaml::members(&hosts).map(|(name, host)| row(name, host, &groups, &defaults)).collect();
    Ok(Found { rows, notes: Vec::new() })
}

fn row(name: &str, host: &Value, groups: &Value, defaults: &Value) -> Row {
    let names = ancestors(host, groups);
    let layers: Vec<&Value> =
        [host].into_iter().chain(names.iter().map(|name| &groups[name])).chain([defaults]).collect();
    let inherited =
        |pointer: &str| layers.iter().find_map(|layer| layer.pointer(pointer).filter(|value| !value.is_null()));
    let values = |field: &str| -> Vec<String> {
        let pointers = SSH_PLUGINS.iter().map(|plugin| format!("/connection_options/{plugin}/{field}"));
        pointers.chain([format!("/{field}")]).filter_map(|pointer| yaml::scalar(inherited(&pointer)?)).collect()
    };
    let napalm_platform = inherited("/connection_options/napalm/platform").and_then(yaml::scalar);
    // A group that is missing could have set the address or the port. With no groups file, groups are only labels.
    let missing = names.iter().find(|name| !groups.is_null() && groups.get(name).is_none());
    let ways = ["netmiko/extras/device_type", "scrapli/extras/transport", "napalm/extras/optional_args/transport"];
    let ways = ways.iter().filter_map(|way| yaml::scalar(inherited(&format!("/connection_options/{way}"))?));
    let by_telnet = ways.chain(values("platform")).any(|way| way.ends_with("telnet"));
    let platforms = values("platform").into_iter().chain(napalm_platform);
    let row = Row {
        name: name.to_owned(),
        host: values("hostname").into_iter().next(),
        port: values("port").into_iter().next(),
        platforms: platforms.map(|word| word.trim_end_matches("_telnet").to_owned()).collect(),
        by_telnet,
        problem: missing.map(|name| format!("its group {name:?} is not in groups.yaml")),
        tags: names.clone(),
        ..Row::default()
    };
    row.with_labels(|name| inherited(&format!("/data/{name}")))
}

/// The host's groups in the order listed, each followed by its own ancestors.
fn ancestors(host: &Value, groups: &Value) -> Vec<String> {
    let listed = |member: &Value| yaml::scalars(&member["groups"]).into_iter().rev();
    let (mut found, mut pending) = (Vec::new(), Vec::from_iter(listed(host)));
    while let Some(name) = pending.pop() {
        if !found.contains(&name) {
            pending.extend(listed(&groups[&name]));
            found.push(name);
        }
    }
    found
}
