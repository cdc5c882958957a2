//! Asking devices within a case: scope and budget first, and evidence in place of a repeat.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use linesman_core::report::CheckSummary;
use linesman_core::{Check, Collection, Device, EvidenceId, Halt, Operation, Request, Reuse};

use super::budget::Resource;
use super::reads::Sample;
use super::{Case, timeline};
use crate::{CaseError, Event};

/// Who asks, and why.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Asking<'a> {
    pub actor: &'a str,
    pub reason: &'a str,
    /// Ask the device even if the case has an answer.
    pub fresh: bool,
}

impl From<CaseError> for Halt {
    fn from(error: CaseError) -> Self {
        Self::Log(error.to_string())
    }
}

pub(crate) fn is_of(check: &CheckSummary, device: &str, command: &str) -> bool {
    check.source.is_none() && check.device == device && check.command.split_whitespace().eq(command.split_whitespace())
}

pub(crate) fn age(collected_at: Timestamp) -> Duration {
    Timestamp::now().duration_since(collected_at).try_into().unwrap_or_default()
}

impl super::state::State {
    fn keep_check(&mut self, check: CheckSummary) {
        if let Err(place) = self.checks.binary_search_by_key(&check.evidence, |known| known.evidence) {
            self.checks.insert(place, check);
        }
    }
}

impl Case {
    pub async fn run(&self, device: &str, command: &str, asking: Asking<'_>) -> Result<Check, Halt> {
        let device = self.inventory().require(device)?;
        self.recall(&device.name).await?;
        let mut latest = self.reads.replies.latest(&device.name, command).await;
        let is_good = |check: &&Check| !asking.fresh && check.outcome.succeeded() && self.is_fresh(check.collected_at);
        let check = match latest.as_ref().filter(is_good) {
            Some(earlier) => Check { reused: true, ..earlier.clone() },
            None => {
                self.prepare(device, asking).await?;
                latest.insert(self.network.run(&device.name, command, &self.request(asking.reason)).await?).clone()
            }
        };
        self.take_in(&check, None, asking).await?;
        Ok(check)
    }

    pub async fn collect(&self, device: &str, operation: &Operation, asking: Asking<'_>) -> Result<Sample, Halt> {
        let device = self.inventory().require(device)?;
        let _turn = self.reads.turn(format!("{} {operation}", device.name)).await;
        let earlier = self.samples_of(&device.name, operation).pop();
        if let Some(earlier) = earlier.filter(|earlier| !asking.fresh && !self.is_overtaken(earlier)) {
            return Ok(Sample { value: self.with_replies(earlier)?, reused: true });
        }
        if let Some(collection) = self.in_place_of_ssh(device, operation, None, asking).await? {
            return Ok(self.reads.keep(collection));
        }
        self.prepare(device, asking).await?;
        self.recall(&device.name).await?;
        let reuse = Reuse { within: self.shared.settings.fresh_for, after: self.state().work.round.after };
        let (replies, reuse) = (Some(self.reads.replies.clone()), (!asking.fresh).then_some(reuse));
        let request = Request { replies, reuse, ..self.request(asking.reason) };
        let mut collection = self.network.collect(&device.name, operation, &request).await?;
        let sent = collection.checks.iter().filter(|check| !check.reused).count() as u64;
        self.spend(|usage| usage.commands = (usage.commands + sent).saturating_sub(1));
        // A way that was passed over belongs in the trace, and is no part of the answer.
        let tried = collection.checks.clone();
        collection.checks.retain(|check| !check.passed_over);
        let checks = tried.iter().map(|check| self.take_in(check, Some(operation), asking));
        tokio::try_join!(
            self.shared.archive.add_collection(self.id, &collection),
            futures::future::try_join_all(checks)
        )?;
        let fallback = self.in_place_of_ssh(device, operation, Some(&collection), asking).await?;
        Ok(self.reads.keep(fallback.unwrap_or(collection)))
    }

