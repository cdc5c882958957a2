//! How a platform's terminal behaves: prompts, pagers and login steps.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TerminalRules {
    /// Patterns for a prompt that waits for a command.
    pub prompts: Vec<String>,
}
