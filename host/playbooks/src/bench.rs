//! What a playbook works with.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use linesman_core::table::Condition;
use linesman_core::{Collection, Halt, Inventory, Operation, Query, Topic, Window};

use crate::topology::Topology;
use crate::{Followed, Observation};

/// A case's view of the network, which applies its scope and budget.
#[async_trait]
pub trait Bench: Send + Sync {
    /// The devices that this case may ask.
    fn inventory(&self) -> &Inventory;

    /// The site's stored map, if it has one.
    fn topology(&self) -> Option<&Topology> {
        None
    }

    /// Whether the device's platform gives rows for the operation. Sends nothing.
    async fn has_rows(&self, device: &str, operation: &str) -> bool;

    /// `reason` goes into the record, and says why the device joined the case if it is new to it.
    async fn collect(
        &self,
        device: &str,
        operation: &Operation,
        reason: &str,
        freshness: Freshness,
    ) -> Result<Arc<Collection>, Halt>;

    /// Like [`Self::collect`], and free to leave out rows that fail a condition.
    async fn collect_where(
        &self,
        device: &str,
        operation: &Operation,
        _conditions: &[Condition],
    ) -> Result<Arc<Collection>, Halt> {
        self.collect(device, operation, "to collect it", Freshness::Reuse).await
    }

    /// Told of each way that a procedure follows through the network.
    fn followed(&self, _path: Followed) {}

    /// Lets time pass between two samples. A recording need not wait.
    async fn pause(&self, duration: Duration);

    /// The stretch of time that the case is about.
    fn window(&self) -> Option<Window> {
        None
    }

    /// Whether a source other than the device is set up for this. Sends nothing.
    fn has_source(&self, _topic: Topic, _node: Option<&str>) -> bool {
        false
    }

    /// The answer of the first source that gives one, or else the last failure.
    async fn query(&self, query: Query, _reason: &str) -> Result<Arc<Collection>, Halt> {
        Err(Halt::Stopped(format!("there is no source of {}", query.about)))
    }

    /// Records two observations that give one attribute different values, whatever the verdict.
    fn contrast(&self, _attribute: &str, _observations: [&Observation; 2]) {}
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// An earlier answer in this case will do.
    Reuse,
    /// Ask the device again.
    Resample,
}
