//! From any file or folder of an Ansible project to its inventories, and to the variables beside its playbooks.

use std::path::{Path, PathBuf};

use crate::import::yaml;
use crate::{SiteError, text};

const SETTINGS: &str = "ansible.cfg";
const OF_VARIABLES: [&str; 2] = ["group_vars", "host_vars"];
const USUAL_INVENTORIES: [&str; 3] = ["inventory", "inventories", "hosts"];
/// As from `inventories/production/hosts.yml`.
const LEVELS_ABOVE: usize = 3;

pub(super) struct Project {
    pub inventories: Vec<PathBuf>,
    /// Their variables override those beside the inventories.
    pub playbook_dirs: Vec<PathBuf>,
    /// For hosts whose variables give none.
    pub port: Option<String>,
}

pub(super) fn around(path: &Path) -> Result<Project, SiteError> {
    let whole = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let folders = whole.ancestors().skip(usize::from(!path.is_dir())).take(LEVELS_ABOVE);
    let with_settings = folders.clone().find(|dir| dir.join(SETTINGS).is_file());
    let Some(root) = with_settings.or_else(|| folders.clone().find(|dir| has_playbooks(dir))) else {
        return Ok(Project { inventories: vec![one_environment(path)?], playbook_dirs: Vec::new(), port: None });
    };
    let is_named =
        |part: &Path, names: &[&str]| part.file_name().is_some_and(|it| names.iter().any(|name| it == *name));
    let names_a_playbook = is_playbook(path);
    let stands_for_the_project = whole == root
        || is_named(&whole, &[SETTINGS, "playbooks"])
        || names_a_playbook
        || whole.ancestors().take_while(|dir| *dir != root).any(|dir| is_named(dir, &OF_VARIABLES));
    let inventories = if stands_for_the_project { inventories_of(root)? } else { vec![path.to_owned()] };
    let playbook_dirs = match names_a_playbook {
        true => Vec::from_iter(whole.parent().map(Path::to_owned)),
        false => vec![root.to_owned(), root.join("playbooks")],
    };
    Ok(Project {
        inventories: inventories.iter().map(|it| one_environment(it)).collect::<Result<_, _>>()?,
        playbook_dirs,
        port: setting(root, "remote_port")?,
    })
}

fn setting(root: &Path, key: &str) -> Result<Option<String>, SiteError> {
    let settings = root.join(SETTINGS);
    let settings = if settings.is_file() { text::read_site_file(&settings)? } else { String::new() };
    let mut of_defaults = settings
        .lines()
        .map(str::trim)
        .skip_while(|line| *line != "[defaults]")
        .skip(1)
        .take_while(|line| !line.starts_with('['));
    let named = of_defaults.find_map(|line| line.strip_prefix(key)?.trim_start().strip_prefix(['=', ':']));
    Ok(named.and_then(|value| value.split(" ;").next()).map(|value| value.trim().to_owned()))
}

fn inventories_of(root: &Path) -> Result<Vec<PathBuf>, SiteError> {
    let found: Vec<PathBuf> = match setting(root, "inventory")? {
        Some(list) => list.split(',').map(|name| root.join(name.trim())).collect(),
        None => entries(root)
            .filter(|it| it.file_stem().is_some_and(|stem| USUAL_INVENTORIES.iter().any(|name| stem == *name)))
            .filter(|it| super::is_source(it))
            .collect(),
    };
    match found.is_empty() {
        true => Err(SiteError::new(root, "this Ansible project does not say where its inventory is; name that file")),
        false => Ok(found),
    }
}

/// A folder of environments is no inventory: each has variables of its own, and may give a name to another device.
fn one_environment(inventory: &Path) -> Result<PathBuf, SiteError> {
    let environments: Vec<PathBuf> = entries(inventory).filter(|dir| has_variables(dir)).collect();
    match &environments[..] {
        _ if has_variables(inventory) => Ok(inventory.to_owned()),
        [] => Ok(inventory.to_owned()),
        [only] => Ok(only.clone()),
        [first, ..] => Err(SiteError::new(
            inventory,
            format!("it holds several inventories; name one, such as {}", first.display()),
        )),
    }
}

fn has_variables(dir: &Path) -> bool {
    OF_VARIABLES.iter().any(|name| dir.join(name).is_dir())
}

fn has_playbooks(dir: &Path) -> bool {
    entries(dir).chain(entries(&dir.join("playbooks"))).any(|file| is_playbook(&file))
}

fn is_playbook(file: &Path) -> bool {
    let is_play = |play: &serde_json::Value| ["hosts", "import_playbook"].iter().any(|key| play.get(key).is_some());
    file.extension().is_some_and(|it| it == "yml" || it == "yaml")
        && file.is_file()
        && yaml::read(file).is_ok_and(|plays| plays.as_array().is_some_and(|plays| plays.iter().any(is_play)))
}

fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut paths: Vec<PathBuf> =
        std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths.into_iter()
}
