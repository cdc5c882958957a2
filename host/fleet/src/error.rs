//! What can go wrong in a fleet.

use std::path::{Path, PathBuf};

use linesman_store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum FleetError {
    /// What was asked for, or configured, makes no sense.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Unknown(String),
    /// What was asked for is sound, but the state of things does not allow it.
    #[error("{0}")]
    Conflict(String),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("NATS: {0}")]
    Nats(String),
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl FleetError {
    pub(crate) fn at(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }

    pub(crate) fn nats(cause: impl ToString) -> Self {
        Self::Nats(cause.to_string())
    }
}

impl From<serde_json::Error> for FleetError {
    fn from(error: serde_json::Error) -> Self {
        Self::Failed(format!("the fleet's data is damaged: {error}"))
    }
}

impl From<rcgen::Error> for FleetError {
    fn from(error: rcgen::Error) -> Self {
        Self::Failed(format!("a certificate could not be made: {error}"))
    }
}

impl From<tokio::task::JoinError> for FleetError {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Failed(error.to_string())
    }
}
