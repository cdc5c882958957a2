//! The owner of a site, its HTTP API and console, the service, and the client that commands reach them with.
//!
//! Internal to Linesman, with no stable API. The routes and their JSON are public, though: they only ever grow.

// The compiler works out the layout of deeply nested futures.
#![recursion_limit = "256"]

mod attach;
pub mod backup;
mod client;
mod erasing;
mod foreseen;
mod guard;
mod held;
pub mod identity;
mod lines;
pub mod mcp;
mod mcp_state;
mod owner;
mod presence;
mod problem;
pub mod routes;
mod service;
mod situation;
mod socket;
mod typed;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use attach::{AttachError, Attachment, attach};
pub use client::{Client, ClientError, Lines, segment};
pub use held::Held;
pub use identity::{Caller, Permission, Role};
pub use owner::Owner;
pub use problem::Problem;
pub use service::{Loader, Serving};

/// No code here leaves its data half changed across a panic, so a poisoned lock is still good.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
