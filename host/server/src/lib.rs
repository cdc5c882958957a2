//! The owner of a site, its HTTP API, and the client that commands reach it with.
//!
//! Internal to Linesman, with no stable API. The routes and their JSON are public, though: they only ever grow.

mod attach;
mod caller;
mod client;
mod held;
mod lines;
pub mod mcp;
mod owner;
mod presence;
mod problem;
pub mod routes;
mod socket;
mod typed;

pub use attach::{AttachError, Attachment, attach};
pub use caller::Caller;
pub use client::{Client, ClientError, Lines};
pub use held::Held;
pub use owner::Owner;
pub use problem::Problem;
