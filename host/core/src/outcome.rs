//! How a check ended.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a check ended. Only `Data` and `Empty` say anything about the network.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// The device answered in full and listed something.
    Data,
    /// The device accepted the command and listed nothing.
    Empty,
    /// The device did not accept the command: syntax, privilege, or a feature that is off.
    Rejected,
    /// The reply is whole, but no rule could tell what it is.
    Unclear,
    /// The reply reached a size or page cap.
    Truncated,
    /// The reply did not end in time.
    Timeout,
    /// The connection ended before the reply did.
    Disconnected,
    /// No usable session could be opened.
    Unreachable,
    /// The device refused the credential, or the credential is set aside.
    AuthFailed,
    /// The device's host key is not pinned, so no credential was offered.
    HostKeyMismatch,
    /// The limits gave the command no turn before its deadline.
    RateLimited,
    /// Linesman did not send the command.
    Refused,
}

impl Outcome {
    /// Whether the reply can support a claim about the network.
    pub fn succeeded(self) -> bool {
        matches!(self, Self::Data | Self::Empty)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Data => "data",
            Self::Empty => "empty",
            Self::Rejected => "rejected",
            Self::Unclear => "unclear",
            Self::Truncated => "truncated",
            Self::Timeout => "timeout",
            Self::Disconnected => "disconnected",
            Self::Unreachable => "unreachable",
            Self::AuthFailed => "auth-failed",
            Self::HostKeyMismatch => "host-key-mismatch",
            Self::RateLimited => "rate-limited",
            Self::Refused => "refused",
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
