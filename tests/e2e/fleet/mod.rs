//! Many sites and their hub, on real NATS servers.

mod delivery;
mod enrolling;
mod requests;
pub mod rig;
mod sharing;
