//! What devices send unasked: `[sources.syslog]`, `[sources.traps]` and `[sources.flows]`.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::source_servers::{SnmpAuth, SnmpPrivacy};
use super::{Mistake, anchored, values};
use crate::SecretSource;

const DAY: Duration = Duration::from_secs(86_400);

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Syslog {
    #[serde(deserialize_with = "listening")]
    pub udp: Option<SocketAddr>,
    #[serde(deserialize_with = "listening")]
    pub tcp: Option<SocketAddr>,
    #[serde(deserialize_with = "listening")]
    pub tls: Option<SocketAddr>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    /// With it, a TLS sender needs a certificate that one of these signed.
    pub client_ca_file: Option<PathBuf>,
    /// Senders that are believed when they name another host.
    pub relays: Vec<IpAddr>,
    /// Other addresses and host names of devices, and the device that each is.
    pub senders: BTreeMap<String, String>,
    /// Zone abbreviations, and their offsets from UTC.
    pub zones: BTreeMap<String, String>,
    #[serde(deserialize_with = "values::large_size")]
    pub max_size: u64,
    #[serde(deserialize_with = "values::duration")]
    pub keep: Duration,
}

impl Default for Syslog {
    fn default() -> Self {
        Self {
            udp: None,
            tcp: None,
            tls: None,
            certificate: None,
            key: None,
            client_ca_file: None,
            relays: Vec::new(),
            senders: BTreeMap::new(),
            zones: BTreeMap::new(),
            max_size: 512 << 20,
            keep: 30 * DAY,
        }
    }
}

fn listening<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<SocketAddr>, D::Error> {
    address_in(&toml::Value::deserialize(deserializer)?).map(Some)
}

fn listening_on_several<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<SocketAddr>, D::Error> {
    match toml::Value::deserialize(deserializer)? {
        toml::Value::Array(several) => several.iter().map(address_in).collect(),
        one => Ok(vec![address_in(&one)?]),
    }
}

fn address_in<E: serde::de::Error>(value: &toml::Value) -> Result<SocketAddr, E> {
    let wrong = r#"must be an address and a port in quotes, such as "0.0.0.0:5514" or "[::]:5514""#;
    value.as_str().and_then(|text| text.trim().parse().ok()).ok_or_else(|| E::custom(wrong))
}

impl Syslog {
    /// Seconds east of UTC, from `+01:00`, `-0500` or `+1`.
    pub fn offset(written: &str) -> Option<i32> {
        let sign = [('+', 1), ('-', -1)].into_iter().find(|(sign, _)| written.starts_with(*sign))?.1;
        let digits = written[1..].replace(':', "");
        let (hours, minutes) =
            digits.split_at_checked(if digits.len() > 2 { digits.len() - 2 } else { digits.len() })?;
        let (hours, minutes) =
            (hours.parse::<u8>().ok()?, if minutes.is_empty() { 0 } else { minutes.parse::<u8>().ok()? });
        (hours <= 14 && minutes < 60).then_some(sign * (i32::from(hours) * 3600 + i32::from(minutes) * 60))
    }

