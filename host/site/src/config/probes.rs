//! `[probes]`: where pings, traceroutes and TCP probes may go, and how many.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::values;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Probes {
    #[serde(deserialize_with = "prefixes")]
    pub exclude: Vec<IpNet>,
    /// Commands, for each question of a case.
    #[serde(deserialize_with = "values::count")]
    pub per_target: usize,
}

impl Default for Probes {
    fn default() -> Self {
        Self { exclude: Vec::new(), per_target: 24 }
    }
}

fn prefixes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<IpNet>, D::Error> {
    let prefix = |text: &String| {
        let parsed = text.parse::<IpNet>().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from));
        let wrong = || D::Error::custom(format!("{text:?} is no prefix or address; write it as \"192.0.2.0/24\""));
        parsed.map(|prefix| prefix.trunc()).ok_or_else(wrong)
    };
    values::lines::<_, Vec<String>>(deserializer)?.iter().map(prefix).collect()
}
