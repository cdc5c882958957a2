//! `[plugins]`: whose signatures the site trusts.

use serde::Deserialize;

use super::values;

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Plugins {
    pub publishers: Vec<Publisher>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Publisher {
    #[serde(deserialize_with = "values::line")]
    pub name: String,
    /// The publisher's public key, as the plugin commands print it.
    #[serde(deserialize_with = "values::line")]
    pub key: String,
}
