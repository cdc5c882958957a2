//! Calling a model within a case: paid for first, and recorded before its reply is used.

use linesman_core::Redacted;
use linesman_model::{ChatReply, ChatRequest, Model, ModelError, Priority};
use linesman_store::{Entry, Header, RecordKind};
use tokio::time::Instant;

use crate::case::Case;
use crate::case::budget::Resource;
use crate::{CaseError, Event, ModelCall};

/// What came of it. `None`: the budget is spent, and the case is stopped.
pub(crate) type Called = Option<Result<ChatReply, ModelError>>;

/// `recorded` is how many of the request's messages earlier calls have put in the trace.
pub(crate) async fn call(
    case: &Case,
    actor: &str,
    model: &Model,
    request: &ChatRequest,
    recorded: usize,
) -> Result<Called, CaseError> {
    if case.afford(&[Resource::Time, Resource::Steps, Resource::Tokens, Resource::Money]).is_err() {
        return Ok(None);
    }
    case.spend(|usage| usage.model_calls += 1);
    // A model that hangs must leave its fallback some of the case's time.
    let (began, allowed) = (Instant::now(), case.time_left() / 4 * 3);
    let priority = if case.is_unattended() { Priority::Alert } else { Priority::Person };
    let result = model.chat_within(request, priority, allowed).await;

    let mut entry = ModelCall {
        model: model.name().to_owned(),
        messages: request.messages[recorded..].to_vec(),
        ..ModelCall::default()
    };
    if recorded == 0 {
        entry.system = Some(request.system.clone());
        entry.tools.clone_from(&request.tools);
        entry.schema.clone_from(&request.schema);
    }
    let latency = match &result {
        Ok(reply) => {
            (entry.input_tokens, entry.output_tokens) = (reply.usage.input, reply.usage.output);
            (entry.raw, entry.cost) = (reply.raw.clone(), reply.cost.unwrap_or(0.0));
            (entry.text, entry.calls) = (reply.text.clone(), reply.calls.clone());
            // Workers wait for each other, which is the case's own work.
            if !actor.starts_with("worker") {
                case.forgive(reply.waited);
            }
            reply.latency
        }
        Err(error) => {
            (entry.raw, entry.error) = (error.raw.clone().unwrap_or_default(), Some(error.to_string()));
            began.elapsed()
        }
    };
    entry.latency_ms = latency.as_millis().try_into().unwrap_or(u64::MAX);
    case.spend(|usage| {
        usage.input_tokens = usage.input_tokens.saturating_add(entry.input_tokens);
        usage.output_tokens = usage.output_tokens.saturating_add(entry.output_tokens);
        usage.cost += entry.cost;
    });
    let header = Header::now(RecordKind::ModelCall, "model", &case.request(&format!("a step of the {actor}")));
    let record = Entry::of_text(header, Redacted::composed(serde_json::to_string(&entry)?));
    entry.evidence = Some(case.shared.archive.0.append_one(record).await?);
    tokio::try_join!(case.save(), case.trace(actor, Event::Model(Box::new(entry))))?;
    Ok(Some(result))
}
