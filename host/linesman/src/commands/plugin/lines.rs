//! `plugin classify`, `redact` and `parse`: what Linesman would make of a reply, with no device.

use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;

use anyhow::Result;
use linesman_core::{Outcome, Policy};
use linesman_platforms::Catalog;
use linesman_site::Config;
use serde::Deserialize;
use serde_json::json;

use super::rows::Rows;
use crate::context::Context;
use crate::exit::Exit;
use crate::jsonl::answer_each;

#[derive(Deserialize)]
struct Reply {
    platform: String,
    command: String,
    output: String,
}

#[derive(Deserialize)]
struct Text {
    platform: String,
    text: String,
}

pub async fn classify(context: &Context) -> Exit {
    let (catalog, policy) = rules(context)?;
    answer_each(json!({ "outcome": Outcome::Unclear }), async |reply: Reply| {
        let platform = catalog.load(&reply.platform).await?;
        let classified = platform.classify(&reply.command, &reply.output, &policy.denied_replies).await;
        let mut answer = json!({ "outcome": classified.outcome });
        if let Some(detail) = classified.detail {
            answer["detail"] = detail.into();
        }
        Ok(answer)
    })
    .await
}

pub async fn redact(context: &Context) -> Exit {
    let (catalog, policy) = rules(context)?;
    let mut redactors = HashMap::new();
    answer_each(json!({ "text": "" }), async |Text { platform, text }| {
        let platform = catalog.load(&platform).await?;
        let redactor = match redactors.entry(platform.digest()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(platform.redactor(&policy.secrets)?),
        };
        Ok(json!({ "text": redactor.redact(&text) }))
    })
    .await
}

pub async fn parse(context: &Context) -> Exit {
    let (catalog, _) = rules(context)?;
    answer_each(json!({ "rows": [], "coverage": "failed" }), async |reply: Reply| {
        let parsed = catalog.load(&reply.platform).await?.parse_command(&reply.command, &reply.output, None).await;
        Ok(serde_json::to_value(Rows::of(parsed, &reply.output))?)
    })
    .await
}

fn rules(context: &Context) -> Result<(Arc<Catalog>, Policy)> {
    let config = context.optional_site_dir().map(Config::load).transpose()?;
    Ok((context.platforms()?.catalog(), config.map(|config| config.policy).unwrap_or_default()))
}
