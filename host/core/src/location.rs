//! Where in a device a packet or a route is lost. The words are public: they are added, never removed or renamed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Port,
    SourceCheck,
    Filter,
    DestinationNat,
    PolicyRule,
    Route,
    Forwarding,
    Ttl,
    Mtu,
    SourceNat,
    Neighbor,
    Link,
    Delivery,
    // The steps of a route, from its origin on.
    Origination,
    Session,
    Advertisement,
    Acceptance,
    Installation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    /// From the flow's source to its destination.
    Forward,
    Reverse,
}

impl Stage {
    /// For a sentence.
    pub fn name(self) -> &'static str {
        match self {
            Self::Port => "port",
            Self::SourceCheck => "source check",
            Self::Filter => "filter",
            Self::DestinationNat => "destination NAT",
            Self::PolicyRule => "policy rule",
            Self::Route => "route",
            Self::Forwarding => "forwarding",
            Self::Ttl => "TTL",
            Self::Mtu => "MTU",
            Self::SourceNat => "source NAT",
            Self::Neighbor => "neighbour",
            Self::Link => "link",
            Self::Delivery => "delivery",
            Self::Origination => "origination",
            Self::Session => "session",
            Self::Advertisement => "advertisement",
            Self::Acceptance => "acceptance",
            Self::Installation => "installation",
        }
    }
}
