//! Reads other tools' inventories. It takes only named, harmless fields, so no password can be copied; it runs no
//! script, evaluates no template, and quotes no line.

mod ansible;
mod containerlab;
mod nornir;
mod oxidized;
mod yaml;

use std::collections::HashSet;
use std::path::Path;

use linesman_core::text::shorten;
use linesman_core::{Device, Way};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::inventory::address::{self, SSH_PORT, TELNET_PORT};
use crate::inventory::{checked_name, split_tags};
use crate::{PlatformIndex, SiteError, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Ansible,
    Nornir,
    Oxidized,
    Containerlab,
    /// NetBox's export, or any other table with the headings of an inventory.
    Csv,
}

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Absent: told from the file.
    pub format: Option<Format>,
    /// For devices whose source names no platform.
    pub platform: Option<String>,
    /// The source's word for a platform, and ours.
    pub platform_map: Vec<(String, String)>,
    /// What each field of an Oxidized router.db holds, in place of its configuration.
    pub columns: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Import {
    pub devices: Vec<Device>,
    pub skipped: Vec<Skipped>,
    /// What was left unread, or needs settings that an inventory cannot carry.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Skipped {
    /// The device's name, or its line.
    pub row: String,
    pub reason: String,
}

/// What a format's reader found, not yet checked.
#[derive(Default)]
struct Found {
    rows: Vec<Row>,
    notes: Vec<String>,
}

#[derive(Default)]
struct Row {
    /// Set where the columns may have shifted, so that no field, not even the name, is safe to print.
    line: Option<usize>,
    name: String,
    host: Option<String>,
    port: Option<String>,
    /// The source's words for the platform, the most telling first.
    platforms: Vec<String>,
    /// A word that names no platform unless the operator maps it.
    vague_platform: Option<String>,
    site: Option<String>,
    role: Option<String>,
    version: Option<String>,
    tags: Vec<String>,
    through_proxy: bool,
    by_telnet: bool,
    problem: Option<String>,
}

/// Reads a file, or a folder laid out as its tool expects.
pub fn read(path: &Path, options: &Options, platforms: &PlatformIndex) -> Result<Import, SiteError> {
    let format = match options.format {
        Some(format) => format,
        None if !options.columns.is_empty() => Format::Oxidized,
        None => detect(path)?,
    };
    let found = match format {
        Format::Ansible => ansible::read(path)?,
        Format::Nornir => nornir::read(path)?,
        Format::Oxidized => oxidized::read(path, &options.columns)?,
        Format::Containerlab => containerlab::read(path)?,
        Format::Csv => return Ok(from_list(crate::inventory::read_listed(path)?, options, platforms)),
    };
    Ok(checked(found, options, platforms))
}

/// A device as a source of truth lists it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Listed {
    pub name: String,
    pub address: Option<String>,
    pub platform: Option<String>,
    pub site: Option<String>,
    pub role: Option<String>,
    pub tags: Vec<String>,
    pub status: Option<String>,
}

/// Takes those that are active and have an address.
pub fn from_list(list: Vec<Listed>, options: &Options, platforms: &PlatformIndex) -> Import {
    let row = |Listed { name, address, platform, site, role, tags, status }| {
        let inactive =
            status.filter(|status| !status.eq_ignore_ascii_case("active")).map(|it| format!("its status is {it:?}"));
        let problem = inactive.or(address.is_none().then(|| "it has no primary address".to_owned()));
        Row { name, host: address, platforms: Vec::from_iter(platform), site, role, tags, problem, ..Row::default() }
    };
    checked(Found { rows: list.into_iter().map(row).collect(), notes: Vec::new() }, options, platforms)
}

fn checked(Found { rows, mut notes }: Found, options: &Options, platforms: &PlatformIndex) -> Import {
    let (mut import, mut names, mut proxied) = (Import::default(), HashSet::new(), Vec::new());
    for row in &rows {
        let unique = |device: Device| match names.insert(device.name.to_lowercase()) {
            true => Ok(device),
            false => Err("an earlier entry has the same name".to_owned()),
        };
        match row.device(options, platforms).and_then(unique) {
            Ok(device) => {
                proxied.extend(row.through_proxy.then(|| device.name.clone()));
                import.devices.push(device);
            }
            Err(reason) => {
                let row = row.line.map_or_else(|| shorten(&row.name, 80).into_owned(), |line| format!("line {line}"));
                import.skipped.push(Skipped { row, reason });
            }
        }
    }
    if !proxied.is_empty() {
        let names = shorten(&proxied.join(", "), 200).into_owned();
        notes.push(format!("the source reaches these through a proxy, so give them a jump host in site.toml: {names}"));
    }
    let by_telnet = Vec::from_iter(import.devices.iter().filter(|it| !it.ways.is_empty()).map(|it| it.name.as_str()));
    if !by_telnet.is_empty() {
        let names = shorten(&by_telnet.join(", "), 200).into_owned();
        notes.push(format!(
            "the source reaches these by Telnet, so give them a group with a `telnet_credential`: {names}"
        ));
    }
    Import { notes, ..import }
}

