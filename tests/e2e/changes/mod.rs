//! Changes, judged by what the device received.

mod approvals;
mod failures;
#[cfg(feature = "lab")]
mod kernel;
#[cfg(feature = "lab")]
mod live;
pub mod router;
