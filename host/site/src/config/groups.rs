//! `[[groups]]`: limits that some devices share, and settings in which they differ from the rest.

use std::time::Duration;

use linesman_core::Device;
use serde::Deserialize;

use super::{Config, DEFAULT, Mistake, SharedLimits, unknown_name, values};

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    #[serde(deserialize_with = "values::line")]
    pub name: String,
    /// Selectors, as on the command line. A device that any of them picks belongs.
    #[serde(deserialize_with = "values::lines")]
    pub devices: Vec<String>,
    pub credential: Option<String>,
    /// Allows Telnet to its devices, and is the only credential that is sent in clear.
    pub telnet_credential: Option<String>,
    /// For the device's own login on a console line that is reached by SSH. Absent: `credential`.
    pub console_credential: Option<String>,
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

pub(crate) const OWN_ACCOUNT: &str = "Telnet sends its password in clear, so it needs a credential of its own";

impl Config {
    pub fn uses_by_telnet(&self, credential: &str) -> bool {
        self.groups.iter().any(|group| group.telnet_credential.as_deref() == Some(credential))
    }

    fn uses_by_ssh(&self, credential: &String) -> bool {
        let of_groups = self.groups.iter().flat_map(|group| [&group.credential, &group.console_credential]);
        let named = of_groups.chain(self.consoles.values().map(|it| &it.credential)).chain([&self.changes.credential]);
        let mut named = named.flatten().chain(self.jumps.values().map(|jump| &jump.credential));
        credential == DEFAULT || named.any(|name| name == credential)
    }
}

pub(super) fn check(config: &Config) -> Result<(), Mistake> {
    for (index, group) in config.groups.iter().enumerate() {
        let wrong = |key: &str, message: String| Err(Mistake::new(&["groups", &index.to_string(), key], message));
        if config.groups[..index].iter().any(|earlier| earlier.name == group.name) {
            return wrong("name", format!("two groups are named {:?}; rename one", group.name));
        }
        let Group { credential, console_credential, telnet_credential, .. } = group;
        for (key, name) in [
            ("credential", credential),
            ("console_credential", console_credential),
            ("telnet_credential", telnet_credential),
        ] {
            let Some(name) = name else { continue };
            match config.credentials.get(name) {
                None => return wrong(key, unknown_name("credential", name, config.credentials.keys())),
                Some(named) if named.password.is_none() && key != "credential" => {
                    return wrong(key, format!("a terminal asks for a password, and {name:?} has none"));
                }
                Some(_) => {}
            }
        }
        if let Some(name) = telnet_credential.as_ref().filter(|name| config.uses_by_ssh(name)) {
            return wrong("telnet_credential", format!("{name:?} is also used by SSH; {OWN_ACCOUNT}"));
        }
        if let Some(name) = group.jump.as_ref().filter(|name| !config.jumps.contains_key(*name)) {
            return wrong("jump", unknown_name("jump host", name, config.jumps.keys()));
        }
    }
    Ok(())
}
