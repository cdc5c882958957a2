//! The commands that a platform declares as reads.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CommandRules {
    /// A read verb and at least one keyword each, such as `show ip`.
    pub families: Vec<String>,
}
