//! The signed evidence log, and the durable state that is kept beside it. docs/evidence.md gives the formats.
//!
//! Internal to Linesman, with no stable API.

mod audit;
pub mod bundle;
mod checkpoint;
mod error;
mod keys;
mod merkle;
mod record;
mod seal;
mod store;
mod tables;
mod writer;

pub use audit::Verified;
pub use checkpoint::{Checkpoint, PublicKey};
pub use error::StoreError;
pub use record::{Entry, Header, Record, RecordKind};
pub use store::{Filter, Store};
