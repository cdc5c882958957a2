//! Which failed checks stand against a verdict.

use std::collections::BTreeSet;

use linesman_core::report::{Cause, CheckSummary};
use linesman_core::{EvidenceId, Inventory, Outcome, Verdict};

use super::state::State;
use super::stored::Conclusion;

pub(super) struct Failures<'a> {
    pub all: Vec<&'a CheckSummary>,
    state: &'a State,
    inventory: &'a Inventory,
}

impl<'a> Failures<'a> {
    /// Those of the present question, and earlier ones too if the verdict cites an earlier question's evidence.
    pub fn bearing_on(proposed: &Conclusion, state: &'a State, inventory: &'a Inventory) -> Self {
        let cited = proposed.causes.iter().map(|cause| &cause.findings).chain([&proposed.symptom]);
        let mut sources = cited.flat_map(|ids| state.verified(ids)).flat_map(|finding| &finding.sources);
        let after = state.work.round.after.filter(|after| sources.all(|check| check.evidence > *after));
        let mut failures = Self { all: state.failed_checks(after), state, inventory };
        // "It is nowhere" speaks for every device, so no device is beside that point.
        if proposed.verdict != Verdict::Answered {
            failures.set_aside_what_playbooks_weighed(proposed, after);
        }
        failures
    }

    /// Playbooks know what each rejected command leaves unknown. And in looking for an address they ask devices that
    /// turn out to be off the path: one that never answered counts only if they or the symptom name it.
    fn set_aside_what_playbooks_weighed(&mut self, proposed: &Conclusion, after: Option<EvidenceId>) {
        let (state, inventory) = (self.state, self.inventory);
        let round = &state.work.round;
        let places = round.understanding.symptom.as_ref().map(|symptom| symptom.places()).unwrap_or_default();
        let named: BTreeSet<&str> = (round.gaps.iter().filter_map(|gap| gap.device.as_deref()))
            .chain(proposed.causes.iter().map(|cause| cause.device.as_str()))
            .chain(places.iter().filter_map(|place| place.node()))
            .map(|device| node_of(inventory, device))
            .collect();
        let answers = state.checks.iter().filter(|check| check.source.is_none() && check.outcome.succeeded());
        let reached: BTreeSet<&str> =
            answers.filter(|check| Some(check.evidence) > after).map(|check| check.device.as_str()).collect();
        self.all.retain(|check| {
            let is_concerned = reached.contains(&*check.device) || named.contains(node_of(inventory, &check.device));
            let is_theirs = state.is_led_by_playbooks() || round.first.as_ref().is_some_and(|first| first.made(check));
            !is_theirs || (is_concerned && check.outcome != Outcome::Rejected)
        });
    }

    pub fn unanswered(&self) -> impl Iterator<Item = &'a CheckSummary> {
        self.all.iter().copied().filter(|check| check.source.is_none() && is_silence(check.outcome))
    }

    /// Those after which their device answered nothing else, as it would have if a mistyped command was put right.
    pub fn unreplaced(&self) -> impl Iterator<Item = &'a CheckSummary> {
        self.all.iter().copied().filter(|failed| {
            let replaces = |later: &CheckSummary| {
                later.source.is_none()
                    && later.evidence > failed.evidence
                    && later.device == failed.device
                    && later.outcome.succeeded()
            };
            failed.source.is_none() && failed.outcome != Outcome::Refused && !self.state.checks.iter().any(replaces)
        })
    }

    /// The first that keeps a cause from high confidence.
    pub fn against(&self, cause: &Cause) -> Option<&'a CheckSummary> {
        let is_on_it = |check: &&CheckSummary| node_of(self.inventory, &check.device) == cause.device;
        self.unanswered().chain(self.unreplaced().filter(is_on_it)).next()
    }
}

/// The device was asked something valid, and no whole answer came.
pub(super) fn is_silence(outcome: Outcome) -> bool {
    !outcome.succeeded() && !matches!(outcome, Outcome::Rejected | Outcome::Refused | Outcome::Unclear)
}

fn node_of<'a>(inventory: &'a Inventory, device: &'a str) -> &'a str {
    inventory.get(device).map_or(device, |device| device.node())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Each check is `DEVICE OUTCOME`, and has a command of its own.
    fn state(planner: &str, round: Value, checks: &[&str]) -> State {
        let at = "2026-01-05T10:00:00Z";
        let stored = json!({"format": 1, "id": "case-1", "revision": 1, "status": "verifying", "opened_at": at,
            "updated_at": at, "requester": "t", "question": "?", "devices": [], "planner": planner, "round": round});
        let check = |(index, check): (usize, &&str)| {
            let (device, outcome) = check.split_once(' ').unwrap();
            json!({"evidence": format!("ev-{}", index + 1), "device": device, "command": format!("show {index}"),
                "outcome": outcome, "state": "current", "collected_at": at})
        };
        let checks = serde_json::from_value(checks.iter().enumerate().map(check).collect()).unwrap();
        State { checks, stored: serde_json::from_value(stored).unwrap(), is_lent_to_playbooks: false }
    }

    /// The devices that keep the verdict from `healthy`, and whether a cause on r1 is capped.
    fn effect(state: &State) -> (Vec<String>, bool) {
        let cause = json!({"device": "r1", "kind": "other", "confidence": "high", "summary": "", "findings": []});
        let (cause, inventory): (Cause, _) = (serde_json::from_value(cause).unwrap(), Inventory::default());
        let healthy = Conclusion { verdict: Verdict::Healthy, ..Conclusion::unresolved() };
        let fault = Conclusion { verdict: Verdict::Fault, causes: vec![cause.clone()], ..Conclusion::unresolved() };
        let silent =
            Failures::bearing_on(&healthy, state, &inventory).unanswered().map(|it| it.device.clone()).collect();
        (silent, Failures::bearing_on(&fault, state, &inventory).against(&cause).is_some())
    }

    #[test]
    fn a_rejected_command_and_a_silent_bystander_stand_against_a_model_and_not_against_playbooks() {
        let rejected = ["r1 data", "r1 rejected", "r1 refused"];
        assert_eq!(effect(&state("playbooks", json!({}), &rejected)), (vec![], false));
        assert_eq!(effect(&state("model", json!({}), &rejected)), (vec![], true));
        let bystander = ["r1 data", "r9 unreachable"];
        assert_eq!(effect(&state("playbooks-fallback", json!({}), &bystander)), (vec![], false));
        assert_eq!(effect(&state("model", json!({}), &bystander)), (vec!["r9".to_owned()], true));
    }

    #[test]
    fn a_silent_device_that_matters_stands_against_playbooks() {
        let in_symptom = json!({"understanding": {"symptom": {"kind": "flow", "from": "r9", "to": "r1"}}});
        for (round, checks) in [
            (json!({"gaps": [{"summary": "Its routes are unknown", "device": "r9"}]}), ["r1 data", "r9 unreachable"]),
            (in_symptom, ["r1 data", "r9 auth-failed"]),
            (json!({}), ["r9 data", "r9 timeout"]),
        ] {
            assert_eq!(effect(&state("playbooks", round, &checks)), (vec!["r9".to_owned()], true), "{checks:?}");
        }
    }

    #[test]
    fn an_earlier_questions_failure_is_not_held_against_the_next() {
        assert_eq!(effect(&state("model", json!({"after": "ev-1"}), &["r9 unreachable", "r1 data"])), (vec![], false));
    }
}
