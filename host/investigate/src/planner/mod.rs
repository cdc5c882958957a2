//! Planners propose. Whichever runs, the case decides, executes and records.

pub(crate) mod aides;
mod assist;
pub(crate) mod calls;
pub(crate) mod model;
pub(crate) mod playbooks;
mod steps;
pub(crate) mod unusual;

use linesman_core::report::CaseStatus;

use crate::case::{Case, HOST};
use crate::tools::{Part, Seat};
use crate::{CaseError, Event, Planner, Versions, tools};

/// Returns when the case has a verdict, has been stopped, or waits for the operator.
pub(crate) async fn plan(case: &Case) -> Result<(), CaseError> {
    let (planner, is_assisted, has_first) = {
        let state = case.state();
        // A crash may have come between the verdict and its report.
        if state.work.round.conclusion.is_some() {
            return Ok(());
        }
        (state.planner, state.work.assisted, state.work.round.first.is_some())
    };
    if planner == Planner::Model {
        return by_model(case).await;
    }
    if !has_first {
        by_playbooks(case).await?;
    }
    if is_assisted && planner == Planner::Playbooks { assist::go_on(case).await } else { Ok(()) }
}

async fn by_playbooks(case: &Case) -> Result<(), CaseError> {
    start(case, None).await?;
    playbooks::plan(case).await
}

async fn by_model(case: &Case) -> Result<(), CaseError> {
    let delegate = case.state().work.delegate;
    let mut seat = if delegate { Seat::new("lead", Part::Lead) } else { Seat::new("planner", Part::Planner) };
    start(case, Some(&seat)).await?;
    let Some(why) = model::work(case, &mut seat).await? else { return Ok(()) };
    case.state().planner = Planner::PlaybooksFallback;
    if case.state().work.round.first.is_some() {
        return case.note(format!("The playbooks' verdict stands, because no model could go on: {why}.")).await;
    }
    case.note(format!("Playbooks took over as the fallback, because no model could go on: {why}.")).await?;
    by_playbooks(case).await
}

/// Records who starts, and the versions of everything that it works with.
pub(crate) async fn start(case: &Case, seat: Option<&Seat>) -> Result<(), CaseError> {
    let offered = seat.map(|seat| tools::offer(&case.harness, &case.shared.settings, seat)).unwrap_or_default();
    let versions = Versions {
        linesman: env!("CARGO_PKG_VERSION").to_owned(),
        harness: case.harness.version.clone(),
        harness_digest: case.harness.digest(),
        tools: offered.iter().map(|tool| format!("{}@{}", tool.spec.name, tool.version)).collect(),
        policy: case.shared.policy,
    };
    let planner = case.state().planner.as_str().to_owned();
    tokio::try_join!(case.trace(HOST, Event::Start { planner, versions }), case.set_status(CaseStatus::Planning))
        .map(drop)
}
