//! `[alerts]`: how alerts become cases.

use std::collections::BTreeSet;
use std::time::Duration;

use regex::Regex;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Config, Mistake, values};

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Alerts {
    /// The labels that may name an alert's device, tried in order.
    #[serde(deserialize_with = "values::lines")]
    pub device_labels: Vec<String>,
    pub unmatched: Unmatched,
    /// The names of alerts that are stored and nothing more.
    #[serde(deserialize_with = "values::lines")]
    pub ignore: Vec<String>,
    #[serde(deserialize_with = "values::line")]
    pub priority_label: String,
    /// The values of `priority_label` that mean each priority. Any other is normal.
    #[serde(deserialize_with = "values::lines")]
    pub high: Vec<String>,
    #[serde(deserialize_with = "values::lines")]
    pub low: Vec<String>,
    /// From the first alert of a group to its case.
    #[serde(deserialize_with = "values::duration")]
    pub wait: Duration,
    /// How long after its latest alert a group takes another.
    #[serde(deserialize_with = "values::duration")]
    pub window: Duration,
    /// From a case's report to its first look at the alerts that joined it since.
    #[serde(deserialize_with = "values::duration")]
    pub follow_up: Duration,
    /// How many links may lie between the devices of one group.
    pub hops: usize,
    /// How many alerts within a minute are a storm.
    #[serde(deserialize_with = "values::count")]
    pub storm: usize,
    #[serde(deserialize_with = "values::count")]
    pub cases_at_once: usize,
    /// How many cases may wait for their turn.
    #[serde(deserialize_with = "values::count")]
    pub queue: usize,
    /// How long alerts and messages stay listed.
    #[serde(deserialize_with = "values::duration")]
    pub keep: Duration,
    pub syslog: Vec<SyslogRule>,
}

impl Default for Alerts {
    fn default() -> Self {
        let words = |list: &str| list.split(' ').map(str::to_owned).collect();
        Self {
            device_labels: words("instance device hostname host node"),
            unmatched: Unmatched::Keep,
            ignore: words("Watchdog InfoInhibitor DatasourceNoData DatasourceError"),
            priority_label: "severity".into(),
            high: words("critical crit emergency disaster page high p1"),
            low: words("info information informational notice low none"),
            wait: Duration::from_secs(3),
            window: Duration::from_secs(300),
            follow_up: Duration::from_secs(60),
            hops: 2,
            storm: 20,
            cases_at_once: 2,
            queue: 50,
            keep: Duration::from_secs(90 * 24 * 3600),
            syslog: Vec::new(),
        }
    }
}

/// What becomes of an alert that names no device of the inventory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unmatched {
    Keep,
    Investigate,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Priority {
    Low,
    #[default]
    Normal,
    High,
}

impl Priority {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Normal => "normal",
            Self::High => "high",
        }
    }
}

/// Raises an alert for each syslog line that matches. Named groups become its labels.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SyslogRule {
    #[serde(deserialize_with = "values::line")]
    pub name: String,
    #[serde(deserialize_with = "pattern")]
    pub pattern: Regex,
    /// The line that resolves it.
    #[serde(default, deserialize_with = "pattern")]
    pub clear: Option<Regex>,
    /// Selectors. Absent: every device.
    #[serde(default, deserialize_with = "values::lines")]
    pub devices: Option<Vec<String>>,
    #[serde(default)]
    pub priority: Priority,
}

fn pattern<'de, D: Deserializer<'de>, T: From<Regex>>(deserializer: D) -> Result<T, D::Error> {
    match Regex::new(&String::deserialize(deserializer)?) {
        Ok(pattern) if pattern.is_match("") => {
            Err(D::Error::custom("this pattern matches empty text, and so any line"))
        }
        Ok(pattern) => Ok(pattern.into()),
        Err(error) => {
            let error = error.to_string();
            let why = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Err(D::Error::custom(format!("must be a regular expression: {why}")))
        }
    }
}

pub(super) fn check(config: &Config) -> Result<(), Mistake> {
    let groups = |pattern: &Regex| pattern.capture_names().flatten().map(str::to_owned).collect::<BTreeSet<_>>();
    for (index, rule) in config.alerts.syslog.iter().enumerate() {
        if rule.clear.as_ref().is_some_and(|clear| groups(clear) != groups(&rule.pattern)) {
            let message = "must name the same groups as `pattern`, since they tell which alert a line resolves";
            return Err(Mistake::new(&["alerts", "syslog", &index.to_string(), "clear"], message));
        }
    }
    Ok(())
}
