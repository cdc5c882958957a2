//! A site's files, read as the product reads them.
#![cfg(test)]

mod alerts;
mod config;
mod import;
mod inventory;

use linesman_site::{PlatformName, Site};

fn platforms() -> Vec<PlatformName> {
    let platform = |name: &str, aliases: &[&str]| PlatformName {
        name: name.into(),
        aliases: aliases.iter().map(|&alias| alias.into()).collect(),
    };
    vec![
        platform("cisco_ios", &["ios", "iosxe"]),
        platform("juniper_junos", &["junos"]),
        platform("arista_eos", &["eos", "ceos"]),
        platform("nokia_srl", &["nokia_srlinux"]),
        platform("linux", &[]),
    ]
}

/// Loads a site made of these files. An error comes back as printed, without its folder.
fn load(files: &[(&str, &[u8])]) -> Result<Site, String> {
    let dir = tempfile::tempdir().unwrap();
    Site::write_templates(dir.path()).unwrap();
    for (name, bytes) in files {
        std::fs::write(dir.path().join(name), bytes).unwrap();
    }
    Site::load(dir.path(), &platforms())
        .map_err(|error| error.to_string().replace(&format!("{}/", dir.path().display()), ""))
}