    pub(super) fn settle(&mut self, dir: &Path) -> Result<(), Mistake> {
        let wrong = |key: &str, message: &str| Err(Mistake::new(&["sources", "syslog", key], message));
        let files = [&mut self.certificate, &mut self.key, &mut self.client_ca_file];
        files.into_iter().flatten().for_each(|path| *path = anchored(path, dir));
        match self {
            Self { udp: None, tcp: None, tls: None, .. } => {
                wrong("udp", r#"say where to listen, such as udp = "0.0.0.0:5514"; or tcp, or tls"#)
            }
            Self { tls: Some(_), certificate: None, .. } | Self { tls: Some(_), key: None, .. } => {
                wrong("tls", "needs `certificate` and `key`, each the path of a PEM file")
            }
            _ if self.zones.values().any(|offset| Self::offset(offset).is_none()) => {
                wrong("zones", r#"each is an abbreviation and its offset from UTC, such as CET = "+01:00""#)
            }
            _ => has_room("syslog", self.max_size),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Traps {
    #[serde(deserialize_with = "listening_on_several")]
    pub udp: Vec<SocketAddr>,
    pub accounts: Vec<TrapAccount>,
    /// Senders that are believed when they name another device's address.
    pub relays: Vec<IpAddr>,
    /// Other addresses of devices, and the device that each is.
    pub senders: BTreeMap<String, String>,
    /// The kinds of trap that raise an alert.
    pub alerts: Vec<TrapKind>,
    /// Selectors of the devices whose traps raise one. None: every device.
    #[serde(deserialize_with = "values::lines")]
    pub alert_devices: Vec<String>,
    #[serde(deserialize_with = "values::large_size")]
    pub max_size: u64,
    #[serde(deserialize_with = "values::duration")]
    pub keep: Duration,
}

impl Default for Traps {
    fn default() -> Self {
        let (udp, accounts, relays, senders, alerts, alert_devices) = Default::default();
        Self { udp, accounts, relays, senders, alerts, alert_devices, max_size: 64 << 20, keep: 30 * DAY }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TrapKind {
    Link,
    Bgp,
    Restart,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TrapAccount {
    /// Selectors. None: every device.
    #[serde(deserialize_with = "values::lines")]
    pub devices: Vec<String>,
    /// For versions 1 and 2c.
    pub community: Option<SecretSource>,
    /// For version 3.
    pub username: Option<String>,
    pub auth: SnmpAuth,
    pub auth_password: Option<SecretSource>,
    pub privacy: SnmpPrivacy,
    pub privacy_password: Option<SecretSource>,
}

impl Traps {
    pub(super) fn settle(&mut self, dir: &Path) -> Result<(), Mistake> {
        let wrong = |key: &str, message: &str| Err(Mistake::new(&["sources", "traps", key], message));
        if self.udp.is_empty() {
            return wrong("udp", r#"say where to listen, such as udp = "0.0.0.0:1162""#);
        }
        if self.accounts.is_empty() {
            return wrong("accounts", "add a [[sources.traps.accounts]] with a community or a user");
        }
        for (index, account) in self.accounts.iter_mut().enumerate() {
            let TrapAccount { community, username, auth_password, privacy_password, .. } = account;
            let path = ["sources", "traps", "accounts", &index.to_string()];
            settle_snmp_account(&path, username.is_some(), [community, auth_password, privacy_password], dir)?;
        }
        has_room("traps", self.max_size)
    }
}

/// `secrets` are the community, and the passwords for authentication and privacy.
pub(super) fn settle_snmp_account(
    path: &[&str],
    has_user: bool,
    mut secrets: [&mut Option<SecretSource>; 3],
    dir: &Path,
) -> Result<(), Mistake> {
    secrets.iter_mut().flat_map(|secret| secret.as_mut()).for_each(|secret| secret.anchor(dir));
    match (has_user, secrets.map(|secret| secret.is_some())) {
        (false, [true, false, false]) | (true, [false, true, _]) => Ok(()),
        _ => {
            Err(Mistake::new(path, "give `community` for version 2c, or `username` and `auth_password` for version 3"))
        }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Flows {
    #[serde(deserialize_with = "listening_on_several")]
    pub udp: Vec<SocketAddr>,
    /// Other addresses of devices, and the device that each is.
    pub senders: BTreeMap<String, String>,
    /// How long an exporter may keep a running flow to itself.
    #[serde(deserialize_with = "values::duration")]
    pub active_timeout: Duration,
    #[serde(deserialize_with = "values::large_size")]
    pub max_size: u64,
    #[serde(deserialize_with = "values::duration")]
    pub keep: Duration,
}

impl Default for Flows {
    fn default() -> Self {
        let (udp, senders) = Default::default();
        Self { udp, senders, active_timeout: Duration::from_secs(60), max_size: 2 << 30, keep: 7 * DAY }
    }
}

impl Flows {
    pub(super) fn check(&self) -> Result<(), Mistake> {
        if self.udp.is_empty() {
            let message = r#"say where to listen, such as udp = ["0.0.0.0:2055", "0.0.0.0:6343"]"#;
            return Err(Mistake::new(&["sources", "flows", "udp"], message));
        }
        has_room("flows", self.max_size)
    }
}

fn has_room(source: &str, max_size: u64) -> Result<(), Mistake> {
    match max_size {
        ..0x1_0000 => Err(Mistake::new(&["sources", source, "max_size"], r#"must be at least "64 KiB""#)),
        _ => Ok(()),
    }
}