    /// The fresh answers that the present question has had to this operation, oldest first.
    pub fn samples_of(&self, device: &str, operation: &Operation) -> Vec<Arc<Collection>> {
        let after = self.state().work.round.after;
        let usable = |check: &Check| Some(check.evidence) > after && self.is_fresh(check.collected_at);
        let mut samples = self.reads.collections();
        samples.retain(|sample| {
            sample.device == device && sample.operation == *operation && sample.checks.iter().all(usable)
        });
        samples
    }

    /// A collection from before a restart has its rows, but its replies are only in the log.
    pub fn with_replies(&self, collection: Arc<Collection>) -> Result<Arc<Collection>, CaseError> {
        if collection.checks.iter().any(|check| !check.output.is_empty()) {
            return Ok(collection);
        }
        let mut whole = Arc::unwrap_or_clone(collection);
        for check in &mut whole.checks {
            check.output = self.text_of(check.evidence)?;
        }
        Ok(Arc::new(whole))
    }

    pub fn text_of(&self, evidence: EvidenceId) -> Result<String, CaseError> {
        let record = self.shared.archive.0.get(evidence)?;
        if record.erased {
            return Err(CaseError::Invalid(format!("the text of {evidence} has been erased")));
        }
        Ok(record.text)
    }

    pub fn is_fresh(&self, collected_at: Timestamp) -> bool {
        age(collected_at) <= self.shared.settings.fresh_for
    }

    /// Pays for one command, and brings the device into scope.
    pub(super) async fn prepare(&self, device: &Device, asking: Asking<'_>) -> Result<(), Halt> {
        self.afford(&[Resource::Time, Resource::Commands])?;
        let joined = self.admit(device, asking.reason)?;
        self.spend(|usage| usage.commands += 1);
        if let Some(entry) = joined {
            tokio::try_join!(self.save(), self.trace(asking.actor, Event::Scope(entry)))?;
        }
        Ok(())
    }

    /// Whether the case has since sent one of its commands again, for whatever tool.
    fn is_overtaken(&self, collection: &Collection) -> bool {
        let state = self.state();
        collection.checks.iter().any(|own| {
            let mut later = state.checks.iter().rev().take_while(|check| check.evidence > own.evidence);
            later.any(|check| is_of(check, &own.device, &own.command))
        })
    }

    /// Takes up a device's replies from before this stretch of work on the case, which are only in the log.
    async fn recall(&self, device: &str) -> Result<(), CaseError> {
        let _turn = self.reads.turn(device.to_owned()).await;
        for earlier in self.reads.take_earlier(device).into_iter().filter(|it| self.is_fresh(it.collected_at)) {
            let record = self.shared.archive.0.get(earlier.evidence)?;
            let is_piped = earlier.command.contains('|');
            let notes = Vec::from_iter(is_piped.then(|| "this is the whole record, before any filter".to_owned()));
            let check = (!record.erased).then(|| Check { notes, ..record.header.into_check(record.id, record.text) });
            *self.reads.replies.latest(device, &earlier.command).await = check;
        }
        Ok(())
    }

    pub(super) async fn take_in(
        &self,
        check: &Check,
        operation: Option<&Operation>,
        asking: Asking<'_>,
    ) -> Result<(), CaseError> {
        let summary = self.shared.archive.check(check.evidence)?;
        let summary = summary.ok_or_else(|| CaseError::Invalid(format!("{} is not a check", check.evidence)))?;
        if self.state().check(check.evidence).is_none() {
            let mut state = self.state();
            state.keep_check(summary.clone());
            if let Some(clock) =
                timeline::read_clock(check, self.node_of(&check.device)).filter(|_| summary.source.is_none())
            {
                state.work.clocks.retain(|known| known.device != clock.device);
                state.work.clocks.push(clock);
            }
        }
        if let Some(detour) = check.detour.as_ref().filter(|it| self.state().check(it.evidence).is_none())
            && let Some(tried) = self.shared.archive.check(detour.evidence)?
        {
            self.state().keep_check(tried);
        }
        let (reason, operation) = (asking.reason.to_owned(), operation.cloned());
        self.trace(
            asking.actor,
            Event::Check { check: summary, reason, operation, reused: check.reused, elapsed_ms: check.elapsed_ms },
        )
        .await
    }
}
