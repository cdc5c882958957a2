//! Whether the server really holds `context_tokens`, and says so when a prompt is too long.

use linesman_site::config::Provider;

use super::{CheckStatus, Verdict};
use crate::wire::{ollama, openai_url, under};
use crate::{ChatReply, ChatRequest, ErrorKind, Model, ModelError, Priority};

const LINE: &str = "The link from the first router to the second router is up and carries traffic.\n";

/// No tokenizer needs fewer for [`LINE`]: it has that many words.
const LEAST_TOKENS_A_LINE: usize = 15;

pub(super) async fn check(model: &Model, fill: bool) -> Verdict {
    let (endpoint, wanted) = (model.endpoint(), model.context_tokens());
    let stated = stated_context(model).await;
    if let Some(stated) = stated.filter(|&stated| stated < wanted) {
        return too_small(Some(stated), wanted);
    }
    // Free where it works: the server refuses before it computes anything.
    if endpoint.provider == Provider::Ollama && !endpoint.is_remote() {
        match send_lines(model, wanted / LEAST_TOKENS_A_LINE + 10).await {
            Err(ModelError { kind: ErrorKind::ContextOverflow { .. }, .. }) => {}
            Err(error) => return (CheckStatus::Failed, error.message),
            Ok(_) => {
                return (CheckStatus::Failed, "this Ollama cuts a long prompt though told not to; upgrade it".into());
            }
        }
    }
    match stated {
        _ if fill => filled(model).await.unwrap_or_else(|error| match error.kind {
            ErrorKind::ContextOverflow { limit } => too_small(limit, wanted),
            _ => (CheckStatus::Failed, error.message),
        }),
        Some(stated) => {
            (CheckStatus::Passed, format!("the server holds {stated} tokens, and context_tokens is {wanted}"))
        }
        None => {
            (CheckStatus::Warning, format!("the server does not say whether it holds {wanted} tokens; --fill tries it"))
        }
    }
}

fn too_small(limit: Option<usize>, wanted: usize) -> Verdict {
    let detail = match limit {
        Some(limit) => format!("the server holds {limit} tokens, not {wanted}; set context_tokens = {limit}"),
        None => format!("the server does not hold {wanted} tokens; lower context_tokens"),
    };
    (CheckStatus::Failed, format!("{detail}, or give the server a larger context"))
}

/// Learns the tokens of a line from two short prompts, then sees whether a full one is counted whole.
async fn filled(model: &Model) -> Result<Verdict, ModelError> {
    let (short, longer) = (send_lines(model, 2).await?.usage, send_lines(model, 22).await?.usage);
    let per_line = longer.input.saturating_sub(short.input) as usize / 20;
    if longer.estimated || per_line == 0 {
        return Ok((
            CheckStatus::Warning,
            "the server gives no true token counts, so a cut prompt cannot be seen".into(),
        ));
    }
    let lines = model.prompt_tokens().saturating_sub(short.input as usize) / (per_line + 1);
    let (sent, counted) = (lines * per_line, send_lines(model, lines).await?.usage.input as usize);
    Ok(match counted >= sent {
        true => (CheckStatus::Passed, format!("a prompt of {counted} tokens was taken whole")),
        false => {
            let cut = format!("the server cut a prompt of {sent} tokens to {counted} without saying");
            (CheckStatus::Failed, format!("{cut}; lower context_tokens to {counted}, or turn its truncation off"))
        }
    })
}

async fn send_lines(model: &Model, lines: usize) -> Result<ChatReply, ModelError> {
    let probe = model.probe(&format!("{}Reply with the word ready.", LINE.repeat(lines)));
    model.send(&ChatRequest { max_tokens: Some(16), ..probe }, Priority::Person).await
}

async fn stated_context(model: &Model) -> Option<usize> {
    let (endpoint, http) = (model.endpoint(), &model.http);
    let tokens = match endpoint.provider {
        Provider::OpenaiCompatible => {
            let properties = http.page(under(&endpoint.url, &["/chat/completions", "/v1"], "/props")).await;
            match properties["default_generation_settings"]["n_ctx"].as_u64() {
                Some(tokens) => tokens,
                None => {
                    let list = http.page(openai_url(&endpoint.url, "/models")).await;
                    let entry = list["data"].as_array()?.iter().find(|entry| entry["id"] == endpoint.name)?;
                    entry["max_model_len"].as_u64().or(entry["context_length"].as_u64())?
                }
            }
        }
        // What is loaded, since Ollama lowers a request that the model was not trained for.
        Provider::Ollama => {
            let names = [endpoint.name.clone(), format!("{}:latest", endpoint.name)];
            let loaded = http.page(ollama::url(endpoint, "ps")).await;
            let entry =
                loaded["models"].as_array()?.iter().find(|entry| names.iter().any(|name| entry["name"] == *name))?;
            entry["context_length"].as_u64()?
        }
        Provider::Anthropic => {
            let url = under(&endpoint.url, &["/messages", "/v1"], &format!("/v1/models/{}", endpoint.name));
            http.page(url).await["max_input_tokens"].as_u64()?
        }
        Provider::Openai | Provider::OpenaiChat | Provider::Azure => return None,
    };
    usize::try_from(tokens).ok().filter(|&tokens| tokens > 0)
}
