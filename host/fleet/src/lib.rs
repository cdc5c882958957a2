//! The link between a site and the hub of its fleet, over NATS JetStream. docs/how-to/fleet.md gives the protocol.
//!
//! NATS only carries and buffers. Each end signs what it says, and a site keeps a letter until the hub has stored it.
//!
//! Internal to Linesman, with no stable API.

mod bus;
mod error;
pub mod hub;
mod identity;
pub mod link;
mod numbers;
mod seat;
mod wire;

pub use bus::Connection;
pub use error::FleetError;
pub use identity::Invitation;
pub use wire::{Brief, BriefCause, Call, Outcome};
