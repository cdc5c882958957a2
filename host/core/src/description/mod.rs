//! The document in which a platform plugin describes its CLI.
//!
//! A plugin returns it once, as JSON. The host compiles it and runs the terminal, the gate and redaction itself.

pub mod changes;
pub mod commands;
pub mod replies;
pub mod terminal;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use changes::ChangeRules;
pub use commands::CommandRules;
pub use replies::ReplyRules;
pub use terminal::TerminalRules;

/// The newest version of the document that this host reads.
pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Description {
    /// The version of this document's format.
    pub format: u32,
    /// The name that inventories use, such as `acme_os`.
    pub platform: String,
    /// The name that people use.
    pub title: String,
    /// The plugin's own version.
    pub version: String,
    /// Other names for the platform.
    #[serde(default)]
    pub aliases: Vec<String>,
    /// Patterns, of which the reply to the `facts` operation holds one if the device is of this platform.
    #[serde(default)]
    pub identity: Vec<String>,
    /// Short advice for a planner, which gets it as untrusted text.
    #[serde(default)]
    pub notes: Vec<String>,
    /// Patterns for this platform's secrets, on top of the host's own. Each capture group is hidden.
    #[serde(default)]
    pub secrets: Vec<String>,
    pub terminal: TerminalRules,
    pub commands: CommandRules,
    #[serde(default)]
    pub replies: ReplyRules,
    /// The operations that the plugin renders as commands.
    #[serde(default)]
    pub operations: Vec<String>,
    /// The operations whose replies it also parses into rows.
    #[serde(default)]
    pub parsed_operations: Vec<String>,
}
