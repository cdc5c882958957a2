//! Who is calling tools, and what the host has fixed for them.

use std::collections::BTreeSet;
use std::sync::Mutex;

use linesman_core::EvidenceId;
use linesman_core::report::CheckSummary;

use crate::context::Window;

const OUTSIDE: &str = "outside";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    /// Works alone.
    Planner,
    /// Decides, and has no device tools.
    Lead,
    /// Reads devices for one objective, and decides nothing.
    Worker,
}

#[derive(Debug)]
pub(crate) struct Seat {
    /// As the trace names it.
    pub name: String,
    pub part: Part,
    pub window: Window,
    pub sees_configuration: bool,
    /// A worker's goal, in place of the case's.
    pub objective: Option<String>,
    /// The only inventory rows that a worker may ask, or read the evidence of.
    pub devices: Option<Vec<String>>,
    pub work: Mutex<Output>,
}

/// What has come of a seat's calls.
#[derive(Debug, Default)]
pub(crate) struct Output {
    pub findings: Vec<String>,
    pub evidence: BTreeSet<EvidenceId>,
    /// Set when a worker has finished.
    pub summary: Option<String>,
}

impl Seat {
    pub fn new(name: impl Into<String>, part: Part) -> Self {
        Self {
            name: name.into(),
            part,
            window: Window::USUAL,
            sees_configuration: true,
            objective: None,
            devices: None,
            work: Mutex::default(),
        }
    }

    pub fn outside(delegate: bool, sees_configuration: bool) -> Self {
        Self { sees_configuration, ..Self::new(OUTSIDE, if delegate { Part::Lead } else { Part::Planner }) }
    }

    pub fn is_outside(&self) -> bool {
        self.name == OUTSIDE
    }

    pub fn may_ask(&self, device: &str) -> bool {
        self.devices.as_ref().is_none_or(|own| own.iter().any(|name| name == device))
    }

    pub fn may_read(&self, check: &CheckSummary) -> bool {
        self.may_ask(&check.device) && (self.sees_configuration || !check.configuration)
    }
}
