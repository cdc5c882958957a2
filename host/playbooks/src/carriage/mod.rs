//! Whether packets get across where the routes send them.

mod addressing;
mod counters;
mod filter;
mod forwarding;
mod history;
mod link;
mod loss;
mod rules;
mod segment;

pub use link::state_of;
pub use rules::{Packet, Role};
