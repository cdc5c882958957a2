//! One decision of a model, asked again.

use linesman_core::{CaseId, Redacted};
use linesman_model::{ChatRequest, Message, Role, ToolCall, ToolCalls};

use super::{Course, Replay, call_line};
use crate::case::Case;
use crate::case::state::State;
use crate::context::{Window, facts};
use crate::planner::{calls, model};
use crate::tools::{Part, Seat};
use crate::{CaseError, Cases, Event, ModelCall, TraceEntry};

/// Returns the decision as it was, and as it is now. `copy` is the scratch case that pays for the call.
pub(super) async fn replay(
    scratch: &Cases,
    copy: CaseId,
    original: &State,
    trace: &[TraceEntry],
    (step, changes): (u64, &Replay),
) -> Result<(Course, Course), CaseError> {
    let invalid = |why: String| CaseError::Invalid(why);
    let (actor, mut request, before) = prompt_at(trace, step)?;
    let (part, role) = match actor {
        "planner" => (Part::Planner, Role::Planner),
        "lead" => (Part::Lead, Role::Planner),
        "classifier" => return Err(invalid(format!("step {step} is the classifier's, which decides nothing"))),
        _ => (Part::Worker, Role::Worker),
    };
    let case = Case::new(scratch.0.clone(), scratch.0.archive.load(copy)?, None)?;
    let models = case.shared.models.for_role(role);
    let model = models.iter().find(|model| model.name() == before.model).or(models.first());
    let model = model.ok_or_else(|| invalid(format!("site.toml names no {role} model")))?;
    if changes.harness.is_some() {
        let window = Window { context: model.context_tokens(), prompt: model.prompt_tokens() };
        let style = if request.schema.is_some() { ToolCalls::Schema } else { ToolCalls::Native };
        request = ChatRequest {
            messages: request.messages,
            ..model::standing(&case, &Seat { window, ..Seat::new(actor, part) }, style)
        };
    }
    if let (Some(title), Some(Message::User(document))) = (&changes.without, request.messages.first_mut()) {
        *document = Redacted::composed(facts::without(document, title).map_err(invalid)?);
    }
    request.holds_configuration = original.work.configuration_was_shown;
    let reply = calls::call(&case, actor, model, &request, 0).await?;
    let stopped = || CaseError::Conflict(case.state().work.round.stopped.clone().unwrap_or_default());
    let reply = reply.ok_or_else(stopped)?.map_err(|error| CaseError::Conflict(error.to_string()))?;
    let tokens = before.input_tokens.saturating_add(before.output_tokens);
    Ok((decided(&before.text, &before.calls, tokens), decided(&reply.text, &reply.calls, reply.usage.total())))
}

/// Who made the model call numbered `step`, its whole prompt, and the call.
fn prompt_at(trace: &[TraceEntry], step: u64) -> Result<(&str, ChatRequest, &ModelCall), CaseError> {
    let calls = trace.iter().filter_map(|entry| match &entry.event {
        Event::Model(call) => Some((entry, &**call)),
        _ => None,
    });
    let Some((chosen, call)) = calls.clone().find(|(entry, _)| entry.n == step) else {
        let steps: Vec<String> = calls.map(|(entry, _)| entry.n.to_string()).collect();
        let steps = if steps.is_empty() { "it has none".to_owned() } else { format!("those are {}", steps.join(", ")) };
        return Err(CaseError::Invalid(format!("step {step} is not one of the case's model calls; {steps}")));
    };
    let mut request = ChatRequest::default();
    for (_, call) in calls.filter(|(entry, _)| entry.actor == chosen.actor && entry.n <= step) {
        if let Some(system) = &call.system {
            let (tools, schema) = (call.tools.clone(), call.schema.clone());
            request = ChatRequest {
                system: system.clone(),
                tools,
                schema_is_explained: schema.is_some(),
                schema,
                ..ChatRequest::default()
            };
        }
        request.messages.extend(call.messages.iter().cloned());
    }
    Ok((&chosen.actor, request, call))
}

fn decided(text: &str, calls: &[ToolCall], tokens: u64) -> Course {
    let said = text.lines().filter(|line| !line.trim().is_empty()).map(|line| format!("says: {line}"));
    Course { lines: said.chain(calls.iter().map(call_line)).collect(), tokens }
}
