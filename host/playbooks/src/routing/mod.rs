//! Why routes are missing or wrong.

mod astray;
mod bgp_peer;
mod bgp_resets;
mod bgp_route;
mod bgp_session;
mod bgp_settings;
mod bgp_use;
mod hidden;
mod isis;
mod missing;
mod ospf;
mod policy;

use std::net::IpAddr;

use linesman_core::FaultKind;

use crate::cause::Cause;
use crate::reading::{Fact, Reading};
use crate::scene::Scene;

/// What one adjacency or session has to say about a missing route.
#[derive(Debug, Default)]
pub struct Findings {
    /// Faults that keep the route from crossing.
    pub causes: Vec<Cause>,
    /// The route is not offered to this protocol. That is a fault only if no other was meant to carry it.
    pub omissions: Vec<(&'static str, Cause)>,
}

impl From<Vec<Cause>> for Findings {
    fn from(causes: Vec<Cause>) -> Self {
        Self { causes, omissions: Vec::new() }
    }
}

impl Findings {
    fn omission(protocol: &'static str, cause: Cause) -> Self {
        Self { causes: Vec::new(), omissions: vec![(protocol, cause)] }
    }

    fn add(&mut self, other: Self) {
        self.causes.extend(other.causes);
        self.omissions.extend(other.omissions);
    }
}

impl Scene<'_> {
    /// Whether it is worth asking the node about a protocol.
    pub async fn runs(&mut self, node: &str, protocol: &str) -> bool {
        self.map.is_router(node)
            && !self.map.silent.contains(node)
            && self.stopped_daemon(node, protocol).await.is_none()
    }

    async fn stopped_daemon(&mut self, node: &str, protocol: &str) -> Option<(Reading, Fact)> {
        let daemons = self.read(node, "daemons", "to see which routing protocols it runs").await;
        let daemon = daemons.find("protocol", protocol).filter(|daemon| daemon.boolean("running") == Some(false))?;
        Some((daemons, daemon))
    }

    /// `expected` completes "..., though": it says who needs the daemon.
    async fn daemon_down(&mut self, node: &str, protocol: &str, expected: String) -> Option<Cause> {
        let (daemons, daemon) = self.stopped_daemon(node, protocol).await?;
        let name = daemon.word("name");
        let statement = format!("{name} is not running on {node}.");
        let shown = daemons.lacks(&name, statement.clone()).or_else(|| daemon.shows(&["running"], statement));
        let summary = format!("{name} is not running on {node}, though {expected}.");
        let next = format!("Read the log of {node} to see why {name} stopped, and start it.");
        Some(Cause::new(node, FaultKind::DaemonDown, summary, next).shown_by(shown))
    }

    /// The rows of an operation that belongs to a protocol; none where that does not run.
    async fn read_protocol(&mut self, node: &str, protocol: &str, operation: &str) -> Reading {
        if !self.runs(node, protocol).await {
            return Reading { node: node.to_owned(), collection: None };
        }
        let reason = format!("to compare its {} with its neighbours'", protocol_name(protocol));
        let reading = self.read(node, operation, &reason).await;
        // A platform that lists no daemons says only in this way that it does not run the protocol.
        if reading.is_switched_off() {
            self.unread.remove(&(node.to_owned(), operation.to_owned()));
        }
        reading
    }

    async fn settings_of(&mut self, node: &str, protocol: &str) -> Settings {
        let reading = self.read(node, "routing_config", "to see how its routing is configured").await;
        let facts = reading.facts().into_iter().filter(|setting| setting.is("protocol", protocol)).collect();
        Settings { reading, facts }
    }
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

fn protocol_name(protocol: &str) -> String {
    if protocol == "isis" { "IS-IS".to_owned() } else { protocol.to_uppercase() }
}
