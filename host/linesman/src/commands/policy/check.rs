//! `linesman policy check`.

use std::collections::hash_map::{Entry, HashMap};

use anyhow::Result;
use clap::Args;
use linesman_access::gate::{AuthorizedCommand, Gate, RuleKind};
use linesman_core::text::one_line;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Gates;
use crate::exit::{Exit, done_if};
use crate::jsonl::answer_each;
use crate::output::{BAD, GOOD, json_line, paint};

#[derive(Args)]
pub struct Check {
    /// A device of the site, or a platform
    #[arg(required_unless_present = "jsonl", value_name = "DEVICE|PLATFORM")]
    target: Option<String>,
    /// Each command in quotes of its own
    #[arg(required_unless_present = "jsonl", value_name = "COMMAND")]
    commands: Vec<String>,
    /// Print a line of JSON for each command
    #[arg(long)]
    json: bool,
    /// Read lines of JSON with `platform` and `command` from standard input, and write one for each
    #[arg(long, conflicts_with = "target")]
    jsonl: bool,
}

#[derive(Deserialize)]
struct Question {
    platform: String,
    command: String,
}

impl Check {
    pub(super) async fn run(self, gates: &Gates) -> Exit {
        let Some(target) = &self.target else { return check_lines(gates).await };
        let (_, gate) = gates.load(gates.platform_of(target)?).await?;
        if gates.site.is_none() && !self.json {
            note!("There is no site here, so these are the platform's own rules.");
        }
        for command in &self.commands {
            if self.json { json_line(&decision(&gate, command)) } else { explain(&gate, command) }?;
        }
        done_if(self.commands.iter().all(|command| gate.authorize(command).is_ok()))
    }
}

async fn check_lines(gates: &Gates) -> Exit {
    let mut known = HashMap::new();
    let unreadable = json!({ "allowed": false, "reason": "the request could not be checked", "send": null });
    answer_each(unreadable, async |Question { platform, command }| {
        let gate = match known.entry(platform.clone()) {
            Entry::Occupied(gate) => gate.into_mut(),
            Entry::Vacant(place) => place.insert(gates.load(&platform).await?.1),
        };
        Ok(decision(gate, &command))
    })
    .await
}

fn decision(gate: &Gate, request: &str) -> Value {
    match gate.authorize(request) {
        Ok(command) => json!({
            "allowed": true,
            "reason": why_allowed(&command),
            "send": command.line(),
            "rewrite": command.rewrite(),
            "filter": command.filter().map(ToString::to_string),
            "shows_configuration": command.shows_configuration(),
        }),
        Err(refusal) => json!({ "allowed": false, "reason": refusal.reason, "send": null, "nearest": refusal.nearest }),
    }
}

fn explain(gate: &Gate, request: &str) -> Result<()> {
    let (verdict, details) = match gate.authorize(request) {
        Ok(command) => {
            let details = [
                Some(("because", why_allowed(&command))),
                Some(("sends", command.line().to_owned())),
                command.rewrite().map(|rewrite| ("rewrite", rewrite.to_owned())),
                command.filter().map(|filter| ("filter", format!("{filter} (applied here, to the stored reply)"))),
                command.timeout().map(|timeout| ("timeout", humantime::format_duration(timeout).to_string())),
                command.shows_configuration().then(|| ("note", "its reply is configuration".to_owned())),
            ];
            (paint(GOOD, "allowed"), details.into_iter().flatten().collect::<Vec<_>>())
        }
        Err(refusal) => {
            let offers = refusal.nearest.into_iter().map(|offer| ("nearest", offer));
            (paint(BAD, "refused"), [("because", refusal.reason)].into_iter().chain(offers).collect())
        }
    };
    say!("{verdict}  {}", one_line(request))?;
    details.iter().try_for_each(|(label, text)| say!("  {label:<8} {}", one_line(text)))
}

fn why_allowed(command: &AuthorizedCommand) -> String {
    let rule = command.rule();
    let fit = match rule.kind {
        RuleKind::Shape => "it fits the shape",
        RuleKind::Family | RuleKind::Wrapped => "it is in the family",
    };
    let added = rule.site_reason.as_ref().map(|reason| format!(", which this site added: {reason}"));
    format!("{fit} `{}`{}", rule.text, added.unwrap_or_default())
}
