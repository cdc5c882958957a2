//! What the host requires of a verdict, and how sure it lets a planner be.

use std::collections::BTreeSet;

use linesman_core::report::{Cause, CheckSummary, Finding, FindingKind, Gap, HypothesisStatus, Joined};
use linesman_core::{Confidence, FaultKind, StateKind, Verdict};

use super::Case;
use super::failures::{Failures, is_silence};
use super::state::State;
use super::stored::{Conclusion, Theory};

impl Case {
    /// What the evidence lacks for this verdict. Every planner must pass this.
    pub fn lacking_evidence(&self, proposed: &Conclusion) -> Vec<String> {
        let state = self.state();
        let mut lacking = Vec::new();
        let mut require = |holds: bool, what: &str| lacking.extend((!holds).then(|| what.to_owned()));
        let shown = state.verified(&proposed.symptom).next().is_some();
        match proposed.verdict {
            Verdict::Unresolved => return Vec::new(),
            // The host made the table of parsed rows, each with its record, and named the devices that it lacks.
            Verdict::Answered if state.work.round.table.is_some() && state.is_led_by_playbooks() => return Vec::new(),
            Verdict::Fault => {
                require(!proposed.causes.is_empty(), "a cause");
                let is_seen = |finding: &Finding| finding.source().is_some_and(|check| !is_intent(check));
                require(state.verified(&proposed.symptom).any(is_seen), "a verified finding that shows the symptom");
                for Cause { device, kind, findings, .. } in &proposed.causes {
                    require(
                        state.verified(findings).next().is_some(),
                        &format!("a verified finding for {kind} on {device}"),
                    );
                }
            }
            Verdict::Answered => {
                require(proposed.answer.is_some(), "the answer");
                require(shown, "a verified finding that gives the answer");
            }
            Verdict::Healthy => {
                let is_now =
                    |finding: &Finding| finding.source().is_some_and(|check| check.state == StateKind::Current);
                require(
                    state.verified(&proposed.symptom).any(is_now),
                    "a verified finding that the symptom is absent now",
                );
                let symptom = state.work.round.understanding.symptom.iter().filter(|_| state.is_led_by_playbooks());
                for word in symptom.flat_map(|symptom| &symptom.unplaced) {
                    require(false, &format!("a meaning for {word:?} in the question"));
                }
            }
        }
        // "Nothing is wrong" and "it is nowhere" speak for every device that was asked.
        let only_absence =
            shown && state.verified(&proposed.symptom).all(|finding| finding.kind == FindingKind::Absent);
        if proposed.verdict == Verdict::Healthy || (proposed.verdict == Verdict::Answered && only_absence) {
            require(state.work.round.stopped.is_none(), "the checks that the budget left undone");
            let silent: BTreeSet<&str> = Failures::bearing_on(proposed, &state, self.inventory())
                .unanswered()
                .map(|check| check.device.as_str())
                .collect();
            silent.iter().for_each(|device| require(false, &format!("a whole answer from {device}")));
        }
        let cited = proposed.causes.iter().map(|cause| &cause.findings).chain([&proposed.symptom]);
        for findings in cited {
            let mut sources = state.verified(findings).filter_map(Finding::source).peekable();
            if sources.peek().is_some() && !sources.any(|check| self.is_fresh(check.collected_at)) {
                lacking.push(format!("a fresh sample for {}, whose evidence is too old", findings.join(", ")));
            }
        }
        lacking.dedup();
        lacking
    }

