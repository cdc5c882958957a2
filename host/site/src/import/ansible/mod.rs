//! Ansible inventories: INI, YAML or `ansible-inventory --list`, with `group_vars` and `host_vars`.

mod ini;
mod pattern;
mod project;
mod tree;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::{Map, Value};

use super::{Found, Row, yaml};
use crate::{SiteError, text};

type Variables = Map<String, Value>;

#[derive(Default)]
struct Inventory {
    groups: BTreeMap<String, Group>,
    /// In the order in which they first appear.
    hosts: Vec<Host>,
    host_index: HashMap<String, usize>,
    /// How many hosts ranges have stood for.
    expanded: usize,
    /// Entries that could not be read.
    broken: Vec<Row>,
    notes: Vec<String>,
}

#[derive(Default)]
struct Group {
    variables: Variables,
    parents: BTreeSet<String>,
}

struct Host {
    name: String,
    /// Of each mention in turn. The hosts of a range share them.
    variables: Vec<Rc<Variables>>,
    groups: BTreeSet<String>,
}

pub(super) fn read(path: &Path) -> Result<Found, SiteError> {
    let (project, mut inventory, mut dirs) = (project::around(path)?, Inventory::default(), Vec::new());
    for source in &project.inventories {
        if source.is_dir() {
            for file in files_in(source)?.iter().filter(|file| is_source(file)) {
                if let Some(why) = inventory.add_file(file)? {
                    inventory.notes.push(format!("{} was not read: {why}", file.display()));
                }
            }
            dirs.push(source.as_path());
        } else if let Some(why) = inventory.add_file(source)? {
            return Err(SiteError::new(source, why));
        } else {
            dirs.push(source.parent().unwrap_or(Path::new(".")));
        }
    }
    dirs.extend(project.playbook_dirs.iter().map(PathBuf::as_path));
    let mut found = inventory.rows(&dirs)?;
    found.rows.iter_mut().filter(|row| row.port.is_none()).for_each(|row| row.port.clone_from(&project.port));
    Ok(found)
}

impl Inventory {
    /// Returns why the file is one that is never read, if it is.
    fn add_file(&mut self, file: &Path) -> Result<Option<&'static str>, SiteError> {
        const DYNAMIC: &str = "it is a script or a plugin's settings, which is never run; \
                               import the output of `ansible-inventory --list` instead";
        let text = text::read_site_file(file)?;
        if text.starts_with("$ANSIBLE_VAULT") {
            return Ok(Some("it is encrypted; import a decrypted copy"));
        } else if text.starts_with("#!") {
            return Ok(Some(DYNAMIC));
        } else if yaml::is_yaml(file, &text) {
            let document = yaml::parse(file, &text)?;
            if document["plugin"].is_string() {
                return Ok(Some(DYNAMIC));
            } else if !document.is_object() && !document.is_null() {
                return Ok(Some("it is not an inventory: its top level must name groups"));
            }
            tree::add(self, &document);
        } else {
            ini::add(self, file, &text)?;
        }
        Ok(None)
    }

    fn group(&mut self, name: &str) -> &mut Group {
        self.groups.entry(name.to_owned()).or_default()
    }

    /// `pattern` may hold ranges and a port.
    fn add_hosts(&mut self, pattern: &str, group: &str, variables: &Variables) -> Result<(), String> {
        let (names, port) = pattern::expand(pattern, &mut self.expanded)?;
        let variables = Rc::new(variables.clone());
        for name in names {
            let index = *self.host_index.entry(name.clone()).or_insert(self.hosts.len());
            if index == self.hosts.len() {
                // Ansible ignores a port on any later mention of the host.
                let of_port = |port: u16| Rc::new(Variables::from_iter([("ansible_port".to_owned(), port.into())]));
                let variables = port.map(of_port).into_iter().collect();
                self.hosts.push(Host { name, variables, groups: BTreeSet::new() });
            }
            let host = &mut self.hosts[index];
            host.variables.push(variables.clone());
            host.groups.insert(group.to_owned());
        }
        self.group(group);
        Ok(())
    }

    /// `dirs` may hold folders of variables. A later one overrides an earlier.
    fn rows(mut self, dirs: &[&Path]) -> Result<Found, SiteError> {
        self.group("all");
        let order = self.merge_order();
        let mut in_each = |folder: &str, name: &str| -> Result<Vec<Variables>, SiteError> {
            dirs.iter().map(|dir| variables_in(&dir.join(folder), name, &mut self.notes)).collect()
        };
        let mut from_files = HashMap::new();
        for name in self.groups.keys() {
            from_files.insert(name.as_str(), in_each("group_vars", name)?);
        }
        let mut rows = Vec::new();
        for host in &self.hosts {
            let ancestors = with_ancestors(&self.groups, host);
            let groups: Vec<&String> = order.iter().filter(|name| ancestors.contains(name.as_str())).collect();
            let own_files = in_each("host_vars", &host.name)?;
            // Ansible's precedence, weakest first.
            let in_groups = groups.iter().map(|&name| &self.groups[name].variables);
            let own = host.variables.iter().map(Rc::as_ref).chain(&own_files);
            let others: Vec<_> =
                groups.iter().filter(|name| **name != "all").map(|name| &from_files[name.as_str()]).collect();
            let by_dir = (0..dirs.len()).flat_map(|dir| others.iter().map(move |files| &files[dir]));
            let layers = in_groups.chain(&from_files["all"]).chain(by_dir).chain(own);
            let tags = groups.iter().filter(|name| !["all", "ungrouped"].contains(&name.as_str()));
            rows.push(row(&host.name, &layers.collect::<Vec<_>>(), tags.map(|&name| name.clone()).collect()));
        }
        rows.append(&mut self.broken);
        self.notes.sort();
        self.notes.dedup();
        Ok(Found { rows, notes: self.notes })
    }

    /// Parents come before children; groups of one depth by `ansible_group_priority`, then by name.
    fn merge_order(&self) -> Vec<String> {
        let mut depths: HashMap<&str, usize> =
            self.groups.keys().map(|name| (name.as_str(), usize::from(name != "all"))).collect();
        // Bounded, since groups that contain each other would deepen for ever.
        for _ in 0..self.groups.len().min(64) {
            for (name, group) in self.groups.iter().filter(|(name, _)| *name != "all") {
                let deepest = group.parents.iter().filter_map(|parent| depths.get(parent.as_str())).max();
                depths.insert(name, deepest.map_or(1, |depth| depth + 1));
            }
        }
        let priority =
            |group: &Group| yaml::scalar(group.variables.get("ansible_group_priority")?)?.parse::<i64>().ok();
        let mut order: Vec<String> = self.groups.keys().cloned().collect();
        order.sort_by_key(|name| (depths[name.as_str()], priority(&self.groups[name]).unwrap_or(1)));
        order
    }
}

