//! Many sites and their hub, on real NATS servers.

mod delivery;
mod enrolling;
mod requests;
mod rig;
mod sharing;
