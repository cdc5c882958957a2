//! A site's folder: its settings and its inventory, checked against each other.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use linesman_core::{Device, Inventory, Way};

use crate::config::{Config, Credential, DEFAULT, DeviceLimits, Group};
use crate::coverage::Coverage;
use crate::{Edition, PlatformIndex, PlatformNames, SiteError, inventory, text};

pub const SITE_FILE: &str = "site.toml";

#[derive(Debug, Clone)]
pub struct Site {
    pub dir: PathBuf,
    pub config: Config,
    pub inventory: Arc<Inventory>,
    /// Things that may be mistakes but do not stop the site from working.
    pub warnings: Vec<SiteError>,
    pub edition: Edition,
}

/// How to reach one device: its own row first, then the last group that sets a value, then `[limits]`.
#[derive(Debug, Clone, PartialEq)]
pub struct DeviceSettings {
    /// A key of `config.credentials`. Only `default` can be absent there: see [`Site::credential`].
    pub credential: String,
    pub telnet_credential: Option<String>,
    pub console_credential: Option<String>,
    /// A key of `config.jumps`.
    pub jump: Option<String>,
    pub old_algorithms: bool,
    pub limits: DeviceLimits,
    /// The names of its groups, whose shared limits all apply.
    pub groups: Vec<String>,
}

impl Site {
    /// Reads and checks the site. It reads no secret, and changes nothing.
    pub fn load(dir: &Path, platforms: &dyn PlatformNames) -> Result<Self, SiteError> {
        let platforms = PlatformIndex::new(platforms);
        let mut edition = Edition::default();
        edition.note(&dir.join(SITE_FILE));
        let config = Config::load_for(dir, Some(&platforms))?;
        edition.note(&config.inventory);
        edition.note(&config.links.clone().unwrap_or_else(|| dir.join("links.csv")));
        let mut warnings = Vec::new();
        if !config.inventory.exists() {
            let remedy = "there is no such file; create it with the header name,host,platform, or correct `inventory` in site.toml";
            return Err(SiteError::new(&config.inventory, remedy));
        }
        let rows = text::read_site_file(&config.inventory)?;
        let devices = inventory::read_devices(&config.inventory, &rows, &config, &platforms, &mut warnings)?;
        let usual_links = Some(dir.join("links.csv")).filter(|path| path.exists());
        let links = match config.links.clone().or(usual_links) {
            Some(path) => inventory::read_links(&path, &text::read_site_file(&path)?, &devices, &mut warnings)?,
            None => Vec::new(),
        };
        let coverage = LazyCell::new(|| Coverage::of(&devices));
        for group in config.groups.iter().filter(|group| !coverage.any_is_picked_by(&group.devices)) {
            let message = format!("the group {:?} holds no device; check its `devices`", group.name);
            warnings.push(SiteError::new(&dir.join(SITE_FILE), message));
        }
        let windows = config.maintenance.iter().map(|window| ("maintenance window", &window.name, &window.devices));
        let rules = config.alerts.syslog.iter().map(|rule| ("syslog rule", &rule.name, &rule.devices));
        let channels = config.channels.iter().map(|(name, channel)| ("channel", name, &channel.devices));
        for (kind, name, selectors) in windows.chain(rules).chain(channels) {
            if selectors.as_ref().is_some_and(|selectors| !coverage.any_is_picked_by(selectors)) {
                let message = format!("the {kind} {name:?} covers no device; check its `devices`");
                warnings.push(SiteError::new(&dir.join(SITE_FILE), message));
            }
        }
        drop(coverage);
        Ok(Self { dir: dir.to_owned(), config, inventory: Arc::new(Inventory::new(devices, links)), warnings, edition })
    }

    /// Writes a commented site.toml and an inventory with no devices. It replaces no file.
    pub fn write_templates(dir: &Path) -> std::io::Result<()> {
        use std::io::Write;
        std::fs::File::create_new(dir.join(SITE_FILE))?.write_all(include_bytes!("../templates/site.toml"))?;
        std::fs::File::create_new(dir.join("inventory.csv"))?.write_all(include_bytes!("../templates/inventory.csv"))
    }

    pub fn settings_for(&self, device: &Device) -> DeviceSettings {
        let device = self.inventory.login_of(device);
        let groups: Vec<&Group> = self.config.groups.iter().filter(|group| group.holds(device)).collect();
        let last = |name: fn(&Group) -> &Option<String>| groups.iter().rev().find_map(|group| name(group).clone());
        DeviceSettings {
            credential: device.credential.clone().or(last(|group| &group.credential)).unwrap_or(DEFAULT.into()),
            telnet_credential: last(|group| &group.telnet_credential),
            console_credential: last(|group| &group.console_credential),
            jump: device.jump.clone().or(last(|group| &group.jump)),
            old_algorithms: groups.iter().rev().find_map(|group| group.old_algorithms).unwrap_or(false),
            limits: self.config.limits.for_device(&groups),
            groups: groups.iter().map(|group| group.name.clone()).collect(),
        }
    }

    /// The name of the credential that a device is given on a way. The error says why the way may not be used.
    pub fn credential_on<'a>(&self, way: &Way, settings: &'a DeviceSettings) -> Result<&'a String, &'static str> {
        match way {
            _ if self.config.is_in_clear(way) => settings
                .telnet_credential
                .as_ref()
                .ok_or("Telnet is not allowed for it; put it in a group that has a `telnet_credential` in site.toml"),
            Way::Console { .. } => Ok(settings.console_credential.as_ref().unwrap_or(&settings.credential)),
            _ => Ok(&settings.credential),
        }
    }

    /// The credentials of each way to a device that may be used.
    pub fn credentials_of(&self, device: &Device) -> Vec<String> {
        let settings = self.settings_for(device);
        device.ways_in().iter().filter_map(|way| self.credential_on(way, &settings).ok().cloned()).collect()
    }

    /// The credential of that name, or an error that says how to add it.
    pub fn credential(&self, name: &str) -> Result<&Credential, SiteError> {
        self.config.credentials.get(name).ok_or_else(|| {
            let message = format!("there is no [credentials.{name}]; add it, with a username and a password or key");
            SiteError::new(&self.dir.join(SITE_FILE), message)
        })
    }
}
