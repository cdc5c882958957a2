//! What can go wrong with stored evidence.

use std::path::{Path, PathBuf};

use linesman_core::EvidenceId;

#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    #[error("there is no record {0}")]
    NoSuchRecord(EvidenceId),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("the store failed: {0}")]
    Database(String),
    #[error(
        "the store, state/store.redb, {0}. Put the file back, or make the site again with `linesman restore BACKUP DIR`. \
         If there is no copy, `linesman evidence new-log` starts a new log under a new key"
    )]
    Unusable(String),
    #[error("the store is closed")]
    Closed,
    #[error(
        "{what} has format {found}, and this Linesman reads up to {known}; use a newer release. It was not changed"
    )]
    NewerFormat { what: &'static str, found: u32, known: u32 },
    #[error("{0}")]
    BadKey(String),
    #[error(
        "the store's disk is full: {} MiB are free, and evidence.min_free asks for {}. Work goes on once there is room",
        free >> 20,
        needed >> 20
    )]
    NoRoom { free: u64, needed: u64 },
    /// The state of things does not allow it.
    #[error("{0}")]
    Refused(String),
    /// The evidence is not what was signed.
    #[error("verification failed: {0}")]
    Invalid(String),
}

impl StoreError {
    pub(crate) fn at(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause: cause.to_string() }
    }
}

pub(crate) fn invalid(why: impl Into<String>) -> StoreError {
    StoreError::Invalid(why.into())
}

macro_rules! from_database_errors {
    ($($error:ty),*) => {$(
        impl From<$error> for StoreError {
            fn from(error: $error) -> Self {
                match redb::Error::from(error) {
                    error @ (redb::Error::Corrupted(_)
                    | redb::Error::TableDoesNotExist(_)
                    | redb::Error::TableTypeMismatch { .. }) => Self::Unusable(format!("is damaged ({error})")),
                    error => Self::Database(error.to_string()),
                }
            }
        }
    )*};
}

from_database_errors!(
    redb::DatabaseError,
    redb::TransactionError,
    redb::TableError,
    redb::StorageError,
    redb::CommitError
);