    /// What the reasoning lacks, for a planner that chooses its own steps. Playbooks have theirs written in code.
    pub fn lacking_reasoning(&self, proposed: &Conclusion, contradictions_explained: bool) -> Vec<String> {
        if proposed.verdict == Verdict::Unresolved {
            return Vec::new();
        }
        let state = self.state();
        let mut lacking = Vec::new();
        let with = |status| state.hypotheses().filter(move |hypothesis| hypothesis.status == status);
        if proposed.verdict == Verdict::Fault {
            if proposed.explanation.is_none() {
                lacking.push("an explanation of how the cause gives the symptom".to_owned());
            }
            if !has_ruled_out_a_rival(&state) && with(HypothesisStatus::Uncheckable).next().is_none() {
                lacking.push(
                    "a test of the strongest rival: a hypothesis that is contradicted, or uncheckable".to_owned(),
                );
            }
            for theory in state.work.hypotheses.iter().filter(|theory| theory.rejected_at.is_some()) {
                if proposed.causes.iter().any(|cause| theory.cause == Some((cause.device.clone(), cause.kind))) {
                    lacking.push(format!("new evidence for {}, which was rejected", theory.hypothesis.id));
                }
            }
        }
        if proposed.verdict == Verdict::Healthy {
            // The playbooks' own asides were already found to have no tie to the symptom.
            let earlier = state.work.round.first.as_ref().map_or(0, |first| first.hypotheses);
            let unsettled = state.hypotheses().skip(earlier).filter(|hypothesis| {
                matches!(hypothesis.status, HypothesisStatus::Open | HypothesisStatus::Uncheckable)
            });
            lacking.extend(unsettled.map(|hypothesis| format!("a test of {}", hypothesis.id)));
            let answered = |check: &&CheckSummary| {
                check.outcome.succeeded() && (check.source.is_none() || check.state == StateKind::Current)
            };
            let read: BTreeSet<&str> =
                state.checks.iter().filter(answered).map(|check| self.node_of(&check.device)).collect();
            let named = state.work.scope.iter().filter(|entry| entry.joined == Joined::Named);
            let unread = named.filter(|entry| !read.contains(entry.device.as_str())).take(10);
            lacking.extend(unread.map(|entry| format!("a successful check on {}", entry.device)));
            let failures = Failures::bearing_on(proposed, &state, self.inventory());
            let failed = failures.unreplaced().filter(|check| !is_silence(check.outcome));
            let unread = failures.all.iter().filter(|check| is_silence(check.outcome));
            let unread: BTreeSet<&String> = unread.filter_map(|check| check.source.as_ref()).collect();
            lacking.extend(unread.iter().map(|source| format!("an answer from {source}")));
            lacking.extend(failed.map(|check| format!("a working check in place of {}", check.evidence)));
        }
        lacking.extend(self.lacking_against_first(&state, proposed));
        if !contradictions_explained {
            let disputed = with(HypothesisStatus::Supported).filter(|hypothesis| !hypothesis.conflicting.is_empty());
            let disputes = disputed
                .map(|hypothesis| format!("{} conflicts with {}", hypothesis.conflicting.join(", "), hypothesis.id));
            let disagreements =
                state.disagreements(self.inventory()).into_iter().map(|found| found.findings.join(" disagrees with "));
            lacking.extend(disputes.chain(disagreements).map(|what| format!("an account of why {what}")));
        }
        lacking
    }

    /// Makes the verdict the case's. Causes keep only their verified findings, and no more confidence than those earn.
    pub fn accept(&self, mut conclusion: Conclusion) {
        let mut state = self.state();
        if conclusion.verdict != Verdict::Fault {
            conclusion.causes.clear();
        }
        if conclusion.verdict != Verdict::Answered {
            conclusion.answer = None;
        }
        let proposed = conclusion.clone();
        for cause in &mut conclusion.causes {
            if cause.confidence == Confidence::High {
                cause.caps = self.caps(&state, cause, &proposed);
            }
            if !cause.caps.is_empty() {
                cause.confidence = Confidence::Medium;
            }
            cause.findings = state.verified(&cause.findings).map(|finding| finding.id.clone()).collect();
        }
        conclusion.causes.sort_by_key(|cause| std::cmp::Reverse(cause.confidence));
        conclusion.symptom = state.verified(&conclusion.symptom).map(|finding| finding.id.clone()).collect();
        let conclusion = self.joined_with_first(&mut state, conclusion);
        state.work.round.conclusion = Some(conclusion);
    }

