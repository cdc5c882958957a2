//! Why an alert or a message could not be taken, found or stored.

use linesman_investigate::CaseError;
use linesman_store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum AlertError {
    /// The request or the configuration is wrong, and the message says how.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Unknown(String),
    #[error("{0}")]
    Conflict(String),
    #[error(transparent)]
    Case(#[from] CaseError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the work was cut short: {0}")]
    Task(#[from] tokio::task::JoinError),
}
