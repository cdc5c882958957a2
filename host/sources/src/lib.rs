//! Logs, metrics, intent, history, runbooks and outside tools, each answering with a record in the evidence log.
//!
//! Internal to Linesman, with no stable API.

mod answer;
mod checkup;
mod diff;
mod files;
mod flows;
mod http;
mod hub;
mod intent;
mod knowledge;
mod lines;
mod mcp;
mod metrics;
mod received;
mod routing;
mod schedule;
mod snapshots;
mod snmp;
mod syslog;
mod traps;

pub use checkup::SourceCheck;
pub use flows::flow_records_in;
pub use hub::Sources;
pub use lines::{Lines, LogLine, ShownLines};
pub use metrics::{Series, series_in};
pub use schedule::{Service, scheduled};
pub use snapshots::{
    BY_FAMILY, Baseline, Change, Comparison, Difference, History, Moment, NotCompared, Recalled, Snapshot, Taken,
};
pub use syslog::syslog_message;
pub use traps::{TrapEvent, trap_message};
