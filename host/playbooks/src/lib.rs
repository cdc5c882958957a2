//! Diagnostic procedures over vendor-neutral rows. They know no scenario and no vendor's text.
//!
//! Internal to Linesman, with no stable API.

mod audit;
mod bench;
mod carriage;
mod cause;
mod conclusion;
mod confidence;
mod diagnosis;
mod endpoint;
mod fix;
mod flow;
mod followed;
mod map;
pub mod plain;
mod planner;
mod premises;
mod probe;
mod question;
mod reading;
mod routing;
mod scene;
mod settings;
mod sourced;
mod sweeps;
mod switching;
pub mod topology;
mod understand;
mod vrf;
mod walk;

pub use bench::{Bench, Freshness};
pub use diagnosis::{Diagnosis, Observation, Suspect, Theory};
pub use followed::{Followed, Leg};
pub use planner::{diagnose, diagnose_symptom, diagnose_with};
pub use settings::Settings;
pub use sweeps::{SWEEPS, Sweep, SweepArguments, SweepError, Swept, sweep};
pub use understand::{Declined, place_named, understand};
