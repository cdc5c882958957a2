//! `[evidence]`: how long the log keeps text, how much room it needs, and where its checkpoints go.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use url::Url;

use super::{anchored, values};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Evidence {
    /// Absent: for good.
    #[serde(deserialize_with = "values::long_duration")]
    pub keep: Option<Duration>,
    /// Of the records' bodies, as they are stored.
    #[serde(deserialize_with = "values::large_size")]
    pub max_size: Option<u64>,
    /// With less free on the disk, nothing is sent.
    #[serde(deserialize_with = "values::large_size")]
    pub min_free: u64,
    #[serde(deserialize_with = "values::duration")]
    pub checkpoint_every: Duration,
    pub checkpoint_file: Option<PathBuf>,
    /// With its port.
    #[serde(deserialize_with = "collector")]
    pub checkpoint_syslog: Option<Url>,
}

impl Default for Evidence {
    fn default() -> Self {
        Self {
            keep: None,
            max_size: None,
            min_free: 64 << 20,
            checkpoint_every: Duration::from_secs(300),
            checkpoint_file: None,
            checkpoint_syslog: None,
        }
    }
}

impl Evidence {
    pub(super) fn settle(&mut self, dir: &Path) {
        self.checkpoint_file = self.checkpoint_file.as_deref().map(|path| anchored(path, dir));
    }
}

fn collector<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Url>, D::Error> {
    let text: String = values::line(deserializer)?;
    let is_whole = |url: &Url| ["udp", "tcp"].contains(&url.scheme()) && url.has_host() && url.port().is_some();
    let wrong = || D::Error::custom(r#"must be a protocol, a host and a port, such as "tcp://logs.example.net:514""#);
    text.parse().ok().filter(is_whole).map(Some).ok_or_else(wrong)
}
