//! The tools that end a planner's turn.

use linesman_core::report::{Cause, Gap};
use linesman_core::{Confidence, FaultKind, Halt, Verdict};

use super::answer::{Answer, Refusal, Said};
use super::call::Call;
use crate::case::Case;
use crate::case::stored::Conclusion;

/// After this many tries at a verdict that the evidence does not carry, the case is unresolved.
const TRIES: u32 = 3;

pub(super) fn ask_operator(call: &Call) -> Answer {
    call.case.state().work.awaiting = call.arguments.prose("question");
    Ok(format!("The case is parked until the operator runs: linesman case answer {} ANSWER", call.case.id).into())
}

pub(super) fn conclude(call: &Call) -> Answer {
    let Call { case, arguments, .. } = call;
    let mut causes: Vec<Cause> = Vec::new();
    for cause in arguments.objects("causes") {
        let (device, kind) =
            (call.node(cause.text("device"))?, FaultKind::from_word(cause.text("kind")).unwrap_or(FaultKind::Other));
        if !causes.iter().any(|known| known.device == device && known.kind == kind) {
            causes.push(Cause {
                device,
                kind,
                confidence: serde_json::from_value(cause.text("confidence").into()).unwrap_or(Confidence::Low),
                summary: cause.prose("summary").unwrap_or_else(|| kind.meaning().to_owned()),
                findings: call.findings(cause.words("findings")?)?,
                caps: Vec::new(),
                interface: None,
                stage: None,
                direction: None,
            });
        }
    }
    let contradictions = arguments.prose("contradictions");
    let mut proposed = Conclusion {
        verdict: serde_json::from_value(arguments.text("verdict").into()).unwrap_or(Verdict::Unresolved),
        answer: arguments.prose("answer"),
        causes,
        symptom: call.findings(arguments.words("symptom")?)?,
        explanation: arguments.prose("explanation"),
        examined: Vec::new(),
        next_step: arguments.prose("next_step"),
    };
    let mut lacking = case.lacking_evidence(&proposed);
    lacking.extend(case.lacking_reasoning(&proposed, contradictions.is_some()));
    let missing = arguments.texts("missing");
    let is_last_try = {
        let round = &mut case.state().work.round;
        round.refused_conclusions += u32::from(!lacking.is_empty());
        round.refused_conclusions >= TRIES
    };
    if !lacking.is_empty() && !is_last_try {
        let why = format!(
            "the verdict is not accepted. It lacks:\n- {}\nGet that, or conclude with unresolved.",
            lacking.join("\n- ")
        );
        // If the planner never does better, the report still says what it proposed and what that lacked.
        case.state().work.round.refused = Some((proposed, lacking));
        return Err(Refusal::Told("verdict not accepted", why));
    }
    {
        let mut state = case.state();
        missing.into_iter().for_each(|summary| state.add_gap(Gap { summary, ..Gap::default() }));
        if proposed.verdict == Verdict::Unresolved {
            proposed.causes.iter().for_each(|cause| state.leave_open(cause, &[]));
        }
    }
    if !lacking.is_empty() {
        case.overrule(proposed, &lacking);
        let text = format!("The case has ended as unresolved. The verdict lacked: {}.", lacking.join("; "));
        return Ok(Said { text, failure: Some("overruled".into()), ..Said::default() });
    }
    proposed.explanation =
        [proposed.explanation, contradictions].into_iter().flatten().reduce(|first, next| format!("{first} {next}"));
    let has_nothing_new = case.only_repeats_first(&proposed);
    case.accept(proposed);
    let why = if has_nothing_new {
        " That is the playbooks' own, since you cite no new finding from that device."
    } else {
        ""
    };
    Ok((ended(case) + why).into())
}

/// The verdict as the host accepted it.
pub(super) fn ended(case: &Case) -> String {
    let state = case.state();
    let Some(accepted) = &state.work.round.conclusion else { return String::new() };
    let mut text = format!("The case has ended as {}.", accepted.verdict.as_str());
    for Cause { kind, device, confidence, caps, .. } in &accepted.causes {
        let confidence = confidence.as_str();
        text += &match caps.is_empty() {
            true => format!(" Confidence in {kind} on {device} is {confidence}."),
            false => format!(" Confidence in {kind} on {device} is capped at {confidence}: {}.", caps.join("; ")),
        };
    }
    text
}

impl Call<'_> {
    /// The box that a device's or a node's name stands for.
    pub(super) fn node(&self, name: &str) -> Result<String, Refusal> {
        let inventory = self.case.inventory();
        let device = inventory.rows_of(name.trim()).next().map_or_else(|| inventory.require(name), Ok);
        Ok(device.map_err(Halt::from)?.node().to_owned())
    }
}
