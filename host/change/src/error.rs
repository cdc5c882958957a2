//! Why a request about a change was not carried out.

use linesman_core::device::UnknownDevice;
use linesman_core::{ChangeId, Halt};
use linesman_store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    #[error("there is no {0}; `linesman change list` shows the changes")]
    Unknown(ChangeId),
    /// The request makes no sense.
    #[error("{0}")]
    Invalid(String),
    /// Not for this person.
    #[error("{0}")]
    Forbidden(String),
    /// Not as things stand.
    #[error("{0}")]
    Conflict(String),
    #[error("a stored change cannot be read: {0}")]
    Unreadable(String),
    #[error(transparent)]
    Halt(#[from] Halt),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<UnknownDevice> for ChangeError {
    fn from(error: UnknownDevice) -> Self {
        Self::Invalid(error.to_string())
    }
}
