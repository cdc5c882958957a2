//! How a platform words a rejection or an empty result. The classifier gets these as its data.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Each rule is a regular expression, tried on single lines with their outer spaces removed.
/// docs/reference/replies.md says which lines are tried.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReplyRules {
    /// A line that looks like an error but is the answer, such as a probe's `Network is unreachable`.
    pub data: Vec<String>,
    /// The device did not understand the command.
    pub rejected: Vec<String>,
    /// The account may not run the command.
    pub denied: Vec<String>,
    /// The feature is off, not running or not supported.
    pub unavailable: Vec<String>,
    /// A message that could mean either a rejection or an empty result.
    pub unclear: Vec<String>,
    /// The device says that it has nothing to list.
    pub empty: Vec<String>,
    /// Titles, legends and column names, which a table has even with no rows.
    pub headings: Vec<String>,
    /// JSON keys, not patterns, whose values say only where the device looked, such as a VRF's name.
    pub heading_keys: Vec<String>,
    /// Lines that come with any reply and say nothing about it, such as a timestamp.
    pub noise: Vec<String>,
}
