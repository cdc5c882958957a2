//! `[jumps.NAME]`: hosts that devices are reached through.

use serde::Deserialize;

use super::{Config, Mistake, SharedLimits, unknown_name, values};
use crate::inventory::address::{self, SSH_PORT};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Jump {
    pub host: String,
    /// Zero only until the file has been checked.
    #[serde(default)]
    pub port: u16,
    /// Always named, so that the devices' password never goes to a jump host by default.
    pub credential: String,
    /// The jump host that reaches this one.
    pub via: Option<String>,
    #[serde(default)]
    pub old_algorithms: bool,
    #[serde(default, deserialize_with = "values::count")]
    pub sessions: Option<usize>,
    #[serde(default, deserialize_with = "values::rate")]
    pub logins_per_second: Option<f64>,
    #[serde(default, deserialize_with = "values::rate")]
    pub commands_per_second: Option<f64>,
}

impl Jump {
    /// What the devices behind it share.
    pub fn shared_limits(&self) -> SharedLimits {
        let Self { sessions, logins_per_second, commands_per_second, .. } = *self;
        SharedLimits { sessions, logins_per_second, commands_per_second }
    }
}

impl Config {
    /// The jump hosts on the way to a device behind `name`, with their names: the nearest first and `name` last.
    pub fn jump_chain(&self, name: &str) -> Vec<(&str, &Jump)> {
        let find = |name: &str| self.jumps.get_key_value(name).map(|(name, jump)| (name.as_str(), jump));
        let outward = std::iter::successors(find(name), |(_, jump)| find(jump.via.as_deref()?));
        // The bound matters only while a file with a loop is being checked.
        let mut chain: Vec<_> = outward.take(self.jumps.len() + 1).collect();
        chain.reverse();
        chain
    }
}

pub(super) fn settle(config: &mut Config) -> Result<(), Mistake> {
    for (name, jump) in &mut config.jumps {
        let port = Some(jump.port).filter(|&port| port != 0);
        let (host, port) =
            address::parse(&jump.host, port).map_err(|message| Mistake::new(&["jumps", name, "host"], message))?;
        (jump.host, jump.port) = (host, port.unwrap_or(SSH_PORT));
    }
    for (name, jump) in &config.jumps {
        let wrong = |key: &str, message: String| Err(Mistake::new(&["jumps", name, key], message));
        if !config.credentials.contains_key(&jump.credential) {
            return wrong("credential", unknown_name("credential", &jump.credential, config.credentials.keys()));
        }
        if let Some(via) = jump.via.as_ref().filter(|via| !config.jumps.contains_key(*via)) {
            return wrong("via", unknown_name("jump host", via, config.jumps.keys()));
        }
        if config.jump_chain(name).len() > config.jumps.len() {
            return wrong("via", "these jump hosts form a loop; remove `via` from the one reached directly".into());
        }
    }
    Ok(())
}