    /// Makes the case unresolved. What was proposed stays in the report as open hypotheses.
    pub fn overrule(&self, proposed: Conclusion, lacking: &[String]) {
        {
            let mut state = self.state();
            let verdict = proposed.verdict.as_str();
            state
                .work
                .round
                .notes
                .push(format!("The planner proposed the verdict \"{verdict}\", which the evidence does not carry."));
            for what in lacking {
                let remedy = format!("the operator can go on: linesman case ask {} QUESTION", self.id);
                state.add_gap(Gap {
                    summary: format!("The verdict lacks {what}"),
                    remedy: Some(remedy),
                    ..Gap::default()
                });
            }
            proposed.causes.iter().for_each(|cause| state.leave_open(cause, lacking));
        }
        self.accept(Conclusion { verdict: Verdict::Unresolved, explanation: None, next_step: None, ..proposed });
    }

    /// The reasons why a cause cannot have high confidence.
    fn caps(&self, state: &State, cause: &Cause, proposed: &Conclusion) -> Vec<String> {
        let shared = proposed.causes.iter().filter(|other| other.kind == cause.kind).count() > 1;
        let sources: Vec<&CheckSummary> =
            state.verified(&cause.findings).flat_map(|finding| &finding.sources).collect();
        let nodes: BTreeSet<&str> = sources.iter().map(|check| self.node_of(&check.device)).collect();
        let mut caps = Vec::new();
        let mut cap = |applies: bool, why: &str| caps.extend(applies.then(|| why.to_owned()));
        cap(!nodes.contains(cause.device.as_str()), &format!("no finding comes from {} itself", cause.device));
        cap(has_two_ends(cause.kind) && nodes.len() < 2, "only one end was seen");
        cap(has_two_ends(cause.kind) && shared, "nothing shows which end is wrong");
        cap(
            sources.iter().all(|check| {
                is_intent(check)
                    || check.captured_at().is_some()
                    || matches!(check.state, StateKind::Historical | StateKind::Aggregated)
            }),
            "the findings show what was, not what is",
        );
        cap(state.verified(&cause.findings).count() < cause.findings.len(), "a finding that it cites is not verified");
        cap(!has_ruled_out_a_rival(state), "no rival explanation was ruled out");
        cap(!self.adds_evidence(state, cause), "it cites nothing from there that the playbooks had not weighed");
        cap(
            Self::is_news_to_playbooks(state, cause),
            "the playbooks did not reach this cause, and nothing checks the step from the evidence to it",
        );
        if let Some(check) = Failures::bearing_on(proposed, state, self.inventory()).against(cause) {
            cap(true, &format!("a check on {} failed ({}, {})", check.device, check.outcome, check.evidence));
        }
        caps
    }
}

impl State {
    /// Keeps a cause that was not proved as an open hypothesis.
    pub fn leave_open(&mut self, cause: &Cause, missing: &[String]) {
        let statement = format!("{} on {}: {}", cause.kind, cause.device, cause.summary);
        let mut theory = Theory::open(self.work.hypotheses.len(), statement);
        theory.hypothesis.supporting = self.verified(&cause.findings).map(|finding| finding.id.clone()).collect();
        theory.hypothesis.missing = missing.to_vec();
        theory.cause = Some((cause.device.clone(), cause.kind));
        if !self.work.hypotheses.iter().any(|known| known.cause == theory.cause) {
            self.work.hypotheses.push(theory);
        }
    }
}

fn has_ruled_out_a_rival(state: &State) -> bool {
    state.hypotheses().any(|hypothesis| hypothesis.status == HypothesisStatus::Contradicted)
}

/// What a source of truth says should be. A device's own configuration is at least what it was told.
fn is_intent(check: &CheckSummary) -> bool {
    check.source.is_some() && check.state == StateKind::Intended
}

/// Whether the fault lies between two devices, so that one of them cannot show it alone.
fn has_two_ends(kind: FaultKind) -> bool {
    let word = kind.word();
    (word.ends_with("-mismatch") && kind != FaultKind::KernelRouteMismatch)
        || matches!(kind, FaultKind::LinkDown | FaultKind::LinkLoss | FaultKind::OspfDuplicateRouterId)
}
