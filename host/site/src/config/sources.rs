//! `[sources]`: logs, metrics, intent, history, runbooks and MCP servers. docs/how-to/sources.md lists every key.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use linesman_core::source::DEVICE;
use linesman_core::{Device, Topic};
use serde::Deserialize;

use super::receivers::{Flows, Syslog, Traps};
use super::source_servers::{McpServer, NetBox, Prometheus, Snmp};
use super::{Mistake, anchored, values};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sources {
    pub syslog: Option<Syslog>,
    pub traps: Option<Traps>,
    pub flows: Option<Flows>,
    pub prometheus: Option<Prometheus>,
    /// The last that holds a device is its own.
    pub snmp: Vec<Snmp>,
    pub netbox: Option<NetBox>,
    pub intent: Intent,
    pub snapshots: Option<Snapshots>,
    pub knowledge: Knowledge,
    pub mcp: BTreeMap<String, McpServer>,
    /// The last that fits a question decides.
    pub authority: Vec<Authority>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Intent {
    /// Interfaces, in CSV or TOML.
    #[serde(deserialize_with = "paths")]
    pub files: Vec<PathBuf>,
    /// A folder with a file for each device.
    pub configurations: Option<PathBuf>,
    /// A git repository of such files, as Oxidized keeps.
    pub git: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Snapshots {
    #[serde(deserialize_with = "values::duration")]
    pub every: Duration,
    #[serde(deserialize_with = "values::duration")]
    pub keep: Duration,
    /// Of the stored tables and the replies behind them.
    #[serde(deserialize_with = "values::large_size")]
    pub max_size: u64,
    /// A table with more rows is skipped.
    pub max_rows: usize,
    /// Selectors. None: every device.
    #[serde(deserialize_with = "values::lines")]
    pub devices: Vec<String>,
    /// Patterns for lines that change by themselves, on top of the host's own.
    #[serde(deserialize_with = "values::lines")]
    pub ignore: Vec<String>,
}

impl Default for Snapshots {
    fn default() -> Self {
        let (every, keep) = (Duration::from_secs(3600), Duration::from_secs(30 * 86_400));
        Self { every, keep, max_size: 1 << 30, max_rows: 20_000, devices: Vec::new(), ignore: Vec::new() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Knowledge {
    #[serde(deserialize_with = "paths")]
    pub folders: Vec<PathBuf>,
}

fn paths<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
    Ok(values::lines::<_, Vec<String>>(deserializer)?.into_iter().map(PathBuf::from).collect())
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Authority {
    pub about: Topic,
    pub source: String,
    /// Selectors. None: every device.
    #[serde(default, deserialize_with = "values::lines")]
    pub devices: Vec<String>,
}

impl Sources {
    /// The sources that can answer a topic, in their usual order.
    pub fn of_topic(topic: Topic) -> &'static [&'static str] {
        match topic {
            Topic::Now => &[DEVICE, "snmp"],
            Topic::Logs => &["syslog", DEVICE],
            Topic::Metrics => &["prometheus"],
            Topic::Intent => &["netbox", "files", "git"],
            Topic::Changes => &["snapshots", "git"],
            Topic::Knowledge => &["knowledge"],
            Topic::Tool => &["mcp"],
            Topic::Traps => &["traps"],
            Topic::Flows => &["flows"],
        }
    }

    pub fn is_configured(&self, source: &str) -> bool {
        match source {
            "syslog" => self.syslog.is_some(),
            "traps" => self.traps.is_some(),
            "flows" => self.flows.is_some(),
            "prometheus" => self.prometheus.is_some(),
            "snmp" => !self.snmp.is_empty(),
            "netbox" => self.netbox.is_some(),
            "files" => !self.intent.files.is_empty() || self.intent.configurations.is_some(),
            "git" => self.intent.git.is_some(),
            "snapshots" => self.snapshots.is_some(),
            "knowledge" => !self.knowledge.folders.is_empty(),
            "mcp" => !self.mcp.is_empty(),
            other => other == DEVICE,
        }
    }

    pub fn has_any(&self) -> bool {
        let all = Topic::ALL.into_iter().flat_map(Self::of_topic);
        all.filter(|source| **source != DEVICE).any(|source| self.is_configured(source))
    }

    /// Whether a list of selectors, of which none means every device, holds this one.
    pub fn holds(selectors: &[String], device: &Device) -> bool {
        let picks = |selector: &String| selector.eq_ignore_ascii_case(&device.name) || device.matches(selector);
        selectors.is_empty() || selectors.iter().any(picks)
    }

    pub(super) fn settle(&mut self, dir: &Path) -> Result<(), Mistake> {
        let Intent { files, configurations, git } = &mut self.intent;
        let paths = files.iter_mut().chain(configurations).chain(git).chain(&mut self.knowledge.folders);
        paths.for_each(|path| *path = anchored(path, dir));
        self.syslog.iter_mut().try_for_each(|syslog| syslog.settle(dir))?;
        self.traps.iter_mut().try_for_each(|traps| traps.settle(dir))?;
        self.flows.iter().try_for_each(Flows::check)?;
        self.prometheus.iter_mut().try_for_each(|prometheus| prometheus.settle(dir))?;
        self.netbox.iter_mut().for_each(|netbox| netbox.settle(dir));
        self.snmp.iter_mut().enumerate().try_for_each(|(index, snmp)| snmp.settle(index, dir))?;
        self.mcp.iter_mut().try_for_each(|(name, server)| server.settle(name, dir))?;
        for pattern in self.snapshots.iter().flat_map(|snapshots| &snapshots.ignore) {
            if !regex::Regex::new(pattern).is_ok_and(|pattern| !pattern.is_match("")) {
                let message = format!("{pattern:?} is not a regular expression, or matches every line");
                return Err(Mistake::new(&["sources", "snapshots", "ignore"], message));
            }
        }
        for (index, Authority { about, source, .. }) in self.authority.iter().enumerate() {
            let wrong = |message| Err(Mistake::new(&["sources", "authority", &index.to_string(), "source"], message));
            if !Self::of_topic(*about).contains(&source.as_str()) {
                return wrong(format!("for {about}, the sources are {}", Self::of_topic(*about).join(", ")));
            }
            if !self.is_configured(source) {
                return wrong(format!("{source} is not configured; add it under [sources], or remove this entry"));
            }
        }
        Ok(())
    }
}
