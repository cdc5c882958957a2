//! The playbooks' procedures as tools for a model. They return facts and no verdict.

use linesman_core::report::Gap;
use serde::Deserialize;

use crate::{Bench, Observation};

#[derive(Debug, Clone, Copy)]
pub struct Sweep {
    pub name: &'static str,
    /// For a model: what it does and which arguments it needs.
    pub description: &'static str,
}

pub const SWEEPS: &[Sweep] = &[
    Sweep {
        name: "path",
        description: "Probes from `source` to `destination`, walks the route both ways and reads what lies where it \
                      breaks. `port` adds the filters on that service. Start here for loss or no reachability.",
    },
    Sweep { name: "links", description: "Compares both ends of each link of `devices`: state, MTU, addresses, loss." },
    Sweep { name: "routing", description: "Compares both ends of each BGP, OSPF and IS-IS adjacency of `devices`." },
    Sweep {
        name: "counters",
        description: "Reads error and drop counters of `devices` twice, and lists those that rose.",
    },
];

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct SweepArguments {
    /// Names or selectors. None means every device in scope.
    pub devices: Vec<String>,
    /// A device, a site, an address or a prefix.
    pub source: Option<String>,
    /// A device, a site, an address or a prefix.
    pub destination: Option<String>,
    pub port: Option<u16>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Swept {
    pub observations: Vec<Observation>,
    pub gaps: Vec<Gap>,
    /// What was looked at, which is all that an empty list of observations speaks for.
    pub examined: Vec<String>,
}

/// What was wrong with the request, and what a valid one looks like.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SweepError(String);

pub async fn sweep(_bench: &dyn Bench, name: &str, _arguments: &SweepArguments) -> Result<Swept, SweepError> {
    Err(SweepError(format!("the sweep {name:?} is not available")))
}
