//! The only way from a case to a device.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::{CaseId, Check, Collection, Inventory, Operation, Probing, Replies, Reuse, Sources};

/// Reads devices by inventory name. Every call passes the gate and the limits, and is recorded.
///
/// Dropping a call cancels it: its connection is closed and its turn is given back.
#[async_trait]
pub trait Network: Send + Sync {
    fn inventory(&self) -> &Arc<Inventory>;

    /// What the device's platform can do. Sends nothing.
    async fn platform(&self, device: &str) -> Result<Arc<PlatformFacts>, Halt>;

    /// A failed check is a result, not an error.
    async fn run(&self, device: &str, command: &str, request: &Request) -> Result<Check, Halt>;

    async fn collect(&self, device: &str, operation: &Operation, request: &Request) -> Result<Collection, Halt>;

    /// The site's other sources. A recording has none.
    fn sources(&self) -> Option<&dyn Sources> {
        None
    }
}

/// Who asks, and why. It goes into each record.
#[derive(Debug, Clone, Default)]
pub struct Request {
    pub requester: String,
    pub reason: String,
    pub case: Option<CaseId>,
    /// Bounds waiting, retries and the command together. Without it, a call waits its turn.
    pub time_left: Option<Duration>,
    /// Where an operation leaves its replies, for the asker's later ones.
    pub replies: Option<Replies>,
    /// Which of those it may take in place of sending the command. Without it, it takes none.
    pub reuse: Option<Reuse>,
    pub probing: Probing,
    /// A device that its first way does not reach is unreachable, whatever other ways it has.
    pub first_way_only: bool,
}

#[derive(Debug, Clone, Default)]
pub struct PlatformFacts {
    pub name: String,
    /// The operations that it can render as commands.
    pub operations: Vec<String>,
    /// The operations whose replies it can also parse into rows.
    pub parsed_operations: Vec<String>,
    /// The command families that the gate allows, for people and models to read.
    pub families: Vec<String>,
    /// The plugin author's advice to a planner. Untrusted.
    pub notes: Vec<String>,
}

/// Why a call gave no result at all.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    #[error(transparent)]
    UnknownDevice(#[from] crate::device::UnknownDevice),
    #[error("the evidence log cannot be written, so nothing is sent: {0}")]
    Log(String),
    #[error("the platform's plugin cannot be used: {0}")]
    Plugin(String),
    /// The caller's own budget, scope or cancellation.
    #[error("{0}")]
    Stopped(String),
}
