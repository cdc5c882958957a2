//! The signed evidence log, and the durable state that is kept beside it. docs/reference/evidence.md gives the formats.
//!
//! Internal to Linesman, with no stable API.

mod audit;
pub mod backup;
mod batch;
pub mod bundle;
mod checkpoint;
mod commit;
mod disk;
mod envelope;
mod erasure;
mod error;
mod holds;
mod keyring;
mod keys;
mod merkle;
mod migration;
mod opening;
mod origin;
mod reading;
mod record;
mod rotation;
mod seal;
mod state;
mod statement;
mod store;
mod tables;
mod writer;

pub use audit::{Inclusion, Verified};
pub use batch::Batch;
pub use checkpoint::{Checkpoint, PublicKey};
pub use erasure::{Erased, InUse};
pub use error::StoreError;
pub use holds::Hold;
pub use origin::Origin;
pub use reading::Filter;
pub use record::{Entry, Header, Record, RecordKind};
pub use state::{Plain, Sealed, Table, number_key};
pub use store::Store;
