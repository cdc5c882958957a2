//! The ways to a device's command line.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::EvidenceId;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "by", rename_all = "kebab-case")]
pub enum Way {
    Ssh {
        host: String,
        port: u16,
    },
    Telnet {
        host: String,
        port: u16,
    },
    /// A line of one of the site's console servers.
    Console {
        server: String,
        line: String,
        /// The name in the device's prompt, if that is not its name in the inventory.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        hostname: Option<String>,
    },
}

impl Way {
    /// The `source` of the records of what came this way.
    pub fn source(&self) -> &'static str {
        match self {
            Self::Ssh { .. } => "ssh",
            Self::Telnet { .. } => "telnet",
            Self::Console { .. } => "console",
        }
    }

    pub fn is_ssh(&self) -> bool {
        matches!(self, Self::Ssh { .. })
    }

    pub fn is_console(&self) -> bool {
        matches!(self, Self::Console { .. })
    }
}

/// As the inventory's `ways` column takes it.
impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ssh { host, port } | Self::Telnet { host, port } if host.contains(':') => {
                write!(f, "{}://[{host}]:{port}", self.source())
            }
            Self::Ssh { host, port } | Self::Telnet { host, port } => write!(f, "{}://{host}:{port}", self.source()),
            Self::Console { server, line, .. } => write!(f, "console:{server}:{line}"),
        }
    }
}

/// A device's first way was unreachable, and a later one answered.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Detour {
    pub answered: Way,
    /// The record of each way that was tried, a line for each.
    pub evidence: EvidenceId,
    /// The first line of that record.
    pub first_try: String,
}
