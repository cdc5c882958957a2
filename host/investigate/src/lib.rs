//! Cases, tools, planners, the verifier and reports. Internal to Linesman, with no stable API.
//!
//! A planner proposes; the case decides, executes and records. It reaches devices only through
//! [`linesman_core::Network`].

mod asker;
mod case;
mod cases;
mod closing;
mod confined;
mod context;
mod error;
mod harness;
pub mod jobs;
mod lock;
pub mod maps;
mod outside;
pub mod picture;
mod planner;
pub mod report;
mod review;
mod rollout;
mod scheduler;
mod sent;
mod shared;
mod tools;
mod trace;
mod understanding;
mod verify;
mod watching;

pub use asker::Asker;
pub use case::budget::BudgetUse;
pub use case::stored::{Pace, Planner};
pub use cases::{Cases, Setup};
pub use closing::Closing;
pub use error::CaseError;
pub use harness::Harness;
pub use linesman_playbooks::{plain, topology};
pub use outside::Briefing;
pub use planner::aides::Aide;
pub use review::{Comparison, Course, Replay, Stats, ToolStats, Trouble};
pub use rollout::Rollout;
pub use scheduler::{Lane, Run, Scheduler};
pub use sent::{CaseSummary, EarlierAnswer, NewCase, Reply};
pub use shared::Progress;
pub use tools::{OfferedTool, ToolReply};
pub use trace::{Event, ModelCall, TraceEntry, Versions};
pub use watching::CASE_SPANS;
/// The requester of the cases that alerts open, which wait for a model behind a person's.
pub const ALERTS: &str = "alerts";
