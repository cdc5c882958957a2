//! The way that a procedure followed through the network, for a case's picture. It is stored: fields are only added.

use linesman_core::{Link, LinkEnd};
use serde::{Deserialize, Serialize};

use crate::map::{self, Side};
use crate::scene::distinct;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Followed {
    pub from: String,
    pub to: String,
    /// From the source on. Their ends are nodes.
    pub legs: Vec<Leg>,
    /// Whether probes or routes showed something wrong with it.
    pub failing: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Leg {
    #[serde(flatten)]
    pub link: Link,
    /// False where the routes fail, and this is only part of the shortest way.
    pub routed: bool,
}

impl Followed {
    /// `intended` are the links of the shortest way, where the routes fail.
    pub(crate) fn of(from: &str, to: &str, routed: &[map::Link], intended: &[map::Link], failing: bool) -> Self {
        let end = |side: &Side| LinkEnd { device: side.node.clone(), interface: Some(side.interface.clone()) };
        let leg = |link: &map::Link| Leg {
            link: Link { a: end(&link.near), b: end(&link.far) },
            routed: routed.contains(link),
        };
        let legs = distinct(intended.iter().chain(routed)).into_iter().map(leg).collect();
        Self { from: from.to_owned(), to: to.to_owned(), legs, failing }
    }
}
