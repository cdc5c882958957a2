//! Writes the site through which Linesman reaches a live or recorded lab.

use std::fs;
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use linesman_core::{Device, Link};
use linesman_sim::replay::NOT_RECORDED;
use linesman_store::Store;
use tempfile::TempDir;
use tokio::net::TcpSocket;
use toml::{Table, toml};

use crate::LabError;

const HEADING: &str = "# The site of a Linesman lab. Each start writes the inventory and the credentials afresh,\n\
                       # and keeps the settings that you add here, such as [model].\n\n";
const INVENTORY: &str = "inventory.csv";
const LINKS: &str = "links.csv";
const DENIAL_REASON: &str = "not permitted on this network";

pub struct SitePlan {
    /// Each row, with its host key as OpenSSH writes one.
    pub devices: Vec<(Device, String)>,
    pub links: Vec<Link>,
    pub username: String,
    pub login: Login,
    /// How the commands begin that the site's policy denies.
    pub deny: Vec<String>,
}

/// A throwaway secret.
pub enum Login {
    Key(String),
    /// The password of the devices that play a recording.
    Recording(String),
}

impl SitePlan {
    /// Fails unless the folder is new or empty, a site with no devices, or the site of an earlier lab.
    pub fn check_folder(folder: &Path) -> Result<(), LabError> {
        let is_empty = fs::read_dir(folder).map_or(!folder.exists(), |mut entries| entries.next().is_none());
        let has_no_devices = || {
            let inventory = linesman_site::text::read(&folder.join(INVENTORY));
            let is_row = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
            let names_another =
                read_settings(folder)?.get("inventory").is_some_and(|file| file.as_str() != Some(INVENTORY));
            Ok::<_, LabError>(!names_another && inventory.is_ok_and(|text| text.lines().filter(is_row).count() <= 1))
        };
        if is_empty || (folder.join("site.toml").exists() && (is_lab_site(folder) || has_no_devices()?)) {
            return Ok(());
        }
        Err(LabError::Usage(format!(
            "{} is in use for something else, and a lab needs a site of its own; name a new folder with --site",
            folder.display()
        )))
    }

    pub fn write(&self, folder: &Path) -> Result<(), LabError> {
        Self::check_folder(folder)?;
        let settings = read_settings(folder)?;
        fs::create_dir_all(folder).map_err(LabError::writing(folder))?;
        if !folder.join("keys").exists() {
            Store::create(folder).map_err(LabError::failed)?;
        }
        let (Login::Key(secret) | Login::Recording(secret)) = &self.login;
        let files = [
            ("keys/lab-login", secret.clone()),
            ("state/known_hosts", self.known_hosts()),
            (INVENTORY, self.inventory()?),
            (LINKS, self.links()?),
            ("site.toml", format!("{HEADING}{}", self.settings(settings))),
        ];
        files.iter().try_for_each(|(name, text)| {
            let path = folder.join(name);
            if *name == LINKS && self.links.is_empty() {
                return if path.exists() { fs::remove_file(&path).map_err(LabError::writing(&path)) } else { Ok(()) };
            }
            let file = fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(&path);
            file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(LabError::writing(&path))
        })
    }

    fn settings(&self, mut settings: Table) -> Table {
        let username = self.username.as_str();
        let mut credential = toml! { username = username };
        let method = if matches!(self.login, Login::Key(_)) { "key" } else { "password" };
        credential.insert(method.to_owned(), toml! { file = "keys/lab-login" }.into());
        let for_changes = credential.clone();
        settings.insert("credentials".to_owned(), toml! { default = credential changes = for_changes }.into());

        // No scenario's network carries the management traffic. Changes stay off until someone adds `enabled`.
        let changes = toml! { credential = "changes" out_of_band = ["*"] };
        if let Some(set) = settings.entry("changes").or_insert(Table::new().into()).as_table_mut() {
            for (name, value) in changes {
                set.entry(name).or_insert(value);
            }
        }

        // No AAA server needs sparing here, but the machine may be busy.
        let limits = toml! {
            logins_per_second = 50
            commands_per_second = 500
            commands_per_second_per_device = 50
            connect_timeout = "60s"
            command_timeout = "60s"
        };
        if let Some(set) = settings.entry("limits").or_insert(Table::new().into()).as_table_mut() {
            for (name, value) in limits {
                set.entry(name).or_insert(value);
            }
        }

        let earlier = settings.get("policy").and_then(|policy| policy.get("deny")?.as_array().cloned());
        let mut denials = earlier.unwrap_or_default();
        denials.retain(|denial| denial.get("reason").and_then(toml::Value::as_str) != Some(DENIAL_REASON));
        let families = self.deny.clone();
        denials.extend((!families.is_empty()).then(|| toml! { families = families reason = DENIAL_REASON }.into()));
        if let Some(policy) = settings.entry("policy").or_insert(Table::new().into()).as_table_mut() {
            policy.remove("deny");
            if matches!(self.login, Login::Recording(_)) {
                // So that a command that was not recorded is a failed check, which says nothing about the network.
                policy.insert("denied_replies".to_owned(), vec![format!("^{NOT_RECORDED}")].into());
            }
            policy.extend((!denials.is_empty()).then(|| ("deny".to_owned(), denials.into())));
        }
        settings.retain(|_, value| !value.as_table().is_some_and(Table::is_empty));
        settings
    }

