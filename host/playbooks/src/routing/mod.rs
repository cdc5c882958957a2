//! Why routes are missing or wrong.

mod astray;
mod bgp_peer;
mod bgp_resets;
mod bgp_route;
mod bgp_session;
mod bgp_settings;
mod bgp_use;
mod igp;
mod isis;
mod missing;
mod ospf;
mod policy;
mod policy_conditions;
mod statics;

use std::net::IpAddr;

use linesman_core::location::Stage;
use linesman_core::symptom::Routing;
use linesman_core::{FaultKind, Operation};

pub use self::astray::{displaced, explain};
pub use self::bgp_peer::{bgp_peers, carries_family, peer_node};
pub use self::bgp_resets::resetting_sessions;
pub use self::bgp_route::examine_announcement;
pub use self::bgp_session::examine_session;
pub use self::igp::adjacency;
pub use self::missing::examine_link;
pub use self::statics::announces_pool;
use crate::cause::Cause;
use crate::reading::{Fact, Reading};
use crate::scene::{Ask, Scene};
use crate::tables::family;

/// Whether it is worth asking the node about a protocol.
pub async fn runs(scene: &mut Scene<'_>, node: &str, protocol: &str) -> bool {
    scene.map.is_router(node)
        && !scene.map.silent.contains(node)
        && stopped_daemon(scene, node, protocol).await.is_none()
}

async fn stopped_daemon(scene: &mut Scene<'_>, node: &str, protocol: &str) -> Option<(Reading, Fact)> {
    let daemons = scene.read(node, "daemons", "to see which routing protocols it runs").await;
    let daemon = daemons
        .find("protocol", of_family(scene, protocol))
        .filter(|daemon| daemon.boolean("running") == Some(false))?;
    Some((daemons, daemon))
}

/// `expected` completes "..., though": it says who needs the daemon.
async fn daemon_down(scene: &mut Scene<'_>, node: &str, protocol: &str, expected: String) -> Option<Cause> {
    let (daemons, daemon) = stopped_daemon(scene, node, protocol).await?;
    let name = daemon.word("name");
    let statement = format!("{name} is not running on {node}.");
    let shown = daemons.lacks(&name, statement.clone()).or_else(|| daemon.shows(&["running"], statement));
    let summary = format!("{name} is not running on {node}, though {expected}.");
    let next = format!("Read the log of {node} to see why {name} stopped, and start it.");
    Some(Cause::new(node, FaultKind::DaemonDown, summary, next).at(Stage::Session).shown_by(shown))
}

/// OSPF for IPv6 is a protocol of its own, with its own daemon and settings.
fn of_family<'a>(scene: &Scene<'_>, protocol: &'a str) -> &'a str {
    if protocol == "ospf" && scene.map.ipv6 { "ospf6" } else { protocol }
}

/// The rows of an operation that belongs to a protocol; none where that does not run.
pub async fn read_protocol(scene: &mut Scene<'_>, node: &str, protocol: Routing, operation: &str) -> Reading {
    if !runs(scene, node, protocol.as_str()).await {
        return Reading { node: node.to_owned(), collection: None };
    }
    let mut operation = Operation::new(operation);
    if protocol == Routing::Ospf && scene.map.ipv6 {
        operation = operation.with("family", family(true));
    }
    scene.ask(Ask::new(node, operation), &format!("to compare its {protocol} with its neighbours'")).await
}

async fn settings_of(scene: &mut Scene<'_>, node: &str, protocol: &str) -> Settings {
    let reading = scene.read(node, "routing_config", "to see how its routing is configured").await;
    let (protocol, family) = (of_family(scene, protocol), family(scene.map.ipv6));
    let applies = |it: &Fact| {
        it.is("protocol", protocol)
            && (it.is("name", "enable") || it.text("family").is_none_or(|own| own.starts_with(family)))
    };
    let facts = reading.facts().into_iter().filter(applies).collect();
    Settings { reading, facts }
}

/// One protocol's configuration on one node.
struct Settings {
    reading: Reading,
    facts: Vec<Fact>,
}

impl Settings {
    fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Fact> {
        self.facts.iter().filter(move |setting| setting.is("name", name))
    }

    fn for_peer<'a>(&'a self, name: &'a str, peer: &Fact) -> Option<&'a Fact> {
        let names = [peer.text("neighbor"), peer.text("group")];
        self.named(name).find(|setting| setting.text("neighbor").is_some() && names.contains(&setting.text("neighbor")))
    }

    fn covering<'a>(&'a self, name: &'a str, address: IpAddr) -> Option<&'a Fact> {
        let length =
            |setting: &&Fact| setting.prefix("value").filter(|net| net.contains(&address)).map(|net| net.prefix_len());
        self.named(name).filter(|setting| length(setting).is_some_and(|length| length > 0)).max_by_key(length)
    }
}
