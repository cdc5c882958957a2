//! Calling a model within a case: paid for first, and recorded before its reply is used.

use std::time::Duration;

use linesman_core::Redacted;
use linesman_model::{ChatReply, ChatRequest, Model, ModelError, Priority, Progress};
use linesman_store::{Entry, Header, RecordKind};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::case::Case;
use crate::case::budget::Resource;
use crate::{CaseError, Event, ModelCall};

const BETWEEN_SIGNS_OF_LIFE: Duration = Duration::from_secs(10);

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
    let (tell, progress) = watch::channel(None);
    let watch = |progress| _ = tell.send_replace(Some(progress));
    let over = CancellationToken::new();
    let chat = async {
        let _done = over.drop_guard_ref();
        model.chat_watched(request, priority, allowed, &watch).await
    };
    let (result, shown) = tokio::join!(chat, show_progress(case, (actor, model), progress, &over));
    shown?;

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

/// Puts the server's signs of life in the trace, so that a person can tell a slow model from one that hangs.
async fn show_progress(
    case: &Case,
    (actor, model): (&str, &Model),
    mut progress: watch::Receiver<Option<Progress>>,
    over: &CancellationToken,
) -> Result<(), CaseError> {
    let began = Instant::now();
    while over.run_until_cancelled(tokio::time::sleep(BETWEEN_SIGNS_OF_LIFE)).await.is_some() {
        if progress.has_changed().unwrap_or(false) {
            let tokens_written =
                if let Some(Progress::Writing { tokens }) = *progress.borrow_and_update() { tokens } else { 0 };
            case.trace(
                actor,
                Event::Waiting { model: model.name().to_owned(), seconds: began.elapsed().as_secs(), tokens_written },
            )
            .await?;
        }
    }
    Ok(())
}
