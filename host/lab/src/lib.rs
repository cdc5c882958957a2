//! The fault lab: topologies, scenarios, live networks, recordings of them, and the scorer.
//!
//! Internal to Linesman, with no stable API.

mod draw;
mod error;
pub mod eval;
#[cfg(feature = "live")]
pub mod generated;
#[cfg(feature = "live")]
pub mod live;
pub mod recording;
pub mod saved;
// Without the live lab, what breaks a network is still read from its scenario, and is then not used.
#[cfg_attr(not(feature = "live"), allow(dead_code))]
pub mod scenario;
pub mod score;
pub mod simulated;
pub mod site;
#[cfg_attr(not(feature = "live"), allow(dead_code))]
pub mod topology;

pub use error::LabError;
pub use recording::Recording;
pub use scenario::Scenario;
pub use topology::Topology;
