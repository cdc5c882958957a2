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
    /// The domains whose names may be looked up, beside those that are reserved for private use.
    #[serde(deserialize_with = "domains")]
    pub domains: Vec<String>,
    /// The name servers that may be asked, beside those at private addresses.
    #[serde(deserialize_with = "prefixes")]
    pub resolvers: Vec<IpNet>,
}

impl Default for Probes {
    fn default() -> Self {
        Self { exclude: Vec::new(), per_target: 24, domains: Vec::new(), resolvers: Vec::new() }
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

fn domains<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let domains = values::lines::<_, Vec<String>>(deserializer)?;
    match domains.iter().find(|domain| !linesman_core::dns_name::is_well_formed(&format!("a.{domain}"))) {
        Some(wrong) => Err(D::Error::custom(format!("{wrong:?} is no domain; write it as \"corp.example.com\""))),
        None => Ok(domains),
    }
}
