//! A group: the alerts that are taken for one failure, and how far their case has come.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use linesman_core::{AlertId, CaseId};
use linesman_site::config::Priority;
use serde::{Deserialize, Serialize};

use crate::{Alert, Status};

/// Without these bounds, a network that is never quiet would have one case for ever.
const LIFETIME: Duration = Duration::from_secs(3600);
const MOST_ALERTS: usize = 5000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Group {
    pub number: u64,
    pub stage: Stage,
    pub case: Option<CaseId>,
    /// How many questions its case has been given.
    pub round: u32,
    /// The last round after which a message said that all was resolved.
    pub told_resolved: u32,
    /// It takes the alerts that a storm or a full queue leaves no case for.
    pub is_storm: bool,
    pub priority: Priority,
    /// Empty for alerts that name no device.
    pub nodes: BTreeSet<String>,
    pub alerts: Vec<AlertId>,
    pub firing: BTreeSet<AlertId>,
    /// Those that joined after the latest question, and are not resolved.
    pub unasked: BTreeSet<AlertId>,
    pub has_resolved: bool,
    pub first_at: Timestamp,
    pub last_at: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Stage {
    Gathering,
    /// Its case may exist already, if the process died just after then.
    Opening(Timestamp),
    /// Its case waits for its turn, or is at work.
    Queued,
    Reported(Timestamp),
}

impl Group {
    pub fn new(number: u64, now: Timestamp) -> Self {
        Self {
            number,
            stage: Stage::Gathering,
            case: None,
            round: 0,
            told_resolved: 0,
            is_storm: false,
            priority: Priority::Low,
            nodes: BTreeSet::new(),
            alerts: Vec::new(),
            firing: BTreeSet::new(),
            unasked: BTreeSet::new(),
            has_resolved: false,
            first_at: now,
            last_at: now,
        }
    }

    pub fn add(&mut self, alert: &Alert, now: Timestamp) {
        self.priority = self.priority.max(alert.priority);
        self.nodes.extend(alert.device.clone());
        self.alerts.push(alert.id);
        self.last_at = self.last_at.max(now);
        if alert.status == Status::Firing {
            self.firing.insert(alert.id);
        }
        if alert.status == Status::Resolved {
            self.has_resolved = true;
        } else {
            self.unasked.insert(alert.id);
        }
    }

    pub fn resolve(&mut self, id: AlertId) {
        self.firing.remove(&id);
        self.unasked.remove(&id);
        self.has_resolved = true;
    }

    pub fn is_gathering(&self) -> bool {
        self.stage == Stage::Gathering
    }

    pub fn takes_alerts(&self, window: Duration, now: Timestamp) -> bool {
        let is_recent = !has_passed(window, self.last_at, now) && !has_passed(LIFETIME.max(window), self.first_at, now);
        self.alerts.len() < MOST_ALERTS && (is_recent || self.is_gathering())
    }

    pub fn owes_word_of_resolution(&self) -> bool {
        self.has_resolved && self.firing.is_empty() && self.unasked.is_empty() && self.told_resolved < self.round
    }

    /// Nothing is left to do, unless its alerts resolve.
    pub fn is_at_rest(&self, window: Duration, now: Timestamp) -> bool {
        let is_done = matches!(self.stage, Stage::Reported(_)) && self.unasked.is_empty();
        is_done && !self.owes_word_of_resolution() && !self.takes_alerts(window, now)
    }
}

/// A clock that was set back by more than the time in question counts as having passed it, so nothing waits for long.
pub(crate) fn has_passed(time: Duration, since: Timestamp, now: Timestamp) -> bool {
    let gone = now.duration_since(since);
    gone.unsigned_abs() >= if gone.is_negative() { time.max(Duration::from_secs(60)) } else { time }
}
