//! `[backups]`: where the service writes backups, how often, and who can read them.

use std::path::PathBuf;
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::values;
use crate::Recipients;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Backups {
    pub folder: PathBuf,
    #[serde(deserialize_with = "recipients")]
    pub recipients: Recipients,
    #[serde(default = "daily", deserialize_with = "values::duration")]
    pub every: Duration,
    /// How many are left in the folder.
    #[serde(default = "a_week_of_them", deserialize_with = "values::count")]
    pub keep: usize,
}

fn daily() -> Duration {
    Duration::from_secs(24 * 3600)
}

fn a_week_of_them() -> usize {
    7
}

fn recipients<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Recipients, D::Error> {
    Recipients::parse(&values::lines::<_, Vec<String>>(deserializer)?).map_err(D::Error::custom)
}
