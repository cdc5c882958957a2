//! The signed evidence log, and the durable state that is kept beside it. docs/evidence.md gives the formats.
//!
//! Internal to Linesman, with no stable API.

mod audit;
pub mod backup;
mod batch;
pub mod bundle;
mod checkpoint;
mod disk;
mod error;
mod keys;
mod merkle;
mod reading;
mod record;
mod retention;
mod rotation;
mod seal;
mod statement;
mod store;
mod tables;
mod writer;

pub use audit::{Inclusion, Verified};
pub use batch::Batch;
pub use checkpoint::{Checkpoint, PublicKey};
pub use error::StoreError;
pub use reading::Filter;
pub use record::{Entry, Header, Record, RecordKind};
pub use retention::{Erased, Hold};
pub use store::Store;
