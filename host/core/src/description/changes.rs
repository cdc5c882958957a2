//! The document in which a platform plugin declares every line that a change can send.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The newest version of the document that this host reads.
pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChangeRules {
    /// The version of this document's format.
    pub format: u32,
    /// Enters configuration.
    pub begin: Vec<String>,
    /// Puts the lines into effect, and leaves configuration.
    pub finish: Vec<String>,
    /// Leaves configuration after a line was rejected.
    #[serde(default)]
    pub abandon: Vec<String>,
    /// Copies the running configuration to the one that the device starts with.
    #[serde(default)]
    pub save: Vec<String>,
    /// What is in effect also outlasts a restart, so there is nothing to save.
    #[serde(default)]
    pub always_saved: bool,
    /// Patterns for what the device says when it takes a line. Any other reply counts as a rejection.
    #[serde(default)]
    pub accepted: Vec<String>,
    /// Patterns for a line which says that the device took it, whatever warnings stand beside that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub succeeded: Vec<String>,
    /// Patterns for a line that outweighs such a one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timer: Option<Timer>,
    /// For each operation, templates of the lines that it may send, such as `interface {interface}`.
    pub operations: BTreeMap<String, Vec<String>>,
}

/// The device's own timed rollback. Its lines may hold `{minutes}`, `{clock}` (as 00:05:00) and `{session}` (a name).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Timer {
    /// A read that shows whether the device is set up for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub needs: Option<TimerNeeds>,
    pub status: TimerStatus,
    pub begin: Vec<String>,
    pub finish: Vec<String>,
    #[serde(default)]
    pub abandon: Vec<String>,
    /// Stops the timer, and keeps the change.
    pub confirm: Vec<String>,
    /// Makes the device roll back now. Without it, the lines that undo the change must also stop the timer.
    #[serde(default)]
    pub revert: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TimerNeeds {
    /// It passes the gate as any read does.
    pub command: String,
    /// Searched for in the reply.
    pub pattern: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TimerStatus {
    /// It passes the gate as any read does.
    pub command: String,
    /// Found in the reply while a timer runs.
    pub running: String,
    /// Found in the reply otherwise. With neither, the state is not known.
    pub idle: String,
}

impl ChangeRules {
    /// Every line or template, by what it is for.
    pub fn lines(&self) -> Vec<(String, &[String])> {
        let mut groups: Vec<(&str, &[String])> =
            vec![("begin", &self.begin), ("finish", &self.finish), ("abandon", &self.abandon), ("save", &self.save)];
        if let Some(Timer { begin, finish, abandon, confirm, revert, .. }) = &self.timer {
            groups.extend([
                ("timer.begin", &begin[..]),
                ("timer.finish", finish),
                ("timer.abandon", abandon),
                ("timer.confirm", confirm),
                ("timer.revert", revert),
            ]);
        }
        let operations = self.operations.iter().map(|(name, lines)| (format!("operations.{name}"), &lines[..]));
        let all = groups.into_iter().map(|(name, lines)| (name.to_owned(), lines)).chain(operations);
        all.filter(|(_, lines)| !lines.is_empty()).collect()
    }
}
