//! `[[groups]]`: limits that some devices share, and settings in which they differ from the rest.

use std::time::Duration;

use linesman_core::Device;
use serde::Deserialize;

use super::{Config, Mistake, SharedLimits, unknown_name, values};

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    #[serde(deserialize_with = "values::line")]
    pub name: String,
    /// Selectors, as on the command line. A device that any of them picks belongs.
    #[serde(deserialize_with = "values::lines")]
    pub devices: Vec<String>,
    pub credential: Option<String>,
    pub jump: Option<String>,
    /// Also offer SHA-1, CBC and the like.
    pub old_algorithms: Option<bool>,
    #[serde(default, deserialize_with = "values::count")]
    pub sessions: Option<usize>,
    #[serde(default, deserialize_with = "values::rate")]
    pub logins_per_second: Option<f64>,
    #[serde(default, deserialize_with = "values::rate")]
    pub commands_per_second: Option<f64>,
    #[serde(default, deserialize_with = "values::count")]
    pub sessions_per_device: Option<usize>,
    #[serde(default, deserialize_with = "values::rate")]
    pub commands_per_second_per_device: Option<f64>,
    #[serde(default, deserialize_with = "values::duration")]
    pub connect_timeout: Option<Duration>,
    #[serde(default, deserialize_with = "values::duration")]
    pub login_timeout: Option<Duration>,
    #[serde(default, deserialize_with = "values::duration")]
    pub command_timeout: Option<Duration>,
    #[serde(default, deserialize_with = "values::duration")]
    pub idle_timeout: Option<Duration>,
    #[serde(default, deserialize_with = "values::duration")]
    pub keep_open: Option<Duration>,
    #[serde(default, deserialize_with = "values::size")]
    pub max_reply_size: Option<usize>,
}

impl Group {
    pub fn holds(&self, device: &Device) -> bool {
        picks(&self.devices, device)
    }

    /// Whether one of the groups with these names holds the device. A name that no group has holds nothing.
    pub fn any_holds(groups: &[Self], names: &[String], device: &Device) -> bool {
        groups.iter().any(|group| names.contains(&group.name) && group.holds(device))
    }

    pub fn shared_limits(&self) -> SharedLimits {
        let Self { sessions, logins_per_second, commands_per_second, .. } = *self;
        SharedLimits { sessions, logins_per_second, commands_per_second }
    }
}

/// Whether any selector of a section's `devices` picks the device.
pub fn picks(selectors: &[String], device: &Device) -> bool {
    selectors.iter().any(|selector| selector.eq_ignore_ascii_case(&device.name) || device.matches(selector))
}

pub(super) fn check(config: &Config) -> Result<(), Mistake> {
    for (index, group) in config.groups.iter().enumerate() {
        let wrong = |key: &str, message: String| Err(Mistake::new(&["groups", &index.to_string(), key], message));
        if config.groups[..index].iter().any(|earlier| earlier.name == group.name) {
            return wrong("name", format!("two groups are named {:?}; rename one", group.name));
        }
        if let Some(name) = group.credential.as_ref().filter(|name| !config.credentials.contains_key(*name)) {
            return wrong("credential", unknown_name("credential", name, config.credentials.keys()));
        }
        if let Some(name) = group.jump.as_ref().filter(|name| !config.jumps.contains_key(*name)) {
            return wrong("jump", unknown_name("jump host", name, config.jumps.keys()));
        }
    }
    Ok(())
}
