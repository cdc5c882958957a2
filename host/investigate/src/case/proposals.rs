//! A case's proposals for changes. It can neither approve nor apply one.

use linesman_core::change::{Expectation, Proposal, ProposedChange};
use linesman_core::report::Finding;
use linesman_core::{EvidenceId, Halt, Operation};

use super::budget::Resource;
use super::{Case, HOST};
use crate::{CaseError, Event};

/// For one question. Each takes a few reads, and a person's attention.
const MOST_PROPOSALS: usize = 3;
const MOST_SYMPTOMS: usize = 2;

/// A change that a planner wants.
pub(crate) struct Wish {
    /// A device or a node.
    pub device: String,
    pub operation: Operation,
    pub reason: String,
    /// Finding ids.
    pub support: Vec<String>,
    /// The ids of the findings that show what the change should mend.
    pub symptom: Vec<String>,
    pub checks: Vec<Expectation>,
    pub save: bool,
}

impl Case {
    /// The way in to a box that has lines for the operation.
    pub async fn row_for_change(&self, name: &str, operation: &Operation) -> Option<String> {
        let proposer = self.shared.proposer.as_ref()?;
        let node = self.node_of(name);
        for row in self.inventory().get(name).into_iter().chain(self.inventory().rows_of(node)) {
            if proposer.offers(&row.name, &operation.name).await {
                return Some(row.name.clone());
            }
        }
        None
    }

    pub async fn propose(&self, wish: Wish) -> Result<ProposedChange, CaseError> {
        let Wish { device, operation, reason, support, symptom, checks, save } = wish;
        let invalid = |why: String| Err(CaseError::Invalid(why));
        let (Some(proposer), Some(device)) = (&self.shared.proposer, self.row_for_change(&device, &operation).await)
        else {
            return invalid(format!("the platform of {device} has no lines for {}", operation.name));
        };
        if self.state().work.round.changes.len() >= MOST_PROPOSALS {
            return invalid(format!("a question may lead to {MOST_PROPOSALS} proposals at most"));
        }
        let cited = |ids: &[String]| -> Vec<EvidenceId> {
            self.state().verified(ids).filter_map(Finding::source).map(|check| check.evidence).collect()
        };
        let (mut evidence, shown_by) = (cited(&support), cited(&symptom));
        if evidence.is_empty() {
            return invalid("a proposal needs a verified finding that supports it".into());
        }
        evidence.extend(&shown_by);
        evidence.sort();
        evidence.dedup();

        let halted = |halt: Halt| CaseError::Invalid(format!("nothing was proposed: {halt}"));
        self.afford(&[Resource::Time]).map_err(halted)?;
        for name in checks.iter().map(|check| &check.device).chain([&device]) {
            if let Some(entry) = self.admit(self.inventory().require(name)?, &reason).map_err(halted)? {
                self.trace(HOST, Event::Scope(entry)).await?;
            }
        }
        let request = self.request(&reason);
        let proposal =
            Proposal { device, operation, reason, evidence, symptom: self.failed_probes(&shown_by), checks, save };
        let proposed = proposer.propose(proposal, &request).await.map_err(CaseError::Invalid)?;
        let changes = &mut self.state().work.round.changes;
        changes.retain(|known| known.id != proposed.id);
        changes.push(proposed.clone());
        Ok(proposed)
    }

    /// The very probes that showed the symptom must pass once it is mended.
    fn failed_probes(&self, shown_by: &[EvidenceId]) -> Vec<Expectation> {
        let mut probes: Vec<Expectation> = Vec::new();
        for sample in self.reads.collections().iter().filter(|sample| sample.operation.name == "ping") {
            let passes = Expectation::new(&sample.device, sample.operation.clone()).with("loss_percent", 0);
            let is_cited = shown_by.iter().any(|evidence| sample.check(*evidence).is_some());
            if is_cited && passes.holds_in(sample) == Ok(false) && !probes.contains(&passes) {
                probes.push(passes);
            }
        }
        probes.truncate(MOST_SYMPTOMS);
        probes
    }
}
