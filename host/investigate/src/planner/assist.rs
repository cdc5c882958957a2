//! What the site's models do after playbooks that did not settle a case. The first report never waits for them.

use linesman_core::{FaultKind, Verdict};
use linesman_playbooks::is_unclear;
use linesman_site::config::Job;

use super::{by_model, by_playbooks, unusual};
use crate::case::Case;
use crate::jobs::{place, question};
use crate::planner::playbooks::is_settled;
use crate::{CaseError, Planner};

pub(super) async fn go_on(case: &Case) -> Result<(), CaseError> {
    if was_not_understood(case)
        && let Some(model) = model_for(case, Job::Question)
    {
        case.hand_over(&format!("The model {model} is reading the question.")).await?;
        if question::reread(case).await? {
            by_playbooks(case).await?;
        }
    }
    if is_settled(case) {
        return Ok(());
    }
    if let Some(model) = model_for(case, Job::Plan) {
        case.hand_over(&format!("The model {model} goes on from here.")).await?;
        if case.state().work.round.understanding.symptom.is_none() {
            // They declined, which leaves nothing to go on from.
            let round = &mut case.state().work.round;
            (round.first, round.gaps, round.notes) = Default::default();
        }
        case.put_first_in_question();
        unusual::look_around(case).await;
        case.state().planner = Planner::Model;
        return by_model(case).await;
    }
    let places = unexplained(case);
    if let Some(model) = model_for(case, Job::Line).filter(|_| !places.is_empty()) {
        case.hand_over(&format!("The model {model} is looking at {}.", places.join(" and "))).await?;
        for node in places {
            place::examine(case, &node).await?;
        }
    }
    Ok(())
}

/// The name of the first that may do the job, while the case can still afford any.
fn model_for(case: &Case, job: Job) -> Option<&str> {
    let has_budget = case.state().work.round.stopped.is_none();
    case.models_for(job).first().map(|model| model.name()).filter(|_| has_budget)
}

fn was_not_understood(case: &Case) -> bool {
    let round = &case.state().work.round;
    let is_unresolved = round.conclusion.as_ref().is_some_and(|conclusion| conclusion.verdict == Verdict::Unresolved);
    let is_from_words = !round.understanding.is_given && round.plain.is_none();
    is_unresolved && is_from_words && round.understanding.symptom.as_ref().is_none_or(is_unclear)
}

/// The nodes at which traffic is lost for a reason that no table shows.
fn unexplained(case: &Case) -> Vec<String> {
    let round = &case.state().work.round;
    let conclusion = round.conclusion.as_ref().or(round.first.as_ref().map(|first| &first.conclusion));
    let causes = conclusion.iter().flat_map(|conclusion| &conclusion.causes);
    let located = causes.filter(|cause| matches!(cause.kind, FaultKind::Other | FaultKind::LinkLoss));
    let mut nodes = Vec::from_iter(located.map(|cause| cause.device.clone()).take(2));
    nodes.dedup();
    nodes
}
