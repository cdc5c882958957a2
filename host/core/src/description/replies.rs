//! How a platform words a rejection or an empty result. The classifier gets these as its data.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReplyRules {
    pub rejected: Vec<String>,
    pub empty: Vec<String>,
}