fn with_ancestors<'a>(groups: &'a BTreeMap<String, Group>, host: &'a Host) -> BTreeSet<&'a str> {
    let (mut found, mut pending) = (BTreeSet::from(["all"]), Vec::from_iter(&host.groups));
    while let Some(name) = pending.pop() {
        if found.insert(name) {
            pending.extend(groups.get(name).into_iter().flat_map(|group| &group.parents));
        }
    }
    found
}

fn row(name: &str, layers: &[&Variables], tags: Vec<String>) -> Row {
    let variable = |name: &str| layers.iter().rev().find_map(|layer| layer.get(name));
    let first = |names: &[&str]| names.iter().find_map(|name| yaml::scalar(variable(name)?));
    let connection = first(&["ansible_connection"]).unwrap_or_default();
    let port_is_for_ssh = !["httpapi", "netconf", "grpc"].iter().any(|other| connection.ends_with(other));
    let ssh_options = ["ansible_ssh_common_args", "ansible_ssh_extra_args", "ansible_paramiko_proxy_command"];
    let is_proxy = |options: String| ["proxy", "-j ", "-w "].iter().any(|word| options.to_lowercase().contains(word));
    let row = Row {
        name: name.to_owned(),
        host: first(&["ansible_host", "ansible_ssh_host"]),
        port: first(&["ansible_port", "ansible_ssh_port"]).filter(|_| port_is_for_ssh),
        platforms: first(&["ansible_network_os", "platform", "device_type", "os"]).into_iter().collect(),
        tags,
        by_telnet: connection.ends_with("telnet"),
        through_proxy: ssh_options.iter().filter_map(|name| first(&[name])).any(is_proxy),
        ..Row::default()
    };
    row.with_labels(variable)
}

/// The variables of one host or group: a file of its name, or every file in a folder of its name.
fn variables_in(dir: &Path, name: &str, notes: &mut Vec<String>) -> Result<Variables, SiteError> {
    let mut variables = Variables::new();
    if name.contains('/') || name.starts_with('.') {
        return Ok(variables);
    }
    let found =
        ["", ".yml", ".yaml", ".json"].iter().map(|end| dir.join(format!("{name}{end}"))).find(|path| path.exists());
    let files = match found {
        Some(path) if path.is_dir() => files_in(&path)?,
        file => Vec::from_iter(file),
    };
    for file in files.iter().filter(|file| is_source(file)) {
        let text = text::read_site_file(file)?;
        if text.starts_with("$ANSIBLE_VAULT") {
            notes.push(format!(
                "{} is encrypted and was not read; check that it sets no address or port",
                file.display()
            ));
        } else if let Value::Object(more) = yaml::parse(file, &text)? {
            variables.extend(more);
        }
    }
    Ok(variables)
}

/// Every file under a folder in name order, but for hidden ones and the folders of variables.
fn files_in(dir: &Path) -> Result<Vec<PathBuf>, SiteError> {
    let listed = std::fs::read_dir(dir).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = listed.map_err(|error| SiteError::new(dir, format!("cannot be read: {error}")))?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    let mut files = Vec::new();
    for entry in entries {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') || ["group_vars", "host_vars", "vars_plugins"].contains(&name.as_str()) {
            continue;
        }
        // A link to a folder is not followed, as it could lead back here.
        match entry.file_type() {
            Ok(kind) if kind.is_dir() => files.extend(files_in(&entry.path())?),
            _ => files.extend(Some(entry.path()).filter(|path| path.is_file())),
        }
    }
    Ok(files)
}

fn is_source(file: &Path) -> bool {
    let name = file.to_string_lossy();
    !["~", ".orig", ".bak", ".swp", ".retry", ".cfg", ".md", ".txt", ".rst", ".pyc"]
        .iter()
        .any(|end| name.ends_with(end))
}
