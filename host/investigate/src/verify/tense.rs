//! Which claims a record can bear out, by the time that it speaks of.

use linesman_core::report::CheckSummary;
use linesman_core::{Outcome, StateKind};

use super::Doubt;

/// The time that a claim is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tense {
    Now,
    Past,
    Intended,
}

/// With no tense, the claim is of the record's own time, and the report labels it so.
pub(crate) fn supports(check: &CheckSummary, tense: Option<Tense>) -> Result<(), Doubt> {
    let evidence = check.evidence;
    let why = match (check.state, tense) {
        (StateKind::Guidance, _) => "is guidance, which verifies nothing about the network; check what it suggests",
        (StateKind::Historical | StateKind::Aggregated, Some(Tense::Now | Tense::Intended)) => {
            "says what was, and only current evidence verifies a claim about now; read the device, or set tense to past"
        }
        (StateKind::Intended, Some(Tense::Now | Tense::Past)) => {
            "says what should be, and only current evidence verifies a claim about now; read the device, or set tense \
             to intended"
        }
        (StateKind::Current, Some(Tense::Intended)) => "says what is, not what should be; query the intent",
        _ => return Ok(()),
    };
    Err(format!("{evidence} {why}").into())
}

/// A source's answer may be a summary, or lack a part, and then what it does not mention may still be so.
pub(crate) fn lists_all(check: &CheckSummary) -> Result<(), Doubt> {
    let is_summary =
        matches!(check.state, StateKind::Historical | StateKind::Aggregated) && check.outcome == Outcome::Data;
    let why = match &check.source {
        Some(_) if !check.outcome.succeeded() => return Ok(()),
        Some(_) if check.detail.is_some() => "is not a whole answer",
        Some(_) if check.state == StateKind::Aggregated => "holds measurements, and no series does not mean zero",
        Some(_) if is_summary => "is a summary; query for the subject itself, and cite the empty answer",
        _ => return Ok(()),
    };
    Err(format!("{} cannot show absence: it {why}", check.evidence).into())
}
