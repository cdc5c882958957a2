//! Why a case could not be opened, found or moved on.

use linesman_core::CaseId;
use linesman_core::device::UnknownDevice;
use linesman_store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum CaseError {
    #[error("there is no {0} among the cases that you may see; `linesman case list` shows them")]
    Unknown(CaseId),
    /// The case exists, and what was asked of it does not.
    #[error("{0}")]
    Missing(String),
    #[error(transparent)]
    UnknownDevice(#[from] UnknownDevice),
    /// The request or the configuration is wrong, and the message says how.
    #[error("{0}")]
    Invalid(String),
    /// The case is not in a state that allows this.
    #[error("{0}")]
    Conflict(String),
    #[error("the service is stopping or reloading; {0} is paused, and goes on when the service is back")]
    Parked(CaseId),
    #[error("the work on the case broke off: {0}")]
    BrokeOff(#[from] tokio::task::JoinError),
    #[error("a case's stored state cannot be read or written: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}
