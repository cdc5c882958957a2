//! Planners propose. Whichever runs, the case decides, executes and records.

pub(crate) mod playbooks;

use crate::CaseError;
use crate::case::Case;

/// Returns when the case has a verdict, has been stopped, or waits for the operator.
pub(crate) async fn plan(case: &Case) -> Result<(), CaseError> {
    playbooks::plan(case).await
}
