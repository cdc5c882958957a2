//! Cases whose planner is an agent of the operator's own. It gets what a model would, one call at a time.

use linesman_core::CaseId;
use linesman_core::report::CaseStatus;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracing::Instrument;

use crate::case::Case;
use crate::context::facts;
use crate::tools::{self, OfferedTool, Seat, ToolReply};
use crate::{CaseError, Cases, Planner, planner};

/// What a model would start a pass with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Briefing {
    pub id: CaseId,
    pub instructions: String,
    /// The case's report may quote configuration, which this planner is not to see.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub report_is_withheld: bool,
    pub tools: Vec<OfferedTool>,
}

impl Cases {
    /// The tools that an outside planner has at this site.
    pub fn tools(&self) -> Vec<OfferedTool> {
        let promoted = self.0.rollout().and_then(|it| self.0.harness_named(it.promoted.last().map(String::as_str)));
        // Opening a case reports a rollout that cannot be read.
        tools::offer(promoted.as_ref().unwrap_or(&self.0.harness), &self.0.settings, &Seat::outside(false, true))
    }

    /// The instructions, and the facts as they now stand.
    pub fn briefing(&self, id: CaseId, sees_configuration: bool) -> Result<Briefing, CaseError> {
        let case = Case::new(self.0.clone(), self.0.archive.load(id)?, None)?;
        let seat = Seat::outside(case.state().work.delegate, sees_configuration);
        let report_is_withheld = {
            let state = case.state();
            let may_have_read_it = state.planner != Planner::Outside
                || state.work.configuration_was_shown
                || state.work.round.playbooks_ran;
            !sees_configuration && may_have_read_it && state.checks.iter().any(|check| check.configuration)
        };
        let instructions =
            format!("{}\n\n{}", facts::instructions(&case, &seat), facts::assemble(&case, &seat, &[]).text);
        Ok(Briefing {
            id,
            instructions,
            report_is_withheld,
            tools: tools::offer(&case.harness, &self.0.settings, &seat),
        })
    }

    /// Makes one tool call. `arguments` is JSON as the planner wrote it. Calls to one case take turns.
    pub async fn call(&self, id: CaseId, tool: &str, arguments: &str) -> Result<ToolReply, CaseError> {
        self.call_as((None, true), id, tool, arguments).await
    }

    /// Like [`Self::call`], with the records in the name of `by` rather than of whoever opened the case.
    pub async fn call_as(
        &self,
        (by, sees_configuration): (Option<&str>, bool),
        id: CaseId,
        tool: &str,
        arguments: &str,
    ) -> Result<ToolReply, CaseError> {
        self.call_in_turn((by, sees_configuration), id, tool, arguments).instrument(self.span(id)).await
    }

    async fn call_in_turn(
        &self,
        (by, sees_configuration): (Option<&str>, bool),
        id: CaseId,
        tool: &str,
        arguments: &str,
    ) -> Result<ToolReply, CaseError> {
        let desk = self.desk(id);
        let refusal = |why: String| Ok(ToolReply { text: format!("error: {why}"), failed: true });
        if self.0.archive.load_bare(id)?.planner != Planner::Outside {
            return Err(CaseError::Conflict(format!(
                "{id} has a planner of its own; `linesman case open` makes a case for yours"
            )));
        }
        let _turn = desk.turn.lock().await;
        let state = self.0.archive.load(id)?;
        if state.status.is_finished() {
            return refusal(format!(
                "{id} has ended, so nothing was done. The operator can go on with `linesman case ask`"
            ));
        }
        if state.work.awaiting.is_some() {
            return refusal(format!("{id} waits for the operator's answer, so nothing was done"));
        }
        let is_first = state.status == CaseStatus::Accepted;
        let (seat, case) =
            (Seat::outside(state.work.delegate, sees_configuration), Case::new(self.0.clone(), state, None)?);
        case.state().work.acting = by.map(str::to_owned);
        if is_first {
            planner::start(&case, Some(&seat)).await?;
        }
        let mut reply = tokio::select! {
            reply = tools::call(&case, &seat, tool, arguments, seat.window.result()) => reply?,
            () = desk.cancel.cancelled() => return refusal(format!("{id} was cancelled")),
        };
        if tools::is_over(&case, &seat) {
            let stopped = case.state().work.round.stopped.clone();
            reply.text.extend(stopped.map(|why| format!("\nThe case has ended: {why}.")));
            case.settle().await?;
        }
        Ok(reply)
    }
}
