//! What a case at work knows: what is stored of it, and its checks from the log.

use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};

use linesman_core::report::{CaseStatus, CheckSummary, Exchange, Finding, Gap, Hypothesis};
use linesman_core::{Device, Digest, EvidenceId, Inventory};

use super::stored::{Planner, StoredCase};

#[derive(Debug, Clone)]
pub(crate) struct State {
    pub stored: StoredCase,
    pub checks: Vec<CheckSummary>,
    /// An outside planner has called on the playbooks, and they have yet to conclude.
    pub is_lent_to_playbooks: bool,
}

impl From<StoredCase> for State {
    fn from(stored: StoredCase) -> Self {
        Self { stored, checks: Vec::new(), is_lent_to_playbooks: false }
    }
}

impl Deref for State {
    type Target = StoredCase;

    fn deref(&self) -> &StoredCase {
        &self.stored
    }
}

impl DerefMut for State {
    fn deref_mut(&mut self) -> &mut StoredCase {
        &mut self.stored
    }
}

impl State {
    pub fn advance_to(&mut self, next: CaseStatus) -> Result<(), crate::CaseError> {
        if !self.status.may_become(next) {
            let why = format!("{} is {}, and cannot become {}", self.id, self.status.as_str(), next.as_str());
            return Err(crate::CaseError::Conflict(why));
        }
        self.status = next;
        Ok(())
    }

    pub fn is_led_by_playbooks(&self) -> bool {
        self.is_lent_to_playbooks || matches!(self.planner, Planner::Playbooks | Planner::PlaybooksFallback)
    }

    /// The question that the case is on now.
    pub fn goal(&self) -> &str {
        let follow_up = self.work.exchanges.iter().rev().find_map(|exchange| match exchange {
            Exchange::FollowUp { question, .. } => Some(question.as_str()),
            Exchange::Answer { .. } => None,
        });
        follow_up.unwrap_or(&self.question)
    }

    /// How many questions the case has been asked.
    pub fn questions(&self) -> usize {
        1 + self.work.exchanges.iter().filter(|exchange| matches!(exchange, Exchange::FollowUp { .. })).count()
    }

    /// In the form of W3C Trace Context.
    pub fn trace_id(&self) -> String {
        Digest::of(format!("{} {}", self.id, self.opened_at)).to_string()[..32].to_owned()
    }

    /// The log has every check, but a process that died may have counted a device and not asked it, or the reverse.
    pub fn recount_devices(&mut self, inventory: &Inventory) {
        let asked = self.checks.iter().filter_map(|check| inventory.row_or_node(&check.device).ok());
        let nodes = BTreeSet::from_iter(asked.map(Device::node));
        self.work.usage.devices = self.work.round.usage_before.devices.max(nodes.len() as u64);
    }

    pub fn check(&self, evidence: EvidenceId) -> Option<&CheckSummary> {
        self.checks.iter().find(|check| check.evidence == evidence)
    }

    pub fn latest_evidence(&self) -> Option<EvidenceId> {
        self.checks.iter().map(|check| check.evidence).max()
    }

    pub fn finding(&self, id: &str) -> Option<&Finding> {
        self.work.findings.iter().find(|finding| finding.id.eq_ignore_ascii_case(id.trim()))
    }

    pub fn verified<'a>(&'a self, ids: &'a [String]) -> impl Iterator<Item = &'a Finding> {
        ids.iter().filter_map(|id| self.finding(id)).filter(|finding| finding.is_verified())
    }

    pub fn hypotheses(&self) -> impl Iterator<Item = &Hypothesis> {
        self.work.hypotheses.iter().map(|theory| &theory.hypothesis)
    }

    /// The last try of each command that never succeeded afterwards, of the checks later than `after`.
    pub fn failed_checks(&self, after: Option<EvidenceId>) -> Vec<&CheckSummary> {
        let mut seen = std::collections::HashSet::new();
        let last_tries = self.checks.iter().rev().filter(|check| seen.insert((&check.device, &check.command)));

        let is_open = |check: &&CheckSummary| !check.outcome.succeeded() && !check.passed_over;
        let mut failed: Vec<_> = last_tries.filter(is_open).filter(|check| Some(check.evidence) > after).collect();
        failed.reverse();
        failed
    }

    /// Grows with each successful check and each verified finding.
    pub fn knowledge(&self) -> usize {
        let verified = self.work.findings.iter().filter(|finding| finding.is_verified()).count();
        verified + self.checks.iter().filter(|check| check.outcome.succeeded()).count()
    }

    pub fn add_gap(&mut self, gap: Gap) {
        if !self.work.round.gaps.contains(&gap) {
            self.work.round.gaps.push(gap);
        }
    }
}
