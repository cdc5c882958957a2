//! Logs, metrics, intent, history, runbooks and outside tools, each answering with a record in the evidence log.
//!
//! Internal to Linesman, with no stable API.

mod answer;
mod checkup;
mod diff;
mod files;
mod http;
mod hub;
mod intent;
mod knowledge;
mod mcp;
mod metrics;
mod routing;
mod schedule;
mod snapshots;
mod snmp;
mod syslog;

pub use checkup::SourceCheck;
pub use hub::Sources;
pub use metrics::{Series, series_in};
pub use schedule::{Service, scheduled};
pub use snapshots::{
    BY_FAMILY, Baseline, Change, Comparison, Difference, History, Moment, NotCompared, Recalled, Snapshot, Taken,
};
pub use syslog::{LogLine, ShownLines, Syslog, syslog_message};
