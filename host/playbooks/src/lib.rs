//! Diagnostic procedures over vendor-neutral rows. They know no scenario and no vendor's text.
//!
//! Internal to Linesman, with no stable API.

mod ahead;
pub mod assertions;
mod audit;
mod bench;
mod cause;
mod conclusion;
mod confidence;
mod detours;
mod diagnosis;
mod explain;
mod fix;
mod flow;
mod followed;
mod journey;
mod map;
mod measure;
mod model;
pub mod plain;
mod planner;
mod reading;
mod routing;
mod scene;
mod services;
mod settings;
mod slow;
mod sourced;
mod sweeps;
mod switching;
mod tables;
pub mod topology;
mod understand;
mod unusual;
mod vrf;

pub use bench::{Bench, Freshness};
pub use diagnosis::{Diagnosis, Observation, Suspect, Theory};
pub use followed::{Followed, Leg};
pub use planner::diagnose_symptom;
pub use reading::observe_row;
pub use settings::Settings;
pub use sweeps::{SWEEPS, Sweep, SweepArguments, SweepError, Swept, sweep};
pub use understand::{Declined, Meaning, Readings, is_unclear, place_named, understand};
