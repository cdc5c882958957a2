//! `[fleet]`, a site's link to its hub, and `[hub]`, the other end.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Config, Endpoint, Mistake, unknown_name, values};
use crate::inventory::address;

const NATS_PORT: u16 = 4222;
/// Servers reach each other this far above the port for clients, as NATS's own 4222 and 6222 are.
const CLUSTER_OFFSET: u16 = 2000;
const MOST_SEATS: usize = 100_000;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fleet {
    #[serde(deserialize_with = "servers")]
    pub servers: Vec<NatsServer>,
    /// Absent: the site only reports.
    pub requests: Option<RequestRole>,
    /// The groups whose devices requests may reach, and reports may speak of. Empty: every device.
    #[serde(default, deserialize_with = "values::lines")]
    pub groups: Vec<String>,
    /// Whether reports from before the site joined are sent too.
    #[serde(default)]
    pub earlier_reports: bool,
    #[serde(default = "a_minute", deserialize_with = "values::duration")]
    pub heartbeat: Duration,
}

/// The roles that a site can give its hub. Those that approve, audit or administer are not among them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RequestRole {
    Viewer,
    Operator,
}

impl RequestRole {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Operator => "operator",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hub {
    #[serde(deserialize_with = "servers")]
    pub servers: Vec<NatsServer>,
    /// How many enrolments the NATS servers have permissions for.
    #[serde(default = "a_thousand", deserialize_with = "values::count")]
    pub seats: usize,
    #[serde(default = "ninety_days", deserialize_with = "values::duration")]
    pub keep_reports: Duration,
}

fn a_minute() -> Duration {
    Duration::from_secs(60)
}

fn a_thousand() -> usize {
    1000
}

fn ninety_days() -> Duration {
    Duration::from_secs(90 * 24 * 3600)
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NatsServer {
    pub host: String,
    pub port: u16,
}

impl NatsServer {
    /// Where the other servers of its cluster reach it.
    pub fn cluster_side(&self) -> Option<Self> {
        Some(Self { host: self.host.clone(), port: self.port.checked_add(CLUSTER_OFFSET)? })
    }
}

impl FromStr for NatsServer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().trim_end_matches('/');
        let text = ["tls://", "nats://"].iter().find_map(|scheme| text.strip_prefix(scheme)).unwrap_or(text);
        let (host, port) = address::parse(text, None)?;
        Ok(Self { host, port: port.unwrap_or(NATS_PORT) })
    }
}

impl fmt::Display for NatsServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

fn servers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<NatsServer>, D::Error> {
    let lines: Vec<String> = values::lines(deserializer)?;
    let servers = lines.iter().map(|line| line.parse()).collect::<Result<Vec<_>, _>>().map_err(D::Error::custom)?;
    if servers.is_empty() {
        return Err(D::Error::custom(r#"must name a NATS server, such as ["nats.example.net:4222"]"#));
    }
    if servers.iter().enumerate().any(|(index, server)| servers[..index].contains(server)) {
        return Err(D::Error::custom("names a server twice; keep one"));
    }
    Ok(servers)
}

pub(super) fn check(config: &Config) -> Result<(), Mistake> {
    let groups = || config.groups.iter().map(|group| &group.name);
    if let Some(name) = config.fleet.iter().flat_map(|fleet| &fleet.groups).find(|name| groups().all(|it| it != *name))
    {
        return Err(Mistake::new(&["fleet", "groups"], unknown_name("group", name, groups())));
    }
    let Some(hub) = &config.hub else { return Ok(()) };
    let wrong = |key: &str, message: &str| Err(Mistake::new(&["hub", key], message));
    if hub.seats > MOST_SEATS {
        return wrong("seats", &format!("must be at most {MOST_SEATS}"));
    }
    if hub.servers.len() == 2 {
        return wrong("servers", "a cluster of two stops when either fails; name one server, or three or more");
    }
    if hub.servers.len() > 1 && hub.servers.iter().any(|server| server.cluster_side().is_none()) {
        return wrong("servers", "a cluster also uses each port plus 2000; choose ports below 63536");
    }
    Ok(())
}

pub(super) fn endpoints(config: &Config) -> Vec<Endpoint> {
    let link = config.fleet.iter().flat_map(|fleet| &fleet.servers).map(|server| ("fleet link", server));
    let hub = config.hub.iter().flat_map(|hub| &hub.servers).map(|server| ("fleet hub", server));
    link.chain(hub).map(|(purpose, server)| Endpoint::dial(purpose, &server.host, server.port)).collect()
}
