//! Proposals, the risk policy, approvals and the execution of changes. docs/how-to/changes.md describes them.
//!
//! Internal to Linesman, with no stable API.

mod approval;
mod archive;
mod change;
mod changes;
mod error;
mod execution;
mod foresight;
mod planning;
mod policy;
mod survey;

pub use change::{Change, Progress, Step};
pub use changes::{Changes, Setup};
pub use error::ChangeError;
pub use foresight::Foresight;
pub use policy::{Decision, rules_in_force};
