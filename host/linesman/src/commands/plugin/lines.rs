//! `plugin classify`, `redact` and `parse`: what Linesman would make of a reply, with no device.

use std::collections::BTreeMap;
use std::collections::hash_map::{Entry, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use linesman_core::{Operation, Outcome, Policy, Value};
use linesman_platforms::Catalog;
use linesman_site::Config;
use serde::Deserialize;
use serde_json::json;

use super::Vetted;
use super::rows::Rows;
use crate::context::Context;
use crate::exit::Exit;
use crate::jsonl::{Jsonl, answer_each};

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

#[derive(Args)]
pub struct Parse {
    #[command(flatten)]
    _jsonl: Jsonl,
    /// A profile's folder or a .wasm file, to use in place of the plugin of its name
    #[arg(long, value_name = "PATH")]
    plugin: Option<PathBuf>,
}

#[derive(Deserialize)]
struct ToParse {
    #[serde(flatten)]
    reply: Reply,
    /// Without it, the site's parser plugins are asked.
    operation: Option<String>,
    #[serde(default)]
    arguments: BTreeMap<String, Value>,
}

impl Parse {
    pub async fn run(self, context: &Context) -> Exit {
        let (mut catalog, policy) = rules(context)?;
        if let Some(path) = &self.plugin {
            let platforms = context.platforms()?;
            catalog = platforms.with_draft(Vetted::at(path, &platforms).await?.draft)?.catalog();
        }
        answer_each(json!({ "rows": [], "coverage": "failed" }), async |ToParse { reply, operation, arguments }| {
            let (platform, Reply { command, output, .. }) = (catalog.load(&reply.platform).await?, &reply);
            let Some(name) = operation else {
                return Ok(json!(Rows::of(platform.parse_command(command, output, None).await, output)));
            };
            let outcome = platform.classify(command, output, &policy.denied_replies).await.outcome;
            let reading = platform.read(&Operation { name, arguments }, (command, output, outcome), None).await;
            Ok(json!(Rows { coverage: reading.coverage(), rows: reading.rows }))
        })
        .await
    }
}

fn rules(context: &Context) -> Result<(Arc<Catalog>, Policy)> {
    let config = context.optional_site_dir().map(Config::load).transpose()?;
    Ok((context.platforms()?.catalog(), config.map(|config| config.policy).unwrap_or_default()))
}
