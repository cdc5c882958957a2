//! The network as a case sees it when whoever opened it is limited to groups of devices. No other device exists.

use std::sync::Arc;

use async_trait::async_trait;
use linesman_core::{
    Check, Collection, Halt, Inventory, Network, Operation, PlatformFacts, Query, Request, Route, Row, Sources, Topic,
};
use linesman_site::config::Group;

use crate::shared::Shared;

struct Confined {
    whole: Arc<dyn Network>,
    inventory: Arc<Inventory>,
}

impl Shared {
    /// With no groups, the whole network.
    pub fn network_within(&self, groups: &[String]) -> Arc<dyn Network> {
        let whole = (self.network)();
        if groups.is_empty() {
            return whole;
        }
        let inventory = Arc::new(whole.inventory().only(|device| Group::any_holds(&self.groups, groups, device)));
        Arc::new(Confined { whole, inventory })
    }
}

#[async_trait]
impl Network for Confined {
    fn inventory(&self) -> &Arc<Inventory> {
        &self.inventory
    }

    async fn platform(&self, device: &str) -> Result<Arc<PlatformFacts>, Halt> {
        self.whole.platform(&self.inventory.require(device)?.name).await
    }

    async fn run(&self, device: &str, command: &str, request: &Request) -> Result<Check, Halt> {
        self.whole.run(&self.inventory.require(device)?.name, command, request).await
    }

    async fn collect(&self, device: &str, operation: &Operation, request: &Request) -> Result<Collection, Halt> {
        self.whole.collect(&self.inventory.require(device)?.name, operation, request).await
    }

    fn sources(&self) -> Option<&dyn Sources> {
        self.whole.sources().map(|_| self as &dyn Sources)
    }
}

/// Runbooks, past cases and outside tools may speak of any device.
fn is_about_one_device(topic: Topic) -> bool {
    !matches!(topic, Topic::Knowledge | Topic::Tool)
}

#[async_trait]
impl Sources for Confined {
    fn menu(&self) -> Vec<String> {
        let mut menu = self.whole.sources().map(Sources::menu).unwrap_or_default();
        menu.retain(|line| Topic::ALL.into_iter().all(|it| is_about_one_device(it) || !line.starts_with(it.as_str())));
        menu
    }

    fn has(&self, topic: Topic, device: Option<&str>) -> bool {
        is_about_one_device(topic) && self.whole.sources().is_some_and(|sources| sources.has(topic, device))
    }

    fn routes(&self, query: &Query) -> Vec<Route> {
        self.whole.sources().map(|sources| sources.routes(query)).unwrap_or_default()
    }

    async fn ask(&self, route: &Route, query: &Query, request: &Request) -> Result<Collection, Halt> {
        let allowed = self.whole.sources().zip(query.device.as_deref()).filter(|_| is_about_one_device(query.about));
        let (sources, device) =
            allowed.ok_or_else(|| Halt::Stopped("this case may ask sources only about its own devices".into()))?;
        self.inventory.require(device)?;
        sources.ask(route, query, request).await
    }

    fn log_rows(&self, text: &str) -> Vec<Row> {
        self.whole.sources().map(|sources| sources.log_rows(text)).unwrap_or_default()
    }
}
