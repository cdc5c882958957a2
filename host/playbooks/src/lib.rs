//! Diagnostic procedures over vendor-neutral rows. They know no scenario and no vendor's text.
//!
//! Internal to Linesman, with no stable API.

mod bench;
mod diagnosis;
mod planner;
mod sweeps;

pub use bench::{Bench, Freshness};
pub use diagnosis::{Diagnosis, Observation, Suspect, Theory};
pub use planner::diagnose;
pub use sweeps::{SWEEPS, Sweep, SweepArguments, SweepError, Swept, sweep};
