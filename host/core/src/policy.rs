//! What a site's operator changes in the rules that platforms declare: the `[policy]` section of site.toml.

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::Description;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub allow: Vec<Allowance>,
    /// A denial beats every allowance.
    pub deny: Vec<Denial>,
    /// Patterns for the lines in which the site's AAA servers deny a command.
    pub denied_replies: Vec<String>,
    /// Patterns for the site's own secrets. Each capture group is hidden, or the whole match if there is none.
    pub secrets: Vec<String>,
    /// Not a key of `[policy]`: the prefixes that `[probes]` excludes.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub unprobed: Vec<IpNet>,
    /// Nor are these: the domains whose names `[probes]` lets be looked up, and the public resolvers that may be asked.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub domains: Vec<String>,
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub resolvers: Vec<IpNet>,
}

impl Policy {
    /// Without the entries for other platforms.
    #[must_use]
    pub fn for_platform(&self, description: &Description) -> Self {
        let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let names = || [&description.platform].into_iter().chain(&description.aliases);
        let applies = |platform: &String| names().any(|name| letters(name) == letters(platform));
        let mut policy = self.clone();
        policy.allow.retain(|allowance| applies(&allowance.platform));
        policy.deny.retain(|denial| denial.platform.as_ref().is_none_or(applies));
        policy
    }
}

/// Reads that a platform's profile lacks.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Allowance {
    pub platform: String,
    #[serde(default)]
    pub families: Vec<String>,
    #[serde(default)]
    pub shapes: Vec<String>,
    pub reason: String,
}

/// Reads that this site does not want sent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Denial {
    /// Absent: every platform.
    #[serde(default)]
    pub platform: Option<String>,
    /// How the commands begin.
    pub families: Vec<String>,
    pub reason: String,
}