fn detect(path: &Path) -> Result<Format, SiteError> {
    if path.is_dir() {
        return Ok(match nornir::hosts_file(path) {
            _ if containerlab::file_in(path).is_some() && !path.join("ansible.cfg").exists() => Format::Containerlab,
            _ if path.join("router.db").exists() => Format::Oxidized,
            Some(hosts) => detect(&hosts)?,
            None => Format::Ansible,
        });
    }
    let extension = path.extension().unwrap_or_default();
    if extension == "db" || extension == "gpg" {
        return Ok(Format::Oxidized);
    }
    if extension == "csv" || extension == "tsv" {
        return Ok(Format::Csv);
    }
    let text = text::read_site_file(path)?;
    let document = if yaml::is_yaml(path, &text) { yaml::parse(path, &text)? } else { return Ok(Format::Ansible) };
    Ok(match () {
        () if containerlab::recognises(path, &document) => Format::Containerlab,
        () if oxidized::recognises(&document) => Format::Oxidized,
        () if nornir::hosts_file_beside(path)
            .is_some_and(|it| yaml::read(&it).is_ok_and(|it| nornir::recognises(&it))) =>
        {
            Format::Nornir
        }
        () if nornir::recognises(&document) => Format::Nornir,
        () => Format::Ansible,
    })
}

/// Why a value cannot be used as it stands, if it cannot.
fn unevaluated(value: &str) -> Option<&'static str> {
    match value {
        _ if value.trim_start().starts_with("$ANSIBLE_VAULT") => Some("is encrypted"),
        _ if value.contains("{{") || value.contains("{%") => Some("is a template"),
        _ => None,
    }
}

impl Row {
    fn device(&self, options: &Options, platforms: &PlatformIndex) -> Result<Device, String> {
        if let Some(problem) = &self.problem {
            return Err(problem.clone());
        }
        let needed = [("host", self.host.as_ref()), ("port", self.port.as_ref()), ("platform", self.platforms.first())];
        if let Some((field, why)) = needed.iter().find_map(|(field, value)| Some((field, unevaluated((*value)?)?))) {
            return Err(format!("its {field} {why}, which is never evaluated; add this device by hand"));
        }
        let name = checked_name(self.name.trim())?;
        let port = self.port.as_deref().map(address::parse_port).transpose()?;
        let host = self.host.as_ref().unwrap_or(&name);
        let (bare, says_telnet) =
            host.strip_prefix(crate::inventory::TELNET_SCHEME).map_or((&**host, false), |bare| (bare, true));
        let (host, port) = address::parse(bare, port)?;
        let by_telnet = self.by_telnet || says_telnet || port == Some(TELNET_PORT);
        // A port of 22 beside Telnet is a default that the source keeps for its other devices.
        let port = port.filter(|port| *port != SSH_PORT).unwrap_or(if by_telnet { TELNET_PORT } else { SSH_PORT });
        let ways = Vec::from_iter(by_telnet.then(|| Way::Telnet { host: host.clone(), port }));
        let plain = |value: &&String| unevaluated(value).is_none() && !value.contains(char::is_control);
        let label = |value: &Option<String>| value.as_ref().filter(plain).map(|value| value.trim().to_owned());
        let mut tags: Vec<String> =
            self.tags.iter().filter(plain).flat_map(|tag| split_tags(&tag.replace(' ', "-"))).collect();
        tags.sort();
        tags.dedup();
        Ok(Device {
            name,
            host,
            port,
            ways,
            platform: self.platform(options, platforms)?.to_owned(),
            version: label(&self.version),
            site: label(&self.site),
            role: label(&self.role),
            tags,
            ..Device::default()
        })
    }

    fn platform<'a>(&self, options: &Options, platforms: &'a PlatformIndex) -> Result<&'a str, String> {
        let mapped = self.platforms.iter().chain(&self.vague_platform).find_map(|word| {
            options.platform_map.iter().find(|(theirs, _)| theirs.eq_ignore_ascii_case(word)).map(|(_, ours)| ours)
        });
        let default = options.platform.as_ref().filter(|_| self.platforms.is_empty());
        let known = mapped.into_iter().chain(&self.platforms).chain(default).find_map(|word| platforms.spelling(word));
        known.ok_or_else(|| match (self.platforms.first(), &self.vague_platform) {
            (Some(_), _) if self.line.is_some() => "its platform is unknown; use --map THEIRS=OURS".to_owned(),
            (Some(word), _) => format!("the platform {0:?} is unknown; use --map {0}=PLATFORM", shorten(word, 40)),
            (None, Some(word)) => format!("{word:?} does not tell what it runs; use --map {word}=PLATFORM"),
            (None, None) => "the source names no platform for it; use --platform PLATFORM".to_owned(),
        })
    }

    /// Takes the labels that people commonly keep among a host's variables.
    fn with_labels<'a>(mut self, variable: impl Fn(&str) -> Option<&'a serde_json::Value>) -> Self {
        let first = |names: &[&str]| names.iter().find_map(|name| yaml::scalar(variable(name)?));
        self.site = first(&["site", "site_name", "location"]);
        self.role = first(&["role", "device_role"]);
        self.version = first(&["os_version", "software_version", "version"]);
        self.tags.extend(variable("tags").map(yaml::scalars).unwrap_or_default());
        self
    }
}
