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

/// Why a device rejected a command. A classifier says so by the tag that begins its reason, which is part of the
/// plugin interface and of the record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rejection {
    /// It does not know the command.
    NotAccepted,
    /// The account lacks the privilege.
    Denied,
    /// The feature is off.
    NotAvailable,
}

impl Rejection {
    pub fn tag(self) -> &'static str {
        match self {
            Self::NotAccepted => "not accepted",
            Self::Denied => "denied",
            Self::NotAvailable => "not available",
        }
    }

    /// The detail of a check that was rejected with these words.
    pub fn detail(self, words: &str) -> String {
        format!("{}: {words}", self.tag())
    }

    /// A detail's tag and the words after it. A plugin's own classifier may give no tag.
    pub fn parse(detail: &str) -> Option<(Self, &str)> {
        let (tag, words) = detail.split_once(':').unwrap_or((detail, ""));
        let known = [Self::NotAccepted, Self::Denied, Self::NotAvailable].into_iter().find(|it| it.tag() == tag)?;
        Some((known, words.trim_start()))
    }

    pub fn of(outcome: Outcome, detail: Option<&str>) -> Option<Self> {
        Some(Self::parse(detail.filter(|_| outcome == Outcome::Rejected)?)?.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_tag_of_a_rejection_says_why() {
        let of = |outcome, detail| Rejection::of(outcome, Some(detail));
        assert_eq!(of(Outcome::Rejected, "not available: % BGP: not active"), Some(Rejection::NotAvailable));
        assert_eq!(of(Outcome::Rejected, "not accepted: denied: it"), Some(Rejection::NotAccepted));
        assert_eq!(of(Outcome::Rejected, "not available while the card boots"), None);
        assert_eq!(of(Outcome::Refused, "denied: by the policy"), None);
    }
}
