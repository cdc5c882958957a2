//! SSH to a device, in three steps: a [`Handshake`] that checks the host key and uses no secret, a [`Connection`] that
//! is logged in, and a shell on that.
//!
//! Dropping any of them, or a future that is making one, closes the TCP connection. Nothing here limits, retries or
//! records.

mod algorithms;
mod auth;
mod client;
mod connection;
mod error;
mod host_key;
mod identity;
pub mod known_hosts;
mod shell;
mod wire;

pub(crate) use client::{IDLE_ROOM, Inbox};
pub(crate) use connection::dial;
pub use connection::{Connection, Endpoint, Handshake, scan_host_key};
pub use error::OpenError;
pub use host_key::{BadHostKey, HostKey};
pub use identity::{Agent, IdentityError, Key, Login};
pub(crate) use shell::Shell;
pub(crate) use wire::Stream;
