//! The way that a procedure followed through the network, for a case's picture. It is stored: fields are only added.

use linesman_core::{Link, LinkEnd};
use serde::{Deserialize, Serialize};

use crate::flow::Path;
use crate::map::Side;
use crate::plain::{Direction, Outcome};
use crate::scene::distinct;
use crate::walk::Hop;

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
    pub(crate) fn of_flow(path: &Path) -> Self {
        let routed: Vec<_> = path.forward.hops.iter().chain(&path.back.hops).filter_map(Hop::link).collect();
        let end = |side: &Side| LinkEnd {
            device: side.node.clone(),
            interface: Some(side.interface.clone()).filter(|name| name != "?"),
        };
        let legs = distinct(path.links.iter().chain(&routed)).into_iter();
        let legs = legs
            .map(|link| Leg { link: Link { a: end(&link.near), b: end(&link.far) }, routed: routed.contains(link) });
        let failing = path.trial.fails() || !path.is_routed();
        Self { from: path.flow.from.name(), to: path.flow.to.name(), legs: legs.collect(), failing }
    }

    pub(crate) fn of_routes(source: &str, target: &str, way: &Direction) -> Self {
        let legs = way.hops.iter().filter_map(|hop| {
            let a = LinkEnd { device: hop.device.clone(), interface: hop.interface.clone() };
            Some(Leg {
                link: Link { a, b: LinkEnd { device: hop.next_device.clone()?, interface: None } },
                routed: true,
            })
        });
        let failing = way.ends.iter().any(|end| !matches!(end.outcome, Outcome::Arrives | Outcome::Attached));
        Self { from: source.to_owned(), to: target.to_owned(), legs: legs.collect(), failing }
    }
}
