//! What a playbook works with.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use linesman_core::{Collection, Halt, Inventory, Operation};

use crate::topology::Topology;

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

    /// Lets time pass between two samples. A recording need not wait.
    async fn pause(&self, duration: Duration);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// An earlier answer in this case will do.
    Reuse,
    /// Ask the device again.
    Resample,
}
