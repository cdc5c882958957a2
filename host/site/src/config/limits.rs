//! `[limits]`: how hard Linesman may press the network.

use std::time::Duration;

use serde::Deserialize;

use super::{Group, values};

const USUAL_COMMAND_TIMEOUT: Duration = Duration::from_secs(30);

/// A rate of N a second allows a burst of at most N.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Open connections, for the whole site.
    #[serde(deserialize_with = "values::count")]
    pub sessions: usize,
    #[serde(deserialize_with = "values::count")]
    pub sessions_per_device: usize,
    /// Logins under way at one time, which is what loads an AAA server.
    #[serde(deserialize_with = "values::count")]
    pub logins_at_once: usize,
    #[serde(deserialize_with = "values::rate")]
    pub logins_per_second: f64,
    #[serde(deserialize_with = "values::rate")]
    pub commands_per_second: f64,
    #[serde(deserialize_with = "values::rate")]
    pub commands_per_second_per_device: f64,
    /// For TCP and the SSH handshake.
    #[serde(deserialize_with = "values::duration")]
    pub connect_timeout: Duration,
    /// For authentication and the first prompt. Generous, since a device may wait out a dead AAA server.
    #[serde(deserialize_with = "values::duration")]
    pub login_timeout: Duration,
    /// Absent: what the platform's profile gives the command, or else the usual time.
    #[serde(deserialize_with = "values::duration")]
    pub command_timeout: Option<Duration>,
    /// The longest silence within a reply. Absent: only the command's timeout applies.
    #[serde(deserialize_with = "values::duration")]
    pub idle_timeout: Option<Duration>,
    /// How long an unused connection stays open for the next command.
    #[serde(deserialize_with = "values::duration")]
    pub keep_open: Duration,
    /// In bytes.
    #[serde(deserialize_with = "values::size")]
    pub max_reply_size: usize,
}

const LOGINS_AT_ONCE: usize = 16;

impl Limits {
    /// Many AAA servers lock an account at its fourth failure. A site that asks for more logins at once has chosen speed.
    pub fn passwords_at_once(&self) -> usize {
        if self.logins_at_once > LOGINS_AT_ONCE { self.logins_at_once } else { 3 }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            sessions: 64,
            sessions_per_device: 1,
            logins_at_once: LOGINS_AT_ONCE,
            logins_per_second: 5.0,
            commands_per_second: 50.0,
            commands_per_second_per_device: 5.0,
            connect_timeout: Duration::from_secs(10),
            login_timeout: Duration::from_secs(45),
            command_timeout: None,
            idle_timeout: None,
            keep_open: Duration::from_secs(15),
            max_reply_size: 32 << 20,
        }
    }
}

/// The limits that hold for one device alone.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct DeviceLimits {
    pub sessions: usize,
    pub commands_per_second: f64,
    pub connect_timeout: Duration,
    pub login_timeout: Duration,
    pub command_timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub keep_open: Duration,
    pub max_reply_size: usize,
}

impl DeviceLimits {
    /// The operator's timeout holds for every command, since a plugin may not raise a limit.
    pub fn time_for_command(&self, by_profile: Option<Duration>) -> Duration {
        self.command_timeout.or(by_profile).unwrap_or(USUAL_COMMAND_TIMEOUT)
    }
}

/// Limits that the devices of a group, or those behind a jump host, share. The site's apply as well.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct SharedLimits {
    pub sessions: Option<usize>,
    pub logins_per_second: Option<f64>,
    pub commands_per_second: Option<f64>,
}

impl Limits {
    /// The limits of a device in these groups, of which the last to set a value decides.
    pub fn for_device(&self, groups: &[&Group]) -> DeviceLimits {
        fn last<T>(groups: &[&Group], value: fn(&Group) -> Option<T>) -> Option<T> {
            groups.iter().rev().find_map(|group| value(group))
        }
        DeviceLimits {
            sessions: last(groups, |group| group.sessions_per_device).unwrap_or(self.sessions_per_device),
            commands_per_second: last(groups, |group| group.commands_per_second_per_device)
                .unwrap_or(self.commands_per_second_per_device),
            connect_timeout: last(groups, |group| group.connect_timeout).unwrap_or(self.connect_timeout),
            login_timeout: last(groups, |group| group.login_timeout).unwrap_or(self.login_timeout),
            command_timeout: last(groups, |group| group.command_timeout).or(self.command_timeout),
            idle_timeout: last(groups, |group| group.idle_timeout).or(self.idle_timeout),
            keep_open: last(groups, |group| group.keep_open).unwrap_or(self.keep_open),
            max_reply_size: last(groups, |group| group.max_reply_size).unwrap_or(self.max_reply_size),
        }
    }
}