    fn known_hosts(&self) -> String {
        self.devices.iter().map(|(device, key)| format!("[{}]:{} {key}\n", device.host, device.port)).collect()
    }

    fn inventory(&self) -> Result<String, LabError> {
        let row = |(device, _): &(Device, String)| {
            let Device { name, host, port, platform, node, site, role, version, .. } = device.clone();
            let [node, site, role, version] = [node, site, role, version].map(Option::unwrap_or_default);
            [name, host, port.to_string(), platform, node, site, role, version]
        };
        csv_of(["name", "host", "port", "platform", "node", "site", "role", "version"], self.devices.iter().map(row))
    }

    fn links(&self) -> Result<String, LabError> {
        let row =
            |Link { a, b }| [a.device, a.interface.unwrap_or_default(), b.device, b.interface.unwrap_or_default()];
        csv_of(["a_device", "a_interface", "b_device", "b_interface"], self.links.iter().cloned().map(row))
    }
}

fn csv_of<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Result<String, LabError> {
    let mut table = csv::Writer::from_writer(Vec::new());
    let mut lines = std::iter::once(headings.map(str::to_owned)).chain(rows);
    lines.try_for_each(|line| table.write_record(line)).map_err(LabError::failed)?;
    String::from_utf8(table.into_inner().map_err(LabError::failed)?).map_err(LabError::failed)
}

/// A port that is ours, and that refuses connections until the socket listens.
pub(crate) fn loopback_port() -> io::Result<(TcpSocket, u16)> {
    let socket = TcpSocket::new_v4()?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    let port = socket.local_addr()?.port();
    Ok((socket, port))
}

pub(crate) fn temporary_folder() -> Result<TempDir, LabError> {
    TempDir::with_prefix("linesman-").map_err(LabError::io("make a temporary folder"))
}

pub(crate) fn copy_folder(from: &Path, to: &Path) -> Result<(), LabError> {
    fs::create_dir_all(to).map_err(LabError::writing(to))?;
    for entry in fs::read_dir(from).map_err(LabError::writing(to))? {
        let entry = entry.map_err(LabError::writing(to))?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() {
            copy_folder(&from, &to)?;
        } else {
            fs::copy(from, &to).map_err(LabError::writing(&to))?;
        }
    }
    Ok(())
}

/// One that has been given devices of someone's own is not written over.
fn is_lab_site(folder: &Path) -> bool {
    let inventory = linesman_site::text::read(&folder.join("inventory.csv")).unwrap_or_default();
    let mut rows = inventory.lines().skip(1).filter(|row| !row.trim().is_empty());
    folder.join("keys/lab-login").exists() && rows.all(|row| row.contains("127.0.0.1"))
}

/// A site's site.toml, or nothing if it has none.
fn read_settings(folder: &Path) -> Result<Table, LabError> {
    let path = folder.join("site.toml");
    if !path.exists() {
        return Ok(Table::new());
    }
    let unreadable = |error: &dyn std::fmt::Display| LabError::Usage(format!("{}: {error}", path.display()));
    linesman_site::text::read(&path).map_err(|error| unreadable(&error))?.parse().map_err(|error| unreadable(&error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_labs_folder_to_which_real_devices_were_added_is_not_written_over() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path();
        fs::create_dir(path.join("keys")).unwrap();
        ["keys/lab-login", "site.toml"].iter().for_each(|name| fs::write(path.join(name), "").unwrap());
        let lab = "name,host,platform\nr1,127.0.0.1,frr\n";
        fs::write(path.join(INVENTORY), lab).unwrap();
        assert!(SitePlan::check_folder(path).is_ok());
        fs::write(path.join(INVENTORY), format!("{lab}core1,core1.invalid,frr\n")).unwrap();
        assert!(SitePlan::check_folder(path).is_err());
    }
}
